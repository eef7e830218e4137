"""The objects that a traced function made itself, which are the only ones that it may change.

Each keeps its identity on every path. Its contents are saved when a path is set aside, and put back when it resumes.
"""

from types import CellType
from typing import Any, TypeVar

from ulam.tracing.refusal import MergedTooEagerly

T = TypeVar("T")

# Contents by the id of their object. A snapshot is never changed.
Snapshot = dict[int, Any]

UNBOUND: Any = object()
# The state of an iterator whose place depends on the point, or of a variable left over from a loop over a batch.
SPOILED: Any = object()


class Box:
    """An object of the tracer's own, all of whose changing state is one immutable value."""

    __slots__ = ("state",)
    state: Any


def contents(thing: Any) -> Any:
    if type(thing) is CellType:
        try:
            return thing.cell_contents
        except ValueError:
            return UNBOUND
    return thing.state if isinstance(thing, Box) else thing.copy()


def _refill(thing: Any, saved: Any) -> None:
    if isinstance(thing, Box):
        thing.state = saved
    elif type(thing) is CellType:
        thing.cell_contents = saved
    elif type(thing) is list:
        thing[:] = saved
    else:
        thing.clear()
        thing.update(saved)


class Heap:
    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        # Objects that stand for, or were copied into, a merger of two. A change would miss the other.
        self.merged: dict[int, Any] = {}
        # The ids of the objects that were changed, in order.
        self.changes: list[int] = []
        self._saved: Snapshot = {}
        self._unsaved: set[int] = set()

    def own(self, thing: T) -> T:
        self.objects[id(thing)] = thing
        self._unsaved.add(id(thing))
        return thing

    def change(self, thing: Any) -> bool:
        """Announces a change, and says whether it is allowed."""
        if id(thing) in self.merged:
            raise MergedTooEagerly
        if id(thing) not in self.objects:
            return False
        self._unsaved.add(id(thing))
        self.changes.append(id(thing))
        return True

    def advance(self, iterator: Box, state: Any) -> None:
        iterator.state = state
        self._unsaved.add(id(iterator))

    def snapshot(self) -> Snapshot:
        if self._unsaved:
            self._saved = self._saved | {key: contents(self.objects[key]) for key in self._unsaved}
            self._unsaved.clear()
        return self._saved

    def restore(self, snapshot: Snapshot) -> None:
        if (current := self.snapshot()) is not snapshot:
            for key, saved in snapshot.items():
                if key not in current or current[key] is not saved:
                    _refill(self.objects[key], saved)
            self._saved = snapshot
