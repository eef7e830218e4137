//! The points on which a map is trained. Only their weights are kept, since Sobol points are quick to make again.

use std::ops::Range;

use crate::Result;
use crate::integrate::nets::Nets;
use crate::integrate::sweep::{Drawn, Evaluated, Stage, sweep};
use crate::integrate::{Map, Problem};
use crate::math::{Isa, LANES, Lanes, Math, ROUNDER};
use crate::runtime::Runtime;

/// Each output is a target of training. Beyond this many, neighbouring outputs share one.
const MAX_TARGETS: usize = 256;

/// Two independent scrambles, whose difference tells noise from signal.
#[derive(Clone, Debug)]
pub struct Sample {
    stretches: Vec<Nets>,
    /// For each block, the map's Jacobian.
    pub jacobians: Vec<Lanes>,
    /// For each target and block, the magnitude of the weight.
    pub weights: Vec<Vec<Lanes>>,
    /// For each output.
    pub moments: Vec<Moments>,
}

/// Sums of an output's weights.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub sum: f64,
    pub size: f64,
    /// The root of the sum of squares, which stays in range where the sum would not.
    pub norm: f64,
}

pub fn targets(outputs: usize) -> usize {
    outputs.min(MAX_TARGETS)
}

pub fn target_of(output: usize, outputs: usize) -> usize {
    output * targets(outputs) / outputs
}

impl Sample {
    /// `evals` is a power of two.
    pub fn draw(
        problem: &Problem,
        runtime: &Runtime,
        map: &Map,
        (seed, iteration): (u64, u64),
        evals: u64,
    ) -> Result<Self> {
        let mut sample = Self::empty(problem.outputs());
        sample.append(problem, runtime, map, Nets::new(seed, iteration, problem.dimension(), 2, evals / 2))?;
        Ok(sample)
    }

    pub fn double(&mut self, problem: &Problem, runtime: &Runtime, map: &Map) -> Result<()> {
        self.append(problem, runtime, map, self.stretches[self.stretches.len() - 1].extension())
    }

    pub fn evals(&self) -> u64 {
        self.stretches.iter().map(Nets::evals).sum()
    }

    /// The sum of `weights` in each of `bins` equal bins of the uniform coordinate, for each half of the sample.
    pub fn histograms(&self, axis: usize, weights: &[Lanes], bins: usize) -> [Vec<f64>; 2] {
        let mut halves = [vec![0.0; bins], vec![0.0; bins]];
        Isa::active().run(
            #[inline(always)]
            |_| {
                let (mut coordinate, mut indices) = (Lanes::ZERO, [0; LANES]);
                for ((nets, block), weights) in self.blocks().zip(weights) {
                    nets.fill(block, axis, &mut coordinate);
                    for lane in 0..LANES {
                        indices[lane] = ((coordinate[lane] * bins as f64 - 0.5) + ROUNDER).to_bits() as u32;
                    }
                    let half = &mut halves[nets.scramble_of(block)][..];
                    for lane in 0..LANES {
                        half[indices[lane] as usize] += weights[lane];
                    }
                }
            },
        );
        halves
    }

    /// Where a point of the sample lies in the unit cube.
    pub fn point(&self, map: &Map, block: usize, lane: usize) -> Vec<f64> {
        let (nets, block) = self.blocks().nth(block).expect("the block is in the sample");
        map.axes.iter().enumerate().map(|(index, axis)| axis.at(nets.coordinate(block, lane, index))).collect()
    }

    fn blocks(&self) -> impl Iterator<Item = (&Nets, u64)> {
        self.stretches.iter().flat_map(|nets| (0..nets.blocks()).map(move |block| (nets, block)))
    }

    fn empty(outputs: usize) -> Self {
        let (weights, moments) = (vec![vec![]; targets(outputs)], vec![Moments::default(); outputs]);
        Self { stretches: vec![], jacobians: vec![], weights, moments }
    }

    fn append(&mut self, problem: &Problem, runtime: &Runtime, map: &Map, nets: Nets) -> Result<()> {
        self.weights
            .iter_mut()
            .chain([&mut self.jacobians])
            .for_each(|blocks| blocks.reserve_exact(nets.blocks() as usize));
        sweep(problem, runtime, &SampleStage { nets: &nets, map, outputs: problem.outputs() }, |part| {
            self.jacobians.extend(part.jacobians);
            self.weights.iter_mut().zip(part.weights).for_each(|(weights, more)| weights.extend(more));
            self.moments.iter_mut().zip(part.moments).for_each(|(moments, more)| moments.add(more));
        })?;
        self.stretches.push(nets);
        Ok(())
    }
}

impl Moments {
    fn add(&mut self, other: Self) {
        *self = Self { sum: self.sum + other.sum, size: self.size + other.size, norm: self.norm.hypot(other.norm) };
    }

    /// The error that independent points would give. Sobol points do no worse, and two scrambles cannot say more.
    pub fn sdev(&self, evals: u64) -> f64 {
        let explained = if self.norm > 0.0 { (self.sum / self.norm).powi(2) / evals as f64 } else { 1.0 };
        self.norm / evals as f64 * (1.0 - explained).max(0.0).sqrt()
    }
}

struct SampleStage<'a> {
    nets: &'a Nets,
    map: &'a Map,
    outputs: usize,
}

impl Stage for SampleStage<'_> {
    type Part = Sample;

    fn blocks(&self) -> u64 {
        self.nets.blocks()
    }

    #[inline(always)]
    fn draw(&self, math: Math, block: u64, points: &mut [Lanes], drawn: &mut Drawn) {
        drawn.count = self.nets.draw(math, self.map, block, points, &mut drawn.weights);
    }

    fn start(&self, blocks: Range<u64>) -> Sample {
        let mut part = Sample::empty(self.outputs);
        part.weights.fill(vec![Lanes::ZERO; (blocks.end - blocks.start) as usize]);
        part.jacobians.reserve_exact((blocks.end - blocks.start) as usize);
        part
    }

    #[inline(always)]
    fn add(&self, _: Math, part: &mut Sample, block: &Evaluated) {
        for (output, weighted) in block.weighted.iter().enumerate() {
            let magnitudes = &mut part.weights[target_of(output, self.outputs)][part.jacobians.len()];
            for lane in 0..LANES {
                magnitudes[lane] += weighted[lane].abs();
            }
            let unit = block.largest[output].max(f64::MIN_POSITIVE);
            let squares = Lanes::reduce::<LANES>(|lane| (weighted[lane] * (1.0 / unit)).powi(2), |a, b| a + b);
            part.moments[output].add(Moments {
                sum: weighted.sum(),
                size: weighted.size(),
                norm: unit * squares.sqrt(),
            });
        }
        part.jacobians.push(block.drawn.weights);
    }
}
