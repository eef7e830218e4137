"""Turns a formula or a function into a program for the core, by the fastest route that gives the same values."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ulam import _core
from ulam.errors import InputError
from ulam.integration.callbacks import Callback, unmarked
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


def prepare(given: Any, region: Region, compile: bool | None, what: str) -> Integrand:
    if isinstance(given, str):
        return _from_graph(region.formula(given, what), region)
    if type(given).__module__.startswith(("ctypes", "numba", "scipy")):
        from ulam.integration.native import native_program

        if (program := native_program(given, region)) is not None:
            return Integrand(program, ONE_REAL_NUMBER)
    if not callable(given):
        raise InputError(f"Give {what} as text or as a function, not {reprlib.repr(given)}.")
    callback = Callback(*unmarked(given), region, ONE_REAL_NUMBER)
    return Integrand(callback.program(), ONE_REAL_NUMBER, "it is a Python function", callback)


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
