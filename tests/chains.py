"""Chains with known properties, and checks in units of Monte Carlo error."""

import warnings

import numpy as np
from scipy import signal, stats

import ulam

KERNELS = ["nuts", "metropolis", "slice", "ensemble", "tempering"]


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ulam.ReliabilityWarning)
        return function(*arguments, **options)


def autoregression(rng, correlation, shape):
    """Stationary unit normal chains with the axes (chain, draw, ...)."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


def errors(values, truth):
    """How many Monte Carlo errors the means of these chains are from the truth."""
    summary = quietly(ulam.Posterior.from_draws, {"x": np.asarray(values, float)}).summary()
    return np.abs(summary["mean"].to_numpy() - np.ravel(truth)) / summary["mcse"].to_numpy()


def assert_moments(values, mean, sd):
    standard = (values - mean) / sd
    assert errors(standard, 0).max() < 4.5
    assert errors(standard**2, 1).max() < 4.5


def false_alarm_rate(runs, ess, columns, seed):
    """The share of sound runs, of 4 chains of 1000 draws, that are called not reliable; and that have R-hat > 1.01."""
    rng, alarms, high = np.random.default_rng(seed), 0, 0
    for _ in range(runs):
        chains = autoregression(rng, (4000 - ess) / (4000 + ess), (4, 1000, columns))
        posterior = quietly(ulam.Posterior.from_draws, {"x": chains})
        alarms, high = alarms + (not posterior.reliable), high + (posterior.summary()["r_hat"].max() > 1.01)
    return alarms / runs, high / runs


CALIBRATION_MODEL = """
    a ~ student_t(5, 0, 1)
    b ~ uniform(-1, 2)
    sigma ~ gamma(2, 2)
    y ~ normal(a + b * x, sigma)
"""


def calibration_p_value(method, runs, text=CALIBRATION_MODEL):
    """Simulation-based calibration (Talts et al. 2018): the truth's rank among its posterior's draws is uniform.

    NumPy simulates the truths and the data. The log likelihood is ranked too, since it sees faults that the
    parameters alone hide. Returns the least p-value, corrected for the number of tests.
    """
    rng, x, ranks = np.random.default_rng(0), np.linspace(0, 2, 4), []
    for seed in range(runs):
        truth = np.array([rng.standard_t(5), rng.uniform(-1, 2), rng.gamma(2, 1 / 2)])
        y = rng.normal(truth[0] + truth[1] * x, truth[2])
        model = ulam.Model(text, data={"x": x, "y": y})
        draws = quietly(ulam.sample, model, method=method, chains=1, draws=19, thin=8, seed=seed).draws
        points = np.vstack([truth, np.column_stack([draws[name][0] for name in ("a", "b", "sigma")])])
        a, b, sigma = points.T[..., None]
        quantities = np.column_stack([points, -(np.log(sigma) + 0.5 * ((y - a - b * x) / sigma) ** 2).sum(axis=1)])
        ranks.append((quantities[1:] < quantities[0]).sum(axis=0))
    # A shift shows in the ranks, and a wrong width in their distances from the middle.
    offsets, uniform = np.array(ranks) - 9.5, np.arange(20) - 9.5
    z = [(offsets**power - np.mean(uniform**power)).mean(axis=0) / np.std(uniform**power) for power in (1, 2)]
    return min(1, 8 * 2 * stats.norm.sf(np.abs(z).max() * np.sqrt(runs)))
