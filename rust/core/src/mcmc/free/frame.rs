//! Axes along which the posterior should look like a unit normal, learnt without gradients.

use nalgebra::{DMatrix, DVector, SymmetricEigen};

use crate::Result;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::{add_product, add_scaled};

/// Each lesson is learnt in the coordinates of the last, so precision does not depend on the model's scales.
#[derive(Clone, Debug)]
pub struct Frame {
    axes: DMatrix<f64>,
    inverse: DMatrix<f64>,
    pub log_volume: f64,
}

impl Frame {
    pub fn unit(dimension: usize) -> Self {
        let identity = DMatrix::identity(dimension, dimension);
        Self { axes: identity.clone(), inverse: identity, log_volume: 0.0 }
    }

    pub fn dimension(&self) -> usize {
        self.axes.nrows()
    }

    pub fn axis(&self, index: usize) -> &[f64] {
        &self.axes.as_slice()[index * self.dimension()..][..self.dimension()]
    }

    pub fn covariance(&self) -> DMatrix<f64> {
        &self.axes * self.axes.transpose()
    }

    /// Moves `position` by `factor` times a whitened step.
    pub fn displace(&self, position: &mut [f64], factor: f64, step: &[f64]) {
        add_product(position, factor, self.axes.as_slice(), step);
    }

    /// The squared distance in whitened coordinates.
    pub fn separation(&self, a: &[f64], b: &[f64], scratch: &mut [f64]) -> f64 {
        scratch.fill(0.0);
        for ((a, b), column) in a.iter().zip(b).zip(self.inverse.as_slice().chunks_exact(a.len())) {
            add_scaled(scratch, a - b, column);
        }
        scratch.iter().map(|z| z * z).sum()
    }

    pub fn whiten(&self, centred_rows: &DMatrix<f64>) -> DMatrix<f64> {
        centred_rows * self.inverse.transpose()
    }

    /// Lengthens each axis by its factor, unless that would take it out of range.
    pub fn stretch(&mut self, factors: impl IntoIterator<Item = f64>) {
        for (index, factor) in factors.into_iter().enumerate() {
            if (1e-100..1e100).contains(&(factor * self.axes.column(index).amax())) {
                self.axes.column_mut(index).scale_mut(factor);
                self.inverse.row_mut(index).unscale_mut(factor);
                self.log_volume += factor.ln();
            }
        }
    }

    fn rotate(&mut self, rotation: &DMatrix<f64>) {
        self.axes = &self.axes * rotation;
        self.inverse = rotation.transpose() * &self.inverse;
    }

    /// Makes the axes conjugate and of unit curvature, from second differences over their present lengths. For a
    /// normal this is exact however far away the point is. Returns the typical curvature before, if it succeeds.
    pub fn follow_curvature(&mut self, point: &Point, target: &mut Target) -> Result<Option<f64>> {
        let (dimension, level) = (self.dimension(), target.log_density(point.terms));
        let mut probe = point.position.clone();
        let mut along = |i: usize, j: usize| -> Result<f64> {
            let mut drop = 0.0;
            for sign in [0.5, -0.5] {
                probe.copy_from_slice(&point.position);
                add_scaled(&mut probe, sign, self.axis(i));
                add_scaled(&mut probe, sign, self.axis(j));
                let terms = target.evaluate(&probe)?;
                drop += level - target.log_density(terms);
            }
            Ok(drop)
        };
        let mut curvature = DMatrix::zeros(dimension, dimension);
        for i in 0..dimension {
            curvature[(i, i)] = along(i, i)?;
            for j in 0..i {
                curvature[(i, j)] = 2.0 * along(i, j)? - 0.5 * (curvature[(i, i)] + curvature[(j, j)]);
            }
            if !curvature.row(i).sum().is_finite() {
                return Ok(None);
            }
        }
        let typical = curvature.trace() / dimension as f64;
        let Some(eigen) = eigen(curvature).filter(|_| typical > 0.01) else { return Ok(None) };
        self.rotate(&eigen.eigenvectors);
        self.stretch(eigen.eigenvalues.iter().map(|value| value.abs().max(1e-8 * typical).sqrt().recip()));
        Ok(Some(typical))
    }

    /// Moves towards the covariance of these whitened draws, by as much as their effective number can justify.
    pub fn follow_draws(&mut self, whitened: &DMatrix<f64>, effective_size: f64) {
        let (count, dimension) = (whitened.nrows() as f64, self.dimension() as f64);
        let covariance = whitened.transpose() * whitened / count;
        let sd: DVector<f64> = covariance.diagonal().map(f64::sqrt);
        if !sd.iter().all(|sd| sd.is_normal()) {
            return;
        }
        // The share of a departure from the unit normal that is not noise (James and Stein 1961).
        let trust = |departure: f64, noise: f64| (1.0 - noise / departure).max(0.0);
        let sd_trust = trust(sd.map(f64::ln).norm_squared(), dimension / (2.0 * effective_size));
        self.stretch(sd.iter().map(|sd| sd.powf(sd_trust)));

        let mut correlation = covariance.component_div(&(&sd * sd.transpose()));
        correlation.fill_diagonal(0.0);
        correlation *= trust(correlation.norm_squared(), dimension * (dimension - 1.0) / effective_size);
        if let Some(eigen) = eigen(correlation) {
            self.rotate(&eigen.eigenvectors);
            self.stretch(eigen.eigenvalues.iter().map(|value| (1.0 + value).max(1e-6).sqrt()));
            // Turning back keeps the axes near those that slices have done well along.
            self.rotate(&eigen.eigenvectors.transpose());
        }
    }
}

/// Reads only the lower triangle.
fn eigen(matrix: DMatrix<f64>) -> Option<SymmetricEigen<f64, nalgebra::Dyn>> {
    let most_steps = 100 * matrix.nrows();
    SymmetricEigen::try_new(matrix, f64::EPSILON, most_steps).filter(|eigen| eigen.eigenvectors.sum().is_finite())
}
