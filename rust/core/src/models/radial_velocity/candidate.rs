//! One orbit judged against a background, with its amplitude and the scale of its amplitude's prior summed out.

use std::cell::OnceCell;
use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use nalgebra::{Matrix2, Matrix3, Vector3};

use super::background::{Background, Projection};
use super::kepler::Orbit;
use super::state::Planet;
use crate::models::variates::{categorical, exponential, normal};
use crate::random::Stream;

/// Bound the width of a peak where the data say little: in cycles over the survey, and in eccentricity.
const WIDEST: (f64, f64) = (0.3, 0.25);

pub struct Candidate<'a> {
    pub background: &'a Background<'a>,
    pub orbit: Orbit,
    curves: Arc<[Vec<f64>; 2]>,
    projection: Projection<2>,
    products: Matrix2<f64>,
    /// The odds of each scale of the amplitude.
    by_scale: Vec<f64>,
    /// The log of the evidence with this planet over that without.
    pub gain: f64,
    slope: OnceCell<Slope>,
}

/// The log evidence near an orbit, to second order (Gauss and Newton).
pub struct Slope {
    pub peak: Peak,
    /// The way to the summit, in the peak's standard deviations.
    pub ascent: Vector3<f64>,
}

impl<'a> Candidate<'a> {
    /// None outside the prior.
    pub fn new(background: &'a Background, orbit: Orbit) -> Option<Self> {
        let survey = background.survey;
        background.allows(orbit).then(|| Self::with_curves(background, orbit, orbit.curves(&survey.times).into()))
    }

    pub fn of_planet(background: &'a Background, planet: &Planet) -> Self {
        Self::with_curves(background, planet.orbit, planet.curves.clone())
    }

    fn with_curves(background: &'a Background, orbit: Orbit, curves: Arc<[Vec<f64>; 2]>) -> Self {
        let projection = background.project((*curves).clone());
        let products = projection.products(&projection);
        let log_evidence = |scale: &f64| {
            let (covariance, log_shrinkage) = amplitude_covariance(&products, *scale);
            0.5 * (projection.pull.dot(&(covariance * projection.pull)) - log_shrinkage)
        };
        let mut by_scale: Vec<f64> = background.survey.prior.amplitudes.iter().map(log_evidence).collect();
        let most = by_scale.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        by_scale
            .iter_mut()
            .zip(&background.scale_chances)
            .for_each(|(value, chance)| *value = (*value - most).exp() * chance);
        let gain = most + by_scale.iter().sum::<f64>().ln();
        Self { background, orbit, curves, projection, products, by_scale, gain, slope: OnceCell::new() }
    }

    /// Up to a constant of the background.
    pub fn log_posterior(&self) -> f64 {
        self.gain + self.background.survey.prior.log_density(self.orbit)
    }

    /// The fall in the chi-square, and the amplitudes' covariance, at the likeliest scale.
    pub fn fit(&self) -> (f64, Matrix2<f64>) {
        let likeliest = (0..self.by_scale.len()).max_by(|&a, &b| self.by_scale[a].total_cmp(&self.by_scale[b]));
        let scale = self.background.survey.prior.amplitudes[likeliest.unwrap_or(0)];
        let (covariance, _) = amplitude_covariance(&self.products, scale);
        (self.projection.pull.dot(&(covariance * self.projection.pull)), covariance)
    }

    /// Draws the scale of the amplitude.
    pub fn into_planet(self, random: &mut Stream) -> Planet {
        Planet { orbit: self.orbit, size: categorical(random, &self.by_scale), curves: self.curves }
    }

    pub fn slope(&self) -> &Slope {
        self.slope.get_or_init(|| {
            let survey = self.background.survey;
            let (_, covariance) = self.fit();
            let amplitudes = covariance * self.projection.pull;
            let slopes = self.background.project(self.orbit.slopes(&survey.times, &self.curves, amplitudes.into()));
            let mixed = slopes.products(&self.projection);
            let frequency_width = WIDEST.0 * self.orbit.frequency().min(1.0 / survey.span());
            let least = Matrix3::from_diagonal(&Vector3::new(frequency_width, WIDEST.1, WIDEST.1).map(|w| w.powi(-2)));
            let precision = slopes.products(&slopes) - mixed * covariance * mixed.transpose() + least;
            let root = precision.cholesky().map_or_else(|| least.map(f64::sqrt), |factor| factor.unpack());
            // The prior's pull towards a circle, smoothed at its centre.
            let inward = Vector3::new(0.0, self.orbit.0.y, self.orbit.0.z) * -WIDEST.1.powi(-2);
            let ascent = root.solve_lower_triangular_unchecked(&(slopes.pull - mixed * amplitudes + inward));
            Slope { peak: Peak { centre: self.orbit, root }, ascent }
        })
    }
}

/// The posterior covariance of K cos ω and -K sin ω, and the log of their prior's determinant over its own.
fn amplitude_covariance(products: &Matrix2<f64>, scale: f64) -> (Matrix2<f64>, f64) {
    let scaled = products * (scale * scale);
    // Rounding must not leave the products indefinite.
    let (a, c) = (scaled.m11.max(0.0), scaled.m22.max(0.0));
    let b = scaled.m12.abs().min((a * c).sqrt()).copysign(scaled.m12);
    let determinant = 1.0 + a + c + (a * c - b * b).max(0.0);
    (Matrix2::new(1.0 + c, -b, -b, 1.0 + a) * (scale * scale / determinant), determinant.ln())
}

/// An ellipsoid of orbits.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub centre: Orbit,
    /// The lower Cholesky factor of the precision.
    pub root: Matrix3<f64>,
}

impl Peak {
    pub fn at(&self, deviations: Vector3<f64>) -> Orbit {
        Orbit(self.centre.0 + self.root.tr_solve_lower_triangular_unchecked(&deviations))
    }

    pub fn deviations(&self, orbit: Orbit) -> Vector3<f64> {
        self.root.tr_mul(&(orbit.0 - self.centre.0))
    }

    pub fn sharpness(&self) -> f64 {
        self.root.m11 * self.root.m22 * self.root.m33
    }

    /// Of a normal density with this precision, over its height.
    pub fn log_volume(&self) -> f64 {
        1.5 * TAU.ln() - self.sharpness().ln()
    }

    /// From Student's t with four degrees of freedom.
    pub fn draw(&self, random: &mut Stream) -> Orbit {
        let precision = 0.5 * (exponential(random) + exponential(random));
        self.at(Vector3::from_fn(|_, _| normal(random)) / precision.sqrt())
    }

    pub fn density(&self, orbit: Orbit) -> f64 {
        let base = 1.0 + 0.25 * self.deviations(orbit).norm_squared();
        15.0 / (64.0 * PI) * self.sharpness() / (base.powi(3) * base.sqrt())
    }
}
