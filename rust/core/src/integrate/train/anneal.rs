//! Chooses the power of |f| that a sample can teach.
//!
//! Far from a peak, a few points carry all the weight, and a map fitted to them loses every other peak. A lower power
//! has the same peaks, but wider. Raising it step by step, as far as enough points still count, keeps them all.

use crate::math::{Isa, LANES, Lanes, at_least};

/// Weights that are scaled to a largest value of 1.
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
        Isa::active().run(
            #[inline(always)]
            |_| {
                let mut largest = f64::MIN_POSITIVE;
                for block in weights {
                    largest = largest.max(block.largest());
                }
                let mut tempered = Self { power: 1.0, weights: weights.to_vec(), total: 0.0, effective: 0.0 };
                for weight in tempered.weights.iter_mut().flat_map(|block| &mut block.0) {
                    *weight *= 1.0 / largest;
                }
                tempered.count();
                tempered
            },
        )
    }

    #[inline(always)]
    fn count(&mut self) {
        let mut squares = 0.0;
        self.total = 0.0;
        for block in &self.weights {
            self.total += block.sum();
            squares += block.dot(block);
        }
        self.effective = if squares > 0.0 { self.total * self.total / squares } else { 0.0 };
    }
}

/// The highest power from `least` up at which `wanted` points count, or else `least`. It also returns how many count
/// at `least`. `plain` gives its memory to the result.
pub fn anneal(weights: &[Lanes], jacobians: &[Lanes], plain: Tempered, least: f64, wanted: f64) -> (Tempered, f64) {
    Isa::active().run(
        #[inline(always)]
        |math| {
            let (mut log_values, mut log_jacobians) = (weights.to_vec(), jacobians.to_vec());
            for (log_values, log_jacobians) in log_values.iter_mut().zip(&mut log_jacobians) {
                for lane in 0..LANES {
                    log_jacobians[lane] = math.ln(at_least(log_jacobians[lane], f64::MIN_POSITIVE));
                    log_values[lane] = math.ln(log_values[lane]) - log_jacobians[lane];
                }
            }
            let mut tempered = plain;
            // The powers are tried in turn: the least, then a bisection of the logarithm, then the best of those.
            let (mut low, mut high, mut at_least_power) = (least, 1.0, 0.0);
            for trial in 0..=BISECTIONS + 1 {
                let power = if (1..=BISECTIONS).contains(&trial) { (low * high).sqrt() } else { low };
                let mut top = f64::MIN;
                for (index, block) in tempered.weights.iter_mut().enumerate() {
                    for lane in 0..LANES {
                        block[lane] = math.mul_add(power, log_values[index][lane], log_jacobians[index][lane]);
                    }
                    // The shift makes zero a lower bound, as the reduction needs.
                    top = top.max(Lanes::reduce::<LANES>(|lane| block[lane] + 1e4, at_least) - 1e4);
                }
                for block in &mut tempered.weights {
                    for weight in block.iter_mut() {
                        *weight = math.exp(*weight - top);
                    }
                }
                tempered.power = power;
                tempered.count();
                if trial == 0 {
                    at_least_power = tempered.effective;
                }
                match tempered.effective >= wanted {
                    true => low = power,
                    false if trial == 0 => break,
                    false => high = power,
                }
            }
            (tempered, at_least_power)
        },
    )
}

const BISECTIONS: usize = 6;

/// Low enough to flatten the whole range of a float.
pub const LEAST_POWER: f64 = 1e-3;
