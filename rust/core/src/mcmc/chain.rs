//! All that the driver knows of a Markov chain: it warms up, steps and records a draw.
//!
//! Nothing here mentions a density or a vector of coordinates, so the state may as well be a lattice or a tree.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::Result;
use crate::random::Stream;
use crate::runtime::Pulse;

/// Named numbers that describe a chain, such as its step size.
pub type Report = Vec<(&'static str, Vec<f64>)>;

/// The state of one chain. It holds no random generator: each iteration is handed the stream of its number.
pub trait Chain: Send {
    /// Takes up the scratch space that a stretch of iterations needs. Where stretches end must not change the draws.
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a>;

    fn report(&self) -> Report;
}

/// A chain at work.
pub trait Walk {
    /// Takes one step of warm-up, and says whether warm-up is over. From then on the chain must not adapt.
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool>;

    fn step(&mut self, random: &mut Stream) -> Result<Transition>;

    fn record(&mut self, draw: &mut [f64]) -> Result<()>;
}

/// What happened in one or more steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transition {
    /// At the end of the last step.
    pub log_density: f64,
    /// The Hamiltonian at the end of the last step, if the kernel has one, and otherwise zero.
    pub energy: f64,
    pub proposals: u64,
    /// The sum of the proposals' chances of acceptance.
    pub accepted: f64,
    pub divergences: u64,
    /// Trajectories that would have diverged, had a step not been taken again in smaller pieces.
    pub rescues: u64,
    /// Trajectories that were cut off at the greatest length.
    pub cut_short: u64,
    /// Trajectories that ended at a point of zero density.
    pub walls: u64,
}

impl Transition {
    /// One proposal with this chance of acceptance.
    pub fn proposal(acceptance: f64) -> Self {
        Self { proposals: 1, accepted: acceptance, ..Self::default() }
    }

    pub fn acceptance(&self) -> f64 {
        self.accepted / self.proposals as f64
    }

    pub fn append(&mut self, later: Self) {
        (self.log_density, self.energy) = (later.log_density, later.energy);
        self.proposals += later.proposals;
        self.accepted += later.accepted;
        self.divergences += later.divergences;
        self.rescues += later.rescues;
        self.cut_short += later.cut_short;
        self.walls += later.walls;
    }
}

/// Passes on progress and hears of Ctrl-C. It is cheap enough to call at every evaluation of a density.
pub struct Heart<'a> {
    pulse: &'a Pulse<'a>,
    countdown: Cell<u32>,
    stride: Cell<u32>,
    last: Cell<Instant>,
    unreported: Cell<u64>,
}

impl<'a> Heart<'a> {
    const INTERVAL: Duration = Duration::from_micros(200);
    /// Bounds the delay when a function turns from cheap to dear.
    const LONGEST_STRIDE: u32 = 64;

    pub fn new(pulse: &'a Pulse<'a>) -> Self {
        Self { pulse, countdown: 1.into(), stride: 1.into(), last: Instant::now().into(), unreported: 0.into() }
    }

    /// Fails if the chain should stop.
    #[inline]
    pub fn beat(&self) -> Result<()> {
        self.countdown.set(self.countdown.get() - 1);
        if self.countdown.get() > 0 { Ok(()) } else { self.flush() }
    }

    pub(super) fn count(&self, work: u64) -> Result<()> {
        self.unreported.set(self.unreported.get() + work);
        self.beat()
    }

    /// When the clock was last read, which is never long ago.
    pub(super) fn time(&self) -> Instant {
        self.last.get()
    }

    pub(super) fn flush(&self) -> Result<()> {
        let now = Instant::now();
        let is_early = now - self.last.replace(now) < Self::INTERVAL;
        self.stride.set(if is_early { (2 * self.stride.get()).min(Self::LONGEST_STRIDE) } else { 1 });
        self.countdown.set(self.stride.get());
        self.pulse.beat(self.unreported.take())
    }
}
