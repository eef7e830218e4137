"""Gives each column of text its type."""

import contextlib
import re
from collections.abc import Collection
from functools import cached_property

import polars as pl

from ulam.errors import InputError
from ulam.tables.reading import Options, Remarks, shown
from ulam.tables.spelling import INFINITY, LABEL, MISSING_NUMBERS, NUMBER, SPACERS, SPREADSHEET_ERRORS

ROW = "row"
_CELLS_SAMPLED = 1000
_MARKS = {".": "point", ",": "comma"}
_EITHER = r"^[-+−–]?[1-9][0-9]{0,2}[.,][0-9]{3}(?:[eEdD].*|.?%)?$"


class Converter:
    """Converts the columns of one table. `rows` are their rows' numbers in the file."""

    def __init__(self, rows: pl.Series, options: Options, remarks: Remarks) -> None:
        self._rows, self._options, self._remarks = rows, options, remarks
        self._columns: list[pl.Series] = []
        self._names: dict[str, str] = {}
        # A workbook's numbers were spelt here, with a point.
        self._is_workbook = bool(remarks.sheets)

    def convert(self, columns: list[pl.Series], names: list[str]) -> list[pl.Series]:
        """The names are given last, since Polars takes one such as * or ^a$ for a pattern."""
        self._columns = columns
        self._names = {column.name: name for column, name in zip(columns, names, strict=True)}
        return [self._typed(column).alias(name) for column, name in zip(columns, names, strict=True)]

    def _typed(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return _without_nans(cells)
        marks = self._options.missing
        if self._names[cells.name] in self._options.text:
            return _without(cells, marks)
        sample = _without(cells.head(_CELLS_SAMPLED), [*MISSING_NUMBERS, *marks])
        if sample.null_count() == sample.len() or _are_numbers(sample).any():
            present = _without(cells, [*MISSING_NUMBERS, *marks])
            if (numbers := self._numbers(present)) is not None:
                return numbers
        elif (other := _truths_or_dates(_without(cells, [*MISSING_NUMBERS, *marks]), sample)) is not None:
            return other
        return _without(cells, [*SPREADSHEET_ERRORS, *marks])

    def _numbers(self, cells: pl.Series) -> pl.Series | None:
        """None for a column of text."""
        if (whole := cells.cast(pl.Int64, strict=False)).null_count() == cells.null_count() < cells.len():
            self._mention_zeros(cells)
            return self._without_marks(whole)
        numbers = cells.cast(pl.Float64, strict=False)
        unread = numbers.is_null() & cells.is_not_null()
        if self._options.decimal == "," and not self._is_workbook:
            unread |= cells.str.contains(".", literal=True).fill_null(False)
        if unread.any():
            places = unread.arg_true()
            odd = cells.gather(places)
            if (strays := places.filter(~_are_numbers(odd))).len():
                self._report(cells, strays)
                return None
            numbers = self._respelt(cells)
        elif self._options.decimal is None and not self._is_workbook and "," in self._marks_in_use:
            self._check_points(cells)
        return self._without_marks(_without_nans(numbers))

    def _respelt(self, cells: pl.Series) -> pl.Series:
        """For numbers with decimal commas, groups of digits, per cent signs or typeset minus signs."""
        with_point, with_comma = cells.str.contains(NUMBER["."]), cells.str.contains(NUMBER[","])
        is_comma = with_comma & ~with_point
        unsure = cells.str.contains(_EITHER)
        if self._is_workbook:
            unsure &= cells.str.contains(",", literal=True)
        if decimal := self._options.decimal:
            wrong = with_point & ~with_comma if decimal == "," else is_comma
            if wrong.any() and not self._is_workbook:
                raise InputError(f"{self._place(cells, wrong.arg_true()[0])} has no decimal {_MARKS[decimal]}.")
        elif unsure.any():
            decimal = self._settle(cells, unsure, {".": (with_point & ~with_comma).any(), ",": is_comma.any()})
        if decimal == ",":
            is_comma |= unsure
        if is_comma.any():
            self._note("The decimal mark is a comma.")
        if (is_part := cells.str.ends_with("%")).any():
            self._note(f"The percentages in {shown(self._names[cells.name])} are now fractions: 12% is 0.12.")

        text = cells.str.replace_many(
            ["−", "–", "d", "D", "∞", "%", *SPACERS], ["-", "-", "e", "e", "inf", *[""] * (1 + len(SPACERS))]
        )
        commas = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        text = commas.zip_with(is_comma.fill_null(False), text.str.replace_all(",", "", literal=True))
        if not is_part.any() and (whole := text.cast(pl.Int64, strict=False)).null_count() == text.null_count():
            return whole
        numbers = text.cast(pl.Float64)
        return (numbers / 100).zip_with(is_part.fill_null(False), numbers)

    def _settle(self, cells: pl.Series, unsure: pl.Series, shown_by_column: dict[str, bool]) -> str:
        """The decimal mark for cells such as 1,234, from the rest of the column or else from the other columns."""
        marks = {mark for mark, is_shown in shown_by_column.items() if is_shown} or self._marks_in_use
        if not marks and not cells.filter(unsure).str.contains(",", literal=True).any():
            return "."
        if len(marks) != 1:
            raise self._ambiguous(cells, unsure)
        return next(iter(marks))

    def _check_points(self, cells: pl.Series) -> None:
        """Beside decimal commas, a column of 1.234 and 12.500 may hold thousands."""
        unsure = cells.str.contains(_EITHER)
        if unsure.any() and not (cells.str.contains(".", literal=True) & ~unsure).any():
            raise self._ambiguous(cells, unsure)

    @cached_property
    def _marks_in_use(self) -> set[str]:
        """The decimal marks of which the table leaves no doubt."""
        marks = set()
        for column in self._columns:
            if column.dtype == pl.String:
                cells = column.head(_CELLS_SAMPLED)
                with_point, with_comma = cells.str.contains(NUMBER["."]), cells.str.contains(NUMBER[","])
                if 2 * (with_point | with_comma).sum() > cells.count():
                    marks |= {"."} if (with_point & ~with_comma).any() and not self._is_workbook else set()
                    marks |= {","} if (with_comma & ~with_point).any() else set()
        return marks

    def _ambiguous(self, cells: pl.Series, unsure: pl.Series) -> InputError:
        return InputError(
            f"{self._place(cells, unsure.arg_true()[0])} is ambiguous: the mark in it may be a decimal mark or may "
            'set off thousands. Say which is the decimal mark, with decimal="," or decimal=".".'
        )

    def _report(self, cells: pl.Series, strays: pl.Series) -> None:
        """Words among numbers. A few are a fault, and many make it a column of labels."""
        count, numbers = strays.len(), cells.count() - strays.len()
        others = f" There are {count - 1:,} more like it." * (count > 1)
        fault = f"{self._place(cells, strays[0])} is not a number.{others}"
        mark = f"If it marks a missing value, give missing=[{shown(cells[strays[0]])}]."
        if numbers >= 4 * count or (count == 1 and numbers > 1):
            raise InputError(
                f"{fault} {mark} To keep the column as text, give text=[{shown(self._names[cells.name])}]."
            )
        if 2 * numbers >= count:
            self._remarks.warnings.append(f"{fault} The column was kept as text. {mark}")

    def _mention_zeros(self, cells: pl.Series) -> None:
        if (is_padded := cells.str.contains("^0[0-9]")).any():
            self._remarks.warnings.append(
                f"{self._place(cells, is_padded.arg_true()[0])} was read as a number, without its leading zeros. "
                f"To keep them, give text=[{shown(self._names[cells.name])}]."
            )

    def _without_marks(self, numbers: pl.Series) -> pl.Series:
        """So that the mark -999 covers -999.0 too."""
        marks = pl.Series(self._options.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
        return numbers.set(numbers.cast(pl.Float64).is_in(marks.to_list()), None) if marks.len() else numbers

    def _place(self, cells: pl.Series, index: int) -> str:
        return f"In row {self._rows[index]} of column {shown(self._names[cells.name])}, {shown(cells[index])}"

    def _note(self, note: str) -> None:
        if note not in self._remarks.notes:
            self._remarks.notes.append(note)


def _are_numbers(cells: pl.Series) -> pl.Series:
    return cells.str.contains("|".join([*NUMBER.values(), INFINITY])) & ~cells.str.contains(LABEL)


def _without(cells: pl.Series, marks: Collection[str]) -> pl.Series:
    is_mark = cells.is_in(list(marks)) if marks else None
    return cells.set(is_mark, None) if is_mark is not None and is_mark.any() else cells


def _without_nans(numbers: pl.Series) -> pl.Series:
    return numbers.fill_nan(None) if numbers.dtype == pl.Float64 and numbers.is_nan().any() else numbers


def _truths_or_dates(cells: pl.Series, sample: pl.Series) -> pl.Series | None:
    """Only dates that begin with the year are converted: 01/02/2024 has two meanings."""
    first = sample.drop_nulls()[0]
    if first.lower() in ("true", "false"):
        lower = cells.str.to_lowercase()
        return lower == "true" if lower.is_in(["true", "false"]).all() else None
    with contextlib.suppress(pl.exceptions.PolarsError):
        if re.fullmatch(r"\d{4}([-/])\d\d\1\d\d", first) and cells.str.len_bytes().max() == len(first):
            return cells.str.to_date(first[4].join(["%Y", "%m", "%d"]))
        if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", first):
            return cells.str.to_datetime()
    return None
