//! One step along a trajectory: a leapfrog, taken again in smaller pieces where it does not conserve energy.

use super::metric::Metric;
use crate::Result;
use crate::math::Isa;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::{add_scaled, dot};
use crate::target::LogTerms;

/// A step over which the energy varies by more than this is halved.
const TOLERANCE: f64 = 3.0;
/// A step that still meets zero density after this many halvings has met the edge of the support.
const HALVINGS_AT_WALL: u32 = 3;
/// An error in the energy that no sound trajectory makes.
pub const DIVERGENT: f64 = 1000.0;

/// A position with a whitened momentum.
#[derive(Clone, Debug)]
pub struct Phase {
    /// The position, its gradient, the momentum and the whitened gradient, one after another.
    vectors: Vec<f64>,
    pub terms: LogTerms,
    pub energy: f64,
}

impl Phase {
    pub fn new(dimension: usize) -> Self {
        Self { vectors: vec![0.0; 4 * dimension], terms: LogTerms { prior: 0.0, likelihood: 0.0 }, energy: 0.0 }
    }

    #[inline(always)]
    fn parts(&mut self) -> [&mut [f64]; 4] {
        let dimension = self.vectors.len() / 4;
        let (place, motion) = self.vectors.split_at_mut(2 * dimension);
        let ((position, gradient), (momentum, force)) = (place.split_at_mut(dimension), motion.split_at_mut(dimension));
        [position, gradient, momentum, force]
    }

    pub fn position(&mut self) -> &[f64] {
        self.parts()[0]
    }

    pub fn momentum(&mut self) -> &mut [f64] {
        self.parts()[2]
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.vectors.copy_from_slice(&other.vectors);
        (self.terms, self.energy) = (other.terms, other.energy);
    }

    pub fn write_to(&mut self, point: &mut Point) {
        let [position, gradient, ..] = self.parts();
        point.position.copy_from_slice(position);
        point.gradient.copy_from_slice(gradient);
        point.terms = self.terms;
    }
}

/// How a step went.
#[derive(Clone, Copy, Debug)]
pub struct Stride {
    pub halvings: u32,
    /// How far the energy varied when the step was taken whole.
    pub first_error: f64,
    /// Whether the step back would be halved as often. If not, the trajectory must end before this step.
    pub is_reversible: bool,
}

#[derive(Clone, Debug)]
pub struct Integrator {
    pub metric: Metric,
    pub max_halvings: u32,
    /// The times for which each half of the kick and the drift act, by the number of halvings.
    times: Vec<(f64, f64)>,
    isa: Isa,
    scratch: Vec<f64>,
    origin: Phase,
}

impl Integrator {
    pub fn new(metric: Metric, max_halvings: u32) -> Self {
        let dimension = metric.scale.len();
        let (scratch, origin) = (vec![0.0; dimension], Phase::new(dimension));
        Self {
            metric,
            max_halvings,
            times: vec![(0.0, 0.0); max_halvings as usize + 1],
            isa: Isa::active(),
            scratch,
            origin,
        }
    }

    /// The plain leapfrog kicks for `h/2` and drifts for `h`. The fitted one kicks for `tan(h/2)` and drifts for
    /// `sin(h)`, which turns a unit normal through the angle `h` with no error at all. Both are reversible and keep
    /// volume, so either is exact for any target; but with the second, only departure from normality limits the step.
    pub fn set_step(&mut self, size: f64, is_fitted: bool) {
        for (halvings, times) in self.times.iter_mut().enumerate() {
            let step = size / f64::from(1 << halvings);
            *times = if is_fitted { ((0.5 * step).tan(), step.sin()) } else { (0.5 * step, step) };
        }
    }

    /// Puts `phase` at `point`, keeping its momentum.
    pub fn start(&mut self, phase: &mut Phase, point: &Point, target: &Target) {
        let [position, gradient, momentum, force] = phase.parts();
        position.copy_from_slice(&point.position);
        gradient.copy_from_slice(&point.gradient);
        let kinetic = self.isa.run(
            #[inline(always)]
            |_| {
                self.metric.force(gradient, force, &mut self.scratch);
                0.5 * dot(momentum, momentum)
            },
        );
        (phase.terms, phase.energy) = (point.terms, kinetic - target.log_density(point.terms));
    }

    /// Takes a step in the fewest pieces that conserve energy, as in WALNUTS (Bou-Rabee, Carpenter, Kleppe and Liu
    /// 2025). The narrow places of a posterior then cost more steps, where they would otherwise be missed.
    pub fn step(&mut self, phase: &mut Phase, sign: f64, target: &mut Target) -> Result<Stride> {
        self.origin.copy_from(phase);
        let first_error = self.leapfrogs(phase, sign, 0, target)?;
        let (mut halvings, mut error) = (0, first_error);
        let is_final =
            |halvings: u32, error: f64| error <= TOLERANCE || (halvings >= HALVINGS_AT_WALL && error.is_infinite());
        while !is_final(halvings, error) && halvings < self.max_halvings {
            halvings += 1;
            phase.copy_from(&self.origin);
            error = self.leapfrogs(phase, sign, halvings, target)?;
        }
        let mut is_reversible = error <= DIVERGENT;
        for fewer in (0..halvings).rev() {
            is_reversible =
                is_reversible && !is_final(fewer, self.leapfrogs(&mut phase.clone(), -sign, fewer, target)?);
        }
        Ok(Stride { halvings, first_error, is_reversible })
    }

    /// Takes a step in `2^halvings` pieces, and returns the range of the energy, which is the same in either direction.
    /// It stops as soon as that is too large.
    pub fn leapfrogs(&mut self, phase: &mut Phase, sign: f64, halvings: u32, target: &mut Target) -> Result<f64> {
        let (kick, drift) = self.times[halvings as usize];
        let (kick, drift) = (sign * kick, sign * drift);
        let limit = if halvings == self.max_halvings { DIVERGENT } else { TOLERANCE };
        let (mut lowest, mut highest) = (phase.energy, phase.energy);
        for _ in 0..1 << halvings {
            let [position, gradient, momentum, force] = phase.parts();
            self.isa.run(
                #[inline(always)]
                |_| {
                    add_scaled(momentum, kick, force);
                    self.metric.drift(position, drift, momentum, &mut self.scratch);
                },
            );
            let terms = target.evaluate_with_gradient(position, gradient)?;
            let kinetic = self.isa.run(
                #[inline(always)]
                |_| {
                    self.metric.force(gradient, force, &mut self.scratch);
                    add_scaled(momentum, kick, force);
                    0.5 * dot(momentum, momentum)
                },
            );
            let energy = kinetic - target.log_density(terms);
            (phase.terms, phase.energy) = (terms, if energy.is_nan() { f64::INFINITY } else { energy });
            (lowest, highest) = (lowest.min(phase.energy), highest.max(phase.energy));
            if highest - lowest > limit {
                break;
            }
        }
        Ok(highest - lowest)
    }
}
