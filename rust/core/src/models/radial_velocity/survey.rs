//! The measurements and the priors.

use super::kepler::{MOST_ECCENTRIC, Orbit};
use crate::models::variates::uniform;
use crate::random::Stream;

/// Of planets that orbit in less than a day, against those further out. Most signals there are daily aliases.
const RARITY: f64 = 0.02;

#[derive(Clone, Debug)]
pub struct Survey {
    /// Rising, and counted from near their middle.
    pub times: Vec<f64>,
    /// Less a rough zero point for each instrument.
    pub velocities: Vec<f64>,
    pub errors: Vec<f64>,
    pub instruments: Vec<usize>,
    /// The rows that are from the same instrument and night as the row before.
    pub repeats: Vec<usize>,
    /// The offsets and the trend: each is a column times a standard normal coefficient.
    pub baseline: Vec<Vec<f64>>,
    pub prior: Prior,
}

#[derive(Clone, Debug)]
pub struct Prior {
    /// The number of planets is uniform up to this.
    pub most_planets: usize,
    pub frequency: LogUniform,
    /// Above this frequency, planets are `RARITY` times as common.
    pub rare_above: f64,
    /// K cos ω and K sin ω are normal, with one of these standard deviations: see `Survey::scale_chances`.
    pub amplitudes: Vec<f64>,
    /// The jitter of each instrument. With nightly noise, the share of each one's variance that a night has in common.
    /// With stellar noise, its amplitude, its period, the periods that it stays coherent for, and the amplitude of its
    /// first harmonic.
    pub noise: Vec<LogUniform>,
    /// The share of the rows that each instrument has.
    pub shares: Vec<f64>,
    pub has_nightly_noise: bool,
}

/// The logarithm of the value plus `knee` is uniform. A knee lets the range start at zero.
#[derive(Clone, Copy, Debug)]
pub struct LogUniform {
    pub lower: f64,
    pub upper: f64,
    knee: f64,
}

impl LogUniform {
    pub fn new(least: f64, most: f64, knee: f64) -> Self {
        Self { lower: (least + knee).ln(), upper: (most + knee).ln(), knee }
    }

    pub fn value(self, logarithm: f64) -> f64 {
        (logarithm.exp() - self.knee).max(0.0)
    }

    pub fn logarithm(self, value: f64) -> f64 {
        (value + self.knee).ln()
    }

    /// The logarithm that stands for `factor` times the value.
    pub fn scaled(self, logarithm: f64, factor: f64) -> f64 {
        self.logarithm(factor * self.value(logarithm))
    }

    /// Of a typical point, if this is a jitter whose knee is the typical error.
    fn precision(self, logarithm: f64) -> f64 {
        1.0 / (self.value(logarithm).powi(2) + self.knee * self.knee)
    }

    pub fn contains(self, logarithm: f64) -> bool {
        (self.lower..=self.upper).contains(&logarithm)
    }
}

impl Survey {
    /// The offset of each instrument, and then each term of the trend, has a normal prior of the width given.
    pub fn with_baseline(mut self, widths: &[f64]) -> Self {
        let instruments = self.prior.instruments();
        let column = |(index, width): (usize, &f64)| {
            let value = |(time, instrument): (&f64, &usize)| match index.checked_sub(instruments) {
                None => width * f64::from(*instrument == index),
                Some(term) => width * time.powi(term as i32 + 1),
            };
            self.times.iter().zip(&self.instruments).map(value).collect()
        };
        self.baseline = widths.iter().enumerate().map(column).collect();
        self
    }

    pub fn without_stellar_noise(&self) -> Self {
        let mut white = self.clone();
        white.prior.noise.truncate(self.prior.stellar_start());
        white
    }

    /// The prior of `Prior::amplitudes`. Those well above the white noise are as likely as each other, and those below
    /// it fade out, or else planets too weak for any data to show would fill the count.
    pub fn scale_chances(&self, noise: &[f64]) -> Vec<f64> {
        let jitters = self.prior.noise.iter().zip(noise);
        let precisions = jitters.zip(&self.prior.shares).map(|((range, at), share)| share * range.precision(*at));
        let precision: f64 = precisions.sum();
        let odds = |scale: &f64| 1.0 / (1.0 + (scale * scale * precision).powi(-2));
        let total: f64 = self.prior.amplitudes.iter().map(odds).sum();
        self.prior.amplitudes.iter().map(|scale| odds(scale) / total).collect()
    }

    /// Two planets may not share a period. Such a pair is no stable system, but it can imitate one, and trap a chain.
    pub fn tells_apart(&self, first: f64, second: f64) -> bool {
        (first - second).abs() > (0.5 / self.span()).min(0.1 * first.min(second))
    }

    pub fn span(&self) -> f64 {
        self.times[self.times.len() - 1] - self.times[0]
    }
}

impl Prior {
    pub fn instruments(&self) -> usize {
        self.shares.len()
    }

    pub fn has_stellar_noise(&self) -> bool {
        self.noise.len() > self.stellar_start()
    }

    pub fn stellar_start(&self) -> usize {
        self.instruments() * if self.has_nightly_noise { 2 } else { 1 }
    }

    /// The jitters, their nightly shares and the stellar noise.
    pub fn split_noise<'a>(&self, values: &'a [f64]) -> (&'a [f64], &'a [f64], &'a [f64]) {
        (
            &values[..self.instruments()],
            &values[self.instruments()..self.stellar_start()],
            &values[self.stellar_start()..],
        )
    }

    pub fn allows(&self, orbit: Orbit) -> bool {
        let e = orbit.eccentricity();
        self.frequency.contains(orbit.frequency().ln()) && e > 0.0 && e < MOST_ECCENTRIC
    }

    pub fn frequency_density(&self, frequency: f64) -> f64 {
        let (common, rare) = self.frequency_odds();
        Self::odds_of(frequency, self.rare_above) / (common + rare)
    }

    /// `frequency_density`, up to a constant.
    #[inline(always)]
    pub fn odds_of(frequency: f64, rare_above: f64) -> f64 {
        (if frequency > rare_above { RARITY } else { 1.0 }) / frequency
    }

    fn frequency_odds(&self) -> (f64, f64) {
        let LogUniform { lower, upper, .. } = self.frequency;
        let edge = self.rare_above.ln().clamp(lower, upper);
        (edge - lower, RARITY * (upper - edge))
    }

    pub fn log_density(&self, orbit: Orbit) -> f64 {
        self.frequency_density(orbit.frequency()).ln() + orbit.log_shape_prior()
    }

    pub fn draw_orbit(&self, random: &mut Stream) -> Orbit {
        let (common, rare) = self.frequency_odds();
        let place = (common + rare) * uniform(random);
        let logarithm = self.frequency.lower + place.min(common) + (place - common).max(0.0) / RARITY;
        Orbit::of_any_shape(logarithm.exp(), random)
    }
}
