"""The sets in which parameters live, each with its map from unconstrained coordinates and that map's Jacobian."""

import math
import numbers
import reprlib
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift, real_array
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape
from ulam.options import whole_number

Kind: TypeAlias = Literal["real", "whole", "ordered", "simplex", "covariance", "correlation"]

MAX_PARAMETERS = 10_000_000
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Support:
    """Where a parameter lives. A bound is None, numbers, or in a model's text an expression."""

    kind: Kind
    shape: Shape
    lower: Any = None
    upper: Any = None

    @property
    def free_shape(self) -> Shape:
        """The shape of the unconstrained coordinates."""
        if self.kind in ("real", "whole", "ordered"):
            return self.shape
        n = self.shape[-1]
        if self.kind == "simplex":
            return (*self.shape[:-1], n - 1)
        return (n * (n + 1 if self.kind == "covariance" else n - 1) // 2,)

    def constrain(self, free: Expr) -> tuple[Expr, list[Expr]]:
        """The value, and arrays whose elements add up to the log Jacobian."""
        if self.kind == "whole":
            return free, []
        if self.kind == "simplex":
            logs = _log_simplex(free)
            return logs.apply("exp"), [logs]
        if self.kind in ("covariance", "correlation"):
            return (_covariance if self.kind == "covariance" else _correlation)(free, self.shape[-1])
        lower, upper = (None if bound is None else lift(free.graph, bound) for bound in (self.lower, self.upper))
        return (_ordered if self.kind == "ordered" else _bounded)(free, lower, upper)

    def unconstrain(self, x: Floats, lower: Floats | None, upper: Floats | None) -> Floats:
        """The coordinates of values along a first axis, a row for each. Outside the support they hold NaN."""
        with np.errstate(all="ignore"):
            if self.kind == "simplex":
                free = _free_simplex(x)
            elif self.kind == "ordered":
                free = _free_ordered(x, lower, upper)
            elif self.kind == "whole":
                inside = np.clip(x, -np.inf if lower is None else lower, np.inf if upper is None else upper)
                free = np.where(x == np.rint(inside), x, np.nan)
            elif self.kind != "real":
                free = _free_matrix(x, self.kind)
            elif lower is None:
                free = x if upper is None else np.log(upper - x)
            else:
                free = np.log(x - lower) if upper is None else np.log(x - lower) - np.log(upper - x)
        return free.reshape(len(free), free[0].size)

    def describe(self, lower: float | None, upper: float | None) -> str:
        """What a value must be, given the bounds at one element."""
        if self.kind == "simplex":
            return "positive numbers that add up to 1"
        if self.kind in ("covariance", "correlation"):
            return "a symmetric, positive definite matrix" + " with a unit diagonal" * (self.kind == "correlation")
        if self.kind == "whole":
            ends = (("from", lower), ("up to", upper))
            return " ".join(["a whole number", *(f"{word} {end:g}" for word, end in ends if end is not None)])
        limits = [f"{word} {bound:g}" for word, bound in (("above", lower), ("below", upper)) if bound is not None]
        return " and ".join(["in increasing order"] * (self.kind == "ordered") + limits) or "finite"


def _above(lower: Expr, excess: Expr) -> Expr:
    return excess if arrays.number_in(lower) == 0 else lower + excess


def _bounded(free: Expr, lower: Expr | None, upper: Expr | None) -> tuple[Expr, list[Expr]]:
    if lower is None:
        return (free, []) if upper is None else (upper - free.apply("exp"), [free])
    if upper is None:
        return _above(lower, free.apply("exp")), [free]
    width = upper if arrays.number_in(lower) == 0 else upper - lower
    softplus = free.apply("softplus")
    return _above(lower, width * free.apply("expit")), [free - softplus - softplus + _log_width(width)]


def _log_width(width: Expr) -> Expr:
    """Bounds that have crossed leave no room, which is no error."""
    return width.apply("maximum", 0.0).apply("log")


def _ordered(free: Expr, lower: Expr | None, upper: Expr | None) -> tuple[Expr, list[Expr]]:
    if lower is not None and upper is not None:
        logs, width = _log_simplex(free), upper - lower
        shares = arrays.cumsum(logs[..., :-1].apply("exp"))
        return lower + width * shares, [logs, _log_width(width).broadcast(free.shape)]
    if lower is not None:
        return _above(lower, arrays.cumsum(free.apply("exp"))), [free]
    if upper is not None:
        return upper - arrays.cumsum(free.apply("exp"))[..., ::-1], [free]
    log_gaps = free[..., 1:]
    return arrays.cumsum(arrays.concatenate([free[..., :1], log_gaps.apply("exp")], -1)), [log_gaps]


def _free_ordered(x: Floats, lower: Floats | None, upper: Floats | None) -> Floats:
    if lower is not None and upper is not None:
        return _free_simplex(np.diff((x - lower) / (upper - lower), prepend=0.0, append=1.0))
    if lower is not None:
        return np.log(np.diff(x - lower, prepend=0.0))
    if upper is not None:
        return np.log(np.diff((upper - x)[..., ::-1], prepend=0.0))
    return np.concatenate([x[..., :1], np.log(np.diff(x))], -1)


def _log_simplex(free: Expr) -> Expr:
    """Breaks a stick, so that zeros give equal shares. The Jacobian is the product of the shares."""
    if free.shape[-1] == 0:
        return lift(free.graph, np.zeros((*free.shape[:-1], 1)))
    logits = free - np.log(np.arange(free.shape[-1], 0, -1))
    log_left = -arrays.cumsum(logits.apply("softplus"))
    return arrays.concatenate([logits + log_left, log_left[..., -1:]], -1)


def _free_simplex(x: Floats) -> Floats:
    valid = (x >= 0).all(-1, keepdims=True) & (np.abs(x.sum(-1, keepdims=True) - 1) < 1e-6)
    x = np.maximum(x, _TINY)
    left = np.cumsum(x[..., :0:-1], -1)[..., ::-1]
    return np.where(valid, np.log(x[..., :-1] / left * np.arange(left.shape[-1], 0, -1)), np.nan)


def _triangle(entries: Expr, n: int, offset: int) -> Expr:
    """A matrix with these entries in its lower triangle, from the diagonal `offset` down, and zeros elsewhere."""
    places = np.full((n, n), entries.size)
    places[np.tril_indices(n, offset)] = np.arange(entries.size)
    return arrays.concatenate([entries, lift(entries.graph, 0.0)])[places]


def _covariance(free: Expr, n: int) -> tuple[Expr, list[Expr]]:
    """Each row of the Cholesky factor is in units of its diagonal, so that no coordinate carries a scale."""
    log_scales = free[:n]
    factor = (_triangle(free[n:], n, -1) + np.eye(n)) * log_scales.apply("exp")[:, None]
    return factor @ factor.T, [(n + 1.0) * log_scales + math.log(2)]


def _correlation(free: Expr, n: int) -> tuple[Expr, list[Expr]]:
    """From partial correlations (Lewandowski, Kurowicka and Joe 2009)."""
    log_sech = math.log(2) + free - (2.0 * free).apply("softplus")
    logs = _triangle(log_sech, n, -1)
    factor = (_triangle(free.apply("tanh"), n, -1) + np.eye(n)) * (arrays.cumsum(logs) - logs).apply("exp")
    matrix = lift(free.graph, np.eye(n)).where(1.0, factor @ factor.T)
    return matrix, [log_sech * (n - np.tril_indices(n, -1)[1])]


def _free_matrix(matrices: Floats, kind: Kind) -> Floats:
    n, factors = matrices.shape[-1], np.full(matrices.shape, np.nan)
    for matrix, factor in zip(matrices, factors, strict=True):
        if arrays.is_covariance(matrix) and (kind == "covariance" or np.abs(np.diag(matrix) - 1).max() < 1e-6):
            factor[:] = np.linalg.cholesky(matrix)
    rows, columns = np.tril_indices(n, -1)
    if kind == "covariance":
        scales = np.diagonal(factors, axis1=1, axis2=2)
        return np.hstack([np.log(scales), factors[:, rows, columns] / scales[:, rows]])
    left = np.sqrt(np.cumsum(factors[..., ::-1] ** 2, -1)[..., ::-1])
    free: Floats = np.arcsinh(factors[:, rows, columns] / left[:, rows, columns + 1])
    return free


def _shape(size: Any, least_rank: int = 0) -> Shape:
    lengths = () if size is None else [size] if isinstance(size, numbers.Real | str) else size
    shape = tuple(whole_number("A size", length, 1, MAX_PARAMETERS) for length in lengths)
    if len(shape) < least_rank:
        raise InputError("This support needs a size.")
    return shape


def _with_bounds(kind: Kind, shape: Shape, lower: Any, upper: Any) -> Support:
    low, high = real_array(-math.inf if lower is None else lower), real_array(math.inf if upper is None else upper)
    try:
        full = np.broadcast_shapes(shape, low.shape, high.shape)
    except ValueError:
        full = None
    if full is None or (shape and full != shape) or (kind == "ordered" and low.ndim + high.ndim):
        raise InputError(f"Bounds of shapes {low.shape} and {high.shape} do not fit a size of {shape}.")
    if not (low < high).all():
        raise InputError(f"The lower bound {reprlib.repr(lower)} must be below the upper, {reprlib.repr(upper)}.")
    if any(np.isinf(bound).any() != np.isinf(bound).all() for bound in (low, high)):
        raise InputError("A bound must be finite for all the elements of a parameter, or for none.")
    return Support(kind, full, *(None if np.isinf(bound).all() else bound for bound in (low, high)))


def real(size: int | Shape | None = None) -> Support:
    """Any real number, or an array of them."""
    return Support("real", _shape(size))


def positive(size: int | Shape | None = None) -> Support:
    """A positive number, or an array of them."""
    return Support("real", _shape(size), 0.0)


def interval(lower: Any, upper: Any, size: int | Shape | None = None) -> Support:
    """A number between two bounds, or an array of them. A bound may be infinite, or an array."""
    return _with_bounds("real", _shape(size), lower, upper)


def ordered(size: int | Shape, *, lower: float | None = None, upper: float | None = None) -> Support:
    """Numbers that increase along the last axis."""
    return _with_bounds("ordered", _shape(size, 1), lower, upper)


def simplex(size: int | Shape) -> Support:
    """Positive numbers that add up to 1 along the last axis."""
    return Support("simplex", _shape(size, 1))


def covariance(size: int) -> Support:
    """A symmetric, positive definite matrix with `size` rows."""
    return Support("covariance", (whole_number("A size", size, 1, 1000),) * 2)


def correlation(size: int) -> Support:
    """A covariance matrix with a unit diagonal."""
    return Support("correlation", (whole_number("A size", size, 1, 1000),) * 2)
