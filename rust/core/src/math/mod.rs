//! Blocks of lanes, the choice of instruction set, and elementary functions that vectorise.
//!
//! Each function is written once, as branch-free scalar code. Inlined into a loop inside [`Isa::run`], it is
//! compiled to the vectors of each instruction set. The polynomials are Chebyshev fits made with mpmath.

mod bessel;
mod erf;
mod exponential;
mod gamma;
mod incomplete;
mod isa;
mod lanes;
mod logistic;
mod trigonometric;

pub use incomplete::{log_beta_tail, log_gamma_tail};
pub use isa::Isa;
pub use lanes::{LANES, Lanes};
pub use trigonometric::LARGEST_ANGLE;

/// Adding this rounds a number below 2^51 to an integer, which then stands in the low bits of the sum.
pub const ROUNDER: f64 = 6_755_399_441_055_744.0;

const LN_SQRT_2_PI: f64 = 0.918_938_533_204_672_8;

/// Arithmetic for one instruction set, handed out by [`Isa::run`].
#[derive(Clone, Copy)]
pub struct Math {
    fused: bool,
}

impl Math {
    /// `a * b + c`, in one instruction where the CPU has it.
    #[inline(always)]
    pub fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.fused { a.mul_add(b, c) } else { a * b + c }
    }

    /// The polynomial with these coefficients, lowest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, x: f64, coefficients: &[f64; N]) -> f64 {
        let mut sum = coefficients[N - 1];
        for power in (0..N - 1).rev() {
            sum = self.mul_add(sum, x, coefficients[power]);
        }
        sum
    }

    /// The rounded product and its rounding error (Dekker 1971).
    #[inline(always)]
    fn exact_product(self, a: f64, b: f64) -> (f64, f64) {
        let product = a * b;
        if self.fused {
            return (product, a.mul_add(b, -product));
        }
        let head = |x: f64| f64::from_bits(x.to_bits() & !((1 << 27) - 1));
        let (a_head, b_head) = (head(a), head(b));
        let (a_tail, b_tail) = (a - a_head, b - b_head);
        (product, (a_head * b_head - product) + a_head * b_tail + a_tail * b_head + a_tail * b_tail)
    }
}

/// The rounded sum and its rounding error (Knuth).
#[inline(always)]
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// The lesser of the two in one instruction. A NaN in `x` passes through.
#[inline(always)]
pub fn at_most(x: f64, limit: f64) -> f64 {
    if limit < x { limit } else { x }
}

/// The greater of the two in one instruction. A NaN in `x` passes through.
#[inline(always)]
pub fn at_least(x: f64, limit: f64) -> f64 {
    if limit > x { limit } else { x }
}
