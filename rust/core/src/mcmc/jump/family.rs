//! The log densities that a user's problem jumps between, and the user's own moves.

use std::sync::Arc;

use crate::Result;
use crate::random::Stream;
use crate::target::{DensityEvaluator, LogDensity};

/// The problem at one k.
#[derive(Clone)]
pub struct Member {
    pub density: Arc<dyn LogDensity>,
    /// The log prior probability of this k.
    pub log_prior: f64,
    /// For each number that the density records, its column in a draw, if it has one.
    pub columns: Vec<Option<usize>>,
}

impl Member {
    pub fn record(&self, evaluator: &mut dyn DensityEvaluator, position: &[f64], draw: &mut [f64]) -> Result<()> {
        let mut own = vec![0.0; self.columns.len()];
        evaluator.record(position, &mut own)?;
        for (column, value) in self.columns.iter().zip(own) {
            if let Some(column) = *column {
                draw[column] = value;
            }
        }
        Ok(())
    }
}

pub struct Proposed {
    /// The index of a member.
    pub member: usize,
    pub position: Vec<f64>,
    /// The density of the way back over that of the way there, times the Jacobian.
    pub log_ratio: f64,
}

pub trait Move: Send + Sync {
    fn propose(&self, member: usize, position: &[f64], random: &mut Stream) -> Result<Option<Proposed>>;
}
