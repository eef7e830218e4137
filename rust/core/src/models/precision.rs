//! A gamma variate with an upper limit: the precision of data that were rounded.

use super::variates::{accepts, exponential, gamma};
use crate::random::Stream;

/// A draw from the gamma distribution cut off at `most`, which may be infinite. The shape must be at least 1.
pub fn capped_gamma(random: &mut Stream, shape: f64, rate: f64, most: f64) -> f64 {
    // The slope of the log density at the cap, in units of the cap.
    let slope = shape - 1.0 - rate * most;
    if slope < 0.5 * shape.sqrt() && rate * most > 1.0 {
        loop {
            let value = gamma(random, shape) / rate;
            if value <= most {
                return value;
            }
        }
    }
    // Most of the mass is cut off. What is left lies under a power law that touches it at the cap.
    let power = (slope + 1.0).max(0.5 * shape.min(slope + 2.0));
    let excess = shape - power;
    let log_ratio = |share: f64| excess * share.ln() - rate * most * share;
    let peak = log_ratio((excess / (rate * most)).clamp(f64::MIN_POSITIVE, 1.0));
    loop {
        let share = (-exponential(random) / power).exp();
        if peak.is_nan() || accepts(random, log_ratio(share) - peak) {
            return most * share;
        }
    }
}

#[cfg(test)]
mod tests {
    use statrs::function::gamma::gamma_lr;

    use super::*;
    use crate::random::{Purpose, stream};

    #[test]
    fn has_the_right_mean_however_much_is_cut_off() {
        let (random, count) = (&mut stream(1, Purpose::Chain, 0, 0), 20_000);
        for (shape, most) in [(2.0, 0.01), (2.0, 0.9), (1.0, 0.5), (2.0, 3.0), (50.0, 5.0), (50.0, 44.0), (50.0, 49.0)]
        {
            let draws: Vec<f64> = (0..count).map(|_| capped_gamma(random, shape, 1.0, most)).collect();
            let mean = draws.iter().sum::<f64>() / count as f64;
            let error = draws.iter().map(|draw| (draw - mean).powi(2)).sum::<f64>().sqrt() / count as f64;
            let exact = shape * gamma_lr(shape + 1.0, most) / gamma_lr(shape, most);
            assert!((mean - exact).abs() < 4.5 * error, "shape {shape}, cap {most}: {mean} against {exact}");
        }
    }
}
