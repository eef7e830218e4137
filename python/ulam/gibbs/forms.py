"""Finds whether a log density is a sum of powers and logarithms of a parameter's elements, and with what coefficients.

That is what conjugacy comes to. If the terms in x are `a log x + b x`, its conditional is a gamma, whichever
distributions and formulas they came from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ulam import _core
from ulam.gibbs import algebra
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays

LOG, LOG_COMPLEMENT = "log x", "log(1 - x)"
Basis: TypeAlias = float | str
"""A power of x, or one of the logarithms."""

_MOST_BASES = 6


@dataclass
class Form:
    """An array in which each element is a sum of terms in one element of x. Its parts broadcast to its shape."""

    owner: Expr
    """That element, which may depend on other parameters. Where it is -1 there is none, and the terms mean nothing."""
    terms: dict[Basis, Expr]


def separate(x: Expr, terms: Sequence[Expr], *, is_positive: bool, is_simplex: bool) -> list[Form] | None:
    """Forms of full shape, whose elements add up to the terms but for a constant; or None if there are none."""
    graph = x.graph
    forms = {x.node: Form(lift(graph, np.arange(x.size).reshape(x.shape)), {1.0: lift(graph, 1.0)})}
    # Linear combinations of forms that have different owners, and the forms that they combine.
    combined: set[int] = set()
    frontier: dict[int, Expr] = {}
    # The least shares of a simplex, which may be tested for being negative, as they never are.
    least: set[int] = set()
    for node, name, operands in algebra.between([x], terms):
        varies = [operand.node in forms or operand.node in combined for operand in operands]
        parts = [forms.get(operand.node) for operand in operands]
        if any(operand.node in least for operand in operands):
            if name != "less_equal" or arrays.number_in(operands[0]) != 0:
                return None
        elif is_simplex and name == "min" and parts[0] is not None and _has_terms(parts[0], {1.0: 1.0}):
            least.add(node.node)
            continue
        if not any(varies) or (is_simplex and name == "sum" and _sums_whole_rows(node, operands[0], parts[0], x)):
            continue
        is_simple = not any(operand.node in combined for operand in operands)
        form = _form(node, name, operands, parts, is_positive) if is_simple else None
        if form is not None and len(form.terms) <= _MOST_BASES:
            forms[node.node] = form
        elif algebra.is_linear(name, operands, varies):
            combined.add(node.node)
            frontier |= {operand.node: operand for operand in operands if operand.node in forms}
        else:
            return None
    weighted = [(term, lift(graph, 1.0)) for term in terms if term.node in forms]
    if frontier:
        whole = sum((term.reduce("sum") for term in terms if term.node in combined), lift(graph, 0.0))
        weighted += zip(frontier.values(), algebra.gradient(whole, list(frontier.values())), strict=True)
    return [
        Form(
            forms[node.node].owner.broadcast(node.shape),
            {basis: _weighted(factor, weight) for basis, factor in forms[node.node].terms.items() if basis != 0},
        )
        for node, weight in weighted
    ]


def degree(sources: Sequence[Expr], terms: Sequence[Expr]) -> float:
    """Of the terms as a polynomial in the sources, which is infinite if they are none."""
    degrees = {source.node: 1.0 for source in sources}
    for node, name, operands in algebra.between(sources, terms):
        own = [degrees.get(operand.node, 0.0) for operand in operands]
        if algebra.is_linear(name, operands, [each > 0 for each in own]):
            degrees[node.node] = max(own)
        elif name in ("multiply", "matmul"):
            degrees[node.node] = sum(own)
        else:
            return np.inf
    return max((degrees.get(term.node, 0.0) for term in terms), default=0.0)


def _weighted(factor: Expr, weight: Expr) -> Expr:
    """A branch that is not taken has no weight, and its factor may be NaN."""
    name, operands = arrays.made_by(weight)
    if name == "gather" and operands[0].size == 1:
        weight = operands[0].reshape(())
    elif (values := weight.values) is not None and values.size and (values == values.flat[0]).all():
        weight = lift(weight.graph, float(values.flat[0]))
    return factor.apply("_multiply_or_zero", weight) if weight.ndim else factor * weight


def _sums_whole_rows(node: Expr, operand: Expr, form: Form | None, x: Expr) -> bool:
    """Such sums of a simplex are 1."""
    if form is None or not _has_terms(form, {1.0: 1.0}) or (owners := form.owner.values) is None:
        return False
    length, rows = x.shape[-1], np.broadcast_to(owners, operand.shape)
    is_along_rows = _core.reduced_axis(x.graph, node.node) == operand.ndim - 1 and operand.shape[-1] == length
    return is_along_rows and bool((rows[..., 0] % length == 0).all() and (np.diff(rows) == 1).all())


def _has_terms(form: Form, numbers: dict[Basis, float]) -> bool:
    values = {basis: factor.values for basis, factor in form.terms.items()}
    return values.keys() == numbers.keys() and all(np.all(values[basis] == numbers[basis]) for basis in numbers)


def _form(node: Expr, name: str, operands: list[Expr], parts: list[Form | None], is_positive: bool) -> Form | None:
    if name in ("gather", "concat"):
        return _rearranged(node, operands, parts)
    if name == "where":
        return None if parts[0] is not None else _chosen(operands[0], parts[1], parts[2])
    if algebra.is_guard(name, operands):
        return parts[0]
    owner, *others = (part.owner for part in parts if part is not None)
    if name in algebra.STRUCTURAL or not all(_is_same(owner, other) for other in others):
        return None
    sums: list[dict[Basis, Expr]] = [part.terms if part else {0.0: x} for part, x in zip(parts, operands, strict=True)]
    terms = _arithmetic(name, sums, is_positive)
    return None if terms is None else Form(owner, terms)


def _is_same(first: Expr, second: Expr) -> bool:
    if first.node == second.node:
        return True
    return (one := first.values) is not None and (other := second.values) is not None and bool((one == other).all())


def _arithmetic(name: str, sums: list[dict[Basis, Expr]], is_positive: bool) -> dict[Basis, Expr] | None:
    first, last = sums[0], sums[-1]
    one = lift(next(iter(first.values())).graph, 1.0)
    if name in ("negative", "subtract"):
        negated = {basis: -factor for basis, factor in last.items()}
        return negated if name == "negative" else _added([*first.items(), *negated.items()])
    if name == "add":
        return _added([*first.items(), *last.items()])
    if name == "multiply":
        return _product(first, last)
    if name == "divide" and last.keys() == {0.0}:
        return {basis: factor / last[0.0] for basis, factor in first.items()}
    if name == "divide":
        inverse = _power(last, -1.0, is_positive)
        return inverse and _product(first, inverse)
    if name == "sqrt":
        return _power(first, 0.5, is_positive)
    if name == "power" and last.keys() == {0.0} and (exponent := arrays.number_in(last[0.0])) is not None:
        return _power(first, exponent, is_positive)
    if name not in ("log", "log1p") or not is_positive:
        return None
    inside = first if name == "log" else _added([*first.items(), (0.0, one)])
    if _has_terms(Form(one, inside), {0.0: 1.0, 1.0: -1.0}):
        return {LOG_COMPLEMENT: one}
    (basis, factor), *rest = inside.items()
    return None if rest or isinstance(basis, str) else {LOG: one * basis, 0.0: factor.apply("log")}


def _added(terms: Sequence[tuple[Basis, Expr]]) -> dict[Basis, Expr]:
    total: dict[Basis, Expr] = {}
    for basis, factor in terms:
        total[basis] = total[basis] + factor if basis in total else factor
    return total


def _product(first: dict[Basis, Expr], second: dict[Basis, Expr]) -> dict[Basis, Expr] | None:
    terms: list[tuple[Basis, Expr]] = []
    for left, left_factor in first.items():
        for right, right_factor in second.items():
            if not isinstance(left, str) and not isinstance(right, str):
                terms.append((left + right, left_factor * right_factor))
            elif left == 0 or right == 0:
                terms.append((left or right, left_factor * right_factor))
            else:
                return None
    return _added(terms)


def _power(terms: dict[Basis, Expr], exponent: float, is_positive: bool) -> dict[Basis, Expr] | None:
    (basis, factor), *rest = terms.items()
    if rest or isinstance(basis, str) or not (is_positive or exponent.is_integer()):
        return None
    return {basis * exponent: factor**exponent}


def _chosen(condition: Expr, if_true: Form | None, if_false: Form | None) -> Form:
    owner = condition.where(*(-1.0 if side is None else side.owner for side in (if_true, if_false)))
    sides = [side.terms for side in (if_true, if_false) if side is not None]
    pairs = {basis: [side.get(basis, lift(owner.graph, 0.0)) for side in sides] for side in sides for basis in side}
    return Form(owner, {basis: x[0] if x[0].node == x[-1].node else condition.where(*x) for basis, x in pairs.items()})


def _rearranged(node: Expr, operands: list[Expr], parts: list[Form | None]) -> Form:
    zero, known = lift(node.graph, 0.0), [part for part in parts if part is not None]

    def moved(pieces: list[Expr]) -> Expr:
        is_uniform = not pieces[0].ndim and all(piece.node == pieces[0].node for piece in pieces)
        return pieces[0] if is_uniform else algebra.rebuilt(node, operands, pieces)

    def factors(basis: Basis) -> Expr:
        filler = next((x for part in known if not (x := part.terms.get(basis, zero)).ndim), zero)
        return moved([filler if part is None else part.terms.get(basis, zero) for part in parts])

    owner = moved([zero - 1.0 if part is None else part.owner for part in parts])
    return Form(owner, {basis: factors(basis) for part in known for basis in part.terms})
