//! Compiles the plan of a Gibbs sampler, and the graph operations that making one needs.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use ulam_core::exec::{ArrayProgram, DensityNodes, GraphDensity, Tables};
use ulam_core::graph::{Op, Purpose, Shape};
use ulam_core::math::Isa;
use ulam_core::mcmc::gibbs::{Family, GibbsChain, Kind, Plan, Search, Step};
use ulam_core::target::{Cost, LogDensity};

use crate::density::PyDensity;
use crate::errors::{InputError, OrRaise};
use crate::graph::PyGraph;
use crate::mcmc::{Callback, PyChain, PyMethod};

/// The classes of `ulam.gibbs.plan`, told apart by their attributes.
#[derive(FromPyObject)]
enum PyKind<'py> {
    Draw { program: usize, family: String },
    Quadratic { program: usize, direction: usize },
    Sites { program: usize, limits: usize, elements: Vec<usize>, count: Option<usize>, is_whole: bool },
    Kernel { density: usize, method: PyRef<'py, PyMethod>, slopes: Vec<usize>, values: Vec<usize> },
    Proposal { propose: Py<PyAny> },
    Tally { program: usize },
}

#[derive(FromPyObject)]
enum Density<'py> {
    Made(PyRef<'py, PyDensity>),
    Nodes { terms: Vec<u32>, recorded: Vec<u32>, varying: Vec<u32> },
}

#[derive(FromPyObject)]
struct PyStep<'py> {
    name: String,
    places: Vec<usize>,
    kind: PyKind<'py>,
}

#[derive(FromPyObject)]
struct Outline<'py> {
    graph: PyRef<'py, PyGraph>,
    programs: Vec<Vec<u32>>,
    densities: Vec<Density<'py>>,
    blocks: Vec<Vec<PyStep<'py>>>,
    is_random: bool,
    sweeps: Option<usize>,
    watched: Vec<usize>,
    locations: Vec<usize>,
}

#[pyclass(name = "GibbsPlan", module = "ulam._core", frozen)]
pub struct PyGibbsPlan(Arc<Plan>);

#[pymethods]
impl PyGibbsPlan {
    #[new]
    fn new(outline: Outline) -> PyResult<Self> {
        let Outline { graph, programs, densities, blocks, is_random, sweeps, watched, locations } = outline;
        let (isa, mut tables) = (Isa::active(), Tables::default());
        let program =
            |outputs: &Vec<u32>| ArrayProgram::new(&graph.0, &graph.ids(outputs)?, isa, &mut tables).or_raise();
        let programs = programs.iter().map(program).collect::<PyResult<_>>()?;
        let density = |density| -> PyResult<Arc<dyn LogDensity>> {
            let (terms, recorded, varying) = match density {
                Density::Made(density) => return Ok(density.0.clone()),
                Density::Nodes { terms, recorded, varying } => (terms, recorded, varying),
            };
            let nodes = DensityNodes { prior: graph.ids(&terms)?, likelihood: vec![], recorded: graph.ids(&recorded)? };
            Ok(Arc::new(GraphDensity::new(graph.0.clone(), nodes, isa).or_raise()?.varying(graph.ids(&varying)?)))
        };
        let densities = densities.into_iter().map(density).collect::<PyResult<_>>()?;
        let blocks = blocks.into_iter().map(|block| block.into_iter().map(step).collect()).collect::<PyResult<_>>()?;
        Ok(Self(Arc::new(Plan { programs, densities, blocks, is_random, sweeps, watched, locations })))
    }

    fn chain(&self, starts: Vec<Vec<f64>>, warmup: Option<usize>) -> PyResult<PyChain> {
        let plan = &self.0;
        if starts.is_empty() || starts.iter().any(|start| start.len() != plan.densities[0].dimension()) {
            return Err(InputError::new_err("a chain needs a start with one number for each input"));
        }
        let calls_python = matches!(plan.densities[0].cost(), Cost::Callback { .. })
            || plan.blocks.iter().flatten().any(|step| matches!(step.kind, Kind::Proposal(_)));
        Ok(PyChain::new(GibbsChain::new(plan.clone(), starts, warmup), calls_python))
    }
}

fn step(PyStep { name, places, kind }: PyStep) -> PyResult<Step> {
    let kind = match kind {
        PyKind::Tally { program } => Kind::Tally { program },
        PyKind::Draw { program, family } => {
            Kind::Draw { program, family: Family::named(&family).ok_or_else(|| InputError::new_err(family))? }
        }
        PyKind::Quadratic { program, direction } => Kind::Quadratic { program, direction },
        PyKind::Sites { program, limits, elements, count, is_whole } => Kind::Sites {
            program,
            limits,
            elements,
            search: count.map_or(Search::Slice { is_whole }, Search::Enumeration),
        },
        PyKind::Kernel { density, method, slopes, values } => {
            Kind::Kernel { density, method: method.method.clone(), slopes, values }
        }
        PyKind::Proposal { propose } => Kind::Proposal(Arc::new(Callback(propose))),
    };
    Ok(Step::new(name, places, kind))
}

/// The node's operation on other operands of the same shapes.
#[pyfunction]
pub fn with_operands(graph: &mut PyGraph, node: u32, operands: Vec<u32>) -> PyResult<u32> {
    let (node, operands) = (graph.id(node)?, graph.ids(&operands)?);
    Ok(graph.0.with_operands(node, &operands).or_raise()?.0)
}

/// A vector of zeros, with each element of the source added at its index.
#[pyfunction]
pub fn scatter(graph: &mut PyGraph, source: u32, indices: PyReadonlyArray1<u32>, length: usize) -> PyResult<u32> {
    let source = graph.id(source)?;
    Ok(graph.0.scatter(source, indices.as_slice()?, Shape::new(vec![length]).or_raise()?).or_raise()?.0)
}

/// The sum of all the elements of the terms, simplified for its derivatives or only for its value.
#[pyfunction]
pub fn total(graph: &mut PyGraph, terms: Vec<u32>, for_derivatives: bool) -> PyResult<u32> {
    let terms = graph.ids(&terms)?;
    Ok(graph.0.total(&terms, if for_derivatives { Purpose::Derivative } else { Purpose::Value }).or_raise()?.0)
}

/// The axis that a node reduces, if it is a reduction.
#[pyfunction]
pub fn reduced_axis(graph: &PyGraph, node: u32) -> PyResult<Option<usize>> {
    Ok(if let Op::Reduce { axis, .. } = graph.0.op(graph.id(node)?) { Some(*axis) } else { None })
}

/// The nodes that depend on any of `sources`, and on which any of `outputs` depends, in order.
#[pyfunction]
pub fn nodes_between(graph: &PyGraph, sources: Vec<u32>, outputs: Vec<u32>) -> PyResult<Vec<u32>> {
    let (reached, needed) = (graph.0.reached_from(&graph.ids(&sources)?), graph.0.needed_by(&graph.ids(&outputs)?));
    Ok((0..).zip(reached.into_iter().zip(needed)).filter(|(_, (a, b))| *a && *b).map(|(node, _)| node).collect())
}
