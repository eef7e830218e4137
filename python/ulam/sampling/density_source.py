"""Chains on a model's log density, and the faults that are peculiar to them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.kernels.standard import Slice, choose_kernel
from ulam.sampling.columns import Columns
from ulam.sampling.memory import TRACED
from ulam.sampling.source import Reports, count_divergences, total
from ulam.sampling.verdict import LEAST_ESS, Findings, Mixing, Statistics

if TYPE_CHECKING:
    from ulam import Model

MOST_RESTARTS = 6
# A fitted metric makes the natural step about 1. One this short means that gradients do not describe the density.
FUTILE_STEP = 0.01
MOST_SLICED = 100
# How often and how far around the starts to look for zero density, and the sweeps of slices that then come first.
WALL_PROBES, WALL_REACH, SLIDING_SWEEPS = 16, 4.0, 40


class DensitySource:
    def __init__(
        self, model: "Model", method: object, *, chains: int, warmup: int | None, init: Any, seed: int
    ) -> None:
        if model.density.dimension == 0:
            raise InputError(
                f"The model has no parameters: {', '.join(model.observed)} left of ~ is in the data. A parameter is a "
                "new name left of ~."
            )
        kernel = choose_kernel(method, model)
        self.model, self.method, self.why_not_compiled = model, kernel.name_for(model), model.why_not_compiled
        self.columns = Columns(dict(model.layout), tuple(model.parameters))
        self._kernel, self._warmup, self._seed = kernel.build(model), warmup, seed
        self._starts = model.starting_points(chains, seed, init=init)
        self._may_restart = init is None and warmup != 0
        self._may_switch = method == "auto" and warmup != 0 and model.density.dimension <= MOST_SLICED
        self._restarted: set[int] = set()
        self._notes = list(model.warnings)

    def chains(self) -> list[_core.Chain]:
        return [self._chain(start) for start in self._clear_of_walls(self._starts)]

    def _clear_of_walls(self, starts: NDArray[np.float64]) -> NDArray[np.float64]:
        """A gradient can pin NUTS against a wall of zero density, far from the mode. Slices slide along it."""
        density = self.model.density
        if self.method != "nuts" or self._warmup == 0 or density.dimension > MOST_SLICED:
            return starts
        offsets = np.random.default_rng(0).uniform(-WALL_REACH, WALL_REACH, (WALL_PROBES, density.dimension))
        probes = starts[np.arange(WALL_PROBES) % len(starts)] + offsets
        if self.model.why_not_compiled is not None or np.isfinite(density.log_terms(probes)).all():
            return starts
        slices = Slice().build(self.model)
        chains = [_core.Chain.on_density(density, slices, start.tolist(), SLIDING_SWEEPS) for start in starts]
        run = _core.Run(chains, (self._seed + 1) % 2**64, 1)
        run.advance(np.empty((len(starts), 0, self.columns.width)), np.empty((len(starts), 0, TRACED)), 1, None)
        ends = np.array([report["position"] for report in run.reports()])
        return np.where(np.isfinite(density.gradients(ends)).all(axis=1, keepdims=True), ends, starts)

    def _chain(self, start: NDArray[np.float64]) -> _core.Chain:
        return _core.Chain.on_density(self.model.density, self._kernel, start.tolist(), self._warmup)

    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        steps = [report.get("step_size", [1])[0] for report in run.reports()]
        if self._may_switch and self.method == "nuts" and np.median(steps) < FUTILE_STEP:
            self.method, self._kernel = "slice", Slice().build(self.model)
            self._notes.append("NUTS made no headway, as happens where the density has jumps, so slices were used.")
            for index, chain in enumerate(self.chains()):
                run.replace(index, chain)
            warm_up()
        self._restart_lost_chains(run, warm_up)

    def _restart_lost_chains(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        """Starts afresh any chain that sits in a local mode with no mass to speak of.

        It must find the better mode unaided. Copying the best chain would hide that the search is a matter of luck.
        """
        for attempt in range(1, 1 + MOST_RESTARTS * self._may_restart):
            if not (lost := self._lost_chains(run.reports())):
                return
            starts = self.model.starting_points(len(self._starts), (self._seed + attempt * 0x9E3779B97F4A7C15) % 2**64)
            for chain, start in zip(lost, self._clear_of_walls(starts[lost]), strict=True):
                run.replace(chain, self._chain(start))
            self._restarted.update(lost)
            warm_up()

    @np.errstate(all="ignore")
    def _lost_chains(self, reports: Reports) -> list[int]:
        if "log_volume" not in reports[0]:
            return []
        recent = np.array([report["warmup_log_densities"] for report in reports])
        log_masses = np.median(recent, axis=1) + [report["log_volume"][0] for report in reports]
        # The volume is only roughly known, and less so the more the log density varies, as it does in a funnel.
        margin = 10 + 0.2 * self.model.density.dimension + 6 * recent[log_masses.argmax()].std()
        return [chain for chain, log_mass in enumerate(log_masses) if log_mass < log_masses.max() - margin]

    def fixed_columns(self, statistics: Statistics) -> NDArray[np.bool_] | None:
        if not (self.columns.mask(self.columns.parameters) & ~np.isnan(statistics["frozen_chain"])).any():
            return None
        records = self.model.density.record(np.random.default_rng(0).uniform(-1, 1, (3, self.model.density.dimension)))
        return np.asarray(np.isclose(records, records[0], rtol=1e-14, atol=0).all(axis=0))

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found = Findings(self._improper(reports, mixing), list(self._notes))
        if found.faults:
            return found  # The rest would be only symptoms.
        steps = total(reports, "iterations") - total(reports, "warmup")
        if divergences := count_divergences(self, reports, mixing):
            found.faults.append(
                f"There were divergences in {divergences:,} trajectories of {steps:,} steps, so the chains may miss a "
                "narrow part of the posterior. This happens in a funnel: where x ~ normal(mu, tau) and tau can be "
                "small, write z ~ normal(0, 1) and x = mu + tau * z. Otherwise try shorter steps, with "
                "method=ulam.kernels.NUTS(target_acceptance=0.99)."
            )
        if (cut_short := total(reports, "cut_short")) > steps / 4:
            found.notes.append(
                f"In {steps:,} steps, {cut_short:,} trajectories were cut off at the greatest length, which is "
                "slow. Some parameters may be determined only in combination: reparameterise, or tighten their priors."
            )
        if nans := total(reports, "nans"):
            position = next(report["first_nan"] for report in reports if report["first_nan"])
            found.notes.append(
                f"The log density was NaN or +inf at {nans:,} proposals, which were rejected as if it were -inf. "
                + (self.model.explain_nan(np.array(position)) or "")
            )
        if not self.model.agrees_with_original(np.array([report["position"] for report in reports])):
            found.faults.append(
                "The compiled log density differs from the original where the chains ended. Use compile=False."
            )
        if self._restarted:
            found.notes.append(
                f"{len(self._restarted)} of the {len(reports)} chains first settled in a local mode of negligible "
                'mass, and started again. If there may be better modes still, try method="tempering".'
            )
        return found

    @np.errstate(all="ignore")
    def _improper(self, reports: Reports, mixing: Mixing) -> list[str]:
        """Looks for parameters that have run away, which only a density that does not fall off allows."""
        statistics, parameters = mixing.statistics, self.columns.mask(self.columns.parameters)
        # A chain may also come to rest against the limit of floating point, and seem to have converged there.
        low, high = statistics["q5"], statistics["max"]
        underflows = (low > 0) & (low < 1e-250) & (high > 1e100 * low)
        runaway = parameters & (underflows | (np.maximum(-statistics["min"], high) > 1e200))
        names = [self.columns.labels[column] for column in np.flatnonzero(runaway)]
        if not names and not mixing.reaches(LEAST_ESS):
            positions = np.array([report["position"] for report in reports])
            names = self._flat_coordinates(positions) or self._ridge_coordinates(positions, mixing)
        if not names:
            return []
        return [
            f"The posterior seems improper: the density does not fall off along {', '.join(names[:4])}, so no number "
            "of draws would converge. Use proper priors, and check that the data inform every parameter."
        ]

    def _flat_coordinates(self, positions: NDArray[np.float64]) -> list[str]:
        """Those along which the density falls no faster than 1/x, far beyond where a chain ended."""
        position, flat = positions[np.abs(positions).max(axis=1).argmax()], []
        for coordinate in np.argsort(-np.abs(position))[:20]:
            if abs(position[coordinate]) < 100:
                break
            factors = np.array([1, 2, 1e2, 1e4, 1e8])
            probes = np.tile(position, (len(factors), 1))
            probes[:, coordinate] *= factors
            log_densities = self.model.density.log_terms(probes).sum(axis=1) + np.log(factors)
            if (log_densities >= log_densities[0] - 1).all():
                flat.append(self.model.coordinate_names[coordinate])
        return flat

    def _ridge_coordinates(self, positions: NDArray[np.float64], mixing: Mixing) -> list[str]:
        """Those in which the chains have wandered very far apart, with no valley between them as between modes."""
        far = np.flatnonzero(np.ptp(positions, axis=0) > 1e5)
        if mixing.least_ess > 20 or not far.size:
            return []
        *ends, middle = self.model.density.log_terms(np.vstack([positions, positions.mean(axis=0)])).sum(axis=1)
        return [self.model.coordinate_names[coordinate] for coordinate in far] if middle > min(ends) - 10 else []
