//! The moves that add, remove or replace components.

use rand::seq::SliceRandom;

use super::{Axis, BIRTH, DEATH, MERGE, Mover, OWN, REPLACE, SPLIT};
use crate::Result;
use crate::mcmc::jump::{Near, jacobian};
use crate::models::variates::categorical;

impl Axis {
    /// The parameter on its own scale.
    pub(super) fn value(&self, x: f64) -> f64 {
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (false, false) => x,
            (true, false) => self.lower + x.exp(),
            (false, true) => self.upper - x.exp(),
            (true, true) => self.lower + (self.upper - self.lower) / (1.0 + (-x).exp()),
        }
    }

    /// The coordinate of a value, and the log of the value's slope there. They are NaN outside the bounds.
    fn coordinate(&self, value: f64) -> (f64, f64) {
        let (above, below) = ((value - self.lower).ln(), (self.upper - value).ln());
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (false, false) => (value, 0.0),
            (true, false) => (above, above),
            (false, true) => (below, below),
            (true, true) => (above - below, above + below - (self.upper - self.lower).ln()),
        }
    }
}

/// How one component becomes two. They share out its `amount`, such as a flux, and keep its weighted mean on the
/// other axes. The first lies below the second on the axis `key`.
struct Splitting<'a> {
    axes: &'a [Axis],
    amount: usize,
    key: usize,
}

impl Splitting<'_> {
    fn gaps(&self, axis: usize) -> Near {
        let scale = self.axes[axis].scale;
        Near::new(8.0 * scale, scale * if axis == self.key { 1e-4 } else { 0.03 })
    }

    /// The Jacobian of a split over the density of its gaps.
    fn log_stretch(&self, whole: &[f64], [low, high]: [&[f64]; 2]) -> f64 {
        let axis = &self.axes[self.amount];
        let log_slope = |part: &[f64]| axis.coordinate(axis.value(part[self.amount])).1;
        let stretch = axis.value(whole[self.amount]).abs().ln() + log_slope(whole) - log_slope(low) - log_slope(high);
        let log_density = |other: usize| {
            let signs = if other == self.key { 1.0 } else { 2.0 };
            (self.gaps(other).density((high[other] - low[other]).abs()) / signs).ln()
        };
        let is_in_reach = |other: usize| (high[other] - low[other]).abs() < 8.0 * self.axes[other].scale;
        let mut others = (0..self.axes.len()).filter(|&other| other != self.amount);
        let log_gaps: f64 = others.clone().map(log_density).sum();
        if others.all(is_in_reach) { jacobian(stretch) - log_gaps } else { f64::NAN }
    }
}

impl Mover<'_, '_, '_> {
    /// A birth picks one of k + 1 places in the list, and a death one of k + 1 components, so those chances cancel.
    pub(super) fn birth_or_death(&mut self) -> Result<()> {
        let (model, k, mut values) = (self.model, self.count(), self.state.values.clone());
        if self.sweep.coin() {
            if k < model.most() {
                let (born, place) = (self.tuning.draw_birth(&model.axes, self.sweep), self.sweep.index(k + 1));
                let (log_ratio, at) = (-self.tuning.log_birth(&model.axes, &born), model.span(place).start);
                values.splice(at..at, born);
                self.decide(BIRTH, values, log_ratio)?;
            }
        } else if k > model.least {
            let dead: Vec<f64> = values.drain(model.span(self.sweep.index(k))).collect();
            self.decide(DEATH, values, self.tuning.log_birth(&model.axes, &dead))?;
        }
        Ok(())
    }

    /// For warm-up alone, since it is not reversible: a newborn climbs before it is judged.
    ///
    /// It first fades until it does no harm. Then any place where the data call for a component is uphill, even if it
    /// is far too narrow for a birth to hit on every axis at once.
    pub(super) fn scout(&mut self) -> Result<()> {
        let (model, k, mut values) = (self.model, self.count(), self.state.values.clone());
        let is_added = k < model.most() && self.model.has_built_in_jumps;
        if is_added {
            values.extend(model.axes.iter().map(|axis| axis.draw(self.sweep)));
        } else if k == 0 {
            return Ok(());
        }
        let span = model.span(if is_added { k } else { self.sweep.index(k) });
        values[span.clone()].iter_mut().zip(&model.axes).for_each(|(x, axis)| *x = axis.draw(self.sweep));
        let (tries, mut best) = (100 * model.axes.len(), f64::NEG_INFINITY);
        for turn in 0..tries {
            let (axis, place) = (&model.axes[turn % span.len()], span.start + turn % span.len());
            let is_leap = 3 * turn < 2 * tries;
            let new = if is_leap { axis.draw(self.sweep) } else { values[place] + axis.step(self.sweep) };
            let old = std::mem::replace(&mut values[place], new);
            self.sweep.heart.beat()?;
            let terms = self.evaluators.evaluate(&values, None)?;
            if self.gain(terms) > best {
                best = self.gain(terms);
            } else {
                values[place] = old;
            }
        }
        let log_ratio = if is_added { -self.tuning.log_birth(&model.axes, &values[span]) } else { 0.0 };
        self.decide(REPLACE, values, log_ratio).map(drop)
    }

    /// A death and a birth at once, which crosses between modes where k cannot fall.
    pub(super) fn replace(&mut self) -> Result<()> {
        let (model, k, mut values) = (self.model, self.count(), self.state.values.clone());
        if k > 0 {
            let (born, span) = (self.tuning.draw_birth(&model.axes, self.sweep), model.span(self.sweep.index(k)));
            let [there, back] = [&born, &values[span.clone()]].map(|part| self.tuning.log_birth(&model.axes, part));
            values[span].copy_from_slice(&born);
            self.decide(REPLACE, values, back - there)?;
        }
        Ok(())
    }

    /// A split picks one of k components, and the merge one of k pairs of neighbours, so those chances cancel. The
    /// density of a set is k! times that of a list. Nothing says which axis is an amount, so warm-up finds out.
    pub(super) fn split_or_merge(&mut self) -> Result<()> {
        let (model, k, width) = (self.model, self.count(), self.model.axes.len());
        let is_split = self.sweep.coin();
        let is_possible = if is_split { 0 < k && k < model.most() } else { k > model.least.max(1) };
        if model.order_by.is_none() || width < 2 || !is_possible {
            return Ok(());
        }
        let roots: Vec<f64> = self.tuning.splits.iter().map(|count| count.sqrt()).collect();
        let pair = categorical(self.sweep.random, &roots);
        let splitting @ Splitting { amount, key, .. } =
            Splitting { axes: &model.axes, amount: pair / width, key: pair % width };
        let (axis, present) = (&model.axes[amount], self.state.values.clone());
        let mut parts: Vec<&[f64]> = model.each(&present).collect();
        parts.sort_by(|a, b| a[key].total_cmp(&b[key]));
        let place = self.sweep.index(if is_split { k } else { k - 1 });

        let is_accepted = if is_split {
            let (whole, share) = (parts.remove(place), self.sweep.uniform());
            let (mut low, mut high) = (whole.to_vec(), whole.to_vec());
            for other in (0..width).filter(|&other| other != amount) {
                let sign = if other == key || self.sweep.coin() { 1.0 } else { -1.0 };
                let gap = sign * splitting.gaps(other).draw(self.sweep);
                (low[other], high[other]) = (whole[other] - (1.0 - share) * gap, whole[other] + share * gap);
            }
            low[amount] = axis.coordinate(share * axis.value(whole[amount])).0;
            high[amount] = axis.coordinate((1.0 - share) * axis.value(whole[amount])).0;
            let is_parted = parts.iter().any(|other| (low[key]..=high[key]).contains(&other[key]));
            let log_ratio = ((k + 1) as f64).ln() + splitting.log_stretch(whole, [&low, &high]);
            parts.extend([&low[..], &high[..]]);
            self.decide(SPLIT, model.with_components(&present, parts), if is_parted { f64::NAN } else { log_ratio })?
        } else {
            let (high, low) = (parts.remove(place + 1), parts.remove(place));
            let total = axis.value(low[amount]) + axis.value(high[amount]);
            let share = axis.value(low[amount]) / total;
            let mut whole: Vec<f64> = low.iter().zip(high).map(|(low, high)| high + share * (low - high)).collect();
            whole[amount] = axis.coordinate(total).0;
            let log_ratio = -(k as f64).ln() - splitting.log_stretch(&whole, [low, high]);
            parts.push(&whole);
            let has_one_sign = (0.0..1.0).contains(&share);
            self.decide(MERGE, model.with_components(&present, parts), if has_one_sign { log_ratio } else { f64::NAN })?
        };
        if is_accepted && self.sweep.is_tuning {
            self.tuning.splits[pair] += 1.0;
        }
        Ok(())
    }

    pub(super) fn own_moves(&mut self) -> Result<()> {
        let model = self.model;
        for own in &model.moves {
            // The user's ratios are for a list, so the list must be in no particular order.
            if model.order_by.is_some() {
                let mut parts: Vec<&[f64]> = model.each(&self.state.values).collect();
                parts.shuffle(self.sweep.random);
                self.state.values = model.with_components(&self.state.values, parts);
            }
            let member = self.evaluators.load(&self.state.values);
            self.sweep.heart.beat()?;
            if let Some(proposed) = own.propose(member, &self.evaluators.position, self.sweep.random)? {
                self.decide(OWN, model.values_at(proposed.member, &proposed.position), proposed.log_ratio)?;
            }
        }
        Ok(())
    }
}
