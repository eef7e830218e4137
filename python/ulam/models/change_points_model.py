"""Events whose rate changes at unknown times."""

import math
import reprlib
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import JumpColumns
from ulam.jumps.model import JumpModel
from ulam.models import inputs
from ulam.models.jump_defaults import MOST_CHANGES, ample_changes, log_poisson, spread
from ulam.options import whole_number
from ulam.sampling.native import Plots

DEFAULT_MEAN = 3.0


def change_points(
    times: Any,
    *,
    window: tuple[float, float] | None = None,
    k_mean: float | None = None,
    k_max: int | None = None,
    rate_prior: tuple[float, float] | None = None,
) -> "ChangePoints":
    """Events from a Poisson process whose rate is a step function, with the model of Green (1995).

    It draws `k`, the `position` of each change, and the k + 1 values of the `rate`, in events per unit of time.

    Args:
        times: When the events happened, in any order.
        window: When watching began and ended. By default, one mean gap beyond the first and the last event.
        k_mean: Gives the number of changes a Poisson prior with this mean. By default it is even odds that there are
            none, and the other numbers are as likely, each against each, as with a mean of 3.
        k_max: The most changes. By default, 30 more than twice as many as the data suggest.
        rate_prior: The shape and rate of the rates' gamma prior. By default it is exponential, with the mean rate.
    """
    return ChangePoints(times, window, k_mean, k_max, rate_prior)


class ChangePoints(JumpModel):
    def __init__(self, times: Any, window: Any, k_mean: float | None, k_max: int | None, rate_prior: Any) -> None:
        self.label = str(getattr(times, "name", None) or "time")
        times = inputs.column("times", times, least=2 if window is None else 1 if rate_prior is None else 0)
        if window is None:
            gap = spread("times", times)[1] / (len(times) - 1)
            window = (times.min() - gap, times.max() + gap)
        self.window = start, end = _pair("window", window, "(start, end)", positive=False)
        if not 0 < end - start < math.inf:
            raise InputError(f"The window must end after it starts, not run from {start:.15g} to {end:.15g}.")
        inside = (start <= times) & (times <= end)
        inputs.require("times", times, inside, f"must be inside the window from {start:.15g} to {end:.15g}")
        self.times = np.sort(times)
        rate_prior = (1, (end - start) / len(times)) if rate_prior is None else rate_prior
        self._rate_prior = _pair("rate_prior", rate_prior, "(shape, rate)", positive=True)
        if not (1e-100 < self._rate_prior[1] / (end - start) < 1e100 and self._rate_prior[0] < 1e12):
            raise InputError("rate_prior is on a scale too far from that of the window for floating point.")
        mean = DEFAULT_MEAN if k_mean is None else inputs.number("k_mean", k_mean, positive=True)
        most = self._ample_changes(mean) if k_max is None else whole_number("k_max", k_max, 0, MOST_CHANGES)
        self._log_k_priors = log_poisson(mean, most)
        if k_mean is None:
            # The Poisson prior alone has 19 to 1 against a steady rate, which a few hundred events cannot overturn.
            self._log_k_priors[0] = math.log(math.expm1(mean))
        self.observed, self.is_limit_chosen = {"times": self.times}, k_max is not None
        self.columns = JumpColumns.of(
            range(most + 1), {"position": (), "rate": ()}, {"position": 0, "rate": 1}, key="position"
        )

    def _ample_changes(self, k_mean: float) -> int:
        # The ranks of the waits are uniform where the rate is steady, whatever it is.
        waits = np.diff(self.times, prepend=self.window[0], append=self.window[1])
        ranks = np.searchsorted(np.sort(waits), waits) / len(waits)
        return min(MOST_CHANGES, max(ample_changes(ranks, 0.2), int(k_mean + 6 * math.sqrt(k_mean))))

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        return _core.change_points_chain(self.times, self.window, self._log_k_priors, self._rate_prior, settings)

    def plots(self) -> Plots:
        from ulam.models.jump_plots import event_rate

        return {"fit": event_rate, **super().plots()}

    def __repr__(self) -> str:
        return f"Up to {self.columns.counts[-1]} changes in the rate of {len(self.times):,} events"


def _pair(name: str, pair: Any, form: str, *, positive: bool) -> tuple[float, float]:
    try:
        first, second = pair
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a pair of numbers, {form}, not {reprlib.repr(pair)}.") from None
    return inputs.number(f"{name}[0]", first, positive=positive), inputs.number(f"{name}[1]", second, positive=positive)
