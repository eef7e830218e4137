//! A mixture of an unknown number of normals (Richardson and Green 1997).
//!
//! The data are in units of the prior of the means, which is then a standard normal. The weights are Dirichlet, the
//! precisions are gamma, and the rate of that gamma is itself gamma.
//!
//! Which component made which datum is drawn afresh for each Gibbs step, and then forgotten. The jumps see the
//! likelihood with that choice summed out, so a birth may take over data at once.

mod fit;
mod jumps;

use fit::{Data, Fit};

use super::precision::capped_gamma;
use super::variates::{gamma, normal, uniform};
use crate::Result;
use crate::mcmc::jump::{JumpModel, Sweep};
use crate::random::Stream;

#[derive(Clone, Copy, Debug)]
pub struct MixturePrior {
    pub mean: f64,
    pub mean_sd: f64,
    pub concentration: f64,
    pub precision_shape: f64,
    /// The shape and rate of the gamma prior on the rate of the precisions, in units of `mean_sd`.
    pub spread: (f64, f64),
    pub least_sd: f64,
    /// k is uniform from the first to the second.
    pub counts: (usize, usize),
}

pub struct Mixture {
    data: Data,
    prior: MixturePrior,
    most_precision: f64,
}

#[derive(Clone, Copy, Debug)]
struct Component {
    weight: f64,
    mean: f64,
    precision: f64,
}

#[derive(Clone)]
pub struct State {
    /// In no order.
    components: Vec<Component>,
    /// The rate of the precisions' prior.
    spread: f64,
    fit: Fit,
}

impl Mixture {
    pub fn new(values: &[f64], prior: MixturePrior) -> Self {
        let scores: Vec<f64> = values.iter().map(|value| (value - prior.mean) / prior.mean_sd).collect();
        Self { data: Data::new(&scores), prior, most_precision: (prior.mean_sd / prior.least_sd).powi(2) }
    }

    fn state(&self, components: Vec<Component>, spread: f64) -> State {
        let mut fit = Fit::default();
        fit.refresh(&self.data, &components);
        State { components, spread, fit }
    }

    fn is_fixed(&self) -> bool {
        self.prior.counts.0 == self.prior.counts.1
    }

    fn gibbs(&self, state: &mut State, random: &mut Stream) {
        let (State { components, spread, fit }, prior) = (state, &self.prior);
        let mut total = 0.0;
        let shares = fit.allocate(&self.data, components, random);
        for (component, &[count, sum, squares]) in components.iter_mut().zip(shares) {
            // The sums are taken about the old mean.
            let variance = 1.0 / (1.0 + count * component.precision);
            let step = variance * (component.precision * sum - component.mean) + variance.sqrt() * normal(random);
            let squares = (squares + step * (count * step - 2.0 * sum)).max(0.0);
            let (shape, rate) = (prior.precision_shape + 0.5 * count, *spread + 0.5 * squares);
            component.mean += step;
            component.precision = capped_gamma(random, shape, rate, self.most_precision);
            component.weight = gamma(random, prior.concentration + count);
            total += component.weight;
        }
        components.iter_mut().for_each(|component| component.weight /= total);
        fit.refresh(&self.data, components);
    }
}

impl JumpModel for Mixture {
    type State = State;
    type Tuning = ();
    type Scratch<'a> = ();

    const MOVES: &'static [&'static str] = jumps::MOVES;

    fn scratch(&self) {}

    fn start(&self, (): &mut (), random: &mut Stream) -> Result<State> {
        let (least, most) = self.prior.counts;
        let k = least + (uniform(random) * (most - least + 1).min(8) as f64) as usize;
        let precision = (4.0 * (k * k) as f64).min(self.most_precision);
        let components = (0..k).map(|_| Component { weight: 1.0 / k as f64, mean: self.data.pick(random), precision });
        Ok(self.state(components.collect(), self.prior.precision_shape / precision))
    }

    fn sweep(&self, state: &mut State, (): &mut (), (): &mut (), sweep: &mut Sweep) -> Result<()> {
        if sweep.beta == 1.0 {
            self.gibbs(state, sweep.random);
        } else {
            (0..3).for_each(|_| self.nudge(state, sweep));
        }
        let (shape, rate) = self.prior.spread;
        let precisions: f64 = state.components.iter().map(|component| component.precision).sum();
        let shape = shape + self.prior.precision_shape * state.components.len() as f64;
        state.spread = gamma(sweep.random, shape) / (rate + precisions);
        if self.is_fixed() {
            self.regroup(state, sweep);
        } else {
            for _ in 0..2 {
                self.split_or_merge(state, sweep);
                self.birth_or_death(state, sweep);
            }
        }
        Ok(())
    }

    fn count(&self, state: &State) -> usize {
        state.components.len()
    }

    fn log_likelihood(&self, state: &State) -> f64 {
        state.fit.log_likelihood - self.data.count as f64 * (self.prior.mean_sd.ln() + jumps::LOG_ROOT_TAU)
    }

    fn nanoseconds(&self, state: &State) -> f64 {
        let k = state.components.len() as f64;
        1000.0 + 80.0 * k + self.data.count.max(128) as f64 * (8.0 + 2.0 * k)
    }

    fn settling_sweeps(&self) -> usize {
        500
    }

    fn record(&self, state: &State, (): &mut (), draw: &mut [f64]) -> Result<()> {
        let (MixturePrior { mean, mean_sd, counts: (_, most), .. }, mut sorted) =
            (self.prior, state.components.clone());
        sorted.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        for (place, component) in sorted.iter().enumerate() {
            draw[1 + place] = component.weight;
            draw[1 + most + place] = mean + mean_sd * component.mean;
            draw[1 + 2 * most + place] = mean_sd / component.precision.sqrt();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
