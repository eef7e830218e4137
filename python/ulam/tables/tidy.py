"""Makes a table of a grid of cells: names its columns, and sets aside the rows that are not data."""

import itertools
import unicodedata

import polars as pl

from ulam.errors import InputError, did_you_mean
from ulam.tables.columns import ROW, Converter
from ulam.tables.layout import Layout
from ulam.tables.reading import Options, Remarks, Rows, check_size, rows_named, shown
from ulam.tables.spelling import PADDING, SPREADSHEET_ERRORS, is_missing, is_number

_MOST_FOOTER_ROWS = 50
_SUMMARIES = frozenset(["total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev"])


def grid_of(rows: Rows) -> pl.DataFrame:
    check_size(len(rows), max(map(len, rows), default=0))
    columns = itertools.zip_longest(*rows)
    return pl.DataFrame([pl.Series(str(place), cells, pl.String) for place, cells in enumerate(columns)])


def tidy(grid: pl.DataFrame, layout: Layout, options: Options, remarks: Remarks) -> pl.DataFrame:
    """`grid` has a column for each position, named "0", "1" and so on."""
    grid = grid.with_columns(_stripped(cells) for cells in grid if cells.dtype == pl.String)
    grid = grid.with_row_index(ROW, layout.start + 1)
    grid = _data_rows(grid, layout, options, remarks) if grid.width > 1 else grid
    if grid.is_empty():
        raise InputError("It has no rows of data.")

    given = layout.names or []
    for place in range(grid.width - 1, len(given)):
        grid = grid.with_columns(pl.lit(None, pl.String).alias(str(place)))
    named = {str(place): name for place, name in enumerate(given) if name}
    places = [place for place in grid.columns[1:] if place in named or grid[place].null_count() < grid.height]
    names = _names([named.get(place, "") for place in places], remarks)
    for name in options.text:
        if name not in names:
            raise InputError(f"There is no column {name!r} to keep as text.{did_you_mean(name, names)}")
    table = pl.DataFrame(Converter(grid[ROW], options, remarks).convert([grid[place] for place in places], names))
    if gaps := [f"{column.null_count():,} in {shown(column.name)}" for column in table if column.has_nulls()]:
        remarks.notes.append(f"Missing values: {', '.join(gaps[:20])}{', and more' * (len(gaps) > 20)}.")
    return table


def _stripped(cells: pl.Series) -> pl.Series:
    # Labels repeat, so it is quicker to look at each once.
    labels = cells.unique() if cells.head(1000).n_unique() < 100 else cells
    is_ascii = labels.str.len_bytes().equals(labels.str.len_chars())
    if is_ascii and labels.str.strip_chars(PADDING).equals(labels) and not (labels == "").any():
        return cells
    cells = cells.str.strip_chars(PADDING)
    if not is_ascii:
        # Labels that look the same must fall in the same group.
        cells = cells.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)
    return cells.set((cells == "").fill_null(False), None)


def _data_rows(grid: pl.DataFrame, layout: Layout, options: Options, remarks: Remarks) -> pl.DataFrame:
    places = grid.columns[1:]
    if all(grid[place].has_nulls() for place in places):
        grid = grid.filter(~pl.all_horizontal(pl.col(places).is_null()))
        if not grid.is_empty() and (blank := grid[ROW][-1] - grid[ROW][0] + 1 - grid.height):
            remarks.notes.append(f"Blank rows among the data were skipped: {blank:,}.")
    numbers = [str(place) for place in layout.number_columns if str(place) in places]
    if not numbers or grid.is_empty():
        return grid

    def skip(where: pl.Expr, why: str) -> pl.DataFrame:
        is_skipped = grid.select(where.fill_null(False)).to_series()
        if not is_skipped.any():
            return grid
        remarks.notes.append(f"{rows_named(grid[ROW].filter(is_skipped))} skipped as {why}.")
        return grid.filter(~is_skipped)

    if grid.schema["0"] == pl.String:
        first = pl.col("0")
        is_comment = first.str.starts_with("#") & ~first.is_in([*SPREADSHEET_ERRORS, *options.missing])
        if "0" not in numbers:
            # #1 may label a sample.
            is_comment &= first.str.contains(r"^#+(\s|$)") | pl.all_horizontal(pl.col(numbers).is_null())
        grid = skip(is_comment, "comments")
    names = {place: name for place, name in zip(places, layout.names or [], strict=False) if name}
    if names and all(grid.schema[place] == pl.String and not is_number(names[place]) for place in names):
        grid = skip(pl.all_horizontal(pl.col(place) == name for place, name in names.items()), "repeats of the names")
    return _without_footer(grid, numbers, options, remarks)


def _without_footer(grid: pl.DataFrame, numbers: list[str], options: Options, remarks: Remarks) -> pl.DataFrame:
    rows = grid.tail(min(_MOST_FOOTER_ROWS, grid.height)).cast(pl.String).rows(named=True)
    kept = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        row = rows[index]
        cells = [cell for place, cell in row.items() if place != ROW and cell is not None]
        present = [row[place] for place in numbers if not is_missing(row[place], options.missing)]
        follows_gap = int(row[ROW]) > int(rows[index - 1][ROW]) + 1
        is_summary = cells[0].lower().rstrip(":.") in _SUMMARIES and grid.height > 2
        is_prose = not any(map(is_number, present)) and not is_missing(cells[0], options.missing)
        if is_summary and not any(cells[0] in other.values() for other in rows[:index]):
            kept = index
        elif not is_prose:
            break
        # A label whose numbers are missing is data, and so is a lone stray word where the table has one column.
        elif follows_gap or (present and len(row) > 2 and len(cells) < len(row) - 1) or " " in cells[0] in present:
            kept = index
    if kept == len(rows):
        return grid
    text = ", ".join(cell for place, cell in rows[kept].items() if place != ROW and cell is not None)
    footer = [int(row[ROW]) for row in rows[kept:]]
    remarks.warnings.append(f"{rows_named(footer)} skipped as a note or summary below the table: {shown(text)}.")
    return grid.head(grid.height - len(footer))


def _names(given: list[str], remarks: Remarks) -> list[str]:
    """Each on one line, distinct, and fit to go between backticks in a model."""
    given = [unicodedata.normalize("NFC", name) for name in given]
    wanted = [" ".join(name.split()).replace("`", "'") or f"column_{place}" for place, name in enumerate(given, 1)]
    taken, counts, names = set(wanted), dict[str, int](), []
    for name in wanted:
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            while f"{name}_{counts[name]}" in taken:
                counts[name] += 1
            renamed = f"{name}_{counts[name]}"
            remarks.warnings.append(f"The name {shown(name)} is repeated. The later column is now {shown(renamed)}.")
            taken.add(name := renamed)
        names.append(name)
    return names
