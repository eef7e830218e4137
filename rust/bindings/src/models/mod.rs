//! Chains for the ready-made models.

pub mod ising;
pub mod jumps;
pub mod normal;
pub mod radial_velocity;
