"""Sets the data beside what the fitted model predicts."""

import math
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.options import one_of

if TYPE_CHECKING:
    from ulam.sampling.posterior import Posterior

REPLICAS = 200
# Fewer replicas are drawn for large data, to keep them to about this many numbers.
MOST_NUMBERS = 4_000_000
MOST_ROWS = 300
MOST_PANELS = 8


def predictive(posterior: "Posterior", names: tuple[str, ...]) -> alt.TopLevelMixin:
    observed = {} if posterior.model is None else posterior.model.observed
    if not observed:
        raise InputError("A predictive plot needs a model text that observes data.")
    names = tuple(one_of("name", name, observed) for name in names) or tuple(observed)[:MOST_PANELS]
    chains, draws, _ = posterior._values.shape
    replicas = np.clip(MOST_NUMBERS // sum(map(np.size, observed.values())), 40, REPLICAS)
    stride = max(1, int(chains * draws // replicas))
    some = {name: values[:, ::stride] for name, values in posterior.draws.items()}
    predicted = posterior.model.predict(some, seed=posterior.seed)
    panels = []
    for name in names:
        data = np.ravel(observed[name]).astype(float)
        copies = predicted[name].reshape(-1, data.size)
        panels.append(alt.hconcat(_by_row(name, data, copies), *_closer_look(name, data, copies)))
    title = alt.Title("Data (black), with 50% and 90% predictive intervals", fontSize=11, fontWeight="normal")
    return alt.vconcat(*panels, title=title)


def _closer_look(name: str, data: NDArray[np.float64], copies: NDArray[np.float64]) -> list[Any]:
    """Residuals where the intervals are too narrow to see beside the data's range, and otherwise a histogram."""
    low, middle, high = np.quantile(copies, [0.16, 0.5, 0.84], axis=0)
    if (high > low).all() and np.median(high - low) < 0.1 * np.ptp(data):
        sd = (high - low) / 2
        return [_by_row("residual / predictive sd", (data - middle) / sd, (copies - middle) / sd)]
    return [_histogram(name, data, copies)] if data.size >= 20 else []


def _by_row(name: str, data: NDArray[np.float64], copies: NDArray[np.float64]) -> Any:
    rows = np.arange(0, data.size, math.ceil(data.size / MOST_ROWS))
    half = 0.3 if data.size < 50 else 0.5 * (rows[1] - rows[0])
    x = alt.X("left:Q", title="row", scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1, grid=False))
    return _intervals(rows - half, rows + half, data[rows], copies[:, rows], x, name).properties(width=420)


def _histogram(name: str, data: NDArray[np.float64], copies: NDArray[np.float64]) -> Any:
    both = np.concatenate([data, np.quantile(copies[np.isfinite(copies)], [0.01, 0.99])])
    low, high, bins = np.nanmin(both), np.nanmax(both), int(np.clip(math.sqrt(data.size), 8, 40))
    if (data == np.round(data)).all() and (copies == np.round(copies)).all():
        width = math.ceil((high - low + 1) / bins)
        edges = np.arange(math.floor(low) - 0.5, high + width, width)
    else:
        edges = np.histogram_bin_edges([low, high], bins)
    counts = np.array([np.histogram(values, edges)[0] for values in (data, *copies)], float)
    x = alt.X("left:Q", title=name, scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(grid=False))
    return _intervals(edges[:-1], edges[1:], counts[0], counts[1:], x, "count").properties(width=260)


def _intervals(
    left: NDArray[Any], right: NDArray[Any], data: NDArray[Any], copies: NDArray[Any], x: alt.X, title: str
) -> Any:
    quantiles = dict(
        zip(("q5", "q25", "q75", "q95"), np.quantile(copies, [0.05, 0.25, 0.75, 0.95], axis=0), strict=True)
    )
    base = alt.Chart(
        pl.DataFrame({"left": left, "right": right, "middle": (left + right) / 2, "data": data, **quantiles})
    )
    bands = [
        base.mark_rect(color=color).encode(
            x=x, x2="right:Q", y=alt.Y(low, title=title, scale=alt.Scale(zero=False)), y2=high
        )
        for low, high, color in (("q5:Q", "q95:Q", "#c6d7e9"), ("q25:Q", "q75:Q", "#84a7cc"))
    ]
    points = base.mark_circle(color="black", size=30 if len(data) < 50 else 9, opacity=1).encode(
        x="middle:Q", y="data:Q"
    )
    return alt.layer(*bands, points).properties(height=200)
