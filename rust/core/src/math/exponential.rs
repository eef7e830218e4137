//! Exponentials, logarithms, powers and the hyperbolic functions built on them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{Math, ROUNDER, at_least, at_most, exact_sum};

/// ln 2 in two parts. The first has 32 bits, so its product with any exponent is exact.
const LN_2_HEAD: f64 = 0.6931471803691238;
const LN_2_TAIL: f64 = 1.9082149292705877e-10;

/// (e^r - 1 - r) / r² for |r| ≤ ln 2 / 2.
#[rustfmt::skip]
const EXP: [f64; 11] = [
    0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136, 0.0013888888888883748,
    0.00019841269874820627, 2.4801587325547743e-05, 2.7557255400206422e-06, 2.75572736431103e-07,
    2.5105217004720745e-08, 2.0914686968086876e-09,
];

/// (2 atanh s - 2s - 2s³/3) / s⁵ in s², for |s| ≤ 0.1716.
#[rustfmt::skip]
const ATANH: [f64; 8] = [
    0.4, 0.2857142857142937, 0.22222222221652765, 0.18181818336099848, 0.1538459488700718,
    0.1333480879881234, 0.11706126464563398, 0.11724327060846747,
];

/// 2^k for a whole k from -1022 to 1023.
#[inline(always)]
fn power_of_two(k: f64) -> f64 {
    f64::from_bits((k + (ROUNDER + 1023.0)).to_bits() << 52)
}

/// Writes a positive x as 2^k (1 + f) with 1 + f in [√½, √2), and returns k and f.
#[inline(always)]
fn split_exponent(x: f64) -> (f64, f64) {
    let subnormal = x < f64::MIN_POSITIVE;
    let normal = if subnormal { x * power_of_two(54.0) } else { x };
    let shifted = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = f64::from_bits(ROUNDER.to_bits() | shifted >> 52) - ROUNDER;
    let fraction = f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    (biased - if subnormal { 1077.0 } else { 1023.0 }, fraction - 1.0)
}

/// `usual` where x is positive and finite, and otherwise the logarithm of x.
#[inline(always)]
fn with_log_limits(x: f64, usual: f64) -> f64 {
    let at_the_ends = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let special = if x < 0.0 { f64::NAN } else { at_the_ends };
    if (x > 0.0) & (x < f64::INFINITY) { usual } else { special }
}

impl Math {
    /// Writes e^(x + tail) as 2^k (1 + p), and returns k and p.
    #[inline(always)]
    fn reduce_exp(self, x: f64, tail: f64) -> (f64, f64) {
        let k = self.mul_add(x, LOG2_E, ROUNDER) - ROUNDER;
        let r = self.mul_add(k, -LN_2_HEAD, x) + self.mul_add(k, -LN_2_TAIL, tail);
        (k, self.mul_add(r * r, self.polynomial(r, &EXP), r))
    }

    /// e^(x + tail) for a tail far below 1.
    #[inline(always)]
    pub(super) fn exp_with_tail(self, x: f64, tail: f64) -> f64 {
        // Many CPUs are slow to underflow, so a result of zero is selected and not computed.
        let vanishes = x < -746.0;
        let (k, p) = self.reduce_exp(if vanishes { 0.0 } else { at_most(x, 710.0) }, tail);
        // Two factors reach both the subnormal numbers and infinity.
        let half = self.mul_add(k, 0.5, ROUNDER) - ROUNDER;
        let value = (1.0 + p) * power_of_two(half) * power_of_two(k - half);
        if vanishes { 0.0 } else { value }
    }

    #[inline(always)]
    pub fn exp(self, x: f64) -> f64 {
        self.exp_with_tail(x, -0.0)
    }

    /// e^-|x|, without subnormal results. It is 0 for NaN, which is the gap between two equal infinities.
    #[inline(always)]
    pub fn decay(self, x: f64) -> f64 {
        let matters = x.abs() < 708.0;
        let (k, p) = self.reduce_exp(if matters { -x.abs() } else { 0.0 }, -0.0);
        if matters { self.mul_add(p, power_of_two(k), power_of_two(k)) } else { 0.0 }
    }

    #[inline(always)]
    pub fn expm1(self, x: f64) -> f64 {
        let (k, p) = self.reduce_exp(at_least(at_most(x, 710.0), -40.0), -0.0);
        let half_scale = power_of_two(k - 1.0);
        let scaled = 2.0 * self.mul_add(half_scale, p, half_scale - 0.5);
        if k == 0.0 { p.copysign(x) } else { scaled }
    }

    /// k ln 2 + ln(1 + f) + tail, from ln(1 + f) = 2 atanh s with s = f / (2 + f).
    #[inline(always)]
    fn log_of_parts(self, k: f64, f: f64, tail: f64) -> f64 {
        let s = f / (2.0 + f);
        let z = s * s;
        let series = z * self.mul_add(z, self.polynomial(z, &ATANH), 2.0 / 3.0);
        // 2s = f - s f, which keeps the leading term exact.
        let small = self.mul_add(s, series - f, self.mul_add(k, LN_2_TAIL, tail));
        self.mul_add(k, LN_2_HEAD, f + small)
    }

    #[inline(always)]
    pub fn ln(self, x: f64) -> f64 {
        let (k, f) = split_exponent(x);
        with_log_limits(x, self.log_of_parts(k, f, -0.0))
    }

    #[inline(always)]
    pub fn log2(self, x: f64) -> f64 {
        let (k, f) = split_exponent(x);
        with_log_limits(x, self.mul_add(self.log_of_parts(0.0, f, -0.0), LOG2_E, k))
    }

    /// Exact at powers of ten, as those who take its floor expect.
    #[inline(always)]
    pub fn log10(self, x: f64) -> f64 {
        use std::f64::consts::LOG10_E;
        const LOG10_E_TAIL: f64 = 1.098319650216765e-17;
        let (log, log_tail) = self.ln_with_tail(x);
        let (head, error) = self.exact_product(log, LOG10_E);
        with_log_limits(x, head + (error + log * LOG10_E_TAIL + log_tail * LOG10_E))
    }

    #[inline(always)]
    pub fn log1p(self, x: f64) -> f64 {
        let (sum, lost) = exact_sum(1.0, x);
        let (k, f) = split_exponent(sum);
        with_log_limits(sum, self.log_of_parts(k, f, lost / sum).copysign(x))
    }

    /// The logarithm of a positive, finite x, as a sum of two numbers that is good to about 65 bits.
    #[inline(always)]
    fn ln_with_tail(self, x: f64) -> (f64, f64) {
        const TWO_THIRDS_TAIL: f64 = 3.700743415417188e-17;
        let (k, f) = split_exponent(x);
        let (denominator, denominator_tail) = exact_sum(2.0, f);
        let reciprocal = 1.0 / denominator;
        let s = f * reciprocal;
        let (back, back_tail) = self.exact_product(s, denominator);
        let s_tail = ((f - back) - back_tail - s * denominator_tail) * reciprocal;

        let (z, z_tail) = self.exact_product(s, s);
        let (cube, cube_error) = self.exact_product(z, s);
        let (cubic, cubic_error) = self.exact_product(cube, 2.0 / 3.0);
        let cubic_tail = cubic_error + cube * TWO_THIRDS_TAIL + (cube_error + z_tail * s) * (2.0 / 3.0);
        // The derivative of 2 atanh s is 2 (1 + z + z² + ...).
        let rest = cube * z * self.polynomial(z, &ATANH) + 2.0 * s_tail * (1.0 + z + z * z);

        let (linear, linear_error) = exact_sum(k * LN_2_HEAD, 2.0 * s);
        let (sum, sum_error) = exact_sum(linear, cubic);
        exact_sum(sum, (linear_error + sum_error + cubic_tail + k * LN_2_TAIL) + rest)
    }

    /// Whether [`Self::pow`] covers these arguments. It leaves infinities, NaN and whole powers of negatives.
    #[inline(always)]
    pub fn pow_covers(x: f64, y: f64) -> bool {
        let fractional = (y + ROUNDER) - ROUNDER != y;
        (x.abs() < f64::INFINITY) & (y.abs() < 1e15) & ((x > 0.0) | fractional)
    }

    #[inline(always)]
    pub fn pow(self, x: f64, y: f64) -> f64 {
        let (log, log_tail) = self.ln_with_tail(x);
        let (exponent, error) = self.exact_product(with_log_limits(x, log), y);
        let tail = if exponent.abs() < 1e3 { self.mul_add(log_tail, y, error) } else { 0.0 };
        self.exp_with_tail(exponent, tail)
    }

    /// e^|x| / 2, which is finite a little further than e^|x|.
    #[inline(always)]
    fn half_exp(self, x: f64) -> f64 {
        let (shifted, error) = exact_sum(at_most(x.abs(), 1e3), -LN_2_HEAD);
        self.exp_with_tail(shifted, error - LN_2_TAIL)
    }

    #[inline(always)]
    pub fn sinh(self, x: f64) -> f64 {
        let t = self.expm1(x.abs());
        (if x.abs() < 700.0 { 0.5 * (t + t / (t + 1.0)) } else { self.half_exp(x) }).copysign(x)
    }

    #[inline(always)]
    pub fn cosh(self, x: f64) -> f64 {
        let half = self.half_exp(x);
        at_least(half + 0.25 / half, 1.0)
    }

    #[inline(always)]
    pub fn tanh(self, x: f64) -> f64 {
        let t = self.expm1(2.0 * at_most(x.abs(), 20.0));
        (t / (t + 2.0)).copysign(x)
    }

    #[inline(always)]
    pub fn asinh(self, x: f64) -> f64 {
        let a = x.abs();
        let large = a > 1e17;
        let excess = a + a * a / (1.0 + self.mul_add(a, a, 1.0).sqrt());
        (self.log1p(if large { a } else { excess }) + if large { LN_2 } else { 0.0 }).copysign(x)
    }

    #[inline(always)]
    pub fn acosh(self, x: f64) -> f64 {
        let (t, large) = (x - 1.0, x > 1e17);
        let excess = t + (t * (t + 2.0)).sqrt();
        let value = self.log1p(if large { x } else { excess }) + if large { LN_2 } else { 0.0 };
        if x < 1.0 { f64::NAN } else { value }
    }

    #[inline(always)]
    pub fn atanh(self, x: f64) -> f64 {
        let a = x.abs();
        (0.5 * self.log1p(2.0 * a / (1.0 - a))).copysign(x)
    }
}
