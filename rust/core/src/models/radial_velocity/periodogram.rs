//! What a sinusoid of each frequency would gain, from one fast Fourier transform.
//!
//! It only guides proposals, so it need not be exact: it spreads the uneven times over a grid with a cubic spline, and
//! ignores how much of a sinusoid the background could take over.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};

use super::background::Background;
use super::kepler::Orbit;
use super::survey::Survey;
use crate::mcmc::vector::dot;

/// Cells to the width of a peak.
const OVERSAMPLING: f64 = 3.0;
/// The frequencies at which the level of the noise is measured.
const KNOTS: usize = 32;

/// Equal cells that cover the prior's frequencies.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub start: f64,
    pub step: f64,
    pub cells: usize,
}

impl Grid {
    pub fn new(survey: &Survey) -> Self {
        let (start, end) = (survey.prior.frequency.lower.exp(), survey.prior.frequency.upper.exp());
        let cells = (((end - start) * survey.span() * OVERSAMPLING).ceil() as usize).max(8);
        Self { start, step: (end - start) / cells as f64, cells }
    }

    /// The same range in a few cells.
    pub fn coarsest(self) -> Self {
        Self { step: self.step * self.cells as f64 / 8.0, cells: 8, ..self }
    }

    pub fn centre(self, cell: usize) -> f64 {
        self.start + (cell as f64 + 0.5) * self.step
    }

    pub fn cell(self, frequency: f64) -> usize {
        (((frequency - self.start) / self.step) as usize).min(self.cells - 1)
    }
}

pub struct Periodogram {
    pub grid: Grid,
    transform: Arc<dyn Fft<f32>>,
    /// Undoes the spline's loss of power in each cell.
    boosts: Vec<f32>,
}

impl Periodogram {
    pub fn new(survey: &Survey) -> Self {
        let grid = Grid::new(survey);
        let length = (2 * grid.cells).next_power_of_two();
        let boost = |cell: usize| {
            let angle = PI * (cell.abs_diff(grid.cells / 2) as f64).max(1e-6) / length as f64;
            (angle / angle.sin()).powi(8) as f32
        };
        let boosts = (0..grid.cells).map(boost).collect();
        Self { grid, transform: FftPlanner::new().plan_fft_forward(length), boosts }
    }

    /// For each cell, the share of the chi-square that a sinusoid would remove.
    pub fn shares(&self, background: &Background) -> Vec<f32> {
        let (grid, length, times) = (self.grid, self.transform.len(), &background.survey.times);
        let weighted = background.noise.weigh(&background.residuals);
        let size = dot(&weighted, &weighted).sqrt().max(f64::MIN_POSITIVE);
        let mut wave = vec![Complex::<f32>::ZERO; length];
        for (time, value) in times.iter().zip(weighted) {
            // The middle cell is shifted to frequency zero, so that both halves of the transform are of use.
            let value = Complex::from_polar(value / size, -TAU * time * grid.centre(grid.cells / 2));
            let place = (time - times[0]) * grid.step * length as f64;
            let (x, y) = (place.fract(), 1.0 - place.fract());
            let spline = [y.powi(3), 4.0 - 3.0 * x * x * (1.0 + y), 4.0 - 3.0 * y * y * (1.0 + x), x.powi(3)];
            for (offset, weight) in spline.into_iter().enumerate() {
                let part = value * (weight / 6.0);
                wave[(place as usize + offset) % length] += Complex::new(part.re as f32, part.im as f32);
            }
        }
        self.transform.process(&mut wave);
        wave.rotate_right(grid.cells / 2);

        let mut shares = Vec::with_capacity(grid.cells);
        for knot in 1..=KNOTS {
            let end = (grid.cells as f64).powf(knot as f64 / KNOTS as f64).round() as usize;
            let mut sinusoid = Orbit::new(grid.centre((shares.len() + end) / 2), 0.0, 0.0).curves(times);
            background.noise.whiten(&mut sinusoid);
            let norm: f64 = sinusoid.iter().map(|curve| dot(curve, curve)).sum();
            let factor = (2.0 * size * size / (norm * background.chi_square).max(f64::MIN_POSITIVE)) as f32;
            shares.extend((shares.len()..end).map(|cell| wave[cell].norm_sqr() * self.boosts[cell] * factor));
        }
        shares
    }
}
