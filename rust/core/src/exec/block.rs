//! Interprets a tape with one point in each lane.

use super::tape::{Code, Tape};
use crate::Result;
use crate::graph::{Graph, NodeId, Steps, select};
use crate::math::{Isa, LANES, Lanes, Math};
use crate::target::{Batch, Cost, PointFunction};

/// A compiled function of the graph's input vector. It is immutable, so threads share it.
#[derive(Debug)]
pub struct BlockProgram {
    tape: Tape,
    isa: Isa,
}

impl BlockProgram {
    /// Compiles the elements of `outputs`, in order.
    pub fn new(graph: &Graph, outputs: &[NodeId], isa: Isa) -> Result<Self> {
        Ok(Self { tape: Tape::new(&Steps::unroll(graph, outputs)?, graph.inputs())?, isa })
    }

    #[inline(always)]
    fn run_block(&self, math: Math, inputs: &[Lanes], registers: &mut [Lanes], outputs: &mut [Lanes]) {
        for instruction in &self.tape.instructions {
            let target = instruction.target as usize;
            let (before, out, after): (&[Lanes], _, &[Lanes]) = match instruction.code {
                Code::Output => (registers, &mut outputs[target], &[]),
                _ => {
                    let (before, rest) = registers.split_at_mut(target);
                    let (out, after) = rest.split_first_mut().expect("the tape counted its registers");
                    (before, out, after)
                }
            };
            let operand = |position: usize| {
                let place = instruction.operands[position] as usize;
                match place.checked_sub(inputs.len()) {
                    None => &inputs[place],
                    Some(register) if register < before.len() => &before[register],
                    Some(register) => &after[register - before.len() - 1],
                }
            };
            match instruction.code {
                Code::Fill(value) => out.fill(value),
                Code::Output => *out = *operand(0),
                Code::Affine { scale, shift } => combine([operand(0)], out, |[a]| a * scale + shift),
                Code::ScaleAdd(scale) => combine([operand(0), operand(1)], out, |[a, b]| a * scale + b),
                Code::MultiplyAdd => combine([operand(0), operand(1), operand(2)], out, |[a, b, c]| a * b + c),
                Code::Unary(op) => op.apply(math, &operand(0).0, &mut out.0),
                Code::Binary(op) => op.apply(math, &operand(0).0, &operand(1).0, &mut out.0),
                Code::Ternary(op) => op.apply(math, &operand(0).0, &operand(1).0, &operand(2).0, &mut out.0),
                Code::Select => select(&operand(0).0, &operand(1).0, &operand(2).0, &mut out.0),
            }
        }
    }
}

#[inline(always)]
fn combine<const N: usize>(operands: [&Lanes; N], out: &mut Lanes, value: impl Fn([f64; N]) -> f64) {
    for lane in 0..LANES {
        let mut arguments = [0.0; N];
        for position in 0..N {
            arguments[position] = operands[position][lane];
        }
        out[lane] = value(arguments);
    }
}

impl PointFunction for BlockProgram {
    fn inputs(&self) -> usize {
        self.tape.inputs
    }

    fn outputs(&self) -> usize {
        self.tape.outputs
    }

    fn cost(&self) -> Cost {
        Cost::Compiled { instructions: self.tape.instructions.len() }
    }

    fn evaluate(&self, batch: Batch, values: &mut [Lanes], scratch: &mut Vec<Lanes>) -> Result<()> {
        let Tape { inputs, outputs, registers, .. } = self.tape;
        if scratch.len() < registers {
            scratch.resize(registers, Lanes::ZERO);
        }
        self.isa.run(
            #[inline(always)]
            |math| {
                for block in 0..batch.counts.len() {
                    let values = &mut values[block * outputs..][..outputs];
                    self.run_block(math, &batch.points[block * inputs..][..inputs], scratch, values);
                }
            },
        );
        Ok(())
    }
}
