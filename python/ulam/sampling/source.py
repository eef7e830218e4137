"""What the verb needs of anything that it samples."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.sampling.columns import Columns
from ulam.sampling.verdict import LEAST_ESS, Findings, Mixing, Statistics

Reports: TypeAlias = list[dict[str, list[float]]]
"""What each chain says of itself, such as its step size."""

# The share of trajectories in which a divergence may have to be mended.
MOST_MENDED, MOST_MENDED_IF_SLOW = 0.015, 0.001


class Source(Protocol):
    """Makes chains and knows what their draws mean. The chains may move through states of any kind."""

    model: Any
    method: str
    columns: Columns
    why_not_compiled: str | None

    def chains(self) -> list[_core.Chain]: ...

    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        """May replace chains that warm-up has left in a poor place, and warm them up again."""

    def fixed_columns(self, statistics: Statistics) -> NDArray[np.bool_] | None:
        """The elements of parameters that cannot vary."""

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        """What is wrong that the draws alone do not show."""


def total(reports: Reports, name: str) -> int:
    return int(sum(report[name][0] for report in reports))


def count_divergences(source: Source, reports: Reports, mixing: Mixing) -> int:
    """A mended divergence biases nothing, but many of them are the mark of a neck that no step can reach."""
    mended, steps = total(reports, "rescues"), total(reports, "iterations") - total(reports, "warmup")
    share = MOST_MENDED if mixing.least_ess >= LEAST_ESS / 2 else MOST_MENDED_IF_SLOW
    # Under tempering one step size serves modes of every width, so mending is routine.
    is_routine = source.method.endswith("tempering") or mended <= share * steps
    return total(reports, "divergences") + (0 if is_routine else mended)
