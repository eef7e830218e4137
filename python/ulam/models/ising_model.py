"""The Ising model on a square lattice."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.models import inputs
from ulam.options import choose_threads, whole_number
from ulam.sampling import correlated
from ulam.sampling.columns import Columns
from ulam.sampling.native import NativeModel, Plots, Start
from ulam.sampling.posterior import Posterior

if TYPE_CHECKING:
    import polars

CRITICAL_TEMPERATURE = 2 / math.log(1 + math.sqrt(2))
MAX_SIZE = 4096
MAX_SPINS = 4 * MAX_SIZE**2
MAX_TEMPERATURES = 1000
_RECORDED = ("energy", "magnetization", "abs_magnetization")
_WARMUP = 100
# The most spin updates that a step makes by default, which take about a millisecond.
_MOST_UPDATES = 10_000_000
# Beyond this correlation length, in sites, clusters beat local updates.
_LONG = 24


def ising(size: int, temperature: Any, field: float = 0, *, sweeps: int | None = None) -> "Ising":
    """Spins of ±1 on a periodic square lattice, with the energy -Σ sᵢsⱼ over neighbours, less `field` times Σ sᵢ.

    Args:
        size: The number of sites along each side.
        temperature: In units of the coupling. A list makes a scan, and gives each draw an element for each.
        field: In the same units.
        sweeps: Sweeps of the lattice to a draw. By default, more as the critical point nears.

    `ulam.sample` takes `method="metropolis"`, `"heat_bath"` or `"wolff"`. The draws are `energy`, `magnetization` and
    `abs_magnetization`, per spin. The result also has `.thermodynamics()`, `.scan()` and `.lattice()`.
    """
    return Ising(size, temperature, field, sweeps)


class IsingPosterior(Posterior):
    def thermodynamics(self) -> dict[str, Any]:
        """Correlated gvars with Monte Carlo errors, per spin, of the recorded quantities and their fluctuations.

        These are `specific_heat`, `susceptibility` (that of the absolute magnetisation, unless there is a field)
        and `binder_cumulant`.
        """
        return dict(self._thermodynamics)

    def scan(self) -> "polars.DataFrame":
        """The same as a table, with a row for each temperature and a column for each quantity and for its error."""
        import polars as pl

        columns, _, statistics = self._estimates
        table = {"temperature": self.model.temperatures.ravel()}
        for name, span in columns.spans.items():
            table |= {name: statistics["mean"][span], f"{name}_error": statistics["mcse"][span]}
        return pl.DataFrame(table)

    def lattice(self, chain: int = 0) -> NDArray[np.int8]:
        """The spins with which a chain ended. In a scan, the first axis is the temperature."""
        size, shape = self.model.size, self.model.temperatures.shape
        words = np.array(self._reports[whole_number("chain", chain, 0, len(self._reports) - 1)]["spins"], "<u4")
        is_up = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(*shape, size, -1)[..., :size]
        return 2 * is_up.astype(np.int8) - 1

    @cached_property
    def chain_stats(self) -> dict[str, Any]:
        return {name: values for name, values in super().chain_stats.items() if name != "spins"}

    @cached_property
    def _estimates(self) -> tuple[Columns, NDArray[np.float64], dict[str, NDArray[np.float64]]]:
        """Series whose means are the estimates, and whose Monte Carlo errors are theirs too, to first order."""
        model, series = self.model, {name: self.draws[name] for name in _RECORDED}
        order = series["magnetization" if model.field else "abs_magnetization"]
        if order.shape[1] < 4:
            raise InputError(f"Errors cannot be estimated from {order.shape[1]} draws of each chain.")
        for name, values, power in (("specific_heat", series["energy"], 2), ("susceptibility", order, 1)):
            series[name] = (model.size * (values - values.mean(axis=(0, 1)))) ** 2 / model.temperatures**power
        second, fourth = (order**2).mean(axis=(0, 1)), (order**4).mean(axis=(0, 1))
        series["binder_cumulant"] = 1 - (order**4 - 2 * fourth * (order**2 / second - 1)) / (3 * second**2)
        values = np.concatenate([each.reshape(*order.shape[:2], -1) for each in series.values()], axis=2)
        columns = Columns(dict.fromkeys(series, model.temperatures.shape), ())
        return columns, values, _core.summarise_draws(values, choose_threads(None))

    @cached_property
    def _thermodynamics(self) -> dict[str, Any]:
        return correlated.build("error", (), *self._estimates)


@dataclass
class _Plan:
    temperature: float
    heat_bath: bool
    local_sweeps: int
    cluster_sweeps: int
    turns_over: bool
    start: bool | None


class Ising(NativeModel):
    method = "auto"
    methods = ("metropolis", "heat_bath", "gibbs", "wolff")
    posterior_type = IsingPosterior

    def __init__(self, size: int, temperature: Any, field: float, sweeps: int | None) -> None:
        self.size, self.field = whole_number("size", size, 2, MAX_SIZE), inputs.number("field", field)
        self.sweeps = None if sweeps is None else whole_number("sweeps", sweeps, 1, 10**9)
        if np.iterable(temperature) and not isinstance(temperature, str):
            self.temperatures = inputs.column("temperature", temperature, positive=True)
        else:
            self.temperatures = np.array(inputs.number("temperature", np.asarray(temperature).item(), positive=True))
        if self.temperatures.size > (most := min(MAX_TEMPERATURES, MAX_SPINS // self.size**2)):
            raise InputError(f"A scan of this size takes up to {most:,} temperatures, not {self.temperatures.size:,}.")
        # A cold lattice may rightly never change, so none of these is required to move.
        shapes = dict.fromkeys(_RECORDED, self.temperatures.shape)
        self.columns = Columns(shapes, (), unjudged=("magnetization",))
        self._update = "auto"

    def with_method(self, method: object) -> "Ising":
        super().with_method(method)
        model = copy.copy(self)
        model.method = model._update = "heat_bath" if method == "gibbs" else str(method)
        if method == "auto":
            has_clusters = any(model._plan(temperature, 0).cluster_sweeps for temperature in self.temperatures.flat)
            model.method = "metropolis and wolff" if has_clusters else "metropolis"
        return model

    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain:
        plans = [self._plan(temperature, index) for temperature in self.temperatures.flat]
        if warmup is None:
            # However few sweeps make a draw, the lattice takes as many to forget its start.
            local = [plan for plan in plans if not plan.cluster_sweeps]
            needed = (20 * self._local_time(plan.temperature) // plan.local_sweeps for plan in local)
            warmup = min(max([_WARMUP, *needed]), 20_000)
        return _core.ising_chain(self.size, self.field, plans, warmup, seed, index)

    def _correlation_length(self, temperature: float) -> float:
        """Roughly, in sites. The size and a field each cut it off."""
        distance = abs(temperature / CRITICAL_TEMPERATURE - 1) + 1e-9
        thermal = (0.6 if temperature > CRITICAL_TEMPERATURE else 0.4) / distance
        return float(min(self.size / 2, thermal, 0.5 * (abs(self.field) + 1e-30) ** (-8 / 15)))

    def _local_time(self, temperature: float) -> int:
        """Roughly the sweeps of local updates that make a fresh lattice."""
        return math.ceil(2 + math.pow(self._correlation_length(temperature), 2.17))

    def _plan(self, temperature: float, chain: int) -> _Plan:
        update, has_field = self._update, bool(self.field)
        local = self.sweeps or max(1, min(self._local_time(temperature), _MOST_UPDATES // self.size**2))
        local, clusters = local * (2 if update == "heat_bath" and not self.sweeps else 1), 0
        if update == "wolff":
            local, clusters = 0, self.sweeps or 2
        elif update == "auto" and self._correlation_length(temperature) > _LONG:
            local, clusters = (self.sweeps, self.sweeps) if self.sweeps else (min(local, 20), 1)
        # A cold lattice that starts at random freezes into stripes, so only warm ones do.
        is_random = temperature > 0.98 * CRITICAL_TEMPERATURE and chain % 2 == 1
        start = None if is_random else self.field > 0 if has_field else chain % 4 in (0, 3)
        return _Plan(temperature, update == "heat_bath", local, clusters, update == "auto" or has_field, start)

    def plots(self) -> Plots:
        from ulam.models.ising_plots import lattice, scan

        return {"scan": scan, "lattice": lattice} if self.temperatures.size > 1 else {"lattice": lattice}

    def __repr__(self) -> str:
        temperatures = np.array2string(self.temperatures, precision=4, threshold=6)
        return f"<Ising model of {self.size} by {self.size} spins, temperature {temperatures}, field {self.field:g}>"
