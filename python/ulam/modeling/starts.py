"""Finds dispersed points of finite density from which chains can start.

A prior may state a parameter's scale, as normal(3e8, 1e6) does, or only be vague, as normal(0, 1000) is. So there are
two kinds of candidate: spread as the prior is, and near zero wherever the prior allows it. The density decides.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.modeling import arrays, predictive
from ulam.modeling.arrays import Floats
from ulam.modeling.structure import Block, Structure

_ROUNDS = 40
_PRIOR_DRAWS = 25


def starting_points(
    structure: Structure, density: _core.Density, inits: Sequence[Mapping[str, Floats]], rng: Any
) -> Floats:
    """A start for each of `inits`, which hold the values that the user gave."""
    count = len(inits)
    starts, wanted = np.zeros((count, structure.dimension)), np.arange(count)
    is_fixed = all(len(init) == len(structure.parameters) for init in inits)
    for attempt in range(1 if is_fixed else _ROUNDS):
        tries = 2 if attempt < 2 else max(2, min(32, 100_000 // max(structure.dimension * len(wanted), 1)))
        owners = np.tile(wanted, tries)
        is_wide = np.repeat(np.arange(tries) % 2 == 1, len(wanted))
        candidates = _candidates(structure, [inits[owner] for owner in owners], is_wide, attempt, rng)
        is_smooth = not structure.discrete and density.has_gradient
        table = density.gradients(candidates) if is_smooth else density.log_terms(candidates)
        with np.errstate(invalid="ignore"):
            scores = np.where(np.isfinite(table).all(1), table[:, 0] + table[:, 1], -np.inf)
        # The wide candidate is the more dispersed, and so wins unless it is far worse.
        scores = (scores + is_wide * (10 + 2 * structure.dimension)).reshape(tries, len(wanted))
        best = scores.argmax(0) * len(wanted) + np.arange(len(wanted))
        starts[wanted] = candidates[best]
        if attempt == 0:
            first_failures = starts.copy()
        if not len(wanted := wanted[scores.max(0) == -np.inf]) or (structure.discrete and attempt == 3):
            return starts
    found = np.setdiff1d(np.arange(count), wanted)
    if len(found) and not any(inits):
        return _near_the_found(density, starts, wanted, found, rng)
    raise NoStart(first_failures[wanted[0]])


class NoStart(Exception):
    def __init__(self, position: Floats) -> None:
        self.position = position


def _candidates(
    structure: Structure, inits: Sequence[Mapping[str, Floats]], is_wide: Any, attempt: int, rng: Any
) -> Floats:
    noise = rng.uniform(-1, 1, (len(inits), structure.dimension))
    # When the usual range fails, try others, both smaller and larger.
    reach = 2.0 if attempt < 4 else 2 * 10 ** rng.uniform(-1, min(attempt / 5, 8), (len(inits), 1))
    positions: Floats = noise * reach
    for block in structure.blocks:
        own = positions[:, block.coordinates]
        if attempt >= 4 and (block.support.kind != "real" or block.support.lower is not None):
            own[:] = np.arcsinh(own) * 2
        if block.support.kind == "whole" or block.typical is not None:
            _draw_outright(block, positions, rng)
        elif block.prior is not None and (attempt < 4 or attempt % 2) and block.prior.distribution is not None:
            _follow_prior(block, positions, noise[:, block.coordinates], is_wide, rng)
        if rows := [row for row, init in enumerate(inits) if block.name in init]:
            given = positions[rows]
            values = block.own_part(np.array([inits[row][block.name] for row in rows]))
            bounds = (block.support.lower, block.support.upper)
            is_loose = any(getattr(end, "values", 0) is None for end in bounds)
            try:
                structure.place(block, values, given, strict=True)
            except InputError as error:
                # A bound that depends on a parameter that was not given may yet be met by another candidate.
                if not is_loose or all(len(inits[row]) == len(structure.parameters) for row in rows):
                    raise InputError(f"In init, {error}") from None
            positions[rows] = given
    return positions


def _draw_outright(block: Block, positions: Floats, rng: Any) -> None:
    """A discrete parameter comes from its prior, and a missing value from the others in its column."""
    shape, bounds = (len(positions), *block.support.shape), block.bounds(positions)
    if block.prior is not None and block.prior.distribution is not None:
        values = predictive.draw(block.prior.distribution, shape[1:], positions, rng)
    else:
        values = rng.choice(block.typical, shape)
    free = block.support.unconstrain(values, *bounds).reshape(shape)
    least = bounds[0] if bounds[0] is not None and block.support.kind == "whole" else 0.0
    positions[:, block.coordinates] = np.where(np.isfinite(free), free, least).reshape(len(free), -1)


def _follow_prior(block: Block, positions: Floats, noise: Floats, is_wide: Any, rng: Any) -> None:
    support, prior = block.support, block.prior
    assert prior is not None and prior.distribution is not None
    if prior.distribution.name == "flat" or not noise.size:
        return
    # Elements, and candidates, that share their arguments can share their draws.
    shape, distribution = support.shape, prior.distribution
    if support.kind == "real" and not distribution.rank:
        shape = (1,) * (len(shape) - len(distribution.batch_shape)) + distribution.batch_shape
    rows = positions if any(argument.values is None for argument in distribution.arguments) else positions[:1]
    values = predictive.draw(distribution, shape, rows, rng, (_PRIOR_DRAWS,)).reshape(-1, *shape)
    bounds = [
        end if end is None or len(end) == 1 else np.concatenate([end] * _PRIOR_DRAWS) for end in block.bounds(rows)
    ]
    free = support.unconstrain(np.sort(values) if prior.ordered else values, *bounds)
    free = free.reshape(_PRIOR_DRAWS, len(rows), *(shape if support.kind == "real" else support.free_shape))
    low, centre, high = np.sort(free, axis=0)[[_PRIOR_DRAWS // 6, _PRIOR_DRAWS // 2, -1 - _PRIOR_DRAWS // 6]]
    own, noise = (x.reshape(len(x), *support.free_shape) for x in (positions[:, block.coordinates], noise))
    is_wide = is_wide.reshape(-1, *[1] * len(support.free_shape))
    with np.errstate(invalid="ignore"):
        spread = (high - low) / 2
        is_usable = np.isfinite(spread)
        if support.kind != "real" or support.lower is not None or support.upper is not None:
            # On a logarithmic scale, a prior this wide says nothing.
            is_usable &= (spread < 5) | (support.kind == "ordered")
        near_zero = ~is_wide & (spread > 2) & (np.abs(centre) < 3 * spread)
        own = np.where(is_usable & ~near_zero, centre + spread * noise, own)
    positions[:, block.coordinates] = own.reshape(len(own), -1)


def _near_the_found(density: _core.Density, starts: Floats, wanted: Any, found: Any, rng: Any) -> Floats:
    """Moves the starts that failed towards those that did not, until they are possible too."""
    anchors = starts[rng.choice(found, len(wanted))]
    for _ in range(1100):
        starts[wanted] = (starts[wanted] + anchors) / 2
        table = density.gradients(starts[wanted]) if density.has_gradient else density.log_terms(starts[wanted])
        failed = ~np.isfinite(table).all(1)
        wanted, anchors = wanted[failed], anchors[failed]
        if not len(wanted):
            break
    starts[wanted] = anchors
    return starts


def explain(structure: Structure, position: Floats) -> str | None:
    """Says which statement has no finite density at a position, and why."""
    for statement in sorted(structure.priors + structure.likelihoods, key=lambda statement: statement.line.number):
        [density] = arrays.evaluate([statement.log_density], position[None])
        if np.isfinite(density).all():
            continue
        first, shape = int(np.isfinite(density).argmin()), density.shape[1:]
        row = first if statement.places is None or statement.places.shape != shape else statement.places.flat[first]
        text = f"On line {statement.line.number}, `{statement.line.written}` gives {density.flat[first]:g}"
        text += f" in row {np.unravel_index(row, shape)[0] if len(shape) > 1 else row}" if shape else ""
        if (distribution := statement.distribution) is not None and statement.value is not None:
            named = dict(zip(distribution.parameters, distribution.arguments, strict=False))
            named = {statement.name: statement.value} | named
            shown = [
                f"{name} is {np.broadcast_to(values[0], shape).flat[first]:.6g}"
                for name, values in zip(named, arrays.evaluate(list(named.values()), position[None]), strict=True)
                if not distribution.rank and not any(distribution.ranks)
            ]
            text += f", where {', '.join(shown)}" if shown else ""
        return text + "."
    return None
