"""Stand-ins for NumPy's functions that make arrays and move their elements."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.tracing.arithmetic import where
from ulam.tracing.arrays import (
    TRIAL_POINTS,
    as_array,
    combined,
    converted,
    copied,
    filled,
    is_sequence,
    operand,
    rearranged,
)
from ulam.tracing.indexing import get_item
from ulam.tracing.known import UNKNOWN, required
from ulam.tracing.library import STAND_INS, F, stands_for
from ulam.tracing.refusal import USES_BATCH_SIZE, Decline
from ulam.tracing.state import State
from ulam.tracing.values import Array, BatchSize


def for_numpy(names: str, *, pure: bool = True) -> Callable[[F], F]:
    return stands_for("numpy", names, pure=pure)


def apply(t: State, name: str, *args: Any, **kwargs: Any) -> Any:
    return t.call(getattr(np, name), *args, **kwargs)


def _dtype(dtype: Any, default: type) -> type:
    return default if dtype is None else np.dtype(required(dtype, "a dtype")).type


@for_numpy("asarray asanyarray")
def asarray(t: State, a: Any, dtype: Any = None) -> Any:
    array = as_array(t, a)
    return array if _dtype(dtype, array.dtype) is array.dtype else astype(t, array, dtype)


@for_numpy("astype")
def astype(t: State, a: Any, dtype: Any) -> Array:
    return t.array(converted(t, operand(t, a), _dtype(dtype, np.float64)))


@for_numpy("array copy")
def _array(t: State, a: Any, dtype: Any = None, *, copy: Any = True, ndmin: Any = 0) -> Any:
    array = asarray(t, a, dtype)
    array = copied(t, array) if array is a and required(copy, "`copy`") else array
    missing = required(ndmin, "`ndmin`") - len(array.shape)
    return get_item(t, array, (None,) * missing) if missing > 0 else array


def _cast(kind: type, t: State, x: Any) -> Any:
    return t.number_or_array(converted(t, operand(t, x), kind))


for _kind in (np.float64, np.int64, np.complex128):
    for_numpy(_kind.__name__)(functools.partial(_cast, _kind))


def _blank(fill: float, t: State, shape: Any, dtype: Any = None) -> Array:
    kind = _dtype(dtype, np.float64)
    # What `empty` holds is unknown, so whatever is computed from it is NaN.
    return filled(t, shape, fill if fill == fill or issubclass(kind, np.inexact) else 0, kind)


def _blank_like(fill: float, t: State, a: Any, dtype: Any = None) -> Array:
    array = as_array(t, a)
    return _blank(fill, t, array.lengths, _dtype(dtype, array.dtype))


for _name, _fill in {"zeros": 0, "ones": 1, "empty": math.nan}.items():
    STAND_INS[f"numpy.{_name}"] = functools.partial(_blank, _fill)
    STAND_INS[f"numpy.{_name}_like"] = functools.partial(_blank_like, _fill)


@for_numpy("full")
def _full(t: State, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    return filled(t, shape, fill_value, _dtype(dtype, as_array(t, fill_value).dtype))


@for_numpy("full_like")
def _full_like(t: State, a: Any, fill_value: Any, dtype: Any = None) -> Array:
    array = as_array(t, a)
    return filled(t, array.lengths, fill_value, _dtype(dtype, array.dtype))


for_numpy("shape")(lambda t, a: as_array(t, a).lengths)
for_numpy("ndim")(lambda t, a: len(as_array(t, a).shape))


@for_numpy("size")
def _size(t: State, a: Any, axis: Any = None) -> Any:
    array = as_array(t, a)
    if axis is not None:
        return array.lengths[required(axis, "an axis")]
    if array.axis is not None and math.prod(array.shape) != 1:
        raise Decline(USES_BATCH_SIZE)
    return math.prod(array.shape) if array.axis is None else BatchSize(array.mask)


def _trial_shape(value: Any) -> Any:
    if is_sequence(value):
        return [_trial_shape(item) for item in value]
    return TRIAL_POINTS if type(value) is BatchSize else value


def move(name: str, t: State, a: Any, *args: Any, **kwargs: Any) -> Array:
    if name in ("reshape", "broadcast_to") and as_array(t, a).axis is not None:
        args = tuple(_trial_shape(args))
    args, kwargs = required((args, kwargs), f"an argument of `numpy.{name}`")
    return rearranged(t, a, lambda positions: getattr(np, name)(positions, *args, **kwargs))


def combine(name: str, t: State, arrays: Any, axis: Any = UNKNOWN) -> Array:
    options = [] if axis is UNKNOWN else [required(axis, "an axis")]
    return combined(t, t.items(arrays), lambda parts: getattr(np, name)(parts, *options))


_MOVES = """atleast_1d atleast_2d broadcast_to delete diagonal expand_dims flip fliplr flipud moveaxis ravel repeat
    reshape roll squeeze swapaxes take tile transpose"""
STAND_INS |= {f"numpy.{name}": functools.partial(move, name) for name in _MOVES.split()}
for _name in ("concatenate", "stack", "hstack", "vstack", "dstack", "column_stack"):
    for_numpy(_name)(functools.partial(combine, _name))


@for_numpy("append")
def _append(t: State, arr: Any, values: Any, axis: Any = None) -> Array:
    return combined(t, [arr, values], lambda parts: np.append(parts[0], parts[1], required(axis, "an axis")))


@for_numpy("insert")
def _insert(t: State, arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    places, along = required((obj, axis), "the place of an insertion")
    arrays = [arr, asarray(t, values, np.dtype(as_array(t, arr).dtype))]
    return combined(t, arrays, lambda parts: np.insert(parts[0], places, parts[1], along))


def axes_of(axis: Any, ndim: int) -> list[int]:
    """Counted from the end, in an order in which they can be removed one by one."""
    axes = range(ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(required(axis, "an axis"), ndim)
    return sorted(axis - ndim for axis in axes)


@for_numpy("fromiter", pure=False)
def _fromiter(t: State, iter: Any, dtype: Any) -> Any:
    return asarray(t, t.items(iter), dtype)


@for_numpy("diag")
def _diag(t: State, v: Any) -> Array:
    if len(shape := as_array(t, v).shape) == 2:
        return move("diagonal", t, v)
    return where(t, np.eye(*shape, dtype=bool), v, False)


for_numpy("tril")(lambda t, m, k=0: where(t, apply(t, "tri", *as_array(t, m).lengths[-2:], k, bool), m, False))
for_numpy("triu")(lambda t, m, k=0: where(t, apply(t, "tri", *as_array(t, m).lengths[-2:], k - 1, bool), False, m))
