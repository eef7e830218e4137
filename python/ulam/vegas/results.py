"""Results that are themselves gvars, or arrays or dicts of them."""

import functools
import itertools
from typing import Any

import gvar
import numpy as np

from ulam.integration.report import Row
from ulam.integration.result import Integral
from ulam.result import text_table
from ulam.uncertain import gvars, with_error


class _Iterations:
    """What all three kinds of result have. `integral` is the result as `ulam.integrate` would give it."""

    integral: Integral
    _neval: int

    chi2 = property(lambda self: self.integral.chi2)
    dof = property(lambda self: self.integral.dof)
    Q = property(lambda self: self.integral.Q)
    sum_neval = property(lambda self: self.integral.evals)
    reliable = property(lambda self: self.integral.reliable)
    warnings = property(lambda self: self.integral.warnings)
    compiled = property(lambda self: self.integral.compiled)
    seed = property(lambda self: self.integral.seed)
    nitn = property(lambda self: len(self._rows()))
    avg_neval = property(lambda self: self.sum_neval / max(self.nitn, 1))

    @functools.cached_property
    def itn_results(self) -> list[Any]:
        """Each iteration's own estimate, whether or not it counts towards the average."""
        return [
            self.integral._layout.objects(gvars(*(row.average if self.nitn == 1 and row.average else row.own), None))
            for row in self._rows()
        ]

    def summary(self, extended: bool = False, weighted: bool | None = None) -> str:
        """The iterations of the first output, and with `extended`, the result for each output."""
        lines = []
        for number, row in enumerate(self._rows(), 1):
            chi2, dof, q = row.agreement or (0.0, 0, 1.0)
            counted = ["(training)", "", ""]
            if row.average is not None:
                counted = [with_error(row.average[0][0], row.average[1][0]), f"{chi2 / max(dof, 1):.2f}", f"{q:.2f}"]
            lines.append([f"{number:3}", with_error(row.own[0][0], row.own[1][0]), *counted])
        parts = [text_table(["itn", "integral", "average", "chi2/dof", "Q"], lines)]
        if extended:
            outputs = [[label, with_error(mean, sdev)] for label, mean, sdev in self.integral.outputs()]
            parts.append(text_table(["output", "value"], outputs))
        if self.warnings:
            parts.append(self.integral.verdict())
        if not self.compiled:
            parts.append(f"{self.integral.route()}.")
        return "\n\n".join(parts) + "\n"

    def _rows(self) -> list[Row]:
        """One for each iteration. Training takes several small steps in one, and the last stands for them."""
        rows = self.integral._rows
        training = [row for row in rows if row.average is None]
        ends = itertools.accumulate(row.evals for row in training)
        last_steps = {(end - 1) // self._neval: row for end, row in zip(ends, training, strict=True)}
        whole = self.integral.evals <= self._neval
        return rows[-1:] if whole else [*last_steps.values(), *rows[len(training) :]]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return wrap, (self.integral, self._neval)


class RAvg(_Iterations, gvar.GVar):  # type: ignore[misc]
    """The integral of one number."""


class RAvgArray(_Iterations, np.ndarray[Any, Any]):
    """The integrals of an array, with their correlations."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # Arithmetic gives plain arrays, which are no longer the outcome of these iterations.
        return np.asarray(array)[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __reduce_ex__(self, protocol: Any) -> Any:
        is_view = not hasattr(self, "integral")
        return np.asarray(self).__reduce_ex__(protocol) if is_view else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class RAvgDict(_Iterations, gvar.BufferDict):  # type: ignore[misc]
    """The integrals of a dict, with their correlations."""


def wrap(integral: Integral, neval: int) -> Any:
    value = integral.value
    result: _Iterations
    if isinstance(value, dict):
        result = RAvgDict(value)
    elif isinstance(value, np.ndarray):
        result = value.view(RAvgArray)
    else:
        result = RAvg(*value.internaldata)
    result.integral, result._neval = integral, neval
    return result
