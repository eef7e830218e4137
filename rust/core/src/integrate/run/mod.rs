//! One integral from start to finish: train, freeze, compare ways of sampling, estimate.
//!
//! A run is plain data that advances by one numbered stage at a time. What it does next depends only on the results
//! of earlier stages, so it can be stopped between any two.

mod pilot;
mod sizes;

use super::checks::{Agreement, Doubt, check_weights};
use super::estimate::{Estimate, Grid, Iteration, SobolEstimator};
use super::problem::MAX_CORRELATED_SLOTS;
use super::train::Trainer;
use super::{Map, Problem, Row, Settings, Values};
use crate::runtime::Runtime;
use crate::{Result, refuse};
use pilot::{Candidate, Sampler, Tried};
use sizes::{FIRST_PLAN, allowance};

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

impl Run {
    /// `offered` is the map of an earlier run.
    pub fn new(problem: &Problem, settings: Settings, offered: Option<Map>) -> Result<Self> {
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
        let offered = offered.filter(|map| !map.is_identity());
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
        let Some(excess) = self.excess(problem) else { return Ok(Phase::Estimate) };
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
