"""Scripts written for the vegas package."""

import copy
import math
import pickle

import gvar
import numpy as np
import pytest

import ulam
from calibration import Coverage, pull
from integrals import COURSE_GAUSSIAN, TRIANGLE, cube
from test_integrate_functions import course_gaussian, triangle
from ulam import vegas

compiled_or_not = pytest.mark.parametrize("compile", [True, False])


@pytest.fixture(autouse=True)
def _seeded():
    gvar.ranseed(0)


@pytest.mark.parametrize(("function", "case"), [(course_gaussian, COURSE_GAUSSIAN), (triangle, TRIANGLE)])
@pytest.mark.parametrize("neval", [1000, 1e4 / 3, 1e5])
def test_the_usual_script(function, case, neval):
    result = vegas.Integrator(case.limits)(function, nitn=10, neval=neval)
    assert isinstance(result, gvar.GVar)
    assert result.compiled
    assert pull(result, case.exact) < 4
    assert len(result.itn_results) == len(result.summary().splitlines()) - 2 == 10
    assert 0.97 * 10 * neval < result.sum_neval <= 10 * neval
    assert "(training)" in result.summary()
    assert result.dof == result.summary().count("\n") - 3 - result.summary().count("(training)")
    assert (2 * result - result - result).sdev == 0


def gaussian(x):
    return (100 / math.pi) ** 4 * math.exp(-100 * sum((coordinate - 0.5) ** 2 for coordinate in x))


@pytest.mark.parametrize("training", [{}, {"nitn": 5}])
@pytest.mark.parametrize("adapt", [True, False])
def test_errors_hold_where_those_of_vegas_do_not(training, adapt):
    def run(_):
        integrator = vegas.Integrator(cube(8), neval=1e4)
        if training or not adapt:
            integrator(gaussian, **training)
        return integrator(gaussian, nitn=10, adapt=adapt)

    assert Coverage.of(run, math.erf(5) ** 8, 100).faults() == []


def test_a_doubtful_result_warns():
    with pytest.warns(ulam.ReliabilityWarning):
        result = vegas.Integrator(cube(8))(gaussian, nitn=2, neval=200)
    assert "NOT RELIABLE" in result.summary()


@pytest.mark.filterwarnings("ignore::ulam.ReliabilityWarning")
def test_training_adds_up_over_small_calls():
    integrator = vegas.Integrator(COURSE_GAUSSIAN.limits, nitn=1, neval=2000)
    results = [integrator(course_gaussian) for _ in range(10)]
    assert [len(result.itn_results) for result in results] == [1] * 10
    assert results[-1].sdev < 0.03
    assert pull(results[-1], 1) < 4


def test_settings_and_training_persist():
    integrator = vegas.Integrator(COURSE_GAUSSIAN.limits, nitn=6, max_mem=1e8, minimize_mem=True, nproc=2)
    integrator(course_gaussian, neval=1e4)
    grid = integrator.map.extract_grid()
    assert integrator.set(adapt=False) == {"adapt": True}
    for same in (integrator, vegas.Integrator(integrator), pickle.loads(pickle.dumps(integrator))):
        gvar.ranseed(1)
        result = copy.deepcopy(same)(course_gaussian)
        assert (same.nitn, same.neval, result.dof, result.sum_neval) == (6, 10_000, 5, 60_000)
        assert result.sdev < 3e-3
    integrator(course_gaussian, adapt=True, alpha=0)
    assert integrator.map.extract_grid() == grid
    assert "10000 integrand evaluations in each of 6 iterations" in integrator.settings(ngrid=3)


def test_hypercubes_are_remembered():
    def two_peaks(x):
        return sum(math.exp(-100 * sum((x - centre) ** 2)) for centre in (0.25, 0.75))

    integrator = vegas.Integrator(cube(4), neval=4e4)
    integrator(two_peaks)
    first, *_, last = integrator(two_peaks, adapt=False).itn_results
    assert first.sdev < 1.3 * last.sdev
    assert integrator(two_peaks, beta=0, nstrat=integrator.nstrat, neval=4e4).itn_results[0].sdev > 1.5 * last.sdev


def test_one_pair_of_limits_gives_a_number():
    assert pull(vegas.Integrator([0, 2], alpha=False)(math.exp), math.expm1(2)) < 4


def test_ranseed_repeats_a_run():
    def run(seed):
        gvar.ranseed(seed)
        return vegas.Integrator(cube(2))(triangle).mean

    assert run(1) == run(1) != run(2)


def test_tolerance_and_strata():
    integrator = vegas.Integrator(cube(2))
    result = integrator(triangle, nitn=100, neval=1e4, rtol=2e-3)
    assert result.sdev < 2e-3 * result.mean
    assert len(result.itn_results) < 50
    integrator(triangle, nitn=4, rtol=0, nstrat=[20, 3])
    assert (list(integrator.nstrat), integrator.neval) == ([20, 3], 480)


class Left(vegas.LBatchIntegrand):
    def __call__(self, x):
        return np.stack([x[:, 0], x[:, 1] ** 2], axis=1)


class Right(vegas.RBatchIntegrand):
    def __call__(self, x):
        return [x[0], x[1] ** 2]


@vegas.batchintegrand
def filled(x):
    out = np.empty((x.shape[0], 2))
    out[:, 0], out[:, 1] = x[:, 0], x[:, 1] ** 2
    return out


@compiled_or_not
@pytest.mark.parametrize(
    "function",
    [Left(), Right(), filled, vegas.rbatchintegrand(lambda x: [x[0], x[1] ** 2]), lambda x: [x[0], x[1] ** 2]],
)
def test_batches_and_arrays(function, compile):
    result = vegas.Integrator([[0, 1], [0, 3]])(function, compile=compile)
    assert (abs(gvar.mean(result) - [1.5, 9]) < 4 * gvar.sdev(result)).all()
    assert result.itn_results[-1].shape == (2,)
    assert type(result / result[0]) is np.ndarray
    assert "integral[1]" in result.summary(extended=True)


@compiled_or_not
@pytest.mark.parametrize(
    ("region", "function"),
    [
        ({"r": (0, 2), "v": [(0, 1), (0, 1)]}, lambda p: {"a": p["r"] * p["v"][1], "b": [1, p["r"]]}),
        (
            {"r": (0, 2), "v": [(0, 1), (0, 1)]},
            vegas.lbatchintegrand(lambda p: {"a": p["r"] * p["v"][:, 1], "b": np.stack([p["r"] ** 0, p["r"]], 1)}),
        ),
        (
            [[(0, 1), (0, 2)], [(0, 1), (0, 1)]],
            vegas.rbatchintegrand(lambda x: {"a": x[0, 1] * x[1, 0], "b": [1, x[0, 1]]}),
        ),
    ],
)
def test_shaped_regions_and_dicts(region, function, compile):
    result = vegas.Integrator(region)(function, compile=compile)
    for same in (result, pickle.loads(pickle.dumps(result))):
        assert isinstance(same, gvar.BufferDict)
        assert (abs(gvar.mean(same.buf) - [1, 2, 2]) < 4 * gvar.sdev(same.buf)).all()
        assert gvar.evalcorr([same["a"], same["b"][1]])[0, 1] != 0
        assert same.Q == result.Q


@pytest.mark.parametrize("function", [triangle, lambda x: [x[0], x[1]]])
def test_results_pickle(function):
    result = vegas.Integrator(cube(2))(function)
    again = pickle.loads(pickle.dumps(result))
    assert (str(again), again.summary()) == (str(result), result.summary())


def test_points_and_weights_give_the_integral():
    integrator = vegas.Integrator(COURSE_GAUSSIAN.limits, min_neval_batch=3000)
    integrator(course_gaussian, neval=1e4)
    terms = np.array([weight * course_gaussian(x) for x, weight in integrator.random()])
    assert abs(terms.sum() - 1) < 4 * terms.std() * terms.size**0.5 < 0.05
    batches = list(integrator.random_batch(yield_hcube=True, yield_y=True))
    x, y, weights, hcube = map(np.concatenate, zip(*batches, strict=True))
    assert len(batches) > 1
    assert np.array_equal(x, integrator.map(y))
    assert weights.size == terms.size
    assert (hcube % integrator.nstrat[0] == (y[:, 0] * integrator.nstrat[0]).astype(int)).all()


def test_a_map_by_hand():
    grid = vegas.AdaptiveMap([[0, 0.1, 1], [1, 0, -1]])
    y, x, jac, back = np.array([[0.25, 0.25], [0.75, 1.0]]), np.empty((2, 2)), np.empty(2), np.empty((2, 2))
    grid.map(y, x, jac)
    assert x == pytest.approx(np.array([[0.05, 0.5], [0.55, -1]]))
    assert jac == pytest.approx([-0.4, -3.6])
    grid.invmap(x, back, jac)
    assert back == pytest.approx(y)
    assert grid.jac(y[0]) == pytest.approx(jac[0])
    assert vegas.AdaptiveMap(grid, ninc=[4, 1]).extract_grid() == [pytest.approx([0, 0.05, 0.1, 0.55, 1]), [1, -1]]


def test_training_a_map_by_hand_finds_the_best_density():
    grid, y = vegas.AdaptiveMap([[0, 1]], ninc=50), (np.arange(20_000)[:, None] + 0.5) / 20_000
    for _ in range(40):
        grid.add_training_data(y, (grid.jac(y) * np.exp(3 * grid(y)[:, 0])) ** 2)
        grid.adapt(alpha=1.5)
    assert grid.grid[0] == pytest.approx(np.log1p(np.expm1(3) * np.linspace(0, 1, 51)) / 3, abs=2e-3)


@pytest.mark.parametrize("adapt", [True, False])
def test_samples_lead_to_a_peak_that_no_search_would_find(adapt):
    def needle(x):
        return math.exp(-0.5e6 * sum((x - 0.6) ** 2)) * (1e6 / 2 / math.pi) ** 3

    grid = vegas.AdaptiveMap(cube(6))
    grid.adapt_to_samples(np.random.default_rng(0).normal(0.6, 1e-3, (2000, 6)), needle)
    result = vegas.Integrator(grid)(needle, neval=1e4, adapt=adapt)
    assert pull(result, 1) < 4
    assert result.sdev < 0.03


@pytest.mark.parametrize(
    ("region", "settings", "words"),
    [
        (cube(1), {"nevals": 10}, "Did you mean 'neval'"),
        (cube(1), {"uses_jac": True}, "not supported"),
        (cube(1), {"nitn": 0}, "nitn must be"),
        (cube(2), {"nstrat": [3]}, "needs 2 counts"),
        (1, {}, "list of limits"),
        ([[0, math.inf]], {}, "ulam.integrate"),
        ([[0, math.nan, 1]], {}, "finite nodes"),
    ],
)
def test_bad_input(region, settings, words):
    with pytest.raises(ulam.InputError, match=words):
        vegas.Integrator(region, **settings)
