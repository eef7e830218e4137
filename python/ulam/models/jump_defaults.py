"""Defaults that follow the data, for the ready-made models in which k varies."""

import math

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError

MOST_CHANGES = 5000


def spread(name: str, values: NDArray[np.float64]) -> tuple[float, float]:
    """The middle of the values and their range."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        raise InputError(f"{name} is {low:.15g} in every row, so there is no spread to model.")
    if math.isinf(high - low):
        raise InputError(f"The range of {name} is too large for floating point. Change its units.")
    return low / 2 + high / 2, high - low


def resolution(values: NDArray[np.float64]) -> float:
    """The step to which the values seem to be rounded, or 0 if none repeats."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == len(values):
        return 0.0
    gaps = np.diff(distinct)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return float(min(np.median(gaps), np.median(nearest[counts > 1])))


def noise_scale(series: NDArray[np.float64]) -> float:
    """The noise in a series of order one, from its differences, of which shifts spoil few."""
    differences = np.abs(np.diff(series))
    typical = float(np.median(differences)) / 0.6745
    return (typical or math.sqrt(np.mean(differences**2))) / math.sqrt(2)


def ample_changes(series: NDArray[np.float64], noise: float) -> int:
    """A number of changes that the posterior should not reach: twice as many as show at any one scale."""
    sums, most = np.append(0, np.cumsum(series)), 0.0
    for width in 2 ** np.arange(int(math.log2(len(series)))):
        contrasts = sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]
        most = max(most, np.count_nonzero(np.abs(contrasts) > 3.5 * noise * math.sqrt(2 * width)) / width)
    return min(MOST_CHANGES, 30 + int(2 * most))


def log_poisson(mean: float, most: int) -> list[float]:
    return [k * math.log(mean) - math.lgamma(k + 1) for k in range(most + 1)]
