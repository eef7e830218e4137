//! Cuts that divide an interval into segments, and the jumps between such partitions.
//!
//! The segments' own parameters are integrated out, so a move costs the same however many data there are, and needs
//! no Jacobian but the density of its proposal.

use crate::mcmc::jump::{Near, Sweep, jacobian};

pub const MOVES: &[&str] = &["birth", "death", "pair_birth", "pair_death", "shift", "pulse"];
const BIRTH: usize = 0;
const DEATH: usize = 1;
const PAIR_BIRTH: usize = 2;
const PAIR_DEATH: usize = 3;
const SHIFT: usize = 4;
const PULSE: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub position: f64,
    /// The number of data before it.
    pub index: usize,
}

/// Where a segment may begin, and where it may end. The first range lies before the second.
pub type Pulse = [std::ops::Range<f64>; 2];

/// The posterior density of ordered cuts, as a factor for their number and one for each segment.
pub trait Segments {
    /// By k, up to the most that is allowed.
    fn log_priors(&self) -> &[f64];

    fn log_weight(&self, from: Cut, to: Cut) -> f64;

    /// The cut at a position that lies between these two.
    fn cut(&self, position: f64, from: Cut, to: Cut) -> Cut;

    /// The typical distance between data.
    fn grain(&self) -> f64;

    /// Where the data hint at a short segment, which blind proposals would seldom hit.
    fn pulses(&self) -> &[Pulse] {
        &[]
    }
}

#[derive(Clone, Debug)]
pub struct Partition {
    /// In order, with the two ends of the interval.
    pub cuts: Vec<Cut>,
}

impl Partition {
    /// Up to `count` cuts, scattered at random between the ends.
    pub fn scattered(ends: [Cut; 2], count: usize, segments: &impl Segments, mut uniform: impl FnMut() -> f64) -> Self {
        let mut cuts = ends.to_vec();
        for _ in 0..count.min(segments.log_priors().len() - 1) {
            let position = ends[0].position + uniform() * (ends[1].position - ends[0].position);
            let place = cuts.partition_point(|cut| cut.position < position).clamp(1, cuts.len() - 1);
            let (from, to) = (cuts[place - 1], cuts[place]);
            let cut = segments.cut(position, from, to);
            if (segments.log_weight(from, cut) + segments.log_weight(cut, to)).is_finite() {
                cuts.insert(place, cut);
            }
        }
        Self { cuts }
    }

    pub fn count(&self) -> usize {
        self.cuts.len() - 2
    }

    pub fn inner(&self) -> &[Cut] {
        &self.cuts[1..self.cuts.len() - 1]
    }

    pub fn segments(&self) -> impl Iterator<Item = (Cut, Cut)> {
        self.cuts.windows(2).map(|pair| (pair[0], pair[1]))
    }

    /// The number of jumps is fixed. One that went with k would not leave the posterior invariant.
    pub fn update(&mut self, rounds: usize, segments: &impl Segments, sweep: &mut Sweep) {
        for _ in 0..rounds {
            self.jump(segments, sweep);
            self.jump(segments, sweep);
            self.jump_by_two(segments, sweep);
        }
        (0..segments.pulses().len().min(rounds.div_ceil(2))).for_each(|_| self.toggle_pulse(segments, sweep));
        (1..=self.count()).for_each(|place| self.shift(place, segments, sweep));
    }

    /// A birth picks one of k + 1 segments, and the death that undoes it one of k + 1 cuts, so those chances cancel.
    fn jump(&mut self, segments: &impl Segments, sweep: &mut Sweep) {
        let (k, is_birth) = (self.count(), sweep.coin());
        let Some(fewer) = k.checked_sub(usize::from(!is_birth)).filter(|k| k + 1 < segments.log_priors().len()) else {
            return;
        };
        let place = sweep.index(fewer + 1);
        let (from, to) = (self.cuts[place], self.cuts[place + 1 + k - fewer]);
        let span = to.position - from.position;
        let near = Near::new(span, segments.grain());
        // Half the births fall near a cut, where a change that is not sharp needs a second one.
        let cut = if is_birth {
            let position = match sweep.index(4) {
                0 => from.position + near.draw(sweep),
                1 => to.position - near.draw(sweep),
                _ => from.position + span * sweep.uniform(),
            };
            segments.cut(position, from, to)
        } else {
            self.cuts[place + 1]
        };
        let ends = near.density(cut.position - from.position) + near.density(to.position - cut.position);
        let gain = segments.log_priors()[fewer + 1] - segments.log_priors()[fewer] - segments.log_weight(from, to)
            + segments.log_weight(from, cut)
            + segments.log_weight(cut, to)
            - jacobian((0.5 / span + 0.25 * ends).ln());
        if is_birth && sweep.accept(BIRTH, gain) {
            self.cuts.insert(place + 1, cut);
        } else if !is_birth && sweep.accept(DEATH, -gain) {
            self.cuts.remove(place + 1);
        }
    }

    /// Adds or removes a whole segment. A short pulse gains nothing from either of its cuts alone.
    fn jump_by_two(&mut self, segments: &impl Segments, sweep: &mut Sweep) {
        let (k, is_birth) = (self.count(), sweep.coin());
        let fewer = k.checked_sub(2 * usize::from(!is_birth));
        let Some(fewer) = fewer.filter(|k| k + 2 < segments.log_priors().len()) else {
            return;
        };
        let place = sweep.index(fewer + 1);
        let (from, to) = (self.cuts[place], self.cuts[place + 1 + k - fewer]);
        let span = to.position - from.position;
        let first = if is_birth {
            segments.cut(from.position + span * sweep.uniform(), from, to)
        } else {
            self.cuts[place + 1]
        };
        let near = Near::new(to.position - first.position, segments.grain());
        let second =
            if is_birth { segments.cut(first.position + near.draw(sweep), first, to) } else { self.cuts[place + 2] };
        let gain = gain_of_pair(segments, fewer, [from, first, second, to])
            - jacobian((near.density(second.position - first.position) / span).ln());
        if is_birth && sweep.accept(PAIR_BIRTH, gain) {
            self.cuts.splice(place + 1..place + 1, [first, second]);
        } else if !is_birth && sweep.accept(PAIR_DEATH, -gain) {
            self.cuts.drain(place + 1..place + 3);
        }
    }

    /// Adds a segment at one of the hints if no cut is there, or removes the one that is.
    fn toggle_pulse(&mut self, segments: &impl Segments, sweep: &mut Sweep) {
        let [starts, ends] = &segments.pulses()[sweep.index(segments.pulses().len())];
        let place = self.inner().partition_point(|cut| cut.position < starts.start);
        let within = self.inner()[place..].partition_point(|cut| cut.position < ends.end);
        let (from, to, fewer) = (self.cuts[place], self.cuts[place + 1 + within], self.count() - within);
        let log_area = jacobian(((starts.end - starts.start) * (ends.end - ends.start)).ln());
        if within == 0 && fewer + 2 < segments.log_priors().len() {
            let mut draw = |range: &std::ops::Range<f64>| range.start + sweep.uniform() * (range.end - range.start);
            let (first, second) = (segments.cut(draw(starts), from, to), segments.cut(draw(ends), from, to));
            if sweep.accept(PULSE, gain_of_pair(segments, fewer, [from, first, second, to]) + log_area) {
                self.cuts.splice(place + 1..place + 1, [first, second]);
            }
        } else if let [first, second] = self.inner()[place..place + within]
            && starts.contains(&first.position)
            && ends.contains(&second.position)
            && sweep.accept(PULSE, -gain_of_pair(segments, fewer, [from, first, second, to]) - log_area)
        {
            self.cuts.drain(place + 1..place + 3);
        }
    }

    /// Moves one cut between its neighbours, by a step of any size from the grain to their distance.
    fn shift(&mut self, place: usize, segments: &impl Segments, sweep: &mut Sweep) {
        let (from, old, to) = (self.cuts[place - 1], self.cuts[place], self.cuts[place + 1]);
        let step = Near::new(to.position - from.position, segments.grain()).draw(sweep);
        let position = old.position + if sweep.coin() { step } else { -step };
        if from.position < position && position < to.position {
            let new = segments.cut(position, from, to);
            let weight = |cut| segments.log_weight(from, cut) + segments.log_weight(cut, to);
            if sweep.accept(SHIFT, weight(new) - weight(old)) {
                self.cuts[place] = new;
            }
        }
    }
}

/// What the log posterior gains from the middle two cuts, where there are `k` others.
fn gain_of_pair(segments: &impl Segments, k: usize, [from, first, second, to]: [Cut; 4]) -> f64 {
    segments.log_priors()[k + 2] - segments.log_priors()[k] - segments.log_weight(from, to)
        + segments.log_weight(from, first)
        + segments.log_weight(first, second)
        + segments.log_weight(second, to)
}
