"""Missing observations, which become parameters.

A column's gaps are filled when it is first read, which may be before its distribution is known. So a model with gaps is
built twice: first with any real number in them, and then with the support that the first pass showed.
"""

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift
from ulam.modeling import arrays
from ulam.modeling.arrays import Floats
from ulam.modeling.distributions import Flat
from ulam.modeling.distributions.base import in_row
from ulam.modeling.structure import Structure
from ulam.modeling.supports import Support


def refusal(name: str, is_missing: NDArray[np.bool_]) -> InputError:
    count = f", and in {is_missing.sum() - 1} more" * int(is_missing.sum() > 1)
    return InputError(
        f"{name} is missing (NaN){in_row(is_missing.shape, int(is_missing.argmax()))}{count}; drop those rows, "
        f"fill them in, or give {name} a distribution with ~ so that they are imputed"
    )


def filled(structure: Structure, name: str, support: Support | None, values: Floats) -> Expr:
    """The column, with a new parameter in its gaps."""
    gaps = np.isnan(values)
    if gaps.all():
        raise InputError(f"{name} is missing in every row; to make it a parameter, leave it out of the data")
    block = structure.add_block(f"{name}_missing", support or Support("real", (int(gaps.sum()),)))
    block.typical, structure.missing[name] = values[~gaps], (block, gaps)
    places = np.where(
        gaps, values.size + gaps.cumsum().reshape(gaps.shape) - 1, np.arange(gaps.size).reshape(gaps.shape)
    )
    known = lift(structure.graph, np.where(gaps, 0.0, values).ravel())
    return arrays.concatenate([known, block.value]).gathered(places.astype(np.uint32))


def support(structure: Structure, name: str) -> Support:
    """Of a column's gaps, from the statements that observe it. Limits that move are left to their densities."""
    _, gaps = structure.missing[name]
    ends, kinds = np.full((2, gaps.size), np.nan), set()
    for statement in structure.likelihoods:
        distribution, value = statement.distribution, statement.value
        if statement.name != name or distribution is None or value is None or isinstance(distribution, Flat):
            continue
        if distribution.kind != "real" or (distribution.discrete and distribution.rank):
            raise statement.line.error(f"{name} has missing values, which {distribution.name} cannot impute")
        kinds.add(distribution.discrete)
        for row, limit, infinity in zip(ends, distribution.limits(), (-np.inf, np.inf), strict=True):
            known = infinity if limit is None or limit.values is None else limit.values
            row[slice(None) if statement.places is None else statement.places.ravel()] = np.broadcast_to(
                known, value.shape
            ).ravel()
    if (uncovered := gaps & np.isnan(ends[0]).reshape(gaps.shape)).any() or len(kinds) > 1:
        raise refusal(name, uncovered if uncovered.any() else gaps)
    lower, upper = (
        None if np.isinf(row).any() else row[0] if (row == row[0]).all() else row for row in ends[:, gaps.ravel()]
    )
    return Support("whole" if kinds.pop() else "real", (int(gaps.sum()),), lower, upper)


def note(structure: Structure, name: str) -> str:
    block, gaps = structure.missing[name]
    return f"{name} is missing in {gaps.sum():,} of {gaps.size:,} places, which are imputed as {block.name}."
