//! Computes a node whose operands are all known, so that work on constants and data is done once.

use std::borrow::Cow;

use super::{Graph, Node, NodeId, Op, Shape, select};
use crate::exec::Whole;
use crate::math::Isa;

impl Graph {
    /// The values of `node`, if it has operands and all of them are constant.
    pub(super) fn fold(&self, node: &Node) -> Option<Vec<f64>> {
        if node.op.operands().iter().any(|&operand| self.values(operand).is_none()) {
            return None;
        }
        let shape = &node.shape;
        Some(match &node.op {
            Op::Input { .. } | Op::Constant(_) | Op::Placeholder(_) => return None,
            Op::Unary(op, x) => op.of(self.values(*x)?),
            Op::Binary(op, x, y) => op.of(&self.spread(*x, shape)?, &self.spread(*y, shape)?),
            Op::Ternary(op, operands) => {
                let [x, y, z] = operands.map(|operand| self.spread(operand, shape));
                op.of(&x?, &y?, &z?)
            }
            Op::Select(operands) => {
                let [condition, if_true, if_false] = operands.map(|operand| self.spread(operand, shape));
                let mut out = vec![0.0; shape.size()];
                select(&condition?, &if_true?, &if_false?, &mut out);
                out
            }
            Op::Gather { source, indices } => {
                let source = self.values(*source)?;
                indices.iter().map(|&index| source[index as usize]).collect()
            }
            Op::Concat(parts) => parts.iter().filter_map(|&part| self.values(part)).flatten().copied().collect(),
            Op::Scatter { source, indices } => {
                let mut out = vec![0.0; shape.size()];
                indices.iter().zip(self.values(*source)?).for_each(|(&index, value)| out[index as usize] += value);
                out
            }
            _ => {
                let (operands, mut out) = (node.op.operands(), vec![0.0; shape.size()]);
                let operand = |position: usize| self.values(operands[position]).unwrap_or_default();
                Whole::new(self, &node.op).apply(Isa::active(), &operand, &mut out, &mut vec![]);
                out
            }
        })
    }

    fn spread(&self, id: NodeId, target: &Shape) -> Option<Cow<'_, [f64]>> {
        let (values, shape) = (self.values(id)?, self.shape(id));
        if shape == target {
            return Some(values.into());
        }
        if let [value] = values {
            return Some(vec![*value; target.size()].into());
        }
        Some(shape.broadcast_indices(target).into_iter().map(|index| values[index as usize]).collect())
    }
}
