"""Models from Python functions, compiled or called back, and the Jacobians of the supports."""

import math
import pickle

import numpy as np
import pytest

import ulam
from model_checks import assert_gradient_is_right

Y = np.array([0.5, -1.0, 2.0])
SUPPORTS = {"mu": ulam.real(), "tau": ulam.positive(), "z": ulam.real(3)}
AT = {"mu": 0.2, "tau": 1.5, "z": np.array([0.1, 0.2, -0.3])}


def log_likelihood(mu, tau, z):
    return -0.5 * np.sum((Y - mu - tau * z) ** 2)


def gradient(mu, tau, z):
    error = Y - mu - tau * z
    return {"z": tau * error, "mu": error.sum(), "tau": error @ z}


def log_prior(mu, tau, z):
    return -0.5 * z @ z - math.log1p(tau * tau)


def prior_gradient(mu, tau, z):
    return 0, -2 * tau / (1 + tau * tau), -z


@pytest.mark.parametrize("compile", [None, True, False])
def test_prior_likelihood_and_gradient(compile):
    options = {"log_prior": log_prior, "gradient": gradient, "prior_gradient": prior_gradient, "compile": compile}
    model = pickle.loads(pickle.dumps(ulam.Model.from_log_density(log_likelihood, SUPPORTS, **options)))
    assert (model.why_not_compiled is None) == (compile is not False)
    assert model.has_likelihood_split and not model.has_proper_prior
    terms = model.density.log_terms(model.unconstrain(AT)[None])[0]
    assert terms == pytest.approx([log_prior(**AT) + math.log(1.5), log_likelihood(**AT)])
    assert model.log_density(AT) == pytest.approx(log_prior(**AT) + log_likelihood(**AT))
    for beta in (1.0, 0.25):
        assert_gradient_is_right(model, model.unconstrain(AT), beta)


def test_a_function_with_effects_is_called_back():
    calls = []

    def counting(x):
        calls.append(x)
        return -x * x

    model = ulam.Model.from_log_density(counting, {"x": ulam.real()})
    assert model.why_not_compiled and not model.density.has_gradient and not model.has_likelihood_split
    assert model.log_density({"x": 3}) == -9 and calls == [3.0]
    with pytest.raises(ulam.InputError, match="cannot be compiled"):
        ulam.Model.from_log_density(counting, {"x": ulam.real()}, compile=True)


def test_a_compiled_function_follows_later_changes_to_what_it_reads():
    centre = np.zeros(2)
    model = ulam.Model.from_log_density(lambda x: -np.sum((x - centre) ** 2), {"x": ulam.real(2)}, compile=True)
    assert model.agrees_with_original(np.zeros((1, 2)))
    centre += 3
    assert not model.agrees_with_original(np.zeros((1, 2)))
    model.starting_points(2, seed=0)
    assert model.density.log_terms(np.zeros((1, 2))).sum() == -18


@pytest.mark.parametrize("compile", [True, False])
def test_an_exception_passes_through(compile):
    model = ulam.Model.from_log_density(lambda x: math.log(x) - x, {"x": ulam.real()}, compile=compile)
    with pytest.raises(ValueError, match=r"math domain error|expected a positive"):
        model.explain_nan([-1.0]) if compile else model.density.log_terms(np.array([[-1.0]]))


@pytest.mark.parametrize("compile", [True, False])
def test_the_likelihood_is_not_asked_where_the_prior_is_zero(compile):
    model = ulam.Model.from_log_density(
        lambda x: math.log(x), {"x": ulam.real()}, log_prior=lambda x: 0.0 if 0 < x < 1 else -math.inf, compile=compile
    )
    assert model.log_density({"x": -1}) == -math.inf
    assert ((starts := model.starting_points(4, 0)) > 0).all() and (starts < 1).all()


@pytest.mark.parametrize(
    ("support", "free_elements"),
    [
        (ulam.positive(2), np.ravel),
        (ulam.interval(-1, [2, 5]), np.ravel),
        (ulam.interval(-math.inf, 3), np.ravel),
        (ulam.ordered((2, 3)), np.ravel),
        (ulam.ordered(3, lower=1), np.ravel),
        (ulam.ordered(3, upper=1), np.ravel),
        (ulam.ordered(3, lower=-2, upper=1), np.ravel),
        (ulam.simplex((2, 4)), lambda x: x[:, :-1].ravel()),
        (ulam.covariance(3), lambda x: x[np.tril_indices(3)]),
        (ulam.correlation(4), lambda x: x[np.tril_indices(4, -1)]),
    ],
)
def test_jacobians(support, free_elements):
    model = ulam.Model.from_log_density(lambda x: 0.0, {"x": support})
    position = np.random.default_rng(0).normal(size=model.density.dimension)

    def elements(point):
        return free_elements(model.constrain(point)["x"])

    matrix = [(elements(position + step) - elements(position - step)) / 2e-6 for step in 1e-6 * np.eye(len(position))]
    assert model.log_jacobian(position) == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-6)
    np.testing.assert_allclose(model.unconstrain(model.constrain(position)), position, atol=1e-10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ulam.interval(1, 0), "must be below"),
        (lambda: ulam.real(0), "from 1"),
        (lambda: ulam.simplex(None), "needs a size"),
        (lambda: ulam.Model(log_prior), "from_log_density"),
        (lambda: ulam.Model.from_log_density(log_prior, {}), "go in a dict"),
        (lambda: ulam.Model.from_log_density(lambda x: x, {"x": ulam.real}), "such as ulam.real"),
        (lambda: ulam.Model.from_log_density(lambda sigma: 0, {"sigam": ulam.real()}), "Did you mean 'sigma'"),
        (lambda: ulam.Model.from_log_density(lambda x: x, {"x": ulam.real(2)}).starting_points(1, 0), "one number"),
        (lambda: ulam.Model.from_log_density(lambda x: None, {"x": ulam.real()}).starting_points(1, 0), "not None"),
        (
            lambda: ulam.Model.from_log_density(lambda x: -math.inf, {"x": ulam.real()}).starting_points(1, 0),
            "No start",
        ),
        (lambda: ulam.Model.from_log_density(log_prior, SUPPORTS).prior_predictive(), "written as text"),
        (lambda: ulam.Model.from_log_density(log_prior, SUPPORTS, log_prior=log_prior, gradient=gradient), "both"),
        (lambda: ulam.Model.from_log_density(lambda x: 0, {"x": ulam.simplex(2)}).unconstrain({"x": [1, 1]}), "add up"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ulam.InputError, match=message):
        make()


@pytest.mark.parametrize("by_s", [lambda s: 1 - 2 / s, lambda s: 2 - s, lambda s: 0.0])
def test_a_wrong_gradient_is_refused(by_s):
    model = ulam.Model.from_log_density(
        lambda m, s: 2 * np.log(s) - s - m**2 / 2,
        {"m": ulam.real(), "s": ulam.positive()},
        gradient=lambda m, s: {"m": -m, "s": by_s(s)},
        compile=False,
    )
    with pytest.raises(ulam.InputError, match="gradient by s is not that of the log density"):
        model.starting_points(4, 1)


@pytest.mark.parametrize("scale", [1e-8, 1e-4, 1, 1e8])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_right_gradient_is_accepted_at_any_scale_and_precision(scale, precision):
    model = ulam.Model.from_log_density(
        lambda x: precision(1000 - np.log1p((x / scale) ** 2)),
        {"x": ulam.real()},
        gradient=lambda x: -2 * x / (scale**2 + x**2),
        compile=False,
    )
    assert np.isfinite(model.starting_points(4, 1)).all()
