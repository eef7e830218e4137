"""Altair charts of integrals."""

import math

import altair as alt
import numpy as np
import polars as pl

from ulam.integration.report import Array

_STAGES = alt.Scale(domain=["training", "pilot", "estimate"], range=["#b0b0b0", "#e8a33d", "#2a6fb0"])
_MOST_AXES = 12
_MOST_BINS = 256
_NUMBERS = alt.Axis(format="~g")


def convergence(table: pl.DataFrame) -> alt.HConcatChart:
    """Each iteration beside the running answer, and how the error falls."""
    table = table.with_columns(spent=pl.col("evals").cum_sum())
    counted = table.drop_nulls("average")
    # Early iterations are far off, and would hide the ones that count.
    focus = table if counted.is_empty() else counted
    reach = 2.5 * np.max(focus["sdev"].to_numpy(), initial=0)
    values = focus["mean"].to_numpy()
    scale = alt.Scale(zero=False, domain=[values.min() - reach, values.max() + reach]) if reach else alt.Scale()
    iteration = alt.X("iteration:O", axis=alt.Axis(labelAngle=0, labelOverlap=True))
    colour = alt.Color("stage:N", scale=_STAGES, title=None)

    def heights(centre: str, error: str, rows: pl.DataFrame) -> alt.Chart:
        rows = rows.with_columns(low=pl.col(centre) - pl.col(error), high=pl.col(centre) + pl.col(error))
        return _chart(rows).encode(iteration)

    low = alt.Y("low:Q", scale=scale, title="value", axis=alt.Axis(format=".12~g"))
    own, running = heights("mean", "sdev", table), heights("average", "average_sdev", counted)
    iterations = alt.layer(
        running.mark_area(opacity=0.25, clip=True).encode(low, y2="high:Q"),
        own.mark_rule(clip=True).encode(low, colour, y2="high:Q"),
        own.mark_point(filled=True, clip=True, opacity=1).encode(
            colour, y="mean:Q", tooltip=["method:N", "evals:Q", "mean:Q", "sdev:Q"]
        ),
        title="Iterations, and the running answer as a band",
    )
    errors = table.with_columns(error=pl.coalesce("average_sdev", "sdev")).filter(pl.col("error") > 0)
    falling = (
        _chart(errors, title="Error of the answer")
        .mark_line(point=True)
        .encode(
            alt.X("spent:Q", scale=alt.Scale(type="log"), title="evaluations", axis=alt.Axis(format="~s")),
            alt.Y("error:Q", scale=alt.Scale(type="log"), axis=alt.Axis(format="~e")),
            colour,
        )
    )
    return alt.hconcat(iterations.properties(width=380, height=260), falling.properties(width=280, height=260))


def trained_map(variables: list[str], edges: list[Array], limits: list[tuple[float, float] | None]) -> alt.ConcatChart:
    """The density of points along each axis, relative to an even spread."""
    panels = []
    for name, axis, pair in zip(variables[:_MOST_AXES], edges, limits, strict=False):
        steps = np.unique(np.linspace(0, axis.size - 1, min(axis.size, _MOST_BINS + 1)).round().astype(int))
        density = np.diff(steps) / (axis.size - 1) / np.diff(axis[steps])
        is_finite = pair is not None and math.isfinite(pair[1] - pair[0])
        start, end = pair if pair is not None and is_finite else (0.0, 1.0)
        rows = pl.DataFrame({"place": start + (end - start) * axis[steps], "density": np.r_[density, density[-1]]})
        across = alt.X("place:Q", title=name if is_finite else f"{name}, on the unit interval", axis=_NUMBERS)
        height = alt.Y("density:Q", scale=alt.Scale(type="log"), title="density of points", axis=_NUMBERS)
        line = _chart(rows, width=210, height=140).mark_line(interpolate="step-after" if start < end else "step-before")
        panels.append(line.encode(across.scale(zero=False, nice=False), height))
    shown = f" (the first {_MOST_AXES} of {len(variables)} axes)" if len(variables) > _MOST_AXES else ""
    return alt.concat(*panels, columns=3, title=f"The trained map{shown}")


def histogram(table: pl.DataFrame, name: str) -> alt.LayerChart:
    table = table.filter((pl.col("upper") - pl.col("lower")).is_finite()).with_columns(
        centre=(pl.col("lower") + pl.col("upper")) / 2,
        low=pl.col("density") - pl.col("density_sdev"),
        high=pl.col("density") + pl.col("density_sdev"),
    )
    across = alt.X("lower:Q", title=str(name), scale=alt.Scale(zero=False, nice=False), axis=_NUMBERS)
    height = alt.Y("density:Q", title=f"integral per unit of {name}", axis=_NUMBERS)
    bars = (
        _chart(table)
        .mark_rect(opacity=0.6)
        .encode(across, height, x2="upper:Q", y2=alt.datum(0), tooltip=["lower:Q", "upper:Q", "mean:Q", "sdev:Q"])
    )
    return alt.LayerChart(
        layer=[bars, _chart(table).mark_rule().encode(x="centre:Q", y="low:Q", y2="high:Q")], width=480, height=280
    )


def scan(table: pl.DataFrame, parameter: str) -> alt.LayerChart:
    """The first few outputs, with their errors as bands."""
    shown = table["output"].unique(maintain_order=True).head(10)
    table = table.filter(pl.col("output").is_in(shown.to_list()))
    table = table.with_columns(low=pl.col("mean") - pl.col("sdev"), high=pl.col("mean") + pl.col("sdev"))
    colour = alt.Color("output:N", legend=alt.Legend(title=None) if len(shown) > 1 else None)
    base = _chart(table).encode(alt.X("at:Q", title=parameter, scale=alt.Scale(zero=False), axis=_NUMBERS), colour)
    band = base.mark_area(opacity=0.25).encode(
        alt.Y("low:Q", title="value", scale=alt.Scale(zero=False), axis=_NUMBERS), y2="high:Q"
    )
    line = base.mark_line(point=True).encode(y="mean:Q", tooltip=["at:Q", "mean:Q", "sdev:Q", "reliable:N"])
    return alt.LayerChart(layer=[band, line], width=480, height=280)


def _chart(table: pl.DataFrame, **properties: object) -> alt.Chart:
    return alt.Chart(table).properties(**properties)
