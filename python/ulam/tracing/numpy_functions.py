"""Stand-ins for NumPy's functions that make, move and reduce arrays."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.language.complex import angle, imaginary_part, real_part
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr, lift
from ulam.tracing.arithmetic import binary, matrix_product, reduced, where
from ulam.tracing.arrays import (
    TRIAL_POINTS,
    as_array,
    combined,
    converted,
    copied,
    filled,
    is_array,
    is_sequence,
    operand,
    rearranged,
)
from ulam.tracing.elementwise import mapped, number
from ulam.tracing.indexing import MAX_TABLE, get_item
from ulam.tracing.known import UNKNOWN, call_if_known, required
from ulam.tracing.library import PURE, STAND_INS, F, stands_for
from ulam.tracing.refusal import MIXES_POINTS, USES_BATCH_SIZE, Decline
from ulam.tracing.state import State
from ulam.tracing.values import COMPLEXES, FLOAT64, Array, BatchSize, Symbol, result_types

_ON_KNOWN_VALUES = {
    "numpy": """allclose arange argmax argmin argsort array_equal bincount convolve corrcoef cov eye geomspace identity
        isclose kron logspace median meshgrid nonzero percentile quantile searchsorted trapezoid tril triu tril_indices
        triu_indices unique float32 int32 dtype""",
    "numpy.linalg": "cholesky det eigvals eigvalsh inv matrix_power pinv",
    "numpy.polynomial.legendre": "leggauss",
    "numpy.polynomial.hermite": "hermgauss",
    "scipy.special": "comb factorial factorial2 perm zeta roots_legendre roots_hermite roots_laguerre",
}
PURE |= {f"{module}.{name}" for module, names in _ON_KNOWN_VALUES.items() for name in names.split()}


def _numpy(names: str, *, pure: bool = True) -> Callable[[F], F]:
    return stands_for("numpy", names, pure=pure)


def _dtype(dtype: Any, default: type) -> type:
    return default if dtype is None else np.dtype(required(dtype, "a dtype")).type


@_numpy("asarray asanyarray")
def _asarray(t: State, a: Any, dtype: Any = None) -> Any:
    array = as_array(t, a)
    return array if _dtype(dtype, array.dtype) is array.dtype else astype(t, array, dtype)


@_numpy("astype")
def astype(t: State, a: Any, dtype: Any) -> Array:
    return t.array(converted(t, operand(t, a), _dtype(dtype, np.float64)))


@_numpy("array copy")
def _array(t: State, a: Any, dtype: Any = None) -> Array:
    array = _asarray(t, a, dtype)
    return copied(t, array) if array is a else array


def _cast(kind: type, t: State, x: Any) -> Any:
    return t.number_or_array(converted(t, operand(t, x), kind))


for _kind in (np.float64, np.int64, np.complex128):
    _numpy(_kind.__name__)(functools.partial(_cast, _kind))


def _blank(fill: float, t: State, shape: Any, dtype: Any = None) -> Array:
    kind = _dtype(dtype, np.float64)
    # What `empty` holds is unknown, so whatever is computed from it is NaN.
    return filled(t, shape, fill if fill == fill or issubclass(kind, np.inexact) else 0, kind)


def _blank_like(fill: float, t: State, a: Any, dtype: Any = None) -> Array:
    array = as_array(t, a)
    return _blank(fill, t, array.lengths, _dtype(dtype, array.dtype))


for _name, _fill in {"zeros": 0, "ones": 1, "empty": math.nan}.items():
    STAND_INS[f"numpy.{_name}"] = functools.partial(_blank, _fill)
    STAND_INS[f"numpy.{_name}_like"] = functools.partial(_blank_like, _fill)


@_numpy("full")
def _full(t: State, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return filled(t, shape, fill_value, _dtype(dtype, as_array(t, fill_value).dtype))


@_numpy("full_like")
def _full_like(t: State, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    array = as_array(t, a)
    return filled(t, array.lengths, fill_value, _dtype(dtype, array.dtype))


_numpy("shape")(lambda t, a: as_array(t, a).lengths)
_numpy("ndim")(lambda t, a: len(as_array(t, a).shape))


@_numpy("size")
def _size(t: State, a: Any, axis: Any = None) -> Any:
    array = as_array(t, a)
    if axis is not None:
        return array.lengths[required(axis, "an axis")]
    if array.axis is not None and math.prod(array.shape) != 1:
        raise Decline(USES_BATCH_SIZE)
    return math.prod(array.shape) if array.axis is None else BatchSize(array.mask)


def _trial_shape(value: Any) -> Any:
    if is_sequence(value):
        return [_trial_shape(item) for item in value]
    return TRIAL_POINTS if type(value) is BatchSize else value


def _move(name: str, t: State, a: Any, *args: Any, **kwargs: Any) -> Array:
    if name in ("reshape", "broadcast_to") and as_array(t, a).axis is not None:
        args = tuple(_trial_shape(args))
    args, kwargs = required((args, kwargs), f"an argument of `numpy.{name}`")
    return rearranged(t, a, lambda positions: getattr(np, name)(positions, *args, **kwargs))


def _combine(name: str, t: State, arrays: Any, axis: Any = UNKNOWN) -> Array:
    options = [] if axis is UNKNOWN else [required(axis, "an axis")]
    return combined(t, t.items(arrays), lambda parts: getattr(np, name)(parts, *options))


_MOVES = """atleast_1d atleast_2d broadcast_to delete diagonal expand_dims flip fliplr flipud moveaxis ravel repeat
    reshape roll squeeze swapaxes tile transpose"""
STAND_INS |= {f"numpy.{name}": functools.partial(_move, name) for name in _MOVES.split()}
for _name in ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack"):
    _numpy(_name)(functools.partial(_combine, _name))


@_numpy("append")
def _append(t: State, arr: Any, values: Any, axis: Any = None) -> Array:
    return combined(t, [arr, values], lambda parts: np.append(parts[0], parts[1], required(axis, "an axis")))


def _axes(axis: Any, ndim: int) -> list[int]:
    """Counted from the end, in an order in which they can be removed one by one."""
    axes = range(ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(required(axis, "an axis"), ndim)
    return sorted(axis - ndim for axis in axes)


def _reduce(
    step: Callable[[Expr, int], Expr], real: Any, t: State, a: Any, axis: Any = None, *, keepdims: Any = False
) -> Any:
    symbol = operand(t, a)
    axes, types = _axes(axis, symbol.value.ndim), result_types(real, symbol.types)
    if not axes:
        symbol, axes = Symbol(symbol.value.reshape([1]), symbol.types), [-1]
    for along in axes:
        symbol = reduced(symbol, along, step, types)
    if required(keepdims, "`keepdims`") and as_array(t, a).shape:
        return rearranged(t, symbol, lambda positions: np.expand_dims(positions, axes))
    return t.number_or_array(symbol)


def _along(name: str) -> Callable[[Expr, int], Expr]:
    return lambda value, axis: FUNCTIONS[name](value, axis=lift(value.graph, axis))


for _name in ("sum", "prod", "min", "amin", "max", "amax", "mean", "all", "any"):
    _numpy(_name)(functools.partial(_reduce, _along(_name), getattr(np, _name)))
stands_for("scipy.special", "logsumexp")(functools.partial(_reduce, _along("logsumexp"), np.mean))


def _apply(t: State, name: str, *args: Any, **kwargs: Any) -> Any:
    return t.call(getattr(np, name), *args, **kwargs)


@_numpy("count_nonzero")
def _count_nonzero(t: State, a: Any, axis: Any = None) -> Any:
    return _apply(t, "sum", binary(t, "!=", as_array(t, a), 0), axis)


@_numpy("var")
def _var(t: State, a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    array = as_array(t, a)
    gaps = _apply(t, "abs", binary(t, "-", array, _apply(t, "mean", array, axis, keepdims=True)))
    count = math.prod(array.shape[along] for along in _axes(axis, len(array.shape)))
    return binary(t, "/", _apply(t, "sum", binary(t, "*", gaps, gaps), axis), binary(t, "-", count, ddof))


_numpy("std")(lambda t, *args, **kwargs: _apply(t, "sqrt", _var(t, *args, **kwargs)))


@stands_for("numpy.linalg", "norm")
def _norm(t: State, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    array, order = as_array(t, x), required(ord, "the order of a norm")
    array = array if array.dtype in COMPLEXES else _asarray(t, array, np.float64)
    if order is not None and (len(_axes(axis, len(array.shape))) != 1 or order == 0):
        raise Decline("it takes a norm that has no compiled form")
    sizes = array if order in (None, 2) and array.dtype is np.float64 else _apply(t, "abs", array)
    if order in (math.inf, -math.inf):
        return _apply(t, "max" if order > 0 else "min", sizes, axis, keepdims=keepdims)
    total = _apply(t, "sum", binary(t, "**", sizes, order or 2), axis, keepdims=keepdims)
    return binary(t, "**", total, 1 / (order or 2))


def _slices(t: State, a: Any, axis: Any) -> tuple[list[Any], int]:
    array = _move("ravel", t, a) if axis is None else as_array(t, a)
    (along,) = _axes(axis, len(array.shape))
    if along == array.axis:
        raise Decline(MIXES_POINTS)
    return t.items(_move("moveaxis", t, array, along, 0)), along


def _accumulate(sign: str, t: State, a: Any, axis: Any = None) -> Array:
    slices, along = _slices(t, a, axis)
    totals = [binary(t, "*", slices[0], 1)]
    for item in slices[1:]:
        totals.append(binary(t, sign, totals[-1], item))
    return _combine("stack", t, totals, along)


_numpy("cumsum")(functools.partial(_accumulate, "+"))
_numpy("cumprod")(functools.partial(_accumulate, "*"))


@_numpy("sort")
def _sort(t: State, a: Any, axis: Any = -1) -> Array:
    items, along = _slices(t, a, axis)
    t.spend(30 * len(items) ** 2)
    for end in range(1, len(items)):
        for index in range(end, 0, -1):
            pair = items[index - 1 : index + 1]
            # NaN goes last.
            items[index - 1 : index + 1] = _apply(t, "fmin", *pair), _apply(t, "maximum", *pair)
    return _combine("stack", t, items, along)


@_numpy("diff")
def _diff(t: State, a: Any, n: Any = 1, axis: Any = -1) -> Any:
    array = as_array(t, a)
    rest = (slice(None),) * (-1 - _axes(axis, len(array.shape))[0])
    for _ in range(required(n, "the order of a difference")):
        later, earlier = (get_item(t, array, (..., part, *rest)) for part in (slice(1, None), slice(-1)))
        array = binary(t, "-", later, earlier)
    return array


@_numpy("dot")
def _dot(t: State, a: Any, b: Any) -> Any:
    x, y = as_array(t, a), as_array(t, b)
    if len(y.shape) > 2 and len(x.shape) > 1:
        raise Decline("it calls `numpy.dot` on an array of over two axes")
    return matrix_product(t, x, y) if x.shape and y.shape else binary(t, "*", x, y)


@_numpy("inner")
def _inner(t: State, a: Any, b: Any) -> Any:
    return _dot(t, a, _move("swapaxes", t, b, -1, -2) if len(as_array(t, b).shape) > 1 else b)


@_numpy("outer")
def _outer(t: State, a: Any, b: Any) -> Any:
    return binary(t, "*", _move("reshape", t, a, (-1, 1)), _move("ravel", t, b))


_numpy("matmul")(matrix_product)
_numpy("vdot")(lambda t, a, b: _dot(t, _apply(t, "conj", _move("ravel", t, a)), _move("ravel", t, b)))
_numpy("trace")(lambda t, a: _apply(t, "sum", _move("diagonal", t, a), -1))


@_numpy("cross")
def _cross(t: State, a: Any, b: Any) -> Any:
    if as_array(t, a).lengths[-1:] != (3,) or as_array(t, b).lengths[-1:] != (3,):
        raise Decline("it calls `numpy.cross` on vectors that do not have three elements")
    x, y = ([_move("roll", t, vector, shift, -1) for shift in (-1, -2)] for vector in (a, b))
    return binary(t, "-", binary(t, "*", x[0], y[1]), binary(t, "*", x[1], y[0]))


@_numpy("einsum")
def _einsum(t: State, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    inputs, arrow, output = required(subscripts, "the subscripts of `einsum`").replace(" ", "").partition("->")
    labels = inputs.split(",")
    if "." in inputs or len(operands) < 2 or any(len(set(label)) < len(label) for label in labels):
        raise Decline("it calls `numpy.einsum` with an ellipsis, a diagonal or one operand")
    letters = sorted(set("".join(labels)))
    output = output if arrow else "".join(letter for letter in letters if inputs.count(letter) == 1)
    order = [*output, *(letter for letter in letters if letter not in output)]
    factors = []
    for label, value in zip(labels, operands, strict=True):
        turned = _move("transpose", t, value, [label.index(letter) for letter in order if letter in label])
        factors.append(get_item(t, turned, tuple(slice(None) if letter in label else None for letter in order)))
    product = functools.reduce(functools.partial(binary, t, "*"), factors)
    return _apply(t, "sum", product, tuple(range(len(output), len(order)))) if order[len(output) :] else product


@stands_for("numpy.linalg", "solve")
def _solve(t: State, a: Any, b: Any) -> Any:
    if (inverse := call_if_known(t, np.linalg.inv, [a], {})) is UNKNOWN:
        raise Decline("it solves equations whose matrix depends on the point")
    return matrix_product(t, inverse, b)


_numpy("where")(where)


@_numpy("select")
def _select(t: State, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(t.items(condlist), t.items(choicelist), strict=True))):
        default = where(t, condition, choice, default)
    return default


@_numpy("clip")
def _clip(t: State, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, bound in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        a = a if bound is None else _apply(t, name, a, bound)
    return a


@_numpy("polyval")
def _polyval(t: State, p: Any, x: Any) -> Any:
    total, point = 0, as_array(t, x)
    for coefficient in t.items(as_array(t, p)):
        total = binary(t, "+", binary(t, "*", total, point), coefficient)
    return total


@_numpy("interp")
def _interp(t: State, x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    knots, heights = (np.array(required(table, "the table of `interp`"), float) for table in (xp, fp))
    if len(knots) > MAX_TABLE or not (np.diff(knots) > 0).all():
        raise Decline(f"it interpolates in a table that is out of order, or has over {MAX_TABLE} entries")
    below, above = (
        heights[end] if value is None else number(t, value).value for end, value in ((0, left), (-1, right))
    )

    def build(point: Expr) -> Expr:
        column = point.reshape([*point.shape, 1])
        lines = (column - knots[:-1]) * (np.diff(heights) / np.diff(knots)) + heights[:-1]
        inside = ((column >= knots[:-1]) * (column < knots[1:])).where(lines, 0.0).reduce("sum", -1)
        last = (point > knots[-1]).where(above, (point == knots[-1]).where(heights[-1], point))
        return (point < float(knots[0])).where(below, (point < knots[-1]).where(inside, last))

    return mapped(t, build, np.float64, x)


@_numpy("linspace")
def _linspace(t: State, start: Any, stop: Any, num: Any = 50) -> Array:
    count = t.symbol(required(num, "the length of an array")).value
    return t.array(Symbol(FUNCTIONS["linspace"](number(t, start).value, number(t, stop).value, count), FLOAT64))


def part_of(name: str, t: State, z: Any) -> Any:
    """`z.real` or `z.imag`"""
    if name == "real" and is_array(z) and as_array(t, z).dtype not in COMPLEXES:
        return z
    symbol = operand(t, z)
    value = real_part(symbol.value) if name == "real" else imaginary_part(symbol.value)
    result = t.number_or_array(Symbol(value, result_types(_PARTS[name], symbol.types), symbol.axis, symbol.mask))
    if type(z) is type(result) is Array:
        z.buffer.lent = result.buffer.lent = True
    return result


_PARTS = {name: operator.attrgetter(name) for name in ("real", "imag")}
for _name in _PARTS:
    _numpy(_name)(functools.partial(part_of, _name))
_numpy("angle")(lambda t, z: mapped(t, angle, np.angle, z))
_numpy("sinc")(lambda t, x: mapped(t, FUNCTIONS["sinc"], np.sinc, x))
_numpy("i0")(lambda t, x: mapped(t, FUNCTIONS["i0"], np.i0, x))
_numpy("round around")(lambda t, a, decimals=0: mapped(t, FUNCTIONS["round"], np.round, a, decimals))
