"""The mean and covariance of a normal, from data that were cut to a box."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.models import inputs
from ulam.models.normal_problem import NormalProblem, box
from ulam.sampling.columns import Columns
from ulam.sampling.native import NativeModel, Plots, Start
from ulam.sampling.source import Reports
from ulam.sampling.verdict import Findings, Mixing

MAX_COLUMNS = 30
# A mean whose posterior is this share as wide as its prior owes much to that prior.
_LEANING = 0.3


def truncated_normal(
    x: Any, *, lower: Any = None, upper: Any = None, prior: Mapping[str, Any] | None = None
) -> "TruncatedNormal":
    """A normal of which only the points between `lower` and `upper` were seen, and not even the number of the rest.

    Args:
        x: One column, or a table or array with a row for each point.
        lower: One limit for all columns, a list with None where there is none, or a dict by column.
        upper: Likewise.
        prior: Any of "mean" and "mean_sd", of a normal on the mean, and "df" and "scale", of an inverse Wishart on the
            covariance. By default they are the data's mean, ten times their sd, one more than the number of columns,
            and the data's covariance.

    The draws are `mean` and `sd`, and for several columns `cov`.
    """
    return TruncatedNormal(x, lower, upper, prior)


class TruncatedNormal(NativeModel):
    method = "gibbs"
    init_names = ("mean", "sd", "cov")

    def __init__(self, x: Any, lower: Any, upper: Any, prior: object) -> None:
        self.names, values = inputs.table("x", x, least=2)
        if len(self.names) > min(MAX_COLUMNS, len(values) - 1):
            raise InputError(
                f"x has {len(values):,} rows and {len(self.names):,} columns. It needs a row for each point, more rows "
                f"than columns, and at most {MAX_COLUMNS} columns."
            )
        self.lower, self.upper = box(lower, upper, self.names)
        for name, column, low, high in zip(self.names, values.T, self.lower, self.upper, strict=True):
            inputs.require(name, column, column >= low, f"must not be below the lower limit of {low:.15g}")
            inputs.require(name, column, column <= high, f"must not be above the upper limit of {high:.15g}")
        # The tilted sampler rejects least if the tightest limits come first.
        with np.errstate(all="ignore"):
            room = np.minimum(values.mean(0) - self.lower, self.upper - values.mean(0)) / values.std(0)
        self._limited = np.argsort(room, kind="stable")[: (np.isfinite(self.lower) | np.isfinite(self.upper)).sum()]
        self.problem = NormalProblem(self.names, values, prior, self._limited.tolist())
        self.prior, self.observed = self.problem.prior, {"x": values.squeeze()}
        self.columns = Columns(self.problem.shapes(), ("mean", "sd"))

    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain:
        problem = self.problem
        limits = [problem.point(limit)[: len(self._limited)] for limit in (self.lower, self.upper)]
        return _core.truncated_normal_chain(problem.standardised, limits, problem.start(init), warmup, seed, index)

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        widths = mixing.statistics["sd"][self.columns.spans["mean"]]
        if not (leaning := np.flatnonzero(widths > _LEANING * self.prior["mean_sd"])).size:
            return Findings()
        return Findings(notes=[f"The data say little of {self.columns.listed(leaning)}: the result depends on prior=."])

    def plots(self) -> Plots:
        from ulam.models.truncated_normal_plots import fit

        return {"fit": fit}

    def __repr__(self) -> str:
        limits = zip(self.names, self.lower, self.upper, strict=True)
        described = ", ".join(f"{name} in [{low:g}, {high:g}]" for name, low, high in limits)
        return f"<truncated normal of {len(self.problem.values):,} points: {described}>"
