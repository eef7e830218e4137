"""Each distribution's density, tails, derivatives and draws, against SciPy and mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import ulam
from model_checks import assert_gradient_is_right
from ulam.modeling.distributions import FAMILIES, family_named


def _table(probabilities):
    return stats.rv_discrete(values=(range(len(probabilities)), probabilities))


# Each is written with two positive parameters, which are tried at a = 2.5 and b = 0.7.
A, B = 2.5, 0.7
UNIVARIATE = {
    "normal(a, b)": stats.norm(A, B),
    "normal(a, variance=b)": stats.norm(A, B**0.5),
    "normal(a, precision=b)": stats.norm(A, B**-0.5),
    "half_normal(b)": stats.halfnorm(0, B),
    "lognormal(a - 2, b)": stats.lognorm(B, 0, math.exp(A - 2)),
    "student_t(a, 1, b)": stats.t(A, 1, B),
    "cauchy(a, b)": stats.cauchy(A, B),
    "half_cauchy(b)": stats.halfcauchy(0, B),
    "laplace(a, b)": stats.laplace(A, B),
    "logistic(a, b)": stats.logistic(A, B),
    "uniform(b, a)": stats.uniform(B, A - B),
    "log_uniform(b, a)": stats.loguniform(B, A),
    "exponential(b)": stats.expon(0, 1 / B),
    "exponential(scale=b)": stats.expon(0, B),
    "gamma(a, b)": stats.gamma(A, 0, 1 / B),
    "inverse_gamma(a, b)": stats.invgamma(A, 0, B),
    "beta(a, b)": stats.beta(A, B),
    "weibull(a, b)": stats.weibull_min(A, 0, B),
    "gumbel(a, b)": stats.gumbel_r(A, B),
    "pareto(b, a)": stats.pareto(A, 0, B),
    "bernoulli(b)": stats.bernoulli(B),
    "bernoulli(logit=a - b)": stats.bernoulli(special.expit(A - B)),
    "bernoulli(1 / (1 + exp(-b)))": stats.bernoulli(special.expit(B)),
    "bernoulli(exp(b) / (exp(b) + 1))": stats.bernoulli(special.expit(B)),
    "bernoulli(Phi(b))": stats.bernoulli(special.ndtr(B)),
    "bernoulli(1 - exp(-b))": stats.bernoulli(-math.expm1(-B)),
    "binomial(12, b)": stats.binom(12, B),
    "binomial(12, logit=b)": stats.binom(12, special.expit(B)),
    "beta_binomial(12, a, b)": stats.betabinom(12, A, B),
    "poisson(a)": stats.poisson(A),
    "discrete_uniform(-2, 30)": stats.randint(-2, 31),
    "poisson(log_rate=a)": stats.poisson(math.exp(A)),
    "poisson(3 * exp(b))": stats.poisson(3 * math.exp(B)),
    "negative_binomial(a, b)": stats.nbinom(B, B / (A + B)),
    "categorical([b/2, b/2, 1 - b])": _table([B / 2, B / 2, 1 - B]),
    "categorical(logit=[0, a, b, 1])": _table(special.softmax([0, A, B, 1])),
    "ordered_logistic(b, [0, 1, a])": _table(np.diff([0, *special.expit(np.array([0, 1, A]) - B), 1])),
}


class HalfT(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * stats.t.pdf(x, A)

    def _cdf(self, x):
        return 2 * stats.t.cdf(x, A) - 1

    def _ppf(self, q):
        return stats.t.ppf((q + 1) / 2, A)


UNIVARIATE["half_student_t(a, b)"] = HalfT(a=0)(scale=B)
VALUES = {"a": A, "b": B}


def observing(call, y):
    return ulam.Model(f"a ~ flat(lower=0); b ~ flat(lower=0); y ~ {call}", data={"y": y})


def is_discrete(call):
    return family_named(call.split("(")[0]).discrete


def exact_log_density(call, x):
    return UNIVARIATE[call].logpmf(x) if is_discrete(call) else UNIVARIATE[call].logpdf(x)


def drawn(call, count=4000, example=1.0):
    model = observing(call, example)
    return model.predict({name: np.full(count, value) for name, value in VALUES.items()}, seed=1)["y"]


def p_value(draws, cdf, *, discrete):
    """Kolmogorov and Smirnov's, with the steps of a discrete distribution smoothed at random."""
    shares = cdf(draws)
    if discrete:
        shares -= np.random.default_rng(0).random(len(draws)) * (shares - cdf(draws - 1))
    return stats.kstest(shares, "uniform").pvalue


def test_every_family_is_tested():
    tested = {family_named(call.split("(")[0]) for call in UNIVARIATE}
    others = {"dirichlet", "multivariate_normal", "lkj", "wishart", "inverse_wishart", "mixture", "flat"}
    others |= {"multinomial"}
    assert {family.names[0] for family in set(FAMILIES) - tested} == others


@pytest.mark.parametrize("count", [1, 5, 600])
@pytest.mark.parametrize("call", UNIVARIATE)
def test_density_and_gradient(call, count):
    y = UNIVARIATE[call].ppf(np.random.default_rng(count).uniform(0.01, 0.99, count))
    model = observing(call, y)
    assert model.log_density(VALUES) == pytest.approx(exact_log_density(call, y).sum(), rel=1e-12)
    assert_gradient_is_right(model, model.unconstrain(VALUES))


@pytest.mark.parametrize("call", UNIVARIATE)
def test_draws(call):
    draws = drawn(call, example=UNIVARIATE[call].ppf(0.5))
    assert p_value(draws, UNIVARIATE[call].cdf, discrete=is_discrete(call)) > 1e-4


def test_the_check_of_draws_catches_a_rate_taken_for_a_scale():
    assert p_value(drawn("gamma(a, scale=b)"), UNIVARIATE["gamma(a, b)"].cdf, discrete=False) < 1e-4
    assert p_value(drawn("poisson(1.1 * a)"), UNIVARIATE["poisson(a)"].cdf, discrete=True) < 1e-4


@pytest.mark.parametrize("shares", [(0.3, None), (None, 0.6), (0.1, 0.4), (0.6, 0.9), (0.999, None)])
@pytest.mark.parametrize("call", [call for call in UNIVARIATE if "beta_binomial" not in call])
def test_truncation(call, shares):
    oracle, discrete = UNIVARIATE[call], is_discrete(call)
    lower, upper = (
        end if share is None else oracle.ppf(share) for share, end in zip(shares, (-np.inf, np.inf), strict=True)
    )
    below = oracle.cdf(lower - discrete)
    mass = oracle.cdf(upper) - below
    cut = f"{call[:-1]}, lower={lower}, upper={upper})"
    y = oracle.ppf(below + mass * np.array([0.2, 0.5, 0.9]))
    model = observing(cut, y)
    expected = (exact_log_density(call, y) - math.log(mass)).sum()
    assert model.log_density(VALUES) == pytest.approx(expected, rel=1e-10, abs=1e-10)
    assert_gradient_is_right(model, model.unconstrain(VALUES))
    draws = drawn(cut, count=500, example=y[1])
    assert p_value(draws, lambda x: np.maximum(oracle.cdf(x) - below, 0) / mass, discrete=discrete) > 1e-5


@pytest.mark.parametrize("call", [call for call in UNIVARIATE if not is_discrete(call)])
def test_a_prior_integrates_to_one_over_its_coordinate(call):
    median = UNIVARIATE[call].ppf(0.5)
    for bounds in ("", f", lower={median}", f", upper={median}"):
        model = ulam.Model(f"x ~ {call[:-1]}{bounds})", data=VALUES)
        steps = np.linspace(-20, 20, 20_001)
        with np.errstate(over="ignore"):
            heights = np.exp(model.density.log_terms(np.sinh(steps)[:, None])[:, 0]) * np.cosh(steps)
        assert np.nansum(heights) * 0.002 == pytest.approx(1, abs=2e-5)


@pytest.mark.parametrize(
    ("lower", "upper", "mean", "variance"),
    [(38, math.inf, 38.02627946658, 6.896597534663e-4), (100, 101, 100.009998001, 9.994004994826e-5)],
)
def test_a_normal_far_in_its_tail(lower, upper, mean, variance):
    model = ulam.Model(f"x ~ normal(0, 1, lower={lower}, upper={upper})")
    grid = np.linspace(-40, 40, 8001)[:, None]
    weights, x = np.exp(model.density.log_terms(grid)[:, 0]) * 0.01, model.density.record(grid)[:, 0]
    assert (weights.sum(), weights @ x) == pytest.approx((1, mean), rel=1e-10)
    assert weights @ (x - mean) ** 2 == pytest.approx(variance, rel=1e-8)
    draws = model.prior_predictive(4000, seed=0)["x"]
    assert abs(draws.mean() - mean) < 4 * math.sqrt(variance / 4000)


@pytest.mark.parametrize(
    ("call", "y", "exact"),
    [
        ("normal(0, 1, lower=1000)", 1000.001, lambda y: mp.npdf(y) / mp.ncdf(-1000)),
        ("normal(0, 1, lower=-61, upper=-60)", -60.01, lambda y: mp.npdf(y) / (mp.ncdf(-60) - mp.ncdf(-61))),
        ("gamma(3, 1, lower=2000)", 2001, lambda y: y**2 * mp.exp(-y) / mp.gammainc(3, 2000)),
        ("gamma(300, 1, upper=1)", 0.99, lambda y: y**299 * mp.exp(-y) / mp.gammainc(300, 0, 1)),
        ("poisson(2, lower=400)", 400, lambda y: 2**y * mp.exp(-2) / mp.factorial(y) / mp.gammainc(400, 0, 2, True)),
        ("cauchy(0, 1, lower=1e12)", 2e12, lambda y: 1 / (1 + y * y) / mp.acot(1e12)),
        ("gumbel(0, 1, lower=900)", 901, lambda y: mp.exp(900 - y)),
        ("laplace(0, 1, lower=900, upper=901)", 900.5, lambda y: mp.exp(900 - y) / (1 - mp.exp(-1))),
        ("weibull(2, 1, lower=50)", 50.01, lambda y: 2 * y * mp.exp(2500 - y * y)),
    ],
)
def test_truncation_far_in_the_tails(call, y, exact):
    with mp.workdps(40):
        assert observing(call, y).log_density(VALUES) == pytest.approx(float(mp.log(exact(mp.mpf(y)))), abs=1e-9)


def test_a_poisson_count_of_zero_at_a_rate_of_zero():
    for y in (0, [0] * 40):
        model = ulam.Model("rate ~ flat(); y ~ poisson(rate)", data={"y": y})
        assert model.density.gradients(np.zeros((1, 1)))[0].tolist() == [0, 0, -np.size(y)]
        assert math.isnan(model.log_density({"rate": -1}))
    assert ulam.Model("rate ~ flat(); y ~ poisson(rate)", data={"y": [0, 1]}).log_density({"rate": 0}) == -math.inf


@pytest.mark.parametrize(
    "call",
    ["normal(0, s)", "gamma(s, 1)", "gamma(1, s)", "beta(s, 1)", "student_t(s)", "weibull(s, 1)", "half_cauchy(s)"],
)
def test_a_wrong_argument_gives_nan(call):
    assert math.isnan(ulam.Model(f"s ~ flat(); y ~ {call}", data={"y": [0.3, 0.4]}).log_density({"s": -0.5}))


def test_a_mixture_with_a_weight_of_zero():
    model = ulam.Model("w ~ flat(size=3); mu ~ flat(size=3); y ~ mixture(w, normal(mu, 1))", data={"y": 0.3})
    [row] = model.density.gradients(np.array([[0, 0.5, 0.5, 0, 1, 2]]))
    assert row[1] == pytest.approx(-1.593803246427, rel=1e-12)
    assert np.isfinite(row).all()


@pytest.mark.parametrize(
    ("call", "parts"),
    [
        ("mixture([b, 1 - b], normal([0, a], [1, b]))", [stats.norm(0, 1), stats.norm(A, B)]),
        ("mixture(b, normal(0, a), exponential(b))", [stats.norm(0, A), stats.expon(0, 1 / B)]),
        ("mixture([b, 1 - b], [uniform(-1, 0), normal(0, a, lower=0)])", [stats.uniform(-1, 1), stats.halfnorm(0, A)]),
        ("mixture([b, 1 - b], poisson(0), poisson(a))", [stats.poisson(0), stats.poisson(A)]),
    ],
)
def test_mixtures(call, parts):
    discrete = "poisson" in call
    y = drawn(call, count=2000)
    assert p_value(y, lambda x: B * parts[0].cdf(x) + (1 - B) * parts[1].cdf(x), discrete=discrete) > 1e-4
    first, second = (part.pmf(y) if discrete else part.pdf(y) for part in parts)
    model = observing(call, y)
    assert model.log_density(VALUES) == pytest.approx(np.log(B * first + (1 - B) * second).sum(), rel=1e-12)
    assert_gradient_is_right(model, model.unconstrain(VALUES))


COV = np.array([[A, B, 0], [B, 1, 0.2], [0, 0.2, 3]])
COV_TEXT = "[[a, b, 0], [b, 1, 0.2], [0, 0.2, 3]]"
MULTIVARIATE = {
    "multinomial(9, [b / 2, b / 2, 1 - b])": stats.multinomial(9, [B / 2, B / 2, 1 - B]),
    "dirichlet([a, b, 1])": stats.dirichlet([A, B, 1]),
    f"multivariate_normal([a, 0, b], {COV_TEXT})": stats.multivariate_normal([A, 0, B], COV),
    f"multivariate_normal(b, cholesky=cholesky({COV_TEXT}))": stats.multivariate_normal([B] * 3, COV),
    f"wishart(a + 3, {COV_TEXT})": stats.wishart(A + 3, COV),
    f"inverse_wishart(a + 3, {COV_TEXT})": stats.invwishart(A + 3, COV),
}


@pytest.mark.parametrize("call", MULTIVARIATE)
def test_distributions_of_arrays(call):
    oracle = MULTIVARIATE[call]
    theirs = oracle.rvs(3000, random_state=0)
    for y in [theirs[0]] + [theirs[:50]] * (theirs.ndim == 2):
        model = observing(call, y)
        expected = sum(
            (oracle.logpmf if is_discrete(call) else oracle.logpdf)(row) for row in y.reshape(-1, *theirs.shape[1:])
        )
        assert model.log_density(VALUES) == pytest.approx(expected, rel=1e-11)
        assert_gradient_is_right(model, model.unconstrain(VALUES))
    ours = drawn(call, example=theirs[0])
    for direction in np.random.default_rng(0).normal(size=(4, theirs[0].size)):
        assert stats.ks_2samp(*((x.reshape(len(x), -1) @ direction).round(9) for x in (ours, theirs))).pvalue > 1e-4


@pytest.mark.parametrize("link", ["Phi(a * 20)", "1 / (1 + exp(-a * 300))", "1 - exp(-exp(a + 3))"])
def test_a_link_keeps_its_tail(link):
    assert -2000 < observing(f"bernoulli({link})", [0, 1]).log_density(VALUES) < -200


@pytest.mark.parametrize("rows", [2, 3, 200])
def test_shares_that_differ_by_row(rows):
    rng = np.random.default_rng(0)
    data = {"x": rng.random(rows), "X": rng.random((rows, 2)), "k": rng.integers(0, 3, rows), "a": A}
    text = """
        b ~ flat()
        x ~ mixture([b * x, 1 - b * x], normal(0, 1), normal(1, 1))
        k ~ categorical(logit=[0, b * x, x])
        k ~ categorical(softmax(X @ [[b, 0, 1], [a, b, 2]]))
    """
    model, x, chosen = ulam.Model(text, data=data), data["x"], (np.arange(rows), data["k"])
    expected = np.log(B * x * stats.norm.pdf(x) + (1 - B * x) * stats.norm.pdf(x, 1))
    expected += special.log_softmax(np.column_stack([0 * x, B * x, x]), 1)[chosen]
    expected += special.log_softmax(data["X"] @ [[B, 0, 1], [A, B, 2]], 1)[chosen]
    assert model.log_density({"b": B}) == pytest.approx(expected.sum(), rel=1e-12)
    assert_gradient_is_right(model, np.array([B]))


def test_a_mixture_of_multivariate_normals():
    y = np.random.default_rng(0).normal(size=(40, 3))
    model = observing(f"mixture([b, 1 - b], multivariate_normal([[0, 0, a], [1, 1, 1]], [{COV_TEXT}, eye(3)]))", y)
    parts = B * stats.multivariate_normal([0, 0, A], COV).pdf(y) + (1 - B) * stats.multivariate_normal([1] * 3).pdf(y)
    assert model.log_density(VALUES) == pytest.approx(np.log(parts).sum(), rel=1e-12)
    assert_gradient_is_right(model, model.unconstrain(VALUES))


def test_lkj():
    # The 3 × 3 correlation matrices have the volume π²/2, and each correlation is a symmetric beta variable.
    assert ulam.Model("R ~ lkj(3, 1)").log_density({"R": np.eye(3)}) == pytest.approx(-math.log(math.pi**2 / 2))
    pair = ulam.Model("R ~ lkj(2.5, size=2)").log_density({"R": [[1, 0.3], [0.3, 1]]})
    assert pair == pytest.approx(stats.beta(2.5, 2.5, -1, 2).logpdf(0.3))
    draws = ulam.Model("R ~ lkj(4, 2)").prior_predictive(3000, seed=0)["R"]
    for i, j in zip(*np.tril_indices(4, -1), strict=True):
        assert stats.kstest(draws[:, i, j], stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    "text",
    [
        "x ~ normal(0, 1, size=3, ordered=True)",
        "x ~ gamma(3, 2, size=3, ordered=True)",
        "x ~ normal(0, 1, size=2, ordered=True, upper=0.5)",
        "x ~ beta(2, 3, size=3, ordered=True)",
        "x ~ dirichlet([2, 3, 1.5])",
        "x ~ dirichlet([2, 3], size=2)",
        "x ~ lkj(3, 2)",
        "x ~ wishart(6, eye(2) / 6)",
        "x ~ inverse_wishart(6, 6 * eye(2))",
        "a ~ beta(2, 2); x ~ normal(0, 1, lower=-a, upper=1 - a)",
        "a ~ gamma(3, 2); x ~ uniform(0, a)",
    ],
)
def test_a_joint_prior_integrates_to_one(text):
    model = ulam.Model(text)
    proposal = stats.multivariate_t(np.zeros(model.density.dimension), df=4, seed=0)
    points = proposal.rvs(100_000)
    weights = np.nan_to_num(np.exp(model.density.log_terms(points)[:, 0] - proposal.logpdf(points)))
    error = weights.std() / math.sqrt(len(weights))
    assert error < 0.02
    assert abs(weights.mean() - 1) < 4 * error
    assert_gradient_is_right(model, points[0])
    np.testing.assert_allclose(model.unconstrain(model.constrain(points[0])), points[0], atol=1e-9)


def test_densities_and_tails_as_functions():
    model = ulam.Model(
        "m ~ flat(); target += normal_lpdf(y, m, 2) + gamma_lccdf(y, 3, m) + poisson_lcdf(y, m)", data={"y": [1, 4]}
    )
    y = np.array([1, 4])
    expected = stats.norm.logpdf(y, 1.5, 2) + stats.gamma.logsf(y, 3, 0, 1 / 1.5) + stats.poisson.logcdf(y, 1.5)
    assert model.log_density({"m": 1.5}) == pytest.approx(expected.sum(), rel=1e-12)
