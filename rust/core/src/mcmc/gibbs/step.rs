//! The steps of which a Gibbs sweep is made. Each reads the state, which is the input of every program, and changes
//! some of it.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::draw::{Family, draw_normal, element};
use super::sites::Sites;
use super::stepper::Stepper;
use crate::exec::Memory;
use crate::mcmc::{Heart, Method, Proposal, Transition};
use crate::models::normal::canonical_normal;
use crate::models::variates::accepts;
use crate::random::Stream;
use crate::target::{DensityEvaluator, LogTerms};
use crate::{Result, refuse};

/// What a call to interpreted code is reckoned to cost, in vector operations.
const CALL: usize = 20_000;

pub struct Step {
    /// What messages call the parameter.
    name: String,
    /// The elements of the state that it changes.
    places: Vec<usize>,
    is_one_stretch: bool,
    pub kind: Kind,
}

/// Programs and densities go by their numbers in the plan.
pub enum Kind {
    /// The outputs are pairs of arrays: the element that each number is added to, or -1 for none, and the numbers.
    Tally {
        program: usize,
    },
    Draw {
        program: usize,
        family: Family,
    },
    /// A normal whose log density has these outputs: its gradient, its Hessian times the inputs from `direction` on,
    /// and the lower and upper limits.
    Quadratic {
        program: usize,
        direction: usize,
    },
    /// The outputs of `limits` are lower and upper limits, of which `elements` are those of the places.
    Sites {
        program: usize,
        limits: usize,
        elements: Vec<usize>,
        search: Search,
    },
    /// The places are unconstrained coordinates, and `slopes` are theirs among the elements of the density's gradient.
    /// What the density records goes to `values`.
    Kernel {
        density: usize,
        method: Arc<dyn Method>,
        slopes: Vec<usize>,
        values: Vec<usize>,
    },
    /// Of the whole state. A Hastings term of +∞ marks an exact draw.
    Proposal(Arc<dyn Proposal>),
}

#[derive(Clone, Copy)]
pub enum Search {
    Enumeration(usize),
    Slice { is_whole: bool },
}

/// What one chain has learnt of one step.
#[derive(Default)]
pub struct Tuning {
    widths: Vec<f64>,
    pub stepper: Option<Stepper>,
}

/// One chain's scratch space. The first evaluator is that of the joint density.
pub struct Workshop<'a> {
    pub memories: Vec<Memory<'a>>,
    pub evaluators: Vec<Box<dyn DensityEvaluator + 'a>>,
    /// Of one run of each program, and of one evaluation of each density.
    pub costs: &'a [Vec<usize>; 2],
    pub heart: &'a Heart<'a>,
    pub buffer: Vec<f64>,
    /// The vector operations so far, roughly.
    pub work: usize,
}

impl<'a> Workshop<'a> {
    fn load(&mut self, program: usize, state: &[f64]) -> &mut Memory<'a> {
        self.work += self.costs[0][program] + state.len() / 8;
        self.memories[program].inputs_mut().copy_from_slice(state);
        &mut self.memories[program]
    }

    pub fn log_density(&mut self, state: &[f64]) -> Result<f64> {
        self.evaluators[0].log_terms(state).map(|terms| terms.prior + terms.likelihood)
    }
}

impl Step {
    pub fn new(name: String, places: Vec<usize>, kind: Kind) -> Self {
        let is_one_stretch = !places.is_empty() && places.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        Self { name, places, is_one_stretch, kind }
    }

    pub fn tuning(&self, state: &[f64], warm_up: usize) -> Tuning {
        match &self.kind {
            Kind::Sites { .. } => Tuning { widths: vec![2.0; self.places.len()], stepper: None },
            Kind::Kernel { method, .. } => {
                let position = self.places.iter().map(|&place| state[place]).collect();
                Tuning { widths: vec![], stepper: Some(Stepper::new(&**method, position, Some(warm_up))) }
            }
            _ => Tuning::default(),
        }
    }

    /// Whether it can move from an impossible state to a possible one.
    pub fn can_mend(&self) -> bool {
        matches!(self.kind, Kind::Sites { .. } | Kind::Draw { family: Family::Categorical, .. })
    }

    /// `learning` is the rate at which slices adapt.
    pub fn take(
        &self,
        state: &mut [f64],
        (tuning, learning): (&mut Tuning, f64),
        shop: &mut Workshop,
        random: &mut Stream,
    ) -> Result<Transition> {
        let places = &self.places[..];
        shop.heart.beat()?;
        shop.work += 10 * places.len();
        match self.kind {
            Kind::Tally { program } => tally(shop.load(program, state), &mut state[places[0]..][..places.len()]),
            Kind::Draw { program, family } => {
                shop.load(program, state).run();
                if self.is_one_stretch {
                    let values = &mut state[places[0]..][..places.len()];
                    family.draw(&shop.memories[program], values, random);
                    self.check(values)?;
                } else {
                    shop.buffer.clear();
                    shop.buffer.extend(places.iter().map(|&place| state[place]));
                    family.draw(&shop.memories[program], &mut shop.buffer, random);
                    self.store(&shop.buffer, state)?;
                }
            }
            Kind::Quadratic { program, direction } => {
                shop.work += places.len() * (shop.costs[0][program] + places.len().pow(2) / 8);
                let heart = shop.heart;
                let values = self.quadratic(shop.load(program, state), direction, heart, random)?;
                self.store(&values, state)?;
            }
            Kind::Sites { program, limits, ref elements, search } => {
                let ends = shop.load(limits, state);
                ends.run();
                let limits: Vec<_> = elements.iter().map(|&i| [0, 1].map(|end| element(ends.output(end), i))).collect();
                let heart = shop.heart;
                let mut sites = Sites { memory: shop.load(program, state), places, limits: &limits, heart };
                let runs = match search {
                    Search::Enumeration(count) => sites.enumerate(count, state, random).map(|()| count)?,
                    Search::Slice { is_whole } => {
                        sites.slice(is_whole, (&mut tuning.widths, learning), state, random)?
                    }
                };
                shop.work += runs * (shop.costs[0][program] + 10 * places.len());
            }
            Kind::Kernel { density, ref slopes, ref values, .. } => {
                let (stepper, evaluator) =
                    (tuning.stepper.as_mut().expect("made with the step"), &mut shop.evaluators[density]);
                shop.work += 30 * shop.costs[1][density];
                shop.buffer.resize(state.len(), 0.0);
                stepper.position().iter_mut().zip(places).for_each(|(x, &place)| *x = state[place]);
                let part = Part { whole: &mut **evaluator, state, gradient: &mut shop.buffer, places, slopes };
                let transition = stepper.step(Box::new(part), shop.heart, random)?;
                places.iter().zip(stepper.position()).for_each(|(&place, x)| state[place] = *x);
                if !values.is_empty() {
                    evaluator.record(state, &mut shop.buffer[..values.len()])?;
                    values.iter().zip(&shop.buffer).for_each(|(&place, &value)| state[place] = value);
                }
                return Ok(transition);
            }
            Kind::Proposal(ref proposal) => {
                let mut proposed = state.to_vec();
                let mut log_ratio = proposal.propose(state, &mut proposed, random)?;
                if log_ratio.is_finite() {
                    log_ratio += shop.log_density(&proposed)? - shop.log_density(state)?;
                }
                if accepts(random, log_ratio) {
                    state.copy_from_slice(&proposed);
                }
                shop.work += CALL;
                return Ok(Transition::proposal(if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() }));
            }
        }
        Ok(Transition::proposal(1.0))
    }

    fn store(&self, values: &[f64], state: &mut [f64]) -> Result<()> {
        self.places.iter().zip(values).for_each(|(&place, &value)| state[place] = value);
        self.check(values)
    }

    fn check(&self, values: &[f64]) -> Result<()> {
        let mut is_finite = true;
        for value in values {
            is_finite &= value.abs() < f64::INFINITY;
        }
        if !is_finite {
            refuse!(
                "The conditional of {} is not a proper distribution at a point that a chain reached. Check that its \
                 arguments are in range, and use a proper prior for whatever the data may not determine.",
                self.name
            );
        }
        Ok(())
    }

    fn quadratic(&self, memory: &mut Memory, direction: usize, heart: &Heart, random: &mut Stream) -> Result<Vec<f64>> {
        let count = self.places.len();
        let mut precision = DMatrix::zeros(count, count);
        for (index, mut column) in precision.column_iter_mut().enumerate() {
            heart.beat()?;
            memory.inputs_mut()[direction + index] = 1.0;
            memory.run();
            memory.inputs_mut()[direction + index] = 0.0;
            column.iter_mut().zip(memory.output(1)).for_each(|(to, curvature)| *to = -curvature);
        }
        let mut values: Vec<f64> = self.places.iter().map(|&place| memory.inputs_mut()[place]).collect();
        let (gradient, limits) = (DVector::from_column_slice(memory.output(0)), [memory.output(2), memory.output(3)]);
        let Some(precision) = precision.cholesky() else { return Ok(vec![f64::NAN; count]) };
        if limits.iter().all(|ends| ends.iter().all(|end| end.is_infinite())) {
            values.iter_mut().zip(&canonical_normal(&precision, gradient, random)).for_each(|(x, step)| *x += step);
            return Ok(values);
        }
        let Some(covariance) = precision.inverse().cholesky() else { return Ok(vec![f64::NAN; count]) };
        let mean = precision.solve(&gradient) + DVector::from_column_slice(&values);
        draw_normal(mean.as_slice(), &covariance.unpack(), limits, &mut values, random);
        Ok(values)
    }
}

/// The totals are the pairs' stretches of equal length, one after another.
fn tally(memory: &mut Memory, totals: &mut [f64]) {
    memory.run();
    totals.fill(0.0);
    for (pair, totals) in totals.chunks_exact_mut(totals.len() / (memory.output_count() / 2)).enumerate() {
        let numbers = memory.output(2 * pair + 1);
        for (index, &owner) in memory.output(2 * pair).iter().enumerate() {
            if let Some(total) = totals.get_mut(owner as i32 as usize) {
                *total += element(numbers, index);
            }
        }
    }
}

/// A density of the whole state, as one of the coordinates at `places`.
struct Part<'a> {
    whole: &'a mut dyn DensityEvaluator,
    state: &'a mut [f64],
    gradient: &'a mut [f64],
    places: &'a [usize],
    slopes: &'a [usize],
}

impl Part<'_> {
    fn move_to(&mut self, position: &[f64]) {
        self.places.iter().zip(position).for_each(|(&place, &x)| self.state[place] = x);
    }
}

impl DensityEvaluator for Part<'_> {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        self.move_to(position);
        self.whole.log_terms(self.state)
    }

    fn log_terms_and_gradient(&mut self, position: &[f64], beta: f64, gradient: &mut [f64]) -> Result<LogTerms> {
        self.move_to(position);
        let terms = self.whole.log_terms_and_gradient(self.state, beta, self.gradient)?;
        gradient.iter_mut().zip(self.slopes).for_each(|(slope, &index)| *slope = self.gradient[index]);
        Ok(terms)
    }

    fn record(&mut self, position: &[f64], draw: &mut [f64]) -> Result<()> {
        self.move_to(position);
        self.whole.record(self.state, draw)
    }
}
