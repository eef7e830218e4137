//! What a sample teaches, over all the targets that it saw, and the map that follows from it.

use super::anneal::Tempered;
use super::refine::{Request, refine};
use super::sample::{Sample, target_of};
use super::singular::Singularity;
use super::witness::Witness;
use crate::Result;
use crate::integrate::sweep::threads_for;
use crate::integrate::{Map, Problem};
use crate::math::{LANES, Lanes};
use crate::runtime::{Pulse, Runtime};

/// A witness is neglected if, drawn once, it would be this share of a sample's weight.
const NEGLECTED_SHARE: f64 = 0.03;

/// The most points that go to neglected witnesses.
const MOST_CLAIMED: f64 = 0.3;

pub struct Lesson {
    /// The sum of the targets' tempered weights, each with a total of 1.
    weights: Vec<Lanes>,
    /// For each target: the power of |f| that the next map follows, and the integral of |f|.
    pub powers: Vec<f64>,
    pub sizes: Vec<f64>,
    /// The fewest points that count for any target: as it is, as it was tempered, and at its old power.
    pub plain_effective: f64,
    pub effective: f64,
    pub old_effective: f64,
    /// Whether some power rose by much and is still below 1. Heavy points are then to be expected.
    pub is_rising: bool,
    /// The points to which the sample's map gives too little, each with the share that it should get.
    pub neglected: Vec<(Vec<f64>, f64)>,
}

impl Lesson {
    /// Tempers each target until `wanted` points count.
    pub fn new(sample: &Sample, old_powers: &[f64], wanted: f64) -> Self {
        let (mut weights, mut powers, mut sizes) = (vec![], old_powers.to_vec(), vec![0.0; old_powers.len()]);
        for (output, moments) in sample.moments.iter().enumerate() {
            sizes[target_of(output, sample.moments.len())] += moments.size / sample.evals() as f64;
        }
        let most = if sizes.iter().any(|&size| size > 0.0) { sample.evals() as f64 } else { 0.0 };
        let (mut plain_effective, mut effective, mut old_effective, mut is_rising) = (most, most, most, false);
        for (target, raw) in sample.weights.iter().enumerate().filter(|(target, _)| sizes[*target] > 0.0) {
            let mut tempered = Tempered::plain(raw);
            plain_effective = plain_effective.min(tempered.effective);
            if tempered.effective < wanted {
                old_effective = old_effective.min(tempered.anneal(raw, &sample.jacobians, old_powers[target], wanted));
            }
            is_rising |= tempered.power < 1.0 && tempered.power > 1.2 * old_powers[target];
            (effective, powers[target]) = (effective.min(tempered.effective), tempered.power);
            weights.resize(raw.len(), Lanes::ZERO);
            for (sums, block) in weights.iter_mut().zip(&tempered.weights) {
                (0..LANES).for_each(|lane| sums[lane] += block[lane] * (1.0 / tempered.total));
            }
        }
        Self { weights, powers, sizes, plain_effective, effective, old_effective, is_rising, neglected: vec![] }
    }

    pub fn hear(&mut self, witnesses: &[Witness], map: &Map, evals: u64) {
        let share =
            |witness: &Witness| (witness.weight_under(map) / self.sizes[witness.target] / evals as f64).min(1.0);
        let neglected =
            witnesses.iter().map(|witness| (witness, share(witness))).filter(|(_, share)| *share > NEGLECTED_SHARE);
        self.neglected = neglected.map(|(witness, share)| (witness.point.clone(), share)).collect();
        let total: f64 = self.neglected.iter().map(|(_, share)| share).sum();
        self.neglected.iter_mut().for_each(|(_, share)| *share *= (MOST_CLAIMED / total).min(1.0));
    }

    /// The share of the points that have at least a quarter of the mean weight.
    pub fn bulk(&self, evals: u64) -> f64 {
        let quarter = 0.25 * self.sizes.iter().filter(|size| **size > 0.0).count() as f64 / evals as f64;
        let in_block = |block: &Lanes| block.iter().filter(|&&weight| weight > quarter).count();
        self.weights.iter().map(in_block).sum::<usize>() as f64 / evals as f64
    }

    /// The next map of the marginals. `maps` are the last one, and that through which the sample was drawn.
    /// `rate` is the part of the step to take.
    pub fn marginals(
        &self,
        problem: &Problem,
        runtime: &Runtime,
        sample: &Sample,
        maps: [&Map; 2],
        rate: f64,
    ) -> Result<(Map, Vec<Singularity>)> {
        let (evals, dimension) = (sample.evals() as f64, problem.dimension() as f64);
        let bins = (sample.evals() as usize / 16).clamp(64, 1024);
        // The distance between points, within which a lone heavy point stands for all that is unknown.
        let reach = evals.powf(-1.0 / dimension);
        // Weights that stay uneven show that the integrand is no product. Its marginals are then too narrow: along a
        // tilted ridge, they fall faster together than the integrand does. Sobol points always like a little more width.
        let is_annealed = self.effective == self.plain_effective && dimension > 1.0;
        let unevenness = if is_annealed { (1.0 - self.effective / evals).max(0.3) } else { 0.0 };
        let refine_axis = |_: &mut (), index: u64, pulse: &Pulse| {
            let (index, [old, drawn]) = (index as usize, maps.map(|map| &map.axes[index as usize]));
            let axis = &old.resampled(old.bins().next_power_of_two().max(bins));
            let mut halves = sample.histograms(index, &self.weights, axis.bins());
            if drawn != old {
                halves = halves.map(|half| drawn.masses_in(axis, &half));
            }
            let claim = |(point, share): &(Vec<f64>, f64)| {
                let centre = axis.invert(point[index]).0;
                ((centre - reach).max(0.0)..(centre + reach).min(1.0), *share)
            };
            pulse.beat(0)?;
            // What each axis wastes is multiplied over all of them, so the safeguards thin with the dimension.
            Ok(refine(Request {
                halves,
                axis,
                index,
                claims: self.neglected.iter().filter(|_| reach < 0.25).map(claim).collect(),
                uniform_share: (0.2 / dimension).min(0.02),
                soft_share: unevenness * (1.2 / dimension).min(0.5),
                grade: 2.0 + dimension / 32.0,
                rate,
                resolution: problem.domain.resolution(index),
            }))
        };
        let (mut axes, mut singularities) = (vec![], vec![]);
        let threads = threads_for((dimension * (20.0 * evals + 400.0 * bins as f64)) as u64);
        runtime.run_chunks(
            dimension as u64,
            threads,
            || (),
            refine_axis,
            |(axis, found)| {
                axes.push(axis);
                singularities.extend(found);
            },
        )?;
        Ok((Map { axes }, singularities))
    }
}
