//! A series that is constant between shifts, with normal noise of one unknown size.
//!
//! A cut at position `g + u`, with u in [0, 1), lies that share of the way across gap g between distinct values of x.
//! Given k, every set of k gaps is equally likely. The levels are normal, and the precision is gamma.

use libm::lgamma;

use super::partition::{Cut, MOVES, Partition, Pulse, Segments};
use super::precision::capped_gamma;
use super::variates::{normal, uniform};
use crate::Result;
use crate::mcmc::jump::{JumpModel, Sweep};
use crate::random::Stream;

#[derive(Clone, Copy, Debug)]
pub struct LevelPrior {
    pub level_mean: f64,
    pub level_sd: f64,
    /// The precision is gamma with this shape, and a mean of one over the square of `noise_scale`.
    /// An infinite shape fixes it.
    pub noise_shape: f64,
    pub noise_scale: f64,
    pub least_sd: f64,
}

pub struct LevelShifts {
    prior: LevelPrior,
    /// The distinct values of x, and the number of data before each. A last entry counts all the data.
    places: Vec<f64>,
    starts: Vec<usize>,
    sums: Sums,
    log_priors: Vec<f64>,
    pulses: Vec<Pulse>,
}

/// Running sums of the data and their squares. They are integers, so that a segment's scatter is exact however small
/// it is beside the range of the data.
struct Sums {
    running: Vec<(i64, i128)>,
    unit: f64,
}

/// Levels and noise are in units of the prior of the levels.
#[derive(Clone)]
pub struct State {
    partition: Partition,
    levels: Vec<f64>,
    precision: f64,
    squares: f64,
}

/// The model at one precision, which includes the inverse temperature.
struct GivenNoise<'a>(&'a LevelShifts, f64);

impl Sums {
    fn new(values: &[f64]) -> Self {
        let largest = values.iter().fold(1e-100, |largest: f64, value| largest.max(value.abs()));
        let unit = largest * (values.len() + 1) as f64 / 2f64.powi(62);
        let mut running = vec![(0, 0)];
        for value in values {
            let (whole, (sum, squares)) = ((value / unit).round() as i64, running[running.len() - 1]);
            running.push((sum + whole, squares + i128::from(whole).pow(2)));
        }
        Self { running, unit }
    }

    /// The count, the mean, and the sum of squares about the mean.
    #[inline]
    fn between(&self, from: Cut, to: Cut) -> (f64, f64, f64) {
        let (before, after, count) = (self.running[from.index], self.running[to.index], (to.index - from.index) as i64);
        let sum = after.0 - before.0;
        let scatter = i128::from(count) * (after.1 - before.1) - i128::from(sum).pow(2);
        // In two halves, since converting all 128 bits at once is a slow library call.
        let scatter = (scatter >> 63) as i64 as f64 * 2f64.powi(63) + (scatter as i64 & i64::MAX) as f64;
        let per_datum = self.unit / count as f64;
        (count as f64, sum as f64 * per_datum, scatter * self.unit * per_datum)
    }
}

impl LevelShifts {
    /// `x` is in order and not empty. `log_k_priors` go by k, which cannot exceed the gaps between distinct x.
    pub fn new(x: &[f64], y: &[f64], log_k_priors: &[f64], prior: LevelPrior) -> Self {
        let mut starts: Vec<usize> = (0..x.len()).filter(|&row| row == 0 || x[row] > x[row - 1]).collect();
        let places: Vec<f64> = starts.iter().map(|&row| x[row]).collect();
        starts.push(x.len());
        let gaps = (places.len() - 1) as f64;
        let log_prior =
            |(k, log_prior): (usize, &f64)| log_prior + lgamma(k as f64 + 1.0) + lgamma(gaps - k as f64 + 1.0);
        let scores: Vec<f64> = y.iter().map(|y| (y - prior.level_mean) / prior.level_sd).collect();
        let log_priors = log_k_priors.iter().enumerate().map(log_prior).collect();
        let model = Self { prior, places, starts, sums: Sums::new(&scores), log_priors, pulses: vec![] };
        Self { pulses: model.scan_for_pulses(), ..model }
    }

    /// Stretches, of any width, that stand out to the same side of the data before and after them.
    fn scan_for_pulses(&self) -> Vec<Pulse> {
        let (count, mut pulses) = (self.places.len(), vec![]);
        let stretch = |from: usize, to: usize| {
            let cut = |place: usize| Cut { position: 0.0, index: self.starts[place.min(count)] };
            self.sums.between(cut(from), cut(to))
        };
        for width in (0..).map(|power| 1usize << power).take_while(|width| 64 * width < count) {
            for start in (width..count - 2 * width).step_by(width.div_ceil(2)) {
                let (rows, mean, _) = stretch(start, start + width);
                let flanks =
                    [stretch(start.saturating_sub(8 * width), start), stretch(start + width, start + 9 * width)];
                let [before, after] = flanks.map(|flank| (mean - flank.1) * (rows / self.noise_variance()).sqrt());
                if before.min(after) > 3.5 || before.max(after) < -3.5 {
                    let (middle, width) = (start as f64 + 0.5 * (width - 1) as f64, width as f64);
                    pulses.push([middle - width..middle, middle..middle + width]);
                }
            }
        }
        pulses
    }

    fn rows(&self) -> usize {
        self.starts[self.places.len()]
    }

    fn rounds(&self) -> usize {
        self.log_priors.len().div_ceil(8)
    }

    fn ends(&self) -> [Cut; 2] {
        [Cut { position: 0.0, index: 0 }, Cut { position: (self.places.len() - 1) as f64, index: self.rows() }]
    }

    fn noise_variance(&self) -> f64 {
        (self.prior.noise_scale / self.prior.level_sd).powi(2)
    }

    fn draw_levels(&self, state: &mut State, beta: f64, random: &mut Stream) {
        state.levels.clear();
        state.squares = 0.0;
        for (from, to) in state.partition.segments() {
            let (count, mean, scatter) = self.sums.between(from, to);
            let variance = 1.0 / (1.0 + beta * state.precision * count);
            let offset = variance.sqrt() * normal(random) - mean * variance;
            state.levels.push(mean + offset);
            state.squares += scatter + count * offset * offset;
        }
    }
}

impl Segments for GivenNoise<'_> {
    fn log_priors(&self) -> &[f64] {
        &self.0.log_priors
    }

    #[inline]
    fn log_weight(&self, from: Cut, to: Cut) -> f64 {
        if to.index <= from.index {
            return f64::NEG_INFINITY;
        }
        let ((count, mean, scatter), precision) = (self.0.sums.between(from, to), self.1);
        let narrowing = 1.0 + count * precision;
        -0.5 * (narrowing.ln() + precision * (scatter + count * mean * mean / narrowing))
    }

    #[inline]
    fn cut(&self, position: f64, _: Cut, _: Cut) -> Cut {
        Cut { position, index: self.0.starts[(position as usize + 1).min(self.0.places.len())] }
    }

    fn grain(&self) -> f64 {
        2.0
    }

    fn pulses(&self) -> &[Pulse] {
        &self.0.pulses
    }
}

impl JumpModel for LevelShifts {
    type State = State;
    type Tuning = ();
    type Scratch<'a> = ();

    const MOVES: &'static [&'static str] = MOVES;

    fn scratch(&self) {}

    fn start(&self, (): &mut (), random: &mut Stream) -> Result<State> {
        let precision = self.noise_variance().max((self.prior.least_sd / self.prior.level_sd).powi(2)).recip();
        let count = (uniform(random) * 10.0) as usize;
        let partition = Partition::scattered(self.ends(), count, &GivenNoise(self, precision), || uniform(random));
        let mut state = State { partition, levels: vec![], precision, squares: 0.0 };
        self.draw_levels(&mut state, 1.0, random);
        Ok(state)
    }

    fn sweep(&self, state: &mut State, (): &mut (), (): &mut (), sweep: &mut Sweep) -> Result<()> {
        let (beta, LevelPrior { noise_shape, level_sd, least_sd, .. }) = (sweep.beta, self.prior);
        state.partition.update(self.rounds(), &GivenNoise(self, beta * state.precision), sweep);
        // The data say nothing of where in its gap a cut lies.
        for place in 1..=state.partition.count() {
            let gap = state.partition.cuts[place].position.floor();
            state.partition.cuts[place].position = (gap + sweep.uniform()).min((gap + 1.0).next_down());
        }
        self.draw_levels(state, beta, sweep.random);
        if noise_shape.is_finite() {
            let shape = noise_shape + 0.5 * beta * self.rows() as f64;
            let rate = noise_shape * self.noise_variance() + 0.5 * beta * state.squares;
            state.precision = capped_gamma(sweep.random, shape, rate, (level_sd / least_sd).powi(2));
        }
        Ok(())
    }

    fn count(&self, state: &State) -> usize {
        state.partition.count()
    }

    fn log_likelihood(&self, state: &State) -> f64 {
        let log_height = 0.5 * (state.precision / std::f64::consts::TAU).ln() - self.prior.level_sd.ln();
        self.rows() as f64 * log_height - 0.5 * state.precision * state.squares
    }

    fn nanoseconds(&self, state: &State) -> f64 {
        (300 * self.rounds() + 120 * state.levels.len()) as f64
    }

    fn settling_sweeps(&self) -> usize {
        200 + 20 * self.pulses.len() / self.rounds()
    }

    fn record(&self, state: &State, (): &mut (), draw: &mut [f64]) -> Result<()> {
        let LevelPrior { level_mean, level_sd, .. } = self.prior;
        draw[1] = level_sd / state.precision.sqrt();
        let (positions, levels) = draw[2..].split_at_mut(self.log_priors.len() - 1);
        for (position, cut) in positions.iter_mut().zip(state.partition.inner()) {
            let (gap, share) = (cut.position as usize, cut.position.fract());
            *position = self.places[gap] + share * (self.places[gap + 1] - self.places[gap]);
        }
        levels.iter_mut().zip(&state.levels).for_each(|(to, level)| *to = level_mean + level_sd * level);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
