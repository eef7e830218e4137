//! Circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::{Math, ROUNDER};

/// [`Math::sin`], [`Math::cos`] and [`Math::tan`] hold up to here, where the multiple of π/2 still has 20 bits.
pub const LARGEST_ANGLE: f64 = 1.6e6;

/// π/2 in parts of 33 bits (Cody and Waite).
const HALF_PI: [f64; 4] = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];

/// (sin r - r) / r³ in r², for |r| ≤ π/4.
#[rustfmt::skip]
const SIN: [f64; 7] = [
    -0.16666666666666666, 0.008333333333333331, -0.0001984126984126504, 2.755731921932058e-06,
    -2.50521062259944e-08, 1.6058530596645953e-10, -7.586636882825159e-13,
];

/// (cos r - 1 + r²/2) / r⁴ in r², for |r| ≤ π/4.
#[rustfmt::skip]
const COS: [f64; 6] = [
    0.041666666666666664, -0.0013888888888887389, 2.48015872987544e-05, -2.755731726587808e-07,
    2.087614504941318e-09, -1.138254464534925e-11,
];

/// (atan t - t) / t³ in t², for |t| ≤ tan(π/8).
#[rustfmt::skip]
const ATAN: [f64; 11] = [
    -0.3333333333333333, 0.1999999999999548, -0.14285714284657894, 0.11111111014561013, -0.09090904549884611,
    0.07692182535116648, -0.06664502215671447, 0.058580687568615106, -0.05085030492810941, 0.03921955253255129,
    -0.019162068915902573,
];

impl Math {
    /// Writes x as k π/2 + r, and returns the low bits of k, sin r and cos r.
    #[inline(always)]
    fn reduce_angle(self, x: f64) -> (u64, f64, f64) {
        let rounded = self.mul_add(x, FRAC_2_PI, ROUNDER);
        let k = rounded - ROUNDER;
        let mut r = x;
        for part in HALF_PI {
            r = self.mul_add(k, -part, r);
        }
        let z = r * r;
        let sin = self.mul_add(r * z, self.polynomial(z, &SIN), r).copysign(r);
        let cos = self.mul_add(z, self.mul_add(z, self.polynomial(z, &COS), -0.5), 1.0);
        (rounded.to_bits(), sin, cos)
    }

    /// sin(x + quarters π/2).
    #[inline(always)]
    fn shifted_sin(self, x: f64, quarters: u64) -> f64 {
        let (k, sin, cos) = self.reduce_angle(x);
        let quadrant = k.wrapping_add(quarters);
        let value = if quadrant & 1 == 0 { sin } else { cos };
        f64::from_bits(value.to_bits() ^ (quadrant & 2) << 62)
    }

    #[inline(always)]
    pub fn sin(self, x: f64) -> f64 {
        self.shifted_sin(x, 0)
    }

    #[inline(always)]
    pub fn cos(self, x: f64) -> f64 {
        self.shifted_sin(x, 1)
    }

    #[inline(always)]
    pub fn tan(self, x: f64) -> f64 {
        let (k, sin, cos) = self.reduce_angle(x);
        let (above, below) = if k & 1 == 0 { (sin, cos) } else { (-cos, sin) };
        above / below
    }

    /// Whether [`Self::atan2`] covers these arguments. It leaves the origin, and sums that overflow.
    #[inline(always)]
    pub fn atan2_covers(y: f64, x: f64) -> bool {
        let size = x.abs() + y.abs();
        (size > 0.0) & (size < f64::INFINITY)
    }

    #[inline(always)]
    pub fn atan2(self, y: f64, x: f64) -> f64 {
        let steep = y.abs() > x.abs();
        let (short, long) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
        let near_diagonal = short > (SQRT_2 - 1.0) * long;
        let (above, below, start) =
            if near_diagonal { (short - long, short + long, FRAC_PI_4) } else { (short, long, 0.0) };
        let t = above / below;
        let octant = start + self.mul_add(t * t * t, self.polynomial(t * t, &ATAN), t);
        let quadrant = if steep { FRAC_PI_2 - octant } else { octant };
        (if x < 0.0 { PI - quadrant } else { quadrant }).copysign(y)
    }

    #[inline(always)]
    pub fn atan(self, x: f64) -> f64 {
        self.atan2(x, 1.0)
    }

    #[inline(always)]
    pub fn asin(self, x: f64) -> f64 {
        self.atan2(x, ((1.0 - x) * (1.0 + x)).sqrt())
    }

    #[inline(always)]
    pub fn acos(self, x: f64) -> f64 {
        self.atan2(((1.0 - x) * (1.0 + x)).sqrt(), x)
    }
}
