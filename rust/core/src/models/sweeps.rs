//! The chain for a sampler that holds all of its own state, and whose warm-up has a set length.

use crate::Result;
use crate::mcmc::{Chain, Heart, Report, Transition, Walk};
use crate::random::Stream;

pub trait Sampler: Send {
    /// Leaves the posterior invariant. A long sweep should beat the heart.
    fn sweep(&mut self, random: &mut Stream, heart: &Heart) -> Result<Transition>;

    /// A sweep of warm-up, which may adapt, with `done` of `length` before it.
    fn tune(&mut self, _done: usize, _length: usize, random: &mut Stream, heart: &Heart) -> Result<()> {
        self.sweep(random, heart).map(drop)
    }

    fn record(&mut self, draw: &mut [f64]);

    fn report(&self) -> Report {
        vec![]
    }
}

pub struct Sweeps<S> {
    sampler: S,
    warmed: usize,
    warm_up: usize,
}

impl<S: Sampler> Sweeps<S> {
    pub fn new(sampler: S, warm_up: usize) -> Self {
        Self { sampler, warmed: 0, warm_up }
    }
}

impl<S: Sampler> Chain for Sweeps<S> {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        Box::new(Sweeping { chain: self, heart })
    }

    fn report(&self) -> Report {
        self.sampler.report()
    }
}

struct Sweeping<'a, S> {
    chain: &'a mut Sweeps<S>,
    heart: &'a Heart<'a>,
}

impl<S: Sampler> Walk for Sweeping<'_, S> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        let Sweeps { sampler, warmed, warm_up } = self.chain;
        if warmed < warm_up {
            sampler.tune(*warmed, *warm_up, random, self.heart)?;
            *warmed += 1;
        }
        Ok(warmed == warm_up)
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        self.chain.sampler.sweep(random, self.heart)
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        self.chain.sampler.record(draw);
        Ok(())
    }
}
