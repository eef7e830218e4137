"""Finds the components that recur from draw to draw, whatever their labels and however many others there are."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ulam.errors import InputError

if TYPE_CHECKING:
    from ulam.jumps.posterior import JumpPosterior

MOST_DRAWS = 4000
UNTANGLINGS = 5


def catalogue(posterior: "JumpPosterior", least: float) -> pl.DataFrame:
    columns, count = posterior._columns, posterior.draws["k"].size
    if columns.key is None or not count:
        raise InputError("This posterior has no components whose order is free. Use .given(k).summary().")
    entries: dict[str, NDArray[np.float64]] = {}
    for name in (name for name, extra in columns.padded.items() if not extra):
        values = posterior.draws[name].reshape(count, *columns.shapes[name])[:: -(-count // MOST_DRAWS)]
        entries |= {f"{name}{list(i) if i else ''}": values[(..., *i)] for i in np.ndindex(values.shape[2:])}
    key = next(label for label in entries if label.partition("[")[0] == columns.key)
    every, clusters = np.stack(list(entries.values()), axis=-1), []
    for draws, places in recurring(entries[key], least):
        clusters.append(np.full((len(every), len(entries)), np.nan))
        clusters[-1][draws] = every[draws, places]
    _untangle(clusters, list(entries).index(key))
    rows = [
        [np.mean(~np.isnan(cluster).all(axis=1)), *np.ravel(_centre_and_width(cluster), order="F")]
        for cluster in clusters
    ]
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


def _centre_and_width(cluster: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    low, median, high = np.quantile(cluster[~np.isnan(cluster).all(axis=1)], [0.1587, 0.5, 0.8413], axis=0)
    return median, (high - low) / 2


def _untangle(clusters: list[NDArray[np.float64]], key: int) -> None:
    """Where two clusters overlap on the key, as sources in one column of an image do, the other axes sort them out."""
    for _ in range(UNTANGLINGS):
        shapes = [_centre_and_width(cluster) for cluster in clusters]
        for (first, (a, a_width)), (second, (b, b_width)) in itertools.combinations(
            zip(clusters, shapes, strict=True), 2
        ):
            if abs(a[key] - b[key]) < 4 * (a_width[key] + b_width[key]):
                kept = _misfit(first, a, a_width) + _misfit(second, b, b_width)
                rows = _misfit(second, a, a_width) + _misfit(first, b, b_width) < kept
                first[rows], second[rows] = second[rows], first[rows]


def _misfit(
    cluster: NDArray[np.float64], centre: NDArray[np.float64], width: NDArray[np.float64]
) -> NDArray[np.float64]:
    """NaN in the draws that lack the cluster."""
    varies = width > 0
    return np.asarray(np.log1p(((cluster - centre)[:, varies] / (2 * width[varies])) ** 2).sum(axis=1))
