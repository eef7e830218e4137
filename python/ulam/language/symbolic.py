"""The symbolic array through which formulas and traced functions build a graph."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError


def _operator(name: str, *, swapped: bool = False) -> Callable[[Expr, Any], Expr]:
    def method(self: Expr, other: Any) -> Expr:
        graph = self.graph
        other_node = (other if type(other) is Expr else lift(graph, other)).node
        return Expr(graph, graph.apply(name, (other_node, self.node) if swapped else (self.node, other_node)))

    return method


class Expr:
    """An array of real numbers that depends on the inputs of a graph. Truth is 1 and falsehood 0."""

    __slots__ = ("graph", "node")
    # Makes `array + expr` come to `__radd__`.
    __array_ufunc__ = None

    def __init__(self, graph: _core.Graph, node: int) -> None:
        self.graph = graph
        self.node = node

    @property
    def shape(self) -> tuple[int, ...]:
        return self.graph.shape(self.node)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def values(self) -> NDArray[np.float64] | None:
        """The numbers, if they do not depend on the inputs."""
        return self.graph.values(self.node)

    def apply(self, name: str, *others: Any) -> Expr:
        """The core's elementwise operation of that name, with this as its first operand."""
        graph, nodes = self.graph, [self.node]
        for other in others:
            if type(other) is not Expr and isinstance(other, Expr):
                return other.promote(self).apply(name, *others)
            nodes.append(lift(graph, other).node)
        return Expr(graph, graph.apply(name, nodes))

    def promote(self, other: Any) -> Expr:
        """`other` as an array of this one's kind, real or complex."""
        return lift(self.graph, other)

    def where(self, if_true: Any, if_false: Any) -> Expr:
        return self.apply("where", if_true, if_false)

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", swapped=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", swapped=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("less", swapped=True)
    __le__, __ge__ = _operator("less_equal"), _operator("less_equal", swapped=True)
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        return self.apply("negative")

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return self.apply("abs")

    def __bool__(self) -> bool:
        raise TypeError("a symbolic array has no truth value; use where")

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise InputError("a single number has no elements")
        return shape[0]

    def __iter__(self) -> Iterator[Expr]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Expr:
        """NumPy's indexing, by indices that are known."""
        shape = self.shape
        if not shape and (isinstance(key, int | slice | np.ndarray)):
            raise InputError("a single number cannot be indexed")
        if type(key) is int and len(shape) == 1:
            # The general way costs as much as the array is long.
            if not -shape[0] <= key < shape[0]:
                raise InputError(f"index {key} is out of range: the {shape[0]} elements are 0 to {shape[0] - 1}")
            return self.gathered(np.array(key % shape[0], np.uint32))
        return self.rearranged(lambda positions: positions[key])

    def gathered(self, positions: NDArray[np.uint32]) -> Expr:
        """The elements at these flat positions."""
        return Expr(self.graph, self.graph.gather(self.node, positions))

    def broadcast(self, shape: Sequence[int]) -> Expr:
        return self if self.shape == shape else self.rearranged(lambda positions: np.broadcast_to(positions, shape))

    def joined(self, parts: Sequence[Expr], shape: Sequence[int]) -> Expr:
        """As `join`, for parts that this one's kind can hold."""
        return Expr(self.graph, self.graph.concat([part.node for part in parts], shape))

    def rearranged(self, rearrange: Callable[[NDArray[np.uint32]], Any]) -> Expr:
        """The elements as `rearrange` moves those of a NumPy array of this shape."""
        try:
            positions = rearrange(np.arange(self.size, dtype=np.uint32).reshape(self.shape))
        except (IndexError, ValueError, OverflowError) as error:
            raise InputError(str(error)) from None
        return self.gathered(np.asarray(positions, np.uint32))

    def reshape(self, shape: Sequence[int]) -> Expr:
        return Expr(self.graph, self.graph.concat([self.node], shape))

    def ravel(self) -> Expr:
        return self.reshape([self.size])

    @property
    def T(self) -> Expr:
        return self.rearranged(np.transpose)

    def reduce(self, name: str, axis: int | None = None) -> Expr:
        """The "sum", "prod", "min" or "max" along an axis, or of all the elements."""
        if axis is None:
            return self.ravel().reduce(name, 0) if self.shape else self
        if not -self.ndim <= axis < self.ndim:
            raise InputError(f"there is no axis {axis} in an array of shape {self.shape}")
        return Expr(self.graph, self.graph.reduce(name, self.node, axis % self.ndim))

    def __matmul__(self, other: Any) -> Expr:
        right = lift(self.graph, other)
        left_shape, right_shape = self.shape, right.shape
        if not (1 <= len(left_shape) <= 2 and 1 <= len(right_shape) <= 2) or left_shape[-1] != right_shape[0]:
            raise InputError(f"@ cannot multiply the shapes {left_shape} and {right_shape}")
        left = self.reshape([math.prod(left_shape[:-1]), left_shape[-1]])
        right = right.reshape([right_shape[0], math.prod(right_shape[1:])])
        return Expr(self.graph, self.graph.matmul(left.node, right.node)).reshape(left_shape[:-1] + right_shape[1:])

    def __rmatmul__(self, other: Any) -> Expr:
        return lift(self.graph, other) @ self

    def __repr__(self) -> str:
        return f"<symbolic array of shape {self.shape}>"


def new_input(graph: _core.Graph, shape: Sequence[int] = ()) -> Expr:
    """Appends an array to the graph's input vector."""
    return Expr(graph, graph.input(shape))


def lift(graph: _core.Graph, value: Any) -> Expr:
    """A number, an array, or nested lists of those and of symbolic arrays, as a symbolic array."""
    if type(value) is Expr:
        return value
    if type(value) is float:
        return Expr(graph, graph.number(value))
    if isinstance(value, Expr):
        return Expr(graph, value.node)  # A complex array has no node, and says so.
    if isinstance(value, list | tuple) and _holds_symbols(value):
        return stack([lift(graph, item) for item in value])
    return Expr(graph, graph.constant(real_array(value)))


def real_array(value: Any) -> NDArray[np.float64]:
    """Numbers as an array of floats. NumPy alone would read text as numbers and drop imaginary parts."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf" or (array.dtype.kind == "O" and all(map(_is_real_object, array.flat))):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{reprlib.repr(value)} is not a real number or a regular array of them")


def _is_real_object(item: object) -> bool:
    return hasattr(item, "__float__") and not isinstance(item, str | complex)


def _holds_symbols(items: Sequence[Any]) -> bool:
    return any(isinstance(item, Expr) or (isinstance(item, list | tuple) and _holds_symbols(item)) for item in items)


def stack(items: Sequence[Expr]) -> Expr:
    """Arrays of one shape, along a new first axis."""
    shape = items[0].shape
    for item in items:
        if item.shape != shape:
            raise InputError(f"the items of a list must have one shape, but these have {shape} and {item.shape}")
    return join(items, (len(items), *shape))


def join(parts: Sequence[Expr], shape: Sequence[int]) -> Expr:
    """The elements of each part in turn, in this shape."""
    return next((part for part in parts if type(part) is not Expr), parts[0]).joined(parts, shape)


def known_values(value: Expr, what: str) -> NDArray[np.float64]:
    if (values := value.values) is None:
        raise InputError(f"{what} cannot depend on a variable")
    return values


def known_integers(value: Expr, what: str) -> NDArray[np.int64]:
    values = known_values(value, what)
    if not (np.abs(values) < 2.0**62).all():
        raise InputError(f"{what} is too large, or not a number")
    if (values != np.rint(values)).any():
        raise InputError(f"{what} must be a whole number")
    return values.astype(np.int64)


def known_integer(value: Expr, what: str) -> int:
    number = known_values(value, what).tolist()
    if isinstance(number, float) and number.is_integer() and abs(number) < 2.0**62:
        return int(number)
    raise InputError(f"{what} must be one whole number of a sensible size, not {reprlib.repr(number)}")
