"""What goes into the reading of a table, and what comes out."""

from __future__ import annotations

import mmap
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from ulam.errors import InputError
from ulam.options import one_of, whole_number

if TYPE_CHECKING:
    import polars as pl

Source: TypeAlias = str | os.PathLike[str] | bytes | IO[Any]
Rows: TypeAlias = list[list[str]]


class Mapped(mmap.mmap):
    """A long file, left where it is. To copy it into memory would take half as long as to parse it."""

    path: str


Content: TypeAlias = bytes | Mapped

MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000


@dataclass
class Options:
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    missing: Collection[str] = ()
    text: Collection[str] = ()
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        mark = self.delimiter
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark.isascii() and mark not in '"\r\n'
        ):
            raise InputError(f'delimiter must be one plain character, such as ";", not {mark!r}.')
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))
        if not isinstance(self.header, bool | None):
            raise InputError(f"header must be True or False, not {self.header!r}. For its place, give skip_rows.")
        if self.skip_rows is not None:
            self.skip_rows = whole_number("skip_rows", self.skip_rows, 0, 100_000)
        self.missing, self.text = _words(self.missing), _words(self.text)


def _words(given: object) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    """What was decided, in plain sentences."""
    warnings: list[str] = field(default_factory=list)
    """Decisions that deserve a look. `read_table` issues each as a `TableWarning`."""
    sheets: list[str] = field(default_factory=list)
    """The sheets of a workbook."""


@dataclass(kw_only=True)
class TableReading(Remarks):
    """A table, and how it was read."""

    table: pl.DataFrame


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The table spans {rows:,} rows and {columns:,} columns, and the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Look for a stray cell far from the rest, or save it as Parquet."
        )


def shown(cell: str) -> str:
    """A cell or a line, short enough for a message."""
    return repr(cell if len(cell) <= 50 else cell[:47] + "...")


def rows_named(numbers: Collection[int]) -> str:
    """Such as `Rows 3, 7 and 2 more were`."""
    first = ", ".join(str(number) for number, _ in zip(numbers, range(5), strict=False))
    if len(numbers) == 1:
        return f"Row {first} was"
    return f"Rows {first}{f' and {len(numbers) - 5:,} more' * (len(numbers) > 5)} were"
