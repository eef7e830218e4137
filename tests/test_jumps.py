"""Jumps on users' own problems: a list of models, and a varying number of components."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import ulam
from ulam.jumps.catalogue import recurring
from ulam.kernels import Jump, Tempering

POLYNOMIAL = {"x": [-2, -1, 0, 1, 2], "y": [-1, -1, 0, 1, 3]}
POLYNOMIAL_TEXT = "c ~ normal(0, 1, size=k); y ~ normal(sum(c[j] * x^j for j in range(k)), 1)"
POLYNOMIAL_ODDS = [0.040654, 0.023163, 0.657902, 0.278282]
LINES = """
    centre ~ uniform(0, 10, size=k)
    height ~ lognormal(0, 1, size=k)
    base ~ normal(0, 1)
    y ~ normal(base + sum(height[j] * exp(-0.5 * ((x - centre[j]) / 0.1)^2) for j in range(k)), 0.2)
"""
X = np.linspace(0, 10, 200)


def discrepancy(post, exact):
    return max(abs(p.mean - true) / (p.sdev + 1e-6) for p, true in zip(post.p_k.values(), exact, strict=True))


def assert_matches(post, exact):
    assert post.reliable, post.warnings
    assert discrepancy(post, exact) < 4.5 and max(p.sdev for p in post.p_k.values()) < 0.025, (post.p_k, exact)


def one_datum():
    return [ulam.Model(text, data={"y": 2.0}) for text in ("y ~ normal(0, 1)", "m ~ normal(0, 1); y ~ normal(m, 1)")]


@pytest.mark.parametrize("method", ["auto", "slice", "tempering"])
def test_a_fixed_mean_against_a_free_one(method):
    post = ulam.sample(one_datum(), method=method, seed=1)
    assert_matches(post, [1 - 0.6577821803, 0.6577821803])
    assert post.draws["k"].mean() == pytest.approx(0.6577821803, abs=0.025)
    assert (np.isnan(post.draws["m"]) == (post.draws["k"] == 0)).all() and set(post.draws) == {"k", "m"}
    mean = post.given(1).means["m"]
    assert abs(mean.mean - 1) < 4 * mean.sdev


def test_prior_odds_multiply_the_evidence():
    odds = np.array([3 * (1 - 0.6577821803), 0.6577821803])
    assert_matches(ulam.sample(ulam.Choice(one_datum(), prior=[3, 1]), seed=1), odds / odds.sum())


def test_the_degree_of_a_polynomial_as_a_list_of_models():
    texts = [POLYNOMIAL_TEXT.replace("k", str(k)) for k in range(4)]
    post = ulam.sample([ulam.Model(text, data=POLYNOMIAL) for text in texts], seed=2)
    assert_matches(post, POLYNOMIAL_ODDS)
    assert (np.isfinite(post.draws["c"]).sum(axis=2) == post.draws["k"]).all()


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_the_degree_of_a_polynomial_as_components_whose_order_matters(method):
    post = ulam.sample(ulam.Components(POLYNOMIAL_TEXT, POLYNOMIAL, k_max=3), method=method, seed=2)
    assert_matches(post, POLYNOMIAL_ODDS)
    means = post.given(2).means["c"]
    assert all(abs(found.mean - true) < 4 * found.sdev for found, true in zip(means, [2 / 6, 10 / 11], strict=True))


def test_a_probability_too_small_to_visit_is_still_measured():
    models = [ulam.Model(f"m ~ normal(0, {sd}); y ~ normal(m, 1)", data={"y": 12.0}) for sd in (1, 10)]
    exact = stats.norm.pdf(12, 0, math.sqrt(2)) / stats.norm.pdf(12, 0, math.sqrt(101))
    post = ulam.sample(models, seed=3)
    assert post.reliable and abs(post.p_k[0].mean - exact) < 4.5 * post.p_k[0].sdev < 0.1 * exact


def test_a_hierarchical_model_against_complete_pooling():
    data = {"y": np.array([28, 8, -3, 7, -1, 1, 18, 12]), "s": np.array([15, 10, 16, 11, 9, 11, 10, 18])}
    pooled = ulam.Model("mu ~ normal(0, 5); y ~ normal(mu, s)", data=data)
    text = "mu ~ normal(0, 5); tau ~ half_normal(15); z ~ normal(0, 1, size=8); y ~ normal(mu + tau * z, s)"

    def evidence(tau):
        return stats.multivariate_normal.pdf(data["y"], cov=25 + np.diag(data["s"] ** 2 + tau**2))

    ratio = integrate.quad(lambda tau: evidence(tau) / evidence(0) * stats.halfnorm.pdf(tau, 0, 15), 0, 200)[0]
    assert_matches(ulam.sample([pooled, ulam.Model(text, data=data)], seed=4), np.array([1, ratio]) / (1 + ratio))


def test_tempering_counts_both_modes_of_a_model():
    texts = ["m ~ normal(0, 3); y ~ normal(m^2, 0.1)", "m ~ normal(0, 10); y ~ normal(m, 0.1)"]
    both = 2 * integrate.quad(lambda m: stats.norm.pdf(m, 0, 3) * stats.norm.pdf(9, m * m, 0.1), 2.8, 3.2)[0]
    odds = np.array([both, stats.norm.pdf(9, 0, math.hypot(10, 0.1))])
    post = ulam.sample([ulam.Model(text, data={"y": 9.0}) for text in texts], method="tempering", seed=5)
    assert_matches(post, odds / odds.sum())


def stretch(has_jacobian):
    def move(values, rng):
        if values["k"] == 0:
            return {"k": 1, "rate": 3 * values["mean"]}, math.log(3) * has_jacobian
        return {"k": 0, "mean": values["rate"] / 3}, -math.log(3) * has_jacobian

    return Jump([move], built_in=False)


def test_ones_own_jump_between_models_is_right_only_with_its_jacobian():
    texts = ["mean ~ gamma(2, 1); y ~ poisson(mean)", "rate ~ gamma(4, 1); y ~ poisson(rate)"]
    models = [ulam.Model(text, data={"y": 3}) for text in texts]
    odds = stats.nbinom.pmf(3, [2, 4], 0.5)
    post = ulam.sample(models, method=stretch(True), draws=700, seed=6)
    assert_matches(post, odds / odds.sum())
    assert not post.compiled
    assert discrepancy(ulam.sample(models, method=stretch(False), draws=700, seed=6), odds / odds.sum()) > 6


@pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")
@pytest.mark.parametrize(("method", "is_right"), [("auto", True), (stretch(False), False)], ids=["built in", "planted"])
def test_a_list_of_models_keeps_the_joint_distribution(method, is_right):
    # Geweke's test with independent starts: if y comes from the prior, so must a posterior draw of k and the rate.
    texts = ["mean ~ gamma(2, 1); y ~ poisson(mean)", "rate ~ gamma(4, 1); y ~ poisson(rate)"]
    rng, count = np.random.default_rng(0), 300
    draws = []
    for seed, y in enumerate(rng.poisson(rng.gamma(rng.choice([2, 4], count)))):
        models = [ulam.Model(text, data={"y": y}) for text in texts]
        last = ulam.sample(models, method=method, chains=1, draws=8, warmup=20, seed=seed).draws
        draws.append([last["k"][0, -1], np.fmax(last["mean"], last["rate"])[0, -1]])
    # The two have means 1/2 and 3, and variances 1/4 and 4.
    pulls = (np.mean(draws, axis=0) - [0.5, 3]) / [0.5, 2] * math.sqrt(count)
    assert (np.abs(pulls).max() < 4) == is_right, pulls


PRIOR_ALONE = [0.054348, 0.163043, 0.244565, 0.244565, 0.183424, 0.110054]


def test_with_the_likelihood_off_k_follows_its_prior():
    model = ulam.Components("a ~ gamma(0.5, 2, size=k); b ~ student_t(2, 1, 3, size=k)", k_max=5, k_mean=3)
    post = ulam.sample(model, seed=7)
    assert_matches(post, PRIOR_ALONE)
    assert np.nanmean(post.draws["a"]) == pytest.approx(0.25, abs=0.015)


def test_so_it_does_under_ones_own_births_and_deaths_at_unequal_rates():
    def birth_or_death(values, rng):
        if rng.random() < 0.7:
            new = rng.exponential()
            return {"a": np.append(values["a"], new)}, math.log(0.3 / 0.7) + new
        if not values["k"]:
            return None
        place = rng.integers(values["k"])
        return {"a": np.delete(values["a"], place)}, math.log(0.7 / 0.3) - values["a"][place]

    model = ulam.Components("a ~ gamma(2, 2, size=k)", k_max=5, k_mean=3)
    assert_matches(ulam.sample(model, method=Jump([birth_or_death], built_in=False, sweeps=4), seed=8), PRIOR_ALONE)


def spectrum(centres, heights, seed):
    noise = np.random.default_rng(seed).normal(0, 0.2, len(X))
    return np.exp(-0.5 * ((X[:, None] - centres) / 0.1) ** 2) @ np.array(heights, float) + noise


@pytest.fixture(scope="module")
def lines():
    return ulam.sample(ulam.Components(LINES, {"x": X, "y": spectrum([2, 7, 7.3], [20, 2, 1], 9)}, k_max=8), seed=9)


def test_lines_are_found_and_listed_whatever_their_labels(lines):
    assert lines.reliable and lines.compiled and lines.most_probable_k == 3
    table = lines.components(0.5)
    assert table["probability"].min() > 0.98
    for name, truth in {"centre": [2, 7, 7.3], "height": [20, 2, 1]}.items():
        assert (abs(table[name].to_numpy() - truth) < 4 * table[f"{name}_sd"].to_numpy()).all()
    assert not (np.diff(lines.draws["centre"]) < 0).any()


def test_a_posterior_of_components_predicts_plots_and_pickles(lines):
    predicted = lines.predict()["y"]
    assert np.std(predicted.mean(axis=(0, 1)) - spectrum([2, 7, 7.3], [20, 2, 1], 9)) == pytest.approx(0.2, abs=0.04)
    assert lines.plot("predictive").to_dict()
    assert "height" in json.dumps(lines.plot().to_dict())
    assert repr(pickle.loads(pickle.dumps(lines))) == repr(lines)
    assert repr(ulam.sample(lines.model, seed=9, threads=1)) == repr(lines)


def test_sources_in_one_column_of_an_image_are_told_apart():
    u, v = (axis.ravel() for axis in np.mgrid[:12, :12])
    counts = np.random.default_rng(14).poisson(2 + sum(30 * np.exp(-((u - 5) ** 2) - (v - b) ** 2) for b in (3, 9)))
    text = "a ~ uniform(0, 11, size=k); b ~ uniform(0, 11, size=k)\n"
    text += "n ~ poisson(2 + sum(30 * exp(-(u - a[j])^2 - (v - b[j])^2) for j in range(k)))"
    post = ulam.sample(ulam.Components(text, {"u": u, "v": v, "n": counts}, k_max=4), draws=500, seed=14)
    table = post.components().sort("b")
    assert table["b"].to_list() == pytest.approx([3, 9], abs=0.4) and table["b_sd"].max() < 0.15


def test_pure_noise_has_no_lines():
    post = ulam.sample(ulam.Components(LINES, {"x": X, "y": spectrum([], [], 10)}, k_max=5), draws=1000, seed=10)
    assert post.reliable and post.most_probable_k == 0 and post.components(0.5).is_empty()
    assert np.isfinite(post.predict()["y"]).all()


@pytest.mark.parametrize("compile", [True, False])
def test_a_likelihood_in_python_matches_quadrature(compile):
    """The heights are normal, so only the centres need a grid."""
    x, y = np.linspace(0, 1, 6), np.array([0.2, 1.6, 0.3, -0.2, -1.3, 0.1])

    def log_likelihood(centre, height):
        return -2 * np.sum((y - np.exp(-30 * (x[:, None] - centre) ** 2) @ height) ** 2)

    shapes, logs = np.exp(-30 * (x[:, None] - (np.arange(40) + 0.5) / 40) ** 2), []
    for k in range(3):
        picks = [shapes[:, list(places)] for places in itertools.product(range(40), repeat=k)]
        densities = [stats.multivariate_normal.logpdf(y, cov=np.eye(6) / 4 + pick @ pick.T) for pick in picks]
        logs.append(special.logsumexp(densities) - k * math.log(40))
    text = "centre ~ uniform(0, 1, size=k); height ~ normal(0, 1, size=k)"
    model = ulam.Components(text, log_likelihood=log_likelihood, compile=compile, k_max=2)
    post = ulam.sample(model, seed=11)
    assert post.compiled == compile
    assert_matches(post, special.softmax(logs))


def test_components_may_be_declared_in_a_loop_and_be_vectors():
    text = "s ~ lognormal(0, 0.3)\nfor j in range(k):\n    p[j] ~ normal(0, s, size=2)\n    w[j] ~ uniform(1, 2)"
    post = ulam.sample(ulam.Components(text, k_max=5, k_mean=3, order_by="w"), method=Tempering(Jump()), seed=12)
    assert_matches(post, PRIOR_ALONE)
    assert post.draws["p"].shape[2:] == (5, 2) and not (np.diff(post.draws["w"]) < 0).any()


def test_exceptions_pass_through_and_nan_is_reported():
    def fails(values, rng):
        raise KeyError("mine")

    model = ulam.Components("a ~ normal(1, 1, size=k); target += sum(log(a))", k_max=2)
    with pytest.raises(KeyError, match="mine"):
        ulam.sample(model, method=Jump([fails]))
    post = ulam.sample(model, seed=13)
    assert post.nan_proposals > 0 and any("NaN" in warning for warning in post.warnings)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0.3, 1), st.floats(-6, -2.5)), min_size=1, max_size=5), st.integers(0, 1000))
def test_clusters_of_any_width_are_told_from_strays(clusters, seed):
    rng = np.random.default_rng(seed)
    chances, log_widths = np.array(clusters).T
    positions = rng.normal(np.arange(len(clusters)), 10**log_widths, (2000, len(clusters)))
    positions[rng.uniform(size=positions.shape) > chances] = np.nan
    strays = np.where(rng.uniform(size=2000) < 0.15, rng.uniform(-1, 5, 2000), np.nan)
    positions = np.sort(np.column_stack([positions, strays]))
    found = sorted((np.median(positions[rows, places]), len(rows) / 2000) for rows, places in recurring(positions, 0.2))
    assert np.array(found) == pytest.approx(np.column_stack([range(len(clusters)), chances]), abs=0.05)


def pair(first, second, y=(1.0, 2.0)):
    return ulam.sample([ulam.Model(text, data={"y": y}) for text in (first, second)])


def moved(outcome):
    return ulam.sample(ulam.Components("a ~ normal(0, 1, size=k)", k_max=3), method=Jump([lambda values, rng: outcome]))


FREE = "m ~ normal(0, 1); y ~ normal(m, 1)"


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: ulam.sample([]), "list of 2 to"),
        (lambda: ulam.sample([one_datum()[1], "text"]), "Item 1 of the list"),
        (lambda: ulam.sample(one_datum()[0]), "no parameters"),
        (lambda: ulam.sample(one_datum()[1], method=Jump()), "nothing to jump between"),
        (lambda: ulam.Choice(one_datum(), prior=[1, 0]), "prior must be positive, but is 0 in row 1"),
        (lambda: pair(FREE, "m ~ flat(); y ~ normal(m, 1)"), r"In model 1, `m ~ flat\(\)` is not a normalised prior"),
        (lambda: pair(FREE, "m ~ normal(0, 1); log(y) ~ normal(m, 1)"), "only on the same observations"),
        (lambda: pair(FREE, "m ~ normal(0, 1); y[1:] ~ normal(m, 1)"), "only on the same observations"),
        (lambda: pair(FREE, "k ~ normal(0, 1); y ~ normal(k, 1)"), "k of its own"),
        (lambda: ulam.Components("a ~ normal(0, 1)", k_max=3), "No parameter has the size k"),
        (lambda: ulam.Components("a ~ flat(size=k)", k_max=3), "needs a proper prior"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k, ordered=True)", k_max=3), "cannot be ordered"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k + 1)", k_max=3), "one level and k steps"),
        (lambda: ulam.Components("k ~ poisson(3); a ~ normal(0, 1, size=k)", k_max=3), "Give its prior with k_mean"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k)", {"k": 3}, k_max=3), "have a column k"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k)", k_max=3, k_prior=[1, 1]), "must have 4 weights"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k)", k_max=10**6), "k_max must be from 1 to 200"),
        (lambda: ulam.Components("a ~ normal(0, 1, size=k)", k_max=3, log_likelihood=lambda b: 0), "by name"),
        (lambda: moved({"a": [1]}), "A move must return None, or a dict"),
        (lambda: moved(({"b": [1]}, 0)), "'b', which is not a parameter"),
        (lambda: moved(({"k": 2, "a": [1]}, 0)), r"left a with the shape \(1,\), not \(2,\)"),
    ],
)
def test_bad_input_is_named(run, message):
    with pytest.raises(ulam.InputError, match=message):
        run()


@pytest.mark.parametrize("passes", [2, 40])
def test_a_sum_over_components_is_an_array(passes):
    total, exact = f"sum(j * x for j in range({passes}))", passes * (passes - 1) / 2 * np.array([1, 2])
    model = ulam.Model(f"m ~ normal(0, 1); total = {total}", data={"x": [1, 2]})
    assert model.constrain([0])["total"] == pytest.approx(exact)
    assert ulam.integrate(total, {"t": (0, 1)}, params={"x": [1, 2]}, seed=1).mean == pytest.approx(exact)
