//! The heaviest points that training has met. A map that would give one of them a huge weight has lost a peak.

use super::sample::Sample;
use crate::integrate::Map;

/// How many a sample leaves, over all its targets.
const PER_SAMPLE: usize = 32;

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
    /// The heaviest point of each of the heaviest blocks.
    pub fn collect(sample: &Sample, map: &Map) -> Vec<Self> {
        let mut witnesses = vec![];
        for (target, weights) in sample.weights.iter().enumerate() {
            let mut blocks: Vec<(f64, usize)> = weights.iter().map(|block| block.largest()).zip(0..).collect();
            let kept = (PER_SAMPLE / sample.weights.len()).clamp(1, blocks.len());
            blocks.select_nth_unstable_by(kept - 1, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            for &(weight, block) in blocks[..kept].iter().filter(|(weight, _)| *weight > 0.0) {
                let lane = weights[block].iter().position(|&other| other == weight).unwrap_or(0);
                let (value, mass) = (weight / sample.jacobians[block][lane], weight / sample.evals() as f64);
                witnesses.push(Self { point: sample.point(map, block, lane), target, value, mass });
            }
        }
        witnesses
    }

    pub fn weight_under(&self, map: &Map) -> f64 {
        self.value * map.jacobian_at(&self.point)
    }
}
