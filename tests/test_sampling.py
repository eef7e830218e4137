"""`ulam.sample` on posteriors whose answers are known."""

import math

import numpy as np
import pytest
from scipy import stats

import ulam
from chains import CALIBRATION_MODEL, KERNELS, assert_moments, calibration_p_value, errors, quietly
from ulam.kernels import NUTS, Metropolis, Tempering


@pytest.mark.parametrize("method", KERNELS)
def test_every_support_is_sampled_rightly(method):
    model = ulam.Model("a ~ gamma(2, 3)\nb ~ beta(2, 5)\nw ~ dirichlet([1, 2, 3])\nt ~ laplace(1, 2)")
    posterior = ulam.sample(model, method=method, seed=1)
    assert (posterior.method, posterior.compiled, posterior.draws["w"].shape) == (method, True, (4, 1000, 3))
    truths = {"a": stats.gamma(2, scale=1 / 3), "b": stats.beta(2, 5), "w": stats.beta([1, 2, 3], [5, 4, 3])}
    for name, truth in (truths | {"t": stats.laplace(1, 2)}).items():
        assert_moments(truth.cdf(posterior.draws[name]), 0.5, 12**-0.5)


@pytest.mark.parametrize("method", [*KERNELS, Tempering("ensemble"), NUTS(metric="diagonal")], ids=str)
def test_simulation_based_calibration(method):
    assert calibration_p_value(method, runs=300) > 0.001


@pytest.mark.parametrize("method", KERNELS)
def test_calibration_catches_a_dropped_jacobian(method):
    assert calibration_p_value(method, runs=300, text=CALIBRATION_MODEL + "    target += -log(sigma)") < 0.001


def test_nuts_has_no_bias_in_two_million_effective_draws():
    x = ulam.sample(ulam.Model("x ~ normal(0, sqrt(3), size=10)"), draws=130_000, seed=1).draws["x"]
    squares = (x**2).mean(axis=2)
    assert errors(squares, 3) < 4
    assert ulam.Posterior.from_draws({"x": squares}).summary()["ess_bulk"][0] * 10 > 1.5e6


@pytest.mark.parametrize("acceptance", [0.3, 0.8])
def test_steps_that_are_taken_again_in_pieces_bias_nothing(acceptance):
    # The log of this gamma has a wall on one side, where long steps fail.
    model = ulam.Model("x ~ gamma(0.3, 1, size=2)")
    posterior = quietly(ulam.sample, model, method=NUTS(target_acceptance=acceptance), draws=40_000, seed=1)
    assert posterior.chain_stats["rescues"].sum() > 100
    assert_moments(stats.gamma(0.3).cdf(posterior.draws["x"]), 0.5, 12**-0.5)


@pytest.mark.parametrize("method", KERNELS[:4])
def test_extreme_scales_and_correlations_need_no_help(method):
    model = ulam.Model("""
        a ~ normal(3e-6, 1e-8)
        b ~ normal(-5e10, 1e8)
        u ~ normal(1000, 1)
        v ~ normal(0.9999 * u, sqrt(1 - 0.9999^2))
    """)
    draws = ulam.sample(model, method=method, seed=1).draws
    assert_moments(draws["a"], 3e-6, 1e-8)
    assert_moments(draws["b"], -5e10, 1e8)
    assert_moments(draws["u"], 1000, 1)
    assert_moments(draws["v"] - 0.9999 * draws["u"], 0, math.sqrt(1 - 0.9999**2))


@pytest.mark.parametrize("method", KERNELS[:4])
def test_a_regression_on_raw_years_matches_its_closed_form(method):
    year = np.arange(1990.0, 2030)
    x = np.vander(year, 3)
    y = 4e5 + 30 * (year - 2000) ** 2 + np.random.default_rng(0).normal(0, 0.01, 40)
    model = ulam.Model("beta ~ flat(size=3)\nsigma ~ flat(lower=0)\ny ~ normal(X @ beta, sigma)", data={"X": x, "y": y})
    draws = ulam.sample(model, method=method, seed=1).draws
    basis = np.linalg.qr(np.vander(year - 2000, 3))[0]
    squares = np.sum((y - basis @ (basis.T @ y)) ** 2)
    assert_moments(stats.chi2(40 - 3 - 1).cdf(squares / draws["sigma"] ** 2), 0.5, 12**-0.5)
    assert_moments((draws["beta"] @ x.T - y) @ basis / draws["sigma"][..., None], 0, 1)


def test_a_function_that_is_called_back_gets_the_ensemble():
    calls = []

    def logp(mu, tau):
        calls.append(mu)
        return -0.5 * ((mu - 2) / 3) ** 2 - tau

    posterior = ulam.sample(ulam.Model.from_log_density(logp, {"mu": ulam.real(), "tau": ulam.positive()}), seed=1)
    assert (posterior.method, posterior.compiled) == ("ensemble", False)
    assert "Not compiled" in repr(posterior)
    assert_moments(posterior.draws["mu"], 2, 3)
    assert_moments(np.exp(-posterior.draws["tau"]), 0.5, 12**-0.5)


def test_a_users_proposal_acts_on_the_parameters_own_scale():
    def scaling(values, rng):
        factor = math.exp(rng.normal())
        return {"x": values["x"] * factor}, math.log(factor)

    def mean_error(propose):
        posterior = quietly(ulam.sample, ulam.Model("x ~ gamma(3, 1)"), method=Metropolis(propose, steps=2), seed=1)
        return errors(posterior.draws["x"], 3)

    assert mean_error(scaling) < 4
    assert mean_error(lambda values, rng: {"x": values["x"] + 3 * rng.normal()}) < 4
    assert mean_error(lambda values, rng: scaling(values, rng)[0]) > 10


@pytest.mark.parametrize("method", KERNELS[:4])
def test_nan_proposals_are_rejected_counted_and_reported(method):
    model = ulam.Model("x ~ flat()\ntarget += log(x) - x")
    posterior = quietly(ulam.sample, model, method=method, seed=1)
    assert errors(posterior.draws["x"], 2) < 4
    assert f"NaN or +inf at {posterior.nan_proposals:,} proposals" in " ".join(posterior.warnings)


@pytest.mark.parametrize("method", KERNELS[:4])
def test_a_hard_wall_is_no_divergence(method):
    model = ulam.Model("x ~ normal(0, 1, size=2)\ntarget += 0 if x[0] > x[1] else -inf")
    x = ulam.sample(model, method=method, seed=1).draws["x"]
    assert errors(x, [math.pi**-0.5, -(math.pi**-0.5)]).max() < 4


def test_a_density_that_falls_to_zero_at_a_wall_is_no_divergence():
    posterior = ulam.sample(ulam.Model("p ~ flat()\nk ~ binomial(20, p)", data={"k": 1}), seed=1)
    assert posterior.divergences == 0
    assert errors(stats.beta(2, 20).cdf(posterior.draws["p"]), 0.5) < 4


@pytest.mark.parametrize("seed", range(8))
def test_chains_are_not_pinned_to_the_walls_of_a_prior_that_is_a_box(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 10, 50)
    y = (4.3 - x) * rng.normal(1, 0.5, 50) + rng.normal(0, 0.3, 50)

    def log_likelihood(m, b, log_f):
        variance = 0.09 + (m * x + b) ** 2 * np.exp(2 * log_f)
        return -0.5 * np.sum((y - m * x - b) ** 2 / variance + np.log(variance))

    def log_prior(m, b, log_f):
        return 0.0 if -5 < m < 0.5 and 0 < b < 10 and -10 < log_f < 1 else -np.inf

    supports = dict.fromkeys(["m", "b", "log_f"], ulam.real())
    posterior = ulam.sample(ulam.Model.from_log_density(log_likelihood, supports, log_prior=log_prior), seed=seed)
    assert posterior.reliable
    assert abs(posterior.draws["m"].mean() + 1) < 4 * posterior.draws["m"].std()


@pytest.mark.parametrize("method", KERNELS[:4])
@pytest.mark.parametrize(
    "text",
    [
        "x ~ flat()\ntarget += -log1p(exp(-x))",
        "x ~ flat(lower=0)\nm ~ normal(0, 1)",
        "x ~ flat(lower=0)\ntarget += -log(x) - x",
    ],
)
def test_an_improper_posterior_ends_and_is_named(method, text):
    with pytest.warns(ulam.ReliabilityWarning, match="seems improper.* along x"):
        ulam.sample(ulam.Model(text), method=method, seed=1)


TWO_MODES = "x ~ flat()\ntarget += logsumexp([-0.5 * (x - 20)^2, -0.5 * (x + 20)^2])"


@pytest.mark.parametrize("kernel", KERNELS[:4])
def test_tempering_gives_each_mode_its_half(kernel):
    x = ulam.sample(ulam.Model(TWO_MODES), method=Tempering(kernel), init={"x": 20}, seed=1).draws["x"]
    assert errors(x > 0, 0.5) < 4
    assert_moments(np.abs(x), 20, 1)


@pytest.mark.parametrize("method", ["nuts", "metropolis"])
def test_chains_in_different_modes_are_flagged(method):
    with pytest.warns(ulam.ReliabilityWarning, match="disagree about x.*tempering"):
        ulam.sample(ulam.Model(TWO_MODES), method=method, init=[{"x": 20}, {"x": -20}] * 2, seed=1)


def test_chains_leave_a_local_mode_of_negligible_mass():
    model = ulam.Model("x ~ flat()\ntarget += logsumexp([-0.5 * (x - 20)^2, -40 - 0.5 * (x + 16)^2])")
    runs = [quietly(ulam.sample, model, seed=seed) for seed in range(10)]
    restarted = [run for run in runs if "started again" in " ".join(run.warnings)]
    assert sum(run.reliable and run.draws["x"].min() > 0 for run in restarted) >= 5


@pytest.mark.parametrize("seed", range(3))
def test_the_centred_funnel_reports_divergences(seed):
    with pytest.warns(ulam.ReliabilityWarning, match="divergences.*funnel"):
        posterior = ulam.sample(ulam.Model("v ~ normal(0, 3)\nx ~ normal(0, exp(v / 2), size=9)"), seed=seed)
    assert 0 < posterior.to_arviz().sample_stats["diverging"].sum() <= posterior.divergences


def test_a_change_point_is_sampled_without_gradients():
    t = np.arange(60)
    y = np.random.default_rng(0).normal(t >= 25, 1)
    model = ulam.Model("c ~ uniform(0, 60)\nm ~ flat()\ny ~ normal(m + (t > c), 1)", data={"t": t, "y": y})
    weights = np.exp(-30 * np.var(y - (t > t[:, None] + 0.5), axis=1))
    assert errors(ulam.sample(model, seed=1).draws["c"], np.average(t + 0.5, weights=weights)) < 4


@pytest.mark.parametrize("method", ["auto", "ensemble"])
def test_parameters_that_only_their_sum_informs_seem_improper(method):
    with pytest.warns(ulam.ReliabilityWarning, match="seems improper.* along a, b"):
        ulam.sample(ulam.Model("a ~ flat()\nb ~ flat()\ny ~ normal(a + b, 1)", data={"y": 1}), method=method, seed=1)


def test_derived_constants_and_fixed_elements_raise_no_alarm():
    posterior = ulam.sample(ulam.Model("R ~ lkj(2, size=3)\nw ~ dirichlet([1, 1, 1])\ntotal = sum(w)\ntwo = 2"), seed=1)
    assert posterior.warnings == posterior.model.warnings
    assert posterior.gvars()["two"].sdev == 0


def test_a_slowly_mixing_chain_runs_longer_unless_draws_is_given():
    model, method = ulam.Model("x ~ normal(0, 1, size=10)"), Metropolis(steps=1)
    assert not quietly(ulam.sample, model, method=method, draws=1000, seed=1).reliable
    posterior = ulam.sample(model, method=method, seed=1)
    longer = ulam.sample(model, method=method, draws=1000, thin=posterior.thin, seed=1)
    assert posterior.thin > 1
    assert (posterior.draws["x"] == longer.draws["x"]).all()


@pytest.mark.parametrize("kernel", ["nuts", "ensemble"])
def test_tempering_weighs_modes_of_unequal_width(kernel):
    model = ulam.Model("""
        x ~ uniform(-50, 50, size=2)
        target += logsumexp([log(0.3 / 0.2^2) - sum((x - 20)^2) / 0.08, log(0.7) - sum((x + 20)^2) / 2])
    """)
    assert errors(ulam.sample(model, method=Tempering(kernel), seed=1).draws["x"][..., 0] > 0, 0.3) < 4


def test_tempering_weighs_a_mode_ten_times_narrower():
    model = ulam.Model("""
        x ~ uniform(-50, 50, size=3)
        target += logsumexp([log(0.3 / 0.1^3) - sum((x - 20)^2) / 0.02, log(0.7) - sum((x + 20)^2) / 2])
    """)
    assert errors(ulam.sample(model, method="tempering", seed=1).draws["x"][..., 0] > 0, 0.3) < 4
