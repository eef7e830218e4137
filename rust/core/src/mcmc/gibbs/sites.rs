//! Updates of elements that are independent given the rest, so that one run of a program tries a value for each.

use super::draw::element;
use crate::Result;
use crate::exec::Memory;
use crate::mcmc::Heart;
use crate::models::variates::{exponential, uniform};
use crate::random::Stream;

/// Enough to shrink by a factor of 1e80. Giving up is as likely in either direction, so it biases nothing.
const MOST_SHRINKS: usize = 400;
/// Warm-up sets each width so that a slice is found after about this many misses.
const MISSES: f64 = 2.0;

/// The elements at `places` in the state. A program gives each one's log density, less what does not depend on it.
pub struct Sites<'a, 'b> {
    pub memory: &'a mut Memory<'b>,
    pub places: &'a [usize],
    pub limits: &'a [[f64; 2]],
    pub heart: &'a Heart<'a>,
}

/// A slice through one element's density, on the scale on which it is sampled.
struct Slice {
    site: usize,
    start: f64,
    level: f64,
    left: f64,
    right: f64,
    tried: f64,
}

#[derive(Clone, Copy)]
enum Scale {
    Linear,
    /// The logarithm of the excess over a limit.
    Above(f64),
    /// Each whole number stands for the unit interval above it.
    Whole,
}

impl Scale {
    /// The value, and the log of the Jacobian.
    #[inline]
    fn value(self, x: f64) -> (f64, f64) {
        match self {
            Self::Linear => (x, 0.0),
            Self::Above(limit) => (limit + x.exp(), x),
            Self::Whole => (x.floor(), 0.0),
        }
    }
}

impl Sites<'_, '_> {
    fn run(&mut self) -> Result<()> {
        self.memory.run();
        self.heart.beat()
    }

    fn log_density(&self, site: usize) -> f64 {
        let value = element(self.memory.output(0), site);
        if value < f64::INFINITY { value } else { f64::NEG_INFINITY }
    }

    /// Weighs every whole number between the limits, of which there are at most `count`.
    pub fn enumerate(&mut self, count: usize, state: &mut [f64], random: &mut Stream) -> Result<()> {
        let mut best = vec![f64::NEG_INFINITY; self.places.len()];
        for step in (0..count).map(|step| step as f64) {
            for (&place, [lower, upper]) in self.places.iter().zip(self.limits) {
                self.memory.inputs_mut()[place] = (lower + step).min(*upper);
            }
            self.run()?;
            for (site, [lower, upper]) in self.limits.iter().enumerate() {
                // The greatest of log weights with Gumbel noise is a draw. The noise never reaches 50.
                if lower + step <= *upper && self.log_density(site) + 50.0 > best[site] {
                    let score = self.log_density(site) - exponential(random).ln();
                    if score > best[site] {
                        (best[site], state[self.places[site]]) = (score, lower + step);
                    }
                }
            }
        }
        Ok(())
    }

    /// Slice sampling by shrinkage alone (Neal 2003), from intervals of random length. `learning` is the rate at
    /// which the widths adapt. Returns the number of runs.
    pub fn slice(
        &mut self,
        is_whole: bool,
        (widths, learning): (&mut [f64], f64),
        state: &mut [f64],
        random: &mut Stream,
    ) -> Result<usize> {
        let limits = self.limits;
        let scale = |site: usize| match limits[site] {
            _ if is_whole => Scale::Whole,
            [lower, f64::INFINITY] if lower.is_finite() => Scale::Above(lower),
            _ => Scale::Linear,
        };
        self.run()?;
        let mut open = Vec::with_capacity(self.places.len());
        for (site, &place) in self.places.iter().enumerate() {
            let [lower, upper] = limits[site];
            let (start, width) = match scale(site) {
                Scale::Linear => (state[place], widths[site]),
                Scale::Above(limit) => ((state[place] - limit).max(f64::MIN_POSITIVE).ln(), widths[site]),
                // All of a finite range is within reach, since its modes may lie far apart.
                Scale::Whole if (upper - lower).is_finite() => (state[place] + uniform(random), 2.0 * (upper - lower)),
                Scale::Whole => (state[place] + uniform(random), widths[site] + 3.0),
            };
            let level = self.log_density(site) + scale(site).value(start).1 - exponential(random);
            let width = width / uniform(random).sqrt();
            let left = start - width * uniform(random);
            let (left, right) = match scale(site) {
                Scale::Above(_) => (left, left + width),
                _ => (left.max(lower), (left + width).min(upper + f64::from(is_whole))),
            };
            open.push(Slice { site, start, level, left, right, tried: start });
        }
        let mut misses = 0;
        while misses < MOST_SHRINKS && !open.is_empty() {
            for slice in &mut open {
                slice.tried = slice.left + (slice.right - slice.left) * uniform(random);
                self.memory.inputs_mut()[self.places[slice.site]] = scale(slice.site).value(slice.tried).0;
            }
            self.run()?;
            let factor = (learning * (MISSES - misses as f64)).max(-3.0).exp();
            open.retain_mut(|slice| {
                let (site, (value, log_jacobian)) = (slice.site, scale(slice.site).value(slice.tried));
                if self.log_density(site) + log_jacobian > slice.level && value.is_finite() {
                    state[self.places[site]] = value;
                    widths[site] = (widths[site] * factor).clamp(1e-150, 1e150);
                    return false;
                }
                *(if slice.tried < slice.start { &mut slice.left } else { &mut slice.right }) = slice.tried;
                // An element that starts at an impossible value looks farther next time.
                let is_lost = slice.level == f64::NEG_INFINITY && misses >= 10;
                widths[site] *= if is_lost && learning > 0.0 { 2.0 } else { 1.0 };
                !is_lost
            });
            misses += 1;
        }
        Ok(misses + 1)
    }
}
