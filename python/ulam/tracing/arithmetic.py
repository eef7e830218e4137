"""Python's operators, with the types and the exceptions that they have on floats and on NumPy's numbers."""

import operator
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any

import numpy as np

from ulam.language.symbolic import Expr
from ulam.tracing.arrays import as_array, assign, common_batch, is_array, is_sequence, operand, rearranged
from ulam.tracing.known import UNKNOWN, call_if_known
from ulam.tracing.library import Native
from ulam.tracing.refusal import MIXES_POINTS, USES_BATCH_SIZE, Decline
from ulam.tracing.state import ATOMS, State, class_attribute, is_number_array
from ulam.tracing.values import (
    BOOL,
    BOOLEANS,
    FLOAT,
    INTEGERS,
    NUMBERS,
    PYTHON_NUMBERS,
    Array,
    AtSomePoint,
    BatchSize,
    PointList,
    Symbol,
    result_types,
)

_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift"},
}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    sign: getattr(operator, f"__{name}__") for sign, name in (_NAMES | _COMPARISONS).items()
}
# What an operator means where its result is a truth value.
_LOGICAL: dict[str, Callable[[Expr, Expr], Expr]] = {
    "&": operator.mul,
    **dict.fromkeys("|+", lambda x, y: x.apply("maximum", y)),
    "^": operator.ne,
}
_BITWISE = frozenset(["&", "|", "^", "<<", ">>"])
_STRICT = INTEGERS | PYTHON_NUMBERS
_SCALARS = NUMBERS | {Symbol}
_NUMERIC = _SCALARS | {Array, np.ndarray, BatchSize}


def binary(t: State, sign: str, a: Any, b: Any) -> Any:
    """`a + b`, `a < b` or `a += b`, by its sign."""
    first, second = type(a), type(b)
    if sign not in OPERATORS:
        if first not in _SCALARS and (result := _in_place(t, sign[:-1], a, b)) is not UNKNOWN:
            return result
        sign = sign[:-1]
    if first in _SCALARS and second in _SCALARS:
        if first is Symbol or second is Symbol:
            return arithmetic(t, sign, t.symbol(a), t.symbol(b))
        return OPERATORS[sign](a, b)
    if is_sequence(a) and is_sequence(b) and sign == "+":
        return _new(t, a + b)
    if sign == "*" and ((is_sequence(a) and second in INTEGERS) or (first in INTEGERS and is_sequence(b))):
        items, count = (a, int(b)) if is_sequence(a) else (b, int(a))
        t.spend(max(len(items) * count, 0) // 10)
        return _new(t, items * count)
    if sign == "|" and {first, second} <= {type, UnionType, NoneType}:
        return a | b
    if first is second is dict and sign == "|":
        return t.heap.own(a | b)
    if (result := call_if_known(t, OPERATORS[sign], (a, b), {})) is not UNKNOWN:
        return result
    if (
        (first in _NUMERIC and second in _NUMERIC)
        or (is_array(a) and (is_sequence(b) or second is PointList))
        or (is_array(b) and (is_sequence(a) or first is PointList))
    ):
        if sign == "@":
            return matrix_product(t, a, b)
        return t.number_or_array(arithmetic(t, sign, operand(t, a), operand(t, b)))
    return _by_methods(t, sign, a, b)


def _new(t: State, items: Any) -> Any:
    return t.heap.own(items) if type(items) is list else items


def _in_place(t: State, sign: str, a: Any, b: Any) -> Any:
    if type(a) is Array:
        result = as_array(t, binary(t, sign, a, b))
        if result.shape != a.shape or not np.can_cast(result.dtype, a.dtype, "same_kind"):
            raise Decline(f"the result of its `{sign}=` does not fit the array")
        assign(t, a, result)
    elif type(a) in (list, dict, set) or is_number_array(a):
        t.change(a)
        if type(a) is list and sign == "+":
            a.extend(t.items(b))
        else:
            result = binary(t, sign, a, b)
            a.clear()
            (a.extend if type(a) is list else a.update)(result)
    elif type(a) in ATOMS or (result := t.try_method(a, f"__i{_NAMES[sign]}__", b)) is NotImplemented:
        return UNKNOWN
    else:
        return result
    return a


def _by_methods(t: State, sign: str, a: Any, b: Any) -> Any:
    """Operators of the user's own classes."""
    name = _NAMES.get(sign) or _COMPARISONS[sign]
    if sign in ("==", "!=") and not (is_array(a) or is_array(b)) and _compare_by_identity(a, b):
        return (a is b) == (sign == "==")
    is_subclass = type(a) is not type(b) and type(a) in type(b).__mro__
    if not (is_subclass or is_array(a)):
        if (result := t.try_method(a, f"__{name}__", b)) is not NotImplemented:
            return result
        if (result := t.try_method(b, f"__{_MIRRORED.get(name) or 'r' + name}__", a)) is not NotImplemented:
            return result
    raise Decline(f"it uses `{sign}` on {t.describe(a)} and {t.describe(b)}")


def _compare_by_identity(a: Any, b: Any) -> bool:
    def has_no_equality(thing: Any) -> bool:
        inherited = all(class_attribute(type(thing), name) is vars(object)[name] for name in ("__eq__", "__ne__"))
        return inherited and not type(thing).__module__.startswith("ulam.tracing")

    def equals_no_number(thing: Any) -> bool:
        return thing is None or type(thing) is str

    if type(a) is Symbol or type(b) is Symbol:
        return equals_no_number(a) or equals_no_number(b)
    return all(type(thing) in ATOMS or has_no_equality(thing) for thing in (a, b))


def arithmetic(t: State, sign: str, x: Symbol, y: Symbol) -> Symbol:
    operation = OPERATORS[sign]
    types = result_types(operation, x.types, y.types)
    if sign in ("&", ">>") and x.types | y.types <= INTEGERS and not y.value.shape and y.value.values is not None:
        bits = int(y.value.values)
        if sign == ">>" and 0 <= bits < 53:
            return arithmetic(t, "//", x, Symbol(t.symbol(2**bits).value, y.types))
        if sign == "&" and 0 <= bits < 2**53 and not bits & (bits + 1):
            return arithmetic(t, "%", x, Symbol(y.value + 1.0, y.types))
    if sign in _BITWISE or (sign == "+" and types & BOOLEANS):
        if not (types <= BOOLEANS and sign in _LOGICAL):
            raise Decline(f"it uses `{sign}` on what may be truth values or whole numbers that depend on the point")
        operation = _LOGICAL[sign]
    axis, mask = (None, None) if x.axis is None and y.axis is None else common_batch((x, y))
    result = Symbol(operation(x.value, y.value), types, axis, mask)
    # NumPy's floats give infinity and NaN where Python's numbers raise.
    if not types.isdisjoint(_STRICT):
        _guard(t, sign, x, y, result)
    return result


def _guard(t: State, sign: str, x: Symbol, y: Symbol, result: Symbol) -> None:
    whole = result.types & INTEGERS
    if sign in ("/", "//", "%"):
        t.raises_where(y.value == 0.0, result.mask)
        if whole:
            # Python would be exact, so it is asked.
            t.raises_where(abs(x.value) >= 2.0**53, result.mask)
    elif sign == "**":
        t.raises_unless_finite(result.value, result.mask)
        if whole - {int}:
            t.raises_where(y.value < 0.0, result.mask)
        if int in whole and ((known := y.value.values) is None or known < 0):
            result.types |= FLOAT
    if sign in ("*", "//", "%") and whole == result.types:
        # Whole numbers have no -0.
        result.value += 0.0


def unary(t: State, sign: str, a: Any) -> Any:
    name = {"-": "neg", "+": "pos", "~": "invert", "abs": "abs"}[sign]
    operation = getattr(operator, name)
    if type(a) is not Symbol and (result := call_if_known(t, operation, (a,), {})) is not UNKNOWN:
        return result
    if type(a) not in _NUMERIC:
        return t.call_method(a, f"__{name}__")
    x = t.symbol(a)
    types = result_types(operation, x.types)
    if sign == "~":
        if not (types <= BOOLEANS or types <= INTEGERS):
            raise Decline("it uses `~` on what may be Python's or NumPy's truth value")
        value = (1.0 if types <= BOOLEANS else -1.0) - x.value
    else:
        value = 0.0 - x.value if sign == "-" and types <= INTEGERS else operation(x.value)
    return t.number_or_array(Symbol(value, types, x.axis, x.mask))


def truth(t: State, value: Any) -> bool | Expr:
    """As `bool`. An Expr is 0 or 1."""
    kind = type(value)
    if kind in ATOMS or kind in (list, dict, set, frozenset) or is_sequence(value) or is_number_array(value):
        return bool(value)
    if kind is BatchSize or kind is AtSomePoint:
        raise Decline(USES_BATCH_SIZE if kind is BatchSize else MIXES_POINTS)
    if kind is not Symbol and kind is not Array:
        if kind is not Native and kind.__module__.startswith("ulam.tracing"):
            raise Decline(f"it has an `if` on {t.describe(value)}")
        for name in ("__bool__", "__len__"):
            if (result := t.try_method(value, name)) is not NotImplemented:
                return truth(t, result)
        return True
    symbol = t.symbol(value)
    if symbol.axis is not None:
        raise Decline("it has an `if` on a whole batch of points")
    number = symbol.value if kind is Symbol else symbol.value.reshape(())
    condition = number if symbol.types <= BOOLEANS else number != 0
    return condition if (known := condition.values) is None else bool(known)


def as_bool(t: State, value: Any, *, negated: bool = False) -> Any:
    if type(value) is AtSomePoint:
        return AtSomePoint(value.condition, value.truth != negated)
    condition = truth(t, value)
    if type(condition) is bool:
        return condition != negated
    assert isinstance(condition, Expr)
    return Symbol(1.0 - condition if negated else condition, BOOL)


def choose(t: State, condition: bool | Expr, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, of two numbers."""
    if not isinstance(condition, Expr):
        return if_true if condition else if_false
    if type(if_true) not in _SCALARS or type(if_false) not in _SCALARS:
        raise Decline("it chooses by a condition among things that are not numbers")
    x, y = t.symbol(if_true), t.symbol(if_false)
    return Symbol(condition.where(x.value, y.value), x.types | y.types)


def where(t: State, condition: Any, if_true: Any, if_false: Any) -> Array:
    symbols = c, x, y = [operand(t, value) for value in (condition, if_true, if_false)]
    types = result_types(np.where, c.types, x.types, y.types)
    return t.array(Symbol(c.value.where(x.value, y.value), types, *common_batch(symbols)))


def reduced(x: Symbol, axis: int, reduce: Callable[[Expr, int], Expr], types: frozenset[type]) -> Symbol:
    """Along an axis, which counts from the end."""
    if axis == x.axis:
        raise Decline(MIXES_POINTS)
    return Symbol(reduce(x.value, axis), types, x.axis and x.axis + (axis > x.axis), x.mask)


def matrix_product(t: State, a: Any, b: Any) -> Any:
    x, y = operand(t, a), operand(t, b)
    left, right = x.value.shape, y.value.shape
    inner = -min(len(right), 2)
    if x.axis == -1 or y.axis == inner:
        raise Decline(MIXES_POINTS)
    types = result_types(operator.mul, x.types, y.types)
    if not left or not right or left[-1] != right[inner] or types & BOOLEANS:
        raise Decline(f"it multiplies the shapes {left} and {right} as matrices")
    if x.axis is None and y.axis is None and max(len(left), len(right)) <= 2:
        return t.number_or_array(Symbol(x.value @ y.value, types))
    if len(right) > 1:
        x = t.symbol(rearranged(t, a, lambda positions: positions[..., None]))
        y = t.symbol(rearranged(t, b, lambda positions: positions[..., None, :, :])) if len(left) > 1 else y
    terms = arithmetic(t, "*", x, y)
    return t.number_or_array(reduced(terms, inner, lambda value, axis: value.reduce("sum", axis), types))
