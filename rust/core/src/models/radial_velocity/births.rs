//! Where new orbits are proposed. Only warm-up changes it, and its density is known exactly.

use std::sync::Arc;

use super::candidate::Peak;
use super::kepler::Orbit;
use super::periodogram::Grid;
use super::survey::{Prior, Survey};
use crate::math::Isa;
use crate::models::variates::uniform;
use crate::random::Stream;

/// The shares of proposals that come from the prior and from the periodograms. The rest come from fitted peaks.
const FROM_PRIOR: f64 = 0.15;
const FROM_PERIODOGRAMS: f64 = 0.4;
/// Each periodogram is used twice: scaled so that its highest peak gains at most the first, and then the second.
const CONTRASTS: [f64; 2] = [30.0, 11.0];

/// Warm-up adds a peak where proposals are this much rarer than the peak's own would be, and gives it this share.
const NEGLECTED: f64 = 5e-4;
const NEW_SHARE: f64 = 0.02;
const MOST_PEAKS: usize = 250;

/// What the search has seen so far.
pub struct Sightings {
    grid: Grid,
    cells: Vec<f64>,
    peaks: Vec<(Peak, f64)>,
}

impl Sightings {
    pub fn new(grid: Grid) -> Self {
        Self { grid, cells: vec![f64::MIN_POSITIVE; grid.cells], peaks: vec![] }
    }

    /// Adds the posterior of the frequency that a periodogram implies, flattened.
    pub fn add_periodogram(&mut self, shares: &[f32], survey: &Survey) {
        let highest = f64::from(shares.iter().copied().fold(1e-30, f32::max));
        // The gain of the highest peak once the jitter has shrunk to suit it.
        let gain = -0.5 * survey.times.len() as f64 * (-highest.min(0.9)).ln_1p();
        let (grid, rare_above, mut odds) = (self.grid, survey.prior.rare_above, vec![0.0; shares.len()]);
        for contrast in CONTRASTS {
            let factor = gain.min(contrast) / highest;
            Isa::active().run(
                #[inline(always)]
                |math| {
                    for (cell, (odds, share)) in odds.iter_mut().zip(shares).enumerate() {
                        *odds = math.exp(factor * f64::from(*share)) * Prior::odds_of(grid.centre(cell), rare_above);
                    }
                    let weight = 1.0 / odds.iter().sum::<f64>();
                    self.cells.iter_mut().zip(&odds).for_each(|(cell, odds)| *cell += weight * odds);
                },
            );
        }
    }

    /// A peak that is known already gains weight, but ever less, so that the strongest do not crowd out the rest.
    pub fn add_peak(&mut self, peak: Peak, weight: f64) {
        let is_same = |known: &Peak| {
            let ratio = known.sharpness() / peak.sharpness();
            known.deviations(peak.centre).norm() < 1.0 && (0.3..3.0).contains(&ratio)
        };
        match self.peaks.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, known)) => *known = known.hypot(weight),
            None => self.peaks.push((peak, weight)),
        }
    }

    pub fn freeze(self) -> Births {
        let (peaks, weights): (Vec<_>, _) = self.peaks.into_iter().unzip();
        Births { grid: self.grid, cells: Arc::new(Lottery::new(self.cells)), peaks, peak_odds: Lottery::new(weights) }
    }
}

#[derive(Clone)]
pub struct Births {
    grid: Grid,
    cells: Arc<Lottery>,
    peaks: Vec<Peak>,
    peak_odds: Lottery,
}

impl Births {
    /// It may lie outside the prior.
    pub fn draw(&self, prior: &Prior, random: &mut Stream) -> Orbit {
        let choice = uniform(random);
        if choice < FROM_PERIODOGRAMS {
            let frequency = self.grid.centre(self.cells.draw(random)) + (uniform(random) - 0.5) * self.grid.step;
            Orbit::of_any_shape(frequency, random)
        } else if choice < 1.0 - self.peak_share() {
            prior.draw_orbit(random)
        } else {
            self.peaks[self.peak_odds.draw(random)].draw(random)
        }
    }

    /// For an orbit inside the prior.
    pub fn log_density(&self, prior: &Prior, orbit: Orbit) -> f64 {
        let of_frequency = FROM_PERIODOGRAMS * self.cells.chance(self.grid.cell(orbit.frequency())) / self.grid.step
            + (1.0 - FROM_PERIODOGRAMS - self.peak_share()) * prior.frequency_density(orbit.frequency());
        let of_peaks: f64 =
            self.peaks.iter().enumerate().map(|(index, peak)| self.peak_odds.chance(index) * peak.density(orbit)).sum();
        (of_frequency * orbit.log_shape_prior().exp() + self.peak_share() * of_peaks).ln()
    }

    /// A planet that births seldom reach also seldom dies, so the chain would stick to it.
    pub fn cover(&mut self, prior: &Prior, peak: Peak) {
        let is_neglected = self.log_density(prior, peak.centre) < (NEGLECTED * peak.density(peak.centre)).ln();
        if is_neglected && self.peaks.len() < MOST_PEAKS {
            let chances = (0..self.peaks.len()).map(|index| self.peak_odds.chance(index));
            self.peak_odds = Lottery::new(chances.chain([NEW_SHARE]).collect());
            self.peaks.push(peak);
        }
    }

    fn peak_share(&self) -> f64 {
        if self.peaks.is_empty() { 0.0 } else { 1.0 - FROM_PRIOR - FROM_PERIODOGRAMS }
    }
}

/// Cumulative chances, from zero to one.
#[derive(Clone)]
struct Lottery(Vec<f64>);

impl Lottery {
    fn new(mut weights: Vec<f64>) -> Self {
        let mut sum = 0.0;
        for weight in &mut weights {
            sum += *weight;
            *weight = sum;
        }
        Self(std::iter::once(0.0).chain(weights.into_iter().map(|partial| partial / sum)).collect())
    }

    fn draw(&self, random: &mut Stream) -> usize {
        let ticket = uniform(random);
        self.0[1..].partition_point(|&end| end < ticket)
    }

    fn chance(&self, index: usize) -> f64 {
        self.0[index + 1] - self.0[index]
    }
}
