//! What the verdict needs to know of one output's weights: their total size, and the largest few.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::math::Lanes;

/// How many of the largest weights are kept.
const TAIL: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// The sum of the magnitudes.
    pub total: f64,
    /// Holds the `TAIL` largest magnitudes above zero, and perhaps more, in any order.
    candidates: Vec<f64>,
    /// Nothing this small can be among them.
    floor: f64,
}

/// Tells each new chunk of a stage the floor that earlier chunks reached. It saves work and changes no result.
#[derive(Default)]
pub struct SharedFloor(AtomicU64);

/// Hill's estimate from the largest weights, in falling order. At 1/2 they have no variance, and at 1 no mean.
pub fn pareto_shape(tail: &[f64]) -> f64 {
    let Some((last, above)) = tail.split_last() else { return 0.0 };
    above.iter().map(|weight| (weight / last).ln()).sum::<f64>() / above.len().max(1) as f64
}

impl Weights {
    pub fn above(floor: &SharedFloor) -> Self {
        Self { floor: f64::from_bits(floor.0.load(Relaxed)), ..Self::default() }
    }

    pub fn share_floor(&self, floor: &SharedFloor) {
        floor.0.store(self.floor.to_bits(), Relaxed);
    }

    #[inline(always)]
    pub fn add(&mut self, weights: &Lanes, largest: f64) {
        self.total += weights.size();
        if largest > self.floor {
            self.offer(weights.iter().map(|weight| weight.abs()));
        }
    }

    /// Takes in another set of weights, each times `factor`.
    pub fn merge(&mut self, other: &Self, factor: f64) {
        self.total += other.total * factor;
        self.offer(other.candidates.iter().map(|weight| weight * factor));
    }

    /// The largest magnitudes, from the largest down.
    pub fn tail(&self) -> Vec<f64> {
        let mut tail = self.candidates.clone();
        tail.sort_unstable_by(|a, b| b.total_cmp(a));
        tail.truncate(TAIL);
        tail
    }

    fn offer(&mut self, magnitudes: impl Iterator<Item = f64>) {
        let floor = self.floor;
        self.candidates.extend(magnitudes.filter(|&magnitude| magnitude > floor));
        if self.candidates.len() >= 2 * TAIL {
            self.floor = *self.candidates.select_nth_unstable_by(TAIL - 1, |a, b| b.total_cmp(a)).1;
            self.candidates.truncate(TAIL);
        }
    }
}
