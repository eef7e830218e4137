//! Randomised quasi-Monte Carlo: the mean of independent scrambles, with an error from their scatter.

use std::ops::Range;

use rand::RngExt;

use super::{Covariance, Estimate, Iteration, Tallies, Tally, Weights, merge_weights};
use crate::Result;
use crate::integrate::nets::{LARGEST_NET, Nets};
use crate::integrate::sweep::{Drawn, Evaluated, Stage, sweep};
use crate::integrate::{Map, Problem};
use crate::math::{LANES, Lanes, Math};
use crate::random::{Purpose, stream};
use crate::runtime::Runtime;

/// Fewer scrambles would give a smaller error, but one that is less well known.
pub const SCRAMBLES: u64 = 16;

#[derive(Clone, Debug)]
pub struct SobolEstimator {
    next: Nets,
    /// For each scramble and axis, the `a` of the change of variable `x + a x (1 - x)`.
    ///
    /// A step in the integrand can lie so near the side of a cell that no scramble has a point in between. They would
    /// then all agree on a wrong answer. Bending moves the cells of each scramble by about their own width.
    bends: Vec<f64>,
    done: Sums,
    full_covariance: bool,
}

#[derive(Clone, Debug, Default)]
struct Sums {
    /// For each scramble, the sum of each slot and then of the Jacobians of the bends.
    by_scramble: Vec<Vec<f64>>,
    weights: Vec<Weights>,
}

impl SobolEstimator {
    /// The number of scrambles and the size of each net that spend the most of `evals`: at least 16/17 of it.
    pub fn layout(evals: u64) -> (usize, u64) {
        let size = (1 << (evals / SCRAMBLES).max(1).ilog2()).min(LARGEST_NET);
        ((evals / size).max(2) as usize, size)
    }

    /// The nets start with `size` points each and double at every later step.
    pub fn new(
        map: &Map,
        (seed, iteration): (u64, u64),
        (scrambles, size): (usize, u64),
        full_covariance: bool,
    ) -> Self {
        let dimension = map.axes.len();
        let cell = |axis: &crate::integrate::Axis| axis.widths().fold(1.0, f64::min) * axis.bins() as f64 / size as f64;
        let reach: Vec<f64> = map.axes.iter().map(|axis| (8.0 * cell(axis)).min(0.25 / dimension as f64)).collect();
        let mut stream = stream(seed, Purpose::Scramble, iteration, 1);
        let bends = (0..scrambles).flat_map(|_| &reach).map(|reach| reach * stream.random_range(-1.0..1.0)).collect();
        Self {
            next: Nets::new(seed, iteration, dimension, scrambles, size),
            bends,
            done: Sums::default(),
            full_covariance,
        }
    }

    /// A pilot's error only ranks it. Fewer and larger nets, with no bends, are more like the run to come.
    pub fn for_pilot(dimension: usize, (seed, iteration): (u64, u64), evals: u64) -> Self {
        let next = Nets::new(seed, iteration, dimension, 8, evals / 8);
        Self { next, bends: vec![0.0; 8 * dimension], done: Sums::default(), full_covariance: false }
    }

    /// What the next step costs, if the nets can still grow.
    pub fn next_evals(&self) -> Option<u64> {
        (self.next.size_so_far() <= LARGEST_NET).then(|| self.next.evals())
    }

    pub fn step(&mut self, problem: &Problem, runtime: &Runtime, map: &Map) -> Result<Iteration> {
        let stage = SobolStage { nets: &self.next, bends: &self.bends, map, tallies: Tallies::new(problem) };
        let mut added = Sums::default();
        sweep(problem, runtime, &stage, |part| {
            added.add(part.first_scramble, &part.finished, &part.tally.weights);
            stage.tallies.raise_floors(&added.weights);
        })?;
        let (own, pulls) = (added.estimate(self.next.size(), false), self.pulls(&added));
        self.done.add(0, &added.by_scramble, &added.weights);
        let total = self.done.estimate(self.next.size_so_far(), self.full_covariance);
        self.next = self.next.extension();
        Ok(Iteration { own, total, pulls })
    }

    /// The two halves of a net are far from independent, so their difference is judged by its own scatter.
    fn pulls(&self, added: &Sums) -> Vec<f64> {
        let (mut differences, count) = (self.done.clone(), self.next.scrambles() as f64);
        if differences.by_scramble.is_empty() {
            return vec![];
        }
        for (earlier, later) in differences.by_scramble.iter_mut().zip(&added.by_scramble) {
            let bends = later.len() - 1;
            (0..bends).for_each(|slot| earlier[slot] = later[slot] * (earlier[bends] / later[bends]) - earlier[slot]);
        }
        let difference = differences.estimate(self.next.size(), false);
        let pull = |output: usize| {
            let t = difference.mean(output) / difference.sdev(output) * student_widening(count - 1.0);
            // Student's t as a normal deviate (Wallace 1959).
            ((count - 1.5) * (t * t / (count - 1.0)).ln_1p()).sqrt()
        };
        (0..added.weights.len()).map(pull).collect()
    }
}

impl Sums {
    fn add(&mut self, first_scramble: usize, by_scramble: &[Vec<f64>], weights: &[Weights]) {
        for (scramble, added) in (first_scramble..).zip(by_scramble) {
            match self.by_scramble.get_mut(scramble) {
                Some(sums) => sums.iter_mut().zip(added).for_each(|(sum, more)| *sum += more),
                None => self.by_scramble.push(added.clone()),
            }
        }
        merge_weights(&mut self.weights, weights, 1.0);
    }

    fn estimate(&self, size: u64, full_covariance: bool) -> Estimate {
        let (scrambles, slots) = (self.by_scramble.len() as f64, self.by_scramble[0].len() - 1);
        // The bends' Jacobians average to 1. Dividing by their actual average keeps a constant exact.
        let of_slot = |slot: usize| self.by_scramble.iter().map(move |sums| sums[slot] * (size as f64 / sums[slots]));
        let sums: Vec<f64> = (0..slots).map(|slot| of_slot(slot).sum()).collect();
        let widening = (scrambles / (scrambles - 1.0)).sqrt() * student_widening(scrambles - 1.0);
        let deviations = sums
            .iter()
            .enumerate()
            .flat_map(|(slot, &total)| of_slot(slot).map(move |sum| (sum - total / scrambles) * widening));
        let covariance = Covariance::from_deviations(deviations.collect(), slots, full_covariance);
        let evals = size * self.by_scramble.len() as u64;
        Estimate { evals, norm: evals as f64, sums, covariance, weights: self.weights.clone(), unseen: vec![] }
    }
}

/// Student's quantile over the normal's at two standard deviations (the Cornish-Fisher series). With it, two error
/// bars cover the truth as often as they would if the variance were known.
fn student_widening(degrees_of_freedom: f64) -> f64 {
    1.0 + 1.25 / degrees_of_freedom + 1.53 / degrees_of_freedom.powi(2)
}

struct SobolStage<'a> {
    nets: &'a Nets,
    bends: &'a [f64],
    map: &'a Map,
    tallies: Tallies<'a>,
}

struct SobolPart {
    first_scramble: usize,
    finished: Vec<Vec<f64>>,
    /// The sums of the scramble in hand.
    tally: Tally,
    bend_total: f64,
}

impl Stage for SobolStage<'_> {
    type Part = SobolPart;

    fn blocks(&self) -> u64 {
        self.nets.blocks()
    }

    #[inline(always)]
    fn draw(&self, math: Math, block: u64, points: &mut [Lanes], drawn: &mut Drawn) {
        drawn.count = self.nets.draw(math, self.map, block, points, &mut drawn.weights);
        let mut bending = Lanes([1.0; LANES]);
        let bends = &self.bends[self.nets.scramble_of(block) * points.len()..];
        for (coordinate, &bend) in points.iter_mut().zip(bends) {
            for lane in 0..LANES {
                let x = coordinate[lane];
                coordinate[lane] = math.mul_add(bend * x, 1.0 - x, x);
                bending[lane] *= math.mul_add(-2.0 * bend, x, 1.0 + bend);
            }
        }
        for lane in 0..LANES {
            drawn.weights[lane] *= bending[lane];
        }
        // Through a map the bends are too slight to need their correction, and these points would not give it.
        drawn.notes = if self.map.is_identity() { bending } else { Lanes([1.0; LANES]) };
        drawn.notes[drawn.count..].fill(0.0);
    }

    fn start(&self, blocks: Range<u64>) -> SobolPart {
        let first_scramble = self.nets.scramble_of(blocks.start);
        SobolPart { first_scramble, finished: vec![], tally: self.tallies.start(), bend_total: 0.0 }
    }

    #[inline(always)]
    fn add(&self, _: Math, part: &mut SobolPart, block: &Evaluated) {
        if self.nets.scramble_of(block.index) > part.first_scramble + part.finished.len() {
            part.close_scramble();
            part.tally.sums.fill(Lanes::ZERO);
        }
        self.tallies.add(&mut part.tally, block);
        part.bend_total += block.drawn.notes.sum();
    }

    fn finish(&self, part: &mut SobolPart) {
        part.close_scramble();
        part.tally.sums = vec![];
    }
}

impl SobolPart {
    fn close_scramble(&mut self) {
        self.finished
            .push(self.tally.sums.iter().map(Lanes::sum).chain([std::mem::take(&mut self.bend_total)]).collect());
    }
}
