"""The result of an integral."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.errors import InputError
from ulam.integration.histograms import Histogram
from ulam.integration.outputs import Layout
from ulam.integration.problem import Problem
from ulam.integration.report import Array, Row
from ulam.options import one_of
from ulam.progress import Progress
from ulam.result import Result, Text, text_table
from ulam.uncertain import gvars, with_error

if TYPE_CHECKING:
    import polars as pl

_OUTPUTS_SHOWN = 20


@dataclass(kw_only=True, repr=False, eq=False)
class Integral(Result):
    """A value with its error, and how it was reached."""

    evals: int
    """All the evaluations of the integrand, training included."""
    variables: list[str]
    map: list[Array]
    """For each variable, the edges of the trained map's bins on the unit interval."""
    _layout: Layout
    _mean: Array
    _sdev: Array
    _correlations: Array | None
    _rows: list[Row]
    _bin_edges: dict[str, Array]
    _fixed_limits: list[tuple[float, float] | None]
    _problem: Problem | None
    _gvars: Any = field(default=None, init=False)

    @property
    def mean(self) -> Any:
        """A float, or an array or dict of them, as the integrand returned. Complex outputs are complex."""
        return self._layout.numbers(self._mean)

    @property
    def sdev(self) -> Any:
        """The standard error, laid out as `mean` is. That of a complex output holds the error of each part."""
        return self._layout.numbers(self._sdev)

    @property
    def value(self) -> Any:
        """A gvar, or an array or dict of correlated ones. A complex output is the pair [real, imaginary]."""
        return self._layout.objects(self._all_gvars())

    @property
    def cov(self) -> Array | None:
        """The covariance of the flattened outputs, or None after `covariance=False`."""
        if self._correlations is None:
            return None
        size = self._layout.size
        return self._correlations[:size, :size] * np.outer(self._sdev[:size], self._sdev[:size])

    @property
    def chi2(self) -> float:
        """Of the counted iterations about their average, for the output that agrees worst."""
        return self._agreement()[0]

    @property
    def dof(self) -> int:
        return self._agreement()[1]

    @property
    def Q(self) -> float:
        """The chance of so large a χ² if the errors are right."""
        return self._agreement()[2]

    @property
    def histograms(self) -> dict[str, Histogram]:
        histograms, start = {}, self._layout.size
        for name, edges in self._bin_edges.items():
            place = slice(start, start + edges.size - 1)
            histograms[name] = Histogram(name, edges, self._mean[place], self._sdev[place], self._all_gvars, place)
            start = place.stop
        return histograms

    def events(
        self,
        count: float,
        *,
        weighted: bool = False,
        evals: float | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress = "auto",
    ) -> pl.DataFrame:
        """Independent points, as a column for each variable and a `weight` whose sum estimates the integral.

        Unweighted events follow |f| and have weights of one size; `evals` caps their cost. Weighted events cost one
        evaluation each. Without a `seed`, that of the integral is used.
        """
        from ulam.integration.events import draw_events

        if self._problem is None:
            raise InputError("A pickled result has no integrand. Integrate again with reuse=, and ask that for events.")
        seed = self.seed if seed is None else seed
        return draw_events(self._problem, self.map, count, weighted, evals, seed, threads, progress)

    def outputs(self) -> list[tuple[str, float, float]]:
        """The name, mean and error of each real output, in the order of `cov`."""
        return list(zip(self._layout.labels(), self._mean.tolist(), self._sdev.tolist(), strict=False))

    def summary(self) -> Text:
        """The result and the iteration table, which shows the first output."""
        lines = []
        for number, row in enumerate(self._rows, 1):
            chi2, dof, q = row.agreement or (0, 0, 0)
            own, average = (
                "" if pair is None else with_error(pair[0][0], pair[1][0]) for pair in (row.own, row.average)
            )
            agreement = [f"{chi2 / dof:.2f}", f"{q:.2f}"] if dof else ["", ""]
            lines.append([str(number), row.stage, row.method, f"{row.evals:,}", own, average, *agreement])
        header = ["itn", "stage", "method", "evals", self._layout.labels()[0], "average", "chi2/dof", "Q"]
        return Text(f"{self!r}\n\n{text_table(header, lines)}")

    def to_polars(self) -> pl.DataFrame:
        """A row for each iteration and output. The last `average` and `average_sdev` are the result."""
        import polars as pl

        labels, rows = self._layout.labels(), self._rows
        missing = (np.full(len(labels), math.nan),) * 2

        def by_row(values: list[Any], dtype: Any) -> pl.Series:
            return pl.Series(values, dtype=dtype).gather(np.repeat(np.arange(len(rows)), len(labels)))

        def by_output(pairs: list[tuple[Array, Array]], part: int) -> pl.Series:
            return pl.Series(np.array([pair[part] for pair in pairs], float).ravel(), nan_to_null=True)

        agreements = [row.agreement if row.agreement and row.agreement[1] else None for row in rows]
        return pl.DataFrame(
            {
                "iteration": by_row(list(range(1, len(rows) + 1)), pl.Int64),
                "stage": by_row([row.stage for row in rows], pl.String),
                "method": by_row([row.method for row in rows], pl.String),
                "evals": by_row([row.evals for row in rows], pl.Int64),
                "output": pl.Series(labels * len(rows), dtype=pl.String),
                "mean": by_output([row.own for row in rows], 0),
                "sdev": by_output([row.own for row in rows], 1),
                "average": by_output([row.average or missing for row in rows], 0),
                "average_sdev": by_output([row.average or missing for row in rows], 1),
                "chi2_per_dof": by_row([agreed and agreed[0] / agreed[1] for agreed in agreements], pl.Float64),
                "Q": by_row([agreed and agreed[2] for agreed in agreements], pl.Float64),
            }
        )

    def plot(self, kind: str = "convergence") -> Any:
        """An Altair chart of the "convergence" of the first output, or of the trained "map"."""
        from ulam.integration import plots

        if one_of("kind", kind, ["convergence", "map"]) == "map":
            return plots.trained_map(self.variables, self.map, self._fixed_limits)
        table = self.to_polars()
        return plots.convergence(table.filter(table["output"] == self._layout.labels()[0]))

    def __repr__(self) -> str:
        lines = [f"{label} = {with_error(mean, sdev)}" for label, mean, sdev in self.outputs()[:_OUTPUTS_SHOWN]]
        if self._layout.size > _OUTPUTS_SHOWN:
            lines.append(f"... and {self._layout.size - _OUTPUTS_SHOWN:,} more outputs")
        agreement = f", chi2/dof = {self.chi2 / self.dof:.2f}, Q = {self.Q:.2f}" if self.dof else ""
        how = f"{self.evals:,} evaluations by {self.method}{agreement}; seed {self.seed}; {self.route()}."
        return "\n".join([*lines, self.verdict(), how])

    def __getstate__(self) -> dict[str, Any]:
        # Pickled gvars lose their correlations, and an integrand may not be picklable at all.
        return vars(self) | {"_gvars": None, "_problem": None}

    def _agreement(self) -> tuple[float, int, float]:
        return (self._rows and self._rows[-1].agreement) or (0.0, 0, 1.0)

    def _all_gvars(self) -> Any:
        if self._gvars is None:
            self._gvars = gvars(self._mean, self._sdev, self._correlations)
        return self._gvars
