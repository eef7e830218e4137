//! Reverse-mode derivatives, as further nodes of the same graph.
//!
//! An executor then sees one graph of values and derivatives, and can run both in a single pass over the data.

mod arrays;
mod term;

pub use term::Zeros;
pub(super) use term::{Chain, Term};

use super::{Graph, NodeId, Op, Shape};
use crate::Result;

impl Graph {
    /// The derivatives of the sum of `output` by each of `variables`, in their shapes.
    pub fn gradient(&mut self, output: NodeId, variables: &[NodeId], zeros: Zeros) -> Result<Vec<NodeId>> {
        let (active, count) = (self.reached_from(variables), self.nodes.len());
        let mut is_variable = vec![false; count];
        variables.iter().for_each(|variable| is_variable[variable.index()] = true);
        let chain = Chain::new(self, zeros)?;
        let mut sweep = Sweep { chain, active, terms: vec![vec![]; count], elements: vec![vec![]; count] };
        sweep.terms[output.index()].push(sweep.chain.unit());
        for id in (0..=output.0).rev().map(NodeId) {
            if sweep.active[id.index()]
                && !is_variable[id.index()]
                && let Some(adjoint) = sweep.adjoint(id)?
            {
                sweep.pull_back(id, adjoint)?;
            }
        }
        let derivative = |&variable: &NodeId| {
            let adjoint = sweep.adjoint(variable)?.unwrap_or(Term { factor: 0.0, ..sweep.chain.unit() });
            let (value, shape) = (sweep.chain.value(adjoint)?, sweep.chain.graph.shape(variable).clone());
            sweep.chain.graph.expand(value, &shape)
        };
        variables.iter().map(derivative).collect()
    }
}

struct Sweep<'a> {
    chain: Chain<'a>,
    /// Whether each node depends on the variables.
    active: Vec<bool>,
    /// What each node's users have passed back to it.
    terms: Vec<Vec<Term>>,
    /// The same from those that use one element. They are scattered together, lest n of them cost n².
    elements: Vec<Vec<(u32, Term)>>,
}

impl Sweep<'_> {
    fn adjoint(&mut self, id: NodeId) -> Result<Option<Term>> {
        let mut terms = std::mem::take(&mut self.terms[id.index()]);
        let mut elements = std::mem::take(&mut self.elements[id.index()]);
        if !elements.is_empty() {
            elements.sort_by_key(|&(index, _)| index);
            let (mut indices, mut parts) = (vec![], vec![]);
            for run in elements.chunk_by(|a, b| a.0 == b.0) {
                let sum = self.chain.sum(run.iter().map(|&(_, term)| term).collect())?;
                indices.push(run[0].0);
                parts.push(self.chain.value(sum)?);
            }
            let graph = &mut *self.chain.graph;
            let (parts, shape) = (graph.join(parts)?, graph.shape(id).clone());
            let body = graph.scatter(parts, &indices, shape)?;
            terms.push(self.chain.with_body(self.chain.unit(), body)?);
        }
        if terms.is_empty() { Ok(None) } else { self.chain.sum(terms).map(Some) }
    }

    fn pull_back(&mut self, id: NodeId, adjoint: Term) -> Result<()> {
        let node = self.chain.graph.nodes[id.index()].clone();
        if !matches!(node.op, Op::Unary(..) | Op::Binary(..) | Op::Ternary(..) | Op::Select(_)) {
            return self.pull_back_array(id, &node, adjoint);
        }
        for (position, operand) in node.op.operands().into_iter().enumerate() {
            if self.active[operand.index()] {
                let partial = self.chain.graph.partial(&node.op, id, position)?;
                if let Some(term) = self.chain.apply(adjoint, partial)? {
                    self.pass_broadcast(operand, term, &node.shape)?;
                }
            }
        }
        Ok(())
    }

    /// Passes `term` to an operand that was broadcast to `shape`.
    fn pass_broadcast(&mut self, operand: NodeId, term: Term, shape: &Shape) -> Result<()> {
        let own = self.chain.graph.shape(operand).clone();
        let term = self.chain.unbroadcast(term, shape, &own)?;
        self.terms[operand.index()].push(term);
        Ok(())
    }

    /// Passes the scale of `adjoint`, times the array that `body` builds, to an operand that needs it.
    fn pass(&mut self, operand: NodeId, adjoint: Term, body: impl FnOnce(&mut Chain) -> Result<NodeId>) -> Result<()> {
        if self.active[operand.index()] {
            let body = body(&mut self.chain)?;
            let term = self.chain.with_body(adjoint, body)?;
            self.terms[operand.index()].push(term);
        }
        Ok(())
    }
}
