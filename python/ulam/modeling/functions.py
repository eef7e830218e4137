"""The functions that models have beside those of formulas."""

import math
from collections.abc import Callable

import numpy as np

from ulam.errors import InputError
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr, known_integer, known_integers, known_values, lift
from ulam.modeling import arrays
from ulam.modeling.cells import MAX_CELLS
from ulam.modeling.distributions import Flat, Mixture, bind, find_family


def shape_in(size: Expr) -> tuple[int, ...]:
    lengths = tuple(known_integers(size, "a size").ravel().tolist())
    if size.ndim > 1 or len(lengths) > 8:
        raise InputError("a size is one length, or a few in brackets; for the length of an array, write len(...)")
    if min(lengths, default=1) < 0 or math.prod(lengths) > MAX_CELLS:
        raise InputError(f"a size must be from 0 to {MAX_CELLS:,} elements, not {' × '.join(map(str, lengths))}")
    return lengths


def _axis(axis: Expr | None, default: int) -> int:
    return default if axis is None else known_integer(axis, "an axis")


def _eye(n: Expr) -> Expr:
    side = known_integer(n, "the size of a matrix")
    return lift(n.graph, np.eye(shape_in(lift(n.graph, [side, side]))[0]))


def _diag(x: Expr) -> Expr:
    return arrays.diagonal(x) if x.ndim == 2 else _eye(lift(x.graph, len(x))) * x


def _spread(x: Expr, *, ddof: Expr | float = 0.0, axis: Expr | None = None) -> Expr:
    mean = FUNCTIONS["mean"](x, axis=axis)
    centred = x - (
        mean if axis is None else mean.rearranged(lambda positions: np.expand_dims(positions, _axis(axis, 0)))
    )
    return FUNCTIONS["sum"](centred * centred, axis=axis) / (x.size / max(mean.size, 1) - ddof)


def _reshape(x: Expr, shape: Expr) -> Expr:
    return x.rearranged(lambda positions: positions.reshape(known_integers(shape, "a shape")))


def _on_data(name: str, function: Callable[[arrays.Floats], object]) -> Callable[[Expr], Expr]:
    return lambda x: lift(x.graph, np.asarray(function(known_values(x, f"the argument of {name}"))))


MODEL_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "zeros": lambda size: lift(size.graph, np.zeros(shape_in(size))),
    "ones": lambda size: lift(size.graph, np.ones(shape_in(size))),
    "full": lambda size, value: value.broadcast(shape_in(size)),
    "eye": _eye,
    "diag": _diag,
    "shape": lambda x: lift(x.graph, list(x.shape)),
    "reshape": _reshape,
    "concatenate": lambda *parts, axis=None: arrays.concatenate(parts, _axis(axis, 0)),
    "cumsum": lambda x, *, axis=None: arrays.cumsum(x if axis is not None else x.ravel(), _axis(axis, 0)),
    "diff": lambda x: x[..., 1:] - x[..., :-1],
    "var": _spread,
    "std": lambda x, *, ddof=0.0, axis=None: _spread(x, ddof=ddof, axis=axis).apply("sqrt"),
    "median": _on_data("median", np.median),
    "unique": _on_data("unique", np.unique),
    "levels": _on_data("levels", lambda values: len(np.unique(values))),
    "codes": _on_data("codes", lambda values: np.unique(values, return_inverse=True)[1]),
    # In this form, a density can take its logarithm, and that of its complement, without underflow.
    "ndtr": lambda x: x.apply("log_ndtr").apply("exp"),
    "log1mexp": arrays.log1mexp,
    "softmax": lambda x, *, axis=None: arrays.log_softmax(x, _axis(axis, -1)).apply("exp"),
    "log_softmax": lambda x, *, axis=None: arrays.log_softmax(x, _axis(axis, -1)),
    "cholesky": arrays.cholesky,
    "solve_triangular": lambda lower, right: arrays.solve_lower(lower, right),
}
MODEL_FUNCTIONS |= dict.fromkeys(["inv_logit", "invlogit", "sigmoid", "logistic"], FUNCTIONS["expit"])
MODEL_FUNCTIONS |= {"Phi": MODEL_FUNCTIONS["ndtr"], "identity": _eye, "sd": MODEL_FUNCTIONS["std"]}


def distribution_function(name: str, check_shapes: Callable[[list[arrays.Shape]], None]) -> Callable[..., Expr] | None:
    """A function such as normal_lpdf(x, mean, sd), if that is what the name is."""
    stem, _, ending = name.rpartition("_")
    family = find_family(stem)
    if family in (None, Mixture, Flat) or ending not in ("lpdf", "lpmf", "logpdf", "lcdf", "lccdf"):
        return None

    def function(x: Expr, *arguments: Expr, **keywords: Expr) -> Expr:
        assert family is not None
        distribution = bind(family, arguments, keywords)
        distribution.check()
        if not any(distribution.ranks):
            check_shapes([x.shape, *(argument.shape for argument in distribution.arguments)])
        if ending.endswith("cdf"):
            return distribution.log_tail(x, upper=ending == "lccdf")
        if x.shape[x.ndim - distribution.rank :] != distribution.event_shape:
            raise InputError(f"a value of this {distribution.name} has the shape {distribution.event_shape}")
        density = distribution.log_density_anywhere(x)
        return density.broadcast(np.broadcast_shapes(density.shape, x.shape[: x.ndim - distribution.rank]))

    return function
