"""Each lesson shows what it says that it shows."""

import math

import polars as pl
import pytest

from ulam import lessons


def test_grids_win_in_few_dimensions_and_lose_in_many():
    low, high = lessons.riemann_sums(1, seed=1), lessons.riemann_sums(10, seed=1)
    assert low.finding.startswith("The grid wins")
    assert high.finding.startswith("Random points win")
    # The midpoint sum of (π/2) sin(πx) has a closed form.
    for _, points, error in low.to_polars().filter(pl.col("method") == "grid").head(5).rows():
        half = math.pi / (2 * points)
        assert error == pytest.approx(half / math.sin(half) - 1, rel=1e-6)


def test_averages_settle_within_their_error():
    last = lessons.large_numbers("exponential", 10_000, seed=1).to_polars().filter(pl.col("draws") == 10_000)
    assert (last["average"] - 1).abs().max() < 4.5 / 100


@pytest.mark.parametrize(("distribution", "share"), [("uniform", 0.9545), ("cauchy", 2 / math.pi * math.atan(0.2))])
def test_averages_are_normal_only_with_a_variance(distribution, share):
    found = float(lessons.central_limit(distribution, 100, seed=1).finding.partition("%")[0]) / 100
    assert abs(found - share) < 4 * math.sqrt(share * (1 - share) / 5000)


def test_importance_sampling_finds_a_rare_event():
    _, mean, sdev = lessons.importance_sampling(5, 5, seed=1).to_polars().row(1)
    assert abs(mean - 2.866515719e-7) < 4 * sdev < 0.05 * mean


def test_vegas_plus_beats_vegas_on_diagonal_peaks():
    (_, *plain), (_, *plus) = lessons.false_peaks(3, seed=1).to_polars().rows()
    assert all(abs(mean - 1) < 4 * sdev for mean, sdev in (plain, plus))
    assert plus[1] < plain[1] / 2


def test_faulty_chains_are_flagged_and_their_cures_work():
    assert "not reliable" in lessons.random_walk(0.1, seed=1).finding
    assert "no fault" in lessons.random_walk(2.5, burn_in=300, seed=1).finding
    assert "not reliable" in lessons.two_modes(seed=1).finding
    assert "no fault" in lessons.two_modes(tempering=True, seed=1).finding


@pytest.mark.parametrize("name", sorted(set(lessons.__all__) - {"Lesson"}))
def test_every_chart_is_valid_and_has_its_data(name):
    tables = getattr(lessons, name)(seed=1).plot().to_dict()["datasets"].values()
    assert all(rows and rows[0] for rows in tables)
