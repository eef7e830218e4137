"""The run protocol, as users meet it: seeds, threads, progress, Ctrl-C, fork and instruction sets."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import ulam
from calibration import pull
from integrals import COURSE_GAUSSIAN, TRIANGLE, camel
from ulam import _core, progress

ENDLESS = {"evals": 1e13, "seed": 0}


def bits(case, **options):
    result = ulam.integrate(case.formula, case.limits, histograms={"x[0]": [0, 0.4, 1]}, **options)
    return result.to_polars().rows(), result.histograms["x[0]"].to_polars().rows(), [list(axis) for axis in result.map]


@pytest.mark.parametrize("method", ["auto", "plain", "sobol", "vegas", "vegas+"])
@pytest.mark.parametrize("options", [{"evals": 1e6}, {"rtol": 3e-3}], ids=str)
def test_threads_never_change_the_bits(method, options):
    first, *others = (bits(camel(6), method=method, seed=5, threads=threads, **options) for threads in (1, 2, 7))
    assert others == [first, first]


def test_a_drawn_seed_repeats_the_run():
    first, second = (ulam.integrate(TRIANGLE.formula, TRIANGLE.limits) for _ in range(2))
    assert first.seed != second.seed
    assert first.mean != second.mean
    assert ulam.integrate(TRIANGLE.formula, TRIANGLE.limits, seed=first.seed).mean == first.mean


@pytest.mark.parametrize("isa", _core.instruction_sets())
def test_every_instruction_set_integrates(isa):
    script = f"""
import math, ulam
assert ulam._core.instruction_set() == {isa!r}
for method in ["sobol", "vegas+", "auto"]:
    limits = {{"x": (0, math.inf), "y": (0, "x"), "z": (2, 1)}}
    result = ulam.integrate("exp(-x^2)*cos(y)^2*z", limits, method=method, evals=2e5, seed=0)
    print(result.mean, result.sdev)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"ULAM_ISA": isa}, text=True)
    means, sdevs = np.loadtxt(io.StringIO(printed)).T
    dawson_of_one = 0.5380795069127684
    assert (abs(means + 1.5 * (1 + dawson_of_one) / 4) < 4 * sdevs).all()
    assert (sdevs < 1e-3).all()


def test_importing_loads_no_heavy_library():
    script = "import sys, ulam; ulam.integrate('x', (0, 1)); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"gvar", "polars", "altair", "tqdm", "scipy"}.isdisjoint(loaded)


@pytest.mark.parametrize("method", ["auto", "vegas+"])
def test_ctrl_c_keeps_the_finished_part(method):
    def interrupt_when_well_along(done, expected):
        assert done <= expected == 1e13
        if done > 4e7:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(ulam.Interrupted) as caught:
        ulam.integrate(TRIANGLE.formula, TRIANGLE.limits, method=method, progress=interrupt_when_well_along, **ENDLESS)
    result = caught.value.result
    assert isinstance(caught.value, KeyboardInterrupt)
    assert result.reliable
    assert pull(result, TRIANGLE.exact) < 4
    assert result.sdev < 1e-5
    assert "stopped" in result.warnings[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_gil_is_released_and_a_signal_is_heard():
    # The timer's thread can only run if the integral lets go of the GIL.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(ulam.Interrupted):
        ulam.integrate(COURSE_GAUSSIAN.formula, COURSE_GAUSSIAN.limits, **ENDLESS)
    timer.join()


@pytest.mark.parametrize(("calls", "has_value"), [(10, False), (3000, True)])
def test_a_callback_that_is_interrupted_early(calls, has_value):
    seen = []

    def function(x):
        seen.append(x)
        if len(seen) > calls:
            raise KeyboardInterrupt
        return x

    with pytest.raises(ulam.Interrupted) as caught:
        ulam.integrate(function, {"x": (0, 1)}, evals=1e5)
    assert not caught.value.result.reliable
    assert np.isfinite(caught.value.result.mean) == has_value
    assert "rough value" in caught.value.result.summary()


def test_an_error_in_the_progress_callback_passes_through():
    with pytest.raises(ZeroDivisionError):
        ulam.integrate("x", (0, 1), progress=lambda done, expected: 1 / 0, **ENDLESS)


def test_the_bar_appears_only_where_someone_is_watching(capsys, monkeypatch):
    monkeypatch.setattr(progress, "BAR_DELAY_SECONDS", 0)
    with progress.reporting("auto", "points") as report:
        assert report is None
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.reporting("auto", "points") as report:
        report(250, 1000)
    assert "25%" in capsys.readouterr().err


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_its_own_threads():
    def mean():
        return ulam.integrate(TRIANGLE.formula, TRIANGLE.limits, evals=1e6, seed=1, threads=2).mean

    context, expected = multiprocessing.get_context("fork"), mean()
    child = context.Process(target=lambda: sys.exit(mean() != expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_python_threads_can_integrate_at_once():
    results = []
    run = lambda: results.append(bits(camel(4), evals=1e6, seed=1))  # noqa: E731
    threads = [threading.Thread(target=run) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [bits(camel(4), evals=1e6, seed=1)] * 4
