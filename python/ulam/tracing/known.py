"""Runs pure library code for real, on values that do not depend on the point."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.tracing.refusal import Decline
from ulam.tracing.state import ATOMS, State, is_number_array, is_tuple
from ulam.tracing.values import NUMBERS, Array, Buffer

UNKNOWN: Any = object()


def real_value(value: Any, arrays: list[tuple[Any, Any]] | None = None) -> Any:
    """A value that library code can neither change nor call back through, or UNKNOWN.

    `arrays` collects each array in it, beside the read-only view that stands for it.
    """
    kind = type(value)
    if kind in ATOMS or (kind is type and value in ATOMS) or issubclass(kind, np.dtype):
        return value
    if kind is Array or is_number_array(value):
        if (numbers := value.known if kind is Array else value) is None:
            return UNKNOWN
        view = numbers.view()
        view.flags.writeable = False
        if arrays is not None:
            arrays.append((value, view))
        return view
    if kind is slice:
        ends = real_value((value.start, value.stop, value.step))
        return ends if ends is UNKNOWN else slice(*ends)
    if kind is dict:
        pairs = real_value(list(value.items()), arrays)
        return pairs if pairs is UNKNOWN else dict(pairs)
    if kind in (list, set, frozenset) or is_tuple(value):
        items = []
        for item in value:
            if (item := item if type(item) in ATOMS else real_value(item, arrays)) is UNKNOWN:
                return UNKNOWN
            items.append(item)
        return kind(items) if kind in (list, set, frozenset) else tuple(items)
    return UNKNOWN


def required(value: Any, what: str) -> Any:
    if (real := real_value(value)) is UNKNOWN:
        raise Decline(f"{what} is not known before the point is")
    return real


def call_if_known(t: State, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """The result, or UNKNOWN if an argument is."""
    arrays: list[tuple[Any, Any]] = []
    if (real_args := real_value(tuple(args), arrays)) is UNKNOWN:
        return UNKNOWN
    if (real_kwargs := real_value(kwargs, arrays) if kwargs else kwargs) is UNKNOWN:
        return UNKNOWN
    return _adopted(t, function(*real_args, **real_kwargs), arrays)


def _adopted(t: State, result: Any, arrays: list[tuple[Any, Any]]) -> Any:
    """Makes the new lists and arrays in a result the function's own."""
    kind = type(result)
    if kind is list:
        return t.heap.own([_adopted(t, item, arrays) for item in result])
    if kind is not tuple and is_tuple(result):
        return tuple.__new__(kind, _adopted(t, tuple(result), arrays))
    if kind is tuple:
        return tuple(_adopted(t, item, arrays) for item in result)
    if kind is not np.ndarray or result.dtype.type not in NUMBERS:
        return result
    for original, view in arrays:
        if result is view:
            return original
    if shared := [original for original, view in arrays if np.may_share_memory(result, view)]:
        for original in shared:
            if type(original) is Array:
                original.buffer.lent = True
        return result
    t.spend(result.size // 1000)
    return Array(t.heap.own(Buffer(result, result.dtype.type)))
