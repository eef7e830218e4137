//! The linear map from whitened coordinates, in which the posterior should look like a unit normal, to the model's.

use nalgebra::DMatrix;

use crate::mcmc::vector::{add_product, add_scaled, dot};

/// The map `diag(scale) * correction`. The inverse mass matrix is this times its transpose.
#[derive(Clone, Debug)]
pub struct Metric {
    pub scale: Vec<f64>,
    correction: Correction,
    /// The number of directions that the correction stretches.
    pub rank: usize,
    /// The log of the determinant.
    pub log_volume: f64,
}

/// A symmetric matrix that stretches some orthonormal directions and leaves the rest.
#[derive(Clone, Debug)]
enum Correction {
    LowRank { directions: Vec<f64>, excess: Vec<f64> },
    Dense(Vec<f64>),
}

impl Metric {
    pub fn diagonal(scale: Vec<f64>) -> Self {
        let directions = DMatrix::zeros(scale.len(), 0);
        Self::new(scale, &directions, &[])
    }

    /// Stretches each column of `directions` by its entry in `stretch`, and then each coordinate by its scale.
    pub fn new(scale: Vec<f64>, directions: &DMatrix<f64>, stretch: &[f64]) -> Self {
        let (dimension, rank) = directions.shape();
        let excess: Vec<f64> = stretch.iter().map(|stretch| stretch - 1.0).collect();
        let correction = if 3 * rank > dimension {
            let mut weighted = directions.clone();
            weighted.column_iter_mut().zip(&excess).for_each(|(mut column, excess)| column *= *excess);
            let mut matrix = weighted * directions.transpose() + DMatrix::identity(dimension, dimension);
            // The integrator conserves energy only if the two maps below are each other's transpose.
            matrix.fill_upper_triangle_with_lower_triangle();
            Correction::Dense(matrix.as_slice().to_vec())
        } else {
            Correction::LowRank { directions: directions.as_slice().to_vec(), excess }
        };
        let log_volume = scale.iter().chain(stretch).map(|factor| factor.ln()).sum();
        Self { scale, correction, rank, log_volume }
    }

    /// The variance that the metric expects of one coordinate.
    pub fn variance(&self, coordinate: usize) -> f64 {
        let dimension = self.scale.len();
        let corrected: f64 = match &self.correction {
            Correction::Dense(matrix) => matrix[coordinate * dimension..][..dimension].iter().map(|x| x * x).sum(),
            Correction::LowRank { directions, excess } => {
                let parts = directions.chunks_exact(dimension).zip(excess);
                1.0 + parts
                    .map(|(direction, excess)| direction[coordinate].powi(2) * excess * (2.0 + excess))
                    .sum::<f64>()
            }
        };
        corrected * self.scale[coordinate].powi(2)
    }

    /// Moves `position` for the time `step` at this whitened momentum.
    #[inline(always)]
    pub fn drift(&self, position: &mut [f64], step: f64, momentum: &[f64], scratch: &mut [f64]) {
        let velocity = if self.rank == 0 {
            momentum
        } else {
            self.correct(momentum, scratch);
            scratch
        };
        for ((position, velocity), scale) in position.iter_mut().zip(velocity).zip(&self.scale) {
            *position += step * scale * velocity;
        }
    }

    /// The gradient in whitened coordinates.
    #[inline(always)]
    pub fn force(&self, gradient: &[f64], force: &mut [f64], scratch: &mut [f64]) {
        let scaled = if self.rank == 0 { &mut *force } else { &mut *scratch };
        for ((scaled, gradient), scale) in scaled.iter_mut().zip(gradient).zip(&self.scale) {
            *scaled = gradient * scale;
        }
        if self.rank > 0 {
            self.correct(scratch, force);
        }
    }

    #[inline(always)]
    fn correct(&self, vector: &[f64], out: &mut [f64]) {
        match &self.correction {
            Correction::Dense(matrix) => {
                out.fill(0.0);
                add_product(out, 1.0, matrix, vector);
            }
            Correction::LowRank { directions, excess } => {
                out.copy_from_slice(vector);
                for (direction, excess) in directions.chunks_exact(vector.len()).zip(excess) {
                    add_scaled(out, excess * dot(direction, vector), direction);
                }
            }
        }
    }
}
