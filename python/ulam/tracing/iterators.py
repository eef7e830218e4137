"""Iterators whose positions are on the heap, so that each path has its own."""

from collections.abc import Callable, Sequence
from typing import Any

from ulam.language.symbolic import Expr
from ulam.tracing.arrays import is_array, is_sequence
from ulam.tracing.heap import SPOILED, Box
from ulam.tracing.indexing import get_item
from ulam.tracing.paths import Path
from ulam.tracing.refusal import Decline
from ulam.tracing.state import MAX_STEPS, State
from ulam.tracing.values import Array, PointIndex, PointRange

DONE: Any = object()
_LEFT_MIDWAY = "it goes on with an iterator whose place depends on the point"


class Iterator(Box):
    """`step` gives the item at each position in turn, or DONE. `counts` says that they are those of a `range`."""

    __slots__ = ("counts", "step")

    def __init__(self, step: Callable[[int], Any], *, counts: bool = False) -> None:
        self.state, self.step, self.counts = 0, step, counts

    def next(self, t: State) -> Any:
        if (position := self.state) is SPOILED:
            raise Decline(_LEFT_MIDWAY)
        item = DONE if position < 0 else self.step(position)
        t.heap.advance(self, -1 if item is DONE else position + 1)
        return item


class Generator(Iterator):
    """It runs to its end when first asked. That gives the same items if nothing is changed in between."""

    __slots__ = ("run",)

    def __init__(self, run: Callable[[bool | None], tuple[Any, list[tuple[Path, Any]]]]) -> None:
        self.state, self.run = None, run

    def rest(self, t: State) -> list[tuple[Expr | None, Any]]:
        """The items that are left, each with the condition under which it comes, if there is one."""
        if self.state is not None:
            return [(None, item) for item in t.items(Iterator(lambda _: self.next(t)))]
        yielded = self._run_unnoticed(t)
        t.heap.advance(self, ([], 0, 0))
        return [(None if path is t.path else path.within(t.path), item) for path, item in yielded]

    def reaches(self, t: State, truth: bool) -> Any:
        """Whether some item has this truth. What comes after that item is not evaluated."""
        found, _ = self.run(truth)
        t.heap.advance(self, SPOILED)
        return found

    def next(self, t: State) -> Any:
        if self.state is SPOILED:
            raise Decline(_LEFT_MIDWAY)
        if self.state is None:
            items = unconditional(self.rest(t))
            self.state = items, 0, len(t.heap.changes)
        items, position, changes = self.state
        if items and changes != len(t.heap.changes):
            raise Decline("it changes a list, an array or a shared variable while a generator is under way")
        t.heap.advance(self, (items, position + 1, changes) if position < len(items) else ([], 0, 0))
        return items[position] if position < len(items) else DONE

    def _run_unnoticed(self, t: State) -> list[tuple[Path, Any]]:
        older, changes = t.heap.snapshot(), len(t.heap.changes)
        _, yielded = self.run(None)
        if any(key in older for key in t.heap.changes[changes:]) or any(
            id(item.buffer if type(item) is Array else item) in t.heap.changes[changes:] for _, item in yielded
        ):
            raise Decline("one of its generators changes a list, an array or a shared variable")
        del t.heap.changes[changes:]
        return yielded


class PointIterator(Iterator):
    """Over the points of a batch. Only a `for` can use it: see `point_loops`."""

    __slots__ = ("_item",)

    def __init__(self, item: Callable[[PointIndex], Any]) -> None:
        self.state, self._item = 0, item

    def item(self, point: PointIndex) -> Any:
        if self.state is SPOILED:
            raise Decline("it uses an iterator over the points of a batch twice")
        self.state = SPOILED
        return self._item(point)

    def next(self, t: State) -> Any:
        raise Decline("it loops over the points of a batch other than by a `for` or a list comprehension")


class DictView:
    def __init__(self, owner: dict[Any, Any], kind: str) -> None:
        self.owner, self.kind = owner, kind


def unconditional(items: Sequence[tuple[Expr | None, Any]]) -> list[Any]:
    if any(condition is not None for condition, _ in items):
        raise Decline("the number of items in one of its generators depends on the point")
    return [item for _, item in items]


def iterate(t: State, iterable: Any) -> Iterator:
    kind = type(iterable)
    if kind in (Iterator, Generator, PointIterator):
        return iterable  # type: ignore[no-any-return]
    if kind is PointRange:
        return PointIterator(lambda point: point)
    if kind is range and iterable[MAX_STEPS:]:
        raise Decline(f"it has a loop of over {MAX_STEPS:,} passes")
    if kind in (range, list, str) or is_sequence(iterable):
        return t.heap.own(Iterator(lambda at: iterable[at] if at < len(iterable) else DONE, counts=kind is range))
    if is_array(iterable):
        if kind is Array and iterable.axis == -len(iterable.shape):
            return PointIterator(lambda point: get_item(t, iterable, point))
        length = iterable.shape[0]
        return t.heap.own(Iterator(lambda position: get_item(t, iterable, position) if position < length else DONE))
    if kind is dict or kind is DictView:
        return _over_dict(t, iterable if kind is DictView else DictView(iterable, "keys"))
    if kind in (set, frozenset):
        return iterate(t, tuple(iterable))
    return iterate(t, t.call_method(iterable, "__iter__"))


def _over_dict(t: State, view: DictView) -> Iterator:
    keys = list(view.owner)

    def step(position: int) -> Any:
        if len(view.owner) != len(keys):
            raise Decline("it changes the size of a dict while looping over it")
        if position == len(keys):
            return DONE
        key = keys[position]
        return key if view.kind == "keys" else view.owner[key] if view.kind == "values" else (key, view.owner[key])

    return t.heap.own(Iterator(step))


def all_items(t: State, iterable: Any) -> list[Any]:
    if is_sequence(iterable):
        return list(iterable)
    if type(iterable) is Generator:
        return unconditional(iterable.rest(t))
    iterator, items = iterate(t, iterable), []
    while (item := iterator.next(t)) is not DONE:
        items.append(item)
        t.spend(1)
    return items


def conditional_items(t: State, iterable: Any) -> list[tuple[Expr | None, Any]]:
    return iterable.rest(t) if type(iterable) is Generator else [(None, item) for item in all_items(t, iterable)]
