"""The values of a traced function that depend on the point. All its other values are the real Python objects."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.language.complex import lift_number
from ulam.language.symbolic import Expr, join
from ulam.tracing.heap import Box
from ulam.tracing.refusal import Decline

# The types that a number may have. After a branch there can be several: `0` on one side and `x[0]` on the other.
Types = frozenset[type]

BOOL, INT, FLOAT, COMPLEX = (frozenset[type]([kind]) for kind in (bool, int, float, complex))
FLOAT64 = frozenset[type]([np.float64])
BOOLEANS: Types = frozenset([bool, np.bool_])
INTEGERS: Types = frozenset([int, np.int64, np.longlong])
COMPLEXES: Types = frozenset([complex, np.complex128])
PYTHON_NUMBERS: Types = BOOL | INT | FLOAT | COMPLEX
# The types whose arithmetic is that of float64.
COMPILED_TYPES = BOOLEANS | INTEGERS | COMPLEXES | FLOAT | FLOAT64
NUMBERS: Types = PYTHON_NUMBERS | {np.dtype(code).type for code in "?bhilqBHILQefdgFDG"}
TYPES_OF = {kind: frozenset([kind]) for kind in NUMBERS}


class Symbol:
    """A number that depends on the point, or what an array holds at one moment.

    In a batch function, `axis` counts from the end to the axis over points, which has length 1 in `value`.
    `mask` says which points are present, after `x[mask]`.
    """

    __slots__ = ("axis", "mask", "types", "value")

    def __init__(self, value: Expr, types: Types, axis: int | None = None, mask: Expr | None = None) -> None:
        self.value, self.types, self.axis, self.mask = value, types, axis, mask


class BatchSize:
    """The number of points in a batch. It may shape an array, and nothing else."""

    __slots__ = ("mask",)

    def __init__(self, mask: Expr | None) -> None:
        self.mask = mask


class PointRange:
    """`range` of the number of points in a batch."""


class PointIndex:
    """The number of the point in a loop over a batch. It may index the axis over points, and nothing else."""

    def __init__(self) -> None:
        # The ids of the buffers that it has indexed, and of those that were assigned at all points during its pass.
        self.indexed: set[int] = set()
        self.written_whole: set[int] = set()


class PointList:
    """A list that holds `item` for each point of a batch."""

    def __init__(self, item: Any) -> None:
        self.item = item


class PickedPoints:
    """The indices that `np.nonzero` gives for a condition on the points of a batch."""

    def __init__(self, condition: Array) -> None:
        self.condition = condition


class AtSomePoint:
    """`any` or `all` over a batch, which has this truth if the condition holds anywhere. It may guard a `raise`."""

    def __init__(self, condition: Symbol, truth: bool) -> None:
        self.condition, self.truth = condition, truth


class Patchwork:
    """Elements that were assigned piece by piece. An assignment adds no node to the graph."""

    __slots__ = ("offsets", "owners", "pieces")

    def __init__(self, pieces: tuple[Expr, ...], owners: NDArray[np.intp], offsets: NDArray[np.intp]) -> None:
        self.pieces, self.owners, self.offsets = pieces, owners, offsets

    def read(self, positions: NDArray[np.intp]) -> Expr:
        owners, offsets = self.owners[positions], self.offsets[positions]
        if not owners.size or (owners == owners.flat[0]).all():
            return take(self.pieces[owners.flat[0] if owners.size else 0], offsets)
        used, ranks = np.unique(owners, return_inverse=True)
        pieces = [self.pieces[owner] for owner in used]
        starts = np.cumsum([0, *(piece.size for piece in pieces)])
        return take(join(pieces, [starts[-1]]), starts[ranks.reshape(owners.shape)] + offsets)


class Buffer(Box):
    """The memory of an array and its views. Its state is an ndarray of known numbers, an Expr or a Patchwork."""

    # `lent` says that NumPy made a view of the known numbers, which would miss a change.
    __slots__ = ("dtype", "lent", "shape", "size")

    def __init__(self, state: Any, dtype: type) -> None:
        self.state, self.dtype, self.lent = state, dtype, False
        self.shape: tuple[int, ...] = state.shape
        self.size = math.prod(self.shape)

    def write(self, graph: _core.Graph, positions: NDArray[np.intp], piece: Expr) -> None:
        old = self.state
        if type(old) is not Patchwork:
            old = Patchwork((lift_number(graph, old),), np.zeros(self.size, np.intp), np.arange(self.size))
        owners, offsets = old.owners.copy(), old.offsets.copy()
        owners[positions] = len(old.pieces)
        offsets[positions] = np.arange(piece.size).reshape(piece.shape)
        self.state = Patchwork((*old.pieces, piece), owners, offsets)


class Array:
    """An ndarray that the function received or made. `view` holds its places in the buffer, unless it is all of it."""

    __slots__ = ("axis", "buffer", "dtype", "mask", "shape", "view")

    def __init__(
        self, buffer: Buffer, axis: int | None = None, mask: Expr | None = None, view: NDArray[np.intp] | None = None
    ) -> None:
        self.buffer, self.dtype = buffer, buffer.dtype
        self.shape: tuple[int, ...] = buffer.shape if view is None else view.shape
        self.axis, self.mask, self.view = axis, mask, view

    @property
    def positions(self) -> NDArray[np.intp]:
        return np.arange(self.buffer.size).reshape(self.shape) if self.view is None else self.view

    @property
    def lengths(self) -> tuple[Any, ...]:
        """The shape as the function sees it."""
        lengths: list[Any] = list(self.shape)
        if self.axis is not None:
            lengths[self.axis] = BatchSize(self.mask)
        return tuple(lengths)

    @property
    def known(self) -> NDArray[Any] | None:
        state = self.buffer.state
        if type(state) is not np.ndarray or self.axis is not None:
            return None
        return state if self.view is None else np.asarray(state.ravel()[self.view])

    def read(self, graph: _core.Graph, state: Any = None) -> Symbol:
        state = self.buffer.state if state is None else state
        if type(state) is Patchwork:
            value = state.read(self.positions)
        else:
            value = lift_number(graph, state)
            value = value if self.view is None else take(value, self.view)
        return Symbol(value, TYPES_OF[self.dtype], self.axis, self.mask)


def take(source: Expr, positions: Any) -> Expr:
    """Elements by their flat positions."""
    return source.gathered(np.asarray(positions, np.uint32))


def same_mask(first: Expr | None, second: Expr | None) -> bool:
    return first is second or (first is not None and second is not None and first.node == second.node)


@functools.lru_cache(maxsize=4096)
def result_types(operation: Callable[..., Any], *operands: Types) -> Types:
    """What the real operation returns for operands of these types, learnt by trying it."""
    with np.errstate(all="ignore"):
        results = [operation(*(kind(1) for kind in kinds)) for kinds in itertools.product(*operands)]
    return checked(frozenset(result.dtype.type if type(result) is np.ndarray else type(result) for result in results))


def checked(types: Types) -> Types:
    if other := types - COMPILED_TYPES:
        raise Decline(f"it computes in {next(iter(other)).__name__}, and compiled code has only float64")
    return types
