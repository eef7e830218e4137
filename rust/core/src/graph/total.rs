//! Sums the terms of a log density with as little work per row as algebra allows.
//!
//! A distribution is written once, for each element: `-((y - m) / s)² / 2 - log(s) - c`. Its total becomes
//! `-sum((y - m)²) / s / s / 2 - n log(s) - n c`, and if m is linear in the parameters the rows vanish altogether.

use std::collections::BTreeMap;

use super::partials::nodes;
use super::{Binary, Graph, NodeId, Op, Reduction, Shape, Unary};
use crate::Result;

/// From this many elements on, logarithms are worth setting apart, since an executor sums them as one product.
const MANY: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The total will only be evaluated, so it may be split at kinks that cancel.
    Value,
    Derivative,
}

impl Graph {
    /// The sum of all the elements of all the terms.
    pub fn total(&mut self, terms: &[NodeId], purpose: Purpose) -> Result<NodeId> {
        let mut pending = BTreeMap::<NodeId, f64>::new();
        terms.iter().for_each(|&term| *pending.entry(term).or_default() += 1.0);
        let (mut constant, mut parts) = (0.0, vec![]);
        while let Some((id, weight)) = pending.pop_last() {
            let size = self.size(id);
            let Some(addends) = self.addends(id, purpose)? else {
                let (factor, sum) = self.factored_sum(id)?;
                match self.values(sum) {
                    Some(values) => constant += weight * factor * values[0],
                    None => parts.push((weight * factor, sum)),
                }
                continue;
            };
            for (sign, addend, is_broadcast) in addends {
                let repeats = if is_broadcast { size / self.size(addend) } else { 1 };
                *pending.entry(addend).or_default() += sign * weight * repeats as f64;
            }
        }
        parts.push((1.0, self.number(constant)?));
        parts.sort_by_key(|&(_, node)| node);
        let (factor, sum) = self.combination(parts.into_iter())?;
        let factor = self.number(factor)?;
        self.binary(Binary::Multiply, factor, sum)
    }

    /// Nodes whose signed totals add up to that of `id`, and whether each is broadcast to its shape.
    fn addends(&mut self, id: NodeId, purpose: Purpose) -> Result<Option<Vec<(f64, NodeId, bool)>>> {
        let (size, g) = (self.size(id), self);
        let splits = purpose == Purpose::Value && size >= MANY;
        Ok(Some(match *g.op(id) {
            _ if size == 0 => vec![],
            Op::Binary(Binary::Add, x, y) => vec![(1.0, x, true), (1.0, y, true)],
            Op::Binary(Binary::Subtract, x, y) => vec![(1.0, x, true), (-1.0, y, true)],
            Op::Unary(Unary::Negative, x) => vec![(-1.0, x, true)],
            Op::Concat(ref parts) => parts.iter().map(|&part| (1.0, part, false)).collect(),
            Op::Reduce { op: Reduction::Sum, source, .. } => vec![(1.0, source, false)],
            Op::Gather { source, ref indices } if indices.iter().all(|&index| index == 0) && g.size(source) == 1 => {
                vec![(1.0, source, true)]
            }
            Op::Unary(Unary::Softplus, x) if splits => {
                vec![(1.0, nodes!(g, (Ramp x)), true), (1.0, nodes!(g, (Log (Add 1.0 (Decay x)))), true)]
            }
            Op::Binary(Binary::LogAddExp, x, y) if splits => {
                let log = nodes!(g, (Log (Add 1.0 (Decay (Subtract x y)))));
                vec![(1.0, nodes!(g, (Maximum x y)), true), (1.0, log, true)]
            }
            _ => return Ok(None),
        }))
    }

    /// The sum of `id` as a number times a scalar node, with scalar factors taken outside.
    ///
    /// Sums under a factor are not split, since the factor may magnify what their terms cancel.
    fn factored_sum(&mut self, mut id: NodeId) -> Result<(f64, NodeId)> {
        let (mut number, mut factors, mut power) = (1.0, vec![], 1);
        loop {
            id = self.unshaped(id);
            let Op::Binary(op @ (Binary::Multiply | Binary::Divide), x, y) = *self.op(id) else { break };
            let is_factor = |node| self.size(node) == 1 && (self.size(id) > 1 || self.values(node).is_some());
            let (rest, factor) = match op {
                Binary::Multiply if x == y && power == 1 && self.size(id) > 1 => {
                    (id, power) = (x, 2);
                    continue;
                }
                Binary::Multiply if is_factor(x) => (y, x),
                _ if is_factor(y) => (x, y),
                _ => break,
            };
            match self.values(factor).map(|values| if op == Binary::Divide { 1.0 / values[0] } else { values[0] }) {
                Some(value) if (number * value.powi(power)).is_normal() => number *= value.powi(power),
                _ => factors.extend(std::iter::repeat_n((op, factor), power as usize)),
            }
            id = rest;
        }
        if power == 2 {
            let short = self.same_norm(id)?;
            id = self.binary(Binary::Multiply, short, short)?;
        }
        let mut sum = self.sum(id)?;
        for (op, factor) in factors.into_iter().rev() {
            let factor = self.reshape(factor, Shape::default())?;
            sum = self.binary(op, sum, factor)?;
        }
        Ok((number, sum))
    }

    /// A vector with the same norm, which is short if `id` is a linear combination of few known columns.
    fn same_norm(&mut self, id: NodeId) -> Result<NodeId> {
        if let Some(&short) = self.shortened.get(&id) {
            return Ok(short);
        }
        let short = self.triangular_form(id)?.unwrap_or(id);
        self.shortened.insert(id, short);
        Ok(short)
    }
}
