from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ulam
from chains import assert_moments, errors
from ulam.models import missing_normal

AIR_QUALITY = Path(__file__).parents[2] / "shared" / "data" / "airquality.csv"


def gapped(count, seed=0, noise=1.0):
    """y is missing where x is large, so the mean of the complete rows is far too low."""
    rng = np.random.default_rng(seed)
    x = rng.normal(10, 2, count)
    y = 3 * x + rng.normal(0, noise, count)
    return x, np.where(x > 11, np.nan, y), y


def test_a_monotone_pattern_has_its_exact_posterior():
    """With a flat mean, the posterior splits into one for x and one for the regression of y on x."""
    x, y, _ = gapped(30)
    prior = {"mean_sd": 1e6, "df": 3, "scale": 1e-9}
    post = ulam.sample(missing_normal({"x": x, "y": y}, prior=prior), draws=5000, seed=1)
    seen = ~np.isnan(y)
    design = np.column_stack([np.ones(30), x])
    fit, (squares,), *_ = np.linalg.lstsq(design[seen], y[seen])
    variance = squares / (3 + seen.sum() - 1 - 2)
    leverage = np.einsum("ri,ij,rj->r", design, np.linalg.inv(design[seen].T @ design[seen]), design)
    assert_moments(post.draws["missing"], design[~seen] @ fit, np.sqrt(variance * (1 + leverage[~seen])))
    assert errors(post.draws["mean"], [x.mean(), fit @ [1, x.mean()]]).max() < 4.5


@pytest.mark.parametrize("noise", [1.0, 1e-3])
def test_intervals_cover_the_hidden_values_and_are_no_wider_than_the_noise(noise):
    x, y, whole = gapped(600, noise=noise)
    cells = ulam.sample(missing_normal({"x": x, "y": y}), seed=2).cells()
    scores = (whole[cells["row"]] - cells["mean"].to_numpy()) / cells["sd"].to_numpy()
    assert set(cells["column"]) == {"y"} and abs(scores.std() - 1) < 0.25 and cells["sd"].max() < 1.2 * noise


def test_completed_tables_keep_the_data_and_vary_as_the_draws_do():
    x, y, _ = gapped(40)
    post = ulam.sample(missing_normal({"x": x, "y": y}), seed=3)
    tables = np.array([table.to_numpy() for table in post.completed(1000)])
    assert (tables[:, :, 0] == x).all() and (tables[:, ~np.isnan(y), 1] == y[~np.isnan(y)]).all()
    cells = post.cells()
    assert_moments(tables[None, :, np.isnan(y), 1], cells["mean"].to_numpy(), cells["sd"].to_numpy())
    assert post.completed(1)[0].columns == ["x", "y"] and "of 40 missing" in post.plot().to_json()


def test_every_way_to_mark_a_gap_gives_the_same_draws():
    values = np.column_stack(gapped(20)[:2]).round()
    listed = [[None if np.isnan(cell) else cell for cell in row] for row in values]
    forms = [
        listed,
        np.ma.masked_invalid(values),
        pd.DataFrame(values).astype("Int64"),
        pl.DataFrame(listed, orient="row"),
    ]
    expected = ulam.sample(missing_normal(values), seed=4).draws["missing"]
    for form in forms:
        assert np.array_equal(ulam.sample(missing_normal(form), seed=4).draws["missing"], expected)


def test_cells_too_many_to_record_can_still_be_had(monkeypatch):
    monkeypatch.setattr("ulam.models.missing_normal_model.MOST_RECORDED_CELLS", 5)
    x, y, whole = gapped(100)
    post = ulam.sample(missing_normal({"x": x, "y": y}), seed=5)
    assert "missing" not in post.draws and "too many to keep" in post.warnings[0]
    assert (np.abs(post.cells()["mean"].to_numpy() - whole[np.isnan(y)]) < 4.5).all()


@pytest.mark.skipif(not AIR_QUALITY.exists(), reason="the air quality data are not here")
def test_air_quality_agrees_with_maximum_likelihood():
    values = pl.read_csv(AIR_QUALITY)[:, :4].to_numpy().astype(float)
    mean, cov = np.nanmean(values, axis=0), np.diag(np.nanvar(values, axis=0))
    for _ in range(30):
        filled, extra, precision = values.copy(), np.zeros((4, 4)), np.linalg.inv(cov)
        for row, gap in zip(filled, np.isnan(values), strict=True):
            extra[np.ix_(gap, gap)] += (spread := np.linalg.inv(precision[np.ix_(gap, gap)]))
            row[gap] = mean[gap] - spread @ precision[np.ix_(gap, ~gap)] @ (row - mean)[~gap]
        mean, cov = filled.mean(axis=0), np.cov(filled.T, ddof=0) + extra / len(values)
    post = ulam.sample(missing_normal(values), seed=6)
    assert post.draws["missing"].shape[2] == 44 and errors(post.draws["mean"], mean).max() < 4.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2, 3, 4], "b": [None] * 4}, "column b is all missing"),
        ({"a": [1, 2, 3, 4], "b": [1, None, None, 2]}, "column b has only 2"),
        ({"a": [1, 2], "b": [3, 4]}, "a has 2 rows"),
        (np.eye(3), "3 rows with values, too few for its 3 columns"),
        ({"a": [1, 2, 3], "site": ["u", "v", "w"]}, "site must hold numbers, but has 'u' in row 0"),
        ({"a": [1, np.inf, 3]}, "a must be finite, but is inf in row 1"),
        ({"a": [1, 2, 3], "b": [1, 2, 3, 4]}, "a has 3 rows but b has 4"),
    ],
)
def test_bad_input_is_named(table, message):
    with pytest.raises(ulam.InputError, match=message):
        missing_normal(table)
