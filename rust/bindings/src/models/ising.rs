//! Chains for the Ising model.

use pyo3::prelude::*;
use ulam_core::models::Sweeps;
use ulam_core::models::ising::{Ising, Plan, Rule};
use ulam_core::random::{Purpose, stream};

use crate::mcmc::PyChain;

#[derive(FromPyObject)]
pub struct PyPlan {
    temperature: f64,
    heat_bath: bool,
    local_sweeps: usize,
    cluster_sweeps: usize,
    turns_over: bool,
    start: Option<bool>,
}

#[pyfunction]
pub fn ising_chain(size: usize, field: f64, plans: Vec<PyPlan>, warmup: usize, seed: u64, index: u64) -> PyChain {
    let plan = |PyPlan { temperature, heat_bath, local_sweeps, cluster_sweeps, turns_over, start }| {
        let rule = if heat_bath { Rule::HeatBath } else { Rule::Metropolis };
        Plan { temperature, rule, local_sweeps, cluster_sweeps, turns_over, start }
    };
    let plans: Vec<Plan> = plans.into_iter().map(plan).collect();
    PyChain::new(
        Sweeps::new(Ising::new(size, field, &plans, &mut stream(seed, Purpose::Start, 0, index)), warmup),
        false,
    )
}
