//! Computes a node whose operands are all known, so that work on constants and data is done once.

use std::borrow::Cow;

use super::{Binary, Graph, Node, NodeId, Op, Shape, Unary, select};
use crate::math::Isa;

impl Unary {
    /// [`Self::apply`] for callers outside a hot loop.
    pub fn of(self, x: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; x.len()];
        Isa::active().run(
            #[inline(always)]
            |math| self.apply(math, x, &mut out),
        );
        out
    }
}

impl Binary {
    /// [`Self::apply`] for callers outside a hot loop.
    pub fn of(self, x: &[f64], y: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; x.len()];
        Isa::active().run(
            #[inline(always)]
            |math| self.apply(math, x, y, &mut out),
        );
        out
    }
}

impl Graph {
    /// The values of `node`, if it has operands and all of them are constant.
    pub(super) fn fold(&self, node: &Node) -> Option<Vec<f64>> {
        if node.op.operands().iter().any(|&operand| self.values(operand).is_none()) {
            return None;
        }
        let shape = &node.shape;
        Some(match &node.op {
            Op::Input { .. } | Op::Constant(_) => return None,
            Op::Unary(op, x) => op.of(self.values(*x)?),
            Op::Binary(op, x, y) => op.of(&self.spread(*x, shape)?, &self.spread(*y, shape)?),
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
            Op::Reduce { op, source, axis } => {
                let (values, [_, length, inner]) = (self.values(*source)?, self.shape(*source).around(*axis));
                let mut out = vec![op.identity(); shape.size()];
                for step in 0..length {
                    let term = |index: usize| values[(index / inner * length + step) * inner + index % inner];
                    out = op.step().of(&out, &(0..out.len()).map(term).collect::<Vec<_>>());
                }
                out
            }
            Op::MatMul(left, right) => {
                let [_, inner, columns] = self.shape(*right).around(0);
                let (left, right) = (self.values(*left)?, self.values(*right)?);
                let entry = |index: usize| {
                    (0..inner).map(|k| left[index / columns * inner + k] * right[k * columns + index % columns]).sum()
                };
                (0..shape.size()).map(entry).collect()
            }
        })
    }

    fn spread(&self, id: NodeId, target: &Shape) -> Option<Cow<'_, [f64]>> {
        let (values, shape) = (self.values(id)?, self.shape(id));
        if shape == target {
            return Some(values.into());
        }
        Some((0..target.size()).map(|index| values[shape.broadcast_index(target, index)]).collect())
    }
}
