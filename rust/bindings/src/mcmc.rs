//! Kernels, chains and their diagnostics.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray3, PyReadwriteArray3};
use pyo3::prelude::*;
use ulam_core::mcmc::diagnostics::{Chains, Summary, summarise};
use ulam_core::mcmc::{
    Chain, DensityChain, Family, GradientFree, Method, Nuts, Output, Proposal, Run, Shape, TRACED, Tempering,
};
use ulam_core::random::Stream;
use ulam_core::target::Cost;

use crate::density::PyDensity;
use crate::errors::{InputError, foreign};
use crate::monitor::run_detached;

/// A kind of kernel with its settings.
#[pyclass(name = "Method", module = "ulam._core", frozen)]
pub struct PyMethod {
    pub method: Arc<dyn Method>,
    pub calls_python: bool,
}

#[pymethods]
impl PyMethod {
    #[staticmethod]
    fn nuts(metric: &str, target_acceptance: Option<f64>, max_depth: usize, max_halvings: u32) -> Self {
        let shape = match metric {
            "diagonal" => Shape::Diagonal,
            "dense" => Shape::Dense,
            _ => Shape::Auto,
        };
        Self { method: Arc::new(Nuts { shape, target_acceptance, max_depth, max_halvings }), calls_python: false }
    }

    /// `propose(position, seed)` returns a position and its Hastings term.
    #[staticmethod]
    fn metropolis(steps: Option<usize>, propose: Option<Py<PyAny>>) -> Self {
        Self::gradient_free(
            propose.map_or(Family::RandomWalk, |propose| Family::Hastings(Arc::new(Callback(propose)))),
            steps,
        )
    }

    #[staticmethod]
    fn slice(steps: Option<usize>) -> Self {
        Self::gradient_free(Family::Slice, steps)
    }

    #[staticmethod]
    fn ensemble(steps: Option<usize>) -> Self {
        Self::gradient_free(Family::Ensemble, steps)
    }

    fn tempered(&self, has_proper_prior: bool) -> Self {
        Self { method: Arc::new(Tempering { inner: self.method.clone(), has_proper_prior }), ..*self }
    }
}

impl PyMethod {
    fn gradient_free(family: Family, steps: Option<usize>) -> Self {
        Self { calls_python: matches!(family, Family::Hastings(_)), method: Arc::new(GradientFree { family, steps }) }
    }
}

pub struct Callback(pub Py<PyAny>);

impl Proposal for Callback {
    fn propose(&self, position: &[f64], proposed: &mut [f64], random: &mut Stream) -> ulam_core::Result<f64> {
        let seed: u128 = rand::RngExt::random(random);
        let call = |py: Python| {
            let outcome = self.0.bind(py).call1((PyArray1::from_slice(py, position), seed))?;
            let (values, log_ratio): (PyReadonlyArray1<f64>, f64) = outcome.extract()?;
            proposed.iter_mut().zip(values.as_array()).for_each(|(to, from)| *to = *from);
            Ok(log_ratio)
        };
        Python::attach(call).map_err(foreign)
    }
}

/// A chain that has not started. Every kind of chain reaches [`PyRun`] as one of these.
#[pyclass(name = "Chain", module = "ulam._core", frozen)]
pub struct PyChain {
    chain: Mutex<Option<Box<dyn Chain>>>,
    calls_python: bool,
}

#[pymethods]
impl PyChain {
    #[staticmethod]
    fn on_density(density: &PyDensity, method: &PyMethod, start: Vec<f64>, warmup: Option<usize>) -> PyResult<Self> {
        if start.is_empty() || start.len() != density.0.dimension() {
            return Err(InputError::new_err("a chain needs a start with one number for each coordinate"));
        }
        let chain = DensityChain::new(density.0.clone(), &*method.method, start, warmup);
        let calls_python = method.calls_python || matches!(density.0.cost(), Cost::Callback { .. });
        Ok(Self::new(chain, calls_python))
    }
}

impl PyChain {
    pub fn new(chain: impl Chain + 'static, calls_python: bool) -> Self {
        Self { chain: Mutex::new(Some(Box::new(chain))), calls_python }
    }

    fn take(&self) -> PyResult<Box<dyn Chain>> {
        let chain = self.chain.lock().ok().and_then(|mut chain| chain.take());
        chain.ok_or_else(|| InputError::new_err("a chain can join only one run"))
    }
}

#[pyclass(name = "Run", module = "ulam._core")]
pub struct PyRun(Mutex<Run>);

#[pymethods]
impl PyRun {
    #[new]
    fn new(chains: Vec<PyRef<PyChain>>, seed: u64, thin: u64) -> PyResult<Self> {
        let most_threads = if chains.iter().any(|chain| chain.calls_python) { 1 } else { usize::MAX };
        let chains = chains.iter().map(|chain| chain.take()).collect::<PyResult<_>>()?;
        Ok(Self(Mutex::new(Run::new(chains, seed, thin, most_threads))))
    }

    fn replace(&mut self, index: usize, chain: &PyChain) -> PyResult<()> {
        self.run().replace(index, chain.take()?);
        Ok(())
    }

    fn thin_out(&mut self) {
        self.run().thin_out();
    }

    /// Finishes warm-up and fills the arrays, whose axes are chain, draw and column, from the first draw not yet made.
    fn advance(
        &mut self,
        py: Python,
        mut draws: PyReadwriteArray3<f64>,
        mut trace: PyReadwriteArray3<f64>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (mut draws, mut trace) = (draws.as_array_mut(), trace.as_array_mut());
        let outputs = draws.outer_iter_mut().zip(trace.outer_iter_mut()).map(|(draws, trace)| {
            Some(Output { draws: draws.into_slice()?, trace: trace.into_slice()?.as_chunks_mut::<TRACED>().0 })
        });
        let outputs = outputs.collect::<Option<_>>().ok_or_else(|| InputError::new_err("draws must be contiguous"))?;
        let run = self.run();
        run_detached(py, threads, progress, |runtime| run.advance(outputs, runtime))
    }

    fn reports(&mut self) -> Vec<HashMap<&'static str, Vec<f64>>> {
        self.run().reports().into_iter().map(HashMap::from_iter).collect()
    }
}

impl PyRun {
    fn run(&mut self) -> &mut Run {
        self.0.get_mut().expect("the lock is never taken")
    }
}

/// Statistics, by name, of each column of an array whose axes are chain, draw and column.
#[pyfunction]
pub fn summarise_draws<'py>(
    py: Python<'py>,
    draws: PyReadonlyArray3<f64>,
    threads: usize,
) -> PyResult<HashMap<&'static str, Bound<'py, PyArray1<f64>>>> {
    let draws = draws.as_array();
    let (shape, values) = (draws.dim().into(), draws.as_standard_layout());
    let values = values.as_slice().expect("the layout is standard");
    let summaries = run_detached(py, threads, None, |runtime| summarise(values, shape, runtime))?;
    let column = |field: fn(&Summary) -> f64| PyArray1::from_iter(py, summaries.iter().map(field));
    Ok(HashMap::from([
        ("mean", column(|summary| summary.mean)),
        ("sd", column(|summary| summary.sd)),
        ("min", column(|summary| summary.quantiles[0])),
        ("q5", column(|summary| summary.quantiles[1])),
        ("median", column(|summary| summary.quantiles[2])),
        ("q95", column(|summary| summary.quantiles[3])),
        ("max", column(|summary| summary.quantiles[4])),
        ("mcse", column(|summary| summary.mcse)),
        ("ess_bulk", column(|summary| summary.ess_bulk)),
        ("ess_tail", column(|summary| summary.ess_tail)),
        ("r_hat", column(|summary| summary.r_hat)),
        ("agreement", column(|summary| summary.agreement)),
        ("present", column(|summary| summary.present)),
        ("frozen_chain", column(|summary| summary.frozen_chain)),
    ]))
}

/// The autocorrelation of each row at the lags `0..lags`.
#[pyfunction]
pub fn autocorrelation<'py>(
    py: Python<'py>,
    rows: numpy::PyReadonlyArray2<f64>,
    lags: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let rows = rows.as_array();
    let (count, length) = rows.dim();
    let lags = lags.min(length);
    let mut correlations = Vec::with_capacity(count * lags);
    for row in rows.outer_iter().filter(|_| lags > 0) {
        let mut values = row.to_vec();
        let mut chain = Chains::new(&mut values, length);
        correlations.extend((0..lags).map(|lag| chain.autocovariance(lag) / chain.autocovariance(0)));
    }
    correlations.into_pyarray(py).reshape([count, lags])
}
