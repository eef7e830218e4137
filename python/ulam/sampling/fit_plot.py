"""Draws what a model expects over the data, with its band, and the residuals below."""

import math
from typing import TYPE_CHECKING, Any

import altair as alt
import numpy as np
import polars as pl

from ulam.errors import InputError
from ulam.language.source import normalised
from ulam.language.symbolic import Expr
from ulam.modeling import arrays, builder, predictive
from ulam.modeling.arrays import Floats
from ulam.modeling.data import Column, Data
from ulam.modeling.distributions.continuous import LocationScale
from ulam.modeling.model import Model, positions_of
from ulam.modeling.structure import Statement
from ulam.options import one_of

if TYPE_CHECKING:
    from ulam.sampling.posterior import Posterior

REPLICAS = 1000
MOST_NUMBERS = 4_000_000
MOST_POINTS = 1500
GRID_POINTS = 200
_BLUE, _WIDTH = "#2a6fb0", 600
_NUMBERS = "format(datum.value, '.8~g')"


def fit(posterior: "Posterior", names: tuple[str, ...]) -> alt.TopLevelMixin:
    """Against the column that `names` gives, or else against the fitted value."""
    model = posterior.model
    statement = _only_observation(model)
    assert statement.value is not None and statement.value.values is not None
    y = statement.value.values
    chains, draws, _ = posterior._values.shape
    stride = math.ceil(chains * draws / np.clip(MOST_NUMBERS // y.size, 20, REPLICAS))
    some = {name: posterior.draws[name][:, ::stride] for name in model.parameters}
    values = predictive.flat_draws(some, model.structure)[0]
    positions = positions_of(model.structure, values, strict=False)
    rng = predictive.generator(posterior.seed, 0)
    centres = _centres(statement, positions, rng)

    rows = np.sort(rng.choice(y.size, min(y.size, MOST_POINTS), replace=False))
    points = _band(centres[:, rows]) | {"y": y[rows], "error": _known_errors(statement)[rows]}
    is_exact = _centre(statement) is not None
    remark = "The fit, with its 90% band" if is_exact else "The median of new data, with their 90% range"
    curve, levels = None, None
    if names:
        columns = {name: column for name, column in model._data.used.items() if column.values.shape == y.shape}
        title = one_of("The column", normalised(str(names[0])), columns)
        points["x"], levels = columns[title].values[rows], columns[title].levels
        if levels is None and is_exact and (curve := _curve(model, title, rows, values, centres, rng)):
            remark += "; pale, where 90% of new data should fall" * ("new_low" in curve)
    else:
        title, points["x"] = f"fitted {statement.name}", points["fit"]
        curve = {name: points[name][np.argsort(points["x"])] for name in ("x", "low", "fit", "high")}
    remark += f" ({rows.size:,} of the {y.size:,} points)" * (rows.size < y.size)
    remarks = [remark] + ["NOT RELIABLE: see .warnings"] * (not posterior.reliable)
    chart = _chart(points, curve, levels, title, statement.name)
    titled: alt.TopLevelMixin = chart.properties(title=alt.Title(remarks, fontSize=11, fontWeight="normal"))
    return titled


def _only_observation(model: object) -> Statement:
    observed = predictive.observations(model.structure) if isinstance(model, Model) else {}
    for statements in observed.values():
        statement = statements[0]
        is_whole = len(statements) == 1 and statement.places is None
        is_column = statement.value is not None and statement.value.ndim == 1
        if is_whole and is_column and statement.distribution and not statement.distribution.rank:
            return statement
    raise InputError('A plot of the fit needs a model text that observes a whole column. Try "predictive".')


def _centre(statement: Statement) -> Expr | None:
    distribution = statement.distribution
    assert distribution is not None
    if isinstance(distribution, LocationScale):
        return distribution.arguments[-2]
    return distribution.arguments[0] if distribution.names[:1] in (("poisson",), ("bernoulli",)) else None


def _centres(statement: Statement, positions: Floats, rng: Any) -> Floats:
    """By draw and row. Where the distribution has no plain centre, they are new data."""
    assert statement.value is not None
    if (centre := _centre(statement)) is None:
        return _new_data(statement, positions, rng)
    (values,) = arrays.evaluate([centre], positions)
    return np.broadcast_to(values.reshape(len(values), -1), (len(positions), statement.value.size))


def _new_data(statement: Statement, positions: Floats, rng: Any) -> Floats:
    assert statement.distribution is not None and statement.value is not None
    return predictive.draw(statement.distribution, statement.value.shape, positions, rng)


def _known_errors(statement: Statement) -> Floats:
    assert statement.value is not None
    scale = statement.distribution.arguments[-1].values if isinstance(statement.distribution, LocationScale) else None
    return np.broadcast_to(np.nan if scale is None else scale, statement.value.shape)


def _band(values: Floats, prefix: str = "") -> dict[str, Floats]:
    names = (prefix + name for name in ("low", "fit", "high"))
    return dict(zip(names, np.quantile(values, [0.05, 0.5, 0.95], axis=0), strict=True))


def _curve(
    model: Model, name: str, rows: Any, values: dict[str, Floats], centres: Floats, rng: Any
) -> dict[str, Floats] | None:
    """The fit on a fine grid, or None unless it is a function of that column alone.

    Other columns are held at one value, and some of the data's own points join the grid. If the fit at those is as
    before, then neither the other columns nor the likes of mean(x) matter.
    """
    used = model._data.used
    x = used[name].values
    checked = rows[:: math.ceil(rows.size / 100)]
    grid = np.concatenate([x[checked], np.linspace(x.min(), x.max(), GRID_POINTS)])
    observation = _only_observation(model)
    observed = observation.line.left.names()
    # The observations keep their spread, on which a prior may rest.
    columns = used | {
        key: Column(np.resize(column.values[: None if key in observed else 1], grid.size), column.levels)
        for key, column in used.items()
        if column.values.shape == x.shape
    }
    try:
        structure = builder.build(model.text or "", Data(columns | {name: Column(grid)}))
        statement = predictive.observations(structure)[observation.name][0]
        if structure.dimension != model.structure.dimension:
            return None
        positions = positions_of(structure, values, strict=False)
    except InputError:
        return None
    on_grid, order = _centres(statement, positions, rng), np.argsort(grid)
    if not np.allclose(on_grid[:, : checked.size], centres[:, checked], rtol=1e-9, atol=0):
        return None
    curve = {"x": grid[order]} | _band(on_grid[:, order])
    if isinstance(statement.distribution, LocationScale):
        scale = statement.distribution.arguments[-1]
        if scale.values is None and scale.size == 1:
            # The same noise serves every point, so that the band's edge is smooth.
            noise = _new_data(statement, positions, rng)[:, :1] - on_grid[:, :1]
            curve |= _band(np.concatenate([on_grid + noise, on_grid - noise])[:, order], "new_")
    return curve


def _chart(
    points: dict[str, Floats], curve: dict[str, Floats] | None, levels: list[Any] | None, title: str, name: str
) -> Any:
    table = pl.DataFrame(points, nan_to_null=True).with_columns(residual=pl.col("y") - pl.col("fit"))
    x = alt.X("x:Q", title=title, scale=alt.Scale(zero=False, padding=12, nice=False)).axis(labelExpr=_NUMBERS)
    if levels is not None:
        table = table.with_columns(x=pl.Series([str(levels[int(code)]) for code in points["x"]]))
        x = alt.X("x:N", title=title, axis=alt.Axis(labelAngle=0 if len(levels) < 9 else -45, labelOverlap=True))

    def height(field: str, title: str = name) -> alt.Y:
        return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(labelExpr=_NUMBERS))

    def marks(field: str, title: str) -> list[Any]:
        base = alt.Chart(table.select("x", field, "error")).encode(x)
        dots = base.mark_circle(color="black", size=28 if table.height < 200 else 8, opacity=0.8)
        ends = base.transform_calculate(below=f"datum.{field} - datum.error", above=f"datum.{field} + datum.error")
        bars = ends.mark_rule(color="black", opacity=0.6).encode(height("below", title), y2="above:Q")
        return [bars] * (not table["error"].has_nulls()) + [dots.encode(height(field, title))]

    if curve is None:
        base = alt.Chart(table.select("x", "low", "fit", "high").unique(maintain_order=True)).encode(x)
        width = 2 if levels is None else min(24, _WIDTH / len(levels) / 2)
        layers = [
            base.mark_rule(color=_BLUE, opacity=0.35, strokeWidth=width).encode(height("low"), y2="high:Q"),
            base.mark_tick(color=_BLUE, orient="horizontal", size=width + 6, thickness=2).encode(height("fit")),
        ]
    else:
        base = alt.Chart(pl.DataFrame(curve, nan_to_null=True)).encode(x)
        layers = [
            base.mark_area(color=_BLUE, opacity=opacity).encode(height(f"{prefix}low"), y2=f"{prefix}high:Q")
            for prefix, opacity in (("new_", 0.12), ("", 0.35))
            if f"{prefix}low" in curve
        ] + [base.mark_line(color=_BLUE, strokeWidth=1.5).encode(height("fit"))]
    zero = alt.Chart(pl.DataFrame({"zero": [0]})).mark_rule(color=_BLUE).encode(height("zero", "residual"))
    return alt.vconcat(
        alt.layer(*layers, *marks("y", name)).properties(width=_WIDTH, height=260),
        alt.layer(zero, *marks("residual", "residual")).properties(width=_WIDTH, height=80),
    ).resolve_scale(x="shared")
