//! Draws from a known multivariate normal, cut to a box or not.

use super::Sampler;
use super::normal::Normal;
use crate::Result;
use crate::mcmc::gibbs::{BoxedNormal, draw_in_box};
use crate::mcmc::{Heart, Transition};
use crate::random::Stream;

pub struct MultivariateNormal {
    normal: Normal,
    limits: [Vec<f64>; 2],
    boxed: BoxedNormal,
    point: Vec<f64>,
    /// The sampler's coordinate for each of the user's.
    order: Vec<usize>,
}

impl MultivariateNormal {
    pub fn new(normal: Normal, [lower, upper]: [Vec<f64>; 2], order: Vec<usize>, random: &mut Stream) -> Self {
        let (mut boxed, mut point) = (BoxedNormal::default(), vec![0.0; lower.len()]);
        boxed.set(normal.mean.as_slice(), &normal.factor, &lower, &upper);
        boxed.propose(random, &mut point);
        Self { normal, limits: [lower, upper], boxed, point, order }
    }
}

impl Sampler for MultivariateNormal {
    fn sweep(&mut self, random: &mut Stream, _: &Heart) -> Result<Transition> {
        draw_in_box(&self.boxed, &self.normal.factor, [&self.limits[0], &self.limits[1]], &mut self.point, random);
        Ok(Transition { log_density: f64::NAN, ..Transition::proposal(1.0) })
    }

    fn record(&mut self, draw: &mut [f64]) {
        draw.iter_mut().zip(&self.order).for_each(|(to, &coordinate)| *to = self.point[coordinate]);
    }
}
