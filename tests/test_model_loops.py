"""Loops in a model's text give what plain Python gives, with a graph that does not grow with the rows."""

import math

import numpy as np
import pytest
from scipy import special, stats

import ulam
from model_checks import assert_gradient_is_right

HEAD = "a ~ flat()\nb ~ flat(size=3)\n"


def table(n):
    rng = np.random.default_rng(n)
    columns = {"x": rng.normal(size=n), "y": rng.normal(size=n), "X": rng.normal(size=(n, 3))}
    return {"n": n, "g": rng.integers(0, 3, n), "h": rng.integers(3, 6, n), **columns}


# Each is both a model's text and Python, in which `total` stands for target.
BODIES = {
    "rows": """
for i in range(n):
    m = a + X[i] @ b + b[g[i]] * x[i]
    total += -(y[i] - m)**2
""",
    "lags": """
for t in range(3, n):
    total += -(y[t] - sum(b[k] * y[t - 1 - k] for k in range(3)) - a * sum(b * x[t - 3:t]))**2
""",
    "a carried number": """
s = a * a + 1
for t in range(n):
    s = sqrt(1 + b[0]**2 * x[t]**2 + 0.3 * tanh(b[1]) * s**2)
    total += -log(s) - (y[t] / s)**2
total += s
""",
    "a root that is not just squared": """
s = zeros(n) - a
for t in range(2, n):
    s[t] = sqrt(1 + x[t]**2 + 0.3 * b[0] * s[t - 1]**2 + 0.1 * s[t - 2])
total += -sum((s - y)**2)
""",
    "a root that is squared at two lags": """
s = zeros(n) - a
for t in range(2, n):
    s[t] = sqrt(1 + x[t]**2 + 0.3 * b[0] * s[t - 1]**2 + tanh(b[2] * s[t - 2]**2))
total += -sum((s - y)**2)
""",
    "moving average": """
err = zeros(n)
err[0] = y[0] - a
err[1] = y[1] - a
for t in range(2, n):
    forecast = a + b[0] * y[t - 1] + 0.3 * b[1] * err[t - 1] + 0.2 * b[2] * err[t - 2]
    err[t] = y[t] - forecast
total += -sum(err**2)
""",
    "coupled": """
u = zeros(n)
v = zeros(n)
u[0] = a
for t in range(1, n):
    u[t] = 0.5 * u[t - 1] + b[0] * sin(v[t - 1]) + x[t]
    v[t] = 0.4 * v[t - 1] + b[1] * tanh(u[t])
total += -sum((y - u - v)**2)
""",
    "learning": """
q = zeros(3)
for t in range(n):
    total += a * q[g[t]] - logsumexp(a * q)
    q[g[t]] += 0.3 * tanh(b[0]) * (y[t] - q[g[t]])
total += sum(b * q)
""",
    "ratings": """
r = zeros(6)
for t in range(n):
    shift = a * tanh(y[t] - r[g[t]] + r[h[t]])
    r[g[t]] = r[g[t]] + 0.1 * shift
    r[h[t]] = r[h[t]] - 0.1 * shift * b[0]
    total += -shift**2
""",
    "hidden Markov": """
p = exp(b) / sum(exp(b))
move = array([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.3, 0.3, 0.4]])
for t in range(n):
    joint = (p @ move) * exp(-(y[t] - a * b)**2)
    total += log(sum(joint))
    p = joint / sum(joint)
""",
    "Kalman filter": """
m = a
var = 1
for t in range(n):
    var = var + exp(b[0])
    gain = var / (var + exp(b[1]))
    total += -(y[t] - m)**2 / (var + exp(b[1])) - log(var + exp(b[1]))
    m = m + gain * (y[t] - m)
    var = (1 - gain) * var
""",
    "a running sum": """
acc = 0
for i in range(n):
    acc += (a - x[i])**2 * b[1]
total += -acc
""",
    "backwards": """
w = zeros(n)
for t in range(n - 2, -1, -1):
    w[t] = 0.5 * b[0] * w[t + 1] + a * x[t]
total += -sum(w**2)
""",
    "nested": """
m = zeros((n, 3))
for k in range(3):
    for i in range(n):
        m[i, k] = X[i, k] * b[k]
for i in range(n):
    for k in range(3):
        total += -(m[i, k] - a)**2 * k
""",
    "rows of a matrix": """
m = zeros((n, 3))
for t in range(1, n):
    m[t] = 0.5 * tanh(a) * m[t - 1] + b * X[t]
total += -sum(m**2)
""",
    "elements": """
for value in y:
    total += logsumexp([-(value - a)**2, -(value - b[0])**2]) + (b * value)[1]
""",
    "a comprehension": """
total += sum(-(y[i] - a * x[i] - b[g[i]])**2 for i in range(n))
""",
    "a first pass apart": """
s = a
for t in range(n):
    s = x[t] if t == 0 else 0.5 * b[0] * s + x[t]
    total += -s**2
""",
    "a guarded index": "for t in range(n):\n    total += -(a - (x[t - 1] if t > 0 else b[0]))**2\n",
}
# These must run pass by pass.
UNROLLED = {
    "a growing slice": "for t in range(1, n):\n    total += -(a * sum(x[:t]) - b[0])**2\n",
    "ragged": "for i in range(n):\n    for k in range(g[i]):\n        total += -(b[k] - a * x[i])**2\n",
    "a long carried array": "m = a * x\nfor k in range(5):\n    m = m + tanh(m * b[0])\ntotal += -sum(m**2)\n",
    "the same pass": "r = zeros(3)\nfor t in range(1, n):\n    r[g[t]] = a * x[t] + r[0] / 4\n    r[1] = r[g[t - 1]] * b[0] / 3\ntotal += sum(r)\n",  # noqa: E501
}


def by_python(body, data, values):
    names = {name: getattr(np, name) for name in ("zeros", "sqrt", "tanh", "log", "exp", "sin", "array")}
    names |= {"sum": lambda x: np.sum(list(x)), "logsumexp": special.logsumexp, "total": 0.0, **data, **values}
    exec(body, names)
    return names["total"]


def model_of(body, n):
    return ulam.Model(HEAD + body.replace("total", "target"), data=table(n))


@pytest.mark.parametrize("n", [5, 40, 700])
@pytest.mark.parametrize("name", [*BODIES, *UNROLLED])
def test_a_loop_is_what_python_computes(name, n):
    body, values = (BODIES | UNROLLED)[name], {"a": 0.7, "b": np.array([0.4, -0.6, 0.9])}
    model = model_of(body, n)
    assert model.log_density(values) == pytest.approx(by_python(body, table(n), values), rel=1e-11)
    assert_gradient_is_right(model, model.unconstrain(values), beta=0.5)


@pytest.mark.parametrize("name", BODIES)
def test_the_graph_does_not_grow_with_the_rows(name):
    assert len(model_of(BODIES[name], 5000).structure.graph) <= len(model_of(BODIES[name], 50).structure.graph) + 3


def test_parameters_declared_in_a_loop():
    y = table(30)["y"]
    model = ulam.Model(
        """
        s ~ half_normal(1)
        x[0] ~ normal(0, 2)
        for t in range(1, len(y)):
            x[t] ~ normal(x[t - 1], s)
        for t in range(len(y)):
            noise[t] ~ gamma(2, 3)
            y[t] ~ normal(x[t], noise[t])
        """,
        data={"y": y},
    )
    assert model.layout == {"s": (), "x": (30,), "noise": (30,)}
    assert model.coordinate_names[:3] == ["s", "x[0]", "x[1]"]
    position = np.random.default_rng(0).normal(size=61)
    s, x, noise = model.constrain(position).values()
    expected = stats.halfnorm.logpdf(s) + stats.norm.logpdf(x[0], 0, 2) + stats.norm.logpdf(np.diff(x), 0, s).sum()
    expected += (stats.gamma.logpdf(noise, 2, 0, 1 / 3) + stats.norm.logpdf(y, x, noise)).sum()
    assert model.log_density({"s": s, "x": x, "noise": noise}) == pytest.approx(expected, rel=1e-12)
    assert_gradient_is_right(model, position)
    draws = model.prior_predictive(2000, seed=0)
    steps = np.diff(draws["x"]) / draws["s"][:, None]
    assert stats.kstest(steps.ravel(), "norm").pvalue > 1e-4
    assert draws["y"].shape == (2000, 30)


@pytest.mark.parametrize("count", [2, 9])
def test_vectors_and_bounds_declared_in_a_loop(count):
    model = ulam.Model(f"""
        top ~ exponential(1)
        for j in range({count}):
            w[j] ~ dirichlet([1, 2, 3])
            v[j] ~ multivariate_normal(w[j], eye(3))
            for k in range(2):
                u[j, k] ~ uniform(0, top + j)
    """)
    assert model.layout == {"top": (), "w": (count, 3), "v": (count, 3), "u": (count, 2)}
    values = model.constrain(np.random.default_rng(0).normal(size=model.density.dimension))
    expected = -values["top"] - 2 * np.log(values["top"] + np.arange(count)).sum()
    expected += (
        stats.dirichlet([1, 2, 3]).logpdf(values["w"].T).sum() + stats.norm.logpdf(values["v"] - values["w"]).sum()
    )
    assert model.log_density(values) == pytest.approx(expected, rel=1e-12)
    draws = model.prior_predictive(500, seed=0)
    shares = draws["u"] / (draws["top"][:, None, None] + np.arange(count)[:, None])
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-4


def test_what_a_loop_records():
    model = ulam.Model("a ~ flat()\nfor t in range(1, 6):\n    step = a * t\n    s[t] = step + 1")
    assert list(model.layout) == ["a", "s"]
    np.testing.assert_array_equal(model.constrain([2])["s"], [math.nan, 3, 5, 7, 9, 11])


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("head", ["x = zeros(n)", "x[0] = 0", "x = ones(n); x[0] = 0"])
def test_an_array_of_fixed_and_free_elements(head, n):
    model = ulam.Model(f"{head}\nfor t in range(1, n):\n    x[t] ~ normal(x[t - 1], 1)", data={"n": n})
    x = model.constrain(np.arange(1.0, n))["x"]
    assert model.layout == {"x": (n,)} and x.tolist() == list(range(n))
    assert model.log_density({"x": x}) == pytest.approx((n - 1) * stats.norm.logpdf(1))


@pytest.mark.parametrize("n", [3, 12])
@pytest.mark.parametrize("head", ["", "r = zeros(n)"])
@pytest.mark.parametrize("between", ["", "for t in range(n):"])
def test_assigned_elements_are_observed(head, between, n):
    text = f"a ~ flat()\n{head}\nfor t in range(n):\n    r[t] = y[t] - a\n{between}\n    r[t] ~ normal(0, 1)"
    model = ulam.Model(text, data=table(n))
    assert model.parameters == ["a"]
    assert model.log_density({"a": 0.5}) == pytest.approx(stats.norm.logpdf(table(n)["y"], 0.5).sum())


def test_a_flat_parameter_may_be_given_its_prior_later():
    model = ulam.Model("x ~ flat(size=9)\nfor t in range(9):\n    x[t] ~ normal(t, 1)")
    assert model.density.log_terms(np.arange(9.0)[None])[0] == pytest.approx([9 * stats.norm.logpdf(0), 0])
