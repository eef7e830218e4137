//! Trains the map towards the marginals of |f|.
//!
//! Those are the best product density in the sense of Kullback and Leibler, and for a product integrand they are
//! the best outright. Unlike the least-variance rule of classic VEGAS, they do not depend on the map in hand, so
//! full steps are stable.

mod anneal;
mod lesson;
mod poles;
mod refine;
mod sample;
mod singular;
mod witness;

pub use sample::{Moments, target_of};
pub use witness::Witness;

use super::{Estimate, Map, Problem};
use crate::Result;
use crate::runtime::Runtime;
use anneal::LEAST_POWER;
use lesson::Lesson;
use sample::{Sample, targets};
use singular::Singularity;

const SMALLEST_SAMPLE: u64 = 32;

/// The most weights that a sample holds, which bounds the memory of training.
const MOST_WEIGHTS: u64 = 1 << 22;

/// Once the full |f| is reached, larger samples add little.
const LARGEST_POLISH: u64 = 1 << 17;

/// What training may spend.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// In all, to improve a map that already works.
    pub to_polish: u64,
    /// In all, to find one that works.
    pub to_search: u64,
    /// On one step.
    pub per_step: u64,
}

#[derive(Clone, Debug)]
pub struct Trainer {
    pub map: Map,
    pub witnesses: Vec<Witness>,
    pub spent: u64,
    /// The share of points that counted for the worst target: in the uniform sample, and in the latest.
    pub uniform_efficiency: f64,
    pub efficiency: f64,
    /// How many points of the uniform sample counted, once it was tempered.
    pub first_hits: f64,
    /// The integral of each output's magnitude.
    pub sizes: Vec<f64>,
    pub singularities: Vec<Singularity>,
    /// The part of each full step to take.
    rate: f64,
    /// An earlier run's map, to be tried after a first uniform look.
    offered: Option<Map>,
    /// While the offered map is on trial, the integrals that the uniform look found.
    to_match: Option<Vec<f64>>,
    /// For each target, the power of |f| that the map follows.
    powers: Vec<f64>,
    /// A sample that was too thin to learn from. The next step doubles it.
    thin: Option<Sample>,
    size: u64,
    first_size: u64,
    /// What the first look cost beyond what learning needed.
    looked_further: u64,
    /// The map without its attention to poles, if it pays any. Learning from this keeps old guesses from piling up.
    marginals: Option<Map>,
    last_gain: f64,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Progress {
    Searching,
    /// The map follows the full |f|, but the last step still changed it much.
    Settling,
    Polishing,
    /// More training would gain nothing.
    Done,
}

/// What a step of training estimated on the way.
pub struct Report {
    pub evals: u64,
    pub sample_evals: u64,
    pub moments: Vec<Moments>,
}

impl Trainer {
    pub fn new(problem: &Problem, offered: Option<Map>, rate: f64, allowance: Allowance) -> Self {
        // Both the look and the trial should fit in one step's allowance.
        let size = first_size(problem, allowance)
            .min(power_of_two_below(allowance.per_step / if offered.is_some() { 2 } else { 1 }));
        Self {
            map: Map::identity(problem.dimension()),
            witnesses: vec![],
            spent: 0,
            uniform_efficiency: 0.0,
            efficiency: 0.0,
            first_hits: f64::INFINITY,
            sizes: vec![0.0; problem.outputs()],
            singularities: vec![],
            rate,
            offered,
            to_match: None,
            powers: vec![LEAST_POWER; targets(problem.outputs())],
            thin: None,
            size,
            first_size: size,
            looked_further: 0,
            marginals: None,
            last_gain: f64::INFINITY,
            progress: Progress::Searching,
        }
    }

    /// Widens the errors of an estimate through this map for what its points cannot have met.
    pub fn allow_for_unseen(&self, estimate: &mut Estimate) {
        let share = self.singularities.iter().map(|singularity| singularity.unseen(estimate.evals)).sum();
        estimate.allow_for_unseen(share, self.marginals.is_some());
    }

    /// An axis at whose limit the integral seems to diverge.
    pub fn divergent_axis(&self) -> Option<usize> {
        let power = self.powers.iter().copied().fold(0.0, f64::max);
        self.singularities.iter().find(|singularity| singularity.diverges(power)).map(|singularity| singularity.axis)
    }

    /// Prepares for a larger run. If that can afford a far longer first look, which may find peaks that the short one
    /// missed, training starts again.
    pub fn prepare_for(&mut self, problem: &Problem, allowance: Allowance) {
        if self.progress == Progress::Done && self.marginals.is_some() {
            self.progress = Progress::Polishing;
        }
        if first_size(problem, allowance) >= 8 * self.first_size && self.spent < allowance.to_polish / 4 {
            let witnesses = std::mem::take(&mut self.witnesses);
            *self = Self { witnesses, spent: self.spent, ..Self::new(problem, None, self.rate, allowance) };
        }
    }

    /// What the next step would cost, if it is worth taking.
    pub fn next_evals(&self, allowance: Allowance) -> Option<u64> {
        let total = match self.progress {
            Progress::Searching => allowance.to_search,
            Progress::Settling => allowance.to_search.min(2 * allowance.to_polish + self.looked_further),
            Progress::Polishing => allowance.to_search.min(allowance.to_polish + self.looked_further),
            Progress::Done => return None,
        };
        if let Some(sample) = &self.thin {
            return Some(sample.evals());
        }
        let affordable = power_of_two_below(total.saturating_sub(self.spent).min(allowance.per_step));
        // A much smaller sample than the last would only add noise.
        let least = if self.progress == Progress::Polishing { self.size } else { self.size / 2 };
        (affordable >= least.max(SMALLEST_SAMPLE)).then(|| affordable.min(self.size))
    }

    /// Takes a step of `evals` points, as [`Self::next_evals`] gave it.
    pub fn step(
        &mut self,
        problem: &Problem,
        runtime: &Runtime,
        key: (u64, u64),
        evals: u64,
        allowance: Allowance,
    ) -> Result<Report> {
        let sample = match self.thin.take() {
            Some(mut sample) => sample.double(problem, runtime, &self.map).map(|()| sample)?,
            None => Sample::draw(problem, runtime, &self.map, key, evals)?,
        };
        self.spent += evals;
        let report = Report { evals, sample_evals: sample.evals(), moments: sample.moments.clone() };
        self.sizes = sample.moments.iter().map(|moments| moments.size / sample.evals() as f64).collect();
        self.learn(problem, runtime, sample, allowance)?;
        Ok(report)
    }

    fn learn(&mut self, problem: &Problem, runtime: &Runtime, sample: Sample, allowance: Allowance) -> Result<()> {
        let evals = sample.evals();
        let wanted = wanted_points(problem.dimension()).min(evals as f64 / 10.0).max(12.0);
        let mut lesson = Lesson::new(&sample, &self.powers, wanted);
        let saw_nothing = lesson.plain_effective == 0.0;
        if self.should_double(problem, &lesson, (evals, wanted), allowance) {
            self.thin = Some(sample);
            return Ok(());
        }
        self.witnesses.extend(Witness::collect(&sample, &self.map));
        self.efficiency = lesson.plain_effective / evals as f64;
        let was_uniform = self.map.is_identity();
        if was_uniform {
            (self.uniform_efficiency, self.first_hits) = (self.efficiency, lesson.effective);
        }
        if let Some(offered) = self.offered.take() {
            (self.map, self.to_match, self.first_hits) = (offered, Some(lesson.sizes), f64::INFINITY);
            return Ok(());
        }
        if let Some(uniform_sizes) = self.to_match.take() {
            lesson.hear(&self.witnesses, &self.map, evals);
            // A sample that misses a peak comes out low, so the one that found more knows more.
            let found_less = lesson.sizes.iter().zip(uniform_sizes).any(|(size, uniform)| *size < 0.5 * uniform);
            let is_blind =
                |witness: &Witness| witness.weight_under(&self.map) > evals as f64 * lesson.sizes[witness.target];
            if saw_nothing || (found_less && !lesson.neglected.is_empty()) || self.witnesses.iter().any(is_blind) {
                self.map = Map::identity(problem.dimension());
                return Ok(());
            }
        }
        if saw_nothing {
            self.progress = Progress::Done;
            return Ok(());
        }
        if !lesson.is_rising {
            lesson.hear(&self.witnesses, &self.map, evals);
        }
        let gain = self.move_map(problem, runtime, &sample, &lesson)?;
        self.judge_progress(problem, &lesson, (evals, wanted, gain), allowance);
        if was_uniform && self.looked_further > 0 {
            self.size = self.size.min(2 * self.first_size);
        }
        self.powers = lesson.powers;
        Ok(())
    }

    /// Whether to learn from twice as many points through the same map.
    fn should_double(
        &mut self,
        problem: &Problem,
        lesson: &Lesson,
        (evals, wanted): (u64, f64),
        allowance: Allowance,
    ) -> bool {
        let is_on_trial = self.offered.is_some() || self.to_match.is_some();
        if is_on_trial || 2 * evals > largest_sample(problem) || evals > allowance.per_step {
            return false;
        }
        if lesson.effective < wanted {
            // Doubling must leave enough to use what it learns, unless there is too little to learn from.
            let reserve = match lesson.effective {
                0.0 => 1,
                ..12.0 => 2,
                _ => 4,
            };
            return self.spent + evals * reserve <= allowance.to_search;
        }
        // Where the integrand fills little of the region, there is room for a narrower peak that only the uniform
        // points can meet.
        let is_sparse =
            self.map.is_identity() && problem.dimension() > 2 && lesson.plain_effective < 0.02 * evals as f64;
        let looks_further =
            is_sparse && 2 * evals <= (allowance.to_polish * 3 / 4).max((allowance.to_search / 6).min(1 << 14));
        self.looked_further += if looks_further { evals } else { 0 };
        looks_further
    }

    /// Returns the relative variance that the move should remove.
    fn move_map(&mut self, problem: &Problem, runtime: &Runtime, sample: &Sample, lesson: &Lesson) -> Result<f64> {
        let maps = [self.marginals.as_ref().unwrap_or(&self.map), &self.map];
        let (marginals, singularities) = lesson.marginals(problem, runtime, sample, maps, self.rate)?;
        // Around a pole, the marginals serve most points well. Where they do not, high values are lone hits on peaks.
        let may_have_poles = !lesson.is_rising && (self.marginals.is_some() || lesson.bulk(sample.evals()) > 0.5);
        let attended = may_have_poles.then(|| poles::attend(&marginals, &self.witnesses, &lesson.sizes)).flatten();
        (self.marginals, self.singularities) = (attended.is_some().then(|| marginals.clone()), singularities);
        let old = std::mem::replace(&mut self.map, attended.unwrap_or(marginals));
        Ok(old.axes.iter().zip(&self.map.axes).map(|(old, new)| refine::change(old, new)).sum())
    }

    /// Decides whether training goes on, and with how many points.
    fn judge_progress(
        &mut self,
        problem: &Problem,
        lesson: &Lesson,
        (evals, wanted, gain): (u64, f64, f64),
        allowance: Allowance,
    ) {
        let (largest, is_annealed) = (largest_sample(problem), lesson.plain_effective >= wanted);
        let has_arrived = is_annealed && lesson.neglected.is_empty();
        let is_exhausted = gain < 0.02 * (1.0 - self.efficiency)
            && evals >= 8192
            && lesson.effective > 400.0 * problem.dimension() as f64;
        self.progress = match has_arrived {
            false if evals >= largest && lesson.effective < 1.5 * wanted && !lesson.is_rising => Progress::Done,
            // A heavy tail has neglected witnesses for ever.
            false if is_annealed && self.spent > allowance.to_polish + self.looked_further => Progress::Polishing,
            false => Progress::Searching,
            true if gain > 0.2 || self.singularities.iter().any(|singularity| singularity.is_unresolved) => {
                Progress::Settling
            }
            true if evals >= LARGEST_POLISH || is_exhausted => Progress::Done,
            true => Progress::Polishing,
        };
        let grows = match has_arrived {
            true => {
                evals < LARGEST_POLISH
                    && (self.progress == Progress::Polishing || self.marginals.is_some() || gain > 0.5 * self.last_gain)
            }
            false => lesson.old_effective < 2.0 * wanted || !lesson.neglected.is_empty(),
        };
        self.size = (if grows { 2 * evals } else { evals }).min(largest).min(power_of_two_below(allowance.per_step));
        self.last_gain = if has_arrived { gain } else { f64::INFINITY };
    }
}

/// How many points must count before a sample is trusted. Each axis adds noise of its own to the weights.
fn wanted_points(dimension: usize) -> f64 {
    (12.0 * dimension as f64).max(100.0)
}

/// The uniform first look is the only search of the whole region, so it grows with the run.
fn first_size(problem: &Problem, allowance: Allowance) -> u64 {
    let usual = (16.0 * wanted_points(problem.dimension())).max(2048.0) as u64;
    let size = usual.min(allowance.to_search / 8).max(allowance.to_polish / 16).max(256);
    power_of_two_below(size.min(largest_sample(problem) / 4))
}

fn largest_sample(problem: &Problem) -> u64 {
    power_of_two_below(MOST_WEIGHTS / (1 + targets(problem.outputs()) as u64))
}

fn power_of_two_below(number: u64) -> u64 {
    1 << number.max(1).ilog2()
}
