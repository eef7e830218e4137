import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ulam
from chains import assert_moments, errors, quietly
from ulam.models import multivariate_normal, truncated_normal

PRIOR = {"mean": 0, "mean_sd": 2, "df": 2, "scale": 2}


def by_quadrature(x, lower, upper):
    """The posterior mean and sd of the mean, and then of the sd, under PRIOR."""
    mean, sd = np.meshgrid(np.linspace(-9, 9, 700), np.exp(np.linspace(-2, 5, 700)))
    at_a_point = stats.truncnorm.logpdf(x.mean(), (lower - mean) / sd, (upper - mean) / sd, mean, sd)
    prior = stats.norm.logpdf(mean, 0, 2) + stats.invgamma.logpdf(sd**2, 1) + 2 * np.log(sd)
    logs = prior + len(x) * (at_a_point - x.var() / (2 * sd**2))
    weights = np.exp(logs - logs.max())
    centres = [np.average(values, weights=weights) for values in (mean, sd)]
    return [(c, np.average((v - c) ** 2, weights=weights) ** 0.5) for c, v in zip(centres, (mean, sd), strict=True)]


def quantiles(lower, upper, count):
    return stats.truncnorm.ppf((np.arange(count) + 0.5) / count, lower, upper)


def test_half_a_normal_has_the_published_width():
    post = ulam.sample(truncated_normal(quantiles(0, np.inf, 200), lower=0, prior=PRIOR), seed=1)
    assert post.reliable and post.compiled and post.method == "gibbs" and set(post.draws) == {"mean", "sd"}
    assert_moments(post.draws["mean"], -0.231, 0.488)
    assert_moments(post.draws["sd"], 1.080, 0.174)


@pytest.mark.parametrize(("lower", "upper", "count"), [(6, np.inf, 300), (-np.inf, -2, 50), (-1, 2, 400), (-4, 9, 10)])
def test_one_dimension_agrees_with_quadrature(lower, upper, count):
    x = quantiles(lower, upper, count)
    post = ulam.sample(truncated_normal(x, lower=lower, upper=upper, prior=PRIOR), draws=4000, seed=2)
    for name, moments in zip(("mean", "sd"), by_quadrature(x, lower, upper), strict=True):
        assert_moments(post.draws[name], *moments)


@pytest.mark.parametrize(("lower", "scheme"), [([None, 1.0], 1), ([0.0, 0.5], 1), ([-3.0, -2.5], 0)])
def test_two_dimensions_agree_with_weighted_draws_from_the_prior(lower, scheme):
    rng, limits = np.random.default_rng(3), np.array([-30 if limit is None else limit for limit in lower])
    x = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 400)
    x = x[(x > limits).all(axis=1)][:12]
    prior = {"mean": 0, "mean_sd": 0.3, "df": 40, "scale": 37 * np.array([[1, 0.6], [0.6, 1]])}
    mean, cov = rng.normal(0, 0.3, (40_000, 2)), stats.invwishart(40, prior["scale"]).rvs(40_000, rng)
    sd, residuals = np.sqrt(np.diagonal(cov, 0, 1, 2)), x - mean[:, None]
    (a, b), rho = ((limits - mean) / sd).T, cov[:, 0, 1] / sd.prod(axis=1)
    nodes, node_weights = np.polynomial.legendre.leggauss(60)
    z = b + 6 * (nodes[:, None] + 1)
    mass = 6 * node_weights @ (stats.norm.pdf(z) * stats.norm.sf((a - rho * z) / np.sqrt(1 - rho**2)))
    logs = -0.5 * np.einsum("nri,nij,nrj->n", residuals, np.linalg.inv(cov), residuals)
    logs -= len(x) * (np.log(mass) + 0.5 * np.linalg.slogdet(cov)[1])
    weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    values = np.column_stack([mean, sd, cov.reshape(-1, 4)])
    truth = weights @ values
    summary = (post := ulam.sample(truncated_normal(x, lower=lower, prior=prior), seed=3)).summary()
    error = np.sqrt(weights**2 @ (values - truth) ** 2 + summary["mcse"].to_numpy() ** 2)
    assert (np.abs(summary["mean"].to_numpy() - truth) < 4.5 * error).all()
    assert scheme == 0 or post.chain_stats["tilted"].all()


def test_the_default_prior_covers_the_truth_when_little_mass_is_left():
    cov = [[1, 0.5], [0.5, 1]]
    x = ulam.sample(multivariate_normal([0, 0], cov, lower=[2.5, 2]), chains=1, draws=600, seed=4).draws["x"][0]
    post = ulam.sample(truncated_normal(x, lower=[2.5, 2]), seed=4)
    for name, truth in (("mean", 0), ("cov", cov)):
        assert (np.abs(post.draws[name].mean((0, 1)) - truth) < 3.5 * post.draws[name].std((0, 1))).all()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-100, 100), st.floats(-1e6, 1e6))
def test_the_answer_follows_the_units_of_the_data(exponent, shift):
    x, unit = quantiles(-1, np.inf, 100), 10.0**exponent
    plain = ulam.sample(truncated_normal(x, lower=-1), seed=5).means["sd"]
    moved = ulam.sample(truncated_normal((x + shift) * unit, lower=(shift - 1) * unit), seed=6)
    assert errors(moved.draws["sd"] / unit, plain.mean) < 6


def test_limits_by_column_name_plots_threads_and_pickles():
    table = pl.DataFrame(np.abs(np.random.default_rng(0).normal(size=(80, 3))), schema=["a", "b", "flux"])
    model = truncated_normal(table, lower={"flux": 0})
    one, two = (quietly(ulam.sample, model, draws=100, seed=1, threads=n, init={"mean": 1}) for n in (1, 2))
    assert np.array_equal(one.draws["cov"], two.draws["cov"]) and one.draws["cov"].shape == (4, 100, 3, 3)
    # Only the column that was cut has a mean that may lie far below its data.
    assert one.draws["mean"].std((0, 1)).argmax() == 2
    assert "flux" in pickle.loads(pickle.dumps(one)).plot().to_json()
    assert "density" in ulam.sample(truncated_normal(table["flux"], lower=0), seed=1).plot().to_json()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, -0.5, 3], {"lower": 0}, r"x must not be below the lower limit of 0, but is -0.5 in row 2"),
        ({"a": [1, 2, 3], "b": [1, 7, 2]}, {"upper": [None, 5]}, r"b must not be above .* 7 in row 1"),
        ([1, None, 2], {}, "missing in row 1"),
        ([1, "n.d.", 2], {}, "'n.d.' in row 1"),
        ([1.0], {}, "1 row"),
        (np.ones((2, 50)), {}, "2 rows and 50 columns"),
        ([2, 2, 2], {}, "same value in every row"),
        ([1, 2], {"lower": 3, "upper": 0}, "lower must be below upper"),
        ([1, 2], {"lower": np.nan}, "lower must be a number"),
        ([1, 2], {"lower": [0, 0]}, "one number or 1"),
        ({"flux": [1, 2]}, {"lower": {"flx": 0}}, "Did you mean 'flux'"),
        ([1, 2], {"prior": {"mean_sd": 0}}, "mean_sd must be positive"),
        ([1, 2], {"prior": {"df": 0}}, "improper"),
        ([1, 2], {"prior": {"scale": -1}}, "scale must be positive"),
        ([1, 2], {"prior": {"means": 0}}, "Did you mean 'mean'"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(ulam.InputError, match=message):
        truncated_normal(x, **options)


def test_a_known_normal_has_its_moments_with_and_without_a_box():
    mean, cov = np.array([1.0, -2, 30]), np.array([[1, 0.99, 0], [0.99, 1, 0], [0, 0, 4]])
    free = ulam.sample(multivariate_normal(mean, cov), seed=1).draws["x"]
    assert_moments(free, mean, np.sqrt(np.diag(cov)))
    assert_moments(free[..., 0] - free[..., 1], 3, np.sqrt(0.02))
    cut = ulam.sample(multivariate_normal(mean, cov, lower=[None, 36, 230], upper=[None, None, 232]), seed=1).draws["x"]
    tail, variance = 38.02627946658, 6.896597534663e-4
    sd = np.sqrt([0.99**2 * variance + 1 - 0.99**2, variance, 4 * 9.994004994826e-5])
    assert_moments(cut, mean + np.array([0.99 * tail, tail, 2 * 100.009998001]), sd)
    with pytest.raises(ulam.InputError, match="positive definite"):
        multivariate_normal([0, 0], [[1, 2], [2, 1]])
