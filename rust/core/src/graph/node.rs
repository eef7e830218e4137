//! What a node of the graph computes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Binary, Recurrence, Shape, Ternary, Unary};

/// A node's place in its graph. Operands always come before the nodes that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub shape: Shape,
}

/// Elementwise operations broadcast their operands. All arrays are row-major.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A stretch of the input vector.
    Input {
        offset: usize,
    },
    Constant(Values),
    /// What differs between the passes of a loop, while its body is built. See [`super::Graph::vectorise`].
    Placeholder(u32),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    Ternary(Ternary, [NodeId; 3]),
    /// A condition, the value where it holds, and the value elsewhere.
    Select([NodeId; 3]),
    /// Elements of the source by flat index. This is indexing, slicing, transposing and repeating.
    Gather {
        source: NodeId,
        indices: Arc<[u32]>,
    },
    /// Zeros, with each element of the source added at its flat index. This is the transpose of a gather.
    Scatter {
        source: NodeId,
        indices: Arc<[u32]>,
    },
    /// The elements of each part in turn. With one part, this is a change of shape.
    Concat(Vec<NodeId>),
    Reduce {
        op: Reduction,
        source: NodeId,
        axis: usize,
    },
    /// A product of two matrices.
    MatMul(NodeId, NodeId),
    /// The lower Cholesky factor of a symmetric matrix. It holds NaN if the matrix is not positive definite.
    Cholesky(NodeId),
    /// Solves `L x = right`, or `Lᵀ x = right`, where L is the lower triangle of `lower`.
    Solve {
        lower: NodeId,
        right: NodeId,
        transposed: bool,
    },
    /// A linear recurrence: `values`, after `values[to] += weights[weight] * values[from]` for each edge in turn.
    Propagate {
        values: NodeId,
        weights: NodeId,
        edges: Arc<[Edge]>,
    },
    /// Any other recurrence. The operands are its initial values and then its inputs.
    Recur(Arc<Recurrence>, Vec<NodeId>),
}

/// No edge leads to an element after another has read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub to: u32,
    pub from: u32,
    pub weight: u32,
}

impl Op {
    pub fn operands(&self) -> Vec<NodeId> {
        match self {
            Self::Input { .. } | Self::Constant(_) | Self::Placeholder(_) => vec![],
            Self::Scatter { source, .. } | Self::Cholesky(source) => vec![*source],
            Self::Solve { lower, right, .. } => vec![*lower, *right],
            Self::Propagate { values, weights, .. } => vec![*values, *weights],
            Self::Unary(_, source) | Self::Gather { source, .. } | Self::Reduce { source, .. } => vec![*source],
            Self::Binary(_, left, right) | Self::MatMul(left, right) => vec![*left, *right],
            Self::Select(operands) | Self::Ternary(_, operands) => operands.to_vec(),
            Self::Concat(parts) | Self::Recur(_, parts) => parts.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
}

impl Reduction {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Sum, Self::Product, Self::Min, Self::Max].into_iter().find(|op| op.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "prod",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    pub fn step(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Multiply,
            Self::Min => Binary::Minimum,
            Self::Max => Binary::Maximum,
        }
    }

    /// The result over no elements.
    pub fn identity(self) -> f64 {
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }
}

/// Numbers that compare by their bits, so that equal constants share a node.
#[derive(Clone, Debug)]
pub struct Values(pub Arc<[f64]>);

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.0.iter().map(|value| value.to_bits()).eq(other.0.iter().map(|value| value.to_bits()))
    }
}

impl Eq for Values {}

impl Hash for Values {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A sample tells large tables apart, and is cheap to hash again when the map grows.
        self.0.iter().step_by((self.0.len() >> 14) | 1).for_each(|value| state.write_u64(value.to_bits()));
    }
}
