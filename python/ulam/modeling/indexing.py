"""Picks elements by indices that are known, that follow the passes of a loop, or that depend on parameters."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, known_integer, known_integers, lift
from ulam.modeling.arrays import Integers, Shape
from ulam.modeling.cells import MAX_CELLS, Key, check_range, flat_positions
from ulam.modeling.distributions.discrete import MOST_CASES, choose
from ulam.modeling.loops import Loop


@dataclass
class FromTheEnd:
    """An index that is written with a minus sign."""

    index: int


@dataclass
class Mask:
    chosen: Any

    def indices(self, length: int | None) -> Integers:
        if length is not None and len(self.chosen) != length:
            raise InputError(f"the condition has {len(self.chosen)} elements, but the array has {length}")
        return np.flatnonzero(self.chosen)


Item: TypeAlias = Expr | slice | FromTheEnd | Mask | None


def pick(array: Expr, items: list[Item], loop: Loop | None) -> Expr:
    if not array.ndim and any(item is not None for item in items):
        raise InputError("a single number cannot be indexed; for a vector of parameters, give size=")
    first = items[0]
    if isinstance(first, Mask) and array.shape[0] == 2 and (array.values is None or len(first.chosen) != 2):
        # Of two effects, a condition picks one for each row.
        items = [lift(array.graph, first.chosen), *items[1:]]
    elif isinstance(first, Expr) and array.values is not None and _is_meant_as_mask(first, array):
        raise InputError("this index holds only 0 and 1; to keep the rows where it is 1, write [index == 1]")
    parts = [part for item in items for part in _parts(item)]
    if all(part.values is not None for part in parts):
        return array[_numpy_index(items, array.shape)]
    if loop is not None and loop.is_settled([array]) and (key := key_of(items, array.shape, loop)) is not None:
        positions, values = flat_positions(key, array.shape, loop.passes), loop.varying(array)
        if values is not None:
            positions = (positions.T + np.arange(loop.passes) * array.size).T
        return loop.bind((array if values is None else values).ravel()[positions])
    if (picked := _pick_by_cases(array, items, loop)) is not None:
        return picked
    if len(items) > 1 or array.ndim != 1 or not isinstance(index := items[0], Expr):
        if loop is not None:
            raise InputError("in so long a loop, an index must pick equally many elements in each pass")
        raise InputError("an index that depends on a parameter can pick from a vector, or along a short axis")
    valid = (index >= 0) * (index < len(array)) * (index == index.apply("rint"))
    return valid.where(choose(array, index), math.nan)


def _pick_by_cases(array: Expr, items: list[Item], loop: Loop | None) -> Expr | None:
    """For an index that depends on a parameter, a choice between the values that it can have."""
    axes = [axis for axis, item in enumerate(items) if isinstance(item, Expr)]
    if len(items) > array.ndim or not all(isinstance(item, Expr | slice) for item in items) or not axes:
        return None
    for axis, index in ((axis, item) for axis, item in enumerate(items) if isinstance(item, Expr)):
        if index.values is None and (loop is None or _in_each_pass(index, loop) is None):
            if array.shape[axis] > MOST_CASES or axes[-1] - axes[0] >= len(axes):
                return None
            before, after, picked = items[:axis], items[axis + 1 :], lift(array.graph, math.nan)
            aligned = index.reshape((*index.shape, *[1] * (array.ndim - 1 - axes[-1])))
            for case in range(array.shape[axis]):
                values = pick(array, [*before, lift(array.graph, float(case)), *after], loop)
                picked = (aligned == float(case)).where(values, picked)
            return picked
    return None


def _is_meant_as_mask(index: Expr, array: Expr) -> bool:
    values = index.values if index.shape == array.shape[:1] and len(array) > 2 else None
    return values is not None and (values.min(), values.max()) == (0, 1)


def _parts(item: Item) -> list[Expr]:
    ends = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
    return [end for end in ends if isinstance(end, Expr)]


def _known_slice(item: slice) -> slice:
    ends = (item.start, item.stop, item.step)
    return slice(*(None if end is None else known_integer(end, "the end of a slice") for end in ends))


def _numpy_index(items: list[Item], shape: Shape) -> Any:
    lengths = iter(shape)
    index: list[Any] = []
    for item in items:
        if item is not None and (length := next(lengths, None)) is None:
            raise InputError(f"there are too many indices for an array of shape {shape}")
        if isinstance(item, Expr):
            indices = known_integers(item, "an index")
            check_range(indices, length or 0)
            index.append(indices if indices.ndim else int(indices))
        elif isinstance(item, Mask):
            index.append(item.indices(length) if item.chosen.ndim == 1 else item.chosen)
        else:
            index.append(item.index if isinstance(item, FromTheEnd) else item and _known_slice(item))
    return index[0] if len(index) == 1 else tuple(index)


def key_of(items: list[Item], shape: Shape | None, loop: Loop | None) -> Key | None:
    """The indices in each pass, if they are known and pick along each axis by itself."""
    if sum(isinstance(item, Mask) or (isinstance(item, Expr) and item.ndim > 0) for item in items) > 1:
        return None
    key = []
    for axis, item in enumerate(items):
        length = shape[axis] if shape is not None and axis < len(shape) else None
        if (indices := _indices(item, length, loop)) is None:
            return None
        key.append(indices)
    return key


def _indices(item: Item, length: int | None, loop: Loop | None) -> Integers | None:
    if item is None or isinstance(item, Expr):
        return item if item is None else _in_each_pass(item, loop)
    if isinstance(item, Mask):
        return item.indices(length)[None] if item.chosen.ndim == 1 else None
    if isinstance(item, FromTheEnd):
        return np.array([item.index + (length or 0)])
    if all(end.values is not None for end in _parts(item)):
        known = _known_slice(item)
        if known.step == 0 or (length is None and known.stop is None) or (known.stop or 0) > MAX_CELLS:
            return None
        return np.arange(*known.indices(max(length or 0, known.stop or 0)))[None]
    if item.start is None or item.stop is None:
        return None
    start, stop = _in_each_pass(item.start, loop), _in_each_pass(item.stop, loop)
    step = 1 if item.step is None else known_integer(item.step, "the step of a slice")
    if (
        start is None
        or stop is None
        or np.ptp(stop - start)
        or not step
        or abs(stop[0] - start[0]) > MAX_CELLS // len(start)
    ):
        return None
    indices: Integers = start[:, None] + np.arange(0, stop[0] - start[0], step)
    return indices


def _in_each_pass(index: Expr, loop: Loop | None) -> Integers | None:
    if index.values is not None:
        return known_integers(index, "an index")[None]
    values = loop.varying(index) if loop is not None and loop.is_settled([index]) else None
    return None if values is None or values.values is None else known_integers(values, "an index")
