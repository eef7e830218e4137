"""The functions of `scipy.special` that are short expressions in the core's operations."""

import math
from collections.abc import Callable

from ulam.language.symbolic import Expr


def _gamma_sign(x: Expr) -> Expr:
    return ((x < 0) * (x.apply("floor") % 2.0)).where(-1.0, 1.0)


def _betaln(a: Expr, b: Expr) -> Expr:
    return a.apply("lgamma") + b.apply("lgamma") - (a + b).apply("lgamma")


def _rgamma(x: Expr) -> Expr:
    return ((x <= 0) * (x == x.apply("floor"))).where(0.0, 1.0 / x.apply("gamma"))


def _logit(p: Expr) -> Expr:
    # Near a half, the quotient is near 1 and its logarithm would lose digits.
    return (abs(p - 0.5) < 0.25).where(2.0 * (2.0 * p - 1.0).apply("atanh"), (p / (1.0 - p)).apply("log"))


def _zero_times(logarithm: str) -> Callable[[Expr, Expr], Expr]:
    return lambda x, y: ((x == 0) * (y == y)).where(0.0, x * y.apply(logarithm))


SPECIAL_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "beta": lambda a, b: _gamma_sign(a) * _gamma_sign(b) * _gamma_sign(a + b) * _betaln(a, b).apply("exp"),
    "betaln": _betaln,
    "rgamma": _rgamma,
    "log_expit": lambda x: -(-x).apply("softplus"),
    "logit": _logit,
    "ndtr": lambda x: 0.5 * (x * -math.sqrt(0.5)).apply("erfc"),
    "i0": lambda x: x.apply("i0e") * abs(x).apply("exp"),
    "i1": lambda x: x.apply("i1e") * abs(x).apply("exp"),
    "k0": lambda x: x.apply("k0e") * (-x).apply("exp"),
    "k1": lambda x: x.apply("k1e") * (-x).apply("exp"),
    "xlogy": _zero_times("log"),
    "xlog1py": _zero_times("log1p"),
}
