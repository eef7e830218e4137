"""What passes between Python and the core's integrator."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
# The strata on each axis, and what is known of each hypercube.
Grid: TypeAlias = tuple[list[int], Array]


class Settings(NamedTuple):
    method: str
    seed: int
    budget: int
    tolerance: tuple[float, float, float] | None
    """Relative, absolute, and relative to the integral of |f| for an output that cannot be told from zero."""
    demands_tolerance: bool = False
    """Whether a result that misses the tolerance is not reliable."""
    covariance: bool = True
    iteration_evals: int | None = None
    rate: float = 1.0
    """The part of each full step that training takes."""
    damping: float = 0.75
    """Hypercubes get points in proportion to this power of their standard deviation."""
    strata: list[int] | None = None


class Row(NamedTuple):
    """One iteration. Values are (means, errors) over the flat outputs."""

    stage: str
    method: str
    evals: int
    own: tuple[Array, Array]
    average: tuple[Array, Array] | None
    agreement: tuple[float, int, float] | None
    """χ², its degrees of freedom, and Q."""


class Report(NamedTuple):
    method: str | None
    evals: int
    estimate: tuple[Array, Array] | None
    """Means and errors of the outputs and then of the histograms' bins. None until an iteration has counted."""
    correlations: Array | None
    rows: list[Row]
    doubt: tuple[str, int, list[float]] | None
    """Its kind, the output, and any numbers that belong to it."""
    excess: float | None
    """The error over what the tolerance allows."""
    edges: list[Array]
    """The trained map, on the unit cube."""
