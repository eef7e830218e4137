"""The time to trace a function, beside the time to call it and the time to build the same formula."""

import contextlib
import math
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam import _core
from ulam.language.formula import build_formula
from ulam.language.symbolic import new_input
from ulam.tracing import Untraceable, trace

seen = []


def gaussian(x: Any) -> float:
    dx2 = 0
    for d in range(len(x)):
        dx2 += (x[d] - 0.5) ** 2
    return 1013.2118364296088 * math.exp(-100 * dx2)


def batch_gaussian(x: Any) -> Any:
    dx2 = np.zeros(x.shape[0])
    for d in range(x.shape[1]):
        dx2 += (x[:, d] - 0.5) ** 2
    return 1013.2118364296088 * np.exp(-100 * dx2)


def conditions(x: Any) -> float:
    product = 1.0
    for value in x:
        if value > 0.5:
            product *= 2 * value
    return product


def ridge(x: Any) -> float:
    return sum(gaussian(x - centre) for centre in np.linspace(-0.25, 0.25, 1000)) / 1000


def records(x: Any) -> float:
    seen.append(x[0])
    return x[0]


def build(function: Any, size: int, batch_axis: Any = None) -> None:
    graph = _core.Graph()
    x = new_input(graph, [size])
    if isinstance(function, str):
        build_formula(function, graph, {"x": x})
    else:
        with contextlib.suppress(Untraceable):
            trace(function, graph, (x,), {}, batch_axis=batch_axis)


def microseconds(action: Callable[..., Any], *args: Any) -> float:
    return 1e6 * min(timeit.repeat(lambda: action(*args), number=1, repeat=30))


if __name__ == "__main__":
    print(f"formula: {microseconds(build, '1013.2118364296088 * exp(-100 * sum((x - 0.5)^2))', 4):.0f} µs")
    print(f"batch_gaussian: {microseconds(build, batch_gaussian, 4, 0):.0f} µs")
    for function, size in [(gaussian, 4), (conditions, 20), (ridge, 4), (records, 4)]:
        tracing, calling = microseconds(build, function, size), microseconds(function, np.full(size, 0.6))
        print(f"{function.__name__}: {tracing:.0f} µs, as long as {tracing / calling:.0f} calls")
