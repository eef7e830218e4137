//! Ready-made models, each with a sampler of its own, and what they share.

pub mod change_points;
#[cfg(test)]
pub mod geweke;
pub mod ising;
pub mod level_shifts;
pub mod missing_normal;
pub mod mixture;
pub mod multivariate_normal;
pub mod normal;
mod partition;
mod precision;
pub mod radial_velocity;
mod sweeps;
pub mod truncated_normal;
pub mod variates;

pub use sweeps::{Sampler, Sweeps};
