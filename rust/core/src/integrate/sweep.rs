//! The loop under every stage: draw blocks of points, place them, evaluate the integrand and hand on the weights.

use std::ops::Range;

use super::Problem;
use crate::math::{Isa, LANES, Lanes, Math};
use crate::runtime::{Pulse, Runtime};
use crate::target::{Batch, Cost};
use crate::{Error, Result};

/// Roughly the instructions that are worth waking another thread for.
const WORK_FOR_A_THREAD: u64 = 400_000;

/// One stage's way of choosing points, and of summing up what they give.
pub trait Stage: Sync {
    /// What one chunk of blocks adds up to.
    type Part: Send;

    fn blocks(&self) -> u64;

    /// Fills a block with points of the unit cube, and `drawn` with what else belongs to them.
    fn draw(&self, math: Math, block: u64, points: &mut [Lanes], drawn: &mut Drawn);

    fn start(&self, blocks: Range<u64>) -> Self::Part;

    fn add(&self, math: Math, part: &mut Self::Part, block: &Evaluated);

    /// Called after a chunk's last block, while its thread still has the part.
    fn finish(&self, _part: &mut Self::Part) {}
}

#[derive(Clone)]
pub struct Drawn {
    /// The lanes in use.
    pub count: usize,
    /// One over the density of the points in the unit cube.
    pub weights: Lanes,
    /// For the stage's own use, between `draw` and `add`.
    pub notes: Lanes,
}

impl Default for Drawn {
    fn default() -> Self {
        Self { count: 0, weights: Lanes::ZERO, notes: Lanes::ZERO }
    }
}

pub struct Evaluated<'a> {
    pub index: u64,
    pub drawn: &'a Drawn,
    /// In the user's region.
    pub points: &'a [Lanes],
    /// Each output times all Jacobians: finite, and zero in the lanes that are not in use.
    pub weighted: &'a [Lanes],
    /// The largest magnitude in each of those.
    pub largest: &'a [f64],
    /// Each histogram's observable.
    pub observed: &'a [Lanes],
}

/// One thread's buffers, for as many blocks as the integrand takes at once.
struct Workspace {
    drawn: Vec<Drawn>,
    counts: Vec<usize>,
    jacobians: Vec<Lanes>,
    points: Vec<Lanes>,
    values: Vec<Lanes>,
    observed: Vec<Lanes>,
    largest: Vec<f64>,
    scratch: Vec<Lanes>,
}

/// Evaluates all the blocks of a stage, and gives the parts to `merge` in order.
pub fn sweep<S: Stage>(
    problem: &Problem,
    runtime: &Runtime,
    stage: &S,
    merge: impl FnMut(S::Part) + Send,
) -> Result<()> {
    let (blocks, cost) = (stage.blocks(), problem.cost());
    let width = problem.dimension() + problem.slots();
    // NumPy is at its best on a few thousand points: its overhead is spread, and its temporaries stay in cache.
    let batch = if matches!(cost, Cost::Callback { batched: true }) { (2048 / width as u64).clamp(4, 32) } else { 1 };
    let chunk = (blocks / 32).clamp(8, 256).next_multiple_of(batch);
    let instructions = match cost {
        Cost::Compiled { instructions } => (instructions + 10 * width) as u64,
        Cost::Native | Cost::Callback { .. } => 10_000,
    };
    let threads = match cost {
        Cost::Callback { .. } => 1,
        _ => threads_for(instructions.saturating_mul(blocks * LANES as u64)),
    };
    let blocks_per_beat = (20_000 / instructions).max(1);
    let work = |space: &mut Workspace, number: u64, pulse: &Pulse| {
        let range = number * chunk..blocks.min((number + 1) * chunk);
        let (mut part, mut points) = (stage.start(range.clone()), 0);
        for first in range.clone().step_by(batch as usize) {
            let end = range.end.min(first + batch);
            points += space.evaluate(problem, stage, first..end, &mut part)?;
            if end == range.end || end.is_multiple_of(blocks_per_beat) {
                pulse.beat(std::mem::take(&mut points))?;
            }
        }
        stage.finish(&mut part);
        Ok(part)
    };
    runtime.run_chunks(
        blocks.div_ceil(chunk),
        threads,
        || Workspace::new(problem, batch.min(blocks) as usize),
        work,
        merge,
    )
}

/// How many threads a job of this many instructions, counted for each point, can keep busy.
pub fn threads_for(instructions: u64) -> usize {
    (instructions / WORK_FOR_A_THREAD) as usize
}

impl Workspace {
    fn new(problem: &Problem, blocks: usize) -> Self {
        Self {
            drawn: vec![Drawn::default(); blocks],
            counts: vec![0; blocks],
            jacobians: vec![Lanes::ZERO; blocks],
            points: vec![Lanes::ZERO; blocks * problem.dimension()],
            values: vec![Lanes::ZERO; blocks * problem.outputs()],
            observed: vec![Lanes::ZERO; problem.histograms.len()],
            largest: vec![0.0; problem.outputs()],
            scratch: vec![],
        }
    }

    /// Adds a batch of blocks to `part`, and returns how many points they held.
    fn evaluate<S: Stage>(
        &mut self,
        problem: &Problem,
        stage: &S,
        blocks: Range<u64>,
        part: &mut S::Part,
    ) -> Result<u64> {
        let (isa, dimension, outputs) = (Isa::active(), problem.dimension(), problem.outputs());
        for (slot, index) in blocks.clone().enumerate() {
            let (points, drawn) = (&mut self.points[slot * dimension..][..dimension], &mut self.drawn[slot]);
            isa.run(
                #[inline(always)]
                |math| stage.draw(math, index, points, drawn),
            );
            (self.counts[slot], self.jacobians[slot]) = (drawn.count, drawn.weights);
            problem.domain.place(points, drawn.count, &mut self.jacobians[slot], &mut self.scratch)?;
        }
        let counts = &self.counts[..(blocks.end - blocks.start) as usize];
        problem.integrand.evaluate(Batch { points: &self.points, counts }, &mut self.values, &mut self.scratch)?;

        for (slot, index) in blocks.enumerate() {
            let (points, drawn) = (&self.points[slot * dimension..][..dimension], &self.drawn[slot]);
            let (values, jacobians) = (&mut self.values[slot * outputs..][..outputs], &self.jacobians[slot]);
            for (histogram, observed) in problem.histograms.iter().zip(self.observed.chunks_mut(1)) {
                histogram.observable.evaluate(Batch { points, counts: &[drawn.count] }, observed, &mut self.scratch)?;
            }
            isa.run(
                #[inline(always)]
                |math| {
                    for (values, largest) in values.iter_mut().zip(&mut self.largest) {
                        *largest = weigh(values, jacobians, drawn.count, points)?;
                    }
                    for observed in &self.observed {
                        check_observed(observed, &values[0], points)?;
                    }
                    let (largest, observed) = (&self.largest[..], &self.observed[..]);
                    stage.add(math, part, &Evaluated { index, drawn, points, weighted: values, largest, observed });
                    Ok(())
                },
            )?;
        }
        Ok(counts.iter().sum::<usize>() as u64)
    }
}

/// Multiplies the values by the Jacobians, and returns the largest magnitude.
#[inline(always)]
fn weigh(values: &mut Lanes, jacobians: &Lanes, count: usize, points: &[Lanes]) -> Result<f64> {
    let raw = *values;
    for lane in 0..LANES {
        values[lane] *= jacobians[lane];
    }
    if count < LANES {
        values[count..].fill(0.0);
    }
    let largest = values.largest();
    if largest.is_finite() { Ok(largest) } else { mend(values, &raw, jacobians, points) }
}

/// A point of no volume adds nothing, whatever the integrand makes of it; nor does a zero. All else is an error.
#[cold]
fn mend(weighted: &mut Lanes, values: &Lanes, jacobians: &Lanes, points: &[Lanes]) -> Result<f64> {
    for lane in 0..LANES {
        if weighted[lane].is_finite() {
            continue;
        }
        match (values[lane], jacobians[lane]) {
            (0.0, _) | (_, 0.0) => weighted[lane] = 0.0,
            (value, _) if value.is_finite() => return Err(not_finite("weight", weighted[lane], points, lane)),
            (value, _) => return Err(not_finite("integrand", value, points, lane)),
        }
    }
    Ok(weighted.largest())
}

/// An observable may be undefined where the integrand is zero, as it is behind a cut.
#[inline(always)]
fn check_observed(observed: &Lanes, weighted: &Lanes, points: &[Lanes]) -> Result<()> {
    if observed.largest().is_nan()
        && let Some(lane) = (0..LANES).find(|&lane| observed[lane].is_nan() && weighted[lane] != 0.0)
    {
        return Err(not_finite("observable", f64::NAN, points, lane));
    }
    Ok(())
}

fn not_finite(what: &'static str, value: f64, points: &[Lanes], lane: usize) -> Error {
    Error::NotFinite { what, value, point: points.iter().map(|coordinate| coordinate[lane]).collect() }
}
