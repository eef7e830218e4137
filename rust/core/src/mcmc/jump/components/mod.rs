//! A varying number of like components, under the user's own prior and likelihood.
//!
//! There is one log density for each k. A state is the shared coordinates, and then those of each component in turn.
//! Warm-up cools the likelihood in slowly, and learns the sites where components dwell. The sites then shape births,
//! and give each component steps of its own size.

mod jumps;
mod sites;
mod walks;

use std::sync::Arc;

use sites::Tuning;

use super::family::{Member, Move};
use super::{JumpModel, Sweep};
use crate::Result;
use crate::mcmc::Report;
use crate::random::Stream;
use crate::target::{Cost, DensityEvaluator, LogTerms};

const MOVES: &[&str] = &["birth", "death", "split", "merge", "replace", "walk", "trajectory", "own_moves"];
const BIRTH: usize = 0;
const DEATH: usize = 1;
const SPLIT: usize = 2;
const MERGE: usize = 3;
const REPLACE: usize = 4;
const WALK: usize = 5;
const TRAJECTORY: usize = 6;
const OWN: usize = 7;

/// The share of settling in which the likelihood is cooled in.
const COOLING: f64 = 0.7;

/// One coordinate of a component.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The median of its prior, and half the distance between the quartiles.
    pub centre: f64,
    pub scale: f64,
    /// Of the parameter on its own scale.
    pub lower: f64,
    pub upper: f64,
}

pub struct Components {
    /// By k, from `least`.
    pub members: Vec<Member>,
    /// For each member, the place among its density's coordinates of each number in a state.
    pub places: Vec<Vec<usize>>,
    pub least: usize,
    pub shared: usize,
    pub axes: Vec<Axis>,
    /// The axis by which draws put the components in order. None if the density depends on their order.
    pub order_by: Option<usize>,
    pub moves: Vec<Arc<dyn Move>>,
    pub has_built_in_jumps: bool,
    /// A member, and a position of finite density in its own coordinates.
    pub start: (usize, Vec<f64>),
}

#[derive(Clone)]
pub struct State {
    values: Vec<f64>,
    /// The prior includes that of k.
    terms: LogTerms,
}

pub struct Evaluators<'a> {
    model: &'a Components,
    /// Each is made when its k is first visited.
    made: Vec<Option<Box<dyn DensityEvaluator + 'a>>>,
    position: Vec<f64>,
}

/// One sweep's hold on everything.
struct Mover<'a, 'model, 'sweep> {
    model: &'model Components,
    state: &'a mut State,
    tuning: &'a mut Tuning,
    evaluators: &'a mut Evaluators<'model>,
    sweep: &'a mut Sweep<'sweep>,
    beta: f64,
}

impl<'a> Evaluators<'a> {
    /// Puts the values in the order of their density, and returns the index of its member.
    fn load(&mut self, values: &[f64]) -> usize {
        let member = self.model.count_in(values) - self.model.least;
        self.position.resize(values.len(), 0.0);
        self.model.places[member].iter().zip(values).for_each(|(&place, &value)| self.position[place] = value);
        member
    }

    fn evaluator(&mut self, member: usize) -> (&mut (dyn DensityEvaluator + 'a), &[f64]) {
        let evaluator = self.made[member].get_or_insert_with(|| self.model.members[member].density.evaluator());
        (&mut **evaluator, &self.position)
    }

    /// With `slopes`, it also finds the gradient at that inverse temperature.
    fn evaluate(&mut self, values: &[f64], slopes: Option<(f64, &mut [f64])>) -> Result<LogTerms> {
        if !values.iter().all(|value| value.is_finite()) {
            return Ok(LogTerms { prior: f64::NEG_INFINITY, likelihood: 0.0 });
        }
        let (member, model) = (self.load(values), self.model);
        let (evaluator, position) = self.evaluator(member);
        let terms = match slopes {
            None => evaluator.log_terms(position)?,
            Some((beta, slopes)) => {
                let mut gradient = vec![0.0; position.len()];
                let terms = evaluator.log_terms_and_gradient(position, beta, &mut gradient)?;
                slopes.iter_mut().zip(&model.places[member]).for_each(|(slope, &place)| *slope = gradient[place]);
                terms
            }
        };
        Ok(LogTerms { prior: terms.prior + model.members[member].log_prior, ..terms })
    }
}

impl Components {
    fn count_in(&self, values: &[f64]) -> usize {
        (values.len() - self.shared) / self.axes.len()
    }

    fn most(&self) -> usize {
        self.least + self.members.len() - 1
    }

    /// The sweeps between searches for a further component. Compiled models can afford many.
    fn scouting_gap(&self) -> usize {
        if self.evaluation_nanoseconds(self.least + self.members.len().min(4) - 1) < 10_000 { 8 } else { 25 }
    }

    fn evaluation_nanoseconds(&self, k: usize) -> usize {
        match self.members[k - self.least].density.cost() {
            Cost::Compiled { instructions } => 300 + instructions,
            _ => 10_000,
        }
    }

    fn span(&self, component: usize) -> std::ops::Range<usize> {
        let start = self.shared + component * self.axes.len();
        start..start + self.axes.len()
    }

    fn each<'a>(&self, values: &'a [f64]) -> std::slice::ChunksExact<'a, f64> {
        values[self.shared..].chunks_exact(self.axes.len())
    }

    fn values_at(&self, member: usize, position: &[f64]) -> Vec<f64> {
        self.places[member].iter().map(|&place| position[place]).collect()
    }

    fn with_components<'a>(&self, values: &[f64], components: impl IntoIterator<Item = &'a [f64]>) -> Vec<f64> {
        values[..self.shared].iter().copied().chain(components.into_iter().flatten().copied()).collect()
    }
}

impl Mover<'_, '_, '_> {
    fn count(&self) -> usize {
        self.model.count_in(&self.state.values)
    }

    /// How far the tempered log density at these terms is above the present one.
    fn gain(&self, terms: LogTerms) -> f64 {
        let gain = terms.prior - self.state.terms.prior + self.beta * (terms.likelihood - self.state.terms.likelihood);
        if terms.prior + terms.likelihood < f64::INFINITY { gain } else { f64::NAN }
    }

    fn decide(&mut self, kind: usize, values: Vec<f64>, log_ratio: f64) -> Result<bool> {
        if log_ratio.is_nan() || log_ratio == f64::NEG_INFINITY {
            return Ok(self.sweep.accept(kind, f64::NEG_INFINITY));
        }
        self.sweep.heart.beat()?;
        let terms = self.evaluators.evaluate(&values, None)?;
        let total = terms.prior + terms.likelihood;
        // Births reach far into the prior's tails, where overflow says nothing about the model.
        let is_plausible = terms.prior.is_nan() || terms.prior > self.state.terms.prior - 100.0;
        if (total.is_nan() || total == f64::INFINITY) && is_plausible && !self.sweep.is_tuning {
            self.tuning.nans += 1;
            if self.tuning.first_nan.is_empty() {
                let member = self.evaluators.load(&values);
                self.tuning.first_nan = [&[member as f64], &self.evaluators.position[..]].concat();
            }
        }
        let is_accepted = self.sweep.accept(kind, self.gain(terms) + log_ratio);
        if is_accepted {
            *self.state = State { values, terms };
        }
        Ok(is_accepted)
    }
}

impl JumpModel for Components {
    type State = State;
    type Tuning = Tuning;
    type Scratch<'a> = Evaluators<'a>;

    const MOVES: &'static [&'static str] = MOVES;
    const FEWEST_SWEEPS: usize = 10;

    fn scratch(&self) -> Evaluators<'_> {
        Evaluators { model: self, made: self.members.iter().map(|_| None).collect(), position: vec![] }
    }

    fn start(&self, evaluators: &mut Evaluators, _: &mut Stream) -> Result<State> {
        let values = self.values_at(self.start.0, &self.start.1);
        Ok(State { terms: evaluators.evaluate(&values, None)?, values })
    }

    fn sweep(
        &self,
        state: &mut State,
        tuning: &mut Tuning,
        evaluators: &mut Evaluators,
        sweep: &mut Sweep,
    ) -> Result<()> {
        let cooled = if sweep.is_tuning { tuning.age as f64 / (COOLING * self.settling_sweeps() as f64) } else { 1.0 };
        if tuning.age == 0 {
            tuning.begin(self, state);
        }
        let beta = sweep.beta * tuning.first_beta.powf((1.0 - cooled).max(0.0));
        let mut mover = Mover { model: evaluators.model, state, tuning, evaluators, sweep, beta };
        if self.has_built_in_jumps && self.members.len() > 1 {
            for _ in 0..3 {
                mover.birth_or_death()?;
            }
            mover.split_or_merge()?;
        }
        if mover.sweep.is_tuning && (0.5..1.2).contains(&cooled) && mover.tuning.age.is_multiple_of(self.scouting_gap())
        {
            mover.scout()?;
        }
        mover.own_moves()?;
        mover.replace()?;
        mover.walk()?;
        tuning.age += 1;
        if sweep.is_tuning && cooled >= 1.0 {
            tuning.observe(state, beta);
        }
        Ok(())
    }

    fn learn(&self, tuning: &mut Tuning) {
        tuning.learn(self);
    }

    fn count(&self, state: &State) -> usize {
        self.count_in(&state.values)
    }

    fn log_likelihood(&self, state: &State) -> f64 {
        state.terms.likelihood
    }

    fn nanoseconds(&self, state: &State) -> f64 {
        (self.evaluation_nanoseconds(self.count(state)) * (15 + self.count(state)) + 60_000 * self.moves.len()) as f64
    }

    fn settling_sweeps(&self) -> usize {
        1500 + 30 * self.most().min(100)
    }

    fn record(&self, state: &State, evaluators: &mut Evaluators, draw: &mut [f64]) -> Result<()> {
        let mut components: Vec<&[f64]> = self.each(&state.values).collect();
        if let Some(key) = self.order_by {
            let value = |component: &[f64]| self.axes[key].value(component[key]);
            components.sort_by(|a, b| value(a).total_cmp(&value(b)));
        }
        let member = evaluators.load(&self.with_components(&state.values, components));
        let (evaluator, position) = evaluators.evaluator(member);
        self.members[member].record(evaluator, position, draw)
    }

    fn report(&self, state: &State, tuning: &Tuning) -> Report {
        let mut evaluators = self.scratch();
        let position = [&[evaluators.load(&state.values) as f64], &evaluators.position[..]].concat();
        let counts = [("nans", tuning.nans as f64), ("sites", tuning.sites.blobs.len() as f64)];
        let counts = counts.into_iter().map(|(name, count)| (name, vec![count]));
        counts.chain([("first_nan", tuning.first_nan.clone()), ("position", position)]).collect()
    }
}

#[cfg(test)]
mod tests;
