//! Unrolls array-valued nodes into steps on single numbers, sharing equal steps.

use rustc_hash::FxHashMap;

use crate::graph::{Binary, Graph, Node, NodeId, Op, Unary};
use crate::{Result, refuse};

/// The most array elements that one point may need.
pub const MAX_STEPS: usize = 5_000_000;

pub type StepId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Input(u32),
    /// The bits of a number.
    Constant(u64),
    Unary(Unary, StepId),
    Binary(Binary, StepId, StepId),
    Select([StepId; 3]),
}

#[derive(Default)]
pub struct Steps {
    pub steps: Vec<Step>,
    pub outputs: Vec<StepId>,
    ids: FxHashMap<Step, StepId>,
}

impl Steps {
    /// The steps that give every element of `outputs`, in order.
    pub fn unroll(graph: &Graph, outputs: &[NodeId]) -> Result<Self> {
        let needed = graph.needed_by(outputs);
        let nodes = || graph.nodes().iter().zip(&needed);
        let size: usize = nodes().filter(|(_, needed)| **needed).map(|(node, _)| work(graph, node)).sum();
        if size > MAX_STEPS {
            refuse!("the expression is too large: one point takes {size} operations, and the limit is {MAX_STEPS}");
        }
        let mut unrolled = Self::default();
        let mut elements: Vec<Vec<StepId>> = Vec::with_capacity(needed.len());
        for (node, &needed) in nodes() {
            elements.push(if needed { unrolled.add_node(graph, node, &elements) } else { vec![] });
        }
        unrolled.outputs = outputs.iter().flat_map(|output| &elements[output.index()]).copied().collect();
        Ok(unrolled)
    }

    fn add_node(&mut self, graph: &Graph, node: &Node, elements: &[Vec<StepId>]) -> Vec<StepId> {
        let all = |id: &NodeId| &elements[id.index()];
        let at = |id: &NodeId, index| all(id)[graph.shape(*id).broadcast_index(&node.shape, index)];
        let indices = 0..node.shape.size();
        match &node.op {
            Op::Input { offset } => indices.map(|index| self.add(Step::Input((offset + index) as u32))).collect(),
            Op::Constant(values) => values.0.iter().map(|value| self.add(Step::Constant(value.to_bits()))).collect(),
            Op::Unary(op, x) => all(x).iter().map(|&x| self.add(Step::Unary(*op, x))).collect(),
            Op::Binary(op, x, y) => indices.map(|i| self.add(Step::Binary(*op, at(x, i), at(y, i)))).collect(),
            Op::Select(operands) => indices.map(|i| self.add(Step::Select(operands.map(|id| at(&id, i))))).collect(),
            Op::Gather { source, indices } => indices.iter().map(|&index| all(source)[index as usize]).collect(),
            Op::Concat(parts) => parts.iter().flat_map(all).copied().collect(),
            Op::Reduce { op, source, axis } => {
                let [_, length, inner] = graph.shape(*source).around(*axis);
                let entry = |index: usize| {
                    let terms = (0..length).map(|k| all(source)[(index / inner * length + k) * inner + index % inner]);
                    self.chain(op.step(), terms, op.identity())
                };
                indices.map(entry).collect()
            }
            Op::MatMul(left, right) => {
                let [_, inner, columns] = graph.shape(*right).around(0);
                let entry = |index: usize| {
                    let (row, column) = (&all(left)[index / columns * inner..], index % columns);
                    let term = |k| self.add(Step::Binary(Binary::Multiply, row[k], all(right)[k * columns + column]));
                    let terms: Vec<_> = (0..inner).map(term).collect();
                    self.chain(Binary::Add, terms.into_iter(), 0.0)
                };
                indices.map(entry).collect()
            }
        }
    }

    fn chain(&mut self, op: Binary, terms: impl Iterator<Item = StepId>, if_empty: f64) -> StepId {
        let total = terms.reduce(|total, term| self.add(Step::Binary(op, total, term)));
        total.unwrap_or_else(|| self.add(Step::Constant(if_empty.to_bits())))
    }

    fn add(&mut self, step: Step) -> StepId {
        *self.ids.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() as StepId - 1
        })
    }
}

fn work(graph: &Graph, node: &Node) -> usize {
    match node.op {
        Op::Reduce { source, .. } => graph.shape(source).size(),
        Op::MatMul(_, right) => 2 * node.shape.size() * graph.shape(right).lengths()[0],
        _ => node.shape.size(),
    }
}
