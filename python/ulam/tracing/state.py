"""What one trace knows, and the conversions between real values and symbolic ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import CellType, EllipsisType, FunctionType, GetSetDescriptorType, MemberDescriptorType, NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam import _core
from ulam.language.complex import as_complex, lift_number
from ulam.language.symbolic import Expr, lift
from ulam.tracing.heap import UNBOUND, Heap, contents
from ulam.tracing.paths import Faults, Path
from ulam.tracing.refusal import MIXES_POINTS, USES_BATCH_SIZE, Decline
from ulam.tracing.values import (
    COMPLEXES,
    NUMBERS,
    TYPES_OF,
    Array,
    AtSomePoint,
    BatchSize,
    Buffer,
    PointIndex,
    Symbol,
    Types,
    checked,
)

if TYPE_CHECKING:
    from ulam.tracing.frames import Frame

# About a second of tracing.
MAX_STEPS = 1_000_000

# Values that cannot change, and whose operations run none of the user's code.
ATOMS = NUMBERS | {str, bytes, NoneType, EllipsisType, range, np.str_}
_NUMBER_KINDS = "biufc"
_KINDS = {np.ndarray: "array", Array: "array", Buffer: "array", Symbol: "number", CellType: "shared variable"}


class State(ABC):
    def __init__(self, graph: _core.Graph, *, eager: bool) -> None:
        self.graph = graph
        # Whether two different lists or arrays may be merged into one where paths meet.
        self.eager = eager
        self.heap, self.faults = Heap(), Faults()
        self.path = Path(None, lift(graph, 1.0), True)
        # The frame in hand of each call in progress.
        self.frames: list[Frame] = []
        # In a loop over the points of a batch.
        self.point: PointIndex | None = None
        self.steps = self.failed_merges = 0

    @abstractmethod
    def invoke(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The result of a call, or its Outcomes."""

    @abstractmethod
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The one result of a call."""

    @abstractmethod
    def try_method(self, thing: Any, name: str, *args: Any) -> Any:
        """The result of a special method that is written in Python, or NotImplemented if there is none."""

    @abstractmethod
    def items(self, iterable: Any) -> list[Any]:
        """As `list`."""

    def call_method(self, thing: Any, name: str, *args: Any) -> Any:
        if (result := self.try_method(thing, name, *args)) is NotImplemented:
            raise Decline(f"it uses `{name}` of {self.describe(thing)}")
        return result

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise Decline(f"one call takes over {MAX_STEPS:,} steps")

    def raises_where(self, condition: Expr, mask: Expr | None = None) -> None:
        """Where any element of the condition holds, among the points of a batch that the mask has kept."""
        condition = condition.reduce("sum") if mask is None else mask * condition.reduce("sum")
        if (known := condition.values) is None or known:
            self._check_uncaught()
            self.faults.where(self.path, condition)

    def raises_unless_finite(self, value: Expr, mask: Expr | None = None) -> None:
        self._check_uncaught()
        value = value.reduce("sum")
        self.faults.unless_finite(self.path, value if mask is None else mask.where(value, 0.0))

    def _check_uncaught(self) -> None:
        for frame in self.frames:
            if frame.call.listing.catches:
                raise Decline("it has a `try` around code that raises at some points")

    def change(self, thing: Any, verb: str = "changes") -> None:
        if not self.heap.change(thing):
            raise Decline(f"it {verb} {self.describe(thing)}")

    def symbol(self, value: Any) -> Symbol:
        """A number or an array, known or not."""
        kind = type(value)
        if kind is Symbol:
            return value  # type: ignore[no-any-return]
        if kind is float or kind is int:
            return Symbol(Expr(self.graph, self.graph.number(value)), TYPES_OF[kind])
        if kind is Array:
            return value.read(self.graph)  # type: ignore[no-any-return]
        if kind in NUMBERS or is_number_array(value):
            return Symbol(lift_number(self.graph, value), TYPES_OF[value.dtype.type if kind is np.ndarray else kind])
        if kind is BatchSize or kind is AtSomePoint:
            raise Decline(USES_BATCH_SIZE if kind is BatchSize else MIXES_POINTS)
        raise Decline(f"it computes with {self.describe(value)}")

    def array(self, symbol: Symbol) -> Array:
        """A new array."""
        dtype = array_type(symbol.types)
        value = as_complex(self.graph, symbol.value) if dtype in COMPLEXES else symbol.value
        return Array(self.heap.own(Buffer(value, dtype)), symbol.axis, symbol.mask)

    def number_or_array(self, symbol: Symbol) -> Any:
        return self.array(symbol) if symbol.value.shape else symbol

    def describe(self, thing: Any) -> str:
        """As in "the list `calls`"."""
        if type(thing) is PointIndex:
            return "the number of a point in a batch"
        kind = _KINDS.get(type(thing), type(thing).__name__)
        named = [pair for frame in reversed(self.frames) for pair in _variables(frame)]
        # An outer name says more than that of a helper's argument.
        named.sort(key=lambda pair: not pair[2])
        for name, value, _ in named:
            if value is thing or (type(value) is Array and value.buffer is thing):
                return f"the {kind} `{name}`"
        for name, value, _ in named:
            for attribute, held in (instance_variables(value) or {}).items():
                if held is thing:
                    return f"the {kind} `{name}.{attribute}`"
        return f"{'an' if kind[0] in 'aeiouAEIOU' else 'a'} {kind}"


def _variables(frame: Frame) -> list[tuple[str, Any, bool]]:
    """Each name, its value, and whether it is global."""
    function: FunctionType = frame.call.function
    values = (contents(slot) if type(slot) is CellType else slot for slot in frame.slots)
    names, scope = function.__code__.co_names, function.__globals__
    own = [(name, value, False) for name, value in zip(frame.call.listing.slot_names, values, strict=True)]
    return own + [(name, scope[name], True) for name in names if name in scope]


def instance_variables(thing: Any) -> dict[str, Any] | None:
    """An object's own `__dict__`, fetched without running the code of its class."""
    getter = class_attribute(type(thing), "__dict__")
    found = getter.__get__(thing) if type(getter) in (GetSetDescriptorType, MemberDescriptorType) else None
    return found if type(found) is dict else None


def class_attribute(kind: type, name: str, after: type | None = None) -> Any:
    """What a class or its bases hold under a name, or UNBOUND."""
    bases = type.__getattribute__(kind, "__mro__")
    for base in bases[bases.index(after) + 1 :] if after else bases:
        if name in (held := type.__getattribute__(base, "__dict__")):
            return held[name]
    return UNBOUND


def is_number_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in _NUMBER_KINDS


def is_tuple(value: Any) -> bool:
    """A tuple, or a named tuple that leaves a tuple's behaviour alone."""
    kind = type(value)
    if kind is tuple or not issubclass(kind, tuple):
        return kind is tuple
    harmless = {"__new__", "__repr__", "__getnewargs__", "__replace__", "__call__", "__str__"}
    methods = (name for base in kind.__mro__[:-2] for name, held in vars(base).items() if callable(held))
    return kind.__mro__[-2] is tuple and not any(name.startswith("__") and name not in harmless for name in methods)


def array_type(types: Types) -> type:
    """The dtype of an array made from a number of one of these types."""
    if len(types) == 1 and issubclass(next(iter(types)), np.generic):
        return next(iter(checked(types)))
    return next(iter(checked(frozenset([np.result_type(*(np.dtype(kind) for kind in types)).type]))))
