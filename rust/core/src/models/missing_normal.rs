//! A multivariate normal with cells missing at random, by data augmentation (Tanner and Wong 1987).

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::DVector;

use super::Sampler;
use super::normal::{Moments, Normal, Prior, Units, canonical_normal, factorised};
use crate::Result;
use crate::mcmc::{Heart, Transition};
use crate::random::Stream;

pub struct Table {
    prior: Prior,
    units: Units,
    complete: Moments,
    patterns: Vec<Pattern>,
    /// The column of each missing cell, in the order of reading.
    columns: Vec<usize>,
}

/// The rows that lack the same columns.
struct Pattern {
    missing: Vec<usize>,
    rows: Vec<f64>,
    /// The number of each row's first missing cell.
    first_cells: Vec<usize>,
}

impl Table {
    /// `values` holds one row after another, with NaN in the missing cells.
    pub fn new(values: &[f64], prior: Prior, units: Units) -> Self {
        let dimension = prior.mean.len();
        let (mut complete, mut columns, mut patterns) = (Moments::of(dimension, []), vec![], BTreeMap::new());
        for row in values.chunks_exact(dimension) {
            let missing: Vec<usize> = (0..dimension).filter(|&column| row[column].is_nan()).collect();
            if missing.is_empty() {
                complete.add(row);
                continue;
            }
            let new = Pattern { missing: missing.clone(), rows: vec![], first_cells: vec![] };
            let pattern: &mut Pattern = patterns.entry(missing).or_insert(new);
            pattern.rows.extend(row);
            pattern.first_cells.push(columns.len());
            columns.extend(&pattern.missing);
        }
        Self { prior, units, complete, patterns: patterns.into_values().collect(), columns }
    }

    /// The missing cells in the user's units, drawn given the parameters.
    pub fn imputed(&self, normal: &Normal, random: &mut Stream) -> Result<Vec<f64>> {
        let mut cells = vec![0.0; self.columns.len()];
        self.impute(normal, &mut cells, random, || Ok(()))?;
        Ok(self.in_units(&cells).collect())
    }

    fn in_units(&self, cells: &[f64]) -> impl Iterator<Item = f64> {
        cells
            .iter()
            .zip(&self.columns)
            .map(|(cell, &column)| self.units.origin[column] + self.units.unit[column] * cell)
    }

    /// Draws the missing cells, and returns the moments of the completed table.
    fn impute(
        &self,
        normal: &Normal,
        cells: &mut [f64],
        random: &mut Stream,
        beat: impl Fn() -> Result<()>,
    ) -> Result<Moments> {
        let (mean, precision, mut moments) = (normal.mean.as_slice(), normal.precision(), self.complete.clone());
        let mut point = mean.to_vec();
        for Pattern { missing, rows, first_cells } in &self.patterns {
            let block = factorised(precision.select_rows(missing).select_columns(missing))?;
            let mut offsets = DVector::zeros(missing.len());
            for (row, &first) in rows.chunks_exact(mean.len()).zip(first_cells) {
                beat()?;
                point.copy_from_slice(row);
                missing.iter().for_each(|&column| point[column] = mean[column]);
                for (offset, &column) in offsets.iter_mut().zip(missing) {
                    let weights = &precision.as_slice()[column * mean.len()..];
                    *offset = point.iter().zip(mean).zip(weights).map(|((x, mean), weight)| weight * (mean - x)).sum();
                }
                offsets = canonical_normal(&block, offsets, random);
                for ((cell, offset), &column) in cells[first..].iter_mut().zip(&offsets).zip(missing) {
                    point[column] += offset;
                    *cell = point[column];
                }
                moments.add(&point);
            }
        }
        Ok(moments)
    }
}

pub struct MissingNormal {
    table: Arc<Table>,
    normal: Normal,
    cells: Vec<f64>,
}

impl MissingNormal {
    pub fn new(table: Arc<Table>, start: Normal) -> Self {
        Self { cells: vec![0.0; table.columns.len()], table, normal: start }
    }
}

impl Sampler for MissingNormal {
    fn sweep(&mut self, random: &mut Stream, heart: &Heart) -> Result<Transition> {
        let moments = self.table.impute(&self.normal, &mut self.cells, random, || heart.beat())?;
        self.normal.update(&self.table.prior, &moments, random)?;
        Ok(Transition { log_density: f64::NAN, ..Transition::proposal(1.0) })
    }

    /// The cells follow the parameters, if the draw has room for them.
    fn record(&mut self, draw: &mut [f64]) {
        let room = self.normal.record(&self.table.units, draw);
        room.iter_mut().zip(self.table.in_units(&self.cells)).for_each(|(to, cell)| *to = cell);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::geweke::{FAIL, Joint, PASS, discrepancy};
    use crate::models::normal::tests::{from_prior, prior, statistics};

    /// Row `r` lacks the columns that the bits of `r` name.
    struct Test {
        normal: Normal,
        values: Vec<f64>,
        /// What the sampler is told of the prior's degrees of freedom, less the truth.
        mistake: f64,
    }

    impl Joint for Test {
        fn draw_parameters(&mut self, random: &mut Stream) {
            self.normal = from_prior(&prior(3), random);
        }

        fn draw_data(&mut self, random: &mut Stream) {
            self.values.chunks_exact_mut(3).for_each(|row| self.normal.draw(random, row));
        }

        fn update(&mut self, random: &mut Stream, heart: &Heart) {
            let is_missing = |cell: usize| (cell / 3) >> (cell % 3) & 1 == 1;
            let seen: Vec<f64> =
                (0..24).map(|cell| if is_missing(cell) { f64::NAN } else { self.values[cell] }).collect();
            let prior = Prior { df: prior(3).df + self.mistake, ..prior(3) };
            let units = Units { origin: vec![0.0; 3], unit: vec![1.0; 3], order: vec![0, 1, 2] };
            let mut sampler = MissingNormal::new(Arc::new(Table::new(&seen, prior, units)), self.normal.clone());
            sampler.sweep(random, heart).unwrap();
            (0..24).filter(|&cell| is_missing(cell)).zip(sampler.cells).for_each(|(cell, x)| self.values[cell] = x);
            self.normal = sampler.normal;
        }

        fn statistics(&self) -> Vec<f64> {
            [3, 15].into_iter().flat_map(|first| statistics(&self.normal, &self.values[first..][..3])).collect()
        }
    }

    #[test]
    fn geweke_passes_it_and_catches_a_wrong_degree_of_freedom() {
        let test = |mistake| {
            let normal = from_prior(&prior(3), &mut crate::random::stream(0, crate::random::Purpose::Chain, 0, 0));
            discrepancy(&mut Test { normal, values: vec![0.0; 24], mistake }, 6000, 8)
        };
        assert!(test(0.0) < PASS && test(1.0) > FAIL, "{} {}", test(0.0), test(1.0));
    }
}
