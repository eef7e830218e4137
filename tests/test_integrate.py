"""Domains, budgets, verdicts and results of `ulam.integrate`."""

import math
import pickle

import gvar
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ulam
from calibration import pull
from integrals import COURSE_GAUSSIAN, cube
from ulam.uncertain import with_error

inf = math.inf
UNIT = {"x": (0, 1)}
METHODS = ["auto", "plain", "sobol", "vegas", "vegas+"]


@pytest.mark.parametrize(
    ("formula", "limits", "exact"),
    [
        ("x", {"x": (1, 0)}, -0.5),
        ("x", [(1, 0)], -0.5),
        ("x^2", (0, 3), 9),
        ("exp(-x)", {"x": (0, inf)}, 1),
        ("exp(-x)", {"x": (inf, 1)}, -1 / math.e),
        ("exp(x)", {"x": (-inf, 2)}, math.e**2),
        ("exp(x)", {"x": (0, "-inf")}, -1),
        ("1/(1 + x^2)", {"x": (inf, -inf)}, -math.pi),
        ("exp(-(x - 300)^2)", {"x": (-inf, inf)}, math.pi**0.5),
        ("exp(-x/1e9)", {"x": (0, inf)}, 1e9),
        ("exp(-x/1e-7)", {"x": (0, inf)}, 1e-7),
        ("x - 1e9", {"x": (1e9, 1e9 + 1)}, 0.5),
        ("sin(x*y)", {"x": (0, 1), "y": (0, "x")}, 0.119905871000282),
        ("1", {"x": (-1, 1), "y": ("-sqrt(1 - x^2)", "sqrt(1 - x^2)")}, math.pi),
        ("exp(-y)", {"x": (0, inf), "y": ("x", inf)}, 1),
        ("1", {"x": (0, 1), "y": ("x", 0.25)}, -0.25),
        ("1", {"x": (0, 2), "y": (0, lambda x: x**2)}, 8 / 3),
        ("1", [(0, 1), (0, "x[0]"), (0, "x[-1]"), (0, lambda x: x[2])], 1 / 24),
        ("sin(θ)", {"θ": (0, "π")}, 2),
        ("exp(-sum(x))", [(0, inf)] * 20, 1),
        ("exp(-x@x/2)/sqrt(2*pi)^40", [(-inf, inf)] * 40, 1),
        ("prod(0.8 + 0.4*x)", cube(200), 1),
        ("mean(x)", cube(1000), 0.5),
    ],
)
def test_domains(formula, limits, exact):
    result = ulam.integrate(formula, limits, seed=0)
    assert pull(result, exact) < 4
    assert result.sdev <= 1e-3 * abs(result.mean)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    boxes=st.lists(
        st.tuples(st.floats(-5, 5), st.floats(0.01, 3), st.booleans(), st.floats(0.1, 2)), min_size=1, max_size=4
    ),
    method=st.sampled_from(METHODS),
    evals=st.integers(5000, 40_000),
)
def test_products_over_any_box(boxes, method, evals):
    limits = [(start, start + width)[:: -1 if flipped else 1] for start, width, flipped, _ in boxes]
    rates = [rate for *_, rate in boxes]
    exact = math.prod((math.exp(c * b) - math.exp(c * a)) / c for (a, b), c in zip(limits, rates, strict=True))
    result = ulam.integrate("exp(c@x)", limits, params={"c": rates}, method=method, evals=evals, seed=0)
    assert pull(result, exact) < 5
    assert 0.94 * evals <= result.evals <= evals


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")
def test_any_small_budget_is_kept(method):
    for evals in [4, 5, 17, 33, 127, 129, 513, 999, 1000, 1001, 2500]:
        for tolerance in [{}, {"rtol": 1e-9}]:
            result = ulam.integrate("1 + x", UNIT, evals=evals, method=method, seed=0, **tolerance)
            assert 0 < result.evals <= evals
            assert not result.reliable or pull(result, 1.5) < 5


def test_a_region_of_no_volume():
    result = ulam.integrate("1/x", {"x": (1, 1), "y": (0, inf)})
    assert (result.mean, result.sdev, result.evals, result.reliable, result.warnings) == (0, 0, 0, True, [])
    assert result.to_polars().is_empty()
    assert result.plot().to_dict()


def test_a_constant_is_exact():
    result = ulam.integrate("3", cube(5), seed=0)
    assert abs(result.mean - 3) <= result.sdev < 1e-13


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_keep_their_relative_error(scale, method):
    plain, scaled = (
        ulam.integrate("4*x[0]*x[1]*s", cube(2), params={"s": s}, method=method, evals=2e4, seed=0) for s in (1, scale)
    )
    assert (scaled.mean / scale, scaled.sdev / scale) == pytest.approx((plain.mean, plain.sdev), rel=1e-4)
    with pytest.raises(OverflowError, match=r"Use \.mean and \.sdev"):
        _ = scaled.value
    assert "e-200" in repr(scaled) or "e-201" in repr(scaled) or "e+199" in repr(scaled) or "e+200" in repr(scaled)


def test_tolerances():
    assert ulam.integrate("exp(x)", UNIT, rtol=1e-8, seed=0).sdev <= 1e-8 * (math.e - 1)
    assert ulam.integrate("x", {"x": (-1, 1)}, atol=1e-7, seed=0).sdev <= 1e-7
    assert ulam.integrate("exp(x)", UNIT, rtol=1e-2, evals=1e9, seed=0).evals < 1e5


@pytest.mark.parametrize(("formula", "dimension"), [("x[0]", 1), ("sign(sum(x))", 6)])
def test_a_zero_integral_ends_by_itself(formula, dimension):
    result = ulam.integrate(formula, [(-1, 1)] * dimension, seed=0)
    assert pull(result, 0) < 4
    assert result.warnings == []
    assert result.evals < (1e6 if dimension == 1 else 1e8)


@pytest.mark.parametrize(
    ("formula", "limits", "options", "words"),
    [
        ("0", UNIT, {"evals": 1e5}, "Nothing non-zero was seen"),
        ("1/x", UNIT, {}, "diverge"),
        ("1/x", UNIT, {"evals": 1e5, "method": "vegas+"}, "diverge"),
        ("1/x", UNIT, {"evals": 1e6, "method": "plain"}, "diverge"),
        ("1/(1 - x)^2", UNIT, {}, "diverge"),
        ("1/(1 + x)", {"x": (0, inf)}, {}, "diverge"),
        ("1", {"x": (0, inf)}, {}, "diverge"),
        ("1/(x@x)", [(-1, 1)] * 2, {"evals": 1e6}, "diverge"),
        ("x < 0.3", UNIT, {"rtol": 1e-12, "evals": 1e4}, "tolerance was not reached"),
        ("exp(-1e3*sum((x - 0.5)^2))", cube(4), {"method": "plain", "evals": 1e4}, "few points"),
    ],
)
def test_doubtful_results_say_why_and_warn_once(formula, limits, options, words):
    with pytest.warns(ulam.ReliabilityWarning, match=words) as caught:
        result = ulam.integrate(formula, limits, seed=0, **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert not result.reliable
    assert "NOT RELIABLE" in repr(result)


def test_an_integrand_that_drifts_is_caught():
    calls = []

    @ulam.batch
    def drifting(x):
        calls.append(x.size)
        return x + 1e-5 * sum(calls)

    with pytest.warns(ulam.ReliabilityWarning, match="iterations disagree"):
        ulam.integrate(drifting, UNIT, evals=1e5, method="vegas", seed=0)


@pytest.mark.parametrize(("formula", "below"), [("log(x - 0.1)", 0.1), ("inf if x < 0.01 else 1", 0.01)])
def test_values_that_are_not_finite_show_the_point(formula, below):
    with pytest.raises(ulam.NumericalError, match=r"is (nan|inf) at x = ") as caught:
        ulam.integrate(formula, UNIT, seed=0)
    assert 0 < caught.value.point["x"] < below
    assert repr(caught.value.point["x"]) in str(caught.value)


def test_a_limit_that_is_not_a_number_shows_the_point():
    with pytest.raises(ulam.NumericalError, match=r"limit of y is not a number at x = 0\."):
        ulam.integrate("1", {"x": (0, 1), "y": (0, "sqrt(x - 0.5)")})


@pytest.mark.parametrize(
    ("integrand", "limits", "options", "words"),
    [
        ("sin(x*yy)", {"x": (0, 1), "y": (0, 1)}, {}, r"(?s)Did you mean.*\^\^"),
        ("x", {}, {}, "from 1 to 1000 dimensions"),
        ("x", cube(1001), {}, "from 1 to 1000 dimensions"),
        ("x", "0:1", {}, "Give the limits as a dict"),
        ("x", {"x": (0, 1, 2)}, {}, "must be a pair"),
        ("x", {"x": 1}, {}, "must be a pair"),
        ("x", {"x": (0, math.nan)}, {}, "upper limit of x"),
        ("x", {"x": (None, 1)}, {}, "lower limit of x"),
        ("x", {"x": (0, 10**400)}, {}, "upper limit of x"),
        ("x", {"x": (-1e308, 1e308)}, {}, "too far apart"),
        ("x", {"x": (0, "y"), "y": (0, 1)}, {}, "only earlier variables"),
        ("x", {"x": (0, lambda y: y)}, {}, "earlier variables by name"),
        ("x", {1: (0, 1)}, {}, "name must be text"),
        ("x", UNIT, {"params": {"x": 1}}, "two variables or parameters"),
        ("a*x", UNIT, {"params": {"a": "2"}}, "not a real number"),
        ("x", UNIT, {"params": [1]}, "params must be a dict"),
        (3, UNIT, {}, "as text or as a function"),
        ("[]", UNIT, {}, "outputs"),
        ("x", UNIT, {"method": "vega"}, "Did you mean 'vegas'"),
        ("x", UNIT, {"evals": 0}, "evals must be from"),
        ("x", UNIT, {"evals": 1e30}, "evals must be from"),
        ("x", UNIT, {"evals": "many"}, "whole number"),
        ("x", UNIT, {"rtol": -1}, "not negative"),
        ("x", UNIT, {"rtol": 0}, "cannot be reached"),
        ("x", UNIT, {"seed": -1}, "seed must be"),
        ("x", UNIT, {"threads": 0}, "threads must be"),
        ("x", UNIT, {"progress": "yes"}, "progress must be"),
        ("x", UNIT, {"reuse": 1}, "earlier result"),
        ("sum(x*arange(1e5)[:, None]*arange(100))", UNIT, {}, "too large"),
        ("1e308 + 0*x", UNIT, {}, "too large to sum"),
    ],
)
def test_bad_input(integrand, limits, options, words):
    with pytest.raises(ulam.InputError, match=words):
        ulam.integrate(integrand, limits, **options)


def test_the_result():
    result = ulam.integrate(COURSE_GAUSSIAN.formula, COURSE_GAUSSIAN.limits, evals=1e5, method="vegas+", seed=3)
    assert isinstance(result.value, gvar.GVar)
    assert (result.value.mean, result.value.sdev) == pytest.approx((result.mean, result.sdev), rel=1e-14)
    assert (result.value - result.value).sdev == 0
    assert (result.seed, result.method, result.compiled) == (3, "vegas+", True)

    table = result.to_polars()
    last, counted = table.row(-1, named=True), table.filter(stage="estimate")
    assert table["evals"].sum() == result.evals
    assert (last["average"], last["average_sdev"], last["Q"]) == (result.mean, result.sdev, result.Q)
    assert counted["mean"].mean() == pytest.approx(result.mean, abs=0.01 * result.sdev)
    assert result.dof == len(counted) - 1
    assert with_error(result.mean, result.sdev) in result.summary()
    assert "hconcat" in result.plot().to_dict()
    assert len(result.plot("map").to_dict()["concat"]) == 4

    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result)
    assert copy.to_polars().equals(table)


def test_the_map_gathers_points_at_the_peak():
    edges = ulam.integrate("exp(-(x - 0.3)^2/2e-4)", UNIT, evals=1e5, seed=0).map[0]
    quartiles = np.interp([0.25, 0.5, 0.75], np.linspace(0, 1, edges.size), edges)
    assert quartiles == pytest.approx([0.3 - 0.00674, 0.3, 0.3 + 0.00674], abs=5e-4)


@pytest.mark.parametrize(
    ("mean", "sdev", "text"),
    [
        (1.23456, 0.0012, "1.2346(12)"),
        (-12.3, 4.56, "-12.3(4.6)"),
        (1234.5, 99.6, "1.23(10)e+03"),
        (1e-9, 2.5e-3, "0.0000(25)"),
        (6.02e23, 1.1e20, "6.0200(11)e+23"),
        (1.5e-300, 2e-303, "1.5000(20)e-300"),
    ],
)
def test_values_are_written_with_their_errors(mean, sdev, text):
    assert with_error(mean, sdev) == text
    assert gvar.gvar(text).mean == pytest.approx(mean, abs=0.06 * sdev)
