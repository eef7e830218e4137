"""Exact draws for continuous parameters whose conditionals are of a known family."""

import math
from collections.abc import Sequence

import numpy as np

from ulam.gibbs import algebra, forms
from ulam.gibbs.colours import colour
from ulam.gibbs.forms import LOG, LOG_COMPLEMENT, Basis, Form
from ulam.gibbs.plan import Quadratic, Step, Tally, Update
from ulam.gibbs.sums import expanded_sum
from ulam.gibbs.target import Target, bounds_of, moving_bounds, places_of
from ulam.language.symbolic import Expr, lift, stack
from ulam.modeling import arrays
from ulam.modeling.distributions.multivariate import InverseWishart, MultivariateNormal
from ulam.modeling.structure import Block

# The most elements that are drawn from one multivariate normal: if they could go apart, and if they are all coupled.
MOST_JOINED, MOST_COUPLED = 48, 400
# For up to this many elements, a vector pass for each beats one scalar pass for all.
_MOST_MASKED = 6


def exact_update(target: Target, block: Block) -> Update | None:
    kind, terms = block.support.kind, target.terms([block])
    if kind == "covariance":
        return _inverse_wishart(target, block, terms)
    if kind not in ("real", "ordered", "simplex") or target.bounds_itself(block):
        return None
    floor = bounds_of(block)[0].values
    is_positive = kind == "simplex" or (floor is not None and bool((floor >= 0).all()))
    found = forms.separate(block.value, terms, is_positive=is_positive, is_simplex=kind == "simplex")
    if found is not None:
        return _separable(target, block, found)
    if kind == "simplex" or forms.degree([block.value], terms) != 2:
        return None
    if kind == "real" and block.value.size <= MOST_JOINED:
        return joint_normal(target, [block])
    colours = colour(block.value, algebra.addends(terms, block.value), is_ordered=kind == "ordered")
    if kind == "real" and colours[0].owners is None:
        return joint_normal(target, [block]) if block.value.size <= MOST_COUPLED else None
    return _coloured_normal(target, block, [each.elements for each in colours])


def normal_groups(target: Target, blocks: Sequence[Block]) -> list[list[Block]]:
    """Small blocks that meet in a likelihood and are jointly normal, as an intercept and its slopes are.

    One at a time, they would crawl along their correlation.
    """
    observations = [statement.log_density for statement in target.structure.likelihoods]
    groups: list[tuple[list[Block], set[int]]] = []
    for block in blocks:
        if block.support.kind != "real" or block.value.size >= MOST_JOINED or moving_bounds(block):
            continue
        meets = algebra.reached([block.value], observations) & {term.node for term in observations}
        if not meets or forms.degree([block.value], target.terms([block])) != 2:
            continue
        for members, met in groups:
            values = [member.value for member in (*members, block)]
            fits = met & meets and sum(value.size for value in values) <= MOST_JOINED
            if fits and forms.degree(values, target.terms([*members, block])) == 2:
                members.append(block)
                met |= meets
                break
        else:
            groups.append(([block], meets))
    return [members for members, _ in groups if len(members) > 1]


def joint_normal(target: Target, blocks: Sequence[Block]) -> Update:
    values, outline = [block.value for block in blocks], target.outline

    def joined(parts: Sequence[Expr]) -> Expr:
        return arrays.concatenate([part.broadcast(x.shape).ravel() for part, x in zip(parts, values, strict=True)])

    slopes = joined(_slopes(target, blocks))
    direction, direction_places = outline.extend_state(slopes.shape)
    curvatures = joined(algebra.gradient(slopes * direction, values))
    limits = [joined(ends) for ends in zip(*map(bounds_of, blocks), strict=True)]
    names, places = list(dict.fromkeys(block.name for block in blocks)), np.concatenate([*map(places_of, blocks)])
    kind = Quadratic(outline.program([slopes, curvatures, *limits]), direction_places[0])
    description = "truncated " * _is_bounded(limits) + "multivariate normal"
    return Update(names, description, [Step(" and ".join(names), places.tolist(), kind)])


def _slopes(target: Target, blocks: Sequence[Block]) -> list[Expr]:
    log_density = algebra.total(target.terms(blocks), target.graph, for_derivatives=True)
    return algebra.gradient(log_density, [block.value for block in blocks])


def _coloured_normal(target: Target, block: Block, colours: Sequence[arrays.Integers]) -> Update:
    x, (slopes,), steps = block.value, _slopes(target, [block]), []
    for elements in colours:
        (curvatures,) = algebra.gradient(slopes.gathered(elements.astype(np.uint32)), [x])
        slope, value, precision = (algebra.picked(values, x, elements) for values in (slopes, x, -curvatures))
        steps.append(_normal(target, block, elements, slope + value * precision, precision))
    return Update([block.name], "normal", steps)


def _is_bounded(limits: Sequence[Expr]) -> bool:
    return not all(end.values is not None and np.isinf(end.values).all() for end in limits)


def _normal(target: Target, block: Block, elements: arrays.Integers, shift: Expr, precision: Expr) -> Step:
    limits = [algebra.picked(end, block.value, elements) for end in target.limits(block)]
    if is_bounded := _is_bounded(limits):
        # Where nothing informs an element between two limits, a very wide normal is its uniform.
        precision = precision.apply("maximum", 1e-16 / (limits[1] - limits[0]) ** 2)
    arguments = [shift / precision, 1.0 / precision.apply("sqrt"), *limits * is_bounded]
    return target.outline.draw(block.name, places_of(block)[elements], "truncated_" * is_bounded + "normal", *arguments)


def _separable(target: Target, block: Block, found: list[Form]) -> Update | None:
    x, bases, kind = block.value, {basis for form in found for basis in form.terms}, block.support.kind
    lower, upper = (end.values for end in bounds_of(block))
    starts_at_zero, powers = kind == "real" and np.all(lower == 0), [b for b in bases if not isinstance(b, str)]
    if kind == "simplex":
        family = "dirichlet" if bases <= {LOG} else None
    elif bases <= {1.0, 2.0} and 2.0 in bases:
        family = "normal"
    elif starts_at_zero and np.all(upper == math.inf) and len(powers) == 1 and LOG_COMPLEMENT not in bases:
        family = "gamma"
    else:
        family = "beta" if starts_at_zero and np.all(upper == 1) and not powers else None
    if family is None:
        return None
    sums, steps = _coefficients(target, block, found)
    zeros = lift(x.graph, np.zeros(x.size))
    logs, draw, places = sums.get(LOG, zeros), target.outline.draw, places_of(block)
    if family == "normal":
        parities = np.arange(x.size) % x.shape[-1] % 2 if kind == "ordered" else np.zeros(x.size)
        for elements in (np.flatnonzero(parities == parity) for parity in np.unique(parities)):
            shift, half = (algebra.picked(sums.get(power, zeros), zeros, elements) for power in (1.0, 2.0))
            steps.append(_normal(target, block, elements, shift, -2.0 * half))
        family = "truncated normal" if _is_bounded(target.limits(block)) else family
    elif family == "gamma":
        steps.append(draw(block.name, places, family, (logs + 1.0) / powers[0], -sums[powers[0]], 1 / powers[0]))
        family = {1: "gamma", -1: "inverse gamma"}.get(powers[0], f"gamma, of its power {powers[0]:g}")  # type: ignore[call-overload]
    elif family == "beta":
        steps.append(draw(block.name, places, family, logs + 1.0, sums.get(LOG_COMPLEMENT, zeros) + 1.0))
    else:
        steps.append(draw(block.name, places, family, x.shape[-1], logs + 1.0))
    return Update([block.name], family, steps)


def _coefficients(target: Target, block: Block, found: list[Form]) -> tuple[dict[Basis, Expr], list[Step]]:
    """Of each basis, for each element; and the steps that add up those whose owners are known only in a sweep."""
    size, steps = block.value.size, []
    sums: dict[Basis, Expr] = {}
    for form in (form for form in found if form.terms):
        if (owners := form.owner.values) is not None:
            parts = [expanded_sum(factor, owners.astype(np.int64), size) for factor in form.terms.values()]
        elif size <= _MOST_MASKED:
            masks = [form.owner == float(element) for element in range(size)]
            parts = [stack([mask.where(x, 0.0).reduce("sum") for mask in masks]) for x in form.terms.values()]
        else:
            tallies, places = target.outline.extend_state((len(form.terms), size))
            factors = [x.broadcast(form.owner.shape) if x.ndim else x for x in form.terms.values()]
            program = target.outline.program([output for factor in factors for output in (form.owner, factor)])
            steps.append(Step(block.name, places, Tally(program)))
            parts = list(tallies)
        for basis, part in zip(form.terms, parts, strict=True):
            sums[basis] = sums[basis] + part if basis in sums else part
    return sums, steps


def _inverse_wishart(target: Target, block: Block, terms: list[Expr]) -> Update | None:
    """For the covariance of multivariate normals."""
    x, prior, structure = block.value, block.prior, target.structure
    nodes, factor = {term.node for term in terms}, arrays.cholesky(block.value)
    children = [s for s in structure.priors + structure.likelihoods if s.log_density.node in nodes and s is not prior]
    if prior is None or not isinstance(prior.distribution, InverseWishart) or len(children) + 1 != len(terms):
        return None
    df, root = prior.distribution.arguments
    scale = root @ root.T
    for child in children:
        normal = child.distribution
        if not isinstance(normal, MultivariateNormal) or child.value is None or normal.arguments[1].node != factor.node:
            return None
        residuals = (child.value - normal.arguments[0]).reshape([child.value.size // len(x), len(x)])
        df, scale = df + float(len(residuals)), scale + residuals.T @ residuals
    if algebra.reached([x], [df, scale]):
        return None
    step = target.outline.draw(block.name, places_of(block), "inverse_wishart", df, arrays.cholesky(scale))
    return Update([block.name], "inverse Wishart", [step])
