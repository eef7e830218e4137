"""What a demonstration gives."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from ulam.errors import ReliabilityWarning

BLUE, ORANGE = "#2a6fb0", "#e08a1e"


@dataclass(frozen=True, repr=False, eq=False)
class Lesson:
    finding: str
    """What this run showed, in plain words."""
    table: pl.DataFrame
    chart: Any

    def to_polars(self) -> pl.DataFrame:
        return self.table

    def plot(self) -> Any:
        return self.chart

    def __repr__(self) -> str:
        return self.finding


@contextmanager
def failing_on_purpose() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliabilityWarning)
        yield


def panel(table: pl.DataFrame, title: str, width: int = 290, height: int = 260) -> alt.Chart:
    return alt.Chart(table).properties(title=alt.Title(title, fontSize=12), width=width, height=height)


def by_method(*methods: str) -> alt.Color:
    scale = alt.Scale(domain=methods, range=[ORANGE, BLUE])
    return alt.Color("method:N", scale=scale, legend=alt.Legend(title=None, orient="bottom"))


def on_log_scale(field: str, title: str) -> dict[str, Any]:
    axis = alt.Axis(format="~g", tickCount=5)
    return {"shorthand": f"{field}:Q", "title": title, "scale": alt.Scale(type="log"), "axis": axis}
