"""A series whose level shifts at unknown places."""

import math
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import JumpColumns
from ulam.jumps.model import JumpModel
from ulam.models import inputs
from ulam.models.jump_defaults import MOST_CHANGES, ample_changes, log_poisson, noise_scale, resolution, spread
from ulam.options import whole_number
from ulam.sampling.native import Plots


def level_shifts(
    x: Any, y: Any, *, k_mean: float | None = None, k_max: int | None = None, sd: float | None = None
) -> "LevelShifts":
    """A series that is constant between shifts, with independent normal noise.

    It draws `k`, the `position` of each shift, the k + 1 values of the `level`, and the `sd` of the noise. Every gap
    between values of x is as likely to hold a shift. The levels are normal about the middle of the range of y, with
    that range as their sd.

    Args:
        x: Where or when each value was taken, in any order. Values may repeat.
        y: The values.
        k_mean: Gives the number of shifts a Poisson prior with this mean. By default its prior goes as 1 / (k + 1).
        k_max: The most shifts. By default, 30 more than twice as many as the data suggest.
        sd: The size of the noise, if it is known.
    """
    return LevelShifts(x, y, k_mean, k_max, sd)


class LevelShifts(JumpModel):
    def __init__(self, x: Any, y: Any, k_mean: float | None, k_max: int | None, sd: float | None) -> None:
        self.labels = str(getattr(x, "name", None) or "x"), str(getattr(y, "name", None) or "y")
        x, y = inputs.column("x", x, least=3), inputs.column("y", y, least=3)
        inputs.same_length(x=x, y=y)
        spread("x", x)
        order = np.argsort(x, kind="stable")
        self.x, self.y = x[order], y[order]
        middle, width = spread("y", y)
        scores = (self.y - middle) / width
        noise = noise_scale(scores) if sd is None else inputs.number("sd", sd, positive=True) / width
        if not 1e-50 < noise < 1e50:
            raise InputError("The noise is on a scale too far from the range of y for floating point.")
        # Runs of equal values in a noisy series come of rounding, and must not pass for levels without noise.
        is_noisy = sd is None and np.count_nonzero(np.diff(scores)) > max(3, len(y) / 8)
        self._prior = {
            "level_mean": middle,
            "level_sd": width,
            "noise_shape": 1.0 if sd is None else math.inf,
            "noise_scale": noise * width,
            "least_sd": resolution(y) / math.sqrt(12) if is_noisy else 0.0,
        }
        gaps = int(np.count_nonzero(np.diff(self.x)))
        most = ample_changes(scores, noise) if k_max is None else whole_number("k_max", k_max, 0, MOST_CHANGES)
        if k_mean is None:
            self._log_k_priors = [-math.log(k + 1) for k in range(min(most, gaps) + 1)]
        else:
            k_mean = inputs.number("k_mean", k_mean, positive=True)
            most = most if k_max is not None else min(MOST_CHANGES, max(most, int(k_mean + 6 * math.sqrt(k_mean))))
            self._log_k_priors = log_poisson(k_mean, min(most, gaps))
        self.observed, self.is_limit_chosen = {"x": self.x, "y": self.y}, k_max is not None or most >= gaps
        self.columns = JumpColumns.of(
            range(len(self._log_k_priors)),
            {"sd": (), "position": (), "level": ()},
            {"position": 0, "level": 1},
            derived=[] if sd is None else ["sd"],
            key="position",
        )

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        return _core.level_shifts_chain(self.x, self.y, self._log_k_priors, self._prior, settings)

    def plots(self) -> Plots:
        from ulam.models.jump_plots import series_level

        return {"fit": series_level, **super().plots()}

    def __repr__(self) -> str:
        return f"Up to {self.columns.counts[-1]} shifts in the level of {len(self.y):,} values"
