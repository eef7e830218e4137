//! The top of a mode and the shape around it, found by climbing without gradients.

use crate::Result;
use crate::mcmc::free::Frame;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::add_scaled;

/// A climb that has not ended by now is following a ridge, or the neck of a funnel.
const MOST_ROUNDS: usize = 16;
const MOST_DOUBLINGS: usize = 30;

#[derive(Clone)]
pub struct Peak {
    pub top: Point,
    /// Of unit curvature at the top.
    pub frame: Frame,
}

impl Peak {
    fn level(&self) -> f64 {
        self.top.terms.prior + self.top.terms.likelihood
    }

    /// By Laplace's approximation, up to a constant that all peaks share.
    pub fn log_mass(&self) -> f64 {
        self.level() + self.frame.log_volume
    }

    /// The squared distance from the top, in widths of the peak.
    pub fn distance(&self, position: &[f64]) -> f64 {
        self.frame.separation(position, &self.top.position, &mut vec![0.0; position.len()])
    }

    /// Climbs from this guess, and returns the peak if the climb ends and not on one that is known.
    pub fn climb(mut self, known: &[Peak], target: &mut Target) -> Result<Option<Self>> {
        let dimension = self.frame.dimension();
        for round in 0..MOST_ROUNDS {
            let (before, mut fits) = (self.level(), true);
            for axis in (0..dimension).chain(0..dimension) {
                fits &= (0.5..2.0).contains(&self.climb_along(axis, target)?);
            }
            // A spike may stand on a wider peak, and is then higher than it.
            if known.iter().any(|peak| peak.distance(&self.top.position) < 1.0 && self.level() < peak.level() + 0.5) {
                break;
            }
            if round > 0 && fits && self.level() - before < 0.02 {
                return Ok(Some(self));
            }
            self.frame.follow_curvature(&self.top, target)?;
        }
        Ok(None)
    }

    /// Moves uphill along one axis, stretches it towards unit curvature, and returns the factor.
    fn climb_along(&mut self, axis: usize, target: &mut Target) -> Result<f64> {
        let (origin, level) = (self.top.position.clone(), self.level());
        let (mut probe, mut best) = (origin.clone(), level);
        let mut visit = |step: f64| -> Result<f64> {
            probe.copy_from_slice(&origin);
            add_scaled(&mut probe, step, self.frame.axis(axis));
            let terms = target.evaluate(&probe)?;
            let height = target.log_density(terms);
            if height > best {
                best = height;
                self.top.move_to(&probe, terms);
            }
            Ok(height)
        };
        let (ahead, behind) = (visit(1.0)?, visit(-1.0)?);
        let (mut higher, has_wall) = (ahead.max(behind), ahead.min(behind) == f64::NEG_INFINITY);
        let curvature = 2.0 * level - if has_wall { 2.0 * higher } else { ahead + behind };
        let is_parabolic = !has_wall && curvature > 0.0 && visit(0.5 * (ahead - behind) / curvature)? >= higher;
        if !is_parabolic && higher > level {
            let mut step = if ahead > behind { 1.0 } else { -1.0 };
            for _ in 0..MOST_DOUBLINGS {
                step *= 2.0;
                let height = visit(step)?;
                if height <= higher {
                    break;
                }
                higher = height;
            }
        }
        let factor = if curvature > 0.0 { curvature.sqrt().recip().clamp(0.05, 4.0) } else { 2.0 };
        self.frame.stretch((0..origin.len()).map(|index| if index == axis { factor } else { 1.0 }));
        Ok(factor)
    }
}
