//! Where problems meet algorithms. Graphs, callbacks and C pointers implement these traits; algorithms see no more.

mod log_density;
mod point_function;

pub use log_density::{DensityEvaluator, LogDensity, LogTerms};
pub use point_function::{Batch, Cost, PointFunction};
