"""Reads and rewrites parts of a model's graph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ulam import _core
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Integers

STRUCTURAL = ("gather", "scatter", "concat", "sum", "prod", "min", "max", "matmul", "cholesky", "solve", "recurrence")


def between(sources: Sequence[Expr], outputs: Sequence[Expr]) -> Iterator[tuple[Expr, str, list[Expr]]]:
    """Each node through which the sources reach the outputs, with its operation and operands, in order."""
    graph, own = sources[0].graph, {source.node for source in sources}
    for node in _core.nodes_between(graph, list(own), [output.node for output in outputs]):
        if node not in own:
            name, operands = graph.operation(node)
            yield Expr(graph, node), name, [Expr(graph, operand) for operand in operands]


def reached(sources: Sequence[Expr], outputs: Sequence[Expr]) -> set[int]:
    return set(_core.nodes_between(sources[0].graph, [x.node for x in sources], [x.node for x in outputs]))


def positions(gather: Expr, source: Expr) -> Integers:
    """The flat indices that a gather takes from its source."""
    indices = lift(gather.graph, np.arange(source.size).reshape(source.shape))
    return np.asarray(rebuilt(gather, [source], [indices]).values, np.int64)


def is_linear(name: str, operands: Sequence[Expr], varies: Sequence[bool]) -> bool:
    """Whether the operation is linear in those of its operands that vary, taken together."""
    if name in ("multiply", "_multiply_or_zero", "matmul"):
        return not all(varies)
    if name == "divide":
        return not varies[1]
    if name in ("where", "solve"):
        return not varies[0]
    return name in ("add", "subtract", "negative", "gather", "scatter", "concat", "sum") or is_guard(name, operands)


def is_guard(name: str, operands: Sequence[Expr]) -> bool:
    """Whether this is a maximum that only keeps a logarithm finite."""
    if name != "maximum":
        return False
    made, parts = arrays.made_by(operands[1])
    floors = [floor.values for floor in (parts[1:] if made == "where" else operands[1:])]
    return all(floor is not None and (floor <= -1e308).all() for floor in floors)


def rebuilt(node: Expr, old: Sequence[Expr], new: Sequence[Expr]) -> Expr:
    """The node's operation on new operands, which broadcast to the shapes of the old."""
    operands = [x.broadcast(shaped.shape).node for x, shaped in zip(new, old, strict=True)]
    return Expr(node.graph, _core.with_operands(node.graph, node.node, operands))


def substitute(outputs: Sequence[Expr], replacements: Mapping[int, Expr]) -> list[Expr]:
    """The outputs with some nodes replaced. What is then one number for all its elements is left as one number."""
    done = dict(replacements)
    if not outputs or not done:
        return list(outputs)
    for node, name, old in between([Expr(outputs[0].graph, source) for source in replacements], outputs):
        new = [done.get(operand.node, operand) for operand in old]
        if name in STRUCTURAL:
            is_uniform = not new[0].ndim and len(new) == 1 and name in ("gather", "concat")
            done[node.node] = new[0] if is_uniform else rebuilt(node, old, new)
        elif name == "where" and (condition := arrays.number_in(new[0])) is not None:
            done[node.node] = new[1 if condition else 2]
        else:
            done[node.node] = arrays.log(new[0]) if name == "log" else new[0].apply(name, *new[1:])
    return [done.get(output.node, output) for output in outputs]


def addends(terms: Sequence[Expr], x: Expr) -> list[Expr]:
    """Arrays whose elements add up to the terms, less some of what is free of x. Sums are opened up."""
    varying, found = reached([x], terms), []
    pending = [(lift(x.graph, 1.0), term) for term in terms]
    while pending:
        factor, term = pending.pop()
        if term.node not in varying:
            continue
        name, nodes = x.graph.operation(term.node)
        operands = [Expr(x.graph, node) for node in nodes]
        is_free = [node not in varying for node in nodes]
        if name == "sum" or (name == "concat" and len(nodes) == 1):
            pending.append((factor, operands[0]))
        elif name in ("add", "subtract") and any(is_free) and operands[is_free[0]].size == term.size:
            pending.append((-factor if name == "subtract" and is_free[0] else factor, operands[is_free[0]]))
        elif name in ("add", "subtract") and not term.ndim and len(pending) < 100:
            pending += [(factor, operands[0]), (-factor if name == "subtract" else factor, operands[1])]
        elif name == "negative":
            pending.append((-factor, operands[0]))
        elif name == "multiply" and not term.ndim and any(is_free):
            pending.append((factor * operands[is_free[1]], operands[is_free[0]]))
        elif name == "divide" and not term.ndim and is_free[1]:
            pending.append((factor / operands[1], operands[0]))
        else:
            found.append(factor * term)
    return found


def total(terms: Sequence[Expr], graph: _core.Graph, *, for_derivatives: bool = False) -> Expr:
    return Expr(graph, _core.total(graph, [term.node for term in terms], for_derivatives))


def gradient(output: Expr, variables: Sequence[Expr]) -> list[Expr]:
    return [Expr(output.graph, node) for node in output.graph.gradient(output.node, [x.node for x in variables])]


def picked(values: Any, like: Expr, elements: Integers) -> Expr:
    """These flat elements of values that broadcast to the shape of `like`. One number stays one."""
    array = lift(like.graph, values)
    return array.broadcast(like.shape).gathered(elements.astype(np.uint32)) if array.ndim else array
