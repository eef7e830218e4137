"""Stand-ins for NumPy's products of vectors and matrices."""

import functools
from typing import Any

import numpy as np

from ulam.tracing.arithmetic import binary, matrix_product
from ulam.tracing.arrays import (
    as_array,
)
from ulam.tracing.indexing import get_item
from ulam.tracing.known import UNKNOWN, call_if_known, required
from ulam.tracing.library import stands_for
from ulam.tracing.numpy_layout import apply, for_numpy, move
from ulam.tracing.refusal import Decline
from ulam.tracing.rewrites import solve
from ulam.tracing.state import State


@for_numpy("dot")
def _dot(t: State, a: Any, b: Any) -> Any:
    x, y = as_array(t, a), as_array(t, b)
    if len(y.shape) > 2 and len(x.shape) > 1:
        raise Decline("it calls `numpy.dot` on an array of over two axes")
    return matrix_product(t, x, y) if x.shape and y.shape else binary(t, "*", x, y)


@for_numpy("inner")
def _inner(t: State, a: Any, b: Any) -> Any:
    return _dot(t, a, move("swapaxes", t, b, -1, -2) if len(as_array(t, b).shape) > 1 else b)


@for_numpy("outer")
def _outer(t: State, a: Any, b: Any) -> Any:
    return binary(t, "*", move("reshape", t, a, (-1, 1)), move("ravel", t, b))


for_numpy("matmul")(matrix_product)
for_numpy("vdot")(lambda t, a, b: _dot(t, apply(t, "conj", move("ravel", t, a)), move("ravel", t, b)))
for_numpy("trace")(lambda t, a: apply(t, "sum", move("diagonal", t, a), -1))


@for_numpy("cross")
def _cross(t: State, a: Any, b: Any) -> Any:
    if as_array(t, a).lengths[-1:] != (3,) or as_array(t, b).lengths[-1:] != (3,):
        raise Decline("it calls `numpy.cross` on vectors that do not have three elements")
    x, y = ([move("roll", t, vector, shift, -1) for shift in (-1, -2)] for vector in (a, b))
    return binary(t, "-", binary(t, "*", x[0], y[1]), binary(t, "*", x[1], y[0]))


@for_numpy("einsum")
def _einsum(t: State, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    inputs, arrow, output = required(subscripts, "the subscripts of `einsum`").replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    # The axes of an ellipsis are labelled by digits, which count from its end.
    labels = [
        label.replace("...", "9876543210"[10 - (len(as_array(t, value).shape) - len(label) + 3) :])
        for label, value in zip(inputs.split(","), operands, strict=True)
    ]
    if len(operands) < 2 or any(len(set(label)) < len(label) for label in labels):
        raise Decline("it calls `numpy.einsum` with a diagonal or one operand")
    letters = sorted(set("".join(labels)))
    output = output.replace("...", "".join(filter(str.isdigit, reversed(letters))))
    order = [*output, *(letter for letter in letters if letter not in output)]
    factors = []
    for label, value in zip(labels, operands, strict=True):
        turned = move("transpose", t, value, [label.index(letter) for letter in order if letter in label])
        factors.append(get_item(t, turned, tuple(slice(None) if letter in label else None for letter in order)))
    product = functools.reduce(functools.partial(binary, t, "*"), factors)
    return apply(t, "sum", product, tuple(range(len(output), len(order)))) if order[len(output) :] else product


@stands_for("numpy.linalg", "solve")
def _solve(t: State, a: Any, b: Any) -> Any:
    if (inverse := call_if_known(t, np.linalg.inv, [a], {})) is UNKNOWN:
        return t.call(solve, a, b)
    return matrix_product(t, inverse, b)


def outer_by(t: State, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """`ufunc.outer`"""
    second = as_array(t, b)
    return t.call(ufunc, get_item(t, as_array(t, a), (..., *[None] * len(second.shape))), second)
