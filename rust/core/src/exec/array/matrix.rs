//! Products, Cholesky factors and triangular solves, all as weighted sums of rows.
//!
//! A model's matrices are mostly small and are factorised millions of times, so a call must cost next to nothing.

use std::ops::Range;

use super::WIDTH;
use super::rows::{Numbers, add_lanes, keep_loop, lanewise, pin};
use crate::math::Math;

/// A matrix whose rows are padded to whole chunks.
pub struct Rows<'a> {
    chunks: &'a mut [Numbers],
    stride: usize,
}

impl<'a> Rows<'a> {
    /// A copy in `scratch`, with a spare row at the end.
    #[inline(always)]
    pub fn copied(values: &[f64], columns: usize, scratch: &'a mut Vec<f64>) -> Self {
        let stride = columns.div_ceil(WIDTH);
        let length = (values.len() / columns + 1) * stride * WIDTH;
        scratch.resize(scratch.len().max(length + WIDTH), 0.0);
        let skipped = scratch.as_ptr().align_offset(size_of::<Numbers>()) % WIDTH;
        let chunks = scratch[skipped..][..length].as_chunks_mut::<WIDTH>().0;
        for number in 0..values.len() / columns {
            let (row, first) = (&mut chunks[number * stride..][..stride], number * columns);
            // The padding may as well be the start of the next row, which spares a call.
            match values.get(first..first + stride * WIDTH) {
                Some(long) => copy_chunks(long.as_chunks().0, row),
                None => row.as_flattened_mut()[..columns].copy_from_slice(&values[first..][..columns]),
            }
        }
        Self { chunks, stride }
    }

    #[inline(always)]
    pub fn write(&self, columns: usize, out: &mut [f64]) {
        for row in 0..out.len() / columns {
            self.write_row(row, columns, &mut out[row * columns..]);
        }
    }

    /// Writes a row at the start of `out`, and may spoil what follows it.
    #[inline(always)]
    fn write_row(&self, row: usize, columns: usize, out: &mut [f64]) {
        let row = &self.chunks[row * self.stride..][..self.stride];
        match out.get_mut(..self.stride * WIDTH) {
            Some(long) => copy_chunks(row, long.as_chunks_mut().0),
            None => out[..columns].copy_from_slice(&row.as_flattened()[..columns]),
        }
    }

    /// From `first_chunk` on, makes a row `finish(row, sum)`, where the sum is over `others` times their weights.
    #[inline(always)]
    fn update(&mut self, math: Math, row: usize, first_chunk: usize, sum: &Sum, finish: impl Fn(f64, f64) -> f64) {
        let mut chunk = first_chunk;
        macro_rules! in_groups_of {
            ($($count:literal)+) => {$(
                while self.stride - chunk >= $count {
                    let mut sums = [[0.0; WIDTH]; $count];
                    for other in sum.others.clone() {
                        let weight = [sum.weights[other * sum.step]; WIDTH];
                        let values = &self.chunks[other * self.stride + chunk..][..$count];
                        for k in 0..$count {
                            sums[k] = lanewise(values[k], weight, sums[k], |x, w, sum| math.mul_add(x, w, sum));
                        }
                        keep_loop();
                    }
                    for (k, old) in self.chunks[row * self.stride + chunk..][..$count].iter_mut().enumerate() {
                        *old = lanewise(*old, sums[k], sums[k], |old, sum, _| finish(old, sum));
                    }
                    chunk += $count;
                }
            )+};
        }
        in_groups_of!(6 2 1);
    }
}

/// For a few chunks, this is quicker than a call to the library.
#[inline(always)]
fn copy_chunks(from: &[Numbers], to: &mut [Numbers]) {
    for (k, chunk) in from.iter().enumerate() {
        to[k] = *chunk;
        keep_loop();
    }
}

/// Row k of `others` has the weight `weights[k * step]`.
struct Sum<'a> {
    others: Range<usize>,
    weights: &'a [f64],
    step: usize,
}

/// Folds `step(a, b, sum)` over pairs of elements, in several lanes.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64], step: impl Fn(f64, f64, f64) -> f64 + Copy) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks(), b[..a.len()].as_chunks());
    let mut total = 0.0;
    if !a_chunks.is_empty() {
        let mut sums = [0.0; WIDTH];
        for (k, a) in a_chunks.iter().enumerate() {
            sums = lanewise(*a, b_chunks[k], sums, step);
            keep_loop();
        }
        total = add_lanes(pin(sums));
    }
    for (k, a) in a_rest.iter().enumerate() {
        total = step(*a, b_rest[k], total);
    }
    total
}

#[inline(always)]
pub fn matmul(math: Math, left: &[f64], right: &[f64], lengths: [usize; 3], out: &mut [f64], scratch: &mut Vec<f64>) {
    let [rows, inner, columns] = lengths;
    if columns == 1 {
        for (row, out) in out.iter_mut().enumerate() {
            *out = dot(right, &left[row * inner..], |a, b, sum| math.mul_add(a, b, sum));
        }
        return;
    }
    let mut right = Rows::copied(right, columns, scratch);
    for row in 0..rows {
        right.update(math, inner, 0, &Sum { others: 0..inner, weights: &left[row * inner..], step: 1 }, |_, sum| sum);
        right.write_row(inner, columns, &mut out[row * columns..]);
    }
}

/// Works on Lᵀ, whose row j is that of the matrix less the earlier rows, weighted by row j of L.
#[inline(always)]
pub fn cholesky(math: Math, matrix: &[f64], n: usize, out: &mut [f64], scratch: &mut Vec<f64>) {
    let mut upper = Rows::copied(matrix, n, scratch);
    out.fill(0.0);
    for j in 0..n {
        let sum = Sum { others: 0..j, weights: &out[j * n..], step: 1 };
        upper.update(math, j, j / WIDTH, &sum, |old, sum| old - sum);
        let row = &mut upper.chunks[j * upper.stride..][..upper.stride];
        let pivot = row.as_flattened()[j];
        // The root and the quotient do not wait for each other.
        let scale = pivot.sqrt() * (1.0 / pivot);
        for chunk in &mut row[j / WIDTH..] {
            *chunk = lanewise(*chunk, *chunk, *chunk, |value, _, _| value * scale);
            keep_loop();
        }
        for (i, &value) in row.as_flattened()[..n].iter().enumerate().skip(j) {
            out[i * n + j] = value;
        }
    }
}

#[inline(always)]
pub fn solve<'a>(math: Math, lower: &[f64], n: usize, transposed: bool, mut right: Rows<'a>) -> Rows<'a> {
    for count in 0..n {
        let (row, sum) = if transposed {
            (n - 1 - count, Sum { others: n - count..n, weights: &lower[n - 1 - count..], step: n })
        } else {
            (count, Sum { others: 0..count, weights: &lower[count * n..], step: 1 })
        };
        let scale = 1.0 / lower[row * n + row];
        right.update(math, row, 0, &sum, |old, sum| (old - sum) * scale);
    }
    right
}

#[inline(always)]
pub fn solve_vector(math: Math, lower: &[f64], n: usize, transposed: bool, x: &mut [f64]) {
    for count in 0..n {
        let i = if transposed { n - 1 - count } else { count };
        let (row, scale) = (&lower[i * n..][..i], 1.0 / lower[i * n + i]);
        if transposed {
            let solved = x[i] * scale;
            x[i] = solved;
            for (k, x) in x[..i].iter_mut().enumerate() {
                *x = math.mul_add(-solved, row[k], *x);
            }
        } else {
            x[i] = (x[i] - dot(row, x, |a, b, sum| math.mul_add(a, b, sum))) * scale;
        }
    }
}
