//! What a chain holds.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::background::Background;
use super::kepler::Orbit;
use super::survey::Survey;
use crate::mcmc::vector::add_scaled;

#[derive(Clone, Debug)]
pub struct Planet {
    pub orbit: Orbit,
    /// A place in `Prior::amplitudes`.
    pub size: usize,
    pub curves: Arc<[Vec<f64>; 2]>,
}

#[derive(Clone, Debug)]
pub struct System {
    /// A place for each planet that there may be. For each count, all ways to fill them are as likely.
    pub slots: Vec<Option<Planet>>,
    /// The coordinates of `Prior::noise`.
    pub noise: Vec<f64>,
    /// As `Background::draw_coefficients` gives them. The moves of planets integrate them out, and leave them stale.
    pub coefficients: Vec<f64>,
    pub log_likelihood: f64,
}

impl Planet {
    /// With the standard deviation of each one's coefficient.
    pub fn scaled_curves(&self, survey: &Survey) -> [(&Vec<f64>, f64); 2] {
        self.curves.each_ref().map(|curve| (curve, survey.prior.amplitudes[self.size]))
    }
}

impl System {
    /// No planets, and as much noise as there can be.
    pub fn empty(survey: &Survey) -> Self {
        Self {
            slots: vec![None; survey.prior.most_planets],
            noise: survey.prior.noise.iter().map(|range| range.upper).collect(),
            coefficients: vec![0.0; survey.baseline.len()],
            log_likelihood: f64::NEG_INFINITY,
        }
    }

    pub fn planets(&self) -> impl Iterator<Item = &Planet> {
        self.slots.iter().flatten()
    }

    pub fn log_prior_of_sizes(&self, chances: &[f64]) -> f64 {
        self.planets().map(|planet| chances[planet.size].ln()).sum()
    }

    pub fn background<'a>(&self, survey: &'a Survey, beta: f64) -> Background<'a> {
        Background::new(survey, self, &self.noise, beta)
    }

    pub fn residuals(&self, survey: &Survey) -> Vec<f64> {
        let baseline = survey.baseline.iter().map(|column| (column, 1.0));
        let planets = self.planets().flat_map(|planet| planet.scaled_curves(survey));
        let mut residuals = survey.velocities.clone();
        for ((column, scale), coefficient) in baseline.chain(planets).zip(&self.coefficients) {
            add_scaled(&mut residuals, -scale * coefficient, column);
        }
        residuals
    }

    /// For each planet from the inside out: its period, semi-amplitude, eccentricity, argument of periastron, and the
    /// time of the periastron nearest to zero.
    pub fn elements(&self, survey: &Survey) -> Vec<[f64; 5]> {
        let amplitudes = self.coefficients[survey.baseline.len()..].as_chunks::<2>().0;
        let describe = |(Planet { orbit, size, .. }, [a, b]): (&Planet, &[f64; 2])| {
            let (period, omega) = (1.0 / orbit.frequency(), (-b).atan2(*a).rem_euclid(TAU));
            [
                period,
                survey.prior.amplitudes[*size] * a.hypot(*b),
                orbit.eccentricity(),
                omega,
                -period * orbit.phase() / TAU,
            ]
        };
        let mut elements: Vec<_> = self.planets().zip(amplitudes).map(describe).collect();
        elements.sort_by(|a, b| a[0].total_cmp(&b[0]));
        elements
    }
}
