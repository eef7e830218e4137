"""The result of sampling where the number of parameters varies."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core, uncertain
from ulam.errors import InputError
from ulam.jumps.columns import CHANCES, JumpColumns
from ulam.options import choose_threads, non_negative, whole_number
from ulam.result import warn_if_unreliable
from ulam.sampling import correlated, table
from ulam.sampling.columns import Columns
from ulam.sampling.posterior import Posterior
from ulam.sampling.verdict import Mixing, Statistics

if TYPE_CHECKING:
    import polars

LEAST_DRAWS = 16
# The repr lists the values of k that are at least this probable.
LEAST_SHOWN = 0.001


@dataclass(kw_only=True, repr=False, eq=False)
class JumpPosterior(Posterior):
    """Draws of k and of the parameters that go with it.

    Components are kept in a fixed order, and their summaries are conditional on the most probable k, since the third
    of three is not the third of five.
    """

    _columns: JumpColumns

    def __post_init__(self) -> None:
        """Chains may agree on k and yet sit in different modes."""
        if not self.reliable or self._at_mode is None or self._statistics["sd"][0] == 0:
            return
        columns, statistics = self._at_mode._columns, self._at_mode._statistics
        if (apart := np.flatnonzero(Mixing(statistics, columns).apart & (statistics["r_hat"] > 1.1))).size:
            self.reliable = False
            self.warnings.append(
                f"With k = {self.most_probable_k}, the chains disagree about {columns.listed(apart)}. The posterior "
                'may have several modes: try method="tempering".'
            )

    @cached_property
    def draws(self) -> dict[str, NDArray[Any]]:
        """For each name, an array (chain, draw, ...)."""
        draws = self._columns.split(self._values)
        return {name: x for name, x in draws.items() if name != CHANCES} | {"k": draws["k"].astype(np.int64)}

    @property
    def most_probable_k(self) -> int:
        if not self._values.size:
            raise InputError("There are no draws.")
        return int(np.bincount(self.draws["k"].ravel()).argmax())

    @cached_property
    def p_k(self) -> dict[int, Any]:
        """The probability of each k, as correlated gvars whose errors are Monte Carlo errors."""
        counts, probabilities, errors, correlations = self._probabilities
        # gvar cannot hold the error of a model that is all but impossible.
        errors = np.where(errors > 0, np.maximum(errors, 1e-149), 0)
        found = dict(zip(counts, uncertain.gvars(probabilities, errors, correlations), strict=True))
        if unseen := [k for k in self._columns.counts if k not in found]:
            # A k that no draw had may yet have about the probability of one draw.
            errors = np.full(len(unseen), 1 / self._effective_draws)
            found.update(zip(unseen, uncertain.gvars(0 * errors, errors, None), strict=True))
        return {k: found[k] for k in self._columns.counts}

    def k_table(self) -> "polars.DataFrame":
        """A row for each k that was visited: its `probability`, and the Monte Carlo error of that, `mcse`."""
        import polars as pl

        return pl.DataFrame(dict(zip(("k", "probability", "mcse"), self._probabilities[:3], strict=True)))

    def given(self, k: int) -> Posterior:
        """The posterior at one k, without padding. Its draws are dealt in order into chains of equal length."""
        k = whole_number("k", k, self._columns.counts[0], self._columns.counts[-1])
        if (posterior := self._given(k)) is None:
            raise InputError(
                f"{(self.draws['k'] == k).sum()} draws have k = {k}, which is too few to describe. Ask for more draws, "
                "or sample with k fixed."
            )
        warn_if_unreliable(posterior)
        return posterior

    def components(self, least: float = 0.1) -> "polars.DataFrame":
        """A row for each component that recurs in at least this share of the draws, over all k.

        Components are matched by where they lie, not by their labels. A row has the `probability` that the component
        is there, and for each of its parameters the median and a robust `_sd`, given that it is.
        """
        from ulam.jumps.catalogue import catalogue

        if not 0 < non_negative("least", least) <= 1:
            raise InputError(f"least must be a probability above 0, not {least!r}.")
        return catalogue(self, least)

    def summary(self, *names: str) -> "polars.DataFrame":
        """A row for each element of these names, or of all. Rows of components are for the most probable k."""
        from ulam.sampling.summary import summary_frame

        columns, statistics = self._described
        return summary_frame(columns, statistics, columns.find(names) if names else None)

    def __repr__(self) -> str:
        heading, *_ = super().__repr__().splitlines()
        columns, statistics = self._described
        lines = [heading]
        if len(self._columns.counts) > 1 and self._values.shape[1] >= 4:
            rows = [row for row in zip(*self._probabilities[:3], strict=True) if row[1] >= LEAST_SHOWN]
            rows = rows if not self._columns.models else list(zip(*self._probabilities[:3], strict=True))
            lines += [f"p(k = {k}) = {uncertain.with_error(value, error)}" for k, value, error in rows]
            if self._columns.padded and self._at_mode is not None:
                lines.append(f"The rows of {', '.join(self._columns.padded)} are for k = {self.most_probable_k}.")
        lines += [table.as_text(columns.labels, statistics), self.verdict()]
        return "\n".join(lines + ([] if self.compiled else [f"Not compiled: {self.why_not_compiled}"]))

    @cached_property
    def _effective_draws(self) -> float:
        count = self._values[..., 0].size
        return float(np.fmin(count, self._statistics["ess_bulk"][0]))

    @cached_property
    def _probabilities(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64], Any]:
        """The values of k that were visited, and their probabilities, errors and correlations."""
        if self._values.shape[1] < 4:
            raise InputError(f"Errors cannot be estimated from {self._values.shape[1]} draws of each chain.")
        # The chances of the models have the same means as their visits, with less noise.
        has_chances = CHANCES in self._columns.shapes
        counts = np.array(self._columns.counts) if has_chances else np.unique(self.draws["k"])
        visits = self._values[..., -len(counts) :] if has_chances else (self._values[..., :1] == counts).astype(float)
        statistics = _core.summarise_draws(visits, choose_threads(None))
        probabilities, errors = statistics["mean"], np.nan_to_num(statistics["mcse"])
        if len(self._columns.counts) > 1 and not has_chances:
            errors = np.maximum(errors, 1 / self._effective_draws)
        # Those of the draws themselves are near enough, and make the total nearly certain, as it is.
        scores = (visits - probabilities).reshape(-1, len(counts)) / np.fmax(statistics["sd"], 1e-300)
        correlations = scores.T @ scores / (len(scores) - 1)
        np.fill_diagonal(correlations, 1)
        return counts, probabilities, errors, correlations

    def _given(self, k: int) -> Posterior | None:
        columns = self._columns.at(k)
        chains, rows = len(self._values), np.flatnonzero(self._values[..., 0] == k)
        if len(rows) < max(LEAST_DRAWS, 4 * chains):
            return None
        dealt = rows[: len(rows) - len(rows) % chains].reshape(chains, -1)
        values = self._values.reshape(-1, self._columns.width)[dealt[..., None], self._columns.places(columns.shapes)]
        statistics = _core.summarise_draws(values, choose_threads(None))
        found = Mixing(statistics, columns, statistics["min"] == statistics["max"]).findings(dealt.shape[1])
        return Posterior(
            seed=self.seed,
            method=f"{self.method} at k = {k}",
            reliable=self.reliable and not found.faults,
            warnings=found.faults + found.notes + ([] if self.reliable else self.warnings),
            why_not_compiled=self.why_not_compiled,
            model=None if self.model is None else self.model.given(k),
            thin=self.thin,
            _columns=columns,
            _values=values,
            _trace=None,
            _statistics=statistics,
            _reports=[],
        )

    @cached_property
    def _at_mode(self) -> Posterior | None:
        return self._given(self.most_probable_k) if self._values.size else None

    @cached_property
    def _described(self) -> tuple[Columns, Statistics]:
        """What summaries show: components at the most probable k, and the rest over all the draws."""
        names = (name for name in self._columns.shapes if name != CHANCES)
        sources = {name: (self._at_mode if name in self._columns.padded else None) or self for name in names}
        statistics = {
            statistic: np.concatenate(
                [of._statistics[statistic][of._columns.spans[name]] for name, of in sources.items()]
            )
            for statistic in self._statistics
        }
        shapes = {name: of._columns.shapes[name] for name, of in sources.items()}
        return Columns(shapes, self._columns.parameters, self._columns.discrete), statistics

    def _correlated(self, kind: correlated.Kind, names: tuple[str, ...]) -> dict[str, Any]:
        if self._at_mode is None:
            return super()._correlated(kind, names)
        self._columns.find(names)
        names = names or tuple(self._described[0].shapes)
        components = tuple(name for name in names if name.partition("[")[0] in self._columns.padded)
        found = self._at_mode._correlated(kind, components) if components else {}
        if rest := tuple(name for name in names if name not in components):
            found = found | super()._correlated(kind, rest)
        return {name: found[name] for name in names}
