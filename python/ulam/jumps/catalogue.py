"""Finds the components that recur from draw to draw, whatever their labels and however many others there are."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.errors import InputError

if TYPE_CHECKING:
    from ulam.jumps.posterior import JumpPosterior


def catalogue(posterior: "JumpPosterior", least: float) -> pl.DataFrame:
    columns, count = posterior._columns, posterior.draws["k"].size
    if columns.key is None or not count:
        raise InputError("This posterior has no components whose order is free. Use .given(k).summary().")
    entries: dict[str, NDArray[np.float64]] = {}
    for name in (name for name, extra in columns.padded.items() if not extra):
        values = posterior.draws[name].reshape(count, *columns.shapes[name])
        labels = np.ndindex(values.shape[2:])
        entries |= {f"{name}{list(i) if i else ''}": values[(..., *i)] for i in labels}
    key = next(label for label in entries if label.partition("[")[0] == columns.key)
    rows = []
    for draws, places in recurring(entries[key], least):
        row = [len(draws) / count]
        for values in entries.values():
            low, median, high = np.quantile(values[draws, places], [0.1587, 0.5, 0.8413])
            row += [median, (high - low) / 2]
        rows.append(row)
    names = ["probability", *(f"{label}{suffix}" for label in entries for suffix in ("", "_sd"))]
    table = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.Float64), orient="row").sort(key)
    # What is left at the end gathers strays from all over, and so spans several of the tighter clusters' widths.
    centre, width = table[key].to_numpy(), table[f"{key}_sd"].to_numpy()
    spans = (np.abs(centre[:, None] - centre) < 2 * width[:, None]) & (10 * width < width[:, None])
    return table.filter(~spans.any(axis=1) | (table["probability"].to_numpy() > 0.95))


def recurring(positions: NDArray[np.float64], least: float) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """For each cluster that is in at least this share of the draws, the draws that have it and its place in each.

    `positions` has a row for each draw, padded with NaN. The tightest cluster is taken first. It gets from each draw
    the nearest component that is left, within a reach that grows until it finds few more.
    """
    left, fewest = positions.copy(), max(8, int(least * len(positions)))
    while len(ordered := np.sort(left[~np.isnan(left)])) >= fewest:
        widths = ordered[fewest - 1 :] - ordered[: len(ordered) - fewest + 1]
        centre = ordered[widths.argmin() + fewest // 2]
        for _ in range(2):
            distances = np.nan_to_num(np.abs(left - centre), nan=np.inf)
            places, nearest = distances.argmin(axis=1), distances.min(axis=1)
            rows = np.flatnonzero(nearest <= _reach(np.sort(nearest[nearest < np.inf]), fewest))
            centre = np.median(left[rows, places[rows]])
        left[rows, places[rows]] = np.nan
        if len(rows) >= fewest:
            yield rows, places[rows]


def _reach(distances: NDArray[np.float64], fewest: int) -> float:
    """The first distance whose tripling adds under a tenth, tripled. An even background would add twice as many."""
    within = np.searchsorted(distances, 3 * distances, side="right")
    has_ended = within < 1.1 * np.arange(1, len(distances) + 1) + 1
    has_ended[: min(fewest, len(distances)) - 1] = False
    return 3 * float(distances[has_ended.argmax()])
