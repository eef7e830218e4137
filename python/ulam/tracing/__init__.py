"""Turns a pure Python function into a graph, by interpreting its bytecode on symbolic values.

None of the function's code is run. Each instruction is either known to have no effect outside the call, or ends the
trace, so a trace can neither cause a side effect nor drop one.
"""

import cmath  # noqa: F401  # A function may import it in its body, and a trace imports nothing.
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ulam import _core
from ulam.language.complex import Complex
from ulam.language.symbolic import Expr, stack
from ulam.tracing.arrays import as_array, is_array, is_sequence
from ulam.tracing.calls import QUIET, Tracer
from ulam.tracing.frames import Outcomes, PathEnded
from ulam.tracing.known import required
from ulam.tracing.paths import Junction
from ulam.tracing.refusal import Decline, MergedTooEagerly, Untraceable
from ulam.tracing.values import FLOAT, FLOAT64, NUMBERS, PointList, Symbol

__all__ = ["Untraceable", "trace"]

Traced = Expr | dict[Any, Expr]
BatchAxis = Literal[0, -1] | None


def trace(
    function: Callable[..., Any],
    graph: _core.Graph,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    batch_axis: BatchAxis = None,
) -> Traced:
    """The value of `function(*args, **kwargs)` at one point, which is NaN where the function would raise.

    Arguments that are an Expr stand for a float, or for a float64 array. With `batch_axis`, the function takes and
    returns arrays with one more axis, first or last, over many points. The result may be Complex.
    """
    try:
        if any(mode not in QUIET for mode in np.geterr().values()):
            raise Decline("NumPy is set to act on floating-point errors (see `numpy.seterr`)")
        with np.errstate(all="ignore"):
            try:
                return _trace(Tracer(graph, eager=True), function, args, kwargs, batch_axis)
            except MergedTooEagerly:
                return _trace(Tracer(graph, eager=False), function, args, kwargs, batch_axis)
    except Decline as reason:
        raise Untraceable(str(reason)) from None
    except PathEnded:
        raise Untraceable("it raises an exception at every point") from None
    except Exception as error:
        # If this is the function's own error, calling it will show it in its proper place.
        raise Untraceable(f"tracing it met {type(error).__name__}: {error}") from error


def _trace(t: Tracer, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], batch_axis: BatchAxis) -> Traced:
    inputs = [_input(t, value, batch_axis) for value in args]
    result = t.invoke(function, inputs, {name: _input(t, value, batch_axis) for name, value in kwargs.items()})
    value = _merged(t, result, batch_axis) if type(result) is Outcomes else _outputs(t, result, batch_axis)
    if (poison := t.faults.poison()) is None:
        return value
    if isinstance(value, dict):
        return {key: _poisoned(output, poison) for key, output in value.items()}
    return _poisoned(value, poison)


def _poisoned(value: Expr, poison: Expr) -> Expr:
    return Complex(value.real + poison, value.imag + poison) if isinstance(value, Complex) else value + poison


def _input(t: Tracer, value: Any, batch_axis: BatchAxis) -> Any:
    if type(value) is not Expr:
        return value
    shape = value.shape
    if batch_axis is None:
        return t.array(Symbol(value, FLOAT64)) if shape else Symbol(value, FLOAT)
    if batch_axis == 0:
        return t.array(Symbol(value.reshape((1, *shape)), FLOAT64, -1 - len(shape)))
    return t.array(Symbol(value.reshape((*shape, 1)), FLOAT64, -1))


def _outputs(t: Tracer, result: Any, batch_axis: BatchAxis) -> Traced:
    if type(result) is dict:
        return {required(key, "the key of a dict"): _output(t, item, batch_axis) for key, item in result.items()}
    return _output(t, result, batch_axis)


def _output(t: Tracer, result: Any, batch_axis: BatchAxis) -> Expr:
    if type(result) is PointList:
        result = as_array(t, result)
    if is_sequence(result) and result and batch_axis != 0:
        return stack([_output(t, item, batch_axis) for item in result])
    if not (type(result) is Symbol or type(result) in NUMBERS or is_array(result)):
        raise Decline(f"it returns {'None' if result is None else t.describe(result)}")
    symbol = t.symbol(result)
    shape = symbol.value.shape
    if batch_axis is None or not shape:
        return symbol.value
    if symbol.mask is not None or symbol.axis != (-len(shape) if batch_axis == 0 else -1):
        raise Decline(f"what it returns does not have the points on its {'first' if batch_axis == 0 else 'last'} axis")
    return symbol.value.reshape(shape[1:] if batch_axis == 0 else shape[:-1])


def _merged(t: Tracer, outcomes: Outcomes, batch_axis: BatchAxis) -> Traced:
    """Of results that differ in their containers, such as a list and an array."""
    outputs = []
    for outcome in outcomes:
        t.heap.restore(outcome.heap)
        outputs.append(_outputs(t, outcome.value, batch_axis))
    value, path = outputs[0], outcomes[0].path
    for other, outcome in zip(outputs[1:], outcomes[1:], strict=True):
        junction = Junction(path, outcome.path)
        value, path = _selected(junction, value, other), junction.path()
    return value


def _selected(junction: Junction, a: Any, b: Any) -> Any:
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return {key: _selected(junction, a[key], b[key]) for key in a}
    if isinstance(a, Expr) and isinstance(b, Expr) and a.shape == b.shape:
        return junction.select(a, b)
    # Behind a cut, functions of several outputs often return a bare 0.
    if _is_zero(a):
        return _selected(junction, _spread(a, b), b)
    if _is_zero(b):
        return _selected(junction, a, _spread(b, a))
    raise Decline("what it returns has different shapes or keys on different branches")


def _is_zero(value: Any) -> bool:
    return type(value) is Expr and not value.shape and bool(value.values == 0)


def _spread(zero: Expr, like: Any) -> Any:
    return {key: _spread(zero, like[key]) for key in like} if isinstance(like, dict) else zero.broadcast(like.shape)
