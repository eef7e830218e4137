//! The operations that need whole arrays: linear algebra, reductions along an axis, and recurrences.

use std::sync::Arc;

use super::WIDTH;
use super::matrix::{Rows, cholesky, dot, matmul, solve, solve_vector};
use super::scalar;
use crate::graph::{Binary, Edge, Graph, Op, Recurrence, Reduction, Step};
use crate::math::{Isa, Math};

#[derive(Debug)]
pub enum Whole {
    /// The lengths before, along and after the axis.
    Reduce(Reduction, [usize; 3]),
    /// The rows, the inner length and the columns.
    MatMul([usize; 3]),
    Cholesky(usize),
    Solve {
        rows: usize,
        columns: usize,
        transposed: bool,
    },
    Propagate(Arc<[Edge]>),
    Recur(Arc<Recurrence>),
}

type Operands<'a> = &'a dyn Fn(usize) -> &'a [f64];

impl Whole {
    pub fn new(graph: &Graph, op: &Op) -> Self {
        let matrix = |id| graph.shape(id).around(0);
        match *op {
            Op::Reduce { op, source, axis } => Self::Reduce(op, graph.shape(source).around(axis)),
            Op::MatMul(left, right) => Self::MatMul([matrix(left)[1], matrix(right)[1], matrix(right)[2]]),
            Op::Cholesky(source) => Self::Cholesky(matrix(source)[1]),
            Op::Solve { right, transposed, .. } => {
                Self::Solve { rows: matrix(right)[1], columns: matrix(right)[2], transposed }
            }
            Op::Propagate { ref edges, .. } => Self::Propagate(edges.clone()),
            Op::Recur(ref recurrence, _) => Self::Recur(recurrence.clone()),
            _ => unreachable!("the other operations go row by row"),
        }
    }

    pub fn work(&self) -> usize {
        match *self {
            Self::Reduce(_, lengths) | Self::MatMul(lengths) => lengths.iter().product::<usize>() / WIDTH,
            Self::Cholesky(rows) => rows * rows * rows.div_ceil(WIDTH) / 2,
            Self::Solve { rows, columns, .. } => rows * rows * columns.div_ceil(WIDTH) / 2,
            Self::Propagate(ref edges) => edges.len(),
            Self::Recur(ref recurrence) => recurrence.passes * recurrence.steps.len(),
        }
    }

    #[inline(never)]
    pub fn apply<'a>(&self, isa: Isa, operand: Operands<'a>, out: &mut [f64], scratch: &mut Vec<f64>) {
        if out.is_empty() {
            return;
        }
        isa.run(
            #[inline(always)]
            |math| match *self {
                Self::Reduce(op, lengths) => match op {
                    Reduction::Sum if lengths[2] == 1 && lengths[1] >= WIDTH => {
                        for (out, row) in out.iter_mut().zip(operand(0).chunks(lengths[1])) {
                            *out = dot(row, row, |x, _, sum| sum + x);
                        }
                    }
                    Reduction::Sum => reduce(operand(0), lengths, op, out, |a, b| a + b),
                    Reduction::Product => reduce(operand(0), lengths, op, out, |a, b| a * b),
                    Reduction::Min => {
                        reduce(operand(0), lengths, op, out, |a, b| if a < b || a.is_nan() { a } else { b })
                    }
                    Reduction::Max => {
                        reduce(operand(0), lengths, op, out, |a, b| if a > b || a.is_nan() { a } else { b })
                    }
                },
                Self::MatMul(lengths) => matmul(math, operand(0), operand(1), lengths, out, scratch),
                Self::Cholesky(rows) => cholesky(math, operand(0), rows, out, scratch),
                Self::Solve { rows, columns: 1, transposed } => {
                    out.copy_from_slice(operand(1));
                    solve_vector(math, operand(0), rows, transposed, out);
                }
                Self::Solve { rows, columns, transposed } => {
                    let solution = Rows::copied(operand(1), columns, scratch);
                    solve(math, operand(0), rows, transposed, solution).write(columns, out);
                }
                Self::Propagate(ref edges) => propagate(math, operand(0), operand(1), edges, out),
                Self::Recur(ref recurrence) => recur(isa, recurrence, operand, out, scratch),
            },
        );
    }
}

#[inline(always)]
fn reduce(
    values: &[f64],
    [_, length, inner]: [usize; 3],
    op: Reduction,
    out: &mut [f64],
    step: impl Fn(f64, f64) -> f64,
) {
    if length == 0 {
        return out.fill(op.identity());
    }
    if inner == 1 {
        for (out, row) in out.iter_mut().zip(values.chunks_exact(length)) {
            *out = row[1..].iter().fold(row[0], |total, &value| step(total, value));
        }
        return;
    }
    for (out, rows) in out.chunks_exact_mut(inner).zip(values.chunks_exact(length * inner)) {
        out.copy_from_slice(&rows[..inner]);
        for row in rows[inner..].chunks_exact(inner) {
            for (total, &value) in out.iter_mut().zip(row) {
                *total = step(*total, value);
            }
        }
    }
}

#[inline(always)]
fn propagate(math: Math, values: &[f64], weights: &[f64], edges: &[Edge], out: &mut [f64]) {
    out.copy_from_slice(values);
    // Along a chain, the latest value stays in a register: through memory, each link would take thrice as long.
    let mut rest = edges;
    while let Some(edge) = rest.first() {
        let (mut place, mut latest) = (edge.from, out[edge.from as usize]);
        while let Some((edge, later)) = rest.split_first().filter(|(edge, _)| edge.from == place) {
            latest = math.mul_add(weights[edge.weight as usize], latest, out[edge.to as usize]);
            (out[edge.to as usize], place, rest) = (latest, edge.to, later);
        }
    }
}

#[inline(always)]
fn recur<'a>(isa: Isa, recurrence: &Recurrence, operand: Operands<'a>, out: &mut [f64], values: &mut Vec<f64>) {
    let (Recurrence { passes, steps, outputs, reads }, first) = (recurrence, operand(0).len());
    out[..first].copy_from_slice(operand(0));
    values.resize(steps.len(), 0.0);
    let (mut varying, mut read, mut computed) = (vec![], vec![], vec![]);
    for (index, &step) in steps.iter().enumerate() {
        match step {
            Step::Input(input) if (input as usize) < reads.len() => read.push((index, &reads[input as usize][..])),
            Step::Input(input) => match operand(input as usize - reads.len() + 1) {
                &[fixed] => values[index] = fixed,
                all => varying.push((index, all)),
            },
            Step::Constant(bits) => values[index] = f64::from_bits(bits),
            _ => computed.push((index, step)),
        }
    }
    for pass in 0..*passes {
        varying.iter().for_each(|&(index, all)| values[index] = all[pass]);
        read.iter().for_each(|&(index, places)| values[index] = out[places[pass] as usize]);
        for &(index, step) in &computed {
            let value = |id: u32| values[id as usize];
            values[index] = match step {
                Step::Binary(Binary::Add, x, y) => value(x) + value(y),
                Step::Binary(Binary::Subtract, x, y) => value(x) - value(y),
                Step::Binary(Binary::Multiply, x, y) => value(x) * value(y),
                Step::Binary(Binary::Divide, x, y) => value(x) / value(y),
                Step::Unary(op, x) => scalar::unary(op, isa, value(x)),
                Step::Binary(op, x, y) => op.at(isa, value(x), value(y)),
                Step::Ternary(op, [x, y, z]) => op.at(isa, value(x), value(y), value(z)),
                Step::Select([condition, x, y]) => value(if value(condition) != 0.0 { x } else { y }),
                Step::Input(_) | Step::Constant(_) => continue,
            };
        }
        for (number, &output) in outputs.iter().enumerate() {
            out[first + number * passes + pass] = values[output as usize];
        }
    }
}
