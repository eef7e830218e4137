//! Mixtures of Student's t distributions, fitted to draws. Jumps are proposed from them, so a poor fit costs only time.

use nalgebra::{DMatrix, DVector};

use crate::mcmc::vector::{add_product, dot, fill_normal};
use crate::models::variates::{categorical, gamma};
use crate::random::Stream;

const ITERATIONS: usize = 12;

#[derive(Clone, Debug)]
pub struct Blob {
    /// The number of draws that it accounts for.
    pub mass: f64,
    pub mean: Vec<f64>,
    /// The lower Cholesky factor of the covariance.
    pub factor: DMatrix<f64>,
    /// The transposed inverse of that.
    whitener: DMatrix<f64>,
    log_height: f64,
}

/// Tails that are heavy enough to be safe, and light enough to fit a normal well in any dimension.
fn degrees_of_freedom(dimension: usize) -> f64 {
    (6 + 2 * dimension) as f64
}

pub fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if peak.is_finite() { peak + logs.map(|log| (log - peak).exp()).sum::<f64>().ln() } else { peak }
}

impl Blob {
    pub fn new(mass: f64, mean: Vec<f64>, covariance: DMatrix<f64>) -> Option<Self> {
        let (dimension, factor) = (mean.len(), covariance.cholesky()?.unpack());
        let whitener = factor.solve_lower_triangular(&DMatrix::identity(dimension, dimension))?.transpose();
        let (freedom, half) = (degrees_of_freedom(dimension), 0.5 * dimension as f64);
        let log_height = libm::lgamma(0.5 * freedom + half)
            - libm::lgamma(0.5 * freedom)
            - half * ((freedom - 2.0) * std::f64::consts::PI).ln()
            - factor.diagonal().iter().map(|scale| scale.ln()).sum::<f64>();
        log_height.is_finite().then_some(Self { mass, mean, factor, whitener, log_height })
    }

    pub fn upright(mass: f64, mean: &[f64], scales: &[f64]) -> Option<Self> {
        let variances = DVector::from_iterator(scales.len(), scales.iter().map(|scale| scale * scale));
        Self::new(mass, mean.to_vec(), DMatrix::from_diagonal(&variances))
    }

    /// With the moments of the weighted points, drawn a little towards this blob's so that it cannot collapse at once.
    fn refitted(&self, points: &[&[f64]], weights: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let (dimension, mass) = (self.mean.len(), weights.clone().sum::<f64>());
        if mass < (2 * dimension + 4) as f64 {
            return None;
        }
        let near: Vec<(&[f64], f64)> =
            points.iter().copied().zip(weights).filter(|(_, weight)| *weight > 1e-6).collect();
        let offset =
            |axis: usize| near.iter().map(|(point, weight)| weight * (point[axis] - self.mean[axis])).sum::<f64>();
        let mean: Vec<f64> = (0..dimension).map(|axis| self.mean[axis] + offset(axis) / mass).collect();
        let spread =
            DMatrix::from_fn(dimension, near.len(), |axis, row| near[row].1.sqrt() * (near[row].0[axis] - mean[axis]));
        let covariance = (&spread * spread.transpose() + &self.factor * self.factor.transpose()) / (mass + 1.0);
        Self::new(mass, mean, covariance)
    }

    /// The squared distance from the mean, in units of the covariance.
    pub fn distance(&self, point: &[f64]) -> f64 {
        let columns = self.whitener.as_slice().chunks_exact(point.len().max(1)).enumerate();
        let score = |(axis, column): (usize, &[f64])| {
            let terms = column[..=axis].iter().zip(point).zip(&self.mean);
            terms.map(|((weight, x), mean)| weight * (x - mean)).sum::<f64>()
        };
        columns.map(|column| score(column).powi(2)).sum()
    }

    pub fn log_density(&self, point: &[f64]) -> f64 {
        let freedom = degrees_of_freedom(point.len());
        self.log_height - 0.5 * (freedom + point.len() as f64) * (1.0 + self.distance(point) / (freedom - 2.0)).ln()
    }

    /// Adds `size` times the factor times `noise` to the point.
    pub fn displace(&self, point: &mut [f64], size: f64, noise: &[f64]) {
        add_product(point, size, self.factor.as_slice(), noise);
    }

    /// Adds `size` times the transposed factor times `force` to the momentum.
    pub fn push(&self, momentum: &mut [f64], size: f64, force: &[f64]) {
        let columns = self.factor.as_slice().chunks_exact(force.len());
        momentum.iter_mut().zip(columns).for_each(|(momentum, column)| *momentum += size * dot(column, force));
    }

    pub fn draw(&self, random: &mut Stream) -> Vec<f64> {
        let (freedom, mut noise, mut point) =
            (degrees_of_freedom(self.mean.len()), self.mean.clone(), self.mean.clone());
        fill_normal(&mut noise, random);
        self.displace(&mut point, ((0.5 * freedom - 1.0) / gamma(random, 0.5 * freedom)).sqrt(), &noise);
        point
    }
}

/// Fits the blobs by expectation and maximisation, and drops those that are left with few points.
///
/// `background` is the log density, at each point, of a further term that keeps its shape. Its mass is what is left.
pub fn fit(points: &[&[f64]], mut blobs: Vec<Blob>, background: Option<&[f64]>) -> Vec<Blob> {
    let mut shares = vec![];
    for _ in 0..if blobs.len() == 1 && background.is_none() { 4 } else { ITERATIONS } {
        let count = blobs.len();
        let log_rest = (points.len() as f64 - blobs.iter().map(|blob| blob.mass).sum::<f64>()).max(1.0).ln();
        let log_masses: Vec<f64> = blobs.iter().map(|blob| blob.mass.ln()).collect();
        shares.clear();
        for (row, point) in points.iter().enumerate() {
            shares.extend(blobs.iter().zip(&log_masses).map(|(blob, log_mass)| log_mass + blob.log_density(point)));
            let own = &mut shares[row * count..];
            let total = log_sum(own.iter().copied().chain(background.map(|logs| log_rest + logs[row])));
            own.iter_mut().for_each(|share| *share = (*share - total).exp());
        }
        let refit =
            |(place, blob): (usize, &Blob)| blob.refitted(points, shares[place..].iter().step_by(count).copied());
        blobs = blobs.iter().enumerate().filter_map(refit).collect();
    }
    blobs
}

/// The mean and standard deviation along each axis. An axis on which nothing moved gets a tiny width.
pub fn moments(points: &[&[f64]]) -> (Vec<f64>, Vec<f64>) {
    let along = |axis: usize| {
        let values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        let mean = crate::mcmc::vector::mean(&values);
        (mean, crate::mcmc::vector::standard_deviation(&values).max(1e-15 * mean.abs()).max(1e-150))
    };
    (0..points[0].len()).map(along).unzip()
}

/// A normalised mixture.
#[derive(Clone, Debug, Default)]
pub struct Blobs {
    pub blobs: Vec<Blob>,
    weights: Vec<f64>,
    log_weights: Vec<f64>,
}

impl Blobs {
    pub fn new(blobs: Vec<Blob>, weight: impl Fn(&Blob) -> f64) -> Self {
        let total: f64 = blobs.iter().map(&weight).sum();
        let weights: Vec<f64> = blobs.iter().map(|blob| weight(blob) / total).collect();
        Self { blobs, log_weights: weights.iter().map(|weight| weight.ln()).collect(), weights }
    }

    /// Each blob's term in the log density.
    pub fn log_terms(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        self.blobs.iter().zip(&self.log_weights).map(move |(blob, log_weight)| log_weight + blob.log_density(point))
    }

    pub fn log_density(&self, point: &[f64]) -> f64 {
        match &self.blobs[..] {
            [blob] => blob.log_density(point),
            _ => log_sum(self.log_terms(point).collect::<Vec<_>>().into_iter()),
        }
    }

    pub fn draw(&self, random: &mut Stream) -> Vec<f64> {
        self.blobs[categorical(random, &self.weights)].draw(random)
    }

    /// The shape that best predicts the last third of the points from the rest: upright, tilted, or in several parts.
    /// It also returns its mean log density on that third.
    pub fn best(points: &[&[f64]]) -> Option<(Self, f64)> {
        let (seen, unseen) = points.split_at(2 * points.len() / 3);
        let (mean, scales) = moments(points);
        let upright = vec![Blob::upright(1.0, &mean, &scales)?];
        let halved: Vec<f64> = scales.iter().map(|scale| 0.5 * scale).collect();
        let fitted = |parts: usize| {
            let seeds = (0..parts).filter_map(|part| Blob::upright(1.0, seen[part * seen.len() / parts], &halved));
            fit(seen, seeds.collect(), None)
        };
        let score = |blobs: Vec<Blob>| {
            let mixture = Self::new(blobs, |blob| blob.mass);
            let total: f64 = unseen.iter().map(|point| mixture.log_density(point)).sum();
            (mixture, total / unseen.len() as f64)
        };
        let (mut best, mut is_upright) = (score(upright), true);
        for parts in [1, 3, 8].into_iter().filter(|parts| *parts == 1 || 8 * parts * mean.len() < seen.len()) {
            let candidate = score(fitted(parts));
            if candidate.1 > best.1 + 0.05 {
                (best, is_upright) = (candidate, false);
            }
        }
        let blobs = if is_upright { vec![] } else { fit(points, best.0.blobs.clone(), None) };
        Some(if blobs.is_empty() { best } else { (Self::new(blobs, |blob| blob.mass), best.1) })
    }
}
