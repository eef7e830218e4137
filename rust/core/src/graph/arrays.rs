//! Adds the nodes that rearrange arrays, and those of linear algebra.

use std::sync::Arc;

use super::{Edge, Graph, NodeId, Op, Reduction, Shape, check_size};
use crate::{Result, refuse};

/// The longest side of a matrix that is factorised. That takes seconds, during which Ctrl-C goes unheard.
const MAX_FACTORISED: usize = 5000;

/// A gather looks into a concatenation of up to this many parts.
const FEW_PARTS: usize = 32;

impl Graph {
    pub fn reshape(&mut self, source: NodeId, shape: Shape) -> Result<NodeId> {
        self.concat(vec![source], shape)
    }

    /// The node itself or, if it only changes a shape, its operand.
    pub fn unshaped(&self, id: NodeId) -> NodeId {
        match self.op(id) {
            Op::Concat(parts) if parts.len() == 1 => parts[0],
            _ => id,
        }
    }

    /// Broadcasts `source` to `shape`.
    pub fn expand(&mut self, source: NodeId, shape: &Shape) -> Result<NodeId> {
        if self.size(source) == shape.size() {
            return self.reshape(source, shape.clone());
        }
        self.gather(source, &self.shape(source).broadcast_indices(shape), shape.clone())
    }

    /// A run of elements from the flat index `first` on.
    pub fn slice(&mut self, source: NodeId, first: usize, shape: Shape) -> Result<NodeId> {
        self.gather(source, &(first as u32..(first + shape.size()) as u32).collect::<Vec<_>>(), shape)
    }

    /// The elements at `indices`, as a vector.
    pub(super) fn pick(&mut self, source: NodeId, indices: impl Iterator<Item = u32>) -> Result<NodeId> {
        let indices: Vec<u32> = indices.collect();
        self.gather(source, &indices, Shape::new(vec![indices.len()])?)
    }

    pub(super) fn join(&mut self, parts: Vec<NodeId>) -> Result<NodeId> {
        let size = parts.iter().map(|&part| self.size(part)).sum();
        self.concat(parts, Shape::new(vec![size])?)
    }

    pub fn sum(&mut self, source: NodeId) -> Result<NodeId> {
        let flat = self.join(vec![source])?;
        self.reduce(Reduction::Sum, flat, 0)
    }

    pub fn transpose(&mut self, matrix: NodeId) -> Result<NodeId> {
        let [_, rows, columns] = self.shape(matrix).around(0);
        let indices: Vec<u32> = (0..columns).flat_map(|j| (0..rows).map(move |i| (i * columns + j) as u32)).collect();
        self.gather(matrix, &indices, Shape::new(vec![columns, rows])?)
    }

    pub fn scatter(&mut self, source: NodeId, indices: &[u32], shape: Shape) -> Result<NodeId> {
        check_size(indices.len(), self.shape(source))?;
        if indices.iter().any(|&index| index as usize >= shape.size()) {
            refuse!("an index is out of range for {} elements", shape.size());
        }
        if shape.size() == 1 {
            let sum = self.sum(source)?;
            return self.reshape(sum, shape);
        }
        if indices.iter().copied().eq(0..shape.size() as u32) {
            return self.reshape(source, shape);
        }
        self.add(Op::Scatter { source, indices: indices.into() }, shape)
    }

    pub fn cholesky(&mut self, matrix: NodeId) -> Result<NodeId> {
        self.side(matrix)?;
        self.add(Op::Cholesky(matrix), self.shape(matrix).clone())
    }

    /// `right` is a vector or a matrix.
    pub fn solve(&mut self, lower: NodeId, right: NodeId, transposed: bool) -> Result<NodeId> {
        let shape = self.shape(right).clone();
        if shape.lengths().len() > 2 || shape.lengths().first() != Some(&self.side(lower)?) {
            refuse!("a matrix of shape {} cannot be solved for an array of shape {shape}", self.shape(lower));
        }
        self.add(Op::Solve { lower, right, transposed }, shape)
    }

    /// The running sums along an axis.
    pub fn cumulative_sum(&mut self, source: NodeId, axis: usize) -> Result<NodeId> {
        if axis >= self.shape(source).lengths().len() {
            refuse!("there is no axis {axis} in an array of shape {}", self.shape(source));
        }
        let [outer, length, inner] = self.shape(source).around(axis);
        let later = (0..outer).flat_map(|row| (row * length + 1) * inner..(row + 1) * length * inner);
        let edges = later.map(|to| Edge { to: to as u32, from: (to - inner) as u32, weight: 0 }).collect();
        let one = self.number(1.0)?;
        self.propagate(source, one, edges)
    }

    pub(super) fn propagate(&mut self, values: NodeId, weights: NodeId, edges: Arc<[Edge]>) -> Result<NodeId> {
        if edges.is_empty() {
            return Ok(values);
        }
        self.add(Op::Propagate { values, weights, edges }, self.shape(values).clone())
    }

    /// An earlier node that holds all these elements of `source`, and their indices there.
    pub(super) fn look_through(&self, source: NodeId, indices: &[u32]) -> Option<(NodeId, Vec<u32>)> {
        match self.op(source) {
            Op::Gather { source, indices: inner } => {
                Some((*source, indices.iter().map(|&index| inner[index as usize]).collect()))
            }
            // Nested concatenations are left alone, since each would take another level of recursion.
            Op::Concat(parts) if parts.len() <= FEW_PARTS => {
                let (least, greatest, mut end) = (*indices.iter().min()?, *indices.iter().max()?, 0);
                let &part = parts.iter().find(|&&part| {
                    end += self.size(part) as u32;
                    least < end
                })?;
                let first = end - self.size(part) as u32;
                let nested =
                    parts.len() > 1 && matches!(self.op(self.unshaped(part)), Op::Concat(_) | Op::Gather { .. });
                (greatest < end && !nested).then(|| (part, indices.iter().map(|index| index - first).collect()))
            }
            _ => None,
        }
    }

    pub(super) fn is_tall_table(&self, matrix: NodeId) -> bool {
        self.values(matrix).is_some() && self.shape(matrix).lengths()[0] >= 64
    }

    /// A few columns fill few lanes, while a table's rows fill them all.
    pub(super) fn matmul_by_columns(&mut self, table: NodeId, right: NodeId) -> Result<NodeId> {
        let ([_, inner, columns], mut products) = (self.shape(right).around(0), vec![]);
        for column in 0..columns {
            let indices: Vec<u32> = (0..inner).map(|k| (k * columns + column) as u32).collect();
            let vector = self.gather(right, &indices, Shape::new(vec![inner, 1])?)?;
            products.push(self.matmul(table, vector)?);
        }
        let stacked = self.concat(products, Shape::new(vec![columns, self.shape(table).lengths()[0]])?)?;
        self.transpose(stacked)
    }

    fn side(&self, matrix: NodeId) -> Result<usize> {
        match *self.shape(matrix).lengths() {
            [rows, columns] if rows == columns && rows <= MAX_FACTORISED => Ok(rows),
            [rows, columns] if rows == columns => refuse!("this matrix has {rows} rows; the limit is {MAX_FACTORISED}"),
            _ => refuse!("a square matrix is needed here, not an array of shape {}", self.shape(matrix)),
        }
    }
}
