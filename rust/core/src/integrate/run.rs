//! One integral from start to finish: train, freeze, compare ways of sampling, estimate.
//!
//! A run is plain data that advances by one numbered stage at a time. What it does next depends only on the results
//! of earlier stages, so it can be stopped between any two.

use super::checks::{Agreement, Doubt, check_weights};
use super::estimate::{Estimate, Grid, GridSettings, Iteration, SobolEstimator, StrataEstimator};
use super::problem::MAX_CORRELATED_SLOTS;
use super::train::{Allowance, Trainer};
use super::{Map, Method, Problem, Row, Settings, Values};
use crate::runtime::Runtime;
use crate::{Result, refuse};

/// Below this budget, training and pilots would cost more than they save.
const SMALLEST_TRAINED_BUDGET: u64 = 1000;

/// What a run with a tolerance prepares for, until a pilot says more.
const FIRST_PLAN: u64 = 1 << 15;

/// Strata spend a budget in this many iterations. Fewer would allow finer strata, but a weaker check of their errors.
const ITERATIONS: u64 = 5;

/// Ctrl-C loses the iteration in hand, so none is larger than this, or else than a quarter of those before it.
const LARGEST_ITERATION: u64 = 1 << 23;

#[derive(Clone, Debug)]
pub struct Run {
    pub settings: Settings,
    pub rows: Vec<Row>,
    pub spent: u64,
    /// The way of sampling that gives the estimate, once it is chosen.
    chosen: Option<Candidate>,
    pub estimate: Option<Estimate>,
    pub doubt: Option<Doubt>,
    /// What an earlier run through the offered map learnt of its hypercubes.
    pub earlier_grid: Option<Grid>,
    trainer: Trainer,
    /// The evaluations that the run expects to need in all.
    planned: u64,
    was_offered: bool,
    phase: Phase,
}

#[derive(Clone, Debug)]
enum Phase {
    Train,
    Pilot { waiting: Vec<Candidate>, best: Option<Box<Tried>> },
    Estimate,
    Done,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: &'static str,
    pub map: Map,
    sampler: Sampler,
}

#[derive(Clone, Debug)]
enum Sampler {
    /// The estimator is made when the size of its nets is known.
    Sobol(Option<SobolEstimator>),
    Strata(StrataEstimator),
}

#[derive(Clone, Debug)]
struct Tried {
    candidate: Candidate,
    estimate: Estimate,
    /// The lower the better.
    score: f64,
}

impl Run {
    /// `offered` is the map of an earlier run.
    pub fn new(problem: &Problem, settings: Settings, offered: Option<Map>) -> Result<Self> {
        let offered = offered.filter(|map| !map.is_identity() || map.axes.len() != problem.dimension());
        problem.check()?;
        if settings.full_covariance && problem.slots() > MAX_CORRELATED_SLOTS {
            refuse!(
                "The covariance of {} outputs and bins is too large: the limit is {MAX_CORRELATED_SLOTS}. Pass covariance=False.",
                problem.slots()
            );
        }
        if offered.as_ref().is_some_and(|map| map.axes.len() != problem.dimension()) {
            refuse!("The map to reuse does not have this integral's {} dimensions.", problem.dimension());
        }
        if let Some(strata) = &settings.grid.strata {
            Grid::new(problem.dimension(), strata.clone(), vec![])?;
        }
        let planned = match (settings.tolerance, settings.iteration_evals) {
            (Some(_), None) => settings.budget.min(FIRST_PLAN),
            _ => settings.budget,
        };
        let allowance = allowance(&settings, planned, offered.is_some());
        let mut trainer = Trainer::new(problem, offered.clone(), settings.rate, allowance);
        let was_offered = offered.is_some();
        if let Some(map) = offered.filter(|_| allowance.to_search == 0) {
            trainer.map = map;
        }
        let phase = if problem.domain.is_empty() { Phase::Done } else { Phase::Train };
        Ok(Self {
            settings,
            rows: vec![],
            spent: 0,
            chosen: None,
            estimate: None,
            doubt: None,
            earlier_grid: None,
            trainer,
            planned,
            was_offered,
            phase,
        })
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    /// The best map so far, whether or not the estimate uses it.
    pub fn trained_map(&self) -> &Map {
        &self.trainer.map
    }

    pub fn grid(&self) -> Option<&Grid> {
        match &self.chosen.as_ref()?.sampler {
            Sampler::Strata(strata) => Some(&strata.grid),
            Sampler::Sobol(_) => None,
        }
    }

    pub fn method_used(&self) -> Option<&'static str> {
        self.chosen.as_ref().map(|chosen| chosen.name)
    }

    /// The error over the error that the tolerance allows, for the worst output.
    pub fn excess(&self, problem: &Problem) -> Option<f64> {
        Some(self.settings.tolerance?.excess(self.estimate.as_ref()?, &problem.partners))
    }

    pub fn finish(&mut self, problem: &Problem, runtime: &Runtime) -> Result<()> {
        while !self.is_done() {
            if self.estimate.is_none() {
                runtime.expect(self.planned);
            }
            self.advance(problem, runtime)?;
        }
        Ok(())
    }

    /// Runs at most one stage. After an error the run cannot go on, but all that it reports still holds.
    pub fn advance(&mut self, problem: &Problem, runtime: &Runtime) -> Result<()> {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Train => self.train(problem, runtime)?,
            Phase::Pilot { waiting, best } => self.pilot(problem, runtime, waiting, best)?,
            Phase::Estimate => self.estimate(problem, runtime)?,
            Phase::Done => Phase::Done,
        };
        Ok(())
    }

    fn train(&mut self, problem: &Problem, runtime: &Runtime) -> Result<Phase> {
        let allowance = allowance(&self.settings, self.planned, self.was_offered);
        let Some(evals) = self.trainer.next_evals(allowance).filter(|&evals| 2 * evals <= self.left()) else {
            self.planned = self.planned.max(3 * self.spent).min(self.settings.budget);
            return Ok(Phase::Pilot { waiting: self.candidates(problem), best: None });
        };
        let report = self.trainer.step(problem, runtime, self.key(), evals, allowance)?;
        let mean = report.moments.iter().map(|moments| moments.sum / report.sample_evals as f64).collect();
        let sdev = report.moments.iter().map(|moments| moments.sdev(report.sample_evals)).collect();
        self.record("training", "sobol", report.evals, Values { mean, sdev });
        Ok(Phase::Train)
    }

    /// The ways of sampling that are worth a pilot, the first to be tried last in the list.
    fn candidates(&self, problem: &Problem) -> Vec<Candidate> {
        let (trained, dimension) = (&self.trainer.map, problem.dimension());
        let sobol = |name, map| Candidate { name, map, sampler: Sampler::Sobol(None) };
        let strata = |name, settings| {
            // An earlier grid belongs to the earlier map.
            let earlier = self.earlier_grid.clone().filter(|_| self.trainer.spent == 0);
            let grid = earlier.unwrap_or(Grid::single_cube(dimension));
            let estimator = StrataEstimator::new(grid, settings, &self.trainer.sizes, self.settings.full_covariance);
            Candidate { name, map: trained.clone(), sampler: Sampler::Strata(estimator) }
        };
        let unstratified = GridSettings { damping: 0.0, strata: Some(vec![1; dimension]) };
        match self.settings.method {
            Method::Plain => vec![strata("plain", unstratified)],
            Method::Vegas => vec![strata("vegas", unstratified)],
            Method::VegasPlus => vec![strata("vegas+", self.settings.grid.clone())],
            Method::Sobol => vec![sobol("sobol", trained.clone())],
            Method::Auto if trained.is_identity() => vec![sobol("sobol", trained.clone())],
            Method::Auto => {
                let mut candidates =
                    vec![sobol("sobol+map", trained.clone()), strata("vegas+", self.settings.grid.clone())];
                // A map is rough, and Sobol points reward smoothness. Where the map gains little, they do better alone.
                if self.trainer.uniform_efficiency > 0.1 * self.trainer.efficiency
                    && self.trainer.singularities.is_empty()
                {
                    candidates.push(sobol("sobol", Map::identity(dimension)));
                }
                candidates.reverse();
                candidates
            }
        }
    }

    fn pilot(
        &mut self,
        problem: &Problem,
        runtime: &Runtime,
        mut waiting: Vec<Candidate>,
        mut best: Option<Box<Tried>>,
    ) -> Result<Phase> {
        let Some(mut candidate) = waiting.pop() else {
            return Ok(best.map_or(Phase::Done, |best| self.conclude_pilots(problem, *best)));
        };
        let evals = self.pilot_evals();
        let is_alone = waiting.is_empty() && best.is_none();
        let may_replan = self.planned < self.settings.budget && self.settings.method.has_map();
        let learns = matches!(&candidate.sampler, Sampler::Strata(strata) if strata.settings.damping > 0.0);
        let fixed_cubes: u64 = self.settings.grid.strata.iter().flatten().map(|&strata| u64::from(strata)).product();
        if evals < 256.max(2 * fixed_cubes) || (is_alone && !may_replan && !learns) {
            return Ok(self.choose(candidate));
        }
        let estimate = match &mut candidate.sampler {
            Sampler::Sobol(_) => {
                let mut sobol = SobolEstimator::for_pilot(problem.dimension(), self.key(), evals);
                sobol.step(problem, runtime, &candidate.map)?.own
            }
            Sampler::Strata(strata) => {
                let untaught = strata.grid.cubes.is_empty();
                let estimate = strata.trial(problem, runtime, &candidate.map, self.key(), evals)?;
                // Strata show their worth only in a second iteration.
                if untaught && !is_alone {
                    self.record("pilot", candidate.name, estimate.evals, Values::of(&estimate));
                    waiting.push(candidate);
                    return Ok(Phase::Pilot { waiting, best });
                }
                estimate
            }
        };
        self.record("pilot", candidate.name, estimate.evals, Values::of(&estimate));
        let score = self.score(&candidate, &estimate);
        if best.as_ref().is_none_or(|best| score < best.score) {
            best = Some(Box::new(Tried { candidate, estimate, score }));
        }
        Ok(Phase::Pilot { waiting, best })
    }

    /// The logarithm of the error to expect, summed over the outputs' squares.
    fn score(&self, candidate: &Candidate, estimate: &Estimate) -> f64 {
        let relative = self.trainer.sizes.iter().enumerate().filter(|(_, size)| **size > 0.0);
        let error = relative.map(|(output, size)| estimate.sdev(output) / size).fold(0.0, f64::hypot);
        let handicap = match candidate.sampler {
            // Without the map, a small error may mean that the pilot missed what training found.
            _ if candidate.map.is_identity() && check_weights(estimate, &candidate.map, &self.trainer).is_some() => {
                1e30
            }
            // The run to come will split its points over several iterations of strata, but put them all in each net.
            Sampler::Strata(_) => 1.15 * (ITERATIONS as f64).powf(1.0 / candidate.map.axes.len() as f64),
            // Points are cheaper without a map.
            Sampler::Sobol(_) if candidate.map.is_identity() => 0.9,
            Sampler::Sobol(_) => 1.0,
        };
        (error + 1e-17) * handicap
    }

    /// If the tolerance needs far more points than were planned for, better training will pay.
    fn conclude_pilots(&mut self, problem: &Problem, best: Tried) -> Phase {
        if let (Some(tolerance), None) = (self.settings.tolerance, self.settings.iteration_evals) {
            // Errors fall faster than 1/√N with strata and Sobol points. A low guess costs less than a high one.
            let needed = best.estimate.evals as f64 * tolerance.excess(&best.estimate, &problem.partners).powf(1.5);
            if needed > 4.0 * self.planned as f64 && self.planned < self.settings.budget / 2 {
                return self.replan(problem, needed);
            }
        }
        self.choose(best.candidate)
    }

    fn replan(&mut self, problem: &Problem, needed: f64) -> Phase {
        self.planned = (needed as u64).min(32 * self.planned).min(self.settings.budget);
        self.trainer.prepare_for(problem, allowance(&self.settings, self.planned, self.was_offered));
        Phase::Train
    }

    fn estimate(&mut self, problem: &Problem, runtime: &Runtime) -> Result<Phase> {
        let (key, left, strata_evals, first_nets) =
            (self.key(), self.left(), self.iteration_evals(), self.first_nets());
        let Some(Candidate { name, map, sampler }) = &mut self.chosen else { return Ok(Phase::Done) };
        let Iteration { own, mut total, pulls } = match sampler {
            Sampler::Sobol(sobol) => {
                let sobol = sobol
                    .get_or_insert_with(|| SobolEstimator::new(map, key, first_nets, self.settings.full_covariance));
                if sobol.next_evals().is_none_or(|evals| evals > left) {
                    return Ok(Phase::Done);
                }
                sobol.step(problem, runtime, map)?
            }
            Sampler::Strata(_) if strata_evals < 2 => return Ok(Phase::Done),
            Sampler::Strata(strata) => {
                let own = strata.trial(problem, runtime, map, key, strata_evals)?;
                strata.accept(own)
            }
        };
        if !total.weights.iter().all(|weights| weights.total.is_finite()) {
            refuse!("The integrand is too large to sum. Divide it by a constant.");
        }
        self.trainer.allow_for_unseen(&mut total);
        let (name, doubt) = (*name, check_weights(&total, map, &self.trainer));
        self.record("estimate", name, own.evals, Values::of(&own));
        let last = self.rows.len() - 1;
        (self.rows[last].average, self.rows[last].pulls) = (Some(Values::of(&total)), pulls);
        let agreement = Agreement::of(&self.rows, problem.outputs());
        self.rows[last].agreement = Some(agreement);
        self.doubt = doubt.or(agreement.doubt());
        let counted = self.estimate.insert(total).evals;
        let excess = self.excess(problem);
        let Some(excess) = excess else { return Ok(Phase::Estimate) };
        if excess <= 1.0 && agreement.dof > 0 && !self.doubt.as_ref().is_some_and(Doubt::may_pass) {
            return Ok(Phase::Done);
        }
        let needed = self.spent as f64 + counted as f64 * (excess.powf(1.5) - 1.0).max(1.0);
        runtime.expect((needed as u64).min(self.settings.budget));
        // The pilot was far too hopeful, most likely about rare points. More training is the cure for those.
        let may_retrain =
            self.trainer.spent > 0 && self.settings.iteration_evals.is_none() && self.spent < self.settings.budget / 8;
        Ok(if may_retrain && counted > 8 * self.planned {
            self.replan(problem, needed.max(4.0 * counted as f64))
        } else {
            Phase::Estimate
        })
    }

    /// Starts the estimate afresh. Any earlier one becomes a pilot.
    fn choose(&mut self, candidate: Candidate) -> Phase {
        for row in self.rows.iter_mut().filter(|row| row.average.is_some()) {
            (row.stage, row.average, row.agreement, row.pulls) = ("pilot", None, None, vec![]);
        }
        (self.chosen, self.estimate, self.doubt) = (Some(candidate), None, None);
        Phase::Estimate
    }

    /// Doubling from here ends as near to the budget as can be.
    fn first_nets(&self) -> (usize, u64) {
        let (scrambles, last_size) = SobolEstimator::layout(self.left());
        let first_size = match self.settings.tolerance {
            Some(_) => 1 << (self.planned / 8 / scrambles as u64).max(128).ilog2(),
            None => (last_size / 8).max(128),
        };
        (scrambles, first_size.min(last_size).min(1 << 16))
    }

    fn iteration_evals(&self) -> u64 {
        let left = self.left();
        if let Some(evals) = self.settings.iteration_evals {
            return if left >= evals { evals } else { 0 };
        }
        let counted = self.estimate.as_ref().map_or(0, |estimate| estimate.evals);
        let wanted = match self.settings.tolerance {
            Some(_) => (counted / 2).max(self.planned.min(FIRST_PLAN) / 8).max(self.pilot_evals().min(self.spent)),
            None => (left + counted).div_ceil(ITERATIONS),
        };
        let evals = wanted.clamp(512, LARGEST_ITERATION.max(counted / 4)).next_multiple_of(2);
        if evals + evals / 2 > left { left } else { evals }
    }

    fn pilot_evals(&self) -> u64 {
        match self.settings.iteration_evals {
            // What training left of its last iteration.
            Some(evals) => (evals - self.spent % evals) % evals,
            None => {
                let evals = (self.planned / 24).min((self.planned / 100).max(1 << 14)).min(self.left() / 8);
                1 << evals.clamp(1, 1 << 21).ilog2()
            }
        }
    }

    fn record(&mut self, stage: &'static str, method: &'static str, evals: u64, own: Values) {
        self.spent += evals;
        self.rows.push(Row { stage, method, evals, own, average: None, agreement: None, pulls: vec![] });
    }

    /// The seed, and the number of the stage that comes next.
    fn key(&self) -> (u64, u64) {
        (self.settings.seed, self.rows.len() as u64)
    }

    fn left(&self) -> u64 {
        self.settings.budget.saturating_sub(self.spent)
    }
}

fn allowance(settings: &Settings, planned: u64, has_map: bool) -> Allowance {
    let trains = settings.method.has_map() && settings.rate > 0.0 && settings.budget >= SMALLEST_TRAINED_BUDGET;
    let to_search = if trains { settings.budget / 2 } else { 0 };
    match settings.iteration_evals {
        None => Allowance { to_search, to_polish: to_search.min(planned / 6), per_step: u64::MAX },
        // Training takes whole iterations, and only one to confirm a map that it is given. The end of the last is
        // left for the hypercubes.
        Some(evals) => {
            let (to_search, iterations) =
                (to_search - to_search % evals, if has_map { 1 } else { (planned / evals / 5).max(1) });
            Allowance { to_search, to_polish: to_search.min(iterations * evals - evals / 4), per_step: evals }
        }
    }
}
