"""Turns a formula or a function into a program for the core, by the fastest route that gives the same values."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.integration.callbacks import Array, Callback, OutputsGrew, unmarked
from ulam.integration.outputs import ONE_REAL_NUMBER, Entry, Layout
from ulam.integration.region import Region
from ulam.language.symbolic import Expr, stack


@dataclass
class Integrand:
    program: _core.Program
    layout: Layout
    why_not_compiled: str | None = None
    callback: Callback | None = None
    """For a Python function. If it was compiled, this is the original, to check against."""

    def called_back(self, why: str, layout: Layout | None = None) -> "Integrand":
        assert self.callback is not None
        callback = self.callback.with_layout(layout or self.layout)
        return Integrand(callback.program(), callback.layout, why, callback)

    @property
    def is_traced(self) -> bool:
        return self.callback is not None and self.why_not_compiled is None

    def agrees_at(self, points: Array) -> bool:
        """Whether the original function gives what the compiled one does at each row. It may raise there instead."""
        assert self.callback is not None
        compiled = self.program.evaluate(points).T
        try:
            with np.errstate(all="ignore"):
                original = self.callback.with_layout(self.layout).evaluate(points.T.copy())
        except OutputsGrew:
            return False
        if not np.isfinite(compiled).all():
            return bool((np.isfinite(compiled) == np.isfinite(original)).all())
        # Functions differ in their last digits, and a difference of large terms magnifies that.
        size = np.abs(compiled)
        return bool((np.abs(compiled - original) <= 1e-7 * size + 1e-9 * size.max(axis=1, keepdims=True)).all())


def prepare(given: Any, region: Region, compile: bool | None, what: str) -> Integrand:
    if not isinstance(compile, bool | None):
        raise InputError(f"compile must be True, False or None, not {reprlib.repr(compile)}.")
    if isinstance(given, str):
        return _from_graph(region.formula(given, what), region)
    if type(given).__module__.startswith(("ctypes", "numba", "scipy")):
        from ulam.integration.native import native_program

        if (program := native_program(given, region)) is not None:
            return Integrand(program, ONE_REAL_NUMBER)
    if not callable(given):
        raise InputError(f"Give {what} as text or as a function, not {reprlib.repr(given)}.")
    function, axis = unmarked(given)
    callback, why = Callback(function, axis, region, ONE_REAL_NUMBER), "compile=False was given"
    if compile is not False:
        from ulam.tracing import Untraceable, trace

        args, names = (
            ([region.variables["x"]], region.params) if region.is_vector else ([], region.variables | region.params)
        )
        try:
            traced = _from_graph(trace(function, region.graph, args, names, batch_axis=axis), region)
            return Integrand(traced.program, traced.layout, None, callback)
        except (Untraceable, InputError) as obstacle:
            why = str(obstacle)
    refuse_if_demanded(compile, why)
    return Integrand(callback.program(), ONE_REAL_NUMBER, why, callback)


def refuse_if_demanded(compile: bool | None, why: str) -> None:
    if compile:
        raise InputError(f"compile=True was given, but the function cannot be compiled, because {why}.")


def _from_graph(value: Any, region: Region) -> Integrand:
    is_dict = isinstance(value, Mapping)
    entries, nodes = [], []
    for key, part in value.items() if is_dict else [(None, value)]:
        if type(part) is Expr:
            entries.append(Entry(key, part.shape))
            nodes.append(part.node)
        else:
            entries.append(Entry(key, part.real.shape, is_complex=True))
            nodes.append(stack([part.real.ravel(), part.imag.ravel()]).T.node)
    return Integrand(region.graph.compile(nodes), Layout(tuple(entries), is_dict))
