//! Runs a graph, in one of two ways.
//!
//! For a block of points, the graph is unrolled to scalar steps, laid out as a tape over a few registers, and
//! interpreted with one point in each lane. For one point, arrays stay whole and the lanes are their elements.

mod array;
mod block;
mod density;
mod tape;

pub(crate) use array::Whole;
pub use array::{ArrayProgram, Memory, Tables};
pub use block::BlockProgram;
pub use density::{CalledDensity, DensityFunction, DensityNodes, GraphDensity};
