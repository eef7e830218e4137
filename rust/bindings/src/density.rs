//! Log densities: compiled from a graph, or called back in Python.

use std::sync::Arc;

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyString};
use ulam_core::exec::{CalledDensity, DensityFunction, DensityNodes, GraphDensity};
use ulam_core::math::Isa;
use ulam_core::target::{Cost, DensityEvaluator, LogDensity, LogTerms};

use crate::errors::{InputError, OrRaise, foreign};
use crate::graph::{PyGraph, choose_isa, map_rows};

/// A log density on unconstrained coordinates.
#[pyclass(name = "Density", module = "ulam._core", frozen)]
pub struct PyDensity(pub Arc<dyn LogDensity>);

#[pymethods]
impl PyDensity {
    /// The elements of the `prior` and `likelihood` nodes add up to the two terms. The inputs are the position.
    #[new]
    #[pyo3(signature = (graph, prior, likelihood, recorded, instruction_set=None))]
    fn new(
        graph: &PyGraph,
        prior: Vec<u32>,
        likelihood: Vec<u32>,
        recorded: Vec<u32>,
        instruction_set: Option<&str>,
    ) -> PyResult<Self> {
        let (prior, likelihood, recorded) = (graph.ids(&prior)?, graph.ids(&likelihood)?, graph.ids(&recorded)?);
        let nodes = DensityNodes { prior, likelihood, recorded };
        Ok(Self(Arc::new(GraphDensity::new(graph.0.clone(), nodes, choose_isa(instruction_set)?).or_raise()?)))
    }

    /// A density that calls `functions`, with the `parameters` by name.
    #[staticmethod]
    fn called_back(
        graph: &PyGraph,
        jacobians: Vec<u32>,
        parameters: Vec<(Py<PyString>, u32)>,
        functions: Functions,
    ) -> PyResult<Self> {
        let (names, nodes): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let nodes = DensityNodes { prior: graph.ids(&jacobians)?, likelihood: vec![], recorded: graph.ids(&nodes)? };
        let shapes = nodes.recorded.iter().map(|&node| graph.0.shape(node).lengths().to_vec());
        let callback = Box::new(Callback { functions, parameters: names.into_iter().zip(shapes).collect() });
        Ok(Self(Arc::new(CalledDensity::new(graph.0.clone(), &nodes, callback, Isa::active()).or_raise()?)))
    }

    #[getter]
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    /// The length of one recorded draw.
    #[getter]
    fn recorded(&self) -> usize {
        self.0.recorded()
    }

    #[getter]
    fn has_gradient(&self) -> bool {
        self.0.has_gradient()
    }

    /// The log prior and the log likelihood at each row of `positions`.
    fn log_terms<'py>(&self, positions: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.for_each_row(positions, 2, |evaluator, position, out| {
            evaluator.log_terms(position).map(|terms| out.copy_from_slice(&[terms.prior, terms.likelihood]))
        })
    }

    /// For each row: the log prior, the log likelihood, and the gradient of `prior + beta * likelihood`.
    #[pyo3(signature = (positions, beta=1.0))]
    fn gradients<'py>(&self, positions: PyReadonlyArray2<'py, f64>, beta: f64) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.for_each_row(positions, 2 + self.0.dimension(), |evaluator, position, out| {
            let terms = evaluator.log_terms_and_gradient(position, beta, &mut out[2..])?;
            out[..2].copy_from_slice(&[terms.prior, terms.likelihood]);
            Ok(())
        })
    }

    /// The draw that is recorded for each row of `positions`.
    fn record<'py>(&self, positions: PyReadonlyArray2<'py, f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.for_each_row(positions, self.0.recorded(), |evaluator, position, out| evaluator.record(position, out))
    }
}

impl PyDensity {
    fn for_each_row<'py>(
        &self,
        positions: PyReadonlyArray2<'py, f64>,
        width: usize,
        work: impl Fn(&mut dyn DensityEvaluator, &[f64], &mut [f64]) -> ulam_core::Result<()>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let mut evaluator = self.0.evaluator();
        map_rows(positions, self.0.dimension(), width, |position, out| work(&mut *evaluator, position, out))
    }
}

/// The attributes of an object of `ulam.modeling.function`.
#[derive(FromPyObject)]
struct Functions {
    log_likelihood: Py<PyAny>,
    log_prior: Option<Py<PyAny>>,
    /// Takes beta and then the parameters, and returns one flat array.
    flat_gradient: Option<Py<PyAny>>,
    /// Turns what a function returned into a float, or explains why it cannot.
    as_float: Py<PyAny>,
}

struct Callback {
    functions: Functions,
    parameters: Vec<(Py<PyString>, Vec<usize>)>,
}

impl Callback {
    /// Arrays are made afresh for each call, since a function may keep or change them.
    fn arguments<'py>(&self, py: Python<'py>, mut values: &[f64]) -> PyResult<Bound<'py, PyDict>> {
        let arguments = PyDict::new(py);
        for (name, shape) in &self.parameters {
            let own = values.split_off(..shape.iter().product()).expect("the values are those of the parameters");
            match shape.len() {
                0 => arguments.set_item(name, own[0])?,
                1 => arguments.set_item(name, PyArray1::from_slice(py, own))?,
                _ => arguments.set_item(name, PyArray1::from_slice(py, own).reshape(&shape[..])?)?,
            }
        }
        Ok(arguments)
    }

    fn call(&self, py: Python, function: &Py<PyAny>, values: &[f64]) -> PyResult<f64> {
        let result = function.bind(py).call((), Some(&self.arguments(py, values)?))?;
        match result.cast::<PyFloat>() {
            Ok(number) => Ok(number.value()),
            Err(_) => self.functions.as_float.bind(py).call1((&result,))?.extract(),
        }
    }
}

impl DensityFunction for Callback {
    fn log_terms(&self, values: &[f64]) -> ulam_core::Result<LogTerms> {
        Python::attach(|py| {
            let Functions { log_prior, log_likelihood, .. } = &self.functions;
            let prior = log_prior.as_ref().map_or(Ok(0.0), |log_prior| self.call(py, log_prior, values))?;
            // A likelihood need not be defined where the prior rules a point out.
            let likelihood = if prior > f64::NEG_INFINITY { self.call(py, log_likelihood, values)? } else { 0.0 };
            Ok(LogTerms { prior, likelihood })
        })
        .map_err(foreign)
    }

    fn has_gradient(&self) -> bool {
        self.functions.flat_gradient.is_some()
    }

    fn gradient(&self, values: &[f64], beta: f64, gradient: &mut [f64]) -> ulam_core::Result<()> {
        Python::attach(|py| {
            let function = self.functions.flat_gradient.as_ref();
            let function = function.ok_or_else(|| InputError::new_err("this log density has no gradient"))?;
            let result = function.bind(py).call1((beta, self.arguments(py, values)?))?;
            let result: PyReadonlyArray1<f64> = result.extract()?;
            gradient.iter_mut().zip(result.as_array()).for_each(|(out, slope)| *out = *slope);
            Ok(())
        })
        .map_err(foreign)
    }

    fn cost(&self) -> Cost {
        Cost::Callback { batched: false }
    }
}
