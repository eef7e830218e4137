"""Respells the bytecode of CPython 3.11 to 3.15 as one small set of instructions, and finds its loops."""

import dis
import functools
import inspect
import sys
from types import CodeType
from typing import Any

from ulam.tracing.refusal import Decline

VERSION = sys.version_info[:2]
_KNOWN_VERSIONS = [(3, 11), (3, 12), (3, 13), (3, 14), (3, 15)]
# From 3.15 a loop keeps an index on the stack, above its iterator. Here that is always NULL.
LOOP_WIDTH = 2 if VERSION >= (3, 15) else 1

Instruction = tuple[str, Any]

_IGNORED = {"RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "KW_NAMES", "NOT_TAKEN"}
_BY_VALUE = {"LOAD_CONST", "STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "IMPORT_NAME", "IMPORT_FROM"}
_SAME_AS = {
    **dict.fromkeys(["LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_CLOSURE"], "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": "LOAD_FAST_LOAD_FAST",
    "LOAD_SMALL_INT": "LOAD_CONST",
    "RERAISE": "RAISE_VARARGS",
}
# By the argument of LOAD_COMMON_CONSTANT. Numbers 2 to 6 are `tuple`, `all`, `any`, `list` and `set`, which serve only
# to guard an inlined loop. Something else in their place sends the trace to the ordinary call.
_COMMON_CONSTANTS = (AssertionError, NotImplementedError, *[object()] * 5, None, "", True, False, -1)
_UNARY = {"UNARY_NEGATIVE": "-", "UNARY_POSITIVE": "+", "UNARY_INVERT": "~"}
_INTRINSICS = {"INTRINSIC_UNARY_POSITIVE": ("UNARY", "+"), "INTRINSIC_LIST_TO_TUPLE": ("LIST_TO_TUPLE", None)}
_JUMPS = {"JUMP", "JUMP_IF_TRUE", "JUMP_IF_FALSE", "FOR_ITER"}
_ENDS = {"JUMP", "RETURN_VALUE", "RAISE_VARARGS"}
_READS_SLOT = {"LOAD_FAST", "LOAD_FAST_AND_CLEAR", "LOAD_DEREF", "STORE_DEREF", "MAKE_CELL"}


def _respelt(op: dis.Instruction, keywords: tuple[str, ...]) -> list[Instruction]:
    name, arg, value = _SAME_AS.get(op.opname, op.opname), op.arg or 0, op.argval
    if name in _IGNORED:
        return []
    if name in _BY_VALUE:
        return [(name, value)]
    if name in _UNARY:
        return [("UNARY", _UNARY[name])]
    if name.startswith("POP_JUMP"):
        if name.endswith("NONE"):
            return [("LOAD_CONST", None), ("IS_OP", "NOT" in name), ("JUMP_IF_TRUE", value)]
        return [("JUMP_IF_TRUE" if name.endswith("TRUE") else "JUMP_IF_FALSE", value)]
    # A call takes its callable and a NULL in either order, so the versions need not be told apart.
    null: list[Instruction] = [("PUSH_NULL", None)]
    match name:
        case "JUMP_FORWARD" | "JUMP_BACKWARD" | "JUMP_BACKWARD_NO_INTERRUPT":
            return [("JUMP", value)]
        case "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
            return [("COPY", 1), (name.removesuffix("_OR_POP"), value), ("POP_TOP", None)]
        case "FOR_ITER":
            return [(name, value)]
        case "END_FOR":
            # The loop has dropped its iterator. From 3.13 a POP_TOP or POP_ITER follows, which needs something to drop.
            return null * LOOP_WIDTH * (VERSION >= (3, 13))
        case "GET_ITER":
            return [(name, None), *null * (LOOP_WIDTH - 1)]
        case "POP_ITER":
            return [("POP_TOP", None)] * LOOP_WIDTH
        case "LOAD_COMMON_CONSTANT" if arg < len(_COMMON_CONSTANTS):
            return [("LOAD_CONST", _COMMON_CONSTANTS[arg]) if arg else ("LOAD_ASSERTION_ERROR", None)]
        case "BEFORE_WITH":
            return [("LOAD_SPECIAL", None), ("LOAD_CONST", None)]
        case "LOAD_SPECIAL":
            return [(name, None), *null]
        case "CALL_FUNCTION_EX":
            return [*null * (VERSION < (3, 14) and not arg & 1), (name, None)]
        case "LOAD_GLOBAL":
            return [(name, value), *null * (arg & 1)][:: 1 if VERSION >= (3, 13) else -1]
        case "LOAD_ATTR" | "LOAD_METHOD":
            return [("LOAD_ATTR", value), *null * (name == "LOAD_METHOD" or (VERSION >= (3, 12) and arg & 1))]
        case "LOAD_SUPER_ATTR":
            return [(name, value), *null * (arg & 1)]
        case "LOAD_FAST_LOAD_FAST" | "STORE_FAST_LOAD_FAST" | "STORE_FAST_STORE_FAST":
            first, second, _ = name.split("_FAST")
            return [(f"{first}_FAST", arg >> 4), (f"{second[1:]}_FAST", arg & 15)]
        case "RETURN_CONST":
            return [("LOAD_CONST", value), ("RETURN_VALUE", None)]
        case "RETURN_GENERATOR":
            return null
        case "BINARY_OP":
            return [("BINARY_SUBSCR", None) if op.argrepr == "[]" else (name, op.argrepr)]
        case "COMPARE_OP":
            return [("BINARY_OP", value), *[("TO_BOOL", None)] * (VERSION >= (3, 13) and arg & 16 > 0)]
        case "BINARY_SLICE" | "STORE_SLICE":
            return [("BUILD_SLICE", 2), (name.replace("SLICE", "SUBSCR"), None)]
        case "CALL":
            return [(name, (arg, keywords))]
        case "CALL_INTRINSIC_1" if op.argrepr in _INTRINSICS:
            return [_INTRINSICS[op.argrepr]]
        case "FORMAT_VALUE":
            return [("FORMAT", (arg & 3, arg & 4))]
        case "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
            return [("FORMAT", (0, name == "FORMAT_WITH_SPEC"))]
        case "CONVERT_VALUE":
            return [("FORMAT", (arg, False))]
    return [(name, arg)]


class Listing:
    """The instructions of one code object. A jump's argument is the place just after a LABEL."""

    def __init__(self, code: CodeType) -> None:
        if sys.implementation.name != "cpython" or VERSION not in _KNOWN_VERSIONS:
            raise Decline(f"functions are compiled on CPython 3.11 to 3.15, and this is {VERSION[0]}.{VERSION[1]}")
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Decline(f"`{code.co_name}` is asynchronous")
        self.code = code
        cells = [name for name in code.co_cellvars if name not in code.co_varnames]
        self.slot_names = (*code.co_varnames, *cells, *code.co_freevars)
        self.instructions = self._decoded()
        names = [name for name, _ in self.instructions]
        # The handler of a `with` passes its exception on, since only `np.errstate` is allowed there.
        self.catches = names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START")
        self.loop_ends = self._loop_ends()
        self.raises = self._sure_to_raise()

    def _decoded(self) -> list[Instruction]:
        ops = list(dis.get_instructions(self.code))
        targets = {op.argval for op in ops if op.opcode in dis.hasjrel}
        listed: list[Instruction] = []
        places, keywords = {}, ()
        for op in ops:
            if op.offset in targets:
                listed.append(("LABEL", None))
                places[op.offset] = len(listed)
            listed += _respelt(op, keywords)
            if op.opname in ("KW_NAMES", "CALL"):
                keywords = self.code.co_consts[op.arg or 0] if op.opname == "KW_NAMES" else ()
        return [(name, places[arg] if name in _JUMPS else arg) for name, arg in listed]

    def _successors(self, place: int) -> list[int]:
        name, arg = self.instructions[place]
        return [arg] * (name in _JUMPS) + [place + 1] * (name not in _ENDS)

    def _reached_from(self, start: int, barrier: int | None = None) -> list[int]:
        seen, pending = set(), [start]
        while pending:
            if (place := pending.pop()) not in seen and place != barrier:
                seen.add(place)
                pending += self._successors(place)
        return sorted(seen)

    @functools.cached_property
    def _reachable(self) -> list[int]:
        """The places outside exception handlers."""
        return self._reached_from(0)

    def can_leave_loop(self, body: int) -> bool:
        """Whether the body of a `for`, by its first place, may break, return or yield."""
        places = self._reached_from(body, body - 1)
        names = {self.instructions[place][0] for place in places}
        return places[0] < body - 2 or not names.isdisjoint(["RETURN_VALUE", "YIELD_VALUE"])

    def only_appends(self, body: int, slot: int) -> bool:
        """Whether the body of a `for` reads a variable only to call its `append`."""
        places = self._reached_from(body, body - 1)
        reads = [place for place in places if self.instructions[place] == ("LOAD_FAST", slot)]
        return all(self.instructions[place + 1] == ("LOAD_ATTR", "append") for place in reads)

    def _loop_ends(self) -> dict[int, int]:
        """For each place that is jumped back to, the last place in its loop."""
        ends = {target: place for place in self._reachable for target in self._successors(place) if target <= place}
        # A `while` has two heads: `continue` goes to its test, and the test's copy at the end goes to its body.
        for head in sorted(ends, reverse=True):
            ends[head] = max(end for other, end in ends.items() if head <= other <= ends[head])
        return ends

    def lies_within(self, inner: int, outer: int) -> bool:
        """Of two loops, by their heads."""
        return outer < inner and self.loop_ends[inner] < self.loop_ends[outer]

    def _sure_to_raise(self) -> set[int]:
        places = set()
        for place in reversed(self._reachable):
            name = self.instructions[place][0]
            if name not in ("RETURN_VALUE", "YIELD_VALUE") and all(to in places for to in self._successors(place)):
                places.add(place)
        return places

    @functools.cached_property
    def live(self) -> list[int]:
        """For each place, a bit for each variable that may yet be read."""
        live, before = [0] * len(self.instructions), None
        while live != before:
            before = live.copy()
            for place in reversed(self._reachable):
                name, arg = self.instructions[place]
                for successor in self._successors(place):
                    live[place] |= live[successor]
                if name in _READS_SLOT or name == "DELETE_FAST":
                    live[place] |= 1 << arg
                elif name == "LOAD_GLOBAL" and arg == "super" and "__class__" in self.slot_names:
                    live[place] |= 1 | 1 << self.slot_names.index("__class__")
                elif name == "STORE_FAST":
                    live[place] &= ~(1 << arg)
        return live
