//! Estimation through a frozen map. Iterations are combined with weights that are fixed before they are drawn,
//! never by their own variances, so the estimate has no bias.

mod covariance;
mod grid;
mod sobol;
mod strata;
mod weights;

pub use covariance::Covariance;
pub use grid::{Cube, Grid, GridSettings};
pub use sobol::SobolEstimator;
pub use strata::StrataEstimator;
pub use weights::{Weights, pareto_shape};

use super::Problem;
use super::sweep::Evaluated;
use crate::math::{LANES, Lanes};
use weights::SharedFloor;

/// What one iteration gave.
pub struct Iteration {
    /// From its own points.
    pub own: Estimate,
    /// From all the iterations so far.
    pub total: Estimate,
    /// For each output, how far it lies from the earlier iterations. These are independent standard normal numbers if
    /// the errors are right. The first iteration has none.
    pub pulls: Vec<f64>,
}

/// Sums over weighted points, which become an estimate when divided by `norm`.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub evals: u64,
    pub norm: f64,
    /// For each slot.
    pub sums: Vec<f64>,
    pub covariance: Covariance,
    /// For each output.
    pub weights: Vec<Weights>,
    /// For each output, an error for what no point has met. Only a final estimate has these.
    pub unseen: Vec<f64>,
}

impl Estimate {
    pub fn mean(&self, slot: usize) -> f64 {
        self.sums[slot] / self.norm
    }

    /// Never less than the rounding error of the sum.
    pub fn sdev(&self, slot: usize) -> f64 {
        let size = self.weights.get(slot).map_or(self.sums[slot].abs(), |weights| weights.total);
        let rounding = size * f64::EPSILON * (8.0 + self.evals as f64 / 65536.0);
        let seen = self.covariance.sdev(slot).max(rounding) / self.norm;
        self.unseen.get(slot).map_or(seen, |unseen| seen.hypot(*unseen))
    }

    /// Widens the errors for the part of the integral that lies in rarer points than any that were drawn: `share` of
    /// it near singular limits, and what the tail of the weights suggests. Such a run tends to be low, with a low error.
    pub fn allow_for_unseen(&mut self, share: f64, has_poles: bool) {
        let of_output = |(output, weights): (usize, &Weights)| {
            let tail = weights.tail();
            let shape = pareto_shape(&tail).max(pareto_shape(&tail[..tail.len().min(24)])).min(0.65);
            // A Pareto tail of shape k holds k / (1 - k) times its largest weight beyond that weight.
            let largest =
                tail.last().map_or(0.0, |last| tail[0].max(last * (tail.len() as f64).powf(shape))) / self.norm;
            let beyond = if shape > 0.3 { largest.min(1.5 * self.sdev(output)) * shape / (1.0 - shape) } else { 0.0 };
            // The bin of a pole keeps such a tail, of shape near 1/2, though its weights are too small to show it.
            beyond.max(if has_poles { 0.8 * self.sdev(output) } else { 0.0 }).hypot(share * self.size(output))
        };
        self.unseen = self.weights.iter().enumerate().map(of_output).collect();
    }

    /// The integral of an output's magnitude.
    pub fn size(&self, output: usize) -> f64 {
        self.weights[output].total / self.norm
    }

    /// Takes in independent points, each with `factor` times its weight.
    fn add(&mut self, other: &Self, factor: f64) {
        self.evals += other.evals;
        self.norm += factor * other.norm;
        self.sums.resize(other.sums.len(), 0.0);
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += factor * more);
        self.covariance.add(&other.covariance, factor);
        merge_weights(&mut self.weights, &other.weights, factor);
    }
}

fn merge_weights(weights: &mut Vec<Weights>, others: &[Weights], factor: f64) {
    weights.resize_with(others.len(), Weights::default);
    weights.iter_mut().zip(others).for_each(|(weights, other)| weights.merge(other, factor));
}

/// One chunk's running sums: of each slot lane by lane, and of each output's weights.
struct Tally {
    sums: Vec<Lanes>,
    weights: Vec<Weights>,
}

/// Starts the tallies of one stage.
struct Tallies<'a> {
    problem: &'a Problem,
    floors: Vec<SharedFloor>,
}

impl<'a> Tallies<'a> {
    fn new(problem: &'a Problem) -> Self {
        Self { problem, floors: (0..problem.outputs()).map(|_| SharedFloor::default()).collect() }
    }

    fn start(&self) -> Tally {
        Tally {
            sums: vec![Lanes::ZERO; self.problem.slots()],
            weights: self.floors.iter().map(Weights::above).collect(),
        }
    }

    #[inline(always)]
    fn add(&self, tally: &mut Tally, block: &Evaluated) {
        let (sums, mut bins) = tally.sums.split_at_mut(block.weighted.len());
        for (output, (sums, weighted)) in sums.iter_mut().zip(block.weighted).enumerate() {
            for lane in 0..LANES {
                sums[lane] += weighted[lane];
            }
            tally.weights[output].add(weighted, block.largest[output]);
        }
        for (histogram, observed) in self.problem.histograms.iter().zip(block.observed) {
            histogram.fill(observed, &block.weighted[0], bins);
            bins = &mut bins[histogram.bins()..];
        }
    }

    fn raise_floors(&self, merged: &[Weights]) {
        merged.iter().zip(&self.floors).for_each(|(weights, floor)| weights.share_floor(floor));
    }
}
