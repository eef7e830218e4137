"""The library functions that are traced through plain Python, and the densities, agree with the libraries."""

import copy
import dataclasses
import itertools
import operator
import types

import numpy as np
import pytest
from scipy import special, stats

from traced import check, evaluate, reason, some_points, traced

MATRIX = np.array([[0.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 3.0]])
MODULES = {module.__name__.split(".")[-1]: module for module in (copy, itertools, operator, types, special, stats)}


@dataclasses.dataclass(slots=True)
class Jet:
    energy: float
    pt: float = 1.0


class Tagged(Jet):
    def __init__(self, energy, pt):
        super().__init__(energy, pt)
        self.tag = 2
        if pt < 0:
            self.pt = -pt


def changes_in_place(x):
    square, items = np.outer(x, x), {"a": x[0], "b": [x[1], x[2]]}
    np.fill_diagonal(square, x[::-1])
    square[int(x[0] + 1), int(x[1]) - 2] += 5
    first, _ = np.split(square, [2], axis=1)
    first *= 2
    del items["a"], items["b"][0]
    kept, values = copy.deepcopy(x), list(x)
    x.sort()
    values.sort(key=abs)
    return square * x + kept * len(items) + items["b"][0] * np.array(values)


def leading_jet(x):
    jets = sorted([Jet(1, x[0]), Tagged(2, x[1]), Jet(3, x[2]), Jet(4, x[0])], key=lambda jet: jet.pt, reverse=True)
    return jets[0].energy + 10 * jets[1].energy + min(jets[1:3], key=lambda jet: abs(jet.pt)).pt


EXPRESSIONS = """
np.linalg.det(MATRIX + np.diag(x) * [0, 1, 1]) + np.linalg.det(np.outer([0, 1], x[:2])) + np.linalg.det([[x[0]]])
np.linalg.inv(MATRIX * x) + np.linalg.solve(MATRIX * x * 1j + 1, MATRIX) + np.linalg.solve(MATRIX * x[0], x)
np.linalg.solve(np.outer([x[0] > 0, 1], [1, 2]) * np.eye(2), x[1:])
np.linalg.cholesky(MATRIX + np.diag(x))
np.linalg.cholesky(np.array([[3, 1j * x[0]], [-1j * x[0], 4]]))
[x[np.argmax(x)], np.argmin(np.sqrt(x)), (x > 0).argmax(), np.median(x), np.median(x[1:]), np.nansum(np.log(x))]
np.median(MATRIX * np.sqrt(x), axis=1) + np.argmin(MATRIX * x, axis=0)
np.kron(np.outer(x, x[1:]), MATRIX[:2]) + np.kron(x[1:], [1, 2, 3])
np.r_[0, x, [1, x[0]]] + np.insert(np.append(x, [1, 2]), 1, x[2])
np.piecewise(x[0], [x[0] < 0, x[1] > 1], [np.sin, 2.0, lambda v: v * v])
np.polynomial.polynomial.polyval(x, [1, x[0], 3])
[special.eval_legendre(n, x) + special.eval_hermite(n, x) + special.eval_laguerre(n, x) for n in (0, 1, 7)]
special.eval_genlaguerre(4, 1.5, x[0]) + special.eval_legendre(0, x[1])
sum(filter(lambda v: v > 0, x)) + sum(itertools.accumulate(x, operator.mul)) + max(itertools.accumulate(x))
(int(40 * x[0]) & 7) + (int(40 * x[1]) >> 2) + MATRIX[int(x[0] * 2), int(x[1])]
max([(x[0], 1), (x[1], x[2])], key=lambda pair: pair[0])
dataclasses.replace(Jet(x[0], x[1]), pt=x[2]).energy * Tagged(1, x[1]).pt * types.SimpleNamespace(a=x[2]).a
[stats.gamma.pdf(x[0], x[1], scale=x[2]), stats.chi2(3).logpdf(x[0]), stats.beta.pdf(x[0], b=x[1], a=2)]
[stats.lognorm.pdf(x[0], x[1], 0.1, 2), stats.t.logpdf(x[0], 3 * x[1], x[2])]
[stats.norm.sf(x[0], 1, 2), stats.norm.logcdf(x[0]), stats.norm(1).logsf(x[0])]
stats.poisson.pmf([-1, 0, 2.5, 7], x[0]) + stats.poisson(3, loc=1).pmf(int(5 * x[1]))
stats.binom.logpmf([-1, 0, 2.5, 7, 10, 11], 10, x[0])
""".strip().splitlines()


@pytest.mark.parametrize("function", [changes_in_place, leading_jet, *EXPRESSIONS])
def test_it_agrees_with_the_library(function):
    check(eval(f"lambda x: {function}", globals() | MODULES) if isinstance(function, str) else function)


def test_a_bare_zero_stands_for_every_output():
    def f(x):
        if x[0] < 0:
            return 0
        if x[1] < 0:
            return 0.0
        return {"a": 1j * x[0], "b": x}

    points = some_points(3)
    values, inside = evaluate(*traced(f), points), (points[:, :2] >= 0).all(axis=1)
    np.testing.assert_array_equal(values["a"], 1j * points[:, 0] * inside)
    np.testing.assert_array_equal(values["b"], points * inside[:, None])


def test_the_slots_of_an_outer_object_cannot_be_set():
    jet = Jet(1.0)

    def f(x):
        jet.pt = x[0]

    assert reason(f) == "it sets the attribute `pt` of the Jet `jet`"
    assert jet.pt == 1.0


def test_an_empty_view_of_a_dict_is_not_taken_for_true():
    assert "it has an `if`" in reason(lambda x, **options: x[0] if options.keys() else x[1])
