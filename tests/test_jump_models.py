"""The ready-made models in which k varies, against published results and exact sums."""

import itertools
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import ulam
from ulam.models import change_points, level_shifts, mixture

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the published data sets are not beside this checkout")


def read(name):
    return np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)


def assert_matches(post, exact):
    """Each probability is within 4.5 of its own Monte Carlo errors."""
    assert post.reliable, post.warnings
    for k, probability in zip(post.p_k, exact, strict=True):
        assert abs(post.p_k[k].mean - probability) < 4.5 * post.p_k[k].sdev < 0.06, (k, post.p_k, exact)


@needs_data
@pytest.mark.parametrize("are_priors_given", [True, False])
def test_coal_disasters_have_the_published_number_of_changes(are_priors_given):
    dates = read("coal_disasters")
    if are_priors_given:
        model = change_points(365.25 * (dates - 1851), window=(0, 40907), k_mean=3, k_max=6, rate_prior=(1, 200))
        published = [0.058, 0.251, 0.294, 0.236, 0.117, 0.044]  # Green 2003.
    else:
        model, published = change_points(dates), [0.057, 0.245, 0.290, 0.229, 0.116, 0.044, 0.014, 0.004]
    post = ulam.sample(model, seed=1)
    assert post.reliable
    assert [post.p_k[k].mean for k, _ in enumerate(published, 1)] == pytest.approx(published, abs=0.02)


@needs_data
def test_galaxies_have_the_published_number_of_components():
    post = ulam.sample(mixture(read("galaxy")), seed=1)
    published = [0, 0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040]  # Richardson and Green 1997, table 1.
    assert post.reliable
    assert [post.p_k[k].mean for k in range(2, 11)] == pytest.approx(published, abs=0.02)


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_level_shifts_match_a_sum_over_every_partition(method):
    y, sd = np.array([0.1, -0.4, 1.9, 2.3, 1.2, 3.5, 0.4]), 0.6
    evidence = np.zeros(len(y))
    for is_cut in itertools.product([0, 1], repeat=len(y) - 1):
        segment, k = np.cumsum([0, *is_cut]), sum(is_cut)
        covariance = sd**2 * np.eye(len(y)) + np.ptp(y) ** 2 * (segment[:, None] == segment)
        density = stats.multivariate_normal.pdf(y - (y.min() + y.max()) / 2, cov=covariance)
        evidence[k] += density / (k + 1) / math.comb(len(y) - 1, k)
    post = ulam.sample(level_shifts([0, 1, 5, 6, 7, 20, 21], y, sd=sd), method=method, seed=2)
    assert_matches(post, evidence / evidence.sum())


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_change_points_match_quadrature(method):
    times, shape, rate = np.array([0.05, 0.1, 0.12, 0.2, 0.22, 0.3, 0.33, 0.9]), 1.5, 0.2

    def segment(start, end):
        count, length = np.searchsorted(times, end) - np.searchsorted(times, start), np.maximum(end - start, 0)
        return length * rate**shape * special.poch(shape, np.maximum(count, 0)) / (rate + length) ** (shape + count)

    grid = (np.arange(1000) + 0.5) / 1000
    first, last = segment(0, grid), segment(grid, 1)
    evidence = np.array(
        [segment(0, 1), 6 * first @ last / 1e3, 120 * first @ segment(grid[:, None], grid) @ last / 1e6]
    )
    evidence *= stats.poisson.pmf(range(3), 1.2)
    model = change_points(times, window=(0, 1), k_mean=1.2, k_max=2, rate_prior=(shape, rate))
    assert_matches(ulam.sample(model, method=method, seed=3), evidence / evidence.sum())


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_a_mixture_matches_its_evidence_averaged_over_the_prior(method):
    y, rng, count = np.array([-1.0, -0.8, 0.9, 1.0]), np.random.default_rng(0), 500_000
    evidence = []
    for k in (1, 2, 3):
        sd = rng.gamma(2, 1 / rng.gamma(3, 1 / 10, (count, 1)), (count, k)) ** -0.5
        weight, mean = rng.dirichlet(np.ones(k), count), rng.normal(0, 1, (count, k))
        densities = [(weight / sd * np.exp(-0.5 * ((value - mean) / sd) ** 2)).sum(axis=1) for value in y]
        evidence.append(np.prod(densities, axis=0).mean())
    model = mixture(y, k_max=3, prior={"mean_sd": 1, "spread_shape": 3, "spread_rate": 10})
    assert_matches(ulam.sample(model, method=method, draws=2000, seed=4), np.divide(evidence, sum(evidence)))


def test_pure_noise_has_no_structure():
    rng = np.random.default_rng(5)
    assert ulam.sample(level_shifts(np.arange(500), rng.normal(size=500)), seed=5).p_k[0].mean > 0.8
    assert ulam.sample(change_points(rng.uniform(size=200)), seed=5).p_k[0].mean > 0.7
    assert ulam.sample(mixture(rng.normal(size=300)), draws=500, seed=5).p_k[1].mean > 0.8


@pytest.fixture(scope="module")
def steps():
    rng = np.random.default_rng(6)
    y = np.repeat([0.0, 2, -1, 8, -1], [300, 200, 250, 2, 248]) + 0.5 * rng.normal(size=1000)
    return ulam.sample(level_shifts(np.arange(1000) + 0.5, y), seed=6)


def test_shifts_and_a_short_pulse_are_found(steps):
    assert steps.reliable and steps.most_probable_k == 4
    found = steps.gvars()
    for name, truth in {"position": [300, 500, 750, 752], "level": [0, 2, -1, 8, -1], "sd": [0.5]}.items():
        assert all(abs(x.mean - true) < 4 * x.sdev for x, true in zip(np.ravel(found[name]), truth, strict=True))


def test_shifts_are_listed_over_all_k(steps):
    table = steps.components(0.5)
    assert (
        table["position"].to_list() == pytest.approx([300, 500, 750, 752], abs=1) and table["probability"].min() > 0.98
    )


def test_draws_are_padded_and_summaries_are_for_the_most_probable_k(steps):
    k, position, level = (steps.draws[name] for name in ("k", "position", "level"))
    assert (np.isfinite(position).sum(axis=2) == k).all() and (np.isfinite(level).sum(axis=2) == k + 1).all()
    assert steps.summary("position")["mean"].to_list() == pytest.approx(position[k == 4, :4].mean(axis=0), abs=0.01)
    assert steps.given(4).draws["level"].shape[2] == 5 and not np.isnan(steps.given(4).draws["level"]).any()
    assert sum(steps.p_k.values()).mean == pytest.approx(1)
    assert "p(k = 4)" in repr(steps) and "for k = 4" in repr(steps)
    with pytest.raises(ulam.InputError, match="0 draws have k = 0"):
        steps.given(0)


def test_results_survive_pickling_and_ignore_the_threads(steps):
    assert repr(pickle.loads(pickle.dumps(steps))) == repr(steps)
    assert repr(ulam.sample(steps.model, seed=6, threads=1)) == repr(steps)


def test_errors_of_probabilities_match_their_scatter():
    model = change_points(np.linspace(0, 1, 30) ** 1.5)
    runs = [ulam.sample(model, draws=500, seed=seed).p_k[1] for seed in range(40)]
    assert 0.65 < np.std([p.mean for p in runs], ddof=1) / np.mean([p.sdev for p in runs]) < 1.4


def test_a_run_that_is_too_short_says_that_k_has_not_mixed():
    y = stats.t.ppf(np.linspace(0.01, 0.99, 200), 3)
    with pytest.warns(ulam.ReliabilityWarning, match="do not mix across k"):
        ulam.sample(mixture(y), method=ulam.kernels.Jump(sweeps=1), draws=50, warmup=0, seed=1)


def test_the_default_limit_makes_room_for_many_shifts():
    y = np.tile([0.0, 3], 40).repeat(25) + np.random.default_rng(7).normal(0, 0.5, 2000)
    post = ulam.sample(level_shifts(np.arange(2000), y), draws=500, seed=7)
    assert 79 <= post.draws["k"].min() <= post.draws["k"].max() < max(post.p_k)


def test_every_chain_finds_one_stray_value_in_a_long_series():
    y = np.random.default_rng(11).normal(size=50_000)
    y[31_415] = 9
    post = ulam.sample(level_shifts(np.arange(len(y)), y), seed=11)
    assert post.p_k[2].mean > 0.9 and post.summary("position")["median"].to_list() == pytest.approx([31_415] * 2, abs=1)


def test_noiseless_and_rounded_series_are_not_cut_to_pieces():
    assert ulam.sample(level_shifts(range(60), [0] * 30 + [1] * 30), seed=8).p_k[1].mean > 0.95
    rounded = np.round(np.random.default_rng(8).normal(0, 0.6, 60) + np.repeat([0, 4], 30))
    assert ulam.sample(level_shifts(range(60), rounded), seed=8).most_probable_k == 1


def test_rounded_values_do_not_become_components_of_their_own():
    rng = np.random.default_rng(9)
    post = ulam.sample(
        mixture(np.round(np.append(rng.normal(0, 1.5, 100), rng.normal(12, 1.5, 100)))), draws=500, seed=9
    )
    assert post.most_probable_k == 2 and np.nanmin(post.draws["sd"]) >= 0.5


def test_a_fixed_mixture_finds_its_components_in_order():
    rng = np.random.default_rng(10)
    means, counts = [-10, -5, 0, 5, 30], [100, 200, 300, 100, 50]
    post = ulam.sample(mixture(rng.normal(np.repeat(means, counts)), k=5), seed=10)
    assert post.reliable
    assert all(abs(found.mean - true) < 4 * found.sdev for found, true in zip(post.gvars()["mean"], means, strict=True))


@pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50), min_size=3, max_size=20).filter(np.ptp), st.integers(-600, 600))
def test_units_change_nothing(values, power):
    def ks(unit):
        y = np.array(values) * unit
        models = mixture(y), change_points(y), level_shifts(np.arange(len(y)) * unit, y)
        return [ulam.sample(model, chains=1, warmup=1, draws=8, seed=0).draws["k"].tolist() for model in models]

    assert ks(2.0**power) == ks(1.0)


@pytest.mark.parametrize("kind", [None, "k", "overview"])
def test_each_model_has_its_plots(steps, kind):
    y = np.linspace(0, 1, 40) ** 2
    for post in steps, *(ulam.sample(model, draws=500, seed=1) for model in (mixture(y, k=1), change_points(y))):
        assert 1000 < len(json.dumps(post.plot(kind).to_dict())) < 2_000_000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mixture([1.0]), "y has 1 row"),
        (lambda: mixture([1, None, 3]), "y is missing in row 1"),
        (lambda: mixture([2, 2, 2]), "y is 2 in every row"),
        (lambda: mixture([1, 2, 3], k=0), "k must be from 1"),
        (lambda: mixture([1, 2, 3], k=2, k_max=3), "not both"),
        (lambda: mixture([1, 2, 3], prior={"means": 0}), "Did you mean"),
        (lambda: mixture([-1e308, 1e308]), "too large"),
        (lambda: change_points([1, 2, 9], window=(0, 5)), "inside the window from 0 to 5, but is 9 in row 2"),
        (lambda: change_points([1, 2], window=(5, 0)), "must end after it starts"),
        (lambda: change_points([1, 2], window=5), "window must be a pair"),
        (lambda: change_points([1, 2], rate_prior=(1, 0)), r"rate_prior\[1\] must be positive"),
        (lambda: change_points([1, 2], k_mean=-1), "k_mean must be positive"),
        (lambda: change_points([]), "times has 0 rows"),
        (lambda: level_shifts([1, 2, 3], [1, 2, 3, 4]), "x has 3 rows but y has 4"),
        (lambda: level_shifts([1, 2, 3], [1, math.inf, 3]), "y must be finite, but is inf in row 1"),
        (lambda: level_shifts([1, 1, 1], [1, 2, 3]), "x is 1 in every row"),
        (lambda: level_shifts([1, 2, 3], [1, 2, 3], sd=0), "sd must be positive"),
        (lambda: ulam.sample(mixture([1, 2, 3]), method="nuts"), "method must be one of"),
        (lambda: ulam.sample(mixture([1, 2, 3]), method=ulam.kernels.Jump([print])), "makes its own moves"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ulam.InputError, match=message):
        make()
