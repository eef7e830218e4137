"""Several outputs, histograms, events, scans and reuse."""

import cmath
import math
import pickle

import gvar
import numpy as np
import pytest
from scipy import special, stats

import ulam
from calibration import Coverage, pull
from integrals import COURSE_GAUSSIAN, cube

UNIT = {"x": (0, 1)}
compiled_or_not = pytest.mark.parametrize("compile", [True, False])
both_samplers = pytest.mark.parametrize("method", ["sobol", "vegas+"])


@compiled_or_not
@pytest.mark.parametrize(
    "integrand",
    ["[1, x[0]]", lambda x: [1, x[0]], lambda x: np.array([1, x[0]]), ulam.batch(lambda x: (1, x[0]))],
    ids=["formula", "list", "array", "batch"],
)
def test_a_constant_beside_a_variable(integrand, compile):
    result = ulam.integrate(integrand, cube(2), compile=compile, seed=0)
    assert (pull(result, [1, 0.5]) < 4).all()
    assert result.value.shape == (2,)


def test_training_serves_every_output():
    result = ulam.integrate(f"[0, {COURSE_GAUSSIAN.formula}]", COURSE_GAUSSIAN.limits, evals=1e5, seed=0)
    assert (result.mean[0], result.sdev[0]) == (0, 0)
    assert abs(result.mean[1] - 1) < 4 * result.sdev[1] < 4e-3
    assert result.warnings == ["Nothing non-zero was seen for integral[0]."]

    peaks = "[1e30*exp(-400*sum((x - 0.25)^2)), 1e-30*exp(-400*sum((x - 0.75)^2)), 1]"
    result = ulam.integrate(peaks, cube(3), seed=0)
    assert (pull(result, np.r_[np.array([1e30, 1e-30]) * (math.pi / 400) ** 1.5, 1]) < 4).all()
    assert (result.sdev <= 1e-3 * result.mean).all()


@compiled_or_not
@pytest.mark.parametrize(
    "integrand",
    [
        '{"norm": 1, "grid": [[x, x^2], [x^3, 2]], "wave": exp(1j*x)}',
        lambda x: {"norm": 1, "grid": [[x, x**2], [x**3, 2]], "wave": cmath.exp(1j * x)},
        ulam.batch(lambda x: {"norm": 1, "grid": [[x, x**2], [x**3, 2]], "wave": np.exp(1j * x)}),
    ],
    ids=["formula", "function", "batch"],
)
def test_dicts_of_arrays_and_complex_numbers(integrand, compile):
    result = ulam.integrate(integrand, UNIT, compile=compile, seed=0)
    mean, sdev, value = result.mean, result.sdev, result.value
    assert (abs(mean["grid"] - [[1 / 2, 1 / 3], [1 / 4, 2]]) < 4 * sdev["grid"]).all()
    assert abs(mean["wave"] - (cmath.exp(1j) - 1) / 1j) < 4 * abs(sdev["wave"])
    assert gvar.mean(value["wave"]).tolist() == [mean["wave"].real, mean["wave"].imag]
    assert [label for label, *_ in result.outputs()][-3:] == ["grid[1, 1]", "wave.real", "wave.imag"]


@pytest.mark.parametrize("integrand", ["(1 + 1j)*x", lambda x: (1 + 1j) * x])
def test_a_complex_value_is_a_correlated_pair(integrand):
    result = ulam.integrate(integrand, UNIT, seed=0)
    assert abs(result.mean - (0.5 + 0.5j)) < 4 * abs(result.sdev)
    assert gvar.evalcorr(result.value)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("function", "exact"),
    [(lambda x: [x, 1] if x > 0.99 else 0, [0.00995, 0.01]), (lambda x: 1j if x > 0.99 else 1, 0.99 + 0.01j)],
)
def test_outputs_that_appear_late(function, exact):
    result = ulam.integrate(function, UNIT, evals=2e4, seed=0, compile=False)
    assert np.all(abs(result.mean - np.array(exact)) < 4 * abs(result.sdev))
    assert result.evals <= 2e4


def test_a_function_may_return_the_same_array_each_time():
    out = np.empty(2)

    def function(x):
        out[:] = x, x * x
        return out

    assert (pull(ulam.integrate(function, UNIT, evals=1e4, seed=0), [1 / 2, 1 / 3]) < 4).all()


@both_samplers
def test_a_ratio_has_a_small_and_honest_error(method):
    def run(seed):
        return ulam.integrate("exp(-9*x@x)*[1, 10 + x[0]]", cube(4), evals=2e4, method=method, seed=seed).value

    exact = 10 + (1 - math.exp(-9)) / (3 * math.sqrt(math.pi) * math.erf(3))
    assert Coverage.of(lambda seed: np.divide(*run(seed)[::-1]), exact, 200).faults() == []
    below, above = run(0)
    assert (above / below).sdev < 0.1 * (gvar.gvar(above.mean, above.sdev) / below).sdev


def test_the_covariance_of_plain_sampling_is_that_of_the_outputs():
    powers = np.arange(1, 21)
    result = ulam.integrate("x^k", UNIT, params={"k": powers}, method="plain", evals=1e6, seed=0)
    exact = 1 / (powers[:, None] + powers + 1) - 1 / np.outer(powers + 1, powers + 1)
    # Over 2000 degrees of freedom, and no correlation under 1/2.
    assert result.cov * 1e6 == pytest.approx(exact, rel=4 * (5 / 2000) ** 0.5)


def test_thousands_of_outputs():
    rates = np.linspace(0.1, 3, 3000)
    with pytest.raises(ulam.InputError, match="covariance=False"):
        ulam.integrate("exp(k*x)", UNIT, params={"k": rates})
    result = ulam.integrate("exp(k*x)", UNIT, params={"k": rates}, covariance=False, seed=0)
    assert (pull(result, np.expm1(rates) / rates) < 4).all()
    assert result.cov is None
    assert gvar.evalcorr(result.value[:2])[0, 1] == 0


@both_samplers
def test_histogram_bins_have_honest_errors(method):
    edges = np.array([0, 0.05, 0.3, 0.31, 0.9, 1])
    exact = np.diff(edges - special.xlogy(edges, edges))

    def run(seed):
        return ulam.integrate("1", cube(2), histograms={"x[0]*x[1]": edges}, evals=2e4, method=method, seed=seed)

    runs = Coverage.of(lambda seed: run(seed).histograms["x[0]*x[1]"], exact, 200)
    assert [Coverage(pulls, runs.flagged).faults() for pulls in runs.pulls.T] == [[]] * 5


@both_samplers
@compiled_or_not
def test_histograms_add_up_to_the_integral(method, compile):
    histograms = {
        "sum": (lambda x, y: x + y, [-math.inf, 0.5, 1, math.inf]),
        "cut": ("sqrt(x - y)", np.linspace(0, 1, 30)),
    }
    limits = {"x": (0, 1), "y": (0, 1)}
    result = ulam.integrate(
        "x*(y < x)", limits, histograms=histograms, method=method, evals=2e4, compile=compile, seed=0
    )
    assert result.compiled == compile
    for histogram in result.histograms.values():
        difference = sum(histogram.value) - result.value
        assert abs(difference.mean) < 1e-13
        assert difference.sdev < 1e-3 * result.sdev
        assert histogram.to_polars()["mean"].to_list() == list(histogram.mean)
        assert histogram.plot().to_dict()


@pytest.mark.parametrize(
    ("formula", "histograms", "error", "words"),
    [
        ("x", {"x": 20}, ulam.InputError, "rising edges"),
        ("x", {"x": [0, 1, 1]}, ulam.InputError, "rising edges"),
        ("x", {"[x, x]": [0, 1]}, ulam.InputError, "one real number"),
        ("[x, 1]", {"x": [0, 1]}, ulam.InputError, "one real output"),
        ("x", {"log(x - 0.5)": [0, 1]}, ulam.NumericalError, "observable is nan"),
    ],
)
def test_bad_histograms(formula, histograms, error, words):
    with pytest.raises(error, match=words):
        ulam.integrate(formula, UNIT, histograms=histograms)


@pytest.mark.parametrize("method", ["auto", "plain"])
def test_unweighted_events_follow_the_integrand(method):
    result = ulam.integrate("3*x^2*exp(-y)", {"x": (0, 1), "y": (0, math.inf)}, method=method, seed=0)
    events = result.events(20_000)
    assert events.columns == ["x", "y", "weight"]
    assert events["weight"].n_unique() == 1
    assert events["weight"].sum() == pytest.approx(1, abs=4 / 20_000**0.5)
    assert stats.kstest(events["x"], lambda x: x**3).pvalue > 1e-3
    assert stats.kstest(events["y"], "expon").pvalue > 1e-3
    assert stats.kstest(events["x"], lambda x: x**2.8).pvalue < 1e-3
    assert events.equals(result.events(20_000, threads=1))
    assert not events.equals(result.events(20_000, seed=1))


def test_events_carry_signs_and_outputs():
    events = ulam.integrate("x", {"x": (-1, 2)}, seed=0).events(10_000)
    assert ((events["weight"] > 0) == (events["x"] > 0)).all()
    assert (events["x"] < 0).mean() == pytest.approx(0.2, abs=4 * 0.004)

    result = ulam.integrate('{"a": x[0], "b": x[1]^2}', cube(2), seed=0)
    events = result.events(10_000, weighted=True)
    assert events.columns == ["x[0]", "x[1]", "weight a", "weight b"]
    assert abs(events["weight b"].sum() - 1 / 3) < 4 * events["weight b"].std() * 100
    with pytest.raises(ulam.InputError, match="weighted=True"):
        result.events(10)


def test_events_that_cannot_be_had():
    result = ulam.integrate("x^20", UNIT, method="sobol", seed=0)
    with pytest.raises(ulam.InputError, match="Raise evals"):
        result.events(1e5, evals=1e5)
    with pytest.raises(ulam.InputError, match="number of events must be from"):
        result.events(1e12)
    with pytest.raises(ulam.InputError, match="pickled"):
        pickle.loads(pickle.dumps(result)).events(10)


PEAK = "exp(-a*sum((x - c)^2))*(a/pi)^3"


def peak(a=300, c=0.3, **options):
    return ulam.integrate(PEAK, cube(6), params={"a": a, "c": c}, **options)


@pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")
def test_reuse_saves_training():
    trained = pickle.loads(pickle.dumps(peak(evals=3e5, seed=0)))
    runs = Coverage.of(lambda seed: peak(a=310, evals=5000, reuse=trained, seed=seed), 1, 100)
    assert runs.faults() == []
    # One run's error varies by a factor of four at this budget.
    reused, fresh = (
        [peak(seed=seed, **options).sdev for seed in range(20)]
        for options in ({"evals": 5000, "reuse": trained}, {"evals": 8000})
    )
    assert np.median(reused) < 0.3 * np.median(fresh)


def test_a_reused_map_does_not_hide_a_peak_elsewhere():
    trained = peak(evals=1e5, seed=0)
    assert pull(peak(c=0.7, reuse=trained, seed=0), 1) < 4
    both = f"{PEAK} + {PEAK.replace('- c', '- 0.7')}"
    result = ulam.integrate(both, cube(6), params={"a": 300, "c": 0.3}, reuse=trained, rtol=1e-2, seed=0)
    assert pull(result, 2) < 4
    with pytest.raises(ulam.InputError, match="dimensions"):
        ulam.integrate("x", UNIT, reuse=trained)


def test_a_scan():
    widths = np.geomspace(100, 1000, 30)
    result = ulam.scan("exp(-a*sum((x - c)^2))", cube(3), {"a": widths}, params={"c": 0.5}, evals=1e4, seed=0)
    pulls = pull(result, (np.pi / widths) ** 1.5)
    assert stats.chi2.sf((pulls**2).sum(), 30) > 1e-3
    assert result.to_polars()["at"].to_list() == list(widths)
    assert result.value.shape == (30,)
    assert result.plot().to_dict()
    assert "Reliable." in repr(pickle.loads(pickle.dumps(result)))


def test_a_scan_names_its_doubts_and_survives_ctrl_c():
    with pytest.warns(ulam.ReliabilityWarning, match="At p = -1: .*diverge"):
        ulam.scan("x^p", UNIT, {"p": [1, -1]}, evals=1e4)

    def stop_after_two(done, expected):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(ulam.Interrupted) as caught:
        ulam.scan(lambda x, p: x**p, UNIT, {"p": range(5)}, progress=stop_after_two, seed=0)
    assert (pull(caught.value.result, [1, 0.5]) < 4).all()
