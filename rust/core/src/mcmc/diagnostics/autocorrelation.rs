//! Effective sample size and R-hat of a set of chains (Geyer 1992; Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021).

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use crate::math::Isa;
use crate::mcmc::vector::{centre, dot, standard_deviation};

/// Chains that mix well need only their first lags. Past this many, a Fourier transform finds all of them sooner.
const DIRECT_LAGS: usize = 400;

/// Chains of equal length, with their autocovariances found as they are needed.
pub struct Chains<'a> {
    /// One chain after another, each less its own mean.
    centred: &'a [f64],
    length: usize,
    /// The variance of the chains' means.
    between: f64,
    /// By lag, averaged over the chains.
    autocovariance: Vec<f64>,
}

impl<'a> Chains<'a> {
    pub fn new(values: &'a mut [f64], length: usize) -> Self {
        let means: Vec<f64> = values.chunks_exact_mut(length).map(centre).collect();
        let between = if means.len() > 1 { standard_deviation(&means).powi(2) } else { 0.0 };
        Self { centred: values, length, between, autocovariance: vec![] }
    }

    pub fn autocovariance(&mut self, lag: usize) -> f64 {
        while self.autocovariance.len() <= lag {
            let next = self.autocovariance.len();
            if next == DIRECT_LAGS {
                self.transform();
                break;
            }
            let sum = Isa::active().run(
                #[inline(always)]
                |_| {
                    let mut sum = 0.0;
                    for chain in self.centred.chunks_exact(self.length) {
                        sum += dot(&chain[next..], &chain[..self.length - next]);
                    }
                    sum
                },
            );
            self.autocovariance.push(sum / self.centred.len() as f64);
        }
        self.autocovariance[lag]
    }

    fn transform(&mut self) {
        let size = (2 * self.length).next_power_of_two();
        let fft = FftPlanner::new().plan_fft_forward(size);
        let (mut power, mut signal) = (vec![Complex64::ZERO; size], vec![]);
        for chain in self.centred.chunks_exact(self.length) {
            signal.clear();
            signal.extend(chain.iter().map(Complex64::from));
            signal.resize(size, Complex64::ZERO);
            fft.process(&mut signal);
            power.iter_mut().zip(&signal).for_each(|(power, wave)| power.re += wave.norm_sqr());
        }
        // The power is real and even, so the forward transform is also the inverse.
        fft.process(&mut power);
        let count = size as f64 * self.centred.len() as f64;
        self.autocovariance = power[..self.length].iter().map(|sum| sum.re / count).collect();
    }

    fn within(&mut self) -> f64 {
        self.autocovariance(0) * self.length as f64 / (self.length as f64 - 1.0)
    }

    pub fn r_hat(&mut self) -> f64 {
        ((self.autocovariance(0) + self.between) / self.within()).sqrt()
    }

    /// The effective sample size, which disagreement between the chains lowers. NaN if nothing varies.
    pub fn effective_size(&mut self) -> f64 {
        self.centred.len() as f64 / self.autocorrelation_time(self.between)
    }

    /// The chance that the means of sound chains would differ as much, given how fast each chain mixes.
    pub fn chance_of_spread(&mut self) -> f64 {
        let within = self.within();
        if within == 0.0 {
            return f64::from(self.between == 0.0);
        }
        // Short chains understate their autocorrelation time, since each loses its own mean. The spread that is
        // expected of the means puts that back.
        let rough = self.autocorrelation_time(0.0) * within / self.length as f64;
        let expected = self.autocorrelation_time(rough.min(self.between)) * within / self.length as f64;
        // The ratio is a chi-square over its degrees of freedom, whose cube root is near normal (Wilson and Hilferty).
        let variance = 2.0 / (9.0 * (self.centred.len() / self.length - 1) as f64);
        let z = ((self.between / expected).cbrt() - 1.0 + variance) / variance.sqrt();
        0.5 * libm::erfc(z / std::f64::consts::SQRT_2)
    }

    /// Sums the autocorrelations in pairs, for as long as the pairs are positive, and never letting them rise.
    fn autocorrelation_time(&mut self, between: f64) -> f64 {
        let (within, total) = (self.within(), self.autocovariance(0) + between);
        if !total.is_normal() {
            return f64::NAN;
        }
        let (length, count) = (self.length, self.centred.len());
        let mut correlation = |lag: usize| 1.0 - (within - self.autocovariance(lag)) / total;
        let (mut even, mut pair) = (1.0, 1.0 + correlation(1));
        let (mut sum, mut ceiling, mut lag) = (0.0, f64::INFINITY, 2);
        while lag + 2 < length && pair > 0.0 {
            ceiling = ceiling.min(pair);
            sum += ceiling;
            even = correlation(lag);
            pair = even + correlation(lag + 1);
            lag += 2;
        }
        let last = if pair >= 0.0 { even } else { even.max(0.0) };
        (2.0 * sum - 1.0 + last).max(1.0 / (count as f64).log10())
    }
}
