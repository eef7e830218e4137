//! Jumps between unrelated models.
//!
//! Warm-up samples each model with a kernel of its own, and fits a mixture to the draws. A jump then draws candidates
//! from every model's mixture, and picks among them and the present point by importance weight. That is a Gibbs step
//! on the product space of Carlin and Chib (1995), with several tries.

use std::sync::Arc;

use super::blobs::{Blobs, log_sum};
use super::family::{Member, Move};
use crate::mcmc::chain::{Chain, Heart, Report, Transition, Walk};
use crate::mcmc::kernel::{Kernel, Method, Tuner};
use crate::mcmc::target::{Point, Reference, Tally, Target};
use crate::models::variates::{accepts, categorical_from_logs};
use crate::random::Stream;
use crate::target::LogTerms;
use crate::{Result, refuse};

const MOST_TRIES: f64 = 300.0;
/// The candidates from which warm-up estimates a model's evidence.
const TRIAL: usize = 300;

pub struct Entry {
    pub member: Member,
    /// None for a model without parameters.
    pub method: Option<Arc<dyn Method>>,
    pub start: Vec<f64>,
}

pub struct ChoiceSettings {
    pub moves: Vec<Arc<dyn Move>>,
    pub has_built_in_jumps: bool,
    pub sweeps: usize,
    pub warm_up: Option<usize>,
    /// The model to start in.
    pub first: usize,
}

/// A draw ends with the chance that each model had of being picked, whose mean estimates its probability.
pub struct ChoiceChain {
    members: Vec<Member>,
    tallies: Vec<Tally>,
    state: State,
}

struct State {
    settings: ChoiceSettings,
    contenders: Vec<Contender>,
    current: usize,
    chances: Vec<f64>,
    /// How often the user's moves were proposed and accepted.
    own_moves: (u64, u64),
}

struct Contender {
    point: Point,
    tuner: Option<Box<dyn Tuner>>,
    kernel: Option<Box<dyn Kernel>>,
    /// How a tempering kernel last split the density.
    reference: Option<Arc<Reference>>,
    /// Each draw of warm-up, with its log density last.
    pilot: Vec<Vec<f64>>,
    proposal: Option<Blobs>,
    tries: usize,
    /// An estimate of the log evidence, and a bound that it is unlikely to exceed. Both include the prior of the model.
    log_evidence: f64,
    log_bound: f64,
    entries: u64,
}

struct ChoiceWalk<'a> {
    members: &'a [Member],
    targets: Vec<Target<'a>>,
    state: &'a mut State,
}

impl ChoiceChain {
    pub fn new(entries: Vec<Entry>, settings: ChoiceSettings) -> Self {
        let contender = |Entry { method, start, .. }: &Entry| Contender {
            point: Point {
                position: start.clone(),
                terms: LogTerms { prior: f64::NAN, likelihood: f64::NAN },
                gradient: vec![],
                gradient_at: None,
            },
            tuner: method.as_ref().map(|method| method.tuner(start.len(), settings.warm_up)),
            kernel: None,
            reference: None,
            pilot: vec![],
            proposal: None,
            tries: 1,
            log_evidence: f64::NAN,
            log_bound: f64::NAN,
            entries: 0,
        };
        let (contenders, count) = (entries.iter().map(contender).collect(), entries.len());
        let state =
            State { current: settings.first, settings, contenders, chances: vec![0.0; count], own_moves: (0, 0) };
        let members = entries.into_iter().map(|entry| entry.member).collect();
        Self { members, tallies: vec![Tally::default(); count], state }
    }
}

impl Chain for ChoiceChain {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        let parts = self.members.iter().zip(&mut self.tallies).zip(&self.state.contenders);
        let targets = parts.map(|((member, tally), contender)| {
            let (evaluator, reference) = (member.density.evaluator(), contender.reference.clone());
            Target { evaluator, heart, tally, beta: 1.0, reference }
        });
        Box::new(ChoiceWalk { members: &self.members, targets: targets.collect(), state: &mut self.state })
    }

    fn report(&self) -> Report {
        let State { contenders, own_moves, current, .. } = &self.state;
        let each = |field: fn(&Contender) -> f64| contenders.iter().map(field).collect::<Vec<_>>();
        let entries = each(|contender| contender.entries as f64);
        let nan = self.tallies.iter().enumerate().find(|(_, tally)| tally.nans > 0);
        vec![
            ("jumps", vec![entries.iter().sum()]),
            ("entries", entries),
            ("tries", each(|contender| contender.tries as f64)),
            ("log_evidence", each(|contender| contender.log_evidence)),
            ("log_bound", each(|contender| contender.log_bound)),
            ("own_moves", vec![own_moves.1 as f64 / own_moves.0 as f64]),
            ("evaluations", vec![self.tallies.iter().map(|tally| tally.evaluations as f64).sum()]),
            ("nans", vec![self.tallies.iter().map(|tally| tally.nans as f64).sum()]),
            ("first_nan", nan.map_or(vec![], |(index, tally)| [&[index as f64], &tally.first_nan[..]].concat())),
            ("position", [&[*current as f64], &contenders[*current].point.position[..]].concat()),
        ]
    }
}

impl Contender {
    fn step(&mut self, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        let kernel = self.kernel.as_mut();
        let transition =
            kernel.map_or(Ok(Transition::default()), |kernel| kernel.step(&mut self.point, target, random));
        self.reference.clone_from(&target.reference);
        transition
    }

    /// One step of tuning or of the pilot run, or else the fit that ends them.
    fn prepare(&mut self, log_prior: f64, target: &mut Target, random: &mut Stream) -> Result<()> {
        let dimension = self.point.position.len();
        if self.point.terms.prior.is_nan() {
            self.point.terms = target.evaluate(&self.point.position)?;
        }
        if let Some(tuner) = self.tuner.as_mut().filter(|tuner| !tuner.is_done()) {
            tuner.step(&mut self.point, target, random)?;
            self.reference.clone_from(&target.reference);
        } else if let Some(tuner) = self.tuner.take() {
            self.kernel = Some(tuner.freeze());
        } else if dimension == 0 {
            let log_evidence = log_prior + target.log_density(self.point.terms);
            (self.proposal, self.log_evidence, self.log_bound) = (Some(Blobs::default()), log_evidence, log_evidence);
        } else if self.pilot.len() < (500 + 30 * dimension).min(6000) {
            self.step(target, random)?;
            self.pilot.push([&self.point.position[..], &[target.log_density(self.point.terms)]].concat());
        } else {
            let pilot = std::mem::take(&mut self.pilot);
            let points: Vec<&[f64]> = pilot.iter().map(|draw| &draw[..dimension]).collect();
            let Some((proposal, mean_log_proposal)) = Blobs::best(&points) else {
                refuse!("The draws of one of the models ran off to infinity. Its posterior seems improper.");
            };
            let unseen = &pilot[2 * pilot.len() / 3..];
            let mean_log_density = unseen.iter().map(|draw| draw[dimension]).sum::<f64>() / unseen.len() as f64;
            self.proposal = Some(proposal);
            let log_weights = (0..TRIAL).map(|_| Ok(self.candidate(target, random)?.2)).collect::<Result<Vec<_>>>()?;
            self.log_evidence = log_prior + log_sum(log_weights.into_iter()) - (TRIAL as f64).ln();
            self.log_bound = (log_prior + mean_log_density - mean_log_proposal).max(self.log_evidence);
            // Warm-up tries wild points, and NaN there says nothing about the draws.
            *target.tally = Tally { evaluations: target.tally.evaluations, ..Tally::default() };
        }
        Ok(())
    }

    fn log_weight(&self, position: &[f64], terms: LogTerms, target: &Target) -> f64 {
        let proposal = self.proposal.as_ref().filter(|_| !position.is_empty());
        target.log_density(terms) - proposal.map_or(0.0, |proposal| proposal.log_density(position))
    }

    fn candidate(&self, target: &mut Target, random: &mut Stream) -> Result<(Vec<f64>, LogTerms, f64)> {
        let (position, terms) = match &self.proposal {
            Some(proposal) if !proposal.blobs.is_empty() => {
                let position = proposal.draw(random);
                let terms = target.evaluate(&position)?;
                (position, terms)
            }
            _ => (vec![], self.point.terms),
        };
        let log_weight = self.log_weight(&position, terms, target);
        Ok((position, terms, log_weight))
    }
}

impl ChoiceWalk<'_> {
    fn enter(&mut self, index: usize, position: &[f64], terms: LogTerms) {
        let contender = &mut self.state.contenders[index];
        contender.point.move_to(position, terms);
        contender.entries += u64::from(std::mem::replace(&mut self.state.current, index) != index);
    }

    fn jump(&mut self, random: &mut Stream) -> Result<()> {
        let (mut candidates, mut log_weights) = (vec![], vec![]);
        for (index, (contender, target)) in self.state.contenders.iter().zip(&mut self.targets).enumerate() {
            let log_share = self.members[index].log_prior - (contender.tries as f64).ln();
            for attempt in 0..contender.tries {
                let Point { position, terms, .. } = &contender.point;
                let (position, terms, log_weight) = if attempt == 0 && index == self.state.current {
                    (position.clone(), *terms, contender.log_weight(position, *terms, target))
                } else {
                    contender.candidate(target, random)?
                };
                candidates.push((index, position, terms));
                log_weights.push(log_share + log_weight);
            }
        }
        let (total, sweeps) = (log_sum(log_weights.iter().copied()), self.state.settings.sweeps as f64);
        for ((index, ..), log_weight) in candidates.iter().zip(&log_weights) {
            self.state.chances[*index] += (log_weight - total).exp() / sweeps;
        }
        let (index, position, terms) = &candidates[categorical_from_logs(random, &mut log_weights)];
        self.enter(*index, position, *terms);
        Ok(())
    }

    fn try_own_moves(&mut self, random: &mut Stream) -> Result<()> {
        for own in self.state.settings.moves.clone() {
            let (from, point) = (self.state.current, &self.state.contenders[self.state.current].point);
            let before = self.members[from].log_prior + self.targets[from].log_density(point.terms);
            let Some(proposed) = own.propose(from, &point.position, random)? else { continue };
            let target = &mut self.targets[proposed.member];
            let terms = target.evaluate(&proposed.position)?;
            let after = self.members[proposed.member].log_prior + target.log_density(terms);
            self.state.own_moves.0 += 1;
            if accepts(random, after - before + proposed.log_ratio) {
                self.state.own_moves.1 += 1;
                self.enter(proposed.member, &proposed.position, terms);
            }
        }
        Ok(())
    }
}

impl Walk for ChoiceWalk<'_> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        let contenders = &mut self.state.contenders;
        if let Some(index) = contenders.iter().position(|contender| contender.proposal.is_none()) {
            contenders[index].prepare(self.members[index].log_prior, &mut self.targets[index], random)?;
            return Ok(false);
        }
        let best = contenders.iter().map(|contender| contender.log_evidence).fold(f64::NEG_INFINITY, f64::max);
        if !contenders.iter().any(|contender| contender.log_bound.is_finite()) {
            refuse!("The data are impossible under every one of the models.");
        }
        for contender in contenders.iter_mut().filter(|contender| contender.kernel.is_some()) {
            // The gap is the divergence of the posterior from the proposal, whose exponential is the sample that
            // importance weights need (Chatterjee and Diaconis 2018).
            let wanted = 3.0 * (contender.log_bound - contender.log_evidence).exp();
            contender.tries = wanted.min(if contender.log_bound > best - 10.0 { MOST_TRIES } else { 4.0 }) as usize;
        }
        for _ in 0..20 {
            self.step(random)?;
        }
        self.state.contenders.iter_mut().for_each(|contender| contender.entries = 0);
        Ok(true)
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let mut all = Transition::default();
        self.state.chances.fill(0.0);
        for _ in 0..self.state.settings.sweeps {
            self.try_own_moves(random)?;
            if self.state.settings.has_built_in_jumps {
                self.jump(random)?;
            } else {
                self.state.chances[self.state.current] += 1.0 / self.state.settings.sweeps as f64;
            }
            let current = self.state.current;
            all.append(self.state.contenders[current].step(&mut self.targets[current], random)?);
        }
        let current = self.state.current;
        let log_density = self.targets[current].log_density(self.state.contenders[current].point.terms);
        Ok(Transition { log_density, energy: 0.0, ..all })
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        let State { current, contenders, chances, .. } = &*self.state;
        draw.fill(f64::NAN);
        draw[0] = *current as f64;
        let first_chance = draw.len() - chances.len();
        draw[first_chance..].copy_from_slice(chances);
        self.members[*current].record(
            &mut *self.targets[*current].evaluator,
            &contenders[*current].point.position,
            draw,
        )
    }
}
