//! Builds and compiles expression graphs.

use std::collections::HashMap;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray2, PyReadonlyArrayDyn};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use ulam_core::exec::BlockProgram;
use ulam_core::graph::{Binary, Graph, NodeId, Reduction, Shape, Unary};
use ulam_core::math::Isa;
use ulam_core::target::PointFunction;

use crate::errors::{InputError, OrRaise};

/// How many operands each elementwise operation takes.
#[pyfunction]
pub fn operation_arities() -> HashMap<&'static str, usize> {
    let unary = Unary::ALL.iter().map(|op| (op.name(), 1));
    unary.chain(Binary::ALL.iter().map(|op| (op.name(), 2))).chain([("where", 3)]).collect()
}

/// An expression graph. Nodes go by number, and every method that adds one returns its number.
#[pyclass(name = "Graph", module = "ulam._core")]
#[derive(Default)]
pub struct PyGraph(pub Graph);

#[pymethods]
impl PyGraph {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.0.nodes().len()
    }

    fn shape<'py>(&self, py: Python<'py>, node: u32) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape(self.id(node)?).lengths())
    }

    /// The node's values, or None if it depends on the inputs.
    fn values<'py>(&self, py: Python<'py>, node: u32) -> PyResult<Option<Bound<'py, PyArrayDyn<f64>>>> {
        let id = self.id(node)?;
        self.0.values(id).map(|values| PyArray1::from_slice(py, values).reshape(self.0.shape(id).lengths())).transpose()
    }

    fn input(&mut self, shape: Vec<usize>) -> PyResult<u32> {
        numbered(self.0.input(Shape::new(shape).or_raise()?))
    }

    fn number(&mut self, value: f64) -> PyResult<u32> {
        numbered(self.0.number(value))
    }

    fn constant(&mut self, values: PyReadonlyArrayDyn<f64>) -> PyResult<u32> {
        let shape = Shape::new(values.shape().to_vec()).or_raise()?;
        numbered(self.0.constant(&values.as_array().iter().copied().collect::<Vec<_>>(), shape))
    }

    fn apply(&mut self, name: &str, operands: Vec<u32>) -> PyResult<u32> {
        numbered(match (&self.ids(&operands)?[..], Unary::named(name), Binary::named(name)) {
            (&[x], Some(op), _) => self.0.unary(op, x),
            (&[x, y], _, Some(op)) => self.0.binary(op, x, y),
            (&[condition, x, y], ..) if name == "where" => self.0.select(condition, x, y),
            _ => return Err(InputError::new_err(format!("there is no {name} of {} operands", operands.len()))),
        })
    }

    /// The elements of `source` at these flat indices, in the shape of the indices.
    fn gather(&mut self, source: u32, indices: PyReadonlyArrayDyn<u32>) -> PyResult<u32> {
        let shape = Shape::new(indices.shape().to_vec()).or_raise()?;
        numbered(self.0.gather(self.id(source)?, &indices.as_array().iter().copied().collect::<Vec<_>>(), shape))
    }

    /// The elements of each part in turn, in this shape.
    fn concat(&mut self, parts: Vec<u32>, shape: Vec<usize>) -> PyResult<u32> {
        numbered(self.0.concat(self.ids(&parts)?, Shape::new(shape).or_raise()?))
    }

    fn reduce(&mut self, name: &str, source: u32, axis: usize) -> PyResult<u32> {
        let op = Reduction::named(name).ok_or_else(|| InputError::new_err(format!("there is no reduction {name}")))?;
        numbered(self.0.reduce(op, self.id(source)?, axis))
    }

    fn matmul(&mut self, left: u32, right: u32) -> PyResult<u32> {
        numbered(self.0.matmul(self.id(left)?, self.id(right)?))
    }

    /// Compiles the elements of `outputs`, in order, as a function of the input vector.
    #[pyo3(signature = (outputs, instruction_set=None))]
    fn compile(&self, outputs: Vec<u32>, instruction_set: Option<&str>) -> PyResult<PyProgram> {
        let isa = instruction_set.map_or(Some(Isa::active()), Isa::named);
        let isa = isa.ok_or_else(|| InputError::new_err("this CPU lacks that instruction set"))?;
        Ok(PyProgram(Arc::new(BlockProgram::new(&self.0, &self.ids(&outputs)?, isa).or_raise()?)))
    }
}

impl PyGraph {
    pub fn id(&self, node: u32) -> PyResult<NodeId> {
        let known = (node as usize) < self.0.nodes().len();
        known.then_some(NodeId(node)).ok_or_else(|| InputError::new_err(format!("the graph has no node {node}")))
    }

    pub fn ids(&self, nodes: &[u32]) -> PyResult<Vec<NodeId>> {
        nodes.iter().map(|&node| self.id(node)).collect()
    }
}

fn numbered(node: ulam_core::Result<NodeId>) -> PyResult<u32> {
    Ok(node.or_raise()?.0)
}

/// A function that the core can evaluate at many points.
#[pyclass(name = "Program", module = "ulam._core", frozen)]
pub struct PyProgram(pub Arc<dyn PointFunction>);

#[pymethods]
impl PyProgram {
    /// The outputs at each row of `points`, a row for each.
    fn evaluate<'py>(&self, py: Python<'py>, points: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (count, inputs) = points.as_array().dim();
        if inputs != self.0.inputs() {
            return Err(InputError::new_err(format!("a point has {} coordinates, not {inputs}", self.0.inputs())));
        }
        let rows: Vec<f64> = points.as_array().iter().copied().collect();
        let values = py.detach(|| self.0.evaluate_rows(&rows, count)).or_raise()?;
        values.into_pyarray(py).reshape([count, self.0.outputs()])
    }
}
