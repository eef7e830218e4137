//! Finds the design matrix of a linear model, so that its sum of squares takes p² operations and not n p.
//!
//! If r = A c with A known, and A = QR, then |r| = |R c|. Unlike AᵀA, the factor R loses no digits.

use super::{Binary, Graph, NodeId, Op, Shape, Unary};
use crate::Result;

/// The most operations that factorising may take, which is a second or so.
const MAX_WORK: usize = 2_000_000_000;

/// The most nodes that are looked at.
const MAX_VISITS: usize = 2000;

/// `sum(weight * column)`, where the columns are known and the weights are scalar nodes.
#[derive(Default)]
struct Design {
    weights: Vec<NodeId>,
    columns: Vec<Vec<f64>>,
    /// Operations for each row, as the expression is written.
    work: usize,
}

impl Design {
    fn add(&mut self, weight: NodeId, column: Vec<f64>) {
        match self.weights.iter().position(|&known| known == weight) {
            Some(index) => self.columns[index].iter_mut().zip(column).for_each(|(sum, value)| *sum += value),
            None => {
                self.weights.push(weight);
                self.columns.push(column);
            }
        }
    }
}

impl Graph {
    /// R c, if `id` is A c and that saves work.
    pub(super) fn triangular_form(&mut self, id: NodeId) -> Result<Option<NodeId>> {
        let rows = self.size(id);
        let most_columns = (rows / 4).min((MAX_WORK / rows).isqrt()).min(super::MAX_ELEMENTS / rows);
        let Some(mut design) = self.design(id, most_columns)? else { return Ok(None) };
        let count = design.columns.len();
        let moderate = |value: &f64| *value == 0.0 || (1e-120..1e120).contains(&value.abs());
        if 2 * count * count > rows * design.work || !design.columns.iter().flatten().all(moderate) {
            return Ok(None);
        }
        let factor = self.constant(&triangular_factor(&mut design.columns), Shape::new(vec![count, count])?)?;
        let weights = self.concat(design.weights, Shape::new(vec![count, 1])?)?;
        self.matmul(factor, weights).map(Some)
    }

    fn design(&mut self, id: NodeId, most_columns: usize) -> Result<Option<Design>> {
        let (rows, one, mut design) = (self.size(id), self.number(1.0)?, Design::default());
        // Each entry adds a node, times a weight, times a column.
        let mut pending = vec![(id, one, vec![1.0; rows])];
        while let Some((id, weight, column)) = pending.pop() {
            design.work += 1;
            let id = self.unshaped(id);
            let size = self.size(id);
            if design.work > MAX_VISITS
                || design.columns.len().max(pending.len()) > most_columns
                || (size != 1 && size != rows)
            {
                return Ok(None);
            }
            let scaled = |op: Binary, values: &[f64]| match values {
                &[value] => op.of(&column, &vec![value; rows]),
                _ => op.of(&column, values),
            };
            if let Some(values) = self.values(id) {
                design.add(weight, scaled(Binary::Multiply, values));
                continue;
            }
            let is_factor = |node| self.size(node) == 1 || (self.size(node) == rows && self.values(node).is_some());
            match self.op(id).clone() {
                _ if size == 1 => design.add(self.weighted(weight, Binary::Multiply, id, 0)?, column),
                Op::Unary(Unary::Negative, x) => pending.push((x, weight, scaled(Binary::Multiply, &[-1.0]))),
                Op::Binary(op @ (Binary::Add | Binary::Subtract), x, y) => {
                    pending.push((y, weight, scaled(Binary::Multiply, &[if op == Binary::Add { 1.0 } else { -1.0 }])));
                    pending.push((x, weight, column));
                }
                Op::Binary(op @ (Binary::Multiply | Binary::Divide), x, y) => {
                    let (rest, factor) = match op {
                        _ if is_factor(y) => (x, y),
                        Binary::Multiply if is_factor(x) => (y, x),
                        _ => return Ok(None),
                    };
                    pending.push(match self.values(factor) {
                        Some(values) => (rest, weight, scaled(op, values)),
                        None => (rest, self.weighted(weight, op, factor, 0)?, column),
                    });
                }
                Op::MatMul(matrix, vector) if self.values(matrix).is_some() && self.shape(vector).lengths()[1] == 1 => {
                    let count = self.size(vector);
                    if count > most_columns {
                        return Ok(None);
                    }
                    design.work += count;
                    for j in 0..count {
                        let values = self.values(matrix).unwrap_or_default()[j..].iter().step_by(count);
                        let values = scaled(Binary::Multiply, &values.copied().collect::<Vec<_>>());
                        design.add(self.weighted(weight, Binary::Multiply, vector, j)?, values);
                    }
                }
                Op::Gather { source, indices } if self.size(source) <= most_columns => {
                    design.work += GATHER_WORK;
                    if 2 * self.size(source).pow(2) > rows * (design.work + GATHER_WORK) {
                        return Ok(None);
                    }
                    for group in 0..self.size(source) {
                        let members =
                            indices.iter().zip(&column).map(|(&i, &c)| if i == group as u32 { c } else { 0.0 });
                        design.add(self.weighted(weight, Binary::Multiply, source, group)?, members.collect());
                    }
                }
                _ => return Ok(None),
            }
        }
        Ok((design.columns.len() <= most_columns).then_some(design))
    }

    /// Combines `weight` with one element of `array`.
    fn weighted(&mut self, weight: NodeId, op: Binary, array: NodeId, index: usize) -> Result<NodeId> {
        let element = self.slice(array, index, Shape::default())?;
        self.binary(op, weight, element)
    }
}

/// A gather and its scatter go element by element, and cost about this many vector operations.
const GATHER_WORK: usize = 16;

/// R by modified Gram-Schmidt, whose R is as accurate as Householder's (Björck and Paige 1992).
fn triangular_factor(columns: &mut [Vec<f64>]) -> Vec<f64> {
    let count = columns.len();
    let mut factor = vec![0.0; count * count];
    for i in 0..count {
        let (unit, later) = columns[i..].split_first_mut().expect("i is in range");
        let norm = dot(unit, unit).sqrt();
        factor[i * count + i] = norm;
        unit.iter_mut().for_each(|value| *value = if norm > 0.0 { *value / norm } else { 0.0 });
        for (column, entry) in later.iter_mut().zip(&mut factor[i * count + i + 1..]) {
            *entry = dot(unit, column);
            column.iter_mut().zip(&*unit).for_each(|(value, unit)| *value -= *entry * unit);
        }
    }
    factor
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a_groups.iter().zip(b_groups) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
