"""The parts that charts of a varying k share."""

from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.sampling.plots import BLUE, RED

if TYPE_CHECKING:
    from ulam.jumps.posterior import JumpPosterior

WIDTH = 520
GRID = 500
MOST_CURVES = 1000
GREY = "#b4b4b4"


def probabilities(posterior: "JumpPosterior", height: int = 200) -> Any:
    """Bars of p(k), with two Monte Carlo errors either side."""
    table, counts = posterior.k_table(), posterior._columns.counts
    likely = table.filter(pl.col("probability") >= 0.001)["k"].to_numpy()
    shown = [k for k in counts if likely[0] - 1 <= k <= likely[-1] + 1 or posterior._columns.models]
    table = table.filter(pl.col("k").is_in(shown)).with_columns(
        low=(pl.col("probability") - 2 * pl.col("mcse")).clip(0, 1),
        high=(pl.col("probability") + 2 * pl.col("mcse")).clip(0, 1),
    )
    x = alt.X("k:O", scale=alt.Scale(domain=shown), axis=alt.Axis(labelAngle=0, labelOverlap=True, labelSeparation=4))
    base = alt.Chart(table).encode(x=x, tooltip=["k", alt.Tooltip("probability", format=".4f")])
    bars = base.mark_bar(color=BLUE).encode(y=alt.Y("probability:Q", title="p(k)"))
    return (bars + base.mark_rule().encode(y="low:Q", y2="high:Q")).properties(width=190, height=height)


def beside_probabilities(chart: Any, posterior: "JumpPosterior") -> Any:
    return alt.hconcat(chart, probabilities(posterior)) if len(posterior._columns.counts) > 1 else chart


def some_draws(posterior: "JumpPosterior", *names: str, most: int = MOST_CURVES) -> list[NDArray[Any]]:
    """Evenly spaced draws of all the chains, a row for each."""
    if not (count := posterior.draws["k"].size):
        raise InputError("There are no draws to plot.")
    step = -(-count // most)
    return [posterior.draws[name].reshape(count, *posterior.draws[name].shape[2:])[::step] for name in names]


def x_axis(field: str, title: str | None, span: tuple[float, float]) -> alt.X:
    axis = alt.Axis(tickCount=8, labelOverlap=True, labelExpr="format(datum.value, '.12~g')")
    return alt.X(f"{field}:Q", title=title, scale=alt.Scale(domain=span, nice=False, zero=False), axis=axis)


def band(grid: NDArray[np.float64], curves: NDArray[np.float64], x: alt.X, y: alt.Y) -> Any:
    """The mean of the curves, inside their central 90%. `x` and `y` name the fields "x" and "y"."""
    low, high = np.quantile(curves, [0.05, 0.95], axis=0)
    base = alt.Chart().encode(x=x, y=y)
    area = base.properties(data=pl.DataFrame({"x": grid, "y": low, "high": high})).encode(y2="high:Q")
    line = base.properties(data=pl.DataFrame({"x": grid, "y": curves.mean(axis=0)}))
    return area.mark_area(color=RED, opacity=0.25, clip=True) + line.mark_line(color=RED, strokeWidth=1.8, clip=True)


def histogram(edges: NDArray[np.float64], heights: NDArray[Any], x: alt.X, y: alt.Y, colour: str = GREY) -> Any:
    bars = alt.Chart(pl.DataFrame({"x": edges[:-1], "end": edges[1:], "y": heights}))
    return bars.mark_rect(color=colour, clip=True).encode(x=x, x2="end:Q", y=y, y2=alt.datum(0))


def steps(posterior: "JumpPosterior", height: str, data: Any, span: tuple[float, float], title: str, y: alt.Y) -> Any:
    """A step function over a chart of the data, above the chances that it changes, and beside p(k)."""
    positions, heights = some_draws(posterior, "position", height)
    grid, edges = np.linspace(*span, GRID), np.linspace(*span, 131)
    # NaN sorts last, so padding is never reached.
    curves = np.array([row[np.searchsorted(cuts, grid)] for cuts, row in zip(positions, heights, strict=True)])
    fit = (data + band(grid, curves, x_axis("x", None, span), y)).properties(width=WIDTH, height=200)
    cuts = posterior.draws["position"]
    changes = np.histogram(cuts[~np.isnan(cuts)], edges)[0] / posterior.draws["k"].size
    scale = alt.Scale(domain=(0, max(0.1, changes.max())))
    where = histogram(
        edges, changes, x_axis("x", title, span), alt.Y("y:Q", title="changes per bin", scale=scale), BLUE
    )
    return beside_probabilities(alt.vconcat(fit, where.properties(width=WIDTH, height=80)), posterior)


def whereabouts(posterior: "JumpPosterior") -> Any:
    """The components of many draws together, over the number that are expected in each bin, and beside p(k)."""
    columns, key = posterior._columns, posterior._columns.key
    own = [name for name in columns.padded if name in columns.parameters]
    labelled: dict[str, NDArray[np.float64]] = {}
    for name, values in zip(
        own, some_draws(posterior, *own, most=3000 // max(1, posterior.most_probable_k + 1)), strict=True
    ):
        entries = values.reshape(values.shape[0] * values.shape[1], -1).T
        labelled |= {name if len(entries) == 1 else f"{name}[{i}]": entry for i, entry in enumerate(entries)}
    title = key if key in labelled else f"{key}[0]"
    places = labelled.pop(title)
    if np.isnan(places).all():
        return probabilities(posterior)
    is_there = ~np.isnan(places)
    low, high = np.quantile(places[is_there], [0.002, 0.998])
    span = (float(low - 0.03 * (high - low)), float(high + 0.03 * (high - low)))
    panels = []
    for name, values in list(labelled.items())[:4]:
        least, small, most = np.quantile(values[is_there], [0.002, 0.03, 0.998])
        scale = alt.Scale(
            type="log" if least > 0 and 30 * small < most else "linear", domain=(least, most), nice=False, padding=8
        )
        points = alt.Chart(pl.DataFrame({"x": places[is_there], "y": values[is_there]}))
        points = points.mark_circle(size=8, opacity=0.3, color=BLUE, clip=True)
        y = alt.Y("y:Q", title=name, scale=scale, axis=alt.Axis(tickCount=4, grid=False))
        panels.append(points.encode(x=x_axis("x", None, span), y=y).properties(width=WIDTH, height=120))
    edges = np.linspace(*span, 131)
    expected = np.histogram(places[is_there], edges)[0] * columns.counts[-1] / len(places)
    bars = histogram(edges, expected, x_axis("x", title, span), alt.Y("y:Q", title="number per bin"), BLUE)
    return beside_probabilities(alt.vconcat(*panels, bars.properties(width=WIDTH, height=90)), posterior)
