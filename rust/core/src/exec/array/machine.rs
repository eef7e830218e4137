//! Interprets an [`ArrayProgram`](super::ArrayProgram).
//!
//! Bounds checks would cost as much as the arithmetic of a small model, so operands are reached by pointer. That is
//! sound because of how `layout` assigns addresses: each array is padded to whole chunks and has a spare one after
//! it, a result never overlaps its operands, and the graph has checked every index.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::{Arithmetic, ArrayProgram, Code, Detail, Instruction, Memory, WIDTH, numbers, numbers_mut, rows, scalar};
use crate::graph::select;
use crate::math::Math;

impl Memory<'_> {
    /// Computes the outputs from the inputs.
    pub fn run(&mut self) {
        let (program, scratch) = (self.program, &mut self.scratch);
        let (memory, constants) = (numbers_mut(&mut self.chunks).as_mut_ptr(), numbers(&program.constants).as_ptr());
        program.isa.run(
            #[inline(always)]
            move |math| {
                for phase in &program.phases {
                    let mut first = 0;
                    while first < phase.rows {
                        let bases = [memory, memory.wrapping_add(first), constants.wrapping_add(first).cast_mut()];
                        let block = Block { program, math, bases, first, most: phase.block };
                        for instruction in &phase.instructions {
                            // SAFETY: this memory was made for this program; see the top of the file.
                            unsafe { block.execute(instruction, memory, scratch) }
                        }
                        first += phase.block;
                    }
                }
            },
        );
    }
}

/// Up to `most` rows from `first` on.
struct Block<'a> {
    program: &'a ArrayProgram,
    math: Math,
    bases: [*mut f64; 3],
    first: usize,
    most: usize,
}

impl Block<'_> {
    #[inline(always)]
    unsafe fn execute(&self, instruction: &Instruction, memory: *mut f64, scratch: &mut Vec<f64>) {
        let (isa, math, first) = (self.program.isa, self.math, self.first);
        // These are macros because a closure might not be inlined, and would then lose the instruction set.
        macro_rules! number {
            ($position:literal) => {
                *memory.add(instruction.addresses[$position] as usize)
            };
        }
        macro_rules! at {
            ($position:literal) => {
                self.bases[instruction.bases[$position] as usize].add(instruction.addresses[$position] as usize)
            };
        }
        macro_rules! count {
            () => {
                (instruction.length as usize - first).min(self.most)
            };
        }
        macro_rules! padded {
            (out) => {
                from_raw_parts_mut(at!(3), count!().next_multiple_of(WIDTH))
            };
            ($position:literal) => {
                from_raw_parts(at!($position), count!().next_multiple_of(WIDTH))
            };
        }
        macro_rules! add_to_total {
            ($sum:expr) => {{
                let sum = $sum;
                number!(3) = if first == 0 { sum } else { number!(3) + sum }
            }};
        }
        unsafe {
            match instruction.code {
                Code::Add => number!(3) = number!(0) + number!(1),
                Code::Subtract => number!(3) = number!(0) - number!(1),
                Code::Multiply => number!(3) = number!(0) * number!(1),
                Code::Divide => number!(3) = number!(0) / number!(1),
                Code::MultiplyAdd => number!(3) = number!(0) * number!(1) + number!(2),
                Code::MultiplySubtract => number!(3) = number!(0) * number!(1) - number!(2),
                Code::SubtractProduct => number!(3) = number!(2) - number!(0) * number!(1),
                Code::Unary(op) => number!(3) = scalar::unary(op, isa, number!(0)),
                Code::Binary(op) => number!(3) = op.at(isa, number!(0), number!(1)),
                Code::Ternary(op) => number!(3) = op.at(isa, number!(0), number!(1), number!(2)),
                Code::Select => number!(3) = if number!(0) != 0.0 { number!(1) } else { number!(2) },
                Code::Move => number!(3) = number!(0),
                Code::Rows(op, singles) => arithmetic(op, singles, [at!(0), at!(1), at!(2)], at!(3), count!()),
                Code::RowsUnary(op) => op.over(isa, padded!(0), padded!(out)),
                Code::RowsBinary(op) => op.over(isa, padded!(0), padded!(1), padded!(out)),
                Code::RowsTernary(op) => {
                    op.over(isa, padded!(0), padded!(1), padded!(2), &mut padded!(out)[..count!()])
                }
                Code::RowsSelect => select(padded!(0), padded!(1), padded!(2), padded!(out)),
                Code::Fill => rows::map::<7>([at!(0); 3], at!(3), count!(), |a, _, _| a),
                Code::Sum => add_to_total!(rows::sum([at!(0); 2], count!(), |sum, a, _| sum + a)),
                Code::Dot => add_to_total!(rows::sum([at!(0), at!(1)], count!(), |sum, a, b| math.mul_add(a, b, sum))),
                Code::SumLogs => add_to_total!(rows::sum_logs(isa, padded!(0), count!())),
                Code::Copy => at!(3).copy_from_nonoverlapping(at!(0), instruction.length as usize),
                Code::Gather | Code::Scatter | Code::Place | Code::Combine | Code::Project | Code::Whole => {
                    let (count, code) = (count!(), instruction.code);
                    match &self.program.details[instruction.detail as usize] {
                        Detail::Indices(indices, _) if code == Code::Gather => {
                            rows::gather(at!(0), &indices[first..][..count], at!(3));
                        }
                        Detail::Indices(indices, length) => {
                            let (values, out) = (from_raw_parts(at!(0), count), from_raw_parts_mut(at!(3), *length));
                            if code == Code::Place {
                                rows::place(values, indices[0] as usize, first, indices.len(), out);
                            } else {
                                rows::scatter(values, &indices[first..][..count], first == 0, out);
                            }
                        }
                        Detail::Table(table) if code == Code::Combine => {
                            let out = from_raw_parts_mut(at!(3), count.next_multiple_of(super::table::TILE));
                            table.combine(math, from_raw_parts(at!(0), table.columns), first, out);
                        }
                        Detail::Table(table) => {
                            let sums = from_raw_parts_mut(at!(1).cast(), table.columns);
                            table.project(math, padded!(0), first, sums, from_raw_parts_mut(at!(3), table.columns));
                        }
                        Detail::Whole(whole, operands) => {
                            let operand = |k: usize| from_raw_parts(memory.add(operands[k].start), operands[k].len());
                            whole.apply(isa, &operand, from_raw_parts_mut(at!(3), count), scratch);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn arithmetic(op: Arithmetic, singles: u8, operands: [*mut f64; 3], out: *mut f64, count: usize) {
    macro_rules! for_masks {
        ($unused:literal, $($mask:literal)+, $value:expr) => {
            match singles {
                $($mask => rows::map::<{ $mask | $unused }>(operands, out, count, $value),)+
                _ => rows::map::<$unused>(operands, out, count, $value),
            }
        };
    }
    unsafe {
        match op {
            Arithmetic::Add => for_masks!(4, 1 2, |a, b, _| a + b),
            Arithmetic::Subtract => for_masks!(4, 1 2, |a, b, _| a - b),
            Arithmetic::Multiply => for_masks!(4, 1 2, |a, b, _| a * b),
            Arithmetic::Divide => for_masks!(4, 1 2, |a, b, _| a / b),
            // A fused product is as long as the result, so one of its factors is.
            Arithmetic::MultiplyAdd => for_masks!(0, 1 2 4 5 6, |a, b, c| a * b + c),
            Arithmetic::MultiplySubtract => for_masks!(0, 1 2 4 5 6, |a, b, c| a * b - c),
            Arithmetic::SubtractProduct => for_masks!(0, 1 2 4 5 6, |a, b, c| c - a * b),
        }
    }
}
