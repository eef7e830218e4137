//! The heaviest points that training has met. A map that would give one of them a huge weight has lost a peak.

use super::sample::Sample;
use crate::integrate::Map;
use crate::math::{Isa, LANES, Lanes, at_least};

/// How many of each kind a sample leaves, over all its targets.
const PER_SAMPLE: usize = 16;

#[derive(Clone, Debug)]
pub struct Witness {
    /// In the unit cube.
    pub point: Vec<f64>,
    pub target: usize,
    /// The integrand's magnitude on the unit cube.
    pub value: f64,
    /// What the point added to the integral, as its own sample estimated it.
    pub mass: f64,
}

impl Witness {
    /// The points of the greatest weight and those of the greatest value, at most one of each from a block.
    pub fn collect(sample: &Sample, map: &Map) -> Vec<Self> {
        let mut witnesses = vec![];
        for (target, weights) in sample.weights.iter().enumerate() {
            let value =
                |block: usize, lane: usize| weights[block][lane] / sample.jacobians[block][lane].max(f64::MIN_POSITIVE);
            let count = (PER_SAMPLE / sample.weights.len()).max(1);
            let mut places = greatest(weights.len(), count, |block, lane| weights[block][lane]);
            places.extend(greatest(weights.len(), count, value));
            places.sort_unstable();
            places.dedup();
            witnesses.extend(places.into_iter().map(|(block, lane)| Self {
                point: sample.point(map, block, lane),
                target,
                value: value(block, lane),
                mass: weights[block][lane] / sample.evals() as f64,
            }));
        }
        witnesses
    }

    pub fn weight_under(&self, map: &Map) -> f64 {
        self.value * map.jacobian_at(&self.point)
    }
}

/// The block and lane of the greatest measure in each of the `count` greatest blocks, where that is not zero.
fn greatest(blocks: usize, count: usize, measure: impl Fn(usize, usize) -> f64) -> Vec<(usize, usize)> {
    let mut tops = vec![(0.0, 0); blocks];
    Isa::active().run(
        #[inline(always)]
        |_| {
            for (block, top) in tops.iter_mut().enumerate() {
                *top = (Lanes::reduce::<LANES>(|lane| measure(block, lane), at_least), block);
            }
        },
    );
    tops.select_nth_unstable_by(count.min(blocks) - 1, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    let place = |&(top, block): &(f64, usize)| {
        Some((block, (0..LANES).find(|&lane| top > 0.0 && measure(block, lane) == top)?))
    };
    tops.iter().take(count).filter_map(place).collect()
}
