//! Log densities: compiled from a graph, or called back in Python.

use std::sync::Arc;

use pyo3::prelude::*;
use ulam_core::target::LogDensity;

/// A log density on unconstrained coordinates.
#[pyclass(name = "Density", module = "ulam._core", frozen)]
pub struct PyDensity(pub Arc<dyn LogDensity>);

#[pymethods]
impl PyDensity {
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
}
