"""What the times of a survey show of how it was made, whatever their unit."""

import numpy as np
from numpy.typing import NDArray

# A day in days, hours, minutes, seconds and years.
DAYS = (1.0, 24.0, 1440.0, 86400.0, 1 / 365.25)
# Rows of one night are closer than this, in days.
NIGHT = 0.4


def length_of_day(time: NDArray[np.float64], instrument: NDArray[np.intp]) -> float | None:
    """The day in the unit of the times, if the gaps between them tend to be whole days, as they do from the ground."""
    gaps = np.concatenate([np.diff(time[instrument == index]) for index in np.unique(instrument)])

    def significance(day: float) -> float:
        cosines = np.cos(2 * np.pi * gaps[gaps > day / 2] / day)
        return float(cosines.mean() * np.sqrt(2 * len(cosines))) if cosines.size and cosines.mean() > 0.25 else 0.0

    day = max(DAYS, key=significance)
    return day if significance(day) > 3 else None


def repeated_rows(time: NDArray[np.float64], instrument: NDArray[np.intp], day: float | None) -> list[int]:
    """The rows that are from the same instrument and night as the row before."""
    if day is None:
        return []
    return list(map(int, 1 + np.flatnonzero((np.diff(time) < NIGHT * day) & (np.diff(instrument) == 0))))


def common_spacing(time: NDArray[np.float64], shortest: float) -> float | None:
    """The step of a grid that all the times lie on, if it would hide periods above `shortest`.

    On a grid, each period below two steps fits exactly as well as one above.
    """
    gaps = np.diff(time)
    gaps = gaps[gaps > shortest / 100]
    for parts in range(1, min(100, int(2 * gaps.min() / shortest)) + 1):
        steps = np.round(gaps / gaps.min() * parts)
        spacing = float(gaps.sum() / steps.sum())
        if np.abs(gaps / spacing - steps).max() < 0.005:
            return spacing
    return None
