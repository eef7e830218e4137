//! Compares ways of sampling on small runs, whose points are then discarded.

use super::sizes::ITERATIONS;
use super::{Phase, Run};
use crate::Result;
use crate::integrate::checks::check_weights;
use crate::integrate::estimate::{Estimate, Grid, GridSettings, SobolEstimator, StrataEstimator};
use crate::integrate::{Map, Method, Problem, Values};
use crate::runtime::Runtime;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: &'static str,
    pub map: Map,
    pub sampler: Sampler,
}

#[derive(Clone, Debug)]
pub enum Sampler {
    /// The estimator is made when the size of its nets is known.
    Sobol(Option<SobolEstimator>),
    Strata(StrataEstimator),
}

#[derive(Clone, Debug)]
pub struct Tried {
    candidate: Candidate,
    estimate: Estimate,
    /// The lower the better.
    score: f64,
}

impl Run {
    /// The ways of sampling that are worth a pilot, the first to be tried last in the list.
    pub(super) fn candidates(&self, problem: &Problem) -> Vec<Candidate> {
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

    /// Tries the next candidate that waits.
    pub(super) fn pilot(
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

    /// The relative error to expect of the run to come, over all the outputs.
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
}
