//! Kernels that need no gradient, and the warm-up that they share.
//!
//! Slices find the posterior and its scales, since they need no step size. Then the kernel itself takes over, and
//! learns from its own draws the posterior's shape and how many of its steps should make a draw.

mod ensemble;
mod frame;
mod metropolis;
mod slice;

use std::sync::Arc;

use ensemble::Ensemble;
pub(super) use frame::Frame;
pub use metropolis::Proposal;
pub(super) use metropolis::decide;
use metropolis::{Hastings, RandomWalk};
use nalgebra::DMatrix;
use slice::{Slice, WIDTH};

use super::chain::{Report, Transition};
use super::diagnostics::Chains;
use super::kernel::{Kernel, Method, Tuner};
use super::schedule::{Schedule, Stage};
use super::target::{Point, Target};
use super::window::Window;
use crate::Result;
use crate::random::Stream;

/// The autocorrelation time, in draws, that the number of steps to a draw aims at.
const AIM: f64 = 2.0;

#[derive(Clone)]
pub enum Family {
    RandomWalk,
    Hastings(Arc<dyn Proposal>),
    Slice,
    Ensemble,
}

#[derive(Clone)]
pub struct GradientFree {
    pub family: Family,
    /// The steps to a draw, if warm-up is not to choose.
    pub steps: Option<usize>,
}

/// What a window of warm-up found.
struct Lesson<'a> {
    frame: &'a Frame,
    centre: &'a [f64],
    /// The window's draws less the centre, a row for each.
    members: &'a DMatrix<f64>,
}

/// A kernel that this warm-up can teach.
trait Move: Kernel {
    /// The number to begin with, and the most.
    fn steps_per_draw(&self) -> (usize, usize);

    /// Hears of each step of warm-up.
    fn tune(&mut self, _acceptance: f64, _from: &[f64], _to: &[f64]) {}

    fn learn(&mut self, lesson: &Lesson);

    /// Takes up the step sizes that tuning has settled on.
    fn settle(&mut self) {}
}

/// Several steps as one.
struct Repeated {
    kernel: Box<dyn Move>,
    steps: usize,
    log_volume: f64,
}

struct FreeTuner {
    method: GradientFree,
    schedule: Schedule,
    /// Leads the approach, and holds the frame throughout.
    scout: Slice,
    repeated: Repeated,
    positions: Window,
    lessons: usize,
    before: Vec<f64>,
}

impl GradientFree {
    fn kernel(&self, frame: &Frame) -> Repeated {
        let kernel: Box<dyn Move> = match &self.family {
            Family::RandomWalk => Box::new(RandomWalk::new(frame.clone())),
            Family::Slice => Box::new(Slice::new(frame.clone())),
            Family::Ensemble => Box::new(Ensemble::new(frame.clone())),
            Family::Hastings(proposal) => {
                Box::new(Hastings { proposal: proposal.clone(), proposed: vec![0.0; frame.dimension()] })
            }
        };
        Repeated { steps: self.steps.unwrap_or(kernel.steps_per_draw().0), kernel, log_volume: frame.log_volume }
    }
}

impl Method for GradientFree {
    fn tuner(&self, dimension: usize, length: Option<usize>) -> Box<dyn Tuner> {
        let frame = Frame::unit(dimension);
        // Measuring the curvature costs as much as `dimension / 5` sweeps.
        let schedule = Schedule::new(dimension, length, 4 + dimension / 4, 40 + 2 * dimension);
        let (repeated, positions) = (self.kernel(&frame), Window::new(dimension, schedule.window));
        Box::new(FreeTuner {
            method: self.clone(),
            schedule,
            scout: Slice::new(frame),
            repeated,
            positions,
            lessons: 0,
            before: vec![],
        })
    }

    fn allows_any_point(&self) -> bool {
        !matches!(self.family, Family::Hastings(_))
    }
}

impl FreeTuner {
    fn is_scouting(&self) -> bool {
        self.schedule.stage == Stage::Approach && self.method.allows_any_point()
    }

    fn end_scouting_window(&mut self, point: &Point, target: &mut Target) -> Result<()> {
        self.schedule.next_window(false);
        let is_last = !self.is_scouting();
        let Slice { frame, widths, .. } = &mut self.scout;
        // Widths are noisy, so at the end they overrule the curvature only where they plainly differ.
        let factor = |width: &f64| if is_last && (0.5..2.0).contains(&(width / WIDTH)) { 1.0 } else { width / WIDTH };
        frame.stretch(widths.iter().map(factor));
        widths.fill(WIDTH);
        if is_last {
            self.repeated = self.method.kernel(frame);
        } else if let Some(curvature) = frame.follow_curvature(point, target)? {
            widths.fill(WIDTH * curvature.sqrt().max(1.0));
        }
        Ok(())
    }

    /// The steps between the positions that a window keeps. Several to a draw show whether fewer steps would do.
    fn steps_per_row(&self) -> usize {
        self.repeated.steps.div_ceil(4)
    }

    fn open_window(&mut self) {
        let rows = self.schedule.window * (self.repeated.steps / self.steps_per_row());
        self.positions = Window::new(self.scout.frame.dimension(), rows);
    }

    fn end_learning_window(&mut self) {
        let (members, centre) = self.positions.centred();
        let (count, dimension) = members.shape();
        let frame = &mut self.scout.frame;
        let mut slowest = f64::INFINITY;
        if count >= 10 && self.schedule.stage != Stage::Approach {
            let mut whitened = frame.whiten(&members);
            let columns = whitened.as_mut_slice().chunks_exact_mut(count);
            // A chain that never moved has an undefined size, and counts as one draw.
            let times: Vec<f64> =
                columns.map(|z| count as f64 / Chains::new(z, count).effective_size().max(1.0)).collect();
            let typical = times.iter().sum::<f64>() / dimension as f64;
            // The greatest of many noisy times overstates the slowest.
            slowest = (typical * times.iter().fold(0.0, |most: f64, &time| most.max(time))).sqrt();
            let Repeated { kernel, steps, log_volume } = &mut self.repeated;
            if self.schedule.stage == Stage::Learn {
                frame.follow_draws(&whitened, count as f64 / typical.max(1.0));
                kernel.learn(&Lesson { frame, centre: &centre, members: &members });
                *log_volume = frame.log_volume;
            }
            let wanted = *steps as f64 * (slowest * self.schedule.window as f64 / count as f64 / AIM).min(4.0);
            *steps = self.method.steps.unwrap_or((wanted.ceil() as usize).clamp(1, kernel.steps_per_draw().1));
        }
        // The ensemble weighs its moves in the window after the one that gathers it.
        let is_ample = count as f64 / slowest > 40.0 + 4.0 * dimension as f64 && self.lessons > 0;
        self.lessons += usize::from(self.schedule.stage == Stage::Learn);
        self.schedule.next_window(is_ample || self.schedule.window >= 400 + 8 * dimension);
    }
}

impl Tuner for FreeTuner {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        let is_scouting = self.is_scouting();
        if is_scouting {
            self.scout.step(point, target, random)?;
            self.scout.follow_brackets();
        } else {
            for step in 1..=self.repeated.steps {
                self.before.clone_from(&point.position);
                let transition = self.repeated.kernel.step(point, target, random)?;
                self.repeated.kernel.tune(transition.acceptance(), &self.before, &point.position);
                if step % self.steps_per_row() == 0 {
                    self.positions.push(&point.position);
                }
            }
        }
        if !self.schedule.count(target.log_density(point.terms)) {
            return Ok(());
        }
        if is_scouting {
            self.end_scouting_window(point, target)?;
        } else {
            self.end_learning_window();
        }
        self.open_window();
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.schedule.stage == Stage::Done
    }

    fn freeze(mut self: Box<Self>) -> Box<dyn Kernel> {
        self.repeated.kernel.settle();
        Box::new(self.repeated)
    }
}

impl Kernel for Repeated {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        let mut all = Transition::default();
        for _ in 0..self.steps {
            all.append(self.kernel.step(point, target, random)?);
        }
        Ok(all)
    }

    fn report(&self) -> Report {
        let mut report = self.kernel.report();
        report.extend([("steps", vec![self.steps as f64]), ("log_volume", vec![self.log_volume])]);
        report
    }
}
