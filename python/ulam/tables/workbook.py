"""Reads the cells of an Excel or OpenDocument workbook."""

import io
import re
import zipfile

import polars as pl
import python_calamine

from ulam.errors import InputError
from ulam.options import one_of
from ulam.tables.layout import Layout, find_layout
from ulam.tables.reading import Options, Remarks, Rows, check_size, shown
from ulam.tables.spelling import PADDING, is_number
from ulam.tables.tidy import grid_of

MAX_UNPACKED_BYTES = 2_000_000_000
_HEAD_ROWS = 1000


def read_workbook(content: bytes, options: Options, remarks: Remarks) -> tuple[pl.DataFrame, Layout]:
    try:
        if content.startswith(b"PK"):
            _check_extent(content)
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        remarks.sheets = book.sheet_names
        shown_sheets = [
            sheet.name for sheet in book.sheets_metadata if sheet.visible == python_calamine.SheetVisibleEnum.Visible
        ]
        wanted = shown_sheets if options.sheet is None else [one_of("sheet", options.sheet, remarks.sheets)]
        name, rows = _first_table(book, wanted)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"It cannot be read as a workbook ({error}). If it is an archive, unpack it.") from None

    remarks.notes.append(f"The sheet is {shown(name)}.")
    if later := wanted[wanted.index(name) + 1 :]:
        remarks.warnings.append(
            f"Only the sheet {shown(name)} was read. For another, such as {shown(later[0])}, give sheet."
        )
    layout = find_layout(rows[: (options.skip_rows or 0) + _HEAD_ROWS], options, remarks)
    return grid_of(rows[layout.start :]), layout


def _first_table(book: python_calamine.CalamineWorkbook, names: list[str]) -> tuple[str, Rows]:
    """The first sheet with a column of numbers, since a page of notes often comes first."""
    found: list[tuple[str, Rows]] = []
    for name in names:
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
            rows = [[_spelt(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            if sum(any(map(is_number, row)) for row in rows[:_HEAD_ROWS]) > min(sheet.height // 4, 10):
                return name, rows
            found = found or [(name, rows)]
    if not found:
        raise InputError("There is no table in it: it is empty.")
    return found[0]


def _spelt(cell: object) -> str:
    """As text that reads back with every digit, so that all formats share one set of rules."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).strip(PADDING)


def _check_extent(content: bytes) -> None:
    """A sheet is held as a full rectangle, so one far cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"It unpacks to over {MAX_UNPACKED_BYTES / 1e9:g} GB. Save it as CSV or Parquet.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    corner = re.search(rb'dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
                if corner:
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                    check_size(int(corner[2]), columns)
