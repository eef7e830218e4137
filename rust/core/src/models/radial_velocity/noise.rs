//! The covariance of the noise, factored so that it whitens a column in linear time.
//!
//! Part of the jitter is shared by the rows of one night. Stellar noise has the covariance
//! exp(-τ/ℓ) (a² cos(2πτ/P) + b² cos(4πτ/P)). Below the diagonal their sum has rank five, and so has its Cholesky
//! factor (Foreman-Mackey, Agol, Ambikasaran and Angus 2017).

use super::kepler::angle;
use super::survey::Survey;
use crate::math::Isa;
use crate::mcmc::vector::dot;

/// The covariance is L D Lᵀ, where L has ones on its diagonal. Each row of L⁻¹ takes away what the earlier rows predict.
pub struct Noise {
    /// The square roots of β / D, where the likelihood is raised to the power β.
    weights: Vec<f64>,
    /// Without stellar noise, only these rows have anything to predict.
    repeats: Vec<Repeat>,
    /// With it, all have.
    rows: Vec<Row>,
    /// Times β.
    pub log_determinant: f64,
}

/// A row from the same night as the row before.
struct Repeat {
    row: usize,
    /// Of the night's error, from the surprise in the row before.
    gain: f64,
    /// One if the row before is a repeat too, and otherwise zero.
    kept: f64,
}

/// One step of a Kalman filter, whose state is four amplitudes of the star and the error of the night.
struct Row {
    reading: Four,
    gain: Four,
    /// Since the row before.
    decay: f64,
    night_gain: f64,
    night_kept: f64,
}

/// A vector whose arithmetic is always inlined, so that it stays in one register.
#[derive(Clone, Copy)]
struct Four([f64; 4]);

impl Four {
    const ZERO: Self = Self([0.0; 4]);

    #[inline(always)]
    fn with(self, Self(b): Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let a = self.0;
        Self([combine(a[0], b[0]), combine(a[1], b[1]), combine(a[2], b[2]), combine(a[3], b[3])])
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self.with(self, |a, _| a * factor)
    }

    #[inline(always)]
    fn plus(self, factor: f64, other: Self) -> Self {
        self.with(other, |a, b| a + factor * b)
    }

    #[inline(always)]
    fn dot(self, other: Self) -> f64 {
        let [a, b, c, d] = self.with(other, |a, b| a * b).0;
        (a + c) + (b + d)
    }
}

impl Noise {
    /// `logarithms` are the coordinates of `Prior::noise`.
    pub fn new(survey: &Survey, logarithms: &[f64], beta: f64) -> Self {
        let values: Vec<f64> = survey.prior.noise.iter().zip(logarithms).map(|(range, at)| range.value(*at)).collect();
        let (jitters, nightly, stellar) = survey.prior.split_noise(&values);
        let variance = |(error, instrument): (&f64, &usize)| error * error + jitters[*instrument].powi(2);
        let mut weights: Vec<f64> = survey.errors.iter().zip(&survey.instruments).map(variance).collect();
        let shared = |row: usize| {
            let instrument = survey.instruments[row];
            nightly.get(instrument).map_or(0.0, |share| share * jitters[instrument].powi(2))
        };
        let (repeats, rows) = match stellar.try_into() {
            Ok(stellar) => (vec![], factor_with_star(survey, stellar, shared, &mut weights)),
            Err(_) => (factor_nights(survey, shared, &mut weights), vec![]),
        };

        let log_determinant = Isa::active().run(
            #[inline(always)]
            |math| {
                let mut sums = [0.0; 16];
                let (groups, rest) = weights.as_chunks_mut::<16>();
                for group in groups {
                    for (lane, sum) in sums.iter_mut().enumerate() {
                        *sum += math.ln(group[lane]);
                    }
                }
                let sum = sums.into_iter().chain(rest.iter().map(|variance| variance.ln())).sum::<f64>();
                for weight in &mut weights {
                    *weight = (beta / *weight).sqrt();
                }
                beta * sum
            },
        );
        Self { weights, repeats, rows, log_determinant }
    }

    /// Turns columns with this covariance into independent standard normals.
    pub fn whiten(&self, columns: &mut [Vec<f64>]) {
        // Each row waits for the one before, so columns go side by side to keep the processor busy.
        let (pairs, rest) = columns.as_chunks_mut::<2>();
        pairs.iter_mut().for_each(|pair| self.whiten_together(pair));
        rest.as_chunks_mut::<1>().0.iter_mut().for_each(|one| self.whiten_together(one));
    }

    fn whiten_together<const N: usize>(&self, columns: &mut [Vec<f64>; N]) {
        let mut columns = columns.each_mut().map(|column| &mut column[..self.weights.len()]);
        Isa::active().run(
            #[inline(always)]
            |math| {
                let (mut stars, mut nights) = ([Four::ZERO; N], [0.0; N]);
                for &Repeat { row, gain, kept } in &self.repeats {
                    for (place, column) in columns.iter_mut().enumerate() {
                        let night = &mut nights[place];
                        *night = math.mul_add(kept, *night, gain * column[row - 1]);
                        column[row] -= *night;
                    }
                }
                for (index, row) in self.rows.iter().enumerate() {
                    for (place, column) in columns.iter_mut().enumerate() {
                        let (star, night) = (&mut stars[place], &mut nights[place]);
                        *night *= row.night_kept;
                        let surprise = (column[index] - *night) - row.reading.times(row.decay).dot(*star);
                        *star = star.times(row.decay).plus(surprise, row.gain);
                        *night += row.night_gain * surprise;
                        column[index] = surprise;
                    }
                }
                for column in columns {
                    column.iter_mut().zip(&self.weights).for_each(|(value, weight)| *value *= weight);
                }
            },
        )
    }

    /// The transpose of `whiten`. The two in turn multiply by the inverse of the covariance.
    pub fn weigh(&self, whitened: &[f64]) -> Vec<f64> {
        let mut column: Vec<f64> = whitened.iter().zip(&self.weights).map(|(value, weight)| value * weight).collect();
        let (mut star, mut night) = (Four::ZERO, 0.0);
        for &Repeat { row, gain, kept } in self.repeats.iter().rev() {
            night += column[row];
            column[row - 1] -= gain * night;
            night *= kept;
        }
        for (value, row) in column.iter_mut().zip(&self.rows).rev() {
            *value -= row.gain.dot(star) + row.night_gain * night;
            (star, night) = (star.plus(*value, row.reading).times(row.decay), (night + *value) * row.night_kept);
        }
        column
    }

    /// Up to a constant.
    pub fn log_likelihood(&self, residuals: &[f64]) -> f64 {
        let mut whitened = [residuals.to_vec()];
        self.whiten(&mut whitened);
        -0.5 * (dot(&whitened[0], &whitened[0]) + self.log_determinant)
    }
}

/// Returns L, and turns the variances into D. `shared` gives the part of a row's variance that its night shares.
fn factor_nights(survey: &Survey, shared: impl Fn(usize) -> f64, variances: &mut [f64]) -> Vec<Repeat> {
    let (mut unknown, mut last) = (0.0, usize::MAX);
    let repeat = |&row: &usize| {
        let is_continued = std::mem::replace(&mut last, row) == row - 1;
        unknown = if is_continued { unknown } else { shared(row) };
        let gain = unknown / variances[row - 1];
        unknown *= 1.0 - gain;
        variances[row] = (variances[row] - shared(row) + unknown).max(survey.errors[row].powi(2));
        Repeat { row, gain, kept: f64::from(is_continued) }
    };
    survey.repeats.iter().map(repeat).collect()
}

/// As `factor_nights`, with stellar noise added.
fn factor_with_star(
    survey: &Survey,
    [amplitude, period, coherence, harmonic]: [f64; 4],
    shared: impl Fn(usize) -> f64,
    variances: &mut [f64],
) -> Vec<Row> {
    let powers = Four([amplitude, amplitude, harmonic, harmonic].map(|value| value * value));
    let (times, frequency, rate) = (&survey.times, 1.0 / period, 1.0 / (coherence * period));
    let [mut sines, mut cosines, mut decays, mut kept] = [(); 4].map(|()| vec![0.0; times.len()]);
    survey.repeats.iter().for_each(|&row| kept[row] = 1.0);
    let mut rows = Vec::with_capacity(times.len());
    Isa::active().run(
        #[inline(always)]
        |math| {
            for ((time, sin), cos) in times.iter().zip(&mut sines).zip(&mut cosines) {
                let phase = angle(time * frequency);
                (*sin, *cos) = (math.sin(phase), math.cos(phase));
            }
            for ((decay, later), earlier) in decays[1..].iter_mut().zip(&times[1..]).zip(times) {
                // The floor keeps products of decays clear of subnormal numbers, which are slow.
                *decay = math.exp(((earlier - later) * rate).max(-50.0));
            }
            // The covariance of the state that earlier rows explain, a column at a time.
            let (mut star, mut mixed, mut night) = ([Four::ZERO; 4], Four::ZERO, 0.0);
            for (row, variance) in variances.iter_mut().enumerate() {
                let (sin, cos, decay, night_kept) = (sines[row], cosines[row], decays[row], kept[row]);
                let waves = Four([cos, sin, cos * cos - sin * sin, 2.0 * sin * cos]);
                let (reading, shared) = (waves.with(powers, |wave, power| wave * power), shared(row));
                (mixed, night) = (mixed.times(decay * night_kept), night * night_kept);
                let (mut news, night_news) = (waves.plus(-1.0, mixed), shared - mixed.dot(reading) - night);
                for (place, column) in star.iter_mut().enumerate() {
                    *column = column.times(decay * decay);
                    news = news.plus(-reading.0[place], *column);
                }
                *variance += (reading.dot(news) + night_news).max(0.0) - shared;
                let precision = 1.0 / *variance;
                let (gain, night_gain) = (news.times(precision), night_news * precision);
                for (place, column) in star.iter_mut().enumerate() {
                    *column = column.plus(news.0[place], gain);
                }
                (mixed, night) = (mixed.plus(night_news, gain), night + night_gain * night_news);
                rows.push(Row { reading, gain, decay, night_gain, night_kept });
            }
        },
    );
    rows
}
