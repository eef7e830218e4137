//! Planets in radial velocities.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ulam_core::models::radial_velocity::{LogUniform, Prior, RadialVelocity, Survey, keplerian};

use super::jumps::PyJumpSettings;
use crate::errors::InputError;
use crate::mcmc::PyChain;

#[pyclass(name = "RadialVelocity", module = "ulam._core", frozen)]
pub struct PyRadialVelocity(RadialVelocity);

/// As `ulam.models.radial_velocity_priors.Priors` has them.
#[derive(FromPyObject)]
struct Priors {
    max_planets: usize,
    period: (f64, f64),
    rare_below: f64,
    amplitude_scales: Vec<f64>,
    epoch: f64,
    offset: Vec<(f64, f64)>,
    trend: Vec<(f64, f64)>,
    jitter: Vec<(f64, f64, f64)>,
    nightly_share: Vec<(f64, f64, f64)>,
    stellar_noise: Vec<(f64, f64, f64)>,
}

#[pymethods]
impl PyRadialVelocity {
    /// The rows are in order of time.
    #[new]
    fn new(
        time: Vec<f64>,
        rv: Vec<f64>,
        errors: Vec<f64>,
        instruments: Vec<usize>,
        repeats: Vec<usize>,
        priors: Priors,
    ) -> PyResult<Self> {
        let is_sound = time.len() > 1
            && [rv.len(), errors.len(), instruments.len()] == [time.len(); 3]
            && instruments.iter().all(|&instrument| instrument < priors.offset.len())
            && priors.jitter.len() == priors.offset.len()
            && repeats.iter().all(|row| (1..time.len()).contains(row))
            && [0, priors.offset.len()].contains(&priors.nightly_share.len())
            && [0, 4].contains(&priors.stellar_noise.len());
        if !is_sound {
            return Err(InputError::new_err("the columns and the priors do not match"));
        }
        let mut shares = vec![0.0; priors.offset.len()];
        instruments.iter().for_each(|&at| shares[at] += 1.0 / time.len() as f64);
        let ranges = priors.jitter.iter().chain(&priors.nightly_share).chain(&priors.stellar_noise);
        let survey = Survey {
            times: time.iter().map(|time| time - priors.epoch).collect(),
            velocities: rv.iter().zip(&instruments).map(|(rv, &at)| rv - priors.offset[at].0).collect(),
            errors,
            instruments,
            repeats,
            baseline: vec![],
            prior: Prior {
                most_planets: priors.max_planets,
                frequency: LogUniform::new(1.0 / priors.period.1, 1.0 / priors.period.0, 0.0),
                rare_above: 1.0 / priors.rare_below,
                has_nightly_noise: !priors.nightly_share.is_empty(),
                amplitudes: priors.amplitude_scales,
                noise: ranges.map(|&(least, most, knee)| LogUniform::new(least, most, knee)).collect(),
                shares,
            },
        };
        let baseline = [priors.offset, priors.trend].concat();
        let survey = survey.with_baseline(&baseline.iter().map(|(_, width)| *width).collect::<Vec<_>>());
        Ok(Self(RadialVelocity { survey, epoch: priors.epoch, baseline }))
    }

    fn chain(&self, settings: &PyJumpSettings) -> PyChain {
        settings.chain(self.0.clone(), false)
    }

    /// `noise` holds the jitters, their nightly shares, and the parameters of the stellar noise.
    fn stellar_noise<'py>(
        &self,
        py: Python<'py>,
        residuals: Vec<f64>,
        noise: Vec<f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        if (residuals.len(), noise.len()) != (self.0.survey.times.len(), self.0.survey.prior.noise.len()) {
            return Err(InputError::new_err("the residuals and the noise do not match the model"));
        }
        Ok(self.0.stellar_noise(&residuals, &noise).into_pyarray(py))
    }

    /// `elements` are the period, semi-amplitude, eccentricity, argument of periastron and time of periastron.
    #[staticmethod]
    fn keplerian<'py>(times: PyReadonlyArray1<'py, f64>, elements: [f64; 5]) -> Bound<'py, PyArray1<f64>> {
        keplerian(&times.as_array().to_vec(), elements).into_pyarray(times.py())
    }
}
