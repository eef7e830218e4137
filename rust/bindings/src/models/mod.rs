//! Chains for the ready-made models.
