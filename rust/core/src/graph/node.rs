//! What a node of the graph computes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Binary, Shape, Unary};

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
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// A condition, the value where it holds, and the value elsewhere.
    Select([NodeId; 3]),
    /// Elements of the source by flat index. This is indexing, slicing, transposing and repeating.
    Gather {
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
}

impl Op {
    pub fn operands(&self) -> Vec<NodeId> {
        match self {
            Self::Input { .. } | Self::Constant(_) => vec![],
            Self::Unary(_, source) | Self::Gather { source, .. } | Self::Reduce { source, .. } => vec![*source],
            Self::Binary(_, left, right) | Self::MatMul(left, right) => vec![*left, *right],
            Self::Select(operands) => operands.to_vec(),
            Self::Concat(parts) => parts.clone(),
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
        match name {
            "sum" => Some(Self::Sum),
            "prod" => Some(Self::Product),
            "min" => Some(Self::Min),
            "max" => Some(Self::Max),
            _ => None,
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
        self.0.iter().map(|value| value.to_bits()).eq(other.0.iter().map(|value| value.to_bits()))
    }
}

impl Eq for Values {}

impl Hash for Values {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|value| state.write_u64(value.to_bits()));
    }
}
