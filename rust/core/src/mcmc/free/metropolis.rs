//! Metropolis–Hastings, with a normal random walk (Haario, Saksman and Tamminen 2001) or the user's own proposal.

use std::sync::Arc;

use rand::RngExt;

use super::frame::Frame;
use super::{Lesson, Move};
use crate::Result;
use crate::mcmc::chain::{Report, Transition};
use crate::mcmc::kernel::Kernel;
use crate::mcmc::step_size::StepSize;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::fill_normal;
use crate::random::Stream;

/// Accepts or rejects `proposed`. `log_ratio` is `log q(point | proposed) - log q(proposed | point)`.
pub fn decide(
    point: &mut Point,
    proposed: &[f64],
    log_ratio: f64,
    target: &mut Target,
    random: &mut Stream,
) -> Result<Transition> {
    if log_ratio.is_nan() || log_ratio == f64::NEG_INFINITY {
        return Ok(Transition::proposal(0.0));
    }
    let terms = target.evaluate(proposed)?;
    let log_odds = target.log_density(terms) - target.log_density(point.terms) + log_ratio;
    let acceptance = if log_odds >= 0.0 { 1.0 } else { log_odds.exp().max(0.0) };
    if random.random::<f64>() < acceptance {
        point.move_to(proposed, terms);
    }
    Ok(Transition::proposal(acceptance))
}

/// The best step and rate of acceptance for a random walk on a unit normal (Gelman, Roberts and Gilks 1996).
pub fn random_walk_step(dimension: usize) -> StepSize {
    StepSize::new(2.38 / (dimension as f64).sqrt(), 0.234 + 0.206 / dimension as f64, 100.0)
}

pub struct RandomWalk {
    pub frame: Frame,
    size: f64,
    tuning: StepSize,
    noise: Vec<f64>,
    proposed: Vec<f64>,
}

impl RandomWalk {
    pub fn new(frame: Frame) -> Self {
        let (tuning, noise) = (random_walk_step(frame.dimension()), vec![0.0; frame.dimension()]);
        Self { frame, size: tuning.current(), tuning, proposed: noise.clone(), noise }
    }
}

impl Kernel for RandomWalk {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        fill_normal(&mut self.noise, random);
        self.proposed.copy_from_slice(&point.position);
        self.frame.displace(&mut self.proposed, self.size, &self.noise);
        decide(point, &self.proposed, 0.0, target, random)
    }

    fn report(&self) -> Report {
        vec![("step_size", vec![self.size])]
    }
}

impl Move for RandomWalk {
    fn steps_per_draw(&self) -> (usize, usize) {
        (2 * self.noise.len(), 60 * self.noise.len())
    }

    fn tune(&mut self, acceptance: f64, _: &[f64], _: &[f64]) {
        self.tuning.learn(acceptance);
        self.size = self.tuning.current();
    }

    fn learn(&mut self, lesson: &Lesson) {
        self.frame.clone_from(lesson.frame);
        self.settle();
    }

    fn settle(&mut self) {
        self.size = self.tuning.settled();
        self.tuning.restart(self.size);
    }
}

pub trait Proposal: Send + Sync {
    /// Writes a proposal, and returns `log q(position | proposed) - log q(proposed | position)`, or -∞ to reject it.
    fn propose(&self, position: &[f64], proposed: &mut [f64], random: &mut Stream) -> Result<f64>;
}

pub struct Hastings {
    pub proposal: Arc<dyn Proposal>,
    pub proposed: Vec<f64>,
}

impl Kernel for Hastings {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        target.heart.beat()?;
        let log_ratio = self.proposal.propose(&point.position, &mut self.proposed, random)?;
        decide(point, &self.proposed, log_ratio, target, random)
    }

    fn report(&self) -> Report {
        vec![]
    }
}

impl Move for Hastings {
    fn steps_per_draw(&self) -> (usize, usize) {
        (1, 10 * self.proposed.len())
    }

    fn learn(&mut self, _: &Lesson) {}
}
