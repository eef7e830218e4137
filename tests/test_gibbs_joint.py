"""Geweke's joint-distribution test of each kind of update.

The data are a parameter too, drawn from their own distribution in each sweep. So the chain should keep the prior, which
NumPy draws from directly.
"""

import numpy as np
import pytest

import ulam
from chains import quietly
from ulam.kernels import NUTS, Ensemble, Gibbs, Metropolis, Slice
from ulam.modeling.supports import Support

DATA = {
    "g": [0, 0, 1, 2, 2],
    "x": [0.5, 1, 2, 1.5, 0.2],
    "X": np.array([[1, 0.5], [1, -1], [1, 2], [0.3, 1], [1, 0]]),
    "S": np.array([[4.0, 2], [2, 5]]),
}

# The priors, the distribution of y, and the updates that should be found.
CASES = {
    "hierarchy": (
        "m ~ normal(1, 1); v ~ inverse_gamma(4, 3); t ~ gamma(3, 2); u ~ normal(m, sqrt(v), size=3)",
        "normal(u[g], precision=t * x)",
        "normal; inverse gamma; gamma; normal",
    ),
    "rates": ("b ~ exponential(1, lower=0.5); r ~ gamma(2, b, size=3)", "poisson(r[g] * x)", "gamma; slice"),
    "shares": ("p ~ beta(2, 3, size=3); q ~ uniform(0, 1)", "binomial(4, where(x > 1, q, p[g]))", "beta; beta"),
    "scale": (
        "s ~ half_normal(1); a ~ half_normal(2)",
        "normal(a * x, 1 / s)",
        "gamma, of its power 2; truncated normal",
    ),
    "regression": (
        "b ~ multivariate_normal([1, 0], S); s ~ lognormal(0, 0.3)",
        "normal(X @ b, s)",
        "multivariate normal; slice",
    ),
    "box": ("b ~ normal(0, 1, size=2, lower=0.5, upper=2)", "normal(X @ b, 1)", "truncated multivariate normal"),
    "covariance": (
        "C ~ inverse_wishart(7, S); m ~ normal(0, 1, size=2)",
        "multivariate_normal(m, C, size=3)",
        "inverse Wishart; multivariate normal",
    ),
    "mixture": (
        "w ~ dirichlet([1, 2, 3]); m ~ normal(0, 1, size=3, ordered=True); t ~ gamma(3, 3, size=3)\n"
        "z ~ categorical(w, size=4)",
        "normal(m[z], precision=t[z])",
        "dirichlet; truncated normal; gamma; enumeration",
    ),
    "markov": (
        "P ~ dirichlet([1, 2], size=2); r ~ gamma(3, 1, size=2); z[0] ~ bernoulli(0.3)\n"
        "for t in range(1, 6):\n    z[t] ~ categorical(P[z[t - 1]])",
        "poisson(r[z])",
        "dirichlet; gamma; enumeration; enumeration",
    ),
    "walk": (
        "u[0] ~ normal(0, 1)\nfor t in range(1, 60):\n    u[t] ~ normal(0.6 * u[t - 1], 1)",
        "normal(u, 1)",
        "normal; normal",
    ),
    "selection": (
        "k ~ bernoulli(0.3, size=2); b ~ student_t(5, size=2)",
        "bernoulli(logit=X @ (k * b))",
        "slice; enumeration",
    ),
    "counts": (
        "n ~ poisson(4, size=3); p ~ beta(2, 2); k ~ binomial(n, 0.7)",
        "binomial(k[g], 0.3 * p)",
        "slice; slice; slice",
    ),
    "bounds": (
        "a ~ gamma(3, 1); b ~ uniform(0, a); c ~ logistic(0, 1, size=3, ordered=True)",
        "laplace(b + c[g], 2)",
        "slice; slice; slice",
    ),
    "correlation": ("R ~ lkj(2, 2); w ~ dirichlet([2, 3])", "multivariate_normal(w * w, R, size=2)", "slice; slice"),
    "change": (
        "k ~ discrete_uniform(-3, 40); j ~ discrete_uniform(0, 999); a ~ gamma(3, 1); b ~ gamma(2, 1)",
        "poisson(where(10 * x < k, a, b) * (1 + j / 300))",
        "gamma; gamma; enumeration; slice",
    ),
}


def model_of(case):
    priors, likelihood, _ = CASES[case]
    return ulam.Model(f"{priors}\ny ~ {likelihood}", data=DATA), {"y": likelihood}


def discrepancy(model, kernel, draws=3000):
    """The greatest difference from the prior, in standard errors, of bounded functions and of their products."""
    post = quietly(ulam.sample, model, method=kernel, chains=2, draws=draws, seed=1)
    prior = model.prior_predictive(20_000, seed=1)

    def statistics(values, lead):
        flat = np.concatenate([values[name].reshape(*lead, -1)[..., :6] for name in model.parameters], axis=-1)
        first, second = np.triu_indices(flat.shape[-1])
        bounded = np.arcsinh(flat)
        return np.concatenate([bounded, bounded[..., first] * bounded[..., second]], axis=-1)

    exact = statistics(prior, (20_000,))
    found = quietly(ulam.Posterior.from_draws, {"x": statistics(post.draws, (2, draws))}).summary()
    errors = np.sqrt(found["mcse"].to_numpy() ** 2 + exact.var(axis=0) / len(exact) + 1e-20)
    return np.max(np.abs(found["mean"].to_numpy() - exact.mean(axis=0)) / errors)


@pytest.mark.parametrize("case", CASES)
def test_the_updates_that_are_found_keep_the_joint_distribution(case):
    model, blocks = model_of(case)
    found = [how for _, how in Gibbs(blocks).updates(model)[1:]]
    assert "; ".join(found) == CASES[case][2]
    assert discrepancy(model, Gibbs(blocks)) < 4.5


@pytest.mark.parametrize(
    ("case", "blocks", "options"),
    [
        ("hierarchy", {}, {"scan": "random"}),
        ("hierarchy", {("v", "t"): NUTS(), "m": Ensemble()}, {}),
        ("bounds", {"b": Slice(), "c": Metropolis()}, {"scan": "random"}),
        ("bounds", {("a", "b"): "nuts", "b": "auto"}, {}),
        ("counts", {}, {"rest": "nuts"}),
        ("correlation", {}, {"rest": "nuts"}),
        ("change", {"k": Slice()}, {}),
    ],
)
def test_other_kernels_and_scans_keep_it(case, blocks, options):
    model, own = model_of(case)
    assert discrepancy(model, Gibbs(own | blocks, **options)) < 4.5


def test_a_wrong_conditional_is_caught():
    model, blocks = model_of("hierarchy")
    text = "inverse_gamma({}, 3 + sum((u - m)^2) / 2)"
    assert discrepancy(model, Gibbs(blocks | {"v": text.format(5.5)})) < 4.5
    assert discrepancy(model, Gibbs(blocks | {"v": text.format(6)})) > 6


def test_a_dropped_jacobian_is_caught(monkeypatch):
    model, blocks = model_of("hierarchy")
    constrain = Support.constrain
    monkeypatch.setattr(Support, "constrain", lambda support, free: (constrain(support, free)[0], []))
    assert discrepancy(model, Gibbs(blocks | {("v", "t"): NUTS()})) > 6
