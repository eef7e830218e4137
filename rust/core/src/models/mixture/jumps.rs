//! The moves that change the number of components, and those that stand in for Gibbs steps at other temperatures.
//!
//! Components carry no order here, so the density of a set of k is k! times that of a list.

use libm::lgamma;

use super::{Component, Mixture, State};
use crate::mcmc::jump::{Sweep, jacobian};
use crate::models::variates::gamma;

pub const MOVES: &[&str] = &["split", "merge", "birth", "death", "regroup"];
const SPLIT: usize = 0;
const MERGE: usize = 1;
const BIRTH: usize = 2;
const DEATH: usize = 3;
const REGROUP: usize = 4;

pub const LOG_ROOT_TAU: f64 = 0.918_938_533_204_672_7;

/// The components to remove, the factor on the weights of the rest, and the components to add.
type Change<'a> = (&'a [usize], f64, &'a [Component]);

/// One component, and two that have its weight, mean and variance between them.
struct Division {
    whole: Component,
    parts: [Component; 2],
    /// The first part's share of the weight, how far the means lie apart, and its share of the variance that is left.
    shares: [f64; 3],
}

impl Division {
    fn split(whole: Component, sweep: &mut Sweep) -> Self {
        // The middle one of three uniforms is beta(2, 2).
        let mut middle = || {
            let (a, b, c) = (sweep.uniform(), sweep.uniform(), sweep.uniform());
            a.max(b).min(a.min(b).max(c))
        };
        let shares @ [weight, apart, variance] = [middle(), middle(), sweep.uniform()];
        let part = |weight: f64, variance: f64, side: f64| Component {
            weight: whole.weight * weight,
            mean: whole.mean + side * apart * ((1.0 - weight) / (weight * whole.precision)).sqrt(),
            precision: whole.precision * weight / (variance * (1.0 - apart * apart)),
        };
        Self { whole, parts: [part(weight, variance, -1.0), part(1.0 - weight, 1.0 - variance, 1.0)], shares }
    }

    fn merge(parts @ [low, high]: [Component; 2]) -> Self {
        let (weight, gap) = (low.weight + high.weight, high.mean - low.mean);
        let (first, second) = (low.weight / weight, high.weight / weight);
        let (within, between) = (first / low.precision + second / high.precision, first * second * gap * gap);
        let whole = Component { weight, mean: low.mean + second * gap, precision: 1.0 / (within + between) };
        Self { whole, parts, shares: [first, (between * whole.precision).sqrt(), first / low.precision / within] }
    }

    /// Whether the mean of another component lies between the parts, so that no merge could undo the split.
    fn parts_around(&self, components: &[Component], ignored: &[usize]) -> bool {
        let between = self.parts[0].mean..=self.parts[1].mean;
        components.iter().enumerate().any(|(place, other)| between.contains(&other.mean) && !ignored.contains(&place))
    }

    /// The Jacobian of the split, over the density of its three shares.
    fn log_stretch(&self) -> f64 {
        let Self { whole, parts: [low, high], shares: [weight, apart, variance] } = self;
        let stretch = whole.weight * (high.mean - low.mean) * low.precision * high.precision
            / (whole.precision * apart * (1.0 - apart * apart) * variance * (1.0 - variance));
        jacobian(stretch.ln()) - (36.0 * weight * (1.0 - weight) * apart * (1.0 - apart)).ln()
    }
}

/// The component with the next greater mean.
fn next_above(components: &[Component], place: usize) -> Option<usize> {
    let above = (0..components.len()).filter(|&other| components[other].mean > components[place].mean);
    above.min_by(|&a, &b| components[a].mean.total_cmp(&components[b].mean))
}

impl Mixture {
    /// The prior density of a component, with its factor of the Dirichlet density.
    fn log_prior(&self, Component { weight, mean, precision }: Component, spread: f64) -> f64 {
        if precision > self.most_precision {
            return f64::NEG_INFINITY;
        }
        let shape = self.prior.precision_shape;
        (self.prior.concentration - 1.0) * weight.ln() - 0.5 * mean * mean - spread * precision
            + (shape - 1.0) * (spread * precision).ln()
    }

    /// What the normalising constants of the priors gain as a list of k components grows by one.
    fn log_growth(&self, k: usize) -> f64 {
        let concentration = self.prior.concentration;
        if concentration == 1.0 {
            return (k as f64).ln();
        }
        lgamma((k + 1) as f64 * concentration) - lgamma(k as f64 * concentration) - lgamma(concentration)
    }

    /// The odds of the parts against the whole, less the likelihood and all that depends on k alone.
    fn log_odds(&self, division: &Division, spread: f64) -> f64 {
        let [low, high] = division.parts.map(|part| self.log_prior(part, spread));
        low + high - self.log_prior(division.whole, spread) + division.log_stretch()
    }

    /// Decides a change whose odds, but for the likelihood, are these.
    fn decide(&self, state: &mut State, kind: usize, change: Change, log_odds: f64, sweep: &mut Sweep) {
        let (State { components, fit, .. }, (removed, scale, added)) = (state, change);
        if !log_odds.is_finite() {
            sweep.accept(kind, f64::NEG_INFINITY);
            return;
        }
        let log_likelihood = fit.propose(&self.data, components, removed, scale, added);
        if sweep.accept(kind, log_odds + sweep.beta * (log_likelihood - fit.log_likelihood)) {
            fit.accept(components, log_likelihood);
        }
    }

    /// Picks a component that has a neighbour above it, and that neighbour.
    fn neighbours(components: &[Component], sweep: &mut Sweep) -> Option<[usize; 2]> {
        let highest = (0..components.len()).max_by(|&a, &b| components[a].mean.total_cmp(&components[b].mean))?;
        let low = sweep.index(components.len() - 1);
        let low = low + usize::from(low >= highest);
        Some([low, next_above(components, low)?])
    }

    /// A split picks one of k components, and the merge that undoes it one of k pairs, so those chances cancel.
    pub(super) fn split_or_merge(&self, state: &mut State, sweep: &mut Sweep) {
        let (components, spread, k) = (&state.components, state.spread, state.components.len());
        let constants = |k: usize| {
            self.log_growth(k) + ((k + 1) as f64 * spread).ln() - LOG_ROOT_TAU - lgamma(self.prior.precision_shape)
        };
        if sweep.coin() {
            if k < self.prior.counts.1 {
                let place = sweep.index(k);
                let division = Division::split(components[place], sweep);
                let is_parted = division.parts_around(components, &[place]);
                let log_odds = if is_parted { f64::NAN } else { constants(k) + self.log_odds(&division, spread) };
                self.decide(state, SPLIT, (&[place], 1.0, &division.parts), log_odds, sweep);
            }
        } else if k > self.prior.counts.0
            && let Some(pair) = Self::neighbours(components, sweep)
        {
            let division = Division::merge(pair.map(|place| components[place]));
            let log_odds = -constants(k - 1) - self.log_odds(&division, spread);
            self.decide(state, MERGE, (&pair, 1.0, &[division.whole]), log_odds, sweep);
        }
    }

    /// With k fixed, merges two components and splits a third. That frees a chain that has put two on one cluster.
    pub(super) fn regroup(&self, state: &mut State, sweep: &mut Sweep) {
        let (components, k) = (&state.components, state.components.len());
        if k < 3 || sweep.index(4) > 0 {
            return;
        }
        let (Some(pair), third) = (Self::neighbours(components, sweep), sweep.index(k)) else { return };
        if !pair.contains(&third) {
            let merged = Division::merge(pair.map(|place| components[place]));
            let split = Division::split(components[third], sweep);
            let (removed, [low, high]) = ([pair[0], pair[1], third], split.parts);
            if !split.parts_around(components, &removed) && !split.parts_around(&[merged.whole], &[]) {
                let log_odds = self.log_odds(&split, state.spread) - self.log_odds(&merged, state.spread);
                self.decide(state, REGROUP, (&removed, 1.0, &[merged.whole, low, high]), log_odds, sweep);
            }
        }
    }

    /// A newborn's mean and precision come from their priors. Its weight is beta(1, m), with m either k, as under the
    /// prior, or the number of data, which is as much as a component that fits none of them can have.
    pub(super) fn birth_or_death(&self, state: &mut State, sweep: &mut Sweep) {
        let (k, concentration, rows) = (state.components.len(), self.prior.concentration, self.data.count as f64);
        let log_odds = |k: usize, weight: f64| {
            let (log_rest, k_real) = ((-weight).ln_1p(), k as f64);
            let proposal = |m: f64| 0.5 * m * ((m - 1.0) * log_rest).exp();
            self.log_growth(k) + (concentration - 1.0) * (weight.ln() + k_real * log_rest)
                - (proposal(k_real) + proposal(k_real + rows)).ln()
                + jacobian((k_real - 1.0) * log_rest)
        };
        if sweep.coin() {
            if k < self.prior.counts.1 {
                let m = k as f64 + if sweep.coin() { rows } else { 0.0 };
                let weight = -(sweep.uniform().ln() / m).exp_m1();
                let precision = gamma(sweep.random, self.prior.precision_shape) / state.spread;
                let born = Component { weight, mean: sweep.normal(), precision };
                let log_odds = if precision > self.most_precision { f64::NAN } else { log_odds(k, weight) };
                self.decide(state, BIRTH, (&[], 1.0 - weight, &[born]), log_odds, sweep);
            }
        } else if k > self.prior.counts.0 {
            let place = sweep.index(k);
            let weight = state.components[place].weight;
            self.decide(state, DEATH, (&[place], 1.0 / (1.0 - weight), &[]), -log_odds(k - 1, weight), sweep);
        }
    }

    /// A random walk of one component, on a scale that is itself random.
    pub(super) fn nudge(&self, state: &mut State, sweep: &mut Sweep) {
        let (k, concentration) = (state.components.len(), self.prior.concentration);
        let place = sweep.index(k);
        let size = (1.0 + sweep.beta * self.data.count as f64).powf(-0.5 * sweep.uniform());
        let (old, widening) = (state.components[place], (size * sweep.normal()).exp());
        let growth = (size * sweep.normal()).exp();
        let scale = 1.0 / (1.0 + old.weight * (growth - 1.0));
        let precision = old.precision / (widening * widening);
        // The geometric mean of the old and new widths is the same from either end.
        let width = if sweep.index(4) == 0 { 1.0 } else { (widening / old.precision).sqrt() };
        let new = Component {
            weight: old.weight * growth * scale,
            mean: old.mean + size * width * sweep.normal(),
            precision,
        };
        let log_odds = self.log_prior(new, state.spread) - self.log_prior(old, state.spread)
            + (concentration * (k - 1) as f64) * scale.ln()
            + (new.weight / old.weight * new.precision / old.precision).ln();
        self.decide(state, REGROUP, (&[place], scale, &[new]), log_odds, sweep);
    }
}
