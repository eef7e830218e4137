//! Chains for the ready-made models whose dimension varies. Python has checked their arguments.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use ulam_core::mcmc::jump::{JumpChain, JumpModel, JumpSettings};
use ulam_core::models::change_points::ChangePoints;
use ulam_core::models::level_shifts::{LevelPrior, LevelShifts};
use ulam_core::models::mixture::{Mixture, MixturePrior};

use crate::mcmc::PyChain;

#[pyclass(name = "JumpSettings", module = "ulam._core", frozen)]
pub struct PyJumpSettings(pub JumpSettings);

#[pymethods]
impl PyJumpSettings {
    #[new]
    fn new(warmup: Option<usize>, is_tempered: bool, sweeps: Option<usize>) -> Self {
        Self(JumpSettings { warm_up: warmup, is_tempered, sweeps })
    }
}

impl PyJumpSettings {
    pub fn chain(&self, model: impl JumpModel, calls_python: bool) -> PyChain {
        PyChain::new(JumpChain::new(Arc::new(model), self.0), calls_python)
    }
}

#[pyfunction]
pub fn mixture_chain(y: PyReadonlyArray1<f64>, prior: &Bound<PyAny>, settings: &PyJumpSettings) -> PyResult<PyChain> {
    let number = |name| prior.get_item(name)?.extract::<f64>();
    let prior = MixturePrior {
        mean: number("mean")?,
        mean_sd: number("mean_sd")?,
        concentration: number("concentration")?,
        precision_shape: number("precision_shape")?,
        spread: prior.get_item("spread")?.extract()?,
        least_sd: number("least_sd")?,
        counts: prior.get_item("counts")?.extract()?,
    };
    Ok(settings.chain(Mixture::new(y.as_slice()?, prior), false))
}

#[pyfunction]
pub fn change_points_chain(
    times: PyReadonlyArray1<f64>,
    window: (f64, f64),
    log_k_priors: Vec<f64>,
    rate_prior: (f64, f64),
    settings: &PyJumpSettings,
) -> PyResult<PyChain> {
    Ok(settings.chain(ChangePoints::new(times.as_slice()?, window, &log_k_priors, rate_prior), false))
}

#[pyfunction]
pub fn level_shifts_chain(
    x: PyReadonlyArray1<f64>,
    y: PyReadonlyArray1<f64>,
    log_k_priors: Vec<f64>,
    prior: &Bound<PyAny>,
    settings: &PyJumpSettings,
) -> PyResult<PyChain> {
    let number = |name| prior.get_item(name)?.extract::<f64>();
    let prior = LevelPrior {
        level_mean: number("level_mean")?,
        level_sd: number("level_sd")?,
        noise_shape: number("noise_shape")?,
        noise_scale: number("noise_scale")?,
        least_sd: number("least_sd")?,
    };
    Ok(settings.chain(LevelShifts::new(x.as_slice()?, y.as_slice()?, &log_k_priors, prior), false))
}
