//! Finds where the integrand rises like a power of the distance to a limit.

use crate::integrate::Axis;

/// The last bin before a singularity holds this share of a usual bin's mass, so that its wild weights do not matter.
const LAST_BIN_SHARE: f64 = 0.01;

/// A weaker singularity does no harm.
const LEAST_EXPONENT: f64 = 0.25;

/// From an exponent of 1 there is no integral, and from a little below, no method could reach it.
const DIVERGENT_EXPONENT: f64 = 0.97;

/// A density like `distance^-exponent` at one end of an axis.
#[derive(Clone, Copy, Debug)]
pub struct Singularity {
    pub axis: usize,
    exponent: f64,
    /// The distance at which the exponent was measured.
    distance: f64,
    /// Whether a further step would bring the map nearer to it.
    pub is_unresolved: bool,
    /// The last bin: the width that it should have, and then its shares of the integral and of the points.
    pub width: f64,
    mass: f64,
    probability: f64,
}

impl Singularity {
    /// Looks at one end of an axis, given the histograms of both halves of a sample. Both must show it.
    pub fn find(axis: &Axis, index: usize, halves: &[Vec<f64>; 2], end: usize, resolution: f64) -> Option<Self> {
        let (bins, edges) = (axis.bins(), axis.edges());
        // The bins nearest to the end are left out, since a sample misses most of what a singularity puts there.
        let counts = [(bins / 128).max(1), (bins / 32).max(3), bins / 8];
        let reach = counts.map(|count| if end == 0 { edges[count] } else { 1.0 - edges[bins - count] });
        let ring = |half: &[f64], ring: usize| {
            let (inner, outer) = (counts[ring], counts[ring + 1]);
            half[if end == 0 { inner..outer } else { bins - outer..bins - inner }].iter().sum::<f64>()
        };
        let [first, second] = [0, 1].map(|half| exponent_of(reach, ring(&halves[half], 1) / ring(&halves[half], 0)));
        let exponent = first?.min(second?);

        let (probability, growth) = (1.0 / bins as f64, (1.0 - exponent).max(0.01));
        let inner_ring = halves.iter().map(|half| ring(half, 0) / half.iter().sum::<f64>()).sum::<f64>() / 2.0;
        let within = inner_ring / ((reach[1] / reach[0]).powf(growth) - 1.0);
        let wanted = (reach[0] * (LAST_BIN_SHARE * probability / within).powf(1.0 / growth)).max(resolution);
        // A power law is trusted only so far beyond the points that showed it.
        let width = wanted.clamp(1e-12 * reach[0], reach[0]);
        let last_width = if end == 0 { edges[1] } else { 1.0 - edges[bins - 1] };
        let (is_unresolved, mass) = (last_width > 1e3 * wanted, (within * (width / reach[0]).powf(growth)).min(1.0));
        Some(Self { axis: index, exponent, distance: reach[0], is_unresolved, width, mass, probability })
    }

    /// The share of the integral that lies nearer to the end than this many points are likely to come.
    pub fn unseen(&self, evals: u64) -> f64 {
        self.mass * (evals as f64 * self.probability).max(1.0).powf(self.exponent.min(1.0) - 1.0)
    }

    /// `power` is that of |f| which the histograms held. From further away, a narrow peak on the limit looks the same.
    pub fn diverges(&self, power: f64) -> bool {
        (self.exponent / power > DIVERGENT_EXPONENT || self.mass > 0.2) && self.distance < 1e-8
    }
}

/// The exponent at which the outer of two rings, between these distances, holds `ratio` times the mass of the inner.
fn exponent_of([near, middle, far]: [f64; 3], ratio: f64) -> Option<f64> {
    let ratio_at = |exponent: f64| {
        let from_middle = |distance: f64| ((1.0 - exponent) * (distance / middle).ln()).exp_m1();
        -from_middle(far) / from_middle(near)
    };
    // A steeper fall is the side of a peak. No point of the bisection is exactly 1.
    let (mut low, mut high) = (LEAST_EXPONENT, 8.1);
    (ratio > ratio_at(high) && ratio < ratio_at(low)).then(|| {
        for _ in 0..20 {
            let exponent = 0.5 * (low + high);
            (low, high) = if ratio < ratio_at(exponent) { (exponent, high) } else { (low, exponent) };
        }
        low
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponent_of_a_power_law_is_recovered() {
        let reach = [1e-6f64, 1e-5, 3e-3];
        for exponent in [0.3, 0.5, 0.99, 2.0] {
            let [near, middle, far] = reach.map(|distance| distance.powf(1.0 - exponent));
            assert!((exponent_of(reach, (far - middle) / (middle - near)).unwrap() - exponent).abs() < 1e-4);
        }
        assert_eq!(exponent_of(reach, (reach[2] - reach[1]) / (reach[1] - reach[0])), None);
    }
}
