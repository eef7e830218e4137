//! Takes points of the unit cube to the user's region.

use std::sync::Arc;

use crate::math::{Isa, LANES, Lanes, Math, at_least, at_most};
use crate::target::{Batch, PointFunction};
use crate::{Error, Result};

/// Steps finer than this, relative to a coordinate, hold too few distinct numbers to sample from.
pub const RESOLUTION: f64 = 1e-12;

/// How near to a limit of zero the map may reach. Nearer still, the powers of a singular integrand would overflow.
const RESOLUTION_AT_ZERO: f64 = 1e-50;

/// The range of one variable. Its functions take a whole point, and read no later variable.
#[derive(Clone)]
pub enum Range {
    /// From the first limit to the second. Either may be infinite, and they may be reversed.
    Fixed(f64, f64),
    /// A function that gives the two limits.
    Dependent(Arc<dyn PointFunction>),
    /// A function that finds a uniform number in this variable's place, and gives the variable and a weight.
    Transformed(Arc<dyn PointFunction>),
}

#[derive(Clone)]
pub struct Domain {
    pub ranges: Vec<Range>,
}

impl Domain {
    pub fn dimension(&self) -> usize {
        self.ranges.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.iter().any(|range| matches!(range, Range::Fixed(from, to) if from == to))
    }

    pub fn functions(&self) -> impl Iterator<Item = &Arc<dyn PointFunction>> {
        self.ranges.iter().filter_map(|range| match range {
            Range::Fixed(..) => None,
            Range::Dependent(function) | Range::Transformed(function) => Some(function),
        })
    }

    /// The narrowest useful bin of the unit interval at each end of an axis.
    pub fn resolution(&self, axis: usize) -> [f64; 2] {
        let Range::Fixed(from, to) = self.ranges[axis] else { return [RESOLUTION; 2] };
        let length = if (to - from).is_finite() { (to - from).abs() } else { 1.0 };
        let at = |limit: f64| RESOLUTION * if limit.is_finite() { limit.abs() / length } else { 1.0 };
        let [start, end] = if to.is_finite() && !from.is_finite() { [to, from] } else { [from, to] };
        [at(start).clamp(RESOLUTION_AT_ZERO, 1e-4), at(end).clamp(RESOLUTION, 1e-4)]
    }

    /// Where one point of the unit cube goes.
    pub fn locate(&self, point: &[f64]) -> Result<Vec<f64>> {
        let (mut points, mut weights) = (point.iter().map(|&t| Lanes([t; LANES])).collect::<Vec<_>>(), Lanes::ZERO);
        self.place(&mut points, 1, &mut weights, &mut vec![])?;
        Ok(points.iter().map(|coordinate| coordinate[0]).collect())
    }

    /// Moves the first `count` points of a block, and multiplies their weights by the Jacobian.
    pub fn place(
        &self,
        points: &mut [Lanes],
        count: usize,
        weights: &mut Lanes,
        scratch: &mut Vec<Lanes>,
    ) -> Result<()> {
        // In many dimensions, heavy tails alone would put some coordinate of every point far out.
        let heavy = (8.0 / self.dimension() as f64).min(1.0);
        Isa::active().run(
            #[inline(always)]
            |math| {
                for (axis, range) in self.ranges.iter().enumerate() {
                    match range {
                        &Range::Fixed(from, to) => stretch(math, |_| [from, to], heavy, &mut points[axis], weights),
                        Range::Dependent(function) => {
                            let [from, to] = &evaluate_pair(&**function, points, axis, count, scratch)?;
                            stretch(math, |lane| [from[lane], to[lane]], heavy, &mut points[axis], weights);
                        }
                        Range::Transformed(function) => {
                            points[axis].iter_mut().for_each(|t| *t = at_most(*t, LAST_BELOW_ONE));
                            let [variable, factor] = &evaluate_pair(&**function, points, axis, count, scratch)?;
                            points[axis] = *variable;
                            (0..LANES).for_each(|lane| weights[lane] *= factor[lane]);
                        }
                    }
                }
                Ok(())
            },
        )
    }
}

const LAST_BELOW_ONE: f64 = 1.0 - f64::EPSILON / 2.0;

fn evaluate_pair(
    function: &dyn PointFunction,
    points: &[Lanes],
    axis: usize,
    count: usize,
    scratch: &mut Vec<Lanes>,
) -> Result<[Lanes; 2]> {
    let mut pair = [Lanes::ZERO; 2];
    function.evaluate(Batch { points, counts: &[count] }, &mut pair, scratch)?;
    let is_nan = |lane: usize| pair[0][lane].is_nan() | pair[1][lane].is_nan();
    if (0..count).fold(false, |any, lane| any | is_nan(lane)) {
        let lane = (0..count).find(|&lane| is_nan(lane)).unwrap_or(0);
        let point = points[..axis].iter().map(|coordinate| coordinate[lane]).collect();
        return Err(Error::NotFinite { what: "limit", value: f64::NAN, point });
    }
    Ok(pair)
}

/// Takes the unit interval to each lane's limits. A point never lands on a limit, where an integrand may be singular.
#[inline(always)]
fn stretch(math: Math, limits: impl Fn(usize) -> [f64; 2], heavy: f64, coordinate: &mut Lanes, weights: &mut Lanes) {
    let is_finite = |lane: usize| (limits(lane)[1] - limits(lane)[0]).is_finite();
    let all_finite = (0..LANES).fold(true, |all, lane| all & is_finite(lane));
    let mut finish = |lane: usize, x: f64, jacobian: f64| {
        let [from, to] = limits(lane);
        let (low, high) = if from < to { (from, to) } else { (to, from) };
        let step = |limit: f64| at_most(limit.abs(), f64::MAX) * f64::EPSILON;
        weights[lane] *= jacobian;
        at_most(at_least(x, low + step(low)), high - step(high))
    };
    if all_finite {
        for lane in 0..LANES {
            let [from, to] = limits(lane);
            coordinate[lane] = finish(lane, math.mul_add(coordinate[lane], to - from, from), to - from);
        }
        return;
    }
    for lane in 0..LANES {
        let ([from, to], t) = (limits(lane), at_most(coordinate[lane], LAST_BELOW_ONE));
        let sign = if from < to { 1.0 } else { -1.0 };
        let (distance, slope) = half_line(math, heavy, t, 1.0 - t);
        let (mirrored, mirrored_slope) = half_line(math, heavy, at_most(1.0 - t, LAST_BELOW_ONE), t);
        let (x, jacobian) = match (from.is_finite(), to.is_finite()) {
            (true, true) => (math.mul_add(t, to - from, from), to - from),
            (true, false) => (from + sign * distance, sign * slope),
            (false, true) => (to - sign * distance, sign * slope),
            (false, false) => (sign * 0.5 * (distance - mirrored), sign * 0.5 * (slope + mirrored_slope)),
        };
        coordinate[lane] = finish(lane, x, if from == to { 0.0 } else { jacobian });
    }
}

/// Takes the unit interval to the half line, and gives the slope. `rest` is 1 - t. It is a blend of t / (1 - t),
/// with a share of `heavy`, whose tail suits any integrand, and of -ln(1 - t).
#[inline(always)]
fn half_line(math: Math, heavy: f64, t: f64, rest: f64) -> (f64, f64) {
    let (reciprocal, light) = (1.0 / rest, if heavy < 1.0 { -math.log1p(-t) } else { 0.0 });
    (heavy * t * reciprocal + (1.0 - heavy) * light, (heavy * reciprocal + (1.0 - heavy)) * reciprocal)
}
