"""Charts of the mixture, change-point and level-shift models. Their curves are averages over k."""

import math
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from ulam.jumps import plots
from ulam.models.jump_defaults import resolution

if TYPE_CHECKING:
    from ulam.jumps.posterior import JumpPosterior

MOST_POINTS = 3000


def mixture_density(posterior: "JumpPosterior") -> Any:
    """The density over a histogram of the data, with the components of the most probable k dashed."""
    y = posterior.model.y
    margin = 0.08 * np.ptp(y)
    span = (float(y.min() - margin), float(y.max() + margin))
    ks, weights, means, sds = plots.some_draws(posterior, "k", "weight", "mean", "sd", most=400)
    # Quantiles put points inside components that are narrow beside the range.
    grid = np.union1d(np.linspace(*span, 250), np.quantile(y, np.linspace(0, 1, 100)))
    weights, means, sds = (values[:, : ks.max(), None] for values in (weights, means, sds))
    parts = np.nan_to_num(weights * np.exp(-0.5 * ((grid - means) / sds) ** 2) / (sds * math.sqrt(math.tau)))

    width, step = np.ptp(y) / np.clip(3 * math.sqrt(len(y)), 10, 100), resolution(y)
    width = step * math.ceil(width / step) if step else width
    edges = y.min() - step / 2 + width * np.arange(math.ceil((np.ptp(y) + step) / width + 1e-9) + 1)
    x, density = plots.x_axis("x", posterior.model.label, span), alt.Y("y:Q", title="density")
    chart = plots.histogram(edges, np.histogram(y, edges, density=True)[0], x, density)
    chart += plots.band(grid, parts.sum(axis=1), x, density)
    k = posterior.most_probable_k
    if 1 < k <= 12 and (ks == k).any():
        typical = np.median(parts[ks == k, :k], axis=0)
        table = pl.DataFrame({"x": np.tile(grid, k), "y": typical.ravel(), "part": np.arange(k).repeat(len(grid))})
        lines = alt.Chart(table).mark_line(color="black", strokeWidth=0.8, strokeDash=[3, 2], clip=True)
        chart += lines.encode(x=x, y=density, detail="part:N")
    return plots.beside_probabilities(chart.properties(width=plots.WIDTH, height=200), posterior)


def event_rate(posterior: "JumpPosterior") -> Any:
    times, span = posterior.model.times, posterior.model.window
    edges = np.linspace(span[0], span[1], int(np.clip(2 * math.sqrt(len(times)), 10, 130)) + 1)
    y = alt.Y("y:Q", title="events per unit of time")
    data = plots.histogram(edges, np.histogram(times, edges)[0] / np.diff(edges), plots.x_axis("x", None, span), y)
    return plots.steps(posterior, "rate", data, span, posterior.model.label, y)


def series_level(posterior: "JumpPosterior") -> Any:
    model = posterior.model
    step, span = math.ceil(len(model.x) / MOST_POINTS), (float(model.x[0]), float(model.x[-1]))
    y = alt.Y("y:Q", title=model.labels[1], scale=alt.Scale(zero=False))
    points = alt.Chart(pl.DataFrame({"x": model.x[::step], "y": model.y[::step]})).mark_circle(size=12, color="grey")
    return plots.steps(
        posterior, "level", points.encode(x=plots.x_axis("x", None, span), y=y), span, model.labels[0], y
    )
