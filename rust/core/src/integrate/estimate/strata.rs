//! Stratified sampling in pairs. With one cube, it is plain or importance sampling.
//!
//! Neighbouring lanes hold two independent points of one cube. Their difference has the variance of their sum and a
//! mean of zero, so errors come from sums over lanes, with no loop over cubes and no cancellation.

use std::ops::Range;

use super::grid::Cube;
use super::{Covariance, Estimate, Grid, GridSettings, Iteration, Tallies, Tally};
use crate::Result;
use crate::integrate::sweep::{Drawn, Evaluated, Stage, sweep};
use crate::integrate::{Map, Problem};
use crate::math::{LANES, Lanes, Math, ROUNDER, at_most};
use crate::random::{BlockKey, Purpose, stream};
use crate::runtime::Runtime;

const PAIRS: usize = LANES / 2;

#[derive(Clone, Debug)]
pub struct StrataEstimator {
    pub grid: Grid,
    pub settings: GridSettings,
    /// One over the size of each output, so that all have an equal say in where points go. If it is empty,
    /// the next iteration measures it.
    importance: Vec<f64>,
    full_covariance: bool,
    total: Estimate,
    /// Where each cube's pairs start, while that still holds, and how many iterations of this size have run.
    starts: Vec<u64>,
    repeats: u64,
}

impl StrataEstimator {
    /// `sizes` are the integrals of the outputs' magnitudes, or zeros if they are unknown.
    pub fn new(grid: Grid, settings: GridSettings, sizes: &[f64], full_covariance: bool) -> Self {
        let importance = importance(sizes.iter().copied());
        Self { grid, settings, importance, full_covariance, total: Estimate::default(), starts: vec![], repeats: 0 }
    }

    /// Runs an iteration and lets the grid learn from it, without adding it to the total.
    pub fn trial(
        &mut self,
        problem: &Problem,
        runtime: &Runtime,
        map: &Map,
        key: (u64, u64),
        evals: u64,
    ) -> Result<Estimate> {
        let pairs = (evals / 2).max(1);
        self.grid.suit(pairs, &self.settings, map);
        let cubes = self.grid.cube_count();
        let pairs = pairs.max(cubes as u64);
        self.repeats = if self.starts.last() == Some(&pairs) { self.repeats + 1 } else { 1 };
        // Learning costs as much as a simple integrand does, and each lesson adds less than the one before.
        let may_learn = cubes > 1 && self.settings.damping > 0.0 && !self.importance.is_empty();
        let learns = may_learn && self.repeats.is_power_of_two();
        if self.repeats == 1 || (self.repeats - 1).is_power_of_two() {
            self.starts = self.grid.allocate(pairs, self.settings.damping);
        }
        let stage = StrataStage {
            strata: &self.grid.strata,
            starts: &self.starts,
            key: BlockKey::new(stream(key.0, Purpose::Points, key.1, 0)),
            map,
            tallies: Tallies::new(problem),
            importance: learns.then_some(&self.importance),
            full_covariance: self.full_covariance,
        };
        let (mut estimate, mut learnt) = (Estimate::default(), std::mem::take(&mut self.grid.cubes));
        if learns {
            learnt.resize(cubes, Cube::default());
            learnt
                .iter_mut()
                .zip(self.starts.windows(2))
                .for_each(|(cube, ends)| cube.pairs += (ends[1] - ends[0]) as i64 as f64);
        }
        sweep(problem, runtime, &stage, |part| {
            estimate.add(&part.estimate, 1.0);
            stage.tallies.raise_floors(&estimate.weights);
            for (cube, [sum, squared_differences]) in learnt.iter_mut().skip(part.first_cube).zip(part.cubes) {
                cube.sum += sum;
                cube.squared_differences += squared_differences;
            }
        })?;
        self.grid.cubes = learnt;
        if self.importance.is_empty() {
            self.importance = importance((0..problem.outputs()).map(|output| estimate.size(output)));
        }
        Ok(estimate)
    }

    /// Adds an iteration to the total. Finer strata count for more, by the variance that they save on a smooth function.
    pub fn accept(&mut self, own: Estimate) -> Iteration {
        let earlier = &self.total;
        let pull =
            |output: usize| (own.mean(output) - earlier.mean(output)) / own.sdev(output).hypot(earlier.sdev(output));
        let pulls = (0..earlier.weights.len()).map(pull).collect();
        self.total.add(&own, (self.grid.cube_count() as f64).powf(2.0 / self.grid.strata.len() as f64));
        Iteration { own, total: self.total.clone(), pulls }
    }
}

/// One over each size. It is empty if nothing has been seen.
fn importance(sizes: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let is_known = sizes.clone().any(|size| size > 0.0);
    sizes.filter(|_| is_known).map(|size| if size > 0.0 { 1.0 / size.max(1e-300) } else { 0.0 }).collect()
}

struct StrataStage<'a> {
    strata: &'a [u32],
    starts: &'a [u64],
    key: BlockKey,
    map: &'a Map,
    tallies: Tallies<'a>,
    /// None where the grid does not learn.
    importance: Option<&'a Vec<f64>>,
    full_covariance: bool,
}

struct StrataPart {
    tally: Tally,
    first_cube: usize,
    /// The sum and the squared differences of each cube from the first.
    cubes: Vec<[f64; 2]>,
    estimate: Estimate,
}

impl StrataStage<'_> {
    fn pairs(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    fn cube_of(&self, pair: u64) -> usize {
        self.starts.partition_point(|&start| start <= pair.min(self.pairs() - 1)) - 1
    }
}

impl Stage for StrataStage<'_> {
    type Part = StrataPart;

    fn blocks(&self) -> u64 {
        self.pairs().div_ceil(PAIRS as u64)
    }

    /// The notes hold the number of each pair's cube, and then one over the weight that its strata give it.
    #[inline(always)]
    fn draw(&self, math: Math, block: u64, points: &mut [Lanes], drawn: &mut Drawn) {
        let first = block * PAIRS as u64;
        let count = (self.pairs() - first).min(PAIRS as u64) as usize;
        let (first_cube, cubes_per_pair) = (self.cube_of(first), (self.starts.len() - 1) as f64 / self.pairs() as f64);
        // Most cubes have few pairs, so one store of a whole vector serves, and the next cube writes over the excess.
        let (mut cubes, mut densities, mut pair) = ([0.0; PAIRS + 8], [1.0; PAIRS + 8], 0);
        for (cube, ends) in (first_cube as i64..).zip(self.starts[first_cube..].windows(2)) {
            let end = (ends[1] - first).min(count as u64) as usize;
            while pair < end {
                cubes[pair..pair + 8].fill(cube as f64);
                densities[pair..pair + 8].fill((ends[1] - ends[0]) as i64 as f64 * cubes_per_pair);
                pair += 8;
            }
            pair = end;
            if end == count {
                break;
            }
        }
        drawn.notes[..PAIRS].copy_from_slice(&cubes[..PAIRS]);
        drawn.notes[PAIRS..].copy_from_slice(&densities[..PAIRS]);
        let mut rest = Lanes::ZERO;
        for pair in 0..PAIRS {
            rest.as_chunks_mut().0[pair] = [cubes[pair]; 2];
            drawn.weights.as_chunks_mut().0[pair] = [1.0 / densities[pair]; 2];
        }
        let mut generators = self.key.generators(block);
        for (coordinate, &strata) in points.iter_mut().zip(self.strata) {
            generators.fill(coordinate);
            if strata > 1 {
                let (strata, width) = (f64::from(strata), 1.0 / f64::from(strata));
                for lane in 0..LANES {
                    let quotient = (math.mul_add(rest[lane] + 0.5, width, -0.5) + ROUNDER) - ROUNDER;
                    let stratum = math.mul_add(quotient, -strata, rest[lane]);
                    coordinate[lane] = at_most((stratum + coordinate[lane]) * width, 1.0 - f64::EPSILON);
                    rest[lane] = quotient;
                }
            }
        }
        self.map.apply(math, points, &mut drawn.weights);
        drawn.count = 2 * count;
    }

    fn start(&self, blocks: Range<u64>) -> StrataPart {
        let (first_cube, last_cube) =
            (self.cube_of(blocks.start * PAIRS as u64), self.cube_of(blocks.end * PAIRS as u64 - 1));
        let cubes = vec![[0.0; 2]; if self.importance.is_some() { last_cube + 1 - first_cube } else { 0 }];
        StrataPart { tally: self.tallies.start(), first_cube, cubes, estimate: Estimate::default() }
    }

    #[inline(always)]
    fn add(&self, _: Math, part: &mut StrataPart, block: &Evaluated) {
        self.tallies.add(&mut part.tally, block);
        part.estimate.evals += block.drawn.count as u64;
        let Some(importance) = self.importance else { return };
        let (cubes, densities) = block.drawn.notes.split_at(PAIRS);
        let (mut sums, mut squares) = ([0.0; PAIRS], [0.0; PAIRS]);
        for (weighted, importance) in block.weighted.iter().zip(importance) {
            for (pair, [a, b]) in weighted.as_chunks().0.iter().enumerate() {
                // The bound keeps squares finite when training badly underrated an output.
                let scaled = |weight: f64| at_most(weight.abs() * importance * densities[pair], 1e100).copysign(weight);
                sums[pair] += scaled(a + b);
                squares[pair] += scaled(a - b).powi(2);
            }
        }
        for pair in 0..block.drawn.count / 2 {
            let cube = &mut part.cubes[((cubes[pair] + ROUNDER).to_bits() as u32) as usize - part.first_cube];
            *cube = [cube[0] + sums[pair], cube[1] + squares[pair]];
        }
    }

    fn finish(&self, part: &mut StrataPart) {
        let sums = std::mem::take(&mut part.tally.sums);
        // Each deviation costs a pass over the covariance matrix, so a large matrix gets fewer.
        let pairs_per_deviation = if self.full_covariance && sums.len() > 16 { 8 } else { 1 };
        let deviation = |lanes: &[f64]| lanes.as_chunks().0.iter().map(|[a, b]| a - b).sum();
        let deviations = sums.iter().flat_map(|sums| sums.chunks(2 * pairs_per_deviation).map(deviation)).collect();
        part.estimate.covariance = Covariance::from_deviations(deviations, sums.len(), self.full_covariance);
        part.estimate.norm = part.estimate.evals as f64;
        part.estimate.sums = sums.iter().map(Lanes::sum).collect();
        part.estimate.weights = std::mem::take(&mut part.tally.weights);
    }
}
