//! Monte Carlo integration. `docs/architecture.md` gives the reasons for its design.

mod checks;
mod domain;
mod estimate;
mod events;
mod map;
mod nets;
mod problem;
mod run;
mod settings;
mod sweep;
mod train;

pub use checks::{Agreement, Doubt};
pub use domain::{Domain, Range};
pub use estimate::{Cube, Estimate, Grid, GridSettings};
pub use events::{Events, unweighted_events, weighted_events};
pub use map::{Axis, Map};
pub use problem::{Histogram, MAX_DIMENSION, Problem};
pub use run::Run;
pub use settings::{Method, Settings, Tolerance};

/// One line of the iteration table.
#[derive(Clone, Debug)]
pub struct Row {
    /// "training", "pilot" or "estimate". Only the last kind counts towards the answer.
    pub stage: &'static str,
    pub method: &'static str,
    pub evals: u64,
    pub own: Values,
    /// The answer as it stood after this iteration, if it counts.
    pub average: Option<Values>,
    pub agreement: Option<Agreement>,
    /// How far each output lies from the counted iterations before this one, in standard deviations.
    pulls: Vec<f64>,
}

/// For each output.
#[derive(Clone, Debug)]
pub struct Values {
    pub mean: Vec<f64>,
    pub sdev: Vec<f64>,
}

impl Values {
    fn of(estimate: &Estimate) -> Self {
        Self::of_slots(estimate, estimate.weights.len())
    }

    pub fn of_slots(estimate: &Estimate, slots: usize) -> Self {
        let (mean, sdev) = (0..slots).map(|slot| (estimate.mean(slot), estimate.sdev(slot))).unzip();
        Self { mean, sdev }
    }
}
