//! The VEGAS map (Lepage 1978): on each axis, bins of equal probability that are narrow where points are wanted.

use crate::math::{LANES, Lanes, Math, ROUNDER};
use crate::{Result, refuse};

/// A map of the unit cube onto itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub axes: Vec<Axis>,
}

/// Edges that rise from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    edges: Vec<f64>,
}

impl Map {
    pub fn identity(dimension: usize) -> Self {
        Self { axes: vec![Axis { edges: vec![0.0, 1.0] }; dimension] }
    }

    pub fn is_identity(&self) -> bool {
        self.axes.iter().all(|axis| axis.bins() == 1)
    }

    /// Moves uniform points, and multiplies their weights by the Jacobian.
    #[inline(always)]
    pub fn apply(&self, math: Math, points: &mut [Lanes], weights: &mut Lanes) {
        for (axis, coordinate) in self.axes.iter().zip(points) {
            if axis.bins() > 1 {
                axis.apply(math, coordinate, weights);
            }
        }
    }

    /// The Jacobian at a point that has been mapped: one over the density of points there.
    pub fn jacobian_at(&self, point: &[f64]) -> f64 {
        self.axes.iter().zip(point).map(|(axis, &x)| axis.invert(x).1).product()
    }
}

impl Axis {
    pub fn new(edges: Vec<f64>) -> Result<Self> {
        if edges.first() != Some(&0.0) || edges.last() != Some(&1.0) || !edges.is_sorted() {
            refuse!("the edges of a map must rise from 0 to 1");
        }
        Ok(Self { edges })
    }

    /// Bins whose widths are in these proportions.
    pub fn from_widths(widths: &[f64]) -> Self {
        let (mut edges, mut total) = (vec![0.0; widths.len() + 1], 0.0);
        for (edge, width) in edges[1..].iter_mut().zip(widths) {
            total += width;
            *edge = total;
        }
        edges.iter_mut().for_each(|edge| *edge /= total);
        Self { edges }
    }

    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    pub fn bins(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn widths(&self) -> impl DoubleEndedIterator<Item = f64> + ExactSizeIterator {
        self.edges.windows(2).map(|bin| bin[1] - bin[0])
    }

    /// `bins` bins of equal probability, when the present ones have probabilities in the proportions `masses`.
    pub fn rebinned(&self, masses: &[f64], bins: usize) -> Self {
        let share = masses.iter().sum::<f64>() / bins as f64;
        let (mut edges, mut bin, mut below) = (vec![0.0; bins + 1], 0, 0.0);
        for (index, edge) in edges.iter_mut().enumerate().skip(1) {
            let wanted = index as f64 * share;
            while below + masses[bin] < wanted && bin + 1 < masses.len() {
                below += masses[bin];
                bin += 1;
            }
            let (left, right) = (self.edges[bin], self.edges[bin + 1]);
            *edge = (left + (wanted - below) / masses[bin] * (right - left)).min(right);
        }
        edges[bins] = 1.0;
        Self { edges }
    }

    /// What falls in each bin of `other`, when equal steps of this axis's uniform coordinate hold `masses`.
    pub fn masses_in(&self, other: &Self, masses: &[f64]) -> Vec<f64> {
        let (total, cumulative) = (masses.iter().sum::<f64>(), Self::from_widths(masses));
        let below = |&edge: &f64| if total > 0.0 { total * cumulative.at(self.invert(edge).0) } else { 0.0 };
        other.edges.iter().map(below).collect::<Vec<_>>().windows(2).map(|bin| bin[1] - bin[0]).collect()
    }

    /// Nearly the same density, with another number of bins.
    pub fn resampled(&self, bins: usize) -> Self {
        if bins == self.bins() {
            return self.clone();
        }
        let mut edges: Vec<f64> = (0..=bins).map(|index| self.at(index as f64 / bins as f64)).collect();
        edges[bins] = 1.0;
        Self { edges }
    }

    /// Where the uniform coordinate `y` goes.
    pub fn at(&self, y: f64) -> f64 {
        let position = y * self.bins() as f64;
        let bin = (position as usize).min(self.bins() - 1);
        self.edges[bin] + (position - bin as f64) * (self.edges[bin + 1] - self.edges[bin])
    }

    /// The uniform coordinate that goes to `x`, and the Jacobian there.
    pub fn invert(&self, x: f64) -> (f64, f64) {
        let bin = self.edges.partition_point(|&edge| edge <= x).clamp(1, self.bins()) - 1;
        let (width, bins) = (self.edges[bin + 1] - self.edges[bin], self.bins() as f64);
        ((bin as f64 + (x - self.edges[bin]) / width) / bins, width * bins)
    }

    /// Three passes, since plain loads of both edges are quicker than vector gathers.
    #[inline(always)]
    fn apply(&self, math: Math, coordinate: &mut Lanes, weights: &mut Lanes) {
        let (bins, last) = (self.bins() as f64, self.bins() as u32 - 1);
        let mut indices = [0; LANES];
        for lane in 0..LANES {
            let position = coordinate[lane] * bins;
            let rounded = (position - 0.5) + ROUNDER;
            indices[lane] = (rounded.to_bits() as u32).min(last);
            coordinate[lane] = position - (rounded - ROUNDER);
        }
        let mut bounds = [[0.0; 2]; LANES];
        for lane in 0..LANES {
            // SAFETY: the index is at most `last`, and there are `last + 2` edges.
            bounds[lane] = unsafe { self.edges.as_ptr().add(indices[lane] as usize).cast::<[f64; 2]>().read() };
        }
        for lane in 0..LANES {
            let [left, right] = bounds[lane];
            coordinate[lane] = math.mul_add(coordinate[lane], right - left, left);
            weights[lane] *= (right - left) * bins;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::math::Isa;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn inverting_undoes_the_map(widths in prop::collection::vec(1e-3..1.0, 2..70), y in 1e-9..1.0) {
            let map = Map { axes: vec![Axis::from_widths(&widths)] };
            for isa in Isa::available() {
                let (mut points, mut weights) = ([Lanes([y; LANES])], Lanes([1.0; LANES]));
                isa.run(|math| map.apply(math, &mut points, &mut weights));
                let (back, jacobian) = map.axes[0].invert(points[0][77]);
                prop_assert!((back - y).abs() < 1e-10 && (jacobian / weights[77] - 1.0).abs() < 1e-12);
            }
        }

        #[test]
        fn rebinning_gives_equal_masses(masses in prop::collection::vec(1e-3..1.0, 2..70), bins in 1usize..100) {
            let (old, total) = (Axis::from_widths(&vec![1.0; masses.len()]), masses.iter().sum::<f64>());
            for (index, edge) in old.rebinned(&masses, bins).edges().iter().enumerate() {
                let covered = |bin: usize| (edge * masses.len() as f64 - bin as f64).clamp(0.0, 1.0);
                let below: f64 = masses.iter().enumerate().map(|(bin, mass)| mass * covered(bin)).sum();
                prop_assert!((below / total - index as f64 / bins as f64).abs() < 1e-10);
            }
        }
    }
}
