"""Charts of the planets in radial velocities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.plots import WIDTH, band, beside_probabilities, some_draws, x_axis
from ulam.models.radial_velocity_posterior import ELEMENTS, Signal
from ulam.models.radial_velocity_priors import Floats
from ulam.sampling.plots import BLUE
from ulam.uncertain import with_error

if TYPE_CHECKING:
    from ulam.models.radial_velocity_model import RadialVelocity
    from ulam.models.radial_velocity_posterior import PlanetPosterior

CURVES = 100
MOST_POINTS = 1500
TIME_GRID = 1500
PERIOD_BINS = 150
# A planet at least this probable gets a folded curve.
FOLDED = 0.5
# Red is kept for the fit.
COLOURS = ["#4c78a8", "#f58518", "#54a24b", "#b279a2", "#72b7b2", "#9d755d", "#eeca3b", "#79706e"]


@dataclass
class Parts:
    """The data as some draws explain them."""

    draws: list[dict[str, Any]]
    velocities: Floats
    """Less the offsets."""
    residuals: Floats
    errors: Floats
    """With the jitter."""


def fit(posterior: "PlanetPosterior") -> Any:
    """The velocities over time, where the planets lie in period, and the orbit of each that is probable."""
    model, parts = posterior.model, _parts(posterior)
    margin = 0.01 * np.ptp(model.time)
    span = (float(model.time.min() - margin), float(model.time.max() + margin))
    y = alt.Y("y:Q", title="velocity less offset")
    velocities = _points(model, model.time, parts.velocities, parts.errors, x_axis("x", None, span), y)
    shortest = min((signal.estimate("period")[0] for signal in posterior.signals(FOLDED)), default=np.inf)
    # A curve of more cycles than the grid can follow would show false beats.
    if shortest > 8 * np.ptp(span) / TIME_GRID:
        grid = np.linspace(*span, TIME_GRID)
        both = np.append(model.time, grid)
        curves = [model.planet_curves(draw, both).sum(axis=0) + model.trend_curve(draw, both) for draw in parts.draws]
        velocities = band(grid, _levelled(curves, len(model.time))[1], x_axis("x", None, span), y) + velocities
    title = "less stellar noise too" if model.priors.stellar_noise else "residual"
    residuals = _points(
        model, model.time, parts.residuals, parts.errors, x_axis("x", "time", span), y.title(title).axis(tickCount=5)
    )
    panels = [
        velocities.properties(width=WIDTH + 250, height=170),
        residuals.properties(width=WIDTH + 250, height=80),
        periods(posterior),
    ]
    return alt.vconcat(*panels, *([orbits(posterior)] if posterior.signals(FOLDED) else []))


def periods(posterior: "PlanetPosterior") -> Any:
    """The probability of a planet in each narrow band of periods, with a dot for the whole of each peak."""
    signals, limits = posterior.signals(0.1), posterior.model.priors.period
    edges, drawn = np.geomspace(limits[0], limits[1], PERIOD_BINS + 1), posterior.draws["period"].copy()
    # A peak that straddles two bins would look half as probable as it is.
    for signal in signals:
        period, error = signal.estimate("period")
        if error < period * (edges[1] / edges[0] - 1):
            drawn[signal.places[..., None] == np.arange(drawn.shape[-1])] = period
    bins = np.searchsorted(edges, drawn.reshape(-1, drawn.shape[-1])) - 1
    shares = [(bins == index).any(axis=1).mean() for index in range(PERIOD_BINS)]
    decades = 10.0 ** np.arange(np.ceil(np.log10(limits[0])), np.log10(limits[1]))
    axis = alt.Axis(format="~g", labelOverlap=True, values=decades.tolist() if len(decades) > 2 else alt.Undefined)
    x = alt.X("x:Q", title="period", scale=alt.Scale(type="log", domain=limits, nice=False), axis=axis)
    y = alt.Y("y:Q", title="probability of a planet", scale=alt.Scale(domain=(0, 1)))
    bars = alt.Chart(pl.DataFrame({"x": edges[:-1], "end": edges[1:], "y": shares})).mark_rect(color=BLUE)
    marks = [(signal.estimate("period")[0], signal.probability) for signal in signals]
    labels = alt.Chart(pl.DataFrame(marks, schema={"x": pl.Float64, "y": pl.Float64}, orient="row"))
    totals = labels.encode(x=x, y=y)
    names = totals.mark_text(dy=-9, fontSize=10).encode(text=alt.Text("x:Q", format=".4~g"))
    stems = totals.mark_rule(color=BLUE, strokeDash=[2, 2]) + totals.mark_circle(color=BLUE, opacity=1)
    chart = bars.encode(x=x, x2="end:Q", y=y, y2=alt.datum(0)) + stems + names
    return beside_probabilities(chart.properties(width=WIDTH, height=200), posterior)


def orbits(posterior: "PlanetPosterior") -> Any:
    """The velocities folded on each probable planet's period, with all else taken out."""
    if not (signals := posterior.signals(FOLDED)):
        raise InputError(f'No planet has a probability of {FOLDED} or more. See .plot("periods").')
    signals.sort(key=lambda signal: signal.estimate("period"))
    return alt.concat(*(_orbit(posterior, signal) for signal in signals), columns=2)


def _orbit(posterior: "PlanetPosterior", signal: Signal) -> Any:
    model, rows = posterior.model, np.argwhere(signal.places >= 0)
    chosen = np.linspace(0, len(rows) - 1, min(CURVES, len(rows))).astype(int)
    parts = _explain(model, [{name: at[*row] for name, at in posterior.draws.items()} for row in rows[chosen]])
    planets = np.column_stack([signal.elements[name][chosen] for name in ELEMENTS]).tolist()
    (period, _), (zero, _) = signal.estimate("period"), signal.estimate("conjunction_time")
    grid = np.linspace(-0.5, 0.5, 301)
    both = np.append(model.time, zero + period * grid)
    own, curves = _levelled([_core.RadialVelocity.keplerian(both, planet) for planet in planets], len(model.time))
    x, y = x_axis("x", "phase from conjunction", (-0.5, 0.5)), alt.Y("y:Q", title="velocity")
    points = _points(model, ((model.time - zero) / period + 0.5) % 1 - 0.5, parts.residuals + own, parts.errors, x, y)
    title = ",  ".join(
        f"{symbol} = {with_error(*signal.estimate(name))}" for symbol, name in zip("PKe", ELEMENTS, strict=False)
    )
    return (points + band(grid, curves, x, y)).properties(
        width=355, height=160, title=alt.Title(title, fontSize=11, fontWeight="normal")
    )


def _levelled(curves: list[Floats], rows: int) -> tuple[Floats, Floats]:
    """The mean curve at the data, and each curve after them without the shift that its offsets take up."""
    at_data, after = np.hsplit(np.array(curves), [rows])
    return at_data.mean(axis=0), after - at_data.mean(axis=1, keepdims=True) + at_data.mean()


def _parts(posterior: "PlanetPosterior") -> Parts:
    columns = some_draws(posterior, *posterior.draws, most=CURVES)
    return _explain(
        posterior.model, [dict(zip(posterior.draws, row, strict=True)) for row in zip(*columns, strict=True)]
    )


def _explain(model: "RadialVelocity", draws: list[dict[str, Any]]) -> Parts:
    def residuals(draw: dict[str, Any]) -> Floats:
        planets, trend = model.planet_curves(draw, model.time).sum(axis=0), model.trend_curve(draw, model.time)
        left = model.rv - draw["offset"][model.instrument] - planets - trend
        return np.asarray(left - model.stellar_curve(draw, left))

    offset, jitter = (
        np.mean([draw[name] for draw in draws], axis=0)[model.instrument] for name in ("offset", "jitter")
    )
    return Parts(draws, model.rv - offset, np.mean(list(map(residuals, draws)), axis=0), np.hypot(model.rv_err, jitter))


def _points(model: "RadialVelocity", at: Floats, values: Floats, errors: Floats, x: alt.X, y: alt.Y) -> Any:
    names = np.array([str(name) for name in model.instruments] or [""])[model.instrument]
    frame = pl.DataFrame({"x": at, "y": values, "low": values - errors, "high": values + errors, "instrument": names})
    legend = alt.Legend() if model.instruments else None
    base = alt.Chart(frame.gather_every(-(-len(frame) // MOST_POINTS))).encode(
        x=x, color=alt.Color("instrument:N", scale=alt.Scale(range=COLOURS), legend=legend)
    )
    bars = base.mark_rule(opacity=0.3).encode(y="low:Q", y2="high:Q")
    return base.mark_circle(size=14, opacity=0.85).encode(y=y) + bars
