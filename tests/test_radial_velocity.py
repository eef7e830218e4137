"""Blind searches for planets. The moves themselves are checked by Geweke's test, in the core."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp

import ulam
from planets import DATA, keplerian, nights, observe, spots
from ulam.models import radial_velocity

ELEMENTS = ("period", "semi_amplitude", "eccentricity", "omega", "periastron_time")
TWO = [(12.3, 9.0, 0.3, 1.0, 2_455_400.0), (210.0, 15.0, 0.5, 4.0, 2_455_450.0)]
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the velocities are not in ../shared/data")
short_run = pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")


def nearest(posterior, period):
    return min(posterior.planets().iter_rows(named=True), key=lambda row: abs(np.log(row["period"] / period)))


def assert_found(posterior, planet):
    row = nearest(posterior, planet[0])
    assert row["probability"] > 0.9
    for name, truth in zip(ELEMENTS[:3], planet, strict=False):
        assert abs(row[name] - truth) < 4 * row[f"{name}_err"], name


def real(name):
    return pl.read_csv(DATA / f"rv_{name}.csv").get_columns()


@pytest.fixture(scope="module")
def two_planets():
    rng = np.random.default_rng(1)
    time, rv, errors = observe(rng, nights(rng, 90, 1000), TWO)
    instrument = rng.choice(["old", "new"], 90)
    rv += np.where(instrument == "old", rng.normal(-33_000, 4, 90), 20)
    return ulam.sample(radial_velocity(time, rv, errors, instrument), seed=1)


@needs_data
def test_51_peg_b_is_found_blind():
    posterior = ulam.sample(radial_velocity(*real("51peg")), seed=1)
    planet = posterior.planets().row(0, named=True)
    assert posterior.reliable and planet["probability"] == 1
    # The California Legacy Survey.
    assert abs(planet["period"] - 4.230797) < 3 * np.hypot(planet["period_err"], 8e-6)
    assert abs(planet["semi_amplitude"] - 55.73) < 3 * np.hypot(planet["semi_amplitude_err"], 0.31)


@needs_data
def test_hd_164922_b_and_c_are_found_blind():
    posterior = ulam.sample(radial_velocity(*real("hd164922")), seed=1)
    assert posterior.reliable
    assert_found(posterior, (1198.5, 6.98, 0.065))
    assert_found(posterior, (75.817, 2.31, 0.096))


@pytest.mark.parametrize(("count", "jitter"), [(40, 0.0), (150, 20.0)])
def test_pure_noise_has_no_planet(count, jitter):
    rng = np.random.default_rng(count)
    posterior = ulam.sample(radial_velocity(*observe(rng, nights(rng, count, 800), [], jitter)), seed=1)
    assert posterior.reliable and posterior.p_k[0].mean > 0.5
    assert posterior.planets(least_probability=0.5).is_empty()


def test_the_odds_of_a_marginal_planet_are_those_of_plain_monte_carlo():
    rng = np.random.default_rng(2)
    time, rv, errors = observe(rng, np.sort(rng.uniform(0, 30, 12)), [(9.0, 3.0, 0.2, 1.0, 0.0)])
    model = radial_velocity(time, rv, errors, max_planets=1, period_range=(5, 50))
    priors, count = model.priors, 60_000
    (centre, width), (_, most, knee), scales = priors.offset[0], priors.jitter[0], np.array(priors.amplitude_scales)
    jitter = np.exp(rng.uniform(np.log(knee), np.log(most + knee), count)) - knee
    chances = np.cumsum(1 / (1 + (np.hypot(jitter, knee)[:, None] / scales) ** 4), axis=1)
    scale = scales[(chances < rng.uniform(size=(count, 1)) * chances[:, -1:]).sum(axis=1)]
    period, e = np.exp(rng.uniform(np.log(5), np.log(50), (count, 1))), rng.beta(0.867, 3.03, (count, 1))
    start = period * rng.uniform(size=(count, 1))
    curves = np.stack([keplerian(time, period, scale[:, None], e, omega, start) for omega in (0, np.pi / 2)], axis=2)
    noise = width**2 + np.eye(12) * (errors**2 + jitter[:, None] ** 2)[:, None]

    def log_likelihoods(covariance):
        pulls = np.linalg.solve(covariance, (rv - centre)[:, None])[..., 0]
        return -0.5 * (pulls @ (rv - centre) + np.linalg.slogdet(covariance)[1])

    logs = np.array([log_likelihoods(noise), log_likelihoods(noise + curves @ curves.transpose(0, 2, 1))])
    none, one = np.exp(logs - logsumexp(logs))
    expected = one.sum()
    error = np.linalg.norm(one - expected * (none + one))
    found = ulam.sample(model, draws=4000, seed=1).p_k[1]
    assert 0.1 < expected < 0.9 and np.hypot(error, found.sdev) < 0.015
    assert abs(found.mean - expected) < 4 * np.hypot(error, found.sdev)


def test_two_planets_and_their_instruments_are_recovered(two_planets):
    assert two_planets.reliable and two_planets.most_probable_k == 2
    assert not any("rests on" in warning or "close to" in warning for warning in two_planets.warnings)
    assert two_planets.model.instruments == ["new", "old"]
    for planet in TWO:
        assert_found(two_planets, planet)
        draws = two_planets.planet(planet[0])
        for name, truth, cycle in [("omega", planet[3], 2 * np.pi), ("periastron_time", planet[4], planet[0])]:
            assert abs((draws[name].mean() - truth + cycle / 2) % cycle - cycle / 2) < 4 * draws[name].std()
    for name, truth in [("offset", [20, -33_000]), ("jitter", [1, np.hypot(1, 4)])]:
        draws = two_planets.draws[name]
        assert (np.abs(draws.mean(axis=(0, 1)) - truth) < 4 * draws.std(axis=(0, 1))).all()


def test_draws_are_padded_and_ordered_by_period(two_planets):
    k, period = two_planets.draws["k"], two_planets.draws["period"]
    assert (np.isnan(period) == (np.arange(4) >= k[..., None])).all()
    assert not (np.diff(period) < 0).any()


def test_a_planet_passes_in_front_at_its_conjunction(two_planets):
    draw = {name: values[0] for name, values in two_planets.planet(210).items()}
    before, at, after = keplerian(draw["conjunction_time"] + np.array([-1, 0, 1]), *(draw[name] for name in ELEMENTS))
    assert before > at > after
    assert at == pytest.approx(draw["semi_amplitude"] * draw["eccentricity"] * np.cos(draw["omega"]), abs=1e-6)


def test_predictions_are_the_sum_of_the_orbits(two_planets):
    time, draws = 2_456_000 + np.arange(5.0), two_planets.draws
    planets = np.column_stack([draws[name][1, 7] for name in ELEMENTS])[: draws["k"][1, 7]]
    expected = sum(keplerian(time, *planet) for planet in planets)
    np.testing.assert_allclose(two_planets.predict({"time": time})["rv"][1, 7], expected, atol=1e-6)


def test_the_result_prints_plots_and_pickles(two_planets):
    assert "offset and jitter are for new, old" in repr(two_planets)
    assert "phase from conjunction" in two_planets.plot().to_json()
    assert "probability of a planet" in two_planets.plot("periods").to_json()
    assert pickle.loads(pickle.dumps(two_planets)).planets().equals(two_planets.planets())


@pytest.mark.parametrize(
    ("count", "days", "planet"),
    [
        pytest.param(120, 1500, (61.0, 40.0, 0.88, 2.0, 0.0), id="eccentric"),
        pytest.param(18, 1000, (3.52, 90.0, 0.02, 1.0, 0.0), id="sparse"),
        pytest.param(80, 600, (0.7365, 8.0, 0.05, 1.0, 0.0), id="inside its daily alias"),
    ],
)
def test_awkward_planets_are_found(count, days, planet):
    rng = np.random.default_rng(3)
    posterior = ulam.sample(radial_velocity(*observe(rng, nights(rng, count, days), [planet]), max_planets=2), seed=1)
    assert posterior.reliable and posterior.most_probable_k == 1
    assert_found(posterior, planet)


@pytest.mark.parametrize(
    ("count", "planets"),
    [
        pytest.param(20, [(8.3, 60, 0.2, 1, 0), (147, 50, 0.3, 2, 5)], id="neither stands out alone"),
        pytest.param(80, [(30.1, 20, 0.05, 1, 0), (60.2, 60, 0.05, 2, 5)], id="in resonance"),
    ],
)
def test_awkward_pairs_are_found(count, planets):
    rng = np.random.default_rng(3)
    posterior = ulam.sample(radial_velocity(*observe(rng, nights(rng, count, 900), planets), max_planets=2), seed=1)
    assert posterior.reliable
    for planet in planets:
        assert_found(posterior, planet)


@short_run
def test_a_stray_row_and_a_yearly_signal_are_pointed_out():
    rng = np.random.default_rng(10)
    time, rv, errors = observe(rng, nights(rng, 80, 1500), [(365.25, 10, 0, 0, 0)])
    rv[20] += 60
    warnings = " ".join(ulam.sample(radial_velocity(time, rv, errors, max_planets=2), draws=200, seed=1).warnings)
    assert "rests on row 20 alone" in warnings and "close to a year" in warnings


def test_aliases_that_fit_equally_get_the_odds_of_their_priors():
    time, rv, errors = observe(np.random.default_rng(4), np.arange(60.0), [(5.0, 10.0, 0.0, 0.0, 0.0)])
    assert radial_velocity(time, rv, errors).priors.period[0] == pytest.approx(2)
    posterior = ulam.sample(radial_velocity(time, rv, errors, max_planets=1, period_range=(1.1, 50)), seed=1)
    true, alias = posterior.planets().iter_rows(named=True)
    assert alias["period"] == pytest.approx(1.25, abs=0.01)
    # The prior's density at the frequencies 0.2 and 0.8 is as 4 to 1.
    assert abs(true["probability"] - 0.8) < 4 * true["mcse"] < 0.06


def test_stellar_noise_is_not_taken_for_planets():
    rng, planet = np.random.default_rng(5), (6.1, 4.0, 0.1, 1.0, 0.0)
    time, rv, errors = observe(rng, nights(rng, 130, 240), [planet], 0.3)
    rv += spots(rng, time, 5.0, 23.0, 2.0)
    posterior = ulam.sample(radial_velocity(time, rv, errors, max_planets=2, noise="gp"), seed=1)
    assert posterior.reliable and posterior.planets(least_probability=0.5).height == 1
    assert_found(posterior, planet)
    low, high = np.quantile(posterior.draws["gp_period"], [0.01, 0.99])
    assert low < 23 < high
    assert "less stellar noise" in posterior.plot().to_json()


def test_errors_that_a_night_shares_are_not_taken_for_planets():
    rng = np.random.default_rng(6)
    time, rv, errors = observe(rng, (nights(rng, 50, 900)[:, None] + 0.004 * np.arange(4)).ravel(), [], 0.0)
    posterior = ulam.sample(radial_velocity(time, rv + rng.normal(0, 3, 50).repeat(4), errors), seed=1)
    assert posterior.most_probable_k == 0 and posterior.draws["nightly_share"].mean() > 0.9
    assert "nightly_share" not in radial_velocity(time, rv, errors, nightly=False).columns.shapes


def test_a_trend_is_fitted_beside_a_planet():
    rng = np.random.default_rng(7)
    time, rv, errors = observe(rng, nights(rng, 60, 700), TWO[:1])
    posterior = ulam.sample(radial_velocity(time, rv + 0.05 * (time - time[0]), errors, max_planets=1, trend=1), seed=1)
    assert_found(posterior, TWO[0])
    assert abs(posterior.draws["trend"].mean() - 0.05) < 4 * posterior.draws["trend"].std() < 0.01


@short_run
def test_the_order_of_the_rows_and_the_threads_do_not_change_the_draws():
    rng = np.random.default_rng(8)
    columns, order = observe(rng, nights(rng, 40, 300), TWO[:1]), rng.permutation(40)
    first = ulam.sample(radial_velocity(*columns), chains=2, draws=20, warmup=20, seed=1, threads=1)
    second = ulam.sample(radial_velocity(*(each[order] for each in columns)), chains=2, draws=20, warmup=20, seed=1)
    assert first.to_polars().equals(second.to_polars())


@pytest.mark.parametrize(("day", "speed"), [(86400.0, 1e-3), (1 / 365.25, 1e9)])
def test_units_are_free(day, speed):
    rng = np.random.default_rng(9)
    time, rv, errors = observe(rng, nights(rng, 50, 400), TWO[:1])
    model, usual = radial_velocity(time * day, rv * speed, errors * speed, None, 1), radial_velocity(time, rv, errors)
    assert np.divide([*model.priors.period, model.priors.rare_below], day) == pytest.approx([*usual.priors.period, 1.1])
    assert_found(ulam.sample(model, seed=1), (12.3 * day, 9.0 * speed, 0.3))


def changed(row, value):
    return [value if place == row else 1.0 + place for place in range(8)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"time": [1, 2, 3], "rv": [1, 2, 3], "rv_err": 1}, "time has 3 rows, and this model needs 6"),
        ({"time": [5.0] * 8}, "time has 1 different value,"),
        ({"time": changed(0, 2_455_000.3)}, "time jumps from 8 to 2455000.3"),
        ({"rv_err": changed(2, 0)}, "rv_err must be positive, but is 0 in row 2"),
        ({"rv_err": changed(7, -1.5)}, "rv_err must be positive, but is -1.5 in row 7"),
        ({"rv_err": changed(3, 1e-30)}, "rv_err .* in row 3"),
        ({"rv": changed(4, np.nan)}, "rv is missing in row 4"),
        ({"time": changed(1, np.inf)}, "time must be finite, but is inf in row 1"),
        ({"rv": changed(5, "n.d.")}, "rv must hold numbers, but has 'n.d.' in row 5"),
        ({"rv_err": [1.0] * 7}, "time has 8 rows but rv_err has 7"),
        ({"instrument": ["a"] * 7 + [None]}, "instrument is missing in row 7"),
        ({"instrument": range(8)}, "instrument has 8 different values"),
        ({"max_planets": 0}, "max_planets"),
        ({"noise": "red"}, "noise must be one of 'white', 'gp'"),
        ({"period_range": (5, 2)}, "5 is not below 2"),
        ({"period_range": (1e-9, 2)}, "same unit as the times"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ulam.InputError, match=message):
        radial_velocity(**{"time": np.arange(8.0), "rv": np.arange(8.0) % 3, "rv_err": 1.0} | given)
