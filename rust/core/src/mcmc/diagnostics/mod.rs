//! What is said of each recorded quantity: its moments and quantiles, and how far its chains can be trusted.

mod autocorrelation;
mod ranks;

pub use autocorrelation::Chains;
use ranks::{Entry, Scores, fold, quantile, sort};

use super::vector::{centre, dot};
use crate::Result;
use crate::runtime::Runtime;

/// Columns are gathered a cache line at a time, unless that would take more than this many numbers.
const MOST_GATHERED: usize = 1 << 20;

/// NaN stands for what is not defined.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub mean: f64,
    pub sd: f64,
    /// The least, the 5%, 50% and 95% points, and the greatest.
    pub quantiles: [f64; 5],
    pub mcse: f64,
    pub ess_bulk: f64,
    pub ess_tail: f64,
    pub r_hat: f64,
    /// The chance that sound chains would disagree as much.
    pub agreement: f64,
    /// The share of the draws that are not NaN.
    pub present: f64,
    /// The first chain that holds a single value.
    pub frozen_chain: f64,
}

impl Summary {
    const UNDEFINED: Self = Self {
        mean: f64::NAN,
        sd: f64::NAN,
        quantiles: [f64::NAN; 5],
        mcse: f64::NAN,
        ess_bulk: f64::NAN,
        ess_tail: f64::NAN,
        r_hat: f64::NAN,
        agreement: f64::NAN,
        present: 0.0,
        frozen_chain: f64::NAN,
    };
}

/// Summarises each column of `draws`, whose axes are chain, draw and column.
pub fn summarise(draws: &[f64], [chains, length, width]: [usize; 3], runtime: &Runtime) -> Result<Vec<Summary>> {
    let count = chains * length;
    if count == 0 {
        return Ok(vec![Summary::UNDEFINED; width]);
    }
    let scores = Scores::new(chains * (length / 2) * 2);
    let group = (MOST_GATHERED / count).min(width / 8).clamp(1, 8);
    let mut summaries = Vec::with_capacity(width);
    runtime.run_chunks(
        width.div_ceil(group) as u64,
        usize::MAX,
        || (vec![0.0; group * count], Scratch::default()),
        |(columns, scratch), chunk, pulse| {
            let first = chunk as usize * group;
            let group = group.min(width - first);
            for (index, row) in draws.chunks_exact(width).enumerate() {
                for (column, &value) in row[first..first + group].iter().enumerate() {
                    columns[column * count + index] = value;
                }
            }
            pulse.beat(0)?;
            Ok(columns
                .chunks_exact_mut(count)
                .take(group)
                .map(|column| scratch.summarise(column, length, &scores))
                .collect())
        },
        |group: Vec<Summary>| summaries.extend(group),
    )?;
    Ok(summaries)
}

#[derive(Default)]
struct Scratch {
    sorted: Vec<Entry>,
    folded: Vec<Entry>,
    /// The first and second half of each chain.
    halves: Vec<f64>,
    series: Vec<f64>,
}

impl Scratch {
    fn summarise(&mut self, column: &mut [f64], length: usize, scores: &Scores) -> Summary {
        self.series.clear();
        self.series.extend_from_slice(column);
        if dot(column, column).is_nan() {
            self.series.retain(|value| !value.is_nan());
        }
        if self.series.is_empty() {
            return Summary::UNDEFINED;
        }
        let mut summary = self.describe();
        summary.present = self.series.len() as f64 / column.len() as f64;
        let frozen = column.chunks_exact(length).position(|chain| chain.iter().all(|&value| value == chain[0]));
        summary.frozen_chain = frozen.map_or(f64::NAN, |chain| chain as f64);
        if summary.sd == 0.0 {
            summary.mcse = 0.0;
        }
        if length < 4 || summary.quantiles[0] == summary.quantiles[4] {
            return summary;
        }

        let half = length / 2;
        self.halves.clear();
        for chain in column.chunks_exact(length) {
            self.halves.extend_from_slice(&chain[..half]);
            self.halves.extend_from_slice(&chain[length - half..]);
        }
        // A mean over the draws that are present is a ratio, whose error is that of these residuals.
        let per_sd = summary.sd.recip();
        self.fill_series(|value| if value.is_nan() { 0.0 } else { (value - summary.mean) * per_sd });
        let effective_size = Chains::new(&mut self.series, half).effective_size() * summary.present;
        summary.mcse = summary.sd / effective_size.sqrt();
        if summary.present < 1.0 {
            return Summary { ess_bulk: effective_size, ..summary };
        }

        for limit in [summary.quantiles[1], summary.quantiles[3]] {
            self.fill_series(|value| f64::from(value <= limit));
            summary.ess_tail = summary.ess_tail.min(Chains::new(&mut self.series, half).effective_size());
        }
        if self.halves.len() < column.len() {
            sort(&self.halves, &mut self.sorted);
        }
        scores.assign(&self.sorted, &mut self.series);
        let mut bulk = Chains::new(&mut self.series, half);
        (summary.ess_bulk, summary.r_hat, summary.agreement) =
            (bulk.effective_size(), bulk.r_hat(), bulk.chance_of_spread());
        fold(&self.sorted, &mut self.folded);
        scores.assign(&self.folded, &mut self.series);
        let mut spread = Chains::new(&mut self.series, half);
        summary.r_hat = summary.r_hat.max(spread.r_hat());
        summary.agreement = summary.agreement.min(spread.chance_of_spread());
        summary
    }

    /// The moments and quantiles of the series.
    fn describe(&mut self) -> Summary {
        sort(&self.series, &mut self.sorted);
        let quantiles = [0.0, 0.05, 0.5, 0.95, 1.0].map(|probability| quantile(&self.sorted, probability));
        // Values near 1e±200 have squares out of range.
        let unit = Some(0.5 * quantiles[4] - 0.5 * quantiles[0]).filter(|unit| unit.is_normal()).unwrap_or(1.0);
        let origin = if quantiles[2].is_finite() { quantiles[2] } else { 0.0 };
        let per_unit = unit.recip();
        self.series.iter_mut().for_each(|value| *value = (*value - origin) * per_unit);
        let offset = centre(&mut self.series);
        let sd = unit * (dot(&self.series, &self.series) / (self.series.len() as f64 - 1.0)).sqrt();
        Summary { mean: origin + unit * offset, sd, quantiles, ..Summary::UNDEFINED }
    }

    fn fill_series(&mut self, map: impl Fn(f64) -> f64) {
        self.series.resize(self.halves.len(), 0.0);
        for (mapped, &value) in self.series.iter_mut().zip(&self.halves) {
            *mapped = map(value);
        }
    }
}
