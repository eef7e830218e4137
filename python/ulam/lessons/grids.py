"""Where grids fail: the curse of dimensionality, and the false peaks of VEGAS's map."""

import math

import altair as alt
import numpy as np
import polars as pl

from ulam.integration.api import integrate
from ulam.lessons.lesson import BLUE, ORANGE, Lesson, by_method, failing_on_purpose, on_log_scale, panel
from ulam.options import choose_seed, whole_number
from ulam.uncertain import with_error

_MOST_POINTS = 10**6


def riemann_sums(dimension: int = 1, *, seed: int | None = None) -> Lesson:
    """The midpoint rule and random points, on the product of (π/2) sin(πx) over the unit cube, which is 1."""
    dimension, seed = whole_number("dimension", dimension, 1, 16), choose_seed(seed)

    def midpoints(cells: int) -> tuple[np.ndarray, np.ndarray]:
        x = (np.arange(cells) + 0.5) / cells
        return x, math.pi / 2 * np.sin(math.pi * x)

    # The integrand is a product, so the sum over the whole grid is a power of the sum along one axis.
    sides = np.unique(np.geomspace(1, int(_MOST_POINTS ** (1 / dimension) + 1e-6), 12).round()).astype(int)
    rows = [("grid", int(side) ** dimension, abs(midpoints(side)[1].mean() ** dimension - 1)) for side in sides]
    grid = rows[-1]
    with failing_on_purpose():
        for points in sorted({100, 1000, 10_000, 100_000, grid[1]}):
            formula, cube = "prod(pi/2 * sin(pi*x))", [(0, 1)] * dimension
            result = integrate(formula, cube, method="plain", evals=points, seed=seed, progress=False)
            rows.append(("random points", points, result.sdev))
    table = pl.DataFrame(rows, schema=["method", "points", "error"], orient="row")
    random = next(error for method, points, error in rows if method != "grid" and points == grid[1])

    side = min(int(sides[-1]), 12)
    x, heights = midpoints(side)
    cells = pl.DataFrame({"left": x - 0.5 / side, "right": x + 0.5 / side, "height": heights})
    title = f"{side} cells along one axis" + f" make {side**dimension:,} in all" * (dimension > 1)
    bars = panel(cells, title).mark_rect(color=ORANGE, opacity=0.5, stroke="white")
    bars = bars.encode(alt.X("left:Q", title="x"), alt.Y("height:Q", title=None), x2="right:Q", y2=alt.datum(0))
    curve = alt.Chart(pl.DataFrame(dict(zip(("left", "height"), midpoints(100), strict=True))))
    errors = panel(table, "The error, as points are added").mark_line(point=True)
    errors = errors.encode(
        alt.X(**on_log_scale("points", "points")),
        alt.Y(**on_log_scale("error", "error")),
        by_method("grid", "random points"),
    )
    winner = "The grid wins" if grid[2] < random else "Random points win"
    return Lesson(
        f"{winner} in {dimension} dimension{'s' * (dimension > 1)}. With {grid[1]:,} points, which is {sides[-1]:,} "
        f"along each axis, the grid is off by {grid[2]:.2g}. As many random points have an error of {random:.2g}.",
        table,
        alt.hconcat(bars + curve.mark_line(color="black").encode(x="left:Q", y="height:Q"), errors),
    )


def false_peaks(dimension: int = 4, *, seed: int | None = None) -> Lesson:
    """VEGAS and VEGAS+ on two normal peaks on the diagonal of the unit cube, whose integral is 1."""
    dimension, seed = whole_number("dimension", dimension, 2, 8), choose_seed(seed)
    formula = "(exp(-200 * sum((x - 1/3)^2)) + exp(-200 * sum((x - 2/3)^2))) * (200/pi)^(len(x)/2) / 2"
    with failing_on_purpose():
        results = {
            name: integrate(formula, [(0, 1)] * dimension, method=name.lower(), evals=1e6, seed=seed, progress=False)
            for name in ("VEGAS", "VEGAS+")
        }
        events = results["VEGAS"].events(1500, weighted=True, progress=False)
    is_high = events.select(results["VEGAS"].variables).to_numpy() > 0.5
    is_true = is_high.all(axis=1) | ~is_high.any(axis=1)
    points = pl.DataFrame({"x": events[:, 0], "y": events[:, 1], "peak": np.where(is_true, "true", "false")})
    colours = alt.Color("peak:N", scale=alt.Scale(domain=["true", "false"], range=[BLUE, "#aaaaaa"]))
    unit = alt.Scale(domain=[0, 1])
    scatter = panel(points.sort("peak"), "Where the trained map puts points", 260).mark_circle(size=10)
    scatter = scatter.encode(
        alt.X("x:Q", title="x[0]", scale=unit), alt.Y("y:Q", title="x[1]", scale=unit), colours.legend(orient="bottom")
    )
    table = pl.DataFrame([{"method": name, "mean": each.mean, "sdev": each.sdev} for name, each in results.items()])
    bars = panel(table, "The error after a million points", 200).mark_bar()
    bars = bars.encode(
        alt.X("method:N", title=None, axis=alt.Axis(labelAngle=0)),
        alt.Y("sdev:Q", title="error", axis=alt.Axis(format="~g")),
        by_method(*results).legend(None),
    )
    plain, plus = (with_error(result.mean, result.sdev) for result in results.values())
    return Lesson(
        f"There are 2 peaks, but the map makes {2**dimension}, and spends {1 - is_true.mean():.0%} of its points on "
        f"false ones. VEGAS gives {plain} and VEGAS+ gives {plus}, where the answer is 1.",
        table,
        alt.hconcat(scatter, bars).resolve_scale(color="independent"),
    )
