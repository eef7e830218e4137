"""The options of `ulam.sample`, bad input, and runs that are stopped."""

import signal

import numpy as np
import pytest

import ulam
from chains import KERNELS, quietly
from ulam.kernels import NUTS, Metropolis, Slice, Tempering

MODEL = ulam.Model("mu ~ normal(0, 1)\ntau ~ half_normal(2)\ny ~ normal(mu, tau)", data={"y": [0.3, 1.2, -0.4, 2.0]})


def mu(**options):
    return quietly(ulam.sample, MODEL, **{"seed": 1, "draws": 60, **options}).draws["mu"]


@pytest.mark.parametrize("method", KERNELS)
def test_a_seed_fixes_the_draws_whatever_the_threads_or_the_length(method):
    first = mu(method=method, threads=1)
    assert (first == mu(method=method, threads=3)).all()
    assert (first[:, :25] == mu(method=method, draws=25)).all()
    assert (first[:, 2::3] == mu(method=method, draws=20, thin=3)).all()
    assert (first != mu(method=method, seed=2)).any()


def test_a_drawn_seed_is_recorded():
    posterior = quietly(ulam.sample, MODEL, draws=60)
    assert (posterior.draws["mu"] == mu(seed=posterior.seed)).all()


@pytest.mark.parametrize("method", KERNELS[:4])
@pytest.mark.parametrize("warmup", [1, 2, 7, 30, 1000])
def test_warmup_has_the_length_that_is_asked(method, warmup):
    posterior = quietly(ulam.sample, MODEL, method=method, warmup=warmup, draws=5, seed=1)
    assert (posterior.chain_stats["warmup"] == warmup).all()


@pytest.mark.parametrize("method", KERNELS)
def test_chains_move_without_warmup(method):
    assert (mu(method=method, warmup=0).std(axis=1) > 0).all()


def test_chains_start_at_init():
    stay = Metropolis(lambda values, rng: {}, steps=1)
    posterior = quietly(ulam.sample, MODEL, method=stay, init={"mu": 5, "tau": 2}, warmup=0, draws=10)
    assert posterior.draws["tau"] == pytest.approx(2)
    assert "Every chain is stuck" in " ".join(posterior.warnings)


def test_ess_is_reached_without_much_waste():
    summary = ulam.sample(MODEL, ess=5000, seed=1).summary()
    assert 5000 <= min(summary["ess_bulk"].min(), summary["ess_tail"].min()) < 10_000


def test_an_ess_beyond_the_cap_is_reported():
    with pytest.warns(ulam.ReliabilityWarning, match="ess=50,000 was not reached.* cap of 500 draws"):
        assert ulam.sample(MODEL, ess=5e4, draws=500, seed=1).draws["mu"].shape == (4, 500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be from 1"),
        ({"chains": 2.5}, "chains must be a whole number"),
        ({"warmup": -1}, "warmup must be from 0"),
        ({"thin": "2"}, "thin must be a whole number"),
        ({"ess": float("nan")}, "ess must be a whole number"),
        ({"method": "nut"}, "Did you mean 'nuts'"),
        ({"method": Slice}, r"write Slice\(\)"),
        ({"method": Tempering("tempering")}, "not around itself"),
        ({"init": {"tau": -1}}, "tau"),
        ({"draws": 1e13}, "GB"),
        ({"ess": 1e14}, "GB"),
        ({"method": Metropolis(lambda values, rng: 3)}, "must return a dict"),
        ({"method": Metropolis(lambda values, rng: {"tao": 1})}, "Did you mean 'tau'"),
        ({"method": Metropolis(lambda values, rng: {"mu": [1, 2]})}, "shape"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.sample(MODEL, **options)


def test_bad_kernels_and_models_are_refused():
    for make in (lambda: NUTS(metric="full"), lambda: NUTS(target_acceptance=1), lambda: Slice(steps=0)):
        with pytest.raises(ulam.InputError, match="must be"):
            make()
    with pytest.raises(ulam.InputError, match="takes a Model"):
        ulam.sample("x ~ normal(0, 1)")
    with pytest.raises(ulam.InputError, match="needs a gradient"):
        ulam.sample(called_back(lambda: None), method="nuts")


def called_back(on_call):
    calls = []

    def logp(x):
        calls.append(on_call())
        return -0.5 * x**2

    return ulam.Model.from_log_density(logp, {"x": ulam.real()})


def test_an_exception_from_the_users_function_passes_through():
    with pytest.raises(StopIteration):
        ulam.sample(called_back(iter(range(500)).__next__))


@pytest.mark.parametrize("options", [{"draws": 1000, "thin": 5000}, {"warmup": 1e9}], ids=["drawing", "warming"])
def test_ctrl_c_keeps_the_finished_part(options):
    reports = []

    def progress(done, expected):
        reports.append((done, expected))
        if len(reports) == 25:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(ulam.Interrupted) as stop:
        ulam.sample(MODEL, seed=1, progress=progress, **options)
    part = stop.value.result
    assert reports == sorted(reports)
    assert all(done <= expected for done, expected in reports)
    assert "was stopped" in repr(part)
    if "thin" in options:
        assert (part.draws["mu"][:, :2] == mu(draws=2, thin=5000)).all()
    else:
        assert part.draws["mu"].shape == (4, 0)
        assert not part.reliable
        assert np.isnan(part.summary()["mean"][0])
