//! Runs chains side by side, and writes their draws into the caller's arrays.
//!
//! Iteration `i` of chain `c` uses the stream keyed by `(seed, i, c)`, so the draws depend neither on the threads nor
//! on where a run was paused.

use std::sync::Mutex;
use std::time::Duration;

use super::chain::{Chain, Heart, Report, Transition};
use crate::Result;
use crate::random::{Purpose, stream};
use crate::runtime::Runtime;

/// Chains take turns of this length, so that all have draws to show when a run is stopped.
const TURN: Duration = Duration::from_millis(200);

/// What is kept beside each draw: the log density, the energy, and 2 after a divergence or 1 after a mended one.
pub const TRACED: usize = 3;

pub struct Run {
    members: Vec<Member>,
    seed: u64,
    thin: u64,
    /// 1 for chains that call interpreted code.
    most_threads: usize,
}

struct Member {
    chain: Box<dyn Chain>,
    iteration: u64,
    /// The iteration at which warm-up ended.
    warm_since: Option<u64>,
    draws: usize,
    totals: Transition,
}

/// Room for all the draws of one chain, a row for each.
pub struct Output<'a> {
    pub draws: &'a mut [f64],
    pub trace: &'a mut [[f64; TRACED]],
}

impl Run {
    pub fn new(chains: Vec<Box<dyn Chain>>, seed: u64, thin: u64, most_threads: usize) -> Self {
        let member = |chain| Member { chain, iteration: 0, warm_since: None, draws: 0, totals: Transition::default() };
        Self { members: chains.into_iter().map(member).collect(), seed, thin, most_threads }
    }

    /// Puts a new chain in the place of one that has no draws yet.
    pub fn replace(&mut self, index: usize, chain: Box<dyn Chain>) {
        let member = &mut self.members[index];
        (member.chain, member.warm_since) = (chain, None);
    }

    /// Doubles the steps to a draw. The caller has kept every second draw, and closed the gaps.
    pub fn thin_out(&mut self) {
        self.thin *= 2;
        self.members.iter_mut().for_each(|member| member.draws /= 2);
    }

    /// Finishes warm-up, and then fills the rows of each chain's output that earlier calls have not filled.
    pub fn advance(&mut self, outputs: Vec<Output>, runtime: &Runtime) -> Result<()> {
        let (seed, thin) = (self.seed, self.thin);
        let mut waiting: Vec<_> = (0..).zip(self.members.iter_mut().zip(outputs)).map(Mutex::new).collect();
        while !waiting.is_empty() {
            runtime.run_chunks(
                waiting.len() as u64,
                self.most_threads,
                || (),
                |(), chunk, pulse| {
                    let (index, (member, output)) = &mut *waiting[chunk as usize].lock().expect("a chunk runs once");
                    member.take_turn(seed, *index, thin, output, &Heart::new(pulse))
                },
                |()| {},
            )?;
            waiting.retain_mut(|entry| {
                let (_, (member, output)) = entry.get_mut().expect("no chunk has panicked");
                member.warm_since.is_none() || member.draws < output.trace.len()
            });
        }
        Ok(())
    }

    pub fn reports(&self) -> Vec<Report> {
        self.members.iter().map(Member::report).collect()
    }
}

impl Member {
    fn take_turn(&mut self, seed: u64, index: u64, thin: u64, output: &mut Output, heart: &Heart) -> Result<()> {
        let end = heart.time() + TURN;
        let mut walk = self.chain.resume(heart);
        while self.warm_since.is_none() && heart.time() < end {
            let is_warm = walk.warm_up(&mut stream(seed, Purpose::Chain, self.iteration, index))?;
            self.iteration += 1;
            self.warm_since = is_warm.then_some(self.iteration);
            heart.count(1)?;
        }
        let width = output.draws.len() / output.trace.len().max(1);
        while self.warm_since.is_some() && self.draws < output.trace.len() && heart.time() < end {
            let mut steps = Transition::default();
            for iteration in self.iteration..self.iteration + thin {
                steps.append(walk.step(&mut stream(seed, Purpose::Chain, iteration, index))?);
                heart.count(1)?;
            }
            walk.record(&mut output.draws[self.draws * width..][..width])?;
            let trouble = if steps.divergences > 0 { 2.0 } else { f64::from(steps.rescues > 0) };
            output.trace[self.draws] = [steps.log_density, steps.energy, trouble];
            self.totals.append(steps);
            self.iteration += thin;
            self.draws += 1;
        }
        heart.flush()
    }

    fn report(&self) -> Report {
        let counts = [
            ("draws", self.draws as u64),
            ("iterations", self.iteration),
            ("warmup", self.warm_since.unwrap_or(self.iteration)),
            ("divergences", self.totals.divergences),
            ("rescues", self.totals.rescues),
            ("cut_short", self.totals.cut_short),
        ];
        let mut report = self.chain.report();
        report.extend(counts.map(|(name, count)| (name, vec![count as f64])));
        report.push(("acceptance", vec![self.totals.acceptance()]));
        report
    }
}
