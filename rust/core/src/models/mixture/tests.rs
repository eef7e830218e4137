use super::*;
use crate::mcmc::Heart;
use crate::mcmc::jump::testing::{check_with_geweke, sweep_once};
use crate::models::geweke::Joint;
use crate::models::variates::{categorical, dirichlet};

struct Sample {
    prior: MixturePrior,
    /// At zero the data must not matter, so they are not drawn from the model.
    beta: f64,
    values: [f64; 6],
    components: Vec<Component>,
    spread: f64,
}

fn prior(counts: (usize, usize), concentration: f64) -> MixturePrior {
    let spread = (3.0, 4.0);
    MixturePrior { mean: 0.0, mean_sd: 1.0, concentration, precision_shape: 2.5, spread, least_sd: 0.0, counts }
}

fn sample(counts: (usize, usize), concentration: f64, beta: f64) -> Sample {
    Sample { prior: prior(counts, concentration), beta, values: [0.0; 6], components: vec![], spread: 1.0 }
}

impl Joint for Sample {
    fn draw_parameters(&mut self, random: &mut Stream) {
        let (least, most) = self.prior.counts;
        let mut weights =
            vec![self.prior.concentration; least + (uniform(random) * (most - least + 1) as f64) as usize];
        dirichlet(random, &mut weights);
        self.spread = gamma(random, 3.0) / 4.0;
        let component =
            |weight| Component { weight, mean: normal(random), precision: gamma(random, 2.5) / self.spread };
        self.components = weights.into_iter().map(component).collect();
    }

    fn draw_data(&mut self, random: &mut Stream) {
        let weights: Vec<f64> = self.components.iter().map(|component| component.weight).collect();
        self.values.fill_with(|| {
            let component = self.components[categorical(random, &weights)];
            self.beta * component.mean + normal(random) / component.precision.powf(0.5 * self.beta)
        });
    }

    fn update(&mut self, random: &mut Stream, heart: &Heart) {
        let model = Mixture::new(&self.values, self.prior);
        let mut state = model.state(self.components.clone(), self.spread);
        for _ in 0..3 {
            sweep_once(&model, &mut state, self.beta, random, heart);
        }
        (self.components, self.spread) = (state.components, state.spread);
    }

    fn statistics(&self) -> Vec<f64> {
        let k = self.components.len() as f64;
        let mean = |term: fn(&Component) -> f64| self.components.iter().map(term).sum::<f64>() / k;
        let centre = k * mean(|component| component.weight * component.mean);
        let mut statistics = vec![
            self.spread,
            centre * self.values[0],
            mean(|component| component.weight.ln()),
            mean(|component| component.mean.powi(2)),
            mean(|component| component.precision.ln()),
            mean(|component| component.weight * component.precision.ln()),
        ];
        statistics.extend((self.prior.counts.0 < self.prior.counts.1).then_some([k, k * k]).into_iter().flatten());
        statistics
    }
}

#[test]
fn passes_gewekes_test_only_with_its_jacobians() {
    check_with_geweke(&mut sample((1, 5), 1.0, 1.0), 3000, 20);
    check_with_geweke(&mut sample((1, 4), 1.7, 1.0), 3000, 20);
}

#[test]
fn so_do_the_moves_for_other_temperatures_and_for_a_fixed_count() {
    check_with_geweke(&mut sample((1, 4), 1.7, 0.0), 3000, 20);
    check_with_geweke(&mut sample((3, 3), 1.0, 0.0), 10_000, 40);
}

#[test]
fn a_datum_far_from_every_component_keeps_its_exact_density() {
    let model = Mixture::new(&[0.0, 0.5, 100.0], prior((1, 1), 1.0));
    let mut state = model.state(vec![Component { weight: 1.0, mean: 0.0, precision: 4.0 }], 1.0);
    assert!((state.fit.log_likelihood - (3.0 * 2f64.ln() - 0.5 - 20_000.0)).abs() < 1e-9);
    let random = &mut crate::random::stream(0, crate::random::Purpose::Chain, 0, 0);
    assert_eq!(state.fit.allocate(&model.data, &state.components, random), [[3.0, 100.5, 10_000.25]]);
}
