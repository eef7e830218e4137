use super::*;
use crate::mcmc::Heart;
use crate::mcmc::jump::testing::{check_with_geweke, sweep_once};
use crate::models::geweke::Joint;
use crate::models::variates::{categorical, gamma};

/// Two pairs share their x, which leaves seven gaps.
const X: [f64; 10] = [0.0, 1.0, 1.0, 2.0, 4.0, 5.0, 6.0, 6.0, 7.0, 9.0];
const K_PRIOR: [f64; 5] = [2.0, 2.0, 1.0, 1.5, 1.0];
const PRIOR: LevelPrior =
    LevelPrior { level_mean: 0.0, level_sd: 1.0, noise_shape: 3.0, noise_scale: 0.8, least_sd: 0.0 };

struct Series([f64; 10], State);

impl Series {
    fn model(&self) -> LevelShifts {
        let pulses = vec![[0.0..1.0, 1.0..2.0], [1.5..3.5, 3.5..6.5]];
        LevelShifts { pulses, ..LevelShifts::new(&X, &self.0, &K_PRIOR.map(f64::ln), PRIOR) }
    }
}

impl Joint for Series {
    fn draw_parameters(&mut self, random: &mut Stream) {
        let (k, mut gaps) = (categorical(random, &K_PRIOR), vec![]);
        while gaps.len() < k {
            gaps.extend(Some((7.0 * uniform(random)) as usize).filter(|gap| !gaps.contains(gap)));
        }
        gaps.sort();
        let rows_before = [1, 3, 4, 5, 6, 8, 9];
        let inner = gaps.iter().map(|&gap| Cut { position: gap as f64 + uniform(random), index: rows_before[gap] });
        let [first, last] = self.model().ends();
        self.1.partition.cuts = [first].into_iter().chain(inner).chain([last]).collect();
        self.1.levels = (0..=k).map(|_| normal(random)).collect();
        self.1.precision = gamma(random, 3.0) / (3.0 * 0.64);
    }

    fn draw_data(&mut self, random: &mut Stream) {
        for ((from, to), level) in self.1.partition.segments().zip(&self.1.levels) {
            self.0[from.index..to.index].fill_with(|| level + normal(random) / self.1.precision.sqrt());
        }
    }

    fn update(&mut self, random: &mut Stream, heart: &Heart) {
        let model = self.model();
        (0..3).for_each(|_| sweep_once(&model, &mut self.1, 1.0, random, heart));
    }

    fn statistics(&self) -> Vec<f64> {
        let State { partition, levels, precision, .. } = &self.1;
        let (k, residual) = (partition.count() as f64, self.0[0] - levels[0]);
        vec![k, k * k, partition.cuts[1].position, levels[0].powi(2), *precision, precision * residual * residual]
    }
}

#[test]
fn passes_gewekes_test_only_with_its_jacobians() {
    let state = State { partition: Partition { cuts: vec![] }, levels: vec![], precision: 1.0, squares: 0.0 };
    check_with_geweke(&mut Series([0.0; 10], state), 4000, 25);
}

#[test]
fn a_tiny_scatter_survives_beside_a_large_level() {
    let values: Vec<f64> = (0..100_000).map(|row| 1.0 + if row % 2 == 0 { 1e-9 } else { -1e-9 }).collect();
    let cut = |index| Cut { position: 0.0, index };
    let (_, _, scatter) = Sums::new(&values).between(cut(99_000), cut(99_100));
    assert!((scatter / 1e-16 - 1.0).abs() < 1e-4, "{scatter}");
}
