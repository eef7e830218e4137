//! The chain that sweeps through a plan's blocks, and its warm-up.

use std::sync::Arc;

use rand::RngExt;

use super::step::{Step, Tuning, Workshop};
use crate::exec::ArrayProgram;
use crate::mcmc::diagnostics::Chains;
use crate::mcmc::{Chain, Heart, Report, Transition, Walk};
use crate::random::Stream;
use crate::target::{Cost, LogDensity};
use crate::{Result, refuse};

/// Warm-up of no set length doubles from this, until its second half spans enough autocorrelation times.
const FIRST_LENGTH: usize = 500;
const LONGEST: usize = 8000;
const ENOUGH_TIMES: f64 = 15.0;
/// The autocorrelation time, in draws, that the number of sweeps to a draw aims at.
const AIM: f64 = 1.5;
/// The vector operations that a draw may take, unless one sweep takes more. They last about a quarter of a millisecond.
const MOST_WORK: usize = 250_000;
const MOST_SWEEPS: usize = 64;
/// The sweeps within which a chain that starts at an impossible point must find a possible one.
const MOST_MENDING: usize = 60;
/// The sweeps over the locations alone.
const LOCATING: usize = 40;
/// The sweeps that each of several starts gets.
const SCOUTING: usize = 50;
/// The sweeps at the end of warm-up whose log densities are reported.
const LAST_SWEEPS: usize = 40;
/// The most rows of the history of warm-up that are kept.
const MOST_ROWS: usize = 100_000;

pub struct Plan {
    pub programs: Vec<ArrayProgram>,
    /// The first is the joint density of the state, and records the draws.
    pub densities: Vec<Arc<dyn LogDensity>>,
    pub blocks: Vec<Vec<Step>>,
    /// Whether a sweep picks its blocks at random, as many as there are.
    pub is_random: bool,
    /// The sweeps to a draw, if warm-up is not to choose.
    pub sweeps: Option<usize>,
    /// The elements of the state whose autocorrelation warm-up measures.
    pub watched: Vec<usize>,
    /// The blocks that warm-up begins with. Scales that were drawn about means far from the data would grow until the
    /// data had no pull, and the means would then arrive only by diffusion.
    pub locations: Vec<usize>,
}

pub struct GibbsChain {
    plan: Arc<Plan>,
    costs: [Vec<usize>; 2],
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    state: Vec<f64>,
    /// The starts that are yet to be tried, and the sweeps that the one in hand has had.
    starts: Vec<Vec<f64>>,
    scouted: usize,
    /// The log density and state of the best that has been tried.
    best: Option<(f64, Vec<f64>)>,
    tunings: Vec<Vec<Tuning>>,
    sweeps: usize,
    warmed: usize,
    work: usize,
    length: usize,
    may_lengthen: bool,
    /// The watched elements in the second half of warm-up, a row for each sweep.
    history: Vec<f64>,
    /// At the last sweeps of warm-up.
    log_densities: Vec<f64>,
}

impl GibbsChain {
    /// Of several starts, each has a few sweeps, and the chain goes on from the one that has climbed highest.
    pub fn new(plan: Arc<Plan>, starts: Vec<Vec<f64>>, warm_up: Option<usize>) -> Self {
        let cost = |density: &Arc<dyn LogDensity>| match density.cost() {
            Cost::Compiled { instructions } => instructions,
            _ => MOST_WORK,
        };
        let costs = [plan.programs.iter().map(ArrayProgram::work).collect(), plan.densities.iter().map(cost).collect()];
        let (length, may_lengthen) = (warm_up.unwrap_or(FIRST_LENGTH), warm_up.is_none());
        let (state, sweeps) = (starts[0].clone(), plan.sweeps.unwrap_or(1));
        Self { plan, costs, progress: Progress { state, starts, sweeps, length, may_lengthen, ..Progress::default() } }
    }
}

impl Chain for GibbsChain {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        let Self { plan, costs, progress } = self;
        let memories = plan.programs.iter().map(ArrayProgram::memory).collect();
        let evaluators = plan.densities.iter().map(|density| density.evaluator()).collect();
        let shop = Workshop { memories, evaluators, costs, heart, buffer: vec![], work: 0 };
        Box::new(Sweeper { plan, progress, shop })
    }

    fn report(&self) -> Report {
        let steppers = self.progress.tunings.iter().flatten().flat_map(|tuning| &tuning.stepper);
        let nans: u64 = steppers.map(|stepper| stepper.nans()).sum();
        let (sweeps, position) = (self.progress.sweeps as f64, self.progress.state.clone());
        vec![
            ("sweeps", vec![sweeps]),
            ("nans", vec![nans as f64]),
            ("position", position),
            ("warmup_log_densities", self.progress.log_densities.clone()),
        ]
    }
}

struct Sweeper<'a> {
    plan: &'a Plan,
    progress: &'a mut Progress,
    shop: Workshop<'a>,
}

impl Sweeper<'_> {
    fn sweep(&mut self, learning: f64, random: &mut Stream) -> Result<Transition> {
        let (count, mut all) = (self.plan.blocks.len(), Transition::default());
        for turn in 0..count {
            // Warm-up goes in order, so that every kernel has all of its tuning.
            let block = if self.plan.is_random && learning == 0.0 { random.random_range(0..count) } else { turn };
            all.append(self.take_turn(block, learning, random)?);
        }
        Ok(all)
    }

    #[inline]
    fn take_turn(&mut self, block: usize, learning: f64, random: &mut Stream) -> Result<Transition> {
        let (Progress { state, tunings, .. }, mut all) = (&mut *self.progress, Transition::default());
        for (step, tuning) in self.plan.blocks[block].iter().zip(&mut tunings[block]) {
            all.append(step.take(state, (tuning, learning), &mut self.shop, random)?);
        }
        Ok(all)
    }

    fn begin_at(&mut self, state: Vec<f64>) {
        let tunings = |block: &Vec<Step>| block.iter().map(|step| step.tuning(&state, self.progress.length)).collect();
        (self.progress.tunings, self.progress.state) = (self.plan.blocks.iter().map(tunings).collect(), state);
    }

    /// One sweep of the start in hand.
    fn scout(&mut self, random: &mut Stream) -> Result<()> {
        if self.progress.scouted == 0 {
            self.begin_at(self.progress.starts[0].clone());
            self.mend(random)?;
            let locations = &self.plan.locations;
            for &block in locations.iter().cycle().take(LOCATING.min(self.progress.length) * locations.len()) {
                self.take_turn(block, 0.3, random)?;
            }
            if self.progress.starts.len() == 1 && self.progress.best.is_none() {
                self.progress.starts.clear();
                return Ok(());
            }
        }
        self.sweep(0.3, random)?;
        let Progress { state, starts, scouted, best, .. } = &mut *self.progress;
        *scouted = (*scouted + 1) % SCOUTING;
        if *scouted == 0 {
            let height = self.shop.log_density(state)?;
            if best.as_ref().is_none_or(|(highest, _)| height > *highest) {
                *best = Some((height, state.clone()));
            }
            starts.remove(0);
            if let Some((_, state)) = best.take_if(|_| starts.is_empty()) {
                self.begin_at(state);
            }
        }
        Ok(())
    }

    /// Sweeps through the elements that can look for possible values from impossible ones.
    fn mend(&mut self, random: &mut Stream) -> Result<()> {
        let Progress { state, tunings, .. } = &mut *self.progress;
        for _ in 0..MOST_MENDING {
            if self.shop.log_density(state)?.is_finite() {
                return Ok(());
            }
            let steps = self.plan.blocks.iter().flatten().zip(tunings.iter_mut().flatten());
            for (step, tuning) in steps.filter(|(step, _)| step.can_mend()) {
                step.take(state, (tuning, 0.1), &mut self.shop, random)?;
            }
        }
        refuse!("No start with a finite density was found. Check that the data are possible, or give one with init=.")
    }

    /// Of the slowest watched element, in sweeps.
    fn autocorrelation_time(&self) -> f64 {
        let (history, width) = (&self.progress.history, self.plan.watched.len());
        let time = |column: usize| {
            let mut series: Vec<f64> = history[column..].iter().step_by(width).copied().collect();
            let length = series.len();
            length as f64 / Chains::new(&mut series, length).effective_size()
        };
        (0..width).filter(|_| history.len() >= 20 * width).map(time).fold(1.0, f64::max)
    }
}

impl Walk for Sweeper<'_> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        if !self.progress.starts.is_empty() {
            return self.scout(random).map(|()| self.progress.length == 0 && self.progress.starts.is_empty());
        }
        self.shop.work = 0;
        self.sweep(0.02 + 10.0 / (30 + self.progress.warmed) as f64, random)?;
        let Progress { state, warmed, work, length, history, .. } = &mut *self.progress;
        (*warmed, *work) = (*warmed + 1, *work + self.shop.work);
        if 2 * *warmed > *length && *length - *warmed < MOST_ROWS {
            history.extend(self.plan.watched.iter().map(|&place| state[place]));
        }
        let left = *length - *warmed;
        if left < LAST_SWEEPS {
            self.progress.log_densities.truncate(LAST_SWEEPS - 1 - left);
            self.progress.log_densities.push(self.shop.log_density(&self.progress.state)?);
        }
        if left > 0 {
            return Ok(false);
        }
        let time = self.autocorrelation_time();
        let Progress { sweeps, warmed, work, length, may_lengthen, history, .. } = &mut *self.progress;
        *history = vec![];
        if *may_lengthen && *length < LONGEST && ENOUGH_TIMES * time > *length as f64 / 2.0 {
            *length *= 2;
            return Ok(false);
        }
        let most = (MOST_WORK / (*work / *warmed).max(1)).clamp(1, MOST_SWEEPS);
        let wanted = time / AIM * if self.plan.is_random { 2.0 } else { 1.0 };
        *sweeps = self.plan.sweeps.unwrap_or((wanted.round() as usize).clamp(1, most));
        Ok(true)
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let mut all = Transition::default();
        for _ in 0..self.progress.sweeps {
            all.append(self.sweep(0.0, random)?);
        }
        Ok(Transition { log_density: self.shop.log_density(&self.progress.state)?, energy: 0.0, ..all })
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        self.shop.evaluators[0].record(&self.progress.state, draw)
    }
}
