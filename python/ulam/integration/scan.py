"""The same integral at many values of a parameter."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ulam.errors import InputError, Interrupted
from ulam.integration.api import Options, pose, solve
from ulam.integration.region import Limits, Region
from ulam.integration.result import Integral
from ulam.language.symbolic import real_array
from ulam.options import choose_seed
from ulam.progress import reporting
from ulam.result import Result, Text, text_table, warn_if_unreliable
from ulam.uncertain import with_error

if TYPE_CHECKING:
    import altair as alt
    import polars as pl

_ROWS_SHOWN = 30


@dataclass(kw_only=True, repr=False, eq=False)
class Scan(Result):
    """Integrals with independent errors. Arrays have the scan on their first axis."""

    parameter: str
    at: np.ndarray[Any, Any]
    """The parameter's values."""
    results: list[Integral]

    @property
    def mean(self) -> Any:
        return _stacked([result.mean for result in self.results])

    @property
    def sdev(self) -> Any:
        return _stacked([result.sdev for result in self.results])

    @property
    def value(self) -> Any:
        return _stacked([result.value for result in self.results])

    @property
    def evals(self) -> int:
        return sum(result.evals for result in self.results)

    def to_polars(self) -> pl.DataFrame:
        """A row for each value and output. The parameter's column is `at`."""
        import polars as pl

        schema = {"at": pl.Float64, "output": pl.String, "mean": pl.Float64, "sdev": pl.Float64, "reliable": pl.Boolean}
        return pl.DataFrame(self._rows(), schema, orient="row")

    def summary(self) -> Text:
        return Text(self._text(None))

    def plot(self) -> alt.LayerChart:
        from ulam.integration import plots

        return plots.scan(self.to_polars(), self.parameter)

    def __repr__(self) -> str:
        return self._text(_ROWS_SHOWN)

    def _rows(self) -> list[tuple[float, str, float, float, bool]]:
        pairs = zip(self.at.tolist(), self.results, strict=True)
        return [(at, *output, result.reliable) for at, result in pairs for output in result.outputs()]

    def _text(self, most: int | None) -> str:
        rows = self._rows()
        lines = [[f"{at:.10g}", label, with_error(mean, sdev)] for at, label, mean, sdev, _ in rows[:most]]
        more = [f"... and {len(rows) - len(lines):,} more rows"] * (len(rows) > len(lines))
        how = f"{self.evals:,} evaluations; seed {self.seed}; {self.route()}."
        return "\n".join([text_table([self.parameter, "output", "value"], lines), *more, self.verdict(), how])


def scan(
    integrand: str | Callable[..., Any],
    limits: Limits,
    over: Mapping[str, Any],
    *,
    params: Mapping[str, Any] | None = None,
    histograms: Mapping[str, Any] | None = None,
    compile: bool | None = None,
    **options: Unpack[Options],
) -> Scan:
    """Integrates at each value of one parameter, as in `over={"a": [1, 2, 3]}`, starting each from the last map.

    The options are those of `integrate`, and hold for each integral.
    """
    name, values = _scanned(over, params)
    root, results = choose_seed(options.get("seed")), list[Integral]()
    seeds = np.random.SeedSequence(root).generate_state(len(values), np.uint64).tolist()
    method = options.get("method", "auto")
    try:
        with reporting(options.get("progress", "auto"), "integrals") as report:
            # Within a long integral, the caller still gets the chance to stop.
            options["progress"] = None if report is None else lambda *_: report(len(results), len(values))
            for value, options["seed"] in zip(values, seeds, strict=True):
                problem = pose(integrand, Region(limits, {**(params or {}), name: value}), histograms, compile)
                results.append(solve(problem, **options))
                options["reuse"] = None if method in ("plain", "sobol") else results[-1]
                if report:
                    report(len(results), len(values))
    except KeyboardInterrupt:
        raise Interrupted(_gathered(name, values, results, root, method)) from None
    warn_if_unreliable(result := _gathered(name, values, results, root, method))
    return result


def _scanned(over: object, params: Mapping[str, Any] | None) -> tuple[str, list[Any]]:
    if isinstance(over, Mapping) and len(over) == 1:
        ((name, values),) = over.items()
        if name in (params or ()):
            raise InputError(f"{name!r} is both scanned and in params.")
        if real_array(values).ndim == 1 and len(values):
            return name, np.asarray(values).tolist()
    raise InputError(f'Give one parameter and its values, as in {{"a": [1, 2, 3]}}, not {reprlib.repr(over)}.')


def _gathered(name: str, values: list[Any], results: list[Integral], seed: int, method: str) -> Scan:
    warnings = [
        f"At {name} = {at:.10g}: {line}"
        for at, result in zip(values, results, strict=False)
        for line in result.warnings
    ]
    if len(warnings) > 5:
        warnings[5:] = [f"There are {len(warnings) - 5} more warnings in .results."]
    if len(results) < len(values):
        warnings.append(f"The scan was stopped after {len(results)} of {len(values)} values.")
    return Scan(
        seed=seed,
        method=method,
        reliable=all(result.reliable for result in results),
        warnings=warnings,
        why_not_compiled=next((result.why_not_compiled for result in results if not result.compiled), None),
        parameter=name,
        at=np.array(values[: len(results)], float),
        results=results,
    )


def _stacked(parts: list[Any]) -> Any:
    if parts and isinstance(parts[0], dict):
        return {key: np.array([part[key] for part in parts]) for key in parts[0]}
    return np.array(parts)
