"""`ulam.Model`: its text, data, supports, starts and predictions."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import posteriordb
import ulam
from model_checks import assert_gradient_is_right

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 200))
LINE = "a ~ normal(0, 5)\nb ~ normal(0, 5)\ns ~ half_normal(1)\nm = a + b * x\ny ~ normal(m, s)"
AT = {"a": 0.3, "b": -0.2, "s": 1.1}
LINE_DENSITY = stats.norm.logpdf([0.3, -0.2], 0, 5).sum() + stats.halfnorm.logpdf(1.1)
LINE_DENSITY += stats.norm.logpdf(Y, 0.3 - 0.2 * X, 1.1).sum()


def line():
    return ulam.Model(LINE, data={"x": X, "y": Y})


def _garch(d, mu, alpha0, alpha1, beta1):
    variances = [d["sigma1"] ** 2]
    for y in d["y"][:-1]:
        variances.append(alpha0 + alpha1 * (y - mu) ** 2 + beta1 * variances[-1])
    return [stats.norm.logpdf(d["y"], mu, np.sqrt(variances))]


def _gp(d, rho, alpha, z):
    cov = alpha**2 * np.exp(-((d["x"][:, None] - d["x"]) ** 2) / (2 * rho**2)) + 1e-10 * np.eye(len(z))
    priors = [stats.gamma.logpdf(rho, 25, 0, 1 / 4), stats.halfnorm.logpdf(alpha, 0, 2), stats.norm.logpdf(z)]
    return [*priors, stats.poisson.logpmf(d["k"], np.exp(np.linalg.cholesky(cov) @ z))]


norm, half_cauchy = stats.norm.logpdf, stats.halfcauchy.logpdf
TERMS = [
    lambda d, mu, tau, z: [norm(mu, 0, 5), half_cauchy(tau, 0, 5), norm(z), norm(d["y"], mu + tau * z, d["sigma"])],
    lambda d, beta, sigma: [half_cauchy(sigma, 0, 2.5), norm(d["kid_score"], beta[0] + beta[1] * d["mom_iq"], sigma)],
    lambda d, beta, sigma: [
        norm(np.log(d["earn"]), beta @ [np.ones(d["N"]), d["height"], d["male"], d["height"] * d["male"]], sigma)
    ],
    lambda d, beta, sigma: [norm(beta, 0, 10), stats.halfnorm.logpdf(sigma, 0, 10), norm(d["y"], d["X"] @ beta, sigma)],
    lambda d, alpha, beta, sigma: [
        norm([alpha, *beta], 0, 10),
        half_cauchy(sigma, 0, 2.5),
        norm(d["y"][5:], alpha + np.convolve(d["y"], beta, "valid")[:-1], sigma),
    ],
    _garch,
    lambda d, mu, sigma, theta: [
        [math.log(2), stats.beta.logpdf(theta, 5, 5), *norm(mu, 0, 2), *stats.halfnorm.logpdf(sigma, 0, 2)],
        np.log(stats.norm.pdf(d["y"][:, None], mu, sigma) @ [theta, 1 - theta]),
    ],
    _gp,
]


@pytest.mark.skipif(not posteriordb.AVAILABLE, reason=posteriordb.WHY_UNAVAILABLE)
@pytest.mark.parametrize(("name", "terms"), list(zip(posteriordb.NAMES, TERMS, strict=True)), ids=posteriordb.NAMES)
def test_posteriordb_densities(name, terms):
    model = posteriordb.model(name)
    position = np.random.default_rng(0).uniform(-1, 1, model.density.dimension)
    values = {key: value for key, value in model.constrain(position).items() if key in model.parameters}
    expected = sum(map(np.sum, terms(posteriordb.data(name), **values)))
    assert model.log_density(values) == pytest.approx(expected, rel=1e-11)
    assert_gradient_is_right(model, position)
    assert model.warnings == []


def test_what_a_model_tells_of_itself():
    model = line()
    assert model.layout == {"a": (), "b": (), "s": (), "m": (200,)}
    assert model.parameters == model.coordinate_names == ["a", "b", "s"]
    assert model.has_proper_prior and model.has_likelihood_split and model.why_not_compiled is None
    assert not ulam.Model("a ~ flat(lower=0)").has_proper_prior
    np.testing.assert_array_equal(model.observed["y"], Y)
    assert repr(model) == "<ulam.Model of a, b, s; observes y[200]>"
    [[prior, likelihood]] = model.density.log_terms(model.unconstrain(AT)[None])
    assert likelihood == pytest.approx(stats.norm.logpdf(Y, 0.3 - 0.2 * X, 1.1).sum())
    assert prior + likelihood == pytest.approx(LINE_DENSITY + math.log(1.1))
    assert model.log_density(AT | {"s": -1}) == -math.inf


@pytest.mark.parametrize(
    "data",
    [
        {"x": X.tolist(), "y": tuple(Y), "note": "unused"},
        {"x": X, "y": Y[:, None]},
        {" x": pd.Series(X, index=range(200, 0, -1)), "y ": pl.Series(Y)},
        pd.DataFrame({"x": X, "y": Y, "when": pd.Timestamp(0)}),
        pd.DataFrame({"x": X, "y": Y}).convert_dtypes(),
        pl.DataFrame({"x": X, "y": Y, "name": ["n"] * 200}),
        pl.LazyFrame({"x": X, "y": Y}),
        np.rec.fromarrays([X, Y], names="x,y"),
    ],
)
def test_kinds_of_table(data):
    model = ulam.Model(LINE, data=data)
    assert model.log_density(AT) == pytest.approx(LINE_DENSITY, rel=1e-12)
    assert pickle.loads(pickle.dumps(model)).log_density(AT) == model.log_density(AT)


@pytest.mark.parametrize(
    "text",
    [
        LINE.replace("\n", "; "),
        "\ufeff" + LINE.replace("\n", "  # why; it's (so\r\n\r\n\t"),
        LINE.replace("normal(m, s)", "Normal(\n  sigma=s,  # a comment\n  mu=m,\n)").replace("half_n", "HalfN"),
        LINE.replace("~", "∼").replace("+ b * x", "+ \\\n b × x"),
        LINE.replace("y ~ normal(m, s)", "for i in range(len(y)): y[i] ~ normal(m[i], s)"),
        LINE.replace("y ~ normal(m, s)", "y[:50] ~ normal(m[:50], s)\ny[50:] ~ normal(m[50:], s)"),
        LINE.replace("y ~ normal(m, s)", "y[x > 0] ~ normal(m[x > 0], s)\ny[x <= 0] ~ normal(m[x <= 0], s)"),
        LINE.replace("y ~ normal(m, s)", "for r in y - m:\n  r ~ normal(0, s)"),
        LINE.replace("y ~ normal(m, s)", "y - m ~ normal(0, s)"),
        LINE.replace("y ~ normal(m, s)", "r = y - m\nr ~ normal(0, s)"),
        LINE.replace("y ~ normal(m, s)", "target += normal_lpdf(y, m, s)"),
    ],
)
def test_ways_of_writing_one_model(text):
    model = ulam.Model(text, data={"x": X, "y": Y})
    assert model.log_density(AT) == pytest.approx(LINE_DENSITY, rel=1e-12)
    [[_, likelihood]] = model.density.log_terms(model.unconstrain(AT)[None])
    assert likelihood == pytest.approx(stats.norm.logpdf(Y, 0.3 - 0.2 * X, 1.1).sum())


@pytest.mark.parametrize(
    ("last", "warns"),
    [
        ("log(s) ~ normal(0, 1)", True),
        ("1/s^2 ~ gamma(2, 1)", True),
        ("s/2 ~ gamma(2, 1)", False),
        ("log(s) ~ normal(0, 1)\ntarget += -log(s)", False),
    ],
)
def test_a_prior_on_a_curved_function_is_said_to_lack_its_jacobian(last, warns):
    model = ulam.Model(f"s ~ flat(lower=0)\nlog(y) ~ normal(0, s)\n{last}", data={"y": [1, 2]})
    assert ["without a Jacobian" in warning for warning in model.warnings] == [True] * warns


def test_gvars_serve_as_starting_values():
    means = ulam.sample(model := ulam.Model("a ~ normal(5, 1)\nb ~ normal(7, 1, size=2)"), seed=1).means
    assert model.starting_points(1, 0, init=means).tolist() == [[means["a"].mean, *(b.mean for b in means["b"])]]
    with pytest.raises(ulam.InputError, match="In init, a must be numbers"):
        model.starting_points(1, 0, init={"a": "five"})


def test_an_option_that_is_none_is_left_out():
    model = ulam.Model("s ~ normal(0, 2, lower=0, upper=None, size=None)")
    assert model.log_density({"s": 1}) == pytest.approx(stats.halfnorm.logpdf(1, 0, 2))


@pytest.mark.parametrize("text", ["u = x[:, None]\nd = u - x", "d = c - c.T", "d = c.T - c + c - x"])
def test_pairs_that_the_text_asks_for_are_made(text):
    model = ulam.Model(f"m ~ normal(0, 1)\n{text}", data={"x": [1, 2, 4], "c": [[1], [2], [4]]})
    assert model.layout["d"] == (3, 3)


def test_names_as_tables_have_them():
    data = {"size µm": X, "Solar.R": Y, "lambda": 2.0, "e": 3.0}
    model = ulam.Model("τ ~ normal(lambda, e)\nSolar.R ~ normal(τ * `size μm`, 1)", data=data)
    assert model.log_density({"τ": 0.5}) == pytest.approx(norm(0.5, 2, 3) + norm(Y, 0.5 * X).sum())
    assert list(model.observed) == ["Solar.R"]


def test_later_changes_to_the_data_do_not_reach_the_model():
    y = Y.copy()
    model = ulam.Model(LINE, data={"x": X, "y": y})
    y[:] = 0
    assert pickle.loads(pickle.dumps(model)).log_density(AT) == pytest.approx(LINE_DENSITY)


def test_a_regression_keeps_its_digits_when_the_rows_are_summed_away():
    x = np.linspace(1e6, 1e6 + 1, 200)
    y = 5e4 * x + 1e-3 * Y
    model = ulam.Model("a ~ flat(); b ~ flat(); y ~ normal(a + b * x, 1e-3)", data={"x": x, "y": y})
    # The data themselves are rounded to a hundredth of their error.
    assert model.log_density({"a": 0, "b": 5e4}) == pytest.approx(norm(y - 5e4 * x, 0, 1e-3).sum(), abs=1.0)


WORDS = ["low", "high", "mid", "low"]


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (WORDS, ["high", "low", "mid"]),
        (pl.Series(WORDS), ["high", "low", "mid"]),
        (pl.Series(WORDS, dtype=pl.Categorical), ["high", "low", "mid"]),
        (pl.Series(WORDS, dtype=pl.Enum(["low", "mid", "high"])), ["low", "mid", "high"]),
        (pd.Series(WORDS), ["high", "low", "mid"]),
        (pd.Series(pd.Categorical(WORDS, ["low", "mid", "high"])), ["low", "mid", "high"]),
    ],
)
def test_groups_by_text(column, levels):
    text = 'a ~ flat(size=levels(g))\ny ~ normal(a[g] + (g == "low"), 1)'
    model, a = ulam.Model(text, data={"g": column, "y": Y[:4]}), np.array([1.0, 2, 4])
    assert model.levels == {"g": levels}
    means = [a[levels.index(word)] + (word == "low") for word in WORDS]
    assert model.log_density({"a": a}) == pytest.approx(norm(Y[:4], means).sum())
    predicted = model.predict({"a": np.tile(a, (1, 400, 1))}, data={"g": ["mid"]}, seed=0)["y"]
    assert predicted.shape == (1, 400, 1)
    assert abs(predicted.mean() - a[levels.index("mid")]) < 4 / 20


def test_groups_by_flags_and_by_arbitrary_numbers():
    data = {"flag": [True, False, True], "site": [101, 7, 101], "y": [0, 0, 0]}
    model = ulam.Model("a ~ flat(size=2); b ~ flat(size=levels(site)); m = a[flag] + b[codes(site)]; n = y[flag]", data)
    values = model.constrain([1, 2, 10, 20])
    assert values["m"].tolist() == [22, 11, 22] and values["n"].shape == (2,)


COUNTS = [0, 1, 2, 3, 4, 5, 6, -1, 8]
M = "m ~ normal(0, 1)\n"


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (M + "k ~ poisson(exp(m))", {"k": COUNTS}, r"(?s)line 2: k is -1 in row 7.*k ~ poisson\(exp\(m\)\)"),
        (M + "k[2:] ~ poisson(exp(m))", {"k": COUNTS}, "k is -1 in row 7"),
        (M + "for i in range(3, 9):\n  k[i] ~ poisson(exp(m))", {"k": COUNTS}, "line 3: k is -1 in row 7"),
        (M + "k ~ poisson(exp(m))", {"k": [1, 2.5]}, "k is 2.5 in row 1.*whole numbers"),
        (M + "k ~ binomial(n, logit=m)", {"k": [1, 7], "n": [9, 6]}, "k is 7 in row 1.*up to 6"),
        (M + "k ~ categorical(logit=[m, 0])", {"k": [1, 2]}, "k is 2 in row 1.*up to 1"),
        (M + "y ~ lognormal(m, 1)", {"y": [1, 0]}, "y is 0 in row 1.*above 0"),
        (M + "log(y) ~ normal(m, 1)", {"y": [1, 0]}, r"log\(y\) is -inf in row 1"),
        (M + "y ~ normal(m, 1, upper=2)", {"y": [1, 3]}, "y is 3 in row 1.*up to 2"),
        (M + "y ~ uniform(0, exp(m))", {"y": [1, -3]}, "y is -3 in row 1"),
        (M + "y ~ normal(m, s)", {"y": [1, 2], "s": [1, 0]}, "sd of normal must be positive.*row 1.* it is 0"),
        (M + "0 ~ normal(m * y[0], 1)", {"y": [1, None]}, "y is missing .* row 1"),
        (M + "0 ~ normal(m * y[0], 1)", pl.DataFrame({"y": [1, None]}), "y is missing .* row 1"),
        (M + "0 ~ normal(m * y[0], 1)", pd.DataFrame({"y": pd.array([1, None])}), "y is missing .* row 1"),
        (M + "0 ~ normal(m * y[0], 1)", {"y": np.ma.array([1, 2], mask=[0, 1])}, "y is missing .* row 1"),
        (M + "y ~ normal(m, 1)", {"y": [1, 2, "n.d."]}, "row 2.*'n.d.'"),
        (M + "y ~ normal(m, 1)", {"y": ["1", "2", "n.d."]}, "row 2.*'n.d.'"),
        (M + "y ~ normal(m, 1)", {"y": []}, "y is empty"),
        (M + "y ~ normal(m, 1)", {"y": [[1], [1, 2]]}, "not a regular array"),
        (M + "y ~ normal(m, 1)", {"y": [1j]}, "not a real number"),
        (M + "y ~ normal(m, 1)", "run.csv", "read_table"),
        (M + "y ~ normal(m * g, 1)", {"y": [1, 2], "g": ["a", "b"]}, "g holds text"),
        (M + 'y ~ normal(m * (g == "Ann"), 1)', {"y": [1], "g": ["Anna"]}, "Did you mean 'Anna'"),
        (M + "y ~ normal(m * x, 1)", {"y": [1, 2], "x": [1, 2, 3]}, r"y has the shape \(2,\).*\(3,\)"),
        (M + "y ~ normal(m * x, 1)", {"y": 1, "x": [1, 2, 3]}, r"y has the shape \(\)"),
        (M + "y ~ normal(m * x, 1)", {"y": [1, 2], "x": [[1], [2]]}, r"y has the shape \(2,\)"),
        (M + "target += -(y - m * x)^2", {"y": [[1], [2]], "x": [1, 2]}, r"write y\[:, 0\]"),
        (M + "target += -(y - X @ [m, 1])^2", {"y": [[1], [2], [3]], "X": np.eye(3, 2)}, r"write y\[:, 0\]"),
        (M + "target += normal_lpdf(y, m * x, 1)", {"y": [[1], [2]], "x": [1, 2]}, r"write y\[:, 0\]"),
        ("b ~ flat(size=(2, 1))\nX @ b - y ~ normal(0, 1)", {"y": [1, 2, 3], "X": np.eye(3, 2)}, "make this a matrix"),
        (M + "for i in range(9):\n k ~ normal(m * i, 1)", {"k": COUNTS}, r"all of k again.*k\[i\]"),
        (M + "mass (kg) ~ normal(m, 1)", {"mass (kg)": [1, 2]}, r"backticks, as in `mass \(kg\)`"),
        (M + "y[~isnan(y)] ~ normal(m, 1)", {"y": [1, None]}, "write not"),
        ("a, b ~ normal(0, 1)", None, "one name on its left"),
        (M + "wieght ~ normal(m, 1)", {"weight": [1, 2]}, "Did you mean 'weight'"),
        (M + "y_obs ~ normal(m, 1)", {"y": [1, 2]}, "Did you mean 'y'"),
        (M + "Y ~ normal(m * x, 1)", {"y": [1, 2], "x": [1, 2]}, "Did you mean 'y'"),
        (M + "for i in range(5):\n yy[i] ~ normal(m, 1)", {"y": [1] * 5}, "Did you mean 'y'"),
        (M + "cuonts ~ poisson(exp(m))", {"counts": [1]}, "Did you mean 'counts'"),
        (M + "y ~ normal(m * hieght, 1)", {"y": [1], "height": [1]}, "Did you mean 'height'"),
        ("k ~ poisson(3, size=2, ordered=True)", None, "discrete parameter cannot be ordered"),
        ("a ~ normal(0, 1, size=3)\ny ~ normal(a[g], 1)", {"y": [0] * 3, "g": [1, 2, 3]}, "row 2 is 3.*subtract 1"),
        ("a ~ normal(0, 1, size=3)\ny ~ normal(a[g], 1)", {"y": [0] * 3, "g": [1, -1, 0]}, "row 1 is -1"),
        ("a ~ flat(size=2)\ny ~ normal(a[g], 1)", {"y": [0] * 3, "g": [10, 20, 10]}, "write codes"),
        (M + "y[ok] ~ normal(m, 1)", {"y": [4, 5, 6], "ok": [1, 0, 1]}, "only 0 and 1"),
        (M + "y ~ normal(m[g], 1)", {"y": [0], "g": [0]}, "give size="),
        (M + "for t in range(9):\n k[t] ~ normal(m * k[t - 1], 1)", {"k": COUNTS}, "line 3: the index is -1"),
        (M + "for t in range(9):\n s[t] = m * s[t - 1]", None, "s is used before"),
        (M + "s[0] = 1\nfor t in range(2, 9):\n s[t] = m * s[t - 1]", None, r"s\[1\] is used before"),
        ("for t in range(1, 9):\n x[t] ~ normal(0, 1)", None, r"x\[0\] is never given"),
        ("for t in range(9):\n x ~ normal(0, 1)", None, "give it an index"),
        ("for t in range(9):\n x[0] ~ normal(0, 1)", None, "twice"),
        ("x ~ normal(0, tau)\ntau ~ half_normal(1)", None, "tau is used before it is defined, on line 2"),
        ("x ~ normal(0, tau)", None, "'tau' is not in the data"),
        (M + M, None, "already has a distribution"),
        (M + "m = 2", None, "m is a parameter"),
        ("m ~ norml(0, 1)", None, "Did you mean 'normal'"),
        ("m ~ normal(0)", None, "missing its sd"),
        ("m ~ normal()", None, "missing its mean and sd"),
        ("m ~ half_cauchy(0, 5)", None, r"too many arguments for half_cauchy\(scale\)"),
        ("m ~ normal(0, 1, sise=3)", None, "Did you mean 'size'"),
        ("m ~ normal(0, 1, size=-1)", None, "a size must be from 0"),
        ("m ~ normal(0, 1, size=1e12)", None, "a size must be from 0"),
        ("m ~ normal([0, 1], 1, size=3)", None, "does not fit a size"),
        ("m ~ normal(0, -1)", None, "sd of normal must be positive"),
        ("m ~ normal(0, 1, lower=2, upper=1)", None, "no possible value"),
        ("m ~ gamma(2, 1, upper=0)", None, "no possible value"),
        ("m ~ uniform(1, 1)", None, "must be below"),
        ("m ~ normal(0, 1, ordered=True)", None, "only a vector"),
        ("m ~ multivariate_normal(0, [[1, 2], [2, 1]])", None, "positive definite"),
        ("m ~ mixture([0.5, 0.6], normal([0, 1], 1))", None, "add up to 1"),
        ("m ~ mixture([0.5, 0.3, 0.2], normal([0, 1], 1))", None, "3 weights"),
        ("m = normal(0, 1)", None, "normal is a distribution"),
        ("m ~ 2 * normal(0, 1)", None, "a distribution goes here"),
        ("m ~ normal(0, 1\ns ~ normal(0, 1)", None, "line 1: this bracket is never closed"),
        ("m ~", None, "something is missing"),
        ("m <- 3", None, "write ="),
        (M + "if m > 0:\n  target += 1", None, "no `if` statement"),
        (M + "for i in range(3)\n  target += 1", None, "with a colon"),
        (M + "for i in range(3):\ntarget += 1", None, "indented"),
        (M + "for i, v in enumerate([1]):\n target += m", None, "takes one name"),
        (M + "for (i in 1:3) {\n}", None, "no braces"),
        (M + "import os", None, "a statement is"),
        (M + "x = __import__('os')", None, "no function"),
        (M + "for i in range(10^12):\n target += m", None, "limit"),
        (
            M + "for i in range(900):\n for j in range(900):\n  for k in range(900):\n   target += m",
            None,
            "pass by pass",
        ),
        (M + "s[1e9] = m", None, "limit"),
        ("a = 1", {}, "no parameters"),
        ("# nothing", None, "nothing in the model"),
    ],
)
def test_bad_input(text, data, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.Model(text, data=data)


def test_what_is_only_suspect_is_said():
    assert "observes nothing" in ulam.Model(M + "obs ~ normal(m, 1)", data={"y": Y}).warnings[0]
    [warning] = ulam.Model(M + "x ~ normal(m, 1)\nobs ~ normal(m, 1)", data={"x": X, "y": Y}).warnings
    assert "obs is not in the data" in warning and "'y'" in warning
    [warning] = ulam.Model(M + "s ~ half_normal(1)\ny ~ normal(m, s)", data={"y": Y, "s": abs(X)}).warnings
    assert "s is in the data, so line 2 observes it" in warning
    assert ulam.Model(M + "y ~ normal(m, 1)\ny_new ~ normal(m, 1)", data={"y": Y}).warnings == []


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_starts_follow_the_scale_of_the_prior(scale):
    model = ulam.Model("a ~ normal(0, u); b ~ normal(50 * u, u); c ~ gamma(4, 1 / u); d ~ normal(b, c)", {"u": scale})
    a, b, c, d = model.density.record(model.starting_points(40, seed=0)).T / scale
    assert 0.2 < a.std() < 2 and 0.2 < b.std() < 2 and (abs(b - 50) < 4).all()
    assert ((c > 0.5) & (c < 20)).all() and (abs(d - 50) < 40).all()


def test_starts_do_not_follow_a_vague_prior():
    text = "b ~ normal(0, 1000); p ~ gamma(0.001, 0.001); y ~ normal(exp(b * x), precision=p)"
    starts = ulam.Model(text, data={"x": X, "y": Y}).starting_points(40, seed=0)
    assert (abs(starts) < 8).all() and (starts.std(0) > 0.5).all()


@pytest.mark.parametrize("top", [0.9, 3e7])
def test_starts_find_a_support_that_the_data_set(top):
    model = ulam.Model("t ~ flat(lower=0); y ~ uniform(0, t)", data={"y": [0.1, top]})
    starts = model.starting_points(4, seed=0)
    assert (np.exp(starts) > top).all() and len(np.unique(starts)) == 4


def test_init():
    model = line()
    np.testing.assert_array_equal(model.starting_points(3, 1), model.starting_points(3, 1))
    starts = model.starting_points(3, 0, init={"s": 2})
    assert starts[:, 2] == pytest.approx(math.log(2)) and len(set(starts[:, 0])) == 3
    assert model.starting_points(2, 0, init=[AT, AT | {"a": 9}])[:, 0].tolist() == [0.3, 9]
    for init, message in [
        ({"s": -1}, "s is -1, which is outside its support: it must be above 0"),
        ({"a": math.nan}, "a is nan"),
        ({"sa": 1}, "Did you mean"),
        ({"a": [1, 2]}, "shape"),
        ({"m": X}, "no value for the parameter"),
        ([AT], "a list of 2"),
    ]:
        with pytest.raises(ulam.InputError, match=message):
            model.starting_points(2, 0, init=init)


def test_a_bound_that_depends_on_a_parameter_without_init():
    model = ulam.Model("a ~ uniform(0, 1); b ~ uniform(0, a)")
    a, b = model.density.record(model.starting_points(4, 0, init={"b": 0.6})).T
    assert (a > 0.6).all() and b == pytest.approx(0.6)
    with pytest.raises(ulam.InputError, match=r"b is 0\.6.*below 0\.5"):
        model.starting_points(4, 0, init={"a": 0.5, "b": 0.6})


def test_no_start_is_explained_by_statement():
    model = ulam.Model("s ~ half_normal(1)\ny ~ normal(0, s * x)", data={"x": [1, -1], "y": [0, 0]})
    with pytest.raises(ulam.InputError, match=r"line 2, `y ~ normal\(0, s \* x\)` gives nan in row 1.*sd is -"):
        model.starting_points(4, 0)


def test_prior_predictive():
    draws = line().prior_predictive(3000, seed=0)
    assert {name: x.shape for name, x in draws.items()} == {
        "a": (3000,),
        "b": (3000,),
        "s": (3000,),
        "m": (3000, 200),
        "y": (3000, 200),
    }
    assert stats.kstest(draws["s"], "halfnorm").pvalue > 1e-4
    assert stats.kstest(((draws["y"] - draws["m"]).T / draws["s"])[:5].ravel(), "norm").pvalue > 1e-4
    np.testing.assert_array_equal(draws["y"], line().prior_predictive(3000, seed=0)["y"])
    with pytest.raises(ulam.InputError, match="improper"):
        ulam.Model("a ~ flat()").prior_predictive()
    unlike = ulam.Model("x ~ normal([0, 1], 1, ordered=True)").prior_predictive(4000, seed=0)["x"]
    assert stats.kstest(np.diff(unlike)[:, 0], stats.truncnorm(-(0.5**0.5), np.inf, 1, 2**0.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("last", ["y ~ normal(m, s)", "for i in range(len(x)):\n y[i] ~ normal(m[i], s)"])
@pytest.mark.parametrize("x", [None, X + 1, np.array([1.0, 2, 3]), np.arange(9.0)])
def test_predictions(last, x):
    model = ulam.Model(LINE.replace("y ~ normal(m, s)", last), data={"x": X, "y": Y})
    draws = {name: np.full((2, 50), value) for name, value in AT.items()}
    y = model.predict(draws, data=None if x is None else {"x": x}, seed=0)["y"]
    x = X if x is None else x
    assert y.shape == (2, 50, len(x))
    assert stats.kstest((y - 0.3 + 0.2 * x).ravel() / 1.1, "norm").pvalue > 1e-4


def test_predictions_keep_what_is_conditioned_on():
    model = ulam.Model(M + "y[1:] ~ normal(m * y[:-1], 1e-9)\nlog(x^2) ~ normal(m, 1)", data={"x": X, "y": Y})
    predicted = model.predict({"m": [[0.5]]}, seed=0)
    np.testing.assert_allclose(predicted["y"][0, 0], [Y[0], *(0.5 * Y[:-1])], atol=1e-8)
    assert list(predicted) == list(model.observed) == ["y", "log(x^2)"]


def test_summaries_of_the_data_stay_as_they_were_for_new_data():
    text = """
        a ~ normal(mean(y), 10 * std(y), size=levels(site))
        m = a[codes(site)] + (x - mean(x)) / std(x)
        y ~ normal(m, 1)
    """
    model = ulam.Model(text, data={"x": X, "y": Y, "site": np.tile([7, 101], 100)})
    predicted = model.predict({"a": [[[10, 20]]]}, data={"x": [5.0], "site": [101]})
    assert predicted["m"].item() == pytest.approx(20 + (5 - X.mean()) / X.std())
    with pytest.raises(ulam.InputError, match="hold 8"):
        model.predict({"a": [[[10, 20]]]}, data={"x": [5.0], "site": [8]})


@pytest.mark.parametrize(
    "text",
    [
        "y[isfinite(y)]",
        "y[not isnan(y)]",
        "ok = np.isfinite(y); y[ok]",
        "ok = isfinite(y) and y > 0; same = ok; y[same]",
    ],
)
def test_conditions_keep_rows(text):
    model = ulam.Model(f"m ~ flat(); {text} ~ normal(m, 1)", data={"y": [5, None, 3]})
    assert model.log_density({"m": 0}) == pytest.approx(norm([5, 3]).sum())


@pytest.mark.parametrize("x", [[1, -1], [1, -1, 1]])
def test_a_condition_picks_one_of_two_effects(x):
    model = ulam.Model("a ~ flat(size=2); m = a[x > 0]", data={"x": x})
    assert model.constrain([10, 20])["m"].tolist() == [20, 10, 20][: len(x)]


@pytest.mark.parametrize("text", ["z = y / 2; z", "y = y / 2; y", "y / 2"])
def test_a_transformed_observation_is_predicted_for_new_rows(text):
    model = ulam.Model(f"m ~ flat(); {text} ~ normal(m * x, 1e-9)", data={"x": X, "y": Y})
    predicted = model.predict({"m": [[2.0]]}, data={"x": [1, 2, 3]})
    np.testing.assert_allclose(predicted[next(iter(model.observed))], [[[2, 4, 6]]], atol=1e-7)


def test_new_data_may_rule_out_the_old_observations():
    model = ulam.Model("p ~ beta(1, 1); k ~ binomial(n, p)", data={"n": [50, 60], "k": [40, 45]})
    assert model.predict({"p": [[1 - 1e-12]]}, data={"n": [2, 3]}, seed=0)["k"].tolist() == [[[2, 3]]]
