//! Functions of one number, where the next instruction waits for the answer.
//!
//! The vector formulas avoid branches and tables, which makes them twice as slow to finish as those of the platform.

use crate::graph::Unary;
use crate::math::{Isa, Math, at_least};

#[inline(always)]
pub fn unary(op: Unary, isa: Isa, x: f64) -> f64 {
    match op {
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sqrt => x.sqrt(),
        Unary::Log1p if x > -1.0 && x < f64::INFINITY && x != 0.0 => log1p(x),
        Unary::Decay if !x.is_nan() => (-x.abs()).exp(),
        Unary::Expit => Math::share(x, (-x.abs()).exp()),
        Unary::Softplus => at_least(x, 0.0) + log1p((-x.abs()).exp()),
        _ => op.at(isa, x),
    }
}

/// The second term restores what rounding took from the sum.
#[inline(always)]
fn log1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    (x - (sum - 1.0)) / sum + sum.ln()
}
