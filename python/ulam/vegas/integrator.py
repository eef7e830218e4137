"""An integrator that keeps its settings and its training between calls."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import gvar
import numpy as np

from ulam.errors import InputError, did_you_mean
from ulam.integration.api import pose
from ulam.integration.problem import MAX_EVALS
from ulam.integration.region import Region
from ulam.integration.report import Grid, Settings
from ulam.integration.run import run_integral
from ulam.options import choose_threads, non_negative, whole_number
from ulam.result import warn_if_unreliable
from ulam.vegas.adaptive_map import AdaptiveMap
from ulam.vegas.batches import function_and_axis, marked
from ulam.vegas.results import wrap
from ulam.vegas.variables import Variables, read_region

# These tune vegas's own memory and bookkeeping, which the engine does not need.
_ACCEPTED = {
    "maxinc_axis": 1000,
    "min_neval_batch": 100_000,
    "nhcube_batch": 1000,
    "max_nhcube": 1e9,
    "max_neval_hcube": 50_000,
    "max_mem": 1e9,
    "minimize_mem": False,
    "neval_frac": 0.75,
    "uniform_nstrat": False,
    "adapt_to_errors": False,
    "gpu_pad": False,
    "sync_ran": True,
}
# These would change what happens, so they are refused unless they are off.
_UNSUPPORTED = ("analyzer", "uses_jac", "mpi", "ran_array_generator", "save", "saveall")


class Integrator:
    """Integrates over a region: a list of limits, a dict of them, an `AdaptiveMap` or another `Integrator`."""

    defaults: ClassVar[dict[str, Any]] = {
        "nitn": 10,
        "neval": 1000,
        "alpha": 0.5,
        "beta": 0.75,
        "adapt": True,
        "rtol": 0.0,
        "atol": 0.0,
        "nproc": 1,
        "correlate_integrals": True,
        "compile": None,
        **_ACCEPTED,
    }

    nitn: int
    neval: int
    alpha: float
    beta: float
    adapt: bool
    rtol: float
    atol: float
    nproc: int | None
    correlate_integrals: bool
    compile: bool | None
    min_neval_batch: int
    map: AdaptiveMap
    last_neval = 0
    mpi_rank = 0
    _variables: Variables
    _nstrat: list[int] | None
    _grid: Grid | None

    def __init__(self, map: Any, **settings: Any) -> None:
        inherited = map if isinstance(map, Integrator) else None
        vars(self).update({name: getattr(inherited, name, default) for name, default in self.defaults.items()})
        self._set_region(map)
        self.set(settings)

    @property
    def dim(self) -> int:
        return self.map.dim

    @property
    def nstrat(self) -> np.ndarray[Any, Any]:
        """The strata on each axis: as they were set, or else as the last run chose them."""
        return np.array(self._nstrat or (self._grid[0] if self._grid else [1] * self.dim))

    @property
    def nhcube(self) -> int:
        return int(self.nstrat.prod())

    def set(self, ka: Mapping[str, Any] | None = None, **settings: Any) -> dict[str, Any]:
        """Changes settings, and returns their old values."""
        settings = {**(ka or {}), **settings}
        checked = {name: _checked(name, value) for name, value in settings.items() if name != "map"}
        checked = {name: value for name, value in checked.items() if name not in _UNSUPPORTED}
        if checked.get("nstrat") is not None:
            checked.setdefault("neval", 8 * math.prod(checked["nstrat"]))
            if len(checked["nstrat"]) != self.dim or 2 * math.prod(checked["nstrat"]) > checked["neval"]:
                raise InputError(f"nstrat needs {self.dim} counts, and neval at least two points for each hypercube.")
        elif "neval" in checked:
            checked["nstrat"] = None
        old = {name: self._nstrat if name == "nstrat" else getattr(self, name) for name in checked}
        if "map" in settings:
            old["map"] = self.map
            self._set_region(settings["map"])
        self._nstrat = checked.pop("nstrat", self._nstrat)
        vars(self).update(checked)
        return old

    def __call__(self, fcn: Callable[..., Any], **settings: Any) -> Any:
        """Runs `nitn` iterations of `neval` points. Those that train the map stay out of the average."""
        self.set(settings)
        if not callable(fcn):
            raise InputError("The integrand must be a function. For a formula, use ulam.integrate.")
        function, axis = function_and_axis(fcn)
        region = Region(self.map.region(), None)
        problem = pose(marked(self._variables.taking_vector(function, axis), axis), region, compile=self.compile)
        neval = self.neval - self.neval % 2
        run_settings = Settings(
            method="vegas+",
            seed=int(gvar.RNG.integers(2**48)),
            budget=whole_number("nitn times neval", self.nitn * neval, 4, MAX_EVALS),
            tolerance=(self.rtol, self.atol, 0.0) if self.rtol or self.atol else None,
            covariance=self.correlate_integrals,
            iteration_evals=neval if self.nitn > 1 else None,
            rate=min(2 * self.alpha, 1.0) if self.adapt else 0.0,
            damping=self.beta,
            strata=self._nstrat if self.nitn > 1 else None,
        )
        threads = choose_threads(None if self.nproc == 1 else self.nproc)
        integral, integration = run_integral(problem, run_settings, self.map.unit_edges(), threads, "auto", self._grid)
        self._grid, self.last_neval = integration.grid(), neval
        if run_settings.rate:
            self.map.set_unit_edges(integral.map)
        warn_if_unreliable(integral)
        return wrap(integral, neval)

    def random_batch(self, yield_hcube: bool = False, yield_y: bool = False) -> Iterator[tuple[Any, ...]]:
        """One iteration's points and weights, in batches: `x, [y,] wgt[, hcube]`. Every hypercube gets as many."""
        strata = self.nstrat if 2 * self.nhcube <= self.neval else np.ones(self.dim, int)
        cubes = int(strata.prod())
        each, strides = self.neval // cubes, np.cumprod([1, *strata[:-1]])
        size = max(int(self.min_neval_batch) // each, 1) * each if cubes > 1 else int(self.min_neval_batch)
        for start in range(0, cubes * each, size):
            hcube = np.arange(start, min(start + size, cubes * each)) // each
            y = (hcube[:, None] // strides % strata + gvar.RNG.random((hcube.size, self.dim))) / strata
            x, weights = self._variables.pack(self.map(y), 0), self.map.jac(y) / (cubes * each)
            yield x, *[y] * yield_y, weights, *[hcube] * yield_hcube

    def random(self, yield_hcube: bool = False, yield_y: bool = False) -> Iterator[tuple[Any, ...]]:
        """The same, a point at a time."""
        for x, *rest in self.random_batch(yield_hcube, yield_y):
            points = (
                (dict(zip(x, point, strict=True)) for point in zip(*x.values(), strict=True))
                if isinstance(x, dict)
                else x
            )
            yield from zip(points, *rest, strict=True)

    def settings(self, ngrid: int = 0) -> str:
        return (
            "Integrator Settings:\n"
            f"    {self.neval} integrand evaluations in each of {self.nitn} iterations\n"
            f"    strata/axis = {self.nstrat}  increments/axis = {self.map.ninc}\n"
            f"    adapt = {self.adapt}  alpha = {self.alpha}  beta = {self.beta}\n"
            f"    accuracy: relative = {self.rtol}  absolute = {self.atol}\n\n{self.map.settings(ngrid)}"
        )

    def _set_region(self, region: Any) -> None:
        self._grid = self._nstrat = None
        if isinstance(region, Integrator):
            self._variables = region._variables
            self.map, self._grid, self._nstrat = AdaptiveMap(region.map), region._grid, region._nstrat
        else:
            self._variables, nodes = read_region(region.extract_grid() if isinstance(region, AdaptiveMap) else region)
            self.map = AdaptiveMap(nodes)


def _checked(name: str, value: Any) -> Any:
    if name in ("nitn", "neval"):
        # vegas truncates counts such as 1e5 / 3.
        count = math.floor(value) if isinstance(value, float) and math.isfinite(value) else value
        return whole_number(name, count, 1 if name == "nitn" else 2, MAX_EVALS)
    if name == "nstrat":
        return None if value is None else [whole_number(name, count, 1, 2**20) for count in np.ravel(value).tolist()]
    if name in ("alpha", "beta", "rtol", "atol"):
        return 0.0 if value is False else non_negative(name, value)
    if name in _UNSUPPORTED and value:
        raise InputError(f"The setting {name} is not supported. See docs/from-vegas.md for what to use instead.")
    if name not in Integrator.defaults and name not in _UNSUPPORTED:
        raise InputError(f"There is no setting {name!r}.{did_you_mean(name, ['nstrat', *Integrator.defaults])}")
    return value
