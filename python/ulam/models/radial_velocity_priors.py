"""The priors of `radial_velocity`. They follow the scale of the data, so the units of time and velocity are free."""

import math
import reprlib
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.models.inputs import number
from ulam.models.radial_velocity_cadence import common_spacing

Floats: TypeAlias = NDArray[np.float64]
Range: TypeAlias = tuple[float, float, float]
"""The least value, the greatest and a knee. The logarithm of the value plus the knee is uniform."""

# By default the shortest period fits this often into the survey for each row, but in all at most the second number of
# times, or the third for each row if that is more. Uneven times show periods far below their spacing.
CYCLES_PER_ROW, CYCLES, LEAST_CYCLES_PER_ROW = 100, 20_000, 4
MOST_CYCLES = 2_000_000
LONGEST_IN_SPANS = 4
# In days: the bounds of the shortest period, and the period below which nearly all signals are daily aliases.
SHORTEST, RARE = (0.2, 0.5), 1.1


@dataclass(frozen=True)
class Priors:
    max_planets: int
    period: tuple[float, float]
    """Log-uniform between these."""
    rare_below: float
    """Periods below this are 50 times less likely."""
    amplitude_scales: list[float]
    """K cos ω and K sin ω are normal, with one of these standard deviations."""
    epoch: float
    """The zero of the trend, and the time that the recorded periastron is nearest to."""
    offset: list[tuple[float, float]]
    """The mean and standard deviation for each instrument."""
    trend: list[tuple[float, float]]
    jitter: list[Range]
    nightly_share: list[Range]
    stellar_noise: list[Range]


def choose_priors(
    time: Floats,
    rv: Floats,
    rv_err: Floats,
    instrument: NDArray[np.intp],
    *,
    day: float | None,
    has_repeats: bool,
    max_planets: int,
    period_range: Any,
    trend: int,
    has_stellar_noise: bool,
) -> Priors:
    """The rows are in order of time."""
    span, groups = float(time[-1] - time[0]), [instrument == index for index in range(instrument.max() + 1)]
    centres = np.array([np.median(rv[rows]) for rows in groups])
    errors = [float(np.median(rv_err[rows])) for rows in groups]
    reach = max(float(np.ptp(rv - centres[instrument])), 5 * max(errors))
    # An orbit that is sampled in part can be larger than the range of the data.
    least, most = max(min(errors), 1e-7 * reach), 2 * reach
    period = _default_periods(time, day) if period_range is None else _given_periods(period_range, span)
    amplitude = (0.0, reach, float(np.median(rv_err)))
    rotation = (span / 2000 if day is None else min(RARE * day, span / 8), span / 4, 0.0)
    if (spacing := common_spacing(time, rotation[0])) is not None:
        rotation = (min(2 * spacing, span / 8), *rotation[1:])
    return Priors(
        max_planets=max_planets,
        period=period,
        rare_below=period[0] if day is None or period_range is not None else RARE * day,
        amplitude_scales=np.geomspace(least, most, math.ceil(math.log2(most / least)) + 1).tolist(),
        epoch=float(np.mean(time)),
        offset=[(float(centre), 10 * reach) for centre in centres],
        trend=[(0.0, 10 * reach / span**power) for power in range(1, trend + 1)],
        jitter=[(0.0, reach, error) for error in errors],
        nightly_share=[(0.0, 1.0, 1.0)] * (len(errors) if has_repeats else 0),
        stellar_noise=[amplitude, rotation, (0.1, 10.0, 0.0), amplitude] if has_stellar_noise else [],
    )


def _default_periods(time: Floats, day: float | None) -> tuple[float, float]:
    span, rows = float(time[-1] - time[0]), len(time)
    shortest = span / min(CYCLES_PER_ROW * rows, max(CYCLES, LEAST_CYCLES_PER_ROW * rows))
    shortest = shortest if day is None else float(np.clip(shortest, SHORTEST[0] * day, SHORTEST[1] * day))
    row = int(np.argmax(np.diff(time)))
    covered = span - (time[row + 1] - time[row])
    if covered < span / 100 and (shortest > covered / 100 if day is None else span / shortest > MOST_CYCLES / 10):
        raise InputError(
            f"time jumps from {time[row]:.10g} to {time[row + 1]:.10g}, which is over 99% of its range. Are all the "
            "times counted from the same zero? If so, give period_range=."
        )
    shortest = max(shortest, span / MOST_CYCLES)
    spacing = common_spacing(time, shortest)
    return shortest if spacing is None else 2 * spacing, LONGEST_IN_SPANS * span


def _given_periods(period_range: Any, span: float) -> tuple[float, float]:
    try:
        shortest, longest = period_range
    except (TypeError, ValueError):
        raise InputError(f"period_range must be (shortest, longest), not {reprlib.repr(period_range)}.") from None
    shortest, longest = (number("Each end of period_range", end, positive=True) for end in (shortest, longest))
    if not shortest < longest:
        raise InputError(f"period_range must be (shortest, longest), but {shortest:g} is not below {longest:g}.")
    if span / shortest > MOST_CYCLES or longest > 1e6 * span:
        raise InputError(
            f"The times span {span:.6g}, so period_range must lie between {span / MOST_CYCLES:.3g} and "
            f"{1e6 * span:.3g}. Are the periods in the same unit as the times?"
        )
    return shortest, longest
