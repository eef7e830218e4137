"""The result of sampling."""

import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.options import choose_threads, whole_number
from ulam.result import Result, warn_if_unreliable
from ulam.sampling import correlated, table
from ulam.sampling.columns import Columns
from ulam.sampling.source import Reports
from ulam.sampling.verdict import Mixing, Statistics

if TYPE_CHECKING:
    import altair
    import polars


@dataclass(kw_only=True, repr=False, eq=False)
class Posterior(Result):
    """Draws from a posterior, with what is known of their quality."""

    model: Any
    """The model that was sampled. It is None for draws from elsewhere, and after pickling if it cannot be pickled."""
    thin: int
    divergences: int = 0
    _columns: Columns
    _values: NDArray[np.float64]
    """By chain, draw and column."""
    _trace: NDArray[np.float64] | None
    _statistics: Statistics
    _reports: Reports

    @classmethod
    def from_draws(cls, draws: Mapping[str, ArrayLike], *, derived: Collection[str] = ()) -> "Posterior":
        """Checks and summarises draws that were made elsewhere, each an array (chain, draw, ...).

        Integer arrays are discrete, and NaN is padding. Those and the names in `derived` may be constant.
        """
        columns, values = table.gather(draws, derived)
        mixing = Mixing(_core.summarise_draws(values, choose_threads(None)), columns)
        found = mixing.findings(values.shape[1])
        posterior = cls(
            seed=0,
            method="given",
            reliable=not found.faults,
            warnings=found.faults + found.notes,
            why_not_compiled=None,
            model=None,
            thin=1,
            _columns=columns,
            _values=values,
            _trace=None,
            _statistics=mixing.statistics,
            _reports=[],
        )
        warn_if_unreliable(posterior)
        return posterior

    @cached_property
    def draws(self) -> dict[str, NDArray[Any]]:
        """For each name, an array (chain, draw, ...)."""
        draws = self._columns.split(self._values)
        whole = (name for name in self._columns.discrete if np.isfinite(draws[name]).all())
        return draws | {name: draws[name].astype(np.int64) for name in whole}

    @cached_property
    def chain_stats(self) -> dict[str, Any]:
        """For each chain, what its kernel settled on and counted, such as `step_size` and `evaluations`."""
        return table.by_statistic(self._reports)

    @property
    def log_density(self) -> NDArray[np.float64] | None:
        """At each draw, in the coordinates in which the chains move."""
        return None if self._trace is None else self._trace[..., 0]

    @property
    def acceptance(self) -> float:
        """The mean chance of accepting a proposal."""
        return float(np.mean(self.chain_stats.get("acceptance", np.nan)))

    @property
    def nan_proposals(self) -> int:
        """How many proposals after warm-up were rejected because the log density was NaN."""
        return int(np.sum(self.chain_stats.get("nans", 0)))

    def summary(self, *names: str) -> "polars.DataFrame":
        """A row for each element of these names, or of all. It prints only the digits that the uncertainty warrants."""
        from ulam.sampling.summary import summary_frame

        return summary_frame(self._columns, self._statistics, self._columns.find(names) if names else None)

    def gvars(self, *names: str) -> dict[str, Any]:
        """Correlated gvars whose errors are the posterior's width, for these names or for all."""
        return self._correlated("width", names)

    @property
    def means(self) -> dict[str, Any]:
        """Correlated gvars whose errors are the Monte Carlo errors of the means."""
        return self._correlated("error", ())

    def autocorrelation(self, name: str, lags: int = 100) -> NDArray[np.float64]:
        """An array (chain, lag, ...) for a name, or (chain, lag) for one element such as `z[3]`."""
        values = np.moveaxis(self._values[..., self._columns.find([name])], 1, -1)
        rows = values.reshape(values.shape[0] * values.shape[1], values.shape[2])
        found = _core.autocorrelation(rows, whole_number("lags", lags, 1, 10**9))
        by_chain = np.moveaxis(found.reshape(*values.shape[:2], found.shape[1]), -1, 1)
        return by_chain.reshape(by_chain.shape[:2] + self._columns.shapes.get(name, ()))

    def predict(self, data: Any = None, *, seed: int | None = None) -> dict[str, NDArray[Any]]:
        """For each draw, new values of what the model observes: with the data that were fitted, or with `data`."""
        if self.model is None:
            raise InputError("This posterior has no model to predict with.")
        return dict(self.model.predict(self.draws, data=data, seed=self.seed if seed is None else seed))

    def to_polars(self) -> "polars.DataFrame":
        """A row for each draw: its `chain` and `draw`, and a column for each element."""
        from ulam.sampling.export import to_polars

        return to_polars(self)

    def to_arviz(self) -> Any:
        """An `InferenceData` under ArviZ 0.x, and a `DataTree` under 1.x."""
        from ulam.sampling.export import to_arviz

        return to_arviz(self)

    def plot(self, kind: str | None = None, *names: str) -> "altair.TopLevelMixin":
        """A chart of these names or elements, or else of the first few parameters.

        `kind` is "overview" (marginals beside traces), "trace", "marginal", "autocorrelation", "pair" or "predictive".
        Or it is "fit", which draws the fit over the data, against the column that is named.
        A ready-made model adds kinds of its own, and shows the first of them by default.
        """
        from ulam.sampling.plots import plot

        return plot(self, kind, names)

    def __repr__(self) -> str:
        chains, draws, _ = self._values.shape
        thinned = f", thinned by {self.thin}" if self.thin > 1 else ""
        made = "" if self.method == "given" else f" by {self.method}{thinned}, seed {self.seed}"
        lines = [f"Posterior: {chains} chain{'s' * (chains > 1)} of {draws:,} draws{made}"]
        lines += [table.as_text(self._columns.labels, self._statistics), self.verdict()]
        return "\n".join(lines + ([] if self.compiled else [f"Not compiled: {self.why_not_compiled}"]))

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what is cached: gvars lose their correlations in a pickle, and views become copies."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        try:
            pickle.dumps(self.model)
        except (pickle.PicklingError, AttributeError, TypeError):
            state["model"] = None
        return state

    @cached_property
    def _gvars(self) -> dict[tuple[correlated.Kind, tuple[str, ...]], dict[str, Any]]:
        return {}

    def _correlated(self, kind: correlated.Kind, names: tuple[str, ...]) -> dict[str, Any]:
        # Those of one posterior should be correlated with each other, so they are all built at once if they can be.
        built = names if self._columns.width > correlated.MOST_CORRELATED else ()
        if unknown := [name for name in names if not isinstance(name, str) or name not in self._columns.shapes]:
            self._columns.find(unknown)
            raise InputError(f"gvars takes whole names. Index what it returns to get {unknown[0]}.")
        if (kind, built) not in self._gvars:
            self._gvars[kind, built] = correlated.build(kind, built, self._columns, self._values, self._statistics)
        return {name: self._gvars[kind, built][name] for name in names or self._columns.shapes}
