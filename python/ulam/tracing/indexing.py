"""Reads and assigns items of lists, dicts and arrays."""

from typing import Any

import numpy as np

from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import choose, where
from ulam.tracing.arrays import TRIAL_POINTS, as_array, assign, copied, is_array, is_sequence, moved, operand
from ulam.tracing.known import UNKNOWN, real_value, required
from ulam.tracing.refusal import MIXES_POINTS, Decline
from ulam.tracing.state import State, is_number_array
from ulam.tracing.values import (
    BOOLEANS,
    INT,
    INTEGERS,
    TYPES_OF,
    Array,
    BatchSize,
    Patchwork,
    PickedPoints,
    PointIndex,
    Symbol,
    same_mask,
)

# A look-up by an index that depends on the point tries every entry, so in longer tables Python is quicker.
MAX_TABLE = 256

_ALL = slice(None)


def get_item(t: State, container: Any, key: Any) -> Any:
    kind = type(container)
    if kind is Array and type(key) is int and container.view is None and len(container.shape) == 1:
        state = container.buffer.state
        if type(state) is not Patchwork and container.axis is None:
            return state[key] if type(state) is np.ndarray else Symbol(state[key], TYPES_OF[container.dtype])
    if kind is dict:
        return container[required(key, "the key of a dict")]
    if is_array(container):
        return _array_item(t, *_simplified(t, container, key))
    if container is np.r_ and type(key) is tuple and not any(type(part) in (slice, str) for part in key):
        return t.call(np.concatenate, [t.call(np.atleast_1d, part) for part in key])
    if is_sequence(container) or kind in (str, range):
        if type(key) is Symbol:
            return _looked_up_in_sequence(t, container, key)
        item = container[key if type(key) is int else required(key, "an index")]
        return t.heap.own(item) if kind is list and type(key) is slice else item
    return t.call_method(container, "__getitem__", key)


def set_item(t: State, container: Any, key: Any, value: Any) -> None:
    if type(container) is Array:
        _set_array_item(t, *_simplified(t, container, key), value)
    elif type(container) is list and type(key) is Symbol and key.types <= INTEGERS | {bool}:
        t.change(container)
        chosen = _choices(t, key, len(container))
        container[:] = [choose(t, chosen[index], value, item) for index, item in enumerate(container)]
    elif type(container) in (list, dict) or is_number_array(container):
        t.change(container)
        is_slice = type(key) is slice
        container[required(key, "the place of an assignment")] = t.items(value) if is_slice else value
    else:
        t.call_method(container, "__setitem__", key, value)


def _simplified(t: State, array: Any, key: Any) -> tuple[Any, Any]:
    """The same elements, by a key without the tracer's own indices and with at most one that depends on the point."""
    parts = [part.condition if type(part) is PickedPoints else part for part in (key if type(key) is tuple else (key,))]
    if any(type(part) is PointIndex for part in parts):
        array, parts = _at_point(t, as_array(t, array), parts)
    if len(parts) > 1 and Symbol in map(type, parts) and len(parts) == len(array.shape):
        array = as_array(t, array)
        if array.axis is None and all(_is_symbolic(part, INTEGERS) or type(part) in INTEGERS for part in parts):
            flat = t.symbol(0).value
            for part, length in zip(parts, array.shape, strict=True):
                flat = flat * length + _from_the_start(t, t.symbol(part), length)
            return Array(array.buffer, view=array.positions.ravel()), Symbol(flat, INT)
    return array, parts[0] if len(parts) == 1 else tuple(parts)


def _at_point(t: State, array: Array, parts: list[Any]) -> tuple[Array, list[Any]]:
    """A view of one point's elements, and the rest of the key."""
    at = [type(part) for part in parts].index(PointIndex)
    before, after = parts[:at], parts[at + 1 :]
    if not all(type(part) in (int, np.int64, slice, Symbol) or part is Ellipsis for part in before + after):
        raise Decline("it indexes by the number of a point together with an array or a new axis")
    axis = -1 - len(after) if any(part is Ellipsis for part in before) else at - len(array.shape)
    if axis != array.axis or array.mask is not None or t.point is None or t.point is not parts[at]:
        raise Decline(MIXES_POINTS)
    t.point.indexed.add(id(array.buffer))
    return Array(array.buffer, view=np.asarray(array.positions.take(0, axis))), before + after


def _array_item(t: State, container: Any, key: Any) -> Any:
    if type(container) is not Array and (real := real_value(key)) is not UNKNOWN:
        item = container[real]
        is_copy = type(item) is np.ndarray and not np.may_share_memory(item, container)
        return copied(t, as_array(t, item)) if is_copy else item
    array, parts = as_array(t, container), key if type(key) is tuple else (key,)
    if parts and _is_symbolic(parts[0], INTEGERS):
        if not all(type(part) in (int, slice) for part in parts[1:]):
            raise Decline("it has several indices that are arrays or depend on the point")
        rest = _array_item(t, array, (_ALL, *parts[1:])) if parts[1:] else array
        return _looked_up(t, rest, t.symbol(parts[0]))
    picked, is_view, condition = _picked(t, array, parts)
    if condition is not None:
        picked.mask = _narrowed(array.mask, condition)
    if not picked.shape and not any(part is Ellipsis for part in parts):
        return picked.read(t.graph) if (known := picked.known) is None else known[()]
    return picked if is_view else copied(t, picked)


def _set_array_item(t: State, array: Array, key: Any, value: Any) -> None:
    if type(key) is Symbol and key.types <= INTEGERS and len(array.shape) == 1 and array.axis is None:
        key = t.array(Symbol(_choices(t, key, array.shape[0]), TYPES_OF[np.bool_]))
    is_mask = type(key) is Array and _is_symbolic(key, BOOLEANS) and key.shape == array.shape
    if is_mask and not operand(t, value).value.shape:
        assign(t, array, where(t, key, value, array))
        return
    target, _, condition = _picked(t, array, key if type(key) is tuple else (key,))
    if condition is not None:
        new = operand(t, value)
        if new.axis is not None and not same_mask(new.mask, _narrowed(array.mask, condition)):
            raise Decline(MIXES_POINTS)
        chosen = Symbol(condition, TYPES_OF[np.bool_])
        value = where(t, chosen, Symbol(new.value, new.types, new.axis, array.mask), target)
    assign(t, target, value)


def _narrowed(mask: Expr | None, condition: Expr) -> Expr:
    return condition if mask is None else mask * condition


def _is_symbolic(part: Any, types: frozenset[type]) -> bool:
    if type(part) is Array:
        return part.dtype in types and part.known is None
    return type(part) is Symbol and part.types <= types


def _picked(t: State, array: Array, parts: tuple[Any, ...]) -> tuple[Array, bool, Expr | None]:
    """The elements, whether they are a view, and the condition if the key picks some of a batch's points."""
    condition, key = None, []
    for part in parts:
        if _is_symbolic(part, BOOLEANS):
            if type(part) is not Array or part.axis is None or part.shape != (1,) or condition is not None:
                raise Decline("it picks elements by a condition, so the length of an array depends on the point")
            if array.axis is None or not same_mask(part.mask, array.mask):
                raise Decline(MIXES_POINTS)
            condition, part = part.read(t.graph).value.reshape(()), np.ones(TRIAL_POINTS, bool)
        elif type(part) is slice and type(part.stop) is BatchSize and array.axis is not None:
            raise Decline(MIXES_POINTS)
        key.append(part if type(part) is int else required(part, "an index"))
    if array.axis is None:
        return *moved(array, lambda positions: positions[tuple(key) if parts else ...]), None
    if (axis := _axis_after(array, key)) is not None:
        return Array(array.buffer, axis, array.mask, array.positions[tuple(key)]), True, None
    return *moved(array, lambda positions: positions[tuple(key)]), condition


def _axis_after(array: Array, key: list[Any]) -> int | None:
    """Where a key of whole numbers and slices leaves the axis over points. None for any other key."""
    assert array.axis is not None
    parts = []
    for part in key:
        is_mask = type(part) is np.ndarray and part.dtype == bool
        parts += [part] * (part.ndim if is_mask else 1)
    missing = [_ALL] * (len(array.shape) - sum(part is not None and part is not Ellipsis for part in parts))
    at = next((index for index, part in enumerate(parts) if part is Ellipsis), len(parts))
    parts[at : at + 1] = missing
    place = [index for index, part in enumerate(parts) if part is not None][array.axis]
    if type(parts[place]) is slice and parts[place] != _ALL:
        raise Decline(MIXES_POINTS)
    if type(parts[place]) is slice and all(part is None or type(part) in (int, slice) for part in parts):
        return -sum(type(part) is not int for part in parts[place:])
    return None


def _looked_up_in_sequence(t: State, items: Any, index: Symbol) -> Any:
    if not index.types <= INTEGERS | {bool}:
        raise Decline("it indexes a list by a number that is not whole")
    if any(is_array(item) or is_sequence(item) for item in items[: MAX_TABLE + 1]):
        raise Decline("it picks a list or an array by an index that depends on the point")
    picked = _looked_up(t, as_array(t, items[: MAX_TABLE + 1]), index)
    return Symbol(picked.value, frozenset().union(*(t.symbol(item).types for item in items)))


def _choices(t: State, index: Symbol, length: int) -> Expr:
    """Along a new last axis, whether the index picks each of `length` entries."""
    if length > MAX_TABLE:
        raise Decline(f"it indexes over {MAX_TABLE} entries by a number that depends on the point")
    position = _from_the_start(t, index, length)
    return position.reshape([*position.shape, 1]) == np.arange(length)


def _from_the_start(t: State, index: Symbol, length: int) -> Expr:
    position = index.value
    t.raises_where((position < -length) + (position >= length), index.mask)
    return (position < 0).where(position + length, position)


def _looked_up(t: State, table: Array, index: Symbol) -> Any:
    if table.axis is not None:
        raise Decline("it indexes a batch by numbers that depend on the point")
    entries, position, rest = table.read(t.graph), index.value, len(table.shape) - 1
    chosen = _choices(t, index, table.shape[0]).reshape([*position.shape, table.shape[0]] + [1] * rest)
    value = chosen.where(entries.value, 0.0).reduce("sum", position.ndim)
    result = t.number_or_array(Symbol(value, entries.types, index.axis and index.axis - rest, index.mask))
    if rest and not position.shape:
        # NumPy would give a view of the row.
        table.buffer.lent = result.buffer.lent = True
    return result
