"""Adds up the values that belong to each element of a parameter, with as little work in each sweep as can be."""

import numpy as np

from ulam import _core
from ulam.gibbs import algebra
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Integers

_MOST_PRODUCTS, _DEEPEST = 12, 16


def summed_by(values: Expr, owners: Integers, count: int) -> Expr:
    """For each of `count` owners, the sum of its values. An owner of -1 is none."""
    rows = np.flatnonzero(owners >= 0)
    places = owners.ravel()[rows].astype(np.uint32)
    if not values.ndim:
        return values.apply("_multiply_or_zero", np.bincount(places, minlength=count))
    owned = values.broadcast(owners.shape).gathered(rows.astype(np.uint32))
    if count == 1:
        return algebra.total([owned], values.graph).reshape([1])
    return Expr(values.graph, _core.scatter(values.graph, owned.node, places, count))


def expanded_sum(values: Expr, owners: Integers, count: int) -> Expr:
    """The same, without a pass over the rows if the data can be summed beforehand.

    Over the rows of each group g, `(y - b[g] * x) * tau` adds up to `(sum(y) - b * sum(x)) * tau`.
    """
    products = _products(values, owners, count, _DEEPEST) if owners.size > 2 * count else None
    if products is None:
        return summed_by(values, owners, count)
    parts = [outside.apply("_multiply_or_zero", summed_by(data, owners, count)) for outside, data in products]
    return sum(parts[1:], parts[0])


def _products(values: Expr, owners: Integers, count: int, depth: int) -> list[tuple[Expr, Expr]] | None:
    """The values as a sum of products, each of something that an owner's rows share, and of known data."""
    one = lift(values.graph, 1.0)
    if values.values is not None or not values.ndim:
        return [(one, values) if values.ndim else (values, one)]
    name, operands = arrays.made_by(values)
    if name == "gather" and values.graph.operation(values.node)[0] == name:
        is_owned, shared = owners >= 0, np.zeros(count, np.uint32)
        shared[owners[is_owned]] = taken = np.broadcast_to(algebra.positions(values, operands[0]), owners.shape)[
            is_owned
        ]
        return [(operands[0].gathered(shared), one)] if (shared[owners[is_owned]] == taken).all() else None
    if not depth or name not in ("negative", "add", "subtract", "multiply", "divide"):
        return None
    sides = [_products(operand, owners, count, depth - 1) for operand in operands]
    if (left := sides[0]) is None or (right := sides[-1]) is None:
        return None
    if name == "multiply":
        products = [(a * c, b * d) for a, b in left for c, d in right]
    elif name == "divide":
        products = [(a / c, b / d) for a, b in left for c, d in right] if len(right) == 1 else []
    else:
        products = left * (name != "negative") + [(a if name == "add" else -a, b) for a, b in right]
    return products if 0 < len(products) <= _MOST_PRODUCTS else None
