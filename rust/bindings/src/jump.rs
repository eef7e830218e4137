//! Chains that jump between users' own log densities.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use ulam_core::mcmc::jump::choice::{ChoiceChain, ChoiceSettings, Entry};
use ulam_core::mcmc::jump::components::{Axis, Components};
use ulam_core::mcmc::jump::family::{Member, Move, Proposed};
use ulam_core::random::Stream;
use ulam_core::target::Cost;

use crate::density::PyDensity;
use crate::errors::foreign;
use crate::mcmc::{PyChain, PyMethod};
use crate::models::jumps::PyJumpSettings;

/// A density for each k, and the user's moves between them.
#[pyclass(name = "Family", module = "ulam._core", frozen)]
pub struct PyFamily {
    members: Vec<Member>,
    moves: Vec<Arc<dyn Move>>,
    has_built_in_jumps: bool,
}

#[pymethods]
impl PyFamily {
    /// Each member is a density, its log prior and its columns. A move is called with a member, a position and a seed.
    #[new]
    fn new(
        members: Vec<(PyRef<PyDensity>, f64, Vec<Option<usize>>)>,
        moves: Vec<Py<PyAny>>,
        has_built_in_jumps: bool,
    ) -> Self {
        let members = members.into_iter().map(|(density, log_prior, columns)| Member {
            density: density.0.clone(),
            log_prior,
            columns,
        });
        let moves = moves.into_iter().map(|own| Arc::new(Callback(own)) as Arc<dyn Move>);
        Self { members: members.collect(), moves: moves.collect(), has_built_in_jumps }
    }
}

impl PyFamily {
    fn calls_python(&self) -> bool {
        !self.moves.is_empty()
            || self.members.iter().any(|member| matches!(member.density.cost(), Cost::Callback { .. }))
    }
}

struct Callback(Py<PyAny>);

impl Move for Callback {
    fn propose(&self, member: usize, position: &[f64], random: &mut Stream) -> ulam_core::Result<Option<Proposed>> {
        let seed: u128 = rand::RngExt::random(random);
        let call = |py: Python| {
            let outcome = self.0.bind(py).call1((member, PyArray1::from_slice(py, position), seed))?;
            let outcome: Option<(usize, Vec<f64>, f64)> = outcome.extract()?;
            Ok(outcome.map(|(member, position, log_ratio)| Proposed { member, position, log_ratio }))
        };
        Python::attach(call).map_err(foreign)
    }
}

/// Each entry is a model's kernel, unless it has no parameters, and its start.
#[pyfunction]
pub fn choice_chain(
    family: &PyFamily,
    entries: Vec<(Option<PyRef<PyMethod>>, Vec<f64>)>,
    first: usize,
    settings: &PyJumpSettings,
) -> PyChain {
    let calls_python =
        family.calls_python() || entries.iter().flat_map(|entry| &entry.0).any(|method| method.calls_python);
    let entries = family.members.iter().cloned().zip(entries).map(|(member, (method, start))| Entry {
        member,
        method: method.map(|method| method.method.clone()),
        start,
    });
    let (moves, has_built_in_jumps) = (family.moves.clone(), family.has_built_in_jumps);
    let (sweeps, warm_up) = (settings.0.sweeps.unwrap_or(1), settings.0.warm_up);
    let settings = ChoiceSettings { moves, has_built_in_jumps, sweeps, warm_up, first };
    PyChain::new(ChoiceChain::new(entries.collect(), settings), calls_python)
}

/// Each axis is a centre, a scale and two bounds.
#[pyfunction]
pub fn components_chain(
    family: &PyFamily,
    places: Vec<Vec<usize>>,
    least: usize,
    axes: Vec<[f64; 4]>,
    order_by: Option<usize>,
    start: (usize, Vec<f64>),
    settings: &PyJumpSettings,
) -> PyChain {
    let model = Components {
        members: family.members.clone(),
        shared: places[0].len() - least * axes.len(),
        places,
        least,
        axes: axes.into_iter().map(|[centre, scale, lower, upper]| Axis { centre, scale, lower, upper }).collect(),
        order_by,
        moves: family.moves.clone(),
        has_built_in_jumps: family.has_built_in_jumps,
        start,
    };
    settings.chain(model, family.calls_python())
}
