"""Distributions that are made of others: mixtures and truncations. And the flat prior, which has only bounds."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift, new_input
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.distributions.base import Distribution, Domain, Limits, as_rows, in_row
from ulam.modeling.distributions.discrete import SHARES, draw_category, log_shares

MAX_COMPONENTS = 1000

_BOUND = Domain("a number", lambda x: x == x)
_T = TypeVar("_T")


def _log_sum(terms: Iterator[Expr]) -> Expr:
    return functools.reduce(lambda total, term: total.apply("logaddexp", term), terms)


def _combined(operation: str, first: Expr, second: Expr) -> Expr:
    return first if first.node == second.node else first.apply(operation, second)


class Compound(Distribution):
    """Its arguments are its own, and then those of each part."""

    def __init__(self, own: Sequence[Expr], parts: Sequence[Distribution]) -> None:
        super().__init__(*own, *(argument for part in parts for argument in part.arguments))
        self.parts = list(parts)
        self.discrete, self.rank, self.kind = parts[0].discrete, parts[0].rank, parts[0].kind

    @property
    def event_shape(self) -> Shape:
        return self.parts[0].event_shape

    @property
    def ranks(self) -> list[int]:
        return super().ranks + [rank for part in self.parts for rank in part.ranks]

    def by_part(self, arguments: Sequence[_T]) -> Iterator[tuple[Distribution, Sequence[_T]]]:
        end = len(self.parameters)
        for part in self.parts:
            end += len(part.arguments)
            yield part, arguments[end - len(part.arguments) : end]

    def with_arguments(self, arguments: Sequence[Expr]) -> Self:
        other = super().with_arguments(arguments)
        other.parts = [part.with_arguments(own) for part, own in self.by_part(arguments)]
        return other

    def check(self) -> None:
        own = copy.copy(self)
        own.arguments = self.arguments[: len(self.parameters)]
        Distribution.check(own)
        for part in self.parts:
            part.check()


class Mixture(Compound):
    names = ("mixture",)
    parameters = {"weights": SHARES}

    def __init__(self, weights: Expr, parts: Sequence[Distribution]) -> None:
        """One part stands for as many as there are weights, along the last axis of its arguments."""
        if not weights.ndim or (len(parts) == 2 and weights.shape[-1] != 2):
            weights = arrays.concatenate([weights[..., None], (1.0 - weights)[..., None]], -1)
        if not 0 < (count := weights.shape[-1]) <= MAX_COMPONENTS:
            raise InputError(f"a mixture takes from 1 to {MAX_COMPONENTS} weights, not {count}")
        if len(parts) == 1 and parts[0].batch_shape[-1:] == (count,):
            parts = [_component(parts[0], index) for index in range(count)]
        if len(parts) != count:
            found = f"{len(parts)} components" if len(parts) > 1 else f"arguments of shape {parts[0].batch_shape}"
            raise InputError(f"this mixture has {count} weights, but {found}")
        if len({(part.discrete, part.kind, part.event_shape) for part in parts}) > 1:
            raise InputError("the components of a mixture must be all discrete or all continuous, and of one shape")
        if any(isinstance(part, Flat) for part in parts):
            raise InputError("flat() has no total, and so cannot be part of a mixture; use uniform")
        super().__init__([weights], parts)

    def limits(self) -> Limits:
        def outermost(operation: str, ends: list[Expr | None]) -> Expr | None:
            known = [end for end in ends if end is not None]
            return functools.reduce(functools.partial(_combined, operation), known) if len(known) == len(ends) else None

        limits = [part.limits() for part in self.parts]
        return outermost("minimum", [ends[0] for ends in limits]), outermost("maximum", [ends[1] for ends in limits])

    def contains(self, x: Expr) -> Expr:
        return functools.reduce(functools.partial(_combined, "maximum"), (part.contains(x) for part in self.parts))

    def _mixed(self, term: Callable[[Distribution], Expr]) -> Expr:
        logs = log_shares(self.arguments[0])
        return _log_sum(_plus(term(part), logs[..., index]) for index, part in enumerate(self.parts))

    def log_density(self, x: Expr) -> Expr:
        return self._mixed(lambda part: part.log_density_anywhere(x))

    def log_tail(self, x: Expr, *, upper: bool) -> Expr:
        return self._mixed(lambda part: part.log_tail(x, upper=upper))

    def draw(self, rng: Any, size: Shape, *arguments: Floats) -> Any:
        chosen = draw_category(rng, size, arguments[0])[(..., *[None] * self.rank)]
        result = np.full(size + self.event_shape, np.nan)
        for index, (part, own) in enumerate(self.by_part(arguments)):
            np.copyto(result, part.draws(rng, size, own), where=chosen == index)
        return result


def _plus(density: Expr, log_weight: Expr) -> Expr:
    """Their sum. A weight joins the density's own constant, if it has one, which spares a pass over the rows."""
    name, operands = arrays.made_by(density)
    if name == "add" and not operands[1].shape and not log_weight.shape:
        return operands[0] + (operands[1] + log_weight)
    return density + log_weight


def _component(whole: Distribution, index: int) -> Distribution:
    def pick(argument: Expr, rank: int) -> Expr:
        if argument.ndim <= rank:
            return argument
        return argument[(..., min(index, argument.shape[-1 - rank] - 1), *[slice(None)] * rank)]

    return whole.with_arguments(list(map(pick, whole.arguments, whole.ranks)))


def _is_infinite(bound: Expr) -> bool:
    return (values := bound.values) is not None and bool(np.isinf(values).all())


def _check_order(lower: Expr | None, upper: Expr | None, *, may_meet: bool) -> None:
    if lower is not None and upper is not None:
        fits = (lower <= upper if may_meet else lower < upper).values
        if fits is not None and not fits.all():
            raise InputError(f"the bounds leave no possible value{in_row(fits.shape, int(fits.argmin()))}")


class Flat(Distribution):
    """A constant density of 1 between its bounds, which may be infinite."""

    names = ("flat",)
    parameters = {"lower": _BOUND, "upper": _BOUND}

    def limits(self) -> Limits:
        lower, upper = (None if _is_infinite(bound) else bound for bound in self.arguments)
        return lower, upper

    def check(self) -> None:
        super().check()
        _check_order(*self.arguments, may_meet=False)

    def density(self, x: Expr, lower: Expr, upper: Expr) -> Expr:
        return lift(x.graph, 0.0)

    def draw(self, rng: Any, size: Shape, lower: Floats, upper: Floats) -> Any:
        width = upper - lower
        return lower + np.where(np.isfinite(width), width, np.nan) * rng.random(size)


class Truncated(Compound):
    """A distribution between two bounds, both included, and scaled up to a total of 1."""

    parameters = {"lower": _BOUND, "upper": _BOUND}

    def __init__(self, whole: Distribution, lower: Expr, upper: Expr) -> None:
        if whole.rank:
            raise InputError(f"{whole.name} is a distribution of arrays, which cannot take lower= or upper=")
        super().__init__([lower.apply("ceil"), upper.apply("floor")] if whole.discrete else [lower, upper], [whole])

    @property
    def name(self) -> str:
        return self.parts[0].name

    def limits(self) -> Limits:
        def innermost(operation: str, bound: Expr, own: Expr | None) -> Expr | None:
            return own if _is_infinite(bound) else bound if own is None else _combined(operation, bound, own)

        least, greatest = self.parts[0].limits()
        return innermost("maximum", self.arguments[0], least), innermost("minimum", self.arguments[1], greatest)

    def check(self) -> None:
        super().check()
        _check_order(*self.arguments[:2], may_meet=self.discrete)
        _check_order(*self.limits(), may_meet=self.discrete)

    def contains(self, x: Expr) -> Expr:
        lower, upper = self.arguments[:2]
        inside = self.parts[0].contains(x)
        inside = inside if _is_infinite(lower) else inside * (x >= lower)
        return inside if _is_infinite(upper) else inside * (x <= upper)

    def _log_mass(self, lower: Expr, upper: Expr) -> Expr:
        """Of the whole distribution above `lower` and up to `upper`, from whichever tail keeps its digits."""
        tail = self.parts[0].log_tail
        if _is_infinite(upper):
            return tail(lower, upper=True)
        if _is_infinite(lower):
            return tail(upper, upper=False)
        below = tail(lower, upper=False)
        on_the_left = below < -math.log(2)
        more = on_the_left.where(tail(upper, upper=False), tail(lower, upper=True))
        less = on_the_left.where(below, tail(upper, upper=True))
        return (less < more).where(more + arrays.log1mexp(less - more), -math.inf)

    @property
    def _excluded_end(self) -> Expr:
        return self.arguments[0] - 1.0 if self.discrete else self.arguments[0]

    def log_density(self, x: Expr) -> Expr:
        mass = self._log_mass(self._excluded_end, self.arguments[1])
        density = self.parts[0].log_density(x)
        if not self.parts[0].closed:
            # A value that is rounded onto an open end must not get the density of a pole there.
            density = (density == math.inf).where(-math.inf, density)
        return density - (mass == -math.inf).where(math.inf, mass)

    def log_tail(self, x: Expr, *, upper: bool) -> Expr:
        low, high = self._excluded_end, self.arguments[1]
        x = x.apply("maximum", low).apply("minimum", high)
        return (self._log_mass(x, high) if upper else self._log_mass(low, x)) - self._log_mass(low, high)

    def draw(self, rng: Any, size: Shape, *arguments: Floats) -> Any:
        """By rejection while that pays, and then by inverting the distribution function."""
        rows = [as_rows(values, size, rank) for values, rank in zip(arguments, self.ranks, strict=True)]
        results, wanted = np.empty(math.prod(size)), np.arange(math.prod(size))
        while len(wanted):
            lower, upper, *own = (values[wanted] for values in rows)
            tries = self.parts[0].draws(rng, (max(1, 200 // len(wanted)), len(wanted)), own)
            inside = (tries >= lower) & (tries <= upper)
            results[wanted] = tries[inside.argmax(0), np.arange(len(wanted))]
            before, wanted = len(wanted), wanted[~inside.any(0)]
            if len(wanted) > 0.95 * before:
                results[wanted] = self._inverted(rng.random(len(wanted)), [values[wanted] for values in rows])
                break
        return results.reshape(size)

    def _inverted(self, shares: Floats, arguments: list[Floats]) -> Floats:
        """The least x at which the distribution function reaches each share, by bisection over all the floats."""
        graph = _core.Graph()
        x = new_input(graph)
        symbolic = self.with_arguments([new_input(graph, values.shape[1:]) for values in arguments])
        program = graph.compile([symbolic.log_tail(x, upper=False).node])
        table = np.column_stack([shares, *(values.reshape(len(shares), -1) for values in arguments)])

        def mirrored(bits: Any) -> Any:
            """Makes the order of floats' bits that of the floats, and back."""
            return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)

        low, high = (mirrored(np.full(len(shares), end).view(np.int64)) for end in (-1e308, 1e308))
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            table[:, 0] = mirrored(middle).view(np.float64)
            reached = program.evaluate(table)[:, 0] >= np.log(shares)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        found = mirrored(high).view(np.float64) + 0.0
        return np.where(found < 1e308, found, np.nan)
