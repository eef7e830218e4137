"""Stand-ins for the densities of `scipy.stats` that people put in integrands, where each call costs tens of µs."""

import math
import sys
from collections.abc import Callable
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

# The log density and the distribution function, at location 0 and scale 1. NaN passes through.
_STANDARD: dict[str, tuple[Callable[[Expr], Expr], Callable[[Expr], Expr]]] = {
    "norm": (lambda z: -0.5 * (z * z) - 0.5 * math.log(math.tau), FUNCTIONS["ndtr"]),
    "expon": (lambda z: (z < 0).where(-math.inf, -z), lambda z: -(-z.apply("maximum", 0.0)).apply("expm1")),
    "uniform": (lambda z: ((z < 0) + (z > 1)).where(-math.inf, z * 0.0), lambda z: FUNCTIONS["clip"](z, 0.0, 1.0)),
    "cauchy": (
        lambda z: -(z * z).apply("log1p") - math.log(math.pi),
        lambda z: z.promote(1.0).apply("atan2", -z) / math.pi,
    ),
}


def distribution_method(method: MethodType) -> Native | None:
    """For `norm.pdf` or `frozen.cdf`, and their like."""
    stats, owner, function = sys.modules.get("scipy.stats"), method.__self__, method.__func__
    if stats is None or type(function) is not FunctionType or not is_library_code(function):
        return None
    if function.__name__ not in ("pdf", "logpdf", "cdf"):
        return None
    held = instance_variables(owner) or {}
    if function.__name__ != "cdf" and owner is vars(stats)["multivariate_normal"]:
        return Native(_multivariate_normal, function.__name__)
    if function.__name__ != "cdf" and type(owner).__name__ == "multivariate_normal_frozen":
        frozen: Any = owner
        return Native(lambda t, x: _multivariate_normal(t, function.__name__, x, frozen.mean, frozen.cov))
    is_frozen = type(owner).__name__ == "rv_continuous_frozen"
    for name in _STANDARD:
        if type(held["dist"] if is_frozen else owner) is type(vars(stats)[name]):
            if is_frozen:
                return Native(
                    lambda t, x, name=name: _value(t, name, function.__name__, x, *held["args"], **held["kwds"])
                )
            return Native(_value, name, function.__name__) if owner is vars(stats)[name] else None
    return None


def _value(t: State, name: str, method: str, x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    symbols = [converted(t, operand(t, value), float) for value in (x, loc, scale)]
    point, centre, width = (symbol.value for symbol in symbols)
    log_density, cdf = _STANDARD[name]
    z = (point - centre) / width
    if method == "cdf":
        value = cdf(z)
    else:
        value = log_density(z).apply("exp") / width if method == "pdf" else log_density(z) - width.apply("log")
    return t.number_or_array(Symbol((width > 0).where(value, math.nan), FLOAT64, *common_batch(symbols)))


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
