//! How an integral should be done, and when it is finished.

use super::estimate::{Estimate, GridSettings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Auto,
    Plain,
    Sobol,
    Vegas,
    VegasPlus,
}

impl Method {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "auto" => Some(Self::Auto),
            "plain" => Some(Self::Plain),
            "sobol" => Some(Self::Sobol),
            "vegas" => Some(Self::Vegas),
            "vegas+" => Some(Self::VegasPlus),
            _ => None,
        }
    }

    pub fn has_map(self) -> bool {
        !matches!(self, Self::Plain | Self::Sobol)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub method: Method,
    pub seed: u64,
    /// It is spent if there is no tolerance, and is otherwise a cap.
    pub budget: u64,
    pub tolerance: Option<Tolerance>,
    pub full_covariance: bool,
    /// The size of every iteration, for callers that count in iterations.
    pub iteration_evals: Option<u64>,
    /// The part of each full step that training takes. At 0, the map is used as it is given.
    pub rate: f64,
    pub grid: GridSettings,
}

#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    /// An output that cannot be told from zero is done at this error, relative to the integral of its magnitude.
    pub at_zero: f64,
}

impl Tolerance {
    /// The largest ratio of an output's error to the error that it is allowed.
    pub fn excess(&self, estimate: &Estimate, partners: &[usize]) -> f64 {
        let of_output = |(output, &partner): (usize, &usize)| {
            let both = |part: &dyn Fn(usize) -> f64| {
                if partner == output { part(output).abs() } else { part(output).hypot(part(partner)) }
            };
            let (mean, sdev) = (both(&|part| estimate.mean(part)), both(&|part| estimate.sdev(part)));
            let at_zero = if mean <= 4.0 * sdev { self.at_zero * both(&|part| estimate.size(part)) } else { 0.0 };
            if sdev == 0.0 { 0.0 } else { sdev / self.absolute.max(self.relative * mean).max(at_zero) }
        };
        partners.iter().enumerate().map(of_output).fold(0.0, f64::max)
    }
}
