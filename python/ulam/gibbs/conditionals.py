"""Conditionals that the user writes as text."""

import ast
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.gibbs import algebra
from ulam.gibbs.target import Target, bounds_of, places_of
from ulam.language.symbolic import Expr, known_integers, lift
from ulam.modeling import arrays, checks
from ulam.modeling.arrays import Floats, Integers
from ulam.modeling.distributions import Distribution, Flat, Truncated, find_family
from ulam.modeling.distributions.multivariate import MultivariateNormal
from ulam.modeling.expressions import ModelFormula
from ulam.modeling.syntax import Fragment, Line, parse


class Conditional:
    """A distribution, or assignments that end in `name ~ distribution`, for a parameter or elements of one."""

    def __init__(self, target: Target, key: str, text: str) -> None:
        self.key, self._target = key, target
        *assignments, last = parse(text if "~" in text else f"{key} ~ {text.strip()}")
        self.name, self.elements = chosen_elements(target, key)
        self._names: dict[str, Any] = {}
        for line in assignments:
            if line.sign != "=" or not isinstance(line.left.tree, ast.Name):
                raise line.error("before a conditional there can only be lines such as `name = expression`")
            self._names[line.left.base_name or ""] = self._formula(line.right).build()
        if last.sign != "~" or last.left.written.replace(" ", "") != key.replace(" ", ""):
            raise last.error(f"the conditional of {key} must end in `{key} ~ distribution(...)`")
        self.value = target.structure.parameters[self.name].gathered(self.elements.astype(np.uint32))
        self.box = self._take_box(last)
        call = self._formula(last.right).call(last.right.tree)
        self.distribution = distribution = call.distribution
        try:
            checks.fitted(self.value, call, key)
            distribution.check()
            if call.ordered or isinstance(distribution, Flat):
                raise InputError("a conditional cannot be flat or ordered")
            if distribution.discrete != (self.name in target.structure.discrete):
                raise InputError(f"{self.name} is {'continuous' if distribution.discrete else 'discrete'} in the model")
        except InputError as error:
            raise last.error(str(error)) from None
        self.native = self._native()
        if self.box and self.native is None:
            raise last.error(
                "a multivariate normal takes limits only for one vector, of a model that is written as text"
            )
        self._log_density = distribution.log_density_anywhere(self.value)

    def _formula(self, source: Fragment) -> ModelFormula:
        formula = ModelFormula(source, self._target.scope)
        formula.names = self._names
        return formula

    def _take_box(self, line: Line) -> dict[str, Expr]:
        """A model cannot cut a multivariate normal, for want of its total. A conditional has no need of that."""
        tree = line.right.tree
        if not isinstance(tree, ast.Call) or find_family(ast.unparse(tree.func)) is not MultivariateNormal:
            return {}
        names = [line.right.name(keyword.arg or "") for keyword in tree.keywords]
        pairs = list(zip(names, tree.keywords, strict=True))
        tree.keywords = [keyword for name, keyword in pairs if name not in ("lower", "upper")]
        return {name: self._formula(line.right).build(x.value) for name, x in pairs if name in ("lower", "upper")}

    @functools.cached_property
    def places(self) -> Integers:
        """In the state."""
        table = np.full(self._target.structure.parameters[self.name].size, -1)
        for block in self._target.named(self.name):
            table[slice(None) if block.places is None else block.places.ravel()] = places_of(block)
        if (table[self.elements] < 0).any():
            raise InputError(f"Some elements of {self.key} are set with = in the model. Leave those out of its block.")
        return table[self.elements].ravel()

    def _native(self) -> tuple[str, list[Any]] | None:
        """The core's family and its arguments, if it has one."""
        if not self._target.is_text:
            return None
        found = native_family(self.distribution, self.value, self.box)
        if found is not None and not self.box and not self._keeps_within_bounds():
            raise InputError(f"The conditional of {self.key} can leave its support. Give it lower= and upper=.")
        return found

    def _keeps_within_bounds(self) -> bool:
        for block in self._target.named(self.name):
            for own, bound, sign in zip(self.distribution.limits(), bounds_of(block), (1, -1), strict=True):
                if own is None and not self.distribution.discrete and not np.all(bound.values == -sign * math.inf):
                    return False
        return True

    def __call__(self, state: Floats, rng: Any) -> Floats:
        """A draw by NumPy, for a family that the core lacks."""
        distribution, shape = self.distribution, self.value.shape
        return distribution.draws(
            rng,
            shape[: len(shape) - distribution.rank],
            [x[0] for x in arrays.evaluate(distribution.arguments, state[None])],
        )

    def is_right(self, state: Floats, other: Mapping[str, Any]) -> bool:
        """Whether it changes as the joint density does, when its elements take their values in `other`."""
        target, values = self._target, self._target.values(state)
        mixed = np.array(values[self.name], float)
        mixed.flat[self.elements.ravel()] = np.ravel(other[self.name])[self.elements.ravel()]
        joint = np.array([target.model.log_density(point) for point in (values, values | {self.name: mixed})])
        if not np.isfinite(joint).all():
            return bool(np.isfinite(joint[0]))
        (logs,) = arrays.evaluate([self._log_density], np.array([state, target.changed(state, {self.name: mixed})]))
        own = np.broadcast_to(logs.reshape(len(logs), -1).sum(axis=1), 2)
        rounding = 1e-10 * np.abs(joint).sum() + 1e-5 * (1 + abs(joint[1] - joint[0]))
        return bool(abs(own[1] - own[0] - (joint[1] - joint[0])) <= rounding)


def chosen_elements(target: Target, key: str) -> tuple[str, Integers]:
    """The parameter that a key such as `x` or `x[::2]` names, and the flat indices that it picks."""
    source = Fragment(key, 0, len(key))
    name = source.base_name or ""
    formula, shape = ModelFormula(source, target.scope), target.structure.parameters[name].shape
    formula.names = {name: lift(target.graph, np.arange(math.prod(shape)).reshape(shape))}
    return name, known_integers(formula.build(), f"the index in {key}")


def native_family(distribution: Distribution, x: Expr, box: Mapping[str, Expr]) -> tuple[str, list[Any]] | None:
    name, arguments = distribution.name, distribution.arguments

    def spread(values: list[Any]) -> list[Expr]:
        return [algebra.picked(value, x, np.arange(x.size)) for value in values]

    if isinstance(distribution, Truncated):
        return ("truncated_normal", spread(arguments[2:] + arguments[:2])) if name == "normal" else None
    if name in ("normal", "beta", "uniform", "poisson", "binomial"):
        return name, spread(arguments)
    if name in ("gamma", "inverse_gamma", "exponential"):
        return "gamma", spread([1.0] * (name == "exponential") + [*arguments, -1.0 if name == "inverse_gamma" else 1.0])
    if name == "bernoulli":
        return "categorical", spread([0.0, 1.0 - arguments[0], arguments[0]])
    if name == "categorical" and arguments[0].shape[-1] <= 10_000:
        return name, spread([0.0, *(arguments[0][..., index] for index in range(arguments[0].shape[-1]))])
    if name == "dirichlet":
        return name, [x.shape[-1], arguments[0].broadcast(x.shape)]
    if name == "multivariate_normal" and x.ndim == 1:
        ends = (box.get(side, lift(x.graph, end)) for side, end in (("lower", -math.inf), ("upper", math.inf)))
        return name, [*arguments, *(end.broadcast(x.shape) for end in ends)]
    return (name, list(arguments)) if name == "inverse_wishart" else None
