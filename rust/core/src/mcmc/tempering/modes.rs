//! A search for the modes among the rungs' states, and exact jumps between those that it finds.
//!
//! Heating takes away a narrow mode's mass, so swaps seldom bring one to the coldest rung. Its basin may be a small part
//! of the hot rungs' range too, so thousands of points are screened, and only those beyond a valley are climbed from.

use rand::RngExt;

use super::peak::Peak;
use crate::Result;
use crate::mcmc::free::decide;
use crate::mcmc::jump::blobs::{Blob, Blobs, log_sum};
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::add_scaled;
use crate::random::Stream;

/// Measuring a peak's curvature costs the square of the dimension.
pub const MOST_DIMENSIONS: usize = 100;
/// The sweeps before the search whose states it starts from.
pub const WATCHED_SWEEPS: usize = 250;
const MOST_PEAKS: usize = 16;
/// The evaluations that the search may make, for each that warm-up has made before it.
const EFFORT: u64 = 2;
/// The steps towards a known peak in which a valley is sought, and the share of the way left that each covers.
const PROBES: (usize, f64) = (3, 0.12);
/// The share of the proposals that is spread evenly, since the peaks' masses are only roughly known.
const EVEN_SHARE: f64 = 0.2;
const JUMPS_PER_SWEEP: usize = 8;

pub struct Search {
    /// A guess at the mode in which the chain began, which may be one that nothing else would find.
    first: Peak,
    /// For each rung, the positions that it has held.
    seen: Vec<Vec<Vec<f64>>>,
}

impl Search {
    pub fn new(first: Peak) -> Self {
        Self { first, seen: vec![] }
    }

    pub fn watch(&mut self, cold: &Point, hot: &[Point]) {
        self.seen.resize(1 + hot.len(), vec![]);
        for (seen, point) in self.seen.iter_mut().zip(std::iter::once(cold).chain(hot)) {
            seen.push(point.position.clone());
        }
    }

    /// Returns the peaks of most mass.
    pub fn run(&self, target: &mut Target, random: &mut Stream) -> Result<Vec<Peak>> {
        let end = (1 + EFFORT) * target.tally.evaluations;
        let mut peaks = Vec::from_iter(self.first.clone().climb(&[], target)?);
        while target.tally.evaluations < end {
            let Some(guess) = self.screen(self.scatter(random), &peaks, target)? else { continue };
            peaks.extend(guess.climb(&peaks, target)?);
            peaks.sort_by(|a, b| b.log_mass().total_cmp(&a.log_mass()));
            peaks.truncate(MOST_PEAKS);
        }
        Ok(peaks)
    }

    /// A new position like those of some rung, and more often of a hot one.
    fn scatter(&self, random: &mut Stream) -> Vec<f64> {
        let rungs = self.seen.len();
        let seen = &self.seen[random.random_range(0..rungs).max(random.random_range(0..rungs))];
        let mut pick = || &seen[random.random_range(0..seen.len())];
        let mut position = pick().clone();
        add_scaled(&mut position, 0.3, pick());
        add_scaled(&mut position, -0.3, pick());
        position
    }

    /// A guess to climb from, unless the way from this position to some known peak is uphill.
    fn screen(&self, position: Vec<f64>, peaks: &[Peak], target: &mut Target) -> Result<Option<Peak>> {
        let start = Point { terms: target.evaluate(&position)?, position, gradient: vec![], gradient_at: None };
        if !target.log_density(start.terms).is_finite() {
            return Ok(None);
        }
        let mut nearest: Vec<_> = peaks.iter().map(|peak| (peak.distance(&start.position), peak)).collect();
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut guess = None;
        for (_, peak) in nearest {
            let Some(brink) = brink(start.clone(), peak, target)? else { return Ok(None) };
            guess.get_or_insert((brink, peak));
        }
        let (top, like) = guess.unwrap_or((start, &self.first));
        Ok(Some(Peak { top, frame: like.frame.clone() }))
    }
}

/// The first point on the way to the peak after which the density falls.
fn brink(mut point: Point, peak: &Peak, target: &mut Target) -> Result<Option<Point>> {
    let mut next = point.position.clone();
    for _ in 0..PROBES.0 {
        next.iter_mut().zip(&peak.top.position).for_each(|(x, top)| *x += PROBES.1 * (top - *x));
        let terms = target.evaluate(&next)?;
        if target.log_density(terms) < target.log_density(point.terms) - 0.02 {
            return Ok(Some(point));
        }
        point.move_to(&next, terms);
    }
    Ok(None)
}

/// Metropolis–Hastings with a fixed mixture of a Student t on each peak, so a poor fit costs time and not accuracy.
pub struct Jumps(Blobs);

impl Jumps {
    /// With one peak there is nowhere to jump to.
    pub fn between(peaks: &[Peak]) -> Option<Self> {
        let log_total = log_sum(peaks.iter().map(Peak::log_mass));
        let blob = |peak: &Peak| {
            let share = (1.0 - EVEN_SHARE) * (peak.log_mass() - log_total).exp() + EVEN_SHARE / peaks.len() as f64;
            Blob::new(share, peak.top.position.clone(), peak.frame.covariance())
        };
        let blobs: Vec<Blob> = peaks.iter().filter_map(blob).collect();
        (blobs.len() > 1).then(|| Self(Blobs::new(blobs, |blob| blob.mass)))
    }

    pub fn peaks(&self) -> usize {
        self.0.blobs.len()
    }

    pub fn step(&self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        for _ in 0..JUMPS_PER_SWEEP {
            let proposed = self.0.draw(random);
            let log_ratio = self.0.log_density(&point.position) - self.0.log_density(&proposed);
            decide(point, &proposed, log_ratio, target, random)?;
        }
        Ok(())
    }
}
