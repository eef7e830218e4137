"""Updates of a parameter element by element: enumeration where it has few values, and otherwise slices."""

import functools
import math

import numpy as np

from ulam.gibbs import algebra
from ulam.gibbs.colours import Colour, colour
from ulam.gibbs.plan import Sites, Step, Update
from ulam.gibbs.target import Target, places_of
from ulam.language.symbolic import Expr, lift
from ulam.modeling.structure import Block

# The most values that are weighed: for a single number, for each element of an array, and each by a formula of its own.
MOST_VALUES, MOST_VALUES_EACH, _MOST_SPELT_OUT = 256, 32, 16


def site_update(target: Target, block: Block, *, may_enumerate: bool = True) -> Update:
    x, outline, is_whole = block.value, target.outline, block.support.kind == "whole"
    terms, (lower, upper) = algebra.addends(target.terms([block]), x), target.limits(block)
    colours = colour(x, terms, is_ordered=block.support.kind == "ordered")
    span = (upper - lower).values if is_whole and may_enumerate else None
    count = None if span is None or span.max() >= (MOST_VALUES_EACH if x.ndim else MOST_VALUES) else int(span.max()) + 1
    if count is not None and count <= _MOST_SPELT_OUT and len(colours) <= 4 and not lower.ndim:
        return Update([block.name], "enumeration", [_spelt_out(target, block, terms, each, count) for each in colours])
    limits = outline.program([end.broadcast(x.shape) if end.ndim else end for end in (lower, upper)])
    # Elements that take their turns alone share one program.
    alone = functools.cache(lambda: outline.program([algebra.total(terms, x.graph)]))
    steps = []
    for each in colours:
        program = alone() if each.owners is None else outline.program([each.log_densities(terms, x.graph)])
        kind = Sites(program, limits, each.elements.tolist(), count, is_whole)
        steps.append(Step(block.name, places_of(block)[each.elements].tolist(), kind))
    return Update([block.name], "slice" if count is None else "enumeration", steps)


def _spelt_out(target: Target, block: Block, terms: list[Expr], colour: Colour, count: int) -> Step:
    """Puts each value into the terms, where it simplifies them: `mean[z]` becomes one number."""
    x, (lower, upper) = block.value, target.limits(block)
    members = lift(x.graph, np.isin(np.arange(x.size), colour.elements).reshape(x.shape))
    logs = []
    for value in (lower + float(step) for step in range(count)):
        replaced = algebra.substitute(
            terms, {x.node: value if len(colour.elements) == x.size else members.where(value, x)}
        )
        if colour.owners is None:
            replaced = [new.broadcast(old.shape) for new, old in zip(replaced, terms, strict=True)]
        log = colour.log_densities(replaced, x.graph)
        log = algebra.picked(value <= upper, x, colour.elements).where(log, -math.inf)
        logs.append((log < math.inf).where(log, -math.inf))
    greatest = functools.reduce(lambda first, second: first.apply("maximum", second), logs)
    weights = [(log - greatest).apply("exp") for log in logs]
    return target.outline.draw(block.name, places_of(block)[colour.elements], "categorical", lower, *weights)
