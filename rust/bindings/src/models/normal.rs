//! Chains for the models of a multivariate normal. Matrices are symmetric, and come as flat lists.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ulam_core::models::Sweeps;
use ulam_core::models::missing_normal::{MissingNormal, Table};
use ulam_core::models::multivariate_normal::MultivariateNormal;
use ulam_core::models::normal::{Moments, Normal, Prior, Units};
use ulam_core::models::truncated_normal::{Problem, TruncatedNormal};
use ulam_core::random::{Purpose, stream};

use crate::errors::OrRaise;
use crate::mcmc::PyChain;

/// A mean and a covariance.
type Parameters = (Vec<f64>, Vec<f64>);

/// The attributes of `ulam.models.normal_problem.Standardised`.
#[derive(FromPyObject)]
pub struct Standardised<'py> {
    values: PyReadonlyArray1<'py, f64>,
    origin: Vec<f64>,
    unit: Vec<f64>,
    order: Vec<usize>,
    mean: Vec<f64>,
    mean_sd: Vec<f64>,
    df: f64,
    scale: Vec<f64>,
}

impl Standardised<'_> {
    fn prior(&self) -> Prior {
        Prior::new(&self.mean, &self.mean_sd, self.df, &self.scale)
    }

    fn units(&self) -> Units {
        Units { origin: self.origin.clone(), unit: self.unit.clone(), order: self.order.clone() }
    }

    fn table(&self) -> PyResult<Table> {
        Ok(Table::new(self.values.as_slice()?, self.prior(), self.units()))
    }

    /// With zeros, which are the means, in the missing cells.
    fn moments(&self) -> Moments {
        let values: Vec<f64> = self.values.as_array().iter().map(|&x| if x.is_nan() { 0.0 } else { x }).collect();
        Moments::of(self.mean.len(), values.chunks_exact(self.mean.len()))
    }

    fn start(&self, given: Option<Parameters>, seed: u64, index: u64) -> PyResult<Normal> {
        let dispersed =
            || Normal::dispersed(&self.prior(), &self.moments(), &mut stream(seed, Purpose::Start, 0, index));
        given.map_or_else(dispersed, |(mean, cov)| Normal::new(&mean, &cov)).or_raise()
    }
}

#[pyfunction]
pub fn truncated_normal_chain(
    data: Standardised,
    limits: [Vec<f64>; 2],
    start: Option<Parameters>,
    warmup: Option<usize>,
    seed: u64,
    index: u64,
) -> PyResult<PyChain> {
    let [lower, upper] = limits;
    let problem = Problem { prior: data.prior(), units: data.units(), moments: data.moments(), lower, upper };
    Ok(PyChain::new(TruncatedNormal::new(Arc::new(problem), data.start(start, seed, index)?, warmup), false))
}

#[pyfunction]
pub fn missing_normal_chain(
    data: Standardised,
    start: Option<Parameters>,
    warmup: usize,
    seed: u64,
    index: u64,
) -> PyResult<PyChain> {
    let sampler = MissingNormal::new(Arc::new(data.table()?), data.start(start, seed, index)?);
    Ok(PyChain::new(Sweeps::new(sampler, warmup), false))
}

/// The missing cells, drawn given each of `draws`.
#[pyfunction]
pub fn impute<'py>(
    py: Python<'py>,
    data: Standardised,
    draws: Vec<Parameters>,
    seed: u64,
) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
    let table = data.table()?;
    let cells = |(index, (mean, cov)): (u64, Parameters)| {
        py.check_signals()?;
        let normal = Normal::new(&mean, &cov).or_raise()?;
        Ok(table.imputed(&normal, &mut stream(seed, Purpose::Start, 1, index)).or_raise()?.into_pyarray(py))
    };
    (0..).zip(draws).map(cells).collect()
}

#[pyfunction]
pub fn multivariate_normal_chain(
    parameters: Parameters,
    limits: [Vec<f64>; 2],
    order: Vec<usize>,
    warmup: usize,
    seed: u64,
    index: u64,
) -> PyResult<PyChain> {
    let normal = Normal::new(&parameters.0, &parameters.1).or_raise()?;
    let sampler = MultivariateNormal::new(normal, limits, order, &mut stream(seed, Purpose::Start, 0, index));
    Ok(PyChain::new(Sweeps::new(sampler, warmup), false))
}
