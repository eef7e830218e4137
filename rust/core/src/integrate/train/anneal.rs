//! Chooses the power of |f| that a sample can teach.
//!
//! Far from a peak, a few points carry all the weight, and a map fitted to them loses every other peak. A lower power
//! has the same peaks, but wider. Raising it step by step, as far as enough points still count, keeps them all.

use crate::math::{Isa, LANES, Lanes, at_least};

/// Low enough to flatten the whole range of a float.
pub const LEAST_POWER: f64 = 1e-3;

/// Weights for a power of |f|, in any unit.
pub struct Tempered {
    pub power: f64,
    pub weights: Vec<Lanes>,
    pub total: f64,
    /// Kish's effective number of points.
    pub effective: f64,
}

impl Tempered {
    /// The weights of |f| itself.
    pub fn plain(weights: &[Lanes]) -> Self {
        let mut tempered = Self { power: 1.0, weights: weights.to_vec(), total: 0.0, effective: 0.0 };
        Isa::active().run(
            #[inline(always)]
            |_| {
                let mut largest = f64::MIN_POSITIVE;
                for block in weights {
                    largest = largest.max(block.largest());
                }
                tempered.change(|weight| weight * (1.0 / largest));
            },
        );
        tempered
    }

    /// Moves to the highest power from `least` up at which `wanted` points count, or else to that at which most do.
    /// Returns how many count at `least`.
    pub fn anneal(&mut self, weights: &[Lanes], jacobians: &[Lanes], least: f64, wanted: f64) -> f64 {
        let (mut best, log_weights, log_jacobians) =
            ((self.effective, 1.0), logarithms(weights), logarithms(jacobians));
        let mut try_power = |power: f64| {
            self.set_power(power, &log_weights, &log_jacobians);
            self.effective
        };
        let at_least_power = try_power(least);
        let (mut high, mut low) = (1.0, 1.0);
        while best.0 < wanted && low > least {
            (high, low) = (low, (0.5 * low).max(least));
            let effective = if low == least { at_least_power } else { try_power(low) };
            best = if effective > best.0 { (effective, low) } else { best };
        }
        if best.0 >= wanted {
            for _ in 0..3 {
                let middle = (low * high).sqrt();
                (low, high) = if try_power(middle) >= wanted { (middle, high) } else { (low, middle) };
            }
            best.1 = low;
        }
        try_power(best.1);
        at_least_power
    }

    fn set_power(&mut self, power: f64, log_weights: &[Lanes], log_jacobians: &[Lanes]) {
        self.power = power;
        Isa::active().run(
            #[inline(always)]
            |math| {
                // No logarithm of a float is below minus this, and the reduction starts from zero.
                const SHIFT: f64 = 1e3;
                let mut top: f64 = 0.0;
                for (block, (log_weights, log_jacobians)) in
                    self.weights.iter_mut().zip(log_weights.iter().zip(log_jacobians))
                {
                    for lane in 0..LANES {
                        block[lane] =
                            power * log_weights[lane] + (1.0 - power) * at_least(log_jacobians[lane], -745.0) + SHIFT;
                    }
                    top = top.max(Lanes::reduce::<LANES>(|lane| block[lane], at_least));
                }
                self.change(
                    #[inline(always)]
                    |logarithm| math.exp(logarithm - top),
                );
            },
        );
    }

    #[inline(always)]
    fn change(&mut self, new_weight: impl Fn(f64) -> f64) {
        let (mut total, mut squares) = (0.0, 0.0);
        for block in &mut self.weights {
            for lane in 0..LANES {
                block[lane] = new_weight(block[lane]);
            }
            total += block.sum();
            squares += block.dot(block);
        }
        (self.total, self.effective) = (total, if squares > 0.0 { total * total / squares } else { 0.0 });
    }
}

fn logarithms(blocks: &[Lanes]) -> Vec<Lanes> {
    let mut logarithms = blocks.to_vec();
    Isa::active().run(
        #[inline(always)]
        |math| {
            for block in &mut logarithms {
                for lane in 0..LANES {
                    block[lane] = math.ln(block[lane]);
                }
            }
        },
    );
    logarithms
}
