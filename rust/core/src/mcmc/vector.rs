//! The little arithmetic on slices that samplers do at every step. Inside [`crate::math::Isa::run`] it vectorises.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::random::Stream;

/// Sums are split over this many accumulators on every instruction set, so that their order is fixed.
const ACCUMULATORS: usize = 16;

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<ACCUMULATORS>(), b.as_chunks::<ACCUMULATORS>());
    let mut sum = 0.0;
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += a * b;
    }
    if a_groups.is_empty() {
        return sum;
    }
    let mut partial = [0.0; ACCUMULATORS];
    for (a, b) in a_groups.iter().zip(b_groups) {
        for lane in 0..ACCUMULATORS {
            partial[lane] += a[lane] * b[lane];
        }
    }
    // Keeps the compiler from shaping the loop above after the narrow sums below.
    let partial = std::hint::black_box(partial);
    let quarter = |lane: usize| (partial[lane] + partial[lane + 8]) + (partial[lane + 4] + partial[lane + 12]);
    sum + ((quarter(0) + quarter(2)) + (quarter(1) + quarter(3)))
}

/// `sum += factor * term`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += factor * term;
    }
}

/// `sum += factor * matrix * vector`, for a matrix stored column by column.
#[inline(always)]
pub fn add_product(sum: &mut [f64], factor: f64, matrix: &[f64], vector: &[f64]) {
    let rows = sum.len();
    let (groups, rest) = vector.as_chunks::<4>();
    for (index, weights) in groups.iter().enumerate() {
        let column = |offset: usize| &matrix[(4 * index + offset) * rows..][..rows];
        let (a, b, c, d) = (column(0), column(1), column(2), column(3));
        for row in 0..rows {
            sum[row] +=
                factor * ((weights[0] * a[row] + weights[1] * b[row]) + (weights[2] * c[row] + weights[3] * d[row]));
        }
    }
    for (index, weight) in rest.iter().enumerate() {
        add_scaled(sum, factor * weight, &matrix[(4 * groups.len() + index) * rows..][..rows]);
    }
}

pub fn fill_normal(values: &mut [f64], random: &mut Stream) {
    values.fill_with(|| random.sample(StandardNormal));
}

pub fn mean(values: &[f64]) -> f64 {
    // Differences from one of the values keep their digits when the spread is tiny beside the mean.
    let origin = values.first().copied().filter(|value| value.is_finite()).unwrap_or(0.0);
    let (groups, rest) = values.as_chunks::<ACCUMULATORS>();
    let mut partial = [0.0; ACCUMULATORS];
    for group in groups {
        for lane in 0..ACCUMULATORS {
            partial[lane] += group[lane] - origin;
        }
    }
    origin + (partial.iter().sum::<f64>() + rest.iter().map(|value| value - origin).sum::<f64>()) / values.len() as f64
}

/// Subtracts the mean, and returns it.
pub fn centre(values: &mut [f64]) -> f64 {
    let mean = mean(values);
    values.iter_mut().for_each(|value| *value -= mean);
    mean
}

pub fn standard_deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}
