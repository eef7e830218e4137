//! The hypercubes of VEGAS+ (Lepage, arXiv:2009.05112), and how many pairs of points each one gets.

use crate::integrate::{Axis, Map};
use crate::math::at_least;
use crate::{Result, refuse};

/// Bounds the grid's memory, at about 50 bytes a cube.
pub const MAX_CUBES: u64 = 1 << 20;

/// On average. Each cube gets one pair, so a quarter of the points are spread evenly whatever the grid has learnt.
const PAIRS_PER_CUBE: u64 = 4;

/// With this many strata on an axis, neighbouring cubes are alike unless a step lies between their points.
const FINE_STRATA: usize = 16;

#[derive(Clone, Debug)]
pub struct GridSettings {
    /// Cubes get points in proportion to this power of their standard deviation.
    pub damping: f64,
    /// The strata on each axis, if they should not follow the size of an iteration.
    pub strata: Option<Vec<u32>>,
}

#[derive(Clone, Debug)]
pub struct Grid {
    /// For each axis. The first axis varies fastest in the numbering of the cubes.
    pub strata: Vec<u32>,
    /// What is known of each cube. It is empty until an iteration has run.
    pub cubes: Vec<Cube>,
}

/// Sums over a cube's pairs of points, whose weights are in units of the integral.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cube {
    pub pairs: f64,
    pub sum: f64,
    pub squared_differences: f64,
}

impl Grid {
    /// `cubes` may be empty.
    pub fn new(dimension: usize, strata: Vec<u32>, cubes: Vec<Cube>) -> Result<Self> {
        let count = strata.iter().fold(1u64, |count, &strata| count.saturating_mul(strata.into()));
        if strata.len() != dimension || !(1..=MAX_CUBES).contains(&count) || ![0, count].contains(&(cubes.len() as u64))
        {
            refuse!("The strata must be a count for each of the {dimension} axes, making at most {MAX_CUBES} cubes.");
        }
        Ok(Self { strata, cubes })
    }

    pub fn single_cube(dimension: usize) -> Self {
        Self { strata: vec![1; dimension], cubes: vec![] }
    }

    pub fn cube_count(&self) -> usize {
        self.strata.iter().map(|&strata| strata as usize).product()
    }

    /// Changes to the strata that suit this many pairs. A new cube starts from the old one that holds its centre.
    pub fn suit(&mut self, pairs: u64, settings: &GridSettings, map: &Map) {
        let most = (pairs / if settings.damping > 0.0 { PAIRS_PER_CUBE } else { 1 }).clamp(1, MAX_CUBES);
        // The map's Jacobian jumps between its bins, so strata that are finer than the bins should not straddle them.
        let aligned = |(strata, axis): (u32, &Axis)| {
            if strata > axis.bins() as u32 { strata - strata % axis.bins() as u32 } else { strata }
        };
        let suited = || even_strata(self.strata.len(), most).into_iter().zip(&map.axes).map(aligned).collect();
        let strata = settings.strata.clone().unwrap_or_else(suited);
        if strata == self.strata {
            return;
        }
        let old = std::mem::replace(self, Self { strata, cubes: vec![] });
        if old.cubes.is_empty() {
            return;
        }
        let (mut sources, mut stride) = (vec![0], 1);
        for (&old_strata, &new_strata) in old.strata.iter().zip(&self.strata) {
            let holder = |stratum: u32| (2 * stratum as usize + 1) * old_strata as usize / (2 * new_strata as usize);
            let offsets = (0..new_strata).map(|stratum| holder(stratum) * stride);
            sources = offsets.flat_map(|offset| sources.iter().map(move |source| source + offset)).collect();
            stride *= old_strata as usize;
        }
        let (variances, share) = (old.variances(), (old.cubes.len() as f64 / sources.len() as f64).min(1.0));
        let inherit = |source: usize| {
            let Cube { pairs, sum, .. } = old.cubes[source];
            Cube {
                pairs: pairs * share,
                sum: sum * share,
                squared_differences: 2.0 * variances[source] * pairs * share,
            }
        };
        self.cubes = sources.into_iter().map(inherit).collect();
    }

    /// Where each cube's pairs start when they are numbered in turn, and then their total.
    pub fn allocate(&self, pairs: u64, damping: f64) -> Vec<u64> {
        let mut shares = if self.cubes.is_empty() { vec![0.0; self.cube_count()] } else { self.variances() };
        // A float's bits are nearly its logarithm, so this is the power to within 6%, which is close enough.
        let one = 1f64.to_bits() as i64 as f64;
        for share in &mut shares {
            let bits = (*share + 1e-100).to_bits() as i64 as f64;
            *share = f64::from_bits((one + 0.5 * damping.min(2.0) * (bits - one)) as i64 as u64);
        }
        let spare_per_share = (pairs - shares.len() as u64) as f64 / shares.iter().sum::<f64>();
        let mut below = 0.0;
        let start = |(cube, share): (usize, &f64)| {
            let start = cube as u64 + ((below * spare_per_share + 0.5) as i64 as u64).min(pairs - shares.len() as u64);
            below += share;
            start
        };
        shares.iter().enumerate().map(start).chain([pairs]).collect()
    }

    /// A few pairs can all miss a step inside their cube, but the step still shows against the next cube.
    fn variances(&self) -> Vec<f64> {
        let per_point = |cube: &Cube| (0.5 / cube.pairs * cube.sum, 0.5 / cube.pairs * cube.squared_differences);
        let (means, mut variances): (Vec<f64>, Vec<f64>) = self.cubes.iter().map(per_point).unzip();
        let row = self.strata[0] as usize;
        for (means, variances) in means.chunks(row).zip(variances.chunks_mut(row)).filter(|_| row >= FINE_STRATA) {
            for side in [0, 1] {
                for (variance, (left, right)) in variances[side..].iter_mut().zip(means.iter().zip(&means[1..])) {
                    *variance = at_least(*variance, (right - left).powi(2) * (1.0 / 12.0));
                }
            }
        }
        variances
    }
}

/// As many cubes as `most` allows, with the strata of any two axes differing by at most one.
fn even_strata(dimension: usize, most: u64) -> Vec<u32> {
    let fits = |strata: u64| strata.checked_pow(dimension as u32).is_some_and(|cubes| cubes <= most);
    let rough = (most as f64).powf(1.0 / dimension as f64) as u64;
    let base = (1..=rough + 1).rev().find(|&strata| fits(strata)).unwrap_or(1);
    let mut cubes = base.pow(dimension as u32);
    let mut on_next_axis = || {
        let grows = cubes / base * (base + 1) <= most;
        cubes = if grows { cubes / base * (base + 1) } else { cubes };
        base as u32 + u32::from(grows)
    };
    (0..dimension).map(|_| on_next_axis()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn every_cube_gets_a_pair_and_all_are_spent(dimension in 1usize..30, first in 1u64..3000, second in 1u64..3000) {
            let (mut grid, settings) = (Grid::single_cube(dimension), GridSettings { damping: 0.75, strata: None });
            grid.suit(first, &settings, &Map::identity(dimension));
            let cube = |index: usize| Cube { pairs: 1.0, sum: 1.0, squared_differences: ((index % 7) as f64).powi(40) };
            grid.cubes = (0..grid.cube_count()).map(cube).collect();
            grid.suit(second, &settings, &Map::identity(dimension));
            let starts = grid.allocate(second, settings.damping);
            prop_assert_eq!((starts[0], starts[grid.cube_count()]), (0, second));
            prop_assert!(starts.windows(2).all(|cube| cube[0] < cube[1]));
        }
    }
}
