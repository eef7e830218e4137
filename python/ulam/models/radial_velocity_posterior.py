"""The posterior of `radial_velocity`, whose planets are told apart by their periods and not by their places."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.posterior import JumpPosterior
from ulam.models.inputs import number
from ulam.models.radial_velocity_priors import Floats
from ulam.uncertain import with_error

if TYPE_CHECKING:
    import polars

ELEMENTS = ("period", "semi_amplitude", "eccentricity", "omega", "periastron_time")
STELLAR_NOISE = ("gp_amplitude", "gp_period", "gp_coherence", "gp_harmonic")
DESCRIBED = (*ELEMENTS, "conjunction_time")
LEAST_PROBABILITY = 0.05
# The draws that are searched for planets that rest on one row.
CHECKED = 40
# The quantiles that are one standard deviation either side of a normal's median.
QUANTILES = (0.158655, 0.5, 0.841345)


@dataclass(frozen=True)
class Signal:
    """The planets, at most one from each draw, whose periods the survey could not tell apart."""

    places: NDArray[np.intp]
    """By chain and draw, the planet's place in the padded arrays, or -1."""
    probability: float
    mcse: float
    elements: dict[str, Floats]
    """From the draws that have it. Angles and times are moved by whole turns to lie together."""

    def estimate(self, name: str) -> tuple[float, float]:
        """The median, and half the width of the central 68%."""
        low, median, high = np.quantile(self.elements[name], QUANTILES)
        return float(median), float(high - low) / 2


@dataclass(kw_only=True, repr=False, eq=False)
class PlanetPosterior(JumpPosterior):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self._values.shape[1] >= 4:
            self.warnings[:0] = self._lone_rows()
            self.warnings += self._calendar_periods()

    def planets(self, *, least_probability: float = LEAST_PROBABILITY) -> "polars.DataFrame":
        """A row for each period at which there may be a planet, the most probable first.

        `probability` is that of a planet at that period, whatever k is, and `mcse` is its Monte Carlo error. Each
        element has its median, and under its name with `_err` half the width of its central 68%.
        """
        import polars as pl

        rows = [
            [signal.probability, signal.mcse, *(value for name in DESCRIBED for value in signal.estimate(name))]
            for signal in self.signals(number("least_probability", least_probability, positive=True))
        ]
        names = ["probability", "mcse", *(name + end for name in DESCRIBED for end in ("", "_err"))]
        return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.Float64), orient="row")

    def planet(self, period: float) -> dict[str, Floats]:
        """The elements of the planet nearest to this period, from all the draws that have it."""
        if not (signals := self._likely_signals):
            raise InputError(f"There is no planet with a probability of {LEAST_PROBABILITY} or more.")
        period = number("period", period, positive=True)
        return dict(min(signals, key=lambda signal: abs(math.log(signal.estimate("period")[0] / period))).elements)

    def signals(self, least_probability: float) -> list[Signal]:
        """Takes out the fullest window of frequencies, again and again. It is one cycle over the survey wide."""
        if self._values.shape[1] < 4:
            raise InputError(f"Planets cannot be described from {self._values.shape[1]} draws of each chain.")
        cycles, found = np.ptp(self.model.time) / self.draws["period"], []
        while (pool := np.sort(cycles[~np.isnan(cycles)])).size:
            ends = np.searchsorted(pool, pool + 1, side="right")
            first = int(np.argmax(ends - np.arange(len(pool))))
            if ends[first] - first < least_probability * self.draws["k"].size:
                break
            # The window is widened around its middle, to take in the tails of a broad peak.
            is_near = (
                np.abs(cycles - np.clip(pool[(first + ends[first]) // 2], pool[first] + 0.25, pool[first] + 0.75))
                <= 0.75
            )
            strongest = np.where(is_near, self.draws["semi_amplitude"], -1).argmax(axis=-1)
            places = np.where(is_near.any(axis=-1), strongest, -1)
            cycles[places[..., None] == np.arange(cycles.shape[-1])] = np.nan
            found.append(self._signal(places))
        likely = (signal for signal in found if signal.probability >= least_probability)
        return sorted(likely, key=lambda signal: (-round(signal.probability, 2), -signal.estimate("semi_amplitude")[0]))

    def __repr__(self) -> str:
        text = super().__repr__()
        if self._values.shape[1] < 4:
            return text
        rows = [["planet", "probability", *ELEMENTS[:3]]]
        for place, signal in enumerate(self._likely_signals, 1):
            estimates = (with_error(*signal.estimate(name)) for name in ELEMENTS[:3])
            rows.append([str(place), f"{signal.probability:.3f}", *estimates])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        if len(rows) == 1:
            lines = [f"No period has a planet with a probability of {LEAST_PROBABILITY} or more."]
        if self.model.instruments:
            lines.append(f"offset and jitter are for {', '.join(map(str, self.model.instruments))}, in that order.")
        heading, rest = text.split("\n", 1)
        return "\n".join([heading, *lines, rest])

    @cached_property
    def _likely_signals(self) -> list[Signal]:
        return self.signals(LEAST_PROBABILITY)

    def _lone_rows(self) -> list[str]:
        """An eccentric orbit can put its periastron on one stray point."""
        model, (chains, count) = self.model, self.draws["k"].shape
        weights = 1 / (model.rv_err**2 + np.median(self.draws["jitter"], axis=(0, 1))[model.instrument] ** 2)
        rows: Counter[int] = Counter()
        for place in np.linspace(0, chains * count - 1, CHECKED).astype(int):
            draw = {name: values[divmod(place, count)] for name, values in self.draws.items()}
            curves = model.planet_curves(draw, model.time)
            powers = weights * (curves - np.median(curves, axis=1, keepdims=True)) ** 2
            rows.update({int(power.argmax()) for power in powers if power.max() > 0.7 * power.sum()})
        return [
            f"A planet rests on row {row} alone (counting from 0), where rv is {model.rv[row]:.10g}. If that is an "
            "outlier, drop it and run again."
            for row, draws in rows.items()
            if draws > 0.3 * CHECKED
        ]

    def _calendar_periods(self) -> list[str]:
        day, span = self.model.day, np.ptp(self.model.time)
        periods = [signal.estimate("period")[0] for signal in self._likely_signals if signal.probability > 0.3]
        return [
            f"The period {period:.5g} is close to {name}, so it may come from the instrument or the Earth's motion."
            for period in (periods if day else ())
            for name, length in (("a day", day), ("half a year", 182.625 * day), ("a year", 365.25 * day))
            if abs(1 / period - 1 / length) < min(1 / span, 0.05 / length)
        ]

    def _signal(self, places: NDArray[np.intp]) -> Signal:
        has_it = places >= 0
        elements = {name: self.draws[name][has_it, places[has_it]] for name in ELEMENTS}
        period, e, omega, periastron = (elements[name] for name in ELEMENTS if name != "semi_amplitude")
        # The planet passes in front of the star where its true anomaly is π/2 - ω.
        anomaly = 2 * np.arctan(np.sqrt((1 - e) / (1 + e)) * np.tan(np.pi / 4 - omega / 2))
        conjunction, epoch = periastron + period * (anomaly - e * np.sin(anomaly)) / math.tau, self.model.priors.epoch
        elements["omega"] = _together(omega, math.tau, math.pi)
        elements["periastron_time"] = _together(periastron, period, epoch)
        elements["conjunction_time"] = _together(conjunction, period, epoch)
        statistics = _core.summarise_draws(has_it[..., None].astype(float), 1)
        mcse = np.fmax(statistics["mcse"][0], 1 / self._effective_draws)
        return Signal(places, float(has_it.mean()), float(mcse), elements)


def _together(values: Floats, cycle: Floats | float, near: float) -> Floats:
    """Moves each value by whole cycles to within half a cycle of their circular mean, itself taken near `near`."""
    turns = (values - near) / cycle
    centre = np.angle(np.exp(1j * math.tau * turns).sum()) / math.tau
    return np.asarray(values - cycle * np.round(turns - centre))
