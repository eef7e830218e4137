use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector, Vector3};
use proptest::prelude::*;

use super::births::Sightings;
use super::candidate::Candidate;
use super::periodogram::Periodogram;
use super::state::Planet;
use super::*;
use crate::mcmc::Heart;
use crate::mcmc::jump::Score;
use crate::mcmc::jump::testing::check_with_geweke;
use crate::models::geweke::Joint;
use crate::models::variates::{categorical, normal, uniform};
use crate::random::{Purpose, stream};

/// Two instruments and a trend, at uneven times.
fn survey(count: usize, has_stellar_noise: bool) -> Survey {
    let random = &mut stream(1, Purpose::Chain, 0, 0);
    let mut times: Vec<f64> = (0..count).map(|_| 10.0 * uniform(random) - 5.0).collect();
    times.sort_by(f64::total_cmp);
    let mut noise = vec![LogUniform::new(0.0, 4.0, 1.0), LogUniform::new(0.0, 3.0, 0.5)];
    noise.extend([LogUniform::new(0.0, 1.0, 1.0); 2]);
    if has_stellar_noise {
        let amplitude = LogUniform::new(0.0, 3.0, 1.0);
        noise.extend([amplitude, LogUniform::new(1.0, 5.0, 0.0), LogUniform::new(0.3, 5.0, 0.0), amplitude]);
    }
    let frequency = LogUniform::new(0.05, 1.0, 0.0);
    Survey {
        times,
        velocities: (0..count).map(|_| 2.0 * normal(random)).collect(),
        errors: (0..count).map(|_| 0.5 + uniform(random)).collect(),
        instruments: (0..count).map(|row| row / 4 % 2).collect(),
        repeats: (0..count).filter(|row| row % 4 > 0 && row % 8 != 6).collect(),
        baseline: vec![],
        prior: Prior {
            most_planets: 2,
            frequency,
            rare_above: 0.7,
            has_nightly_noise: true,
            amplitudes: vec![1.0, 3.0],
            noise,
            shares: vec![0.5; 2],
        },
    }
    .with_baseline(&[2.0, 2.0, 0.2])
}

/// From the definition.
fn dense_covariance(survey: &Survey, logarithms: &[f64]) -> DMatrix<f64> {
    let values: Vec<f64> = survey.prior.noise.iter().zip(logarithms).map(|(range, at)| range.value(*at)).collect();
    DMatrix::from_fn(survey.times.len(), survey.times.len(), |i, j| {
        let (lag, white) = ((survey.times[i] - survey.times[j]).abs(), values[survey.instruments[i]]);
        let is_one_night = (i.min(j) + 1..=i.max(j)).all(|row| survey.repeats.contains(&row));
        let shared = f64::from(is_one_night) * values[2 + survey.instruments[i]] * white * white;
        let white = if i == j { white * white + survey.errors[i].powi(2) } else { shared };
        let &[a, period, coherence, b] = &values[4..] else { return white };
        let phase = TAU * lag / period;
        white + (-lag / (period * coherence)).exp() * (a * a * phase.cos() + b * b * (2.0 * phase).cos())
    })
}

fn draw_system(survey: &Survey, random: &mut Stream) -> System {
    let (prior, count) = (&survey.prior, categorical(random, &[1.0; 3]));
    let noise: Vec<f64> =
        prior.noise.iter().map(|range| range.lower + (range.upper - range.lower) * uniform(random)).collect();
    let planet = |random: &mut Stream| {
        let orbit = std::iter::repeat_with(|| prior.draw_orbit(random)).find(|orbit| prior.allows(*orbit)).unwrap();
        let size = categorical(random, &survey.scale_chances(&noise));
        Planet { orbit, size, curves: orbit.curves(&survey.times).into() }
    };
    let mut slots: Vec<_> = (0..2).map(|slot| (slot < count).then(|| planet(random))).collect();
    if let [Some(a), Some(b)] = &slots[..]
        && !survey.tells_apart(a.orbit.frequency(), b.orbit.frequency())
    {
        return draw_system(survey, random);
    }
    slots.rotate_left(categorical(random, &[1.0; 2]));
    System {
        slots,
        noise,
        coefficients: (0..survey.baseline.len() + 2 * count).map(|_| normal(random)).collect(),
        log_likelihood: 0.0,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The times are worked out from the true anomaly, which needs no solver.
    #[test]
    fn the_curves_solve_keplers_equation(e in 0.0..0.99f64, phase in -3.0..3.0f64, turns in -20..20) {
        let anomalies: Vec<f64> = (-100..=100).map(|step| f64::from(step) * 0.0314).collect();
        let time = |anomaly: &f64| {
            let eccentric = 2.0 * (((1.0 - e) / (1.0 + e)).sqrt() * (anomaly / 2.0).tan()).atan();
            (eccentric - e * eccentric.sin() - phase) / TAU + f64::from(turns)
        };
        let [even, odd] = Orbit::new(1.0, e, phase).curves(&anomalies.iter().map(time).collect::<Vec<_>>());
        for ((anomaly, even), odd) in anomalies.iter().zip(even).zip(odd) {
            prop_assert!((even - anomaly.cos() - e).hypot(odd - anomaly.sin()) < 1e-9);
        }
    }

    #[test]
    fn the_evidence_is_that_of_the_dense_normal(seed in 0..1000u64, has_stellar_noise: bool) {
        let (survey, random) = (survey(37, has_stellar_noise), &mut stream(seed, Purpose::Chain, 0, 0));
        let (system, orbit) = (draw_system(&survey, random), Orbit::new(0.3, 0.6 * uniform(random) + 0.1, 1.0));
        prop_assume!(system.background(&survey, 1.0).allows(orbit));
let outer = |column: &Vec<f64>| DVector::from(column.clone()) * DVector::from(column.clone()).transpose();
        let of_planet = |curves: &[Vec<f64>; 2], scale: f64| (outer(&curves[0]) + outer(&curves[1])) * scale * scale;
        let mut covariance = dense_covariance(&survey, &system.noise);
        survey.baseline.iter().for_each(|column| covariance += outer(column));
        system.planets().for_each(|planet| covariance += of_planet(&planet.curves, [1.0, 3.0][planet.size]));
        let log_normal = |covariance: DMatrix<f64>| {
            let (factor, data) = (covariance.cholesky().unwrap(), DVector::from(survey.velocities.clone()));
            -0.5 * (data.dot(&factor.solve(&data)) + factor.ln_determinant())
        };
        let (background, without) = (system.background(&survey, 1.0), log_normal(covariance.clone()));
        let chances = survey.scale_chances(&system.noise);
        prop_assert!((background.log_evidence - system.log_prior_of_sizes(&chances) - without).abs() < 1e-9);
        let odds = |scale| (log_normal(&covariance + of_planet(&orbit.curves(&survey.times), scale)) - without).exp();
        let gain = (chances[0] * odds(1.0) + chances[1] * odds(3.0)).ln();
        prop_assert!((Candidate::new(&background, orbit).unwrap().gain - gain).abs() < 1e-9);
    }
}

#[test]
fn weighing_what_is_whitened_solves_the_covariance() {
    for survey in [survey(50, false), survey(50, true)] {
        let system = draw_system(&survey, &mut stream(2, Purpose::Chain, 0, 0));
        let (noise, mut whitened) = (Noise::new(&survey, &system.noise, 1.0), [survey.velocities.clone()]);
        noise.whiten(&mut whitened);
        let back = dense_covariance(&survey, &system.noise) * DVector::from(noise.weigh(&whitened[0]));
        assert!((back - DVector::from(survey.velocities)).norm() < 1e-10);
    }
}

#[test]
fn the_expected_stellar_noise_is_the_dense_one() {
    let survey = survey(50, true);
    let logarithms = draw_system(&survey, &mut stream(3, Purpose::Chain, 0, 0)).noise;
    let (all, rest) = (dense_covariance(&survey, &logarithms), dense_covariance(&survey, &logarithms[..4]));
    let expected = (&all - rest) * all.cholesky().unwrap().solve(&DVector::from(survey.velocities.clone()));
    let values: Vec<f64> = survey.prior.noise.iter().zip(logarithms).map(|(range, at)| range.value(at)).collect();
    let model = RadialVelocity { survey, epoch: 0.0, baseline: vec![] };
    assert!((DVector::from(model.stellar_noise(&model.survey.velocities, &values)) - expected).norm() < 1e-10);
}

#[test]
fn the_slope_leads_to_a_loud_planet() {
    let (mut survey, truth) = (survey(60, false), Orbit::new(0.4, 0.6, 2.0));
    survey.prior.amplitudes = vec![1e5];
    let [even, odd] = truth.curves(&survey.times);
    survey.velocities = even.iter().zip(odd).map(|(even, odd)| 1e5 * (even + 0.5 * odd)).collect();
    survey = survey.with_baseline(&[1e6, 1e6]);
    let (background, error) = (System::empty(&survey).background(&survey, 1.0), Vector3::new(1e-4, 1e-3, -1e-3));
    let near = Candidate::new(&background, Orbit(truth.0 + error)).unwrap();
    assert!((near.slope().peak.at(near.slope().ascent).0 - truth.0).norm() < 0.02 * error.norm());
}

#[test]
fn the_periodogram_is_the_direct_sum() {
    let mut survey = survey(80, false);
    (survey.prior.frequency, survey.repeats) = (LogUniform::new(0.05, 34.0, 0.0), vec![]);
    let (periodogram, background) = (Periodogram::new(&survey), System::empty(&survey).background(&survey, 1.0));
    let weighted = background.noise.weigh(&background.residuals);
    let mut ones = [vec![1.0; 80]];
    background.noise.whiten(&mut ones);
    let norm = ones[0].iter().map(|weight| weight * weight).sum::<f64>() * background.chi_square;
    for (cell, share) in periodogram.shares(&background).into_iter().enumerate() {
        let sum = |wave: fn(f64) -> f64| -> f64 {
            let phases = survey.times.iter().map(|time| TAU * time * periodogram.grid.centre(cell));
            phases.zip(&weighted).map(|(phase, value)| value * wave(phase)).sum()
        };
        let direct = 2.0 * (sum(f64::sin).powi(2) + sum(f64::cos).powi(2)) / norm;
        assert!((f64::from(share).sqrt() - direct.sqrt()).abs() < 0.01, "{share} for {direct} in cell {cell}");
    }
}

struct Simulation {
    model: RadialVelocity,
    system: System,
    births: Births,
    beta: f64,
}

impl Simulation {
    /// The births are far from the prior, and have nothing to do with the data that are later drawn.
    fn new(has_stellar_noise: bool, beta: f64) -> Self {
        let survey = survey(8, has_stellar_noise);
        let (periodogram, system) = (Periodogram::new(&survey), System::empty(&survey));
        let (mut sightings, background) = (Sightings::new(periodogram.grid), system.background(&survey, 1.0));
        sightings.add_periodogram(&periodogram.shares(&background), &survey);
        for (frequency, weight) in [(0.1, 1.0), (0.6, 0.4)] {
            let candidate = Candidate::new(&background, Orbit::new(frequency, 0.3, 1.0)).unwrap();
            sightings.add_peak(candidate.slope().peak, weight);
        }

        Self {
            model: RadialVelocity { survey, epoch: 0.0, baseline: vec![] },
            system,
            births: sightings.freeze(),
            beta,
        }
    }
}

impl Joint for Simulation {
    fn draw_parameters(&mut self, random: &mut Stream) {
        self.system = draw_system(&self.model.survey, random);
    }

    fn draw_data(&mut self, random: &mut Stream) {
        let (survey, system) = (&mut self.model.survey, &self.system);
        let root = dense_covariance(survey, &system.noise).cholesky().unwrap().unpack();
        let noise = root * DVector::from_fn(survey.times.len(), |_, _| normal(random));
        for (row, residual) in system.residuals(survey).into_iter().enumerate() {
            survey.velocities[row] += noise[row] - residual;
        }
    }

    fn update(&mut self, random: &mut Stream, heart: &Heart) {
        let scores = &mut [Score::default(); moves::MOVES.len()];
        let sweep = &mut Sweep { beta: self.beta, is_tuning: false, random, heart, scores };
        moves::sweep_system(&self.model.survey, &mut self.births, &mut self.system, sweep).unwrap();
    }

    fn statistics(&self) -> Vec<f64> {
        let (survey, system) = (&self.model.survey, &self.system);
        let mut sums = [0.0; 6];
        for [period, amplitude, e, omega, periastron] in system.elements(survey) {
            let terms =
                [1.0, period.ln() - 1.5, amplitude.ln(), e - 0.2, omega.cos(), (TAU * periastron / period).cos()];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        // At β = 0 the data are ignored, so only the parameters keep their distribution.
        let misfit = self.beta * system.residuals(survey).iter().map(|value| value * value).sum::<f64>().ln();
        [&sums[..], &system.noise, &system.coefficients[..3], &[misfit]].concat()
    }
}

#[test]
fn geweke_with_white_noise() {
    check_with_geweke(&mut Simulation::new(false, 1.0), 6000, 6);
}

#[test]
fn geweke_with_stellar_noise() {
    check_with_geweke(&mut Simulation::new(true, 1.0), 4000, 5);
}

#[test]
fn the_hottest_temperature_keeps_the_prior() {
    check_with_geweke(&mut Simulation::new(false, 0.0), 3000, 5);
}
