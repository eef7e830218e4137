"""Altair charts of a posterior. Draws are binned or thinned first, so a chart stays small however long the run."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.options import one_of
from ulam.sampling.native import NativeModel
from ulam.sampling.predictive_plot import predictive
from ulam.uncertain import with_error

if TYPE_CHECKING:
    from ulam.sampling.posterior import Posterior

MOST_PANELS = 60
MOST_IN_PAIRS = 12
MOST_CHAINS = 10
TRACE_POINTS = 400
PAIR_POINTS = 1200
BINS = 40
BLUE, RED = "#4c78a8", "#e45756"
_DOUBT = "NOT RELIABLE: see .warnings"


@dataclass
class Quantity:
    """One column, ready to plot."""

    label: str
    title: str
    values: NDArray[np.float64]
    """By chain and draw, less an offset that the title names if they differ only in their last digits."""
    is_discrete: bool


def plot(posterior: "Posterior", kind: str | None, names: tuple[str, ...]) -> alt.TopLevelMixin:
    own = posterior.model.plots() if isinstance(posterior.model, NativeModel) else {}
    kinds = (*own, *_KINDS)
    kind = kinds[0] if kind is None else kind
    if isinstance(kind, str) and kind not in kinds and kind.partition("[")[0] in posterior._columns.shapes:
        kind, names = "overview", (kind, *names)
    if not posterior._values.size:
        raise InputError("There are no draws to plot.")
    if one_of("kind", kind, kinds) in own:
        if names:
            raise InputError(f'The plot "{kind}" takes no names.')
        drawn: Any = own[kind](posterior)
        return drawn if posterior.reliable else _titled(alt.vconcat(drawn), [_DOUBT])
    if kind == "fit":
        from ulam.sampling.fit_plot import fit

        return fit(posterior, names)
    if kind == "predictive":
        return predictive(posterior, names)
    shown, most = (5, MOST_IN_PAIRS) if kind == "pair" else (8, MOST_PANELS)
    columns = posterior._columns.find(names) if names else _leading_columns(posterior, shown)
    if len(columns) > most:
        raise InputError(f'{len(columns):,} elements are too many to plot. Name up to {most}, as in "z[0]", "z[1]".')
    chart = _DRAW[kind](posterior, [_quantity(posterior, column) for column in columns])
    remarks = [] if posterior.reliable else [_DOUBT]
    if not names and len(columns) < (count := posterior._columns.mask(posterior._columns.parameters).sum()):
        remarks.append(f'{len(columns)} of {count:,} parameters; name others as in .plot("{kind}", "name")')
    return _titled(chart, remarks)


def _titled(chart: Any, remarks: list[str]) -> alt.TopLevelMixin:
    titled: alt.TopLevelMixin = chart.properties(title=alt.Title(remarks or "", fontSize=11, fontWeight="normal"))
    return titled


def _leading_columns(posterior: "Posterior", count: int) -> list[int]:
    """The first element of each parameter, then the second, and so on, in the model's order."""
    columns, statistics = posterior._columns, posterior._statistics
    varies = statistics["max"] > statistics["min"]
    places = [
        (not varies[column], place, column)
        for name in columns.parameters or columns.shapes
        for place, column in enumerate(columns.find([name]))
    ]
    return sorted(column for *_, column in sorted(places)[:count])


def _quantity(posterior: "Posterior", column: int) -> Quantity:
    label, values = posterior._columns.labels[column], posterior._values[..., column]
    values = np.where(np.isfinite(values), values, np.nan)
    median, sd = (float(posterior._statistics[name][column]) for name in ("median", "sd"))
    if 0 < sd < 1e-4 * abs(median):
        offset = round(median, -math.ceil(math.log10(sd)) - 1)
        return Quantity(label, f"{label} {'−' if offset > 0 else '+'} {abs(offset):.15g}", values - offset, False)
    return Quantity(label, label, values, bool(posterior._columns.mask(posterior._columns.discrete)[column]))


def _axis(**options: Any) -> alt.Axis:
    return alt.Axis(
        tickCount=4, labelSeparation=6, labelOverlap=True, labelExpr="format(datum.value, '.6~g')", **options
    )


def _by_chain(values: NDArray[np.float64], steps: NDArray[Any]) -> alt.Chart:
    values = values[:MOST_CHAINS]
    chain, step = np.repeat(np.arange(len(values)), len(steps)), np.tile(steps, len(values))
    frame = pl.DataFrame({"chain": chain, "step": step, "value": values.ravel()}, nan_to_null=True)
    return alt.Chart(frame).encode(color=alt.Color("chain:N"))


def _trace(posterior: "Posterior", quantity: Quantity) -> Any:
    steps = np.arange(0, draws := quantity.values.shape[1], math.ceil(draws / TRACE_POINTS))
    lines = _by_chain(quantity.values[:, steps], steps).mark_line(strokeWidth=0.6, opacity=0.75)
    y = alt.Y("value:Q", title=quantity.title, scale=alt.Scale(zero=False), axis=_axis())
    return lines.encode(x=alt.X("step:Q", title="draw"), y=y).properties(width=440, height=100)


def _edges(quantity: Quantity) -> NDArray[np.float64]:
    values = quantity.values[~np.isnan(quantity.values)]
    low, lower, upper, high = np.quantile(values, [0.001, 0.02, 0.98, 0.999]) if values.size else np.zeros(4)
    if quantity.is_discrete and high - low < 2 * BINS:
        return np.arange(math.floor(low) - 0.5, high + 1, dtype=float)
    if high == low:
        return np.asarray(low + max(abs(low), 1) * np.array([-0.5, -0.01, 0.01, 0.5]))
    # Heavy tails would squeeze the bulk into one bin.
    reach = 0.5 * (upper - lower) or math.inf
    return np.asarray(np.linspace(max(low, lower - reach), min(high, upper + reach), BINS + 1))


def _marginal(posterior: "Posterior", quantity: Quantity) -> Any:
    values, edges = quantity.values[~np.isnan(quantity.values)], _edges(quantity)
    share = np.histogram(values, edges)[0] / max(1, values.size)
    (column,) = posterior._columns.find([quantity.label])
    caption = with_error(float(posterior._statistics["mean"][column]), float(posterior._statistics["sd"][column]))
    bars = alt.Chart(pl.DataFrame({"low": edges[:-1], "high": edges[1:], "share": share})).mark_rect(color=BLUE)
    x = alt.X("low:Q", title=quantity.title, scale=alt.Scale(zero=False, nice=False), axis=_axis(grid=False))
    title = alt.Title(caption, fontSize=10, fontWeight="normal")
    return bars.encode(x=x, x2="high:Q", y=alt.Y("share:Q", axis=None), y2=alt.datum(0)).properties(
        width=200, height=100, title=title
    )


def _autocorrelation(posterior: "Posterior", quantity: Quantity) -> Any:
    (column,) = posterior._columns.find([quantity.label])
    time = np.nan_to_num(quantity.values.size / posterior._statistics["ess_bulk"][column])
    values = posterior.autocorrelation(quantity.label, int(np.clip(3 * time, 30, TRACE_POINTS)))
    lines = _by_chain(values, np.arange(values.shape[1])).mark_line(strokeWidth=1.2)
    encoded = lines.encode(x=alt.X("step:Q", title="lag"), y=alt.Y("value:Q", title="autocorrelation"))
    return encoded.properties(width=200, height=110, title=alt.Title(quantity.label, fontSize=11))


def _pairs(posterior: "Posterior", quantities: list[Quantity]) -> Any:
    """Marginals on the diagonal and draws below it, with those that followed a divergence in red."""
    count = quantities[0].values.size
    diverged = np.zeros(count, bool) if posterior._trace is None else posterior._trace[..., 2].ravel() > 0
    rows = np.union1d(np.arange(0, count, math.ceil(count / PAIR_POINTS)), np.flatnonzero(diverged)[:PAIR_POINTS])
    rows = rows[np.argsort(diverged[rows], kind="stable")]
    table = {f"q{index}": quantity.values.ravel()[rows] for index, quantity in enumerate(quantities)}
    points = alt.Chart(pl.DataFrame({**table, "diverged": diverged[rows]}, nan_to_null=True)).mark_circle(
        size=9, clip=True
    )
    points = points.encode(
        color=alt.condition("datum.diverged", alt.value(RED), alt.value(BLUE)),
        opacity=alt.condition("datum.diverged", alt.value(1), alt.value(0.3)),
    )
    scales = [alt.Scale(domain=_edges(quantity)[[0, -1]].tolist(), zero=False, nice=False) for quantity in quantities]
    side = len(quantities)

    def place(channel: Any, field: str, index: int, is_outer: bool) -> Any:
        axis = _axis(grid=False, labels=is_outer)
        return channel(field, title=quantities[index].title if is_outer else None, scale=scales[index], axis=axis)

    def panel(row: int, column: int) -> Any:
        if row < column:
            return alt.Chart(pl.DataFrame(), view=alt.ViewBackground(stroke=None)).mark_text()
        if row == column:
            return _marginal(posterior, quantities[row]).encode(x=place(alt.X, "low:Q", column, row == side - 1))
        x, y = place(alt.X, f"q{column}:Q", column, row == side - 1), place(alt.Y, f"q{row}:Q", row, column == 0)
        return points.encode(x=x, y=y)

    panels = (panel(row, column).properties(width=140, height=140) for row in range(side) for column in range(side))
    return alt.concat(*panels, columns=side, spacing=10)


def _grid(panel: Callable[["Posterior", Quantity], Any], columns: int) -> Callable[["Posterior", list[Quantity]], Any]:
    return lambda posterior, quantities: alt.concat(*(panel(posterior, each) for each in quantities), columns=columns)


def _overview(posterior: "Posterior", quantities: list[Quantity]) -> Any:
    return alt.concat(*(panel(posterior, each) for each in quantities for panel in (_marginal, _trace)), columns=2)


_DRAW: dict[str, Callable[["Posterior", list[Quantity]], Any]] = {
    "overview": _overview,
    "trace": _grid(_trace, 2),
    "marginal": _grid(_marginal, 4),
    "autocorrelation": _grid(_autocorrelation, 4),
    "pair": _pairs,
}
_KINDS = (*_DRAW, "predictive", "fit")
