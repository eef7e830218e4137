"""Functions of many points at once compile to the function of one point, unless they mix the points."""

import numpy as np
import pytest

from traced import check_batch, evaluate, reason, some_points, traced

CENTRE = np.array([0.2, 0.5, 0.9])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 3.0]])
larger = np.vectorize(lambda a, b: a if a > b else b)
whole_or_not = np.vectorize(lambda a: 0 if a < 0 else a)
as_floats = np.vectorize(whole_or_not.pyfunc, otypes=[float])


def loop_over_axes(x):
    dx2 = np.zeros(x.shape[0], float)
    for d in range(x.shape[1]):
        dx2 += (x[:, d] - 0.5) ** 2
    return np.exp(-dx2)


def fills_columns(x):
    n, dim = x.shape
    out = np.empty((n, dim + 1))
    out[:, 0] = 1
    out[:, 1:] = x
    out[:, 2] *= out[:, 1]
    return out


def masks(x):
    out = np.zeros(len(x))
    inside = (x[:, 0] > 0) & ~(x[:, 1] > 1)
    out[inside] = np.log(x[inside, 0]) + x[inside][:, 2]
    out[~inside] += 2
    out[out > 2.5] = -1
    return out


def masks_within_masks(x):
    out = np.ones_like(x)
    kept = x[x[:, 0] > 0]
    kept[kept[:, 1] > 1] *= 3
    kept[kept < 0] = 0
    out[x[:, 0] > 0] = kept
    return out


def named_outputs(x):
    f = np.exp(-np.sum((x - CENTRE) ** 2, axis=1))
    histogram = np.zeros((x.shape[0], 4))
    for k in range(4):
        histogram[:, k] = f * (np.floor(x[:, 0] + 1) == k)
    return {"f": f, "fx": f[:, None] * x, "histogram": histogram}


def fills_rows(x):
    out = np.zeros((2, *x.shape[1:]))
    out[0] = x[0] * x[1]
    out[1, x[2] > 0] = x[2, x[2] > 0] ** 0.5
    return out


def unpacks(x):
    a, b, c = x
    return {"sum": a + b, "both": [a * c, np.ones_like(b)]}


def picks_by_indices(x):
    out = np.ones(len(x))
    (inside,) = np.nonzero(x[:, 0] > x[:, 1])
    out[inside] = x[inside, 0] ** 2
    out[np.where(x[:, 2] > 1)] = 0
    return out


def checks_its_points(x):
    assert np.all(x > -0.5)
    if np.isnan(x).any() or not (x[:, 0] < 1.5).all():
        raise ValueError
    return x[:, 0]


POINTS_FIRST = """
np.prod(np.sin(x), axis=-1) + x.sum(1) + np.linalg.norm(x - CENTRE, axis=1) + x.max(axis=1) + x[..., 0]
x @ CENTRE + np.dot(x, MATRIX)[:, 1] + np.einsum("ij,jk,ik->i", x, MATRIX, x) + np.sum((x @ MATRIX) * x, axis=1)
np.column_stack([x[:, 0], np.ones(len(x)), x[:, 1:]])
np.stack([x[:, 0], x[:, 1] > 0], axis=1) + np.array([x[:, 0], x[:, 2]]).T
np.where(np.all(x > 0, axis=1), 1j * x.T[0], 0)
np.mean(np.exp(-np.sum((x[:, None, :] - np.linspace(0, 1, 13)[None, :, None]) ** 2, axis=2)), axis=1)
(x / x.sum(axis=1, keepdims=True)).reshape(-1, 1, 3)[:, 0, ::-1] + x[:, [2, 0, 1]]
np.cumsum(x, axis=1).reshape(len(x), 3, 1) * np.diff(x)[:, np.newaxis, :]
np.full(x.shape[:-1], 2.0) * CENTRE[(x[:, 0] + 1).astype(int)] + np.interp(x[:, 1], [0, 1], [2, 3])
np.sort(np.atleast_2d(x), axis=1) + np.cross(x, CENTRE)
np.einsum("...i,ij,...j->...", x, MATRIX, x) + np.einsum("...i,i", x, CENTRE) + np.argmax(x, axis=1) + np.median(x, 1)
np.linalg.det(x[:, :, None] ** CENTRE.argsort() + MATRIX) + np.linalg.inv(x[:, :, None] + 9 * MATRIX)[:, 0, 1]
np.linalg.solve(x[:, :, None] * x[:, None, :] + MATRIX, CENTRE) + np.split(x, [1], axis=1)[0]
np.piecewise(x[:, 0], [x[:, 0] < 0, x[:, 1] > 1], [np.sin, 2.0, lambda v: v * v])
larger(x[:, 0], x[:, 1]) + larger(x[:, 2], 0.5) + as_floats(x[:, 0])
np.apply_along_axis(lambda p, a: p[:2] * p[2] * a, 1, x, 2)
""".strip().splitlines()
POINTS_LAST = """
sum((x[d] - 0.5) ** 2 for d in range(len(x))) + sum(x) + np.prod(x, axis=0)
[x[0], x[1] * x[2], np.ones(x.shape[-1])]
CENTRE @ x + (MATRIX @ (x - CENTRE[:, None]))[0] + np.zeros(x[0].size)
np.vstack([x[0], x[1:]]) * np.outer(CENTRE, x[0])
np.array([[x[0], x[1]], [x[2], x[0] > 0]])
np.apply_along_axis(lambda p: p[:2] * p[2], 0, x) + np.apply_along_axis(np.sum, 0, x)
""".strip().splitlines()


@pytest.mark.parametrize(
    "function",
    [loop_over_axes, fills_columns, masks, masks_within_masks, named_outputs, picks_by_indices, *POINTS_FIRST],
)
def test_points_first(function):
    check_batch(eval(f"lambda x: {function}") if isinstance(function, str) else function, 0)


@pytest.mark.parametrize("function", [fills_rows, unpacks, *POINTS_LAST])
def test_points_last(function):
    check_batch(eval(f"lambda x: {function}") if isinstance(function, str) else function, -1)


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda x: x[:, 0] - x.mean(), "mixes the points"),
        (lambda x: (x - x.max(axis=0))[:, 0], "mixes the points"),
        (lambda x: x[::-1, 0], "mixes the points"),
        (lambda x: x[:100, 0], "mixes the points"),
        (lambda x: x[:, 0] * x[0, 0], "mixes the points"),
        (lambda x: np.roll(x[:, 0], 1), "mixes the points"),
        (lambda x: np.cumsum(x[:, 0]), "mixes the points"),
        (lambda x: np.sort(x[:, 0]), "mixes the points"),
        (lambda x: x.reshape(3, -1)[0], "mixes the points"),
        (lambda x: (x @ x.T)[:, 0], "mixes the points"),
        (lambda x: (x[:, :1] * x[:, 0]).sum(axis=1), "mixes the points"),
        (lambda x: x[x[:, 0] > 0, 0] + x[x[:, 1] > 0, 0], "mixes the points"),
        (lambda x: x[:, 0] if (x > 0).all() else x[:, 1], "mixes the points"),
        (lambda x: x[:, 0] / len(x), "the number of points"),
        (lambda x: x[:, 0] * x.size, "the number of points"),
        (lambda x: x[:, 0] * (2 if x.shape[0] > 100 else 1), "the number of points"),
        (lambda x: x[:, 0] * np.ones(13), "the number of points"),
        (lambda x: x[:, 0] * np.arange(len(x)), "numpy.arange"),
        (lambda x: x[:, 0] if x[:, 0] > 0 else x[:, 1], "`if` on a whole batch"),
        (lambda x: x[x[:, 0] > 0, 0], "the points on its first axis"),
        (lambda x: x.T, "the points on its first axis"),
        (lambda x: x[:, 0] * np.exp((x > 0).any()), "mixes the points"),
        (lambda x: x[:, 0] * np.all(x > 0).astype(float), "`astype`"),
        (lambda x: x[:, 0] * np.nonzero(x[:, 0])[0], "PickedPoints"),
        (lambda x: whole_or_not(x[:, 0]), "give it `otypes`"),
        (lambda x: np.apply_along_axis(lambda p: max(p[0], 0), 1, x), "whose type depends on the point"),
    ],
)
def test_what_is_not_a_function_of_each_point_is_declined(function, why):
    assert why in reason(function, batch_axis=0)


def test_a_check_of_the_whole_batch_fails_at_the_points_that_break_it():
    points = some_points(3)
    values = evaluate(*traced(checks_its_points, batch_axis=0), points).real
    passes = (points > -0.5).all(axis=1) & (points[:, 0] < 1.5)
    np.testing.assert_array_equal(values, np.where(passes, points[:, 0], np.nan))
