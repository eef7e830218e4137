//! A multivariate normal with unknown mean and covariance, and its conditionals given complete data.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use rand::Rng;

use super::variates::{gamma, normal};
use crate::{Error, Result};

/// Independent normals on the elements of the mean, and an inverse Wishart on the covariance.
#[derive(Clone, Debug)]
pub struct Prior {
    pub mean: DVector<f64>,
    pub mean_sd: DVector<f64>,
    pub df: f64,
    pub scale: DMatrix<f64>,
}

impl Prior {
    pub fn new(mean: &[f64], mean_sd: &[f64], df: f64, scale: &[f64]) -> Self {
        let scale = DMatrix::from_column_slice(mean.len(), mean.len(), scale);
        Self { mean: mean.to_vec().into(), mean_sd: mean_sd.to_vec().into(), df, scale }
    }
}

/// Chains work on data near zero with a spread near one. This says how to put their draws back.
#[derive(Clone, Debug)]
pub struct Units {
    pub origin: Vec<f64>,
    pub unit: Vec<f64>,
    /// The chain's coordinate for each of the user's columns.
    pub order: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Normal {
    pub mean: DVector<f64>,
    /// Lower triangular. Its product with its transpose is the covariance.
    pub factor: DMatrix<f64>,
}

/// Sums over points, and over the lower triangles of their outer products.
#[derive(Clone, Debug)]
pub struct Moments {
    pub count: f64,
    pub sum: DVector<f64>,
    products: DMatrix<f64>,
}

impl Moments {
    pub fn of<'a>(dimension: usize, points: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut moments =
            Self { count: 0.0, sum: DVector::zeros(dimension), products: DMatrix::zeros(dimension, dimension) };
        points.into_iter().for_each(|point| moments.add(point));
        moments
    }

    #[inline]
    pub fn add(&mut self, point: &[f64]) {
        self.count += 1.0;
        let columns = self.products.as_mut_slice().chunks_exact_mut(point.len());
        for (j, (column, sum)) in columns.zip(self.sum.as_mut_slice()).enumerate() {
            *sum += point[j];
            column[j..].iter_mut().zip(&point[j..]).for_each(|(product, x)| *product += x * point[j]);
        }
    }

    /// An element of the sum of outer products about `centre`, with `i >= j`.
    #[inline]
    pub fn scatter(&self, centre: &DVector<f64>, i: usize, j: usize) -> f64 {
        self.products[(i, j)] - self.sum[i] * centre[j] - centre[i] * (self.sum[j] - self.count * centre[j])
    }
}

impl Normal {
    pub fn new(mean: &[f64], covariance: &[f64]) -> Result<Self> {
        let factor = factorised(DMatrix::from_column_slice(mean.len(), mean.len(), covariance))?.unpack();
        Ok(Self { mean: mean.to_vec().into(), factor })
    }

    /// A start that is spread somewhat more widely than the posterior of these data would be.
    pub fn dispersed(prior: &Prior, moments: &Moments, random: &mut impl Rng) -> Result<Self> {
        let mean = &moments.sum / moments.count.max(1.0);
        let mut start = Self { factor: DMatrix::zeros(0, 0), mean };
        start.draw_covariance(prior, moments, random)?;
        let spread = 2.0 / (4.0 + moments.count).sqrt();
        start.mean += &start.factor * normals(start.mean.len(), random) * spread;
        start.factor *= (0.5 * spread * normal(random)).exp();
        Ok(start)
    }

    /// Draws the covariance given the mean, and then the mean given the covariance.
    pub fn update(&mut self, prior: &Prior, moments: &Moments, random: &mut impl Rng) -> Result<()> {
        self.draw_covariance(prior, moments, random)?;
        let mut precision = self.precision();
        let weights = prior.mean_sd.map(|sd| sd.powi(-2));
        let shift = &precision * &moments.sum + prior.mean.component_mul(&weights);
        precision *= moments.count;
        precision.set_diagonal(&(precision.diagonal() + weights));
        self.mean = canonical_normal(&factorised(precision)?, shift, random);
        Ok(())
    }

    fn draw_covariance(&mut self, prior: &Prior, moments: &Moments, random: &mut impl Rng) -> Result<()> {
        let scale = prior.scale.map_with_location(|i, j, x| x + moments.scatter(&self.mean, i.max(j), i.min(j)));
        self.factor = inverse_wishart_factor(prior.df + moments.count, &factorised(scale)?, random);
        Ok(())
    }

    pub fn precision(&self) -> DMatrix<f64> {
        Cholesky::pack_dirty(self.factor.clone()).inverse()
    }

    #[inline]
    pub fn draw(&self, random: &mut impl Rng, point: &mut [f64]) {
        point.copy_from_slice(self.mean.as_slice());
        for (j, column) in self.factor.as_slice().chunks_exact(point.len()).enumerate() {
            let z = normal(random);
            point[j..].iter_mut().zip(&column[j..]).for_each(|(x, slope)| *x += slope * z);
        }
    }

    /// Writes the mean, the standard deviations and, in several dimensions, the covariance. Returns the room left.
    pub fn record<'a>(&self, units: &Units, draw: &'a mut [f64]) -> &'a mut [f64] {
        let dimension = self.mean.len();
        let covariance = |i: usize, j: usize| self.factor.row(i).dot(&self.factor.row(j));
        for (column, &i) in units.order.iter().enumerate() {
            draw[column] = units.origin[i] + units.unit[i] * self.mean[i];
            draw[dimension + column] = units.unit[i] * covariance(i, i).sqrt();
            for (other, &j) in units.order.iter().enumerate().filter(|_| dimension > 1) {
                draw[(2 + column) * dimension + other] = units.unit[i] * units.unit[j] * covariance(i, j);
            }
        }
        &mut draw[if dimension > 1 { (2 + dimension) * dimension } else { 2 }..]
    }
}

pub fn factorised(matrix: DMatrix<f64>) -> Result<Cholesky<f64, Dyn>> {
    matrix.cholesky().ok_or_else(|| {
        Error::Input("A covariance matrix is singular, to within rounding. Is one column a function of others?".into())
    })
}

fn normals(count: usize, random: &mut impl Rng) -> DVector<f64> {
    DVector::from_fn(count, |_, _| normal(random))
}

/// A draw from the normal with this precision, whose mean times the precision is `shift`.
pub fn canonical_normal(
    precision: &Cholesky<f64, Dyn>,
    mut shift: DVector<f64>,
    random: &mut impl Rng,
) -> DVector<f64> {
    precision.l_dirty().solve_lower_triangular_unchecked_mut(&mut shift);
    shift.iter_mut().for_each(|value| *value += normal(random));
    precision.l_dirty().tr_solve_lower_triangular_unchecked_mut(&mut shift);
    shift
}

/// The lower Cholesky factor of an inverse Wishart draw, by Bartlett's decomposition.
pub fn inverse_wishart_factor(df: f64, scale: &Cholesky<f64, Dyn>, random: &mut impl Rng) -> DMatrix<f64> {
    let dimension = scale.l_dirty().nrows();
    let bartlett = DMatrix::from_fn(dimension, dimension, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => 0.0,
        std::cmp::Ordering::Equal => (2.0 * gamma(random, 0.5 * (df - (dimension - 1 - i) as f64))).sqrt(),
        std::cmp::Ordering::Greater => normal(random),
    });
    let mut transposed = scale.l().transpose();
    bartlett.tr_solve_lower_triangular_unchecked_mut(&mut transposed);
    transposed.transpose()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn prior(dimension: usize) -> Prior {
        let scale = DMatrix::from_fn(dimension, dimension, |i, j| if i == j { 4.0 } else { 2.0 });
        let (mean, mean_sd) =
            (DVector::from_element(dimension, 0.3), DVector::from_fn(dimension, |i, _| 1.0 + 0.2 * i as f64));
        Prior { mean, mean_sd, df: dimension as f64 + 4.0, scale }
    }

    /// Inverts a sum of outer products, and so owes nothing to Bartlett's decomposition.
    pub fn from_prior(prior: &Prior, random: &mut impl Rng) -> Normal {
        let dimension = prior.mean.len();
        let root = prior.scale.clone().cholesky().unwrap().inverse().cholesky().unwrap().unpack();
        let points = root * DMatrix::from_fn(dimension, prior.df as usize, |_, _| normal(random));
        let covariance = (&points * points.transpose()).cholesky().unwrap().inverse();
        let mean = &prior.mean + prior.mean_sd.component_mul(&normals(dimension, random));
        Normal { mean, factor: covariance.cholesky().unwrap().unpack() }
    }

    pub fn statistics(normal: &Normal, point: &[f64]) -> Vec<f64> {
        let residual = normal.factor.solve_lower_triangular(&(DVector::from_column_slice(point) - &normal.mean));
        let factor = normal.factor.map_with_location(|i, j, x| if i == j { x.ln() } else { x.atan() });
        normal.mean.iter().chain(&factor).copied().chain(residual.unwrap().iter().map(|x| x.atan())).collect()
    }
}
