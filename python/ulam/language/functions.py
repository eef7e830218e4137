"""The one table of functions on symbolic arrays, under the names that `math` and NumPy give them."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.language.complex import Complex, angle, conjugate, imaginary_part, real_part
from ulam.language.special import SPECIAL_FUNCTIONS
from ulam.language.symbolic import Expr, known_integer, known_integers, known_values, lift

# No `tau`: one who forgot to give a decay time of that name would silently get 2 pi.
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "inf": math.inf, "∞": math.inf}

# The longest array that `range`, `arange` or `linspace` may make.
MAX_RANGE = 1_000_000


def _core_operation(name: str, arity: int) -> Callable[..., Expr]:
    if arity == 1:
        return lambda x: x.apply(name)
    if arity == 2:
        return lambda x, y: x.apply(name, y)
    return lambda condition, x, y: condition.apply(name, x, y)


def _axis(axis: Expr | None) -> int | None:
    return None if axis is None else known_integer(axis, "an axis")


def _reduction(name: str) -> Callable[..., Expr]:
    return lambda x, *, axis=None: x.reduce(name, _axis(axis))


def _extreme(reduction: str, pairwise: str) -> Callable[..., Expr]:
    """Python's min or max: of one array's elements, or of several arguments."""

    def function(x: Expr, *others: Expr, axis: Expr | None = None) -> Expr:
        if others and axis is not None:
            raise InputError("an axis goes with one array, not with several arguments")
        if others:
            return functools.reduce(lambda best, other: best.apply(pairwise, other), others, x)
        return x.reduce(reduction, _axis(axis))

    return function


def _log(x: Expr, base: Expr | None = None) -> Expr:
    return x.apply("log") if base is None else x.apply("log") / base.apply("log")


def _is_finite(x: Expr) -> Expr:
    return _is_finite(x.real) * _is_finite(x.imag) if isinstance(x, Complex) else abs(x) < math.inf


def _logsumexp(x: Expr, *others: Expr, axis: Expr | None = None) -> Expr:
    """Of one array's elements, or of several arguments elementwise."""
    greatest = FUNCTIONS["max"](x, *others, axis=axis)
    # An infinite shift would turn -inf, which is the right answer for no mass at all, into NaN.
    shift = _is_finite(greatest).where(greatest, 0.0)
    if others:
        total = functools.reduce(Expr.__add__, ((term - shift).apply("exp") for term in (x, *others)))
    else:
        along = _axis(axis)
        spread = shift if along is None else shift.rearranged(lambda positions: np.expand_dims(positions, along))
        total = (x - spread).apply("exp").reduce("sum", along)
    return total.apply("log") + shift


def _mean(x: Expr, *, axis: Expr | None = None) -> Expr:
    total = x.reduce("sum", _axis(axis))
    return total / (x.size / max(total.size, 1))


def _norm(x: Expr, *, axis: Expr | None = None) -> Expr:
    squares = x.real * x.real + x.imag * x.imag if isinstance(x, Complex) else x * x
    return squares.reduce("sum", _axis(axis)).apply("sqrt")


def _dot(x: Expr, y: Expr) -> Expr:
    return x @ y if x.ndim and y.ndim else x * y


def _sinc(x: Expr) -> Expr:
    angle = math.pi * x
    return (x == 0).where(1.0, angle.apply("sin") / angle)


def _round(x: Expr, digits: Expr | None = None) -> Expr:
    if digits is None:
        return x.apply("rint")
    scale = 10.0**digits
    return (x * scale).apply("rint") / scale


def _arrangements(n: Expr, k: Expr, *, ordered: bool) -> Expr:
    """Permutations or combinations of k from n. Whole arguments give a whole number."""
    log_count = (n + 1).apply("lgamma") - (n - k + 1).apply("lgamma")
    count = (log_count if ordered else log_count - (k + 1).apply("lgamma")).apply("exp")
    whole = (n == n.apply("rint")) * (k == k.apply("rint"))
    return whole.where(count.apply("rint"), count)


def _on_known_integers(name: str, function: Any) -> Callable[..., Expr]:
    return lambda x, y: lift(x.graph, function(*(known_integers(value, f"an argument of {name}") for value in (x, y))))


def _is_close(x: Expr, y: Expr, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Expr:
    tolerance = (rel_tol * abs(x).apply("maximum", abs(y))).apply("maximum", abs_tol)
    return (x == y).where(1.0, _is_finite(x - y) * (abs(x - y) <= tolerance))


def _check_length(length: float) -> None:
    if not length <= MAX_RANGE:
        raise InputError(f"this range has {length:.4g} elements, and the limit is {MAX_RANGE:,}")


def _known_number(value: Expr) -> float:
    if value.ndim or not math.isfinite(number := float(known_values(value, "the end or step of a range"))):
        raise InputError("the ends and step of a range must be single, finite numbers")
    return number


def _arange(first: Expr, stop: Expr | None = None, step: Expr | None = None) -> Expr:
    start, end = (0.0, _known_number(first)) if stop is None else (_known_number(first), _known_number(stop))
    stride = 1.0 if step is None else _known_number(step)
    if stride == 0:
        raise InputError("the step of a range cannot be zero")
    _check_length(length := (end - start) / stride)
    return lift(first.graph, np.arange(start, end, stride) if length > 0 else [])


def _range(first: Expr, stop: Expr | None = None, step: Expr | None = None) -> Expr:
    elements = _arange(first, stop, step)
    for bound in (first, stop, step):
        if bound is not None:
            known_integer(bound, "the end or step of a range")
    return elements


def _linspace(start: Expr, stop: Expr, num: Expr | None = None) -> Expr:
    _check_length(count := 50 if num is None else known_integer(num, "the number of points"))
    return start + (stop - start) * np.linspace(0, 1, max(count, 0))


FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: _core_operation(name, arity) for name, arity in _core.operation_arities().items()},
    **SPECIAL_FUNCTIONS,
    "complex": lambda real, imag: Complex(lift(real.graph, real), lift(real.graph, imag)),
    "real": real_part,
    "imag": imaginary_part,
    "conj": conjugate,
    "angle": angle,
    "log": _log,
    "exp2": lambda x: 2.0**x,
    "ldexp": lambda x, exponent: x * 2.0**exponent,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1.0 / x,
    "fma": lambda x, y, z: x * y + z,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "hypot": lambda x, *others: functools.reduce(lambda size, other: size.apply("hypot", other), others, abs(x)),
    "remainder": lambda x, y: x - y * (x / y).apply("rint"),
    "sinc": _sinc,
    "round": _round,
    "float": lambda x: x,
    "isqrt": lambda x: x.apply("sqrt").apply("floor"),
    "factorial": lambda n: (n + 1).apply("gamma"),
    "comb": lambda n, k: _arrangements(n, k, ordered=False),
    "perm": lambda n, k: _arrangements(n, k, ordered=True),
    "gcd": _on_known_integers("gcd", np.gcd),
    "lcm": _on_known_integers("lcm", np.lcm),
    "clip": lambda x, lower, upper: x.apply("maximum", lower).apply("minimum", upper),
    "heaviside": lambda x, at_zero=0.5: (x == 0).where(at_zero, x.apply("sign").apply("maximum", 0.0)),
    "isfinite": _is_finite,
    "isinf": lambda x: abs(x) == math.inf,
    "isnan": lambda x: x != x,
    "isnormal": lambda x: (abs(x) >= sys.float_info.min) * _is_finite(x),
    "issubnormal": lambda x: (abs(x) < sys.float_info.min) * (x != 0),
    "signbit": lambda x: x.promote(1.0).apply("copysign", x) < 0,
    "fmax": lambda x, y: ((x > y) + (y != y)).where(x, y),
    "fmin": lambda x, y: ((x < y) + (y != y)).where(x, y),
    "isclose": _is_close,
    "greater": lambda x, y: x > y,
    "greater_equal": lambda x, y: x >= y,
    "logical_and": lambda x, y: (x != 0) * (y != 0),
    "logical_or": lambda x, y: (x != 0).apply("maximum", y != 0),
    "logical_xor": lambda x, y: (x != 0) != (y != 0),
    "logical_not": lambda x: x == 0,
    "sum": _reduction("sum"),
    "prod": _reduction("prod"),
    "min": _extreme("min", "minimum"),
    "max": _extreme("max", "maximum"),
    "all": lambda x, *, axis=None: (x != 0).reduce("prod", _axis(axis)),
    "any": lambda x, *, axis=None: (x != 0).reduce("sum", _axis(axis)) > 0,
    "mean": _mean,
    "logsumexp": _logsumexp,
    "norm": _norm,
    "dist": lambda x, y: _norm(x - y),
    "dot": _dot,
    "outer": lambda x, y: x.ravel()[:, None] * y.ravel(),
    "transpose": lambda x: x.T,
    "len": lambda x: lift(x.graph, len(x)),
    "range": _range,
    "arange": _arange,
    "linspace": _linspace,
}

_OTHER_SPELLINGS = {
    "abs": ["fabs", "absolute"],
    "asin": ["arcsin"],
    "acos": ["arccos"],
    "atan": ["arctan"],
    "atan2": ["arctan2"],
    "asinh": ["arcsinh"],
    "acosh": ["arccosh"],
    "atanh": ["arctanh"],
    "angle": ["phase"],
    "conj": ["conjugate"],
    "degrees": ["rad2deg"],
    "radians": ["deg2rad"],
    "divide": ["true_divide"],
    "dot": ["sumprod", "matmul"],
    "float": ["array", "asarray", "positive"],
    "lgamma": ["gammaln"],
    "log": ["ln"],
    "max": ["amax"],
    "min": ["amin"],
    "power": ["pow", "float_power"],
    "sqrt": ["√"],
    "sum": ["fsum"],
    "trunc": ["int", "fix"],
}
FUNCTIONS |= {spelling: FUNCTIONS[name] for name, spellings in _OTHER_SPELLINGS.items() for spelling in spellings}
