"""Calls a Python function on the core's points, and flattens what it returns."""

import copy
import functools
import reprlib
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.integration.outputs import ONE_REAL_NUMBER, Entry, Layout
from ulam.integration.region import Region

Array: TypeAlias = NDArray[np.float64]
# Which axis of the arguments and of the outputs runs over points, if the function takes many.
BatchAxis: TypeAlias = Literal[0, -1] | None
Returned = TypeVar("Returned")


class batch(Generic[Returned]):
    """Marks a function that takes many points at once: `x[d]`, or each named variable, is an array over points.

    It returns an array over points, or a list or dict of them. Any array has the points on its last axis.
    """

    __module__ = "ulam"
    axis: BatchAxis = -1

    def __init__(self, function: Callable[..., Returned]) -> None:
        if not callable(function):
            raise InputError(f"batch marks a function, not {reprlib.repr(function)}.")
        functools.update_wrapper(self, function, updated=())
        self.function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Returned:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "batch[Returned]":
        bind = getattr(self.function, "__get__", None)
        return self if instance is None or bind is None else type(self)(bind(instance, owner))


def unmarked(function: Callable[..., Any]) -> tuple[Callable[..., Any], BatchAxis]:
    """The function without its batch mark, which may lie under a partial or on a class's `__call__`."""
    if isinstance(function, batch):
        return function.function, function.axis
    if isinstance(function, functools.partial):
        inner, axis = unmarked(function.func)
        return (function if axis is None else functools.partial(inner, *function.args, **function.keywords)), axis
    call = function.__call__  # type: ignore[operator]
    return unmarked(call) if isinstance(call, batch) else (function, None)


class OutputsGrew(Exception):
    """The function returned more than its layout holds, such as a complex number or a list after a bare 0.

    A run starts by expecting one real number, so this is also how the layout is first learnt.
    """

    def __init__(self, callback: "Callback", layout: Layout) -> None:
        self.callback, self.layout = callback, layout


class Callback:
    def __init__(self, function: Callable[..., Any], axis: BatchAxis, region: Region, layout: Layout) -> None:
        self.function = functools.partial(function, **region.params) if region.params else function
        self.axis, self.region, self.layout = axis, region, layout
        self.evals = 0
        code = function.__code__ if type(function) is FunctionType else None
        leading = list(code.co_varnames[: min(code.co_argcount, len(region.labels))]) if code else None
        # Calls by position are quicker, where they mean the same.
        self._by_position = leading == region.labels

    def with_layout(self, layout: Layout) -> "Callback":
        fresh = copy.copy(self)
        fresh.layout, fresh.evals = ONE_REAL_NUMBER if layout == ONE_REAL_NUMBER else layout, 0
        return fresh

    def program(self) -> _core.Program:
        return _core.callback_program(self.evaluate, len(self.region.labels), self.layout.size, self.axis is not None)

    def evaluate(self, points: Array) -> Array:
        """From a row for each coordinate to a row for each output."""
        # A first call on few points wastes little if the layout is wrong. A batch is of a size that no array of
        # outputs is likely to have, so that the axis of the points is beyond doubt.
        few = 1 if self.axis is None else 13
        if self.evals == 0 and points.shape[1] > few:
            return np.hstack([self.evaluate(points[:, :few].copy()), self.evaluate(points[:, few:].copy())])
        self.evals += points.shape[1]
        if self.axis is None and self.layout is ONE_REAL_NUMBER:
            return self._numbers(list(self._calls(points)), points.shape[1])[None]
        values = np.empty((self.layout.size, points.shape[1]))
        if self.axis is not None:
            self._store(self._call_batch(points), values)
        else:
            self._store_each(self._calls(points), values)
        return values

    def _calls(self, points: Array) -> Iterator[Any]:
        function = self.function
        if self.region.is_vector:
            return map(function, _core.Points(points))
        if self._by_position:
            return map(function, *points.tolist())
        return map(lambda row: function(**dict(zip(self.region.labels, row, strict=True))), points.T.tolist())  # noqa: C417

    def _call_batch(self, points: Array) -> Any:
        if self.region.is_vector:
            return self.function(points if self.axis == -1 else np.ascontiguousarray(points.T))
        return self.function(**dict(zip(self.region.labels, points, strict=True)))

    def _numbers(self, returned: list[Any], count: int) -> Array:
        if len(returned) == count and (values := _core.plain_numbers(returned)) is not None:
            return values
        values = np.empty(count)
        if len(returned) == count and all(
            isinstance(item, np.bool_ | np.floating | np.integer | int | float) for item in returned
        ):
            values[:] = returned
        else:
            self._store_each(iter(returned), values[None])
        return values

    def _store_each(self, calls: Iterator[Any], values: Array) -> None:
        """Each result is copied before the next call, since a function may return the same array every time."""
        places, is_dict, stored = list(self.layout.places()), self.layout.is_dict, 0
        for column, returned in zip(values.T, calls, strict=False):
            stored += 1
            if not is_dict:
                fits = _stored_quickly(returned, places[0][0], column)
            else:
                fits = type(returned) is dict and len(returned) == len(places)
                for entry, place in places:
                    fits = fits and _stored_quickly(returned.get(entry.key), entry, column[place])
            if not fits:
                self._store(returned, column)
        if stored < values.shape[1]:
            raise StopIteration("raised by the integrand")

    def _store(self, returned: Any, values: Array) -> None:
        """Writes one call's result, where `values` has an axis over points if the call had."""
        points = values.shape[1:]
        parts = {key: self._outputs(value, points) for key, value in _items(returned)}
        is_dict = isinstance(returned, Mapping)
        if not is_dict and self.layout != ONE_REAL_NUMBER and parts[None].ndim == len(points) and not parts[None].any():
            # Behind a cut, functions of several outputs often return a bare 0.
            values[:] = 0
            return
        self._check_fit(parts, is_dict, len(points))
        for entry, place in self.layout.places():
            part = parts[entry.key]
            if entry.is_complex:
                part = np.stack([part.real, part.imag], axis=len(entry.shape))
            values[place] = part.reshape(entry.size, *points)

    def _outputs(self, value: Any, points: tuple[int, ...]) -> NDArray[Any]:
        """One array of outputs, with the points of a batch on its last axis."""
        if not points:
            return _array(value)
        if isinstance(value, list | tuple) and self.axis == -1 and len(value) != points[0]:
            # Items may mix constants and arrays, as in [1, x[0]].
            return _array([self._outputs(item, points) for item in value])
        array = _array(value)
        if array.ndim == 0:
            return np.broadcast_to(array, points)
        if array.shape[self.axis or 0] != points[0]:
            side = "last" if self.axis == -1 else "first"
            raise InputError(
                f"The batch function was given {points[0]} points but returned the shape {array.shape}. "
                f"The points belong on the {side} axis."
            )
        return array if self.axis == -1 else np.moveaxis(array, 0, -1)

    def _check_fit(self, parts: dict[Any, NDArray[Any]], is_dict: bool, point_axes: int) -> None:
        known = {entry.key: entry for entry in self.layout.entries}
        shapes = {key: part.shape[: part.ndim - point_axes] for key, part in parts.items()}
        is_same = is_dict == self.layout.is_dict and shapes == {key: entry.shape for key, entry in known.items()}
        if not is_same and self.layout != ONE_REAL_NUMBER:
            raise InputError(
                "The function must return the same outputs at every point, but their shapes changed from "
                f"{reprlib.repr({key: entry.shape for key, entry in known.items()})} to {reprlib.repr(shapes)}."
            )
        if is_same and all(known[key].is_complex or part.dtype.kind != "c" for key, part in parts.items()):
            return
        was_complex = {key for key, entry in known.items() if entry.is_complex}
        entries = (Entry(key, shapes[key], part.dtype.kind == "c" or key in was_complex) for key, part in parts.items())
        raise OutputsGrew(self, Layout(tuple(entries), is_dict))


def _stored_quickly(value: Any, entry: Entry, place: Array) -> bool:
    """Writes one point's value if it is of a usual type and fits its entry."""
    if not entry.shape and isinstance(value, complex if entry.is_complex else float | int):
        place[:] = (value.real, value.imag) if entry.is_complex else value
        return True
    array = _core.plain_numbers([*value]) if type(value) in (list, tuple) else value
    if type(array) is np.ndarray and array.shape == entry.shape and array.dtype.kind == "f" and not entry.is_complex:
        place[:] = array.ravel()
        return True
    return False


def _items(returned: Any) -> Any:
    return returned.items() if isinstance(returned, Mapping) else [(None, returned)]


def _array(value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(hasattr(item, "__float__") for item in array.flat):
            array = array.astype(complex)
            array = array if array.imag.any() else array.real
        if array.dtype.kind in "fiubc":
            return array
    except (TypeError, ValueError, OverflowError):
        pass
    hint = " Is a return statement missing?" if value is None else ""
    raise InputError(f"The function must return numbers, or lists or dicts of them, not {reprlib.repr(value)}.{hint}")
