//! Unrolls array-valued nodes into steps on single numbers, sharing equal steps.

use rustc_hash::FxHashMap;

use super::{Binary, Graph, Node, NodeId, Op, Recurrence, Ternary, Unary};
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
    Ternary(Ternary, [StepId; 3]),
    Select([StepId; 3]),
}

impl Step {
    pub fn operands(self) -> impl Iterator<Item = StepId> {
        let (operands, count) = match self {
            Self::Input(_) | Self::Constant(_) => ([0; 3], 0),
            Self::Unary(_, x) => ([x; 3], 1),
            Self::Binary(_, x, y) => ([x, y, y], 2),
            Self::Ternary(_, operands) | Self::Select(operands) => (operands, 3),
        };
        operands.into_iter().take(count)
    }

    /// The same operation on other operands.
    pub fn renumbered(self, new: &[StepId]) -> Self {
        let new = |id: StepId| new[id as usize];
        match self {
            Self::Input(_) | Self::Constant(_) => self,
            Self::Unary(op, x) => Self::Unary(op, new(x)),
            Self::Binary(op, x, y) => Self::Binary(op, new(x), new(y)),
            Self::Ternary(op, operands) => Self::Ternary(op, operands.map(new)),
            Self::Select(operands) => Self::Select(operands.map(new)),
        }
    }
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
        Self::unroll_from(graph, outputs, &graph.needed_by(outputs), |_| None)
    }

    /// Unrolls the `needed` nodes. Those for which `first_input` gives a number become inputs from that number on.
    pub(super) fn unroll_from(
        graph: &Graph,
        outputs: &[NodeId],
        needed: &[bool],
        mut first_input: impl FnMut(NodeId) -> Option<usize>,
    ) -> Result<Self> {
        let (mut unrolled, mut size) = (Self::default(), 0);
        let mut elements: Vec<Vec<StepId>> = vec![vec![]; needed.len()];
        for (index, node) in graph.nodes().iter().enumerate().filter(|&(index, _)| needed[index]) {
            let input = first_input(NodeId(index as u32));
            let input = input.map(|offset| Node { op: Op::Input { offset }, shape: node.shape.clone() });
            let node = input.as_ref().unwrap_or(node);
            size += work(graph, node);
            if size > MAX_STEPS {
                refuse!("the expression is too large: one point takes more than the limit of {MAX_STEPS} operations");
            }
            elements[index] = unrolled.add_node(graph, node, &elements)?;
        }
        unrolled.outputs = outputs.iter().flat_map(|output| &elements[output.index()]).copied().collect();
        Ok(unrolled)
    }

    fn add_node(&mut self, graph: &Graph, node: &Node, elements: &[Vec<StepId>]) -> Result<Vec<StepId>> {
        let all = |id: &NodeId| &elements[id.index()];
        let at = |id: &NodeId, index| all(id)[graph.shape(*id).broadcast_index(&node.shape, index)];
        let indices = 0..node.shape.size();
        Ok(match &node.op {
            Op::Placeholder(_) => refuse!("a value from inside a loop is used outside it"),
            Op::Input { offset } => indices.map(|index| self.add(Step::Input((offset + index) as u32))).collect(),
            Op::Constant(values) => values.0.iter().map(|value| self.add(Step::Constant(value.to_bits()))).collect(),
            Op::Unary(op, x) => all(x).iter().map(|&x| self.add(Step::Unary(*op, x))).collect(),
            Op::Binary(op, x, y) => indices.map(|i| self.add(Step::Binary(*op, at(x, i), at(y, i)))).collect(),
            Op::Ternary(op, xs) => indices.map(|i| self.add(Step::Ternary(*op, xs.map(|id| at(&id, i))))).collect(),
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
            Op::Scatter { source, indices } => {
                let mut out = vec![self.add(Step::Constant(0)); node.shape.size()];
                for (&index, &value) in indices.iter().zip(all(source)) {
                    out[index as usize] = self.add(Step::Binary(Binary::Add, out[index as usize], value));
                }
                out
            }
            Op::Cholesky(matrix) => self.cholesky(all(matrix), node.shape.lengths()[0]),
            Op::Solve { lower, right, transposed } => {
                self.solve(all(lower), all(right), node.shape.lengths()[0], *transposed)
            }
            Op::Propagate { values, weights, edges } => {
                let mut out = all(values).clone();
                for edge in edges.iter() {
                    let factors = [all(weights)[edge.weight as usize], out[edge.from as usize]];
                    out[edge.to as usize] = self.with_product(Binary::Add, out[edge.to as usize], factors);
                }
                out
            }
            Op::Recur(recurrence, operands) => self.recur(recurrence, &operands.iter().map(all).collect::<Vec<_>>()),
        })
    }

    fn cholesky(&mut self, matrix: &[StepId], n: usize) -> Vec<StepId> {
        let mut out = vec![self.add(Step::Constant(0)); n * n];
        for i in 0..n {
            for j in 0..=i {
                let rest = (0..j).fold(matrix[j * n + i], |rest, k| {
                    self.with_product(Binary::Subtract, rest, [out[i * n + k], out[j * n + k]])
                });
                let below = Step::Binary(Binary::Divide, rest, out[j * n + j]);
                out[i * n + j] = self.add(if i == j { Step::Unary(Unary::Sqrt, rest) } else { below });
            }
        }
        out
    }

    fn solve(&mut self, lower: &[StepId], right: &[StepId], n: usize, transposed: bool) -> Vec<StepId> {
        let (mut out, columns) = (right.to_vec(), right.len() / n.max(1));
        for (i, column) in (0..n).flat_map(|i| (0..columns).map(move |column| (i, column))) {
            let (i, known) = if transposed { (n - 1 - i, n - i..n) } else { (i, 0..i) };
            let rest = known.fold(out[i * columns + column], |rest, k| {
                let entry = lower[if transposed { k * n + i } else { i * n + k }];
                self.with_product(Binary::Subtract, rest, [entry, out[k * columns + column]])
            });
            out[i * columns + column] = self.add(Step::Binary(Binary::Divide, rest, lower[i * n + i]));
        }
        out
    }

    fn recur(&mut self, recurrence: &Recurrence, operands: &[&Vec<StepId>]) -> Vec<StepId> {
        let (mut out, first) = (operands[0].clone(), operands[0].len());
        out.resize(first + recurrence.outputs.len() * recurrence.passes, 0);
        for pass in 0..recurrence.passes {
            let mut values = vec![];
            for step in &recurrence.steps {
                values.push(match *step {
                    Step::Input(input) => match recurrence.reads.get(input as usize) {
                        Some(places) => out[places[pass] as usize],
                        None => {
                            let operand = operands[input as usize - recurrence.reads.len() + 1];
                            operand[pass % operand.len()]
                        }
                    },
                    _ => self.add(step.renumbered(&values)),
                });
            }
            for (number, &output) in recurrence.outputs.iter().enumerate() {
                out[first + number * recurrence.passes + pass] = values[output as usize];
            }
        }
        out
    }

    fn with_product(&mut self, op: Binary, total: StepId, [a, b]: [StepId; 2]) -> StepId {
        let product = self.add(Step::Binary(Binary::Multiply, a, b));
        self.add(Step::Binary(op, total, product))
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
        Op::Reduce { source, .. } | Op::Scatter { source, .. } => graph.size(source),
        Op::MatMul(_, right) => 2 * node.shape.size() * graph.shape(right).lengths()[0],
        Op::Cholesky(_) | Op::Solve { .. } => node.shape.size() * node.shape.lengths()[0],
        Op::Propagate { ref edges, .. } => 2 * edges.len(),
        Op::Recur(ref recurrence, _) => recurrence.passes * recurrence.steps.len(),
        _ => node.shape.size(),
    }
}
