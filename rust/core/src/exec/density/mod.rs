//! Log densities from graphs: wholly compiled, or compiled around a function that is called back.

mod called;
mod compiled;

pub use called::{CalledDensity, DensityFunction};
pub use compiled::GraphDensity;

use crate::graph::{Graph, NodeId, Op};

/// The parts of a model. The graph's input vector is the unconstrained position.
#[derive(Clone)]
pub struct DensityNodes {
    /// Arrays whose elements all add up to the log prior, Jacobians included.
    pub prior: Vec<NodeId>,
    pub likelihood: Vec<NodeId>,
    pub recorded: Vec<NodeId>,
}

/// The nodes that make up the input vector, in order.
fn input_nodes(graph: &Graph) -> Vec<NodeId> {
    (0..graph.nodes().len() as u32).map(NodeId).filter(|&id| matches!(graph.op(id), Op::Input { .. })).collect()
}
