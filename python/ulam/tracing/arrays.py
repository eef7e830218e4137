"""Makes arrays, moves their elements about, and assigns to them. NumPy does the moving, on arrays of positions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam.language.complex import as_complex
from ulam.language.symbolic import Expr, join, stack
from ulam.tracing.known import UNKNOWN, call_if_known, real_value, required
from ulam.tracing.refusal import MIXES_POINTS, USES_BATCH_SIZE, Decline
from ulam.tracing.state import State, array_type, is_number_array, is_tuple
from ulam.tracing.values import (
    BOOLEANS,
    COMPLEXES,
    INTEGERS,
    TYPES_OF,
    Array,
    BatchSize,
    Buffer,
    PointList,
    Symbol,
    checked,
    same_mask,
    take,
)

# The batch on which a rearrangement is tried, to see where the points go.
TRIAL_POINTS = 13


def is_sequence(value: Any) -> bool:
    return type(value) is list or is_tuple(value)


def is_array(value: Any) -> bool:
    return type(value) is Array or is_number_array(value)


def operand(t: State, value: Any) -> Symbol:
    """What NumPy takes a value for."""
    return t.symbol(as_array(t, value) if is_sequence(value) or type(value) in (range, PointList) else value)


def as_array(t: State, value: Any) -> Array:
    """As `np.asarray`. The result for a user's own array cannot be changed."""
    if type(value) is Array:
        return value
    if type(value) is PointList:
        one = as_array(t, [value.item])
        if one.axis is not None:
            raise Decline(MIXES_POINTS)
        return Array(one.buffer, -len(one.shape))
    if is_number_array(value):
        return Array(Buffer(value, value.dtype.type))
    if (known := call_if_known(t, np.array, [value], {})) is not UNKNOWN:
        if type(known) is not Array:
            raise Decline("it makes an array of things other than numbers")
        return known
    if not is_sequence(value):
        return t.array(t.symbol(value))
    items = [operand(t, item) for item in value]
    first = items[0]
    if any((item.value.shape, item.axis) != (first.value.shape, first.axis) for item in items):
        raise Decline("it makes an array of items with different shapes")
    types = {item.types for item in items}
    array = t.array(Symbol(stack([item.value for item in items]), frozenset().union(*types), *common_batch(items)))
    # Assignments would be rounded on the paths where all the items are whole.
    array.buffer.lent = array.dtype is np.float64 and all(kinds & (INTEGERS | BOOLEANS) for kinds in types)
    return array


def common_batch(symbols: Sequence[Symbol]) -> tuple[int | None, Expr | None]:
    """The axis over points, and the mask, of arrays that are broadcast together."""
    for first in symbols:
        if (axis := first.axis) is not None:
            break
    else:
        return None, None
    for symbol in symbols:
        if symbol.axis is None:
            if len(shape := symbol.value.shape) >= -axis and shape[axis] != 1:
                raise Decline(USES_BATCH_SIZE)
        elif symbol.axis != axis or not same_mask(symbol.mask, first.mask):
            raise Decline(MIXES_POINTS)
    return axis, first.mask


def converted(t: State, symbol: Symbol, dtype: type) -> Symbol:
    """As `astype`."""
    value, types = symbol.value, checked(TYPES_OF[dtype])
    if dtype in BOOLEANS:
        value = value if symbol.types <= BOOLEANS else value != 0
    elif dtype in COMPLEXES:
        value = as_complex(t.graph, value)
    elif symbol.types & COMPLEXES:
        raise Decline("it drops the imaginary part of a complex number")
    elif dtype in INTEGERS and not symbol.types <= INTEGERS | BOOLEANS:
        t.raises_unless_finite(value, symbol.mask)
        # Adding zero turns -0 into the only zero that whole numbers have.
        value = value.apply("trunc") + 0.0
    return Symbol(value, types, symbol.axis, symbol.mask)


def filled(t: State, lengths: Any, value: Any, dtype: type) -> Array:
    lengths = list(lengths) if is_sequence(lengths) else [lengths]
    axis = mask = None
    for index, length in enumerate(lengths):
        if type(length) is BatchSize:
            if axis is not None:
                raise Decline(MIXES_POINTS)
            lengths[index], axis, mask = 1, index - len(lengths), length.mask
    array = Array(t.heap.own(Buffer(np.zeros(required(lengths, "the shape of an array"), dtype), dtype)), axis, mask)
    assign(t, array, value)
    return array


def assign(t: State, target: Array, value: Any) -> None:
    """`target[...] = value`"""
    buffer = target.buffer
    if not t.heap.change(buffer):
        raise Decline(f"it changes {t.describe(buffer.state)}")
    if buffer.lent:
        raise Decline("it changes an array that may share its memory with another")
    t.spend(buffer.size // 100)
    if t.point is not None and target.axis is not None:
        t.point.written_whole.add(id(buffer))
    if type(buffer.state) is np.ndarray and (real := real_value(value)) is not UNKNOWN:
        if target.axis is not None and np.ndim(real) >= -target.axis and np.shape(real)[target.axis] != 1:
            raise Decline(USES_BATCH_SIZE)
        numbers = buffer.state.copy()
        piece = np.empty(target.shape, numbers.dtype)
        piece[...] = real
        numbers.ravel()[target.positions] = piece
        buffer.state = numbers
        return
    symbol = converted(t, operand(t, value), buffer.dtype)
    if symbol.axis is not None and target.axis is None:
        raise Decline(MIXES_POINTS)
    common_batch([Symbol(symbol.value, symbol.types, target.axis, target.mask), symbol])
    piece_value = symbol.value
    if (extra := piece_value.ndim - len(target.shape)) > 0:
        piece_value = piece_value.reshape(piece_value.shape[extra:])
    if target.view is None:
        buffer.state = piece_value.broadcast(target.shape)
    else:
        buffer.write(t.graph, target.view, piece_value.broadcast(target.shape))


def copied(t: State, array: Array) -> Array:
    if (known := array.known) is not None:
        return Array(t.heap.own(Buffer(known.copy(), array.dtype)))
    return t.array(array.read(t.graph))


def moved(array: Array, move: Callable[[NDArray[np.intp]], Any]) -> tuple[Array, bool]:
    """The elements that `move` picks, still in their buffer, and whether NumPy would give a view."""
    trial = _with_trial_points(array.positions, array.axis)
    result = np.asarray(move(trial))
    positions, axis = (result, None) if array.axis is None else _without_trial_points(result)
    return Array(array.buffer, axis, array.mask, positions), np.may_share_memory(result, trial)


def rearranged(t: State, value: Any, move: Callable[[NDArray[np.intp]], Any]) -> Array:
    array, is_view = moved(as_array(t, value), move)
    return array if is_view else copied(t, array)


def combined(t: State, values: Sequence[Any], combine: Callable[[list[NDArray[np.intp]]], Any]) -> Array:
    """As `np.concatenate` and its like."""
    symbols = [t.symbol(as_array(t, value)) for value in values]
    first, size, trials = symbols[0], 0, []
    for symbol in symbols:
        if (symbol.axis is None) != (first.axis is None) or not same_mask(symbol.mask, first.mask):
            raise Decline(MIXES_POINTS)
        start, size = size, size + symbol.value.size
        trials.append(_with_trial_points(np.arange(start, size).reshape(symbol.value.shape), symbol.axis))
    result = combine(trials)
    positions, axis = (result, None) if first.axis is None else _without_trial_points(result)
    types = TYPES_OF[array_type(frozenset().union(*(symbol.types for symbol in symbols)))]
    return t.array(Symbol(take(join([symbol.value for symbol in symbols], [size]), positions), types, axis, first.mask))


def _with_trial_points(positions: NDArray[np.intp], axis: int | None) -> NDArray[np.intp]:
    if axis is None:
        return positions
    return positions * TRIAL_POINTS + np.arange(TRIAL_POINTS).reshape([-1] + [1] * (-axis - 1))


def _without_trial_points(trial: NDArray[np.intp]) -> tuple[NDArray[np.intp], int]:
    for axis in range(-trial.ndim, 0):
        if trial.shape[axis] == TRIAL_POINTS:
            positions = trial.take([0], axis) // TRIAL_POINTS
            if (trial == _with_trial_points(positions, axis)).all():
                return positions, axis
    raise Decline(MIXES_POINTS)
