//! The driver and every kernel, on densities written in Rust.

use std::sync::Arc;

use rand::RngExt;
use ulam_core::Result;
use ulam_core::mcmc::diagnostics::{Summary, summarise};
use ulam_core::mcmc::{
    Chain, DensityChain, Family, GradientFree, Heart, Method, Nuts, Output, Report, Run, Shape, TRACED, Tempering,
    Transition, Walk,
};
use ulam_core::random::Stream;
use ulam_core::runtime::Runtime;
use ulam_core::target::{Cost, DensityEvaluator, LogDensity, LogTerms};

const CHAINS: usize = 4;

/// A normal whose coordinates, over their scales, are an autoregression. It records the independent innovations.
#[derive(Clone)]
struct Correlated {
    scales: Vec<f64>,
    correlation: f64,
    /// The mean, in units of the scales.
    distance: f64,
}

impl Correlated {
    fn innovations(&self, position: &[f64]) -> Vec<f64> {
        let unit = |i: usize| position[i] / self.scales[i] - self.distance;
        let later = (1..position.len()).map(|i| (unit(i) - self.correlation * unit(i - 1)) / self.noise());
        std::iter::once(unit(0)).chain(later).collect()
    }

    fn noise(&self) -> f64 {
        (1.0 - self.correlation.powi(2)).sqrt()
    }
}

impl LogDensity for Correlated {
    fn dimension(&self) -> usize {
        self.scales.len()
    }

    fn recorded(&self) -> usize {
        self.scales.len()
    }

    fn has_gradient(&self) -> bool {
        true
    }

    fn cost(&self) -> Cost {
        Cost::Native
    }

    fn evaluator(&self) -> Box<dyn DensityEvaluator + '_> {
        Box::new(self.clone())
    }
}

impl DensityEvaluator for Correlated {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        Ok(LogTerms { prior: 0.0, likelihood: -0.5 * self.innovations(position).iter().map(|z| z * z).sum::<f64>() })
    }

    fn log_terms_and_gradient(&mut self, position: &[f64], beta: f64, gradient: &mut [f64]) -> Result<LogTerms> {
        let z = self.innovations(position);
        for (i, slope) in gradient.iter_mut().enumerate() {
            let own = if i == 0 { z[0] } else { z[i] / self.noise() };
            let next = z.get(i + 1).map_or(0.0, |z| z * self.correlation / self.noise());
            *slope = beta * (next - own) / self.scales[i];
        }
        self.log_terms(position)
    }

    fn record(&mut self, position: &[f64], draw: &mut [f64]) -> Result<()> {
        draw.copy_from_slice(&self.innovations(position));
        Ok(())
    }
}

fn methods() -> Vec<(&'static str, Arc<dyn Method>)> {
    let nuts = Arc::new(Nuts { shape: Shape::Auto, target_acceptance: None, max_depth: 10, max_halvings: 8 });
    let free = |family| Arc::new(GradientFree { family, steps: None });
    vec![
        ("nuts", nuts.clone()),
        ("metropolis", free(Family::RandomWalk)),
        ("slice", free(Family::Slice)),
        ("ensemble", free(Family::Ensemble)),
        ("tempering", Arc::new(Tempering { inner: nuts, has_proper_prior: false })),
    ]
}

fn start(density: &Correlated, method: &dyn Method) -> Run {
    let chain = |index: usize| -> Box<dyn Chain> {
        let start = (0..density.dimension()).map(|i| 2.0 * ((7 * index + 3 * i + 1) as f64).sin()).collect();
        Box::new(DensityChain::new(Arc::new(density.clone()), method, start, None))
    };
    Run::new((0..CHAINS).map(chain).collect(), 1, 1, usize::MAX)
}

/// Advances the run to each of `stops` draws in turn.
fn draw(run: &mut Run, width: usize, stops: &[usize], threads: usize) -> Vec<f64> {
    let length = stops[stops.len() - 1];
    let (mut draws, mut trace) = (vec![0.0; CHAINS * length * width], vec![[0.0; TRACED]; CHAINS * length]);
    for &stop in stops {
        let rooms = draws.chunks_mut(length * width).zip(trace.chunks_mut(length));
        let outputs =
            rooms.map(|(draws, trace)| Output { draws: &mut draws[..stop * width], trace: &mut trace[..stop] });
        run.advance(outputs.collect(), &Runtime::unmonitored(threads)).unwrap();
    }
    draws
}

fn summaries(draws: &[f64], width: usize) -> Vec<Summary> {
    summarise(draws, [CHAINS, draws.len() / CHAINS / width, width], &Runtime::unmonitored(1)).unwrap()
}

fn assert_unit_normals(name: &str, draws: &[f64], width: usize) {
    let squares: Vec<f64> = draws.iter().map(|z| z * z).collect();
    for (values, truth) in [(draws, 0.0), (&squares[..], 1.0)] {
        for summary in summaries(values, width) {
            assert!(
                summary.ess_bulk > 400.0 && (summary.mean - truth).abs() < 4.5 * summary.mcse,
                "{name}: {summary:?}"
            );
        }
    }
}

#[test]
fn every_kernel_copes_with_extreme_scales_correlations_and_distances() {
    let density = Correlated { scales: vec![1e-8, 1.0, 1e8, 1e-3, 1e4], correlation: 0.9999, distance: 1e3 };
    for (name, method) in methods().into_iter().filter(|(name, _)| *name != "tempering") {
        let mut run = start(&density, &*method);
        let draws = draw(&mut run, 5, &[1000], 2);
        assert_unit_normals(name, &draws, 5);
    }
}

#[test]
fn nuts_learns_the_correlations_of_many_dimensions() {
    let density = Correlated { scales: vec![1.0; 120], correlation: 0.99, distance: 10.0 };
    let mut run = start(&density, &*methods()[0].1);
    assert_unit_normals("nuts", &draw(&mut run, 120, &[500], 2), 120);
    for report in run.reports() {
        // With a diagonal metric it would be under 0.1.
        assert!(report.iter().any(|(name, value)| *name == "step_size" && value[0] > 0.25), "{report:?}");
    }
}

#[test]
fn neither_threads_nor_pauses_change_the_draws() {
    let density = Correlated { scales: vec![1.0, 10.0], correlation: 0.5, distance: 0.0 };
    for (name, method) in methods() {
        let whole = draw(&mut start(&density, &*method), 2, &[100], 1);
        assert!(whole == draw(&mut start(&density, &*method), 2, &[0, 1, 50, 100], 3), "{name}");
    }
}

/// A chain with no density and no coordinates: a word whose letters are redrawn one at a time.
struct Word(String);

impl Chain for Word {
    fn resume<'a>(&'a mut self, _: &'a Heart<'a>) -> Box<dyn Walk + 'a> {
        Box::new(self)
    }

    fn report(&self) -> Report {
        vec![]
    }
}

impl Walk for &mut Word {
    fn warm_up(&mut self, random: &mut Stream) -> Result<bool> {
        self.step(random).map(|_| !self.0.contains('?'))
    }

    fn step(&mut self, random: &mut Stream) -> Result<Transition> {
        let place = random.random_range(0..self.0.len());
        self.0.replace_range(place..=place, if random.random_bool(0.25) { "a" } else { "b" });
        Ok(Transition::proposal(1.0))
    }

    fn record(&mut self, draw: &mut [f64]) -> Result<()> {
        draw[0] = self.0.matches('a').count() as f64;
        Ok(())
    }
}

#[test]
fn the_driver_runs_chains_over_any_state() {
    let chains = (0..CHAINS).map(|_| Box::new(Word("????????".into())) as Box<dyn Chain>).collect();
    let summary = summaries(&draw(&mut Run::new(chains, 1, 3, usize::MAX), 1, &[5000], 2), 1)[0];
    assert!((summary.mean - 2.0).abs() < 4.0 * summary.mcse && summary.mcse < 0.03, "{summary:?}");
}
