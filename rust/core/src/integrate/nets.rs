//! The same stretch of the Sobol sequence under several independent scrambles, laid out in blocks.

use std::ops::Range;

use super::Map;
use crate::math::{LANES, Lanes, Math};
use crate::random::{Purpose, Scramble, SobolAxis, stream};

/// The most points under one scramble.
pub const LARGEST_NET: u64 = 1 << 31;

#[derive(Clone, Debug)]
pub struct Nets {
    dimension: usize,
    /// For each scramble, a key for each axis.
    keys: Vec<Scramble>,
    /// From 0 to a power of two, or from one power of two to the next, so that it is a net itself.
    indices: Range<u64>,
}

impl Nets {
    pub fn new(seed: u64, iteration: u64, dimension: usize, scrambles: usize, size: u64) -> Self {
        debug_assert!(size.is_power_of_two() && size <= LARGEST_NET);
        let mut stream = stream(seed, Purpose::Scramble, iteration, 0);
        Self {
            dimension,
            keys: (0..scrambles * dimension).map(|_| Scramble::new(&mut stream)).collect(),
            indices: 0..size,
        }
    }

    /// The points that double each net.
    pub fn extension(&self) -> Self {
        Self { indices: self.indices.end..2 * self.indices.end, ..self.clone() }
    }

    pub fn scrambles(&self) -> usize {
        self.keys.len() / self.dimension
    }

    pub fn evals(&self) -> u64 {
        self.scrambles() as u64 * self.size()
    }

    /// The points under each scramble.
    pub fn size(&self) -> u64 {
        self.indices.end - self.indices.start
    }

    /// The same, with all the stretches before this one.
    pub fn size_so_far(&self) -> u64 {
        self.indices.end
    }

    pub fn blocks(&self) -> u64 {
        self.scrambles() as u64 * self.blocks_per_scramble()
    }

    pub fn scramble_of(&self, block: u64) -> usize {
        (block / self.blocks_per_scramble()) as usize
    }

    /// Fills a block with points through `map` and their Jacobians, and returns how many lanes are in use.
    #[inline(always)]
    pub fn draw(&self, math: Math, map: &Map, block: u64, points: &mut [Lanes], jacobians: &mut Lanes) -> usize {
        let (first, keys) = self.locate(block);
        for (axis, coordinate) in points.iter_mut().enumerate() {
            SobolAxis::get(axis).fill(first, &keys[axis], coordinate);
        }
        jacobians.fill(1.0);
        map.apply(math, points, jacobians);
        self.size().min(LANES as u64) as usize
    }

    /// One uniform coordinate of a block.
    #[inline(always)]
    pub fn fill(&self, block: u64, axis: usize, coordinate: &mut Lanes) {
        let (first, keys) = self.locate(block);
        SobolAxis::get(axis).fill(first, &keys[axis], coordinate);
    }

    /// One uniform coordinate of one point.
    pub fn coordinate(&self, block: u64, lane: usize, axis: usize) -> f64 {
        let (first, keys) = self.locate(block);
        SobolAxis::get(axis).point(first ^ lane as u32, &keys[axis])
    }

    #[inline(always)]
    fn locate(&self, block: u64) -> (u32, &[Scramble]) {
        let first = self.indices.start + block % self.blocks_per_scramble() * LANES as u64;
        (first as u32, &self.keys[self.scramble_of(block) * self.dimension..])
    }

    fn blocks_per_scramble(&self) -> u64 {
        self.size().div_ceil(LANES as u64)
    }
}
