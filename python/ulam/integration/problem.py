"""An integral as it is posed: region, integrand and observables, ready for the core."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ulam import _core
from ulam.errors import InputError, NotFinite, NumericalError
from ulam.integration.callbacks import Array, OutputsGrew
from ulam.integration.histograms import bin_edges
from ulam.integration.integrand import Integrand, prepare, refuse_if_demanded
from ulam.integration.outputs import ONE_REAL_NUMBER, Entry, Layout
from ulam.integration.region import Range, Region
from ulam.options import whole_number

MAX_EVALS = 10**13
# Ten times this with the user's own tolerance, and a tenth of it for long formulas and for functions that are called.
DEFAULT_CAP = 10**8

_SPOT_CHECKS = 13

Outcome = TypeVar("Outcome")


class _Disagreement(Exception):
    """A compiled function has been replaced by its original, so the run must start again."""


class Problem:
    def __init__(
        self,
        integrand: Integrand,
        region: Region,
        ranges: list[Range],
        histograms: Mapping[str, Any] | None = None,
        compile: bool | None = None,
    ) -> None:
        self.integrand, self.region, self.ranges, self._compile = integrand, region, ranges, compile
        self.observables: dict[str, Integrand] = {}
        self.edges = {}
        if not isinstance(histograms, Mapping | None):
            raise InputError('histograms must be a dict, such as {"x*y": np.linspace(0, 1, 21)}.')
        for name, given in (histograms or {}).items():
            observable, self.edges[name] = bin_edges(name, given)
            self.observables[name] = prepare(observable, region, compile, f"the observable {name!r}")
        self.wasted_evals = 0
        """Calls that were made before the run had to start again."""
        self._pose()

    @property
    def layout(self) -> Layout:
        layout = self.integrand.layout
        # In one dimension, `x^2` of the vector x means a number.
        if self.region.labels == ["x[0]"] and not layout.is_dict and layout.entries[0].shape == (1,):
            return Layout((Entry(is_complex=layout.entries[0].is_complex),))
        return layout

    @property
    def why_not_compiled(self) -> str | None:
        return next(
            filter(None, (part.why_not_compiled for part in (self.integrand, *self.observables.values()))), None
        )

    def budget(self, evals: float | None, *, has_tolerance: bool) -> int:
        """The user's `evals`, or the cap that stands in for it."""
        if evals is not None:
            return whole_number("evals", evals, 4, MAX_EVALS)
        instructions = self.core.instructions()
        is_dear = instructions is None or instructions > 1000
        return DEFAULT_CAP * (10 if has_tolerance else 1) // (10 if is_dear else 1)

    def attempt(self, work: Callable[[], Outcome]) -> Outcome:
        """Does `work`, starting again where the problem must be posed otherwise, and explains a NaN."""
        while True:
            failure = None
            try:
                return work()
            except OutputsGrew as grown:
                self._grow(grown)
            except NotFinite as error:
                failure = error.args
            except _Disagreement:
                pass
            # Outside the handler, so that an exception from the user's function comes with no context of ours.
            if failure is not None and (
                failure[0] == "limit" or self._stays_compiled(np.array([failure[2]]), failure[0])
            ):
                raise self._explain(*failure)
            self._pose()

    def check_tracing(self, edges: list[Array], seed: int) -> None:
        """Compares what was compiled with the original functions, at points drawn as the run drew them."""
        if any(part.is_traced for part in (self.integrand, *self.observables.values())):
            rows, dimension = self.core.events(edges, _SPOT_CHECKS, None, seed, 1, None)[0], len(edges)
            points, counted = rows[:, :dimension], rows[:, dimension] != 0
            if not (self._stays_compiled(points, "integrand") and self._stays_compiled(points[counted], "observable")):
                raise _Disagreement

    def _stays_compiled(self, points: Array, what: str) -> bool:
        """Calls the traced originals at these points, and goes back to calling any that disagrees."""
        why, before = "its compiled form gave other values than it does", [self.integrand, *self.observables.values()]

        def checked(part: Integrand) -> Integrand:
            if not part.is_traced or not points.size or part.agrees_at(points):
                return part
            refuse_if_demanded(self._compile, why)
            return part.called_back(why, ONE_REAL_NUMBER)

        if what == "observable":
            self.observables = {name: checked(observable) for name, observable in self.observables.items()}
        else:
            self.integrand = checked(self.integrand)
        return all(map(operator.is_, before, [self.integrand, *self.observables.values()]))

    def _grow(self, grown: OutputsGrew) -> None:
        callback = self.integrand.callback
        if callback is None or grown.callback is not callback:
            raise InputError("An observable must return one real number for each point.") from None
        self.wasted_evals += callback.evals
        self.integrand = self.integrand.called_back(self.integrand.why_not_compiled or "", grown.layout)

    def _explain(self, what: str, value: float, point: list[float]) -> Exception:
        place = self.region.describe(point)
        if what == "limit":
            message = (
                f"The {self.region.given_for_each} of {self.region.labels[len(point)]} is not a number at {place}."
            )
        elif what == "weight":
            message = f"The integrand times the volume overflows at {place}. Divide it by a constant, or change units."
        else:
            message = f"The {what} is {value} at {place}."
            if any(abs(coordinate) > 700 or 0 < abs(coordinate) < 1e-8 for coordinate in point):
                message += " If only overflow or rounding makes it so, rewrite it, as with exp(-x) or expm1(x)."
        return NumericalError(message, self.region.named(point))

    def _pose(self) -> None:
        for name, observable in self.observables.items():
            if observable.layout.size != 1:
                raise InputError(f"The observable {name!r} must be one real number, not {observable.layout.size}.")
        if self.observables and self.layout != ONE_REAL_NUMBER:
            raise InputError("Histograms need an integrand with one real output.")
        histograms = [(observable.program, self.edges[name].tolist()) for name, observable in self.observables.items()]
        self.core = _core.Problem(self.integrand.program, self.ranges, histograms, self.integrand.layout.partners())
