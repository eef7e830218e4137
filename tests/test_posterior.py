"""What a Posterior gives: tables, gvars, exports, predictions and charts."""

import json
import pickle
import re

import gvar
import numpy as np
import polars as pl
import pytest

import ulam
from chains import assert_moments, autoregression

X = np.linspace(10, 12, 30)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.5, 30)
LINE = "c ~ flat(size=2)\n_fit = c[0] + c[1] * x\nmiddle = c[0] + 11 * c[1]\ny ~ normal(_fit, 0.5)"


@pytest.fixture(scope="module")
def posterior():
    return ulam.sample(ulam.Model(LINE, data={"x": X, "y": Y}), seed=1)


def test_the_summary_is_a_table_with_every_digit(posterior):
    summary = posterior.summary()
    assert isinstance(summary, pl.DataFrame)
    assert summary["parameter"].to_list() == ["c[0]", "c[1]", "middle"]
    assert summary["mean"][2] == pytest.approx(posterior.draws["middle"].mean(), rel=1e-13)
    assert posterior.summary("middle", "c[1]")["parameter"].to_list() == ["middle", "c[1]"]
    assert "shape: (3, 1)" in str(summary.select("sd"))
    with pytest.raises(ulam.InputError, match="Did you mean 'middle'"):
        posterior.summary("midle")


@pytest.mark.parametrize(
    ("mean", "sd", "pattern"),
    [
        (57635.968, 3e-5, r"57635\.96\d{5}"),
        (1.7e-7, 1e-10, r"1\.\d{5}e-07"),
        (4e20, 3e18, r"\d\.\d{4}e\+20"),
        (5, 3, r"\d\.\d\d"),
    ],
)
def test_printed_digits_follow_the_uncertainty(mean, sd, pattern):
    posterior = ulam.Posterior.from_draws({"b": np.random.default_rng(0).normal(mean, sd, (4, 1000))})
    for text in (
        str(posterior.summary()),
        repr(posterior.summary()),
        repr(posterior),
        posterior.summary()._repr_html_(),
    ):
        assert re.search(rf"^b +{pattern} ", text, re.MULTILINE), text


def test_a_long_summary_shows_every_name_and_escapes_it():
    rng = np.random.default_rng(0)
    summary = ulam.Posterior.from_draws({"z": rng.random((4, 300, 500)), "<b>": rng.random((4, 300))}).summary()
    assert "&lt;b&gt;" in summary._repr_html_()
    assert len(str(summary).splitlines()) < 45


def test_gvars_carry_the_posteriors_correlations(posterior):
    values = posterior.gvars()
    assert gvar.evalcov(values["c"]) == pytest.approx(np.cov(posterior.draws["c"].reshape(-1, 2).T))
    assert (values["c"][0] + 11 * values["c"][1] - posterior.gvars("middle")["middle"]).sdev < 1e-6
    assert values["middle"].sdev == pytest.approx(0.5 / np.sqrt(30), rel=0.1)


def test_the_errors_of_means_are_correlated_as_repeated_runs_are():
    rng, pulls = np.random.default_rng(0), []
    for _ in range(200):
        a, b = (autoregression(rng, correlation, (4, 1000)) for correlation in (0.7, -0.3))
        means = ulam.Posterior.from_draws({"a": a, "sum": a + b}).means
        difference = means["sum"] - means["a"]
        pulls.append(difference.mean / difference.sdev)
    assert 0.7 < np.std(pulls) < 1.2


def test_exports_hold_the_draws(posterior):
    frame = posterior.to_polars()
    assert frame.columns == ["chain", "draw", "c[0]", "c[1]", "middle"]
    assert frame.filter(chain=2, draw=7)["c[1]"].item() == posterior.draws["c"][2, 7, 1]
    exported = posterior.to_arviz()
    assert (exported.posterior["c"].values == posterior.draws["c"]).all()
    assert (exported.observed_data["y"].values == Y).all()
    assert not exported.sample_stats["diverging"].values.any()


def test_predictions_follow_the_closed_form(posterior):
    assert posterior.predict()["y"].shape == (4, 1000, 30)
    new = posterior.predict({"x": [11.0, 11.0]})["y"]
    assert_moments(new, Y.mean(), 0.5 * np.sqrt(1 + 1 / 30))


def test_a_pickle_keeps_correlations_even_if_the_model_cannot_be_kept(posterior):
    before = gvar.evalcorr(posterior.gvars()["c"])
    copy = pickle.loads(pickle.dumps(posterior))
    assert gvar.evalcorr(copy.gvars()["c"]) == pytest.approx(before)
    assert (copy.predict()["y"] == posterior.predict()["y"]).all()
    local = ulam.sample(ulam.Model.from_log_density(lambda x: -(x**2), {"x": ulam.real()}), seed=1)
    assert (pickle.loads(pickle.dumps(local)).draws["x"] == local.draws["x"]).all()


@pytest.mark.parametrize("kind", ["overview", "trace", "marginal", "autocorrelation", "pair", "predictive"])
def test_charts_are_valid_and_small_however_long_the_run(kind):
    posterior = ulam.sample(ulam.Model(LINE, data={"x": X, "y": Y}), draws=20_000, seed=1)
    chart = json.dumps(posterior.plot(kind).to_dict(), allow_nan=False)
    assert ('"y"' if kind == "predictive" else "c[1]") in chart
    assert len(chart) < 400_000
