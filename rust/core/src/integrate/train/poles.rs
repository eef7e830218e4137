//! Draws points towards places where the integrand is infinite.
//!
//! At a pole such as 1/r² in three dimensions, each marginal is almost flat, and the weights through a map of the
//! marginals have no variance. A density like `distance^(-2/3)` on every axis gives them one, for all but the
//! strongest poles that have an integral.

use super::Witness;
use crate::integrate::domain::RESOLUTION;
use crate::integrate::estimate::pareto_shape;
use crate::integrate::{Axis, Map};

/// In more dimensions, the top of a smooth peak is too rarely hit to be told from a pole, except at a limit.
const MOST_DIMENSIONS: usize = 6;

/// Enough for the corners of a cube.
const MOST_POLES: usize = 8;

/// The share of each axis's points that goes to the poles.
const SHARE: f64 = 0.5;

/// The map with points drawn towards the poles that the witnesses show, if they show any. `sizes` holds the integral
/// of each target.
pub fn attend(marginals: &Map, witnesses: &[Witness], sizes: &[f64]) -> Option<Map> {
    let height = |witness: &Witness| witness.value / sizes[witness.target];
    let mut highest: Vec<&Witness> = witnesses.iter().filter(|witness| height(witness).is_finite()).collect();
    highest.sort_by(|a, b| height(b).total_cmp(&height(a)));
    highest.truncate(24);
    // The highest values of a bounded integrand bunch together.
    if pareto_shape(&highest.iter().map(|witness| height(witness)).collect::<Vec<_>>()) < 0.25 {
        return None;
    }
    highest.retain(|witness| witness.weight_under(marginals) > 2.5 * sizes[witness.target]);
    let uniform =
        |witness: &&Witness| marginals.axes.iter().zip(&witness.point).map(|(axis, &x)| axis.invert(x).0).collect();
    let points: Vec<Vec<f64>> = highest.iter().map(uniform).collect();
    let mut poles: Vec<&Vec<f64>> = vec![];
    for point in &points {
        let is_near = |pole: &&Vec<f64>| pole.iter().zip(point).all(|(a, b)| (a - b).abs() < 0.45);
        if poles.len() < MOST_POLES && !poles.iter().any(is_near) {
            poles.push(point);
        }
    }
    let centres = |axis: usize| -> Vec<f64> {
        if marginals.axes.len() > MOST_DIMENSIONS {
            let all_near =
                |end: &f64| points.len() >= 4 && points.iter().take(8).all(|point| (point[axis] - end).abs() < 0.15);
            return [0.0, 1.0].into_iter().filter(all_near).collect();
        }
        // A witness near to an end most likely stands for a pole on it.
        poles
            .iter()
            .map(|pole| if (0.02..0.98).contains(&pole[axis]) { pole[axis] } else { pole[axis].round() })
            .collect()
    };
    let axes = marginals.axes.iter().enumerate().map(|(index, axis)| attracted(axis, &centres(index)));
    Some(Map { axes: axes.collect() }).filter(|map| map != marginals)
}

/// The axis with a share of its points moved towards these values of its uniform coordinate.
fn attracted(axis: &Axis, centres: &[f64]) -> Axis {
    if centres.is_empty() {
        return axis.clone();
    }
    let pull = |centre: f64, y: f64| ((y - centre).cbrt() + centre.cbrt()) / ((1.0 - centre).cbrt() + centre.cbrt());
    let below = |y: f64| {
        (1.0 - SHARE) * y + SHARE * centres.iter().map(|&centre| pull(centre, y)).sum::<f64>() / centres.len() as f64
    };

    let distances = (0..64).map(|step| 0.7f64.powi(step));
    let mut knots: Vec<f64> = distances
        .flat_map(|distance| centres.iter().flat_map(move |centre| [centre - distance, centre + distance]))
        .collect();
    knots.retain(|knot| (0.0..1.0).contains(knot));
    knots.extend((0..=64).map(|step| f64::from(step) / 64.0));
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    let masses: Vec<f64> = knots
        .iter()
        .map(|&y| below(y))
        .collect::<Vec<_>>()
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).max(1e-300))
        .collect();
    let warp = Axis::from_widths(&knots.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>())
        .rebinned(&masses, axis.bins());
    let edges: Vec<f64> = warp.edges().iter().map(|&y| axis.at(y)).collect();
    Axis::from_widths(&edges.windows(2).map(|bin| (bin[1] - bin[0]).max(RESOLUTION * bin[1])).collect::<Vec<_>>())
}
