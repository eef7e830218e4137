//! The expression graph: array-valued nodes, shared when equal and simplified as they are added.
//!
//! Simplification never changes whether a value is NaN or infinite, so `0 * x` stays as it is.

mod arrays;
mod fold;
mod gradient;
mod linear;
mod node;
mod ops;
mod partials;
mod rebuild;
mod recurrence;
mod shape;
mod total;
mod unroll;
mod vectorise;

use rustc_hash::FxHashMap;

pub use gradient::Zeros;
pub use node::{Edge, Node, NodeId, Op, Reduction, Values};
pub use ops::{Binary, Ternary, Unary, select};
pub use recurrence::{Loop, Recurrence};
pub use shape::{MAX_ELEMENTS, Shape};
pub use total::Purpose;
pub use unroll::{MAX_STEPS, Step, StepId, Steps};

use crate::{Result, refuse};

pub const MAX_NODES: usize = 2_000_000;

/// The most numbers that a graph's constants and indices may hold together.
const MAX_STORED: usize = 3 * MAX_ELEMENTS;

/// Whole powers up to this become products, whose rounding error grows with the power.
const LARGEST_EXPANDED_POWER: f64 = 16.0;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    ids: FxHashMap<Node, NodeId>,
    inputs: usize,
    stored: usize,
    /// For vectors whose squares are summed, the shorter ones that stand in for them.
    shortened: FxHashMap<NodeId, NodeId>,
}

impl Graph {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The length of the input vector.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn shape(&self, id: NodeId) -> &Shape {
        &self.nodes[id.index()].shape
    }

    pub fn op(&self, id: NodeId) -> &Op {
        &self.nodes[id.index()].op
    }

    pub fn size(&self, id: NodeId) -> usize {
        self.shape(id).size()
    }

    /// The values of a node that does not depend on the inputs.
    pub fn values(&self, id: NodeId) -> Option<&[f64]> {
        match &self.nodes[id.index()].op {
            Op::Constant(values) => Some(&values.0),
            _ => None,
        }
    }

    /// For each node, whether any of `outputs` depends on it.
    pub fn needed_by(&self, outputs: &[NodeId]) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        outputs.iter().for_each(|output| needed[output.index()] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.op.operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        needed
    }

    /// For each node, whether it depends on any of `sources`.
    pub fn reached_from(&self, sources: &[NodeId]) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        sources.iter().for_each(|source| reached[source.index()] = true);
        for index in sources.iter().min().map_or(0..0, |first| first.index()..self.nodes.len()) {
            reached[index] |= self.nodes[index].op.operands().iter().any(|operand| reached[operand.index()]);
        }
        reached
    }

    pub fn placeholder(&mut self, shape: Shape) -> Result<NodeId> {
        self.add(Op::Placeholder(self.nodes.len() as u32), shape)
    }

    /// Appends an array to the input vector.
    pub fn input(&mut self, shape: Shape) -> Result<NodeId> {
        let offset = self.inputs;
        self.inputs += shape.size();
        self.add(Op::Input { offset }, shape)
    }

    pub fn constant(&mut self, values: &[f64], shape: Shape) -> Result<NodeId> {
        check_size(values.len(), &shape)?;
        self.add(Op::Constant(Values(values.into())), shape)
    }

    pub fn number(&mut self, value: f64) -> Result<NodeId> {
        self.constant(&[value], Shape::default())
    }

    pub fn unary(&mut self, op: Unary, x: NodeId) -> Result<NodeId> {
        self.add(Op::Unary(op, x), self.shape(x).clone())
    }

    pub fn binary(&mut self, op: Binary, x: NodeId, y: NodeId) -> Result<NodeId> {
        match (op, self.as_number(x), self.as_number(y)) {
            (Binary::Multiply | Binary::Divide | Binary::Power, _, Some(1.0)) => Ok(x),
            (Binary::Multiply, Some(1.0), _) => Ok(y),
            (Binary::Power, None, Some(0.5)) => self.unary(Unary::Sqrt, x),
            (Binary::Power, None, Some(power)) if is_small_whole(power) => self.whole_power(x, power as i32),
            _ => self.add(Op::Binary(op, x, y), self.shape(x).broadcast(self.shape(y))?),
        }
    }

    pub fn ternary(&mut self, op: Ternary, [x, y, z]: [NodeId; 3]) -> Result<NodeId> {
        self.add(Op::Ternary(op, [x, y, z]), self.shape(x).broadcast(self.shape(y))?.broadcast(self.shape(z))?)
    }

    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> Result<NodeId> {
        let shape = self.shape(condition).broadcast(self.shape(if_true))?.broadcast(self.shape(if_false))?;
        let settled = match self.values(condition) {
            Some(truths) if truths.iter().all(|&truth| truth == 0.0) => Some(if_false),
            Some(truths) if !truths.contains(&0.0) => Some(if_true),
            _ => (if_true == if_false).then_some(if_true),
        };
        match settled {
            Some(value) => self.expand(value, &shape),
            None => self.add(Op::Select([condition, if_true, if_false]), shape),
        }
    }

    pub fn gather(&mut self, source: NodeId, indices: &[u32], shape: Shape) -> Result<NodeId> {
        check_size(indices.len(), &shape)?;
        let size = self.shape(source).size();
        if let Some(index) = indices.iter().find(|&&index| index as usize >= size) {
            refuse!("index {index} is out of range for {size} elements");
        }
        if indices.iter().copied().eq(0..size as u32) {
            return self.concat(vec![source], shape);
        }
        match self.look_through(source, indices) {
            Some((source, indices)) => self.gather(source, &indices, shape),
            None => self.add(Op::Gather { source, indices: indices.into() }, shape),
        }
    }

    pub fn concat(&mut self, parts: Vec<NodeId>, shape: Shape) -> Result<NodeId> {
        check_size(parts.iter().map(|&part| self.shape(part).size()).sum(), &shape)?;
        match parts[..] {
            [only] if *self.shape(only) == shape => Ok(only),
            [only] if self.unshaped(only) != only => self.concat(vec![self.unshaped(only)], shape),
            _ => self.add(Op::Concat(parts), shape),
        }
    }

    pub fn reduce(&mut self, op: Reduction, source: NodeId, axis: usize) -> Result<NodeId> {
        let mut lengths = self.shape(source).lengths().to_vec();
        if axis >= lengths.len() {
            refuse!("there is no axis {axis} in an array of shape {}", self.shape(source));
        }
        if lengths.remove(axis) == 0 && matches!(op, Reduction::Min | Reduction::Max) {
            refuse!("an empty array has no least or greatest element");
        }
        if self.shape(source).lengths()[axis] == 1 {
            return self.concat(vec![source], Shape::new(lengths)?);
        }
        self.add(Op::Reduce { op, source, axis }, Shape::new(lengths)?)
    }

    pub fn matmul(&mut self, left: NodeId, right: NodeId) -> Result<NodeId> {
        match (self.shape(left).lengths(), self.shape(right).lengths()) {
            (&[rows, inner], &[right_rows, columns]) if inner == right_rows => {
                if rows.saturating_mul(inner).saturating_mul(columns) > 10 * MAX_ELEMENTS {
                    refuse!("this matrix product is too large: the limit is {} terms", 10 * MAX_ELEMENTS);
                }
                if self.is_tall_table(left) && self.values(right).is_none() && (2..=16).contains(&columns) {
                    return self.matmul_by_columns(left, right);
                }
                self.add(Op::MatMul(left, right), Shape::new(vec![rows, columns])?)
            }
            _ => refuse!("matrices of shapes {} and {} cannot be multiplied", self.shape(left), self.shape(right)),
        }
    }

    fn as_number(&self, id: NodeId) -> Option<f64> {
        self.values(id).filter(|_| self.shape(id).lengths().is_empty()).map(|values| values[0])
    }

    fn whole_power(&mut self, x: NodeId, power: i32) -> Result<NodeId> {
        if power < 0 {
            let (one, denominator) = (self.number(1.0)?, self.whole_power(x, -power)?);
            return self.binary(Binary::Divide, one, denominator);
        }
        if power == 1 {
            return Ok(x);
        }
        let root = self.whole_power(x, power / 2)?;
        let square = self.binary(Binary::Multiply, root, root)?;
        if power % 2 == 0 { Ok(square) } else { self.binary(Binary::Multiply, square, x) }
    }

    fn add(&mut self, op: Op, shape: Shape) -> Result<NodeId> {
        let mut node = Node { op, shape };
        if let Some(values) = self.fold(&node) {
            node.op = Op::Constant(Values(values.into()));
        }
        if let Some(&id) = self.ids.get(&node) {
            return Ok(id);
        }
        if matches!(node.op, Op::Constant(_) | Op::Gather { .. }) {
            self.stored += node.shape.size();
        }
        if self.nodes.len() >= MAX_NODES || self.stored > MAX_STORED {
            refuse!("the expression is too large: the limits are {MAX_NODES} operations and {MAX_STORED} constants");
        }
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push(node.clone());
        self.ids.insert(node, id);
        Ok(id)
    }
}

fn is_small_whole(power: f64) -> bool {
    power != 0.0 && power.fract() == 0.0 && power.abs() <= LARGEST_EXPANDED_POWER
}

fn check_size(size: usize, shape: &Shape) -> Result<()> {
    if size != shape.size() {
        refuse!("{size} elements cannot have the shape {shape}");
    }
    Ok(())
}
