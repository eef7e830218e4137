//! Events from a Poisson process whose rate is a step function (Green 1995, section 4).
//!
//! Time runs from 0 to 1 here. The k change points are the even order statistics of 2k + 1 uniforms, and the rates
//! are independent gammas.

use libm::lgamma;

use super::partition::{Cut, MOVES, Partition, Segments};
use super::variates::{gamma, uniform};
use crate::Result;
use crate::mcmc::jump::{JumpModel, Sweep};
use crate::random::Stream;

pub struct ChangePoints {
    /// In order, from 0 to 1.
    times: Vec<f64>,
    /// The start and length of the window, in the user's units.
    window: (f64, f64),
    shape: f64,
    rate: f64,
    log_priors: Vec<f64>,
    /// `lgamma(shape + n)` by n.
    log_gammas: Vec<f64>,
}

#[derive(Clone)]
pub struct State {
    partition: Partition,
    rates: Vec<f64>,
}

struct Tempered<'a>(&'a ChangePoints, f64);

impl ChangePoints {
    /// `times` are in order, and inside the window. `log_k_priors` go by k.
    pub fn new(times: &[f64], (start, end): (f64, f64), log_k_priors: &[f64], (shape, rate): (f64, f64)) -> Self {
        let (length, rate) = (end - start, rate / (end - start));
        let per_segment = shape * rate.ln() - lgamma(shape);
        let log_prior =
            |(k, log_prior): (usize, &f64)| log_prior + lgamma(2.0 * k as f64 + 2.0) + k as f64 * per_segment;
        Self {
            times: times.iter().map(|time| (time - start) / length).collect(),
            window: (start, length),
            shape,
            rate,
            log_priors: log_k_priors.iter().enumerate().map(log_prior).collect(),
            log_gammas: (0..=times.len()).map(|count| lgamma(shape + count as f64)).collect(),
        }
    }

    fn rounds(&self) -> usize {
        self.log_priors.len().div_ceil(8)
    }

    fn draw_rates(&self, state: &mut State, beta: f64, random: &mut Stream) {
        state.rates.clear();
        state.rates.extend(state.partition.segments().map(|(from, to)| {
            gamma(random, self.shape + beta * (to.index - from.index) as f64)
                / (self.rate + beta * (to.position - from.position))
        }));
    }
}

impl Segments for Tempered<'_> {
    fn log_priors(&self) -> &[f64] {
        &self.0.log_priors
    }

    #[inline]
    fn log_weight(&self, from: Cut, to: Cut) -> f64 {
        let (&Self(model, beta), count, length) = (self, to.index - from.index, to.position - from.position);
        let shape = model.shape + beta * count as f64;
        let log_gamma = if beta == 1.0 { model.log_gammas[count] } else { lgamma(shape) };
        length.ln() + log_gamma - shape * (model.rate + beta * length).ln()
    }

    #[inline]
    fn cut(&self, position: f64, from: Cut, to: Cut) -> Cut {
        let before = self.0.times[from.index..to.index].partition_point(|&time| time < position);
        Cut { position, index: from.index + before }
    }

    fn grain(&self) -> f64 {
        1.0 / (self.0.times.len() + 1) as f64
    }
}

impl JumpModel for ChangePoints {
    type State = State;
    type Tuning = ();
    type Scratch<'a> = ();

    const MOVES: &'static [&'static str] = MOVES;

    fn scratch(&self) {}

    fn start(&self, (): &mut (), random: &mut Stream) -> Result<State> {
        let ends = [Cut { position: 0.0, index: 0 }, Cut { position: 1.0, index: self.times.len() }];
        let count = (uniform(random) * 10.0) as usize;
        let partition = Partition::scattered(ends, count, &Tempered(self, 1.0), || uniform(random));
        let mut state = State { partition, rates: vec![] };
        self.draw_rates(&mut state, 1.0, random);
        Ok(state)
    }

    fn sweep(&self, state: &mut State, (): &mut (), (): &mut (), sweep: &mut Sweep) -> Result<()> {
        state.partition.update(self.rounds(), &Tempered(self, sweep.beta), sweep);
        self.draw_rates(state, sweep.beta, sweep.random);
        Ok(())
    }

    fn count(&self, state: &State) -> usize {
        state.partition.count()
    }

    fn log_likelihood(&self, state: &State) -> f64 {
        let term = |((from, to), rate): ((Cut, Cut), &f64)| {
            (to.index - from.index) as f64 * (rate / self.window.1).ln() - rate * (to.position - from.position)
        };
        state.partition.segments().zip(&state.rates).map(term).sum()
    }

    fn nanoseconds(&self, state: &State) -> f64 {
        (400 * self.rounds() + 170 * state.rates.len()) as f64
    }

    fn settling_sweeps(&self) -> usize {
        200 + self.times.len() / self.rounds()
    }

    fn record(&self, state: &State, (): &mut (), draw: &mut [f64]) -> Result<()> {
        let ((start, length), (positions, rates)) = (self.window, draw[1..].split_at_mut(self.log_priors.len() - 1));
        positions.iter_mut().zip(state.partition.inner()).for_each(|(to, cut)| *to = start + length * cut.position);
        rates.iter_mut().zip(&state.rates).for_each(|(to, rate)| *to = rate / length);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcmc::Heart;
    use crate::mcmc::jump::testing::{check_with_geweke, sweep_once};
    use crate::models::geweke::Joint;
    use crate::models::variates::{categorical, poisson};

    const K_PRIOR: [f64; 5] = [1.0, 2.0, 2.0, 1.5, 1.0];
    const RATE_PRIOR: (f64, f64) = (2.0, 0.4);

    struct Events(Vec<f64>, State);

    impl Joint for Events {
        fn draw_parameters(&mut self, random: &mut Stream) {
            let k = categorical(random, &K_PRIOR);
            let mut points: Vec<f64> = (0..2 * k + 1).map(|_| uniform(random)).chain([0.0, 1.0]).collect();
            points.sort_by(f64::total_cmp);
            self.1.partition.cuts = points.iter().step_by(2).map(|&position| Cut { position, index: 0 }).collect();
            self.1.rates = (0..=k).map(|_| gamma(random, RATE_PRIOR.0) / RATE_PRIOR.1).collect();
        }

        fn draw_data(&mut self, random: &mut Stream) {
            let Self(times, State { partition: Partition { cuts }, rates }) = self;
            times.clear();
            for (place, rate) in rates.iter().enumerate() {
                let (start, length) = (cuts[place].position, cuts[place + 1].position - cuts[place].position);
                (0..poisson(random, rate * length) as usize).for_each(|_| times.push(start + length * uniform(random)));
                cuts[place + 1].index = times.len();
            }
            times.sort_by(f64::total_cmp);
        }

        fn update(&mut self, random: &mut Stream, heart: &Heart) {
            let model = ChangePoints::new(&self.0, (0.0, 1.0), &K_PRIOR.map(f64::ln), RATE_PRIOR);
            (0..3).for_each(|_| sweep_once(&model, &mut self.1, 1.0, random, heart));
        }

        fn statistics(&self) -> Vec<f64> {
            let (k, first, rate) = (self.1.partition.count() as f64, self.1.partition.cuts[1], self.1.rates[0]);
            vec![k, k * k, first.position, first.position.ln(), rate, rate * rate, rate * first.index as f64]
        }
    }

    #[test]
    fn passes_gewekes_test_only_with_its_jacobians() {
        let state = State { partition: Partition { cuts: vec![] }, rates: vec![] };
        check_with_geweke(&mut Events(vec![], state), 4000, 25);
    }
}
