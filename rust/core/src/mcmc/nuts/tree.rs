//! The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial choice along the trajectory (Betancourt 2017).

use rand::RngExt;

use super::integrator::{DIVERGENT, Integrator, Phase, Stride};
use super::metric::Metric;
use crate::Result;
use crate::math::Isa;
use crate::mcmc::chain::{Report, Transition};
use crate::mcmc::kernel::Kernel;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::{add_scaled, dot, fill_normal};
use crate::random::Stream;

/// Heated posteriors are often ill-shaped, and swaps move their states further than long trajectories would.
const HOT_DEPTH: usize = 4;

pub struct NutsKernel {
    pub integrator: Integrator,
    pub max_depth: usize,
    /// U-turns do not count until the trajectory has been doubled this often.
    pub min_depth: usize,
    /// On the way down from a far start, steps release vast energies, and errors in proportion are harmless.
    pub is_falling: bool,
    step_size: f64,
    /// The earliest and the latest phase of the trajectory.
    ends: [Phase; 2],
    candidate: Phase,
    /// The trajectory so far, and then the finished parts of the half that is being added.
    spans: Vec<Span>,
}

/// The momenta of a run of consecutive phases.
#[derive(Clone)]
struct Span {
    first: Vec<f64>,
    last: Vec<f64>,
    sum: Vec<f64>,
}

/// A sum of exponentials, which keeps its range as `sum * exp(shift)`.
struct Weight {
    sum: f64,
    shift: f64,
}

impl NutsKernel {
    pub fn new(metric: Metric, max_depth: usize, max_halvings: u32) -> Self {
        let dimension = metric.scale.len();
        let (ends, candidate) = ([Phase::new(dimension), Phase::new(dimension)], Phase::new(dimension));
        let integrator = Integrator::new(metric, max_halvings);
        Self {
            integrator,
            max_depth,
            min_depth: 0,
            is_falling: false,
            step_size: f64::NAN,
            ends,
            candidate,
            spans: vec![],
        }
    }

    pub fn set_step(&mut self, size: f64) {
        self.step_size = size;
        self.integrator.set_step(size, !self.is_falling);
    }

    /// The gain in energy over a single leapfrog from `point`, with a fresh momentum.
    pub fn trial(&mut self, point: &Point, target: &mut Target, random: &mut Stream) -> Result<f64> {
        let start = self.launch(point, target, random);
        self.integrator.leapfrogs(&mut self.ends[0], 1.0, 0, target)?;
        Ok(self.ends[0].energy - start)
    }

    fn launch(&mut self, point: &Point, target: &Target, random: &mut Stream) -> f64 {
        fill_normal(self.ends[0].momentum(), random);
        self.integrator.start(&mut self.ends[0], point, target);
        self.ends[0].energy
    }

    fn open_span(&mut self, index: usize, end: usize) {
        let momentum = &*self.ends[end].momentum();
        match self.spans.get_mut(index) {
            Some(Span { first, last, sum }) => {
                [first, last, sum].into_iter().for_each(|to| to.copy_from_slice(momentum))
            }
            None => self.spans.push(Span { first: momentum.to_vec(), last: momentum.to_vec(), sum: momentum.to_vec() }),
        }
    }

    /// Joins the span at `index` to the one before it, and says whether the two make a U-turn.
    fn join_spans(&mut self, index: usize, are_single: bool) -> bool {
        let [early, late] = self.spans.get_disjoint_mut([index - 1, index]).expect("both spans are open");
        let has_turned = Isa::active().run(
            #[inline(always)]
            |_| {
                // Each span with one phase of the other shows turns that the whole would hide by coming full circle.
                let turns_at_seam = !are_single
                    && (turns_with(&early.sum, &early.first, &late.first)
                        || turns_with(&late.sum, &late.last, &early.last));
                add_scaled(&mut early.sum, 1.0, &late.sum);
                turns_at_seam || dot(&early.sum, &early.first) <= 0.0 || dot(&early.sum, &late.last) <= 0.0
            },
        );
        std::mem::swap(&mut early.last, &mut late.last);
        has_turned
    }

    /// Adds `2^depth` phases at one end, and picks a candidate among them. Returns their weight, unless they hold a
    /// U-turn or a failed step.
    fn extend(
        &mut self,
        depth: usize,
        end: usize,
        trip: &mut Trip,
        target: &mut Target,
        random: &mut Stream,
    ) -> Result<Option<Weight>> {
        let sign = if end == 1 { 1.0 } else { -1.0 };
        let mut weight = Weight { sum: 0.0, shift: f64::NEG_INFINITY };
        let mut open = 1;
        for leaf in 0..1u64 << depth {
            let phase = &mut self.ends[end];
            let stride = if self.is_falling {
                self.integrator.leapfrogs(phase, sign, 0, target)?;
                Stride { halvings: 0, first_error: 0.0, is_reversible: true }
            } else {
                self.integrator.step(phase, sign, target)?
            };
            if !trip.admit(phase, stride, target) {
                return Ok(None);
            }
            let share = weight.add(trip.start_energy - phase.energy);
            if leaf == 0 || random.random::<f64>() < share {
                self.candidate.copy_from(phase);
            }
            self.open_span(open, end);
            for level in 0..leaf.trailing_ones() {
                if self.join_spans(open, level == 0) && level as usize + 1 >= self.min_depth {
                    return Ok(None);
                }
                open -= 1;
            }
            open += 1;
        }
        Ok(Some(weight))
    }
}

/// Whether a span turns back once the phase with the momentum `added` is put at the other end from `far`.
#[inline(always)]
fn turns_with(sum: &[f64], far: &[f64], added: &[f64]) -> bool {
    dot(sum, far) + dot(added, far) <= 0.0 || dot(sum, added) + dot(added, added) <= 0.0
}

/// The record of one trajectory.
struct Trip {
    start_energy: f64,
    transition: Transition,
}

impl Trip {
    /// Counts a step, and says whether the trajectory may include it.
    fn admit(&mut self, phase: &mut Phase, stride: Stride, target: &mut Target) -> bool {
        let error = phase.energy - self.start_energy;
        self.transition.proposals += 1;
        // The step size is judged by whole steps alone.
        if stride.halvings == 0 {
            self.transition.accepted += if error > 0.0 { (-error).exp() } else { 1.0 };
        }
        let terms = phase.terms;
        if target.log_density(terms) == f64::NEG_INFINITY {
            // The edge of the support, reached in sound steps. Turning back there biases nothing.
            target.note_if_nan(phase.position(), terms);
            self.transition.walls = 1;
        } else if error > DIVERGENT {
            self.transition.divergences = 1;
        } else if stride.first_error > DIVERGENT && stride.first_error.is_finite() {
            // An infinite error only means that the whole step went over the edge of the support.
            self.transition.rescues = 1;
        }
        error <= DIVERGENT && stride.is_reversible
    }
}

impl Weight {
    /// Adds `exp(log_weight)`, and returns its share of the new sum.
    fn add(&mut self, log_weight: f64) -> f64 {
        let (term, kept) = match log_weight - self.shift {
            _ if self.sum == 0.0 => (1.0, 0.0),
            excess if excess > 0.0 => (1.0, (-excess).exp()),
            excess => (excess.exp(), 1.0),
        };
        (self.sum, self.shift) = (self.sum * kept + term, self.shift.max(log_weight));
        term / self.sum
    }
}

impl Kernel for NutsKernel {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        target.refresh_gradient(point)?;
        let start_energy = self.launch(point, target, random);
        let [earliest, latest] = &mut self.ends;
        latest.copy_from(earliest);
        self.open_span(0, 0);
        let mut trip = Trip { start_energy, transition: Transition { energy: start_energy, ..Transition::default() } };
        let (mut total, mut last_end) = (Weight { sum: 1.0, shift: 0.0 }, 1);
        let max_depth = if target.beta < 1.0 { self.max_depth.min(HOT_DEPTH) } else { self.max_depth };
        for depth in 0..max_depth {
            let end = usize::from(random.random::<bool>());
            if std::mem::replace(&mut last_end, end) != end {
                let Span { first, last, .. } = &mut self.spans[0];
                std::mem::swap(first, last);
            }
            let Some(added) = self.extend(depth, end, &mut trip, target, random)? else { break };
            // The new half wins with the ratio of the weights, not with its share, which favours distant phases.
            let share = total.add(added.shift + added.sum.ln());
            if random.random::<f64>() * (1.0 - share) < share {
                self.candidate.write_to(point);
                trip.transition.energy = self.candidate.energy;
            }
            if self.join_spans(1, depth == 0) && depth + 1 >= self.min_depth {
                break;
            }
            trip.transition.cut_short = u64::from(depth + 1 == max_depth);
        }
        Ok(trip.transition)
    }

    fn report(&self) -> Report {
        let metric = &self.integrator.metric;
        let settings = [
            ("step_size", self.step_size),
            ("min_depth", self.min_depth as f64),
            ("rank", metric.rank as f64),
            ("log_volume", metric.log_volume),
        ];
        settings.map(|(name, value)| (name, vec![value])).into()
    }
}
