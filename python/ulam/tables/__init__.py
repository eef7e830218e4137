"""Reads tables as people save them."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ulam.errors import TableWarning
from ulam.tables.reading import Options, Source, TableReading

if TYPE_CHECKING:
    import polars as pl

__all__ = ["TableReading", "inspect_table", "read_table"]


def read_table(
    source: Source,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    missing: str | Collection[str] = (),
    text: str | Collection[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> pl.DataFrame:
    """Reads a CSV, TSV, whitespace, Excel, OpenDocument or Parquet table. What is left out is found from the file.

    Args:
        source: A path, the bytes of a file, or an open file.
        delimiter: The character between cells. A space stands for any run of spaces and tabs.
        decimal: "." or ",".
        header: Whether a row holds the names. Without one, they are `column_1`, `column_2` and so on.
        skip_rows: The rows above the table, blank ones included.
        missing: Marks of a missing value, beside the usual ones. They may be numbers, such as "-999".
        text: Columns to keep as text.
        encoding: Such as "cp1251". Unicode and Windows-1252 are recognised.
        sheet: The name of a workbook's sheet. By default, the first that holds numbers.

    Raises:
        InputError: The file is ambiguous or is no table. The message names the place, and the option that settles it.
    """
    options = Options(delimiter, decimal, header, skip_rows, missing, text, encoding, sheet)
    reading = inspect_table(source, **vars(options))
    for doubt in reading.warnings:
        warnings.warn(doubt, TableWarning, stacklevel=2)
    return reading.table


def inspect_table(source: Source, **options: Any) -> TableReading:
    """Reads a table as `read_table` does, with the same options, and also tells what was decided."""
    from ulam.tables.reader import read

    return read(source, Options(**options))
