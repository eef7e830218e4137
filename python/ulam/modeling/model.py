"""`ulam.Model`: a log density with named parameters, from a model's text or from a Python function."""

from __future__ import annotations

import functools
import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.language.source import normalised
from ulam.language.symbolic import real_array
from ulam.modeling import arrays, builder, function, predictive, starts
from ulam.modeling.arrays import Floats, Shape
from ulam.modeling.data import Data
from ulam.modeling.structure import Structure
from ulam.modeling.supports import Support
from ulam.options import choose_seed, whole_number

# What each random stream is for.
_STARTS, _PRIOR, _PREDICTION = 1, 2, 3


class Model:
    """A Bayesian model. `docs/models.md` describes the language.

    >>> model = Model("mu ~ normal(0, 5); y ~ normal(mu, 1)", data={"y": [0.3, 1.2]})
    """

    __module__ = "ulam"

    structure: Structure
    density: _core.Density
    text: str | None = None
    # Why Python is called back, if it is.
    why_not_compiled: str | None = None
    # Whether the prior and the likelihood are told apart. A bare log density is all likelihood.
    has_likelihood_split = True
    _functions: function.Functions | None = None

    def __init__(self, text: str, data: Any = None) -> None:
        if not isinstance(text, str):
            hint = " For a function, use Model.from_log_density." if callable(text) else ""
            raise InputError(f"A model is text, not {reprlib.repr(text)}.{hint}")
        self.text, self._data = text, Data(data)
        self.structure = structure = builder.build(text, self._data)
        # One that only observes can still be compared with others.
        if not structure.dimension and not structure.likelihoods:
            raise InputError("The model has no parameters. A parameter is a new name left of ~.")
        self.density = structure.compiled(
            [statement.log_density for statement in structure.priors],
            [statement.log_density for statement in structure.likelihoods],
        )
        self._data.forget_unused()

    @classmethod
    def from_log_density(
        cls,
        log_density: Callable[..., Any],
        parameters: Mapping[str, Support],
        *,
        log_prior: Callable[..., Any] | None = None,
        gradient: Callable[..., Any] | None = None,
        prior_gradient: Callable[..., Any] | None = None,
        compile: bool | None = None,
    ) -> Model:
        """A model from a function that takes the parameters by name, on their own scales.

        With `log_prior`, the first function is the log likelihood. `gradient` and `prior_gradient` take the same
        arguments and return a dict by name; they serve where the functions are called back. `compile=False` always
        calls back, and `compile=True` refuses to.
        """
        model = cls.__new__(cls)
        model.structure, model._data = function.structure_of(parameters), Data(None)
        model._recipe = functools.partial(
            cls.from_log_density,
            log_density,
            dict(parameters),
            log_prior=log_prior,
            gradient=gradient,
            prior_gradient=prior_gradient,
            compile=compile,
        )
        model._functions = function.checked(model.structure, log_density, log_prior, gradient, prior_gradient)
        model.has_likelihood_split = log_prior is not None
        model.density, model.why_not_compiled = function.density(model.structure, model._functions, compile)
        return model

    _recipe: Callable[[], Model]

    def __reduce__(self) -> tuple[Any, ...]:
        return (self._recipe, ()) if self.text is None else (type(self), (self.text, self._data.used))

    @property
    def parameters(self) -> list[str]:
        return list(self.structure.parameters)

    @property
    def discrete(self) -> list[str]:
        """The parameters that are whole numbers."""
        return self.structure.discrete

    def require_continuous(self) -> None:
        if self.discrete:
            raise InputError(
                f'{self.discrete[0]} is a discrete parameter, which only sample can handle, with method="auto" or '
                '"gibbs". For anything else, sum over its values with mixture or logsumexp.'
            )

    @functools.cached_property
    def layout(self) -> dict[str, Shape]:
        """The shape of each name in a recorded draw: the parameters, and then the derived quantities."""
        return {name: value.shape for name, value in (self.structure.parameters | self.structure.derived).items()}

    @functools.cached_property
    def coordinate_names(self) -> list[str]:
        """A label for each unconstrained coordinate."""
        return [
            self.structure.label(block, element) if block.support.kind in ("real", "ordered") else block.name
            for block in self.structure.blocks
            for element in range(block.free.size)
        ]

    @property
    def warnings(self) -> list[str]:
        return list(self.structure.warnings)

    @property
    def has_proper_prior(self) -> bool:
        """Whether the prior is known to have a finite total."""
        return self.structure.is_prior_proper

    @property
    def levels(self) -> dict[str, list[Any]]:
        """For each column of text, what its codes 0, 1, ... stand for."""
        return {name: list(column.levels) for name, column in self._data.used.items() if column.levels is not None}

    @property
    def observed(self) -> dict[str, Floats]:
        """The data left of ~, by column or, for an expression such as log(y), by its text."""
        results = {}
        for name, statements in predictive.observations(self.structure).items():
            values = [s.data[None] for s in statements if s.data is not None]
            results[name] = predictive.assemble(statements, values, self._data)[0]
        return results

    def constrain(self, position: Any) -> dict[str, Any]:
        """The parameters and derived quantities at a point of the unconstrained coordinates."""
        return {name: values[0] for name, values in self._recorded(self._position(position)).items()}

    def unconstrain(self, values: Mapping[str, Any]) -> Floats:
        given = self._given(values, "values", complete=True)
        position: Floats = positions_of(self.structure, {name: x[None] for name, x in given.items()}, strict=True)[0]
        return position

    def log_density(self, values: Mapping[str, Any]) -> float:
        """The log prior plus the log likelihood, on the parameters' own scales. Outside the support it is -inf."""
        given = self._given(values, "values", complete=True)
        try:
            position = self.unconstrain(given)
        except InputError:
            return -math.inf
        return float(self._original.log_terms(position[None]).sum()) - self.log_jacobian(position)

    def log_jacobian(self, position: Any) -> float:
        """The share of the supports in the log prior."""
        return float(self._jacobian.log_terms(self._position(position))[0, 0])

    @functools.cached_property
    def _jacobian(self) -> _core.Density:
        return self.structure.compiled([], [])

    def explain_nan(self, position: Any) -> str | None:
        """Says which statement fails at a position. A traced function is called there, so that it can raise."""
        if self._is_traced:
            self._original.log_terms(self._position(position))
        return starts.explain(self.structure, self._position(position)[0])

    def starting_points(self, count: int, seed: int, init: Any = None, *, allows_discrete: bool = False) -> Floats:
        """Dispersed, unconstrained points of finite density. `init` is a dict by name, or a list of one for each.

        With discrete parameters the density may be zero, since only updates of one element at a time can mend that.
        """
        if not allows_discrete:
            self.require_continuous()
        if init is None or isinstance(init, Mapping):
            inits = [self._given(init or {}, "init", complete=False)] * count
        elif isinstance(init, Sequence) and not isinstance(init, str) and len(init) == count:
            inits = [self._given(one, "Each item of init", complete=False) for one in init]
        else:
            raise InputError(f"init must be a dict by name, or a list of {count} such dicts, not {reprlib.repr(init)}.")
        self._trace_again()
        try:
            found = starts.starting_points(self.structure, self.density, inits, predictive.generator(seed, _STARTS))
        except starts.NoStart as failure:
            position = failure.position
        else:
            if self.why_not_compiled is not None and self.density.has_gradient:
                function.check_gradient(self.structure, self.density, found[:4])
            return found
        values = {name: x for name, x in self.constrain(position).items() if name in self.structure.parameters}
        point = ", ".join(
            f"{name}={np.array2string(x, precision=4, threshold=6)}" for name, x in list(values.items())[:8]
        )
        total = self.density.log_terms(position[None]).sum()
        cause = self.explain_nan(position) or (
            "Its gradient is not finite there." if np.isfinite(total) else f"The log density is {total} there."
        )
        if any(inits):
            raise InputError(f"The model is not possible at init, with {point}. {cause}")
        raise InputError(
            f"No start with a finite density was found. One try was {point}. {cause} Check that, or give init=."
        )

    def prior_predictive(self, draws: int = 1000, *, seed: int | None = None) -> dict[str, Floats]:
        """Draws of the parameters, derived quantities and observations from the prior, each along a first axis."""
        count, rng = whole_number("draws", draws, 1, 10**9), predictive.generator(choose_seed(seed), _PRIOR)
        predictive.check_room(count, list(self.layout.values()))
        positions = predictive.prior_positions(self.structure, self._data, count, rng)
        return {**self._recorded(positions), **predictive.predict(self.structure, self._data, positions, rng)}

    def predict(self, draws: Mapping[str, Any], *, data: Any = None, seed: int | None = None) -> dict[str, Floats]:
        """Draws of the observations, given draws of the parameters as arrays (chain, draw, ...).

        `data` replaces some or all of the data, and need not hold the observations. The derived quantities are then
        returned as well.
        """
        if self.text is None:
            raise InputError("Only a model that is written as text can predict.")
        structure, table = self.structure, self._data
        if data is not None:
            observed = predictive.observations(structure)
            left = [statement.line.left for statements in observed.values() for statement in statements]
            structure, table = predictive.with_new_data(self.text, self._data, Data(data), left)
        values, leading = predictive.flat_draws(getattr(draws, "draws", draws), structure)
        positions = positions_of(structure, values, strict=False) if values else np.zeros((math.prod(leading), 0))
        results = dict(
            predictive.predict(structure, table, positions, predictive.generator(choose_seed(seed), _PREDICTION))
        )
        if data is not None:
            for name, x in zip(
                structure.derived, arrays.evaluate(list(structure.derived.values()), positions), strict=True
            ):
                results.setdefault(name, np.broadcast_to(x, (len(positions), *x.shape[1:])))
        return {name: x.reshape(leading + x.shape[1:]) for name, x in results.items()}

    def agrees_with_original(self, positions: Floats) -> bool:
        """Whether a compiled function gives what the original does at each of these positions."""
        return not self._is_traced or function.agree(self.density, self._original, positions)

    @property
    def _is_traced(self) -> bool:
        return self._functions is not None and self.why_not_compiled is None

    @functools.cached_property
    def _original(self) -> _core.Density:
        return self.density if self._functions is None else function.called_back(self.structure, self._functions)

    def _trace_again(self) -> None:
        """A compiled function has copied the values that it reads, and those may have changed since."""
        if self._is_traced:
            vars(self).update(vars(self._recipe()))

    def _position(self, position: Any) -> Floats:
        array = real_array(position)
        if array.shape != (self.structure.dimension,):
            raise InputError(f"A position has {self.structure.dimension} coordinates, not the shape {array.shape}.")
        return array[None]

    def _recorded(self, positions: Floats) -> dict[str, Floats]:
        table, results, end = self.density.record(positions), {}, 0
        for name, shape in self.layout.items():
            end += math.prod(shape)
            results[name] = table[:, end - math.prod(shape) : end].reshape(len(table), *shape)
        return results

    def _given(self, values: Any, what: str, *, complete: bool) -> dict[str, Floats]:
        """The user's values of parameters, in their shapes. Derived quantities are passed over."""
        if not isinstance(values, Mapping):
            raise InputError(f"{what} must be a dict by name, not {reprlib.repr(values)}.")
        parameters, given = self.structure.parameters, {}
        for key, value in values.items():
            name = key if key in self.layout else normalised(str(key))
            if name not in self.layout:
                hint = did_you_mean(name, parameters) or f" The parameters are {', '.join(parameters)}."
                raise InputError(f"{what} has {key!r}, which is not a parameter.{hint}")
            if name in parameters:
                array, shape = _numbers(value, f"In {what}, {name}"), self.layout[name]
                if array.shape not in (shape, ()):
                    raise InputError(f"{what} gives {name} the shape {array.shape}, but it has {shape}.")
                given[name] = np.broadcast_to(array, shape)
        if (missing := [name for name in parameters if name not in given]) and (complete or (values and not given)):
            raise InputError(f"{what} has no value for the parameter {missing[0]}.")
        return given

    def __repr__(self) -> str:
        def listed(shapes: Mapping[str, Shape]) -> str:
            return ", ".join(f"{name}{list(shape) if shape else ''}" for name, shape in shapes.items())

        parts = [listed({name: self.layout[name] for name in self.parameters})]
        if observed := self.observed:
            parts.append(f"observes {listed({name: values.shape for name, values in observed.items()})}")
        if self.why_not_compiled is not None:
            parts.append(f"Python is called back because {self.why_not_compiled}")
        return "\n".join([f"<ulam.Model of {'; '.join(parts)}>", *self.warnings])


def _numbers(value: Any, what: str) -> Floats:
    """A gvar stands for its mean, so that one fit can start another."""
    if hasattr(value, "sdev") or (isinstance(value, np.ndarray) and value.dtype == object):
        value = np.asarray(np.frompyfunc(lambda x: x.mean if hasattr(x, "sdev") else x, 1, 1)(value)).tolist()
    try:
        return real_array(value)
    except InputError as error:
        raise InputError(f"{what} must be numbers: {error}.") from None


def positions_of(structure: Structure, values: Mapping[str, Floats], *, strict: bool) -> Floats:
    positions = np.zeros((len(next(iter(values.values()))), structure.dimension))
    for block in structure.blocks:
        structure.place(block, block.own_part(values[block.name]), positions, strict=strict)
    return positions
