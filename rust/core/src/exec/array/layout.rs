//! Gives each buffer an address, and each task its instructions.
//!
//! An array that never leaves its loop lives in a register of one block, which is reused once it is spent.

use std::sync::Arc;

use super::lower::{Buffer, Plan, Task, View};
use super::schedule::{Group, is_piped};
use super::table::TILE;
use super::{ArrayProgram, BLOCK, Base, Chunk, Code, Detail, Instruction, Phase, WIDTH, numbers_mut};
use crate::math::Isa;
use crate::{Result, refuse};

/// The most numbers in one thread's memory, and in a program's constants.
const MAX_NUMBERS: usize = 500_000_000;

/// A block of a known matrix should stay in L2 from the product to the gradient, beside the next block.
const TABLE_BLOCK_NUMBERS: usize = 12_288;

/// Constants longer than this are shared by the threads, where they are read row by row.
const LONGEST_COPIED: usize = 64;

#[derive(Clone, Copy, Default)]
struct Home {
    memory: Option<usize>,
    constants: Option<usize>,
    /// The reads still to come, if it lives in a register.
    register_reads: Option<usize>,
}

struct Layout {
    buffers: Vec<Buffer>,
    homes: Vec<Home>,
    end: usize,
    free_registers: Vec<usize>,
    register_length: usize,
    program: ArrayProgram,
}

pub fn lay_out(plan: Plan, groups: &[Group], inputs: usize, isa: Isa) -> Result<ArrayProgram> {
    let (homes, longest) = (find_registers(&plan, groups), groups.iter().map(|group| group.rows).max().unwrap_or(0));
    let Plan { buffers, mut tasks, outputs } = plan;
    let (phases, details, constants, preset) = (vec![], vec![], vec![], vec![]);
    let program = ArrayProgram { phases, details, constants, preset, chunks: 0, inputs, outputs: vec![], isa };
    let register_length = longest.min(BLOCK).next_multiple_of(TILE);
    let mut layout = Layout { buffers, homes, end: room_for(inputs), free_registers: vec![], register_length, program };
    layout.homes[0].memory = Some(0);
    layout.place_concatenated_numbers(&tasks);
    for group in groups {
        let block = block_length(group.tasks.iter().map(|&index| &tasks[index]));
        let mut instructions = vec![];
        group.tasks.iter().for_each(|&index| layout.emit(&mut tasks[index], &mut instructions));
        let (rows, block) = if group.rows > block { (group.rows, block) } else { (1, MAX_NUMBERS) };
        match layout.program.phases.last_mut() {
            Some(last) if last.rows == 1 && rows == 1 => last.instructions.extend(instructions),
            _ => layout.program.phases.push(Phase { instructions, rows, block }),
        }
    }
    layout.program.outputs = outputs.iter().map(|view| layout.range(view)).collect();
    layout.program.chunks = layout.end.div_ceil(WIDTH);
    layout.program.constants.push(Chunk::default());
    if layout.end.max(layout.program.constants.len() * WIDTH) > MAX_NUMBERS {
        refuse!("the expression is too large: it holds more than {MAX_NUMBERS} numbers at once");
    }
    Ok(layout.program)
}

/// A view may start anywhere in an array, and is read in whole chunks.
fn room_for(length: usize) -> usize {
    length.next_multiple_of(WIDTH) + WIDTH
}

fn block_length<'a>(tasks: impl Iterator<Item = &'a Task>) -> usize {
    let columns = tasks.map(|task| if let Some(Detail::Table(table)) = &task.detail { table.columns } else { 1 });
    (TABLE_BLOCK_NUMBERS / columns.max().unwrap_or(1) / TILE * TILE).clamp(2 * TILE, BLOCK)
}

fn find_registers(plan: &Plan, groups: &[Group]) -> Vec<Home> {
    let mut homes = vec![Home::default(); plan.buffers.len()];
    let mut loops = vec![None; plan.tasks.len()];
    for (number, group) in groups.iter().enumerate().filter(|(_, group)| group.rows > 0) {
        for &index in group.tasks.iter() {
            loops[index] = Some(number);
            homes[plan.tasks[index].result.buffer].register_reads = plan.tasks[index].streams_result().then_some(0);
        }
    }
    for (index, task) in plan.tasks.iter().enumerate() {
        for operand in &task.operands {
            if let Buffer::Result { task: maker } = plan.buffers[operand.buffer] {
                let stays = loops[maker] == loops[index] && is_piped(&plan.tasks[maker], task, operand);
                let reads = &mut homes[operand.buffer].register_reads;
                *reads = reads.filter(|_| stays).map(|reads| reads + 1);
            }
        }
    }
    plan.outputs.iter().for_each(|output| homes[output.buffer].register_reads = None);
    homes
}

impl Layout {
    /// Has single numbers computed straight into the concatenation that wants them.
    fn place_concatenated_numbers(&mut self, tasks: &[Task]) {
        for task in tasks.iter().filter(|task| task.code == Code::Copy) {
            let mut address = self.allocate(task.result.length);
            self.homes[task.result.buffer].memory = Some(address);
            for part in &task.operands {
                if matches!(self.buffers[part.buffer], Buffer::Result { task } if tasks[task].result.length == 1) {
                    self.homes[part.buffer].memory.get_or_insert(address);
                }
                address += part.length;
            }
        }
    }

    fn allocate(&mut self, length: usize) -> usize {
        let address = if length == 1 { self.end } else { self.end.next_multiple_of(WIDTH) };
        self.end = address + if length == 1 { 1 } else { room_for(length) };
        address
    }

    /// Where a view lies in the memory, to which a constant is copied when first it is wanted there.
    fn range(&mut self, view: &View) -> std::ops::Range<usize> {
        if let (Buffer::Constant(values), None) = (&self.buffers[view.buffer], self.homes[view.buffer].memory) {
            let values = padded(values);
            let address = self.allocate(values.len());
            self.homes[view.buffer].memory = Some(address);
            self.program.preset.push((address, values));
        }
        let first = self.homes[view.buffer].memory.expect("operands are made before they are used") + view.offset;
        first..first + view.length
    }

    fn operand(&mut self, view: &View, streamed: bool) -> (Base, usize) {
        match &self.buffers[view.buffer] {
            Buffer::Constant(values) if streamed && values.len() > LONGEST_COPIED => {
                let constants = &mut self.program.constants;
                let address = self.homes[view.buffer].constants.get_or_insert_with(|| {
                    let (address, values) = (constants.len() * WIDTH, padded(values));
                    constants.resize(constants.len() + values.len() / WIDTH, Chunk::default());
                    numbers_mut(constants)[address..].copy_from_slice(&values);
                    address
                });
                (Base::ConstantRows, *address + view.offset)
            }
            _ if streamed && self.homes[view.buffer].register_reads.is_none() => {
                (Base::MemoryRows, self.range(view).start)
            }
            _ => (Base::Memory, self.range(view).start),
        }
    }

    fn emit(&mut self, task: &mut Task, instructions: &mut Vec<Instruction>) {
        let Home { memory, register_reads, .. } = self.homes[task.result.buffer];
        let address = memory.unwrap_or_else(|| match (register_reads, task.code) {
            (Some(_), _) => self.free_registers.pop().unwrap_or_else(|| self.allocate(self.register_length)),
            (_, Code::Combine) => self.allocate(task.rows.next_multiple_of(TILE)),
            _ => self.allocate(task.result.length),
        });
        self.homes[task.result.buffer].memory = Some(address);
        let (mut bases, mut addresses) = ([Base::Memory; 4], [0, 0, 0, address as u32]);
        let (mut length, mut detail) = (task.rows as u32, u32::MAX);
        if task.code == Code::Copy {
            for part in &task.operands {
                addresses[0] = self.range(part).start as u32;
                let code = if part.length == 1 { Code::Move } else { Code::Copy };
                if addresses[0] != addresses[3] {
                    instructions.push(Instruction { code, bases, addresses, length: part.length as u32, detail });
                }
                addresses[3] += part.length as u32;
            }
            return;
        }
        if let Some(Detail::Whole(_, operands)) = &mut task.detail {
            *operands = task.operands.iter().map(|view| self.range(view)).collect();
            length = task.result.length as u32;
        } else {
            for (position, view) in task.operands.iter().enumerate() {
                let (base, address) = self.operand(view, task.streams(view));
                (bases[position], addresses[position]) = (base, address as u32);
            }
            bases[3] = self.operand(&task.result, task.streams_result()).0;
        }
        if let Some(task_detail) = task.detail.take() {
            if let (Code::Project, Detail::Table(table)) = (task.code, &task_detail) {
                addresses[1] = self.allocate(table.columns * WIDTH) as u32;
            }
            detail = self.program.details.len() as u32;
            self.program.details.push(task_detail);
        }
        instructions.push(Instruction { code: task.code, bases, addresses, length, detail });
        for view in &task.operands {
            if let Home { register_reads: Some(reads), memory, .. } = &mut self.homes[view.buffer] {
                *reads -= 1;
                self.free_registers.extend(memory.filter(|_| *reads == 0));
            }
        }
    }
}

/// Padding repeats the last value, so that no operation meets an argument there that takes its slow path.
fn padded(values: &Arc<[f64]>) -> Arc<[f64]> {
    if values.len() == 1 {
        return values.clone();
    }
    let padding = std::iter::repeat_n(values[values.len() - 1], values.len().next_multiple_of(WIDTH) - values.len());
    values.iter().copied().chain(padding).collect()
}
