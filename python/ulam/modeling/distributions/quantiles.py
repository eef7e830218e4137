"""Turns a uniform number into a draw, inside the graph."""

import math
from collections.abc import Callable
from typing import Any

from ulam.errors import InputError
from ulam.language.symbolic import Expr
from ulam.modeling.distributions.base import Distribution
from ulam.modeling.distributions.continuous import LOG_SQRT_2_PI, Cauchy, StudentT, log_beta


def _logit(u: Expr) -> Expr:
    return u.apply("log") - (-u).apply("log1p")


def _exponential(u: Expr) -> Expr:
    return -(-u).apply("log1p")


def _normal_below_median(p: Expr) -> Expr:
    """A start that is good to 3e-3 (Abramowitz and Stegun 26.2.22), and two of Halley's steps."""
    t = (-2.0 * p.apply("log")).apply("sqrt")
    z = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t
    for _ in range(2):
        step = (0.5 * (-math.sqrt(0.5) * z).apply("erfc") - p) * (0.5 * z * z + LOG_SQRT_2_PI).apply("exp")
        z = z - step / (1.0 + 0.5 * z * step)
    return z


def _normal(u: Expr) -> Expr:
    return _normal_below_median(u.apply("minimum", 1.0 - u)).apply("copysign", u - 0.5)


def _cauchy(u: Expr) -> Expr:
    return (1.0 / (math.pi * u.apply("minimum", 1.0 - u)).apply("tan")).apply("copysign", u - 0.5)


_QUANTILES: dict[str, Callable[..., Any]] = {
    "normal": lambda u, mean, sd: mean + sd * _normal(u),
    "lognormal": lambda u, mu, sd: (mu + sd * _normal(u)).apply("exp"),
    "half_normal": lambda u, sd: sd * abs(_normal_below_median(0.5 * (1.0 - u))),
    "cauchy": lambda u, location, scale: location + scale * _cauchy(u),
    "half_cauchy": lambda u, scale: scale * (0.5 * math.pi * u).apply("tan"),
    "laplace": lambda u, location, scale: (
        location + scale * (u < 0.5).where((2 * u).apply("log"), _exponential(2 * u - 1))
    ),
    "logistic": lambda u, location, scale: location + scale * _logit(u),
    "gumbel": lambda u, location, scale: location - scale * (-u.apply("log")).apply("log"),
    "uniform": lambda u, low, high: low + (high - low) * u,
    "log_uniform": lambda u, low, high: low * (high / low) ** u,
    "exponential": lambda u, rate: _exponential(u) / rate,
    "weibull": lambda u, shape, scale: scale * _exponential(u) ** (1.0 / shape),
    "pareto": lambda u, minimum, shape: minimum * (_exponential(u) / shape).apply("exp"),
}


def _logistic_cover(u: Expr, mode: Expr, scale: Expr) -> tuple[Expr, Expr]:
    """A logistic draw, and minus its log density."""
    return mode + scale * _logit(u), (scale / (u * (1.0 - u))).apply("log")


def _standard_gamma(u: Expr, shape: Expr) -> tuple[Expr, Expr]:
    """It is drawn and weighed as its logarithm, whose left tail has a slope of `shape`."""
    log_x, log_weight = _logistic_cover(
        u, shape.apply("log"), (1.0 / shape).apply("maximum", 0.6 / shape.apply("sqrt"))
    )
    log_x = log_x.apply("minimum", 700.0)
    x = log_x.apply("exp")
    return x.apply("maximum", 1e-300), log_weight + shape * log_x - x - shape.apply("lgamma")


def _gamma(u: Expr, shape: Expr, rate: Expr) -> tuple[Expr, Expr]:
    x, log_weight = _standard_gamma(u, shape)
    return x / rate, log_weight


def _inverse_gamma(u: Expr, shape: Expr, scale: Expr) -> tuple[Expr, Expr]:
    x, log_weight = _standard_gamma(u, shape)
    return scale / x, log_weight


def _beta(u: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    scale = (1.0 / a.apply("minimum", b)).apply("maximum", 0.6 * (1.0 / a + 1.0 / b).apply("sqrt"))
    logit, log_weight = _logistic_cover(u, (a / b).apply("log"), scale)
    x = logit.apply("expit").apply("maximum", 1e-300).apply("minimum", 1 - 2**-53)
    return x, log_weight - a * (-logit).apply("softplus") - b * logit.apply("softplus") - log_beta(a, b)


def _student_t(u: Expr, df: Expr, location: Expr, scale: Expr) -> tuple[Expr, Expr]:
    x = location + scale * _cauchy(u)
    return x, StudentT(df, location, scale).log_density(x) - Cauchy(location, scale).log_density(x)


# These have no quantile in closed form, so a wider distribution is drawn, with a weight.
_WEIGHTED: dict[str, Callable[..., tuple[Expr, Expr]]] = {
    "gamma": _gamma,
    "inverse_gamma": _inverse_gamma,
    "beta": _beta,
    "student_t": _student_t,
}


def from_uniform(distribution: Distribution, u: Expr) -> tuple[Expr, Expr | float]:
    """A draw, and the logarithm of the weight with which it follows the distribution."""
    if distribution.name in _QUANTILES:
        return _QUANTILES[distribution.name](u, *distribution.arguments), 0.0
    if distribution.name in _WEIGHTED:
        return _WEIGHTED[distribution.name](u, *distribution.arguments)
    raise InputError(f"{distribution.name} cannot be used here. These can: {', '.join(sorted(_QUANTILES | _WEIGHTED))}")
