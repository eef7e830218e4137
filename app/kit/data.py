"""Gets a page its table: from an example, a file or pasted text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import streamlit as st

import ulam
from kit.fields import Fields, choose_example
from kit.jobs import Call, Ref, Saved, call

MOST_PASTED_CHARACTERS = 5_000_000
MOST_COLUMNS = 1000
_EXAMPLES = Path(__file__).parents[1] / "examples"
_PREVIEW_ROWS = 200
_SECONDS_IN_A_YEAR = 31_556_952
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": " ", "bar": "|"}
_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "cp1252", "cp1250", "cp1251", "mac-roman", "shift-jis", "gb18030"]
TABLE = Ref("table")


@dataclass
class Data:
    fields: Fields
    """For the rest of the form. With the user's own table, they hold nothing of an example."""
    table: pl.DataFrame
    steps: dict[str, Any]
    name: str

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.table.schema.items() if kind.is_numeric() or kind == pl.Boolean]

    @property
    def usable(self) -> list[str]:
        """The columns of numbers or of labels."""
        return [name for name, kind in self.table.schema.items() if not kind.is_temporal()]

    @property
    def times(self) -> list[str]:
        """The columns of dates, and then those of numbers."""
        return [name for name, kind in self.table.schema.items() if kind in (pl.Date, pl.Datetime)] + self.numbers

    def time_column(self, name: str) -> Call | None:
        if name in self.numbers:
            return column(name)
        st.caption("Dates are counted in years, so that the middle of 2024 is 2024.5.")
        return call("np.add", call("np.divide", call(".dt.epoch", column(name), "s"), _SECONDS_IN_A_YEAR), 1970)

    def complete_rows(self, columns: Sequence[str | None]) -> dict[str, Any]:
        """The steps that give `rows`, in which none of these columns has a gap."""
        gappy = [name for name in dict.fromkeys(columns) if name is not None and self.table[name].has_nulls()]
        if not gappy:
            return self.steps | {"rows": TABLE}
        kept = self.table.select(gappy).drop_nulls().height
        st.info(f"{self.table.height - kept:,} of the {self.table.height:,} rows lack a value, and are left out.")
        return self.steps | {"rows": call("table.drop_nulls", gappy)}


def column(name: str | None) -> Call | None:
    return None if name is None else call("rows.get_column", name)


def choose_data(page: str, examples: Mapping[str, Mapping[str, Any]]) -> Data:
    own = Fields(f"{page}/own", {})
    origin = own.tabs("Where the table comes from", "origin", ["Example", "Upload a file", "Paste a table"])
    if origin == "Example":
        fields = choose_example(page, examples)
        file = Saved(fields.example["file"], (_EXAMPLES / fields.example["file"]).read_bytes())
    else:
        fields, file = own, _uploaded(own) if origin == "Upload a file" else _pasted(own)

    above = st.container()
    options: dict[str, Any] = {}
    if origin != "Example":
        with st.expander("How to read the table"):
            options = _reading_options(Fields(f"{page}/{file.name}", {}))
    reading = _read(page, file, options)
    with above:
        _preview(reading, is_open=origin != "Example")
    steps = {"file": file, "table": call("ulam.read_table", Ref("file"), **options)}
    return Data(fields, reading.table, steps, file.name)


class NeedsInput(Exception):
    """The form is not filled in yet. The message says what to do next."""


def _uploaded(fields: Fields) -> Saved:
    widget, kept = fields.key("upload"), fields.key("file")

    # The widget forgets its file when the visitor looks at another page.
    def keep() -> None:
        upload = st.session_state[widget]
        st.session_state[kept] = upload and Saved(upload.name, upload.getvalue())

    upload = st.file_uploader("A text table, a workbook or Parquet", key=widget, on_change=keep)
    file: Saved | None = st.session_state.get(kept)
    if file is None:
        raise NeedsInput("Choose a file to begin. It goes no further than the computer that runs this app.")
    if upload is None:
        st.text(f"Using {file.name}")
    return file


def _pasted(fields: Fields) -> Saved:
    hint = "Copy the cells from a spreadsheet, with the row of names, and paste them here."
    text = fields.text("The table", "pasted", height=140, max_chars=MOST_PASTED_CHARACTERS, placeholder=hint)
    if not text.strip():
        raise NeedsInput("Paste a table to begin, and then click outside the box.")
    return Saved("pasted table", text.encode())


def _reading_options(fields: Fields) -> dict[str, Any]:
    def automatic(label: str, name: str, choices: Mapping[str, Any]) -> Any:
        return choices.get(fields.choice(label, name, ["automatic", *choices]))

    def listed(label: str, name: str, example: str) -> list[str] | None:
        words = fields.text(label, name, placeholder=example, help="Put a semicolon between them.").split(";")
        return [word.strip() for word in words if word.strip()] or None

    left, right = st.columns(2)
    with left:
        options = {
            "delimiter": automatic("Delimiter", "delimiter", _DELIMITERS),
            "header": automatic("Header (a row of names)", "header", {"yes": True, "no": False}),
            "missing": listed("Missing values are marked", "missing", "n.d.; -999"),
            "encoding": automatic("Encoding", "encoding", {name: name for name in _ENCODINGS}),
        }
    with right:
        options |= {
            "decimal": automatic("Decimal mark", "decimal", {"point": ".", "comma": ","}),
            "skip_rows": fields.count("Skip rows", "skip_rows", 0, 100_000, placeholder="automatic"),
            "text": listed("Text columns", "text", "sample; batch"),
            "sheet": fields.text("Sheet", "sheet", placeholder="the first with numbers") or None,
        }
    return {name: value for name, value in options.items() if value is not None}


def _read(page: str, file: Saved, options: dict[str, Any]) -> ulam.TableReading:
    """Once for each file and set of options. It is kept in the visit, where no other visitor can reach it."""
    key = f"{page}/reading"
    if st.session_state.get(key, [None])[0] != (file, options):
        try:
            with st.spinner("Reading the table"):
                reading = ulam.inspect_table(file.content, **options)
        except ulam.InputError as error:
            raise ulam.InputError(f"{error}\n\nThese options are under “How to read the table”.") from None
        if reading.table.width > MOST_COLUMNS:
            raise ulam.InputError(f"The table has {reading.table.width:,} columns. The app takes {MOST_COLUMNS:,}.")
        for name in reading.table.columns:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise ulam.InputError(f"Rename the column {name!r}. Polars would take that name for a pattern.")
        st.session_state[key] = ((file, options), reading)
    kept: ulam.TableReading = st.session_state[key][1]
    return kept


def _preview(reading: ulam.TableReading, *, is_open: bool) -> None:
    table = reading.table
    if reading.warnings:
        st.warning("Check that the table was read as you meant.")
        st.text("\n".join(reading.warnings))
    size = f"{table.height:,} rows, {table.width:,} column{'s' * (table.width > 1)}"
    with st.expander(f"The table: {size}", expanded=is_open):
        # As text, numbers keep all their digits.
        st.dataframe(table.head(_PREVIEW_ROWS).cast({pl.selectors.float(): pl.String}), height=180, placeholder="")
        words = [name for name, kind in table.schema.items() if kind == pl.String]
        kinds = [f"Text, not numbers: {', '.join(words[:20])}."] * bool(words)
        sheets = [f"The sheets are: {', '.join(reading.sheets)}."] * (len(reading.sheets) > 1)
        st.text(" ".join([*reading.notes, *kinds, *sheets]))
