//! Gibbs sampling: a [`Plan`] of blocks, each made of [`Step`]s that run programs on one vector of state.
//!
//! Which steps suit a model is worked out beforehand, from its graph. Nothing here knows a distribution by its terms.

mod boxed;
mod chain;
mod draw;
mod sites;
mod step;
mod stepper;

pub use boxed::{BoxedNormal, draw_in_box};
pub use chain::{GibbsChain, Plan};
pub use draw::Family;
pub use step::{Kind, Search, Step};
pub use stepper::Stepper;
