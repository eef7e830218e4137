//! Affine-invariant moves that take their shape from an ensemble of points.
//!
//! The ensemble is drawn from the chain's own warm-up (ter Braak and Vrugt 2008) and is then frozen. So no
//! evaluation goes on walkers that are not recorded, and the chains stay independent, as the diagnostics assume.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::frame::Frame;
use super::metropolis::{RandomWalk, decide, random_walk_step};
use super::{Lesson, Move};
use crate::Result;
use crate::mcmc::chain::{Report, Transition};
use crate::mcmc::kernel::Kernel;
use crate::mcmc::step_size::StepSize;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::{dot, fill_normal};
use crate::random::Stream;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A normal step, which reaches directions that the members may lack.
    Walk,
    /// Along the difference of two members (ter Braak 2006).
    Difference,
    /// The whole difference of two members, which leads from one mode to another.
    Hop,
    /// Towards or away from one member (Goodman and Weare 2010).
    Stretch,
    /// Anywhere in a Student t that has the ensemble's mean and covariance.
    Leap,
}

const KINDS: [Kind; 5] = [Kind::Walk, Kind::Difference, Kind::Hop, Kind::Stretch, Kind::Leap];

/// The share of the steps that each kind keeps, however poorly it did in warm-up.
const LEAST_SHARE: f64 = 0.05;

pub struct Ensemble {
    walk: RandomWalk,
    centre: Vec<f64>,
    /// One after another, less the centre.
    members: Vec<f64>,
    shares: [f64; KINDS.len()],
    difference_size: f64,
    difference_tuning: StepSize,
    last_kind: Kind,
    /// For each kind, the steps tried and the squared distance covered.
    record: [(f64, f64); KINDS.len()],
    proposed: Vec<f64>,
    scratch: Vec<f64>,
}

impl Ensemble {
    pub fn new(frame: Frame) -> Self {
        let (difference_tuning, zeros) = (random_walk_step(frame.dimension()), vec![0.0; frame.dimension()]);
        Self {
            walk: RandomWalk::new(frame),
            centre: zeros.clone(),
            members: vec![],
            shares: [1.0, 0.0, 0.0, 0.0, 0.0],
            difference_size: difference_tuning.current(),
            difference_tuning,
            last_kind: Kind::Walk,
            record: Default::default(),
            proposed: zeros.clone(),
            scratch: zeros,
        }
    }

    /// Writes a proposal and returns its Hastings term.
    fn propose(&mut self, kind: Kind, position: &[f64], random: &mut Stream) -> f64 {
        let (width, dimension) = (position.len(), position.len() as f64);
        let mut member = || &self.members[random.random_range(0..self.members.len() / width) * width..][..width];
        match kind {
            Kind::Stretch => {
                let (pivot, most) = (member(), 1.0 + 3.0 / dimension.sqrt());
                let factor = (1.0 + (most - 1.0) * random.random::<f64>()).powi(2) / most;
                for (i, proposed) in self.proposed.iter_mut().enumerate() {
                    *proposed = position[i] + (factor - 1.0) * (position[i] - self.centre[i] - pivot[i]);
                }
                (dimension - 1.0) * factor.ln()
            }
            Kind::Leap => {
                let freedom = 4.0 + dimension;
                let factor = (freedom / random.sample(ChiSquared::new(freedom).expect("freedom is positive"))).sqrt();
                fill_normal(&mut self.scratch, random);
                self.proposed.copy_from_slice(&self.centre);
                self.walk.frame.displace(&mut self.proposed, factor, &self.scratch);
                let to = factor * factor * dot(&self.scratch, &self.scratch);
                let from = self.walk.frame.separation(position, &self.centre, &mut self.scratch);
                0.5 * (freedom + dimension) * ((freedom + to) / (freedom + from)).ln()
            }
            _ => {
                let (a, b) = (member(), member());
                let spread = (0.5 * random.sample::<f64, _>(StandardNormal)).exp();
                let factor = if kind == Kind::Hop { 1.0 } else { self.difference_size * spread };
                for (i, proposed) in self.proposed.iter_mut().enumerate() {
                    *proposed = position[i] + factor * (a[i] - b[i]);
                }
                0.0
            }
        }
    }
}

impl Kernel for Ensemble {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        let mut left = random.random::<f64>();
        let chosen = self.shares.iter().position(|share| {
            left -= share;
            left < 0.0
        });
        self.last_kind = KINDS[chosen.unwrap_or(0)];
        if self.last_kind == Kind::Walk {
            return self.walk.step(point, target, random);
        }
        let log_ratio = self.propose(self.last_kind, &point.position, random);
        decide(point, &self.proposed, log_ratio, target, random)
    }

    fn report(&self) -> Report {
        vec![("members", vec![(self.members.len() / self.centre.len()) as f64])]
    }
}

impl Move for Ensemble {
    fn steps_per_draw(&self) -> (usize, usize) {
        self.walk.steps_per_draw()
    }

    fn tune(&mut self, acceptance: f64, from: &[f64], to: &[f64]) {
        match self.last_kind {
            Kind::Walk => self.walk.tune(acceptance, from, to),
            Kind::Difference => {
                self.difference_tuning.learn(acceptance);
                self.difference_size = self.difference_tuning.current();
            }
            _ => {}
        }
        let (tried, covered) = &mut self.record[self.last_kind as usize];
        *tried += 1.0;
        if from != to {
            *covered += self.walk.frame.separation(from, to, &mut self.scratch).min(4.0 * from.len() as f64);
        }
    }

    fn learn(&mut self, lesson: &Lesson) {
        self.walk.learn(lesson);
        self.centre = lesson.centre.to_vec();
        self.members = lesson.members.transpose().as_slice().to_vec();
        self.settle();
        let merits = std::mem::take(&mut self.record).map(|(tried, covered)| (covered / tried).powi(2));
        let total: f64 = merits.iter().sum();
        let free = 1.0 - LEAST_SHARE * KINDS.len() as f64;
        self.shares = merits.map(|merit| if total.is_normal() { LEAST_SHARE + free * merit / total } else { 0.2 });
    }

    fn settle(&mut self) {
        self.walk.settle();
        self.difference_size = self.difference_tuning.settled();
        self.difference_tuning.restart(self.difference_size);
    }
}
