//! Logarithms of the regularised incomplete gamma and beta functions, which hold far into the tails.
//!
//! The series and continued fractions are those of DLMF 8.7.1, 8.9.2 and 8.17.22.

use libm::{exp, expm1, lgamma, log, log1p};

/// Near the mode, the number of terms grows as the square root of the shapes.
const MAX_TERMS: usize = 200_000;

/// ln P(a, x), or ln Q(a, x) for the upper tail.
pub fn log_gamma_tail(a: f64, x: f64, upper: bool) -> f64 {
    if !(a > 0.0 && a < f64::INFINITY && x >= 0.0) {
        return f64::NAN;
    }
    let lower_is_direct = x < a + 1.0;
    let front = a * log(x) - x - lgamma(a);
    let direct = if x == f64::INFINITY {
        f64::NEG_INFINITY
    } else if lower_is_direct {
        let (mut term, mut sum) = (1.0, 1.0);
        let converged = (1..MAX_TERMS).any(|k| {
            term *= x / (a + k as f64);
            sum += term;
            term < sum * 1e-17
        });
        if converged { front + log(sum / a) } else { f64::NAN }
    } else {
        front - log(continued_fraction(x + 1.0 - a, |k| (k * (a - k), x + 1.0 - a + 2.0 * k)))
    };
    if lower_is_direct == upper { log_complement(direct) } else { direct }
}

/// ln I_x(a, b). It takes the logit of x, which keeps both x and 1 - x exact.
pub fn log_beta_tail(a: f64, b: f64, logit: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && a + b < f64::INFINITY) || logit.is_nan() {
        return f64::NAN;
    }
    let direct = |a: f64, b: f64, logit: f64| {
        let log_share = |logit: f64| logit.min(0.0) - log1p(exp(-logit.abs()));
        let x = exp(log_share(logit));
        let fraction = continued_fraction(1.0, |k| {
            let m = (k / 2.0).floor();
            let numerator = if k == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
            (numerator * x / ((a + k - 1.0) * (a + k)), 1.0)
        });
        a * log_share(logit) + b * log_share(-logit) + lgamma(a + b) - lgamma(a) - lgamma(b) - log(a * fraction)
    };
    if logit < log((a + 1.0) / (b + 1.0)) { direct(a, b, logit) } else { log_complement(direct(b, a, -logit)) }
}

/// ln(1 - e^x).
fn log_complement(x: f64) -> f64 {
    if x > -0.7 { log(-expm1(x.min(0.0))) } else { log1p(-exp(x)) }
}

/// first + a₁ / (b₁ + a₂ / (b₂ + ...)) by Lentz's method, where `terms(k)` is (aₖ, bₖ).
fn continued_fraction(first: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let off_zero = |x: f64| if x == 0.0 { 1e-300 } else { x };
    let (mut value, mut above, mut below) = (first, first, 0.0);
    let mut settled = 0;
    for k in 1..MAX_TERMS {
        let (a, b) = terms(k as f64);
        above = off_zero(b + a / above);
        below = 1.0 / off_zero(b + a * below);
        value *= above * below;
        settled = if (above * below - 1.0).abs() < 4e-16 { settled + 1 } else { 0 };
        if settled == 2 {
            return value;
        }
    }
    f64::NAN
}
