//! The logarithm of the gamma function and its first two derivatives.

use std::f64::consts::PI;

use super::{LN_SQRT_2_PI, Math};

/// ln Γ(x) / ((x - 1)(x - 2)) in (x - 1.5) / (x + 1.5), for 0.75 ≤ x ≤ 3.
#[rustfmt::skip]
const BETWEEN_ROOTS: [f64; 21] = [
    0.4831289505409809, -0.437879687742918, 0.128322921928166, -0.15080363092820037, 0.08530564281472106,
    -0.09321052266612714, 0.06382812036025577, -0.0676949071823413, 0.050915755405871385, -0.05319455694347018,
    0.042326715596937216, -0.04383040941194641, 0.036213356801424755, -0.037203212066317416, 0.03157352978696978,
    -0.03319293391966683, 0.02877944862382766, -0.023465201645919913, 0.02052289301825805, -0.04467923374962185,
    0.04004346114541803,
];

/// The Bernoulli numbers B₂, B₄, ...
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// From here on, the asymptotic series are exact to rounding.
const FAR: usize = 10;

/// The coefficients of the asymptotic series of ln Γ (order 0) or of its derivative (order 1).
const fn series(order: usize) -> [f64; 8] {
    let (mut coefficients, mut k) = (BERNOULLI, 0);
    while k < coefficients.len() {
        coefficients[k] /= ((2 * k + 2) * if order == 0 { 2 * k + 1 } else { 1 }) as f64;
        k += 1;
    }
    coefficients
}

impl Math {
    /// Whether the functions of this file cover the argument.
    #[inline(always)]
    pub fn gamma_covers(x: f64) -> bool {
        (x > 0.0) & (x < f64::INFINITY)
    }

    #[inline(always)]
    pub fn lgamma(self, x: f64) -> f64 {
        let (small, far) = (x < 0.75, x >= FAR as f64);
        let (mut reduced, mut product) = (x, 1.0);
        for _ in 3..FAR {
            let steps_down = reduced >= 3.0;
            reduced -= if steps_down { 1.0 } else { 0.0 };
            product *= if steps_down { reduced } else { 1.0 };
        }
        let roots = if small { x * (x - 1.0) } else { (reduced - 1.0) * (reduced - 2.0) };
        let centred = if small { x - 0.5 } else { reduced - 1.5 };
        let ratio = (if far { 1.0 } else { centred }) / if far { x } else { centred + 3.0 };
        let log = self.ln(if small | far { x } else { product });
        let near = self.mul_add(roots, self.polynomial(ratio, &BETWEEN_ROOTS), if small { -log } else { log });
        let rest = self.mul_add(ratio, self.polynomial(ratio * ratio, &const { series(0) }), LN_SQRT_2_PI - 0.5);
        if far { self.mul_add(x - 0.5, log - 1.0, rest) } else { near }
    }

    #[inline(always)]
    pub fn digamma(self, x: f64) -> f64 {
        // The sum of 1 / (x + k) is the slope of their product over the product, which takes one division.
        let (mut product, mut slope) = (x, 1.0);
        for k in 1..FAR {
            slope = self.mul_add(slope, x + k as f64, product);
            product *= x + k as f64;
        }
        let (shifted, passed) = if x < FAR as f64 { (x + FAR as f64, slope / product) } else { (x, 0.0) };
        let r = 1.0 / shifted;
        self.ln(shifted) - r * self.mul_add(r, self.polynomial(r * r, &const { series(1) }), 0.5) - passed
    }

    #[inline(always)]
    pub fn trigamma(self, x: f64) -> f64 {
        let r = 1.0 / (x + FAR as f64);
        let mut sum = r + r * r * self.mul_add(r, self.polynomial(r * r, &BERNOULLI), 0.5);
        for k in (0..FAR).rev() {
            sum += 1.0 / ((x + k as f64) * (x + k as f64));
        }
        sum
    }

    /// The arguments that [`Self::digamma`] does not cover.
    pub fn reflected_digamma(self, x: f64) -> f64 {
        match x {
            f64::INFINITY => x,
            0.0 => -1.0 / x,
            _ if x.fract() == 0.0 => f64::NAN,
            _ => self.digamma(1.0 - x) - PI / libm::tan(PI * off_whole(x)),
        }
    }

    /// The arguments that [`Self::trigamma`] does not cover.
    pub fn reflected_trigamma(self, x: f64) -> f64 {
        if x == f64::INFINITY { 0.0 } else { (PI / libm::sin(PI * off_whole(x))).powi(2) - self.trigamma(1.0 - x) }
    }
}

fn off_whole(x: f64) -> f64 {
    x - x.round()
}
