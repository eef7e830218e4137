//! The moves that keep k.
//!
//! Each component draws a site to which it may belong, and takes that site's shape for its steps. The draw is an
//! auxiliary variable, so its chance at the new place over that at the old joins the odds.

use std::ops::Range;

use super::{Axis, Mover, State, TRAJECTORY, WALK};
use crate::Result;
use crate::mcmc::jump::Sweep;
use crate::mcmc::jump::blobs::Blob;
use crate::mcmc::vector::{dot, fill_normal};
use crate::models::variates::exponential;

const MOST_STEPS: f64 = 12.0;

/// Coordinates that move together: those of a component, with its site and the log chance of that, or the shared.
type Block = (Range<usize>, Option<(usize, f64)>);

impl Axis {
    /// A symmetric step, of any size below the prior's.
    pub(super) fn step(&self, sweep: &mut Sweep) -> f64 {
        3.0 * self.scale * (-4.0 * exponential(sweep.random)).exp() * sweep.normal()
    }
}

impl Mover<'_, '_, '_> {
    pub(super) fn walk(&mut self) -> Result<()> {
        let (model, k) = (self.model, self.count());
        let has_learnt = self.tuning.shared.is_some() || !self.tuning.sites.blobs.is_empty();
        if !has_learnt {
            (0..model.shared).try_for_each(|axis| self.nudge_shared(axis))?;
            return (0..2 * k).try_for_each(|turn| self.nudge(turn % k));
        }
        if model.members[k - model.least].density.has_gradient() {
            self.trajectory()?;
        } else {
            for _ in 0..2 {
                (0..k).try_for_each(|component| self.block(component).map_or(Ok(()), |block| self.step(&block)))?;
            }
            for _ in 0..model.shared * usize::from(self.tuning.shared.is_some()) {
                self.step(&(0..model.shared, None))?;
            }
        }
        if model.shared > 0 {
            let axis = self.sweep.index(model.shared);
            self.nudge_shared(axis)?;
        }
        for _ in 0..k.div_ceil(3) {
            let component = self.sweep.index(k);
            self.nudge(component)?;
        }
        Ok(())
    }

    /// A step along one axis, which needs nothing from warm-up.
    fn nudge(&mut self, component: usize) -> Result<()> {
        let (axis, mut values) = (self.sweep.index(self.model.axes.len()), self.state.values.clone());
        values[self.model.span(component).start + axis] += self.model.axes[axis].step(self.sweep);
        self.decide(WALK, values, 0.0).map(drop)
    }

    fn nudge_shared(&mut self, axis: usize) -> Result<()> {
        let (mut values, jitter) = (self.state.values.clone(), self.sweep.normal().exp());
        values[axis] += self.tuning.steps[axis].current() * jitter * self.sweep.normal();
        let is_accepted = self.decide(WALK, values, 0.0)?;
        if self.sweep.is_tuning {
            let step = &mut self.tuning.steps[axis];
            step.learn(f64::from(is_accepted));
            // The scale shrinks as the likelihood cools in, so the gain must not die away.
            if self.tuning.age.is_multiple_of(100) {
                step.restart(step.settled());
            }
        }
        Ok(())
    }

    fn block(&mut self, component: usize) -> Option<Block> {
        let span = self.model.span(component);
        let site = self.tuning.draw_site(&self.model.axes, &self.state.values[span.clone()], self.sweep.random)?;
        Some((span, Some(site)))
    }

    fn shape(&self, (_, site): &Block) -> &Blob {
        site.map(|(site, _)| &self.tuning.sites.blobs[site])
            .or(self.tuning.shared.as_ref())
            .expect("it has been learnt")
    }

    fn log_ratio(&self, (span, site): &Block, values: &[f64]) -> f64 {
        site.map_or(0.0, |(site, before)| {
            self.tuning.log_memberships(&self.model.axes, &values[span.clone()])[site] - before
        })
    }

    /// A random walk in the shape of the block.
    fn step(&mut self, block: &Block) -> Result<()> {
        let (mut values, mut noise) = (self.state.values.clone(), vec![0.0; block.0.len()]);
        fill_normal(&mut noise, self.sweep.random);
        let size = 2.6 / (noise.len() as f64).sqrt() * 0.2f64.powf(self.sweep.uniform().powi(2));
        self.shape(block).displace(&mut values[block.0.clone()], size, &noise);
        let log_ratio = self.log_ratio(block, &values);
        self.decide(WALK, values, log_ratio).map(drop)
    }

    /// Hamiltonian Monte Carlo on the shared coordinates and on every component that has a site.
    fn trajectory(&mut self) -> Result<()> {
        let shared = self.tuning.shared.as_ref().map(|_| (0..self.model.shared, None));
        let blocks: Vec<Block> =
            (0..self.count()).filter_map(|component| self.block(component)).chain(shared).collect();
        if blocks.is_empty() {
            return Ok(());
        }
        let mut values = self.state.values.clone();
        let (mut momentum, mut slopes) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        blocks.iter().for_each(|(span, _)| fill_normal(&mut momentum[span.clone()], self.sweep.random));
        let (kinetic, tuned) = (0.5 * dot(&momentum, &momentum), self.tuning.steps[self.model.shared].settled());
        let size = tuned * (0.4 + 0.9 * self.sweep.uniform());
        let steps = (2.0 / tuned).min(MOST_STEPS).ceil() as usize;

        let mut terms = self.state.terms;
        for step in 0..=steps {
            self.sweep.heart.beat()?;
            terms = self.evaluators.evaluate(&values, Some((self.beta, &mut slopes)))?;
            if self.gain(terms).is_nan() || self.gain(terms) < -1000.0 - kinetic {
                terms.prior = f64::NEG_INFINITY;
                break;
            }
            let kick = if step == 0 || step == steps { 0.5 * size } else { size };
            for block @ (span, _) in &blocks {
                self.shape(block).push(&mut momentum[span.clone()], kick, &slopes[span.clone()]);
                if step < steps {
                    self.shape(block).displace(&mut values[span.clone()], size, &momentum[span.clone()]);
                }
            }
        }
        let log_odds = self.gain(terms) + kinetic - 0.5 * dot(&momentum, &momentum);
        if self.sweep.is_tuning {
            self.tuning.steps[self.model.shared].learn(if log_odds >= 0.0 { 1.0 } else { log_odds.exp().max(0.0) });
        }
        let log_ratio: f64 = blocks.iter().map(|block| self.log_ratio(block, &values)).sum();
        if self.sweep.accept(TRAJECTORY, log_odds + log_ratio) {
            *self.state = State { values, terms };
        }
        Ok(())
    }
}
