//! The shape of a Keplerian velocity curve, and the prior on it.

use std::f64::consts::{PI, TAU};

use nalgebra::Vector3;

use crate::math::{Isa, Math, ROUNDER};
use crate::models::variates::{beta, uniform};
use crate::random::Stream;

pub const MOST_ECCENTRIC: f64 = 0.99;
/// The beta distribution of the eccentricities of known planets (Kipping 2013).
pub const ECCENTRICITY_PRIOR: (f64, f64) = (0.867, 3.03);
const LOG_BETA_FUNCTION: f64 = -0.8505366133161985;

/// The frequency, then e cos φ and e sin φ, where φ is the mean anomaly at time zero. These three are all that the
/// velocity is not linear in, and unlike e and φ they stay smooth at a circular orbit.
#[derive(Clone, Copy, Debug)]
pub struct Orbit(pub Vector3<f64>);

impl Orbit {
    pub fn new(frequency: f64, eccentricity: f64, phase: f64) -> Self {
        let (sin, cos) = phase.sin_cos();
        Self(Vector3::new(frequency, eccentricity * cos, eccentricity * sin))
    }

    /// With the eccentricity and the phase from their prior.
    pub fn of_any_shape(frequency: f64, random: &mut Stream) -> Self {
        Self::new(frequency, beta(random, ECCENTRICITY_PRIOR.0, ECCENTRICITY_PRIOR.1), TAU * uniform(random))
    }

    pub fn frequency(self) -> f64 {
        self.0.x
    }

    pub fn eccentricity(self) -> f64 {
        (self.0.y * self.0.y + self.0.z * self.0.z).sqrt()
    }

    pub fn phase(self) -> f64 {
        self.0.z.atan2(self.0.y)
    }

    /// The prior density of e cos φ and e sin φ.
    pub fn log_shape_prior(self) -> f64 {
        let (e, (a, b)) = (self.eccentricity(), ECCENTRICITY_PRIOR);
        (a - 1.0) * e.ln() + (b - 1.0) * (-e).ln_1p() - LOG_BETA_FUNCTION - (TAU * e).ln()
    }

    /// cos ν + e and sin ν, where ν is the true anomaly. The velocity is K cos ω times the first, less K sin ω times
    /// the second.
    pub fn curves(self, times: &[f64]) -> [Vec<f64>; 2] {
        let (frequency, e, start) = (self.frequency(), self.eccentricity(), self.phase() / TAU);
        let (mut even, mut odd) = (vec![0.0; times.len()], vec![0.0; times.len()]);
        let minor_axis = (1.0 - e * e).sqrt();
        Isa::active().run(
            #[inline(always)]
            |math| {
                for ((time, even), odd) in times.iter().zip(&mut even).zip(&mut odd) {
                    let (sin, cos) = eccentric_anomaly(math, angle(math.mul_add(*time, frequency, start)), e);
                    let factor = minor_axis / (1.0 - e * cos);
                    (*even, *odd) = (minor_axis * cos * factor, sin * factor);
                }
            },
        );
        [even, odd]
    }

    /// The derivatives of the velocity by the three coordinates, but for constants and multiples of the curves.
    pub fn slopes(self, times: &[f64], [even, odd]: &[Vec<f64>; 2], [a, b]: [f64; 2]) -> [Vec<f64>; 3] {
        let (e, (sin_phase, cos_phase), count) = (self.eccentricity(), self.phase().sin_cos(), times.len());
        let (stretch, per_e) = (1.0 / (1.0 - e * e), 1.0 / e.max(1e-12));
        let pace = stretch * stretch.sqrt();
        let mut slopes = [(); 3].map(|()| vec![0.0; count]);
        let [by_frequency, by_cos, by_sin] = &mut slopes;
        Isa::active().run(
            #[inline(always)]
            |_| {
                let inputs = times.iter().zip(even).zip(odd);
                for (((time, even), sin), ((by_frequency, by_cos), by_sin)) in
                    inputs.zip(by_frequency.iter_mut().zip(by_cos).zip(by_sin))
                {
                    let cos = even - e;
                    let (by_anomaly, speed) = (b * cos - a * sin, pace * (1.0 + e * cos) * (1.0 + e * cos));
                    let outward = by_anomaly * sin * (2.0 + e * cos) * stretch;
                    let around = by_anomaly * (speed - 1.0) * per_e;
                    *by_frequency = TAU * time * by_anomaly * speed;
                    *by_cos = cos_phase * outward - sin_phase * around;
                    *by_sin = sin_phase * outward + cos_phase * around;
                }
            },
        );
        slopes
    }
}

/// The angle in [-π, π] that this many turns end at.
#[inline(always)]
pub fn angle(turns: f64) -> f64 {
    TAU * (turns - ((turns + ROUNDER) - ROUNDER))
}

/// sin E and cos E, where E - e sin E = `mean`, with neither loop nor branch (Markley 1995).
#[inline(always)]
fn eccentric_anomaly(math: Math, mean: f64, e: f64) -> (f64, f64) {
    let guess = cubic_guess(mean as f32, e as f32) as f64;
    let (sin, cos) = (math.sin(guess), math.cos(guess));
    let (error, slope, bend) = (guess - e * sin - mean, 1.0 - e * cos, 0.5 * e * sin);
    let step = -error * slope / (slope * slope - error * bend);
    let step = -error / (slope + step * (bend + step * cos * (e / 6.0)));
    let (step_sin, step_cos) = (step - step * step * step * (1.0 / 6.0), 1.0 - 0.5 * step * step);
    (sin * step_cos + cos * step_sin, cos * step_cos - sin * step_sin)
}

/// Good to 5e-4, so single precision will do.
#[inline(always)]
fn cubic_guess(mean: f32, e: f32) -> f32 {
    let pi = PI as f32;
    let alpha = 3.0 * pi * pi / (pi * pi - 6.0) + 1.6 * pi / ((pi * pi - 6.0) * (1.0 + e)) * (pi - mean.abs());
    let d = 3.0 * (1.0 - e) + alpha * e;
    let q = 2.0 * alpha * d * (1.0 - e) - mean * mean;
    let r = (3.0 * alpha * d * (d - 1.0 + e) + mean * mean) * mean;
    let cube = r.abs() + (q * q * q + r * r).sqrt();
    // Newton's method for cube^(-1/3), from a third of the exponent.
    let mut root = f32::from_bits(0x54a2_1d2a - cube.to_bits() / 3);
    for _ in 0..3 {
        root *= 4.0 / 3.0 - (1.0 / 3.0) * cube * root * root * root;
    }
    let w = cube * root;
    let below = w * w + w * q + q * q;
    (2.0 * r * w + mean * below) / (below * d)
}
