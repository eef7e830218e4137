"""Library functions written again in plain Python, which is traced in their place. None of this code is ever run."""

import functools
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ulam.tracing.library import PURE, STAND_INS, F, Native
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State

# Elimination makes a graph that grows as the cube of this.
MAX_MATRIX = 12


def rewrites(name: str, *, pure: bool = True) -> Callable[[F], F]:
    def register(function: F) -> F:
        STAND_INS[name] = lambda t, *args, **kwargs: t.invoke(function, args, kwargs)
        PURE.update([name] * pure)
        return function

    return register


def _demand(t: State, holds: Any, otherwise: str) -> None:
    if holds is not True:
        raise Decline(otherwise)


def _raises_where(t: State, condition: Any) -> None:
    symbol = t.symbol(condition)
    t.raises_where(symbol.value, symbol.mask)


trace: Any = SimpleNamespace(demand=Native(_demand), raises_where=Native(_raises_where))


def _square_matrix(a: Any) -> Any:
    a = np.asarray(a) * 1.0
    fits = a.shape[-1] == a.shape[-2] <= MAX_MATRIX
    trace.demand(fits, f"a matrix that depends on the point is not square, or has over {MAX_MATRIX} rows")
    return a


def _eliminated(a: Any, b: Any) -> tuple[list[Any], list[Any], Any]:
    """Gauss-Jordan elimination with row exchanges: the rows of the solution, the pivots, and the exchanges' sign."""
    size, pivots = a.shape[-1], []
    sign: Any = 1.0
    both = np.concatenate([a, b + np.zeros_like(a[..., :1])], -1)
    rows = [both[..., i, :] for i in range(size)]
    for k in range(size):
        for i in range(k + 1, size):
            swap = abs(rows[i][..., k]) > abs(rows[k][..., k])
            pair = rows[k], rows[i]
            rows[k], rows[i] = (np.where(np.expand_dims(swap, -1), *order) for order in (pair[::-1], pair))
            sign = np.where(swap, -sign, sign)
        pivots.append(rows[k][..., k])
        row = rows[k] / np.where(pivots[k] == 0, 1.0, pivots[k])[..., None]
        rows = [row if i == k else rows[i] - rows[i][..., k, None] * row for i in range(size)]
    return [row[..., size:] for row in rows], pivots, sign


def solve(a: Any, b: Any) -> Any:
    b = np.asarray(b)
    rows, pivots, _ = _eliminated(_square_matrix(a), b[:, None] if b.ndim == 1 else b)
    for pivot in pivots:
        trace.raises_where(pivot == 0)
    solution = np.stack(rows, -2)
    return solution[..., 0] if b.ndim == 1 else solution


@rewrites("numpy.linalg.inv")
def _inv(a: Any) -> Any:
    return solve(a, np.eye(np.shape(a)[-1]))


@rewrites("numpy.linalg.det")
def _det(a: Any) -> Any:
    _, pivots, sign = _eliminated(_square_matrix(a), 0.0)
    return functools.reduce(operator.mul, pivots, sign)


@rewrites("numpy.linalg.cholesky")
def _cholesky(a: Any) -> Any:
    a = _square_matrix(a)
    lower = np.zeros_like(a)
    for j in range(a.shape[-1]):
        column = a[..., j:, j]
        for k in range(j):
            column = column - lower[..., j:, k] * lower[..., j, k, None].conj()
        trace.raises_where(column[..., 0].real <= 0)
        lower[..., j:, j] = column / np.sqrt(column[..., :1].real)
    return lower


def _place_of(better: Any, a: Any, axis: Any) -> Any:
    """Of the first best element, or the first NaN."""
    best, *rest = np.ravel(a) if axis is None else np.moveaxis(a, axis, 0)
    place = np.zeros_like(best, int)
    for index, item in enumerate(rest, 1):
        wins = better(item, best) | (np.isnan(item) & ~np.isnan(best))
        best, place = np.where(wins, item, best), np.where(wins, index, place)
    return place + 0


rewrites("numpy.argmax")(lambda a, axis=None: _place_of(np.greater, a, axis))
rewrites("numpy.argmin")(lambda a, axis=None: _place_of(np.less, a, axis))
rewrites("numpy.nansum")(lambda a, axis=None: np.sum(np.where(np.isnan(a), 0, a), axis))
rewrites("numpy.polynomial.polynomial.polyval")(lambda x, c: np.polyval(np.reshape(c, len(c))[::-1], x))


@rewrites("numpy.median")
def _median(a: Any, axis: Any = None) -> Any:
    ordered = np.sort(np.ravel(a) if axis is None else np.moveaxis(a, axis, -1))
    count = ordered.shape[-1]
    middle = np.mean(ordered[..., (count - 1) // 2 : count // 2 + 1], -1)
    return np.where(np.isnan(ordered[..., -1]), np.nan, middle) * 1.0


@rewrites("numpy.kron")
def _kron(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    trace.demand(a.ndim == b.ndim in (1, 2), "it calls `numpy.kron` on other than two vectors or two matrices")
    if a.ndim == 1:
        return np.outer(a, b).ravel()
    return (a[:, None, :, None] * b[None, :, None, :]).reshape(len(a) * len(b), -1)


@rewrites("numpy.fill_diagonal", pure=False)
def _fill_diagonal(a: Any, val: Any) -> None:
    trace.demand(a.ndim == 2, "it calls `numpy.fill_diagonal` on other than a matrix")
    places = np.arange(min(a.shape))
    a[places, places] = val


@rewrites("numpy.split")
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    pieces = np.split(np.arange(np.shape(ary)[axis]), indices_or_sections)
    turned = np.moveaxis(ary, axis, 0)
    return [np.moveaxis(turned[piece[0] : piece[-1] + 1], 0, axis) for piece in pieces]


@rewrites("numpy.piecewise", pure=False)
def _piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    conditions = list(condlist)
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(conditions, axis=0))
    result = np.zeros_like(x)
    for condition, function in zip(conditions, funclist, strict=True):
        if np.ndim(x):
            result[condition] = function(x[condition]) if callable(function) else function
        elif condition:
            result[None] = function(np.array([x])) if callable(function) else function
    return result


@rewrites("numpy.apply_along_axis", pure=False)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    def of_line(line: Any) -> Any:
        value = func1d(line, *args, **kwargs)
        # NumPy gives all the results the type of the first.
        is_float = isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype == float)
        trace.demand(is_float, "it gives `numpy.apply_along_axis` a function whose results are not floats")
        return value

    trace.demand(np.ndim(arr) == 2, "it calls `numpy.apply_along_axis` on other than a matrix")
    results = np.array([of_line(line) for line in np.moveaxis(arr, axis, 1)])
    return results if axis % 2 else np.moveaxis(results, 0, -1)


def _recurred(n: Any, x: Any, step: Callable[[int, Any, Any], Any]) -> Any:
    """The polynomial of degree n, where `step` gives that of degree k + 1 from those of k and k - 1."""
    trace.demand(n >= 0, "the degree of a polynomial is negative, or depends on the point")
    before, value = 0.0, np.zeros_like(x, float) + 1.0
    for k in range(n):
        before, value = value, step(k, value, before)
    return value


@rewrites("scipy.special.eval_legendre")
def _legendre(n: Any, x: Any) -> Any:
    return _recurred(n, x, lambda k, p, q: ((2 * k + 1) * p * x - k * q) / (k + 1))


@rewrites("scipy.special.eval_hermite")
def _hermite(n: Any, x: Any) -> Any:
    return _recurred(n, x, lambda k, p, q: 2 * p * x - 2 * k * q)


@rewrites("scipy.special.eval_genlaguerre")
def _laguerre(n: Any, alpha: Any, x: Any) -> Any:
    trace.demand(alpha > -1, "the `alpha` of a Laguerre polynomial is out of range, or depends on the point")
    return _recurred(n, x, lambda k, p, q: (p * (2 * k + 1 + alpha) - p * x - (k + alpha) * q) / (k + 1))


rewrites("scipy.special.eval_laguerre")(lambda n, x: _laguerre(n, 0, x))
rewrites("builtins.filter", pure=False)(lambda keep, items: (item for item in items if (keep or bool)(item)))


@rewrites("itertools.accumulate", pure=False)
def _accumulate(iterable: Any, func: Any = None) -> Iterator[Any]:
    total = None
    for index, item in enumerate(iterable):
        total = (func or operator.add)(total, item) if index else item
        yield total


def in_order(items: list[Any], keys: list[Any], reverse: Any) -> list[Any]:
    """As `sorted`. Objects cannot be merged, so each order of them goes on as a path of its own."""
    for end in range(1, len(items)):
        for index in range(end, 0, -1):
            if not (keys[index - 1] < keys[index] if reverse else keys[index] < keys[index - 1]):
                break
            for values in (items, keys):
                values[index - 1], values[index] = values[index], values[index - 1]
    return items


def first_best(items: list[Any], keys: list[Any], largest: bool) -> Any:
    """As `max` or `min`, of things other than numbers."""
    best, best_key = items[0], keys[0]
    for item, key in zip(items[1:], keys[1:], strict=True):
        if key > best_key if largest else key < best_key:
            best, best_key = item, key
    return best


def sort_in_place(items: list[Any], *, key: Any = None, reverse: Any = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)
