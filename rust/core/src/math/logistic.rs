//! The logistic function and sums on the log scale, all through e^-|x|, which cannot overflow.

use super::{Math, at_least};

impl Math {
    /// 1 / (1 + e^-x), given the decay of x.
    #[inline(always)]
    pub fn share(x: f64, decay: f64) -> f64 {
        (if x >= 0.0 { 1.0 } else { decay }) / (1.0 + decay)
    }

    #[inline(always)]
    pub fn expit(self, x: f64) -> f64 {
        Self::share(x, self.exp(-x.abs()))
    }

    /// ln(1 + e^x).
    #[inline(always)]
    pub fn softplus(self, x: f64) -> f64 {
        at_least(x, 0.0) + self.log1p(self.decay(x))
    }

    #[inline(always)]
    pub fn logaddexp(self, x: f64, y: f64) -> f64 {
        (if (x > y) | x.is_nan() { x } else { y }) + self.log1p(self.decay(x - y))
    }
}
