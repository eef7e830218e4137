//! A covariance matrix whose square roots may lie anywhere in the range of a float.

/// Entry (i, j) is `units[i] * units[j] * scaled[i, j]`, so an error of 1e-200 survives being squared.
#[derive(Clone, Debug, Default)]
pub struct Covariance {
    units: Vec<f64>,
    /// The lower triangle by rows, or only the diagonal.
    scaled: Vec<f64>,
    full: bool,
}

impl Covariance {
    /// The sum of the outer products of independent deviations, given as a row of them for each quantity.
    pub fn from_deviations(mut rows: Vec<f64>, quantities: usize, full: bool) -> Self {
        let width = rows.len() / quantities;
        let units = rows.chunks_mut(width).map(|row| {
            let unit = row.iter().fold(f64::MIN_POSITIVE, |unit, deviation| unit.max(deviation.abs()));
            row.iter_mut().for_each(|deviation| *deviation *= 1.0 / unit);
            unit
        });
        let units = units.collect();
        // Transposed, the inner loop runs along a row of the matrix and vectorises.
        let columns: Vec<f64> =
            (0..rows.len()).map(|index| rows[index % quantities * width + index / quantities]).collect();
        let mut scaled = Vec::with_capacity(if full { quantities * (quantities + 1) / 2 } else { quantities });
        for i in 0..quantities {
            let (start, others) = (scaled.len(), if full { 0..i + 1 } else { i..i + 1 });
            scaled.resize(start + others.len(), 0.0);
            for column in columns.chunks(quantities) {
                let own = column[i];
                scaled[start..]
                    .iter_mut()
                    .zip(&column[others.clone()])
                    .for_each(|(entry, other)| *entry += own * other);
            }
        }
        Self { units, scaled, full }
    }

    /// Adds the covariance of `factor` times the other's quantities.
    pub fn add(&mut self, other: &Self, factor: f64) {
        if self.units.is_empty() {
            *self = Self {
                units: vec![f64::MIN_POSITIVE; other.units.len()],
                scaled: vec![0.0; other.scaled.len()],
                ..*other
            };
        }
        let mut shares = (vec![], vec![]);
        for (unit, other_unit) in self.units.iter_mut().zip(&other.units) {
            let common = unit.max(other_unit * factor);
            shares.0.push(*unit / common);
            shares.1.push(other_unit * factor / common);
            *unit = common;
        }
        for i in 0..self.units.len() {
            let (others, end) = (if self.full { 0..i + 1 } else { i..i + 1 }, self.diagonal(i) + 1);
            let entries = self.scaled[end - others.len()..end].iter_mut().zip(&other.scaled[end - others.len()..end]);
            for ((entry, added), (own, its)) in entries.zip(shares.0[others.clone()].iter().zip(&shares.1[others])) {
                *entry = *entry * (shares.0[i] * own) + added * (shares.1[i] * its);
            }
        }
    }

    pub fn sdev(&self, i: usize) -> f64 {
        self.units[i] * self.scaled[self.diagonal(i)].sqrt()
    }

    /// The square matrix of correlations, if they were kept. A quantity with no error correlates with no other.
    pub fn correlations(&self) -> Option<Vec<f64>> {
        let size = self.units.len();
        let entry = |index: usize| {
            let (i, j) = ((index / size).max(index % size), (index / size).min(index % size));
            let norm = self.scaled[self.diagonal(i)].sqrt() * self.scaled[self.diagonal(j)].sqrt();
            if i == j {
                1.0
            } else if norm > 0.0 {
                self.scaled[self.diagonal(i) - i + j] / norm
            } else {
                0.0
            }
        };
        self.full.then(|| (0..size * size).map(entry).collect())
    }

    fn diagonal(&self, i: usize) -> usize {
        if self.full { i * (i + 3) / 2 } else { i }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_any_scale_add_up() {
        // The deviations (3, 0) and (4, 1) give variances 25 and 1, and a covariance of 4.
        let mut total = Covariance::default();
        total.add(&Covariance::from_deviations(vec![3e-200, 0.0], 2, true), 1.0);
        total.add(&Covariance::from_deviations(vec![2e-200, 0.5e200], 2, true), 2.0);
        assert!((total.sdev(0) / 5e-200 - 1.0).abs() < 1e-15 && (total.sdev(1) / 1e200 - 1.0).abs() < 1e-15);
        assert!((total.correlations().unwrap()[1] - 0.8).abs() < 1e-15);
    }
}
