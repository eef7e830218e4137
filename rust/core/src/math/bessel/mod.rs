//! Bessel functions of the orders `N` = 0 and 1.

mod series;

use std::f64::consts::{FRAC_2_PI, PI};

use series::{I_FAR, I_NEAR, I_SMALL, J_NEAR, K_FAR, K_SMALL, P_FAR, Q_FAR, Y_NEAR};

use super::{LARGEST_ANGLE, Math};

impl Math {
    /// Clenshaw's recurrence.
    #[inline(always)]
    fn chebyshev<const TERMS: usize>(self, t: f64, coefficients: &[f64; TERMS]) -> f64 {
        let (mut last, mut before) = (0.0, 0.0);
        for term in (1..TERMS).rev() {
            (last, before) = (self.mul_add(2.0 * t, last, coefficients[term] - before), last);
        }
        self.mul_add(t, last, coefficients[0] - before)
    }

    /// e^-|x| I(x).
    #[inline(always)]
    pub fn scaled_bessel_i<const N: usize>(self, x: f64) -> f64 {
        let a = x.abs();
        let near = self.chebyshev(0.25 * a - 1.0, &I_NEAR[N]) * if N == 1 { a / (1.0 + a) } else { 1.0 };
        let far = self.chebyshev(16.0 / a - 1.0, &I_FAR[N]) / a.sqrt();
        let value = if a <= 8.0 { near } else { far };
        if N == 1 { value.copysign(x) } else { value }
    }

    /// e^x K(x).
    #[inline(always)]
    pub fn scaled_bessel_k<const N: usize>(self, x: f64) -> f64 {
        let t = 0.5 * x * x - 1.0;
        let (regular, singular) = (self.chebyshev(t, &K_SMALL[N]), self.ln(0.5 * x) * self.chebyshev(t, &I_SMALL[N]));
        let near = self.exp(x) * if N == 1 { regular / x + singular * x } else { regular - singular };
        let far = self.chebyshev(4.0 / x - 1.0, &K_FAR[N]) / x.sqrt();
        let value = if x <= 2.0 { near } else { far };
        if x == 0.0 { f64::INFINITY } else { value }
    }

    /// J(x) and Y(x) by Hankel's expansion, for x ≥ 6.
    #[inline(always)]
    fn hankel<const N: usize>(self, x: f64) -> (f64, f64) {
        let t = 72.0 / (x * x) - 1.0;
        let (p, q) = (self.chebyshev(t, &P_FAR[N]), self.chebyshev(t, &Q_FAR[N]) / x);
        let (sin, cos) = (self.sin(x), self.cos(x));
        // √2 times the cosine and sine of x - (2N + 1)π/4.
        let (along, across) = if N == 1 { (sin - cos, -sin - cos) } else { (sin + cos, sin - cos) };
        let scale = 1.0 / (PI * x).sqrt();
        (scale * (p * along - q * across), scale * (p * across + q * along))
    }

    #[inline(always)]
    fn bessel_j_near<const N: usize>(self, x: f64) -> f64 {
        self.chebyshev(x * x / 18.0 - 1.0, &J_NEAR[N]) * if N == 1 { x } else { 1.0 }
    }

    /// For |x| < [`LARGEST_ANGLE`].
    #[inline(always)]
    pub fn bessel_j<const N: usize>(self, x: f64) -> f64 {
        let (near, (far, _)) = (self.bessel_j_near::<N>(x), self.hankel::<N>(x.abs()));
        let far = if (N == 1) & (x < 0.0) { -far } else { far };
        if x.abs() <= 6.0 { near } else { far }
    }

    #[inline(always)]
    pub fn bessel_y_covers(x: f64) -> bool {
        (x > 0.0) & (x < LARGEST_ANGLE)
    }

    #[inline(always)]
    pub fn bessel_y<const N: usize>(self, x: f64) -> f64 {
        let regular = self.chebyshev(x * x / 18.0 - 1.0, &Y_NEAR[N]) / if N == 1 { x } else { 1.0 };
        let near = self.mul_add(FRAC_2_PI * self.ln(x), self.bessel_j_near::<N>(x), regular);
        let (_, far) = self.hankel::<N>(x);
        if x <= 6.0 { near } else { far }
    }
}
