"""The names that a model's statements see: data, parameters, derived values and the variables of loops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import Expr, lift
from ulam.modeling import missing
from ulam.modeling.cells import UNSET, Cells, Key, Pool, flat_positions, picked_shape
from ulam.modeling.data import Column, Data
from ulam.modeling.loops import Loop


class Scope:
    def __init__(self, data: Data, first_lines: dict[str, int], *, allows_missing: bool) -> None:
        self.graph, self.data = _core.Graph(), data
        self.pool = Pool(self.graph)
        self.values: dict[str, Expr | Cells] = {}
        # The line on which the model first gives each name a value.
        self.first_lines = first_lines
        # The derived names that hold truths.
        self.conditions: set[str] = set()
        # The loop whose body is being walked on placeholders.
        self.loop: Loop | None = None
        self._allows_missing = allows_missing
        self._columns: dict[str, Expr] = {}
        # The columns of shape (n, 1) that are in use, by n.
        self.upright: dict[int, str] = {}
        # For the columns that stand left of ~, what fills their gaps.
        self.imputers: dict[str, Callable[[Any], Expr]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.values or name in self.data

    def column(self, name: str) -> Column | None:
        """The data of that name, unless the model has given the name another meaning."""
        return self.data.column(name) if name in self.data and name not in self.values else None

    def is_assigned_in_loop(self, name: str) -> bool:
        return self.loop is not None and name in self.loop.assigned

    def value(self, name: str) -> Expr:
        if (column := self.column(name)) is not None and not self.is_assigned_in_loop(name):
            return self._lifted(name, column)
        if self.loop is not None and name in self.loop.assigned:
            return self.loop.read(self.cells(name), [])
        value = self.values[name]
        return value if isinstance(value, Expr) else self.pool.take(value.check_set(value.slots))

    def _lifted(self, name: str, column: Column) -> Expr:
        if name not in self._columns:
            values = column.values
            if not values.size:
                raise InputError(f"{name} is empty")
            if values.ndim == 2 and values.shape[1] == 1 and len(values) > 1:
                self.upright[len(values)] = name
            has_gaps = not self._allows_missing and np.isnan(values).any()
            if has_gaps and name not in self.imputers:
                raise missing.refusal(name, np.isnan(values))
            self._columns[name] = self.imputers[name](values) if has_gaps else lift(self.graph, values)
        return self._columns[name]

    def cells(self, name: str) -> Cells:
        """The name's value, in the form that can be assigned by element."""
        column = self.column(name)
        value = self.values[name] if column is None else self._lifted(name, column)
        if isinstance(value, Expr):
            value = self.values[name] = Cells(name, self.pool.add(value), grows=False)
        return value

    def elements(self, name: str, key: Key) -> Expr:
        cells = self.cells(name)
        if self.loop is not None and name in self.loop.assigned:
            return self.loop.read(cells, key)
        cells.make_room(key)
        varies = self.loop is not None and any(len(indices) > 1 for indices in key)
        positions = flat_positions(key, cells.slots.shape, self.loop.passes if self.loop and varies else 1)
        values = self.pool.take(cells.check_set(cells.slots.ravel()[positions], positions))
        return self.loop.bind(values) if self.loop and varies else values.reshape(values.shape[1:])

    def room_for(self, name: str, key: Key, shape: tuple[int, ...]) -> Cells:
        """The cells to which a value of this shape can be assigned under `key`."""
        if name not in self:
            indexed = len(picked_shape(key, (0,) * len(key)))
            self.values[name] = Cells(name, np.full((0,) * len(key) + shape[indexed:], UNSET), grows=True)
        cells = self.cells(name)
        cells.make_room(key)
        return cells

    def unknown(self, name: str, others: Any) -> InputError:
        if name in self.first_lines:
            return InputError(f"{name} is used before it is defined, on line {self.first_lines[name]}; move that up")
        known = [*self.values, *self.data.names, *others]
        hint = did_you_mean(name, known) or f" The names are: {', '.join(known[:30]) or 'none yet'}."
        return InputError(f"{name!r} is not in the data, and no earlier statement defines it.{hint}")
