//! Turns the body of a loop into operations on all its passes at once, so that graphs do not grow with the data.

use rustc_hash::FxHashMap;

use super::{Binary, Edge, Graph, Node, NodeId, Op, Reduction, Shape};
use crate::{Result, refuse};

impl Graph {
    /// The values of `outputs` in every pass, along a new first axis; `None` for those that do not differ.
    ///
    /// `bindings` pairs placeholders with their own values in that form.
    pub fn vectorise(
        &mut self,
        outputs: &[NodeId],
        bindings: &[(NodeId, NodeId)],
        passes: usize,
    ) -> Result<Vec<Option<NodeId>>> {
        let needed = self.needed_by(outputs);
        let mut batch = Batch { graph: self, passes, done: FxHashMap::default() };
        for &(placeholder, values) in bindings {
            let values = batch.graph.reshape(values, batch.stacked(batch.graph.shape(placeholder).lengths())?)?;
            batch.done.insert(placeholder, values);
        }
        for (index, _) in needed.iter().enumerate().filter(|(_, needed)| **needed) {
            let node = batch.graph.nodes[index].clone();
            if node.op.operands().iter().any(|operand| batch.done.contains_key(operand)) {
                let values = batch.vectorise(&node)?;
                batch.done.insert(NodeId(index as u32), values);
            }
        }
        Ok(outputs.iter().map(|output| batch.done.get(output).copied()).collect())
    }
}

struct Batch<'a> {
    graph: &'a mut Graph,
    passes: usize,
    done: FxHashMap<NodeId, NodeId>,
}

impl Batch<'_> {
    fn vectorise(&mut self, node: &Node) -> Result<NodeId> {
        let (shape, rank) = (self.stacked(node.shape.lengths())?, node.shape.lengths().len());
        let operands = node.op.operands();
        let mut aligned = |position: usize| self.aligned(operands[position], rank);
        match node.op {
            Op::Unary(op, _) => aligned(0).and_then(|x| self.graph.unary(op, x)),
            Op::Binary(op, ..) => {
                let (x, y) = (aligned(0)?, aligned(1)?);
                self.graph.binary(op, x, y)
            }
            Op::Ternary(op, _) => {
                let operands = [aligned(0)?, aligned(1)?, aligned(2)?];
                self.graph.ternary(op, operands)
            }
            Op::Select(_) => {
                let (condition, if_true, if_false) = (aligned(0)?, aligned(1)?, aligned(2)?);
                self.graph.select(condition, if_true, if_false)
            }
            Op::Gather { source, ref indices } => {
                self.graph.gather(self.done[&source], &self.tiled(indices, self.graph.size(source)), shape)
            }
            Op::Scatter { source, ref indices } => {
                self.graph.scatter(self.done[&source], &self.tiled(indices, node.shape.size()), shape)
            }
            Op::Concat(ref parts) => self.concat(parts, shape),
            Op::Reduce { op, source, axis } => self.graph.reduce(op, self.done[&source], axis + 1),
            Op::MatMul(left, right) => self.matmul(left, right).and_then(|product| self.graph.reshape(product, shape)),
            Op::Propagate { values, weights, ref edges } if !self.done.contains_key(&weights) => {
                let starts = (0..self.passes).map(|pass| (pass * node.shape.size()) as u32);
                let moved = |start| edges.iter().map(move |&e| Edge { to: e.to + start, from: e.from + start, ..e });
                self.graph.propagate(self.done[&values], weights, starts.flat_map(moved).collect())
            }
            Op::Solve { lower, right, transposed } if !self.done.contains_key(&lower) && rank == 1 => {
                let columns = self.graph.transpose(self.done[&right])?;
                self.graph.solve(lower, columns, transposed).and_then(|solved| self.graph.transpose(solved))
            }
            _ => refuse!("a matrix that is factorised or solved differs between the passes of the loop"),
        }
    }

    fn stacked(&self, lengths: &[usize]) -> Result<Shape> {
        Shape::new([&[self.passes], lengths].concat())
    }

    /// An operand in the form in which it broadcasts against arrays of this rank and their axis of passes.
    fn aligned(&mut self, operand: NodeId, rank: usize) -> Result<NodeId> {
        let Some(&values) = self.done.get(&operand) else { return Ok(operand) };
        let lengths = self.graph.shape(operand).lengths();
        self.graph.reshape(values, self.stacked(&[&vec![1; rank - lengths.len()], lengths].concat())?)
    }

    fn tiled(&self, indices: &[u32], stride: usize) -> Vec<u32> {
        (0..self.passes).flat_map(|pass| indices.iter().map(move |index| index + (pass * stride) as u32)).collect()
    }

    fn concat(&mut self, parts: &[NodeId], shape: Shape) -> Result<NodeId> {
        let (mut sources, mut layout, mut first) = (vec![], vec![], 0);
        for part in parts {
            let (size, values) = (self.graph.size(*part), self.done.get(part).copied());
            layout.push((first, size, if values.is_some() { size } else { 0 }));
            sources.push(values.unwrap_or(*part));
            first += self.graph.size(values.unwrap_or(*part));
        }
        let elements = (0..self.passes).flat_map(|pass| {
            layout.iter().flat_map(move |&(first, size, stride)| (first + pass * stride..).take(size))
        });
        let joined = self.graph.join(sources)?;
        self.graph.gather(joined, &elements.map(|index| index as u32).collect::<Vec<_>>(), shape)
    }

    /// The elements of the products in order, in any shape.
    fn matmul(&mut self, left: NodeId, right: NodeId) -> Result<NodeId> {
        let ([_, rows, inner], columns) = (self.graph.shape(left).around(0), self.graph.shape(right).lengths()[1]);
        match (self.done.get(&left).copied(), self.done.get(&right).copied()) {
            (Some(left), None) => {
                let tall = self.graph.reshape(left, Shape::new(vec![self.passes * rows, inner])?)?;
                self.graph.matmul(tall, right)
            }
            (None, Some(right)) if columns == 1 => {
                let tall = self.graph.reshape(right, self.stacked(&[inner])?)?;
                self.graph.transpose(left).and_then(|transposed| self.graph.matmul(tall, transposed))
            }
            (all_left, all_right) => {
                let count = |all: Option<NodeId>| all.map_or(1, |_| self.passes);
                let left_shape = Shape::new(vec![count(all_left), rows, inner, 1])?;
                let right_shape = Shape::new(vec![count(all_right), 1, inner, columns])?;
                let left = self.graph.reshape(all_left.unwrap_or(left), left_shape)?;
                let right = self.graph.reshape(all_right.unwrap_or(right), right_shape)?;
                let products = self.graph.binary(Binary::Multiply, left, right)?;
                self.graph.reduce(Reduction::Sum, products, 2)
            }
        }
    }
}
