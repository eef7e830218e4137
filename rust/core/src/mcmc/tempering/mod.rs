//! Parallel tempering around any kernel. Each chain has a whole ladder of its own, so chains stay independent.
//!
//! Warm-up first builds the ladder, by heating a copy of the last rung until the likelihood no longer matters. Then
//! all rungs are tuned together, with swaps, while the ladder is respaced. Half way, a search for the modes gives the
//! coldest rung jumps between them.

mod ladder;
mod modes;
mod peak;

use std::sync::Arc;

pub use ladder::Ladder;
use modes::{Jumps, MOST_DIMENSIONS, Search, WATCHED_SWEEPS};
use peak::Peak;

use super::chain::{Report, Transition};
use super::free::Frame;
use super::kernel::{Kernel, Method, Tuner};
use super::target::{Point, Reference, Target};
use super::vector::standard_deviation;
use super::window::Window;
use crate::Result;
use crate::random::Stream;

const MOST_RUNGS: usize = 200;
const MOST_SWEEPS: f64 = 32.0;
/// The steps for which a new rung is tuned, and then watched.
const TRIAL: (usize, usize) = (60, 40);
const JOINT_WARM_UP: usize = 500;

#[derive(Clone)]
pub struct Tempering {
    pub inner: Arc<dyn Method>,
    /// Without one, the hottest rung is a wide normal around the first mode found.
    pub has_proper_prior: bool,
}

/// The rungs, and for each but the coldest its state. The coldest state is the chain's own point.
struct Replicas {
    ladder: Ladder,
    hot: Vec<Point>,
    reference: Option<Arc<Reference>>,
    jumps: Option<Jumps>,
}

impl Replicas {
    /// Moves each rung's state with `step`, and then tries swaps.
    fn sweep(
        &mut self,
        point: &mut Point,
        target: &mut Target,
        random: &mut Stream,
        mut step: impl FnMut(usize, &mut Point, &mut Target, &mut Stream) -> Result<()>,
    ) -> Result<()> {
        target.reference.clone_from(&self.reference);
        let mut points: Vec<&mut Point> = std::iter::once(point).chain(&mut self.hot).collect();
        // The coldest goes last, which leaves the target as it was found.
        for (rung, point) in points.iter_mut().enumerate().rev() {
            target.beta = self.ladder.betas[rung];
            step(rung, point, target, random)?;
        }
        if let Some(jumps) = &self.jumps {
            jumps.step(points[0], target, random)?;
        }
        let log_likelihoods: Vec<f64> = points.iter().map(|point| point.terms.likelihood).collect();
        for rung in self.ladder.swaps(&log_likelihoods, random) {
            let [cold, hot] = points.get_disjoint_mut([rung, rung + 1]).expect("neighbours differ");
            std::mem::swap(*cold, *hot);
        }
        Ok(())
    }
}

struct TemperingTuner {
    settings: Tempering,
    replicas: Replicas,
    /// Empty until the ladder is built.
    tuners: Vec<Box<dyn Tuner>>,
    search: Option<Search>,
    length: usize,
    sweeps: usize,
}

impl Method for Tempering {
    fn tuner(&self, _: usize, length: Option<usize>) -> Box<dyn Tuner> {
        let replicas = Replicas { ladder: Ladder::default(), hot: vec![], reference: None, jumps: None };
        let length = length.unwrap_or(JOINT_WARM_UP).max(1);
        Box::new(TemperingTuner { settings: self.clone(), replicas, tuners: vec![], search: None, length, sweeps: 0 })
    }
}

impl TemperingTuner {
    /// Tunes a kernel at the target's temperature, and returns its next positions and their log likelihoods.
    fn trial(
        &self,
        length: Option<usize>,
        point: &mut Point,
        target: &mut Target,
        random: &mut Stream,
    ) -> Result<(Window, Vec<f64>)> {
        let mut tuner = self.settings.inner.tuner(point.position.len(), length);
        while !tuner.is_done() {
            tuner.step(point, target, random)?;
        }
        let (mut kernel, mut positions, mut log_likelihoods) =
            (tuner.freeze(), Window::new(point.position.len(), TRIAL.1), vec![]);
        for _ in 0..TRIAL.1 {
            kernel.step(point, target, random)?;
            positions.push(&point.position);
            log_likelihoods.push(point.terms.likelihood);
        }
        Ok((positions, log_likelihoods))
    }

    /// Adds the next hotter rung, and says whether it is the last.
    fn add_rung(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<bool> {
        let Some(&beta) = self.replicas.ladder.betas.last() else {
            let (spread, centre) = self.trial(None, point, target, random)?.0.centred();
            let sds = spread.column_iter().map(|column| column.norm() / (TRIAL.1 as f64).sqrt());
            if !self.settings.has_proper_prior {
                let scale = sds
                    .clone()
                    .zip(&centre)
                    .map(|(sd, centre)| (100.0 * sd).max(3.0 * centre.abs()).max(10.0))
                    .collect();
                self.replicas.reference = Some(Arc::new(Reference { centre, scale }));
                target.reference.clone_from(&self.replicas.reference);
                (point.terms, point.gradient_at) = (target.evaluate(&point.position)?, None);
            }
            if self.settings.inner.allows_any_point() && point.position.len() <= MOST_DIMENSIONS {
                let mut frame = Frame::unit(point.position.len());
                frame.stretch(sds);
                self.search = Some(Search::new(Peak { top: point.clone(), frame }));
            }
            self.replicas.ladder.betas.push(1.0);
            return Ok(false);
        };
        let mut next = self.replicas.hot.last().unwrap_or(point).clone();
        (target.beta, target.reference) = (beta, self.replicas.reference.clone());
        let spread = beta * standard_deviation(&self.trial(Some(TRIAL.0), &mut next, target, random)?.1);
        target.beta = 1.0;
        // About half the swaps succeed across a gap of one over the spread of the log likelihood.
        let is_last = spread < 0.3 || spread.is_nan() || self.replicas.hot.len() + 2 == MOST_RUNGS;
        self.replicas.ladder.betas.push(if is_last { 0.0 } else { beta * (-1.0 / spread).exp().min(0.95) });
        self.replicas.hot.push(next);
        Ok(is_last)
    }
}

impl Tuner for TemperingTuner {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        if self.tuners.is_empty() {
            if self.add_rung(point, target, random)? {
                let tuner = |_| self.settings.inner.tuner(point.position.len(), Some(self.length));
                self.tuners = self.replicas.ladder.betas.iter().map(tuner).collect();
            }
            return Ok(());
        }
        let tuners = &mut self.tuners;
        self.replicas
            .sweep(point, target, random, |rung, point, target, random| tuners[rung].step(point, target, random))?;
        self.sweeps += 1;
        if self.sweeps >= 20 && [self.length / 10, self.length / 4, self.length / 2].contains(&self.sweeps) {
            self.replicas.ladder.respace();
        }
        // The second half tunes the kernels to the modes that the search adds.
        let sweeps_to_search = self.length.div_ceil(2).saturating_sub(self.sweeps);
        if let Some(search) = self.search.as_mut().filter(|_| sweeps_to_search < WATCHED_SWEEPS) {
            search.watch(point, &self.replicas.hot);
        }
        if let Some(search) = self.search.take_if(|_| sweeps_to_search == 0) {
            self.replicas.jumps = Jumps::between(&search.run(target, random)?);
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.sweeps == self.length
    }

    fn freeze(self: Box<Self>) -> Box<dyn Kernel> {
        let sweeps = (self.replicas.ladder.sweeps_per_trip() / 4.0).min(MOST_SWEEPS).ceil() as usize;
        let kernels = self.tuners.into_iter().map(Tuner::freeze).collect();
        Box::new(TemperingKernel { replicas: self.replicas, kernels, sweeps })
    }
}

struct TemperingKernel {
    replicas: Replicas,
    kernels: Vec<Box<dyn Kernel>>,
    /// To a draw.
    sweeps: usize,
}

impl Kernel for TemperingKernel {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        let mut coldest = Transition::default();
        for _ in 0..self.sweeps {
            self.replicas.sweep(point, target, random, |rung, point, target, random| {
                let transition = self.kernels[rung].step(point, target, random)?;
                if rung == 0 {
                    coldest.append(transition);
                }
                Ok(())
            })?;
        }
        // After a swap, the energy belongs to another state.
        Ok(Transition { energy: 0.0, ..coldest })
    }

    fn report(&self) -> Report {
        let ladder = &self.replicas.ladder;
        let swap_rates = ladder.rejection_rates().iter().map(|rate| 1.0 - rate).collect();
        let peaks = self.replicas.jumps.as_ref().map_or(1, Jumps::peaks);
        vec![
            ("betas", ladder.betas.clone()),
            ("swap_rates", swap_rates),
            ("sweeps", vec![self.sweeps as f64]),
            ("peaks", vec![peaks as f64]),
        ]
    }
}
