"""Splits a text file into cells."""

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from ulam.errors import InputError
from ulam.tables.layout import Layout, find_layout, is_blank
from ulam.tables.quick import read_quickly
from ulam.tables.reading import Content, Mapped, Options, Remarks, Rows, check_size, rows_named, shown
from ulam.tables.spelling import PADDING, is_comment, is_missing, is_number
from ulam.tables.tidy import grid_of

HEAD_ROWS = 200
MOST_TITLE_ROWS = 20_000
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_ONE_COLUMN = "\x1f"
_LINES_FOR_DELIMITER = 20
_START_BYTES = 65536
_QUOTED_CELL = re.compile(r'(?<![^,;|\s])"(?:[^"]++|"")*+"')


def read_delimited(content: Content, options: Options, remarks: Remarks) -> tuple[pl.DataFrame, Layout]:
    """The rows from the first of the data on, and the layout."""
    content = _as_lines(_decoded(content, options.encoding, remarks))
    lines = _first_lines(content, options.skip_rows or 0)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    delimiter = options.delimiter or (declared and declared[1]) or _find_delimiter(lines, options, remarks)
    remarks.notes.append(
        "It has one column."
        if delimiter == _ONE_COLUMN
        else f"Cells are separated by {_DELIMITERS.get(delimiter, repr(delimiter))}."
    )
    is_whole = sum(len(line.encode()) for line in lines) + 8 >= len(content)
    head, line_numbers = [], [0]
    # The head may end inside a quoted cell. Faults are reported when the body is read.
    with contextlib.suppress(InputError):
        for line_number, cells in _split(lines, delimiter):
            head.append(cells)
            line_numbers.append(line_number)
    if len(head) < 2:
        list(_split(_lines(content), delimiter))
    check_size(len(head), max(map(len, head), default=0))
    layout = find_layout(head, options, remarks, spaced=delimiter == " ")
    # Polars takes the number of columns from the first row that it sees.
    while layout.start < len(head) and is_blank(head[layout.start]):
        layout.start += 1
    skipped = line_numbers[layout.start]
    grid = None if is_whole else read_quickly(content, skipped, delimiter, head[layout.start :], layout, options)
    if grid is None:
        rows = [cells for _, cells in _split(itertools.islice(_lines(content), skipped, None), delimiter, skipped)]
        _check_lengths(rows, layout, delimiter, remarks)
        grid = grid_of(rows)
    return grid, layout


def _decoded(content: Content, encoding: str | None, remarks: Remarks) -> Content:
    """As UTF-8, with no byte-order mark."""
    is_rest_ascii = np.frombuffer(content, np.uint8)[_START_BYTES:].max(initial=0) < 128
    # Often only the names go beyond ASCII.
    telling = content[: _START_BYTES if is_rest_ascii else None]
    if encoding is None and telling.isascii():
        return content
    fitting = []
    if encoding is None:
        import charset_normalizer

        # Its ranking is made for prose, and takes `T °C` in UTF-8 for Windows-1252. So the first that fits is used.
        fitting = [
            match.encoding for match in charset_normalizer.from_bytes(telling, cp_isolation=_ENCODINGS, threshold=10)
        ]
        encoding = min(fitting, key=_ENCODINGS.index, default="utf_8")
    remarks.notes.append(f"The encoding is {encoding.replace('_', '-')}.")
    if fitting and encoding == "utf_8" and not telling.startswith(codecs.BOM_UTF8):
        return content
    try:
        return str(content, encoding).encode().removeprefix(codecs.BOM_UTF8)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"It cannot be read as text ({error}). Give its encoding, or save it as UTF-8.") from None


def _as_lines(content: Content) -> Content:
    """With line ends that Polars knows, and nothing around the table."""
    start = content[:_START_BYTES]
    if re.search(rb"[\0-\x08\x0e-\x19]", start):
        raise InputError("It is neither text, a workbook nor Parquet. Unpack it if it is packed, or give its encoding.")
    if re.match(rb"\s*(<[?!a-zA-Z]+[ >]|\[\s*[{\[]|\{\s*\")", start):
        raise InputError("It seems to be HTML, XML or JSON. Save the table as CSV, as a workbook or as Parquet.")
    if re.search(rb"\r[^\n]", start):
        content = re.sub(rb"\r*\n|\r", b"\n", content)
    if start.startswith(b"```"):
        content = re.sub(rb"(?m)^```\w*\s*?$", b"", content)
    # The end-of-file mark of DOS.
    return content[:-1] if content[-1:] == b"\x1a" else content


def _lines(content: Content) -> Iterator[str]:
    file = open(content.path, "rb") if isinstance(content, Mapped) else io.BytesIO(content)  # noqa: SIM115
    with io.TextIOWrapper(file, "utf-8", newline="") as lines:
        yield from lines


def _first_lines(content: Content, skipped: int) -> list[str]:
    """Enough to reach well past any title."""
    lines, counted = list[str](), 0
    for line in itertools.islice(_lines(content), skipped + MOST_TITLE_ROWS):
        lines.append(line)
        counted += len(lines) > skipped and bool(line.strip()) and not is_comment(line.lstrip()[:2])
        if counted == HEAD_ROWS:
            break
    return lines


def _find_delimiter(lines: list[str], options: Options, remarks: Remarks) -> str:
    text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), "".join(lines[options.skip_rows or 0 :]))
    filled = [line.strip(" \r")[:2000] for line in text.split("\n") if line.strip()]
    plain = [line for line in filled if not is_comment(re.split(r"[,;|\s]", line)[0])] or filled
    with_digits = [line for line in plain if re.search("[0-9]", line)] or plain
    sample = with_digits[len(with_digits) // 3 :][-_LINES_FOR_DELIMITER:]
    bare = [re.sub(r" *([,;|\t]) *", r"\1", _unquoted(line)) for line in sample]
    candidates = [mark for mark in _DELIMITERS if 2 * sum(mark in line for line in bare) >= max(len(bare), 1)]
    # The names are probably in the last line above the sample that holds no number.
    before = plain[: plain.index(sample[-1])] if sample else []
    worded = [line for line in map(_unquoted, before) if not any(map(is_number, re.split(r"[,;|\s]", line)))]
    names = next((line for line in worded[::-1] if not is_missing(line)), None)

    if candidates in ([","], [" "]) and all(is_number(line) or is_missing(line) for line in sample):
        if options.decimal == "," == candidates[0]:
            return _ONE_COLUMN
        if names is not None and candidates[0] not in names:
            if all(candidates[0] in line for line in sample):
                remarks.warnings.append(
                    f"{shown(sample[-1])} was read as one number, since there is one name. If it is two, give "
                    f"delimiter={candidates[0]!r}."
                )
            return _ONE_COLUMN
    length = len((names or "").split() or sample[0].split()) if sample else 0
    if "\t" in candidates and all(_is_aligned(line, length) for line in sample):
        return " "
    candidates = [mark for mark in candidates if mark in (names or "")] or candidates
    others = [mark for mark in candidates if mark not in ", "]
    if "," in candidates and len(candidates) > 1:
        numbers = {mark: [is_number(cell) for line in bare for cell in line.split(mark)] for mark in candidates}
        is_rivalled = any(sum(numbers[mark]) >= max(sum(numbers[","]), 1) for mark in others)
        if options.decimal == "," or is_rivalled or all(is_number(cell) for line in bare for cell in line.split()):
            candidates.remove(",")
    if len(candidates := [mark for mark in candidates if mark != " "] or candidates) > 1:
        import clevercsv

        table = "\n".join(sample if names is None else [names, *sample])
        dialect = clevercsv.Detector().detect(table, delimiters=candidates, method="consistency")
        if dialect is not None and dialect.delimiter in candidates:
            return str(dialect.delimiter)
    return candidates[0] if candidates else _ONE_COLUMN


def _unquoted(line: str) -> str:
    return _QUOTED_CELL.sub(lambda cell: "0" if is_number(cell[0][1:-1]) else "q", line)


def _is_aligned(line: str, length: int) -> bool:
    """Whether tabs and spaces together set its numbers in columns."""
    cells = line.split()
    is_mixed = re.search(r"\.[0-9]+ +[-+.0-9]|[0-9] +[-+]?[0-9]*\.[0-9]|\t\t", line) is not None
    return is_mixed and len(cells) == length and all(map(is_number, cells))


def _split(lines: Iterator[str] | list[str], delimiter: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, after the number of its last line."""
    spaced, has_ended = delimiter == " ", False

    def prepared() -> Iterator[str]:
        nonlocal has_ended
        for line in lines:
            yield line.replace("\t", " ").strip() + "\n" if spaced else line
        has_ended = True

    reader, last = csv.reader(prepared(), delimiter=delimiter, skipinitialspace=True), 0
    with contextlib.suppress(csv.Error):
        for cells in reader:
            if has_ended:
                break
            last = reader.line_num
            yield last, [cell.strip(PADDING) for cell in cells] or [""]
        else:
            return
    raise InputError(f"A quotation mark in line {skipped + last + 1} is never closed, or a cell there is far too long.")


def _check_lengths(rows: Rows, layout: Layout, delimiter: str, remarks: Remarks) -> None:
    counted = [
        (layout.start + index + 1, cells)
        for index, cells in enumerate(rows)
        if not is_comment(cells[0]) and any(map(is_number, cells))
    ]
    if not counted:
        return
    length = len(layout.names or counted[0][1])
    for number, cells in counted:
        if any(cells[length:]) or (delimiter == " " and len(cells) != length):
            cause = "a cell holds the delimiter, as a decimal comma may" if len(cells) > length else "a cell is empty"
            which = "names" if layout.names else "above"
            raise InputError(
                f"Row {number} has {len(cells)} cells, where there are {length} {which}: "
                f"{shown(delimiter.join(cells))}. Perhaps {cause}, or a name holds a space. Mend the row, or give "
                "delimiter, skip_rows or header."
            )
    needed = sum(map(bool, layout.names or counted[0][1]))
    if short := [number for number, cells in counted if len(cells) < needed]:
        remarks.warnings.append(f"{rows_named(short)} short of cells. Those at the end were taken to be missing.")
