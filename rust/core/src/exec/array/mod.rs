//! Runs a graph at one point, with the elements of its arrays in the lanes.
//!
//! Nodes become tasks ([`lower`]). Tasks over the same number of rows are fused into loops over blocks that stay in
//! L1 ([`schedule`]), and given addresses ([`layout`]). Single numbers take scalar instructions on the same tape.

mod layout;
mod lower;
mod machine;
mod matrix;
mod rows;
mod scalar;
mod schedule;
mod table;
mod whole;

use std::ops::Range;
use std::sync::Arc;

pub use table::Tables;
pub(crate) use whole::Whole;

use crate::Result;
use crate::graph::{Binary, Graph, NodeId, Ternary, Unary};
use crate::math::Isa;
use table::Table;

/// Row operations work on whole chunks of this many numbers, and arrays are padded to suit.
const WIDTH: usize = 8;

/// The most rows in a block. A few such blocks fill L1.
const BLOCK: usize = 512;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Chunk([f64; WIDTH]);

/// Arithmetic that takes arrays and single numbers in any mix. Each part is rounded as it would be alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `a * b + c`
    MultiplyAdd,
    /// `a * b - c`
    MultiplySubtract,
    /// `c - a * b`
    SubtractProduct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
enum Code {
    // On single numbers. The arithmetic is spelt out, so that one jump reaches it.
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
    MultiplySubtract,
    SubtractProduct,
    Unary(Unary),
    Binary(Binary),
    Ternary(Ternary),
    Select,
    Move,
    // From rows to rows.
    /// Bit k of the mask says that operand k is a single number.
    Rows(Arithmetic, u8),
    RowsUnary(Unary),
    RowsBinary(Binary),
    RowsTernary(Ternary),
    RowsSelect,
    Fill,
    Gather,
    /// A known matrix times a vector.
    Combine,
    // From rows to a total, which is cleared at the first block.
    Sum,
    Dot,
    SumLogs,
    Scatter,
    /// A scatter to consecutive places.
    Place,
    /// A vector times a known matrix.
    Project,
    // On whole arrays.
    Copy,
    Whole,
}

/// What an instruction needs beside its operands.
#[derive(Debug)]
enum Detail {
    /// Indices, and the length of the array that they index.
    Indices(Arc<[u32]>, usize),
    Table(Arc<Table>),
    Whole(Whole, Vec<Range<usize>>),
}

/// Where an address counts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Base {
    #[default]
    Memory,
    /// The memory, moved on by the rows of earlier blocks.
    MemoryRows,
    /// The program's constants, likewise.
    ConstantRows,
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    code: Code,
    /// Of the three operands, and then of the result.
    bases: [Base; 4],
    addresses: [u32; 4],
    length: u32,
    detail: u32,
}

/// Instructions that run once for each block of rows. Without long arrays there is one block.
#[derive(Debug)]
struct Phase {
    instructions: Vec<Instruction>,
    rows: usize,
    block: usize,
}

/// A compiled function of the graph's input vector. It is immutable, so threads share it.
#[derive(Debug)]
pub struct ArrayProgram {
    phases: Vec<Phase>,
    details: Vec<Detail>,
    constants: Vec<Chunk>,
    /// The memory starts with the inputs, and these constants follow.
    preset: Vec<(usize, Arc<[f64]>)>,
    chunks: usize,
    inputs: usize,
    outputs: Vec<Range<usize>>,
    isa: Isa,
}

/// One thread's working space for one program.
pub struct Memory<'a> {
    program: &'a ArrayProgram,
    chunks: Vec<Chunk>,
    scratch: Vec<f64>,
}

impl ArrayProgram {
    /// Programs that are given the same `tables` share their large matrices.
    pub fn new(graph: &Graph, outputs: &[NodeId], isa: Isa, tables: &mut Tables) -> Result<Self> {
        let plan = lower::lower(graph, outputs, tables)?;
        let groups = schedule::schedule(&plan);
        layout::lay_out(plan, &groups, graph.inputs(), isa)
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.outputs.iter().map(Range::len).sum()
    }

    /// About how many vector operations one run takes.
    pub fn work(&self) -> usize {
        let work = |instruction: &Instruction| {
            let chunks = (instruction.length as usize).div_ceil(WIDTH);
            match self.details.get(instruction.detail as usize) {
                Some(Detail::Table(table)) => chunks * table.columns,
                Some(Detail::Whole(whole, _)) => whole.work(),
                _ => chunks,
            }
        };
        self.phases.iter().flat_map(|phase| &phase.instructions).map(work).sum()
    }

    pub fn memory(&self) -> Memory<'_> {
        let mut memory = Memory { program: self, chunks: vec![Chunk::default(); self.chunks], scratch: vec![] };
        for (address, values) in &self.preset {
            numbers_mut(&mut memory.chunks)[*address..][..values.len()].copy_from_slice(values);
        }
        memory
    }
}

impl Memory<'_> {
    pub fn inputs_mut(&mut self) -> &mut [f64] {
        &mut numbers_mut(&mut self.chunks)[..self.program.inputs]
    }

    /// The first element of an output of the latest run.
    pub fn number(&self, output: usize) -> f64 {
        numbers(&self.chunks)[self.program.outputs[output].start]
    }

    /// The elements of an output of the latest run.
    pub fn output(&self, output: usize) -> &[f64] {
        &numbers(&self.chunks)[self.program.outputs[output].clone()]
    }

    pub fn output_count(&self) -> usize {
        self.program.outputs.len()
    }

    /// Copies the elements of the outputs from `first` on.
    pub fn read(&self, first: usize, mut out: &mut [f64]) {
        for output in &self.program.outputs[first..] {
            let (part, rest) = out.split_at_mut(output.len());
            match &numbers(&self.chunks)[output.clone()] {
                &[number] => part[0] = number,
                values => part.copy_from_slice(values),
            }
            out = rest;
        }
    }
}

fn numbers(chunks: &[Chunk]) -> &[f64] {
    // SAFETY: a chunk is `WIDTH` numbers and nothing else.
    unsafe { std::slice::from_raw_parts(chunks.as_ptr().cast(), chunks.len() * WIDTH) }
}

fn numbers_mut(chunks: &mut [Chunk]) -> &mut [f64] {
    // SAFETY: as above.
    unsafe { std::slice::from_raw_parts_mut(chunks.as_mut_ptr().cast(), chunks.len() * WIDTH) }
}
