//! A log density as kernels see it: at a temperature, with NaN turned into a counted rejection.

use std::sync::Arc;

use super::chain::Heart;
use crate::Result;
use crate::target::{DensityEvaluator, LogTerms};

/// A place and what is known there.
#[derive(Clone, Debug)]
pub struct Point {
    pub position: Vec<f64>,
    pub terms: LogTerms,
    pub gradient: Vec<f64>,
    /// The inverse temperature at which `gradient` holds, if it holds at all.
    pub gradient_at: Option<f64>,
}

impl Point {
    pub fn move_to(&mut self, position: &[f64], terms: LogTerms) {
        self.position.copy_from_slice(position);
        (self.terms, self.gradient_at) = (terms, None);
    }
}

/// Independent normals that stand in for the prior in tempering, with the rest of the density as the likelihood.
#[derive(Debug)]
pub struct Reference {
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub evaluations: u64,
    pub nans: u64,
    pub first_nan: Vec<f64>,
}

pub struct Target<'a> {
    pub evaluator: Box<dyn DensityEvaluator + 'a>,
    pub heart: &'a Heart<'a>,
    pub tally: &'a mut Tally,
    /// The inverse temperature.
    pub beta: f64,
    pub reference: Option<Arc<Reference>>,
}

impl Target<'_> {
    /// The tempered log density. NaN and +∞ become -∞, so every kernel rejects them.
    #[inline]
    pub fn log_density(&self, terms: LogTerms) -> f64 {
        let value = terms.prior + self.beta * terms.likelihood;
        if value < f64::INFINITY { value } else { f64::NEG_INFINITY }
    }

    pub fn evaluate(&mut self, position: &[f64]) -> Result<LogTerms> {
        if !self.admits(position)? {
            return Ok(OUTSIDE);
        }
        let terms = self.evaluator.log_terms(position)?;
        self.note_if_nan(position, terms);
        Ok(self.reference.as_ref().map_or(terms, |reference| reference.split(position, terms)))
    }

    /// Leaves NaN for the caller to note, since an integrator may yet take the step again.
    pub fn evaluate_with_gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<LogTerms> {
        if !self.admits(position)? {
            return Ok(OUTSIDE);
        }
        let Some(reference) = &self.reference else {
            return self.evaluator.log_terms_and_gradient(position, self.beta, gradient);
        };
        let terms = self.evaluator.log_terms_and_gradient(position, 1.0, gradient)?;
        for ((slope, z), scale) in gradient.iter_mut().zip(reference.standardise(position)).zip(&reference.scale) {
            *slope = self.beta * *slope - (1.0 - self.beta) * z / scale;
        }
        Ok(reference.split(position, terms))
    }

    pub fn refresh_gradient(&mut self, point: &mut Point) -> Result<()> {
        if point.gradient_at != Some(self.beta) {
            point.gradient.resize(point.position.len(), 0.0);
            point.terms = self.evaluate_with_gradient(&point.position, &mut point.gradient)?;
            point.gradient_at = Some(self.beta);
        }
        Ok(())
    }

    pub fn note_if_nan(&mut self, position: &[f64], terms: LogTerms) {
        let total = terms.prior + terms.likelihood;
        // Outside the prior's support, the likelihood need not be defined.
        if (total.is_nan() || total == f64::INFINITY) && terms.prior != f64::NEG_INFINITY && self.beta == 1.0 {
            self.tally.nans += 1;
            if self.tally.first_nan.is_empty() {
                self.tally.first_nan = position.to_vec();
            }
        }
    }

    /// Counts an evaluation, and says whether the position is finite. The user's function sees no other.
    #[inline]
    fn admits(&mut self, position: &[f64]) -> Result<bool> {
        self.heart.beat()?;
        self.tally.evaluations += 1;
        Ok(position.iter().fold(true, |all, x| all & x.is_finite()))
    }
}

const OUTSIDE: LogTerms = LogTerms { prior: f64::NEG_INFINITY, likelihood: 0.0 };

impl Reference {
    fn standardise(&self, position: &[f64]) -> impl Iterator<Item = f64> {
        position.iter().zip(&self.centre).zip(&self.scale).map(|((x, centre), scale)| (x - centre) / scale)
    }

    fn split(&self, position: &[f64], terms: LogTerms) -> LogTerms {
        let prior = -0.5 * self.standardise(position).map(|z| z * z).sum::<f64>();
        LogTerms { prior, likelihood: terms.prior + terms.likelihood - prior }
    }
}
