"""Runs a loop by walking its body once, on placeholders, and then applying that to all its passes at once.

What the body reads of the names that it also assigns is settled afterwards: each element comes from the latest
earlier assignment to it. Assignments that thereby depend on themselves are a recurrence, which the core runs in order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr
from ulam.modeling.arrays import Integers, Shape
from ulam.modeling.cells import Cells, Key, Pool, flat_positions, picked_shape

# A recurrence is compiled element by element, so one on long arrays is better unrolled.
_MOST_CARRIED = 64
_TANGLED = "this loop is too long to run pass by pass, which the way that its passes depend on each other demands"


@dataclass
class _Access:
    cells: Cells
    key: Key
    value: Expr
    # For an assignment: the slots of its values, and what must be known to make them.
    slots: Integers
    needs: Sequence[Expr] | None = None
    make: Callable[[], Expr] | None = None

    @property
    def piece(self) -> int:
        return int(self.slots.flat[0] >> 32)


class Loop:
    def __init__(self, pool: Pool, items: Expr, assigned: set[str]) -> None:
        self.pool, self.graph, self.passes = pool, pool.graph, len(items)
        self.assigned = assigned
        self._bindings: list[tuple[int, int]] = []
        self._accesses: list[_Access] = []
        self.item = self.bind(items)
        # What is left to do once every placeholder has its values.
        self.deferred: list[Callable[[], Callable[[], None]]] = []

    def placeholder(self, shape: Shape) -> Expr:
        return Expr(self.graph, self.graph.placeholder(shape))

    def bind(self, values: Expr) -> Expr:
        """A placeholder for these values, whose first axis is the passes."""
        placeholder = self.placeholder(values.shape[1:])
        self._bindings.append((placeholder.node, values.node))
        return placeholder

    def is_settled(self, expressions: Sequence[Expr]) -> bool:
        """Whether the expressions need no placeholder whose values are still unknown."""
        bound = {placeholder for placeholder, _ in self._bindings}
        waiting = [access.value.node for access in self._accesses if access.needs is None or access.make]
        return bound.issuperset(self.graph.dependencies([x.node for x in expressions], waiting))

    def varying(self, x: Expr) -> Expr | None:
        """The values in all passes, or None if they do not differ."""
        [node] = self.graph.vectorise([x.node], self._bindings, self.passes)
        return None if node is None else Expr(self.graph, node)

    def stacked(self, x: Expr) -> Expr:
        values = self.varying(x)
        return x.broadcast((self.passes, *x.shape)) if values is None else values

    def aligned(self, x: Expr, rank: int) -> Expr:
        """The values in a form that broadcasts against the passes and `rank` more axes."""
        values = self.varying(x)
        return x if values is None else values.reshape([self.passes, *[1] * (rank - x.ndim), *x.shape])

    def has_assigned(self, cells: Cells) -> bool:
        """Whether the body has so far given some of these elements a value by `=`."""
        return any(access.cells is cells and access.needs is not None and not access.make for access in self._accesses)

    def read(self, cells: Cells, key: Key) -> Expr:
        writes = [access for access in self._accesses if access.cells is cells and access.needs is not None]
        if writes and len(writes[-1].key) == len(key) and all(map(np.array_equal, writes[-1].key, key)):
            return writes[-1].value
        value = self.placeholder(picked_shape(key, cells.slots.shape))
        self._accesses.append(_Access(cells, key, value, np.zeros(0, np.int64)))
        return value

    def write(self, cells: Cells, key: Key, value: Expr) -> Integers:
        slots = self.pool.reserve((self.passes, *value.shape))
        self._accesses.append(_Access(cells, key, value, slots, [value]))
        return slots

    def write_later(self, cells: Cells, key: Key, needs: Sequence[Expr], make: Callable[[], Expr]) -> Integers:
        """Assigns what `make` returns for all passes. It is called once `needs` are settled."""
        slots = self.write(cells, key, self.placeholder(picked_shape(key, cells.slots.shape)))
        self._accesses[-1].needs, self._accesses[-1].make = needs, make
        return slots

    def settle(self) -> None:
        """Gives every placeholder its values, and every assigned name its final slots."""
        if any(access.needs is not None and not access.slots.size for access in self._accesses):
            raise InputError("this loop assigns an empty array")
        for cells in {id(access.cells): access.cells for access in self._accesses}.values():
            self._trace_sources(cells)
        pending = list(self._accesses)
        while pending:
            waiting = [access for access in pending if not self._try(access)]
            if len(waiting) == len(pending):
                self._recur(waiting)
            pending = waiting

    def _trace_sources(self, cells: Cells) -> None:
        """Finds the slot from which each read gets each element."""
        events = len(self._accesses)
        reads: list[tuple[_Access, Integers, Integers]] = []
        writes: list[tuple[_Access, Integers, Integers]] = []
        for order, access in enumerate(self._accesses):
            if access.cells is cells:
                positions = flat_positions(access.key, cells.slots.shape, self.passes)
                passes = np.arange(self.passes).reshape(-1, *[1] * (positions.ndim - 1))
                # Sorting by this sorts by element, and then by time.
                stamps = (positions * self.passes + passes) * events + order
                (reads if access.needs is None else writes).append((access, positions, stamps))
        # Each element's value from before the loop counts as a write at the start of time.
        before = np.arange(cells.slots.size) * self.passes * events
        stamps = np.concatenate([before, *(stamps.ravel() for _, _, stamps in writes)])
        slots = np.concatenate([cells.slots.ravel(), *(access.slots.ravel() for access, _, _ in writes)])
        by_stamp = np.argsort(stamps, kind="stable")
        stamps, slots = stamps[by_stamp], slots[by_stamp]
        for access, positions, wanted in reads:
            access.slots = cells.check_set(slots[np.searchsorted(stamps, wanted, "right") - 1], positions)
        cells.slots = slots[np.searchsorted(stamps, before + self.passes * events) - 1].reshape(cells.slots.shape)

    def _sources(self, read: _Access) -> set[int]:
        """The pieces that a read still waits for."""
        return {int(piece) for piece in np.unique(read.slots >> 32) if self.pool.pieces[piece] is None}

    def _try(self, access: _Access) -> bool:
        if access.needs is None:
            if self._sources(access):
                return False
            self._bindings.append((access.value.node, self.pool.take(access.slots).node))
        elif self.pool.pieces[access.piece] is None:
            if not self.is_settled(access.needs):
                return False
            values = self.pool.pieces[access.piece] = access.make() if access.make else self.stacked(access.value)
            if access.make:
                self._bindings.append((access.value.node, values.node))
        return True

    def _recur(self, waiting: list[_Access]) -> None:
        writes = {access.piece: access for access in waiting if access.needs is not None}
        reads = [access for access in waiting if access.needs is None]
        carried = list(writes.values())
        # Leave out what only follows from the recurrence, since that need not run in order.
        while True:
            needed = self.graph.dependencies([write.value.node for write in carried], [x.value.node for x in reads])
            reads = [read for read in reads if read.value.node in needed]
            kept = [writes[piece] for piece in sorted(set().union(*map(self._sources, reads)))]
            if len(kept) == len(carried):
                break
            carried = kept
        size = sum(write.value.size for write in carried)
        if not carried or any(write.make for write in carried) or size > max(self.passes, _MOST_CARRIED):
            raise InputError(_TANGLED)

        slots = np.concatenate([read.slots.ravel() for read in reads])
        pieces, elements = slots >> 32, slots & 0xFFFFFFFF
        outside = ~np.isin(pieces, [write.piece for write in carried])
        places = np.zeros(len(slots), np.int64)
        initial, places[outside] = np.unique(slots[outside], return_inverse=True)
        first, layouts = len(initial), []
        for write in carried:
            layouts.append(first + np.arange(write.slots.size).reshape(write.value.size, self.passes).T.ravel())
            places[pieces == write.piece] = layouts[-1][elements[pieces == write.piece]]
            first += write.slots.size
        tables = np.split(places.astype(np.uint32), np.cumsum([read.slots.size for read in reads])[:-1])
        sources = [(read.value.node, table) for read, table in zip(reads, tables, strict=True)]
        values = [write.value.node for write in carried]
        try:
            node = self.graph.recur(self.passes, self._bindings, sources, values, self.pool.take(initial).node)
        except InputError:
            raise InputError(_TANGLED) from None
        for write, layout in zip(carried, layouts, strict=True):
            self.pool.pieces[write.piece] = Expr(self.graph, self.graph.gather(node, layout.astype(np.uint32)))
