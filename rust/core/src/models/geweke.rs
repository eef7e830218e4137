//! The joint-distribution test of a sampler (Geweke 2004).
//!
//! Parameters from the prior, and data given them, are a draw from the joint distribution. Updating the parameters and
//! redrawing the data in turn must keep them so. Many short chains start from exact draws, so the differences
//! between their starts and their later states are independent, and no autocorrelation has to be estimated.

use crate::mcmc::Heart;
use crate::random::{Purpose, Stream, stream};
use crate::runtime::Runtime;

/// A sound sampler stays under this discrepancy.
pub const PASS: f64 = 4.5;
/// A planted bug must show as more than this.
pub const FAIL: f64 = 6.0;

pub trait Joint {
    /// From the prior, with any latent variables.
    fn draw_parameters(&mut self, random: &mut Stream);

    fn draw_data(&mut self, random: &mut Stream);

    /// The sampler under test, without adaptation.
    fn update(&mut self, random: &mut Stream, heart: &Heart);

    /// Functions of the parameters and the data, with light tails.
    fn statistics(&self) -> Vec<f64>;
}

/// The greatest drift of any statistic or its square, in standard errors.
pub fn discrepancy(joint: &mut (impl Joint + Send), chains: usize, length: usize) -> f64 {
    let with_squares = |values: Vec<f64>| values.into_iter().flat_map(|value| [value, value * value]);
    let drifts: Vec<Vec<f64>> = with_heart(|heart| {
        let chain = |index| {
            let random = &mut stream(2004, Purpose::Chain, 0, index as u64);
            joint.draw_parameters(random);
            joint.draw_data(random);
            let mut drift: Vec<f64> = with_squares(joint.statistics()).map(|start| -start).collect();
            for _ in 0..length {
                joint.update(random, heart);
                let values = with_squares(joint.statistics());
                drift.iter_mut().zip(values).for_each(|(drift, value)| *drift += value / length as f64);
                joint.draw_data(random);
            }
            drift
        };
        (0..chains).map(chain).collect()
    });
    let score = |column: usize| {
        let sum: f64 = drifts.iter().map(|drift| drift[column]).sum();
        let squares: f64 = drifts.iter().map(|drift| drift[column].powi(2)).sum();
        assert!(squares.is_finite(), "statistic {} is not finite", column / 2);
        // The floor keeps rounding errors in a constant statistic from counting as a drift.
        sum.abs() / (squares + 1e-18).sqrt()
    };
    (0..drifts[0].len()).map(score).fold(0.0, f64::max)
}

/// Lends a heart that nobody listens to.
pub fn with_heart<T: Send>(work: impl FnOnce(&Heart) -> T + Send) -> T {
    let mut outcome = None;
    let work = std::sync::Mutex::new(Some(work));
    let take = || work.lock().unwrap().take().unwrap();
    let runtime = Runtime::unmonitored(1);
    runtime
        .run_chunks(1, 1, || (), |(), _, pulse| Ok(take()(&Heart::new(pulse))), |done| outcome = Some(done))
        .unwrap();
    outcome.unwrap()
}

mod tests {
    use super::*;
    use crate::models::variates::normal;

    /// A unit normal mean with one unit normal datum, whose posterior variance is a half.
    struct Mean {
        mean: f64,
        datum: f64,
        variance: f64,
    }

    impl Joint for Mean {
        fn draw_parameters(&mut self, random: &mut Stream) {
            self.mean = normal(random);
        }

        fn draw_data(&mut self, random: &mut Stream) {
            self.datum = self.mean + normal(random);
        }

        fn update(&mut self, random: &mut Stream, _: &Heart) {
            self.mean = self.datum / 2.0 + self.variance.sqrt() * normal(random);
        }

        fn statistics(&self) -> Vec<f64> {
            vec![self.mean, self.datum - self.mean, 1.0]
        }
    }

    #[test]
    fn it_passes_the_right_conditional_and_catches_one_a_tenth_too_wide() {
        let test = |variance| discrepancy(&mut Mean { mean: 0.0, datum: 0.0, variance }, 10_000, 10);
        assert!(test(0.5) < PASS && test(0.6) > FAIL);
    }
}
