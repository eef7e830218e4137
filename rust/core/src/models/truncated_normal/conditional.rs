//! The density of the mean and covariance, given the data and the rejects of the tilted sampler.
//!
//! A truncated normal is an exponential family, so its posterior is nearly normal in the natural parameters, where in
//! the mean and sd it is a long curved ridge. The coordinates are the precision times the mean, and then the rows of
//! the inverse Cholesky factor, each as its ratios to its diagonal and the log of that diagonal.

use nalgebra::{DMatrix, DVector};

use super::Problem;
use crate::Result;
use crate::mcmc::gibbs::BoxedNormal;
use crate::models::normal::Normal;
use crate::target::{DensityEvaluator, LogTerms};

pub fn coordinates(normal: &Normal) -> Vec<f64> {
    let dimension = normal.mean.len();
    let whitener = normal.factor.solve_lower_triangular_unchecked(&DMatrix::identity(dimension, dimension));
    let mut position = whitener.tr_mul(&(&whitener * &normal.mean)).as_slice().to_vec();
    for k in 0..dimension {
        position.extend((0..k).map(|j| whitener[(k, j)] / whitener[(k, k)]).chain([whitener[(k, k)].ln()]));
    }
    position
}

pub fn normal_at(position: &[f64], dimension: usize) -> Normal {
    let mut parts = Parts::new(dimension);
    parts.set(position);
    parts.normal
}

struct Parts {
    normal: Normal,
    whitener: DMatrix<f64>,
    whitened_mean: DVector<f64>,
}

impl Parts {
    fn new(dimension: usize) -> Self {
        let (vector, matrix) = (DVector::zeros(dimension), DMatrix::zeros(dimension, dimension));
        Self {
            normal: Normal { mean: vector.clone(), factor: matrix.clone() },
            whitener: matrix,
            whitened_mean: vector,
        }
    }

    fn set(&mut self, position: &[f64]) {
        let Self { normal: Normal { mean, factor }, whitener, whitened_mean } = self;
        let (natural, mut rows) = position.split_at(mean.len());
        whitened_mean.fill(0.0);
        for k in 0..mean.len() {
            let (ratios, diagonal) = (&rows[..k], rows[k].exp());
            (whitener[(k, k)], factor[(k, k)]) = (diagonal, diagonal.recip());
            for j in 0..k {
                whitener[(k, j)] = ratios[j] * diagonal;
                factor[(k, j)] = -(j..k).map(|i| ratios[i] * factor[(i, j)]).sum::<f64>();
            }
            (0..=k).for_each(|j| whitened_mean[j] += factor[(k, j)] * natural[k]);
            rows = &rows[k + 1..];
        }
        (0..mean.len()).for_each(|k| mean[k] = (0..=k).map(|j| factor[(k, j)] * whitened_mean[j]).sum());
    }
}

pub struct Conditional<'a> {
    problem: &'a Problem,
    parts: Parts,
    pub boxed: BoxedNormal,
    rejects: Vec<f64>,
    /// The rejects' term where they were drawn. Without it, warm-up would take their noise for a drift.
    level: f64,
    scratch: Vec<f64>,
}

impl<'a> Conditional<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let parts = Parts::new(problem.prior.mean.len());
        Self { problem, parts, boxed: BoxedNormal::default(), rejects: vec![], level: 0.0, scratch: vec![] }
    }

    pub fn move_to(&mut self, position: &[f64]) {
        self.parts.set(position);
        let Normal { mean, factor } = &self.parts.normal;
        self.boxed.set(mean.as_slice(), factor, &self.problem.lower, &self.problem.upper);
    }

    pub fn take_rejects(&mut self, rejects: Vec<f64>) {
        self.level = self.boxed.log_density_of_rejects(&rejects, &mut self.scratch);
        self.rejects = rejects;
    }
}

impl DensityEvaluator for Conditional<'_> {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        self.move_to(position);
        let (Problem { prior, moments, .. }, Parts { normal, whitener, .. }) = (self.problem, &self.parts);
        let (dimension, mut total) = (normal.mean.len(), 0.0);
        for k in 0..dimension {
            // The Wishart's determinant, the data's, and the Jacobians of the precision and of the mean.
            let power = (prior.df - dimension as f64 - 1.0) + moments.count + 2.0 * (k + 1) as f64 - 2.0;
            total += power * position[dimension + k * (k + 3) / 2];
            total -= 0.5 * ((normal.mean[k] - prior.mean[k]) / prior.mean_sd[k]).powi(2);
            for j in 0..=k {
                let precision: f64 = (k..dimension).map(|i| whitener[(i, k)] * whitener[(i, j)]).sum();
                let scatter = prior.scale[(k, j)] + moments.scatter(&normal.mean, k, j);
                total -= if j == k { 0.5 } else { 1.0 } * precision * scatter;
            }
        }
        // Far out the quadratic form and the bound cancel to noise, which a chain could climb.
        if self.boxed.log_bound.is_nan() || self.boxed.log_bound * moments.count < -1e12 {
            return Ok(LogTerms { prior: f64::NEG_INFINITY, likelihood: 0.0 });
        }
        let rejects = self.boxed.log_density_of_rejects(&self.rejects, &mut self.scratch) - self.level;
        Ok(LogTerms { prior: total - moments.count * self.boxed.log_bound, likelihood: rejects })
    }

    fn log_terms_and_gradient(&mut self, _: &[f64], _: f64, _: &mut [f64]) -> Result<LogTerms> {
        unreachable!("the kernel needs no gradient")
    }

    fn record(&mut self, _: &[f64], _: &mut [f64]) -> Result<()> {
        unreachable!("the chain records its own draws")
    }
}
