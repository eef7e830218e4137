//! Exact draws from a conditional whose arguments a program has computed.

use nalgebra::{Cholesky, DMatrix};
use rand::{RngExt, SeedableRng};
use rand_distr::Binomial;

use super::boxed::{BoxedNormal, draw_in_box};
use crate::exec::Memory;
use crate::math::{Isa, LANES, Lanes, at_least, at_most};
use crate::models::normal::inverse_wishart_factor;
use crate::models::variates::{beta, dirichlet, gamma, normal, poisson, truncated_normal, uniform};
use crate::random::{BlockKey, Stream};

/// Each names the program's outputs. An output of one number serves every element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The value.
    Known,
    /// Mean, sd.
    Normal,
    /// Mean, sd, lower, upper.
    TruncatedNormal,
    /// Shape, rate, and the power to which the gamma variate is raised.
    Gamma,
    /// Two shapes.
    Beta,
    /// Low, high.
    Uniform,
    /// Rate.
    Poisson,
    /// Trials, chance.
    Binomial,
    /// The least value, and then the weight of each value in turn.
    Categorical,
    /// The length of a row, and the concentrations.
    Dirichlet,
    /// Mean, Cholesky factor, lower, upper.
    MultivariateNormal,
    /// Degrees of freedom, and the Cholesky factor of the scale.
    InverseWishart,
}

impl Family {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "known" => Self::Known,
            "normal" => Self::Normal,
            "truncated_normal" => Self::TruncatedNormal,
            "gamma" => Self::Gamma,
            "beta" => Self::Beta,
            "uniform" => Self::Uniform,
            "poisson" => Self::Poisson,
            "binomial" => Self::Binomial,
            "categorical" => Self::Categorical,
            "dirichlet" => Self::Dirichlet,
            "multivariate_normal" => Self::MultivariateNormal,
            "inverse_wishart" => Self::InverseWishart,
            _ => return None,
        })
    }

    /// Replaces the values. Where the arguments are not valid, they are then not finite.
    pub fn draw(self, memory: &Memory, values: &mut [f64], random: &mut Stream) {
        match self {
            Self::Known => each(memory, values, |[value]| value),
            Self::Normal => each(memory, values, |[mean, sd]| mean + if_positive(sd) * normal(random)),
            Self::TruncatedNormal => each(memory, values, |[mean, sd, lower, upper]| {
                let z = truncated_normal(random, (lower - mean) / sd, (upper - mean) / sd);
                within(mean + if_positive(sd) * z, lower, upper)
            }),
            Self::Gamma => each(memory, values, |[shape, rate, power]| {
                let x = gamma(random, shape) / if_positive(rate);
                within(if power == 1.0 { x } else { x.powf(power) }, 1e-300, 1e300)
            }),
            Self::Beta => each(memory, values, |[a, b]| beta(random, a, b)),
            Self::Uniform => each(memory, values, |[low, high]| low + if_positive(high - low) * uniform(random)),
            Self::Poisson => each(memory, values, |[rate]| poisson(random, rate)),
            Self::Binomial => each(memory, values, |[trials, chance]| {
                let binomial = Binomial::new(trials as u64, chance).ok().filter(|_| (0.0..1e15).contains(&trials));
                binomial.map_or(f64::NAN, |binomial| random.sample(binomial) as f64)
            }),
            Self::Categorical => draw_categories(memory, values, random),
            Self::Dirichlet => {
                values.copy_from_slice(memory.output(1));
                values.chunks_exact_mut(memory.number(0) as usize).for_each(|row| dirichlet(random, row));
            }
            Self::MultivariateNormal => {
                let factor = DMatrix::from_row_slice(values.len(), values.len(), memory.output(1));
                draw_normal(memory.output(0), &factor, [memory.output(2), memory.output(3)], values, random);
            }
            Self::InverseWishart => {
                let side = values.len().isqrt();
                let scale = Cholesky::pack_dirty(DMatrix::from_row_slice(side, side, memory.output(1)));
                let factor = inverse_wishart_factor(memory.number(0), &scale, random);
                values.copy_from_slice((&factor * factor.transpose()).as_slice());
            }
        }
    }
}

/// An element of an output that may be one number for all.
#[inline(always)]
pub fn element(output: &[f64], index: usize) -> f64 {
    output[index.min(output.len() - 1)]
}

#[inline(always)]
fn each<const N: usize>(memory: &Memory, values: &mut [f64], mut draw: impl FnMut([f64; N]) -> f64) {
    let outputs: [&[f64]; N] = std::array::from_fn(|output| memory.output(output));
    for (index, value) in values.iter_mut().enumerate() {
        let mut arguments = [0.0; N];
        for output in 0..N {
            arguments[output] = element(outputs[output], index);
        }
        *value = draw(arguments);
    }
}

#[inline(always)]
fn if_positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// NaN passes through.
#[inline(always)]
fn within(x: f64, lower: f64, upper: f64) -> f64 {
    at_most(at_least(x, lower), upper)
}

/// An element for which no value is possible is left as it is, since a neighbour's turn may yet mend that.
fn draw_categories(memory: &Memory, values: &mut [f64], random: &mut Stream) {
    let mut generators = (values.len() >= LANES).then(|| BlockKey::new(Stream::from_rng(random)).generators(0));
    let (mut shares, mut weights) = (Lanes::ZERO, Lanes::ZERO);
    for (block, values) in values.chunks_mut(LANES).enumerate() {
        let count = values.len();
        let spread = |output: usize, to: &mut Lanes| match memory.output(output) {
            &[number] => to[..count].fill(number),
            numbers => to[..count].copy_from_slice(&numbers[block * LANES..][..count]),
        };
        Isa::active().run(
            #[inline(always)]
            |_| {
                match &mut generators {
                    Some(generators) => generators.fill(&mut shares),
                    None => shares[..count].fill_with(|| uniform(random)),
                }
                let (mut totals, mut below, mut chosen) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
                for output in 1..memory.output_count() {
                    spread(output, &mut weights);
                    for lane in 0..count.min(LANES) {
                        totals[lane] += weights[lane];
                    }
                }
                spread(0, &mut chosen);
                for output in 1..memory.output_count() - 1 {
                    spread(output, &mut weights);
                    for lane in 0..count.min(LANES) {
                        below[lane] += weights[lane];
                        chosen[lane] += if below[lane] < shares[lane] * totals[lane] { 1.0 } else { 0.0 };
                    }
                }
                for lane in 0..count.min(LANES) {
                    values[lane] = if totals[lane] > 0.0 { chosen[lane] } else { values[lane] };
                }
            },
        );
    }
}

pub fn draw_normal(mean: &[f64], factor: &DMatrix<f64>, limits: [&[f64]; 2], values: &mut [f64], random: &mut Stream) {
    let has_room = limits[0].iter().zip(limits[1]).all(|(lower, upper)| lower < upper);
    if !(has_room && mean.iter().chain(factor).all(|x| x.is_finite())) {
        return values.fill(f64::NAN);
    }
    let mut boxed = BoxedNormal::default();
    boxed.set(mean, factor, limits[0], limits[1]);
    draw_in_box(&boxed, factor, limits, values, random);
}
