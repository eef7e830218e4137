"""Draws from the prior, and of the observations given the parameters."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import real_array
from ulam.modeling import arrays, builder
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.data import Data
from ulam.modeling.distributions import Distribution
from ulam.modeling.structure import Block, Statement, Structure
from ulam.modeling.syntax import Fragment

MAX_NUMBERS = 1_000_000_000
_MOST_ROUNDS = 2000
_NUMBERS_AT_ONCE = 2_000_000


def generator(seed: int, purpose: int) -> Any:
    return np.random.default_rng([seed, purpose])


def draw(distribution: Distribution, shape: Shape, positions: Floats, rng: Any, copies: Shape = ()) -> Floats:
    """Arrays of this shape: for each of `copies`, one at each position."""
    batch = shape[: len(shape) - distribution.rank]
    arguments = arrays.evaluate(distribution.arguments, positions)
    aligned = [arrays.with_rank(x, len(batch) + rank) for x, rank in zip(arguments, distribution.ranks, strict=True)]
    return distribution.draws(rng, (*copies, len(positions), *batch), aligned)


def _draw_in_order(statement: Statement, positions: Floats, rng: Any) -> Floats:
    distribution, value = statement.distribution, statement.value
    assert distribution is not None and value is not None
    values = draw(distribution, value.shape, positions, rng)
    if not statement.ordered:
        return values
    if statement.normalised or distribution.name == "flat":
        return np.sort(values)
    for _ in range(_MOST_ROUNDS):
        wrong: Any = (np.diff(values) < 0).any(-1)
        if not (rows := wrong.reshape(len(values), -1).any(-1)).any():
            return values
        again = draw(distribution, value.shape, positions[rows], rng)
        values[rows] = np.where(wrong[rows][..., None], again, values[rows])
    raise statement.line.error("draws of these unlike elements are too seldom in order")


def check_room(count: int, shapes: list[Shape]) -> None:
    if (numbers := count * sum(map(math.prod, shapes))) > MAX_NUMBERS:
        raise InputError(f"These draws would be {numbers:,} numbers, and the limit is {MAX_NUMBERS:,}. Ask for fewer.")


def prior_positions(structure: Structure, data: Data, count: int, rng: Any) -> Floats:
    priors = [block.prior for block in structure.blocks if block.prior is not None]
    if len(priors) + len(structure.missing) < len(structure.blocks):
        raise InputError("Only a model that is written as text can be drawn from.")
    if extra := [statement for statement in structure.priors if statement not in priors]:
        raise extra[0].line.error("a prior on an expression of the parameters cannot be drawn from")
    positions = np.zeros((count, structure.dimension))
    graph, blocks = structure.graph, [(block, block.prior) for block in structure.blocks if block.prior is not None]
    while blocks:
        # A statement that depends on itself, or on a later one, shares a loop with it.
        together, looped = 1, False
        for index, (_, prior) in enumerate(blocks):
            if index == together:
                break
            arguments = [x.node for x in prior.distribution.arguments] if prior.distribution else []
            later = {block.free.node: number for number, (block, _) in enumerate(blocks) if number >= index}
            for node in graph.dependencies(arguments, list(later)):
                together, looped = max(together, later[node] + 1), True
        group, blocks = blocks[:together], blocks[together:]
        for step in range(len(group[0][0].value)) if looped else [None]:
            for block, prior in group:
                _draw_block(block, prior, positions, rng, step)
    for name, statements in observations(structure).items():
        if name in structure.missing:
            (block, gaps), parts = structure.missing[name], [_draw_in_order(s, positions, rng) for s in statements]
            structure.place(block, assemble(statements, parts, data)[:, gaps], positions, strict=False)
    return positions


def _draw_block(block: Block, prior: Statement, positions: Floats, rng: Any, step: int | None) -> None:
    if step is not None and prior.distribution is not None:
        one, rank = prior.distribution, block.value.ndim - prior.distribution.rank
        varies = [x.ndim == rank + own for x, own in zip(one.arguments, one.ranks, strict=True)]
        own = one.with_arguments([x[step : step + 1] if v else x for x, v in zip(one.arguments, varies, strict=True)])
        value = block.value[step : step + 1]
        prior = Statement(prior.line, value, own, value, ordered=prior.ordered, normalised=prior.normalised)
    values, bounds = _draw_in_order(prior, positions, rng), block.bounds(positions)
    if prior.distribution is not None and prior.distribution.name == "flat" and np.isnan(values).any():
        raise prior.line.error("flat() without both bounds is improper, and so cannot be drawn from")
    if step is None:
        positions[:, block.coordinates] = block.support.unconstrain(values, *bounds)
        return
    bounds = [end if end is None or end.shape[1] == 1 else end[:, step : step + 1] for end in bounds]
    free = block.support.unconstrain(values, *bounds)
    positions[:, block.coordinates.start + step * free.shape[1] :][:, : free.shape[1]] = free


def observations(structure: Structure) -> dict[str, list[Statement]]:
    """The statements whose left sides are data, by name."""
    by_name: dict[str, list[Statement]] = {}
    for statement in structure.likelihoods:
        if statement.data is not None:
            by_name.setdefault(statement.name, []).append(statement)
    return by_name


def assemble(statements: list[Statement], parts: list[Floats], data: Data) -> Floats:
    """One array from the values of a name's statements. Elements that none of them covers are as in the data."""
    count, name = len(parts[0]), statements[0].name
    if name not in data or (len(parts) == 1 and statements[0].places is None):
        whole = parts[0] if len(parts) == 1 else np.hstack([part.reshape(count, -1) for part in parts])
        return whole.reshape(count, *data.column(name).values.shape) if name in data else whole
    known = data.column(name).values
    whole = np.tile(known.ravel(), (count, 1))
    for statement, part in zip(statements, parts, strict=True):
        whole[:, slice(None) if statement.places is None else statement.places.ravel()] = part.reshape(count, -1)
    return whole.reshape(count, *known.shape)


def predict(structure: Structure, data: Data, positions: Floats, rng: Any) -> Mapping[str, Floats]:
    results = {}
    for name, statements in observations(structure).items():
        parts = []
        for statement in statements:
            shape = statement.value.shape if statement.value is not None else ()
            check_room(len(positions), [shape])
            rows = max(1, _NUMBERS_AT_ONCE // max(math.prod(shape), 1))
            parts.append(np.empty((len(positions), *shape)))
            for first in range(0, len(positions), rows):
                parts[-1][first : first + rows] = _draw_in_order(statement, positions[first : first + rows], rng)
        results[name] = assemble(statements, parts, data)
    return results


def flat_draws(draws: Any, structure: Structure) -> tuple[dict[str, Floats], Shape]:
    """The draws of each parameter along one first axis, and the leading shape that they had."""
    # A model without parameters is reached only by jumps, where k counts the draws.
    values, leading = {}, {np.shape(draws["k"])} if not structure.dimension and "k" in draws else set()
    for name, parameter in structure.parameters.items():
        if not isinstance(draws, Mapping) or name not in draws:
            raise InputError(f"The draws must be a dict by name, and have none of {name}.")
        array = real_array(draws[name])
        rank = array.ndim - parameter.ndim
        if rank < 0 or array.shape[rank:] != parameter.shape or not math.prod(array.shape[:rank]):
            raise InputError(
                f"The draws of {name} have the shape {array.shape}, but here {name} has {parameter.shape}."
            )
        leading.add(array.shape[:rank])
        values[name] = array.reshape(math.prod(array.shape[:rank]), *parameter.shape)
    if len(leading) > 1:
        raise InputError(f"The parameters have different numbers of draws: {sorted(leading)}.")
    return values, leading.pop() if leading else ()


def with_new_data(text: str, old: Data, new: Data, left_sides: list[Fragment]) -> tuple[Structure, Data]:
    """The model on new data. Columns that these lack stay as they were, but for the observations."""
    new.fixed_levels = {name: column.levels for name, column in old.used.items() if column.levels is not None}
    if not (replaced := {name: new.column(name) for name in old.used if name in new}):
        hint = did_you_mean(next(iter(new.names), ""), old.used) or f" It uses {', '.join(old.used)}."
        raise InputError(f"The new data have no column that the model uses.{hint}")

    def build(unseen: dict[str, Shape]) -> tuple[Structure, Data]:
        data = Data({name: column for name, column in (old.used | replaced).items() if name not in unseen})
        data.summaries, data.is_new = old.summaries, True
        return builder.build(text, data, unseen), data

    if all(column.values.shape == old.used[name].values.shape for name, column in replaced.items()):
        # The old observations can still be conditioned on, unless the new data rule them out.
        with contextlib.suppress(InputError):
            return build({})
    names = {name for left in left_sides for name in ([left.base_name] if left.base_name else left.names())}
    unseen = {name: old.used[name].values.shape for name in names & old.used.keys() - replaced.keys()}
    # A derived name, as after `z = log(y)`, is left out too.
    return build(
        unseen | {left.base_name: () for left in left_sides if left.base_name and left.base_name not in old.used}
    )
