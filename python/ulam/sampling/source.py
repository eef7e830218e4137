"""What the verb needs of anything that it samples."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.sampling.columns import Columns
from ulam.sampling.verdict import Findings, Mixing, Statistics

Reports: TypeAlias = list[dict[str, list[float]]]
"""What each chain says of itself, such as its step size."""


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

    def divergences(self, reports: Reports, mixing: Mixing) -> int:
        """Those that count against the result."""

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        """What is wrong that the draws alone do not show."""
