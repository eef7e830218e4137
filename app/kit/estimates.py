"""A result's quantities as a table, and tables as people read them."""

import math
from typing import Any

import polars as pl

import ulam
from kit.runs import Run, draws_made

_ERROR_SUFFIXES = ("_err", "_error", "_mcse", "_sd")


def of(run: Run, result: Any) -> pl.DataFrame:
    """A row for each `quantity`, with its `value` and `error`."""
    table: pl.DataFrame = run.kept(("estimates", id(result)), lambda: _estimates(result, run.job.labels))
    return table


def _estimates(result: Any, labels: dict[str, str]) -> pl.DataFrame:
    if isinstance(result, ulam.Posterior):
        summary = result.summary()
        # Elements that have no plain name, such as the offsets of groups, go last.
        is_detail = pl.col("parameter").str.ends_with("]") & ~pl.col("parameter").is_in(list(labels))
        return summary.sort(is_detail, maintain_order=True).select(
            pl.col("parameter").replace(labels).alias("quantity"),
            pl.col("mean").alias("value"),
            pl.col("sd").alias("error"),
            pl.col("q5").alias("5%"),
            pl.col("q95").alias("95%"),
            pl.col("ess_bulk").round().cast(pl.Int64, strict=False).alias("effective draws"),
        )
    iterations: pl.DataFrame = result.to_polars()
    if iterations.is_empty():
        value = math.nan if result.warnings else 0.0
        return pl.DataFrame({"quantity": ["integral"], "value": [value], "error": [value]})
    return iterations.filter(pl.col("iteration") == pl.col("iteration").max()).select(
        quantity="output",
        value=pl.coalesce("average", "mean", math.nan),
        error=pl.coalesce("average_sdev", "sdev", math.nan),
    )


def size_of(result: Any) -> str:
    if isinstance(result, ulam.Integral):
        return f"{result.evals:,} points"
    return f"{draws_made(result):,} draws a chain"


def readable(table: pl.DataFrame) -> pl.DataFrame:
    """With only the digits that the error warrants."""
    errors = table["error"].to_list()
    texts = {"value": list(map(ulam.notation.with_error, table["value"], errors))}
    texts |= {name: list(map(_rounded, table[name], errors)) for name in ("5%", "95%") if name in table.columns}
    return table.with_columns(pl.Series(name, text, pl.String) for name, text in texts.items()).drop("error")


def with_errors_joined(table: pl.DataFrame) -> pl.DataFrame:
    """Each column of numbers as text, together with the column of its errors if one follows it."""
    columns = []
    for place, name in enumerate(table.columns):
        if place and _is_error(name):
            continue
        column = table[name]
        if column.dtype.is_float():
            errors = table[:, place + 1] if place + 1 < table.width and _is_error(table.columns[place + 1]) else None
            texts = (f"{x:.6g}" for x in column) if errors is None else map(ulam.notation.with_error, column, errors)
            column = pl.Series(name, list(texts), pl.String)
        columns.append(column.alias(name.replace("_", " ")))
    return pl.DataFrame(columns)


def _is_error(name: str) -> bool:
    return f"_{name}".endswith(_ERROR_SUFFIXES)


def _rounded(value: float, error: float) -> str:
    if not (value and 0 < error < math.inf and math.isfinite(value)):
        return f"{value:.6g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 1), 17)}g}".rstrip(".")
