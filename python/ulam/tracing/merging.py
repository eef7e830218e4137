"""Makes one state of two that have reached the same place, so that n conditions cost n selections, not 2^n paths."""

import gc
import itertools
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ulam.language.symbolic import Expr
from ulam.tracing.bytecode import Listing
from ulam.tracing.heap import SPOILED, Snapshot
from ulam.tracing.paths import Junction, Path
from ulam.tracing.state import ATOMS, State, instance_variables, is_number_array
from ulam.tracing.values import COMPILED_TYPES, Array, Buffer, Symbol, same_mask

# These lead to the whole program, and to nothing that a traced function can get at through them.
_DEAD_ENDS = (type, ModuleType, State, Listing)
_MERGEABLE = (Symbol, Array, np.ndarray, tuple, list, dict)


class Unmergeable(Exception):
    """The two states must go on apart."""


class Merger:
    def __init__(self, t: State, paths: tuple[Path, Path], first: Snapshot, second: Snapshot) -> None:
        self.t, self.junction = t, Junction(*paths)
        self.first, self.second = first, second

    def value(self, a: Any, b: Any) -> Any:
        if a is b:
            return a
        kind, other = type(a), type(b)
        if kind is other and (kind in (int, str, range, np.int64) or (kind is float and a != 0)) and a == b:
            return a
        if _is_number(a) and _is_number(b):
            x, y = self.t.symbol(a), self.t.symbol(b)
            if x.types == y.types and type(x.value) is type(y.value) is Expr and x.value.node == y.value.node:
                return a
            return Symbol(self.junction.select(x.value, y.value), x.types | y.types)
        if kind is other is tuple:
            return tuple(self._contents(a, b))
        if not self.t.eager:
            raise Unmergeable
        if kind is other and kind in (list, dict):
            merged = self._contents(self.first.get(id(a), a), self.second.get(id(b), b))
            self.t.heap.merged |= {id(thing): thing for thing in (a, b, merged)}
            return merged
        if (kind is Array or is_number_array(a)) and (other is Array or is_number_array(b)):
            return self._arrays(a, b)
        raise Unmergeable

    def _contents(self, a: Any, b: Any) -> Any:
        if len(a) != len(b):
            raise Unmergeable
        self.t.spend(len(a))
        if type(a) is not dict:
            return [self.value(x, y) for x, y in zip(a, b, strict=True)]
        if not all(x is y or (type(x) is type(y) is str and x == y) for x, y in zip(a, b, strict=True)):
            raise Unmergeable
        return dict(zip(a, self._contents(list(a.values()), list(b.values())), strict=True))

    def _arrays(self, a: Any, b: Any) -> Array:
        x, y = (
            array.read(self.t.graph, saved.get(id(array.buffer))) if type(array) is Array else self.t.symbol(array)
            for array, saved in ((a, self.first), (b, self.second))
        )
        alike = (x.value.shape, x.types, x.axis) == (y.value.shape, y.types, y.axis) and same_mask(x.mask, y.mask)
        if not (alike and x.types <= COMPILED_TYPES):
            raise Unmergeable
        value = self.junction.select(x.value, y.value)
        merged = Array(Buffer(value, next(iter(x.types))), x.axis, x.mask)
        memory = [array.buffer if type(array) is Array else array for array in (a, b, merged)]
        self.t.heap.merged |= {id(thing): thing for thing in memory}
        return merged

    def snapshot(self, roots: list[Any], older: int) -> Snapshot:
        """The merged heap. Only `roots` and the first `older` objects of the heap can be reached from outside it."""
        first, second, objects = self.first, self.second, self.t.heap.objects
        if first is second:
            return first
        self.t.spend(len(first) // 4)
        merged, clashes = first | second, []
        for key, saved in first.items():
            if merged[key] is not saved:
                try:
                    merged[key] = self._object(objects[key], saved, second[key])
                except Unmergeable:
                    clashes.append(key)
        if clashes:
            # Most are spent lists, such as that in `sum([v for v in x if v > 0])`.
            reached = reachable([*roots, *itertools.islice(objects.values(), older)], first, second)
            self.t.spend(len(reached))
            if not reached.isdisjoint(clashes):
                raise Unmergeable
            for key in clashes:
                del merged[key]
        return merged

    def _object(self, thing: Any, a: Any, b: Any) -> Any:
        if type(thing) is Buffer:
            if thing.dtype not in COMPILED_TYPES:
                raise Unmergeable
            whole = Array(thing)
            return self.junction.select(whole.read(self.t.graph, a).value, whole.read(self.t.graph, b).value)
        if type(thing) in (list, dict):
            return self._contents(a, b)
        if type(thing) is CellType:
            return self.value(a, b)
        # An iterator. One that is left at different places, by `break`, is hardly ever used again.
        return a if type(a) is type(b) is int and a == b else SPOILED


def outline(items: list[Any]) -> tuple[int, ...]:
    """A quick test: lists cannot be merged unless they have the same length, and begin with the same objects."""
    objects = (item for item in items[:8] if type(item) not in _MERGEABLE and type(item) not in ATOMS)
    return len(items), *map(id, objects)


def reachable(roots: list[Any], *snapshots: Snapshot) -> set[int]:
    """The ids of all that can be reached from the roots, with the contents that any of the snapshots gives them."""
    seen: dict[int, Any] = {}
    while roots:
        thing = roots.pop()
        if (kind := type(thing)) in ATOMS or kind is Symbol or id(thing) in seen or issubclass(kind, _DEAD_ENDS):
            continue
        seen[id(thing)] = thing
        roots += [snapshot[id(thing)] for snapshot in snapshots if id(thing) in snapshot]
        if kind is FunctionType:
            roots += thing.__closure__, thing.__defaults__, thing.__kwdefaults__
        else:
            roots += instance_variables(thing), *gc.get_referents(thing)
    return set(seen)


def _is_number(value: Any) -> bool:
    # Whole numbers beyond 2^53 would be rounded.
    return type(value) is Symbol or (type(value) in COMPILED_TYPES and (type(value) is not int or abs(value) < 2**53))
