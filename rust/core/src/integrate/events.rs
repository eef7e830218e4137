//! Independent points that follow the integrand.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::sweep::{Drawn, Evaluated, Stage, sweep};
use super::{Map, Problem};
use crate::math::{LANES, Lanes, Math};
use crate::random::{BlockKey, Purpose, stream};
use crate::runtime::Runtime;
use crate::{Result, refuse};

/// The least that is drawn before the largest weight is believed.
const LEAST_TRIALS: u64 = 1 << 14;

#[derive(Default)]
pub struct Events {
    /// For each event: its coordinates, and then each output's weight over the density.
    pub rows: Vec<f64>,
    /// For each event, the bound on the weights under which rejection would accept it.
    keys: Vec<f64>,
    largest: f64,
    trials: u64,
    /// The sum of the first output's magnitudes over all the trials.
    total: f64,
}

/// `count` points through the map, with their weights.
pub fn weighted_events(problem: &Problem, runtime: &Runtime, map: &Map, seed: u64, count: u64) -> Result<Events> {
    let mut events = Events::default();
    runtime.expect(count);
    events.draw(problem, runtime, EventStage::new(map, seed, 0, count, None))?;
    Ok(events)
}

/// `count` points with density in proportion to the magnitude of the first output.
///
/// This is rejection under the largest weight of all the trials. When a larger one turns up, earlier events are
/// thinned to it, so no event is ever overweight.
pub fn unweighted_events(
    problem: &Problem,
    runtime: &Runtime,
    map: &Map,
    seed: u64,
    count: u64,
    most_trials: u64,
) -> Result<Events> {
    let (mut events, width) = (Events::default(), problem.dimension() + problem.outputs());
    for round in 0.. {
        let (kept, trials) = (events.keys.len() as u64, events.trials);
        if kept >= count {
            break;
        }
        let missing = (count - kept) as f64 * trials as f64 / (kept + 1) as f64;
        if trials >= most_trials || (kept > 100 && missing > most_trials as f64) {
            refuse!(
                "Only {kept} of {trials} points were accepted, so {count} unweighted events would need over {most_trials} evaluations. Raise evals, or ask for weighted events."
            );
        }
        let more = ((1.05 * missing) as u64).min(8 * trials).max(LEAST_TRIALS).min(most_trials - trials);
        runtime.expect(trials + more.max(missing as u64));
        events.draw(
            problem,
            runtime,
            EventStage::new(map, seed, round, more, Some(AtomicU64::new(events.largest.to_bits()))),
        )?;
        events.thin(width);
    }
    events.rows.truncate(count as usize * width);
    Ok(events)
}

impl Events {
    /// The integral of the first output's magnitude, from all the trials.
    pub fn size(&self) -> f64 {
        self.total / self.trials as f64
    }

    fn draw(&mut self, problem: &Problem, runtime: &Runtime, stage: EventStage) -> Result<()> {
        self.trials += stage.count;
        sweep(problem, runtime, &stage, |part| {
            self.rows.extend(part.rows);
            self.keys.extend(part.keys);
            self.total += part.total;
            self.largest = self.largest.max(part.largest);
            stage.bound.iter().for_each(|bound| bound.store(self.largest.to_bits(), Relaxed));
        })
    }

    fn thin(&mut self, width: usize) {
        let accepted = self.rows.chunks(width).zip(&self.keys).filter(|(_, key)| **key > self.largest);
        self.rows = accepted.flat_map(|(row, _)| row).copied().collect();
        self.keys.retain(|&key| key > self.largest);
    }
}

struct EventStage<'a> {
    map: &'a Map,
    count: u64,
    points: BlockKey,
    acceptance: BlockKey,
    /// For rejection, the bits of a weight that has been seen. It only spares keeping what would be thinned later.
    bound: Option<AtomicU64>,
}

impl<'a> EventStage<'a> {
    fn new(map: &'a Map, seed: u64, round: u64, count: u64, bound: Option<AtomicU64>) -> Self {
        let [points, acceptance] = [0, 1].map(|part| BlockKey::new(stream(seed, Purpose::Events, round, part)));
        Self { map, count, points, acceptance, bound }
    }
}

impl Stage for EventStage<'_> {
    type Part = Events;

    fn blocks(&self) -> u64 {
        self.count.div_ceil(LANES as u64)
    }

    #[inline(always)]
    fn draw(&self, math: Math, block: u64, points: &mut [Lanes], drawn: &mut Drawn) {
        let mut generators = self.points.generators(block);
        for coordinate in points.iter_mut() {
            generators.fill(coordinate);
        }
        self.acceptance.generators(block).fill(&mut drawn.notes);
        drawn.weights.fill(1.0);
        self.map.apply(math, points, &mut drawn.weights);
        drawn.count = (self.count - block * LANES as u64).min(LANES as u64) as usize;
    }

    fn start(&self, _: Range<u64>) -> Events {
        Events {
            largest: self.bound.as_ref().map_or(0.0, |bound| f64::from_bits(bound.load(Relaxed))),
            ..Events::default()
        }
    }

    #[inline(always)]
    fn add(&self, _: Math, part: &mut Events, block: &Evaluated) {
        part.largest = part.largest.max(block.largest[0]);
        part.total += block.weighted[0].size();
        for lane in 0..block.drawn.count {
            let key = block.weighted[0][lane].abs() / block.drawn.notes[lane];
            if self.bound.is_none() || key > part.largest {
                part.rows.extend(block.points.iter().chain(block.weighted).map(|column| column[lane]));
                part.keys.push(key);
            }
        }
    }
}
