"""Sets the data beside the whole normal from which they were cut."""

import math
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from ulam.models.normal_problem import Floats
from ulam.sampling.plots import BLUE, RED
from ulam.sampling.posterior import Posterior

MOST_COLUMNS = 6
_CURVES = 200
_POINTS = 1500
_ELLIPSES = 30


def fit(posterior: Posterior) -> Any:
    model = posterior.model
    count = len(model.names)
    means = posterior.draws["mean"].reshape(-1, count)
    covs = posterior.draws.get("cov", posterior.draws["sd"] ** 2).reshape(-1, count, count)
    rows = np.linspace(0, len(means) - 1, _CURVES).astype(int)
    if count == 1:
        return _density(model, means[rows, 0], np.sqrt(covs[rows, 0, 0]))
    rows, shown = rows[:: _CURVES // _ELLIPSES], min(count, MOST_COLUMNS)
    side = 320 if count == 2 else 170
    lines = [
        alt.hconcat(
            *(_pair(model, means[rows], covs[rows], [j, i]).properties(width=side, height=side) for j in range(i))
        )
        for i in range(1, shown)
    ]
    subtitle = "Ellipses hold 86% of the whole normal, in draws from the posterior. Dashed: the limits."
    first = f" (the first {shown} columns)" * (count > shown)
    return alt.vconcat(
        *lines, title=alt.Title(f"The data and the normal that they were cut from{first}", subtitle=subtitle)
    )


def _density(model: Any, means: Floats, sds: Floats) -> Any:
    values, (lower,), (upper,) = model.problem.values[:, 0], model.lower, model.upper
    centre, sd, span = np.median(means), np.median(sds), np.ptp(values)
    low = min(values.min() - span / 10, max(centre - 3 * sd, values.min() - 1.5 * span))
    high = max(values.max() + span / 10, min(centre + 3 * sd, values.max() + 1.5 * span))
    grid = np.linspace(low, high, 300)
    # The mass in the box is by quadrature about its highest point, which holds however little is left.
    peaks = np.clip(means, lower, upper)
    reach = 9 * sds / np.maximum(1, np.abs(peaks - means) / sds / 3)
    nodes = np.linspace(np.maximum(peaks - reach, lower), np.minimum(peaks + reach, upper), 400)

    def height(x: Floats) -> Floats:
        return np.exp(np.minimum(0.5 * ((peaks - means) ** 2 - (x - means) ** 2) / sds**2, 100))

    curves = np.quantile(height(grid[:, None]) / np.trapezoid(height(nodes), nodes, axis=0), [0.05, 0.5, 0.95], axis=1)
    ends = [
        limit if abs(limit - end) < span / 10 else end for limit, end in ((lower, values.min()), (upper, values.max()))
    ]
    shares, edges = np.histogram(values, min(40, math.ceil(2 * len(values) ** (1 / 3))), tuple(ends), density=True)
    top = max(1.15 * shares.max(), min(curves[2].max(), 2.5 * shares.max()))
    x = alt.X("x:Q", title=model.names[0], scale=alt.Scale(domain=[low, high], nice=False))
    y = alt.Y("y:Q", title="density", scale=alt.Scale(domain=[0, top], nice=False))
    bars = alt.Chart(pl.DataFrame({"x": edges[:-1], "end": edges[1:], "y": shares}))
    low_curve, median, high_curve = np.minimum(curves, 2 * top)
    fitted = alt.Chart(pl.DataFrame({"x": grid, "y": median, "low": low_curve, "high": high_curve}))
    subtitle = "Red: the whole normal on the data's scale, with a 90% band. Dashed: the limits."
    return alt.layer(
        bars.mark_rect(color=BLUE, opacity=0.6).encode(x=x, x2="end:Q", y=y, y2=alt.datum(0)),
        fitted.mark_area(color=RED, opacity=0.2, clip=True).encode(x=x, y=alt.Y("low:Q", title="density"), y2="high:Q"),
        fitted.mark_line(color=RED, clip=True).encode(x=x, y=y),
        _limits("x", [lower, upper], low, high).encode(x=x),
    ).properties(
        width=520, height=280, title=alt.Title("The data and the normal that they were cut from", subtitle=subtitle)
    )


def _pair(model: Any, means: Floats, covs: Floats, pair: list[int]) -> Any:
    points = model.problem.values[:: math.ceil(len(model.problem.values) / _POINTS), pair]
    angles = np.linspace(0, 2 * np.pi, 61)
    factors = np.linalg.cholesky(covs[:, pair][:, :, pair])
    outlines = means[:, pair, None] + 2 * factors @ np.array([np.cos(angles), np.sin(angles)])
    low = np.minimum(points.min(axis=0), np.quantile(outlines.min(axis=2), 0.15, axis=0))
    high = np.maximum(points.max(axis=0), np.quantile(outlines.max(axis=2), 0.85, axis=0))
    low, high = low - (high - low) / 20, high + (high - low) / 20
    x, y = (
        channel(f"{field}:Q", title=model.names[column], scale=alt.Scale(domain=[low[axis], high[axis]], nice=False))
        for axis, (channel, field, column) in enumerate(zip((alt.X, alt.Y), "xy", pair, strict=True))
    )
    draw, step = np.divmod(np.arange(outlines[:, 0].size), len(angles))
    ellipses = pl.DataFrame({"x": outlines[:, 0].ravel(), "y": outlines[:, 1].ravel(), "draw": draw, "step": step})
    rings = alt.Chart(ellipses).mark_line(color=RED, strokeWidth=0.7, opacity=0.4, clip=True)
    dots = alt.Chart(pl.DataFrame({"x": points[:, 0], "y": points[:, 1]})).mark_circle(color=BLUE, size=10, opacity=0.5)
    limits = np.array([model.lower[pair], model.upper[pair]]).T
    return alt.layer(
        dots.encode(x, y),
        rings.encode(x, y, detail="draw:N", order="step:Q"),
        _limits("x", limits[0], low[0], high[0]).encode(x),
        _limits("y", limits[1], low[1], high[1]).encode(y),
    )


def _limits(field: str, limits: Any, low: float, high: float) -> Any:
    visible = pl.DataFrame({field: [limit for limit in limits if low <= limit <= high]}, schema={field: pl.Float64})
    return alt.Chart(visible).mark_rule(color="black", strokeDash=[4, 3])
