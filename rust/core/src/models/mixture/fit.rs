//! Each component's density at each datum, kept so that a move works out only the components that it changes.

use rand::RngExt;

use super::Component;
use crate::math::{Isa, Math, at_least};
use crate::random::Stream;

/// Data go in groups of this many, and so do their sums, whose order is then the same on every instruction set.
const WIDTH: usize = 16;
type Group = [f64; WIDTH];

/// A datum whose density is below this has lost digits or underflowed, and is worked out again in logarithms.
const FAINT: f64 = 1e-250;

pub struct Data {
    /// The last group is padded.
    values: Vec<Group>,
    /// 1 for data and 0 for padding.
    present: Vec<Group>,
    pub count: usize,
}

#[derive(Clone, Default)]
pub struct Fit {
    /// Less the constant of the normal density.
    pub log_likelihood: f64,
    /// By component. Any beyond those are spare, and hold the components of a proposal.
    densities: Vec<Vec<Group>>,
    /// The mixture's density at each datum.
    totals: Vec<Group>,
    proposed_totals: Vec<Group>,
    proposed: Vec<Component>,
    /// For each proposed component, its place in `densities`.
    sources: Vec<usize>,
    random_bits: Vec<u32>,
    shares: Vec<[f64; 3]>,
}

impl Data {
    pub fn new(values: &[f64]) -> Self {
        let group = |chunk: &[f64]| std::array::from_fn(|lane| chunk[lane.min(chunk.len() - 1)]);
        let flags = |chunk: &[f64]| std::array::from_fn(|lane| f64::from(lane < chunk.len()));
        let chunks = values.chunks(WIDTH);
        Self { values: chunks.clone().map(group).collect(), present: chunks.map(flags).collect(), count: values.len() }
    }

    pub fn pick(&self, random: &mut Stream) -> f64 {
        self.values.as_flattened()[random.random_range(0..self.count)]
    }
}

impl Component {
    fn log_density(&self, value: f64) -> f64 {
        self.weight.ln() + 0.5 * (self.precision.ln() - self.precision * (value - self.mean).powi(2))
    }

    #[inline(always)]
    fn fill(&self, math: Math, data: &Data, densities: &mut Vec<Group>) {
        densities.resize(data.values.len(), [0.0; WIDTH]);
        let (height, curvature, mean) = (self.precision.sqrt(), -0.5 * self.precision, self.mean);
        for (density, value) in densities.as_flattened_mut().iter_mut().zip(data.values.as_flattened()) {
            // Subnormal numbers are slow, and far below what is faint.
            *density = height * math.exp(at_least(curvature * (value - mean) * (value - mean), -650.0));
        }
    }
}

impl Fit {
    pub(super) fn refresh(&mut self, data: &Data, components: &[Component]) {
        self.log_likelihood = self.propose(data, &[], &[], 1.0, components);
        std::mem::swap(&mut self.totals, &mut self.proposed_totals);
    }

    /// The log likelihood without the `removed` components, with the others' weights scaled, and with those `added`.
    pub(super) fn propose(
        &mut self,
        data: &Data,
        components: &[Component],
        removed: &[usize],
        scale: f64,
        added: &[Component],
    ) -> f64 {
        let (k, Self { densities, proposed_totals: totals, proposed, sources, .. }) = (components.len(), self);
        densities.resize(densities.len().max(k + added.len()), vec![]);
        totals.resize(data.values.len(), [0.0; WIDTH]);
        sources.clear();
        sources.extend((0..k + added.len()).filter(|place| !removed.contains(place)));
        let scaled = |component: &Component| Component { weight: scale * component.weight, ..*component };
        proposed.clear();
        proposed.extend(sources.iter().map(|&place| components.get(place).map_or_else(|| added[place - k], scaled)));

        let (sum, least) = Isa::active().run(
            #[inline(always)]
            |math| {
                for (component, densities) in added.iter().zip(&mut densities[k..]) {
                    component.fill(math, data, densities);
                }
                let totals = totals.as_flattened_mut();
                totals.fill(0.0);
                for (component, &source) in proposed.iter().zip(&*sources) {
                    for (total, density) in totals.iter_mut().zip(densities[source].as_flattened()) {
                        *total = math.mul_add(component.weight, *density, *total);
                    }
                }
                sum_of_logs(totals.as_chunks().0, &data.present)
            },
        );
        if least >= FAINT {
            return sum;
        }
        let pairs = totals.as_flattened().iter().zip(&data.values.as_flattened()[..data.count]);
        let in_logs = |value: f64| {
            let logs = proposed.iter().map(|component| component.log_density(value));
            let peak = logs.clone().fold(f64::NEG_INFINITY, f64::max);
            peak + logs.map(|log| (log - peak).exp()).sum::<f64>().ln()
        };
        let faint = pairs.filter(|(total, _)| **total < FAINT);
        sum + faint.map(|(_, &value)| in_logs(value) - FAINT.ln()).sum::<f64>()
    }

    /// Makes the last proposal the present state.
    pub(super) fn accept(&mut self, components: &mut Vec<Component>, log_likelihood: f64) {
        // Sources ascend, so none has been overwritten when its turn comes.
        self.sources.iter().enumerate().for_each(|(place, &source)| self.densities.swap(place, source));
        std::mem::swap(&mut self.totals, &mut self.proposed_totals);
        std::mem::swap(components, &mut self.proposed);
        self.log_likelihood = log_likelihood;
    }

    /// Gives each datum to a component at random. Returns for each its count, and the sum and sum of squares of its
    /// data's distances from its mean.
    pub(super) fn allocate(&mut self, data: &Data, components: &[Component], random: &mut Stream) -> &[[f64; 3]] {
        let Self { densities, totals, proposed_totals: marks, random_bits, shares, .. } = self;
        random_bits.resize(data.count, 0);
        random.fill(&mut random_bits[..]);
        marks.resize(totals.len(), [0.0; WIDTH]);
        shares.clear();
        Isa::active().run(
            #[inline(always)]
            |_| {
                // Each component in turn takes its part off a datum's mark, and the one that uses it up has the datum.
                let (flat, totals) = (marks.as_flattened_mut(), totals.as_flattened());
                flat[data.count..].fill(-1.0);
                for ((mark, &total), &bits) in flat.iter_mut().zip(totals).zip(&*random_bits) {
                    let share = f64::from(bits as i32) / 4_294_967_296.0 + (0.5 + 0.5 / 4_294_967_296.0);
                    *mark = if total < FAINT { -1.0 } else { share * total };
                }
                for (component, densities) in components.iter().zip(&*densities) {
                    shares.push(take_share(component, densities, &data.values, marks));
                }
            },
        );
        if shares.iter().map(|share| share[0]).sum::<f64>() < data.count as f64 {
            let pairs = totals.as_flattened().iter().zip(&data.values.as_flattened()[..data.count]);
            for (_, &value) in pairs.filter(|(total, _)| **total < FAINT) {
                let mut logs: Vec<f64> = components.iter().map(|component| component.log_density(value)).collect();
                let place = crate::models::variates::categorical_from_logs(random, &mut logs);
                let (distance, [count, sum, squares]) = (value - components[place].mean, shares[place]);
                shares[place] = [count + 1.0, sum + distance, squares + distance * distance];
            }
        }
        shares
    }
}

#[inline(always)]
fn take_share(component: &Component, densities: &[Group], values: &[Group], marks: &mut [Group]) -> [f64; 3] {
    let (mut counts, mut sums, mut squares) = ([0.0; WIDTH], [0.0; WIDTH], [0.0; WIDTH]);
    for ((densities, values), stored) in densities.iter().zip(values).zip(marks) {
        let (densities, values, mut marks) = (*densities, *values, *stored);
        for lane in 0..WIDTH {
            let rest = marks[lane] - component.weight * densities[lane];
            let taken = if (marks[lane] >= 0.0) & (rest < 0.0) { 1.0 } else { 0.0 };
            let distance = taken * (values[lane] - component.mean);
            marks[lane] = rest;
            counts[lane] += taken;
            sums[lane] += distance;
            squares[lane] += distance * distance;
        }
        *stored = marks;
    }
    [counts.iter().sum(), sums.iter().sum(), squares.iter().sum()]
}

/// The sum of the logarithms, with faint terms raised to [`FAINT`], and the least term.
///
/// It multiplies the terms and keeps the product's exponent apart, so it takes only one logarithm.
#[inline(always)]
fn sum_of_logs(terms: &[Group], present: &[Group]) -> (f64, f64) {
    const FRACTION: u64 = (1 << 52) - 1;
    let (mut products, mut exponents, mut least) = ([1.0f64; WIDTH], [0u64; WIDTH], [1.0f64; WIDTH]);
    for (terms, present) in terms.iter().zip(present) {
        for lane in 0..WIDTH {
            let term = if present[lane] > 0.0 { terms[lane] } else { 1.0 };
            let bits = (products[lane] * at_least(term, FAINT)).to_bits();
            least[lane] = if term < least[lane] { term } else { least[lane] };
            exponents[lane] += bits >> 52;
            products[lane] = f64::from_bits(bits & FRACTION | 1f64.to_bits());
        }
    }
    let exponent = exponents.iter().sum::<u64>() as f64 - 1023.0 * (terms.len() * WIDTH) as f64;
    (products.iter().product::<f64>().ln() + exponent * std::f64::consts::LN_2, least.into_iter().fold(1.0, f64::min))
}
