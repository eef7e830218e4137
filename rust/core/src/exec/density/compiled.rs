//! A log density that is a graph.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::{DensityNodes, input_nodes};
use crate::exec::{ArrayProgram, Memory, Tables};
use crate::graph::{Binary, Graph, NodeId, Purpose, Shape, Zeros};
use crate::math::Isa;
use crate::target::{Cost, DensityEvaluator, LogDensity, LogTerms};
use crate::{Error, Result};

/// What a program computes. Each is compiled when it is first wanted.
#[derive(Clone, Copy)]
enum Job {
    Terms,
    Record,
    /// The two terms, and then the gradient.
    Gradient {
        tempered: bool,
        zeros: Zeros,
    },
}

const JOBS: usize = 6;
const USUAL_GRADIENT: Job = Job::Gradient { tempered: false, zeros: Zeros::Ordinary };

impl Job {
    fn number(self) -> usize {
        match self {
            Self::Terms => 0,
            Self::Record => 1,
            Self::Gradient { tempered, zeros } => {
                2 + usize::from(tempered) + 2 * usize::from(zeros == Zeros::Absorbing)
            }
        }
    }
}

pub struct GraphDensity {
    graph: Graph,
    tables: Mutex<Tables>,
    /// The prior and the likelihood.
    terms: [NodeId; 2],
    nodes: DensityNodes,
    position: Vec<NodeId>,
    /// The power of the likelihood, which is the input after the position.
    beta: NodeId,
    dimension: usize,
    recorded: usize,
    programs: [OnceLock<std::result::Result<ArrayProgram, String>>; JOBS],
    isa: Isa,
}

impl GraphDensity {
    pub fn new(mut graph: Graph, nodes: DensityNodes, isa: Isa) -> Result<Self> {
        let (position, dimension) = (input_nodes(&graph), graph.inputs());
        let recorded = nodes.recorded.iter().map(|&node| graph.size(node)).sum();
        let beta = graph.input(Shape::default())?;
        let terms = [graph.total(&nodes.prior, Purpose::Value)?, graph.total(&nodes.likelihood, Purpose::Value)?];
        let (tables, programs) = Default::default();
        let density = Self { graph, tables, terms, nodes, position, beta, dimension, recorded, programs, isa };
        density.program(Job::Terms)?;
        Ok(density)
    }

    /// Takes the gradient by these inputs alone, so that it fills only the start of its array.
    pub fn varying(self, position: Vec<NodeId>) -> Self {
        Self { position, ..self }
    }

    fn program(&self, job: Job) -> Result<&ArrayProgram> {
        let program = self.programs[job.number()].get_or_init(|| self.compile(job).map_err(|error| error.to_string()));
        program.as_ref().map_err(|message| Error::Input(message.clone()))
    }

    fn compile(&self, job: Job) -> Result<ArrayProgram> {
        let compile = |graph: &Graph, outputs: &[NodeId]| {
            ArrayProgram::new(graph, outputs, self.isa, &mut self.tables.lock().unwrap_or_else(PoisonError::into_inner))
        };
        match job {
            Job::Terms => compile(&self.graph, &self.terms),
            Job::Record => compile(&self.graph, &self.nodes.recorded),
            Job::Gradient { tempered, zeros } => {
                // On a copy, so that its rounding cannot depend on which jobs came before it.
                let mut graph = self.graph.clone();
                let prior = graph.total(&self.nodes.prior, Purpose::Derivative)?;
                let mut likelihood = graph.total(&self.nodes.likelihood, Purpose::Derivative)?;
                if tempered {
                    likelihood = graph.binary(Binary::Multiply, self.beta, likelihood)?;
                }
                let objective = graph.binary(Binary::Add, prior, likelihood)?;
                let gradient = graph.gradient(objective, &self.position, zeros)?;
                compile(&graph, &[&self.terms[..], &gradient].concat())
            }
        }
    }
}

impl LogDensity for GraphDensity {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn recorded(&self) -> usize {
        self.recorded
    }

    fn has_gradient(&self) -> bool {
        self.program(USUAL_GRADIENT).is_ok()
    }

    fn cost(&self) -> Cost {
        Cost::Compiled { instructions: self.program(Job::Terms).map_or(0, ArrayProgram::work) }
    }

    fn evaluator(&self) -> Box<dyn DensityEvaluator + '_> {
        Box::new(Evaluator { density: self, memories: Default::default() })
    }
}

struct Evaluator<'a> {
    density: &'a GraphDensity,
    memories: [Option<Memory<'a>>; JOBS],
}

impl<'a> Evaluator<'a> {
    #[inline]
    fn run(&mut self, job: Job, position: &[f64], beta: f64) -> Result<&Memory<'a>> {
        let memory = match &mut self.memories[job.number()] {
            Some(memory) => memory,
            empty => empty.insert(self.density.program(job)?.memory()),
        };
        let (last, inputs) = memory.inputs_mut().split_last_mut().expect("beta is an input");
        inputs.copy_from_slice(position);
        *last = beta;
        memory.run();
        Ok(memory)
    }
}

fn terms(memory: &Memory) -> LogTerms {
    LogTerms { prior: memory.number(0), likelihood: memory.number(1) }
}

impl DensityEvaluator for Evaluator<'_> {
    fn log_terms(&mut self, position: &[f64]) -> Result<LogTerms> {
        self.run(Job::Terms, position, 1.0).map(terms)
    }

    fn log_terms_and_gradient(&mut self, position: &[f64], beta: f64, gradient: &mut [f64]) -> Result<LogTerms> {
        let tempered = beta != 1.0;
        let memory = self.run(Job::Gradient { tempered, zeros: Zeros::Ordinary }, position, beta)?;
        memory.read(2, gradient);
        let terms = terms(memory);
        let spoilt = gradient.iter().fold(false, |spoilt, slope| spoilt | slope.is_nan());
        if spoilt && terms.prior.is_finite() && (terms.likelihood.is_finite() || beta == 0.0) {
            self.run(Job::Gradient { tempered, zeros: Zeros::Absorbing }, position, beta)?.read(2, gradient);
        }
        Ok(terms)
    }

    fn record(&mut self, position: &[f64], draw: &mut [f64]) -> Result<()> {
        self.run(Job::Record, position, 1.0).map(|memory| memory.read(0, draw))
    }
}
