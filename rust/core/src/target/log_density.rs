//! A log density on unconstrained real coordinates, which is all that most samplers need of a model.

use super::Cost;
use crate::Result;

/// The two parts of a log density. Tempering scales only the likelihood.
///
/// Either may be -∞, which is legal, or NaN, which a sampler rejects and counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogTerms {
    /// Includes the Jacobians of the supports.
    pub prior: f64,
    pub likelihood: f64,
}

pub trait LogDensity: Send + Sync {
    /// The number of unconstrained coordinates.
    fn dimension(&self) -> usize;

    /// The length of one recorded draw: the parameters on their own scales, and then the derived quantities.
    fn recorded(&self) -> usize;

    fn has_gradient(&self) -> bool;

    fn cost(&self) -> Cost;

    /// Scratch space for one chain. What it returns depends on its arguments alone, never on earlier calls.
    fn evaluator(&self) -> Box<dyn DensityEvaluator + '_>;
}

pub trait DensityEvaluator: Send {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms>;

    /// Also writes the gradient of `prior + beta * likelihood`.
    fn log_terms_and_gradient(&mut self, position: &[f64], beta: f64, gradient: &mut [f64]) -> Result<LogTerms>;

    /// Writes the draw that is recorded for this position.
    fn record(&mut self, position: &[f64], draw: &mut [f64]) -> Result<()>;
}
