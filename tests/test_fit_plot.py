"""`Posterior.plot("fit")`, against the exact band of a straight line."""

import numpy as np
import pytest

import ulam

X = np.arange(8.0)
DATA = {"x": X, "y": 1 + 2 * X + np.cos(X), "w": X % 3, "site": list("pqpqpqpq")}


def drawn(mean, *against):
    """The table behind the band."""
    posterior = ulam.sample(
        ulam.Model(f"a ~ normal(0, 1000 * std(y)); b ~ flat(); y ~ normal({mean}, 1)", data=DATA), seed=1
    )
    tables = posterior.plot("fit", *against).to_dict()["datasets"].values()
    (rows,) = (rows for rows in tables if "high" in rows[0])
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize(("mean", "is_smooth"), [("a + b*x", True), ("a + b*(x - mean(x^2))", False)])
def test_the_band_is_that_of_least_squares(mean, is_smooth):
    band = drawn(mean, "x")
    assert (band["x"].size > X.size) == is_smooth
    centre = np.polyval(np.polyfit(X, DATA["y"], 1), band["x"])
    sd = np.sqrt(1 / X.size + (band["x"] - X.mean()) ** 2 / (X.size * X.var()))
    # From 1000 draws, the 5% quantile has an error of 0.067 sd.
    for name, z in (("low", -1.645), ("fit", 0), ("high", 1.645)):
        assert np.abs((band[name] - centre) / sd - z).max() < 4 * 0.067


def test_no_curve_is_drawn_where_another_column_matters():
    assert drawn("a*w + b*x", "x")["x"].size == X.size
    assert set(drawn("a + b*(site == 'q')", "site")["x"]) == {"p", "q"}
    band = drawn("a*w + b*x")
    assert (band["x"] == band["fit"]).all()


def test_it_needs_an_observed_column():
    with pytest.raises(ulam.InputError, match="observes"):
        ulam.sample(ulam.Model("a ~ normal(0, 1)"), seed=1).plot("fit")
    with pytest.raises(ulam.InputError, match="column"):
        drawn("a + b*x", "time")
