//! Shares a run's budget among its stages.

use super::Run;
use crate::integrate::Settings;
use crate::integrate::estimate::SobolEstimator;
use crate::integrate::train::Allowance;

/// Below this budget, training and pilots would cost more than they save.
const SMALLEST_TRAINED_BUDGET: u64 = 1000;

/// What a run with a tolerance prepares for, until a pilot says more.
pub const FIRST_PLAN: u64 = 1 << 15;

/// Strata spend a budget in this many iterations. Fewer would allow finer strata, but a weaker check of their errors.
pub const ITERATIONS: u64 = 5;

/// Ctrl-C loses the iteration in hand, so none is larger than this, or else than a quarter of those before it.
const LARGEST_ITERATION: u64 = 1 << 23;

impl Run {
    /// Doubling from here ends as near to the budget as can be.
    pub(super) fn first_nets(&self) -> (usize, u64) {
        let (scrambles, last_size) = SobolEstimator::layout(self.left());
        let first_size = match self.settings.tolerance {
            Some(_) => 1 << (self.planned / 8 / scrambles as u64).max(128).ilog2(),
            None => (last_size / 8).max(128),
        };
        (scrambles, first_size.min(last_size).min(1 << 16))
    }

    pub(super) fn iteration_evals(&self) -> u64 {
        let left = self.left();
        if let Some(evals) = self.settings.iteration_evals {
            return if left >= evals { evals } else { 0 };
        }
        let counted = self.estimate.as_ref().map_or(0, |estimate| estimate.evals);
        let wanted = match self.settings.tolerance {
            Some(_) => (counted / 2).max(self.planned.min(FIRST_PLAN) / 8).max(self.pilot_evals().min(self.spent)),
            None => (left + counted).div_ceil(ITERATIONS),
        };
        let evals = wanted.clamp(512, LARGEST_ITERATION.max(counted / 4)).next_multiple_of(2);
        if evals + evals / 2 > left { left } else { evals }
    }

    pub(super) fn pilot_evals(&self) -> u64 {
        match self.settings.iteration_evals {
            // What training left of its last iteration.
            Some(evals) => (evals - self.spent % evals) % evals,
            None => {
                let evals = (self.planned / 24).min((self.planned / 100).max(1 << 14)).min(self.left() / 8);
                1 << evals.clamp(1, 1 << 21).ilog2()
            }
        }
    }
}

/// What training may spend. `has_map` says that an earlier run's map was offered.
pub fn allowance(settings: &Settings, planned: u64, has_map: bool) -> Allowance {
    let trains = settings.method.has_map() && settings.rate > 0.0 && settings.budget >= SMALLEST_TRAINED_BUDGET;
    let to_search = if trains { settings.budget / 2 } else { 0 };
    match settings.iteration_evals {
        None => Allowance { to_search, to_polish: to_search.min(planned / 6), per_step: u64::MAX },
        // Training takes whole iterations, and only one to confirm a map that it is given. The end of the last is
        // left for the hypercubes.
        Some(evals) => {
            let (to_search, iterations) =
                (to_search - to_search % evals, if has_map { 1 } else { (planned / evals / 5).max(1) });
            Allowance { to_search, to_polish: to_search.min(iterations * evals - evals / 4), per_step: evals }
        }
    }
}
