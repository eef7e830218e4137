//! What is to be integrated, and over what.

use std::sync::Arc;

use super::Domain;
use crate::math::{LANES, Lanes};
use crate::random::MAX_SOBOL_DIMENSION;
use crate::target::{Cost, PointFunction};
use crate::{Result, refuse};

pub const MAX_DIMENSION: usize = MAX_SOBOL_DIMENSION;

/// The most outputs and histogram bins together, and the most whose covariance is kept.
pub const MAX_SLOTS: usize = 100_000;
pub const MAX_CORRELATED_SLOTS: usize = 2_500;

#[derive(Clone)]
pub struct Problem {
    pub integrand: Arc<dyn PointFunction>,
    pub domain: Domain,
    pub histograms: Vec<Histogram>,
    /// For each output, the other part of the same complex number, or itself.
    pub partners: Vec<usize>,
}

/// The integral of the first output over each bin of an observable.
#[derive(Clone)]
pub struct Histogram {
    pub observable: Arc<dyn PointFunction>,
    pub edges: Vec<f64>,
}

impl Problem {
    pub fn dimension(&self) -> usize {
        self.domain.dimension()
    }

    pub fn outputs(&self) -> usize {
        self.integrand.outputs()
    }

    /// How many numbers are estimated: the outputs, and then the bins of each histogram.
    pub fn slots(&self) -> usize {
        self.outputs() + self.histograms.iter().map(Histogram::bins).sum::<usize>()
    }

    /// The cost of a point, from all the functions that it passes through.
    pub fn cost(&self) -> Cost {
        self.functions().map(|function| function.cost()).fold(Cost::Compiled { instructions: 0 }, |total, cost| match (
            total, cost,
        ) {
            (Cost::Compiled { instructions }, Cost::Compiled { instructions: more }) => {
                Cost::Compiled { instructions: instructions + more }
            }
            (Cost::Callback { .. }, _) | (Cost::Native, Cost::Compiled { .. }) => total,
            _ => cost,
        })
    }

    pub fn check(&self) -> Result<()> {
        if !(1..=MAX_DIMENSION).contains(&self.dimension()) {
            refuse!("An integral has from 1 to {MAX_DIMENSION} dimensions, not {}.", self.dimension());
        }
        if self.histograms.iter().any(|histogram| histogram.edges.len() < 2 || histogram.observable.outputs() != 1) {
            refuse!("A histogram needs an observable with one value, and at least one bin.");
        }
        if self.outputs() == 0 || self.slots() > MAX_SLOTS {
            refuse!("An integral has from 1 to {MAX_SLOTS} outputs and bins, not {}.", self.slots());
        }
        let fits = self.functions().all(|function| function.inputs() == self.dimension())
            && self.domain.functions().all(|function| function.outputs() == 2)
            && self.partners.len() == self.outputs()
            && self.partners.iter().all(|&partner| partner < self.outputs());
        if !fits {
            refuse!("The parts of this integral do not fit together.");
        }
        Ok(())
    }

    fn functions(&self) -> impl Iterator<Item = &Arc<dyn PointFunction>> {
        let observables = self.histograms.iter().map(|histogram| &histogram.observable);
        [&self.integrand].into_iter().chain(self.domain.functions()).chain(observables)
    }
}

impl Histogram {
    pub fn bins(&self) -> usize {
        self.edges.len() - 1
    }

    /// Adds each weight to its own lane of its bin. As in NumPy, the last bin alone includes its upper edge.
    #[inline(always)]
    pub fn fill(&self, observed: &Lanes, weights: &Lanes, bins: &mut [Lanes]) {
        let (low, high, last) = (self.edges[0], self.edges[self.bins()], self.bins() - 1);
        let bins_per_unit = self.bins() as f64 / (high - low);
        for lane in 0..LANES {
            let value = observed[lane];
            if low <= value && value <= high {
                // A guess that is right for equal bins saves the search.
                let mut bin = (((value - low) * bins_per_unit) as usize).min(last);
                if value < self.edges[bin] || value >= self.edges[bin + 1] {
                    bin = (self.edges.partition_point(|&edge| edge <= value) - 1).min(last);
                }
                bins[bin][lane] += weights[lane];
            }
        }
    }
}
