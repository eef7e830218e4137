"""A model's data: columns of a table or entries of a dict, read as numbers when first they are used."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.language.source import normalised
from ulam.language.symbolic import real_array
from ulam.modeling.arrays import Floats
from ulam.modeling.distributions.base import in_row


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for those that are missing. For text, they count into `levels`."""

    values: Floats
    levels: list[Any] | None = None
    # Whether they were True and False.
    flags: bool = False


class Data:
    def __init__(self, table: Any) -> None:
        if table is None:
            table = {}
        if hasattr(table, "collect_schema") and hasattr(table, "collect"):
            table = table.collect()
        if isinstance(table, Mapping):
            names = list(table)
        elif hasattr(table, "columns"):
            names = list(table.columns)
        elif isinstance(table, np.ndarray) and table.dtype.names:
            names = list(table.dtype.names)
        else:
            hint = " To read a file, use ulam.read_table." if isinstance(table, str) or hasattr(table, "suffix") else ""
            raise InputError(f"data must be a dict, or a Polars or pandas table, not {reprlib.repr(table)}.{hint}")
        self._table = table
        self._keys: dict[str, list[Any]] = {}
        for key in names:
            self._keys.setdefault(normalised(str(key).strip()), []).append(key)
        # The columns that have been read.
        self.used: dict[str, Column] = {}
        # For columns of text, the levels that an earlier model fixed.
        self.fixed_levels: dict[str, list[Any]] = {}
        # What calls such as mean(x) gave, by their places in the text. New data keep those of the old.
        self.summaries: dict[tuple[int, int], Floats | None] = {}
        self.is_new = False

    @property
    def names(self) -> list[str]:
        return list(self._keys)

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def column(self, name: str) -> Column:
        if name not in self.used:
            if len(self._keys[name]) > 1:
                raise InputError(f"the data have {len(self._keys[name])} columns that are all named {name!r}")
            self.used[name] = self._coded(name, _read(name, self._table[self._keys[name][0]]))
        return self.used[name]

    def define(self, name: str, value: float) -> None:
        self._keys[name], self.used[name] = [name], Column(np.array(float(value)))

    def forget_unused(self) -> None:
        """Lets go of the user's table."""
        self._table, self._keys = self.used, {name: [name] for name in self.used}

    def _coded(self, name: str, column: Column) -> Column:
        if (levels := self.fixed_levels.get(name)) is None or column.levels is None:
            return column
        codes = {level: code for code, level in enumerate(levels)}
        present = {column.levels[int(code)] for code in np.unique(column.values) if code == code}
        if unknown := present - set(codes):
            raise InputError(f"{name} holds {min(unknown)!r}, which is not one of the levels that the model was given")
        table = np.array([*(codes.get(level, np.nan) for level in column.levels), np.nan])
        return Column(table[np.nan_to_num(column.values, nan=-1).astype(int)], levels)


def _read(name: str, raw: Any) -> Column:
    if isinstance(raw, Column):
        return raw
    # The categories of pandas, and those of a Polars Enum, have an order of their own.
    categories = getattr(getattr(raw, "dtype", None), "categories", None)
    order = list(categories) if categories is not None and hasattr(categories, "__len__") else None
    try:
        array = np.asarray(raw.to_numpy() if hasattr(raw, "to_numpy") else raw)
    except ValueError:
        raise InputError(f"{name} is not a regular array: its rows differ in length") from None
    if array.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or times; turn them into numbers, such as days since the first")
    if array.dtype.kind not in "OUST":
        values = np.array(real_array(array))
        values = np.where(raw.mask, np.nan, values) if hasattr(raw, "fill_value") else values
        return Column(values, flags=array.dtype.kind == "b")
    items = np.asarray(raw, object).ravel().tolist() if isinstance(raw, list | tuple) else array.ravel().tolist()
    items = [None if _is_missing(item) else item for item in items]
    is_text = [isinstance(item, str) for item in items]
    if not any(is_text):
        if array.size and all(isinstance(item, np.ndarray | list) for item in items):
            return _read(name, [list(item) for item in items])
        return Column(real_array([np.nan if item is None else item for item in items]).reshape(array.shape))
    if not all(text or item is None for text, item in zip(is_text, items, strict=True)):
        row = is_text.index(True)
        raise InputError(f"{name} mixes numbers and text:{in_row(array.shape, row)} it is {items[row]!r}")
    levels = order or sorted({item for item in items if item is not None})
    codes = {level: float(code) for code, level in enumerate(levels)}
    return Column(np.array([codes.get(item, np.nan) for item in items]).reshape(array.shape), levels)


def _is_missing(item: Any) -> bool:
    return item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and item != item)


def why_text(name: str, column: Column) -> str:
    """Explains why a column of text is no number. Often one cell has spoilt a column of numbers."""
    levels = column.levels or []
    words = [code for code, level in enumerate(levels) if not _reads_as_number(level)]
    if not words:
        return f"{name} holds text such as {levels[0]!r}; turn it into numbers first"
    row = int(np.isin(column.values, words).argmax())
    found = f"{name} holds text:{in_row(column.values.shape, row)} it is {levels[int(column.values.flat[row])]!r}"
    if 2 * len(words) < len(levels):
        return found
    return f"{found}. Text can pick elements, as in effect[{name}], or be compared, as in {name} == {levels[0]!r}"


def _reads_as_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
