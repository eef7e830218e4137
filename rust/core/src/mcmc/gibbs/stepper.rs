//! Any kernel as one block of a Gibbs sweep, where its target changes between its steps.

use crate::Result;
use crate::mcmc::target::Tally;
use crate::mcmc::{Heart, Kernel, Method, Point, Target, Transition, Tuner};
use crate::random::Stream;
use crate::target::{DensityEvaluator, LogTerms};

pub struct Stepper {
    point: Point,
    /// Gives way to the kernel when it has finished.
    tuner: Option<Box<dyn Tuner>>,
    kernel: Option<Box<dyn Kernel>>,
    tally: Tally,
}

impl Stepper {
    pub fn new(method: &dyn Method, position: Vec<f64>, warm_up: Option<usize>) -> Self {
        let tuner = Some(method.tuner(position.len(), warm_up));
        let point =
            Point { position, terms: LogTerms { prior: 0.0, likelihood: 0.0 }, gradient: vec![], gradient_at: None };
        let mut stepper = Self { point, tuner, kernel: None, tally: Tally::default() };
        stepper.freeze_if_done();
        stepper
    }

    pub fn position(&mut self) -> &mut [f64] {
        &mut self.point.position
    }

    pub fn is_tuned(&self) -> bool {
        self.kernel.is_some()
    }

    /// A step on the conditional density as it now is, which is a step of tuning for as long as that lasts.
    pub fn step(
        &mut self,
        evaluator: Box<dyn DensityEvaluator + '_>,
        heart: &Heart,
        random: &mut Stream,
    ) -> Result<Transition> {
        let mut target = Target { evaluator, heart, tally: &mut self.tally, beta: 1.0, reference: None };
        (self.point.terms, self.point.gradient_at) = (target.evaluate(&self.point.position)?, None);
        let mut transition = Transition::default();
        if let Some(kernel) = &mut self.kernel {
            transition = kernel.step(&mut self.point, &mut target, random)?;
        } else if let Some(tuner) = &mut self.tuner {
            tuner.step(&mut self.point, &mut target, random)?;
        }
        transition.log_density = target.log_density(self.point.terms);
        drop(target);
        self.freeze_if_done();
        Ok(transition)
    }

    /// The proposals since tuning at which the density was NaN.
    pub fn nans(&self) -> u64 {
        self.tally.nans
    }

    fn freeze_if_done(&mut self) {
        if let Some(tuner) = self.tuner.take_if(|tuner| tuner.is_done()) {
            (self.kernel, self.tally) = (Some(tuner.freeze()), Tally::default());
        }
    }
}
