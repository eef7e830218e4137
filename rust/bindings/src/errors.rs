//! Carries errors between Python and the core.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use ulam_core::Error;

pyo3::import_exception!(ulam.errors, InputError);
pyo3::import_exception!(ulam.errors, NotFinite);

/// Wraps an exception so that it passes through the core unchanged.
pub fn foreign(error: PyErr) -> Error {
    Error::Foreign(Box::new(error))
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for ulam_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Input(message) => InputError::new_err(message),
            Error::NotFinite { what, value, point } => NotFinite::new_err((what, value, point)),
            Error::Foreign(error) => match error.downcast::<PyErr>() {
                Ok(exception) => *exception,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
            Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
        })
    }
}
