"""Stand-ins for `math`, `cmath`, NumPy's ufuncs and `scipy.special`, from the table of the formula language."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.language.complex import angle, as_complex, polar
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import arithmetic
from ulam.tracing.arrays import as_array, assign, common_batch, is_array, operand
from ulam.tracing.known import required
from ulam.tracing.library import STAND_INS, stands_for
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State
from ulam.tracing.values import BOOL, BOOLEANS, COMPLEX, COMPLEXES, FLOAT, INT, INTEGERS, Symbol, Types, result_types

# These raise where they would give infinity or NaN.
_MATH_THAT_RAISES = """acos acosh asin atanh cos cosh exp exp2 expm1 fmod gamma ldexp lgamma log10 log1p log2 pow
    remainder sin sinh sqrt tan fma"""
_MATH_THAT_NEVER_RAISES = "asinh atan atan2 cbrt copysign degrees erf erfc fabs fmax fmin hypot radians tanh"
_CMATH = "acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh"

_UFUNC_OPERATORS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "=="},
    **{"not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
_UFUNCS: dict[str, Callable[..., Expr]] = {
    "scipy.special.psi": FUNCTIONS["digamma"],
    "scipy.special.loggamma": lambda x: (x < 0).where(math.nan, x.apply("lgamma")),
    "scipy.special.exp10": lambda x: 10.0**x,
}
_OF_WHOLE_ORDER = {f"scipy.special.{name}": name[0] for name in ("jv", "yv", "yn", "iv", "kv", "kn")}
_NUMPY_UFUNCS = """absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil conjugate copysign cos cosh
    deg2rad degrees exp exp2 expm1 fabs float_power floor fmod heaviside hypot isfinite isinf isnan ldexp log log10
    log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum negative positive rad2deg
    fmax fmin radians rint sign signbit sin sinh sqrt square tan tanh trunc"""
_SCIPY_UFUNCS = """beta betaln cbrt erf erfc exp2 expit expm1 gamma gammaln i0 i0e i1 i1e j0 j1 k0 k0e k1 k1e log1p
    log_expit log_ndtr logit ndtr rgamma xlog1py xlogy y0 y1"""
_UFUNCS |= {
    f"{module}.{name}": FUNCTIONS[name]
    for module, names in (("numpy", _NUMPY_UFUNCS), ("scipy.special", _SCIPY_UFUNCS))
    for name in names.split()
}


def number(t: State, value: Any) -> Symbol:
    """One number, as the functions of `math` and `cmath` take."""
    symbol = t.symbol(value)
    if type(value) is not Symbol and symbol.value.shape:
        raise Decline("it gives an array to a function that takes one number")
    return symbol


def real_number(t: State, value: Any) -> Expr:
    if (symbol := number(t, value)).types & COMPLEXES:
        raise Decline("it gives a complex number to a function that takes a real one")
    return symbol.value


def _math(name: str, types: Types, raises: bool, t: State, *args: Any, **kwargs: Any) -> Symbol:
    keywords = {key: real_number(t, value) for key, value in kwargs.items()}
    value = FUNCTIONS[name](*[real_number(t, arg) for arg in args], **keywords)
    if raises:
        t.raises_unless_finite(value)
    return Symbol(value + 0.0 if types is INT else value, types)


def _cmath(name: str, t: State, *args: Any) -> Symbol:
    value = FUNCTIONS[name](*(as_complex(t.graph, number(t, arg).value) for arg in args))
    t.raises_unless_finite(value)
    return Symbol(value, COMPLEX)


for _names, _types, _raises in [
    (_MATH_THAT_RAISES, FLOAT, True),
    (_MATH_THAT_NEVER_RAISES, FLOAT, False),
    ("ceil floor trunc", INT, True),
    ("isclose isfinite isinf isnan isnormal issubnormal signbit", BOOL, False),
]:
    STAND_INS |= {f"math.{name}": functools.partial(_math, name, _types, _raises) for name in _names.split()}
STAND_INS |= {f"cmath.{name}": functools.partial(_cmath, name) for name in _CMATH.split()}


@stands_for("math", "log")
def _log(t: State, x: Any, base: Any = None) -> Symbol:
    logarithm = _math("log", FLOAT, True, t, x)
    return logarithm if base is None else arithmetic(t, "/", logarithm, _math("log", FLOAT, True, t, base))


@stands_for("math", "dist")
def _dist(t: State, p: Any, q: Any) -> Symbol:
    gaps = [real_number(t, a) - real_number(t, b) for a, b in zip(t.items(p), t.items(q), strict=True)]
    return Symbol(FUNCTIONS["hypot"](*gaps), FLOAT)


@stands_for("cmath", "phase")
def _phase(t: State, z: Any) -> Symbol:
    return Symbol(angle(number(t, z).value), FLOAT)


@stands_for("cmath", "polar")
def _polar(t: State, z: Any) -> tuple[Symbol, Symbol]:
    return Symbol(abs(number(t, z).value), FLOAT), _phase(t, z)


@stands_for("cmath", "rect")
def _rect(t: State, size: Any, phase: Any) -> Symbol:
    t.raises_unless_finite(turn := real_number(t, phase))
    return Symbol(polar(real_number(t, size), turn), COMPLEX)


def mapped(t: State, build: Callable[..., Expr], real: Callable[..., Any], *args: Any) -> Any:
    """An elementwise function of NumPy's, whose result has the type that `real` gives it."""
    symbols = [operand(t, arg) for arg in args]
    types = result_types(real, *[symbol.types for symbol in symbols])
    if types & COMPLEXES and not types <= COMPLEXES and real.__name__ not in ("exp", "conjugate", "square"):
        raise Decline(f"it gives `{real.__name__}` a number that is complex on only some branches")
    return t.number_or_array(Symbol(build(*[symbol.value for symbol in symbols]), types, *common_batch(symbols)))


def _bessel(t: State, name: str, order: Any, x: Any) -> Any:
    letter, n = _OF_WHOLE_ORDER[name], required(order, "the order of a Bessel function")
    # Recurrence upwards is stable for K and Y only.
    if np.ndim(n) or n not in range(21 if letter in "ky" else 2) or operand(t, x).types & COMPLEXES:
        raise Decline(f"it calls `{name}` with an order or an argument that has no compiled form")

    def build(z: Expr) -> Expr:
        lower, upper = FUNCTIONS[letter + "0"](z), FUNCTIONS[letter + "1"](z)
        for k in range(1, int(n)):
            lower, upper = upper, 2.0 * k / z * upper + (lower if letter == "k" else -lower)
        return (z == 0.0).where(FUNCTIONS[letter + "1"](z), upper) if n else lower

    return mapped(t, build, np.float64, x)


def call_ufunc(
    t: State, name: str, ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, **kwargs: Any
) -> Any:
    short = name.removeprefix("numpy.")
    if kwargs or len(args) != ufunc.nin or (out is None and where is not True):
        raise Decline(f"it gives `{name}` arguments other than its operands and `out`")
    if short in _UFUNC_OPERATORS:
        x, y = (operand(t, arg) for arg in args)
        # With one operand as NumPy's own number, the operator does what the ufunc does.
        x = Symbol(x.value, frozenset(np.dtype(kind).type for kind in x.types), x.axis, x.mask)
        result = t.number_or_array(arithmetic(t, _UFUNC_OPERATORS[short], x, y))
    elif short == "invert" and operand(t, args[0]).types <= BOOLEANS:
        result = mapped(t, FUNCTIONS["logical_not"], ufunc, *args)
    elif short == "reciprocal" and not operand(t, args[0]).types & (INTEGERS | BOOLEANS):
        result = mapped(t, FUNCTIONS["reciprocal"], ufunc, *args)
    elif name in _OF_WHOLE_ORDER:
        result = _bessel(t, name, *args)
    elif name in _UFUNCS:
        result = mapped(t, _UFUNCS[name], ufunc, *args)
    else:
        raise Decline(f"it calls `{name}`, which has no compiled form")
    if out is None:
        return result
    if not (is_array(out) and np.can_cast(as_array(t, result).dtype, as_array(t, out).dtype, "same_kind")):
        raise Decline(f"it gives `{name}` an `out` that does not fit")
    assign(t, as_array(t, out), result if where is True else t.call(np.where, where, result, out))
    return out
