//! An unknown number of planets in a star's radial velocities.
//!
//! The velocity is linear in the offsets and in each planet's K cos ω and K sin ω. Their priors are normal, so they are
//! integrated out, and a birth has only to hit a frequency and a shape. Each chain first searches the periodograms of
//! its residuals, and what it finds there becomes its fixed proposal for births.

mod background;
mod births;
mod candidate;
mod kepler;
mod moves;
mod noise;
mod periodogram;
mod search;
mod state;
mod survey;
#[cfg(test)]
mod tests;

pub use survey::{LogUniform, Prior, Survey};

use self::births::Births;
use self::kepler::Orbit;
use self::noise::Noise;
use self::state::System;
use crate::Result;
use crate::mcmc::Report;
use crate::mcmc::jump::{JumpModel, Sweep};
use crate::random::Stream;

#[derive(Clone)]
pub struct RadialVelocity {
    pub survey: Survey,
    /// What was taken from the times.
    pub epoch: f64,
    /// The mean and the width of the prior of each column of the baseline. The means were taken from the velocities.
    pub baseline: Vec<(f64, f64)>,
}

impl JumpModel for RadialVelocity {
    type State = System;
    /// What the search returns. The first sweep makes it.
    type Tuning = Option<(Births, f64)>;
    type Scratch<'a> = ();

    const MOVES: &'static [&'static str] = moves::MOVES;

    fn scratch(&self) {}

    fn start(&self, (): &mut (), _: &mut Stream) -> Result<System> {
        Ok(System::empty(&self.survey))
    }

    fn sweep(&self, system: &mut System, found: &mut Self::Tuning, (): &mut (), sweep: &mut Sweep) -> Result<()> {
        let (births, _) = match found {
            Some(found) => found,
            None => found.insert(search::search(&self.survey, system, sweep)?),
        };
        moves::sweep_system(&self.survey, births, system, sweep)
    }

    fn report(&self, _: &System, found: &Self::Tuning) -> Report {
        vec![("best_found", vec![found.as_ref().map_or(f64::NAN, |(_, log_mass)| *log_mass)])]
    }

    fn count(&self, system: &System) -> usize {
        system.planets().count()
    }

    fn log_likelihood(&self, system: &System) -> f64 {
        system.log_likelihood
    }

    fn nanoseconds(&self, _: &System) -> f64 {
        let prior = &self.survey.prior;
        let per_point = if prior.has_stellar_noise() { 400.0 } else { 80.0 };
        prior.most_planets as f64 * (10_000.0 + per_point * self.survey.times.len() as f64)
    }

    /// After k come each of the elements for every slot, the baseline, and the noise.
    fn record(&self, system: &System, (): &mut (), draw: &mut [f64]) -> Result<()> {
        let prior = &self.survey.prior;
        let (planets, rest) = draw[1..].split_at_mut(5 * prior.most_planets);
        for (place, mut elements) in system.elements(&self.survey).into_iter().enumerate() {
            elements[4] += self.epoch;
            planets[place..].iter_mut().step_by(prior.most_planets).zip(elements).for_each(|(to, from)| *to = from);
        }
        let baseline =
            self.baseline.iter().zip(&system.coefficients).map(|((mean, width), value)| mean + width * value);
        let noise = prior.noise.iter().zip(&system.noise).map(|(range, at)| range.value(*at));
        rest.iter_mut().zip(baseline.chain(noise)).for_each(|(to, from)| *to = from);
        Ok(())
    }
}

impl RadialVelocity {
    /// The expected stellar noise at the survey's times, given what the planets and the baseline leave.
    pub fn stellar_noise(&self, residuals: &[f64], noise: &[f64]) -> Vec<f64> {
        let survey = &self.survey;
        let logarithms: Vec<f64> =
            survey.prior.noise.iter().zip(noise).map(|(range, at)| range.logarithm(*at)).collect();
        let (with_star, mut whitened) = (Noise::new(survey, &logarithms, 1.0), [residuals.to_vec()]);
        with_star.whiten(&mut whitened);
        let (pulls, (jitters, nightly, _)) = (with_star.weigh(&whitened[0]), survey.prior.split_noise(noise));
        // The rest of the noise is expected to be its own covariance times the pulls.
        let mut nights: Vec<usize> = (0..pulls.len()).collect();
        survey.repeats.iter().for_each(|&row| nights[row] = nights[row - 1]);
        let mut totals = vec![0.0; pulls.len()];
        nights.iter().zip(&pulls).for_each(|(&night, pull)| totals[night] += pull);
        let of_star = |row: usize| {
            let (at, others) = (survey.instruments[row], totals[nights[row]] - pulls[row]);
            let jitter = jitters[at].powi(2) * (pulls[row] + nightly.get(at).unwrap_or(&0.0) * others);
            residuals[row] - survey.errors[row].powi(2) * pulls[row] - jitter
        };
        (0..pulls.len()).map(of_star).collect()
    }
}

/// The velocity that one planet causes, from its elements as they are recorded.
pub fn keplerian(times: &[f64], [period, amplitude, eccentricity, omega, periastron]: [f64; 5]) -> Vec<f64> {
    let since: Vec<f64> = times.iter().map(|time| time - periastron).collect();
    let [even, odd] = Orbit::new(1.0 / period, eccentricity, 0.0).curves(&since);
    let (sin, cos) = omega.sin_cos();
    even.iter().zip(odd).map(|(even, odd)| amplitude * (cos * even - sin * odd)).collect()
}
