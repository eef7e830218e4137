//! Markov chain Monte Carlo.
//!
//! The driver ([`Run`]) knows only a [`Chain`]. A [`DensityChain`] is the one for a log density: a [`Method`] makes a
//! [`Tuner`], which after warm-up freezes into a [`Kernel`].

mod chain;
pub mod diagnostics;
mod driver;
mod free;
pub mod gibbs;
pub mod jump;
mod kernel;
mod nuts;
mod schedule;
mod step_size;
mod target;
mod tempering;
pub(crate) mod vector;
mod window;

pub use chain::{Chain, Heart, Report, Transition, Walk};
pub use driver::{Output, Run, TRACED};
pub use free::{Family, GradientFree, Proposal};
pub use kernel::{DensityChain, Kernel, Method, Tuner};
pub use nuts::{Nuts, Shape};
pub use target::{Point, Target};
pub use tempering::{Ladder, Tempering};
