"""Operations on symbolic arrays that models need beyond those of formulas."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr, lift

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Shape: TypeAlias = tuple[int, ...]


def made_by(x: Expr) -> tuple[str, list[Expr]]:
    """The operation that made `x` and its operands, looking through a change of shape."""
    graph = x.graph
    name, nodes = graph.operation(x.node)
    if name == "concat" and len(nodes) == 1:
        name, nodes = graph.operation(nodes[0])
        operands = [Expr(graph, node) for node in nodes]
        if all(operand.size in (1, x.size) for operand in operands):
            return name, [operand.reshape(x.shape if operand.size == x.size else ()) for operand in operands]
        return "concat", []
    return name, [Expr(graph, node) for node in nodes]


def number_in(x: Expr) -> float | None:
    values = x.values
    return None if values is None or values.ndim else float(values)


def logit_in(x: Expr) -> Expr | None:
    """The argument of the logistic function, if that is what x is, by name or written out."""
    name, operands = made_by(x)
    if name == "divide" and (below := made_by(operands[1]))[0] == "add":
        for one, power in (below[1], below[1][::-1]):
            if number_in(one) == 1 and (exponent := made_by(power))[0] == "exp":
                is_inverse = number_in(operands[0]) == 1
                return -exponent[1][0] if is_inverse else exponent[1][0] if operands[0].node == power.node else None
    return operands[0] if name == "expit" else None


def finite_log(x: Expr) -> Expr | None:
    """log x, if x is an exponential or the like, which need then never be taken, and so cannot underflow."""
    name, operands = made_by(x)
    if name == "exp":
        return operands[0]
    if (logit := logit_in(x)) is not None:
        return logit - logit.apply("softplus")
    if name == "multiply":
        for factor, rest in (operands, operands[::-1]):
            if (values := factor.values) is not None and (values > 0).all() and made_by(rest)[0] in ("exp", "expit"):
                return factor.apply("log") + log(rest)
    return None


def log(x: Expr) -> Expr:
    known = finite_log(x)
    return x.apply("log") if known is None else known


def log_complement(x: Expr) -> Expr:
    """log(1 - x)."""
    name, operands = made_by(x)
    if (logit := logit_in(x)) is not None:
        return -logit.apply("softplus")
    if name == "subtract" and number_in(operands[0]) == 1:
        return log(operands[1])
    if name == "exp" and (inner := made_by(operands[0]))[0] == "log_ndtr":
        return (-inner[1][0]).apply("log_ndtr")
    return (-x).apply("log1p")


def log1mexp(x: Expr) -> Expr:
    """log(1 - exp(x))."""
    return (x > -0.7).where((-x.apply("expm1")).apply("log"), (-x.apply("exp")).apply("log1p"))


def weighted(weight: Expr, logarithm: Expr) -> Expr:
    """Their product, which is 0 for a weight of 0 and a logarithm of -inf. NaN still passes."""
    weights = weight.values
    if (weights is not None and weights.all()) or made_by(logarithm)[0] not in ("log", "log1p", "constant"):
        return weight * logarithm
    if (logarithms := logarithm.values) is not None and np.isfinite(logarithms).all():
        return weight * logarithm
    return weight * logarithm.apply("maximum", (weight == 0).where(-1e308, -math.inf))


def standardised(x: Expr, location: Expr | None, scale: Expr) -> Expr:
    if location is not None and number_in(location) != 0:
        x = x - location
    return x * (1.0 / scale) if not scale.shape or scale.values is not None else x / scale


def lgamma(x: Expr) -> Expr:
    return x.apply("lgamma")


def concatenate(parts: Sequence[Expr], axis: int = 0) -> Expr:
    graph, sizes = parts[0].graph, [part.size for part in parts]
    joined = Expr(graph, graph.concat([part.node for part in parts], [sum(sizes)]))

    def arrange(positions: Any) -> Any:
        pieces = np.split(positions, np.cumsum(sizes)[:-1])
        return np.concatenate([piece.reshape(part.shape or 1) for piece, part in zip(pieces, parts, strict=True)], axis)

    return joined.rearranged(arrange)


def side_by_side(parts: Sequence[Expr]) -> Expr:
    """Arrays, broadcast to one shape, along a new last axis."""
    shape = functools.reduce(Expr.__add__, parts).shape
    return concatenate([part.broadcast(shape)[..., None] for part in parts], -1)


def cumsum(x: Expr, axis: int = -1) -> Expr:
    if not -x.ndim <= axis < x.ndim:
        raise InputError(f"there is no axis {axis} in an array of shape {x.shape}")
    return Expr(x.graph, x.graph.cumulative_sum(x.node, axis % x.ndim))


def log_total(x: Expr, axis: int) -> Expr:
    """The logsumexp along an axis. A short last axis is taken column by column, which fills the lanes."""
    if axis == -1 and x.ndim and 0 < x.shape[-1] <= 8:
        return functools.reduce(lambda total, k: total.apply("logaddexp", x[..., k]), range(1, x.shape[-1]), x[..., 0])
    return FUNCTIONS["logsumexp"](x, axis=lift(x.graph, float(axis)))


def log_softmax(x: Expr, axis: int = -1) -> Expr:
    return x - log_total(x, axis).rearranged(lambda positions: np.expand_dims(positions, axis))


def diagonal(matrix: Expr) -> Expr:
    return matrix.rearranged(np.diagonal)


def cholesky(matrix: Expr) -> Expr:
    values = matrix.values
    factor = Expr(matrix.graph, matrix.graph.cholesky(matrix.node))
    if values is not None and not is_covariance(values):
        raise InputError("this matrix is not symmetric and positive definite")
    return factor


def is_covariance(matrix: Floats) -> bool:
    try:
        scales = np.linalg.norm(np.linalg.cholesky(matrix), axis=-1)
    except np.linalg.LinAlgError:
        return False
    return bool((np.abs(matrix - matrix.mT) <= 1e-8 * scales[..., None] * scales[..., None, :]).all())


def solve_lower(lower: Expr, right: Expr, *, transposed: bool = False) -> Expr:
    return Expr(lower.graph, lower.graph.solve(lower.node, right.node, transposed))


def evaluate(expressions: Sequence[Expr], positions: Floats) -> list[Floats]:
    """Each expression at each row of `positions`, along a first axis whose length is 1 if it is constant."""
    known = [expression.values for expression in expressions]
    nodes = [expression.node for expression, values in zip(expressions, known, strict=True) if values is None]
    table = expressions[0].graph.evaluate(nodes, positions) if nodes else positions
    results, end = [], 0
    for expression, values in zip(expressions, known, strict=True):
        if values is None:
            end += expression.size
            results.append(table[:, end - expression.size : end].reshape(len(positions), *expression.shape))
        else:
            results.append(values[None])
    return results


def with_rank(values: Floats, rank: int) -> Floats:
    """Puts axes of length 1 after the first, until there are `rank` more."""
    return values.reshape(len(values), *[1] * (rank + 1 - values.ndim), *values.shape[1:])


def label(name: str, shape: Shape, flat_index: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(flat_index, shape)))}]" if shape else name
