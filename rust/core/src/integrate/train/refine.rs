//! Makes the next map of one axis from a histogram of weights in the uniform coordinate.

use super::singular::Singularity;
use crate::integrate::Axis;
use crate::integrate::domain::RESOLUTION;

/// No bin keeps less than this share of its points in one step, so one unlucky sample cannot lose a peak.
const LEAST_RATIO: f64 = 0.1;

pub struct Request<'a> {
    /// The histograms of two independent halves of the sample, over the bins of `axis`.
    pub halves: [Vec<f64>; 2],
    pub axis: &'a Axis,
    pub index: usize,
    /// Stretches of the uniform coordinate, and the share of points that each must get.
    pub claims: Vec<(std::ops::Range<f64>, f64)>,
    /// The share of points that is spread evenly.
    pub uniform_share: f64,
    /// The share that follows the square root of the density, which has the same peaks and wider tails.
    pub soft_share: f64,
    /// The part of the full step to take, from 0 to 1.
    pub rate: f64,
    /// Neighbouring bins differ in width by about this factor at most.
    pub grade: f64,
    pub resolution: [f64; 2],
}

pub fn refine(request: Request) -> (Axis, Vec<Singularity>) {
    let Request { axis, halves, .. } = &request;
    let old_bins = axis.bins() as f64;
    let ends = [0, 1].map(|end| Singularity::find(axis, request.index, halves, end, request.resolution[end]));
    let mut ratios = denoise(halves);
    let mean = ratios.iter().sum::<f64>() / old_bins;
    ratios.iter_mut().for_each(|ratio| *ratio = if mean > 0.0 { (*ratio / mean).max(LEAST_RATIO) } else { 1.0 });
    if request.rate < 1.0 {
        ratios.iter_mut().for_each(|ratio| *ratio = ratio.powf(request.rate));
    }
    let claimed: f64 = request.claims.iter().map(|(_, share)| share).sum();
    for (stretch, share) in &request.claims {
        let bins = &mut ratios[(stretch.start * old_bins) as usize..(stretch.end * old_bins).ceil() as usize];
        let added = share / (1.0 - claimed) * old_bins / bins.len() as f64;
        bins.iter_mut().for_each(|ratio| *ratio += added);
    }
    if request.soft_share > 0.0 {
        let soft: Vec<f64> = ratios.iter().zip(axis.widths()).map(|(ratio, width)| (ratio * width).sqrt()).collect();
        let scale =
            request.soft_share / (1.0 - request.soft_share) * ratios.iter().sum::<f64>() / soft.iter().sum::<f64>();
        ratios.iter_mut().zip(soft).for_each(|(ratio, soft)| *ratio += scale * soft);
    }
    // Topping up to the uniform share, rather than adding it, leaves a settled map as it is.
    let floor = request.uniform_share * ratios.iter().sum::<f64>();
    ratios.iter_mut().zip(axis.widths()).for_each(|(ratio, width)| *ratio = ratio.max(floor * width));

    let mut widths: Vec<f64> = axis.rebinned(&ratios, axis.bins()).widths().collect();
    let mut position = 0.0;
    for width in &mut widths {
        position += *width;
        let finest = request.resolution[usize::from(position > 0.5)];
        *width = width.max(finest).max(RESOLUTION * position);
    }
    for end in [0, 1] {
        let start = ends[end].map_or(1.0, |singularity| singularity.width / request.grade);
        widths = graded(&widths, start, request.grade);
        widths.reverse();
    }
    (Axis::from_widths(&widths).resampled(axis.bins()), ends.into_iter().flatten().collect())
}

/// The χ² distance between two maps on a coarse scale: the relative variance that the change should remove.
pub fn change(old: &Axis, new: &Axis) -> f64 {
    const CELLS: usize = 32;
    let in_old = |cell: usize| old.invert(new.at(cell as f64 / CELLS as f64)).0;
    let edges: Vec<f64> = (0..=CELLS).map(in_old).collect();
    edges.windows(2).map(|cell| 1.0 / (cell[1] - cell[0])).sum::<f64>() / (CELLS * CELLS) as f64 - 1.0
}

/// Splits bins so that none is much wider than the one before it.
///
/// Without this, the whole tail of a narrow peak lies in one wide bin, where it is rarely hit and then weighs a lot.
fn graded(widths: &[f64], mut previous: f64, grade: f64) -> Vec<f64> {
    let mut graded = Vec::with_capacity(widths.len() + 64);
    for &width in widths {
        let mut rest = width;
        while rest > (grade + 1.0) * previous {
            previous *= grade;
            graded.push(previous);
            rest -= previous;
        }
        graded.push(rest);
        previous = rest.max(previous.min(width));
    }
    graded
}

/// The sum of the halves, with each scale of detail shrunk by how much of it is noise (a Wiener filter on
/// average-interpolating wavelets). An axis that does not matter stays flat, and a smooth one stays smooth.
fn denoise(halves: &[Vec<f64>; 2]) -> Vec<f64> {
    let combined = |sign: f64| halves[0].iter().zip(&halves[1]).map(|(a, b)| a + sign * b).collect::<Vec<_>>();
    let (mut signal, mut noise, mut scales) = (combined(1.0), combined(-1.0), vec![]);
    while signal.len() > 1 {
        let power = |details: &[f64]| details.iter().map(|detail| detail * detail).sum::<f64>();
        let (details, noise_power) = (coarsen(&mut signal), power(&coarsen(&mut noise)));
        // The more details a scale has, the better its noise is known.
        let caution = 1.0 + 2.0 / (details.len() as f64).sqrt();
        scales.push(((1.0 - caution * noise_power / power(&details)).max(0.0), details));
    }
    for (gain, details) in scales.into_iter().rev() {
        let mut finer = vec![[0.0; 2]; signal.len()];
        for (cell, pair) in finer.iter_mut().enumerate() {
            let step = predicted_step(&signal, cell) + gain * details[cell];
            *pair = [signal[cell] - step, signal[cell] + step];
        }
        signal = finer.into_flattened();
    }
    signal
}

/// Averages pairs of cells, and returns what the averages fail to predict.
fn coarsen(cells: &mut Vec<f64>) -> Vec<f64> {
    let pairs = cells.as_chunks().0;
    let coarse: Vec<f64> = pairs.iter().map(|[a, b]| 0.5 * (a + b)).collect();
    let details =
        pairs.iter().enumerate().map(|(cell, [a, b])| 0.5 * (b - a) - predicted_step(&coarse, cell)).collect();
    *cells = coarse;
    details
}

/// How far the right half of a cell lies above its average, judged from its neighbours.
#[inline(always)]
fn predicted_step(cells: &[f64], cell: usize) -> f64 {
    let (left, right) = (cell.saturating_sub(1), (cell + 1).min(cells.len() - 1));
    (cells[right] - cells[left]) * if right - left == 2 { 0.125 } else { 0.25 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_both_halves_show_is_kept_and_what_they_dispute_is_dropped() {
        let slope: Vec<f64> = (0..64).map(|cell| 10.0 + f64::from(cell)).collect();
        let rough =
            |size: f64| slope.iter().enumerate().map(|(cell, y)| y + size * (cell % 2) as f64 - size / 2.0).collect();
        for (cell, value) in denoise(&[rough(8.0), rough(-2.0)]).iter().enumerate() {
            assert!((value - 2.0 * slope[cell]).abs() < 1e-9);
        }
    }

    #[test]
    fn grading_keeps_the_length_and_closes_the_gap() {
        let widths = graded(&[1e-6, 1.0], 1.0, 2.0);
        assert!((widths.iter().sum::<f64>() - 1.000001).abs() < 1e-12);
        assert!(widths.windows(2).all(|pair| pair[1] <= 3.0 * pair[0]));
    }
}
