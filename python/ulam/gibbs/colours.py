"""Splits a parameter's elements into colours. Those of one colour share no term, and so can be updated together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulam import _core
from ulam.gibbs import algebra
from ulam.gibbs.sums import summed_by
from ulam.language.symbolic import Expr, lift
from ulam.modeling.arrays import Integers

# With more elements than this to a term, each element takes its turn alone.
_WIDEST = 16
_MOST_COLOURS = 32


@dataclass
class Colour:
    elements: Integers
    owners: list[Integers] | None
    """For each element of each term, the number in this colour of the element that it depends on, or -1."""

    def log_densities(self, terms: Sequence[Expr], graph: _core.Graph) -> Expr:
        """Of each element. The terms may have become single numbers."""
        if self.owners is None:
            return algebra.total(terms, graph)
        pairs = [(term, owners) for term, owners in zip(terms, self.owners, strict=True) if owners.max(initial=-1) >= 0]
        parts = [summed_by(term, owners, len(self.elements)) for term, owners in pairs]
        return sum(parts[1:], parts[0]) if parts else lift(graph, 0.0)


def colour(x: Expr, terms: Sequence[Expr], *, is_ordered: bool) -> list[Colour]:
    tables = _dependencies(x, terms) if x.size > 1 else None
    if tables is not None:
        indices = np.arange(x.size).reshape(x.shape)
        neighbours = [np.stack([indices[..., 1:], indices[..., :-1]], -1)] if is_ordered else []
        shades = _shades(x.size, tables + neighbours)
        if shades.max() < min(_MOST_COLOURS, x.size - 1):
            return [_of_shade(np.flatnonzero(shades == shade), x.size, tables) for shade in range(shades.max() + 1)]
    return [Colour(np.array([element]), None) for element in range(x.size)]


def _of_shade(elements: Integers, size: int, tables: list[Integers]) -> Colour:
    # The extra entry is for the padding.
    numbers = np.full(size + 1, -1)
    numbers[elements] = np.arange(len(elements))
    return Colour(elements, [numbers[table].max(axis=-1) for table in tables])


def _shades(size: int, tables: list[Integers]) -> Integers:
    """Greedily."""
    codes = [np.zeros(0, np.int64)]
    for table in tables:
        for first, second in zip(*np.triu_indices(table.shape[-1], 1), strict=True):
            ends = table[..., first].ravel(), table[..., second].ravel()
            earlier, later = np.minimum(*ends), np.maximum(*ends)
            codes.append(np.unique((later * size + earlier)[earlier >= 0]))
    shades, taken = [0] * size, [0] * size
    for code in np.unique(np.concatenate(codes)).tolist():
        later, earlier = divmod(code, size)
        bits = taken[later] = taken[later] | 1 << shades[earlier]
        shades[later] = (~bits & (bits + 1)).bit_length() - 1
    return np.array(shades)


def _dependencies(x: Expr, terms: Sequence[Expr]) -> list[Integers] | None:
    """For each element of each term, those of x on which it depends, along a last axis that is padded with -1."""
    tables = {x.node: np.arange(x.size).reshape(*x.shape, 1)}
    for node, name, operands in algebra.between([x], terms):
        own = [tables.get(operand.node) for operand in operands]
        if (table := _table(node, name, operands, own)) is None or table.shape[-1] > _WIDEST:
            return None
        tables[node.node] = np.broadcast_to(table, (*node.shape, table.shape[-1]))
    return [tables[term.node] for term in terms]


def _table(node: Expr, name: str, operands: list[Expr], own: list[Integers | None]) -> Integers | None:
    known = [table for table in own if table is not None]
    if name == "gather":
        return known[0].reshape(-1, known[0].shape[-1])[algebra.positions(node, operands[0])]
    if name == "concat":
        width = max(table.shape[-1] for table in known)
        rows = [np.full((operand.size, width), -1) for operand in operands]
        for padded, table in zip(rows, own, strict=True):
            if table is not None:
                padded[:, : table.shape[-1]] = table.reshape(-1, table.shape[-1])
        return np.concatenate(rows).reshape(*node.shape, width)
    if (axis := _core.reduced_axis(node.graph, node.node)) is not None:
        return _merged_along(known[0], axis)
    if name == "matmul":
        known = [
            np.expand_dims(_merged_along(table, 1 - side), 1 - side)
            for side, table in enumerate(own)
            if table is not None
        ]
    elif name == "solve" and own[0] is None:
        known = [_merged_along(known[0], 0)]
    elif name in algebra.STRUCTURAL:
        return None
    if all(np.array_equal(table, known[0]) for table in known[1:]):
        return known[0]
    return _distinct(np.concatenate([np.broadcast_to(table, (*node.shape, table.shape[-1])) for table in known], -1))


def _merged_along(table: Integers, axis: int) -> Integers:
    moved = np.moveaxis(table, axis, -2)
    return _distinct(moved.reshape(*moved.shape[:-2], moved.shape[-2] * moved.shape[-1]))


def _distinct(table: Integers) -> Integers:
    table = np.sort(table, axis=-1)
    table[..., 1:][table[..., 1:] == table[..., :-1]] = -1
    return np.sort(table, axis=-1)[..., -(table >= 0).sum(axis=-1).max(initial=1) :]
