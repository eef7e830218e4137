//! A known matrix, stored so that products with it, from either side, read memory once and in order.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rows::{Numbers, add_lanes, keep_loop, lanewise, masked};
use super::{Chunk, WIDTH, numbers_mut};
use crate::graph::{Graph, Node, NodeId};
use crate::math::Math;

const CHUNKS: usize = 4;

/// The rows that are stored together, column by column.
pub const TILE: usize = CHUNKS * WIDTH;

/// A table up to this size stays in L2 between runs.
const CACHED_NUMBERS: usize = 100_000;

#[derive(Debug)]
pub struct Table {
    rows: usize,
    pub columns: usize,
    tiles: Vec<[Chunk; CHUNKS]>,
}

/// The tables that have been laid out so far, by their constants.
#[derive(Default)]
pub struct Tables(FxHashMap<Node, Arc<Table>>);

impl Tables {
    pub(super) fn get(&mut self, graph: &Graph, matrix: NodeId) -> Arc<Table> {
        let build = || Arc::new(Table::new(graph.values(matrix).unwrap_or_default(), graph.shape(matrix).lengths()[1]));
        self.0.entry(graph.nodes()[matrix.index()].clone()).or_insert_with(build).clone()
    }
}

impl Table {
    fn new(values: &[f64], columns: usize) -> Self {
        let rows = values.len() / columns;
        let mut tiles = vec![[Chunk::default(); CHUNKS]; rows.div_ceil(TILE) * columns];
        let stored = numbers_mut(tiles.as_flattened_mut());
        for (row, values) in values.chunks(columns).enumerate() {
            for (column, &value) in values.iter().enumerate() {
                stored[(row / TILE * columns + column) * TILE + row % TILE] = value;
            }
        }
        Self { rows, columns, tiles }
    }

    /// The table times `weights`, for whole tiles of rows from `first` on.
    #[inline(always)]
    pub fn combine(&self, math: Math, weights: &[f64], first: usize, out: &mut [f64]) {
        for (number, out) in out.as_chunks_mut::<WIDTH>().0.as_chunks_mut::<CHUNKS>().0.iter_mut().enumerate() {
            let tile = &self.tiles[(first / TILE + number) * self.columns..][..weights.len()];
            let mut sums = [[0.0; WIDTH]; CHUNKS];
            for (j, column) in tile.iter().enumerate() {
                let weight = weights[j];
                for k in 0..CHUNKS {
                    sums[k] = lanewise(column[k].0, [weight; WIDTH], sums[k], |x, w, sum| math.mul_add(x, w, sum));
                }
                keep_loop();
            }
            *out = sums;
        }
    }

    /// Adds `weights` times the rows from `first` on to `sums`, and after the last row writes their totals.
    #[inline(always)]
    pub fn project(&self, math: Math, weights: &[f64], first: usize, sums: &mut [Numbers], out: &mut [f64]) {
        let (weights, zeros) = (weights.as_chunks::<WIDTH>().0, [0.0; WIDTH]);
        // These rows were just read. Meanwhile memory is idle, and can fetch the next.
        let (is_large, next_block) = (self.tiles.len() * TILE > CACHED_NUMBERS, weights.len() / CHUNKS * self.columns);
        let step = |x, w, sum| math.mul_add(x, w, sum);
        for (number, weights) in weights.chunks(CHUNKS).enumerate() {
            let row = first + number * TILE;
            let tile = &self.tiles[row / TILE * self.columns..][..sums.len()];
            let mut held = [zeros; CHUNKS];
            if row + TILE <= self.rows {
                held.copy_from_slice(weights);
            } else {
                for (k, held) in held.iter_mut().enumerate() {
                    *held = weights.get(k).map_or(zeros, |&chunk| masked(chunk, self.rows - row - k * WIDTH, 0.0));
                }
            }
            for (j, column) in tile.iter().enumerate() {
                let stored = &mut sums[j];
                if is_large {
                    prefetch(std::ptr::from_ref(column).wrapping_add(next_block));
                }
                let mut sum = if row == 0 { zeros } else { *stored };
                for k in 0..CHUNKS {
                    sum = lanewise(column[k].0, held[k], sum, step);
                }
                *stored = sum;
                keep_loop();
            }
        }
        if first + weights.len() * WIDTH >= self.rows {
            for (j, out) in out.iter_mut().enumerate() {
                *out = add_lanes(sums[j]);
                keep_loop();
            }
        }
    }
}

#[inline(always)]
fn prefetch(column: *const [Chunk; CHUNKS]) {
    #[cfg(target_arch = "x86_64")]
    for k in 0..CHUNKS {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: a prefetch is only a hint, and any address will do.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(column.cast::<Chunk>().wrapping_add(k).cast()) }
    }
    let _ = column;
}
