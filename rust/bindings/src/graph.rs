//! Builds and compiles expression graphs.

use std::collections::HashMap;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray2, PyReadonlyArrayDyn};
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use ulam_core::exec::{ArrayProgram, BlockProgram, Tables};
use ulam_core::graph::{Binary, Graph, Loop, NodeId, Op, Reduction, Shape, Ternary, Unary, Zeros};
use ulam_core::math::Isa;
use ulam_core::target::PointFunction;

use crate::errors::{InputError, OrRaise};

/// How many operands each elementwise operation of the formula language takes.
#[pyfunction]
pub fn operation_arities() -> HashMap<&'static str, usize> {
    let unary = Unary::ALL.iter().map(|op| (op.name(), 1));
    let all = unary.chain(Binary::ALL.iter().map(|op| (op.name(), 2))).chain([("where", 3)]);
    all.filter(|(name, _)| !name.starts_with('_')).collect()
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
            (&[x, y, z], ..) if Ternary::named(name).is_some() => {
                self.0.ternary(Ternary::named(name).expect("it was just found"), [x, y, z])
            }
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

    fn cholesky(&mut self, matrix: u32) -> PyResult<u32> {
        numbered(self.0.cholesky(self.id(matrix)?))
    }

    /// Solves with the lower triangle of `lower`, or with its transpose.
    fn solve(&mut self, lower: u32, right: u32, transposed: bool) -> PyResult<u32> {
        numbered(self.0.solve(self.id(lower)?, self.id(right)?, transposed))
    }

    fn cumulative_sum(&mut self, source: u32, axis: usize) -> PyResult<u32> {
        numbered(self.0.cumulative_sum(self.id(source)?, axis))
    }

    /// The name of the node's operation, and its operands.
    fn operation(&self, node: u32) -> PyResult<(&'static str, Vec<u32>)> {
        let op = self.0.op(self.id(node)?);
        let name = match op {
            Op::Input { .. } => "input",
            Op::Constant(_) => "constant",
            Op::Placeholder(_) => "placeholder",
            Op::Unary(op, _) => op.name(),
            Op::Binary(op, ..) => op.name(),
            Op::Ternary(op, _) => op.name(),
            Op::Select(_) => "where",
            Op::Gather { .. } => "gather",
            Op::Scatter { .. } => "scatter",
            Op::Concat(_) => "concat",
            Op::Reduce { op, .. } => op.name(),
            Op::MatMul(..) => "matmul",
            Op::Cholesky(_) => "cholesky",
            Op::Solve { .. } => "solve",
            Op::Propagate { .. } | Op::Recur(..) => "recurrence",
        };
        Ok((name, op.operands().into_iter().map(|operand| operand.0).collect()))
    }

    /// Those of `candidates` on which any of `outputs` depends.
    fn dependencies(&self, outputs: Vec<u32>, candidates: Vec<u32>) -> PyResult<Vec<u32>> {
        let needed = self.0.needed_by(&self.ids(&outputs)?);
        Ok(self.ids(&candidates)?.into_iter().filter(|id| needed[id.index()]).map(|id| id.0).collect())
    }

    /// The derivatives of the sum of `output` by each of `variables`.
    fn gradient(&mut self, output: u32, variables: Vec<u32>) -> PyResult<Vec<u32>> {
        let gradient = self.0.gradient(self.id(output)?, &self.ids(&variables)?, Zeros::Absorbing).or_raise()?;
        Ok(gradient.into_iter().map(|id| id.0).collect())
    }

    /// Stands for what differs between the passes of a loop.
    fn placeholder(&mut self, shape: Vec<usize>) -> PyResult<u32> {
        numbered(self.0.placeholder(Shape::new(shape).or_raise()?))
    }

    /// The outputs in every pass, along a new first axis; None for those that do not differ.
    fn vectorise(&mut self, outputs: Vec<u32>, bindings: Vec<(u32, u32)>, passes: usize) -> PyResult<Vec<Option<u32>>> {
        let nodes = self.0.vectorise(&self.ids(&outputs)?, &self.pairs(&bindings)?, passes).or_raise()?;
        Ok(nodes.into_iter().map(|node| node.map(|id| id.0)).collect())
    }

    /// The trajectory of a loop: `initial`, and then each element of `writes` for all passes.
    fn recur(
        &mut self,
        passes: usize,
        bindings: Vec<(u32, u32)>,
        reads: Vec<(u32, PyReadonlyArray1<u32>)>,
        writes: Vec<u32>,
        initial: u32,
    ) -> PyResult<u32> {
        let reads = reads.iter().map(|(read, places)| Ok((self.id(*read)?, places.as_array().to_vec())));
        let (reads, bindings) = (&reads.collect::<PyResult<Vec<_>>>()?, &self.pairs(&bindings)?);
        numbered(self.0.recur(&Loop {
            passes,
            bindings,
            reads,
            writes: &self.ids(&writes)?,
            initial: self.id(initial)?,
        }))
    }

    /// The elements of `outputs` at each row of `points`, one point at a time. This suits large arrays.
    #[pyo3(signature = (outputs, points, instruction_set=None))]
    fn evaluate<'py>(
        &self,
        outputs: Vec<u32>,
        points: PyReadonlyArray2<'py, f64>,
        instruction_set: Option<&str>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (outputs, isa) = (self.ids(&outputs)?, choose_isa(instruction_set)?);
        let program = ArrayProgram::new(&self.0, &outputs, isa, &mut Tables::default()).or_raise()?;
        let mut memory = program.memory();
        map_rows(points, program.inputs(), program.outputs(), |point, out| {
            memory.inputs_mut().copy_from_slice(point);
            memory.run();
            memory.read(0, out);
            Ok(())
        })
    }

    /// Compiles the elements of `outputs`, in order, as a function of the input vector.
    #[pyo3(signature = (outputs, instruction_set=None))]
    fn compile(&self, outputs: Vec<u32>, instruction_set: Option<&str>) -> PyResult<PyProgram> {
        let isa = choose_isa(instruction_set)?;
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

    fn pairs(&self, pairs: &[(u32, u32)]) -> PyResult<Vec<(NodeId, NodeId)>> {
        pairs.iter().map(|&(first, second)| Ok((self.id(first)?, self.id(second)?))).collect()
    }
}

pub fn choose_isa(name: Option<&str>) -> PyResult<Isa> {
    name.map_or(Some(Isa::active()), Isa::named)
        .ok_or_else(|| InputError::new_err("this CPU lacks that instruction set"))
}

/// Calls `work` on each row of `points` and the same row of the result, and heeds Ctrl-C.
pub fn map_rows<'py>(
    points: PyReadonlyArray2<'py, f64>,
    inputs: usize,
    outputs: usize,
    mut work: impl FnMut(&[f64], &mut [f64]) -> ulam_core::Result<()>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, array) = (points.py(), points.as_array());
    if array.ncols() != inputs {
        return Err(InputError::new_err(format!("a point has {inputs} coordinates, not {}", array.ncols())));
    }
    let (rows, mut results) = (array.as_standard_layout(), vec![0.0; array.nrows() * outputs]);
    let rows = rows.as_slice().expect("the layout is standard");
    for row in 0..array.nrows() {
        py.check_signals()?;
        work(&rows[row * inputs..][..inputs], &mut results[row * outputs..][..outputs]).or_raise()?;
    }
    results.into_pyarray(py).reshape([array.nrows(), outputs])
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
