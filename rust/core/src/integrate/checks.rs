//! Looks for reasons to doubt an estimate's error bar.

use statrs::function::gamma::checked_gamma_ur;

use super::estimate::{Estimate, pareto_shape};
use super::train::{Trainer, Witness, target_of};
use super::{Map, Row};

/// Fewer than twice this many points must not carry the whole integral.
const FEW_POINTS: usize = 16;

/// Weights whose tail has a Pareto shape above 1/2 have no variance. Up to here, their error bars still hold.
const HEAVY_TAIL: f64 = 0.6;

/// A part that this many points hit on average is missed once in 150 searches.
const FEW_HITS: f64 = 5.0;

const LEAST_Q: f64 = 1e-4;

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    NothingSeen,
    /// The search of the whole region hit the integrand so rarely that it may have missed another part as large.
    Glimpsed,
    FewPoints {
        output: usize,
    },
    HeavyTail {
        output: usize,
        shape: f64,
    },
    /// At a limit of this axis.
    Diverges {
        axis: usize,
    },
    /// Training met the integrand at this point of the unit cube, where the final points hardly go.
    LostPeak {
        output: usize,
        point: Vec<f64>,
    },
    Disagreement {
        q: f64,
    },
}

impl Doubt {
    /// Whether more points through the same map could remove it.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Glimpsed | Self::Diverges { .. })
    }
}

/// At most one doubt about the weights, for the first output that has one.
pub fn check_weights(estimate: &Estimate, map: &Map, trainer: &Trainer) -> Option<Doubt> {
    if let Some(axis) = trainer.divergent_axis() {
        return Some(Doubt::Diverges { axis });
    }
    let outputs = estimate.weights.len();
    let (mut heaviest, mut errors) = (vec![0.0; outputs], vec![0.0; outputs]);
    for (output, weights) in estimate.weights.iter().enumerate().filter(|(_, weights)| weights.total > 0.0) {
        let (tail, error) = (weights.tail(), estimate.sdev(output) * estimate.norm);
        let shape = pareto_shape(&tail);
        let is_heavy = shape > HEAVY_TAIL && tail[0] > 0.2 * error && estimate.evals > 16 * tail.len() as u64;
        if tail.iter().take(FEW_POINTS).sum::<f64>() > 0.5 * weights.total {
            return Some(Doubt::FewPoints { output });
        }
        if is_heavy {
            return Some(Doubt::HeavyTail { output, shape });
        }
        // Witnesses have the weights of evenly counted points.
        let per_point = estimate.evals as f64 / estimate.norm;
        heaviest[target_of(output, outputs)] += tail[0] * per_point;
        errors[target_of(output, outputs)] += estimate.sdev(output);
    }
    let is_lost = |witness: &&Witness| {
        let (weight, error) = (witness.weight_under(map), errors[witness.target]);
        weight > 4.0 * heaviest[witness.target]
            && weight / estimate.evals as f64 > 2.0 * error
            && witness.mass > 0.01 * error
    };
    if let Some(witness) = trainer.witnesses.iter().filter(is_lost).max_by(|a, b| a.value.total_cmp(&b.value)) {
        let output = (0..outputs).find(|&output| target_of(output, outputs) == witness.target).unwrap_or(0);
        return Some(Doubt::LostPeak { output, point: witness.point.clone() });
    }
    if estimate.weights.iter().all(|weights| weights.total == 0.0) {
        return Some(Doubt::NothingSeen);
    }
    (trainer.first_hits < FEW_HITS && !map.is_identity()).then_some(Doubt::Glimpsed)
}

/// How well the counted iterations agree with each other.
#[derive(Clone, Copy, Debug)]
pub struct Agreement {
    /// For the output that agrees worst.
    pub chi2: f64,
    pub dof: usize,
    /// The chance that the worst of the outputs would be so bad.
    pub q: f64,
}

impl Agreement {
    /// Far smaller iterations than the last are left out. They hardly count, and their own errors are the least sure.
    pub fn of(rows: &[Row], outputs: usize) -> Self {
        let least = rows.last().map_or(0, |row| row.evals / 32);
        let rows: Vec<&Row> = rows.iter().filter(|row| !row.pulls.is_empty() && row.evals > least).collect();
        // An output that is zero everywhere has no pull.
        let chi2_of =
            |output: usize| rows.iter().map(|row| row.pulls[output].powi(2)).filter(|square| !square.is_nan()).sum();
        let (chi2, dof) = ((0..outputs).map(chi2_of).fold(0.0, f64::max), rows.len());
        let single = checked_gamma_ur(dof as f64 / 2.0, chi2.min(1e300) / 2.0).unwrap_or(1.0);
        Self { chi2, dof, q: -(outputs as f64 * (-single).ln_1p()).exp_m1() }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        (self.q < LEAST_Q).then_some(Doubt::Disagreement { q: self.q })
    }
}
