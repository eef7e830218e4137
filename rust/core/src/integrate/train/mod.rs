//! Trains the map towards the marginals of |f|.
//!
//! Those are the best product density in the sense of Kullback and Leibler, and for a product integrand they are
//! the best outright. Unlike the least-variance rule of classic VEGAS, they do not depend on the map in hand, so
//! full steps are stable.

mod anneal;
mod refine;
mod sample;
mod witness;

pub use refine::Singularity;
pub use sample::{Moments, target_of};
pub use witness::Witness;

use super::sweep::threads_for;
use super::{Map, Problem};
use crate::Result;
use crate::math::{LANES, Lanes};
use crate::runtime::Runtime;
use anneal::{LEAST_POWER, Tempered, anneal};
use refine::{Request, refine};
use sample::{Sample, targets};

const SMALLEST_SAMPLE: u64 = 64;

/// The most weights that a sample holds, which bounds the memory of training.
const MOST_WEIGHTS: u64 = 1 << 22;

/// Once the full |f| is reached, larger samples add little.
const LARGEST_POLISH: u64 = 1 << 17;

/// A witness is neglected if, drawn once, it would be this share of a sample's weight.
const NEGLECTED_SHARE: f64 = 0.03;

/// The most points that go to neglected witnesses.
const MOST_CLAIMED: f64 = 0.3;

/// What training may spend.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// In all, to improve a map that already works.
    pub to_polish: u64,
    /// In all, to find one that works.
    pub to_search: u64,
    /// On one step.
    pub per_step: u64,
}

#[derive(Clone, Debug)]
pub struct Trainer {
    pub map: Map,
    pub witnesses: Vec<Witness>,
    pub spent: u64,
    /// The share of points that counted for the worst target: in the uniform sample, and in the latest.
    pub uniform_efficiency: f64,
    pub efficiency: f64,
    /// The integral of each output's magnitude.
    pub sizes: Vec<f64>,
    pub singularities: Vec<Singularity>,
    /// The part of each full step to take.
    rate: f64,
    /// An earlier run's map, to be tried after a first uniform look.
    offered: Option<Map>,
    /// The map to go back to if the offered one fails.
    fallback: Option<Map>,
    /// For each target, the power of |f| that the map follows.
    powers: Vec<f64>,
    /// A sample that was too thin to learn from. The next step doubles it.
    thin: Option<Sample>,
    size: u64,
    first_size: u64,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Progress {
    Searching,
    /// The map follows the full |f|, but the last step still changed it much.
    Settling,
    Polishing,
    /// More training would gain nothing.
    Done,
}

/// What a step of training estimated on the way.
pub struct Report {
    pub evals: u64,
    pub sample_evals: u64,
    pub moments: Vec<Moments>,
}

impl Trainer {
    pub fn new(problem: &Problem, offered: Option<Map>, rate: f64, allowance: Allowance) -> Self {
        let size = first_size(problem, allowance);
        Self {
            map: Map::identity(problem.dimension()),
            witnesses: vec![],
            spent: 0,
            uniform_efficiency: 0.0,
            efficiency: 0.0,
            sizes: vec![0.0; problem.outputs()],
            singularities: vec![],
            rate,
            offered,
            fallback: None,
            powers: vec![LEAST_POWER; targets(problem.outputs())],
            thin: None,
            size,
            first_size: size,
            progress: Progress::Searching,
        }
    }

    /// Prepares for a larger run. If that can afford a far longer first look, which may find peaks that the short one
    /// missed, training starts again.
    pub fn prepare_for(&mut self, problem: &Problem, allowance: Allowance) {
        if first_size(problem, allowance) >= 8 * self.first_size && self.spent < allowance.to_polish / 4 {
            let witnesses = std::mem::take(&mut self.witnesses);
            *self = Self { witnesses, spent: self.spent, ..Self::new(problem, None, self.rate, allowance) };
        }
    }

    /// What the next step would cost, if it is worth taking.
    pub fn next_evals(&self, allowance: Allowance) -> Option<u64> {
        let total = match self.progress {
            Progress::Searching => allowance.to_search,
            Progress::Settling => allowance.to_search.min(2 * allowance.to_polish),
            Progress::Polishing => allowance.to_polish,
            Progress::Done => return None,
        };
        if let Some(sample) = &self.thin {
            return Some(sample.evals());
        }
        let affordable = power_of_two_below(total.saturating_sub(self.spent).min(allowance.per_step));
        // A much smaller sample than the last would only add noise.
        let least = if self.progress == Progress::Polishing { self.size } else { self.size / 2 };
        (affordable >= least.max(SMALLEST_SAMPLE)).then(|| affordable.min(self.size))
    }

    /// Takes a step of `evals` points, as [`Self::next_evals`] gave it.
    pub fn step(
        &mut self,
        problem: &Problem,
        runtime: &Runtime,
        key: (u64, u64),
        evals: u64,
        allowance: Allowance,
    ) -> Result<Report> {
        let sample = match self.thin.take() {
            Some(mut sample) => sample.double(problem, runtime, &self.map).map(|()| sample)?,
            None => Sample::draw(problem, runtime, &self.map, key, evals)?,
        };
        self.spent += evals;
        let report = Report { evals, sample_evals: sample.evals(), moments: sample.moments.clone() };
        self.sizes = sample.moments.iter().map(|moments| moments.size / sample.evals() as f64).collect();
        self.learn(problem, runtime, sample, allowance)?;
        Ok(report)
    }

    fn learn(&mut self, problem: &Problem, runtime: &Runtime, sample: Sample, allowance: Allowance) -> Result<()> {
        let (evals, is_uniform) = (sample.evals(), self.map.is_identity());
        let wanted = wanted_points(problem.dimension()).min(evals as f64 / 10.0);
        let lesson = Lesson::new(&sample, &self.powers, wanted);
        let largest = largest_sample(problem);
        let can_double =
            2 * evals <= largest && evals <= allowance.per_step && self.spent + evals <= allowance.to_search;

        let can_wait = lesson.plain_effective == 0.0 || self.spent + 4 * evals <= allowance.to_search;
        let on_trial = self.offered.is_some() || self.fallback.is_some();
        if can_double && !on_trial && lesson.effective < wanted && can_wait {
            self.thin = Some(sample);
            return Ok(());
        }

        self.witnesses.extend(Witness::collect(&sample, &self.map));
        self.efficiency = lesson.plain_effective / evals as f64;
        self.uniform_efficiency = if is_uniform { self.efficiency } else { self.uniform_efficiency };
        if let Some(offered) = self.offered.take() {
            self.fallback = Some(std::mem::replace(&mut self.map, offered));
            return Ok(());
        }
        let neglected = self.neglected(&lesson.totals);
        let reached = lesson.plain_effective >= wanted && neglected.is_empty();
        if let Some(fallback) = self.fallback.take().filter(|_| !reached) {
            self.map = fallback;
            return Ok(());
        }
        if lesson.plain_effective == 0.0 {
            self.progress = Progress::Done;
            return Ok(());
        }

        let gain = self.refine(problem, runtime, &sample, &lesson, &neglected)?;
        self.powers = lesson.powers;
        // The variance that is left, or all of it once that exceeds the mean's square.
        let relative_gain = gain / (1.0 - self.efficiency).max(1e-9);
        let is_well_known = lesson.plain_effective > 400.0 * problem.dimension() as f64;
        self.progress = match reached {
            false if evals >= largest && lesson.effective < 1.5 * wanted => Progress::Done,
            false if lesson.plain_effective >= wanted && self.spent > allowance.to_polish => Progress::Polishing,
            false => Progress::Searching,
            true if gain > 0.2 || self.singularities.iter().any(|singularity| singularity.is_unresolved) => {
                Progress::Settling
            }
            true if evals >= LARGEST_POLISH || (relative_gain < 0.02 && is_well_known && evals >= 8192) => {
                Progress::Done
            }
            true => Progress::Polishing,
        };
        let grows =
            self.progress == Progress::Polishing || (!reached && lesson.headroom < 2.0) || !neglected.is_empty();
        self.size = (if grows && (evals < LARGEST_POLISH || !reached) { 2 * evals } else { evals }).min(largest);
        Ok(())
    }

    /// The witnesses to which the map gives too few points, each with the share of points that it should get.
    fn neglected(&self, totals: &[f64]) -> Vec<(Witness, f64)> {
        let share = |witness: &Witness| (witness.weight_under(&self.map) / totals[witness.target]).min(1.0);
        let shares = self.witnesses.iter().map(|witness| (witness, share(witness)));
        let mut neglected: Vec<_> = shares
            .filter(|(_, share)| *share > NEGLECTED_SHARE)
            .map(|(witness, share)| (witness.clone(), share))
            .collect();
        let total: f64 = neglected.iter().map(|(_, share)| share).sum();
        neglected.iter_mut().for_each(|(_, share)| *share *= (MOST_CLAIMED / total).min(1.0));
        neglected
    }

    /// Moves to the next map, and returns the relative variance that this should remove.
    fn refine(
        &mut self,
        problem: &Problem,
        runtime: &Runtime,
        sample: &Sample,
        lesson: &Lesson,
        neglected: &[(Witness, f64)],
    ) -> Result<f64> {
        let (dimension, evals) = (problem.dimension(), sample.evals());
        let bins = (evals as usize / 8).clamp(32, 1024);
        // The distance between points, within which a lone heavy point stands for all that is unknown.
        let reach = (evals as f64).powf(-1.0 / dimension as f64);
        // Weights that stay uneven show that the integrand is no product. Its marginals are then too narrow: along a
        // tilted ridge, they fall faster together than the integrand does.
        let unevenness = if lesson.powers.iter().all(|&power| power == 1.0 || power == LEAST_POWER) {
            (1.0 - self.efficiency).max(0.0)
        } else {
            0.0
        };
        let soft_share = unevenness * (1.2 / dimension as f64).min(0.5) * f64::from(dimension > 1);
        let refine_axis = |_: &mut (), index: u64, pulse: &crate::runtime::Pulse| {
            let index = index as usize;
            let old = &self.map.axes[index];
            let axis = &old.resampled(old.bins().next_power_of_two().max(bins));
            let claim = |(witness, share): &(Witness, f64)| {
                let centre = axis.invert(witness.point[index]).0;
                ((centre - reach).max(0.0)..(centre + reach).min(1.0), *share)
            };
            pulse.beat(0)?;
            Ok(refine(Request {
                halves: sample.histograms(index, &lesson.weights, axis.bins()),
                axis,
                index,
                soft_share,
                claims: neglected.iter().map(claim).collect(),
                uniform_share: (0.2 / dimension as f64).min(0.02),
                rate: self.rate,
                resolution: problem.domain.resolution(index),
                bins: axis.bins(),
            }))
        };
        let (mut gain, mut axes, mut singularities) = (0.0, vec![], vec![]);
        let threads = threads_for(dimension as u64 * (20 * evals + 300 * bins as u64));
        runtime.run_chunks(
            dimension as u64,
            threads,
            || (),
            refine_axis,
            |refined| {
                gain += refined.gain;
                singularities.extend(refined.singularities);
                axes.push(refined.axis);
            },
        )?;
        (self.map, self.singularities) = (Map { axes }, singularities);
        Ok(gain)
    }
}

/// What a sample teaches, over all the targets that it saw.
struct Lesson {
    /// The sum of the targets' tempered weights, each with a total of 1.
    weights: Vec<Lanes>,
    powers: Vec<f64>,
    /// The sum of each target's plain weights.
    totals: Vec<f64>,
    /// The fewest points that count for any target, as it is and as it was tempered.
    plain_effective: f64,
    effective: f64,
    /// How many times more points than wanted counted at the old powers.
    headroom: f64,
}

impl Lesson {
    fn new(sample: &Sample, old_powers: &[f64], wanted: f64) -> Self {
        let (mut weights, mut powers, mut totals) = (vec![], old_powers.to_vec(), vec![0.0; old_powers.len()]);
        let (mut plain_effective, mut effective, mut headroom) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        for (output, moments) in sample.moments.iter().enumerate() {
            totals[target_of(output, sample.moments.len())] += moments.size;
        }
        for (target, raw) in sample.weights.iter().enumerate().filter(|(target, _)| totals[*target] > 0.0) {
            let mut tempered = Tempered::plain(raw);
            plain_effective = plain_effective.min(tempered.effective);
            if tempered.effective < wanted {
                let at_old_power;
                (tempered, at_old_power) = anneal(raw, &sample.jacobians, tempered, old_powers[target], wanted);
                headroom = headroom.min(at_old_power / wanted);
            }
            (effective, powers[target]) = (effective.min(tempered.effective), tempered.power);
            weights.resize(raw.len(), Lanes::ZERO);
            for (sums, block) in weights.iter_mut().zip(&tempered.weights) {
                (0..LANES).for_each(|lane| sums[lane] += block[lane] * (1.0 / tempered.total));
            }
        }
        if weights.is_empty() {
            (plain_effective, effective) = (0.0, 0.0);
        }
        Self { weights, powers, totals, plain_effective, effective, headroom }
    }
}

/// How many points must count before a sample is trusted. Each axis adds noise of its own to the weights.
fn wanted_points(dimension: usize) -> f64 {
    (12.0 * dimension as f64).max(100.0)
}

/// The uniform first look is the only search of the whole region, so it grows with the run.
fn first_size(problem: &Problem, allowance: Allowance) -> u64 {
    let usual = (16.0 * wanted_points(problem.dimension())).max(2048.0) as u64;
    let size = usual.min(allowance.to_search / 8).max(allowance.to_polish / 16).max(256);
    power_of_two_below(size.min(allowance.per_step).min(largest_sample(problem) / 4))
}

fn largest_sample(problem: &Problem) -> u64 {
    power_of_two_below(MOST_WEIGHTS / (1 + targets(problem.outputs()) as u64))
}

fn power_of_two_below(number: u64) -> u64 {
    1 << number.max(1).ilog2()
}
