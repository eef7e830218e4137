"""Stand-ins for Python's built-in functions, and for those of `operator`, `functools` and `itertools`."""

import abc
import functools
import itertools
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Any

import numpy as np

from ulam.language.complex import Complex, imaginary_part, real_part
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import as_bool, binary, choose, truth, unary
from ulam.tracing.arrays import converted, is_array, is_sequence
from ulam.tracing.elementwise import number, real_number
from ulam.tracing.indexing import get_item
from ulam.tracing.iterators import (
    DONE,
    DictView,
    Generator,
    Iterator,
    PointIterator,
    conditional_items,
    iterate,
    unconditional,
)
from ulam.tracing.known import UNKNOWN, real_value, required
from ulam.tracing.library import PURE, STAND_INS, F, Native, stands_for
from ulam.tracing.refusal import Decline
from ulam.tracing.rewrites import first_best, in_order
from ulam.tracing.state import ATOMS, State, class_attribute
from ulam.tracing.values import (
    BOOL,
    COMPLEX,
    COMPLEXES,
    FLOAT,
    NUMBERS,
    Array,
    BatchSize,
    PointRange,
    Symbol,
    result_types,
)

PURE |= {f"builtins.{name}" for name in ("chr", "format", "ord", "repr", "str", "set", "frozenset")}

_PLACEHOLDER = getattr(functools, "Placeholder", object())


def _builtin(names: str, *, pure: bool = True) -> Callable[[F], F]:
    return stands_for("builtins", names, pure=pure)


@_builtin("range", pure=False)
def _range(t: State, *ends: Any) -> Any:
    if any(type(end) is BatchSize for end in ends):
        if real_value(ends[:-1]) not in ((), (0,)) or ends[-1].mask is not None:
            raise Decline("it loops over some of the points of a batch")
        return PointRange()
    return range(*[end if type(end) is int else required(end, "the length of one of its loops") for end in ends])


@_builtin("len", pure=False)
def _len(t: State, thing: Any) -> Any:
    if type(thing) is Array:
        return thing.lengths[0]
    if type(thing) is DictView:
        return len(thing.owner)
    if type(thing) in (dict, str, range, set, frozenset, np.ndarray) or is_sequence(thing):
        return len(thing)
    return t.call_method(thing, "__len__")


@_builtin("float")
def _float(t: State, x: Any) -> Symbol:
    return Symbol(real_number(t, x), FLOAT)


@_builtin("int")
def _int(t: State, x: Any) -> Symbol:
    return converted(t, number(t, x), int)


@_builtin("complex")
def _complex(t: State, real: Any = 0.0, imag: Any = 0.0) -> Symbol:
    z, w = number(t, real), number(t, imag)
    a = real_part(z.value) - imaginary_part(w.value) if w.types & COMPLEXES else real_part(z.value)
    b = real_part(w.value) + imaginary_part(z.value) if z.types & COMPLEXES else real_part(w.value)
    return Symbol(Complex(a, b), COMPLEX)


@_builtin("round")
def _round(t: State, x: Any, ndigits: Any = None) -> Symbol:
    if ndigits is None:
        return _int(t, Symbol(real_number(t, x).apply("rint"), FLOAT))
    symbol, digits = number(t, x), required(ndigits, "the number of digits")
    return Symbol(FUNCTIONS["round"](symbol.value, t.symbol(digits).value), result_types(abs, symbol.types))


_builtin("bool", pure=False)(as_bool)
_builtin("abs")(lambda t, x: unary(t, "abs", x))
_builtin("pow")(lambda t, x, y: binary(t, "**", x, y))
_builtin("divmod")(lambda t, x, y: (binary(t, "//", x, y), binary(t, "%", x, y)))
_builtin("list", pure=False)(lambda t, items=(): t.heap.own(t.items(items)))
_builtin("tuple", pure=False)(lambda t, items=(): items if type(items) is tuple else tuple(t.items(items)))
_builtin("slice", pure=False)(lambda t, *ends: slice(*ends))
_builtin("iter", pure=False)(iterate)


def _folded(t: State, sign: str, iterable: Any, start: Any) -> Any:
    for condition, item in conditional_items(t, iterable):
        combined = binary(t, sign, start, item)
        start = combined if condition is None else choose(t, condition, combined, start)
    return start


_builtin("sum", pure=False)(lambda t, iterable, start=0: _folded(t, "+", iterable, start))
stands_for("math", "prod")(lambda t, iterable, *, start=1: _folded(t, "*", iterable, start))


@stands_for("math", "fsum")
def _fsum(t: State, iterable: Any) -> Any:
    """Neumaier's compensated sum, since those who call `fsum` expect terms to cancel."""
    total = lost = t.symbol(0.0).value
    for condition, item in conditional_items(t, iterable):
        term = real_number(t, item) if condition is None else condition.where(real_number(t, item), 0.0)
        new = total + term
        lost, total = lost + (abs(total) >= abs(term)).where((total - new) + term, (term - new) + total), new
    t.raises_unless_finite(total)
    return Symbol(total + lost, FLOAT)


@stands_for("math", "sumprod")
def _sumprod(t: State, p: Any, q: Any) -> Any:
    return _folded(t, "+", [binary(t, "*", a, b) for a, b in zip(t.items(p), t.items(q), strict=True)], 0)


def _extreme(sign: str, t: State, *args: Any, key: Any = None, default: Any = DONE) -> Any:
    """The first of the best, as in Python, where a NaN is neither better nor worse than anything."""
    items = conditional_items(t, args[0] if len(args) == 1 else args)
    if not items and default is not DONE:
        return default
    if key is not None and not all(type(item) in NUMBERS or type(item) is Symbol for _, item in items):
        things = unconditional(items)
        return t.invoke(first_best, (things, [t.call(key, thing) for thing in things], sign == ">"), {})
    (found, best), *rest = items
    best_key = best if key is None else t.call(key, best)
    for present, item in rest:
        item_key = item if key is None else t.call(key, item)
        better = truth(t, binary(t, sign, item_key, best_key))
        if found is not None:
            better = found.where(better, 1.0)
            found = None if present is None else found.apply("maximum", present)
        if present is not None:
            better = present * better
        best = choose(t, better, item, best)
        best_key = best if key is None else choose(t, better, item_key, best_key)
    if found is not None and default is DONE:
        t.raises_where(1.0 - found)
    return best if found is None or default is DONE else choose(t, found, best, default)


_builtin("max", pure=False)(functools.partial(_extreme, ">"))
_builtin("min", pure=False)(functools.partial(_extreme, "<"))


def _any(t: State, iterable: Any, *, negated: bool = False) -> Any:
    if type(iterable) is Generator and iterable.state is None:
        return iterable.reaches(t, not negated)
    if type(iterable) in (Generator, Iterator):
        raise Decline("it gives an iterator to `any` or `all`, which would stop where the point says")
    found: Expr | None = None
    for item in t.items(iterable):
        if (flag := as_bool(t, item, negated=negated)) is True:
            return True
        if flag is not False:
            found = flag.value if found is None else found.apply("maximum", flag.value)
    return False if found is None else Symbol(found, BOOL)


_builtin("any", pure=False)(_any)
_builtin("all", pure=False)(lambda t, iterable: as_bool(t, _any(t, iterable, negated=True), negated=True))


def contains(t: State, container: Any, item: Any) -> Any:
    if type(container) is DictView and container.kind == "keys":
        container = container.owner
    if type(container) in (dict, str) or (type(container) in (set, frozenset, range) and type(item) is not Symbol):
        return required(item, "what `in` looks for") in container
    if is_sequence(container) or type(container) in (set, frozenset, range):
        return _any(t, [item is other or binary(t, "==", item, other) for other in t.items(container)])
    return as_bool(t, t.call_method(container, "__contains__", item))


@_builtin("sorted", pure=False)
def sorted_items(t: State, iterable: Any, *, key: Any = None, reverse: Any = False) -> Any:
    items = t.items(iterable)
    backwards = required(reverse, "the direction of a sort")
    if key is not None or not any(type(item) is Symbol for item in items):
        ranks = [item if key is None else t.call(key, item) for item in items]
        if (keys := real_value(ranks)) is UNKNOWN:
            return t.invoke(in_order, (t.heap.own(items), t.heap.own(ranks), backwards), {})
        return t.heap.own(
            [items[index] for index in sorted(range(len(items)), key=keys.__getitem__, reverse=backwards)]
        )
    t.spend(20 * len(items) ** 2)
    for end in range(1, len(items)):
        for index in range(end, 0, -1):
            a, b = items[index - 1 : index + 1]
            swap = truth(t, binary(t, ">" if backwards else "<", b, a))
            items[index - 1 : index + 1] = choose(t, swap, b, a), choose(t, swap, a, b)
    return t.heap.own(items)


@_builtin("dict", pure=False)
def new_dict(t: State, source: Any = (), /, **named: Any) -> dict[Any, Any]:
    if type(source) is dict:
        return t.heap.own(source | named)
    if class_attribute(type(source), "keys") is not class_attribute(object, "keys"):
        raise Decline(f"it reads {t.describe(source)} as a dict")
    pairs = (t.items(pair) for pair in t.items(source))
    return t.heap.own({required(key, "the key of a dict"): value for key, value in pairs} | named)


@stands_for("copy", "copy deepcopy", pure=False)
def _copy(t: State, thing: Any) -> Any:
    """Of things whose shallow and deep copies are alike."""
    if is_array(thing):
        return t.call(np.copy, thing)
    items = thing if type(thing) is list else thing.values() if type(thing) is dict else [thing]
    if not all(type(item) in ATOMS or type(item) is Symbol for item in items):
        raise Decline(f"it copies {t.describe(thing)}")
    return t.heap.own(thing.copy()) if type(thing) in (list, dict) else thing


@_builtin("zip", pure=False)
def _zip(t: State, *iterables: Any, strict: Any = False) -> Iterator:
    iterators = [iterate(t, iterable) for iterable in iterables]
    if iterators and len(points := [each for each in iterators if type(each) is PointIterator]) == len(iterators):
        return PointIterator(lambda point: tuple(each.item(point) for each in points))

    def step(_: int) -> Any:
        items = tuple(itertools.takewhile(lambda item: item is not DONE, (each.next(t) for each in iterators)))
        if iterators and len(items) == len(iterators):
            return items
        if required(strict, "`strict`") and (items or any(each.next(t) is not DONE for each in iterators)):
            raise Decline("it zips items of different lengths")
        return DONE

    return t.heap.own(Iterator(step))


@_builtin("enumerate", pure=False)
def _enumerate(t: State, iterable: Any, start: Any = 0) -> Iterator:
    inner, first = iterate(t, iterable), int(required(start, "the start of a count"))
    if type(inner) is PointIterator and first == 0:
        return PointIterator(lambda point: (point, inner.item(point)))
    return t.heap.own(Iterator(lambda index: DONE if (item := inner.next(t)) is DONE else (first + index, item)))


@_builtin("map", pure=False)
def _map(t: State, function: Any, *iterables: Any) -> Iterator:
    rows = _zip(t, *iterables)
    return t.heap.own(Iterator(lambda _: DONE if (row := rows.next(t)) is DONE else t.call(function, *row)))


@_builtin("reversed", pure=False)
def _reversed(t: State, items: Any) -> Iterator:
    if not (is_sequence(items) or is_array(items) or type(items) is range):
        raise Decline(f"it reverses {t.describe(items)}")
    last = required(_len(t, items), "the length of what it reverses") - 1
    return t.heap.own(Iterator(lambda index: DONE if index > last else get_item(t, items, last - index)))


@_builtin("next", pure=False)
def _next(t: State, iterator: Any, *default: Any) -> Any:
    if type(iterator) not in (Iterator, Generator):
        raise Decline(f"it advances {t.describe(iterator)}")
    return default[0] if (item := iterator.next(t)) is DONE else item


def possible_types(thing: Any) -> frozenset[type]:
    if type(thing) not in (Symbol, Array) and type(thing).__module__.startswith("ulam.tracing"):
        raise Decline("it asks for the type of an iterator, a method or a batch's size")
    return thing.types if type(thing) is Symbol else frozenset([np.ndarray if type(thing) is Array else type(thing)])


def agreed(answers: set[Any]) -> Any:
    if len(answers) > 1:
        raise Decline("it asks for the type of a number whose type depends on the point")
    return answers.pop()


def _is_plain_class(classes: Any) -> bool:
    if type(classes) in (tuple, UnionType):
        return all(map(_is_plain_class, classes if type(classes) is tuple else classes.__args__))
    is_standard = type(classes) is abc.ABCMeta and classes.__module__ in ("numbers", "collections.abc")
    return type(classes) is type or is_standard


@_builtin("isinstance", pure=False)
def _isinstance(t: State, thing: Any, classes: Any) -> Any:
    if not _is_plain_class(classes) or class_attribute(type(thing), "__class__") is not vars(object)["__class__"]:
        raise Decline("it uses `isinstance` with a class that has its own rule for it")
    return agreed({issubclass(kind, classes) for kind in possible_types(thing)})


_builtin("type", pure=False)(lambda t, thing: agreed(set(possible_types(thing))))
_builtin("callable", pure=False)(lambda t, thing: type(thing) is Native or callable(thing))
stands_for("numpy", "isscalar", pure=False)(
    lambda t, thing: type(thing) is Symbol or (type(thing) in ATOMS and np.isscalar(thing))
)


@stands_for("functools", "reduce", pure=False)
def _reduce(t: State, function: Any, iterable: Any, *start: Any) -> Any:
    iterator = iterate(t, iterable)
    total = start[0] if start else _next(t, iterator)
    while (item := iterator.next(t)) is not DONE:
        total = t.call(function, total, item)
    return total


def partial_arguments(bound: Sequence[Any], more: Sequence[Any]) -> list[Any]:
    rest = list(more)
    return [rest.pop(0) if item is _PLACEHOLDER else item for item in bound] + rest


@stands_for("functools", "partial", pure=False)
def _partial(t: State, function: Any, /, *args: Any, **kwargs: Any) -> Native:
    return Native(lambda t, *more, **named: t.invoke(function, partial_arguments(args, more), kwargs | named))


def _combinatoric(name: str, t: State, *args: Any, **kwargs: Any) -> Iterator:
    count = len(args) if name in ("product", "chain") else 1
    pools, options = [t.items(arg) for arg in args[:count]], required((args[count:], kwargs), "a length")
    items = []
    for item in getattr(itertools, name)(*pools, *options[0], **options[1]):
        t.spend(5)
        items.append(item)
    return iterate(t, items)


for _name in ("product", "chain", "combinations", "combinations_with_replacement", "permutations", "pairwise"):
    STAND_INS[f"itertools.{_name}"] = functools.partial(_combinatoric, _name)
for _name, _sign in {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "matmul": "@"}.items():
    STAND_INS[f"operator.{_name}"] = functools.partial(lambda sign, t, a, b: binary(t, sign, a, b), _sign)
STAND_INS["operator.neg"] = lambda t, x: unary(t, "-", x)
