//! The numerical core of ulam. `docs/architecture.md` says how the modules fit together.

pub mod error;
pub mod exec;
pub mod graph;
pub mod integrate;
pub mod math;
pub mod mcmc;
pub mod models;
pub mod random;
pub mod runtime;
pub mod target;

pub use error::{Error, Result};
