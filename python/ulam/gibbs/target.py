"""A model as a Gibbs sweep sees it.

For a model's text, the state holds the parameters on their own scales, since that is where conditionals are simple.
A function has no terms to read, so its state stays in its unconstrained coordinates.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.errors import InputError
from ulam.gibbs import algebra
from ulam.gibbs.plan import DensityNodes, Outline
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays, builder
from ulam.modeling.arrays import Floats, Integers
from ulam.modeling.data import Data
from ulam.modeling.scope import Scope
from ulam.modeling.structure import Block

if TYPE_CHECKING:
    from ulam import Model


def places_of(block: Block) -> Integers:
    return np.arange(block.coordinates.start, block.coordinates.stop)


def bounds_of(block: Block) -> list[Expr]:
    """Those of its support, with infinities for none."""
    ends = ((block.support.lower, -math.inf), (block.support.upper, math.inf))
    return [lift(block.value.graph, infinity if end is None else end) for end, infinity in ends]


def moving_bounds(block: Block) -> list[Expr]:
    return [end for end in bounds_of(block) if end.values is None]


class Target:
    def __init__(self, model: "Model", data: Any) -> None:
        self.model, self.is_text = model, model.text is not None
        extra = Data(data)
        columns = Data({name: extra.column(name) for name in extra.names} | model._data.used)
        if model.text is not None:
            self.structure, self.scope = builder.build_on_own_scales(model.text, model._data)
            self.scope.data = columns
        else:
            self.structure, self.scope = model.structure, Scope(columns, {}, allows_missing=False)
            self.scope.graph, self.scope.values = model.structure.graph, dict(model.structure.parameters)
        structure = self.structure
        self.graph, self.blocks = structure.graph, structure.blocks
        self.layout = {name: shape for name, shape in model.layout.items() if name[0] != "_" or not self.is_text}
        self._recorder = structure.compiled([], []) if self.is_text else model.density
        self._statements = [statement.log_density for statement in structure.priors + structure.likelihoods]
        # On its own scale a parameter does not follow bounds that move, so the density must hold those back.
        self._walls = {block: _walls(block) for block in self.blocks if self.is_text and moving_bounds(block)}
        recorded = [(structure.parameters | structure.derived)[name].node for name in self.layout]
        joint = DensityNodes([term.node for term in (*self._statements, *self._walls.values())], recorded, [])
        self.outline = Outline(self.graph, structure.dimension, [joint if self.is_text else model.density])
        # The places of coordinates that kernels keep, and those of the same in the model's own position.
        self.copies: list[tuple[list[int], slice]] = []

    def named(self, name: str) -> list[Block]:
        return [block for block in self.blocks if block.name == name]

    def terms(self, blocks: Sequence[Block]) -> list[Expr]:
        """Those of the log density that depend on these blocks, but for bounds that the update itself will keep."""
        walls = [wall for block, wall in self._walls.items() if block not in blocks or self.bounds_itself(block)]
        varying = algebra.reached([block.value for block in blocks], terms := self._statements + walls)
        return [term for term in terms if term.node in varying]

    def bounds_itself(self, block: Block) -> bool:
        return bool(algebra.reached([block.value], moving_bounds(block)))

    def limits(self, block: Block) -> list[Expr]:
        """Those of each element while the others stay as they are."""
        x, (lower, upper) = block.value, bounds_of(block)
        if self.bounds_itself(block):
            return [lift(self.graph, -math.inf), lift(self.graph, math.inf)]
        if block.support.kind != "ordered":
            return [lower, upper]
        first, last = (end.broadcast((*x.shape[:-1], 1)) for end in (lower, upper))
        return [arrays.concatenate([first, x[..., :-1]], -1), arrays.concatenate([x[..., 1:], last], -1)]

    def states(self, positions: Floats) -> Floats:
        """From the model's unconstrained positions, a row for each."""
        states = np.zeros((len(positions), self.outline.length))
        originals = [block.value if self.is_text else block.free for block in self.model.structure.blocks]
        for block, values in zip(self.blocks, arrays.evaluate(originals, positions), strict=True):
            states[:, block.coordinates] = values.reshape(len(values), -1)
        for places, coordinates in self.copies:
            states[:, places] = positions[:, coordinates]
        return states

    def values(self, state: Floats) -> dict[str, Any]:
        """The parameters and the derived quantities."""
        record, values, end = self._recorder.record(state[None, : self.structure.dimension])[0], {}, 0
        for name, shape in self.model.layout.items():
            values[name] = record[end : (end := end + math.prod(shape))].reshape(shape)[()]
        return values | {name: values[name].astype(np.int64) for name in self.structure.discrete}

    def changed(self, state: Floats, changes: Mapping[str, Floats]) -> Floats:
        """A copy with these parameters' values, or an InputError if one is outside its support."""
        state = state.copy()
        for block in (block for block in self.blocks if block.name in changes):
            values, support = block.own_part(changes[block.name][None]), block.support
            lower, upper = (
                None if end is None else lift(self.graph, end).values for end in (support.lower, support.upper)
            )
            free = support.unconstrain(values, lower, upper)
            if np.isnan(free).any() or not np.isfinite(values).all():
                ends = (None if end is None or end.ndim else float(end) for end in (lower, upper))
                shown = np.array2string(values[0], threshold=12)
                raise InputError(f"{block.name} is {shown}, but it must be {support.describe(*ends)}")
            state[block.coordinates] = (values if self.is_text else free).ravel()
        return state


def _walls(block: Block) -> Expr:
    lower, upper = bounds_of(block)
    return ((block.value >= lower) * (block.value <= upper)).where(0.0, -math.inf)
