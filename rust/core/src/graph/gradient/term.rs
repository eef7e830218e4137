//! Adjoints as products whose scalar parts are kept apart, so that they never cost a pass over an array.
//!
//! For `sum((y - a - b*x)²) / s²` the adjoint of the residual r is `2 · (1/s²) · r`, and those of a and b are
//! `-2 · (1/s²) · sum(r)` and `-2 · (1/s²) · sum(r*x)`. The only array is r, which the value needs anyway.

use crate::Result;
use crate::graph::partials::Partial;
use crate::graph::{Binary, Graph, NodeId, Reduction, Shape, Unary};

/// What zero times infinity or NaN is, in the chain rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zeros {
    /// NaN, which is the fastest.
    Ordinary,
    /// Zero, so that a branch that is not taken, or a weight of zero, cannot spoil a derivative.
    Absorbing,
}

/// `factor * scale * body`. The scale is a scalar, and the body broadcasts to the shape of its node.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub factor: f64,
    pub scale: NodeId,
    pub body: NodeId,
}

/// Does arithmetic on terms.
pub struct Chain<'a> {
    pub graph: &'a mut Graph,
    pub one: NodeId,
    zeros: Zeros,
}

impl<'a> Chain<'a> {
    pub fn new(graph: &'a mut Graph, zeros: Zeros) -> Result<Self> {
        Ok(Self { one: graph.number(1.0)?, graph, zeros })
    }

    pub fn unit(&self) -> Term {
        Term { factor: 1.0, scale: self.one, body: self.one }
    }

    pub fn product(&mut self, a: NodeId, b: NodeId) -> Result<NodeId> {
        let ordinary = self.zeros == Zeros::Ordinary || a == self.one || b == self.one;
        self.graph.binary(if ordinary { Binary::Multiply } else { Binary::MultiplyOrZero }, a.min(b), a.max(b))
    }

    /// The scalar parts of `term`, times `body`.
    pub fn with_body(&mut self, term: Term, body: NodeId) -> Result<Term> {
        self.scaled(Term { body: self.one, ..term }, body, false)
    }

    pub fn apply(&mut self, term: Term, partial: Partial) -> Result<Option<Term>> {
        let times = |factor: f64| Term { factor: term.factor * factor, ..term };
        Ok(Some(match partial {
            Partial::Zero => return Ok(None),
            Partial::Number(factor) => times(factor),
            Partial::Times(factor, node) => self.scaled(times(factor), node, false)?,
            Partial::Over(factor, node) => self.scaled(times(factor), node, true)?,
            Partial::Where(condition, truth) => self.update(term, condition, |chain, value, condition| {
                let zero = chain.graph.number(0.0)?;
                if truth {
                    chain.graph.select(condition, value, zero)
                } else {
                    chain.graph.select(condition, zero, value)
                }
            })?,
        }))
    }

    fn scaled(&mut self, term: Term, node: NodeId, divides: bool) -> Result<Term> {
        if let Some(&[number]) = self.graph.values(node) {
            let factor = if divides { term.factor / number } else { term.factor * number };
            if factor.is_normal() {
                return Ok(Term { factor, ..term });
            }
        }
        self.update(term, node, |chain, value, node| {
            if !divides {
                chain.product(value, node)
            } else if chain.zeros == Zeros::Ordinary && chain.graph.values(node).is_none() {
                chain.graph.binary(Binary::Divide, value, node)
            } else {
                let reciprocal = chain.graph.binary(Binary::Divide, chain.one, node)?;
                chain.product(value, reciprocal)
            }
        })
    }

    /// Combines `node` with the scale if it is a single number, and otherwise with the body.
    fn update(
        &mut self,
        term: Term,
        node: NodeId,
        combine: impl FnOnce(&mut Self, NodeId, NodeId) -> Result<NodeId>,
    ) -> Result<Term> {
        if self.graph.size(node) != 1 {
            return Ok(Term { body: combine(self, term.body, node)?, ..term });
        }
        let node = self.graph.reshape(node, Shape::default())?;
        Ok(Term { scale: combine(self, term.scale, node)?, ..term })
    }

    /// The product itself.
    pub fn value(&mut self, term: Term) -> Result<NodeId> {
        if term.factor == -1.0 && term.scale == self.one {
            return self.graph.unary(Unary::Negative, term.body);
        }
        let factor = self.graph.number(term.factor)?;
        let scale = self.graph.binary(Binary::Multiply, factor, term.scale)?;
        self.product(scale, term.body)
    }

    pub fn sum(&mut self, mut terms: Vec<Term>) -> Result<Term> {
        terms.sort_by_key(|term| (term.body, term.scale));
        let mut by_body = vec![];
        for run in terms.chunk_by(|a, b| a.body == b.body) {
            let (factor, scale) = self.graph.combination(run.iter().map(|term| (term.factor, term.scale)))?;
            by_body.push(Term { factor, scale, body: run[0].body });
        }
        let scale = by_body[0].scale;
        if by_body.iter().all(|term| term.scale == scale) {
            let (factor, body) = self.graph.combination(by_body.iter().map(|term| (term.factor, term.body)))?;
            return Ok(Term { factor, scale, body });
        }
        let mut parts = vec![];
        for term in by_body {
            parts.push(if term.scale == self.one { (term.factor, term.body) } else { (1.0, self.value(term)?) });
        }
        let (factor, body) = self.graph.combination(parts.into_iter())?;
        Ok(Term { factor, scale: self.one, body })
    }

    /// Sums a term of the shape `from` over the axes along which `to` was broadcast.
    pub fn unbroadcast(&mut self, term: Term, from: &Shape, to: &Shape) -> Result<Term> {
        let repeated = |times: usize| Term { factor: term.factor * times as f64, ..term };
        if from == to {
            return Ok(term);
        }
        if term.body == self.one {
            return Ok(repeated(from.size() / to.size().max(1)));
        }
        if to.size() == 1 {
            let sum = self.graph.sum(term.body)?;
            return self.with_body(repeated(from.size() / self.graph.size(term.body).max(1)), sum);
        }
        let mut body = self.graph.expand(term.body, from)?;
        let kept = to.lengths().iter().rev().chain(std::iter::repeat(&1));
        for ((axis, length), kept) in from.lengths().iter().enumerate().rev().zip(kept) {
            if kept != length {
                body = self.graph.reduce(Reduction::Sum, body, axis)?;
            }
        }
        Ok(Term { body: self.graph.reshape(body, to.clone())?, ..term })
    }
}

impl Graph {
    /// A sum of numbers times nodes, as one number times one node. Neighbours with the same node are merged.
    pub(in crate::graph) fn combination(
        &mut self,
        parts: impl Iterator<Item = (f64, NodeId)>,
    ) -> Result<(f64, NodeId)> {
        let mut merged: Vec<(f64, NodeId)> = vec![];
        for (factor, node) in parts {
            match merged.last_mut() {
                Some(last) if last.1 == node => last.0 += factor,
                _ => merged.push((factor, node)),
            }
        }
        if let [only] = merged[..] {
            return Ok(only);
        }
        // Starting from a plain part, or a constant, lets every other take a single multiply-add.
        let plain = merged.iter().position(|&(factor, node)| factor == 1.0 || self.values(node).is_some());
        let negated = plain.is_none().then(|| merged.iter().position(|&(factor, _)| factor == -1.0)).flatten();
        let sign = if negated.is_some() { -1.0 } else { 1.0 };
        merged[..=plain.or(negated).unwrap_or(0)].rotate_right(1);
        let mut sum = None;
        for (factor, node) in merged {
            let subtracts = sum.is_some() && sign * factor == -1.0;
            let factor = self.number(if subtracts { 1.0 } else { sign * factor })?;
            let part = self.binary(Binary::Multiply, factor, node)?;
            let op = if subtracts { Binary::Subtract } else { Binary::Add };
            sum = Some(sum.map_or(Ok(part), |sum| self.binary(op, sum, part))?);
        }
        Ok((sign, sum.expect("a combination has parts")))
    }
}
