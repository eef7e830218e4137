"""Arrays that are assigned element by element, and the indices that reach them in every pass of a loop."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift
from ulam.modeling.arrays import Integers, Shape

MAX_CELLS = 50_000_000
UNSET = -1

# For each of an array's first axes, its indices, along a first axis of passes that may have length 1.
Key: TypeAlias = Sequence[Integers]


class Pool:
    """Numbers the elements of symbolic arrays: a slot is a piece in its high bits, and an element in its low."""

    def __init__(self, graph: _core.Graph) -> None:
        self.graph = graph
        self.pieces: list[Expr | None] = []

    def reserve(self, shape: Shape) -> Integers:
        """The slots of a new piece, whose value is to follow."""
        self.pieces.append(None)
        return np.arange(math.prod(shape)).reshape(shape) + (len(self.pieces) - 1 << 32)

    def add(self, value: Expr) -> Integers:
        slots = self.reserve(value.shape)
        self.pieces[-1] = value
        return slots

    def take(self, slots: Integers) -> Expr:
        """The elements in these slots. Those that are unset are NaN."""
        if not slots.size:
            return lift(self.graph, np.zeros(slots.shape))
        if (slots == UNSET).any():
            slots = np.where(slots == UNSET, self.add(lift(self.graph, math.nan)), slots)
        numbers, which = np.unique(slots >> 32, return_inverse=True)
        pieces = [piece for number in numbers if (piece := self.pieces[number]) is not None]
        starts = np.cumsum([0, *(piece.size for piece in pieces)])
        joined = self.graph.concat([piece.node for piece in pieces], [starts[-1]])
        places = starts[which.reshape(slots.shape)] + (slots & 0xFFFFFFFF)
        return Expr(self.graph, self.graph.gather(joined, np.asarray(places, np.uint32)))


class Cells:
    """The slot of each element of a named array. One that was never declared grows as it is assigned."""

    def __init__(self, name: str, slots: Integers, *, grows: bool) -> None:
        self.name, self.slots, self.grows = name, np.array(slots), grows

    def make_room(self, key: Key) -> None:
        shape = list(self.slots.shape)
        for axis, indices in enumerate(key[: len(shape)] if self.grows else ()):
            shape[axis] = max(shape[axis], int(indices.max(initial=-1)) + 1)
        if math.prod(shape) > MAX_CELLS:
            raise InputError(f"{self.name} would have the shape {tuple(shape)}; the limit is {MAX_CELLS:,} elements")
        if tuple(shape) != self.slots.shape:
            grown = np.full(shape, UNSET)
            grown[tuple(map(slice, self.slots.shape))] = self.slots
            self.slots = grown

    def check_set(self, slots: Integers, positions: Any = None) -> Integers:
        if (slots == UNSET).any():
            first = int((slots == UNSET).argmax())
            index = np.unravel_index(first if positions is None else positions.flat[first], self.slots.shape)
            raise InputError(f"{self.name}[{', '.join(map(str, index))}] is used before it has a value")
        return slots


def picked_shape(key: Key, shape: Shape) -> Shape:
    """The shape of what a key picks in one pass."""
    if len(key) > len(shape):
        raise InputError(f"there are too many indices for an array of shape {shape}")
    return (*(length for indices in key for length in indices.shape[1:]), *shape[len(key) :])


def flat_positions(key: Key, shape: Shape, passes: int) -> Integers:
    """The flat index of each element that a key picks, for each pass."""
    if passes * math.prod(picked_shape(key, shape)) > MAX_CELLS:
        raise InputError(f"over all the passes of the loop, this picks more than {MAX_CELLS:,} elements")
    positions = np.zeros(passes, np.int64)
    for axis, length in enumerate(shape):
        indices = key[axis] if axis < len(key) else np.arange(length)[None]
        check_range(indices[0] if len(indices) == 1 else indices, length)
        earlier = positions.reshape(*positions.shape, *[1] * (indices.ndim - 1))
        positions = earlier * length + indices.reshape(len(indices), *[1] * (positions.ndim - 1), *indices.shape[1:])
    return positions


def check_range(indices: Integers, length: int) -> None:
    """An index that is computed does not count from the end, since -1 is then nearly always a mistake."""
    if indices.size and not 0 <= indices.min() <= indices.max() < length:
        first = int(((indices < 0) | (indices >= length)).argmax())
        place = f" in row {np.unravel_index(first, indices.shape)[0]}" if indices.ndim else ""
        from_one = indices.min() == 1 and indices.max() == length and indices.size > 1
        hint = "; indices start at 0, so subtract 1" if from_one else ""
        if not hint and indices.size > length == len(np.unique(indices)):
            hint = "; to number groups from 0, write codes(...)"
        raise InputError(
            f"the index{place} is {indices.flat[first]}, but the {length} elements are 0 to {length - 1}{hint}"
        )
