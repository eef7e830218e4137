"""Stand-ins for NumPy's functions that work along an axis."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr, lift
from ulam.tracing.arithmetic import binary, reduced
from ulam.tracing.arrays import (
    as_array,
    operand,
    rearranged,
)
from ulam.tracing.indexing import MAX_TABLE, get_item
from ulam.tracing.known import required
from ulam.tracing.library import stands_for
from ulam.tracing.numpy_layout import apply, asarray, axes_of, combine, for_numpy, move
from ulam.tracing.refusal import MIXES_POINTS, Decline
from ulam.tracing.state import State
from ulam.tracing.values import COMPLEXES, FLOAT64, Array, AtSomePoint, Symbol, result_types


def _reduce(
    step: Callable[[Expr, int], Expr],
    real: Any,
    t: State,
    a: Any,
    axis: Any = None,
    *,
    dtype: Any = None,
    keepdims: Any = False,
) -> Any:
    symbol = operand(t, a if dtype is None else asarray(t, a, dtype))
    if dtype is not None and not symbol.types <= FLOAT64 | COMPLEXES:
        raise Decline("it asks for a sum or product in a type other than float")
    axes, types = axes_of(axis, symbol.value.ndim), result_types(real, symbol.types)
    if not axes:
        symbol, axes = Symbol(symbol.value.reshape([1]), symbol.types), [-1]
    for along in axes:
        symbol = reduced(symbol, along, step, types)
    if required(keepdims, "`keepdims`") and as_array(t, a).shape:
        return rearranged(t, symbol, lambda positions: np.expand_dims(positions, axes))
    return t.number_or_array(symbol)


def _along(name: str) -> Callable[[Expr, int], Expr]:
    return lambda value, axis: FUNCTIONS[name](value, axis=lift(value.graph, axis))


for _name in ("sum", "prod", "min", "amin", "max", "amax", "mean"):
    for_numpy(_name)(functools.partial(_reduce, _along(_name), getattr(np, _name)))


def _any_or_all(name: str, t: State, a: Any, axis: Any = None, **options: Any) -> Any:
    if axis is None and not options and (array := as_array(t, a)).axis is not None:
        return AtSomePoint(t.symbol(binary(t, "!=" if name == "any" else "==", array, 0)), name == "any")
    return _reduce(_along(name), getattr(np, name), t, a, axis, **options)


for _name in ("any", "all"):
    for_numpy(_name)(functools.partial(_any_or_all, _name))


@for_numpy("count_nonzero")
def _count_nonzero(t: State, a: Any, axis: Any = None) -> Any:
    return apply(t, "sum", binary(t, "!=", as_array(t, a), 0), axis)


@for_numpy("var")
def _var(t: State, a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    array = as_array(t, a)
    gaps = apply(t, "abs", binary(t, "-", array, apply(t, "mean", array, axis, keepdims=True)))
    count = math.prod(array.shape[along] for along in axes_of(axis, len(array.shape)))
    return binary(t, "/", apply(t, "sum", binary(t, "*", gaps, gaps), axis), binary(t, "-", count, ddof))


for_numpy("std")(lambda t, *args, **kwargs: apply(t, "sqrt", _var(t, *args, **kwargs)))


@stands_for("numpy.linalg", "norm")
def _norm(t: State, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    array, order = as_array(t, x), required(ord, "the order of a norm")
    array = array if array.dtype in COMPLEXES else asarray(t, array, np.float64)
    if order is not None and (len(axes_of(axis, len(array.shape))) != 1 or order == 0):
        raise Decline("it takes a norm that has no compiled form")
    sizes = array if order in (None, 2) and array.dtype is np.float64 else apply(t, "abs", array)
    if order in (math.inf, -math.inf):
        return apply(t, "max" if order > 0 else "min", sizes, axis, keepdims=keepdims)
    total = apply(t, "sum", binary(t, "**", sizes, order or 2), axis, keepdims=keepdims)
    return binary(t, "**", total, 1 / (order or 2))


def _slices(t: State, a: Any, axis: Any) -> tuple[list[Any], int]:
    array = move("ravel", t, a) if axis is None else as_array(t, a)
    (along,) = axes_of(axis, len(array.shape))
    if along == array.axis:
        raise Decline(MIXES_POINTS)
    return t.items(move("moveaxis", t, array, along, 0)), along


def _accumulate(sign: str, t: State, a: Any, axis: Any = None) -> Array:
    slices, along = _slices(t, a, axis)
    totals = [binary(t, "*", slices[0], 1)]
    for item in slices[1:]:
        totals.append(binary(t, sign, totals[-1], item))
    return combine("stack", t, totals, along)


for_numpy("cumsum")(functools.partial(_accumulate, "+"))
for_numpy("cumprod")(functools.partial(_accumulate, "*"))


@for_numpy("sort")
def _sort(t: State, a: Any, axis: Any = -1) -> Array:
    items, along = _slices(t, a, axis)
    t.spend(30 * len(items) ** 2)
    for end in range(1, len(items)):
        for index in range(end, 0, -1):
            pair = items[index - 1 : index + 1]
            # NaN goes last.
            items[index - 1 : index + 1] = apply(t, "fmin", *pair), apply(t, "maximum", *pair)
    return combine("stack", t, items, along)


@for_numpy("diff")
def _diff(t: State, a: Any, n: Any = 1, axis: Any = -1) -> Any:
    array = as_array(t, a)
    rest = (slice(None),) * (-1 - axes_of(axis, len(array.shape))[0])
    for _ in range(required(n, "the order of a difference")):
        later, earlier = (get_item(t, array, (..., part, *rest)) for part in (slice(1, None), slice(-1)))
        array = binary(t, "-", later, earlier)
    return array


@for_numpy("average")
def _average(t: State, a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return apply(t, "mean", a, axis)
    array, shares = as_array(t, a), as_array(t, weights)
    if array.shape != shares.shape and (len(shares.shape) != 1 or axes_of(axis, len(array.shape)) != [-1]):
        raise Decline("it gives `numpy.average` weights that are not along the last axis")
    total = apply(t, "sum", shares, axis if array.shape == shares.shape else None)
    t.raises_where((symbol := t.symbol(total)).value == 0.0, symbol.mask)
    return binary(t, "/", apply(t, "sum", binary(t, "*", array, shares), axis), total)


@for_numpy("trapezoid")
def _trapezoid(t: State, y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    if x is not None and len(as_array(t, x).shape) != 1:
        raise Decline("it gives `numpy.trapezoid` abscissae of several axes")
    heights = move("moveaxis", t, y, axis, -1)
    sums = binary(t, "+", *(get_item(t, heights, (..., part)) for part in (slice(1, None), slice(-1))))
    return binary(t, "/", apply(t, "sum", binary(t, "*", sums, dx if x is None else apply(t, "diff", x)), -1), 2.0)


@for_numpy("searchsorted")
def _searchsorted(t: State, a: Any, v: Any, side: Any = "left") -> Any:
    edges = np.asarray(required(a, "the array that it searches"))
    if len(edges) > MAX_TABLE or not (np.diff(edges) >= 0).all():
        raise Decline(f"it searches a table that is out of order, or has over {MAX_TABLE} entries")
    # Counting from above puts NaN last.
    above = binary(t, {"left": "<=", "right": "<"}[side], move("expand_dims", t, v, -1), edges)
    return binary(t, "-", len(edges), apply(t, "sum", above, -1))


for_numpy("digitize")(
    lambda t, x, bins, right=False: _searchsorted(t, bins, x, "left" if required(right, "a flag") else "right")
)
for_numpy("ptp")(lambda t, a, axis=None: binary(t, "-", apply(t, "max", a, axis), apply(t, "min", a, axis)))


@stands_for("scipy.special", "logsumexp")
def log_sum_exp(t: State, a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    if b is not None:
        if not (np.asarray(required(b, "the `b` of `logsumexp`")) > 0).all():
            raise Decline("it gives `logsumexp` weights that are not all positive")
        a = binary(t, "+", as_array(t, a), apply(t, "log", b))
    return _reduce(_along("logsumexp"), np.mean, t, a, axis, keepdims=keepdims)


@stands_for("scipy.special", "softmax")
def _softmax(t: State, x: Any, axis: Any = None) -> Any:
    terms = apply(t, "exp", binary(t, "-", as_array(t, x), apply(t, "max", x, axis, keepdims=True)))
    return binary(t, "/", terms, apply(t, "sum", terms, axis, keepdims=True))
