"""Judges error bars over many seeds."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import stats

import ulam


def pull(result, exact):
    """The distance from the truth, in error bars."""
    return np.abs(np.asarray(result.mean) - exact) / result.sdev


@dataclass
class Coverage:
    pulls: np.ndarray
    flagged: np.ndarray

    @classmethod
    def of(cls, run, exact, seeds):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ulam.ReliabilityWarning)
            results = [run(seed) for seed in range(seeds)]
        flagged = [not getattr(result, "reliable", True) for result in results]
        return cls(np.array([pull(result, exact) for result in results]), np.array(flagged))

    def within(self, sigmas):
        return np.mean(self.pulls < sigmas)

    def _surely_more_than(self, share, events):
        """A true share at the limit would fail once in a thousand times."""
        return stats.binom.sf(events.sum() - 1, events.size, share) < 1e-3

    def faults(self, *, hard=False, may_flag=False):
        """The promises that these runs clearly break."""
        wrong = self.pulls >= 2
        checks = {
            "under 90% within 2σ": (0.1, wrong & ~self.flagged if hard else wrong),
            "over 1% beyond 5σ unflagged": (0.01, (self.pulls > 5) & ~self.flagged),
        }
        if not hard:
            checks["over 80% within 1σ"] = (0.8, self.pulls < 1)
        if not (hard or may_flag):
            checks["over 5% flagged"] = (0.05, self.flagged)
        return [fault for fault, (share, events) in checks.items() if self._surely_more_than(share, events)]


def coverage(case, seeds, **options):
    def run(seed):
        return ulam.integrate(case.formula, case.limits, params=case.params, seed=seed, **options)

    return Coverage.of(run, case.exact, seeds)
