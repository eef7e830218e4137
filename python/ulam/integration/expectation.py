"""Expectations under a chosen distribution, and classic importance sampling."""

import ast
import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, Unpack

from ulam.errors import InputError
from ulam.integration.api import Options, pose, solve
from ulam.integration.region import Range, Region
from ulam.integration.result import Integral
from ulam.language.formula import Formula
from ulam.language.source import PlacedError, Source
from ulam.language.symbolic import Expr, lift
from ulam.modeling.distributions import Distribution, bind, family_named
from ulam.modeling.distributions.base import SCALE
from ulam.modeling.distributions.quantiles import from_uniform
from ulam.result import warn_if_unreliable

Distributions: TypeAlias = Mapping[str, str] | Sequence[str]


def expectation(
    function: str | Callable[..., Any],
    distributions: Distributions,
    *,
    proposal: Distributions | None = None,
    params: Mapping[str, Any] | None = None,
    histograms: Mapping[str, Any] | None = None,
    compile: bool | None = None,
    **options: Unpack[Options],
) -> Integral:
    """The mean of a formula or function of random variables.

    Args:
        distributions: `{"x": "normal(0, 1)", "y": "exponential(1 + x^2)"}`, or a list for the vector `x`. A
            distribution may depend on earlier variables.
        proposal: Other distributions to draw from, for some or all of the variables. Each draw is weighted by the
            ratio of the densities. With `method="plain"`, that is classic importance sampling.

    The other options are those of `integrate`.
    """
    region = _RandomRegion(distributions, proposal, params)
    result = solve(pose(function, region, histograms, compile), **options)
    result.warnings += region.notes
    warn_if_unreliable(result)
    return result


class _RandomRegion(Region):
    """Variables that have a distribution in place of limits."""

    given_for_each = "draw"

    def __init__(
        self, distributions: Distributions, proposal: Distributions | None, params: Mapping[str, Any] | None
    ) -> None:
        if not isinstance(distributions, Mapping | list | tuple):
            raise InputError(f'Give distributions as in {{"x": "normal(0, 1)"}}, not {reprlib.repr(distributions)}.')
        # A list of two must not be taken for one pair of limits.
        super().__init__(
            distributions if isinstance(distributions, Mapping) else [[text] for text in distributions], params
        )
        self._texts = list(distributions.values() if isinstance(distributions, Mapping) else distributions)
        if isinstance(proposal, list | tuple) and len(proposal) == len(self.labels):
            proposal = dict(zip(self.labels, proposal, strict=True))
        if not isinstance(proposal, Mapping | None) or not set(proposal or ()) <= set(self.labels):
            raise InputError(f"The proposal must give distributions for some of {reprlib.repr(self.labels)}.")
        self._proposals = proposal or {}
        self.notes: list[str] = []

    def _range(self, axis: int) -> Range:
        label = self.labels[axis]
        # While a variable is being placed, its own input holds the uniform number.
        uniform = self.variables["x"][axis] if self.is_vector else self.variables[label]
        target, x, log_weight = self._read(self._texts[axis], axis, uniform, f"the distribution of {label}")
        if label in self._proposals:
            drawn, x, log_weight = self._read(self._proposals[label], axis, uniform, f"the proposal for {label}")
            log_weight = log_weight + target.log_density_anywhere(x) - drawn.log_density(x)
            if _is_narrower(drawn, target):
                self.notes.append(
                    f"The proposal for {label} misses part of its range, where the function is taken to be zero."
                )
        weight = lift(self.graph, log_weight).apply("exp")
        return self.graph.compile([x.node, weight.node]), True

    def _read(self, text: object, axis: int, uniform: Expr, what: str) -> tuple[Distribution, Expr, Expr | float]:
        if not isinstance(text, str):
            raise InputError(f'Give {what} as text, such as "normal(0, 1)", not {reprlib.repr(text)}.')
        source = Source(text, what)
        formula, call = Formula(source, self.graph, self.earlier(axis) | self.params), source.tree
        try:
            if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
                raise InputError("write a distribution with its arguments, as in normal(0, 1)")
            keywords = {source.name(keyword.arg or "**"): formula.build(keyword.value) for keyword in call.keywords}
            if keywords.keys() & {"size", "lower", "upper", "ordered"}:
                raise InputError("give each variable its own distribution, and put any cut in the function")
            distribution = bind(family_named(source.name(call.func.id)), [*map(formula.build, call.args)], keywords)
            distribution.check()
            if distribution.batch_shape and not distribution.rank:
                raise InputError("each argument must be one number")
            x, log_weight = from_uniform(distribution, uniform)
            # A quantile would quietly mirror its draws under a negative scale.
            for domain, argument in zip(distribution.parameters.values(), distribution.arguments, strict=True):
                x = domain.holds(argument).where(x, math.nan) if domain.description == SCALE.description else x
            return distribution, x, log_weight
        except PlacedError:
            raise
        except InputError as error:
            raise source.error(call, str(error)) from None


def _is_narrower(drawn: Distribution, target: Distribution) -> bool:
    def known_limits(distribution: Distribution) -> list[float]:
        ends = zip(distribution.limits(), (-math.inf, math.inf), strict=True)
        return [
            beyond if end is None else math.nan if end.values is None else float(end.values) for end, beyond in ends
        ]

    (low, high), (target_low, target_high) = known_limits(drawn), known_limits(target)
    return low > target_low or high < target_high
