"""Complex symbolic arrays, as pairs of real ones, so that the core knows only real numbers.

A real operand is first given the imaginary part +0, as in Python and NumPy. Leaving those zeros out would change
their signs, and with them the side of a branch cut on which `sqrt(-x * (1 + 0j))` falls.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError
from ulam.language.symbolic import Expr, lift, stack

# Python multiplies out whole powers up to this.
_LARGEST_EXPANDED_POWER = 100


def _operator(name: str, *, swapped: bool = False) -> Callable[[Expr, Any], Expr]:
    if swapped:
        return lambda self, other: as_complex(self.graph, other).apply(name, self)
    return lambda self, other: self.apply(name, other)


class Complex(Expr):
    """An array of complex numbers. It has no node of its own, so whatever needs a real number refuses it."""

    __slots__ = ("imag", "real")

    def __init__(self, real: Expr, imag: Expr) -> None:
        if real.shape != imag.shape:
            shape = np.broadcast_shapes(real.shape, imag.shape)
            real, imag = real.broadcast(shape), imag.broadcast(shape)
        self.graph, self.real, self.imag = real.graph, real, imag

    @property
    def node(self) -> int:  # type: ignore[override]
        raise InputError("a real number is needed here, not a complex one; take real(...), imag(...) or abs(...)")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.real.shape

    def promote(self, other: Any) -> Complex:
        return as_complex(self.graph, other)

    def apply(self, name: str, *others: Any) -> Expr:
        if name == "where":
            condition = self.real if _is_zero(self.imag) else self != 0
            yes, no = (lift_number(self.graph, other) for other in others)
            if type(yes) is Expr and type(no) is Expr:
                return condition.where(yes, no)
            yes, no = self.promote(yes), self.promote(no)
            return Complex(condition.where(yes.real, no.real), condition.where(yes.imag, no.imag))
        if name not in _OPERATIONS:
            raise InputError(f"{name} needs real numbers, not complex ones; take real(...), imag(...) or abs(...)")
        return _OPERATIONS[name](self, *map(self.promote, others))

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swapped=True)
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")

    def _each(self, linear: Callable[[Expr], Expr]) -> Complex:
        return Complex(linear(self.real), linear(self.imag))

    def gathered(self, positions: NDArray[np.uint32]) -> Expr:
        return self._each(lambda part: part.gathered(positions))

    def reshape(self, shape: Sequence[int]) -> Expr:
        return self._each(lambda part: part.reshape(shape))

    def joined(self, parts: Sequence[Expr], shape: Sequence[int]) -> Expr:
        pairs = [self.promote(part) for part in parts]
        real, imag = [pair.real for pair in pairs], [pair.imag for pair in pairs]
        return Complex(self.real.joined(real, shape), self.real.joined(imag, shape))

    def reduce(self, name: str, axis: int | None = None) -> Expr:
        total = self._each(lambda part: part.reduce("sum", axis))
        if name == "sum":
            return total
        if name != "prod":
            raise InputError("complex numbers have no order; take real(...), imag(...) or abs(...)")
        factors = self.ravel() if axis is None else self.rearranged(lambda positions: np.moveaxis(positions, axis, 0))
        # Halving keeps the graph small, however many factors there are.
        while (count := len(factors)) > 1:
            half = count // 2
            pairs = factors[:half] * factors[half : 2 * half]
            factors = self.joined([pairs, factors[2 * half :]], (count - half, *total.shape))
        return factors[0] if count else total + 1.0

    def __matmul__(self, other: Any) -> Expr:
        z = self.promote(other)
        return Complex(self.real @ z.real - self.imag @ z.imag, self.real @ z.imag + self.imag @ z.real)

    def __rmatmul__(self, other: Any) -> Expr:
        return self.promote(other) @ self

    def __repr__(self) -> str:
        return f"<complex symbolic array of shape {self.shape}>"


def lift_number(graph: _core.Graph, value: Any) -> Expr:
    """As `lift`, and complex numbers too."""
    if isinstance(value, Expr):
        return value
    try:
        return lift(graph, value)
    except InputError:
        if isinstance(value, list | tuple) and value:
            return stack([lift_number(graph, item) for item in value])
        if isinstance(value, complex) or getattr(getattr(value, "dtype", None), "kind", None) == "c":
            return Complex(lift(graph, np.real(value)), lift(graph, np.imag(value)))
        raise


def as_complex(graph: _core.Graph, value: Any) -> Complex:
    number = lift_number(graph, value)
    return number if isinstance(number, Complex) else Complex(number, lift(graph, 0.0))


def real_part(z: Expr) -> Expr:
    return z.real if isinstance(z, Complex) else z


def imaginary_part(z: Expr) -> Expr:
    return as_complex(z.graph, z).imag


def conjugate(z: Expr) -> Expr:
    return Complex(z.real, -z.imag) if isinstance(z, Complex) else z


def angle(z: Expr) -> Expr:
    return imaginary_part(z).apply("atan2", real_part(z))


def polar(size: Expr, phase: Expr) -> Complex:
    return Complex(size * phase.apply("cos"), size * phase.apply("sin"))


def _is_zero(x: Expr) -> bool:
    return (values := x.values) is not None and not values.any()


def _multiply(z: Complex, w: Complex) -> Complex:
    return Complex(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


def _divide(z: Complex, w: Complex) -> Complex:
    """Smith (1962), which squares nothing and so does not overflow early."""
    a, b, wide = z.real, z.imag, abs(w.real) >= abs(w.imag)
    large, small = wide.where(w.real, w.imag), wide.where(w.imag, w.real)
    ratio = small / large
    scale = large + small * ratio
    return Complex(wide.where(a + b * ratio, a * ratio + b) / scale, wide.where(b - a * ratio, b * ratio - a) / scale)


def _power(z: Complex, w: Complex) -> Expr:
    known = w.real.values if not w.shape and _is_zero(w.imag) else None
    if known is not None and float(known).is_integer() and abs(known) <= _LARGEST_EXPANDED_POWER:
        one, count, factors = z.promote(np.ones(z.shape)), abs(int(known)), []
        while count:
            factors += [z] * (count % 2)
            z, count = _multiply(z, z), count // 2
        product = functools.reduce(_multiply, factors, one)
        return _divide(one, product) if known < 0 else product
    at_zero = (w == 0).where(1.0, (w.real > 0).where(0.0, math.nan))
    return (z == 0).where(at_zero, (w * _log(z)).apply("exp"))


def _log(z: Complex) -> Complex:
    return Complex(abs(z).apply("log"), angle(z))


def _log1p(z: Complex) -> Complex:
    near = 0.5 * (z.real * (2.0 + z.real) + z.imag * z.imag).apply("log1p")
    far = _log(Complex(1.0 + z.real, z.imag))
    return Complex((abs(z) < 0.5).where(near, far.real), far.imag)


def _expm1(z: Complex) -> Complex:
    real = z.real.apply("expm1") * z.imag.apply("cos") - 2.0 * (0.5 * z.imag).apply("sin") ** 2.0
    return Complex(real, z.real.apply("exp") * z.imag.apply("sin"))


def _sqrt(z: Complex) -> Complex:
    large = (0.5 * abs(z.real) + 0.5 * abs(z)).apply("sqrt")
    small = (large == 0).where(0.0, abs(z.imag) / (2.0 * large))
    left = z.real < 0
    return Complex(left.where(small, large), left.where(large, small).apply("copysign", z.imag))


def _sinh(z: Complex) -> Complex:
    return Complex(z.real.apply("sinh") * z.imag.apply("cos"), z.real.apply("cosh") * z.imag.apply("sin"))


def _cosh(z: Complex) -> Complex:
    return Complex(z.real.apply("cosh") * z.imag.apply("cos"), z.real.apply("sinh") * z.imag.apply("sin"))


def _tanh(z: Complex) -> Complex:
    a, b, decay = z.real.apply("tanh"), z.imag.apply("tan"), 1.0 / z.real.apply("cosh")
    scale = 1.0 + (a * b) ** 2.0
    return Complex(a * (1.0 + b * b) / scale, b / scale * decay * decay)


# The inverse functions follow Kahan (1987), "Branch cuts for complex elementary functions".
def _asin(z: Complex) -> Complex:
    p, q = _sqrt(Complex(1.0 - z.real, -z.imag)), _sqrt(Complex(1.0 + z.real, z.imag))
    imag = (p.real * q.imag - p.imag * q.real).apply("asinh")
    return Complex(z.real.apply("atan2", p.real * q.real - p.imag * q.imag), imag)


def _acos(z: Complex) -> Complex:
    p, q = _sqrt(Complex(1.0 - z.real, -z.imag)), _sqrt(Complex(1.0 + z.real, z.imag))
    return Complex(2.0 * p.real.apply("atan2", q.real), (q.real * p.imag - q.imag * p.real).apply("asinh"))


def _acosh(z: Complex) -> Complex:
    p, q = _sqrt(Complex(z.real - 1.0, z.imag)), _sqrt(Complex(z.real + 1.0, z.imag))
    return Complex((p.real * q.real + p.imag * q.imag).apply("asinh"), 2.0 * p.imag.apply("atan2", q.real))


def _atanh(z: Complex) -> Complex:
    a, b = abs(z.real), z.imag
    real = 0.25 * (4.0 * a / ((1.0 - a) ** 2.0 + b * b)).apply("log1p")
    return Complex(real.apply("copysign", z.real), 0.5 * (2.0 * b).apply("atan2", (1.0 - a) * (1.0 + a) - b * b))


def _times_i(z: Complex) -> Complex:
    return Complex(-z.imag, z.real)


def _turned(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """-i f(iz), which turns a hyperbolic function into its circular one, and back."""

    def turned(z: Complex) -> Complex:
        w = function(_times_i(z))
        return Complex(w.imag, -w.real)

    return turned


_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "add": lambda z, w: Complex(z.real + w.real, z.imag + w.imag),
    "subtract": lambda z, w: Complex(z.real - w.real, z.imag - w.imag),
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
    "equal": lambda z, w: (z.real == w.real) * (z.imag == w.imag),
    "not_equal": lambda z, w: 1.0 - (z == w),
    "negative": lambda z: Complex(-z.real, -z.imag),
    "abs": lambda z: z.real.apply("hypot", z.imag),
    "sqrt": _sqrt,
    "exp": lambda z: polar(z.real.apply("exp"), z.imag),
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "log2": lambda z: _log(z)._each(lambda part: part / math.log(2)),
    "log10": lambda z: _log(z)._each(lambda part: part / math.log(10)),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": _turned(_sinh),
    "cos": lambda z: _cosh(_times_i(z)),
    "tan": _turned(_tanh),
    "asin": _asin,
    "acos": _acos,
    "atan": _turned(_atanh),
    "asinh": _turned(_asin),
    "acosh": _acosh,
    "atanh": _atanh,
}
