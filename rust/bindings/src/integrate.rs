//! Poses integrals, runs them and reports on them.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use ulam_core::integrate::{
    self, Axis, Cube, Domain, Doubt, Grid, GridSettings, Histogram, Map, Method, Problem, Range, Run, Settings,
    Tolerance, Values,
};

use crate::errors::{InputError, OrRaise};
use crate::graph::PyProgram;
use crate::monitor::run_detached;

type Edges<'py> = Vec<PyReadonlyArray1<'py, f64>>;

/// Two limits, or a program and whether it gives the variable and its weight rather than the limits.
#[derive(FromPyObject)]
pub enum PyRange {
    Fixed(f64, f64),
    Computed(Py<PyProgram>, bool),
}

#[pyclass(name = "Problem", module = "ulam._core", frozen)]
pub struct PyProblem(Problem);

#[pymethods]
impl PyProblem {
    #[new]
    fn new(
        integrand: &PyProgram,
        ranges: Vec<PyRange>,
        histograms: Vec<(Py<PyProgram>, Vec<f64>)>,
        partners: Vec<usize>,
    ) -> PyResult<Self> {
        let range = |range| match range {
            PyRange::Fixed(from, to) => Range::Fixed(from, to),
            PyRange::Computed(program, false) => Range::Dependent(program.get().0.clone()),
            PyRange::Computed(program, true) => Range::Transformed(program.get().0.clone()),
        };
        let histogram =
            |(observable, edges): (Py<PyProgram>, _)| Histogram { observable: observable.get().0.clone(), edges };
        let problem = Problem {
            integrand: integrand.0.clone(),
            domain: Domain { ranges: ranges.into_iter().map(range).collect() },
            histograms: histograms.into_iter().map(histogram).collect(),
            partners,
        };
        problem.check().or_raise()?;
        Ok(Self(problem))
    }

    /// The instructions for one point, or None if some of it is not compiled.
    fn instructions(&self) -> Option<usize> {
        match self.0.cost() {
            ulam_core::target::Cost::Compiled { instructions } => Some(instructions),
            _ => None,
        }
    }

    /// Where a point of the unit cube goes.
    fn locate(&self, point: Vec<f64>) -> PyResult<Vec<f64>> {
        self.check_dimension(point.len())?;
        self.0.domain.locate(&point).or_raise()
    }

    /// A row for each event, with its coordinates and its weights, and then the integral of |f|.
    /// The events are unweighted if `most_trials` is given.
    #[allow(clippy::too_many_arguments)]
    fn events<'py>(
        &self,
        py: Python<'py>,
        map: Edges,
        count: u64,
        most_trials: Option<u64>,
        seed: u64,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, f64)> {
        self.check_dimension(map.len())?;
        let map = map_from(map)?;
        let events = run_detached(py, threads, progress, |runtime| match most_trials {
            Some(most_trials) => integrate::unweighted_events(&self.0, runtime, &map, seed, count, most_trials),
            None => integrate::weighted_events(&self.0, runtime, &map, seed, count),
        })?;
        let size = events.size();
        Ok((events.rows.into_pyarray(py).reshape([count as usize, self.0.dimension() + self.0.outputs()])?, size))
    }
}

impl PyProblem {
    fn check_dimension(&self, dimension: usize) -> PyResult<()> {
        (dimension == self.0.dimension()).then_some(()).ok_or_else(|| InputError::new_err("the dimensions differ"))
    }
}

fn map_from(edges: Edges) -> PyResult<Map> {
    let axes = edges.iter().map(|edges| Axis::new(edges.as_array().to_vec()));
    Ok(Map { axes: axes.collect::<Result<_, _>>().or_raise()? })
}

#[derive(FromPyObject)]
pub struct PySettings {
    method: String,
    seed: u64,
    budget: u64,
    tolerance: Option<(f64, f64, f64)>,
    covariance: bool,
    iteration_evals: Option<u64>,
    rate: f64,
    damping: f64,
    strata: Option<Vec<u32>>,
}

#[pyclass(name = "Integration", module = "ulam._core")]
pub struct PyIntegration {
    problem: Py<PyProblem>,
    run: Run,
}

#[pymethods]
impl PyIntegration {
    #[new]
    fn new(problem: Py<PyProblem>, settings: PySettings, map: Option<Edges>) -> PyResult<Self> {
        let PySettings { method, seed, budget, tolerance, covariance, iteration_evals, rate, damping, strata } =
            settings;
        let settings = Settings {
            method: Method::named(&method)
                .ok_or_else(|| InputError::new_err(format!("there is no method {method}")))?,
            seed,
            budget,
            tolerance: tolerance.map(|(relative, absolute, at_zero)| Tolerance { relative, absolute, at_zero }),
            full_covariance: covariance,
            iteration_evals,
            rate,
            grid: GridSettings { damping, strata },
        };
        let run = Run::new(&problem.get().0, settings, map.map(map_from).transpose()?).or_raise()?;
        Ok(Self { problem, run })
    }

    /// Runs to the end. If it is stopped, `report` still gives what was finished.
    fn finish(&mut self, py: Python, threads: usize, progress: Option<Py<PyAny>>) -> PyResult<()> {
        run_detached(py, threads, progress, |runtime| self.run.finish(&self.problem.get().0, runtime))
    }

    /// The strata, and three numbers for each hypercube, if the estimate used them.
    fn grid<'py>(&self, py: Python<'py>) -> Option<(Vec<u32>, Bound<'py, PyArray1<f64>>)> {
        let grid = self.run.grid()?;
        let cubes = grid.cubes.iter().flat_map(|cube| [cube.pairs, cube.sum, cube.squared_differences]);
        Some((grid.strata.clone(), PyArray1::from_iter(py, cubes)))
    }

    /// Starts from the `grid` of an earlier run, if the map is not trained again.
    fn reuse_grid(&mut self, strata: Vec<u32>, cubes: PyReadonlyArray1<f64>) -> PyResult<()> {
        let cube = |&[pairs, sum, squared_differences]: &[f64; 3]| Cube { pairs, sum, squared_differences };
        let cubes = cubes.as_slice()?.as_chunks().0.iter().map(cube).collect();
        self.run.earlier_grid = Some(Grid::new(self.problem.get().0.dimension(), strata, cubes).or_raise()?);
        Ok(())
    }

    /// The fields of `ulam.integration.report.Report`.
    fn report<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (run, problem, report) = (&self.run, &self.problem.get().0, PyDict::new(py));
        let array = |values: &[f64]| PyArray1::from_slice(py, values);
        let pair = |values: &Values| (array(&values.mean), array(&values.sdev));
        let rows = run.rows.iter().map(|row| {
            let agreement = row.agreement.map(|agreement| (agreement.chi2, agreement.dof, agreement.q));
            (row.stage, row.method, row.evals, pair(&row.own), row.average.as_ref().map(pair), agreement)
        });
        let doubt = run.doubt.as_ref().map(|doubt| match doubt {
            Doubt::NothingSeen => ("nothing seen", 0, vec![]),
            Doubt::Glimpsed => ("glimpsed", 0, vec![]),
            Doubt::FewPoints { output } => ("few points", *output, vec![]),
            Doubt::HeavyTail { output, shape } => ("heavy tail", *output, vec![*shape]),
            Doubt::Diverges { axis } => ("diverges", 0, vec![*axis as f64]),
            Doubt::LostPeak { output, point } => ("lost peak", *output, point.clone()),
            Doubt::Disagreement { q } => ("disagreement", 0, vec![*q]),
        });
        let (estimate, slots) = (run.estimate.as_ref(), problem.slots());
        let correlations = estimate.and_then(|estimate| estimate.covariance.correlations());
        report.set_item("method", run.method_used())?;
        report.set_item("evals", run.spent)?;
        report.set_item("estimate", estimate.map(|estimate| pair(&Values::of_slots(estimate, slots))))?;
        report.set_item(
            "correlations",
            correlations.map(|matrix| matrix.into_pyarray(py).reshape([slots, slots])).transpose()?,
        )?;
        report.set_item("rows", PyList::new(py, rows)?)?;
        report.set_item("doubt", doubt)?;
        report.set_item("excess", run.excess(problem))?;
        report.set_item("edges", PyList::new(py, run.trained_map().axes.iter().map(|axis| array(axis.edges())))?)?;
        Ok(report)
    }
}
