"""What a model is made of, once its text or function has been read."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift, new_input
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Integers, Shape
from ulam.modeling.distributions import Distribution, Flat
from ulam.modeling.supports import MAX_PARAMETERS, Support
from ulam.modeling.syntax import Line


@dataclass(eq=False)
class Statement:
    """One `~` or `target +=`. A loop's statement covers all its passes, along a first axis."""

    line: Line
    # Its elements add up to the statement's term in the log density.
    log_density: Expr
    distribution: Distribution | None = None
    # What stands left of ~.
    value: Expr | None = None
    # The parameter or column, or else the text of the expression.
    name: str = ""
    # The flat indices in that name's array, unless the statement is about all of it.
    places: Integers | None = None
    ordered: bool = False
    # False where the density lacks a constant: flat(), `target +=`, and ordering of unlike elements.
    normalised: bool = True
    # The data left of ~, if some are missing. Those are NaN here, and parameters in `value`.
    gapped: Floats | None = None

    @property
    def data(self) -> Floats | None:
        """What is observed, if the left side is data."""
        return self.gapped if self.gapped is not None or self.value is None else self.value.values


@dataclass(eq=False)
class Block:
    """A run of coordinates, and the parameter or part of one that they make."""

    name: str
    support: Support
    free: Expr
    value: Expr
    coordinates: slice
    places: Integers | None = None
    prior: Statement | None = None
    # For the missing values of a column, those that are there.
    typical: Floats | None = None

    def bounds(self, positions: Floats) -> list[Floats | None]:
        """The lower and upper bound at each position, in a form that broadcasts against values."""
        graph, rank = self.value.graph, len(self.support.shape)
        ends = (self.support.lower, self.support.upper)
        return [
            None if end is None else arrays.with_rank(arrays.evaluate([lift(graph, end)], positions)[0], rank)
            for end in ends
        ]

    def own_part(self, values: Floats) -> Floats:
        """This block's share of a parameter's values, which lie along a first axis."""
        return values if self.places is None else values.reshape(len(values), -1)[:, self.places]


@dataclass(eq=False)
class Structure:
    graph: _core.Graph
    blocks: list[Block] = field(default_factory=list)
    jacobians: list[Expr] = field(default_factory=list)
    priors: list[Statement] = field(default_factory=list)
    likelihoods: list[Statement] = field(default_factory=list)
    parameters: dict[str, Expr] = field(default_factory=dict)
    derived: dict[str, Expr] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    # For each column with gaps that are imputed, their block and where they are.
    missing: dict[str, tuple[Block, NDArray[np.bool_]]] = field(default_factory=dict)
    # Whether the inputs are the parameters' own values, in place of unconstrained coordinates.
    is_on_own_scales: bool = False

    @property
    def discrete(self) -> list[str]:
        return list(dict.fromkeys(block.name for block in self.blocks if block.support.kind == "whole"))

    @property
    def dimension(self) -> int:
        return self.blocks[-1].coordinates.stop if self.blocks else 0

    @property
    def is_prior_proper(self) -> bool:
        priors = [block.prior and block.prior.distribution for block in self.blocks]
        return all(
            prior is not None and not (isinstance(prior, Flat) and any(end is None for end in prior.limits()))
            for prior in priors
        )

    def add_block(self, name: str, support: Support) -> Block:
        if self.dimension + math.prod(support.shape) > MAX_PARAMETERS:
            raise InputError(f"{name} takes the model past the limit of {MAX_PARAMETERS:,} parameters")
        free = new_input(self.graph, support.shape if self.is_on_own_scales else support.free_shape)
        value, jacobians = (free, []) if self.is_on_own_scales else support.constrain(free)
        self.jacobians += jacobians
        self.blocks.append(Block(name, support, free, value, slice(self.dimension, self.dimension + free.size)))
        return self.blocks[-1]

    def compiled(self, prior: list[Expr], likelihood: list[Expr]) -> _core.Density:
        """The density whose terms are the totals of these arrays. The Jacobians join the prior."""
        recorded = [x.node for x in (*self.parameters.values(), *self.derived.values())]
        terms = [x.node for x in self.jacobians + prior]
        return _core.Density(self.graph, terms, [x.node for x in likelihood], recorded)

    def label(self, block: Block, element: int) -> str:
        flat = element if block.places is None else int(block.places.flat[element])
        return arrays.label(block.name, self.parameters[block.name].shape, flat)

    def place(self, block: Block, values: Floats, positions: Floats, *, strict: bool) -> None:
        """Writes the coordinates of a block's values. Earlier blocks must be there already, for the bounds' sake."""
        bounds = block.bounds(positions)
        free = positions[:, block.coordinates] = block.support.unconstrain(values, *bounds)
        if (wrong := ~np.isfinite(free) if strict else np.isnan(free)).any():
            row, element = np.unravel_index(wrong.argmax(), wrong.shape)
            shape: Shape = (len(positions), *block.support.shape)
            values = np.broadcast_to(values, shape)
            lower, upper = (None if end is None else np.broadcast_to(end, shape)[row].flat[element] for end in bounds)
            if block.support.kind in ("real", "whole"):
                found = f"{self.label(block, int(element))} is {values[row].flat[element]:g}"
            else:
                found = f"{block.name} is {np.array2string(values[row], threshold=12)}"
            raise InputError(
                f"{found}, which is outside its support: it must be {block.support.describe(lower, upper)}."
            )
