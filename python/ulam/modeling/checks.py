"""Checks of a model against its data, each with a message that names the statement, row and value."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import Expr, lift
from ulam.modeling.arrays import Shape
from ulam.modeling.data import Data
from ulam.modeling.distributions import Flat
from ulam.modeling.distributions.base import in_row
from ulam.modeling.expressions import Call
from ulam.modeling.structure import Statement, Structure
from ulam.modeling.syntax import Line

_CURVED = frozenset(["log", "ln", "log2", "log10", "exp", "sqrt", "logit"])


def broadcasts(shape: Shape, target: Shape) -> bool:
    lengths = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(length in (1, wanted) for length, wanted in lengths)


def value_shape(call: Call) -> Shape:
    """`size` counts the values, and for vectors and matrices may also include their own shape."""
    batch, event, size = call.distribution.batch_shape, call.distribution.event_shape, call.size
    if size is None:
        return batch + event
    if event and len(size) > 1 and size[-len(event) :] == event:
        size = size[: -len(event)]
    if not broadcasts(batch, size):
        raise InputError(f"the arguments have the shape {batch}, which does not fit a size of {size}")
    return size + event


def fitted(value: Expr, call: Call, written: str) -> Expr:
    """An observed value in the shape of its distribution. No element may be counted twice."""
    shape, event = value_shape(call), call.distribution.event_shape
    if len(shape) == 1 and value.shape == (*shape, 1):
        value = value.reshape(shape)
    if (
        not broadcasts(shape, value.shape)
        or value.shape[value.ndim - len(event) :] != event
        or (call.size is not None and shape != value.shape)
    ):
        raise InputError(f"{written} has the shape {value.shape}, but its distribution has {shape}")
    if isinstance(call.distribution, Flat) and value.values is not None:
        raise InputError(f"{written} is in the data, so flat() says nothing; a parameter needs a name of its own")
    if call.ordered and not value.ndim:
        raise InputError("only a vector can be ordered")
    return value


def check_bounds(bounds: list[Expr], shape: Shape, *, ordered: bool) -> None:
    if ordered and not shape:
        raise InputError("only a vector can be ordered; give its size=")
    for bound in bounds:
        if ordered and bound.shape[-1:] not in ((), (1,)):
            raise InputError("the elements of an ordered vector must share their bounds")
        if (values := bound.values) is not None and not np.isfinite(values).all():
            raise InputError("a bound must be finite for all the elements of a parameter, or for none")


def check_observed(statement: Statement, call: Call, data: Data) -> None:
    distribution, value = call.distribution, statement.value
    if value is None or (values := statement.data) is None:
        return
    inside: Any = distribution.contains(lift(value.graph, values)).values
    if inside is None:
        # Some limit depends on a parameter, but the others can still be checked.
        lower, upper = (end if end is None else end.values for end in distribution.limits())
        inside = (values >= (-np.inf if lower is None else lower)) & (values <= (np.inf if upper is None else upper))
        inside = inside & (values == np.rint(values)) if distribution.discrete else inside
    valid = np.isfinite(values) & (inside != 0)
    valid = valid if statement.gapped is None else valid | np.isnan(values)
    if call.ordered and not (np.diff(values) >= 0).all():
        raise InputError(f"{statement.name} is not in increasing order")
    if valid.all():
        return
    first = int(valid.argmin())
    if statement.places is None:
        place = in_row(values.shape, first)
    else:
        place = in_row(data.column(statement.name).values.shape, int(statement.places.flat[first]))
    others = f" ({(~valid).sum() - 1} more are wrong too)" * int((~valid).sum() > 1)
    wanted = _what_it_gives(call, values.shape, first)
    raise InputError(f"{statement.name} is {values.flat[first]:.15g}{place}, but {wanted}{others}")


def _what_it_gives(call: Call, shape: Shape, element: int) -> str:
    distribution = call.distribution
    if distribution.kind == "simplex":
        return f"{distribution.name} gives positive numbers that add up to 1"
    if distribution.name == "multinomial":
        return "multinomial gives counts that add up to its n"
    words = ("from", "up to") if distribution.closed else ("above", "below")
    ends = [end if end is None else end.values for end in distribution.limits()]
    limits = [
        f" {word} {np.broadcast_to(end, shape).flat[element]:g}"
        for word, end in zip(words, ends, strict=True)
        if end is not None
    ]
    kind = "whole numbers" if distribution.discrete else "finite numbers"
    return f"this {distribution.name} gives {kind}{('' if distribution.closed else ' and').join(limits)}"


def review(structure: Structure, data: Data, parameters: Mapping[str, Line]) -> list[str]:
    """Refuses a parameter that is surely a misspelt column, and returns warnings of what is only suspect."""
    unused = [name for name in data.names if name not in data.used]
    warnings = []
    if not structure.likelihoods:
        columns = f" No statement uses the data's {_listed(unused)}." * bool(unused)
        warnings.append(f"The model observes nothing, so its draws are from the prior.{columns}")
    for statement in structure.likelihoods:
        if isinstance(statement.line.left.tree, ast.Name) and statement.name in data and _is_constant(statement):
            warnings.append(
                f"{statement.name} is in the data, so line {statement.line.number} observes it, and that involves no "
                "parameter. If it is meant to be a parameter, give it another name."
            )
    if not any(statement.distribution is None for statement in structure.likelihoods):
        warnings += [
            f"Line {s.line.number} adds the density of {s.name} without a Jacobian, so {s.name} does not get that "
            "distribution. For that, make it a parameter with a name of its own, and derive the other with =."
            for s in structure.priors
            if _is_transformed(s.line.left.tree)
        ]
    for name, line in parameters.items() if unused else ():
        is_idle = not _feeds_others(structure, name)
        if is_idle and (hint := _nearest_column(name, unused)):
            message = f"{name!r} is not in the data, so it would be a parameter that nothing depends on.{hint}"
            raise line.left.error(line.left.tree, message)
        if is_idle and structure.likelihoods:
            warnings.append(
                f"{name} is not in the data, so it is a parameter, and nothing depends on it. "
                f"If it is meant to be observed, the unused columns are {_listed(unused)}."
            )
        elif same := [column for column in unused if column.lower() == name.lower()]:
            warnings.append(f"{name} is a parameter, and the data's {same[0]!r} is not used. Are they the same?")
    return warnings


def _is_transformed(tree: ast.expr) -> bool:
    """Whether this is a curved function of one name, as log(s), s^2 and 1/s are."""
    if isinstance(tree, ast.Call):
        return ast.unparse(tree.func).rpartition(".")[2] in _CURVED
    return isinstance(tree, ast.BinOp) and (
        isinstance(tree.op, ast.Pow) or (isinstance(tree.op, ast.Div) and isinstance(tree.left, ast.Constant))
    )


def _is_constant(statement: Statement) -> bool:
    return statement.distribution is not None and all(x.values is not None for x in statement.distribution.arguments)


def _nearest_column(name: str, columns: list[str]) -> str:
    """A suggestion, if a column is spelt nearly so, or has a word more or less, as y_obs has beside y."""
    words = set(re.split(r"[\W_]+", name.lower()))
    for column in columns:
        if (others := set(re.split(r"[\W_]+", column.lower()))) <= words or words <= others:
            return f" Did you mean {column!r}?"
    return did_you_mean(name, columns)


def _feeds_others(structure: Structure, name: str) -> bool:
    others = [s.log_density.node for s in structure.priors + structure.likelihoods if s.name != name]
    own = [block.free.node for block in structure.blocks if block.name == name]
    return bool(structure.graph.dependencies(others, own))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
