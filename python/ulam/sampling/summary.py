"""The summary as a Polars table. It holds every digit, and prints those that mean something."""

import html

import polars as pl

from ulam.sampling.columns import Columns
from ulam.sampling.table import HEADINGS, MOST_ROWS, as_text
from ulam.sampling.verdict import Statistics


class Summary(pl.DataFrame):
    def show_all(self) -> None:
        """Prints every row."""
        print(self._text(self.height))

    def __str__(self) -> str:
        return self._text(MOST_ROWS)

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _text(self, most_rows: int) -> str:
        # Polars gives this class to the results of some operations, which may have other columns or gaps.
        if self.schema != _SCHEMA or any(column.has_nulls() for column in self):
            return super().__str__()
        return as_text(self["parameter"].to_list(), {name: self[name].to_list() for name in HEADINGS}, most_rows)


_SCHEMA = pl.Schema({"parameter": pl.String(), **dict.fromkeys(HEADINGS, pl.Float64())})


def summary_frame(columns: Columns, statistics: Statistics, rows: list[int] | None) -> Summary:
    labels = columns.labels if rows is None else [columns.labels[row] for row in rows]
    chosen = slice(None) if rows is None else rows
    return Summary({"parameter": labels, **{name: statistics[name][chosen] for name in HEADINGS}})
