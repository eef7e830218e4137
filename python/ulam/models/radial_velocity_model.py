"""An unknown number of planets in a star's radial velocities."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import JumpColumns
from ulam.jumps.model import JumpModel
from ulam.models.inputs import column, require, same_length
from ulam.models.radial_velocity_cadence import length_of_day, repeated_rows
from ulam.models.radial_velocity_posterior import ELEMENTS, STELLAR_NOISE, PlanetPosterior
from ulam.models.radial_velocity_priors import Floats, choose_priors
from ulam.options import one_of, whole_number
from ulam.sampling.native import NativeSource, Plots

LEAST_ROWS = 6
MOST_PLANETS = 20
MOST_INSTRUMENTS = 40
FINEST = 1e-9
# A chain searches again, up to the second number of times, if another found this much more log posterior mass.
FAR_BEHIND, MOST_RETRIES = 10, 8


def radial_velocity(
    time: Any,
    rv: Any,
    rv_err: Any,
    instrument: Any = None,
    max_planets: int = 4,
    noise: str = "white",
    *,
    period_range: tuple[float, float] | None = None,
    trend: int = 0,
    nightly: bool = True,
) -> "RadialVelocity":
    """Keplerian planets, of unknown number and periods, with an offset and a jitter for each instrument.

    Args:
        time: When each velocity was measured, in any order. Periods come out in its unit.
        rv: The radial velocities.
        rv_err: Their standard errors, or one for all.
        instrument: A name or number for each row.
        max_planets: The number of planets is uniform from 0 to this.
        noise: "white", or "gp" to add quasi-periodic stellar noise as a Gaussian process.
        period_range: The shortest and the longest period. By default they follow from the times.
        trend: The degree of a polynomial in time that is fitted too: 0, 1 or 2.
        nightly: Whether rows that one instrument took in one night may share part of their jitter.
    """
    time, rv = column("time", time, least=LEAST_ROWS), column("rv", rv, least=LEAST_ROWS)
    rv_err = column("rv_err", [rv_err] * len(time) if np.isscalar(rv_err) else rv_err, positive=True)
    names, codes = ([], np.zeros(len(time), np.intp)) if instrument is None else _instruments(instrument)
    same_length(time=time, rv=rv, rv_err=rv_err, instrument=codes)
    if (distinct := len(np.unique(time))) < LEAST_ROWS:
        raise InputError(f"time has {distinct} different value{'s' * (distinct > 1)}, and needs {LEAST_ROWS} or more.")
    for index in np.unique(codes):
        # Beyond this, rounding would swamp the likelihood.
        is_resolved = (codes != index) | (rv_err >= FINEST * np.ptp(rv[codes == index]))
        require("rv_err", rv_err, is_resolved, f"must be at least {FINEST:g} of the range of rv")
    return RadialVelocity(
        (time, rv, rv_err, codes),
        names,
        nightly=bool(nightly),
        max_planets=whole_number("max_planets", max_planets, 1, MOST_PLANETS),
        period_range=period_range,
        trend=whole_number("trend", trend, 0, 2),
        has_stellar_noise=one_of("noise", noise, ("white", "gp")) == "gp",
    )


class RadialVelocity(JumpModel):
    """Made by `radial_velocity`."""

    posterior_type = PlanetPosterior
    limit_name = "max_planets"
    default_draws = 1000

    def __init__(
        self,
        rows: tuple[Floats, Floats, Floats, NDArray[np.intp]],
        instruments: list[Any],
        nightly: bool,
        **options: Any,
    ) -> None:
        self.time, self.rv, self.rv_err, self.instrument = rows
        self.instruments = instruments
        """Their names, in the order of `offset` and `jitter`. It is empty if none were given."""
        self.observed = {"time": self.time, "rv": self.rv, "rv_err": self.rv_err}
        # Ties are broken by every column, so that the order of the rows cannot change the draws.
        self._order = np.lexsort(rows[::-1])
        time, *_, instrument = self._sorted_rows()
        self.day = day = length_of_day(time, instrument)
        """In the unit of the times, if they show it."""
        self._repeats = repeated_rows(time, instrument, day if nightly else None)
        self.priors = choose_priors(*self._sorted_rows(), day=day, has_repeats=bool(self._repeats), **options)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(ELEMENTS, ())
        shapes["offset"] = (len(self.priors.offset),)
        if self.priors.trend:
            shapes["trend"] = (len(self.priors.trend),)
        shapes |= dict.fromkeys(["jitter", "nightly_share"] if self._repeats else ["jitter"], shapes["offset"])
        shapes |= dict.fromkeys(STELLAR_NOISE if self.priors.stellar_noise else (), ())
        self.columns = JumpColumns.of(range(self.priors.max_planets + 1), shapes, dict.fromkeys(ELEMENTS, 0))

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        return self._native().chain(settings)

    def source(self, method: object, *, chains: int, warmup: int | None, init: Any, seed: int) -> NativeSource:
        return _Searches(self.with_method(method), self._starts(init, chains), warmup, seed)

    def plots(self) -> Plots:
        from ulam.models import radial_velocity_plots as plots

        return {"fit": plots.fit, "periods": plots.periods, "orbits": plots.orbits, **super().plots()}

    def predict(self, draws: Mapping[str, Any], *, data: Any = None, seed: int) -> Mapping[str, NDArray[Any]]:
        """The star's velocity from the planets and the trend, without offsets or noise."""
        if data is not None and "time" not in getattr(data, "columns", data if isinstance(data, Mapping) else ()):
            raise InputError('Give the times to predict at, as in .predict({"time": times}).')
        time = self.time if data is None else column("time", data["time"])
        rv = np.empty((*draws["k"].shape, len(time)))
        for index in np.ndindex(draws["k"].shape):
            draw = {name: values[index] for name, values in draws.items()}
            rv[index] = self.planet_curves(draw, time).sum(axis=0) + self.trend_curve(draw, time)
        return {"rv": rv}

    def planet_curves(self, draw: Mapping[str, Any], time: Floats) -> Floats:
        """The velocity from each planet of one draw, a row for each."""
        planets = np.column_stack([draw[name] for name in ELEMENTS])[: draw["k"]]
        return np.reshape(
            [_core.RadialVelocity.keplerian(time, planet.tolist()) for planet in planets], (-1, len(time))
        )

    def trend_curve(self, draw: Mapping[str, Any], time: Floats) -> Floats:
        return np.asarray(np.polyval([*draw.get("trend", ())[::-1], 0.0], time - self.priors.epoch))

    def stellar_curve(self, draw: Mapping[str, Any], residuals: Floats) -> Floats:
        """The expected stellar noise in each row, given what the rest of one draw leaves."""
        curve = np.zeros(len(residuals))
        if self.priors.stellar_noise:
            noise = [*draw["jitter"], *draw.get("nightly_share", ()), *(draw[name] for name in STELLAR_NOISE)]
            curve[self._order] = self._native().stellar_noise(residuals[self._order].tolist(), noise)
        return curve

    def __repr__(self) -> str:
        (shortest, longest), count = self.priors.period, len(self.priors.offset)
        return (
            f"radial_velocity: {len(self.time):,} velocities from {count} instrument{'s' * (count > 1)}, up to "
            f"{self.priors.max_planets} planets with periods from {shortest:.4g} to {longest:.4g}, "
            f"{'stellar and ' * bool(self.priors.stellar_noise)}white noise"
        )

    def _sorted_rows(self) -> tuple[Floats, Floats, Floats, NDArray[np.intp]]:
        order = self._order
        return self.time[order], self.rv[order], self.rv_err[order], self.instrument[order]

    def _native(self) -> _core.RadialVelocity:
        time, rv, rv_err, instrument = self._sorted_rows()
        return _core.RadialVelocity(
            time.tolist(), rv.tolist(), rv_err.tolist(), instrument.tolist(), self._repeats, self.priors
        )


class _Searches(NativeSource):
    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        """A new chain is told nothing of the others, so it has to find their system for itself."""
        for _ in range(MOST_RETRIES):
            masses = np.array([report["best_found"][0] for report in run.reports()])
            if not (behind := np.flatnonzero(masses < masses.max() - FAR_BEHIND)).size:
                return
            for index in map(int, behind):
                run.replace(index, self.model.chain(index, warmup=self._warmup, init=None, seed=self._seed))
            warm_up()


def _instruments(labels: Any) -> tuple[list[Any], NDArray[np.intp]]:
    """The names in sorted order, and each row's place among them."""
    array = np.asarray(labels, object)
    if array.ndim != 1:
        raise InputError("instrument must be one column, with a name or a number for each row.")
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in array.tolist()]
    for row, cell in enumerate(cells):
        if cell is None or str(cell) in ("", "nan", "<NA>"):
            raise InputError(f"instrument is missing in row {row} (counting from 0). Name one for every row.")
    is_numeric = all(isinstance(cell, int | float | np.number) for cell in cells)
    names, codes = np.unique(cells if is_numeric else [str(cell) for cell in cells], return_inverse=True)
    if len(names) > min(MOST_INSTRUMENTS, max(1, len(cells) // 2)):
        raise InputError(
            f"instrument has {len(names):,} different values in {len(cells):,} rows. Each gets an offset and a jitter, "
            f"so there may be {MOST_INSTRUMENTS} at most, and one for every two rows. Is it the right column?"
        )
    return names.tolist(), codes
