"""The known integrals as vegas takes them at its fastest: numba batch functions."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import vegas

from integrals import Case

jit = numba.njit(fastmath=True, inline="always")


@jit
def square(x: Any, centre: float) -> float:
    total = 0.0
    for value in x:
        total += (value - centre) ** 2
    return total


@jit
def dot(x: Any, c: Any) -> float:
    total = 0.0
    for d in range(x.size):
        total += c[d] * x[d]
    return total


@jit
def distance(x: Any, c: Any, w: Any, power: int) -> float:
    total = 0.0
    for d in range(x.size):
        total += abs(c[d] * (x[d] - w[d])) ** power
    return total


@jit
def circle(x: float, y: float) -> float:
    return y**3 * math.exp(-250 * abs((x - 0.4) ** 2 + (y - 0.6) ** 2 - 0.0625))


def product_peak(x: Any, c: Any, w: Any) -> float:
    product = 1.0
    for d in range(x.size):
        product *= 1 / (c[d] * c[d]) + (x[d] - w[d]) ** 2
    return 1 / product


def ridge(x: Any, c: Any, w: Any) -> float:
    total = 0.0
    for centre in c:
        total += math.exp(-100 * square(x, centre))
    return (100 / math.pi) ** 2 * total / c.size


def camel(x: Any, c: Any, w: Any) -> float:
    return (math.exp(-25 * square(x, 1 / 3)) + math.exp(-25 * square(x, 2 / 3))) / 2 * (25 / math.pi) ** (x.size / 2)


def diagonal_peaks(x: Any, c: Any, w: Any) -> float:
    total = 0.0
    for centre in (0.23, 0.39, 0.74):
        total += math.exp(-50 * math.sqrt(square(x, centre)))
    return total


# By the case's name without its dimension.
POINT_FUNCTIONS: dict[str, Callable[..., float]] = {
    "course Gaussian": lambda x, c, w: 1013.2118364296088 * math.exp(-100 * square(x, 0.5)),
    "triangle": lambda x, c, w: math.sin(x[0] * x[1]) if x[1] <= x[0] else 0.0,
    "quartic": lambda x, c, w: x[0] ** 4 - 3 * x[0] ** 2 + 1,
    "Gaussian": lambda x, c, w: (100 / math.pi) ** 4 * math.exp(-100 * square(x, 0.5)),
    "wide Gaussian": lambda x, c, w: math.exp(-20 * square(x, 0.5)),
    "camel": camel,
    "annulus": lambda x, c, w: 1.0 * (0.04 < square(x, 0.5) < 0.2025),
    "polynomial": lambda x, c, w: x.size / 4 - square(x, 0.5),
    "Genz oscillatory": lambda x, c, w: math.cos(2 * math.pi * w[0] + dot(x, c)),
    "Genz product peak": product_peak,
    "Genz corner peak": lambda x, c, w: (1 + dot(x, c)) ** -(x.size + 1),
    "Genz Gaussian": lambda x, c, w: math.exp(-distance(x, c, w, 2)),
    "Genz continuous": lambda x, c, w: math.exp(-distance(x, c, w, 1)),
    "Genz discontinuous": lambda x, c, w: math.exp(dot(x, c)) if x[0] <= w[0] and x[1] <= w[1] else 0.0,
    "diagonal peaks": diagonal_peaks,
    "two far peaks": lambda x, c, w: math.exp(-50 * square(x, 0.45) ** 0.5) + math.exp(-50 * square(x, 0.7) ** 0.5),
    "ridge": ridge,
    "circles": lambda x, c, w: circle(x[0], x[1]) + circle(1 - x[0], 1 - x[1]),
    "small ball": lambda x, c, w: 1.0 * (square(x, 0.5) < 0.01),
    "spike": lambda x, c, w: math.exp(-(((x[0] - 0.5) / 1e-4) ** 2)),
    "singular": lambda x, c, w: -math.log(x[0]) / math.sqrt(x[0]),
}
_COMPILED: dict[str, Any] = {}


def numba_integrand(case: Case) -> Any:
    """Compiled already, so that no timing includes numba's own."""
    family = case.name.rstrip("0123456789 ")
    if family not in _COMPILED:
        at_point = jit(POINT_FUNCTIONS[family])

        @numba.njit(fastmath=True)
        def over_batch(x: Any, c: Any, w: Any) -> Any:
            values = np.empty(len(x))
            for row in range(len(x)):
                values[row] = at_point(x[row], c, w)
            return values

        _COMPILED[family] = over_batch
    function, (c, w) = _COMPILED[family], (case.params.get(name, np.zeros(1)) for name in "cw")
    integrand = vegas.lbatchintegrand(lambda x: function(x, c, w))
    vegas.Integrator(case.limits)(integrand, nitn=1)
    return integrand
