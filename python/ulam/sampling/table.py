"""Lays out draws and their statistics as tables, without loading a table library."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulam.errors import InputError
from ulam.sampling.columns import Columns
from ulam.sampling.source import Reports

HEADINGS = ("mean", "sd", "q5", "median", "q95", "mcse", "ess_bulk", "ess_tail", "r_hat")
MOST_ROWS = 40


def as_text(labels: Sequence[str], statistics: Mapping[str, Any], most_rows: int = MOST_ROWS) -> str:
    """The summary, with each row rounded to its own uncertainty."""
    rows = [["", *HEADINGS]]
    rows += (
        [labels[row], *_cells({name: float(statistics[name][row]) for name in HEADINGS})]
        for row in _shown(labels, most_rows)
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    if hidden := len(labels) + 1 - len(rows):
        lines.append(f"({hidden:,} more rows: .summary(name).show_all() prints them)")
    return "\n".join(lines)


def _shown(labels: Sequence[str], most_rows: int) -> list[int]:
    """All rows if they fit, and otherwise the first few of each name."""
    by_name: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        by_name.setdefault(label.partition("[")[0], []).append(row)
    arrays = sum(len(rows) > 1 for rows in by_name.values())
    each = len(labels) if len(labels) <= most_rows else max(2, (most_rows - len(by_name) + arrays) // max(1, arrays))
    return sorted(row for rows in by_name.values() for row in rows[:each])[:most_rows]


def _cells(row: Mapping[str, float]) -> list[str]:
    # In a heavy tail the sd says little of where the bulk lies.
    body = (row["q95"] - row["q5"]) / 3
    width = min((value for value in (row["sd"], 2 * body) if 0 < value < math.inf), default=math.nan)
    # Two digits of the width, or more if the Monte Carlo error leaves more of them certain.
    resolution = min(width / 10, row["mcse"] if row["mcse"] > 0 else math.inf)
    places = [_rounded(row[name], resolution, row["median"]) for name in HEADINGS[:5]]
    places[1] = _rounded(row["sd"], resolution, row["sd"])
    counts = [f"{row[name]:,.0f}" for name in ("ess_bulk", "ess_tail")]
    return [
        "-" if cell == "nan" else cell
        for cell in [*places, f"{row['mcse']:#.2g}".rstrip("."), *counts, f"{row['r_hat']:.3f}"]
    ]


def _rounded(value: float, resolution: float, typical: float) -> str:
    """`value` down to the leading digit of `resolution`."""
    if not (math.isfinite(value) and 0 < resolution < math.inf):
        return f"{value:.12g}"
    last = math.floor(math.log10(resolution))
    first = max(last, math.floor(math.log10(abs(value))) if value else last)
    if last <= 2 and first < 12 and (last >= -6 or abs(typical) >= 0.01):
        return f"{round(value, -last):z.{min(17, max(0, -last))}f}"
    return f"{value:z.{min(16, first - last)}e}"


def gather(draws: Mapping[str, ArrayLike], derived: Collection[str]) -> tuple[Columns, NDArray[np.float64]]:
    """Puts arrays (chain, draw, ...) side by side."""
    if not isinstance(draws, Mapping) or not draws:
        raise InputError("draws must be a dict of arrays, each with the axes (chain, draw, ...).")
    arrays = {str(name): np.asarray(values) for name, values in draws.items()}
    lead = next(iter(arrays.values())).shape[:2]
    for name, array in arrays.items():
        if array.ndim < 2 or array.shape[:2] != lead or array.dtype.kind not in "biuf" or not array.size:
            raise InputError(
                f"The draws of {name} are {array.dtype} with the shape {array.shape}. All must be numbers with the "
                "same first two axes, (chain, draw)."
            )
    shapes = {name: array.shape[2:] for name, array in arrays.items()}
    discrete = [name for name, array in arrays.items() if array.dtype.kind != "f"]
    columns = Columns(shapes, [name for name in arrays if name not in derived], discrete)
    return columns, np.concatenate([array.reshape(*lead, -1) for array in arrays.values()], axis=2, dtype=float)


def by_statistic(reports: Reports) -> dict[str, Any]:
    """An array over the chains for each single number that they all report, and a list for each list."""
    found: dict[str, Any] = {}
    for name in sorted(set.intersection(*map(set, reports)) if reports else ()):
        values = [np.array(report[name]) for report in reports]
        is_list = name in ("position", "warmup_log_densities", "first_nan", "betas", "swap_rates")
        is_list |= any(len(value) != 1 for value in values)
        found[name] = values if is_list else np.concatenate(values)
    return found
