//! Kernels on a log density, the tuners that make them, and the chain that runs one after the other.

use std::collections::VecDeque;
use std::sync::Arc;

use super::chain::{Chain, Heart, Report, Transition, Walk};
use super::target::{Point, Tally, Target};
use crate::random::Stream;
use crate::target::{LogDensity, LogTerms};
use crate::{Result, refuse};

const RECENT: usize = 50;

/// A move that leaves the target invariant. It changes nothing of itself but scratch space and counts.
pub trait Kernel: Send {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition>;

    fn report(&self) -> Report;
}

/// Moves a point while it learns a kernel's settings. Its steps need not leave the target invariant.
pub trait Tuner: Send {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()>;

    fn is_done(&self) -> bool;

    fn freeze(self: Box<Self>) -> Box<dyn Kernel>;
}

/// A kind of kernel with the user's settings.
pub trait Method: Send + Sync {
    /// A tuner that takes `length` steps, or as many as it finds that it needs.
    fn tuner(&self, dimension: usize, length: Option<usize>) -> Box<dyn Tuner>;

    /// The user's own proposal may keep to points, such as a lattice, that other moves would leave.
    fn allows_any_point(&self) -> bool {
        true
    }
}

/// A chain on a log density.
pub struct DensityChain {
    density: Arc<dyn LogDensity>,
    tally: Tally,
    state: State,
}

struct State {
    point: Point,
    has_started: bool,
    /// Gives way to the kernel when warm-up ends.
    tuner: Option<Box<dyn Tuner>>,
    kernel: Option<Box<dyn Kernel>>,
    warm_up_evaluations: u64,
    /// The log densities of the last steps of warm-up.
    recent: VecDeque<f64>,
}

struct DensityWalk<'a> {
    state: &'a mut State,
    target: Target<'a>,
}

impl DensityChain {
    pub fn new(density: Arc<dyn LogDensity>, method: &dyn Method, start: Vec<f64>, warm_up: Option<usize>) -> Self {
        let tuner = Some(method.tuner(start.len(), warm_up));
        let terms = LogTerms { prior: f64::NAN, likelihood: f64::NAN };
        let point = Point { position: start, terms, gradient: vec![], gradient_at: None };
        let state =
            State { point, has_started: false, tuner, kernel: None, warm_up_evaluations: 0, recent: VecDeque::new() };
        Self { density, tally: Tally::default(), state }
    }
}

impl Chain for DensityChain {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        let evaluator = self.density.evaluator();
        let target = Target { evaluator, heart, tally: &mut self.tally, beta: 1.0, reference: None };
        Box::new(DensityWalk { state: &mut self.state, target })
    }

    fn report(&self) -> Report {
        let State { point, kernel, warm_up_evaluations, recent, .. } = &self.state;
        let mut report = kernel.as_ref().map_or_else(Vec::new, |kernel| kernel.report());
        report.extend([
            ("position", point.position.clone()),
            ("warmup_log_densities", recent.iter().copied().collect()),
            ("evaluations", vec![(warm_up_evaluations + self.tally.evaluations) as f64]),
            ("warmup_evaluations", vec![*warm_up_evaluations as f64]),
            ("nans", vec![self.tally.nans as f64]),
            ("first_nan", self.tally.first_nan.clone()),
        ]);
        report
    }
}

impl Walk for DensityWalk<'_> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        let Self { state, target } = self;
        if !state.has_started {
            state.point.terms = target.evaluate(&state.point.position)?;
            if !target.log_density(state.point.terms).is_finite() {
                refuse!("The log density is not finite where a chain starts. Give another start with init=.");
            }
            state.has_started = true;
        }
        if let Some(tuner) = state.tuner.as_mut().filter(|tuner| !tuner.is_done()) {
            tuner.step(&mut state.point, target, random)?;
            state.recent.truncate(RECENT - 1);
            state.recent.push_front(target.log_density(state.point.terms));
        }
        if let Some(tuner) = state.tuner.take_if(|tuner| tuner.is_done()) {
            state.kernel = Some(tuner.freeze());
            // Warm-up tries wild points, and NaN there says nothing about the draws.
            state.warm_up_evaluations = std::mem::take(target.tally).evaluations;
        }
        Ok(state.kernel.is_some())
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let Self { state, target } = self;
        let transition = state.kernel.as_mut().expect("warm-up is over").step(&mut state.point, target, random)?;
        Ok(Transition { log_density: target.log_density(state.point.terms), ..transition })
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        self.target.evaluator.record(&self.state.point.position, draw)
    }
}
