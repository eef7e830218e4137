//! Runs a graph. For a block of points, the graph is unrolled to scalar steps, laid out as a tape over a few
//! registers, and interpreted with one point in each lane.

mod block;
mod tape;
mod unroll;

pub use block::BlockProgram;
pub use unroll::MAX_STEPS;
