"""Models whose log density is a Python function: traced into the graph where that is safe, and else called back."""

import inspect
import itertools
import math
import reprlib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import Expr, real_array
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.structure import Structure
from ulam.modeling.supports import Support

# How far from zero the coordinates are at which a traced function is compared with its original.
_PROBE_SCALES = (0.1, 0.3, 1.0, 1.0, 2.0, 3.0)
_DIFFERENCE_STEPS = (1e-4, 1e-5, 1e-6)


@dataclass
class Functions:
    """What the core calls back."""

    log_likelihood: Callable[..., Any]
    log_prior: Callable[..., Any] | None
    gradients: list[Callable[..., Any]]
    shapes: dict[str, Shape]

    @staticmethod
    def as_float(result: Any) -> float:
        try:
            array = real_array(result)
        except InputError:
            raise InputError(f"A log density must return a number, not {reprlib.repr(result)}.") from None
        if array.size != 1:
            raise InputError(f"A log density must return one number, not an array of shape {array.shape}. Sum it.")
        return float(array.item())

    @property
    def flat_gradient(self) -> Callable[[float, dict[str, Any]], Floats] | None:
        return self._tempered_gradient if self.gradients else None

    def _tempered_gradient(self, beta: float, values: dict[str, Any]) -> Floats:
        likelihood, *prior = (self._flat(gradient(**values)) for gradient in self.gradients)
        return sum(prior, beta * likelihood)

    def _flat(self, gradient: Any) -> Floats:
        """A gradient is a dict by name, or has an item for each parameter, or is one flat array."""
        size = sum(int(np.prod(shape)) for shape in self.shapes.values())
        if isinstance(gradient, Mapping):
            if set(gradient) != set(self.shapes):
                raise InputError(f"The gradient has the names {list(gradient)}, not {list(self.shapes)}.")
            gradient = [gradient[name] for name in self.shapes]
        parts = gradient if isinstance(gradient, list | tuple) else [gradient]
        flat = np.concatenate([real_array(part).ravel() for part in parts] or [np.zeros(0)])
        if flat.size != size:
            raise InputError(f"The gradient has {flat.size} elements, but the parameters have {size}.")
        return flat


def structure_of(supports: Mapping[str, Support]) -> Structure:
    if not isinstance(supports, Mapping) or not supports:
        raise InputError('The parameters go in a dict, as in {"mu": ulam.real(), "tau": ulam.positive()}.')
    structure = Structure(_core.Graph())
    for name, support in supports.items():
        if not isinstance(name, str) or not isinstance(support, Support):
            raise InputError(
                f"Each parameter needs a name and a support, such as ulam.real() or ulam.interval(0, 1), "
                f"but {name!r} has {reprlib.repr(support)}."
            )
        structure.parameters[name] = structure.add_block(name, support).value
    return structure


def check_signature(function: Any, what: str, names: list[str]) -> None:
    if not callable(function):
        raise InputError(f"{what} must be a function, not {reprlib.repr(function)}.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        hints = (did_you_mean(name, signature.parameters) for name in names if name not in signature.parameters)
        raise InputError(
            f"{what} is called with the parameters by name ({', '.join(names)}), but: {error}.{next(hints, '')}"
        ) from None


def called_back(structure: Structure, functions: Functions) -> _core.Density:
    parameters = [(name, value.node) for name, value in structure.parameters.items()]
    return _core.Density.called_back(
        structure.graph, [term.node for term in structure.jacobians], parameters, functions
    )


def checked(structure: Structure, log_density: Any, log_prior: Any, gradient: Any, prior_gradient: Any) -> Functions:
    named = {"log_prior": log_prior, "gradient": gradient, "prior_gradient": prior_gradient}
    check_signature(log_density, "The log density", list(structure.parameters))
    for what, function in named.items():
        if function is not None:
            check_signature(function, what, list(structure.parameters))
    if (prior_gradient is not None) != (log_prior is not None and gradient is not None):
        raise InputError("With log_prior, give both gradient and prior_gradient, or neither.")
    gradients = [function for function in (gradient, prior_gradient) if function is not None]
    return Functions(log_density, log_prior, gradients, {name: x.shape for name, x in structure.parameters.items()})


def density(structure: Structure, functions: Functions, compile: bool | None) -> tuple[_core.Density, str | None]:
    """The density, and why it calls back, if it does."""
    if compile not in (True, False, None):
        raise InputError(f"compile must be True, False or None, not {reprlib.repr(compile)}.")
    original = called_back(structure, functions)
    if compile is False:
        return original, "compile=False was given"
    from ulam.tracing import Untraceable, trace

    def traced(function: Callable[..., Any]) -> Expr:
        value = trace(function, structure.graph, (), structure.parameters)
        if type(value) is not Expr or value.size != 1:
            raise Untraceable("it does not return one real number")
        return value

    try:
        prior, likelihood = [], traced(functions.log_likelihood)
        if functions.log_prior is not None:
            prior.append(traced(functions.log_prior))
            likelihood = (prior[-1] > -math.inf).where(likelihood, 0.0)
        compiled = structure.compiled(prior, [likelihood])
        if functions.gradients and not compiled.has_gradient:
            raise Untraceable("it has no derivative but the one that was given")
        probes = np.random.default_rng(0).standard_normal((len(_PROBE_SCALES), structure.dimension))
        if not agree(compiled, original, probes * np.array(_PROBE_SCALES)[:, None]):
            raise Untraceable("its compiled form gave other values")
    except (Untraceable, InputError) as reason:
        if compile:
            raise InputError(f"The log density cannot be compiled, because {reason}.") from None
        return original, str(reason)
    return compiled, None


def agree(compiled: _core.Density, original: _core.Density, positions: Floats) -> bool:
    """Whether both give the same at each position. Where the original raises, the compiled one must give NaN."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for position, value in zip(positions, compiled.log_terms(positions).sum(1), strict=True):
            try:
                expected = original.log_terms(position[None]).sum()
            except Exception:
                expected = math.nan
            # The order of a sum differs, which shows where its terms cancel.
            if not (abs(value - expected) <= 1e-7 * (1 + abs(expected)) or not np.isfinite([value, expected]).any()):
                return False
    return True


def check_gradient(structure: Structure, density: _core.Density, positions: Floats) -> None:
    """Refuses a user's gradient that is wrong at all of these positions, since NUTS would crawl for hours on it."""
    rng, gradients = np.random.default_rng(0), density.gradients(positions)
    for block in structure.blocks:
        direction = np.zeros(structure.dimension)
        direction[block.coordinates] = rng.uniform(0.5, 1, block.free.size) * rng.choice([-1, 1], block.free.size)
        for position, row in zip(positions, gradients, strict=True):
            if (found := _slope_unlike(row[2:] @ direction, density, position, direction)) is None:
                break
        else:
            raise InputError(
                f"The gradient by {block.name} is not that of the log density: at a start it gives a slope of "
                f"{row[2:] @ direction:.4g}, where differences give {found:.4g}. It must be the gradient of the "
                f"function itself, not of its negative, by {block.name} on its own scale."
            )


def _slope_unlike(given: float, density: _core.Density, position: Floats, direction: Floats) -> float | None:
    """The slope by differences, if several steps agree on it and none gives the one that was given."""
    slopes = []
    for step in _DIFFERENCE_STEPS:
        after, before = density.log_terms(position + np.outer([step, -step], direction)).sum(1).tolist()
        slopes.append((after - before) / (2 * step))
        if not abs(slopes[-1] - given) > 0.05 * abs(given) + 1e-13 * abs(after) / step:
            return None
    # Differences that are zero may only mean that the function is rounded.
    return next((a for a, b in itertools.pairwise(slopes) if abs(a - b) < 0.01 * min(abs(a), abs(a - given))), None)
