"""Judges chains by their draws alone, whatever made them."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.sampling.columns import Columns

Statistics: TypeAlias = dict[str, NDArray[np.float64]]
"""For each statistic that the core computes, its value in each column."""

LEAST_ESS = 200
LEAST_R_HAT = 1.01
# The chance, over all of a sound run's columns together, that the test of agreement should fire.
FALSE_ALARM_RATE = 0.004
# A derived quantity that varies by no more than this share of itself is a constant with rounding errors.
ROUNDING = 1e-14


@dataclass
class Findings:
    faults: list[str] = field(default_factory=list)
    """Each makes the result not reliable."""
    notes: list[str] = field(default_factory=list)


class Mixing:
    """Which columns mix too slowly, disagree between the chains, or are stuck."""

    def __init__(self, statistics: Statistics, columns: Columns, fixed: NDArray[np.bool_] | None = None) -> None:
        """`fixed` marks elements of parameters that cannot vary, such as the diagonal of a correlation matrix."""
        self.statistics, self.columns = statistics, columns
        continuous = columns.mask(columns.parameters) & ~columns.mask(columns.discrete)
        must_move = continuous if fixed is None else continuous & ~fixed
        low, high = statistics["min"], statistics["max"]
        with np.errstate(all="ignore"):
            is_constant = (low == high) | ((high - low <= ROUNDING * np.abs(low)) & np.isfinite(low) & ~must_move)
        is_whole = (statistics["present"] == 1) & ~columns.mask(columns.unjudged)
        self.stuck = must_move & is_whole & ~np.isnan(statistics["frozen_chain"])
        self.judged = is_whole & ~is_constant & ~self.stuck
        self.ess = np.nan_to_num(np.fmin(statistics["ess_bulk"], statistics["ess_tail"]))
        # Each column is tested twice, for its centre and for its spread.
        is_unlikely = statistics["agreement"] < FALSE_ALARM_RATE / (2 * max(1, self.judged.sum()))
        self.apart = self.judged & is_unlikely & (statistics["r_hat"] > LEAST_R_HAT)

    @property
    def least_ess(self) -> float:
        return 0.0 if self.stuck.any() else float(self.ess[self.judged].min(initial=np.inf))

    def reaches(self, ess: float) -> bool:
        return self.least_ess >= ess and not self.apart.any()

    def findings(self, draws: int, *, is_tempered: bool = False) -> Findings:
        if draws < 4:
            return Findings([f"With {draws} draws in each chain, nothing can be checked. Ask for more draws."])
        return Findings([*self._stuck(), *self._apart(is_tempered), *self._slow()], self._heavy_tails())

    def _stuck(self) -> list[str]:
        if not (stuck := np.flatnonzero(self.stuck)).size:
            return []
        is_everywhere = self.statistics["min"][stuck[0]] == self.statistics["max"][stuck[0]]
        who = "Every chain" if is_everywhere else f"Chain {self.statistics['frozen_chain'][stuck[0]]:.0f}"
        return [
            f"{who} is stuck: it never moved in {self.columns.listed(stuck)}, so the effective sample size is "
            "undefined. Look for a spike or a jump in the log density there, and try another start with init=."
        ]

    def _apart(self, is_tempered: bool) -> list[str]:
        if not (apart := self._worst_first(self.apart, -self.statistics["r_hat"])).size:
            return []
        r_hat = self.statistics["r_hat"][apart[0]]
        advice = (
            'The posterior may have several modes: look at .plot("trace"), and try method="tempering".'
            if r_hat > 1.2 and not is_tempered
            else 'They may not have settled: look at .plot("trace"), and try more draws or a longer warmup.'
        )
        return [f"The chains disagree about {self.columns.listed(apart)} (R-hat {r_hat:.2f}). {advice}"]

    def _slow(self) -> list[str]:
        # Chains that disagree have a low effective size for that reason alone.
        if self.apart.any() or not (slow := self._worst_first(self.judged & (self.ess < LEAST_ESS), self.ess)).size:
            return []
        return [
            f"The effective sample size is under {LEAST_ESS} for {self.columns.listed(slow)} (as low as "
            f"{int(self.ess[slow[0]])}). Ask for more draws, or pass ess={2 * LEAST_ESS} to run until there are enough."
        ]

    def _heavy_tails(self) -> list[str]:
        with np.errstate(all="ignore"):
            body = self.statistics["q95"] - self.statistics["q5"]
            heavy = np.flatnonzero(self.judged & (body > 0) & ~(self.statistics["sd"] < 2 * body))
        # Components are summarised at one k, and these statistics are over all.
        heavy = heavy[~self.columns.mask(getattr(self.columns, "padded", ()))[heavy]]
        if not heavy.size:
            return []
        return [
            f"A few extreme draws set the mean and sd of {self.columns.listed(heavy)}. Quote the quantiles instead."
        ]

    @staticmethod
    def _worst_first(mask: NDArray[np.bool_], merit: NDArray[np.float64]) -> NDArray[np.intp]:
        columns = np.flatnonzero(mask)
        return columns[np.argsort(merit[columns], kind="stable")]
