"""A run's tables as files, and its script. Files are made only when they are asked for."""

import functools
import io
from collections.abc import Callable

import polars as pl
import streamlit as st

from kit.jobs import evaluate
from kit.runs import Run

MOST_EXCEL_CELLS = 2_000_000
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384
# What a spreadsheet would take for a formula.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def offer(run: Run) -> None:
    name = st.selectbox("Table", list(run.job.tables), key=f"{run.page}/table/{list(run.job.tables)}", width=340)
    table = evaluate(run.job.tables[name], run.names)
    fits_excel = table.height <= min(_EXCEL_ROWS, MOST_EXCEL_CELLS / table.width) and table.width <= _EXCEL_COLUMNS
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, (ending, write) in WRITERS.items():
            is_off = label == "Excel" and not fits_excel
            why = f"Excel files are limited to {MOST_EXCEL_CELLS:,} cells." if is_off else None
            file_name = f"{name.lower()}.{ending}"
            content = functools.partial(write, table)
            st.download_button(label, content, file_name, on_click="ignore", disabled=is_off, help=why)
        st.caption(f"{table.height:,} rows and {table.width:,} columns, with every digit.")
    script = run.kept("script", run.script)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button("Python script", script, "run.py", "text/x-python", on_click="ignore")
        st.caption("It repeats this run, seed and all. A small table is copied into it.")
    if len(script) < 50_000:
        st.code(script, height=320)


def as_csv(table: pl.DataFrame) -> bytes:
    """Text that would be taken for a formula gets an apostrophe before it, as spreadsheets do themselves."""
    table = table.cast({pl.selectors.string(include_categorical=True) | pl.selectors.enum(): pl.String})
    names = pl.Series(table.columns).str.replace(_FORMULA, "'$1").to_frame().transpose()
    file = io.BytesIO()
    # Without the mark, Excel misreads names such as µ.
    names.write_csv(file, include_header=False, include_bom=not all(map(str.isascii, table.columns)))
    table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).write_csv(file, include_header=False)
    return file.getvalue()


def as_parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_excel(table: pl.DataFrame) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        # Text is never a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        # Excel's own headers could not tell the names K and k apart.
        sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
        table.rename({name: str(place) for place, name in enumerate(table.columns)}).fill_nan(None).write_excel(
            book,
            sheet,
            position="A2",
            include_header=False,
            autofilter=False,
            column_formats={pl.selectors.numeric(): "General"},
            column_widths=130,
        )
    return file.getvalue()


WRITERS: dict[str, tuple[str, Callable[[pl.DataFrame], bytes]]] = {
    "CSV": ("csv", as_csv),
    "Parquet": ("parquet", as_parquet),
    "Excel": ("xlsx", as_excel),
}
