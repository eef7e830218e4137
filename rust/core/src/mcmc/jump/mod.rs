//! Reversible jump (Green 1995): chains whose number of parameters varies.
//!
//! A [`JumpModel`] supplies a state and its moves. [`JumpChain`] adds warm-up and tempering to any of them.

pub(super) mod blobs;
mod chain;
pub mod choice;
pub mod components;
pub mod family;

pub use chain::{JumpChain, JumpSettings};

use super::chain::Heart;
use crate::Result;
use crate::models::variates;
use crate::random::Stream;

pub trait JumpModel: Send + Sync + 'static {
    /// What is swapped between temperatures.
    type State: Clone + Send;
    /// What warm-up learns. It stays with its temperature.
    type Tuning: Clone + Default + Send;
    /// Working space for a stretch of iterations. Nothing in it may affect the draws.
    type Scratch<'a>;

    /// The names under which the moves' rates of acceptance are reported.
    const MOVES: &'static [&'static str];

    /// The fewest sweeps to a draw, if they can be afforded. Warm-up may be too short to meet a rare, slow component.
    const FEWEST_SWEEPS: usize = 1;

    fn scratch(&self) -> Self::Scratch<'_>;

    /// A start that differs from chain to chain, in k too.
    fn start(&self, scratch: &mut Self::Scratch<'_>, random: &mut Stream) -> Result<Self::State>;

    /// Moves the state, leaving the prior times the likelihood to the power `sweep.beta` invariant.
    fn sweep(
        &self,
        state: &mut Self::State,
        tuning: &mut Self::Tuning,
        scratch: &mut Self::Scratch<'_>,
        sweep: &mut Sweep,
    ) -> Result<()>;

    /// Is called a few times in warm-up, first when the chain has settled.
    fn learn(&self, _tuning: &mut Self::Tuning) {}

    fn count(&self, state: &Self::State) -> usize;

    fn log_likelihood(&self, state: &Self::State) -> f64;

    /// The rough cost of a sweep, which limits the sweeps to a draw. It is reckoned, never timed, so that runs repeat.
    fn nanoseconds(&self, state: &Self::State) -> f64;

    /// The sweeps that a chain needs to find the posterior, before warm-up measures anything.
    fn settling_sweeps(&self) -> usize {
        0
    }

    /// `draw` comes filled with NaN, after k in its first place.
    fn record(&self, state: &Self::State, scratch: &mut Self::Scratch<'_>, draw: &mut [f64]) -> Result<()>;

    /// Named numbers for the chain's report.
    fn report(&self, _state: &Self::State, _tuning: &Self::Tuning) -> super::Report {
        vec![]
    }
}

/// How often a move was proposed and accepted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub proposed: u64,
    pub accepted: u64,
}

/// All that moves need besides the state.
pub struct Sweep<'a> {
    /// The inverse temperature.
    pub beta: f64,
    /// Whether moves may adapt.
    pub is_tuning: bool,
    pub random: &'a mut Stream,
    pub heart: &'a Heart<'a>,
    /// One for each of [`JumpModel::MOVES`].
    pub scores: &'a mut [Score],
}

impl Sweep<'_> {
    /// Decides a proposal of this kind. NaN rejects.
    #[inline]
    pub fn accept(&mut self, kind: usize, log_odds: f64) -> bool {
        let is_accepted = variates::accepts(self.random, log_odds);
        self.scores[kind].proposed += 1;
        self.scores[kind].accepted += u64::from(is_accepted);
        is_accepted
    }

    #[inline]
    pub fn uniform(&mut self) -> f64 {
        variates::uniform(self.random)
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        variates::normal(self.random)
    }

    /// Uniform below `count`, which must be positive.
    #[inline]
    pub fn index(&mut self, count: usize) -> usize {
        rand::RngExt::random_range(self.random, 0..count)
    }

    #[inline]
    pub fn coin(&mut self) -> bool {
        rand::RngExt::random(self.random)
    }
}

/// A distance below `span`, with a density that goes as one over the distance plus the grain.
pub struct Near {
    grain: f64,
    log_range: f64,
}

impl Near {
    pub fn new(span: f64, grain: f64) -> Self {
        Self { grain, log_range: (1.0 + span / grain).ln() }
    }

    pub fn draw(&self, sweep: &mut Sweep) -> f64 {
        self.grain * ((sweep.uniform() * self.log_range).exp() - 1.0)
    }

    pub fn density(&self, distance: f64) -> f64 {
        1.0 / ((distance + self.grain) * self.log_range)
    }
}

/// Marks the term of a jump's odds that corrects for its change of volume, so that tests can drop it.
#[inline(always)]
pub fn jacobian(log_term: f64) -> f64 {
    #[cfg(test)]
    if testing::DROPS_JACOBIAN.get() {
        return 0.0;
    }
    log_term
}

#[cfg(test)]
pub mod testing {
    use super::*;
    use crate::models::geweke::{self, Joint};

    thread_local! {
        pub(super) static DROPS_JACOBIAN: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }

    pub fn sweep_once<M: JumpModel>(model: &M, state: &mut M::State, beta: f64, random: &mut Stream, heart: &Heart) {
        let scores = &mut vec![Score::default(); M::MOVES.len()];
        let sweep = &mut Sweep { beta, is_tuning: false, random, heart, scores };
        model.sweep(state, &mut Default::default(), &mut model.scratch(), sweep).unwrap();
    }

    /// Geweke's test must pass as the sampler stands, and fail without its Jacobians.
    pub fn check_with_geweke(joint: &mut (impl Joint + Send), chains: usize, length: usize) {
        let sound = geweke::discrepancy(joint, chains, length);
        assert!(sound < geweke::PASS, "z = {sound}");
        DROPS_JACOBIAN.set(true);
        let broken = geweke::discrepancy(joint, chains, length);
        DROPS_JACOBIAN.set(false);
        assert!(broken > geweke::FAIL, "z = {broken} without the Jacobian");
    }
}
