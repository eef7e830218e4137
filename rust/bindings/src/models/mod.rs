//! Chains for the ready-made models.

pub mod jumps;
