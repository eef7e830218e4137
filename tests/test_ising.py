import pickle

import numpy as np
import pytest

import ulam
from chains import errors, quietly
from ulam.models import ising
from ulam.models.ising_plots import _onsager

METHODS = ["auto", "metropolis", "heat_bath", "wolff"]


def energy_of(spins, field):
    return -(spins * (np.roll(spins, 1, -1) + np.roll(spins, 1, -2) + field)).mean(axis=(-2, -1))


def by_enumeration(size, temperature, field):
    spins = 2.0 * (np.arange(2**size**2)[:, None] >> np.arange(size**2) & 1).reshape(-1, size, size) - 1
    energy, magnetization = energy_of(spins, field), spins.mean(axis=(1, 2))
    order, weights = magnetization if field else abs(magnetization), np.exp(-(size**2) * energy / temperature)

    def mean(values):
        return np.average(values, weights=weights)

    return {
        "energy": mean(energy),
        "abs_magnetization": mean(abs(magnetization)),
        "specific_heat": size**2 * mean((energy - mean(energy)) ** 2) / temperature**2,
        "susceptibility": size**2 * mean((order - mean(order)) ** 2) / temperature,
        "binder_cumulant": 1 - mean(order**4) / (3 * mean(order**2) ** 2),
    } | ({"magnetization": mean(magnetization)} if field else {})


@pytest.mark.parametrize("method", METHODS)
def test_four_by_four_has_its_known_values(method):
    post = ulam.sample(ising(4, [2, 2.5, 3]), method=method, draws=20_000, seed=1)
    assert errors(post.draws["energy"], [-1.755380, -1.379116, -1.017070]).max() < 4.5
    assert errors(post.draws["abs_magnetization"], [0.918943, 0.764712, 0.601291]).max() < 4.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "temperature", "field"), [(2, 3, 0), (3, 2, 0.1), (4, 2.3, -0.4), (4, 50, 0)])
def test_fluctuations_agree_with_enumeration(method, size, temperature, field):
    found = ulam.sample(ising(size, temperature, field), method=method, draws=5000, seed=2).thermodynamics()
    for name, truth in by_enumeration(size, temperature, field).items():
        assert abs(found[name].mean - truth) < 4.5 * found[name].sdev, name


def test_the_errors_of_fluctuations_are_honest():
    truth = by_enumeration(4, 2.5, 0)
    runs = [quietly(ulam.sample, ising(4, 2.5, sweeps=1), seed=seed).thermodynamics() for seed in range(100)]
    for name, value in truth.items():
        assert 0.75 < np.sqrt(np.mean([((run[name].mean - value) / run[name].sdev) ** 2 for run in runs])) < 1.3, name


@pytest.mark.parametrize(("size", "method"), [(128, "auto"), (101, "heat_bath"), (48, "wolff")])
def test_a_large_lattice_has_onsagers_magnetization(size, method):
    post = ulam.sample(ising(size, 2), method=method, seed=3)
    assert post.reliable and errors(post.draws["abs_magnetization"], 0.911319) < 4.5
    exact = _onsager(np.array([2.0]))
    assert exact["abs_magnetization"][0] == pytest.approx(0.911319, abs=1e-6)
    assert errors(post.draws["energy"], exact["energy"][0]) < 4.5


def test_the_verdict_ignores_the_sign_but_not_critical_slowing():
    cold = ulam.sample(ising(32, 1.5), method="metropolis", seed=4)
    assert cold.reliable and np.ptp(cold.draws["magnetization"].mean(axis=1)) > 1.9
    assert ulam.sample(ising(8, 0.1), seed=4).reliable
    with pytest.warns(ulam.ReliabilityWarning):
        ulam.sample(ising(96, 2.269, sweeps=1), method="metropolis", seed=4)


def test_the_lattice_is_that_of_the_last_draw_on_any_threads():
    model = ising(70, [1.8, 3], 0.05)
    post, again = (quietly(ulam.sample, model, draws=50, seed=5, threads=threads) for threads in (1, 2))
    assert np.array_equal(post.draws["energy"], again.draws["energy"])
    assert energy_of(post.lattice(2), 0.05) == pytest.approx(post.draws["energy"][2, -1])
    assert post.scan()["temperature"].to_list() == [1.8, 3]
    copy = pickle.loads(pickle.dumps(post))
    assert "specific heat" in copy.plot().to_json() and "image/png" in copy.plot("lattice").to_json()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 2), "size must be from 2"),
        ((10**6, 2), "size must be from 2"),
        ((8, 0), "temperature must be positive"),
        ((8, "hot"), "temperature must be a finite number"),
        ((8, [2, -1]), "-1 in row 1"),
        ((8, []), "0 rows"),
        ((4096, np.ones(9)), "up to 4 temperatures"),
        ((8, 2, np.nan), "field must be a finite number"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ulam.InputError, match=message):
        ising(*arguments)


def test_other_methods_and_starts_are_refused():
    with pytest.raises(ulam.InputError, match="Did you mean 'wolff'"):
        ulam.sample(ising(4, 2), method="wolf")
    with pytest.raises(ulam.InputError, match="leave init= out"):
        ulam.sample(ising(4, 2), init={"energy": 0})
