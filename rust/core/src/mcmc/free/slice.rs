//! Slice sampling along each axis of a frame in turn, by stepping out and shrinking (Neal 2003).

use rand::RngExt;
use rand_distr::Exp1;

use super::frame::Frame;
use super::{Lesson, Move};
use crate::Result;
use crate::mcmc::chain::{Report, Transition};
use crate::mcmc::kernel::Kernel;
use crate::mcmc::target::{Point, Target};
use crate::mcmc::vector::add_scaled;
use crate::random::Stream;

/// The typical length of a slice through a unit normal.
pub const WIDTH: f64 = 3.5;
const MOST_STEPS_OUT: u32 = 32;
/// Enough to shrink by a factor of 1e80. Giving up is as likely in either direction, so it biases nothing.
const MOST_SHRINKS: usize = 400;

pub struct Slice {
    pub frame: Frame,
    pub widths: Vec<f64>,
    /// The length of the last bracket along each axis.
    brackets: Vec<f64>,
    probe: Vec<f64>,
}

impl Slice {
    pub fn new(frame: Frame) -> Self {
        let widths = vec![WIDTH; frame.dimension()];
        Self { frame, brackets: widths.clone(), probe: widths.clone(), widths }
    }

    /// Moves each width towards its last bracket: halfway, or all the way if it was far off.
    pub fn follow_brackets(&mut self) {
        for (width, bracket) in self.widths.iter_mut().zip(&self.brackets) {
            let ratio = (bracket / *width).max(1e-12);
            *width *= if (0.125..8.0).contains(&ratio) { ratio.sqrt() } else { ratio };
            *width = width.clamp(1e-50, 1e50);
        }
    }

    fn along(&mut self, axis: usize, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<()> {
        let (width, level) = (self.widths[axis], target.log_density(point.terms));
        let depth: f64 = random.sample(Exp1);
        let mut inside = |offset: f64| {
            self.probe.copy_from_slice(&point.position);
            add_scaled(&mut self.probe, offset, self.frame.axis(axis));
            target.evaluate(&self.probe).map(|terms| (target.log_density(terms) - level > -depth).then_some(terms))
        };
        let mut left = -width * random.random::<f64>();
        let mut right = left + width;
        let steps_left = random.random_range(0..MOST_STEPS_OUT);
        for (end, step, most) in [(&mut left, -width, steps_left), (&mut right, width, MOST_STEPS_OUT - 1 - steps_left)]
        {
            for _ in 0..most {
                if inside(*end)?.is_none() {
                    break;
                }
                *end += step;
            }
        }
        for _ in 0..MOST_SHRINKS {
            let offset = left + (right - left) * random.random::<f64>();
            if let Some(terms) = inside(offset)? {
                point.move_to(&self.probe, terms);
                break;
            }
            *(if offset < 0.0 { &mut left } else { &mut right }) = offset;
        }
        self.brackets[axis] = right - left;
        Ok(())
    }
}

impl Kernel for Slice {
    fn step(&mut self, point: &mut Point, target: &mut Target, random: &mut Stream) -> Result<Transition> {
        (0..self.widths.len()).try_for_each(|axis| self.along(axis, point, target, random))?;
        Ok(Transition::proposal(1.0))
    }

    fn report(&self) -> Report {
        vec![]
    }
}

impl Move for Slice {
    fn steps_per_draw(&self) -> (usize, usize) {
        (1, 32)
    }

    fn learn(&mut self, lesson: &Lesson) {
        self.frame.clone_from(lesson.frame);
    }
}
