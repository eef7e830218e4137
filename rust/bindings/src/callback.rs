//! Functions that are not graphs: Python callbacks and C function pointers.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};
use ulam_core::math::Lanes;
use ulam_core::target::{Batch, Cost, PointFunction};

use crate::errors::{InputError, foreign};
use crate::graph::PyProgram;

/// Wraps `function`, which takes a new array with a row for each coordinate and returns one with a row for each output.
#[pyfunction]
pub fn callback_program(function: Py<PyAny>, inputs: usize, outputs: usize, batched: bool) -> PyProgram {
    PyProgram(Arc::new(Callback { function, inputs, outputs, batched }))
}

struct Callback {
    function: Py<PyAny>,
    inputs: usize,
    outputs: usize,
    batched: bool,
}

impl PointFunction for Callback {
    fn inputs(&self) -> usize {
        self.inputs
    }

    fn outputs(&self) -> usize {
        self.outputs
    }

    fn cost(&self) -> Cost {
        Cost::Callback { batched: self.batched }
    }

    fn evaluate(&self, batch: Batch, values: &mut [Lanes], _: &mut Vec<Lanes>) -> ulam_core::Result<()> {
        let total: usize = batch.counts.iter().sum();
        let mut rows = Vec::with_capacity(total * self.inputs);
        for axis in 0..self.inputs {
            for (block, &count) in batch.counts.iter().enumerate() {
                rows.extend_from_slice(&batch.points[block * self.inputs + axis][..count]);
            }
        }
        let call = |py: Python| {
            let returned = self.function.bind(py).call1((rows.into_pyarray(py).reshape([self.inputs, total])?,))?;
            let returned: PyReadonlyArray2<f64> = returned.extract()?;
            if returned.shape() != [self.outputs, total] || !returned.is_c_contiguous() {
                return Err(InputError::new_err("a callback must return a contiguous row for each output"));
            }
            for (output, mut row) in returned.as_slice()?.chunks(total).enumerate() {
                for (block, &count) in batch.counts.iter().enumerate() {
                    values[block * self.outputs + output][..count].copy_from_slice(&row[..count]);
                    row = &row[count..];
                }
            }
            Ok(())
        };
        Python::attach(call).map_err(foreign)
    }
}

/// Iterates over points as vectors. Making an array costs as much as a short function does, so the last one is
/// filled again whenever nobody else has kept it.
#[pyclass(name = "Points", module = "ulam._core")]
pub struct PyPoints {
    rows: Vec<f64>,
    dimension: usize,
    next: usize,
    last: Option<Py<PyAny>>,
}

#[pymethods]
impl PyPoints {
    /// `coordinates` has a row for each axis.
    #[new]
    fn new(coordinates: PyReadonlyArray2<f64>) -> Self {
        let coordinates = coordinates.as_array();
        Self { rows: coordinates.t().iter().copied().collect(), dimension: coordinates.nrows(), next: 0, last: None }
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> Option<Py<PyAny>> {
        let point = self.rows.get(self.next..self.next + self.dimension.max(1))?;
        self.next += self.dimension;
        // SAFETY: the pointer is that of a live object.
        let unshared = self.last.as_ref().filter(|last| unsafe { pyo3::ffi::Py_REFCNT(last.as_ptr()) } == 1);
        // The function may have changed its shape or type.
        let vector = unshared.and_then(|last| last.bind(py).cast::<PyArray1<f64>>().ok());
        // SAFETY: nothing else refers to the array.
        match vector.and_then(|vector| unsafe { vector.as_slice_mut() }.ok()).filter(|slice| slice.len() == point.len())
        {
            Some(slice) => slice.copy_from_slice(point),
            None => self.last = Some(PyArray1::from_slice(py, point).into_any().unbind()),
        }
        self.last.as_ref().map(|last| last.clone_ref(py))
    }
}

/// The items as an array, if all are floats or small integers. NumPy takes ten times as long to find that out.
#[pyfunction]
pub fn plain_numbers<'py>(items: &Bound<'py, PyList>) -> Option<Bound<'py, PyArray1<f64>>> {
    let number = |item: Bound<PyAny>| match item.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => item.cast::<PyInt>().ok()?.extract::<i32>().ok().map(f64::from),
    };
    Some(items.iter().map(number).collect::<Option<Vec<_>>>()?.into_pyarray(items.py()))
}

/// Wraps the C function at `address`, which `owner` keeps alive. The caller has checked its signature:
/// `"pointer"` is `(double *x)`, `"counted"` is `(int n, double *x)`, and `"values"` is a double for each coordinate.
/// Each may end with `void *user_data`, and returns a double.
#[pyfunction]
pub fn native_program(
    owner: Py<PyAny>,
    address: usize,
    form: &str,
    inputs: usize,
    user_data: usize,
) -> PyResult<PyProgram> {
    let form = match form {
        "pointer" => Form::Pointer,
        "counted" => Form::Counted,
        "values" if (1..=8).contains(&inputs) => Form::Values,
        _ => return Err(InputError::new_err("A C function of over 8 variables must take them as (int n, double *x).")),
    };
    Ok(PyProgram(Arc::new(Native { _owner: owner, address, form, inputs, user_data })))
}

#[derive(Clone, Copy)]
enum Form {
    Pointer,
    Counted,
    Values,
}

struct Native {
    _owner: Py<PyAny>,
    address: usize,
    form: Form,
    inputs: usize,
    user_data: usize,
}

impl Native {
    /// The user data is always passed. In every C calling convention, a function may ignore its last arguments.
    fn call(&self, x: &mut [f64]) -> f64 {
        macro_rules! call {
            ($($argument:expr => $type:ty),+) => {
                // SAFETY: the address is a live function of this signature, as `native_program` requires.
                unsafe {
                    let function: unsafe extern "C" fn($($type),+, *mut c_void) -> f64 = std::mem::transmute(self.address);
                    function($($argument),+, self.user_data as *mut c_void)
                }
            };
        }
        macro_rules! by_value {
            ($($index:literal)+) => { call!($(x[$index] => f64),+) };
        }
        match (self.form, x.len()) {
            (Form::Pointer, _) => call!(x.as_mut_ptr() => *mut f64),
            (Form::Counted, count) => call!(count as c_int => c_int, x.as_mut_ptr() => *mut f64),
            (Form::Values, 1) => by_value!(0),
            (Form::Values, 2) => by_value!(0 1),
            (Form::Values, 3) => by_value!(0 1 2),
            (Form::Values, 4) => by_value!(0 1 2 3),
            (Form::Values, 5) => by_value!(0 1 2 3 4),
            (Form::Values, 6) => by_value!(0 1 2 3 4 5),
            (Form::Values, 7) => by_value!(0 1 2 3 4 5 6),
            (Form::Values, _) => by_value!(0 1 2 3 4 5 6 7),
        }
    }
}

impl PointFunction for Native {
    fn inputs(&self) -> usize {
        self.inputs
    }

    fn outputs(&self) -> usize {
        1
    }

    fn cost(&self) -> Cost {
        Cost::Native
    }

    fn evaluate(&self, batch: Batch, values: &mut [Lanes], _: &mut Vec<Lanes>) -> ulam_core::Result<()> {
        let mut point = vec![0.0; self.inputs];
        for (block, lane) in batch.places() {
            point
                .iter_mut()
                .zip(&batch.points[block * self.inputs..])
                .for_each(|(x, coordinate)| *x = coordinate[lane]);
            values[block][lane] = self.call(&mut point);
        }
        Ok(())
    }
}
