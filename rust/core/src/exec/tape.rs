//! Lays scalar steps out as instructions over few registers.
//!
//! Moving a block through L1 costs more than adding it, so common pairs of steps become one instruction:
//! `total + (x - 0.5)²` is `Affine` and then `MultiplyAdd`. Each part is rounded as it would be alone.

use crate::graph::{Binary, Step, StepId, Steps, Ternary, Unary};
use crate::{Result, refuse};

/// A register is 1 kB for each thread.
const MAX_REGISTERS: u32 = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub enum Code {
    Fill(f64),
    /// `a * scale + shift`
    Affine {
        scale: f64,
        shift: f64,
    },
    /// `a * scale + b`
    ScaleAdd(f64),
    /// `a * b + c`
    MultiplyAdd,
    Unary(Unary),
    Binary(Binary),
    Ternary(Ternary),
    Select,
    /// Copies `a` to the output numbered `target`.
    Output,
}

impl Code {
    fn arity(self) -> usize {
        match self {
            Self::Fill(_) => 0,
            Self::Affine { .. } | Self::Unary(_) | Self::Output => 1,
            Self::ScaleAdd(_) | Self::Binary(_) => 2,
            Self::MultiplyAdd | Self::Ternary(_) | Self::Select => 3,
        }
    }
}

/// Operands number the inputs first and the registers after them. The target register is never an operand.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub code: Code,
    pub operands: [u32; 3],
    pub target: u32,
}

#[derive(Debug)]
pub struct Tape {
    pub instructions: Vec<Instruction>,
    pub inputs: usize,
    pub outputs: usize,
    pub registers: usize,
}

impl Tape {
    pub fn new(steps: &Steps, inputs: usize) -> Result<Self> {
        let mut instructions = Fuser::new(steps).schedule();
        let registers = assign_registers(&mut instructions, &steps.steps, inputs as u32)?;
        Ok(Self { instructions, inputs, outputs: steps.outputs.len(), registers })
    }
}

/// Chooses instructions and their order. Operands and targets are still steps.
struct Fuser<'a> {
    steps: &'a Steps,
    uses: Vec<u32>,
    depth: Vec<u32>,
}

impl<'a> Fuser<'a> {
    fn new(steps: &'a Steps) -> Self {
        let (mut uses, mut depth) = (vec![0; steps.steps.len()], vec![0; steps.steps.len()]);
        for (id, step) in steps.steps.iter().enumerate() {
            for operand in step.operands() {
                uses[operand as usize] += 1;
                depth[id] = depth[id].max(depth[operand as usize] + 1);
            }
        }
        steps.outputs.iter().for_each(|&output| uses[output as usize] += 1);
        Self { steps, uses, depth }
    }

    /// Depth first and the deepest operand first, so that a long sum holds one term at a time.
    fn schedule(&self) -> Vec<Instruction> {
        let mut instructions = vec![];
        let mut done: Vec<bool> = self.steps.steps.iter().map(|step| matches!(step, Step::Input(_))).collect();
        for (number, &output) in self.steps.outputs.iter().enumerate() {
            let mut pending = vec![output];
            while let Some(&id) = pending.last() {
                if done[id as usize] {
                    pending.pop();
                    continue;
                }
                let (code, operands) = self.instruction(id);
                let missing = operands[..code.arity()].iter().rev().filter(|&&operand| !done[operand as usize]);
                match missing.max_by_key(|&&operand| self.depth[operand as usize]) {
                    Some(&operand) => pending.push(operand),
                    None => {
                        instructions.push(Instruction { code, operands, target: id });
                        done[id as usize] = true;
                    }
                }
            }
            instructions.push(Instruction { code: Code::Output, operands: [output; 3], target: number as u32 });
        }
        instructions
    }

    fn instruction(&self, id: StepId) -> (Code, [StepId; 3]) {
        match self.steps.steps[id as usize] {
            Step::Input(_) => unreachable!("inputs need no instruction"),
            Step::Constant(bits) => (Code::Fill(f64::from_bits(bits)), [id; 3]),
            Step::Unary(op, x) => (Code::Unary(op), [x; 3]),
            Step::Ternary(op, operands) => (Code::Ternary(op), operands),
            Step::Select(operands) => (Code::Select, operands),
            Step::Binary(op, x, y) => self.fused(op, x, y).unwrap_or((Code::Binary(op), [x, y, y])),
        }
    }

    fn fused(&self, op: Binary, x: StepId, y: StepId) -> Option<(Code, [StepId; 3])> {
        let affine = |term: StepId, sign: f64, shift: f64| {
            let (term, scale) = self.private_product(term).and_then(|[a, b]| self.scaled(a, b)).unwrap_or((term, 1.0));
            Some((Code::Affine { scale: sign * scale, shift }, [term; 3]))
        };
        let product_plus = |product: StepId, addend: StepId| {
            let [a, b] = self.private_product(product)?;
            Some(match self.scaled(a, b) {
                Some((term, scale)) => (Code::ScaleAdd(scale), [term, addend, addend]),
                None => (Code::MultiplyAdd, [a, b, addend]),
            })
        };
        match (op, self.constant(x), self.constant(y)) {
            (Binary::Add, Some(shift), _) => affine(y, 1.0, shift),
            (Binary::Add, _, Some(shift)) => affine(x, 1.0, shift),
            (Binary::Add, ..) => product_plus(y, x).or_else(|| product_plus(x, y)),
            (Binary::Subtract, Some(shift), _) => affine(y, -1.0, shift),
            (Binary::Subtract, _, Some(shift)) => affine(x, 1.0, -shift),
            // Adding -0 leaves every number as it is.
            (Binary::Multiply, ..) => self.scaled(x, y).map(|(x, scale)| (Code::Affine { scale, shift: -0.0 }, [x; 3])),
            _ => None,
        }
    }

    fn constant(&self, id: StepId) -> Option<f64> {
        match self.steps.steps[id as usize] {
            Step::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// If either factor is constant, the other factor and that constant.
    fn scaled(&self, a: StepId, b: StepId) -> Option<(StepId, f64)> {
        self.constant(b).map(|scale| (a, scale)).or_else(|| self.constant(a).map(|scale| (b, scale)))
    }

    /// The factors of a product that has one use.
    fn private_product(&self, id: StepId) -> Option<[StepId; 2]> {
        match self.steps.steps[id as usize] {
            Step::Binary(Binary::Multiply, a, b) if self.uses[id as usize] == 1 => Some([a, b]),
            _ => None,
        }
    }
}

/// Rewrites steps as registers, reusing each as soon as its value is spent. Returns how many are needed.
fn assign_registers(instructions: &mut [Instruction], steps: &[Step], inputs: u32) -> Result<usize> {
    let mut remaining_uses = vec![0u32; steps.len()];
    for instruction in instructions.iter() {
        instruction.operands[..instruction.code.arity()].iter().for_each(|&id| remaining_uses[id as usize] += 1);
    }
    let mut place: Vec<u32> = steps.iter().map(|step| if let Step::Input(index) = step { *index } else { 0 }).collect();
    let (mut free, mut registers) = (vec![], 0);
    for instruction in instructions {
        if !matches!(instruction.code, Code::Output) {
            let register = free.pop().unwrap_or(registers);
            registers = registers.max(register + 1);
            place[instruction.target as usize] = inputs + register;
            instruction.target = register;
        }
        for operand in &mut instruction.operands[..instruction.code.arity()] {
            let id = *operand as usize;
            *operand = place[id];
            remaining_uses[id] -= 1;
            if remaining_uses[id] == 0 && place[id] >= inputs {
                free.push(place[id] - inputs);
            }
        }
    }
    if registers > MAX_REGISTERS {
        refuse!("the expression is too large: it holds {registers} numbers at once, and the limit is {MAX_REGISTERS}");
    }
    Ok(registers as usize)
}
