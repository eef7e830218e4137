"""What every distribution has: symbolic arguments, a log density made of graph nodes, and draws."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.supports import Kind

Limits: TypeAlias = tuple[Expr | None, Expr | None]


@dataclass(frozen=True)
class Domain:
    """What an argument must be. `holds` works on numbers, and on symbolic arrays too if it is `guarded`."""

    description: str
    holds: Callable[[Any], Any]
    # Whether a density that is given a wrong value would fail to be NaN by itself.
    guarded: bool = False
    # How many of the last axes make up one value.
    rank: int = 0


REAL = Domain("a finite number", np.isfinite)
SCALE = Domain("positive and finite", lambda x: (x > 0) * (x < math.inf))
SHAPE = Domain(SCALE.description, SCALE.holds, guarded=True)
RATE = Domain("finite and not negative", lambda x: (x >= 0) * (x < math.inf))
PROBABILITY = Domain("from 0 to 1", lambda x: (x >= 0) * (x <= 1))
COUNT = Domain("a whole number that is not negative", lambda x: (x >= 0) * (x < math.inf) * (x == np.rint(x)))


class Distribution:
    """A family, with its arguments. Subclasses write `density` and `draw`, and for truncation the two tails."""

    # The first is the usual one.
    names: ClassVar[tuple[str, ...]]
    parameters: Mapping[str, Domain]
    defaults: ClassVar[Mapping[str, float]] = {}
    # Other keywords: the parameter that each gives, and how.
    keywords: ClassVar[Mapping[str, tuple[str, Callable[[Expr], Expr] | None]]] = {}
    kind: Kind = "real"
    # How many of the last axes make up one value.
    rank = 0
    discrete = False
    # The least and greatest values, unless `limits` says otherwise, and whether a value may equal them.
    least: float | None = None
    greatest: float | None = None
    closed = True

    def __init__(self, *arguments: Expr) -> None:
        self.arguments = list(arguments)

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def event_shape(self) -> Shape:
        """The shape of one value."""
        return ()

    @property
    def batch_shape(self) -> Shape:
        """The shape over which the arguments vary."""
        shapes = [x.shape[: max(x.ndim - rank, 0)] for x, rank in zip(self.arguments, self.ranks, strict=True)]
        distinct = set(shapes) - {()}
        try:
            return np.broadcast_shapes(*distinct) if len(distinct) > 1 else next(iter(distinct), ())
        except ValueError:
            listed = " and ".join(str(shape) for shape in shapes if shape)
            raise InputError(f"the arguments of {self.name} have the shapes {listed}, which do not fit") from None

    @property
    def ranks(self) -> list[int]:
        return [domain.rank for domain in self.parameters.values()]

    def with_arguments(self, arguments: Sequence[Expr]) -> Self:
        other = copy.copy(self)
        other.arguments = list(arguments)
        return other

    def limits(self) -> Limits:
        graph = self.arguments[0].graph
        lower, upper = (None if end is None else lift(graph, end) for end in (self.least, self.greatest))
        return lower, upper

    def check(self) -> None:
        """Refuses arguments that are known, and wrong."""
        for (name, domain), argument in zip(self.parameters.items(), self.arguments, strict=True):
            if (values := argument.values) is None:
                continue
            holds = domain.holds(values if values.ndim else float(values))
            if not (holds.all() if values.ndim else holds):
                index = int(np.argmin(holds))
                value = values[np.unravel_index(index, np.shape(holds))]
                shown = (
                    ""
                    if np.ndim(value) > 1
                    else np.array2string(value, threshold=8)
                    if np.ndim(value)
                    else f"{value:g}"
                )
                found = f", but{in_row(np.shape(holds), index)} it is {shown}" if shown else ""
                raise InputError(f"the {name} of {self.name} must be {domain.description}{found}")

    def log_density(self, x: Expr) -> Expr:
        """For each value, which is taken to be within the limits. It is NaN where an argument is wrong."""
        result: Expr = self.density(x, *self.arguments)
        for domain, argument in zip(self.parameters.values(), self.arguments, strict=True):
            if domain.guarded and argument.values is None and arrays.finite_log(argument) is None:
                guard = domain.holds(argument).where(0.0, math.nan)
                result = result + (guard.reduce("sum", -1) if domain.rank else guard)
        return result

    def contains(self, x: Expr) -> Expr:
        """Whether each element is within the limits."""
        lower, upper = self.limits()
        inside = x == x.apply("rint") if self.discrete else lift(x.graph, 1.0)
        if lower is not None:
            inside = inside * (x >= lower if self.closed else x > lower)
        if upper is not None:
            inside = inside * (x <= upper if self.closed else x < upper)
        return inside

    def log_density_anywhere(self, x: Expr) -> Expr:
        inside = self.contains(x)
        for _ in range(min(self.rank, inside.ndim)):
            inside = inside.reduce("min", -1)
        return inside.where(self.log_density(x), -math.inf)

    def log_tail(self, x: Expr, *, upper: bool) -> Expr:
        """log P(X > x), or log P(X ≤ x)."""
        least, greatest = self.limits()
        x = x.apply("floor") if self.discrete else x
        tail: Expr = (self.log_sf if upper else self.log_cdf)(x, *self.arguments)
        below = x == -math.inf if least is None else x < least if self.discrete else x <= least
        above = x >= (math.inf if greatest is None else greatest)
        none, everything = (above, below) if upper else (below, above)
        return none.where(-math.inf, everything.where(0.0, tail))

    def density(self, x: Expr, /, *arguments: Any, **unused: Any) -> Any:
        raise NotImplementedError

    def log_cdf(self, x: Expr, /, *arguments: Any, **unused: Any) -> Any:
        raise InputError(f"{self.name} has no distribution function, and so cannot take lower= or upper=")

    def log_sf(self, x: Expr, /, *arguments: Any, **unused: Any) -> Any:
        return arrays.log1mexp(self.log_cdf(x, *arguments))

    def draw(self, rng: Any, size: Shape, /, *arguments: Any, **unused: Any) -> Any:
        """An array of `size` values. The arguments are NumPy arrays that broadcast to that size."""
        raise NotImplementedError

    def draws(self, rng: Any, size: Shape, arguments: Sequence[Floats]) -> Floats:
        """As `draw`, but NaN where an argument is wrong."""
        with np.errstate(all="ignore"):
            try:
                return np.asarray(self.draw(rng, size, *arguments), float)
            except ValueError:
                pass
            # NumPy refuses all the draws for the sake of one.
            results = np.full((math.prod(size), *self.event_shape), np.nan)
            rows = [as_rows(x, size, rank) for x, rank in zip(arguments, self.ranks, strict=True)]
            pending = [(0, len(results))]
            for _ in range(2000):
                if not pending:
                    break
                first, end = pending.pop(0)
                try:
                    results[first:end] = self.draw(rng, (end - first,), *(x[first:end] for x in rows))
                except ValueError:
                    pending += [(first, (first + end) // 2), ((first + end) // 2, end)] * (end - first > 1)
            return results.reshape(size + self.event_shape)


def as_rows(values: Floats, size: Shape, rank: int) -> Floats:
    """An argument for `size` values, along one first axis."""
    own = values.shape[values.ndim - rank :]
    return np.broadcast_to(values, size + own).reshape(math.prod(size), *own)


def in_row(shape: Shape, flat_index: int) -> str:
    if not shape:
        return ""
    row, *rest = np.unravel_index(flat_index, shape)
    return f" in row {row}{''.join(f', column {index}' for index in rest)} (counting from 0)"


def other_names(**parameters: str) -> dict[str, tuple[str, Callable[[Expr], Expr] | None]]:
    """Keywords that mean the same as a parameter, given as its name and theirs with spaces between."""
    return {other: (name, None) for name, others in parameters.items() for other in others.split()}
