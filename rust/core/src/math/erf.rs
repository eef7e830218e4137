//! The error function, its complement, and the normal distribution function on the log scale.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::{Math, at_most};

/// erf(x) / x - 1 in x², for |x| ≤ 1.
#[rustfmt::skip]
const NEAR_ZERO: [f64; 12] = [
    0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777, 0.0052239776071164225,
    -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
];

/// (x + 3) e^(x²) erfc x in t = (x - 3) / (x + 3), for 0 ≤ x ≤ 28.
#[rustfmt::skip]
const TAIL: [f64; 23] = [
    1.0740069070883398, -0.8833944531698837, 0.5902283571041004, -0.3104672619005527, 0.11952776128738794,
    -0.026827234624950198, -0.0012124166297047625, 0.003034062007973329, -0.000548309659577885,
    -0.0002767778983471239, 0.00010756124911146757, 3.0398391001005668e-05, -1.7469493531903413e-05,
    -4.74978324582527e-06, 2.76233565354979e-06, 9.995012088631186e-07, -4.0247942021736004e-07,
    -2.3318719338409497e-07, 4.009259410305053e-08, 4.8813017932609656e-08, 2.4829562265305744e-09,
    -6.384304468234438e-09, -1.6131849000325598e-09,
];

impl Math {
    #[inline(always)]
    fn erf_near_zero(self, x: f64) -> f64 {
        self.mul_add(x, self.polynomial(x * x, &NEAR_ZERO), x)
    }

    /// erfc |x|.
    #[inline(always)]
    fn erf_tail(self, x: f64) -> f64 {
        let a = at_most(x.abs(), 28.0);
        let (square, error) = self.exact_product(a, a);
        let reciprocal = 1.0 / (a + 3.0);
        self.polynomial((a - 3.0) * reciprocal, &TAIL) * reciprocal * self.exp_with_tail(-square, -error)
    }

    /// e^(x²/2) Φ(-|x|), and e^(-x²/2).
    #[inline(always)]
    fn normal_tail(self, x: f64) -> (f64, f64) {
        const ASYMPTOTIC: [f64; 7] = [1.0, -0.5, 0.75, -1.875, 6.5625, -29.53125, 162.421875];
        let a = x.abs() * FRAC_1_SQRT_2;
        let r = 1.0 / if a < 28.0 { a + 3.0 } else { a };
        let far = 0.5 * FRAC_2_SQRT_PI * self.polynomial(r * r, &ASYMPTOTIC);
        let scaled = 0.5 * r * if a < 28.0 { self.polynomial((a - 3.0) * r, &TAIL) } else { far };
        let (square, error) = self.exact_product(at_most(x.abs(), 40.0), at_most(x.abs(), 40.0));
        (scaled, self.exp_with_tail(-0.5 * square, -0.5 * error))
    }

    /// ln Φ(x).
    #[inline(always)]
    pub fn log_ndtr(self, x: f64) -> f64 {
        let (scaled, gaussian) = self.normal_tail(x);
        if x < 0.0 { self.ln(scaled) - 0.5 * x * x } else { self.log1p(-scaled * gaussian) }
    }

    /// φ(x) / Φ(x), the derivative of ln Φ(x).
    #[inline(always)]
    pub fn log_ndtr_slope(self, x: f64) -> f64 {
        let (scaled, gaussian) = self.normal_tail(x);
        let (above, below) = if x < 0.0 { (1.0, scaled) } else { (gaussian, 1.0 - scaled * gaussian) };
        0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * above / below
    }

    #[inline(always)]
    pub fn erf(self, x: f64) -> f64 {
        let (near, far) = (self.erf_near_zero(x), (1.0 - self.erf_tail(x)).copysign(x));
        if x.abs() < 1.0 { near } else { far }
    }

    #[inline(always)]
    pub fn erfc(self, x: f64) -> f64 {
        let (near, tail) = (1.0 - self.erf_near_zero(x), self.erf_tail(x));
        let far = if x < 0.0 { 2.0 - tail } else { tail };
        if x.abs() < 0.6 { near } else { far }
    }
}
