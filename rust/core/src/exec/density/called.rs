//! A log density that is somebody else's function of the parameters. The supports and Jacobians are still compiled.

use super::{DensityNodes, input_nodes};
use crate::Result;
use crate::exec::{ArrayProgram, Memory, Tables};
use crate::graph::{Binary, Graph, Purpose, Shape, Zeros};
use crate::math::Isa;
use crate::target::{Cost, DensityEvaluator, LogDensity, LogTerms};

/// A log density of the parameters on their own scales.
pub trait DensityFunction: Send + Sync {
    fn log_terms(&self, values: &[f64]) -> Result<LogTerms>;

    fn has_gradient(&self) -> bool;

    /// Writes the gradient of `prior + beta * likelihood`.
    fn gradient(&self, values: &[f64], beta: f64, gradient: &mut [f64]) -> Result<()>;

    fn cost(&self) -> Cost;
}

pub struct CalledDensity {
    function: Box<dyn DensityFunction>,
    /// From the position to the log Jacobian and the values.
    forward: ArrayProgram,
    /// From the position, and the function's gradient, to the gradient by the position.
    backward: ArrayProgram,
}

impl CalledDensity {
    /// The prior of `nodes` is the log Jacobian, and what they record is given to the function.
    pub fn new(mut graph: Graph, nodes: &DensityNodes, function: Box<dyn DensityFunction>, isa: Isa) -> Result<Self> {
        let (position, tables) = (input_nodes(&graph), &mut Tables::default());
        let jacobian = graph.total(&nodes.prior, Purpose::Derivative)?;
        let forward = ArrayProgram::new(&graph, &[&[jacobian], &nodes.recorded[..]].concat(), isa, tables)?;
        let shape = Shape::new(vec![forward.outputs() - 1])?;
        let (values, slopes) = (graph.concat(nodes.recorded.clone(), shape.clone())?, graph.input(shape)?);
        let products = graph.binary(Binary::Multiply, values, slopes)?;
        let objective = graph.total(&[jacobian, products], Purpose::Derivative)?;
        let gradient = graph.gradient(objective, &position, Zeros::Absorbing)?;
        Ok(Self { function, forward, backward: ArrayProgram::new(&graph, &gradient, isa, tables)? })
    }
}

impl LogDensity for CalledDensity {
    fn dimension(&self) -> usize {
        self.forward.inputs()
    }

    fn recorded(&self) -> usize {
        self.forward.outputs() - 1
    }

    fn has_gradient(&self) -> bool {
        self.function.has_gradient()
    }

    fn cost(&self) -> Cost {
        self.function.cost()
    }

    fn evaluator(&self) -> Box<dyn DensityEvaluator + '_> {
        let (forward, backward) = (self.forward.memory(), self.backward.memory());
        Box::new(Evaluator { function: &*self.function, forward, backward, values: vec![0.0; self.recorded()] })
    }
}

struct Evaluator<'a> {
    function: &'a dyn DensityFunction,
    forward: Memory<'a>,
    backward: Memory<'a>,
    values: Vec<f64>,
}

impl Evaluator<'_> {
    /// Finds the values, and returns the log Jacobian.
    fn constrain(&mut self, position: &[f64]) -> f64 {
        self.forward.inputs_mut().copy_from_slice(position);
        self.forward.run();
        self.forward.read(1, &mut self.values);
        self.forward.number(0)
    }
}

impl DensityEvaluator for Evaluator<'_> {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        let jacobian = self.constrain(position);
        if !(jacobian.is_finite() && self.values.iter().all(|value| value.is_finite())) {
            return Ok(LogTerms { prior: f64::NEG_INFINITY, likelihood: 0.0 });
        }
        let terms = self.function.log_terms(&self.values)?;
        Ok(LogTerms { prior: terms.prior + jacobian, ..terms })
    }

    fn log_terms_and_gradient(&mut self, position: &[f64], beta: f64, gradient: &mut [f64]) -> Result<LogTerms> {
        let terms = self.log_terms(position)?;
        if !(terms.prior + terms.likelihood).is_finite() {
            gradient.fill(0.0);
            return Ok(terms);
        }
        let (inputs, slopes) = self.backward.inputs_mut().split_at_mut(position.len());
        inputs.copy_from_slice(position);
        self.function.gradient(&self.values, beta, slopes)?;
        self.backward.run();
        self.backward.read(0, gradient);
        Ok(terms)
    }

    fn record(&mut self, position: &[f64], draw: &mut [f64]) -> Result<()> {
        self.constrain(position);
        draw.copy_from_slice(&self.values);
        Ok(())
    }
}
