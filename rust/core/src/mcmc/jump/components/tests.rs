//! Bumps with a normal centre and a lognormal height, on a normal background.

use super::*;
use crate::mcmc::Heart;
use crate::mcmc::jump::Score;
use crate::mcmc::jump::testing::check_with_geweke;
use crate::models::geweke::{Joint, with_heart};
use crate::models::variates::{categorical, normal};
use crate::random::{Purpose, stream};
use crate::target::LogDensity;

const X: [f64; 3] = [-1.0, 0.0, 1.0];
const K_PRIOR: [f64; 4] = [1.0, 1.5, 1.5, 1.0];

#[derive(Clone, Copy)]
struct Bumps {
    k: usize,
    y: [f64; 3],
    has_gradient: bool,
}

fn curve(values: &[f64], x: f64) -> f64 {
    values[0] + values[1..].chunks(2).map(|bump| (bump[1] - (x - bump[0]).powi(2)).exp()).sum::<f64>()
}

impl LogDensity for Bumps {
    fn dimension(&self) -> usize {
        1 + 2 * self.k
    }

    fn recorded(&self) -> usize {
        0
    }

    fn has_gradient(&self) -> bool {
        self.has_gradient
    }

    fn cost(&self) -> Cost {
        Cost::Native
    }

    fn evaluator(&self) -> Box<dyn DensityEvaluator + '_> {
        Box::new(*self)
    }
}

impl DensityEvaluator for Bumps {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        let prior = position.iter().map(|z| -0.5 * (z * z + std::f64::consts::TAU.ln())).sum();
        let likelihood = X.iter().zip(self.y).map(|(&x, y)| -0.5 * (y - curve(position, x)).powi(2)).sum();
        Ok(LogTerms { prior, likelihood })
    }

    /// The prior's gradient alone. Any force field leaves the posterior invariant.
    fn log_terms_and_gradient(&mut self, position: &[f64], _: f64, gradient: &mut [f64]) -> Result<LogTerms> {
        gradient.iter_mut().zip(position).for_each(|(slope, z)| *slope = -z);
        self.log_terms(position)
    }

    fn record(&mut self, _: &[f64], _: &mut [f64]) -> Result<()> {
        Ok(())
    }
}

struct Spectrum {
    bumps: Bumps,
    values: Vec<f64>,
    tuning: Tuning,
}

impl Spectrum {
    fn run(&mut self, sweeps: usize, is_tuning: bool, random: &mut Stream, heart: &Heart) {
        let member = |k: usize| Member {
            density: Arc::new(Bumps { k, ..self.bumps }),
            log_prior: K_PRIOR[k].ln(),
            columns: vec![],
        };
        let axis = |lower| Axis { centre: 0.2, scale: 0.8, lower, upper: f64::INFINITY };
        let model = Components {
            members: (0..4).map(member).collect(),
            places: (0..4).map(|k| (0..1 + 2 * k).collect()).collect(),
            least: 0,
            shared: 1,
            axes: vec![axis(f64::NEG_INFINITY), axis(0.0)],
            order_by: Some(0),
            moves: vec![],
            has_built_in_jumps: true,
            start: (self.values.len() / 2, self.values.clone()),
        };
        let (evaluators, scores) = (&mut model.scratch(), &mut [Score::default(); MOVES.len()]);
        let mut state = model.start(evaluators, random).unwrap();
        let sweep = &mut Sweep { beta: 1.0, is_tuning, random, heart, scores };
        (0..sweeps).for_each(|_| model.sweep(&mut state, &mut self.tuning, evaluators, sweep).unwrap());
        if is_tuning {
            model.learn(&mut self.tuning);
        }
        self.values = state.values;
    }
}

impl Joint for Spectrum {
    fn draw_parameters(&mut self, random: &mut Stream) {
        self.values = (0..1 + 2 * categorical(random, &K_PRIOR)).map(|_| normal(random)).collect();
    }

    fn draw_data(&mut self, random: &mut Stream) {
        self.bumps.y = X.map(|x| curve(&self.values, x) + normal(random));
    }

    fn update(&mut self, random: &mut Stream, heart: &Heart) {
        self.run(2, false, random, heart);
    }

    fn statistics(&self) -> Vec<f64> {
        let total = |axis: usize| self.values[1..].chunks(2).map(|bump| bump[axis]).sum();
        let residual = self.bumps.y[1] - curve(&self.values, 0.0);
        vec![(self.values.len() / 2) as f64, self.values[0], total(0), total(1), residual]
    }
}

#[test]
fn passes_gewekes_test_with_sites_learnt_elsewhere_and_only_with_its_jacobian() {
    for has_gradient in [true, false] {
        let bumps = Bumps { k: 0, y: [4.0, 0.0, 3.0], has_gradient };
        let mut spectrum = Spectrum { bumps, values: vec![0.0], tuning: Tuning::default() };
        with_heart(|heart| spectrum.run(3000, true, &mut stream(0, Purpose::Chain, 0, 0), heart));
        assert!(!spectrum.tuning.sites.blobs.is_empty());
        check_with_geweke(&mut spectrum, 6000, 20);
    }
}
