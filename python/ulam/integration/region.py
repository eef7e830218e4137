"""The variables of an integral, and their limits."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.language.formula import build_formula, build_real
from ulam.language.source import normalised
from ulam.language.symbolic import Expr, lift, new_input, real_array

MAX_DIMENSION = 1000

Limits: TypeAlias = Mapping[str, Any] | Sequence[Any] | np.ndarray[Any, Any]
Range: TypeAlias = tuple[float, float] | tuple[_core.Program, bool]


class Region:
    """Variables that are the inputs of one graph: by name, or together as the vector `x`."""

    given_for_each = "limit"

    def __init__(self, limits: Limits, params: Mapping[str, Any] | None) -> None:
        if not isinstance(params, Mapping | None) or not all(isinstance(name, str) for name in params or ()):
            raise InputError(f'params must be a dict by name, such as {{"a": 2}}, not {reprlib.repr(params)}.')
        self.params = dict(params or {})
        self.is_vector = not isinstance(limits, Mapping)
        self.limits = list(limits.values()) if isinstance(limits, Mapping) else _as_pairs(limits)
        if not 1 <= len(self.limits) <= MAX_DIMENSION:
            raise InputError(f"An integral has from 1 to {MAX_DIMENSION} dimensions, not {len(self.limits):,}.")

        self.graph = _core.Graph()
        if isinstance(limits, Mapping):
            self.labels = list(limits)
            self.variables = {name: new_input(self.graph) for name in limits}
        else:
            self.labels = [f"x[{axis}]" for axis in range(len(self.limits))]
            self.variables = {"x": new_input(self.graph, [len(self.limits)])}
        self._check_names()

    def formula(self, text: str, what: str) -> Any:
        return build_formula(text, self.graph, self.variables | self.params, what)

    def named(self, point: Sequence[float]) -> dict[str, Any]:
        """A point, or its first coordinates, as a function of these variables takes it."""
        return {"x": np.array(point)} if self.is_vector else dict(zip(self.labels, point, strict=False))

    def describe(self, point: Sequence[float], digits: int = 17) -> str:
        numbers = [repr(float(f"{coordinate:.{digits}g}")) for coordinate in point]
        if self.is_vector:
            return f"x = [{', '.join(numbers)}]"
        return ", ".join(f"{name} = {number}" for name, number in zip(self.labels, numbers, strict=False))

    def ranges(self) -> list[Range]:
        return [self._range(axis) for axis in range(len(self.limits))]

    def earlier(self, axis: int) -> dict[str, Expr]:
        """The variables that come before an axis."""
        if self.is_vector:
            return {"x": self.variables["x"][:axis]} if axis else {}
        return {name: self.variables[name] for name in self.labels[:axis]}

    def _range(self, axis: int) -> Range:
        pair, label = self.limits[axis], self.labels[axis]
        if not isinstance(pair, tuple | list | np.ndarray) or getattr(pair, "ndim", 1) != 1 or len(pair) != 2:
            raise InputError(f"The limits of {label} must be a pair (lower, upper), not {reprlib.repr(pair)}.")
        lower, upper = self._limit(pair[0], axis, "lower"), self._limit(pair[1], axis, "upper")
        if isinstance(lower, Expr) or isinstance(upper, Expr):
            return self.graph.compile([lift(self.graph, lower).node, lift(self.graph, upper).node]), False
        if math.isfinite(lower) and math.isfinite(upper) and not math.isfinite(upper - lower):
            raise InputError(f"The limits of {label} are too far apart. For no limit, write inf.")
        return lower, upper

    def _limit(self, limit: Any, axis: int, side: str) -> float | Expr:
        if type(limit) in (float, int) and abs(limit) <= 1e308:
            return float(limit)
        what = f"the {side} limit of {self.labels[axis]}"
        if isinstance(limit, str):
            limit = self._limit_formula(limit, axis, what)
        elif callable(limit):
            limit = self._limit_function(limit, axis, what)
        if isinstance(limit, Expr):
            if limit.size != 1:
                raise InputError(f"There must be one number in {what}, not {limit.size}.")
            if limit.values is None:
                return limit
            limit = limit.values
        try:
            number = float(real_array(limit).item())
        except ValueError:
            number = math.nan
        if math.isnan(number):
            raise InputError(f'Give {what} as a real number or a formula such as "2*x", not {reprlib.repr(limit)}.')
        return number

    def _limit_formula(self, text: str, axis: int, what: str) -> Any:
        try:
            return build_real(text, self.graph, self.earlier(axis) | self.params, what)
        except InputError as error:
            try:
                build_real(text, self.graph, self.variables | self.params, what)
            except InputError:
                raise error from None
            raise InputError(f"{error}\nA limit may use only earlier variables. List the outer ones first.") from None

    def _limit_function(self, function: Callable[..., Any], axis: int, what: str) -> Any:
        """It takes the earlier part of the vector x, or any earlier variables and parameters by name."""
        import inspect

        from ulam.tracing import Untraceable, trace

        known = self.earlier(axis) | self.params
        wanted = inspect.signature(function).parameters
        args = [known.pop("x")] if self.is_vector and axis else []
        try:
            return trace(function, self.graph, args, {name: known[name] for name in wanted if name in known})
        except Untraceable as obstacle:
            raise InputError(
                f"The function for {what} cannot be compiled, because {obstacle}. Its arguments are earlier "
                'variables by name. Or write it as a formula, such as "2*x".'
            ) from None

    def _check_names(self) -> None:
        seen = set()
        for name in (*self.variables, *self.params):
            if not isinstance(name, str) or not name:
                raise InputError(f"A variable's name must be text, not {name!r}.")
            if normalised(name) in seen:
                raise InputError(f"The name {name!r} is given to two variables or parameters.")
            seen.add(normalised(name))


def _as_pairs(limits: Any) -> list[Any]:
    if not isinstance(limits, list | tuple | np.ndarray) or getattr(limits, "ndim", 1) == 0:
        raise InputError(
            f'Give the limits as a dict, {{"x": (0, 1)}}, or a list, [(0, 1), (0, 2)], not {reprlib.repr(limits)}.'
        )
    is_one_pair = len(limits) == 2 and not any(isinstance(limit, list | tuple | np.ndarray) for limit in limits)
    return [limits] if is_one_pair else list(limits)
