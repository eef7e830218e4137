//! Loops in which a pass reads what earlier passes wrote.
//!
//! The trajectory is one array: the initial values, and then each written number for all passes. A read is a table
//! of places in it, so lags and indices from data are all alike. Only the steps that depend on a read run in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::gradient::{Chain, Term};
use super::{Binary, Edge, Graph, NodeId, Op, Shape, Step, StepId, Steps, Unary, Zeros};
use crate::{Result, refuse};

/// A loop whose body has been built once, on placeholders.
pub struct Loop<'a> {
    pub passes: usize,
    /// Placeholders, with their values for all passes.
    pub bindings: &'a [(NodeId, NodeId)],
    /// Placeholders, with the places in the trajectory of their elements, pass by pass.
    pub reads: &'a [(NodeId, Vec<u32>)],
    pub writes: &'a [NodeId],
    pub initial: NodeId,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Recurrence {
    pub passes: usize,
    /// Their inputs are the reads, and then the node's operands after the first: one number, or one for each pass.
    pub steps: Vec<Step>,
    pub outputs: Vec<StepId>,
    pub reads: Vec<Vec<u32>>,
}

/// Each step for all passes at once: its operation and its node.
pub(super) type Replay = Vec<(Option<Op>, NodeId)>;

impl Graph {
    /// The trajectory of a loop.
    pub fn recur(&mut self, body: &Loop) -> Result<NodeId> {
        let (recurrence, inputs) = self.extract_recurrence(body)?;
        let first = self.size(body.initial);
        let shape = Shape::new(vec![first + recurrence.outputs.len() * body.passes])?;
        for (pass, &place) in recurrence.reads.iter().flat_map(|places| places.iter().enumerate()) {
            let written = (place as usize).checked_sub(first);
            if place as usize >= shape.size() || written.is_some_and(|written| written % body.passes >= pass) {
                refuse!("a pass of a loop reads a value that is not yet written");
            }
        }
        let Some(squares) = recurrence.of_squares() else { return self.trajectory(recurrence, body.initial, inputs) };
        let initial = self.binary(Binary::Multiply, body.initial, body.initial)?;
        let trajectory = self.trajectory(squares, initial, inputs)?;
        let written = self.slice(trajectory, first, Shape::vector(body.passes))?;
        let roots = self.unary(Unary::Sqrt, written)?;
        self.join(vec![body.initial, roots])
    }

    fn trajectory(&mut self, recurrence: Recurrence, initial: NodeId, inputs: Vec<NodeId>) -> Result<NodeId> {
        let (first, passes) = (self.size(initial), recurrence.passes);
        if !recurrence.is_linear() {
            let shape = Shape::vector(first + recurrence.outputs.len() * passes);
            return self.add(Op::Recur(Arc::new(recurrence), [vec![initial], inputs].concat()), shape);
        }
        let zeros = vec![self.number(0.0)?; recurrence.reads.len()];
        let replay = recurrence.replay(self, &[zeros, inputs].concat())?;
        let mut parts = vec![initial];
        for &output in &recurrence.outputs {
            parts.push(self.expand(replay[output as usize].1, &Shape::vector(passes))?);
        }
        let (weights, edges) = recurrence.jacobian(&mut Chain::new(self, Zeros::Ordinary)?, &replay, first)?;
        let values = self.join(parts)?;
        self.propagate(values, weights, edges.into())
    }

    /// The steps that depend on a read, and their other inputs for all passes.
    fn extract_recurrence(&mut self, body: &Loop) -> Result<(Recurrence, Vec<NodeId>)> {
        if body.passes == 0 || body.reads.iter().any(|(read, places)| places.len() != body.passes * self.size(*read)) {
            refuse!("a read in a loop needs a place for each element and pass");
        }
        let carried = self.reached_from(&body.reads.iter().map(|read| read.0).collect::<Vec<_>>());
        let mut needed = vec![false; self.nodes.len()];
        body.writes.iter().for_each(|write| needed[write.index()] = true);
        for index in (0..needed.len()).rev().filter(|&index| carried[index]) {
            if needed[index] {
                self.nodes[index].op.operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        let mut leaves: Vec<(NodeId, usize)> = vec![];
        let unrolled = Steps::unroll_from(self, body.writes, &needed, |id| {
            let is_leaf = !carried[id.index()] || matches!(self.op(id), Op::Placeholder(_));
            is_leaf.then(|| {
                leaves.extend((0..self.size(id)).map(|element| (id, element)));
                leaves.len() - self.size(id)
            })
        })?;

        let mut used = vec![false; unrolled.steps.len()];
        unrolled.outputs.iter().for_each(|&output| used[output as usize] = true);
        for (index, step) in unrolled.steps.iter().enumerate().rev() {
            if used[index] {
                step.operands().for_each(|operand| used[operand as usize] = true);
            }
        }
        let used_steps = || unrolled.steps.iter().enumerate().filter(|&(index, _)| used[index]);
        let leaf = |step: &Step| if let Step::Input(input) = step { Some(leaves[*input as usize]) } else { None };
        let read_count = used_steps().filter_map(|(_, step)| leaf(step)).filter(|(id, _)| carried[id.index()]).count();
        let (mut steps, mut reads, mut inputs, mut new_ids) = (vec![], vec![], vec![], vec![0; used.len()]);
        let mut vectorised = BTreeMap::new();
        for (index, step) in used_steps() {
            new_ids[index] = steps.len() as StepId;
            let Some((id, element)) = leaf(step) else {
                steps.push(step.renumbered(&new_ids));
                continue;
            };
            let column = (element..).step_by(self.size(id)).take(body.passes);
            if let Some((_, places)) = body.reads.iter().find(|read| read.0 == id) {
                steps.push(Step::Input(reads.len() as u32));
                reads.push(column.map(|index| places[index]).collect());
                continue;
            }
            if !vectorised.contains_key(&id) {
                vectorised.extend([(id, self.vectorise(&[id], body.bindings, body.passes)?[0])]);
            }
            steps.push(Step::Input((read_count + inputs.len()) as u32));
            inputs.push(match vectorised[&id] {
                Some(all) => self.pick(all, column.map(|index| index as u32))?,
                None => self.slice(id, element, Shape::default())?,
            });
        }
        let outputs = unrolled.outputs.iter().map(|&output| new_ids[output as usize]).collect();
        Ok((Recurrence { passes: body.passes, steps, outputs, reads }, inputs))
    }
}

impl Recurrence {
    /// If this writes a root and reads only squares, as models of a changing spread do, the recurrence of the squares.
    fn of_squares(&self) -> Option<Self> {
        let &[output] = &self.outputs[..] else { return None };
        let Step::Unary(Unary::Sqrt, square) = self.steps[output as usize] else { return None };
        let is_read = |id: StepId| matches!(self.steps[id as usize], Step::Input(k) if (k as usize) < self.reads.len());
        let (mut steps, mut new_ids) = (vec![], vec![]);
        for &step in &self.steps[..output as usize] {
            match step {
                Step::Binary(Binary::Multiply, x, y) if x == y && is_read(x) => new_ids.push(new_ids[x as usize]),
                _ if step.operands().any(is_read) => return None,
                _ => {
                    steps.push(step.renumbered(&new_ids));
                    new_ids.push(steps.len() as StepId - 1);
                }
            }
        }
        let outputs = vec![new_ids[square as usize]];
        (!is_read(square)).then(|| Self { passes: self.passes, steps, outputs, reads: self.reads.clone() })
    }

    fn is_linear(&self) -> bool {
        let mut carried: Vec<bool> = vec![];
        self.steps.iter().all(|&step| {
            let count = step.operands().filter(|&operand| carried[operand as usize]).count();
            let linear = match step {
                Step::Unary(Unary::Negative, _) | Step::Binary(Binary::Add | Binary::Subtract, ..) => true,
                Step::Binary(Binary::Multiply, ..) => count < 2,
                Step::Binary(Binary::Divide, _, fixed) | Step::Select([fixed, ..]) => !carried[fixed as usize],
                _ => count == 0,
            };
            carried.push(count > 0 || matches!(step, Step::Input(input) if (input as usize) < self.reads.len()));
            linear
        })
    }

    pub(super) fn replay(&self, graph: &mut Graph, inputs: &[NodeId]) -> Result<Replay> {
        let mut replay: Replay = vec![];
        for &step in &self.steps {
            let node = |id: StepId| replay[id as usize].1;
            replay.push(match step {
                Step::Input(input) => (None, inputs[input as usize]),
                Step::Constant(bits) => (None, graph.number(f64::from_bits(bits))?),
                Step::Unary(op, x) => (Some(Op::Unary(op, node(x))), graph.unary(op, node(x))?),
                Step::Binary(op, x, y) => (Some(Op::Binary(op, node(x), node(y))), graph.binary(op, node(x), node(y))?),
                Step::Ternary(op, xs) => (Some(Op::Ternary(op, xs.map(node))), graph.ternary(op, xs.map(node))?),
                Step::Select(xs) => {
                    let [condition, if_true, if_false] = xs.map(node);
                    (Some(Op::Select(xs.map(node))), graph.select(condition, if_true, if_false)?)
                }
            });
        }
        Ok(replay)
    }

    /// The adjoint of each input that the seeds reach, pass by pass.
    pub(super) fn pull_back(
        &self,
        chain: &mut Chain,
        replay: &Replay,
        seeds: Vec<(StepId, Term)>,
    ) -> Result<Vec<(usize, Term)>> {
        let (mut pending, mut adjoints) = (BTreeMap::<StepId, Vec<Term>>::new(), vec![]);
        seeds.into_iter().for_each(|(step, term)| pending.entry(step).or_default().push(term));
        while let Some((id, terms)) = pending.pop_last() {
            let (adjoint, step, (op, result)) = (chain.sum(terms)?, self.steps[id as usize], &replay[id as usize]);
            if let Step::Input(input) = step {
                adjoints.push((input as usize, adjoint));
            }
            for (position, (operand, op)) in step.operands().zip(op.iter().cycle()).enumerate() {
                let partial = chain.graph.partial(op, *result, position)?;
                if let Some(term) = chain.apply(adjoint, partial)? {
                    pending.entry(operand).or_default().push(term);
                }
            }
        }
        Ok(adjoints)
    }

    /// The derivatives of the written numbers by those that were read, as weights and edges in order of passes.
    pub(super) fn jacobian(&self, chain: &mut Chain, replay: &Replay, first: usize) -> Result<(NodeId, Vec<Edge>)> {
        let (mut weights, mut entries, mut size) = (vec![], vec![], 0);
        for (number, &output) in self.outputs.iter().enumerate() {
            for (input, term) in self.pull_back(chain, replay, vec![(output, chain.unit())])? {
                if let Some(places) = self.reads.get(input) {
                    let weight = chain.value(term)?;
                    entries.push((first + number * self.passes, places, size, chain.graph.size(weight)));
                    size += chain.graph.size(weight);
                    weights.push(weight);
                }
            }
        }
        Shape::new(vec![self.passes, entries.len()])?;
        let edges = (0..self.passes).flat_map(|pass| {
            entries.iter().map(move |&(to, places, weight, size)| Edge {
                to: (to + pass) as u32,
                from: places[pass],
                weight: (weight + pass % size) as u32,
            })
        });
        Ok((chain.graph.join(weights)?, edges.collect()))
    }
}
