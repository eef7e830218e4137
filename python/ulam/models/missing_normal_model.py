"""A multivariate normal from a table with missing cells, and completed copies of that table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.models import inputs
from ulam.models.normal_problem import Floats, NormalProblem
from ulam.options import choose_seed, whole_number
from ulam.sampling.columns import Columns
from ulam.sampling.native import NativeModel, Plots, Start
from ulam.sampling.posterior import Posterior
from ulam.sampling.source import Reports
from ulam.sampling.verdict import Findings, Mixing

if TYPE_CHECKING:
    import polars

# At the default length of a run, this many take 320 MB.
MOST_RECORDED_CELLS = 10_000
_LEAST_VALUES = 3
_WARMUP = 400


def missing_normal(table: Any, *, prior: Mapping[str, Any] | None = None) -> "MissingNormal":
    """Rows from one multivariate normal, with cells that are missing at random.

    Args:
        table: A Polars or pandas table, a dict of columns or an array. Missing cells are null, None, NaN or masked.
        prior: As for `truncated_normal`.

    The draws are `mean`, `sd`, `cov` and `missing`, which holds the missing cells in the order of reading. The result
    also has `.cells()` and `.completed()`.
    """
    return MissingNormal(table, prior)


class ImputedPosterior(Posterior):
    def completed(self, count: int = 5, *, seed: int | None = None) -> "list[polars.DataFrame]":
        """Copies of the table with its gaps filled, each from another draw of the mean and covariance.

        Run an analysis on each, and pool the results: their spread is the uncertainty that the gaps add.
        """
        import polars as pl

        model, tables = self.model, []
        for cells in self._imputed(whole_number("count", count, 1, max(1, self._values[..., 0].size)), seed):
            values = model.problem.values.copy()
            values[model.gaps] = cells
            tables.append(pl.DataFrame(values, schema=model.names, orient="row"))
        return tables

    def cells(self) -> "polars.DataFrame":
        """The `row` and `column` of each missing cell, with its mean, sd and 90% interval."""
        import polars as pl

        rows, columns = np.nonzero(self.model.gaps)
        if "missing" in self._columns.shapes:
            found = {
                name: self._statistics[name][self._columns.spans["missing"]] for name in ("mean", "sd", "q5", "q95")
            }
        else:
            cells = np.array(self._imputed(min(200, self._values[..., 0].size), None))
            low, high = np.quantile(cells, [0.05, 0.95], axis=0)
            found = {"mean": cells.mean(axis=0), "sd": cells.std(axis=0, ddof=1), "q5": low, "q95": high}
        return pl.DataFrame({"row": rows, "column": pl.Series(self.model.names).gather(columns), **found})

    def _imputed(self, count: int, seed: int | None) -> list[Floats]:
        problem, width = self.model.problem, len(self.model.names)
        means = self.draws["mean"].reshape(-1, width)
        covs = self.draws.get("cov", self.draws["sd"] ** 2).reshape(-1, width, width)
        if not len(means):
            raise InputError("There are no draws to fill the gaps from.")
        draws = [problem.parameters(means[row], covs[row]) for row in np.arange(1, count + 1) * len(means) // count - 1]
        return _core.impute(problem.standardised, draws, self.seed if seed is None else choose_seed(seed))


class MissingNormal(NativeModel):
    method = "gibbs"
    init_names = ("mean", "sd", "cov")
    posterior_type = ImputedPosterior

    def __init__(self, table: Any, prior: object) -> None:
        self.names, values = inputs.table("table", table, least=_LEAST_VALUES, missing=True)
        self.gaps = np.isnan(values)
        for name, count in zip(self.names, (~self.gaps).sum(axis=0), strict=True):
            if count < _LEAST_VALUES:
                found = f"has only {count} of the {_LEAST_VALUES} values that it needs" if count else "is all missing"
                raise InputError(f"The column {name} {found}. Drop it.")
        if (rows := (~self.gaps).any(axis=1).sum()) <= len(self.names):
            raise InputError(f"The table has {rows:,} rows with values, too few for its {len(self.names):,} columns.")
        self.problem = NormalProblem(self.names, values, prior)
        self.prior, self.observed = self.problem.prior, {"table": values}
        cells = {"missing": (int(self.gaps.sum()),)} if 0 < self.gaps.sum() <= MOST_RECORDED_CELLS else {}
        self.columns = Columns(self.problem.shapes() | cells, ("mean", "sd"))

    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain:
        start, warmup = self.problem.start(init), _WARMUP if warmup is None else warmup
        return _core.missing_normal_chain(self.problem.standardised, start, warmup, seed, index)

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found, seen = Findings(), (~self.gaps).astype(float)
        if len(apart := np.argwhere(np.triu(seen.T @ seen == 0))):
            first, second = (self.names[column] for column in apart[0])
            others = f" (nor {len(apart) - 1} more pairs)" * (len(apart) > 1)
            found.notes.append(f"No row has both {first} and {second}{others}, so their covariance rests on the prior.")
        if self.gaps.sum() > MOST_RECORDED_CELLS:
            found.notes.append(
                f"The {self.gaps.sum():,} missing cells are too many to keep in .draws. Use .completed() or .cells()."
            )
        return found

    def plots(self) -> Plots:
        from ulam.models.missing_normal_plots import imputed

        return {"imputed": imputed}

    def __repr__(self) -> str:
        return f"<normal of {len(self.gaps):,} rows of {', '.join(self.names)}, with {self.gaps.sum():,} cells missing>"
