"""Compiles a function and compares it with calling it."""

import warnings

import numpy as np
import pytest

from ulam import _core
from ulam.language.complex import as_complex
from ulam.language.symbolic import new_input
from ulam.tracing import Untraceable, trace


def evaluate(graph, value, points, isa=None):
    """Complex numbers of shape (points, *value.shape), or a dict of them."""
    if isinstance(value, dict):
        return {key: evaluate(graph, item, points, isa) for key, item in value.items()}
    z = as_complex(graph, value)
    real, imag = (graph.compile([part.node], isa).evaluate(np.asarray(points, float)) for part in (z.real, z.imag))
    values = real.astype(complex)
    values.imag = imag
    return values.reshape(len(points), *value.shape)


def traced(function, size=3, *, named=False, batch_axis=None, **params):
    graph = _core.Graph()
    if named:
        return graph, trace(function, graph, (), {name: new_input(graph) for name in "xyz"[:size]} | params)
    return graph, trace(function, graph, (new_input(graph, [size]),), params, batch_axis=batch_axis)


def some_points(size, count=60):
    return np.random.default_rng(0).uniform(-1, 2, (count, size))


def assert_same(compiled, expected):
    if isinstance(expected, dict):
        assert compiled.keys() == expected.keys()
        for key in expected:
            assert_same(compiled[key], expected[key])
    else:
        expected = np.asarray(expected, complex)
        assert compiled.shape == expected.shape
        np.testing.assert_allclose(compiled, expected, rtol=1e-11, atol=1e-13)


def check(function, size=3, *, named=False, points=None, may_always_raise=False, **params):
    """Asserts that the values agree, and are NaN where the function raises. Returns how often it raised."""
    points = some_points(size) if points is None else np.array(points, float)
    compiled, raised = evaluate(*traced(function, size, named=named, **params), points), 0
    for index, point in enumerate(points):
        got = {key: item[index] for key, item in compiled.items()} if isinstance(compiled, dict) else compiled[index]
        try:
            with warnings.catch_warnings(action="ignore"):
                variables = dict(zip("xyz", point.tolist(), strict=False))
                expected = function(**variables, **params) if named else function(point.copy(), **params)
        except Exception:
            raised += 1
            assert all(np.isnan(item).all() for item in (got.values() if isinstance(got, dict) else [got]))
        else:
            assert_same(got, expected)
    assert may_always_raise or raised < len(points)
    return raised


def check_batch(function, batch_axis, size=3):
    points = some_points(size)
    compiled = evaluate(*traced(function, size, batch_axis=batch_axis), points)
    with np.errstate(all="ignore"):
        expected = function(points.copy() if batch_axis == 0 else points.T.copy())

    def by_point(item):
        return np.moveaxis(np.asarray(item), batch_axis, 0) if np.ndim(item) else np.full(len(points), item)

    is_dict = isinstance(expected, dict)
    assert_same(compiled, {key: by_point(item) for key, item in expected.items()} if is_dict else by_point(expected))


def reason(function, size=3, **options):
    with pytest.raises(Untraceable) as caught:
        traced(function, size, **options)
    return str(caught.value)
