//! What warm-up learns: where components dwell, and how the shared coordinates vary.

use super::{Axis, Components, State};
use crate::mcmc::jump::Sweep;
use crate::mcmc::jump::blobs::{self, Blob, Blobs, log_sum};
use crate::mcmc::step_size::StepSize;
use crate::models::variates::categorical_from_logs;
use crate::random::Stream;

const MOST_SEEN: usize = 600;
const FEWEST_SEEN: usize = 30;
/// The share of births that are drawn as under the prior, once there are sites.
const BLIND: f64 = 0.5;
/// The share of a blind birth's coordinate that has Cauchy's tails.
const WILD: f64 = 0.05;

#[derive(Clone, Default)]
pub struct Tuning {
    /// The sweeps so far.
    pub(super) age: usize,
    /// Where cooling starts.
    pub(super) first_beta: f64,
    /// States at the inverse temperature `seen_at`, `stride` sweeps apart.
    seen: Vec<Vec<f64>>,
    seen_at: f64,
    stride: usize,
    /// Weighted by how often they are occupied. The rest of the components wander, with the share `wandering`.
    pub(super) sites: Blobs,
    wandering: f64,
    /// The sites, weighted by how doubtful it is that they are occupied.
    nurseries: Blobs,
    pub(super) shared: Option<Blob>,
    /// For each shared coordinate, and then for trajectories.
    pub(super) steps: Vec<StepSize>,
    /// One more than the accepted splits and merges, by the axis that is shared out and the axis that sets the order.
    pub(super) splits: Vec<f64>,
    pub(super) nans: u64,
    pub(super) first_nan: Vec<f64>,
}

impl Axis {
    /// The logistic distribution is exactly the coordinate of a uniform prior, and wide enough for most others.
    pub(super) fn draw(&self, sweep: &mut Sweep) -> f64 {
        let (share, is_wild) = (sweep.uniform(), sweep.uniform() < WILD);
        let cauchy = || (std::f64::consts::PI * (share - 0.5)).tan();
        self.centre + self.scale * if is_wild { cauchy() } else { (share / (1.0 - share)).ln() / 3f64.ln() }
    }

    fn log_density(&self, x: f64) -> f64 {
        let score = (x - self.centre) / self.scale;
        let tail = (-score.abs() * 3f64.ln()).exp();
        let logistic = 3f64.ln() * tail / ((1.0 + tail) * (1.0 + tail));
        (((1.0 - WILD) * logistic + WILD / (std::f64::consts::PI * (1.0 + score * score))) / self.scale).ln()
    }
}

fn log_blind(axes: &[Axis], component: &[f64]) -> f64 {
    axes.iter().zip(component).map(|(axis, &x)| axis.log_density(x)).sum()
}

impl Tuning {
    pub(super) fn begin(&mut self, model: &Components, state: &State) {
        let width = model.axes.len();
        self.first_beta = (10.0 / state.terms.likelihood.abs()).clamp(1e-12, 0.1);
        self.steps = vec![StepSize::new(1.0, 0.4, 1e150); model.shared];
        self.steps.push(StepSize::new(0.3, 0.7, 1.2));
        self.splits = (0..width * width).map(|pair| f64::from(pair / width != pair % width)).collect();
    }

    pub(super) fn observe(&mut self, state: &State, beta: f64) {
        if self.seen.is_empty() || (beta - self.seen_at).abs() > 0.2 * beta {
            (self.seen, self.seen_at, self.stride) = (vec![], beta, 1);
        }
        if self.seen.len() == MOST_SEEN {
            self.seen = self.seen.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
        if self.age.is_multiple_of(self.stride) {
            self.seen.push(state.values.clone());
        }
    }

    pub(super) fn learn(&mut self, model: &Components) {
        let states = self.seen.len();
        if states < FEWEST_SEEN {
            return;
        }
        if model.shared > 0 {
            let points: Vec<&[f64]> = self.seen.iter().map(|values| &values[..model.shared]).collect();
            let (mean, scales) = blobs::moments(&points);
            let upright = Blob::upright(1.0, &mean, &scales);
            let is_ample = states > 10 * model.shared;
            self.shared =
                upright.clone().filter(|_| is_ample).and_then(|seed| blobs::fit(&points, vec![seed], None).pop());
            self.shared = self.shared.take().or(upright);
        }
        let points: Vec<&[f64]> = self.seen.iter().flat_map(|values| model.each(values)).collect();
        let background: Vec<f64> = points.iter().map(|point| log_blind(&model.axes, point)).collect();
        let sites = blobs::fit(&points, self.seeds(model), Some(&background));
        self.wandering =
            (1.0 - sites.iter().map(|site| site.mass).sum::<f64>() / points.len() as f64).clamp(0.001, 0.99);
        self.nurseries = Blobs::new(sites.clone(), |site| {
            let occupied = (site.mass / states as f64).min(1.0);
            0.01 + (occupied * (1.0 - occupied)).sqrt()
        });
        self.sites = Blobs::new(sites, |site| site.mass);
        self.seen.drain(..states / 3);
        let step = &mut self.steps[model.shared];
        step.restart(step.settled().max(0.05));
    }

    /// The components of a few states, less those that repeat another.
    fn seeds(&self, model: &Components) -> Vec<Blob> {
        let mut seeds: Vec<Blob> = vec![];
        for values in self.seen.iter().rev().step_by(self.seen.len() / 8) {
            for component in model.each(values) {
                if seeds.iter().any(|seed| seed.distance(component) < 9.0 * model.axes.len() as f64) {
                    continue;
                }
                // In each of some other states, its match is the nearest component on a logarithmic scale, on which
                // the axes that pin it down count the most.
                let gap = |other: &[f64]| {
                    let gaps =
                        model.axes.iter().zip(component).zip(other).map(|((axis, a), b)| (a - b).abs() / axis.scale);
                    gaps.map(|gap| gap + (gap + 1e-9).ln()).sum::<f64>()
                };
                let nearest = |values| model.each(values).min_by(|a, b| gap(a).total_cmp(&gap(b)));
                let others = self.seen.iter().step_by(self.seen.len() / FEWEST_SEEN);
                let matches: Vec<&[f64]> = others.filter_map(|values| nearest(values)).collect();
                let scale = |axis: usize| {
                    let mut gaps: Vec<f64> =
                        matches.iter().map(|other| (other[axis] - component[axis]).abs()).collect();
                    gaps.retain(|gap| *gap > 0.0);
                    gaps.sort_by(f64::total_cmp);
                    gaps.get(gaps.len() / 4).map_or(0.0, |gap| 2.0 * gap)
                };
                let scales: Vec<f64> = (0..model.axes.len()).map(scale).collect();
                seeds.extend(Blob::upright(0.5 * self.seen.len() as f64, component, &scales));
            }
        }
        seeds
    }

    fn blind_share(&self) -> f64 {
        if self.nurseries.blobs.is_empty() { 1.0 } else { BLIND }
    }

    pub(super) fn draw_birth(&self, axes: &[Axis], sweep: &mut Sweep) -> Vec<f64> {
        if sweep.uniform() < self.blind_share() {
            axes.iter().map(|axis| axis.draw(sweep)).collect()
        } else {
            self.nurseries.draw(sweep.random)
        }
    }

    pub(super) fn log_birth(&self, axes: &[Axis], component: &[f64]) -> f64 {
        let blind = self.blind_share().ln() + log_blind(axes, component);
        log_sum([blind, (1.0 - BLIND).ln() + self.nurseries.log_density(component)].into_iter())
    }

    /// For each site and then for none, the log chance that a component here belongs to it.
    pub(super) fn log_memberships(&self, axes: &[Axis], component: &[f64]) -> Vec<f64> {
        let wandering = (self.wandering / (1.0 - self.wandering)).ln() + log_blind(axes, component);
        let mut logs: Vec<f64> = self.sites.log_terms(component).chain([wandering]).collect();
        let total = log_sum(logs.iter().copied());
        logs.iter_mut().for_each(|log| *log -= total);
        logs
    }

    /// A site for the component, if it draws one, with the log chance of that.
    pub(super) fn draw_site(&self, axes: &[Axis], component: &[f64], random: &mut Stream) -> Option<(usize, f64)> {
        if self.sites.blobs.is_empty() {
            return None;
        }
        let logs = self.log_memberships(axes, component);
        let site = categorical_from_logs(random, &mut logs.clone());
        (site < self.sites.blobs.len()).then(|| (site, logs[site]))
    }
}
