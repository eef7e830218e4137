//! The chain rule for the operations that are not elementwise.

use std::sync::Arc;

use super::{Chain, Sweep, Term};
use crate::Result;
use crate::graph::partials::nodes;
use crate::graph::{Binary, Edge, Graph, Node, NodeId, Op, Recurrence, Reduction, Shape};

impl Sweep<'_> {
    pub(super) fn pull_back_array(&mut self, id: NodeId, node: &Node, adjoint: Term) -> Result<()> {
        let (uniform, graph) = (adjoint.body == self.chain.one, &mut *self.chain.graph);
        match node.op {
            Op::Gather { source, ref indices } if indices.len() == 1 => {
                self.elements[source.index()].push((indices[0], adjoint));
                return Ok(());
            }
            Op::Concat(_) | Op::Scatter { .. } | Op::Reduce { op: Reduction::Sum, .. } if uniform => {
                node.op.operands().into_iter().for_each(|operand| self.terms[operand.index()].push(adjoint));
                return Ok(());
            }
            _ => {}
        }
        let body = graph.expand(adjoint.body, &node.shape)?;
        let shapes: Vec<Shape> = node.op.operands().iter().map(|&operand| graph.shape(operand).clone()).collect();
        match node.op {
            Op::Gather { source, ref indices } => {
                self.pass(source, adjoint, |chain| chain.graph.scatter(body, indices, shapes[0].clone()))
            }
            Op::Scatter { source, ref indices } => {
                self.pass(source, adjoint, |chain| chain.graph.gather(body, indices, shapes[0].clone()))
            }
            Op::Concat(ref parts) => {
                let mut end = 0;
                parts.iter().zip(shapes).try_for_each(|(&part, shape)| {
                    end += shape.size();
                    self.pass(part, adjoint, |chain| chain.graph.slice(body, end - shape.size(), shape))
                })
            }
            Op::Reduce { op, source, axis } => self.pass(source, adjoint, |chain| {
                let partial = reduction_partial(chain.graph, op, source, axis, id)?;
                let body = with_axis(chain.graph, body, axis)?;
                chain.product(body, partial)
            }),
            Op::MatMul(left, right) => {
                self.pass(left, adjoint, |chain| times_transpose(chain.graph, body, right))?;
                self.pass(right, adjoint, |chain| transpose_times(chain.graph, left, body))
            }
            Op::Cholesky(matrix) => self.pass(matrix, adjoint, |chain| cholesky_adjoint(chain.graph, id, body)),
            Op::Solve { lower, right, transposed } => {
                let solved = graph.solve(lower, body, !transposed)?;
                self.pass(right, adjoint, |_| Ok(solved))?;
                self.pass(lower, adjoint, |Chain { graph, .. }| {
                    let [_, rows, columns] = node.shape.around(0);
                    let shape = Shape::new(vec![rows, columns])?;
                    let (x, solved) = (graph.reshape(id, shape.clone())?, graph.reshape(solved, shape)?);
                    let (left, right) = if transposed { (x, solved) } else { (solved, x) };
                    let outer = times_transpose(graph, left, right)?;
                    weigh_triangle(graph, outer, -1.0, -1.0)
                })
            }
            Op::Propagate { values, weights, ref edges } => {
                let solved = graph.propagate(body, weights, reversed(edges))?;
                self.pass(values, adjoint, |_| Ok(solved))?;
                self.pass(weights, adjoint, |chain| {
                    let to = chain.graph.pick(solved, edges.iter().map(|edge| edge.to))?;
                    let from = chain.graph.pick(id, edges.iter().map(|edge| edge.from))?;
                    let indices: Vec<u32> = edges.iter().map(|edge| edge.weight).collect();
                    let products = chain.product(to, from)?;
                    chain.graph.scatter(products, &indices, shapes[1].clone())
                })
            }
            Op::Recur(ref recurrence, ref operands) => {
                self.pull_back_loop(id, recurrence, operands, Term { body, ..adjoint })
            }
            _ => Ok(()),
        }
    }

    /// Once the trajectory is known, every pass can be replayed at once. What is left to do in order is linear.
    fn pull_back_loop(
        &mut self,
        id: NodeId,
        recurrence: &Recurrence,
        operands: &[NodeId],
        adjoint: Term,
    ) -> Result<()> {
        let chain = &mut self.chain;
        let (first, passes) = (chain.graph.size(operands[0]), Shape::vector(recurrence.passes));
        let reads = recurrence.reads.iter().map(|places| chain.graph.gather(id, places, passes.clone()));
        let mut inputs = reads.collect::<Result<Vec<_>>>()?;
        inputs.extend(&operands[1..]);
        let replay = recurrence.replay(chain.graph, &inputs)?;
        let (weights, edges) = recurrence.jacobian(chain, &replay, first)?;
        let solved = chain.graph.propagate(adjoint.body, weights, reversed(&edges))?;

        let mut seeds = vec![];
        for (number, &output) in recurrence.outputs.iter().enumerate() {
            let body = chain.graph.slice(solved, first + number * recurrence.passes, passes.clone())?;
            seeds.push((output, chain.with_body(adjoint, body)?));
        }
        for (input, term) in recurrence.pull_back(chain, &replay, seeds)? {
            if input >= recurrence.reads.len() && self.active[inputs[input].index()] {
                self.pass_broadcast(inputs[input], term, &passes)?;
            }
        }
        self.pass(operands[0], adjoint, |chain| chain.graph.slice(solved, 0, chain.graph.shape(operands[0]).clone()))
    }
}

fn reversed(edges: &[Edge]) -> Arc<[Edge]> {
    edges.iter().rev().map(|edge| Edge { to: edge.from, from: edge.to, weight: edge.weight }).collect()
}

/// Puts back, with length 1, an axis that a reduction removed.
fn with_axis(graph: &mut Graph, node: NodeId, axis: usize) -> Result<NodeId> {
    let mut lengths = graph.shape(node).lengths().to_vec();
    lengths.insert(axis, 1);
    graph.reshape(node, Shape::new(lengths)?)
}

fn reduction_partial(g: &mut Graph, op: Reduction, x: NodeId, axis: usize, result: NodeId) -> Result<NodeId> {
    let along = |g: &mut Graph, op, node| g.reduce(op, node, axis).and_then(|total| with_axis(g, total, axis));
    match op {
        Reduction::Sum => g.number(1.0),
        Reduction::Min | Reduction::Max => {
            let result = with_axis(g, result, axis)?;
            let chosen = nodes!(g, (Equal x result));
            let ties = along(g, Reduction::Sum, chosen)?;
            g.binary(Binary::Divide, chosen, ties)
        }
        // The product of the others, which must not be found by dividing by zero.
        Reduction::Product => {
            let vanishes = nodes!(g, (Equal x 0.0));
            let safe = nodes!(g, (Add x vanishes));
            let (product, zeros) = (along(g, Reduction::Product, safe)?, along(g, Reduction::Sum, vanishes)?);
            Ok(nodes!(g, (Multiply (Equal zeros vanishes) (Divide product safe))))
        }
    }
}

/// a bᵀ. A vector is transposed for free, so that a table of data is always read as it is stored.
fn times_transpose(graph: &mut Graph, a: NodeId, b: NodeId) -> Result<NodeId> {
    if graph.shape(a).lengths()[0] == 1 {
        let column = graph.transpose(a)?;
        return graph.matmul(b, column).and_then(|product| graph.transpose(product));
    }
    graph.transpose(b).and_then(|transposed| graph.matmul(a, transposed))
}

/// aᵀ b.
fn transpose_times(graph: &mut Graph, a: NodeId, b: NodeId) -> Result<NodeId> {
    if graph.shape(b).lengths()[1] == 1 {
        let row = graph.transpose(b)?;
        return graph.matmul(row, a).and_then(|product| graph.transpose(product));
    }
    graph.transpose(a).and_then(|transposed| graph.matmul(transposed, b))
}

/// Multiplies the entries below and on the diagonal by these weights, and those above by zero.
fn weigh_triangle(graph: &mut Graph, matrix: NodeId, below: f64, diagonal: f64) -> Result<NodeId> {
    let (shape, n) = (graph.shape(matrix).clone(), graph.shape(matrix).lengths()[0]);
    let mut weights = vec![0.0; n * n];
    for (i, row) in weights.chunks_mut(n.max(1)).enumerate() {
        row[..i].fill(below);
        row[i] = diagonal;
    }
    let weights = graph.constant(&weights, shape)?;
    graph.binary(Binary::Multiply, matrix, weights)
}

/// The symmetric part of L⁻ᵀ Φ(Lᵀ L̄) L⁻¹, where Φ takes the lower triangle and halves the diagonal (Murray 2016).
fn cholesky_adjoint(graph: &mut Graph, lower: NodeId, adjoint: NodeId) -> Result<NodeId> {
    let product = transpose_times(graph, lower, adjoint)?;
    let mut matrix = weigh_triangle(graph, product, 0.5, 0.25)?;
    let mut solved = matrix;
    for _ in 0..2 {
        solved = graph.solve(lower, matrix, true)?;
        matrix = graph.transpose(solved)?;
    }
    graph.binary(Binary::Add, solved, matrix)
}
