"""Finds, among a file's first rows, the names and where the data begin."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass

from ulam.errors import InputError
from ulam.tables.reading import Options, Remarks, Rows, rows_named, shown
from ulam.tables.spelling import is_comment, is_missing, is_number

_RULE = re.compile(r"[-=_*~+#:| ]*")
_UNIT = (
    r"(?:[fpnuµμmcdhkMGT]?(?:mol|eV|Pa|Hz|bar|rad|sec|Bq|Gy|Sv|pc|Jy|Da|[Oo]hm|[msgAKVWJNLlMTFCΩ])"
    r"|min|hr?|d|days?|yr|years?|deg ?[CF]?|[°º][CF]?|%|pp[mb]|a\.u\.|counts?|mag|Å|dB|rpm|psi|1|-)(?:\^?-?[1-4]|[²³])?"
)
_UNITS = re.compile(rf"[\[(].*[\])]|{_UNIT}(?:[ /*·.]{_UNIT})*")
# What stands in for a measurement, and is no name.
_READING = re.compile(r"(?:[<>≤≥~≈]|about |approx|ca?\. ).*|[\W\d]*[０-９][\d\W]*|n\.?d\.?|b\.?d\.?l\.?", re.IGNORECASE)


@dataclass
class Layout:
    names: list[str] | None
    start: int
    """The index of the first row of data."""
    number_columns: list[int]


def find_layout(rows: Rows, options: Options, remarks: Remarks, *, spaced: bool = False) -> Layout:
    """`spaced` says that white space split the rows, so that it may have split names too."""
    top = options.skip_rows or 0
    filled = [index for index in range(top, len(rows)) if not is_blank(rows[index])]
    if not filled:
        raise InputError("There is no table in it: it is empty" + f" below row {top}." * bool(top) + "." * (not top))
    head = _Head(rows, filled, options, spaced)
    header: int | None
    if options.header is False:
        header, start = None, top if options.skip_rows is not None else head.find()[1]
    elif options.header and options.skip_rows is not None:
        header, start = filled[0], filled[0] + 1
    else:
        header, start = head.find()
        if header is None and options.header:
            header, start = start, start + 1

    names = None if header is None else head.names(header)
    above = [index for index in filled if index < start and index != header]
    for index in above:
        if header is not None and index > header and not head.is_comment(index):
            remarks.notes.append(f"Row {index + 1} holds units, and was skipped: {_line(rows[index])}.")
        elif not head.is_comment(index) and head.width > 1 and sum(map(bool, rows[index])) == head.width and not spaced:
            remarks.warnings.append(
                f"Row {index + 1} is as wide as the table, and was skipped as a title: {_line(rows[index])}. "
                "To say where the table begins, give skip_rows and header."
            )
    if titles := [index + 1 for index in above if header is None or index < header]:
        remarks.notes.append(f"{rows_named(titles)} skipped as a title or comments.")
    if header is not None:
        remarks.notes.append(f"The names are in row {header + 1}.")
    elif options.header is None and len(head.numbers) < head.width:
        remarks.warnings.append(f"No row was taken for names. If row {start + 1} holds them, give header=True.")
    else:
        remarks.notes.append("No row holds names.")
    return Layout(names, start, head.numbers)


class _Head:
    """The first rows, and which columns hold numbers."""

    def __init__(self, rows: Rows, filled: list[int], options: Options, spaced: bool) -> None:
        self.rows, self.filled, self.marks, self.spaced = rows, filled, options.missing, spaced
        plain = [index for index in filled if not is_comment(rows[index][0])]
        with_numbers = [index for index in filled if any(map(is_number, rows[index]))]
        self.body = sorted({*plain} & {*with_numbers}) or with_numbers or plain or filled
        # Titles may hold numbers too, but the lower rows are the table's.
        sample = [rows[index] for index in self.body[len(self.body) // 2 :][-50:]]
        self.length = Counter(map(len, sample)).most_common(1)[0][0]
        self.usual_fill = statistics.median_low(sum(map(bool, row)) for row in sample)
        votes = Counter[int]()
        for row in sample:
            for column, cell in enumerate(row):
                if cell:
                    votes[column] += 0 if is_missing(cell, self.marks) else 1 if is_number(cell) else -1
        self.used, self.width = sorted(votes), len(votes)
        self.numbers = [column for column in self.used if votes[column] >= 0]

    def is_comment(self, index: int) -> bool:
        return is_comment(self.rows[index][0])

    def find(self) -> tuple[int | None, int]:
        """The row of names, and the first row of data."""
        anchor = next((index for index in self.body if self._is_data(index) and self._is_full(index)), None)
        if anchor is None:
            first = next((index for index in self.body if self._is_full(index)), self.body[0])
            if not any(map(is_number, self.rows[first])):
                return first, first + 1
            anchor = self.body[-1]
        above = [index for index in reversed(self.filled) if index < anchor]
        plain = [index for index in above if not self.is_comment(index)]
        if named := [index for index in plain if self._is_names(index)]:
            header = named[0]
            if named[1:2] == [header - 1] and all(_UNITS.fullmatch(cell) for cell in self.rows[header] if cell):
                return header - 1, header + 1
            units = header + 1 < anchor and header + 1 in self.filled and self._is_units(header + 1)
            return header, header + 1 + units

        start = anchor
        for index in plain:
            if not self._is_data(index) or (self.width > 1 and len(self.rows[index]) == 1):
                break
            start = index
        for index in above:
            if index < start and self._is_names(index):
                return index, start
        # Some names may be numbers, as in `time,400,500`, or the 0, 1, 2 that pandas writes.
        nearest = next((index for index in plain if index < start), None)
        if nearest is not None and sum(map(bool, self.rows[nearest])) == self.width > 1:
            is_title = self.spaced and nearest + 1 < start
            if not is_title and not any(map(_READING.fullmatch, self.rows[nearest])):
                return nearest, nearest + 1
            return None, start if is_title else nearest
        if self.width > 1 and self.rows[start] == ["", *map(str, range(self.width - 1))]:
            return start, start + 1
        return None, start

    def names(self, index: int) -> list[str]:
        cells = list(self.rows[index])
        if self.is_comment(index) and cells[0][0] == "#" and not cells[0].startswith("# of "):
            first = cells[0].lstrip("# \t")
            cells = [first, *cells[1:]] if first else cells[1:] if len(cells) > self.length else cells
        elif self.is_comment(index) and len(cells) > self.length and not cells[0].strip("%/!"):
            cells = cells[1:]
        if self.spaced and len(cells) > self.length:
            cells = re.findall(r"\S+(?: [\[(][^\])]*[\])])?", " ".join(cells))
        # R leaves out the name of its column of row names.
        if len(cells) == self.length - 1 and self._has_row_names():
            cells = ["", *cells]
        return cells

    def _has_row_names(self) -> bool:
        firsts = [self.rows[index][0] for index in self.body]
        is_count = firsts == [str(number + 1) for number in range(len(firsts))]
        return self.spaced and (is_count or (0 not in self.numbers and len(set(firsts)) == len(firsts)))

    def _in_number_columns(self, cells: list[str]) -> list[str]:
        present = (cells[column] for column in self.numbers if column < len(cells))
        return [cell for cell in present if not is_missing(cell, self.marks)]

    def _is_data(self, index: int) -> bool:
        return bool(self.numbers) and all(map(is_number, self._in_number_columns(self.rows[index])))

    def _is_full(self, index: int) -> bool:
        return sum(map(bool, self.rows[index])) >= self.usual_fill

    def _is_units(self, index: int) -> bool:
        return all(_UNITS.fullmatch(cell) and not is_number(cell) for cell in self.rows[index] if cell)

    def _is_names(self, index: int) -> bool:
        cells = self.names(index)
        if self.is_comment(index) and len(cells) != self.length:
            return False
        words = self._in_number_columns(cells)
        if not words or any(is_number(cell) or _READING.fullmatch(cell) for cell in words):
            return False
        named = [column for column in self.used if column < len(cells) and cells[column]]
        return 2 * len(named) > self.width or named == self.used[1:] != []


def is_blank(cells: list[str]) -> bool:
    """Whether it is empty, or only a line drawn across the page."""
    return not any(cells) or (
        all(map(_RULE.fullmatch, cells)) and not all(is_missing(cell) and len(cell) < 3 for cell in cells)
    )


def _line(cells: list[str]) -> str:
    return shown(", ".join(filter(None, cells)))
