"""Loops over the points of a batch. One pass stands for all, provided that no pass can see what another did."""

from types import CellType
from typing import Any

from ulam.tracing.frames import Frame
from ulam.tracing.heap import SPOILED, UNBOUND, Snapshot
from ulam.tracing.iterators import PointIterator
from ulam.tracing.merging import reachable
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State
from ulam.tracing.values import PointIndex, PointList

CARRIES = "its loop over the points of a batch carries {} from one point to the next"


class Pass:
    """Takes the iterator's place on the stack, and remembers how things stood when the pass began."""

    def __init__(self, t: State, frame: Frame, points: PointIterator) -> None:
        if t.point is not None or frame.call.listing.can_leave_loop(frame.place):
            raise Decline("it loops over the points of a batch twice over, or leaves that loop early")
        t.point = self.point = PointIndex()
        self.item = points.item(self.point)
        self.slots, self.heap = frame.slots.copy(), t.heap.snapshot()

    def end(self, t: State, frame: Frame) -> None:
        call, now = frame.call, t.heap.snapshot()
        if call.waiting or call.ready:
            raise Decline("its loop over the points of a batch has branches that cannot be merged")
        live = call.listing.live[frame.place - 1]
        for slot, (before, after) in enumerate(zip(self.slots, frame.slots, strict=True)):
            if live >> slot & 1 and before is not after:
                raise Decline(CARRIES.format(f"`{call.listing.slot_names[slot]}`"))
        for key, saved in self.heap.items():
            thing = t.heap.objects[key]
            if key in now and now[key] is saved:
                continue
            if type(thing) is list and not saved and len(thing) == 1:
                _collect(t, frame, thing, self.heap)
            elif type(thing) is CellType and (saved is UNBOUND or saved is SPOILED):
                # A variable of the pass that an inner function reads. What the last point leaves in it is not known.
                t.change(thing)
                thing.cell_contents = SPOILED
            elif key not in self.point.indexed or key in self.point.written_whole:
                raise Decline(CARRIES.format(t.describe(thing)))
        t.point = None


def _collect(t: State, frame: Frame, items: list[Any], before: Snapshot) -> None:
    """Makes a list that was empty, and got one item in the pass, stand for one with an item for each point."""
    call = frame.call
    holders = [slot for slot, value in enumerate(frame.slots) if value is items]
    others = [value for value in (*frame.slots, *frame.stack, *t.heap.objects.values()) if value is not items]
    others = [value for value in others if type(value) is not Pass]
    is_private = call.made(items) and id(items) not in reachable(others, before) and id(items) not in t.heap.merged
    if not (is_private and all(call.listing.only_appends(frame.place, slot) for slot in holders)):
        raise Decline(CARRIES.format(t.describe(items)))
    collected = PointList(items[0])
    for values in (frame.slots, frame.stack):
        values[:] = [collected if value is items else value for value in values]
