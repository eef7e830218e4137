"""Stand-ins for the densities of `scipy.stats` that people put in integrands, where each call costs tens of µs."""

import math
import sys
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import binary
from ulam.tracing.arrays import as_array, common_batch, converted, operand
from ulam.tracing.known import required
from ulam.tracing.library import Native, is_library_code
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State, instance_variables
from ulam.tracing.values import FLOAT64, Symbol

_xlogy, _xlog1py, _lgamma, _betaln = (FUNCTIONS[name] for name in ("xlogy", "xlog1py", "lgamma", "betaln"))
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


def _zero_where(outside: Expr, log_density: Expr) -> Expr:
    return outside.where(-math.inf, log_density)


def _gamma(z: Expr, a: Expr) -> Expr:
    return _zero_where(z < 0, _xlogy(a - 1.0, z) - z - _lgamma(a))


def _beta(z: Expr, a: Expr, b: Expr) -> Expr:
    return _zero_where((z < 0) + (z > 1), _xlogy(a - 1.0, z) + _xlog1py(b - 1.0, -z) - _betaln(a, b))


def _lognorm(z: Expr, s: Expr) -> Expr:
    return _zero_where(z <= 0, -0.5 * (z.apply("log") / s) ** 2 - (s * z).apply("log") - _LOG_ROOT_TAU)


def _student(z: Expr, df: Expr) -> Expr:
    return -0.5 * ((df + 1.0) * (z * z / df).apply("log1p") + df.apply("log")) - _betaln(df.promote(0.5), 0.5 * df)


def _poisson(k: Expr, mu: Expr) -> Expr:
    value = _zero_where((k < 0) + (k.apply("floor") < k), _xlogy(k, mu) - mu - _lgamma(k + 1.0))
    return (mu >= 0).where(value, math.nan)


def _binom(k: Expr, n: Expr, p: Expr) -> Expr:
    value = _xlogy(k, p) + _xlog1py(n - k, -p) - (n + 1.0).apply("log") - _betaln(k + 1.0, n - k + 1.0)
    value = _zero_where((k < 0) + (k > n) + (k.apply("floor") < k), value)
    return ((p >= 0) * (p <= 1) * (n >= 0) * (n.apply("floor") == n)).where(value, math.nan)


# The names of the shape parameters, and the log density at location 0 and scale 1. NaN passes through.
_LOG_DENSITIES: dict[str, tuple[str, Callable[..., Expr]]] = {
    "norm": ("", lambda z: -0.5 * (z * z) - _LOG_ROOT_TAU),
    "expon": ("", lambda z: _zero_where(z < 0, -z)),
    "uniform": ("", lambda z: _zero_where((z < 0) + (z > 1), z * 0.0)),
    "cauchy": ("", lambda z: -(z * z).apply("log1p") - math.log(math.pi)),
    "gamma": ("a", _gamma),
    "chi2": ("df", lambda z, df: _gamma(0.5 * z, 0.5 * df) - math.log(2)),
    "beta": ("a b", _beta),
    "lognorm": ("s", _lognorm),
    "t": ("df", _student),
    "poisson": ("mu", _poisson),
    "binom": ("n p", _binom),
}
_DISCRETE = ("poisson", "binom")
_OTHER_METHODS: dict[tuple[str, str], Callable[[Expr], Expr]] = {
    ("norm", "cdf"): FUNCTIONS["ndtr"],
    ("norm", "sf"): lambda z: FUNCTIONS["ndtr"](-z),
    ("norm", "logcdf"): FUNCTIONS["log_ndtr"],
    ("norm", "logsf"): lambda z: FUNCTIONS["log_ndtr"](-z),
    ("expon", "cdf"): lambda z: -(-z.apply("maximum", 0.0)).apply("expm1"),
    ("uniform", "cdf"): lambda z: FUNCTIONS["clip"](z, 0.0, 1.0),
    ("cauchy", "cdf"): lambda z: z.promote(1.0).apply("atan2", -z) / math.pi,
}
_DENSITIES = ("pdf", "logpdf", "pmf", "logpmf")


class Frozen:
    """A distribution that the function gave its parameters."""

    def __init__(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.name, self.args, self.kwargs = name, args, kwargs

    def method(self, asked: str) -> Native:
        if asked not in _DENSITIES and (self.name, asked) not in _OTHER_METHODS:
            raise Decline(f"it calls `{self.name}.{asked}`, which has no compiled form")
        return Native(lambda t, x: _value(t, self.name, asked, x, *self.args, **self.kwargs))


def distribution_method(method: MethodType) -> Native | None:
    """For `norm.pdf` or `frozen.cdf`, and their like."""
    stats, owner, function = sys.modules.get("scipy.stats"), method.__self__, method.__func__
    if stats is None or type(function) is not FunctionType or not is_library_code(function):
        return None
    held, asked = instance_variables(owner) or {}, function.__name__
    if asked in _DENSITIES and owner is vars(stats)["multivariate_normal"]:
        return Native(_multivariate_normal, asked)
    if asked in _DENSITIES and type(owner).__name__ == "multivariate_normal_frozen":
        frozen: Any = owner
        return Native(lambda t, x: _multivariate_normal(t, asked, x, frozen.mean, frozen.cov))
    is_frozen = type(owner).__name__ in ("rv_continuous_frozen", "rv_discrete_frozen")
    for name in _LOG_DENSITIES:
        is_known = asked in _DENSITIES or (name, asked) in _OTHER_METHODS
        if is_known and type(held["dist"] if is_frozen else owner) is type(vars(stats)[name]):
            if is_frozen:
                return Frozen(name, held["args"], held["kwds"]).method(asked)
            return Native(_value, name, asked) if owner is vars(stats)[name] else None
    return None


def frozen_distribution(family: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Frozen | None:
    """For `norm(0, 1)` and its like."""
    stats = sys.modules.get("scipy.stats")
    for name in _LOG_DENSITIES if stats else ():
        if family is vars(stats)[name]:
            return Frozen(name, args, kwargs)
    return None


def _value(t: State, name: str, method: str, /, *args: Any, **kwargs: Any) -> Any:
    shape_names, log_density = _LOG_DENSITIES[name]
    names = ["k" if name in _DISCRETE else "x", *shape_names.split(), "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0} | dict(zip(names, args, strict=False), **kwargs)
    if given.keys() != set(names) or len(args) > len(names) or kwargs.keys() & names[: len(args)]:
        raise Decline(f"the arguments do not fit `{name}.{method}`")
    symbols = [converted(t, operand(t, given[key]), float) for key in names]
    point, *shapes, centre, width = (symbol.value for symbol in symbols)
    z = (point - centre) / width
    if method in _DENSITIES:
        value = log_density(z, *shapes)
        value = value - width.apply("log") if method.startswith("log") else value.apply("exp") / width
    else:
        value = _OTHER_METHODS[name, method](z)
    for parameter in [] if name in _DISCRETE else [width, *shapes]:
        value = (parameter > 0).where(value, math.nan)
    return t.number_or_array(Symbol(value, FLOAT64, *common_batch(symbols)))


def _multivariate_normal(t: State, method: str, x: Any, mean: Any = None, cov: Any = 1.0) -> Any:
    point, spread = as_array(t, x), np.asarray(required(cov, "the covariance of a normal density"), float)
    size = math.isqrt(spread.size) if mean is None else math.prod(as_array(t, mean).shape)
    matrix = spread if spread.ndim == 2 else np.eye(size) * spread
    scales, axes = np.linalg.eigh(matrix)
    # SciPy reads the axes of x in other ways for one dimension, and has its own rule for singular matrices.
    is_plain = size > 1 and point.lengths[-1:] == (size,) and len(point.shape) <= 2 and 1 not in point.lengths
    if not (is_plain and scales[0] > 1e-9 * scales[-1]):
        raise Decline("it uses `multivariate_normal` in one dimension, or with a nearly singular covariance")
    white = binary(t, "@", point if mean is None else binary(t, "-", point, mean), axes / np.sqrt(scales))
    distance = t.call(np.sum, binary(t, "*", white, white), -1)
    log_density = binary(t, "-", binary(t, "*", distance, -0.5), 0.5 * np.log(math.tau * scales).sum())
    return t.call(np.exp, log_density) if method == "pdf" else log_density
