"""Shows the imputed cells among the observed ones."""

import math
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from ulam.models.missing_normal_model import ImputedPosterior
from ulam.sampling.plots import BLUE, RED

MOST_PANELS = 9
_POINTS = 800
_CELLS = 200


def imputed(posterior: ImputedPosterior) -> Any:
    """For each column with gaps, its values against the column that best predicts them."""
    model, cells = posterior.model, posterior.cells()
    if not (gapped := np.flatnonzero(model.gaps.any(axis=0))).size:
        return posterior.plot("overview")
    values = model.problem.values.copy()
    values[model.gaps] = cells["mean"].to_numpy()
    cov = posterior.draws["cov"].mean(axis=(0, 1)) if len(model.names) > 1 else np.ones((1, 1))
    closeness = np.abs(cov / np.sqrt(np.diag(cov))) - np.diag(np.full(len(cov), np.inf))

    def panel(column: int) -> Any:
        name, other = model.names[column], int(closeness[column].argmax())
        along, title = (np.arange(len(values)), "row") if other == column else (values[:, other], model.names[other])
        seen = np.flatnonzero(~model.gaps[:, [column, other]].any(axis=1))
        seen = seen[:: math.ceil(len(seen) / _POINTS) or 1]
        own = cells.filter(pl.col("column") == name)
        caption = f"{name}: {len(own):,} of {len(values):,} missing"
        own = own.gather_every(math.ceil(len(own) / _CELLS))
        x = alt.X("x:Q", title=title, scale=alt.Scale(zero=False))
        y = alt.Y("mean:Q", title=name, scale=alt.Scale(zero=False))
        observed = alt.Chart(pl.DataFrame({"x": along[seen], "mean": values[seen, column]}))
        filled = alt.Chart(own.with_columns(x=along[own["row"].to_numpy()]))
        return alt.layer(
            observed.mark_circle(color=BLUE, size=14, opacity=0.5).encode(x=x, y=y),
            filled.mark_rule(color=RED, opacity=0.3).encode(x=x, y=alt.Y("q5:Q", title=name), y2="q95:Q"),
            filled.mark_circle(color=RED, size=18, opacity=1).encode(x=x, y=y, tooltip=["row:Q", "mean:Q", "sd:Q"]),
        ).properties(width=260, height=220, title=alt.Title(caption, fontSize=11))

    first = f" The first {MOST_PANELS} of {len(gapped)} columns with gaps." * (len(gapped) > MOST_PANELS)
    title = alt.Title("Observed and imputed values", subtitle=f"Red: imputed, with 90% intervals.{first}")
    return alt.concat(*map(panel, gapped[:MOST_PANELS].tolist()), columns=3, title=title)
