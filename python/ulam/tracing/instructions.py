"""What each instruction of a Listing does. An instruction that is not here ends the trace."""

import functools
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

from ulam.language.symbolic import Expr
from ulam.tracing.arithmetic import as_bool, binary, truth, unary
from ulam.tracing.attributes import get_attribute, resolved, set_attribute
from ulam.tracing.bytecode import LOOP_WIDTH, VERSION, Listing
from ulam.tracing.frames import Frame, Outcomes, PathEnded, Step
from ulam.tracing.heap import SPOILED, UNBOUND, contents
from ulam.tracing.indexing import get_item, set_item
from ulam.tracing.iterators import DONE, PointIterator, iterate
from ulam.tracing.known import required
from ulam.tracing.library import Native
from ulam.tracing.point_loops import CARRIES, Pass
from ulam.tracing.python_functions import contains
from ulam.tracing.refusal import Decline, MergedTooEagerly
from ulam.tracing.state import State
from ulam.tracing.values import NUMBERS, Array, AtSomePoint, BatchSize, PointIndex, Symbol

_NULL = object()
# By their flags in MAKE_FUNCTION, in the order in which they leave the stack.
_FUNCTION_PARTS = {16: "annotate", 8: "closure", 4: "annotations", 2: "__kwdefaults__", 1: "__defaults__"}


class QuietNumPy:
    """`np.errstate(...)` that does not ask for exceptions."""


@functools.lru_cache(maxsize=512)
def prepared(code: CodeType) -> tuple[Listing, list[Step]]:
    listing = Listing(code)
    return listing, [(_HANDLERS.get(name) or _refusal(name), argument) for name, argument in listing.instructions]


def _refusal(name: str) -> Callable[[State, Frame, Any], None]:
    def refuse(t: State, frame: Frame, argument: Any) -> None:
        if name in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            raise Decline(f"it changes the global variable `{argument}`")
        raise Decline(f"it uses a part of Python that has no compiled form ({name})")

    return refuse


def _load_fast(t: State, frame: Frame, slot: int) -> None:
    if (value := frame.slots[slot]) is UNBOUND:
        _raise(t, frame, None)
    frame.stack.append(value)


def _store_fast(t: State, frame: Frame, slot: int) -> None:
    frame.slots[slot] = frame.stack.pop()


def _delete_fast(t: State, frame: Frame, slot: int) -> None:
    _load_fast(t, frame, slot)
    frame.stack.pop()
    frame.slots[slot] = UNBOUND


def _load_fast_and_clear(t: State, frame: Frame, slot: int) -> None:
    frame.stack.append(frame.slots[slot])
    frame.slots[slot] = UNBOUND


def _load_global(t: State, frame: Frame, name: str) -> None:
    function: Any = frame.call.function
    scope = function.__globals__ if name in function.__globals__ else function.__builtins__
    if type(function.__globals__) is not dict or name not in scope:
        raise Decline(f"it uses the name `{name}`, which is not defined")
    frame.stack.append(resolved(scope[name]))


def _make_cell(t: State, frame: Frame, slot: int) -> None:
    frame.slots[slot] = t.heap.own(CellType(frame.slots[slot]))


def _load_deref(t: State, frame: Frame, slot: int) -> None:
    if (value := contents(frame.slots[slot])) is UNBOUND:
        _raise(t, frame, None)
    if value is SPOILED:
        raise Decline(CARRIES.format(f"`{frame.call.listing.slot_names[slot]}`"))
    frame.stack.append(value)


def _store_deref(t: State, frame: Frame, slot: int) -> None:
    if not t.heap.change(cell := frame.slots[slot]):
        raise Decline(f"it changes the outer variable `{frame.call.listing.slot_names[slot]}`")
    cell.cell_contents = frame.stack.pop()


def _swap(t: State, frame: Frame, depth: int) -> None:
    stack = frame.stack
    stack[-1], stack[-depth] = stack[-depth], stack[-1]


def _binary_op(t: State, frame: Frame, sign: str) -> None:
    stack = frame.stack
    right = stack.pop()
    stack[-1] = binary(t, sign, stack[-1], right)


def _is(t: State, negated: bool, a: Any, b: Any) -> bool:
    if a is not None and b is not None:
        if any(id(thing.buffer if type(thing) is Array else thing) in t.heap.merged for thing in (a, b)):
            raise MergedTooEagerly
        kinds = {type(a), type(b)}
        if kinds - NUMBERS and kinds <= NUMBERS | {Symbol, BatchSize, PointIndex, AtSomePoint}:
            raise Decline("it uses `is` on a number that depends on the point")
    return (a is b) != bool(negated)


def _label(t: State, frame: Frame, _: None) -> bool:
    return frame.call.jump(frame, frame.place, t.path)


def _branch(jumps_if: bool, t: State, frame: Frame, target: int) -> bool:
    call, value = frame.call, frame.stack.pop()
    if type(value) is AtSomePoint and (target if value.truth == jumps_if else frame.place) in call.listing.raises:
        t.raises_where(value.condition.value, value.condition.mask)
        value = not value.truth
    condition = truth(t, value)
    if isinstance(condition, Expr):
        places = (target, frame.place) if jumps_if else (frame.place, target)
        if (settled := t.path.settles(condition)) is not None:
            condition = settled
        elif (doomed := [place in call.listing.raises for place in places]).count(True) == 1:
            # The original will be called there, so whatever it does on its way to `raise` need not be traced.
            t.raises_where(condition if doomed[0] else 1.0 - condition)
            condition = doomed[1]
        else:
            for place, path in zip(places, t.path.fork(condition), strict=True):
                call.jump(frame.copy(), place, path)
            return True
    return condition == jumps_if and call.jump(frame, target, t.path)


def _for_iter(t: State, frame: Frame, end: int) -> bool:
    iterator = frame.stack[-LOOP_WIDTH]
    if type(iterator) is PointIterator:
        frame.stack[-LOOP_WIDTH] = first = Pass(t, frame, iterator)
        item = first.item
    elif type(iterator) is Pass:
        iterator.end(t, frame)
        item = DONE
    else:
        item = iterator.next(t)
    if item is DONE:
        frame.pop(LOOP_WIDTH)
        return frame.call.jump(frame, end, t.path)
    frame.stack.append(item)
    return False


def _raise(t: State, frame: Frame, _: Any) -> None:
    t.raises_where(t.symbol(1.0).value)
    raise PathEnded


def _return_value(t: State, frame: Frame, _: Any) -> bool:
    frame.call.finish(frame.stack.pop() if frame.call.stops_at is None else False)
    return True


def _yield_value(t: State, frame: Frame, _: Any) -> bool:
    call, item, frame.stack[-1] = frame.call, frame.stack[-1], None
    if call.stops_at is None:
        call.yielded.append((t.path, item))
        return False
    if isinstance(stops := truth(t, as_bool(t, item, negated=not call.stops_at)), Expr):
        t.path, rest = t.path.fork(stops)
        call.jump(frame, frame.place, rest)
    elif not stops:
        return False
    call.finish(True)
    return True


def _finish_call(t: State, frame: Frame, args: list[Any], kwargs: dict[str, Any]) -> bool:
    function, *bound = (item for item in frame.pop(2) if item is not _NULL)
    if type(result := t.invoke(function, bound + args, kwargs)) is not Outcomes:
        frame.stack.append(result)
        return False
    for outcome in result:
        branch = frame.copy()
        branch.stack.append(outcome.value)
        branch.path, branch.heap = outcome.path, outcome.heap
        frame.call.ready.append(branch)
    return True


def _call(t: State, frame: Frame, argument: tuple[int, tuple[str, ...]]) -> bool:
    count, names = argument
    kwargs = dict(zip(names, frame.pop(len(names)), strict=True)) if names else {}
    return _finish_call(t, frame, frame.pop(count - len(names)), kwargs)


def _call_function_ex(t: State, frame: Frame, _: None) -> bool:
    args, kwargs = frame.pop(2)
    return _finish_call(t, frame, t.items(args), {} if kwargs is _NULL else kwargs)


def _function(code: CodeType, scope: dict[str, Any], parts: dict[str, Any]) -> FunctionType:
    # From 3.13 the closure comes with a later instruction.
    closure = parts.get("closure") or tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, scope, None, parts.get("__defaults__"), closure)
    function.__kwdefaults__ = parts.get("__kwdefaults__")
    return function


def _make_function(t: State, frame: Frame, flags: int) -> None:
    code, flags = frame.stack.pop(), flags * (VERSION < (3, 13))
    parts = {part: frame.stack.pop() for flag, part in _FUNCTION_PARTS.items() if flags & flag}
    frame.stack.append(_function(code, frame.call.function.__globals__, parts))


def _with_part(t: State, flag: int, value: Any, function: FunctionType) -> FunctionType:
    parts = {"closure": function.__closure__, "__defaults__": function.__defaults__}
    parts |= {"__kwdefaults__": function.__kwdefaults__, _FUNCTION_PARTS[flag]: value}  # type: ignore[dict-item]
    return _function(function.__code__, function.__globals__, parts)


def _new_dict(t: State, keys: Any, values: Any) -> dict[Any, Any]:
    return t.heap.own(dict(zip(required(keys, "the key of a dict"), values, strict=True)))


def _build_map(t: State, frame: Frame, count: int) -> None:
    items = frame.pop(2 * count)
    frame.stack.append(_new_dict(t, items[::2], items[1::2]))


def _build_const_key_map(t: State, frame: Frame, count: int) -> None:
    keys = frame.stack.pop()
    frame.stack.append(_new_dict(t, keys, frame.pop(count)))


def _dict_update(t: State, frame: Frame, depth: int, *, distinct: bool = False) -> None:
    more, target = frame.stack.pop(), frame.stack[-depth]
    if type(more) is not dict or (distinct and more.keys() & target.keys()):
        raise Decline(f"it unpacks {t.describe(more)} with `**`")
    t.change(target)
    target.update(more)


def _list_extend(t: State, frame: Frame, depth: int, *, single: bool = False) -> None:
    items = [frame.stack.pop()] if single else t.items(frame.stack.pop())
    t.change(target := frame.stack[-depth])
    target.extend(items)


def _map_add(t: State, frame: Frame, depth: int) -> None:
    key, value = frame.pop(2)
    set_item(t, frame.stack[-depth], key, value)


def _store_subscr(t: State, frame: Frame, _: Any) -> None:
    value, container, key = frame.pop(3)
    set_item(t, container, key, value)


def _delete_subscr(t: State, frame: Frame, _: Any) -> None:
    container, key = frame.pop(2)
    if type(container) not in (list, dict):
        raise Decline(f"it deletes an item of {t.describe(container)}")
    t.change(container)
    del container[required(key, "what it deletes")]


def _store_attr(t: State, frame: Frame, name: str) -> None:
    value, thing = frame.pop(2)
    set_attribute(t, thing, name, value)


def _unpack(t: State, frame: Frame, before: int, after: int | None = None) -> None:
    items = t.items(frame.stack.pop())
    if len(items) != before if after is None else len(items) < before + after:
        raise Decline(f"it unpacks {len(items)} values into {before + (after or 0)} names")
    if after is not None:
        items[before : len(items) - after] = [t.heap.own(items[before : len(items) - after])]
    frame.stack += reversed(items)


def _format(t: State, frame: Frame, argument: tuple[int, bool]) -> None:
    conversion, has_spec = argument
    spec = frame.stack.pop() if has_spec else ""
    value = required(frame.stack.pop(), "a value that it turns into text")
    frame.stack.append(format([str, repr, ascii][conversion - 1](value) if conversion else value, spec))


def _imported(t: State, name: str, level: int, names: Any) -> Any:
    if level or sys.modules.get(name) is None:
        raise Decline(f"it imports `{name}`, which is not loaded")
    return sys.modules[name if names else name.partition(".")[0]]


def _enter_or_exit(t: State, _: None, manager: Any) -> Native:
    if type(manager) is not QuietNumPy:
        raise Decline(f"it has a `with` block on {t.describe(manager)}")
    return Native(lambda t, *exception: None)


def _super_attribute(t: State, name: str, function: Any, after: type, thing: Any) -> Any:
    return get_attribute(t, t.call(function, after, thing), name)


def _pushes(count: int, result: Callable[..., Any]) -> Callable[[State, Frame, Any], None]:
    """An instruction that replaces `count` values by `result(t, argument, *values)`."""
    return lambda t, frame, argument: frame.stack.append(result(t, argument, *frame.pop(count)))


def _builds(result: Callable[[State, list[Any]], Any]) -> Callable[[State, Frame, int], None]:
    return lambda t, frame, count: frame.stack.append(result(t, frame.pop(count)))


_HANDLERS: dict[str, Callable[[State, Frame, Any], bool | None]] = {
    "LOAD_CONST": lambda t, frame, value: frame.stack.append(value),
    "LOAD_FAST": _load_fast,
    "STORE_FAST": _store_fast,
    "DELETE_FAST": _delete_fast,
    "LOAD_FAST_AND_CLEAR": _load_fast_and_clear,
    "LOAD_GLOBAL": _load_global,
    "MAKE_CELL": _make_cell,
    "LOAD_DEREF": _load_deref,
    "STORE_DEREF": _store_deref,
    "LOAD_ATTR": _pushes(1, lambda t, name, thing: get_attribute(t, thing, name)),
    "LOAD_SUPER_ATTR": _pushes(3, _super_attribute),
    "STORE_ATTR": _store_attr,
    "IMPORT_NAME": _pushes(2, _imported),
    "IMPORT_FROM": lambda t, frame, name: frame.stack.append(get_attribute(t, frame.stack[-1], name)),
    "PUSH_NULL": lambda t, frame, _: frame.stack.append(_NULL),
    "POP_TOP": lambda t, frame, _: frame.stack.__delitem__(-1),
    "COPY": lambda t, frame, depth: frame.stack.append(frame.stack[-depth]),
    "SWAP": _swap,
    "BINARY_OP": _binary_op,
    "UNARY": _pushes(1, unary),
    "UNARY_NOT": _pushes(1, lambda t, _, value: as_bool(t, value, negated=True)),
    "TO_BOOL": _pushes(1, lambda t, _, value: as_bool(t, value)),
    "IS_OP": _pushes(2, _is),
    "CONTAINS_OP": _pushes(
        2, lambda t, negated, item, among: as_bool(t, contains(t, among, item), negated=negated > 0)
    ),
    "BINARY_SUBSCR": _pushes(2, lambda t, _, container, key: get_item(t, container, key)),
    "STORE_SUBSCR": _store_subscr,
    "DELETE_SUBSCR": _delete_subscr,
    "BUILD_TUPLE": _builds(lambda t, items: tuple(items)),
    "BUILD_LIST": _builds(lambda t, items: t.heap.own(items)),
    "BUILD_SET": _builds(lambda t, items: set(required(items, "a member of a set"))),
    "BUILD_SLICE": _builds(lambda t, ends: slice(*ends)),
    "BUILD_STRING": _builds(lambda t, pieces: "".join(pieces)),
    "BUILD_MAP": _build_map,
    "BUILD_CONST_KEY_MAP": _build_const_key_map,
    "LIST_APPEND": functools.partial(_list_extend, single=True),
    "LIST_EXTEND": _list_extend,
    "LIST_TO_TUPLE": _pushes(1, lambda t, _, items: tuple(items)),
    "MAP_ADD": _map_add,
    "DICT_UPDATE": _dict_update,
    "DICT_MERGE": functools.partial(_dict_update, distinct=True),
    "UNPACK_SEQUENCE": _unpack,
    "UNPACK_EX": lambda t, frame, counts: _unpack(t, frame, counts & 255, counts >> 8),
    "FORMAT": _format,
    "LABEL": _label,
    "JUMP": lambda t, frame, target: frame.call.jump(frame, target, t.path),
    "JUMP_IF_TRUE": functools.partial(_branch, True),
    "JUMP_IF_FALSE": functools.partial(_branch, False),
    "GET_ITER": _pushes(1, lambda t, _, iterable: iterate(t, iterable)),
    "FOR_ITER": _for_iter,
    "CALL": _call,
    "CALL_KW": lambda t, frame, count: _call(t, frame, (count, frame.stack.pop())),
    "CALL_FUNCTION_EX": _call_function_ex,
    "MAKE_FUNCTION": _make_function,
    "SET_FUNCTION_ATTRIBUTE": _pushes(2, _with_part),
    "RETURN_VALUE": _return_value,
    "YIELD_VALUE": _yield_value,
    "LOAD_ASSERTION_ERROR": _raise,
    "RAISE_VARARGS": _raise,
    "LOAD_SPECIAL": _pushes(1, _enter_or_exit),
}
