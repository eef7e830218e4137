//! The mean and covariance of a normal, from the points that fell in a box.
//!
//! The data are taken as the accepted points of a rejection sampler, and its rejected points are latent variables
//! (Rao, Lin and Dunson 2016). That removes the unknown mass in the box from the likelihood, exactly.
//!
//! If the sampler is the normal itself, the completed data are conjugate. But as the mass falls, the rejects come to
//! outweigh the data, and the chain slows to a halt. So unless most of the mass is in the box, the sampler is the
//! tilted one of [`BoxedNormal`], which rejects few points however little mass is left, and none in one dimension.

mod conditional;

use std::sync::Arc;

use conditional::{Conditional, coordinates, normal_at};

use super::normal::{Moments, Normal, Prior, Units};
use crate::Result;
use crate::mcmc::gibbs::{BoxedNormal, Stepper};
use crate::mcmc::{Chain, Family, GradientFree, Heart, Report, Transition, Walk};
use crate::random::Stream;

/// The sweeps for which the plain scheme must keep enough mass in the box, to be chosen.
const TRIAL: usize = 400;
/// A sweep that meets more rejects than this for each datum changes nothing. Since that is decided by the latent
/// variables alone, the chain stays exact.
const MOST_REJECTS: f64 = 200.0;

pub struct Problem {
    pub prior: Prior,
    pub units: Units,
    pub moments: Moments,
    /// Of the leading coordinates. The others have no limits.
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl Problem {
    /// The plain scheme wins above this share of mass. The cost of the tilted one grows with its number of coordinates.
    fn least_plain_share(&self) -> f64 {
        match (self.prior.mean.len(), self.lower.len()) {
            (_, 0) => 0.0,
            (..=5, 1) => f64::INFINITY,
            (..=3, _) => 0.85,
            (4..=6, _) => 0.55,
            _ => 0.25,
        }
    }

    /// Returns the share of the completed data that is in the box.
    fn plain_sweep(&self, normal: &mut Normal, least_share: f64, random: &mut Stream, heart: &Heart) -> Result<f64> {
        let (mut moments, mut point) = (self.moments.clone(), vec![0.0; normal.mean.len()]);
        let mut wanted = if self.lower.is_empty() { 0 } else { self.moments.count as usize };
        while wanted > 0 {
            heart.beat()?;
            normal.draw(random, &mut point);
            if point.iter().zip(&self.lower).zip(&self.upper).all(|((x, lower), upper)| lower <= x && x <= upper) {
                wanted -= 1;
            } else if moments.count * least_share > self.moments.count {
                return Ok(0.0);
            } else {
                moments.add(&point);
            }
        }
        normal.update(&self.prior, &moments, random)?;
        Ok(self.moments.count / moments.count)
    }

    fn tilted_sweep(&self, stepper: &mut Stepper, random: &mut Stream, heart: &Heart) -> Result<Transition> {
        let mut conditional = Conditional::new(self);
        conditional.move_to(stepper.position());
        let Some(rejects) = self.rejects(&conditional.boxed, random, heart)? else {
            return Ok(Transition::proposal(0.0));
        };
        conditional.take_rejects(rejects);
        stepper.step(Box::new(conditional), heart, random)
    }

    fn rejects(&self, boxed: &BoxedNormal, random: &mut Stream, heart: &Heart) -> Result<Option<Vec<f64>>> {
        let (mut rejects, mut point) = (vec![], vec![0.0; self.lower.len()]);
        let mut wanted = if point.len() > 1 { self.moments.count as usize } else { 0 };
        while wanted > 0 {
            heart.beat()?;
            if boxed.propose(random, &mut point) {
                wanted -= 1;
            } else if (rejects.len() / point.len()) as f64 > MOST_REJECTS * self.moments.count {
                return Ok(None);
            } else {
                rejects.extend(&point);
            }
        }
        Ok(Some(rejects))
    }
}

pub struct TruncatedNormal {
    problem: Arc<Problem>,
    normal: Normal,
    /// Present once the plain scheme has been given up.
    stepper: Option<Stepper>,
    warm_up: Option<usize>,
    warmed: usize,
}

impl TruncatedNormal {
    pub fn new(problem: Arc<Problem>, start: Normal, warm_up: Option<usize>) -> Self {
        let mut chain = Self { problem, normal: start, stepper: None, warm_up, warmed: 0 };
        if chain.problem.least_plain_share() > 1.0 {
            chain.turn_to_tilting();
        }
        chain
    }

    fn turn_to_tilting(&mut self) {
        let left = self.warm_up.map(|length| length - self.warmed);
        let method = GradientFree { family: Family::Ensemble, steps: None };
        self.stepper = Some(Stepper::new(&method, coordinates(&self.normal), left));
    }

    fn is_warm(&self) -> bool {
        let length = self.warm_up.unwrap_or(usize::MAX);
        let is_tuned = self.stepper.as_ref().map_or(self.warmed >= self.warm_up.unwrap_or(TRIAL), Stepper::is_tuned);
        is_tuned || self.warmed >= length.saturating_mul(2).max(TRIAL)
    }
}

impl Chain for TruncatedNormal {
    fn resume<'a>(&'a mut self, heart: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        Box::new(Walking { chain: self, heart })
    }

    fn report(&self) -> Report {
        vec![("tilted", vec![f64::from(self.stepper.is_some())])]
    }
}

struct Walking<'a> {
    chain: &'a mut TruncatedNormal,
    heart: &'a Heart<'a>,
}

impl Walk for Walking<'_> {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        if self.chain.is_warm() {
            return Ok(true);
        }
        self.chain.warmed += 1;
        let TruncatedNormal { problem, normal, stepper, .. } = self.chain;
        if let Some(stepper) = stepper {
            // The start had few rejects, so tuning can go on from there.
            if problem.tilted_sweep(stepper, random, self.heart)?.acceptance() == 0.0 && !stepper.is_tuned() {
                stepper.position().copy_from_slice(&coordinates(normal));
            }
        } else if problem.plain_sweep(normal, problem.least_plain_share(), random, self.heart)? == 0.0 {
            self.chain.turn_to_tilting();
        }
        Ok(self.chain.is_warm())
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let TruncatedNormal { problem, normal, stepper, .. } = self.chain;
        let transition = match stepper {
            Some(stepper) => problem.tilted_sweep(stepper, random, self.heart)?,
            None => {
                let share = problem.plain_sweep(normal, MOST_REJECTS.recip(), random, self.heart)?;
                Transition::proposal(f64::from(share > 0.0))
            }
        };
        Ok(Transition { log_density: f64::NAN, ..transition })
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        let TruncatedNormal { problem, normal, stepper, .. } = self.chain;
        if let Some(stepper) = stepper {
            *normal = normal_at(stepper.position(), normal.mean.len());
        }
        normal.record(&problem.units, draw);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcmc::gibbs::draw_in_box;
    use crate::models::geweke::{FAIL, Joint, PASS, discrepancy};
    use crate::models::normal::tests::{from_prior, prior, statistics};
    use crate::random::{Purpose, stream};

    #[derive(Clone, Copy, PartialEq)]
    enum Scheme {
        Plain,
        Tilted,
        /// As if the bound were the mass.
        WithoutRejects,
        /// The map to the coordinates has the Jacobian of one more degree of freedom.
        WrongJacobian,
    }

    struct Test {
        scheme: Scheme,
        limits: [Vec<f64>; 2],
        normal: Normal,
        values: Vec<f64>,
    }

    impl Joint for Test {
        fn draw_parameters(&mut self, random: &mut Stream) {
            self.normal = from_prior(&prior(self.limits[0].len()), random);
        }

        fn draw_data(&mut self, random: &mut Stream) {
            let ([lower, upper], mut boxed) = (&self.limits, BoxedNormal::default());
            boxed.set(self.normal.mean.as_slice(), &self.normal.factor, lower, upper);
            for point in self.values.chunks_exact_mut(lower.len()) {
                draw_in_box(&boxed, &self.normal.factor, [lower, upper], point, random);
            }
        }

        fn update(&mut self, random: &mut Stream, heart: &Heart) {
            let dimension = self.limits[0].len();
            let limited = self.limits[0].iter().filter(|limit| limit.is_finite()).count();
            let [lower, upper] = self.limits.clone().map(|limits| limits[..limited].to_vec());
            let (mut prior, units) = (prior(dimension), Units { origin: vec![], unit: vec![], order: vec![] });
            prior.df += f64::from(self.scheme == Scheme::WrongJacobian);
            let moments = Moments::of(dimension, self.values.chunks_exact(dimension));
            let problem = Problem { prior, units, moments, lower, upper };
            if self.scheme == Scheme::Plain {
                problem.plain_sweep(&mut self.normal, MOST_REJECTS.recip(), random, heart).unwrap();
                return;
            }
            let method = GradientFree { family: Family::Slice, steps: Some(1) };
            let mut stepper = Stepper::new(&method, coordinates(&self.normal), Some(0));
            match self.scheme {
                Scheme::WithoutRejects => stepper.step(Box::new(Conditional::new(&problem)), heart, random).unwrap(),
                _ => problem.tilted_sweep(&mut stepper, random, heart).unwrap(),
            };
            self.normal = normal_at(stepper.position(), dimension);
        }

        fn statistics(&self) -> Vec<f64> {
            statistics(&self.normal, &self.values[..self.limits[0].len()])
        }
    }

    fn test(scheme: Scheme, lower: &[f64], upper: &[f64], chains: usize) -> f64 {
        let normal = from_prior(&prior(lower.len()), &mut stream(0, Purpose::Chain, 0, 0));
        let values = vec![0.0; 8 * lower.len()];
        discrepancy(&mut Test { scheme, limits: [lower.to_vec(), upper.to_vec()], normal, values }, chains, 8)
    }

    const FAR: f64 = f64::INFINITY;

    #[test]
    fn geweke_passes_both_schemes() {
        assert!(test(Scheme::Plain, &[-1.0, -2.0], &[FAR, 2.0], 4000) < PASS);
        assert!(test(Scheme::Tilted, &[2.0], &[FAR], 4000) < PASS);
        assert!(test(Scheme::Tilted, &[0.0, -FAR], &[1.0, FAR], 2000) < PASS);
        assert!(test(Scheme::Tilted, &[-3.0, 0.5], &[FAR, 1.5], 3000) < PASS);
        assert!(test(Scheme::Tilted, &[-1.0, 0.0, 1.0], &[FAR, 2.0, FAR], 1000) < PASS);
    }

    #[test]
    fn geweke_catches_dropped_rejects_and_a_wrong_jacobian() {
        assert!(test(Scheme::WithoutRejects, &[-3.0, 0.5], &[FAR, 1.5], 3000) > FAIL);
        assert!(test(Scheme::WrongJacobian, &[2.0], &[FAR], 4000) > FAIL);
    }
}
