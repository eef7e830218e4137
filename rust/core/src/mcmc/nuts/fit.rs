//! Learns a metric from draws and their gradients.
//!
//! The map that brings the posterior nearest to a unit normal in Fisher divergence makes the covariance of the whitened
//! draws equal that of their gradients. For a normal posterior it is exact from any `dimension + 1` points, even those
//! of a chain that is still far away. Along one direction it is the scale `sqrt(sd(x) / sd(gradient))`.

use nalgebra::{DMatrix, SVD};

use super::metric::Metric;
use crate::mcmc::window::Window;

/// Scales stay within this factor of 1, so that their squares and sums are finite even for an improper posterior.
const WIDEST: f64 = 1e100;

/// Pulls directions that a window has not explored towards the diagonal metric.
const RIDGE: f64 = 1e-10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Corrects the directions in which the diagonal metric is measurably wrong: none, a few or all.
    Auto,
    Diagonal,
    Dense,
}

pub struct Evidence<'a> {
    pub positions: &'a Window,
    pub gradients: &'a Window,
    /// Whether trajectories ran into zero density, which gradients give no sign of.
    pub met_walls: bool,
    /// The most draws to fit directions to. The cost goes as the cube of this or of the dimension.
    pub most_rows: usize,
}

/// A first guess, which is right for a normal whose mean lies at a distance of about 1.
pub fn first_metric(gradient: &[f64]) -> Metric {
    let scale = |slope: &f64| if slope.is_normal() { slope.abs().sqrt().recip().clamp(1e-30, 1e10) } else { 1.0 };
    Metric::diagonal(gradient.iter().map(scale).collect())
}

/// A better metric than `old`, unless the window tells nothing.
pub fn fit_metric(evidence: &Evidence, shape: Shape, old: &Metric) -> Option<Metric> {
    let (mut x, mut g) = (evidence.positions.centred().0, evidence.gradients.centred().0);
    let (count, dimension) = x.shape();
    if count < 3 || x.iter().all(|&x| x == 0.0) {
        return None;
    }
    let mut scales = Vec::with_capacity(dimension);
    for ((mut x, mut g), old) in x.column_iter_mut().zip(g.column_iter_mut()).zip(&old.scale) {
        let (x_norm, g_norm) = (x.norm(), g.norm());
        let spread = x_norm / (count as f64).sqrt();
        let scale = match (x_norm / g_norm).sqrt() {
            // The others moved, so this one's steps were lost in rounding.
            _ if x_norm == 0.0 => 100.0 * old,
            scale if !scale.is_normal() => spread,
            scale if evidence.met_walls => scale.min(spread.max(0.1 * old)),
            scale => scale,
        };
        let scale = if scale.is_nan() { *old } else { scale.clamp(1.0 / WIDEST, WIDEST) };
        x /= scale;
        g *= scale;
        scales.push(scale);
    }
    let can_correct = shape != Shape::Diagonal && dimension > 1 && count >= 6;
    Some(match can_correct.then(|| correction(&x, &g, evidence, shape)).flatten() {
        Some((directions, stretch)) => Metric::new(scales, &directions, &stretch),
        None => Metric::diagonal(scales),
    })
}

/// How many times wider than the metric expects the widest coordinate is. It is 1 for a normal, and more where the
/// posterior is curved. Trajectories then turn back in the narrow directions before they have crossed the wide one.
pub fn widest(evidence: &Evidence, metric: &Metric) -> f64 {
    let (x, gradients) = (evidence.positions.centred().0, evidence.gradients.centred().0.transpose());
    let (count, dimension) = x.shape();
    let (mut force, mut scratch, mut pulls) =
        (vec![0.0; dimension], vec![0.0; dimension], DMatrix::zeros(dimension, count));
    for (gradient, pull) in gradients.as_slice().chunks(dimension).zip(pulls.as_mut_slice().chunks_mut(dimension)) {
        metric.force(gradient, &mut force, &mut scratch);
        metric.drift(pull, 1.0, &force, &mut scratch);
    }
    let ratios = x.column_iter().zip(pulls.row_iter()).enumerate().map(|(coordinate, (x, pull))| {
        // Both measure the same. The first has no noise for a normal, and the second has less for the rest.
        let squares = x.norm_squared();
        (squares / pull.tr_dot(&x).abs()).min(squares / (count as f64 * metric.variance(coordinate)))
    });
    ratios.fold(1.0, f64::max).sqrt()
}

/// Finds directions in the later draws, and keeps those whose stretch the earlier draws confirm.
fn correction(
    x: &DMatrix<f64>,
    g: &DMatrix<f64>,
    evidence: &Evidence,
    shape: Shape,
) -> Option<(DMatrix<f64>, Vec<f64>)> {
    let (count, dimension) = x.shape();
    let fitted = (count - count / 3).min(evidence.most_rows);
    let held_out = count - fitted;
    let (directions, fitted_stretch) = balance(&centred_rows(x, held_out, fitted), &centred_rows(g, held_out, fitted))?;
    let (x, g) = (centred_rows(x, 0, held_out) * &directions, centred_rows(g, 0, held_out) * &directions);

    // In many dimensions each direction costs as much as the rest of a step, so it must earn more.
    let least_gain = if dimension <= 100 { 0.01 } else { 0.3 };
    let (mut kept, mut stretch) = (vec![], vec![]);
    for (index, (x, g)) in x.column_iter().zip(g.column_iter()).enumerate() {
        let mut measured = (x.norm() / g.norm()).sqrt();
        if evidence.met_walls {
            measured = measured.min((x.norm() / (held_out as f64).sqrt()).max(1.0));
        }
        let correlation = x.dot(&g) / (x.norm() * g.norm());
        let error = 0.5 * ((1.0 - correlation * correlation).max(0.0) / (held_out as f64 - 1.0)).sqrt();
        let is_confirmed = measured.ln() * fitted_stretch[index].ln().signum() > least_gain + 2.5 * error;
        if measured.is_normal() && (is_confirmed || shape == Shape::Dense) {
            kept.push(index);
            stretch.push(measured);
        }
    }
    Some((directions.select_columns(&kept), stretch))
}

fn centred_rows(matrix: &DMatrix<f64>, first: usize, count: usize) -> DMatrix<f64> {
    let mut rows = matrix.rows(first, count).into_owned();
    rows.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
    rows
}

/// The axes and half-lengths of the map `L` for which `cov(x L⁻ᵀ) = cov(g L)`, within the span of the rows.
///
/// It works with square roots of the covariances throughout, which keeps twice the digits.
fn balance(x: &DMatrix<f64>, g: &DMatrix<f64>) -> Option<(DMatrix<f64>, Vec<f64>)> {
    let (count, dimension) = x.shape();
    let size = (x.norm() * g.norm() / dimension as f64).sqrt();
    if !size.is_normal() {
        return None;
    }
    if dimension > 2 * count {
        let basis = stack(x, g).transpose().qr().q();
        return balance(&(x * &basis), &(g * &basis)).map(|(directions, stretch)| (basis * directions, stretch));
    }
    let root = |rows: &DMatrix<f64>| {
        stack(&(rows / size), &DMatrix::from_diagonal_element(dimension, dimension, RIDGE)).qr().r()
    };
    let x_root = root(x).transpose();
    let decompose = |matrix: DMatrix<f64>| {
        let is_finite = matrix.iter().all(|value| value.is_finite());
        let svd = is_finite.then(|| SVD::try_new_unordered(matrix, true, false, f64::EPSILON, 100 * dimension))??;
        Some((svd.u?, svd.singular_values))
    };
    let (turn, values) = decompose(x_root.transpose() * root(g).transpose())?;
    let mut map = x_root * turn;
    map.column_iter_mut().zip(&values).for_each(|(mut column, value)| column /= value.max(RIDGE * RIDGE).sqrt());
    decompose(map).map(|(directions, stretch)| (directions, stretch.as_slice().to_vec()))
}

fn stack(top: &DMatrix<f64>, bottom: &DMatrix<f64>) -> DMatrix<f64> {
    let mut both = top.clone().resize_vertically(top.nrows() + bottom.nrows(), 0.0);
    both.rows_mut(top.nrows(), bottom.nrows()).copy_from(bottom);
    both
}
