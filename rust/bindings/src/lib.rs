//! The extension module `ulam._core`. It converts arguments, releases the GIL and maps errors, and does no more.

mod callback;
mod density;
mod errors;
mod gibbs;
mod graph;
mod integrate;
mod jump;
mod mcmc;
mod models;
mod monitor;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;
    use ulam_core::math::Isa;

    #[pymodule_export]
    use crate::mcmc::{PyChain, PyMethod, PyRun, autocorrelation, summarise_draws};

    #[pymodule_export]
    use crate::models::ising::ising_chain;
    #[pymodule_export]
    use crate::models::normal::{impute, missing_normal_chain, multivariate_normal_chain, truncated_normal_chain};

    #[pymodule_export]
    use crate::gibbs::{PyGibbsPlan, nodes_between, reduced_axis, scatter, total, with_operands};

    #[pymodule_export]
    use crate::graph::{PyGraph, PyProgram, operation_arities};

    #[pymodule_export]
    use crate::callback::{PyPoints, callback_program, native_program, plain_numbers};
    #[pymodule_export]
    use crate::density::PyDensity;

    #[pymodule_export]
    use crate::integrate::{PyIntegration, PyProblem};

    #[pymodule_export]
    use crate::jump::{PyFamily, choice_chain, components_chain};
    #[pymodule_export]
    use crate::models::jumps::{PyJumpSettings, change_points_chain, level_shifts_chain, mixture_chain};

    #[pymodule_export]
    use crate::models::radial_velocity::PyRadialVelocity;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The cores that this process may use, allowing for its affinity and any container's quota.
    #[pyfunction]
    fn available_threads() -> usize {
        ulam_core::runtime::available_threads()
    }

    /// The instruction sets that this CPU can run, fastest first.
    #[pyfunction]
    fn instruction_sets() -> Vec<&'static str> {
        Isa::available().into_iter().map(Isa::name).collect()
    }

    /// The instruction set in use.
    #[pyfunction]
    fn instruction_set() -> &'static str {
        Isa::active().name()
    }
}
