//! A function that is evaluated at many points at once, such as an integrand.

use crate::Result;
use crate::math::{LANES, Lanes};

/// Blocks of points. Coordinate `d` of block `b` is `points[b * inputs + d]`.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub points: &'a [Lanes],
    /// How many lanes of each block hold points. The rest are padding, which a callback must not see.
    pub counts: &'a [usize],
}

impl Batch<'_> {
    /// The block and lane of each point, in order.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.counts.iter().enumerate().flat_map(|(block, &count)| (0..count).map(move |lane| (block, lane)))
    }
}

/// What one point costs. Algorithms weigh this and never a clock, so that a seeded run repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    Compiled {
        instructions: usize,
    },
    /// Machine code of unknown cost, which any thread may call.
    Native,
    /// Interpreted code, which is called only from the thread that started the run.
    Callback {
        batched: bool,
    },
}

pub trait PointFunction: Send + Sync {
    fn inputs(&self) -> usize;

    fn outputs(&self) -> usize;

    fn cost(&self) -> Cost;

    /// Writes output `k` of block `b` to `values[b * outputs + k]`. `scratch` is the calling thread's own.
    fn evaluate(&self, batch: Batch, values: &mut [Lanes], scratch: &mut Vec<Lanes>) -> Result<()>;

    /// Evaluates `count` points that are stored one after another, and returns their outputs likewise.
    fn evaluate_rows(&self, rows: &[f64], count: usize) -> Result<Vec<f64>> {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        let (mut points, mut values, mut scratch) = (vec![Lanes::ZERO; inputs], vec![Lanes::ZERO; outputs], vec![]);
        let mut results = Vec::with_capacity(count * outputs);
        for first in (0..count).step_by(LANES) {
            let count = LANES.min(count - first);
            for (axis, coordinate) in points.iter_mut().enumerate() {
                (0..count).for_each(|lane| coordinate[lane] = rows[(first + lane) * inputs + axis]);
            }
            self.evaluate(Batch { points: &points, counts: &[count] }, &mut values, &mut scratch)?;
            (0..count).for_each(|lane| results.extend(values.iter().map(|output| output[lane])));
        }
        Ok(results)
    }
}
