//! The table of elementwise operations: each one's name and value, for every executor.
//!
//! Names that start with `_` serve derivatives and distributions, and are no part of the formula language.

use crate::math::{Isa, LARGEST_ANGLE, Math, at_least, log_beta_tail, log_gamma_tail};

/// Declares operations as `Variant "name" => value`. Where the vector formula covers only some arguments,
/// `, if covered, else exact` names them and the scalar function that fills in the other lanes.
macro_rules! operations {
    ($kind:ident($math:ident, $($argument:ident),+) {
        $($variant:ident $name:literal => $value:expr $(, if $covered:expr, else $exact:expr)?;)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($variant),+
        }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        operations!(@apply $kind, $math, ($($argument),+), $($variant => $value $(, $covered, $exact)?;)+);
    };
    (@apply $kind:ident, $math:ident, $arguments:tt, $($variant:ident => $value:expr $(, $covered:expr, $exact:expr)?;)+) => {
        operations!(@signature $kind, $math, $arguments, op, out, match op {
            $($kind::$variant => {
                operations!(@each out, $arguments, result, *result = $value);
                $(
                    let mut all_covered = true;
                    operations!(@each out, $arguments, _result, all_covered &= $covered);
                    if !all_covered {
                        operations!(@each out, $arguments, result, *result = if $covered { *result } else { $exact });
                    }
                )?
            })+
        });
    };
    (@signature $kind:ident, $math:ident, ($($argument:ident),+), $op:ident, $out:ident, $body:expr) => {
        impl $kind {
            /// Fills `out` from arguments that are at least as long. Call it inside [`crate::math::Isa::run`].
            #[inline(always)]
            pub fn apply(self, $math: Math, $($argument: &[f64],)+ $out: &mut [f64]) {
                $(let $argument = &$argument[..$out.len()];)+
                let $op = self;
                $body
            }

            /// [`Self::apply`] behind a call, for those who cannot afford a copy of every operation.
            #[inline(never)]
            pub fn over(self, isa: Isa, $($argument: &[f64],)+ out: &mut [f64]) {
                isa.run(
                    #[inline(always)]
                    |math| self.apply(math, $($argument,)+ out),
                );
            }

            /// The value for single numbers.
            #[inline(never)]
            pub fn at(self, isa: Isa, $($argument: f64),+) -> f64 {
                isa.run(
                    #[inline(always)]
                    move |math| {
                        let mut out = [0.0];
                        self.apply(math, $(&[$argument],)+ &mut out);
                        out[0]
                    },
                )
            }

            /// The values for arrays of one length, outside a hot loop.
            pub fn of(self, $($argument: &[f64]),+) -> Vec<f64> {
                let mut out = vec![0.0; [$($argument.len()),+][0]];
                self.over(Isa::active(), $($argument,)+ &mut out);
                out
            }
        }
    };
    (@each $out:ident, ($($argument:ident),+), $result:ident, $statement:expr) => {
        for lane in 0..$out.len() {
            $(let $argument = $argument[lane];)+
            let $result = &mut $out[lane];
            $statement;
        }
    };
}

operations!(Unary(m, x) {
    Negative "negative" => -x;
    Abs "abs" => x.abs();
    Sign "sign" => if x.abs() > 0.0 { 1f64.copysign(x) } else { x.abs() };
    Floor "floor" => x.floor();
    Ceil "ceil" => x.ceil();
    Trunc "trunc" => x.trunc();
    Rint "rint" => x.round_ties_even();
    Sqrt "sqrt" => x.sqrt();
    Cbrt "cbrt" => libm::cbrt(x);
    Exp "exp" => m.exp(x);
    Expm1 "expm1" => m.expm1(x);
    Log "log" => m.ln(x);
    Log1p "log1p" => m.log1p(x);
    Log2 "log2" => m.log2(x);
    Log10 "log10" => m.log10(x);
    Sin "sin" => m.sin(x), if x.abs() < LARGEST_ANGLE, else libm::sin(x);
    Cos "cos" => m.cos(x), if x.abs() < LARGEST_ANGLE, else libm::cos(x);
    Tan "tan" => m.tan(x), if x.abs() < LARGEST_ANGLE, else libm::tan(x);
    Asin "asin" => m.asin(x);
    Acos "acos" => m.acos(x);
    Atan "atan" => m.atan(x);
    Sinh "sinh" => m.sinh(x);
    Cosh "cosh" => m.cosh(x);
    Tanh "tanh" => m.tanh(x);
    Asinh "asinh" => m.asinh(x);
    Acosh "acosh" => m.acosh(x);
    Atanh "atanh" => m.atanh(x);
    J0 "j0" => m.bessel_j::<0>(x), if x.abs() < LARGEST_ANGLE, else libm::j0(x);
    J1 "j1" => m.bessel_j::<1>(x), if x.abs() < LARGEST_ANGLE, else libm::j1(x);
    Y0 "y0" => m.bessel_y::<0>(x), if Math::bessel_y_covers(x), else libm::y0(x);
    Y1 "y1" => m.bessel_y::<1>(x), if Math::bessel_y_covers(x), else libm::y1(x);
    I0e "i0e" => m.scaled_bessel_i::<0>(x);
    I1e "i1e" => m.scaled_bessel_i::<1>(x);
    K0e "k0e" => m.scaled_bessel_k::<0>(x);
    K1e "k1e" => m.scaled_bessel_k::<1>(x);
    Erf "erf" => m.erf(x);
    Erfc "erfc" => m.erfc(x);
    Gamma "gamma" => libm::tgamma(x);
    LogGamma "lgamma" => m.lgamma(x), if Math::gamma_covers(x), else libm::lgamma(x);
    Digamma "digamma" => m.digamma(x), if Math::gamma_covers(x), else m.reflected_digamma(x);
    Trigamma "trigamma" => m.trigamma(x), if Math::gamma_covers(x), else m.reflected_trigamma(x);
    LogNdtr "log_ndtr" => m.log_ndtr(x);
    LogNdtrSlope "_log_ndtr_slope" => m.log_ndtr_slope(x);
    Softplus "softplus" => m.softplus(x);
    Expit "expit" => m.expit(x);
    Ramp "_ramp" => at_least(x, 0.0);
    Decay "_decay" => m.decay(x);
});

operations!(Binary(m, x, y) {
    Add "add" => x + y;
    Subtract "subtract" => x - y;
    Multiply "multiply" => x * y;
    Divide "divide" => x / y;
    Power "power" => m.pow(x, y), if Math::pow_covers(x, y), else libm::pow(x, y);
    Mod "mod" => floored_remainder(x, y);
    FloorDivide "floor_divide" => floored_quotient(x, y);
    Fmod "fmod" => x % y;
    Minimum "minimum" => if (x < y) | x.is_nan() { x } else { y };
    Maximum "maximum" => if (x > y) | x.is_nan() { x } else { y };
    Atan2 "atan2" => m.atan2(x, y), if Math::atan2_covers(x, y), else libm::atan2(x, y);
    Hypot "hypot" => m.mul_add(x, x, y * y).sqrt(), if squares_fit(x, y), else libm::hypot(x, y);
    Copysign "copysign" => x.copysign(y);
    Less "less" => truth(x < y);
    LessEqual "less_equal" => truth(x <= y);
    Equal "equal" => truth(x == y);
    NotEqual "not_equal" => truth(x != y);
    LogAddExp "logaddexp" => m.logaddexp(x, y);
    Share "_share" => Math::share(x, y);
    MultiplyOrZero "_multiply_or_zero" => if (x == 0.0) | (y == 0.0) { 0.0 } else { x * y };
});

operations!(Ternary(_m, x, y, z) {
    LogGammaTail "_log_gamma_tail" => log_gamma_tail(x, y, z != 0.0);
    LogBetaTail "_log_beta_tail" => log_beta_tail(x, y, z);
});

#[inline(always)]
fn truth(condition: bool) -> f64 {
    if condition { 1.0 } else { 0.0 }
}

#[inline(always)]
fn squares_fit(x: f64, y: f64) -> bool {
    let size = x.abs() + y.abs();
    (size > 1e-140) & (size < 1e140)
}

/// Python's `x % y`, which has the sign of y.
fn floored_remainder(x: f64, y: f64) -> f64 {
    let remainder = x % y;
    if remainder == 0.0 {
        0f64.copysign(y)
    } else if (remainder < 0.0) != (y < 0.0) {
        remainder + y
    } else {
        remainder
    }
}

/// Python's `x // y`. It is not the floor of the rounded quotient: `1 // 0.1` is 9.
fn floored_quotient(x: f64, y: f64) -> f64 {
    if y == 0.0 {
        return x / y;
    }
    let remainder = x % y;
    ((x - remainder) / y).round() - truth(remainder != 0.0 && (remainder < 0.0) != (y < 0.0))
}

/// `if_true` where the condition is not zero, and `if_false` elsewhere. NaN counts as true, as it does in Python.
#[inline(always)]
pub fn select(condition: &[f64], if_true: &[f64], if_false: &[f64], out: &mut [f64]) {
    let (condition, if_true, if_false) = (&condition[..out.len()], &if_true[..out.len()], &if_false[..out.len()]);
    for lane in 0..out.len() {
        // Written as an `if`, this compiles to a choice of addresses and a gather.
        let mask = u64::from(condition[lane] != 0.0).wrapping_neg();
        let (yes, no) = (if_true[lane].to_bits(), if_false[lane].to_bits());
        out[lane] = f64::from_bits(no ^ ((yes ^ no) & mask));
    }
}
