//! Turns nodes into tasks on buffers. Slices and changes of shape become views, and cost nothing.

use std::sync::Arc;

use super::{Arithmetic, Code, Detail, Tables, Whole};
use crate::graph::{Binary, Graph, NodeId, Op, Reduction, Shape, Unary};
use crate::{Result, refuse};

#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    pub buffer: usize,
    pub offset: usize,
    pub length: usize,
}

pub enum Buffer {
    Inputs,
    Constant(Arc<[f64]>),
    Result { task: usize },
}

pub struct Task {
    pub code: Code,
    pub operands: Vec<View>,
    pub result: View,
    /// The length of the arrays that it works through, or 1 if it runs in one piece.
    pub rows: usize,
    pub detail: Option<Detail>,
}

impl Task {
    /// Whether a block of the task needs only the same block of this operand.
    pub fn streams(&self, operand: &View) -> bool {
        self.rows > 1 && operand.length > 1 && !matches!(self.code, Code::Gather | Code::Combine)
    }

    /// Whether a block of the task finishes the same block of its result.
    pub fn streams_result(&self) -> bool {
        use Code::{Dot, Place, Project, Scatter, Sum, SumLogs};
        self.rows > 1 && !matches!(self.code, Sum | Dot | SumLogs | Scatter | Place | Project)
    }
}

pub struct Plan {
    pub buffers: Vec<Buffer>,
    pub tasks: Vec<Task>,
    pub outputs: Vec<View>,
}

pub fn lower(graph: &Graph, outputs: &[NodeId], tables: &mut Tables) -> Result<Plan> {
    let needed = graph.needed_by(outputs);
    let ids = || (0..needed.len() as u32).map(NodeId).filter(|id| needed[id.index()]);
    let mut uses = vec![0; needed.len()];
    let used = ids().filter(|&id| graph.unshaped(id) == id).flat_map(|id| graph.op(id).operands());
    used.chain(outputs.iter().copied()).for_each(|id| uses[graph.unshaped(id).index()] += 1);

    let plan = Plan { buffers: vec![Buffer::Inputs], tasks: vec![], outputs: vec![] };
    let mut lowering = Lowering { graph, tables, plan, uses, views: vec![View::default(); needed.len()] };
    let mut absorbed = vec![false; needed.len()];
    ids().filter_map(|id| lowering.absorbed_by(id)).for_each(|inner| absorbed[inner.index()] = true);
    for id in ids().filter(|id| !absorbed[id.index()] && graph.size(*id) > 0) {
        lowering.views[id.index()] = lowering.node(id)?;
    }
    lowering.plan.outputs = outputs.iter().map(|&output| lowering.view(output)).collect();
    Ok(lowering.plan)
}

struct Lowering<'a> {
    graph: &'a Graph,
    tables: &'a mut Tables,
    plan: Plan,
    uses: Vec<u32>,
    views: Vec<View>,
}

impl Lowering<'_> {
    fn view(&self, id: NodeId) -> View {
        self.views[id.index()]
    }

    /// The operand that becomes part of this node's instruction, since nothing else uses it.
    fn absorbed_by(&self, id: NodeId) -> Option<NodeId> {
        let graph = self.graph;
        let private = |operand: NodeId| Some(graph.unshaped(operand)).filter(|inner| self.uses[inner.index()] == 1);
        let is_product = |inner: &NodeId| matches!(graph.op(*inner), Op::Binary(Binary::Multiply, ..));
        match *graph.op(id) {
            Op::Binary(Binary::Add | Binary::Subtract, x, y) => {
                [y, x].into_iter().filter_map(private).filter(is_product).find(|&p| graph.size(p) == graph.size(id))
            }
            Op::Reduce { op: Reduction::Sum, source, .. } if graph.size(id) == 1 && graph.size(source) > 1 => {
                private(source).filter(|&inner| match *graph.op(inner) {
                    Op::Binary(Binary::Multiply, x, y) => graph.size(x) > 1 && graph.size(y) > 1,
                    Op::Unary(Unary::Log, _) => graph.size(inner) >= super::rows::FEWEST_LOGS,
                    _ => false,
                })
            }
            _ => None,
        }
    }

    fn node(&mut self, id: NodeId) -> Result<View> {
        let graph = self.graph;
        let (op, size) = (graph.op(id), graph.size(id));
        Ok(match *op {
            Op::Placeholder(_) => refuse!("a value from inside a loop is used outside it"),
            Op::Input { offset } => View { buffer: 0, offset, length: size },
            Op::Constant(ref values) => self.constant(values.0.clone()),
            Op::Unary(..) | Op::Binary(..) | Op::Ternary(..) | Op::Select(_) => self.elementwise(id),
            Op::Gather { source, ref indices } => self.gather(self.view(source), indices.clone()),
            Op::Scatter { source, ref indices } if !indices.is_empty() => {
                let code = if is_run(indices) { Code::Place } else { Code::Scatter };
                self.task(
                    code,
                    vec![self.view(source)],
                    size,
                    indices.len(),
                    Some(Detail::Indices(indices.clone(), size)),
                )
            }
            Op::Scatter { .. } => self.constant(vec![0.0; size].into()),
            Op::Concat(ref parts) => self.concat(parts, size),
            Op::Reduce { op: Reduction::Sum, source, .. } if size == 1 && graph.size(source) > 1 => {
                let (code, operands) = match self.absorbed_by(id) {
                    Some(log) if matches!(graph.op(log), Op::Unary(..)) => (Code::SumLogs, self.operands(log)),
                    Some(product) => (Code::Dot, self.operands(product)),
                    None => (Code::Sum, vec![self.view(source)]),
                };
                self.task(code, operands, 1, graph.size(source), None)
            }
            Op::MatMul(left, right) if size == 1 && graph.size(left) > 1 => {
                self.task(Code::Dot, vec![self.view(left), self.view(right)], 1, graph.size(left), None)
            }
            Op::MatMul(matrix, vector) if self.is_table(matrix) && graph.shape(vector).lengths()[1] == 1 => {
                let table = self.tables.get(graph, matrix);
                self.task(Code::Combine, vec![self.view(vector)], size, size, Some(Detail::Table(table)))
            }
            Op::MatMul(vector, matrix) if self.is_table(matrix) && graph.shape(vector).lengths()[0] == 1 => {
                let table = self.tables.get(graph, matrix);
                self.task(Code::Project, vec![self.view(vector)], size, graph.size(vector), Some(Detail::Table(table)))
            }
            _ => {
                let operands = op.operands().into_iter().map(|operand| self.view(operand)).collect();
                self.task(Code::Whole, operands, size, 1, Some(Detail::Whole(Whole::new(graph, op), vec![])))
            }
        })
    }

    fn is_table(&self, matrix: NodeId) -> bool {
        self.graph.values(matrix).is_some() && self.graph.shape(matrix).lengths().iter().all(|&length| length > 1)
    }

    fn elementwise(&mut self, id: NodeId) -> View {
        let (op, size) = (self.graph.op(id), self.graph.size(id));
        let (arithmetic, operands) = match (op, self.absorbed_by(id)) {
            (&Op::Binary(op, x, y), Some(product)) => {
                let product_is_last = self.graph.unshaped(y) == product;
                let arithmetic = match op {
                    Binary::Add => Arithmetic::MultiplyAdd,
                    _ if product_is_last => Arithmetic::SubtractProduct,
                    _ => Arithmetic::MultiplySubtract,
                };
                let other = self.broadcast(if product_is_last { x } else { y }, self.graph.shape(id));
                (arithmetic, [self.operands(product), vec![other]].concat())
            }
            (Op::Binary(Binary::Add, ..), _) => (Arithmetic::Add, self.operands(id)),
            (Op::Binary(Binary::Subtract, ..), _) => (Arithmetic::Subtract, self.operands(id)),
            (Op::Binary(Binary::Multiply, ..), _) => (Arithmetic::Multiply, self.operands(id)),
            (Op::Binary(Binary::Divide, ..), _) => (Arithmetic::Divide, self.operands(id)),
            (&Op::Unary(Unary::Negative, x), _) => {
                (Arithmetic::Multiply, vec![self.view(x), self.constant([-1.0].into())])
            }
            _ => return self.function(id),
        };
        let singles = operands.iter().enumerate().map(|(k, operand)| u8::from(operand.length == 1) << k).sum();
        let code = match arithmetic {
            _ if size > 1 => Code::Rows(arithmetic, singles),
            Arithmetic::Add => Code::Add,
            Arithmetic::Subtract => Code::Subtract,
            Arithmetic::Multiply => Code::Multiply,
            Arithmetic::Divide => Code::Divide,
            Arithmetic::MultiplyAdd => Code::MultiplyAdd,
            Arithmetic::MultiplySubtract => Code::MultiplySubtract,
            Arithmetic::SubtractProduct => Code::SubtractProduct,
        };
        self.task(code, operands, size, size, None)
    }

    /// Any other elementwise operation, whose operands must all be as long as its result.
    fn function(&mut self, id: NodeId) -> View {
        let size = self.graph.size(id);
        let (on_numbers, on_rows) = match *self.graph.op(id) {
            Op::Unary(op, _) => (Code::Unary(op), Code::RowsUnary(op)),
            Op::Binary(op, ..) => (Code::Binary(op), Code::RowsBinary(op)),
            Op::Ternary(op, _) => (Code::Ternary(op), Code::RowsTernary(op)),
            _ => (Code::Select, Code::RowsSelect),
        };
        let mut operands = self.operands(id);
        for operand in operands.iter_mut().filter(|operand| operand.length < size) {
            *operand = self.task(Code::Fill, vec![*operand], size, size, None);
        }
        self.task(if size == 1 { on_numbers } else { on_rows }, operands, size, size, None)
    }

    /// The operands of an elementwise node, each as long as the node or a single number.
    fn operands(&mut self, id: NodeId) -> Vec<View> {
        let graph = self.graph;
        graph.op(id).operands().into_iter().map(|operand| self.broadcast(operand, graph.shape(id))).collect()
    }

    fn broadcast(&mut self, operand: NodeId, shape: &Shape) -> View {
        let view = self.view(operand);
        if view.length == 1 || view.length == shape.size() {
            return view;
        }
        let indices = self.graph.shape(operand).broadcast_indices(shape);
        match self.graph.values(operand) {
            Some(values) => self.constant(indices.into_iter().map(|index| values[index as usize]).collect()),
            None => self.gather(view, indices.into()),
        }
    }

    fn gather(&mut self, source: View, indices: Arc<[u32]>) -> View {
        let (length, offset) = (indices.len(), source.offset + indices[0] as usize);
        if is_run(&indices) {
            View { offset, length, ..source }
        } else if indices.iter().all(|&index| index == indices[0]) {
            self.task(Code::Fill, vec![View { offset, length: 1, ..source }], length, length, None)
        } else {
            self.task(Code::Gather, vec![source], length, length, Some(Detail::Indices(indices, source.length)))
        }
    }

    fn concat(&mut self, parts: &[NodeId], size: usize) -> View {
        if let [only] = parts {
            return self.view(*only);
        }
        let mut runs: Vec<View> = vec![];
        for view in parts.iter().map(|&part| self.view(part)).filter(|view| view.length > 0) {
            match runs.last_mut() {
                Some(run) if (run.buffer, run.offset + run.length) == (view.buffer, view.offset) => {
                    run.length += view.length
                }
                _ => runs.push(view),
            }
        }
        if let [only] = runs[..] { only } else { self.task(Code::Copy, runs, size, 1, None) }
    }

    fn constant(&mut self, values: Arc<[f64]>) -> View {
        let view = View { buffer: self.plan.buffers.len(), offset: 0, length: values.len() };
        self.plan.buffers.push(Buffer::Constant(values));
        view
    }

    fn task(&mut self, code: Code, operands: Vec<View>, length: usize, rows: usize, detail: Option<Detail>) -> View {
        let result = View { buffer: self.plan.buffers.len(), offset: 0, length };
        self.plan.buffers.push(Buffer::Result { task: self.plan.tasks.len() });
        self.plan.tasks.push(Task { code, operands, result, rows, detail });
        result
    }
}

fn is_run(indices: &[u32]) -> bool {
    indices.windows(2).all(|pair| pair[1] == pair[0] + 1)
}
