//! Ready-made models, each with a sampler of its own, and what they share.

pub mod change_points;
#[cfg(test)]
pub mod geweke;
pub mod level_shifts;
pub mod mixture;
mod partition;
mod precision;
pub mod radial_velocity;
mod sweeps;
pub mod variates;

pub use sweeps::{Sampler, Sweeps};
