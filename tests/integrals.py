"""Integrals with known answers, for the tests and the benchmarks."""

import itertools
import math
from dataclasses import dataclass, field

import mpmath as mp
import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    formula: str
    limits: list
    exact: float
    params: dict = field(default_factory=dict)
    hard: bool = False


def cube(dimension):
    return [(0, 1)] * dimension


def camel(dimension, hard=False):
    formula = f"(exp(-25*sum((x-1/3)^2)) + exp(-25*sum((x-2/3)^2))) / 2 / (0.2*sqrt(pi))^{dimension}"
    exact = ((math.erf(5 / 3) + math.erf(10 / 3)) / 2) ** dimension
    return Case(f"camel {dimension}", formula, cube(dimension), exact, hard=hard)


def corner_peak(c):
    with mp.workdps(60):
        corners = itertools.product([0, 1], repeat=len(c))
        total = mp.fsum((-1) ** sum(v) / (1 + mp.fdot(map(mp.mpf, c), v)) for v in corners)
        return float(total / mp.factorial(len(c)) / mp.fprod(c))


def genz(dimension, draw=0):
    """Genz's six families, with their parameters drawn at random."""
    rng, erf = np.random.default_rng([dimension, draw]), np.vectorize(math.erf)

    def case(name, difficulty, formula, exact):
        w, c = rng.random((2, dimension))
        c *= difficulty / c.sum()
        return Case(f"Genz {name} {dimension}", formula, cube(dimension), float(exact(c, w)), {"c": c, "w": w})

    return [
        case("oscillatory", 6, "cos(2*pi*w[0] + c@x)",
             lambda c, w: np.cos(2 * np.pi * w[0] + c.sum() / 2) * np.prod(2 * np.sin(c / 2) / c)),
        case("product peak", 18, "1/prod(c^-2 + (x-w)^2)",
             lambda c, w: np.prod(c * (np.arctan(c * (1 - w)) + np.arctan(c * w)))),
        case("corner peak", 2.2, f"(1 + c@x)^-{dimension + 1}", lambda c, w: corner_peak(c)),
        case("Gaussian", 15.2, "exp(-sum((c*(x-w))^2))",
             lambda c, w: np.prod(np.sqrt(np.pi) / (2 * c) * (erf(c * (1 - w)) + erf(c * w)))),
        case("continuous", 16.1, "exp(-sum(c*abs(x-w)))",
             lambda c, w: np.prod((2 - np.exp(-c * w) - np.exp(-c * (1 - w))) / c)),
        case("discontinuous", 16.4, "exp(c@x) if x[0] <= w[0] and x[1] <= w[1] else 0",
             lambda c, w: np.prod(np.expm1(c * np.r_[w[:2], np.ones(dimension - 2)]) / c)),
    ]  # fmt: skip


COURSE_GAUSSIAN = Case("course Gaussian", "1013.2118364296088*exp(-100*sum((x-0.5)^2))", [(-1, 1), *cube(3)], 1.0)
TRIANGLE = Case("triangle", "sin(x[0]*x[1]) if x[1] <= x[0] else 0", cube(2), 0.119905871000282)

ORDINARY = [
    COURSE_GAUSSIAN,
    TRIANGLE,
    Case("quartic", "x[0]^4 - 3*x[0]^2 + 1", [(-1, 2)], 0.6),
    Case("Gaussian 8", "(100/pi)^4*exp(-100*sum((x-0.5)^2))", cube(8), math.erf(5) ** 8),
    *map(camel, [2, 4, 8]),
    Case("annulus", "0.2 < norm(x-0.5) < 0.45", cube(2), 0.1625 * math.pi),
    *(Case(f"polynomial {dimension}", "sum(x*(1-x))", cube(dimension), dimension / 6) for dimension in [18, 96]),
    *(case for dimension in [5, 8, 10] for case in genz(dimension)),
]

_CIRCLE = "{y}^3*exp(-250*abs(({x}-0.4)^2 + ({y}-0.6)^2 - 0.0625))"
HARD = [
    camel(16, hard=True),
    Case("diagonal peaks", "sum(exp(-50*norm(x-c)) for c in [0.23, 0.39, 0.74])", cube(8), 1.25465943106e-8, hard=True),
    Case("two far peaks", "sum(exp(-50*norm(x-c)) for c in [0.45, 0.7])", cube(5), 4.04253045372e-6, hard=True),
    Case("ridge", "(100/pi)^2*mean(exp(-100*(x@x - 2*c*sum(x) + 4*c^2)))", cube(4), 0.999941839457,
         {"c": np.linspace(0.25, 0.75, 1000)}, hard=True),
    Case("circles", f"{_CIRCLE.format(x='x[0]', y='x[1]')} + {_CIRCLE.format(x='(1-x[0])', y='(1-x[1])')}", cube(2),
         0.0136848, hard=True),
    Case("small ball", "norm(x-0.5) < 0.1", cube(4), math.pi**2 / 2 * 1e-4, hard=True),
    Case("spike", "exp(-((x[0]-0.5)/1e-4)^2)", cube(1), math.sqrt(math.pi) * 1e-4, hard=True),
    Case("singular", "-log(x[0])/sqrt(x[0])", cube(1), 4.0, hard=True),
]  # fmt: skip

_LINE = [(-math.inf, math.inf)]

# Kinds of trouble that the cases above lack. Each once broke an error bar.
AWKWARD = [
    Case("step near a cell's side", "exp(x[0])*(x[0] < 0.75013)", cube(1), math.expm1(0.75013)),
    Case("two singular ends", "1/sqrt(1 - x[0]^2)", [(-1, 1)], math.pi),
    Case("strong singularity", "x[0]^-0.9", cube(1), 10),
    Case("inner singularity", "abs(x[0] - 0.3)^-0.5", cube(1), 2 * (0.3**0.5 + 0.7**0.5)),
    Case("corner pole", "1/(1 - x[0]*x[1])", cube(2), math.pi**2 / 6),
    Case("pole on two axes of 8", "(1 + x[7])/(x[0] + x[1])", cube(8), 3 * math.log(2)),
    Case("Watson's integral", "1/(1 - prod(cos(x)))/pi^3", [(0, math.pi)] * 3, math.gamma(0.25) ** 4 / 4 / math.pi**3),
    Case("Bose", "sqrt(x[0])/(exp(x[0]) - 1)", [(0, math.inf)], float(mp.gamma(1.5) * mp.zeta(1.5))),
    Case("slow tail", "(1 + x[0])^-1.5", [(0, math.inf)], 2),
    Case("resonance", "1/((x[0] - 91)^2 + 1e-4)", [(0, 1000)], 100 * (math.atan(9100) + math.atan(90900))),
    Case("spike on a floor", "1 + 1e3*exp(-sum((x - 0.37)^2)/0.01^2)", cube(2), 1 + 0.1 * math.pi),
    Case("tilted Gaussian", "exp(-(x@x - 1.98*prod(x))/0.0398)", _LINE * 2, 2 * math.pi * 0.0199**0.5),
    Case("two small balls", "(norm(x - 0.3) < 0.1) + (norm(x - 0.7) < 0.1)", cube(4), math.pi**2 * 1e-4, hard=True),
]
