"""A varying number of like components, under the user's own prior and likelihood."""

import dataclasses
import math
import reprlib
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import JumpColumns
from ulam.jumps.counted import Counted
from ulam.jumps.family import Family, log_weights
from ulam.modeling import predictive
from ulam.modeling.arrays import Shape
from ulam.modeling.data import Data
from ulam.modeling.model import Model
from ulam.models import inputs
from ulam.models.jump_defaults import log_poisson
from ulam.options import chain_seed, one_of, whole_number
from ulam.sampling.native import Plots
from ulam.sampling.source import Reports
from ulam.sampling.verdict import Findings, Mixing

MOST_COMPONENTS = 200
PROBES = 16


class Components(Family):
    """A model with an unknown number `k` of like components, such as spectral lines or sources.

    >>> lines = Components('''
    ...     centre ~ uniform(0, 10, size=k)
    ...     height ~ lognormal(0, 1, size=k)
    ...     y ~ normal(sum(height[j] * exp(-(x - centre[j])^2) for j in range(k)), 0.1)
    ... ''', data={"x": [1, 2, 3], "y": [0.4, 1.1, 0.3]}, k_max=4)

    Args:
        text: A model in which `k` is known. Parameters of the size k belong to the components, and the rest are shared.
        data: As for `ulam.Model`.
        k_max: The most components.
        k_min: The fewest.
        k_mean: Gives k a Poisson prior with this mean. By default its prior is uniform.
        k_prior: Or a weight for each k from `k_min` to `k_max`.
        log_likelihood: A function of the parameters by name, if the text holds only their priors.
        compile: As for `Model.from_log_density`.
        order_by: The parameter by which draws put the components in order. By default, the first of theirs.
    """

    __module__ = "ulam"

    def __init__(
        self,
        text: str,
        data: Any = None,
        *,
        k_max: int,
        k_min: int = 0,
        k_mean: float | None = None,
        k_prior: Any = None,
        log_likelihood: Callable[..., Any] | None = None,
        compile: bool | None = None,
        order_by: str | None = None,
    ) -> None:
        if not isinstance(text, str):
            raise InputError(f"Components takes the text of a model, not {reprlib.repr(text)}.")
        most = whole_number("k_max", k_max, 1, MOST_COMPONENTS)
        counts = range(whole_number("k_min", k_min, 0, most), most + 1)
        self.log_priors = _log_priors(counts, k_mean, k_prior)
        if "k" in (table := Data(data)):
            raise InputError("The data have a column k, but that name is for the number of components. Rename it.")
        # Two counts show which arrays grow, and whether the components' order matters.
        probe = Counted(text, table, max(2, counts[0]), log_likelihood, compile)
        larger = probe.at(probe.k + 1)
        shapes, padded = _growth(probe, larger)
        self._own = [name for name in probe.parameters if name in padded]
        _check_priors(probe, self._own)
        self.models = [{probe.k: probe, larger.k: larger}.get(k) or probe.at(k) for k in counts]
        self.columns = JumpColumns.of(counts, shapes, padded, [name for name in shapes if name not in probe.parameters])
        self._places = [self._places_in(model, k) for model, k in zip(self.models, counts, strict=True)]
        self._axes, is_symmetric = self._study(larger)
        key = self._own[0] if order_by is None else one_of("order_by", order_by, self._own)
        self._key = sum(math.prod(shapes[name]) for name in self._own[: self._own.index(key)]) if is_symmetric else None
        self.columns = dataclasses.replace(self.columns, key=key if is_symmetric else None)
        self.observed, self._warnings = probe.observed, probe.warnings

    @property
    def default_draws(self) -> int:
        return min(1000 if any(model.why_not_compiled for model in self.models) else 2000, super().default_draws)

    def with_method(self, method: object) -> Self:
        components = super().with_method(method)
        components.models = [model.afresh() if isinstance(model, Counted) else model for model in self.models]
        reasons = (model.why_not_compiled for model in reversed(components.models) if model.why_not_compiled)
        components.why_not_compiled = next(
            reasons, "the moves are Python functions" if components.kernel.moves else None
        )
        return components

    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain:
        member = self._first_member(index)
        model = self.models[member]
        start = model.starting_points(1, chain_seed(seed, index))[0].tolist() if model.density.dimension else []
        least = self.columns.counts[0]
        return _core.components_chain(
            self.native(), self._places, least, self._axes, self._key, (member, start), settings
        )

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found = super().findings(reports, mixing)
        found.notes += self._warnings
        return found

    def plots(self) -> Plots:
        from ulam.jumps.plots import whereabouts

        return {"components": whereabouts, **super().plots()} if self.columns.key else super().plots()

    def __repr__(self) -> str:
        counts = self.columns.counts
        return f"<ulam.Components: {counts[0]} to {counts[-1]}, each with {', '.join(self._own)}>"

    def _first_member(self, chain: int) -> int:
        """Chains start at different k, but not at 0, where the data may be impossible."""
        members = range(self.columns.counts[0] == 0, len(self.models))
        return members[chain % 4 * (min(len(members), 10) - 1) // 3]

    def _places_in(self, model: Model, k: int) -> list[int]:
        """The model's coordinates in the core's order: the shared ones, and then those of each component."""
        shared: list[int] = []
        own = {name: np.zeros((k, *self.columns.shapes[name][1:]), int) for name in self._own}
        for name in model.parameters:
            expected = own[name].shape if name in own else self.columns.shapes.get(name)
            if model.layout[name] != expected:
                raise InputError(f"With k = {k}, {name} has the shape {model.layout[name]}, not {expected}.")
        for block in model.structure.blocks:
            coordinates = range(block.coordinates.start, block.coordinates.stop)
            if block.name in own:
                own[block.name].flat[slice(None) if block.places is None else block.places.ravel()] = coordinates
            else:
                shared += coordinates
        return shared + (np.hstack([places.reshape(k, -1) for places in own.values()]).ravel().tolist() if k else [])

    def _study(self, model: Counted) -> tuple[list[list[float]], bool]:
        """The prior's centre, scale and bounds for each coordinate of a component, and whether their order matters."""
        positions, rng = model.starting_points(PROBES, 0), np.random.default_rng(0)
        draws = np.repeat(positions, 20, axis=0)
        limits = np.tile([[-math.inf], [math.inf]], positions.shape[1])
        for block in (block for block in model.structure.blocks if block.name in self._own):
            assert block.prior is not None and block.prior.distribution is not None
            values, bounds = (
                predictive.draw(block.prior.distribution, block.value.shape, draws, rng),
                block.bounds(draws),
            )
            draws[:, block.coordinates] = block.support.unconstrain(values, *bounds)
            for limit, bound in zip(limits, bounds, strict=True):
                if bound is not None:
                    limit[block.coordinates] = np.broadcast_to(bound[0], block.support.shape).ravel()
        width = sum(math.prod(self.columns.shapes[name][1:]) for name in self._own)
        places = np.reshape(self._places_in(model, model.k)[-model.k * width :], (model.k, width))
        # A vague prior on a positive number has draws that underflow.
        free = np.nan_to_num(draws[:, places].reshape(-1, width), posinf=700, neginf=-700)
        low, centre, high = np.quantile(free, [0.25, 0.5, 0.75], axis=0)
        axes = np.column_stack([centre, np.where(high > low, (high - low) / 2, 1), *limits[:, places[0]]])
        return axes.tolist(), _is_symmetric(model, positions, places)


def _log_priors(counts: range, k_mean: float | None, k_prior: Any) -> list[float]:
    if k_mean is None:
        return log_weights("k_prior", np.ones(len(counts)) if k_prior is None else k_prior, len(counts), "k")
    if k_prior is not None:
        raise InputError("Give k_mean or k_prior, but not both.")
    return log_poisson(inputs.number("k_mean", k_mean, positive=True), counts[-1])[counts[0] :]


def _growth(model: Counted, larger: Counted) -> tuple[dict[str, Shape], dict[str, int]]:
    """The shapes that are recorded, of one entry where an array grows with k, and by how much those exceed k."""
    shapes, padded = {}, {}
    for name, shape in model.layout.items():
        is_parameter = name in model.parameters
        extra = shape[0] - model.k if shape else -1
        if larger.layout.get(name) == shape:
            shapes[name] = shape
        elif extra >= 0 and larger.layout.get(name) == (shape[0] + 1, *shape[1:]) and not (is_parameter and extra):
            shapes[name], padded[name] = shape[1:], extra
        elif is_parameter:
            raise InputError(
                f"{name} has the shape {shape} when k = {model.k}. A parameter must have a fixed size, or k entries "
                "along its first axis. In place of k + 1 levels, use one level and k steps."
            )
    if not any(name in padded for name in model.parameters):
        raise InputError("No parameter has the size k. Write a component's as in `centre ~ uniform(0, 1, size=k)`.")
    return shapes, padded


def _check_priors(model: Model, names: list[str]) -> None:
    for block in (block for block in model.structure.blocks if block.name in names):
        assert block.prior is not None
        if block.support.kind != "real":
            raise block.prior.line.error(
                "components are born one at a time, so they cannot be ordered or share a total. Draws put them in "
                "order anyway. For Dirichlet weights, give each a gamma and divide by their sum"
            )
        if not block.prior.normalised:
            raise block.prior.line.error("a component needs a proper prior, such as uniform, since its width sets p(k)")


def _is_symmetric(model: Model, positions: NDArray[np.float64], places: NDArray[np.int_]) -> bool:
    """A swap and a rotation generate every order."""
    before = model.density.log_terms(positions).sum(axis=1)
    for order in (np.roll(places, 1, axis=0), places[[1, 0, *range(2, len(places))]]):
        moved = positions.copy()
        moved[:, places] = positions[:, order]
        if not np.allclose(model.density.log_terms(moved).sum(axis=1), before, rtol=1e-10, atol=1e-8):
            return False
    return True
