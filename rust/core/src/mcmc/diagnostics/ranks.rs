//! Sorting, quantiles and the normal scores of ranks.

use std::f64::consts::{SQRT_2, TAU};
use std::hint::select_unpredictable;

/// A value and where it came from.
pub type Entry = (f64, usize);

/// The values in rising order. None may be NaN.
pub fn sort(values: &[f64], sorted: &mut Vec<Entry>) {
    // Plain integers sort fastest: the leading bits of a value's distance from the median of three, then its index.
    let index_bits = usize::BITS - values.len().leading_zeros();
    let mut probes = [0, values.len() / 2, values.len() - 1].map(|index| values[index]);
    probes.sort_by(f64::total_cmp);
    let origin = if probes[1].is_finite() { probes[1] } else { 0.0 };
    let mut keys = vec![0; values.len()];
    for index in 0..values.len() {
        let bits = (values[index] - origin + 0.0).to_bits();
        let ordered = bits ^ ((bits as i64 >> 63) as u64 | 1 << 63);
        keys[index] = ordered >> index_bits << index_bits | index as u64;
    }
    keys.sort_unstable();
    sorted.resize(values.len(), (0.0, 0));
    let (mut is_sorted, mut last) = (true, f64::NEG_INFINITY);
    for (entry, key) in sorted.iter_mut().zip(keys) {
        let index = (key & ((1 << index_bits) - 1)) as usize;
        *entry = (values[index], index);
        is_sorted &= std::mem::replace(&mut last, entry.0) <= entry.0;
    }
    if !is_sorted {
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
}

/// Interpolates linearly between order statistics.
pub fn quantile(sorted: &[Entry], probability: f64) -> f64 {
    let place = probability * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place.floor() as usize].0, sorted[place.ceil() as usize].0);
    if low == high { low } else { low + (high - low) * place.fract() }
}

/// The distances from the median, in rising order, by merging the two sides from both of their ends at once.
pub fn fold(sorted: &[Entry], folded: &mut Vec<Entry>) {
    let half = sorted.len() / 2;
    debug_assert!(sorted.len() == 2 * half, "chains are split in two");
    let median = 0.5 * (sorted[half - 1].0 + sorted[half].0);
    folded.resize(2 * half, (0.0, 0));
    let distance = |place: usize| ((sorted[place].0 - median).abs(), sorted[place].1);
    let is_nearer = |low: usize, high: usize| distance(low).0 <= distance(high).0;
    let (mut inner, mut outer) = (0, 0);
    for taken in 0..half {
        let (low, high) = (half - 1 - inner, half + taken - inner);
        let is_low = is_nearer(low, high);
        folded[taken] = distance(select_unpredictable(is_low, low, high));
        inner += usize::from(is_low);

        let (low, high) = (outer, 2 * half - 1 - (taken - outer));
        let is_low = !is_nearer(low, high);
        folded[2 * half - 1 - taken] = distance(select_unpredictable(is_low, low, high));
        outer += usize::from(is_low);
    }
}

/// The normal quantile that stands for each rank (Blom 1958).
pub struct Scores(Vec<f64>);

impl Scores {
    pub fn new(count: usize) -> Self {
        let lower: Vec<f64> = (0..count.div_ceil(2)).map(|rank| Self::of(rank as f64, count)).collect();
        Self(lower.iter().copied().chain(lower[..count / 2].iter().rev().map(|score| -score)).collect())
    }

    fn of(rank: f64, count: usize) -> f64 {
        normal_quantile((rank + 0.625) / (count as f64 + 0.25))
    }

    /// Writes each value's score at its index. Ties share their mean rank.
    pub fn assign(&self, sorted: &[Entry], scores: &mut [f64]) {
        let mut first = 0;
        while first < sorted.len() {
            let mut end = first + 1;
            while end < sorted.len() && sorted[end].0 == sorted[first].0 {
                end += 1;
            }
            if end == first + 1 {
                scores[sorted[first].1] = self.0[first];
            } else {
                let middle = first.midpoint(end);
                let score = if (end - first) % 2 == 1 { self.0[middle] } else { self.between(middle) };
                sorted[first..end].iter().for_each(|&(_, index)| scores[index] = score);
            }
            first = end;
        }
    }

    /// The score halfway between this rank and the one before it.
    fn between(&self, rank: usize) -> f64 {
        let (middle, gap) = (0.5 * (self.0[rank - 1] + self.0[rank]), self.0[rank] - self.0[rank - 1]);
        if gap < 2e-3 { middle * (1.0 - gap * gap / 8.0) } else { Self::of(rank as f64 - 0.5, self.0.len()) }
    }
}

/// Halley's method, from the approximation 26.2.22 of Abramowitz and Stegun.
fn normal_quantile(probability: f64) -> f64 {
    let tail = probability.min(1.0 - probability);
    let t = (-2.0 * tail.ln()).sqrt();
    let mut z = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t;
    for _ in 0..2 {
        let step = (0.5 * libm::erfc(-z / SQRT_2) - tail) * TAU.sqrt() * (0.5 * z * z).exp();
        z -= step / (1.0 + 0.5 * z * step);
    }
    if probability > 0.5 { -z } else { z }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn normal_quantiles_match_tables() {
        for (probability, z) in [(0.5, 0.0), (0.975, 1.959963984540054), (1e-9, -5.997807015007687)] {
            assert!((normal_quantile(probability) - z).abs() < 1e-13);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn sorting_keeps_every_digit(steps in prop::collection::vec((-3..3i32, -3..3i32), 1..200)) {
            let values: Vec<f64> = steps.iter().flat_map(|&(a, b)| [a.into(), f64::from(a * b) + f64::from(b) * 1e-15]).collect();
            let (mut sorted, mut folded, mut expected) = (vec![], vec![], values.clone());
            sort(&values, &mut sorted);
            expected.sort_by(f64::total_cmp);
            prop_assert_eq!(sorted.iter().map(|entry| values[entry.1]).collect::<Vec<_>>(), expected);
            fold(&sorted, &mut folded);
            prop_assert!(folded.is_sorted_by(|a, b| a.0 <= b.0));
            folded.sort_by_key(|entry| entry.1);
            prop_assert!(folded.iter().map(|entry| entry.1).eq(0..values.len()));
        }
    }
}
