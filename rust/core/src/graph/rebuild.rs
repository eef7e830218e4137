//! Repeats a node's operation on other operands, which is all that substitution needs.

use super::{Graph, NodeId, Op};
use crate::{Result, refuse};

impl Graph {
    /// The operands must have the shapes of those that they replace.
    pub fn with_operands(&mut self, id: NodeId, operands: &[NodeId]) -> Result<NodeId> {
        let (op, shape) = (self.op(id).clone(), self.shape(id).clone());
        if !op.operands().iter().map(|&old| self.shape(old)).eq(operands.iter().map(|&new| self.shape(new))) {
            refuse!("new operands must have the shapes of the old");
        }
        match (op, operands) {
            (Op::Unary(op, _), &[x]) => self.unary(op, x),
            (Op::Binary(op, ..), &[x, y]) => self.binary(op, x, y),
            (Op::Ternary(op, _), &[x, y, z]) => self.ternary(op, [x, y, z]),
            (Op::Select(_), &[condition, if_true, if_false]) => self.select(condition, if_true, if_false),
            (Op::Gather { indices, .. }, &[source]) => self.gather(source, &indices, shape),
            (Op::Scatter { indices, .. }, &[source]) => self.scatter(source, &indices, shape),
            (Op::Concat(_), _) => self.concat(operands.to_vec(), shape),
            (Op::Reduce { op, axis, .. }, &[source]) => self.reduce(op, source, axis),
            (Op::MatMul(..), &[left, right]) => self.matmul(left, right),
            (Op::Cholesky(_), &[matrix]) => self.cholesky(matrix),
            (Op::Solve { transposed, .. }, &[lower, right]) => self.solve(lower, right, transposed),
            (Op::Propagate { edges, .. }, &[values, weights]) => self.propagate(values, weights, edges),
            (Op::Recur(recurrence, _), _) => self.add(Op::Recur(recurrence, operands.to_vec()), shape),
            _ => Ok(id),
        }
    }
}
