"""Integrands that are Python functions or C pointers."""

import ctypes
import functools
import math
import threading

import numba
import numpy as np
import pytest
import scipy
from numba import types

import ulam
import ulam.tracing
from calibration import pull
from integrals import COURSE_GAUSSIAN, TRIANGLE, cube

UNIT = {"x": (0, 1)}
compiled_or_not = pytest.mark.parametrize("compile", [True, False])


def course_gaussian(x):
    total = 0
    for axis in range(4):
        total += (x[axis] - 0.5) ** 2
    return math.exp(-100 * total) * 1013.2118364296088


def triangle(x):
    if x[1] > x[0]:
        return 0
    return math.sin(x[0] * x[1])


@pytest.mark.parametrize(("function", "case"), [(course_gaussian, COURSE_GAUSSIAN), (triangle, TRIANGLE)])
def test_plain_functions_compile_and_mean_the_same(function, case):
    compiled, called = (ulam.integrate(function, case.limits, evals=3e4, seed=0, compile=how) for how in (None, False))
    assert compiled.compiled
    assert "compiled" in repr(compiled)
    assert "called back because compile=False" in repr(called)
    assert pull(compiled, case.exact) < 4
    assert called.mean == pytest.approx(compiled.mean, rel=1e-9)


class Scaled:
    factor = 3

    @ulam.batch
    def __call__(self, x, a):
        return self.factor * a * x[0] * x[1] ** 2


@compiled_or_not
@pytest.mark.parametrize(
    ("function", "limits"),
    [
        (lambda x, a: 3 * a * x[0] * x[1] ** 2, [(0, 1), (0, 2)]),
        (lambda u, v, a: 3 * a * u * v**2, {"u": (0, 1), "v": (0, 2)}),
        (lambda v, a, u: 3 * a * u * v**2, {"u": (0, 1), "v": (0, 2)}),
        (ulam.batch(lambda x, a: 3 * a * x[0] * x[1] ** 2), [(0, 1), (0, 2)]),
        (ulam.batch(lambda v, u, a: 3 * a * u * v**2), {"u": (0, 1), "v": (0, 2)}),
        (functools.partial(ulam.batch(lambda x, a, b: b * a * x[0] * x[1] ** 2), b=3), [(0, 1), (0, 2)]),
        (Scaled(), [(0, 1), (0, 2)]),
    ],
)
def test_calling_conventions(function, limits, compile):
    assert pull(ulam.integrate(function, limits, params={"a": 2}, compile=compile, seed=0), 8) < 4


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda x: np.repeat(x[0], 3)[::3], 0.5),
        (lambda x: x[0].tolist(), 0.5),
        (lambda x: (4 * x[0]).astype(int), 1.5),
        (lambda x: x[0] < 0.25, 0.25),
        (lambda x: x[0].astype(np.float32), 0.5),
        (lambda x: 2, 2),
        (lambda x: x**2, 1 / 3),
    ],
    ids=["strided", "list", "integers", "booleans", "float32", "constant", "vector of one"],
)
def test_what_a_batch_may_return(function, exact):
    result = ulam.integrate(ulam.batch(function), cube(1), compile=False, seed=0)
    assert isinstance(result.mean, float)
    assert pull(result, exact) < 4


def test_side_effects_happen_once_for_each_evaluation_on_the_calling_thread():
    points, threads = [], set()

    def function(x):
        points.append(x)
        threads.add(threading.get_ident())
        return x[0]

    result = ulam.integrate(function, cube(2), evals=2e4, seed=0)
    assert "called back because it" in result.summary()
    assert len(points) == len({tuple(point) for point in points}) == result.evals
    assert threads == {threading.get_ident()}
    with pytest.raises(ulam.InputError, match="cannot be compiled, because"):
        ulam.integrate(function, cube(2), compile=True)


def test_a_function_may_change_its_argument():
    def function(x):
        x *= 2
        return x[0]

    for integrand in (function, ulam.batch(function)):
        result = ulam.integrate(integrand, cube(1), histograms={"x[0]": [0, 1]}, compile=False, seed=0)
        assert pull(result.histograms["x[0]"], 1) < 4


def raises_its_own(x):
    if x > 0.9:
        raise KeyError("mine")
    return x


@pytest.mark.parametrize("compile", [None, False])
@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda x: math.log(x - 0.1), ValueError, "math domain error|expected a positive"),
        (lambda x: 1 / math.exp(1000 * x), OverflowError, "math range error"),
        (raises_its_own, KeyError, "mine"),
        (lambda x: next(iter([])), StopIteration, None),
        (lambda y: y, TypeError, "unexpected keyword argument 'x'"),
        (lambda x: math.nan if x < 0.1 else x, ulam.NumericalError, r"is nan at x = 0\.0"),
        (lambda x: None, ulam.InputError, "return statement missing"),
        (lambda x: "1.5", ulam.InputError, "must return numbers"),
        (lambda x: [x] * (2 + (x > 0.5)), ulam.InputError, "same outputs at every point"),
        (ulam.batch(lambda x: x[:3]), ulam.InputError, "points belong on the last axis"),
    ],
)
def test_errors(function, error, words, compile):
    with pytest.raises(error, match=words) as caught:
        ulam.integrate(function, UNIT, compile=compile, seed=0)
    assert type(caught.value) is error


@pytest.mark.parametrize("fault", [lambda value: value * 1.001, lambda value: (value - 0.5).apply("log")])
def test_a_planted_fault_in_tracing_is_caught_and_undone(fault, monkeypatch):
    trace = ulam.tracing.trace
    monkeypatch.setattr(ulam.tracing, "trace", lambda *args, **kwargs: fault(trace(*args, **kwargs)))
    result = ulam.integrate(lambda x: x * x, UNIT, seed=0)
    assert "compiled form gave other values" in repr(result)
    assert pull(result, 1 / 3) < 4
    with pytest.raises(ulam.InputError, match="gave other values"):
        ulam.integrate(lambda x: x * x, UNIT, compile=True)


POINTER, DOUBLE = types.CPointer(types.float64), types.float64


def test_c_functions():
    counted = numba.cfunc(DOUBLE(types.intc, POINTER))(lambda n, x: n * x[0] * x[1] ** 2)
    with_data = numba.cfunc(DOUBLE(types.intc, POINTER, types.voidptr))(
        lambda n, x, data: numba.carray(data, 1, np.float64)[0] * x[0] * x[1] ** 2
    )
    two = ctypes.c_double(2)
    functions = [
        counted,
        counted.ctypes,
        scipy.LowLevelCallable(counted.ctypes),
        scipy.LowLevelCallable(with_data.ctypes, ctypes.cast(ctypes.pointer(two), ctypes.c_void_p)),
        numba.cfunc(DOUBLE(POINTER))(lambda x: 2 * x[0] * x[1] ** 2),
        numba.cfunc(DOUBLE(DOUBLE, DOUBLE))(lambda x, y: 2 * x * y**2),
    ]
    for function in functions:
        result = ulam.integrate(function, [(0, 1), (0, 3)], evals=1e5, seed=0)
        assert result.compiled
        assert pull(result, 9) < 4
    with pytest.raises(ulam.InputError, match="needs its user_data"):
        ulam.integrate(with_data, cube(2))


@pytest.mark.parametrize(
    ("types", "words"),
    [([ctypes.c_float, ctypes.c_float], "must return a double"), ([ctypes.c_double] * 3, "has 1 variables")],
)
def test_c_functions_of_the_wrong_signature(types, words):
    with pytest.raises(ulam.InputError, match=words):
        ulam.integrate(ctypes.CFUNCTYPE(*types)(lambda *x: 0), UNIT)
