//! The derivative of each elementwise operation by each of its operands, as further nodes.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use super::{Binary, Graph, NodeId, Op, Ternary, Unary};
use crate::{Result, refuse};

/// What the chain rule does to an adjoint. Numbers are kept apart from nodes, so that they can be merged.
#[derive(Clone, Copy)]
pub(super) enum Partial {
    Zero,
    Number(f64),
    Times(f64, NodeId),
    Over(f64, NodeId),
    /// One where the node's truth is this, and zero elsewhere.
    Where(NodeId, bool),
}

use Partial::{Number, Over, Times, Where, Zero};

/// Builds nodes from prefix notation: `nodes!(g, (Add 1.0 (Exp x)))` is 1 + e^x.
macro_rules! nodes {
    // For a quotient that has a limit at zero.
    ($graph:ident, (OffZero $x:ident)) => {
        nodes!($graph, (Add $x (Multiply 1e-100 (Equal $x 0.0))))
    };
    ($graph:ident, ($op:ident $x:tt)) => {{
        let x = nodes!($graph, $x);
        $graph.unary(Unary::$op, x)?
    }};
    ($graph:ident, ($op:ident $x:tt $y:tt)) => {{
        let (x, y) = (nodes!($graph, $x), nodes!($graph, $y));
        $graph.binary(Binary::$op, x, y)?
    }};
    ($graph:ident, $number:literal) => {
        $graph.number($number)?
    };
    ($graph:ident, $node:ident) => {
        $node
    };
}

pub(super) use nodes;

impl Graph {
    /// The derivative of `result`, which is the elementwise `op`, by the operand at `position`.
    pub(super) fn partial(&mut self, op: &Op, result: NodeId, position: usize) -> Result<Partial> {
        match *op {
            Op::Unary(op, x) => self.unary_partial(op, x, result),
            Op::Binary(op, x, y) => self.binary_partial(op, x, y, result, position == 0),
            Op::Ternary(op, operands) => self.tail_partial(op, operands, result, position),
            Op::Select([condition, ..]) if position > 0 => Ok(Where(condition, position == 1)),
            _ => Ok(Zero),
        }
    }

    fn unary_partial(&mut self, op: Unary, x: NodeId, f: NodeId) -> Result<Partial> {
        let g = self;
        Ok(match op {
            Unary::Negative => Number(-1.0),
            Unary::Abs => Times(1.0, nodes!(g, (Sign x))),
            Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Rint => Zero,
            Unary::Sqrt => Over(0.5, f),
            Unary::Cbrt => Over(1.0 / 3.0, nodes!(g, (Multiply f f))),
            Unary::Exp => Times(1.0, f),
            Unary::Expm1 => Times(1.0, nodes!(g, (Exp x))),
            Unary::Log => Over(1.0, x),
            Unary::Log1p => Over(1.0, nodes!(g, (Add 1.0 x))),
            Unary::Log2 => Over(1.0 / LN_2, x),
            Unary::Log10 => Over(1.0 / LN_10, x),
            Unary::Sin => Times(1.0, nodes!(g, (Cos x))),
            Unary::Cos => Times(-1.0, nodes!(g, (Sin x))),
            Unary::Tan => Times(1.0, nodes!(g, (Add 1.0 (Multiply f f)))),
            Unary::Asin => Over(1.0, nodes!(g, (Sqrt (Multiply (Subtract 1.0 x) (Add 1.0 x))))),
            Unary::Acos => Over(-1.0, nodes!(g, (Sqrt (Multiply (Subtract 1.0 x) (Add 1.0 x))))),
            Unary::Atan => Over(1.0, nodes!(g, (Add 1.0 (Multiply x x)))),
            Unary::Sinh => Times(1.0, nodes!(g, (Cosh x))),
            Unary::Cosh => Times(1.0, nodes!(g, (Sinh x))),
            Unary::Tanh => Over(1.0, nodes!(g, (Power (Cosh x) 2.0))),
            Unary::Asinh => Over(1.0, nodes!(g, (Hypot 1.0 x))),
            Unary::Acosh => Over(1.0, nodes!(g, (Sqrt (Multiply (Subtract x 1.0) (Add x 1.0))))),
            Unary::Atanh => Over(1.0, nodes!(g, (Multiply (Subtract 1.0 x) (Add 1.0 x)))),
            Unary::Erf => Times(FRAC_2_SQRT_PI, nodes!(g, (Decay (Multiply x x)))),
            Unary::Erfc => Times(-FRAC_2_SQRT_PI, nodes!(g, (Decay (Multiply x x)))),
            Unary::Gamma => Times(1.0, nodes!(g, (Multiply f (Digamma x)))),
            Unary::LogGamma => Times(1.0, nodes!(g, (Digamma x))),
            Unary::Digamma => Times(1.0, nodes!(g, (Trigamma x))),
            Unary::LogNdtr => Times(1.0, nodes!(g, (LogNdtrSlope x))),
            Unary::Softplus => Times(1.0, nodes!(g, (Share x (Decay x)))),
            Unary::Expit => Times(1.0, nodes!(g, (Multiply f (Share (Negative x) (Decay x))))),
            Unary::J0 => Times(-1.0, nodes!(g, (J1 x))),
            Unary::Y0 => Times(-1.0, nodes!(g, (Y1 x))),
            Unary::J1 => Times(1.0, nodes!(g, (Subtract (J0 x) (Divide (J1 (OffZero x)) (OffZero x))))),
            Unary::Y1 => Times(1.0, nodes!(g, (Subtract (Y0 x) (Divide f x)))),
            Unary::I0e => Times(1.0, nodes!(g, (Subtract (I1e x) (Multiply (Sign x) f)))),
            Unary::I1e => {
                let scaled = nodes!(g, (Subtract (I0e x) (Multiply (Sign x) f)));
                Times(1.0, nodes!(g, (Subtract scaled (Divide (I1e (OffZero x)) (OffZero x)))))
            }
            Unary::K0e => Times(1.0, nodes!(g, (Subtract f (K1e x)))),
            Unary::K1e => Times(1.0, nodes!(g, (Subtract (Subtract f (K0e x)) (Divide f x)))),
            _ => refuse!("{} has no derivative", op.name()),
        })
    }

    fn binary_partial(&mut self, op: Binary, x: NodeId, y: NodeId, f: NodeId, by_x: bool) -> Result<Partial> {
        let g = self;
        let (own, other, sign) = if by_x { (x, y, 1.0) } else { (y, x, -1.0) };
        Ok(match op {
            Binary::Add => Number(1.0),
            Binary::Subtract => Number(sign),
            Binary::Multiply | Binary::MultiplyOrZero => Times(1.0, other),
            Binary::Divide if by_x => Over(1.0, y),
            Binary::Divide => Times(-1.0, nodes!(g, (Divide f y))),
            Binary::Power if by_x => Times(1.0, nodes!(g, (MultiplyOrZero y (Power x (Subtract y 1.0))))),
            Binary::Power => Times(1.0, nodes!(g, (MultiplyOrZero f (Log x)))),
            Binary::Mod | Binary::Fmod if by_x => Number(1.0),
            Binary::Mod | Binary::Fmod => Times(-1.0, nodes!(g, (Rint (Divide (Subtract x f) y)))),
            Binary::Minimum => Where(nodes!(g, (Less x y)), by_x),
            Binary::Maximum => Where(nodes!(g, (Less y x)), by_x),
            Binary::Atan2 => Times(sign, nodes!(g, (Divide (Divide other (Hypot x y)) (Hypot x y)))),
            Binary::Hypot => Times(1.0, nodes!(g, (MultiplyOrZero own (Divide 1.0 f)))),
            Binary::Copysign if by_x => Times(1.0, nodes!(g, (Multiply (Sign x) (Sign f)))),
            Binary::LogAddExp => Times(1.0, nodes!(g, (Share (Subtract own other) (Decay (Subtract x y))))),
            Binary::Copysign | Binary::FloorDivide => Zero,
            Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual => Zero,
            _ => refuse!("{} has no derivative", op.name()),
        })
    }

    fn tail_partial(&mut self, op: Ternary, operands: [NodeId; 3], f: NodeId, position: usize) -> Result<Partial> {
        let (g, [a, y, z]) = (self, operands);
        let (log_density, sign) = match (op, position) {
            (Ternary::LogGammaTail, 2) => return Ok(Zero),
            (Ternary::LogGammaTail, 1) => (
                nodes!(g, (Subtract (MultiplyOrZero (Subtract a 1.0) (Log y)) (Add y (LogGamma a)))),
                nodes!(g, (Subtract 1.0 (Multiply 2.0 (NotEqual z 0.0)))),
            ),
            (Ternary::LogBetaTail, 2) => {
                let powers = nodes!(g, (Add (Multiply a (Softplus (Negative z))) (Multiply y (Softplus z))));
                (
                    nodes!(g, (Subtract (Subtract (LogGamma (Add a y)) (Add (LogGamma a) (LogGamma y))) powers)),
                    g.number(1.0)?,
                )
            }
            _ => return g.shape_partial(op, operands, position),
        };
        Ok(Times(1.0, nodes!(g, (Multiply sign (Exp (Subtract log_density f))))))
    }

    /// By a shape there is no closed form. A five-point difference is good to about ten digits.
    fn shape_partial(&mut self, op: Ternary, mut operands: [NodeId; 3], position: usize) -> Result<Partial> {
        let (g, shape) = (self, operands[position]);
        let step = nodes!(g, (Multiply 2e-3 (Minimum shape (Sqrt shape))));
        let mut sum = g.number(0.0)?;
        for (offset, weight) in [(1.0, 8.0), (-1.0, -8.0), (2.0, -1.0), (-2.0, 1.0)] {
            let (offset, weight) = (g.number(offset)?, g.number(weight)?);
            operands[position] = nodes!(g, (Add shape (Multiply offset step)));
            let value = g.ternary(op, operands)?;
            sum = nodes!(g, (Add sum (Multiply weight value)));
        }
        Ok(Times(1.0 / 12.0, nodes!(g, (Divide sum step))))
    }
}
