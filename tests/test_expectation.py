"""Expectations under named distributions, against SciPy's."""

import math

import numpy as np
import pytest
from scipy import stats

import ulam
from calibration import pull

FAMILIES = {
    "normal(1e6, 1e-3)": stats.norm(1e6, 1e-3),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=math.e),
    "half_normal(2)": stats.halfnorm(scale=2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "half_cauchy(3)": stats.halfcauchy(scale=3),
    "laplace(1, 2)": stats.laplace(1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "uniform(1, 4)": stats.uniform(1, 3),
    "log_uniform(1, 400)": stats.loguniform(1, 400),
    "exponential(scale=1e-20)": stats.expon(scale=1e-20),
    "weibull(1.5, 2)": stats.weibull_min(1.5, scale=2),
    "pareto(2, 3)": stats.pareto(3, scale=2),
    "gamma(0.05, 2)": stats.gamma(0.05, scale=0.5),
    "gamma(400, 2)": stats.gamma(400, scale=0.5),
    "inverse_gamma(3, 2)": stats.invgamma(3, scale=2),
    "beta(2, 0.4)": stats.beta(2, 0.4),
    "beta(30, 500)": stats.beta(30, 500),
    "student_t(4, 1, 2)": stats.t(4, 1, 2),
}


@pytest.mark.parametrize("text", FAMILIES)
def test_each_family_has_its_quantiles(text):
    levels = np.array([1e-3, 0.3, 0.5, 0.8, 0.999])
    result = ulam.expectation("x < q", {"x": text}, params={"q": FAMILIES[text].ppf(levels)}, evals=1e6, seed=0)
    assert (pull(result, levels) < 4).all()
    assert (result.sdev < 1e-4).all()


def test_the_normal_quantile_is_exact():
    result = ulam.expectation("[x^2, x^4, exp(x)]", {"x": "normal(0, 1)"}, rtol=1e-6, seed=0)
    assert (pull(result, [1, 3, math.exp(0.5)]) < 4).all()


def test_later_variables_may_depend_on_earlier_ones():
    result = ulam.expectation(
        lambda s, y, k: y**2, {"s": "exponential(k)", "y": "normal(s, 1)"}, params={"k": 2}, seed=0
    )
    assert result.compiled
    assert pull(result, 1.5) < 4
    assert pull(ulam.expectation("x@x", ["normal(0, 1)", "normal(x[0], 2)"], seed=0), 6) < 4


def test_classic_importance_sampling_has_its_textbook_variance():
    options = {"proposal": {"x": "normal(9, 1)"}, "method": "plain", "evals": 1e6, "seed": 0}
    result, exact = ulam.expectation("x > 9", {"x": "normal(0, 1)"}, **options), stats.norm.sf(9)
    assert pull(result, exact) < 4
    assert result.sdev == pytest.approx(math.sqrt((math.exp(81) * stats.norm.sf(18) - exact**2) / 1e6), rel=0.05)


def test_a_narrow_proposal_is_pointed_out():
    result = ulam.expectation("x > 3", {"x": "normal(0, 1)"}, proposal={"x": "uniform(3, 12)"}, seed=0)
    assert pull(result, stats.norm.sf(3)) < 4
    assert "misses part of its range" in result.warnings[0]


@pytest.mark.parametrize(
    ("distributions", "error", "words"),
    [
        ({"x": "normall(0, 1)"}, ulam.InputError, "Did you mean 'normal'"),
        ({"x": "normal(0, -1)"}, ulam.InputError, "must be positive"),
        ({"x": "normal(0, 1, lower=0)"}, ulam.InputError, "put any cut"),
        ({"x": "normal([0, 1], 1)"}, ulam.InputError, "one number"),
        ({"x": "poisson(3)"}, ulam.InputError, "These can"),
        ({"x": (0, 1)}, ulam.InputError, "as text"),
        ("normal(0, 1)", ulam.InputError, "Give distributions"),
        ({"s": "normal(0, 1)", "x": "normal(0, s)"}, ulam.NumericalError, "draw of x is not a number at s = -"),
    ],
)
def test_bad_input(distributions, error, words):
    with pytest.raises(error, match=words):
        ulam.expectation("x", distributions)
