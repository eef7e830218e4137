//! The blind search that each chain makes for itself, to find a start and the places where births are worth trying.
//!
//! It builds a system several times over, from different first planets. Each slot in turn gets the best orbit that a
//! periodogram of the rest leads to, and short runs of the chain then fit the noise and kill what the data do not need.

use std::f64::consts::TAU;

use super::background::Background;
use super::births::{Births, Sightings};
use super::candidate::Candidate;
use super::kepler::Orbit;
use super::moves::{sweep_system, update_noise};
use super::periodogram::Periodogram;
use super::state::System;
use super::survey::{Prior, Survey};
use crate::Result;
use crate::mcmc::jump::Sweep;
use crate::models::variates::{categorical_from_logs, uniform};

/// The systems that are built: this number over the rows, but within these bounds.
const ATTEMPTS: (usize, usize, usize) = (600, 3, 24);
/// For each unit of effort: the peaks of a periodogram that are tried with a circular orbit, and the best of those
/// that are climbed.
const PEAKS: usize = 40;
const CLIMBED: usize = 5;
/// Eccentric orbits tried at a frequency, before the best is climbed.
const SHAPES: usize = 10;
const SWEEPS_TO_SETTLE: usize = 4;

struct Search<'a> {
    survey: &'a Survey,
    periodogram: Periodogram,
    sightings: Sightings,
    /// Few data have more false peaks, and each costs less to try.
    effort: usize,
}

/// Also returns a rough log of the posterior mass around the best system that it found.
pub fn search(survey: &Survey, start: &mut System, sweep: &mut Sweep) -> Result<(Births, f64)> {
    let periodogram = Periodogram::new(survey);
    let (sightings, effort) = (Sightings::new(periodogram.grid), (200 / survey.times.len()).clamp(1, 3));
    let mut search = Search { survey, periodogram, sightings, effort };
    let attempts = (0..(ATTEMPTS.0 / survey.times.len()).clamp(ATTEMPTS.1, ATTEMPTS.2))
        .map(|attempt| search.build(attempt, sweep));
    let (mut systems, mut scores): (Vec<_>, Vec<_>) = attempts.collect::<Result<_>>()?;
    let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    // By chance, so that chains start apart where rival systems are about as good.
    *start = systems.swap_remove(categorical_from_logs(sweep.random, &mut scores));
    Ok((search.sightings.freeze(), best))
}

impl Search<'_> {
    /// Returns a system and a rough log of the posterior mass around it.
    fn build(&mut self, attempt: usize, sweep: &mut Sweep) -> Result<(System, f64)> {
        let (survey, mut system) = (self.survey, System::empty(self.survey));
        let mut nearby = Sightings::new(self.periodogram.grid.coarsest()).freeze();
        // Stellar noise would soak up planets before they are found, so all but one attempt start without it.
        let is_hushed = survey.prior.has_stellar_noise() && attempt != 1;
        let white = is_hushed.then(|| survey.without_stellar_noise());
        for pass in 0..2 {
            let survey = white.as_ref().filter(|_| pass == 0).unwrap_or(survey);
            system.noise.truncate(survey.prior.noise.len());
            system.noise.extend(survey.prior.noise[system.noise.len()..].iter().map(|range| range.lower));
            for _ in 0..SWEEPS_TO_SETTLE * if survey.prior.has_stellar_noise() { 4 } else { 1 } {
                update_noise(survey, &mut system, 1.0, sweep)?;
            }
            // In few data no planet stands out until the others are fitted too, so the first must not die at once.
            let sheltered = if pass == 0 && attempt > 0 { (1 + attempt % 2).min(system.slots.len() - 1) } else { 0 };
            let mut has_tried_one_more = false;
            for slot in 0..system.slots.len() {
                let was_empty = system.slots[slot].is_none();
                if was_empty && has_tried_one_more {
                    continue;
                }
                let before = system.planets().count();
                self.refill(
                    survey,
                    &mut system,
                    slot,
                    (slot < sheltered).then_some(if slot == 0 { attempt / 2 } else { 0 }),
                    sweep,
                )?;
                update_noise(survey, &mut system, 1.0, sweep)?;
                if slot < sheltered {
                    continue;
                }
                polish(survey, &mut system, sweep)?;
                for _ in 0..SWEEPS_TO_SETTLE {
                    sweep_system(survey, &mut nearby, &mut system, sweep)?;
                }
                has_tried_one_more |= was_empty && system.planets().count() <= before;
            }
        }
        let mut score = 0.0;
        for _ in 0..SWEEPS_TO_SETTLE {
            sweep_system(survey, &mut nearby, &mut system, sweep)?;
            score += log_mass(survey, &system) / SWEEPS_TO_SETTLE as f64;
        }
        Ok((system, score))
    }

    /// Puts in the slot the best orbit that can be found, or else the circular one of this rank.
    fn refill(
        &mut self,
        survey: &Survey,
        system: &mut System,
        slot: usize,
        rank: Option<usize>,
        sweep: &mut Sweep,
    ) -> Result<()> {
        let old = system.slots[slot].take();
        let background = system.background(survey, 1.0);
        let shares = self.periodogram.shares(&background);
        self.sightings.add_periodogram(&shares, survey);

        let mut circular = vec![];
        for cell in highest_peaks(&shares, PEAKS * self.effort) {
            sweep.heart.beat()?;
            circular.extend(Candidate::new(&background, Orbit::new(self.periodogram.grid.centre(cell), 1e-3, 0.0)));
        }
        circular.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        let forced = rank.and_then(|rank| Candidate::new(&background, circular.get(rank)?.orbit));
        circular.truncate(CLIMBED * self.effort);
        // A peak may be a harmonic of an eccentric orbit.
        let peaks = circular.iter().map(|candidate| candidate.orbit.frequency());
        let undertones = peaks.clone().take(2 * self.effort).flat_map(|peak| [peak / 2.0, peak / 3.0]);
        let frequencies: Vec<f64> = peaks.chain(undertones).collect();
        let mut starts = circular;
        for frequency in frequencies {
            let random = &mut *sweep.random;
            let shapes = (0..SHAPES).map(|_| Orbit::new(frequency, 0.2 + 0.7 * uniform(random), TAU * uniform(random)));
            let tried = shapes.filter_map(|orbit| Candidate::new(&background, orbit));
            starts.extend(tried.max_by(|a, b| a.gain.total_cmp(&b.gain)));
            sweep.heart.beat()?;
        }
        starts.extend(old.map(|planet| Candidate::of_planet(&background, &planet)));
        let mut summits =
            starts.into_iter().map(|start| climb(&background, start, sweep)).collect::<Result<Vec<_>>>()?;
        summits.sort_by(|a, b| merit(b).total_cmp(&merit(a)));

        let Some(best) = summits.first().map(merit) else { return Ok(()) };
        for summit in summits.iter().filter(|summit| merit(summit) > best - 25.0) {
            self.sightings.add_peak(summit.slope().peak, (0.25 * (merit(summit) - best)).exp());
        }
        system.slots[slot] = Some(forced.unwrap_or_else(|| summits.swap_remove(0)).into_planet(sweep.random));
        Ok(())
    }
}

/// The cells of the highest local maxima.
fn highest_peaks(shares: &[f32], count: usize) -> Vec<usize> {
    // The first cells are always tried: the offsets hide most of a long period from the periodogram.
    const LONG: usize = 4;
    let mut floor = 0.0;
    let mut cells = vec![];
    let keep_highest = |cells: &mut Vec<usize>| {
        cells.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        cells.truncate(count);
    };
    for (cell, &share) in shares.iter().enumerate().skip(LONG) {
        if share > floor && share >= shares[cell - 1] && shares.get(cell + 1).is_none_or(|&next| share > next) {
            cells.push(cell);
            if cells.len() == 2 * count {
                keep_highest(&mut cells);
                floor = shares[cells[count - 1]];
            }
        }
    }
    keep_highest(&mut cells);
    cells.into_iter().chain(0..LONG).collect()
}

/// The log posterior once the noise is scaled to suit, but for the prior's pole at a circular orbit.
fn merit(candidate: &Candidate) -> f64 {
    let of_frequency = Prior::odds_of(candidate.orbit.frequency(), candidate.background.survey.prior.rare_above);
    let (fall, rows) = (candidate.fit().0, candidate.background.survey.times.len() as f64);
    let rescaled = -rows * (1.0 - fall / candidate.background.chi_square).max(1e-15).ln();
    candidate.gain + 0.5 * (rescaled - fall) + of_frequency.ln() + 3.0 * (1.0 - candidate.orbit.eccentricity()).ln()
}

fn climb<'a>(background: &'a Background, mut held: Candidate<'a>, sweep: &Sweep) -> Result<Candidate<'a>> {
    for _ in 0..12 {
        sweep.heart.beat()?;
        let slope = held.slope();
        if slope.ascent.norm() < 0.3 {
            break;
        }
        let steps = [1.0, 0.4, 0.1].into_iter().map(|length| slope.peak.at(slope.ascent * length));
        let higher =
            steps.filter_map(|orbit| Candidate::new(background, orbit)).find(|next| merit(next) > merit(&held));
        let Some(higher) = higher else { break };
        held = higher;
    }
    Ok(held)
}

/// Climbs with each planet in turn, and fits the noise.
fn polish(survey: &Survey, system: &mut System, sweep: &mut Sweep) -> Result<()> {
    for _ in 0..3 {
        for slot in 0..system.slots.len() {
            let Some(planet) = system.slots[slot].take() else { continue };
            let background = system.background(survey, 1.0);
            let summit = climb(&background, Candidate::of_planet(&background, &planet), sweep)?;
            system.slots[slot] = Some(summit.into_planet(sweep.random));
        }
        update_noise(survey, system, 1.0, sweep)?;
    }
    Ok(())
}

/// Laplace's approximation for each planet, given the rest.
fn log_mass(survey: &Survey, system: &System) -> f64 {
    let mut sum = system.background(survey, 1.0).log_evidence;
    for (slot, planet) in system.slots.iter().enumerate() {
        let Some(planet) = planet else { continue };
        let mut rest = system.clone();
        rest.slots[slot] = None;
        let background = rest.background(survey, 1.0);
        let volume = Candidate::of_planet(&background, planet).slope().peak.log_volume();
        sum += survey.prior.frequency_density(planet.orbit.frequency()).ln() + volume + 1.5;
    }
    sum
}
