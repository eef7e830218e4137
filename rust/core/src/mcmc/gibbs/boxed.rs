//! A multivariate normal cut to a box, and an exact rejection sampler for it (minimax tilting, Botev 2017).
//!
//! With x = mean + L z, each z in turn is proposed from a unit normal about its tilt, cut to the limits that the
//! earlier ones leave it. The log weight of a proposal is concave in z. So any point, the peak, becomes its maximum if
//! the tilts are chosen to make the slope there zero, and the weight at the peak is then a true bound. Newton's method
//! only makes that bound tight.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::graph::Unary;
use crate::math::Isa;
use crate::models::variates::{accepts, truncated_normal};

const MOST_NEWTON_STEPS: usize = 60;
const MOST_HALVINGS: usize = 12;
/// Exact draws that are tried before a sweep over the coordinates stands in.
const MOST_TRIES: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct BoxedNormal {
    axes: Vec<Axis>,
    /// The Cholesky factor below its diagonal, by rows, each divided by its diagonal.
    slopes: Vec<f64>,
    /// That of the first proposal, which nothing earlier shifts.
    first_log_mass: f64,
    /// No less than the log of the mass in the box, and equal to it in one dimension.
    pub log_bound: f64,
}

/// Lengths are in units of `scale`, the diagonal of the Cholesky factor.
#[derive(Clone, Copy, Debug, Default)]
struct Axis {
    mean: f64,
    scale: f64,
    lower: f64,
    upper: f64,
    peak: f64,
    tilt: f64,
    /// Of the proposal at the peak, less its tilt.
    centre: f64,
    variance: f64,
}

impl BoxedNormal {
    /// Takes as many leading coordinates as there are limits. `factor` is the lower Cholesky factor of the covariance.
    pub fn set(&mut self, mean: &[f64], factor: &DMatrix<f64>, lower: &[f64], upper: &[f64]) {
        let count = lower.len();
        self.slopes.clear();
        self.slopes.extend((0..count).flat_map(|k| (0..k).map(move |j| factor[(k, j)] / factor[(k, k)])));
        self.axes.clear();
        for k in 0..count {
            let (mean, scale) = (mean[k], factor[(k, k)]);
            let (lower, upper) = ((lower[k] - mean) / scale, (upper[k] - mean) / scale);
            let shift = self.shift(k, |j| self.axes[j].peak);
            let peak = if k + 1 < count { moments(lower - shift, upper - shift).1 } else { 0.0 };
            self.axes.push(Axis { mean, scale, lower, upper, peak, ..Axis::default() });
        }
        self.tilt_to_peak();
        for _ in 0..MOST_NEWTON_STEPS * usize::from(count > 1) {
            if !self.tighten() {
                break;
            }
        }
    }

    /// Writes a proposal, and says whether it is accepted. The chance of that is the mass in the box over the bound.
    pub fn propose(&self, random: &mut impl Rng, point: &mut [f64]) -> bool {
        let mut log_weight = 0.0;
        for (k, axis) in self.axes.iter().enumerate() {
            let shift = self.shift(k, |j| point[j]) + axis.tilt;
            point[k] = axis.tilt + truncated_normal(random, axis.lower - shift, axis.upper - shift);
            log_weight += self.log_weight(k, shift, point[k]);
        }
        for (k, axis) in self.axes.iter().enumerate().rev() {
            point[k] = axis.mean + axis.scale * (point[k] + self.shift(k, |j| point[j]));
        }
        accepts(random, log_weight - self.log_bound)
    }

    /// The log density of proposing each of these points and rejecting it, in all and up to a constant. The last
    /// coordinate does not bear on rejection, and is integrated out.
    pub fn log_density_of_rejects(&self, points: &[f64], scratch: &mut Vec<f64>) -> f64 {
        let Some((last, leading)) = self.axes.split_last() else { return 0.0 };
        scratch.resize(leading.len(), 0.0);
        let log_volume: f64 = leading.iter().map(|axis| axis.scale.ln()).sum();
        let log_density = |point: &[f64]| {
            let (mut log_proposal, mut log_weight) = (-log_volume, 0.0);
            for (k, axis) in leading.iter().enumerate() {
                let shift = self.shift(k, |j| scratch[j]);
                let z = (point[k] - axis.mean) / axis.scale - shift;
                let own = self.log_weight(k, shift + axis.tilt, z);
                (scratch[k], log_weight, log_proposal) = (z, log_weight + own, log_proposal - 0.5 * z * z - own);
            }
            let shift = self.shift(leading.len(), |j| scratch[j]);
            log_weight += log_mass(last.lower - shift, last.upper - shift);
            log_proposal + (-(log_weight - self.log_bound).min(0.0).exp_m1()).ln()
        };
        points.chunks_exact(self.axes.len()).map(log_density).sum()
    }

    #[inline]
    fn shift(&self, k: usize, z: impl Fn(usize) -> f64) -> f64 {
        self.row(k).iter().enumerate().map(|(j, slope)| slope * z(j)).sum()
    }

    #[inline]
    fn row(&self, k: usize) -> &[f64] {
        &self.slopes[(k * k - k) / 2..][..k]
    }

    #[inline]
    fn log_weight(&self, k: usize, shift: f64, z: f64) -> f64 {
        let axis = &self.axes[k];
        let log_mass = if k == 0 { self.first_log_mass } else { log_mass(axis.lower - shift, axis.upper - shift) };
        axis.tilt * (0.5 * axis.tilt - z) + log_mass
    }

    fn tilt_to_peak(&mut self) {
        self.log_bound = 0.0;
        for k in (0..self.axes.len()).rev() {
            let tilt: f64 = (k + 1..self.axes.len()).map(|later| self.row(later)[k] * self.axes[later].centre).sum();
            let shift = self.shift(k, |j| self.axes[j].peak) + tilt;
            let axis = &mut self.axes[k];
            (self.first_log_mass, axis.centre, axis.variance) = moments(axis.lower - shift, axis.upper - shift);
            axis.tilt = tilt;
            self.log_bound += tilt * (0.5 * tilt - axis.peak) + self.first_log_mass;
        }
    }

    /// One step towards the saddle, where each proposal's mean is the peak. It says whether another is worth taking.
    fn tighten(&mut self) -> bool {
        let free = self.axes.len() - 1;
        let (mut curvature, mut step) = (DMatrix::<f64>::zeros(free, free), DVector::<f64>::zeros(free));
        for (k, axis) in self.axes.iter().enumerate() {
            let (row, squeeze) = (self.row(k), 1.0 - axis.variance);
            let mixed = |j: usize| if j == k { 1.0 } else { squeeze * row[j] };
            for i in 0..free.min(k + 1) {
                for j in 0..=i {
                    curvature[(i, j)] += if i < k { squeeze * row[i] * row[j] } else { 0.0 };
                    curvature[(i, j)] += if k < free { mixed(i) * mixed(j) / axis.variance } else { 0.0 };
                }
                step[i] +=
                    if k < free { mixed(i) * (axis.tilt + axis.centre - axis.peak) / axis.variance } else { 0.0 };
            }
        }
        let Some(factor) = curvature.cholesky() else { return false };
        factor.solve_mut(&mut step);
        let (before, mut taken) = (self.log_bound, 0.0);
        let tolerance = 1e-10 * (1.0 + before.abs());
        for length in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings as i32)).chain([0.0]) {
            self.axes.iter_mut().zip(&step).for_each(|(axis, step)| axis.peak += (length - taken) * step);
            taken = length;
            self.tilt_to_peak();
            if self.log_bound < before + tolerance {
                break;
            }
        }
        self.log_bound < before - tolerance
    }
}

/// Moves `point`, which is in the box, so that the normal cut to the box is invariant. Nearly always the new point is
/// independent of the old. Whether the tries fail has nothing to do with the old point, so the fallback biases nothing.
pub fn draw_in_box(
    normal: &BoxedNormal,
    factor: &DMatrix<f64>,
    [lower, upper]: [&[f64]; 2],
    point: &mut [f64],
    random: &mut impl Rng,
) {
    let mut proposal = point.to_vec();
    if (0..MOST_TRIES).any(|_| normal.propose(random, &mut proposal)) {
        point.copy_from_slice(&proposal);
    } else {
        sweep_coordinates(normal, factor, [lower, upper], point, random);
    }
    // Rounding may have crossed a limit.
    (0..point.len()).for_each(|k| point[k] = point[k].max(lower[k]).min(upper[k]));
}

fn sweep_coordinates(
    normal: &BoxedNormal,
    factor: &DMatrix<f64>,
    [lower, upper]: [&[f64]; 2],
    point: &mut [f64],
    random: &mut impl Rng,
) {
    let precision = nalgebra::Cholesky::pack_dirty(factor.clone()).inverse();
    for k in 0..point.len() {
        let pull: f64 = (0..point.len()).map(|j| precision[(j, k)] * (point[j] - normal.axes[j].mean)).sum();
        let (mean, sd) = (point[k] - pull / precision[(k, k)], precision[(k, k)].sqrt().recip());
        point[k] = mean + sd * truncated_normal(random, (lower[k] - mean) / sd, (upper[k] - mean) / sd);
    }
}

/// The log of the standard normal's mass between two limits.
#[inline]
fn log_mass(lower: f64, upper: f64) -> f64 {
    let (lower, upper) = if upper < -lower { (-upper, -lower) } else { (lower, upper) };
    if lower < 30.0 {
        let tail = |x: f64| if x == f64::INFINITY { 0.0 } else { libm::erfc(x * FRAC_1_SQRT_2) };
        return (0.5 * (tail(lower) - tail(upper))).ln();
    }
    let log_tail = |x: f64| if x == f64::INFINITY { -x } else { Unary::LogNdtr.at(Isa::active(), -x) };
    log_tail(lower) + (-(log_tail(upper) - log_tail(lower)).exp_m1()).ln()
}

/// The log mass, mean and variance of the standard normal between two limits. Far out, the variance is rough.
fn moments(lower: f64, upper: f64) -> (f64, f64, f64) {
    let log_mass = log_mass(lower, upper);
    let [(at_lower, lower_moment), (at_upper, upper_moment)] = [lower, upper].map(|x| {
        let density = (-0.5 * x * x - log_mass).exp() / TAU.sqrt();
        if x.is_finite() { (density, x * density) } else { (0.0, 0.0) }
    });
    let mean = at_lower - at_upper;
    (log_mass, mean, (1.0 + lower_moment - upper_moment - mean * mean).clamp(1e-9, 1.0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::random::{Purpose, stream};

    const INFINITY: f64 = f64::INFINITY;

    fn correlated(count: usize, correlation: f64) -> DMatrix<f64> {
        DMatrix::from_fn(count, count, |i, j| if i == j { 1.0 } else { correlation }).cholesky().unwrap().unpack()
    }

    #[test]
    fn the_bound_times_the_acceptance_is_the_mass() {
        // With correlations of a half, the positive orthant holds 1 / (count + 1).
        for count in [1, 2, 5] {
            let (mut normal, random) = (BoxedNormal::default(), &mut stream(0, Purpose::Chain, 0, 0));
            normal.set(&vec![0.0; count], &correlated(count, 0.5), &vec![0.0; count], &vec![INFINITY; count]);
            let share = (0..40_000).filter(|_| normal.propose(random, &mut vec![0.0; count])).count() as f64 / 4e4;
            let exact = (-normal.log_bound).exp() / (count + 1) as f64;
            assert!(share > 0.7 && (share - exact).abs() < 4.5 * (share * (1.0 - share) / 4e4).sqrt() + 1e-12);
        }
    }

    #[test]
    fn the_sweep_over_coordinates_has_the_orthants_mean() {
        let (factor, limits) = (correlated(2, 0.5), [&[0.0; 2][..], &[INFINITY; 2]]);
        let (mut normal, random, mut sum) = (BoxedNormal::default(), &mut stream(0, Purpose::Chain, 0, 0), 0.0);
        normal.set(&[0.0; 2], &factor, limits[0], limits[1]);
        for _ in 0..20_000 {
            let mut point = [1.0; 2];
            (0..6).for_each(|_| sweep_coordinates(&normal, &factor, limits, &mut point, random));
            sum += point[0];
        }
        // The mean is (1 + correlation) / (2 sqrt(2π)) over the mass, and the sd is under 0.64.
        assert!((sum / 2e4 - 2.25 / TAU.sqrt()).abs() < 4.5 * 0.64 / 2e4f64.sqrt());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn acceptance_stays_high_however_little_mass_is_left(
            lower in prop::array::uniform3(-40.0..40.0f64),
            widths in prop::array::uniform3(prop_oneof![Just(INFINITY), 0.01..5.0f64]),
            correlation in -0.48..0.99f64,
        ) {
            let upper = [0, 1, 2].map(|k| lower[k] + widths[k]);
            let (mut normal, random) = (BoxedNormal::default(), &mut stream(0, Purpose::Chain, 0, 0));
            normal.set(&[0.0; 3], &correlated(3, correlation), &lower, &upper);
            let accepted = (0..400).filter(|_| normal.propose(random, &mut [0.0; 3])).count();
            prop_assert!(accepted > 4, "{accepted}");
        }
    }
}
