//! Gibbs sampling.

mod boxed;
mod stepper;

pub use boxed::{BoxedNormal, draw_in_box};
pub use stepper::Stepper;
