"""Runs one call of a Python function along all of its paths, and merges the paths where they meet.

The path that is furthest behind always goes first, and none starts a loop's next pass until all have ended this one.
The order only makes merging likely: any two paths at the same place may be merged.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from ulam.tracing.bytecode import LOOP_WIDTH, Listing
from ulam.tracing.heap import UNBOUND, Snapshot
from ulam.tracing.merging import Merger, Unmergeable, outline
from ulam.tracing.paths import Path
from ulam.tracing.refusal import Decline
from ulam.tracing.state import State

MAX_CALL_DEPTH = 50
MAX_FAILED_MERGES = 1000
# Of paths that meet with lists of different lengths, or of objects in different orders.
MAX_LENGTHS = 64
MAX_WHILE_PASSES = 10_000
# Of passes through a `while` loop that some points have left.
MAX_OPEN_PASSES = 128
# The same for a loop over a `range`, which mostly bounds a search that Python would end after a few passes.
MAX_OPEN_COUNTED_PASSES = 256

# A handler returns true if its frame has ended or is waiting.
Step = tuple[Callable[[State, "Frame", Any], bool | None], Any]

# Stands for the heap as it is, where a call has only one path.
_IN_HAND: Snapshot = {}


class PathEnded(BaseException):
    """The function raises at every point of the path in hand."""


class Outcome(NamedTuple):
    value: Any
    path: Path
    heap: Snapshot


class Outcomes(list[Outcome]):
    """The results of a call that could not be merged, such as lists of different lengths."""


class Frame:
    __slots__ = ("call", "heap", "path", "place", "slots", "stack")
    path: Path
    heap: Snapshot

    def __init__(self, call: Call, place: int, slots: list[Any], stack: list[Any]) -> None:
        self.call, self.place, self.slots, self.stack = call, place, slots, stack

    def copy(self) -> Frame:
        return Frame(self.call, self.place, self.slots.copy(), self.stack.copy())

    def pop(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        items = self.stack[start:]
        del self.stack[start:]
        return items


class Call:
    def __init__(self, t: State, function: FunctionType, listing: Listing, steps: Sequence[Step]) -> None:
        self.t, self.function, self.listing, self.steps = t, function, listing, steps
        self.waiting: dict[tuple[float, int], list[Frame]] = {}
        # Frames that could not be merged. They go on apart, and try again at the next place where paths meet.
        self.ready: list[Frame] = []
        self.outcomes = Outcomes()
        self._older = len(t.heap.objects)
        self.yielded: list[tuple[Path, Any]] = []
        # For `any` and `all`: the truth of the item at which a generator stops. Its result then says whether it did.
        self.stops_at: bool | None = None
        self._loops: dict[int, tuple[Path, int, int]] = {}

    def run(self, slots: list[Any]) -> Any:
        """The result, or Outcomes."""
        t, steps, entry = self.t, self.steps, self.t.path
        if len(t.frames) >= MAX_CALL_DEPTH:
            raise Decline(f"its calls are nested over {MAX_CALL_DEPTH} deep")
        t.spend(len(steps))
        frame = Frame(self, 0, slots, [])
        while True:
            t.frames.append(frame)
            try:
                while True:
                    handler, argument = steps[frame.place]
                    frame.place += 1
                    if handler(t, frame, argument):
                        break
            except PathEnded:
                pass
            t.frames.pop()
            if not (self.waiting or self.ready):
                break
            frame = self._next_frame()
            t.path = frame.path
            t.heap.restore(frame.heap)
        t.path = entry
        return self._result()

    def made(self, thing: Any) -> bool:
        return id(thing) in list(self.t.heap.objects)[self._older :]

    def finish(self, value: Any) -> None:
        alone = not (self.waiting or self.ready or self.outcomes)
        self.outcomes.append(Outcome(value, self.t.path, _IN_HAND if alone else self.t.heap.snapshot()))

    def jump(self, frame: Frame, target: int, path: Path) -> bool:
        """Says whether the frame has to wait for others."""
        rank: float = target
        if target < frame.place:
            rank = self.listing.loop_ends[target] + 1.5
            self._count_pass(frame, target, path)
        frame.place = target
        if not (self.waiting or self.ready) and path is self.t.path:
            return False
        self.set_aside(frame, path, self.t.heap.snapshot(), rank)
        return True

    def set_aside(self, frame: Frame, path: Path, heap: Snapshot, rank: float) -> None:
        frame.path, frame.heap = path, heap
        self.waiting.setdefault((rank, frame.place), []).append(frame)

    def _count_pass(self, frame: Frame, head: int, path: Path) -> None:
        self.t.spend(self.listing.loop_ends[head] - head + 1)
        if self._loops:
            # The loops within this one start afresh.
            for inner in [inner for inner in self._loops if self.listing.lies_within(inner, head)]:
                del self._loops[inner]
        is_while = self.listing.instructions[head][0] != "FOR_ITER"
        if not (is_while or getattr(frame.stack[-LOOP_WIDTH], "counts", False)):
            return
        last, passes, open_passes = self._loops.get(head, (path, 0, 0))
        self._loops[head] = path, passes + 1, open_passes + (path is not last and path.share < last.share)
        if is_while and passes > MAX_WHILE_PASSES:
            raise Decline(f"its `while` loop has over {MAX_WHILE_PASSES:,} passes")
        if open_passes > (MAX_OPEN_PASSES if is_while else MAX_OPEN_COUNTED_PASSES):
            keyword = "while" if is_while else "for"
            raise Decline(f"the number of passes through its `{keyword}` loop depends on the point")

    def _next_frame(self) -> Frame:
        if self.ready:
            return self.ready.pop()
        rank, place = min(self.waiting)
        if rank != place:
            for key in [key for key in self.waiting if key[0] == rank]:
                self.waiting.setdefault((key[1], key[1]), []).extend(self.waiting.pop(key))
            rank, place = min(self.waiting)
        frames = self.waiting.pop((rank, place))
        self.ready = self._merge_all(frames, self._merged_frame, self._live_values) if len(frames) > 1 else frames
        self.t.spend(20 * len(frames))
        return self.ready.pop()

    def _live_values(self, frame: Frame) -> list[Any]:
        live = self.listing.live[frame.place]
        return [value for slot, value in enumerate(frame.slots) if live >> slot & 1] + frame.stack

    def _merged_frame(self, a: Frame, b: Frame) -> Frame:
        merger, live = Merger(self.t, (a.path, b.path), a.heap, b.heap), self.listing.live[a.place]
        pairs = enumerate(zip(a.slots, b.slots, strict=True))
        slots = [merger.value(x, y) if live >> slot & 1 else UNBOUND for slot, (x, y) in pairs]
        frame = Frame(self, a.place, slots, [merger.value(x, y) for x, y in zip(a.stack, b.stack, strict=True)])
        frame.heap = merger.snapshot([slots, frame.stack, self.yielded], self._older)
        frame.path = merger.junction.path()
        return frame

    def _merged_outcome(self, a: Outcome, b: Outcome) -> Outcome:
        merger = Merger(self.t, (a.path, b.path), a.heap, b.heap)
        value = merger.value(a.value, b.value)
        heap = merger.snapshot([value, self.yielded], self._older)
        return Outcome(value, merger.junction.path(), heap)

    def _result(self) -> Any:
        outcomes = self.outcomes
        if len(outcomes) > 1:
            outcomes = Outcomes(self._merge_all(outcomes, self._merged_outcome, lambda outcome: [outcome.value]))
        if not outcomes:
            raise PathEnded
        if len(outcomes) > 1:
            return outcomes
        if outcomes[0].heap is not _IN_HAND:
            self.t.heap.restore(outcomes[0].heap)
        return outcomes[0].value

    def _merge_all(
        self, states: list[Any], merge: Callable[[Any, Any], Any], values: Callable[[Any], list[Any]]
    ) -> list[Any]:
        """Deepest first, since those are the two sides of the latest fork."""
        groups: dict[tuple[Any, ...], list[Any]] = {}
        for state in sorted(states, key=lambda state: -state.path.depth):
            lists = (state.heap.get(id(item), item) for item in values(state) if type(item) is list)
            apart = groups.setdefault(tuple(map(outline, lists)), [])
            for index in reversed(range(len(apart))):
                try:
                    apart[index] = merge(apart[index], state)
                    break
                except Unmergeable:
                    self.t.failed_merges += 1
            else:
                apart.append(state)
            if self.t.failed_merges > MAX_FAILED_MERGES or len(groups) > MAX_LENGTHS:
                raise Decline("its branches lead to too many cases that cannot be merged")
        return [state for apart in groups.values() for state in apart]
