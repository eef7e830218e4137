//! Hamiltonian Monte Carlo for densities with gradients, and its warm-up.

mod fit;
mod integrator;
mod metric;
mod tree;

pub use fit::Shape;
use fit::{Evidence, first_metric, fit_metric, widest};
use metric::Metric;
use tree::NutsKernel;

use super::chain::Transition;
use super::kernel::{Kernel, Method, Tuner};
use super::schedule::{Schedule, Stage};
use super::step_size::StepSize;
use super::target::{Point, Target};
use super::window::Window;
use crate::Result;
use crate::random::Stream;

/// Three such steps just make a U-turn on a unit normal. Longer ones would be no fewer.
const LONGEST_STEP: f64 = 1.15;

/// Beyond this, a wide coordinate is more likely to have heavy tails than to need long trajectories.
const WIDEST: f64 = 5.0;

const MOST_FORCED_DEPTH: usize = 6;

/// While the metric is poor, learning it again soon gains more than long trajectories do.
const APPROACH_DEPTH: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Nuts {
    pub shape: Shape,
    /// By default, it rises as the posterior is found to be less normal.
    pub target_acceptance: Option<f64>,
    pub max_depth: usize,
    pub max_halvings: u32,
}

struct NutsTuner {
    settings: Nuts,
    kernel: NutsKernel,
    schedule: Schedule,
    step_size: StepSize,
    has_started: bool,
    /// Whether to look for every correlation, and not only for the strongest few, whatever that costs.
    fits_all: bool,
    widest: f64,
    positions: Window,
    gradients: Window,
    /// The steps of the window in hand.
    steps: Transition,
}

impl Method for Nuts {
    fn tuner(&self, dimension: usize, length: Option<usize>) -> Box<dyn Tuner> {
        // With few dimensions, the first long window holds enough draws to fit them all.
        let schedule = Schedule::new(dimension, length, 6, if dimension <= 100 { 50.max(2 * dimension) } else { 50 });
        Box::new(NutsTuner {
            settings: *self,
            kernel: NutsKernel::new(Metric::diagonal(vec![1.0; dimension]), self.max_depth, self.max_halvings),
            step_size: StepSize::new(0.25, self.target_acceptance.unwrap_or(0.8), LONGEST_STEP),
            has_started: false,
            widest: 0.0,
            fits_all: dimension <= 100 || self.shape == Shape::Dense,
            positions: Window::new(dimension, schedule.window),
            gradients: Window::new(dimension, schedule.window),
            steps: Transition::default(),
            schedule,
        })
    }
}

impl NutsTuner {
    /// Shrinks the step from the longest until one leapfrog is likely to be accepted.
    fn find_step_size(&mut self, point: &Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        let mut size = LONGEST_STEP;
        for _ in 0..100 {
            self.kernel.set_step(size);
            match self.kernel.trial(point, target, random)? {
                error if error < 0.5 => break,
                error => size *= if error > 1e3 { 0.25 } else { 0.6 },
            }
        }
        self.step_size.restart(size);
        Ok(())
    }

    fn end_window(&mut self, point: &Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        let (dimension, window, stage) = (point.position.len(), self.schedule.window, self.schedule.stage);
        let steps = std::mem::take(&mut self.steps);
        let leapfrogs = steps.proposals as f64 / window as f64;
        if stage != Stage::Polish {
            self.fits_all |= stage == Stage::Learn && leapfrogs > if dimension <= 600 { 24.0 } else { 48.0 };
            let evidence = Evidence {
                positions: &self.positions,
                gradients: &self.gradients,
                met_walls: stage == Stage::Learn && steps.walls * 10 > window as u64,
                most_rows: if self.fits_all { if dimension <= 600 { 1400 } else { 200 } } else { 24 },
            };
            if let Some(metric) = fit_metric(&evidence, self.settings.shape, &self.kernel.integrator.metric) {
                self.kernel.integrator.metric = metric;
            }
            if stage == Stage::Learn {
                self.widest = widest(&evidence, &self.kernel.integrator.metric).min(WIDEST);
                // A curved posterior has stiff places, which a step that suits the rest would seldom enter or leave.
                let suitable = 0.8 + 0.15 * ((self.widest - 1.1) / 0.6).clamp(0.0, 1.0).sqrt();
                self.step_size.target = self.settings.target_acceptance.unwrap_or(suitable);
            }
        }
        // The longer the trajectories, the more there is to gain, and the less a short window can be trusted.
        let is_nearly_normal =
            self.step_size.settled() > 0.6 && leapfrogs < 8.0 && self.widest < if window < 100 { 1.2 } else { 1.5 };
        let needed = match leapfrogs {
            ..24.0 => 200,
            ..64.0 => (2 * dimension).clamp(200, 800),
            _ => (2 * dimension).clamp(400, 800),
        };
        self.schedule.next_window(is_nearly_normal || window >= needed);
        self.positions = Window::new(dimension, self.schedule.window);
        self.gradients = self.positions.clone();
        self.set_stage();
        match (stage, self.schedule.stage) {
            (_, Stage::Done) => {}
            (Stage::Learn, Stage::Learn | Stage::Polish) => self.step_size.restart(self.step_size.settled()),
            _ => self.find_step_size(point, target, random)?,
        }
        Ok(())
    }

    fn set_stage(&mut self) {
        let most = match self.schedule.stage {
            Stage::Approach => APPROACH_DEPTH + self.schedule.window / 20,
            Stage::Learn => APPROACH_DEPTH + 2 + self.schedule.window / 100,
            Stage::Polish | Stage::Done => usize::MAX,
        };
        self.kernel.max_depth = self.settings.max_depth.min(most);
        self.kernel.is_falling = self.schedule.stage == Stage::Approach;
    }
}

impl Tuner for NutsTuner {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        if !self.has_started {
            target.refresh_gradient(point)?;
            self.kernel.integrator.metric = first_metric(&point.gradient);
            self.set_stage();
            self.find_step_size(point, target, random)?;
            self.has_started = true;
        }
        self.kernel.set_step(self.step_size.current());
        let transition = self.kernel.step(point, target, random)?;
        self.step_size.learn(transition.acceptance());
        self.steps.append(transition);
        self.positions.push(&point.position);
        self.gradients.push(&point.gradient);
        if self.schedule.count(target.log_density(point.terms)) {
            self.end_window(point, target, random)?;
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.schedule.stage == Stage::Done
    }

    fn freeze(mut self: Box<Self>) -> Box<dyn Kernel> {
        self.set_stage();
        self.kernel.set_step(self.step_size.settled());
        // Half a period in the widest coordinate takes the time π times its width.
        let steps = 2.7 * self.widest / self.step_size.settled();
        self.kernel.min_depth =
            ((steps + 1.0).log2().ceil() as usize).min(MOST_FORCED_DEPTH).min(self.kernel.max_depth);
        Box::new(self.kernel)
    }
}
