//! Ready-made models, each with a sampler of its own, and what they share.

#[cfg(test)]
pub mod geweke;
mod sweeps;
pub mod variates;

pub use sweeps::{Sampler, Sweeps};
