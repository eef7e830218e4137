"""The model of `ulam.Components` at one k."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ulam import _core
from ulam.errors import InputError
from ulam.modeling import builder, function
from ulam.modeling.data import Data
from ulam.modeling.model import Model


class Counted(Model):
    """A text in which k is known, with a likelihood that may be a Python function."""

    text: str

    def __init__(
        self, text: str, data: Data, k: int, log_likelihood: Callable[..., Any] | None, compile: bool | None
    ) -> None:
        self.text, self._data, self.k, self._options = text, data, k, (log_likelihood, compile)
        data.define("k", k)
        self.structure = structure = builder.build(text, data)
        data.forget_unused()
        if "k" in structure.parameters or "k" in structure.derived or "k" in self.observed:
            raise InputError("k is the number of components. Give its prior with k_mean= or k_prior=, not in the text.")
        terms = [[statement.log_density for statement in part] for part in (structure.priors, structure.likelihoods)]
        if log_likelihood is None:
            self.density = structure.compiled(*terms)
            return
        structure.derived, structure.warnings = {}, []
        # A function's density adds the function to the Jacobians, so the text goes in among those.
        self._whole = dataclasses.replace(structure, jacobians=[*structure.jacobians, *terms[0], *terms[1]])
        self._functions = function.checked(self._whole, log_likelihood, None, None, None)
        self.density, self.why_not_compiled = function.density(self._whole, self._functions, compile)

    def at(self, k: int) -> "Counted":
        return _rebuilt(self.text, self._data.used, k, *self._options)

    def afresh(self) -> "Counted":
        """A compiled function has copied the values that it reads, and those may have changed since."""
        return self.at(self.k) if self._is_traced else self

    def _trace_again(self) -> None:
        """A run does that for every k at once."""

    @functools.cached_property
    def _original(self) -> _core.Density:
        return self.density if self._functions is None else function.called_back(self._whole, self._functions)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.text, self._data.used, self.k, *self._options)


def _rebuilt(text: str, columns: dict[str, Any], k: int, *options: Any) -> Counted:
    data = Data(columns)
    # At k = 0 a column may go unread, which is no sign of a misspelt name.
    for name in columns:
        data.column(name)
    return Counted(text, data, k, *options)
