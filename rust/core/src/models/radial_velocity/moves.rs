//! One sweep: each slot in turn, with every linear coefficient integrated out, and then the noise.

use std::f64::consts::TAU;

use nalgebra::Vector3;

use super::background::Background;
use super::births::Births;
use super::candidate::Candidate;
use super::kepler::Orbit;
use super::noise::Noise;
use super::state::System;
use super::survey::{Prior, Survey};
use crate::Result;
use crate::mcmc::jump::{Sweep, jacobian};
use crate::models::variates::{exponential, normal, uniform};
use crate::random::Stream;

pub const MOVES: &[&str] = &["birth", "death", "replace", "glide", "reshape"];
const BIRTH: usize = 0;
const DEATH: usize = 1;
const REPLACE: usize = 2;
const GLIDE: usize = 3;
const RESHAPE: usize = 4;

/// Jumps tried at each visit to a slot.
const JUMPS: usize = 6;
/// How much of its distance from the summit each glide keeps. The small steps are for peaks far from normal.
const PERSISTENCE: [f64; 3] = [0.3, 0.75, 0.96];
/// In standard deviations. From further off, the way back would be too unlikely.
const LONGEST_ASCENT: f64 = 4.0;

pub fn sweep_system(survey: &Survey, births: &mut Births, system: &mut System, sweep: &mut Sweep) -> Result<()> {
    for slot in 0..system.slots.len() {
        visit(survey, births, system, slot, sweep)?;
    }
    // The white noise is quick to mix, and with many instruments it would take most of the time.
    update_noise(survey, system, (3.0 / survey.prior.stellar_start() as f64).max(0.25), sweep)
}

/// Moves between an empty slot and any orbit in it.
///
/// A planet that dies leaves its signal to the noise. In few data that must grow at the same moment, or neither birth
/// nor death would ever be accepted. So on half the visits the empty slot goes with louder noise than the full one.
fn visit(survey: &Survey, births: &mut Births, system: &mut System, slot: usize, sweep: &mut Sweep) -> Result<()> {
    let (prior, planet, beta) = (&survey.prior, system.slots[slot].take(), sweep.beta);
    let against = |noise: &[f64]| Background::new(survey, system, noise, beta);
    let pair = NoisePair::draw(prior, &system.noise, planet.is_some(), sweep.random);
    let background = against(&pair.quiet);
    let others = system.planets().count() as f64;
    // On the scale of `weigh`. The last term counts the ways in which the slots can be filled.
    let weight_of_none = if pair.loud == pair.quiet {
        0.0
    } else if prior.noise.iter().zip(&pair.loud).all(|(range, at)| range.contains(*at)) {
        against(&pair.loud).log_evidence - background.log_evidence + jacobian(pair.log_jacobian)
    } else {
        f64::NEG_INFINITY
    } + ((prior.most_planets as f64 - others) / (others + 1.0)).ln();
    let weigh = |candidate: &Candidate| candidate.log_posterior() - births.log_density(prior, candidate.orbit);

    let mut held = planet.map(|planet| Candidate::of_planet(&background, &planet));
    // An empty slot always tries a birth, and a full one tries death half the time.
    let weight_of_none = weight_of_none + 2f64.ln();
    let mut weight = held.as_ref().map_or(weight_of_none, weigh);
    for _ in 0..JUMPS {
        sweep.heart.beat()?;
        if held.is_some() && uniform(sweep.random) < 0.5 {
            if sweep.accept(DEATH, weight_of_none - weight) {
                (held, weight) = (None, weight_of_none);
            }
            continue;
        }
        let newcomer = Candidate::new(&background, births.draw(prior, sweep.random));
        let new_weight = newcomer.as_ref().map_or(f64::NEG_INFINITY, weigh);
        if sweep.accept(if held.is_some() { REPLACE } else { BIRTH }, new_weight - weight) {
            (held, weight) = (newcomer, new_weight);
        }
    }
    if let Some(candidate) = &mut held {
        reshape(&background, candidate, 1.0, sweep);
        reshape(&background, candidate, 0.5 * uniform(sweep.random), sweep);
        for persistence in PERSISTENCE {
            glide(&background, candidate, persistence, sweep);
        }
        if sweep.is_tuning && beta == 1.0 {
            births.cover(prior, candidate.slope().peak);
        }
    }
    system.noise = if held.is_some() { pair.quiet } else { pair.loud };
    system.slots[slot] = held.map(|candidate| candidate.into_planet(sweep.random));
    Ok(())
}

/// The noise that goes with a full slot, and with an empty one.
struct NoisePair {
    quiet: Vec<f64>,
    loud: Vec<f64>,
    /// Of the loud by the quiet.
    log_jacobian: f64,
}

impl NoisePair {
    fn draw(prior: &Prior, present: &[f64], is_full: bool, random: &mut Stream) -> Self {
        let (instruments, mut other, mut log_jacobian) = (prior.instruments(), present.to_vec(), 0.0);
        let stellar =
            [prior.stellar_start(), prior.stellar_start() + 3].into_iter().filter(|_| prior.has_stellar_noise());
        let groups: [Vec<usize>; 2] = [(0..instruments).collect(), stellar.collect()];
        for group in groups {
            if uniform(random) < 0.5 {
                continue;
            }
            let log_ratio = 0.7 * exponential(random) * if is_full { 1.0 } else { -1.0 };
            for index in group {
                other[index] = prior.noise[index].scaled(present[index], log_ratio.exp());
                log_jacobian += log_ratio + present[index] - other[index];
            }
        }
        if is_full {
            Self { quiet: present.to_vec(), loud: other, log_jacobian }
        } else {
            Self { quiet: other, loud: present.to_vec(), log_jacobian: -log_jacobian }
        }
    }
}

/// A step that would be exact if the peak were the normal that its slope implies.
fn glide<'a>(background: &'a Background, held: &mut Candidate<'a>, persistence: f64, sweep: &mut Sweep) {
    let spread = (1.0 - persistence * persistence).sqrt();
    let drift = |from: &Candidate| from.slope().ascent.cap_magnitude(LONGEST_ASCENT) * (1.0 - persistence);
    let log_proposal = |from: &Candidate, to: &Candidate| {
        let peak = &from.slope().peak;
        peak.sharpness().ln() - 0.5 * ((peak.deviations(to.orbit) - drift(from)) / spread).norm_squared()
    };
    let orbit = held.slope().peak.at(drift(held) + Vector3::from_fn(|_, _| spread * normal(sweep.random)));
    consider(GLIDE, Candidate::new(background, orbit), held, sweep, |held, next| {
        log_proposal(next, held) - log_proposal(held, next)
    });
}

/// Scales the eccentricity and turns the phase, which near a circular orbit `glide` does too slowly.
fn reshape<'a>(background: &'a Background, held: &mut Candidate<'a>, size: f64, sweep: &mut Sweep) {
    let (log_ratio, turn) = (2.0 * size * normal(sweep.random), size * TAU * (uniform(sweep.random) - 0.5));
    let orbit = held.orbit;
    let orbit = Orbit::new(orbit.frequency(), orbit.eccentricity() * log_ratio.exp(), orbit.phase() + turn);
    consider(RESHAPE, Candidate::new(background, orbit), held, sweep, |_, _| 2.0 * log_ratio);
}

fn consider<'a>(
    name: usize,
    next: Option<Candidate<'a>>,
    held: &mut Candidate<'a>,
    sweep: &mut Sweep,
    log_hastings: impl Fn(&Candidate, &Candidate) -> f64,
) {
    let log_odds = |next: &Candidate| next.log_posterior() - held.log_posterior() + log_hastings(held, next);
    if sweep.accept(name, next.as_ref().map_or(f64::NEG_INFINITY, log_odds)) {
        *held = next.expect("what is outside the prior is never accepted");
    }
}

/// Draws the coefficients, and then each parameter of the noise by a slice that shrinks from its prior's whole range.
/// Those of the white noise are drawn only with this chance.
pub fn update_noise(survey: &Survey, system: &mut System, chance: f64, sweep: &mut Sweep) -> Result<()> {
    system.coefficients = system.background(survey, sweep.beta).draw_coefficients(sweep.random);
    let residuals = system.residuals(survey);
    let log_likelihood = |noise: &[f64]| Noise::new(survey, noise, 1.0).log_likelihood(&residuals);
    let beta = sweep.beta;
    let log_density = |system: &System| {
        beta * system.log_likelihood + system.log_prior_of_sizes(&survey.scale_chances(&system.noise))
    };
    system.log_likelihood = log_likelihood(&system.noise);
    for (index, range) in survey.prior.noise.iter().enumerate() {
        if index < survey.prior.stellar_start() && uniform(sweep.random) > chance {
            continue;
        }
        let level = log_density(system) - exponential(sweep.random);
        let (start, mut lower, mut upper) = (system.noise[index], range.lower, range.upper);
        loop {
            sweep.heart.beat()?;
            let trial = lower + (upper - lower) * uniform(sweep.random);
            system.noise[index] = trial;
            system.log_likelihood = log_likelihood(&system.noise);
            if log_density(system) >= level || upper - lower < 1e-12 {
                break;
            }
            *(if trial < start { &mut lower } else { &mut upper }) = trial;
        }
    }
    Ok(())
}
