//! Warm-up and tempering for any [`JumpModel`].
//!
//! A draw is made of many sweeps, since k moves slowly and sweeps are cheap. Warm-up settles the chain, builds the
//! ladder if there is to be one, and then measures in windows how many sweeps make draws nearly independent.

use std::sync::Arc;

use super::{JumpModel, Score, Sweep};
use crate::Result;
use crate::mcmc::chain::{Chain, Heart, Report, Transition, Walk};
use crate::mcmc::diagnostics::Chains;
use crate::mcmc::tempering::Ladder;
use crate::mcmc::vector::standard_deviation;
use crate::random::Stream;

const DEFAULT_WARM_UP: usize = 400;
/// The shares of warm-up, in eighths, after which a window ends. The first is spent in settling.
const WINDOW_ENDS: [usize; 4] = [1, 2, 4, 8];
/// The autocorrelation time, in draws, that the number of sweeps to a draw aims at.
const AIM: f64 = 2.0;
/// The time that a draw may take at each temperature, unless one sweep takes longer.
const NANOSECONDS_PER_DRAW: f64 = 200_000.0;
const FIRST_SWEEPS: usize = 8;
const MOST_RUNGS: usize = 100;
/// The sweeps for which a new rung settles, and is then watched.
const TRIAL: usize = 100;

#[derive(Clone, Copy, Debug, Default)]
pub struct JumpSettings {
    /// The iterations of warm-up, if it is not to choose.
    pub warm_up: Option<usize>,
    pub is_tempered: bool,
    /// The sweeps to a draw, if warm-up is not to choose.
    pub sweeps: Option<usize>,
}

pub struct JumpChain<M: JumpModel> {
    model: Arc<M>,
    replicas: Replicas<M>,
}

struct Rung<M: JumpModel> {
    state: M::State,
    tuning: M::Tuning,
    scores: Vec<Score>,
}

struct Replicas<M: JumpModel> {
    settings: JumpSettings,
    /// From the coldest. Empty until the chain starts.
    rungs: Vec<Rung<M>>,
    ladder: Ladder,
    sweeps: usize,
    /// The iterations of warm-up so far.
    done: usize,
    /// k and the log likelihood after each sweep of the present window.
    history: [Vec<f64>; 2],
    /// How often k has changed since warm-up.
    jumps: u64,
}

struct JumpWalk<'a, M: JumpModel> {
    model: &'a M,
    replicas: &'a mut Replicas<M>,
    scratch: M::Scratch<'a>,
    heart: &'a Heart<'a>,
}

impl<M: JumpModel> JumpChain<M> {
    pub fn new(model: Arc<M>, settings: JumpSettings) -> Self {
        let mut ladder = Ladder::default();
        ladder.betas.push(1.0);
        let history = Default::default();
        Self { model, replicas: Replicas { settings, rungs: vec![], ladder, sweeps: 1, done: 0, history, jumps: 0 } }
    }
}

impl<M: JumpModel> Chain for JumpChain<M> {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        Box::new(JumpWalk { model: &*self.model, replicas: &mut self.replicas, scratch: self.model.scratch(), heart })
    }

    fn report(&self) -> Report {
        let Replicas { rungs, ladder, sweeps, jumps, settings, .. } = &self.replicas;
        let mut report = vec![("sweeps", vec![*sweeps as f64]), ("jumps", vec![*jumps as f64])];
        if let Some(coldest) = rungs.first() {
            let rates = coldest.scores.iter().map(|score| vec![score.accepted as f64 / score.proposed as f64]);
            report.extend(M::MOVES.iter().copied().zip(rates));
            report.extend(self.model.report(&coldest.state, &coldest.tuning));
        }
        if settings.is_tempered {
            let swap_rates = ladder.rejection_rates().iter().map(|rate| 1.0 - rate).collect();
            report.extend([("betas", ladder.betas.clone()), ("swap_rates", swap_rates)]);
        }
        report
    }
}

impl<M: JumpModel> JumpWalk<'_, M> {
    fn sweep_rung(&mut self, rung: usize, is_tuning: bool, random: &mut Stream) -> Result<()> {
        let (beta, heart) = (self.replicas.ladder.betas[rung], self.heart);
        let Rung { state, tuning, scores } = &mut self.replicas.rungs[rung];
        heart.beat()?;
        self.model.sweep(state, tuning, &mut self.scratch, &mut Sweep { beta, is_tuning, random, heart, scores })
    }

    /// Sweeps each rung, and then tries swaps.
    fn sweep(&mut self, is_tuning: bool, random: &mut Stream) -> Result<()> {
        for rung in 0..self.replicas.rungs.len() {
            self.sweep_rung(rung, is_tuning, random)?;
        }
        let Replicas { rungs, ladder, .. } = &mut *self.replicas;
        if rungs.len() > 1 {
            let log_likelihoods: Vec<f64> = rungs.iter().map(|rung| self.model.log_likelihood(&rung.state)).collect();
            for rung in ladder.swaps(&log_likelihoods, random) {
                let [cold, hot] = rungs.get_disjoint_mut([rung, rung + 1]).expect("neighbours differ");
                std::mem::swap(&mut cold.state, &mut hot.state);
            }
        }
        Ok(())
    }

    fn coldest(&self) -> &M::State {
        &self.replicas.rungs[0].state
    }

    fn affordable(&self, sweeps: usize) -> usize {
        let most = (NANOSECONDS_PER_DRAW / self.model.nanoseconds(self.coldest())) as usize;
        self.replicas.settings.sweeps.unwrap_or(sweeps.max(M::FEWEST_SWEEPS).min(most).max(1))
    }

    /// Heats copies of the last rung until the likelihood no longer matters.
    fn build_ladder(&mut self, random: &mut Stream) -> Result<()> {
        loop {
            let last = self.replicas.rungs.len() - 1;
            let (beta, mut log_likelihoods) = (self.replicas.ladder.betas[last], vec![]);
            for _ in 0..2 * TRIAL {
                self.sweep_rung(last, true, random)?;
                log_likelihoods.push(self.model.log_likelihood(&self.replicas.rungs[last].state));
            }
            // About half the swaps succeed across a gap of one over the spread of the log likelihood.
            let spread = beta * standard_deviation(&log_likelihoods[TRIAL..]);
            let is_last = spread < 0.3 || spread.is_nan() || last + 2 == MOST_RUNGS;
            let Rung { state, tuning, scores } = &self.replicas.rungs[last];
            let copy = Rung { state: state.clone(), tuning: tuning.clone(), scores: scores.clone() };
            self.replicas.rungs.push(copy);
            self.replicas.ladder.betas.push(if is_last { 0.0 } else { beta * (-1.0 / spread).exp().min(0.9) });
            if is_last {
                return Ok(());
            }
        }
    }

    fn end_window(&mut self, is_first: bool, is_last: bool, random: &mut Stream) -> Result<()> {
        let history = std::mem::take(&mut self.replicas.history);
        if is_first {
            return if self.replicas.settings.is_tempered { self.build_ladder(random) } else { Ok(()) };
        }
        if self.replicas.rungs.len() > 1 && !is_last && history[0].len() >= 20 {
            self.replicas.ladder.respace();
        }
        let time = |mut series: Vec<f64>| {
            let length = series.len();
            if length < 10 { f64::NAN } else { length as f64 / Chains::new(&mut series, length).effective_size() }
        };
        // What never varied has no time, and is passed over.
        let slowest = history.into_iter().map(time).fold(1.0, f64::max);
        // A short window understates a long time, so the number falls only slowly.
        self.replicas.sweeps = self.affordable(((slowest / AIM).ceil() as usize).max(self.replicas.sweeps / 2));
        Ok(())
    }
}

impl<M: JumpModel> Walk for JumpWalk<'_, M> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        if self.replicas.rungs.is_empty() {
            let (state, scores) =
                (self.model.start(&mut self.scratch, random)?, vec![Score::default(); M::MOVES.len()]);
            self.replicas.rungs.push(Rung { state, tuning: Default::default(), scores });
            self.replicas.sweeps = self.affordable(FIRST_SWEEPS);
        }
        let length = self.replicas.settings.warm_up.unwrap_or(DEFAULT_WARM_UP);
        let ends = WINDOW_ENDS.map(|eighths| (length * eighths).div_ceil(8));
        if self.replicas.done < length {
            let settling =
                if self.replicas.done < ends[0] { self.model.settling_sweeps().div_ceil(ends[0]) } else { 0 };
            for _ in 0..self.replicas.sweeps.max(settling) {
                self.sweep(true, random)?;
                if settling == 0 {
                    let values = [self.model.count(self.coldest()) as f64, self.model.log_likelihood(self.coldest())];
                    self.replicas.history.iter_mut().zip(values).for_each(|(series, value)| series.push(value));
                }
            }
            self.replicas.done += 1;
        }
        let done = self.replicas.done;
        // The last lesson comes early, which leaves time to tune steps to it.
        if ends[..3].contains(&done) || done == length * 7 / 8 {
            self.replicas.rungs.iter_mut().for_each(|rung| self.model.learn(&mut rung.tuning));
        }
        if ends.contains(&done) {
            self.end_window(done == ends[0], done == length, random)?;
            self.replicas.rungs[0].scores.fill(Score::default());
        }
        Ok(done == length)
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let totals = |walk: &Self| {
            let scores = walk.replicas.rungs[0].scores.iter();
            scores.fold((0, 0), |(proposed, accepted), score| (proposed + score.proposed, accepted + score.accepted))
        };
        let before = totals(self);
        for _ in 0..self.replicas.sweeps {
            let count = self.model.count(self.coldest());
            self.sweep(false, random)?;
            self.replicas.jumps += u64::from(self.model.count(self.coldest()) != count);
        }
        let (after, log_density) = (totals(self), self.model.log_likelihood(self.coldest()));
        let (proposals, accepted) = (after.0 - before.0, (after.1 - before.1) as f64);
        Ok(Transition { log_density, proposals, accepted, ..Transition::default() })
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        let state = &self.replicas.rungs[0].state;
        draw.fill(f64::NAN);
        draw[0] = self.model.count(state) as f64;
        self.model.record(state, &mut self.scratch, draw)
    }
}
