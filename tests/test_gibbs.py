import pickle

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import ulam
from chains import assert_moments, errors, quietly
from ulam.kernels import NUTS, Gibbs, Metropolis, Tempering

PAIR = "x ~ normal(0, 1); y ~ normal(0.8 * x, 0.6)"


def assert_is_the_pair(post):
    assert post.reliable and post.method == "gibbs"
    x, y = post.draws["x"], post.draws["y"]
    assert_moments(np.stack([x, y, x - y], axis=-1), 0, np.sqrt([1, 1, 0.4]))


def draw_x(values, rng):
    return rng.normal(0.8 * values["y"], 0.6)


def shift_y(values, rng):
    return {"y": values["y"] + rng.normal(0, 1.5)}


@pytest.mark.parametrize("scan", ["fixed", "random"])
@pytest.mark.parametrize(
    ("blocks", "is_compiled"),
    [
        ({"x": "normal(0.8 * y, 0.6)", "y": "centre = 0.8 * x\ny ~ normal(centre, variance=0.36)"}, True),
        ({"x": NUTS()}, True),
        ({"x": draw_x, "y": Metropolis(shift_y)}, False),
    ],
)
def test_blocks_of_each_kind(blocks, is_compiled, scan):
    kernel = Gibbs(blocks, scan=scan, sweeps=None if is_compiled else 3)
    post = ulam.sample(ulam.Model(PAIR), method=kernel, chains=2, seed=1)
    assert_is_the_pair(post)
    assert post.compiled == is_compiled


@pytest.mark.parametrize("method", ["gibbs", Gibbs({"x": draw_x, "y": "nuts"}), Gibbs({"x": "normal(0.8 * y, 0.6)"})])
def test_blocks_of_a_log_density_in_python(method):
    def log_density(x, y, s):
        return -0.5 * (x**2 + ((y - 0.8 * x) / 0.6) ** 2) + 2 * np.log(s) - s

    model = ulam.Model.from_log_density(log_density, {"x": ulam.real(), "y": ulam.real(), "s": ulam.positive()})
    post = ulam.sample(model, method=method, chains=2, seed=2)
    assert_is_the_pair(post)
    assert_moments(post.draws["s"], 3, np.sqrt(3))


def test_elements_as_blocks_and_a_normal_in_a_box():
    text = "x ~ flat(size=2, lower=0); x ~ multivariate_normal(0, C)"
    model = ulam.Model(text, data={"C": [[1, 0.5], [0.5, 1]]})
    by_element = {f"x[{i}]": f"normal(x[{1 - i}] / 2, sqrt(0.75), lower=0)" for i in (0, 1)}
    for method in (Gibbs(by_element), Gibbs({"x": "multivariate_normal(0, C, lower=0)"}), "gibbs"):
        post = ulam.sample(model, method=method, seed=3)
        assert post.compiled and errors(post.draws["x"], 2.25 / np.sqrt(2 * np.pi)).max() < 4.5


def test_a_family_that_the_core_lacks_is_drawn_by_numpy():
    model = ulam.Model("s ~ lognormal(0, 1); y ~ normal(log(s), 1)", data={"y": 2})
    post = ulam.sample(model, method=Gibbs({"s": "lognormal(y / two, sqrt(0.5))"}, data={"two": 2}), seed=4)
    assert_moments(np.log(post.draws["s"]), 1, np.sqrt(0.5))
    assert not post.compiled


def test_a_conditional_that_is_not_the_models_is_reported():
    wrong = {"x": "normal(0.8 * y, 0.61)"}
    with pytest.warns(ulam.ReliabilityWarning, match="given for x is not its conditional"):
        ulam.sample(ulam.Model(PAIR), method=Gibbs(wrong), seed=5)
    assert_is_the_pair(ulam.sample(ulam.Model(PAIR), method=Gibbs({"x": "normal(0, 1)"}, check=False), seed=5))


def test_an_intercept_and_a_slope_are_drawn_together_however_correlated():
    rng = np.random.default_rng(0)
    year = np.arange(2000, 2030.0)
    y = 1e6 + 3 * year + rng.normal(size=30)
    model = ulam.Model("a ~ flat(); b ~ flat(); y ~ normal(a + b * year, 1)", data={"year": year, "y": y})
    assert Gibbs().updates(model) == [("a, b", "multivariate normal")]
    post, (fit, cov) = ulam.sample(model, method="gibbs", seed=6), np.polyfit(year, y, 1, cov="unscaled")
    assert_moments(np.stack([post.draws["b"], post.draws["a"]], axis=-1), fit, np.sqrt(np.diag(cov)))


@pytest.mark.parametrize("rows", [60, 600])
def test_a_change_point_has_its_exact_posterior(rows):
    counts = np.random.default_rng(1).poisson(np.where(np.arange(rows) < rows // 3, 3, 2))
    text = """
        k ~ discrete_uniform(0, len(y))
        early ~ exponential(1); late ~ exponential(1)
        y ~ poisson(where(arange(len(y)) < k, early, late))
    """
    post = ulam.sample(ulam.Model(text, data={"y": counts}), seed=7)
    k, before = np.arange(rows + 1), np.append(0, counts.cumsum())
    sides = ((before, k), (counts.sum() - before, rows - k))
    chances = special.softmax(sum(special.gammaln(total + 1) - (total + 1) * np.log(n + 1) for total, n in sides))
    assert post.method == "gibbs" and post.draws["k"].dtype == np.int64
    assert errors(post.draws["k"], chances @ k) < 4.5
    assert errors(post.draws["early"], chances @ ((before + 1) / (k + 1))) < 4.5


def test_latent_classes_agree_with_summing_them_out():
    rng = np.random.default_rng(2)
    x = rng.normal(size=60)
    data = {"x": x, "y": 1 + 2 * x + rng.normal(size=60) * np.where(rng.random(60) < 0.15, 8, 1)}
    priors = "a ~ cauchy(0, 5); b ~ cauchy(0, 5); s ~ half_normal(2); w ~ beta(1, 4)\n"
    summed = ulam.Model(priors + "y ~ mixture(w, normal(a + b * x, 8 * s), normal(a + b * x, s))", data=data)
    latent = ulam.Model(priors + "_bad ~ bernoulli(w, size=60); y ~ normal(a + b * x, s * (1 + 7 * _bad))", data=data)
    assert Gibbs(rest="nuts").updates(latent) == [("w", "beta"), ("a, b, s", "nuts"), ("_bad", "enumeration")]
    first, second = ulam.sample(summed, seed=8).means, ulam.sample(latent, seed=8).means
    assert set(second) == set("absw")
    assert all(abs((first[name] - second[name]).mean) < 4.5 * (first[name] - second[name]).sdev for name in second)


def test_no_chain_stays_pinned_against_an_order():
    """If the second feature labels the classes the wrong way round, the first one's means can only meet."""
    rng, z = np.random.default_rng(3), np.arange(200) % 2
    text = """
        a ~ normal(0, 5, size=2, ordered=True); b ~ normal(0, 5, size=2); s ~ half_normal(2, size=2)
        _z ~ bernoulli(0.5, size=200); u ~ normal(a[_z], s[_z]); v ~ normal(b[_z], 0.2)
    """
    model = ulam.Model(text, data={"u": rng.normal(2 * z, 0.3), "v": rng.normal(2 * z, 0.2)})
    for seed in range(5):
        assert (np.diff(ulam.sample(model, method="gibbs", draws=300, seed=seed).draws["b"]) > 1.5).all()


def test_latent_counts_start_from_values_that_the_data_rule_out():
    seen = np.arange(40) * 25
    post = ulam.sample(
        ulam.Model("n ~ poisson(6, size=40); y ~ binomial(n, 0.5)", data={"y": seen}), draws=10_000, seed=9
    )
    assert_moments(post.draws["n"], seen + 3, np.sqrt(3))


def test_a_proposal_of_ones_own_can_move_a_discrete_parameter():
    def hop(values, rng):
        return {"n": values["n"] + rng.choice([-2, -1, 1, 2])}

    post = ulam.sample(ulam.Model("n ~ poisson(2)"), method=Metropolis(hop), seed=10)
    assert_moments(post.draws["n"], 2, np.sqrt(2))


@pytest.mark.parametrize("method", ["auto", "gibbs"])
def test_missing_outcomes_and_covariates_are_imputed(method):
    table = pl.DataFrame({"x": [1e6, None, 1e6 + 1], "y": [None, 4.0, 1.0]})
    model = ulam.Model("y ~ normal(2 * (x - 1e6), 1); x ~ normal(1e6, 1)", data=table)
    post = ulam.sample(model, method=method, seed=11)
    assert_moments(post.draws["y_missing"], 0, 1)
    assert_moments(post.draws["x_missing"], 1e6 + 1.6, np.sqrt(0.2))
    assert "y is missing in 1 of 3 places" in " ".join(post.warnings)
    assert np.isnan(model.observed["y"][0]) and post.predict()["y"].shape == (4, 1000, 3)
    assert abs(model.prior_predictive(4000, seed=1)["y"][:, 1].std() - np.sqrt(5)) < 0.15


def test_missing_counts_categories_and_steps_of_a_series():
    counts = ulam.sample(ulam.Model("r ~ gamma(1, 1); y ~ poisson(r)", data={"y": [3, None, 5]}), seed=12)
    assert_moments(counts.draws["y_missing"], 3, stats.nbinom(9, 0.75).std())
    kinds = ulam.Model("p ~ dirichlet([1, 1]); kind ~ categorical(p)", data={"kind": ["b", None, "b", "a", "b"]})
    assert errors(ulam.sample(kinds, seed=12).draws["kind_missing"], 4 / 6) < 4.5
    walk = ulam.Model("for t in range(1, 6):\n  y[t] ~ normal(y[t - 1], 1)", data={"y": [0, None, None, 3, 4, None]})
    for method in ("auto", "gibbs"):
        assert_moments(
            ulam.sample(walk, method=method, seed=12).draws["y_missing"], [1, 2, 4], np.sqrt([2 / 3, 2 / 3, 1])
        )
    waits = ulam.sample(ulam.Model("y ~ gamma(2, 1)", data={"y": [1, None]}), seed=12)
    assert_moments(waits.draws["y_missing"], 2, np.sqrt(2))


def test_threads_and_pickles_change_nothing():
    model = ulam.Model("m ~ cauchy(0, 1); z ~ bernoulli(0.5, size=3); y ~ normal(m * z, 1)", data={"y": [1, None, 2]})
    one = quietly(ulam.sample, model, draws=200, seed=13, threads=1)
    two = quietly(ulam.sample, pickle.loads(pickle.dumps(model)), draws=200, seed=13, threads=2)
    assert all(np.array_equal(one.draws[name], two.draws[name]) for name in ("m", "z", "y_missing"))


@pytest.mark.parametrize(
    ("text", "method", "message"),
    [
        (PAIR, Gibbs({"xx": "normal(0, 1)"}), "'xx', which is not a parameter. Did you mean 'x'"),
        (PAIR, Gibbs({"x": "normal(z, 1)"}), "'z' is not in the data"),
        (PAIR, Gibbs({"x": "y ~ normal(0, 1)"}), "must end in `x ~"),
        (PAIR, Gibbs({"x": "poisson(1)"}), "x is continuous"),
        (PAIR, Gibbs({"x": "normal([0, 1], 1)"}), "has the shape"),
        (PAIR, Gibbs({"x": "normal(0, y)"}), "conditional of x is not a proper distribution"),
        (PAIR, Gibbs({("x", "y"): "normal(0, 1)"}), "for one name"),
        (PAIR, Gibbs({"x": lambda values, rng: None}), "must return its new value"),
        (PAIR, Gibbs({"x": lambda values, rng: [1, 2]}), r"shape \(2,\), not \(\)"),
        (PAIR, Gibbs({"x": Tempering()}), "Tempering cannot update a block"),
        (PAIR, Tempering("gibbs"), "not inside one"),
        ("s ~ gamma(1, 1)", Gibbs({"s": lambda values, rng: -1}), "s is -1.*must be above 0"),
        ("s ~ gamma(1, 1)", Gibbs({"s": "normal(1, 1)"}), "can leave its support"),
        ("s ~ uniform(0, 1)", Gibbs({"s": "gamma(1, 1)"}), "can leave its support"),
        ("k ~ poisson(3)", "nuts", "k is a discrete parameter"),
        ("k ~ poisson(3)", "tempering", "k is a discrete parameter"),
        ("k ~ poisson(3)", Gibbs({"k": NUTS()}), "k is discrete"),
        ("k ~ bernoulli(0.5); 3 ~ binomial(k, 0.5)", "auto", "No start with a finite density"),
        ("m ~ flat(); z ~ bernoulli(0.5); 1 ~ normal(m * z, 1)", "auto", "conditional of m is not a proper"),
    ],
)
def test_bad_blocks_and_methods_are_named(text, method, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.sample(ulam.Model(text), method=method, seed=1)


@pytest.mark.parametrize(
    ("text", "y", "message"),
    [
        ("m ~ flat(); y ~ normal(m, 1)", [None, None], "missing in every row"),
        ("m ~ flat(); y[1:] ~ normal(m * y[:-1], 1)", [None, 1, 2], "y is missing .* row 0"),
        ("m ~ flat(); log(y) ~ normal(m, 1)", [1, None], "y is missing .* row 1"),
        ("r ~ gamma(1, 1); y ~ poisson(r)", [None, 1, -1], "y is -1 in row 2"),
    ],
)
def test_gaps_that_cannot_be_imputed_are_named(text, y, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.Model(text, data={"y": y})


def test_bad_settings_and_a_functions_own_errors():
    for options in ({"scan": "rand"}, {"blocks": "x"}, {"blocks": {"x": NUTS}}, {"blocks": {1: "nuts"}}, {"sweeps": 0}):
        with pytest.raises(ulam.InputError):
            Gibbs(**options)
    with pytest.raises(ZeroDivisionError):
        ulam.sample(ulam.Model(PAIR), method=Gibbs({"x": lambda values, rng: 1 / 0}))
    with pytest.raises(ulam.InputError, match=r"In init, k is 1.5, .* a whole number from 0"):
        ulam.sample(ulam.Model("k ~ poisson(3)"), init={"k": 1.5})
