//! Single draws from the distributions that conditionals and proposals need. Invalid parameters give NaN.

use rand::{Rng, RngExt};
use rand_distr::{Exp1, Gamma, Open01, Poisson, StandardNormal};

/// Strictly between 0 and 1.
#[inline]
pub fn uniform(random: &mut impl Rng) -> f64 {
    random.sample(Open01)
}

#[inline]
pub fn normal(random: &mut impl Rng) -> f64 {
    random.sample(StandardNormal)
}

#[inline]
pub fn exponential(random: &mut impl Rng) -> f64 {
    random.sample(Exp1)
}

/// With rate 1. A tiny shape can underflow, and then gives the least normal number in place of zero.
#[inline]
pub fn gamma(random: &mut impl Rng, shape: f64) -> f64 {
    Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| random.sample::<f64, _>(gamma).max(f64::MIN_POSITIVE))
}

/// The logarithm of a gamma variate, which does not underflow.
pub fn log_gamma(random: &mut impl Rng, shape: f64) -> f64 {
    if shape > 0.0 && shape < 1.0 {
        gamma(random, shape + 1.0).ln() - exponential(random) / shape
    } else {
        gamma(random, shape).ln()
    }
}

/// Strictly between 0 and 1.
pub fn beta(random: &mut impl Rng, a: f64, b: f64) -> f64 {
    let mut shares = [a, b];
    dirichlet(random, &mut shares);
    shares[0].clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON / 2.0)
}

/// Replaces the concentrations with a draw, none of whose shares is zero.
pub fn dirichlet(random: &mut impl Rng, values: &mut [f64]) {
    if values.iter().any(|&alpha| alpha >= 1.0) {
        values.iter_mut().for_each(|value| *value = gamma(random, *value));
    } else {
        values.iter_mut().for_each(|value| *value = log_gamma(random, *value));
        exponentiate(values);
    }
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value = crate::math::at_least(*value / total, f64::MIN_POSITIVE));
}

pub fn poisson(random: &mut impl Rng, rate: f64) -> f64 {
    if rate == 0.0 { 0.0 } else { Poisson::new(rate).map_or(f64::NAN, |poisson| random.sample(poisson)) }
}

/// An index, with chances in proportion to the weights, of which at least one is positive.
#[inline]
pub fn categorical(random: &mut impl Rng, weights: &[f64]) -> usize {
    let level = uniform(random) * weights.iter().sum::<f64>();
    let mut below = 0.0;
    let passed = weights[..weights.len() - 1].iter().map(|weight| {
        below += weight;
        usize::from(below < level)
    });
    passed.sum()
}

/// As [`categorical`], from the logarithms of the weights, which it overwrites.
#[inline]
pub fn categorical_from_logs(random: &mut impl Rng, logs: &mut [f64]) -> usize {
    exponentiate(logs);
    categorical(random, logs)
}

/// Scales so that the greatest becomes 1.
#[inline]
fn exponentiate(logs: &mut [f64]) {
    let greatest = logs.iter().fold(f64::NEG_INFINITY, |most, &log| most.max(log));
    logs.iter_mut().for_each(|log| *log = (*log - greatest).exp());
}

/// The Metropolis–Hastings decision. NaN is rejected.
#[inline]
pub fn accepts(random: &mut impl Rng, log_ratio: f64) -> bool {
    log_ratio >= 0.0 || log_ratio > -exponential(random)
}

/// A standard normal between two limits, however far out, by rejection from the envelope that suits them (Robert 1995).
pub fn truncated_normal(random: &mut impl Rng, lower: f64, upper: f64) -> f64 {
    if lower.is_nan() || upper.is_nan() || lower >= upper {
        return if lower == upper { lower } else { f64::NAN };
    }
    if upper < -lower {
        return -truncated_normal(random, -upper, -lower);
    }
    let peak = lower.max(0.0);
    let fall = |x: f64| 0.5 * (x - peak) * (x + peak);
    loop {
        let (x, log_chance) = if fall(upper) < 1.2 {
            let x = lower + (upper - lower) * uniform(random);
            (x, -fall(x))
        } else if lower < 0.0 {
            (normal(random), 0.0)
        } else {
            let rate = 0.5 * lower + 0.5 * lower.hypot(2.0);
            let excess = exponential(random) / rate;
            (lower + excess, -0.5 * (excess - rate.recip()).powi(2))
        };
        if lower <= x && x <= upper && accepts(random, log_chance) {
            return x;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::random::{Purpose, Stream, stream};

    fn assert_moments(mean: f64, variance: f64, mut draw: impl FnMut(&mut Stream) -> f64) {
        let (random, count) = (&mut stream(1, Purpose::Chain, 0, 0), 200_000);
        let scores: Vec<f64> = (0..count).map(|_| (draw(random) - mean) / variance.sqrt()).collect();
        let moment = |power| scores.iter().map(|z| z.powi(power)).sum::<f64>() / count as f64;
        assert!(moment(1).abs() * (count as f64).sqrt() < 4.5, "mean {mean}: {}", moment(1));
        assert!((moment(2) - 1.0).abs() < 4.5 * ((moment(4) - 1.0) / count as f64).sqrt(), "{}", moment(2));
    }

    #[test]
    fn truncated_normals_have_their_moments_under_every_envelope() {
        assert_moments(38.02627946658, 6.896597534663e-4, |random| truncated_normal(random, 38.0, f64::INFINITY));
        assert_moments(-100.009998001, 9.994004994826e-5, |random| truncated_normal(random, -101.0, -100.0));
        for (lower, upper) in [(0.0, 9.0), (-0.5, 1.0), (-1.0, 3.0), (2.0, 2.3), (0.5, 2.0), (-9.0, 0.1)] {
            let density = |x: f64| (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
            let mass = 0.5 * (libm::erf(upper / 2f64.sqrt()) - libm::erf(lower / 2f64.sqrt()));
            let mean = (density(lower) - density(upper)) / mass;
            let variance = 1.0 + (lower * density(lower) - upper * density(upper)) / mass - mean * mean;
            assert_moments(mean, variance, |random| truncated_normal(random, lower, upper));
        }
    }

    #[test]
    fn the_others_have_their_moments() {
        assert_moments(0.3, 0.3, |random| log_gamma(random, 0.3).exp());
        assert_moments(7.0, 7.0, |random| poisson(random, 7.0));
        for (a, b) in [(2.0, 5.0), (0.001, 0.002), (0.5, 3.0)] {
            assert_moments(a / (a + b), a * b / (a + b) / (a + b) / (a + b + 1.0), |random| beta(random, a, b));
        }
        let logs = [-900.0, f64::NEG_INFINITY, -900.0 + 3f64.ln()];
        assert_moments(1.5, 0.75, |random| categorical_from_logs(random, &mut logs.clone()) as f64);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_truncated_normal_ends_inside_any_limits(a in any::<f64>(), b in any::<f64>(), seed in any::<u64>()) {
            let x = truncated_normal(&mut stream(seed, Purpose::Chain, 0, 0), a.min(b), a.max(b));
            prop_assert!(a.min(b) <= x && x <= a.max(b));
        }
    }
}
