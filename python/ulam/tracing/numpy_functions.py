"""Stand-ins for NumPy's functions that work on each element but are not ufuncs."""

import functools
import math
import operator
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulam.language.complex import angle, imaginary_part, real_part
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import binary, where
from ulam.tracing.arrays import (
    as_array,
    common_batch,
    converted,
    is_array,
    operand,
)
from ulam.tracing.elementwise import mapped, number
from ulam.tracing.indexing import MAX_TABLE
from ulam.tracing.known import required
from ulam.tracing.library import PURE
from ulam.tracing.numpy_layout import apply, for_numpy
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State
from ulam.tracing.values import COMPLEXES, FLOAT64, Array, PickedPoints, Symbol, result_types

_ON_KNOWN_VALUES = {
    "numpy": """allclose arange argmax argmin argsort array_equal bincount convolve corrcoef cov eye geomspace identity
        isclose kron logspace median meshgrid nonzero percentile quantile searchsorted trapezoid tril triu tril_indices
        triu_indices unique float32 int32 dtype tri unravel_index insert split tensordot""",
    "numpy.linalg": "cholesky det eigh eigvals eigvalsh inv matrix_power multi_dot pinv slogdet",
    "numpy.polynomial.legendre": "leggauss",
    "numpy.polynomial.hermite": "hermgauss",
    "scipy.special": "comb factorial factorial2 perm zeta roots_legendre roots_hermite roots_laguerre",
}
PURE |= {f"{module}.{name}" for module, names in _ON_KNOWN_VALUES.items() for name in names.split()}


@for_numpy("where")
def _where(t: State, condition: Any, *choices: Any) -> Any:
    return where(t, condition, *choices) if choices else _nonzero(t, condition)


@for_numpy("nonzero")
def _nonzero(t: State, a: Any) -> tuple[PickedPoints]:
    if (array := as_array(t, a)).axis is None or len(array.shape) != 1:
        raise Decline("it picks elements by a condition, so the length of an array depends on the point")
    return (PickedPoints(binary(t, "!=", array, 0)),)


def vectorized(t: State, function: np.vectorize, args: Sequence[Any], kwargs: dict[str, Any]) -> Array:
    """A call of what `np.vectorize` made, on arguments that are one number for each point."""
    held, symbols = vars(function), [operand(t, arg) for arg in args]
    if kwargs or held["excluded"] or held["signature"] or any(symbol.value.size != 1 for symbol in symbols):
        raise Decline("it gives a function from `numpy.vectorize` more than one number for each point")
    # NumPy hands it Python's numbers.
    numbers = [t.call(lambda v: v.item(), t.array(Symbol(each.value.reshape(()), each.types))) for each in symbols]
    older, changes = t.heap.snapshot(), len(t.heap.changes)
    result = number(t, t.call(held["pyfunc"], *numbers))
    if any(key in older for key in t.heap.changes[changes:]):
        raise Decline("a function from `numpy.vectorize` changes a list, an array or a shared variable")
    # Without `otypes`, the first point of each batch decides the type of them all.
    kinds = {np.dtype(kind).type for kind in held["otypes"] or result.types}
    if len(kinds) != 1:
        raise Decline("the type that `numpy.vectorize` gives depends on the first point; give it `otypes`")
    shape = max(symbol.value.shape for symbol in symbols)
    return t.array(converted(t, Symbol(result.value.reshape(shape), result.types, *common_batch(symbols)), kinds.pop()))


@for_numpy("select")
def _select(t: State, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(t.items(condlist), t.items(choicelist), strict=True))):
        default = where(t, condition, choice, default)
    return default


@for_numpy("clip")
def _clip(t: State, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, bound in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        a = a if bound is None else apply(t, name, a, bound)
    return a


@for_numpy("polyval")
def _polyval(t: State, p: Any, x: Any) -> Any:
    total, point = 0, as_array(t, x)
    for coefficient in t.items(as_array(t, p)):
        total = binary(t, "+", binary(t, "*", total, point), coefficient)
    return total


@for_numpy("interp")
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


@for_numpy("linspace")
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
    for_numpy(_name)(functools.partial(part_of, _name))
for_numpy("angle")(lambda t, z: mapped(t, angle, np.angle, z))
for_numpy("sinc")(lambda t, x: mapped(t, FUNCTIONS["sinc"], np.sinc, x))
for_numpy("i0")(lambda t, x: mapped(t, FUNCTIONS["i0"], np.i0, x))
for_numpy("round around")(lambda t, a, decimals=0: mapped(t, FUNCTIONS["round"], np.round, a, decimals))


@for_numpy("nan_to_num")
def _nan_to_num(t: State, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = sys.float_info.max
    stand_ins = (nan, largest if posinf is None else posinf, -largest if neginf is None else neginf)
    if operand(t, x).types & COMPLEXES:
        raise Decline("it gives `numpy.nan_to_num` complex numbers")
    for_nan, high, low = (number(t, value).value for value in stand_ins)
    return mapped(
        t,
        lambda v: (v != v).where(for_nan, (v == math.inf).where(high, (v == -math.inf).where(low, v))),
        np.nan_to_num,
        x,
    )


@for_numpy("isclose")
def _isclose(t: State, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    relative, absolute = required((rtol, atol), "a tolerance")

    def build(x: Expr, y: Expr) -> Expr:
        return (x == y).where(1.0, FUNCTIONS["isfinite"](y) * (abs(x - y) <= abs(y) * relative + absolute))

    return mapped(t, build, np.isclose, a, b)


@for_numpy("finfo", pure=False)
def _finfo(t: State, dtype: Any) -> SimpleNamespace:
    info = np.finfo(required(dtype, "a dtype"))
    return SimpleNamespace(eps=info.eps, tiny=info.tiny, max=info.max, min=info.min)
