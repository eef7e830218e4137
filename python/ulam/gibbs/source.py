"""Gibbs chains on a model, and the faults that are peculiar to them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.gibbs.sweep import Sweep
from ulam.kernels import Gibbs
from ulam.sampling.columns import Columns
from ulam.sampling.density_source import MOST_RESTARTS
from ulam.sampling.source import Reports, count_divergences, total
from ulam.sampling.verdict import Findings, Mixing, Statistics

if TYPE_CHECKING:
    from ulam import Model

SCOUTS = 8


class GibbsSource:
    method = "gibbs"

    def __init__(self, model: "Model", kernel: Gibbs, *, chains: int, warmup: int | None, init: Any, seed: int) -> None:
        self._is_free = init is None and warmup != 0
        # Latent classes make local modes, and a chain falls into one within a few sweeps.
        has_classes = any(math.prod(model.layout[name]) > 1 for name in model.discrete)
        scouts = SCOUTS if self._is_free and has_classes else 1
        positions = model.starting_points(chains * scouts, seed, init=init, allows_discrete=True)
        self._seed, self._restarted = seed, set[int]()
        self.model, self._warmup, self._checks = model, warmup, kernel.check
        self._sweep = sweep = Sweep(model, kernel)
        target, self.why_not_compiled = sweep.target, model.why_not_compiled
        if sweep.called_back:
            self.why_not_compiled = f"the update of {', '.join(sweep.called_back)} runs in Python."
        if not (parameters := [name for name in model.parameters if name in target.layout]):
            raise InputError("Every parameter's name begins with _, so none would be recorded.")
        self.columns = Columns(target.layout, parameters, [name for name in model.discrete if name in target.layout])
        self._plan, self._starts = _core.GibbsPlan(target.outline), target.states(positions).reshape(chains, scouts, -1)

    def chains(self) -> list[_core.Chain]:
        return [self._plan.chain(start.tolist(), self._warmup) for start in self._starts]

    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        """Starts afresh any chain that sits far below the others."""
        for attempt in range(1, 1 + MOST_RESTARTS * self._is_free):
            recent = np.array([report["warmup_log_densities"] for report in run.reports()])
            heights = np.median(recent, axis=1)
            # The log density varies by about this much in a normal posterior, and far more slowly in a funnel.
            spread = max(recent.std(axis=1).max(), math.sqrt(self.model.density.dimension / 2))
            if not (lost := np.flatnonzero(heights < heights.max() - 10 - 6 * spread).tolist()):
                return
            seed = (self._seed + attempt * 0x9E3779B97F4A7C15) % 2**64
            positions = self.model.starting_points(math.prod(self._starts.shape[:2]), seed, allows_discrete=True)
            starts = self._sweep.target.states(positions).reshape(self._starts.shape)
            for chain in lost:
                run.replace(chain, self._plan.chain(starts[chain].tolist(), self._warmup))
            self._restarted.update(lost)
            warm_up()

    def fixed_columns(self, statistics: Statistics) -> NDArray[np.bool_] | None:
        if not (self.columns.mask(self.columns.parameters) & ~np.isnan(statistics["frozen_chain"])).any():
            return None
        first, second = map(
            self.model.constrain, np.random.default_rng(0).uniform(-1, 1, (2, self.model.density.dimension))
        )
        return np.concatenate([np.isclose(first[name], second[name], 1e-14, 0).ravel() for name in self.columns.shapes])

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found = Findings(self._wrong_conditionals(reports), list(self.model.warnings))
        if divergences := count_divergences(self, reports, mixing):
            found.faults.append(
                f"There were divergences in {divergences:,} trajectories of NUTS, so the chains may miss a narrow part "
                'of the posterior. Try method="gibbs", which uses slices in its place.'
            )
        if nans := total(reports, "nans"):
            found.notes.append(
                f"The log density was NaN at {nans:,} proposals, which were rejected as if it were -inf."
            )
        if self._restarted:
            found.notes.append(
                f"{len(self._restarted)} of the {len(reports)} chains first settled in a local mode far below the "
                "others, and started again."
            )
        if mixing.apart.any() and any(self.model.layout[name] for name in self.model.discrete):
            found.notes.append(
                "If the chains differ only in how they label classes, give the classes an order with ordered=True. "
                "Summing a discrete parameter out, with mixture or logsumexp, often mixes better still."
            )
        return found

    def _wrong_conditionals(self, reports: Reports) -> list[str]:
        if not (self._checks and self._sweep.conditionals):
            return []
        ends = [np.array(report["position"]) for report in reports[:8]]
        others = [self._sweep.target.values(state) for state in (*ends[1:], self._starts[0, 0])]
        return [
            f"The distribution given for {conditional.key} is not its conditional in this model: the two densities do "
            "not change alike. Check its arguments. If it is meant to differ, as when collapsed, pass check=False."
            for conditional in self._sweep.conditionals
            if not all(map(conditional.is_right, ends, others))
        ]
