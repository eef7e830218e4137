"""Diagnostics against ArviZ and closed forms, and the verdict on chains whose faults are known."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ulam
from chains import autoregression, false_alarm_rate, quietly

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    import arviz


def judge(derived=(), **draws):
    return quietly(ulam.Posterior.from_draws, draws, derived=derived)


def sound(seed=0, shape=(4, 1000)):
    return autoregression(np.random.default_rng(seed), 0.3, shape)


@pytest.mark.parametrize("shape", [(4, 1000), (2, 333), (3, 20), (4, 6000)])
@pytest.mark.parametrize("correlation", [-0.6, 0, 0.7, 0.999])
@pytest.mark.parametrize(
    "transform", [np.positive, np.exp, lambda x: np.round(2 * x, 1)], ids=["plain", "skew", "ties"]
)
def test_diagnostics_equal_those_of_arviz(shape, correlation, transform):
    x = transform(autoregression(np.random.default_rng(1), correlation, shape))
    data = arviz.convert_to_dataset({"x": x})
    expected = {
        "mean": x.mean(),
        "sd": x.std(ddof=1),
        "q5": np.quantile(x, 0.05),
        "median": np.median(x),
        "q95": np.quantile(x, 0.95),
        "mcse": float(arviz.mcse(data)["x"]),
        "ess_bulk": float(arviz.ess(data)["x"]),
        "r_hat": float(arviz.rhat(data)["x"]),
    }
    if x.max() > expected["q95"]:
        expected["ess_tail"] = float(arviz.ess(data, method="tail", prob=(0.05, 0.95))["x"])
    row = judge(x=x).summary().row(0, named=True)
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-8)


def test_autocorrelation_follows_its_definition_at_short_and_long_lags():
    x = autoregression(np.random.default_rng(0), 0.99, (2, 900, 3))
    centred = x - x.mean(axis=1, keepdims=True)
    sums = np.stack([(centred[:, lag:] * centred[:, : 900 - lag]).sum(axis=1) for lag in range(800)], axis=1)
    posterior = judge(x=x)
    assert posterior.autocorrelation("x", 800) == pytest.approx(sums / sums[:, :1], abs=1e-12)
    assert posterior.autocorrelation("x[1]", 5) == pytest.approx((sums / sums[:, :1])[:, :5, 1])


def test_monte_carlo_errors_cover_the_truth():
    summary = judge(x=autoregression(np.random.default_rng(0), 0.8, (4, 1000, 1000))).summary()
    assert (summary["mean"] / summary["mcse"]).std() == pytest.approx(1, abs=4 / np.sqrt(2000))


@pytest.mark.parametrize(("ess", "columns", "runs"), [(450, 1, 600), (450, 10, 400), (1000, 100, 100)])
def test_sound_runs_seldom_raise_an_alarm(ess, columns, runs):
    alarms, high_r_hat = false_alarm_rate(runs, ess, columns, seed=0)
    assert alarms < 0.05
    assert high_r_hat > 0.15


@pytest.mark.parametrize("unit", [1e-200, 1e-8, 1, 1e8, 1e200])
def test_the_verdict_does_not_depend_on_units(unit):
    good, expected = judge(x=sound() * unit), judge(x=sound()).summary()
    assert good.reliable
    assert good.summary()["mcse"][0] / unit == pytest.approx(expected["mcse"][0])

    frozen = sound()
    frozen[2] = 0.1
    assert "Chain 2 is stuck" in judge(x=frozen * unit).warnings[0]
    constant = judge(x=np.full((4, 1000), 0.1 * unit))
    assert not constant.reliable
    assert np.isnan(constant.summary()["ess_bulk"][0])


@pytest.mark.parametrize(("shift", "scale"), [(0.5, 1), (0, 2), (40, 1)])
def test_chains_that_disagree_are_flagged(shift, scale):
    x = sound(shape=(4, 1000, 30))
    x[0, :, 7] = shift + scale * x[0, :, 7]
    posterior = judge(x=x)
    assert not posterior.reliable
    assert "disagree about x[7] " in posterior.warnings[0]


def test_slow_drifting_and_short_chains_are_flagged():
    slow = judge(x=autoregression(np.random.default_rng(0), 0.95, (4, 1000)))
    assert not slow.reliable
    assert not judge(x=sound(shape=(1, 4000)) + np.linspace(0, 1, 4000)).reliable
    assert "under 200" in judge(x=sound(shape=(4, 30))).warnings[0]
    assert "nothing can be checked" in judge(x=sound(shape=(4, 3))).warnings[0]


def test_constants_padding_and_certain_values_are_not_stuck_chains():
    x = sound()
    padded = np.stack([x, np.where(sound(1) > 1, 3 + x, np.nan), np.full_like(x, np.nan)], axis=-1)
    rare = np.zeros(x.shape, int)
    rare[1, 500] = 1
    posterior = judge(x=padded, k=np.full(x.shape, 2), rare=rare, one=(x + 1) - x, c=0 * x, derived=["one", "c"])
    assert posterior.reliable
    assert posterior.draws["k"].dtype == np.int64
    assert abs(posterior.means["x"][1].mean - 3) < 4 * posterior.means["x"][1].sdev < 0.3
    assert not judge(k=np.arange(4)[:, None] + np.zeros(1000, int)).reliable


@settings(derandomize=True, max_examples=150, deadline=None)
@given(arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=3, max_side=9), elements=st.floats()))
def test_any_draws_get_a_summary_and_a_verdict(x):
    posterior = judge(x=x)
    assert posterior.summary().height == x[0, 0].size
    assert ("NOT RELIABLE" in repr(posterior)) != posterior.reliable
