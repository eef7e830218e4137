//! Chains for the ready-made models.

pub mod jumps;
pub mod radial_velocity;
