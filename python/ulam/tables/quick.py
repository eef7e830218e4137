"""Has Polars parse the body of a long text file."""

import contextlib
import functools
import re
from typing import TypeAlias

import numpy as np
import polars as pl

from ulam.tables.layout import Layout
from ulam.tables.reading import Content, Mapped, Options, Rows
from ulam.tables.spelling import is_missing, is_number

Schema: TypeAlias = dict[str, type[pl.DataType]]

# Each failed attempt names a cell, which the next allows for.
_ATTEMPTS = 3
_UNPARSED = re.compile(r"could not parse `(?P<cell>[^`]*)` as dtype \S+ at column '(?P<column>\d+)'")
_PLACES_SAMPLED = 8
_BYTES_SAMPLED = 1024
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE].*)?")


def read_quickly(
    content: Content, skipped: int, delimiter: str, head: Rows, layout: Layout, options: Options
) -> pl.DataFrame | None:
    """With its numbers parsed if all are plain, or else as text. None if the rows are too irregular for either."""
    spaced, start = delimiter == " ", content[:65536]
    if not head or (not spaced and f'{delimiter} "'.encode() in start):
        return None
    if spaced and re.search(rb"\t|  |\n | \r?\n", content[-4096:]):
        if content.find(b'"') >= 0:
            return None
        content = _squeezed(bytes(content))
    length = len(layout.names or head[0])
    rows = [row for row in head + _later_rows(content, skipped + len(head), delimiter) if len(row) == length]
    samples = {str(column): {row[column] for row in rows} - {""} for column in layout.number_columns if column < length}
    as_text: Schema = {str(column): pl.String for column in range(length)}
    source = content.path if isinstance(content, Mapped) else content
    read = functools.partial(pl.read_csv, source, glob=False, has_header=False, separator=delimiter, skip_lines=skipped)

    for _ in range(0 if options.text or any(map(is_number, options.missing)) else _ATTEMPTS):
        cells = set().union(*samples.values())
        marks = {cell for cell in cells if is_missing(cell, options.missing)}
        has_comma = options.decimal == "," or (not options.decimal and any(map(_DECIMAL_COMMA.fullmatch, cells)))
        # Polars reads 1.234 as it stands, even among decimal commas.
        if has_comma and (delimiter == "," or (content.find(b".") >= 0 and re.search(rb"\.\d\d\d(?!\d)", content))):
            break
        schema = as_text | {name: _plain_type(sample - marks, has_comma) for name, sample in samples.items()}
        nulls: list[str] | dict[str, str] = sorted(marks)
        # A list of marks would apply to text too, where they are words.
        if marks and pl.String in schema.values():
            nulls = {name: min(samples[name] & marks or marks) for name in samples if schema[name] != pl.String}
        try:
            grid = read(schema=schema, null_values=nulls or None, decimal_comma=has_comma)
        except pl.exceptions.PolarsError as error:
            if (odd := _UNPARSED.match(str(error))) is None or odd["column"] not in samples:
                break
            samples[odd["column"]].add(odd["cell"])
            continue
        if _is_plain(grid, has_marks=bool(nulls), spaced=spaced):
            return grid
        break
    with contextlib.suppress(pl.exceptions.PolarsError):
        if _is_plain(grid := read(schema=as_text), has_marks=False, spaced=spaced):
            return grid
    return None


def _is_plain(grid: pl.DataFrame, *, has_marks: bool, spaced: bool) -> bool:
    """A row of marks is kept and a blank one is not. With spaces, nothing shows which cell a short row lacks."""
    if not (last := grid.to_series(-1)).has_nulls():
        return True
    is_empty = grid.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return not (has_marks and is_empty.any()) and not (spaced and (last.is_null() & ~is_empty).any())


def _later_rows(content: Content, lines_before: int, delimiter: str) -> Rows:
    """A few rows from all along the file, roughly split. They only guide the first attempt."""
    if len(content) < _PLACES_SAMPLED * (_BYTES_SAMPLED + 100 * lines_before):
        return []
    ends = (len(content) * place // _PLACES_SAMPLED for place in range(1, _PLACES_SAMPLED + 1))
    pieces = (content[end - _BYTES_SAMPLED : end].decode(errors="replace") for end in ends)
    return [[cell.strip() for cell in line.split(delimiter)] for piece in pieces for line in piece.split("\n")[1:-1]]


def _plain_type(numbers: set[str], has_comma: bool) -> type[pl.DataType]:
    """The type as which Polars reads these cells rightly."""
    if numbers and all(map(re.compile(r"-?(0|[1-9]\d{0,17})").fullmatch, numbers)):
        return pl.Int64
    plain = re.compile(rf"[-+]?(0|[1-9]\d*)?([{',' if has_comma else '.'}]\d*)?([eE][-+]?\d+)?")
    return pl.Float64 if numbers and all(map(plain.fullmatch, numbers)) else pl.String


def _squeezed(content: bytes) -> bytes:
    """With one space between cells, and none at the ends of lines."""
    codes = np.frombuffer(content.replace(b"\t", b" "), np.uint8)
    is_space = codes == ord(" ")
    # Only the last space of a run stays, and only if a cell follows it.
    codes = codes[~is_space | np.append(codes[1:] > ord(" "), False)]
    return bytes(codes.data).replace(b"\n ", b"\n").removeprefix(b" ")
