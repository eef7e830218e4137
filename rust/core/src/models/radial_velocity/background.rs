//! The fit of everything that the velocity is linear in, with those coefficients integrated out.

use nalgebra::{Cholesky, DMatrix, DVector, SMatrix, SVector};

use super::kepler::Orbit;
use super::noise::Noise;
use super::state::System;
use super::survey::Survey;
use crate::math::Isa;
use crate::mcmc::vector::{add_scaled, dot};
use crate::models::variates::normal;
use crate::random::Stream;

/// The offsets, the trend, some planets and the noise: a normal distribution against which one more planet is judged.
pub struct Background<'a> {
    pub survey: &'a Survey,
    pub noise: Noise,
    pub scale_chances: Vec<f64>,
    frequencies: Vec<f64>,
    /// Whitened, and scaled so that each coefficient has a standard normal prior.
    columns: Vec<Vec<f64>>,
    /// The lower Cholesky factor of the precision of the coefficients.
    root: DMatrix<f64>,
    means: DVector<f64>,
    /// Whitened.
    pub residuals: Vec<f64>,
    pub chi_square: f64,
    /// With the prior of the planets' sizes, which depends on the noise.
    pub log_evidence: f64,
}

impl<'a> Background<'a> {
    /// With the planets of the system, but this noise.
    pub fn new(survey: &'a Survey, system: &System, noise: &[f64], beta: f64) -> Self {
        let (scale_chances, noise) = (survey.scale_chances(noise), Noise::new(survey, noise, beta));
        let mut columns = survey.baseline.clone();
        for (curve, scale) in system.planets().flat_map(|planet| planet.scaled_curves(survey)) {
            columns.push(curve.iter().map(|value| value * scale).collect());
        }
        columns.push(survey.velocities.clone());
        noise.whiten(&mut columns);
        let mut residuals = columns.pop().expect("it was just pushed");
        let count = columns.len();
        let (mut precision, mut means) = (DMatrix::identity(count, count), DVector::zeros(count));
        let root = Isa::active().run(
            #[inline(always)]
            |_| {
                for (row, column) in columns.iter().enumerate() {
                    means[row] = dot(column, &residuals);
                    for (place, other) in columns[..=row].iter().enumerate() {
                        precision[(row, place)] += dot(column, other);
                    }
                }
                // No pivot is below one, but for rounding.
                let factor = Cholesky::new_with_substitute(precision, 1.0).expect("the substitute is positive");
                factor.solve_mut(&mut means);
                for (column, mean) in columns.iter().zip(&means) {
                    add_scaled(&mut residuals, -mean, column);
                }
                factor.unpack_dirty()
            },
        );
        let chi_square = dot(&residuals, &residuals) + means.norm_squared();
        let log_volume: f64 = (0..count).map(|row| root[(row, row)].ln()).sum();
        let log_evidence =
            -0.5 * (chi_square + noise.log_determinant) - log_volume + system.log_prior_of_sizes(&scale_chances);
        let frequencies = system.planets().map(|planet| planet.orbit.frequency()).collect();
        Self { survey, noise, scale_chances, frequencies, columns, root, means, residuals, chi_square, log_evidence }
    }

    pub fn allows(&self, orbit: Orbit) -> bool {
        let is_apart = |taken: &f64| self.survey.tells_apart(*taken, orbit.frequency());
        self.survey.prior.allows(orbit) && self.frequencies.iter().all(is_apart)
    }

    /// In units of their priors: those of the baseline, and then two for each planet.
    pub fn draw_coefficients(&self, random: &mut Stream) -> Vec<f64> {
        let mut deviations = DVector::from_fn(self.means.len(), |_, _| normal(random));
        self.root.tr_solve_lower_triangular_mut(&mut deviations);
        (deviations + &self.means).data.into()
    }

    pub fn project<const N: usize>(&self, mut columns: [Vec<f64>; N]) -> Projection<N> {
        self.noise.whiten(&mut columns);
        let (mut pull, mut shared) = (SVector::zeros(), DMatrix::zeros(self.columns.len(), N));
        Isa::active().run(
            #[inline(always)]
            |_| {
                for (index, column) in columns.iter().enumerate() {
                    pull[index] = dot(column, &self.residuals);
                    for (row, known) in self.columns.iter().enumerate() {
                        shared[(row, index)] = dot(column, known);
                    }
                }
            },
        );
        self.root.solve_lower_triangular_unchecked_mut(&mut shared);
        Projection { columns, shared, pull }
    }
}

/// New columns, set against a background.
pub struct Projection<const N: usize> {
    columns: [Vec<f64>; N],
    /// The part of each that the background can take over.
    shared: DMatrix<f64>,
    /// The gradient of the log evidence by their coefficients, at zero.
    pub pull: SVector<f64, N>,
}

impl<const N: usize> Projection<N> {
    /// Products under the inverse of the background's covariance.
    pub fn products<const M: usize>(&self, other: &Projection<M>) -> SMatrix<f64, N, M> {
        let mut products = SMatrix::zeros();
        Isa::active().run(
            #[inline(always)]
            |_| {
                for (row, left) in self.columns.iter().enumerate() {
                    for (place, right) in other.columns.iter().enumerate() {
                        products[(row, place)] =
                            dot(left, right) - self.shared.column(row).dot(&other.shared.column(place));
                    }
                }
            },
        );
        products
    }
}
