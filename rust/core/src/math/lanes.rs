//! One number for each of the points in a block.

use std::ops::{Deref, DerefMut};

/// Enough to hide the cost of dispatching an operation, and few enough for dozens of blocks to stay in L1.
pub const LANES: usize = 128;

/// Sums are split over this many accumulators on every instruction set, so that their order is fixed.
const ACCUMULATORS: usize = 16;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Combines `term(lane)` over the first `N` lanes, where `combine` has zero as its identity.
    #[inline(always)]
    pub fn reduce<const N: usize>(term: impl Fn(usize) -> f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
        let mut partial = [0.0; ACCUMULATORS];
        for group in 0..N / ACCUMULATORS {
            for (offset, partial) in partial.iter_mut().enumerate() {
                *partial = combine(*partial, term(group * ACCUMULATORS + offset));
            }
        }
        let mut width = ACCUMULATORS / 2;
        while width > 0 {
            for offset in 0..width {
                partial[offset] = combine(partial[offset], partial[offset + width]);
            }
            width /= 2;
        }
        partial[0]
    }

    #[inline(always)]
    pub fn sum(&self) -> f64 {
        Self::reduce::<LANES>(|lane| self[lane], |a, b| a + b)
    }

    /// The sum of the magnitudes.
    #[inline(always)]
    pub fn size(&self) -> f64 {
        Self::reduce::<LANES>(|lane| self[lane].abs(), |a, b| a + b)
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f64 {
        Self::reduce::<LANES>(|lane| self[lane] * other[lane], |a, b| a + b)
    }

    /// The largest magnitude, which is not finite if any lane is not.
    #[inline(always)]
    pub fn largest(&self) -> f64 {
        // Magnitudes are ordered as their bits are, with infinity and NaN last.
        let mut largest = 0;
        for value in self.iter() {
            largest = largest.max(value.abs().to_bits() as i64);
        }
        f64::from_bits(largest as u64)
    }
}

impl Deref for Lanes {
    type Target = [f64; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Lanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
