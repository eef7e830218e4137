"""Splits a model's text into statements and loops. The expressions in them are formulas."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ulam.errors import InputError
from ulam.language.source import MAX_LENGTH, PlacedError, Source

MAX_LOOP_DEPTH = 20

_MARK = re.compile(
    r"""\#[^\n]*|`[^`\n]*`|"[^"\n]*"|'[^'\n]*'|\\\n|[<>=!]=
    |(?P<opens>[(\[{])|(?P<closes>[)\]}])|(?P<ends>[\n;]|\Z)|(?P<sign>[-+*/]?=|[~∼˜:])""",
    re.VERBOSE,
)
_BLANK = re.compile(r"(?:[\s\u200b\ufeff]+|#[^\n]*)*+")
_FOR = re.compile(r"for\s+(.+?)\s+in\b", re.DOTALL)
_SEVERAL_NAMES = re.compile(r"\w++(?:\s*+,\s*+\w++)++\s*+")
_FORMS = "a statement is `name ~ distribution(...)`, `name = expression`, `target += expression` or `for i in ...:`"


class Fragment(Source):
    """One expression of a model. Its errors show their place in the whole text."""

    def __init__(self, whole: str, start: int, end: int) -> None:
        self.whole, self.start = whole, start
        if _BLANK.fullmatch(whole, start, end):
            raise _error(whole, start, start + 1, "something is missing here")
        super().__init__(whole[start:end], "the model")

    def _error_between(self, start: int, end: int, message: str) -> PlacedError:
        return _error(self.whole, self.start + start, self.start + end, message)

    @property
    def written(self) -> str:
        """The expression on one line, without comments."""
        return " ".join(self.text[self._tokens[0].start : self._tokens[-1].end].split())

    @property
    def base_name(self) -> str | None:
        """The name, if this is a name or elements of one."""
        tree = self.tree
        while isinstance(tree, ast.Subscript):
            tree = tree.value
        return self.name(tree.id) if isinstance(tree, ast.Name) else None

    def names(self) -> set[str]:
        return {self.name(node.id) for node in ast.walk(self.tree) if isinstance(node, ast.Name)}


def _error(whole: str, start: int, end: int, message: str) -> PlacedError:
    source = copy.copy(Source("0", "the model"))
    source.text = whole
    return source._error_between(start, end, message)


@dataclass(eq=False)
class Line:
    """`left sign right`, where the sign is ~, = or one such as +=. Or `for left in right:` and a body."""

    sign: str
    left: Fragment
    right: Fragment
    number: int
    body: list[Line] = field(default_factory=list)

    @property
    def written(self) -> str:
        return f"{self.left.written} {self.sign} {self.right.written}"

    def error(self, message: str) -> PlacedError:
        """Points at the whole statement."""
        start = self.left.start + len(self.left.text) - len(self.left.text.lstrip())
        return _error(self.left.whole, start, self.right.start + len(self.right.text.rstrip()), message)


def walk(lines: list[Line]) -> Iterator[Line]:
    for line in lines:
        yield line
        yield from walk(line.body)


def parse(text: str) -> list[Line]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"There are {len(text):,} characters in the model, and the limit is {MAX_LENGTH:,}.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    model: list[Line] = []
    # The loops that are open, and how far each is indented.
    loops: list[tuple[int, Line]] = []
    number, counted = 1, 0
    for start, end, sign in _spans(text):
        number, counted = number + text.count("\n", counted, start), start
        line = _line(text, start, end, sign, number)
        before = text[text.rfind("\n", 0, start) + 1 : start].expandtabs(4)
        indent = len(before) - len(before.lstrip()) + before.lstrip().startswith("for")
        while loops and indent <= loops[-1][0]:
            loops.pop()
        (loops[-1][1].body if loops else model).append(line)
        if line.sign == "for":
            loops.append((indent, line))
            if len(loops) > MAX_LOOP_DEPTH:
                raise line.error(f"loops may be nested at most {MAX_LOOP_DEPTH} deep")
    for line in walk(model):
        if line.sign == "for" and not line.body:
            raise line.error("the statements of a loop go below it, indented")
    if not model:
        raise InputError("There is nothing in the model.")
    return model


def _spans(text: str) -> Iterator[tuple[int, int, re.Match[str] | None]]:
    """Where each statement starts and ends, and its first sign outside brackets."""
    start, sign = 0, None
    opened: list[int] = []
    for mark in _MARK.finditer(text):
        kind = mark.lastgroup
        if kind == "opens":
            if mark.group() == "{":
                raise _error(text, *mark.span(), "a model has no braces; a loop is `for i in range(n):`, and indents")
            opened.append(mark.start())
        elif kind == "closes":
            del opened[-1:]
        elif opened:
            if mark.group() == "~" and text[max(start, mark.start() - 80) : mark.start()].rstrip()[-1:] in tuple(
                "[(&|"
            ):
                raise _error(text, *mark.span(), "to negate a condition, write not, as in y[not isnan(y)]")
            if mark.start() == len(text) or mark.group() == "~":
                raise _error(text, opened[-1], opened[-1] + 1, "this bracket is never closed")
        elif kind == "ends" or (mark.group() == ":" and sign is None):
            blank = _BLANK.match(text, start, mark.start())
            if blank and blank.end() < mark.start():
                yield blank.end(), mark.start(), sign or (mark if kind == "sign" else None)
            start, sign = mark.end(), None
        elif kind == "sign" and sign is None:
            sign = mark


def _line(text: str, start: int, end: int, sign: re.Match[str] | None, number: int) -> Line:
    if (loop := _FOR.match(text, start, end)) is not None:
        if sign is None or sign.group() != ":":
            raise _error(text, start, end, "a loop starts as in `for t in range(1, n):`, with a colon")
        if "," in loop[1] or not isinstance((variable := Fragment(text, *loop.span(1))).tree, ast.Name):
            raise _error(text, *loop.span(1), "a loop takes one name, as in `for i in range(3):`")
        return Line("for", variable, Fragment(text, loop.end(), end), number)
    if sign is None or sign.group() == ":":
        word = text[start:end].split()[0]
        hint = "there is no `if` statement; write `a if condition else b`" if word in ("if", "elif", "else") else _FORMS
        raise _error(text, start, end, "write = in place of <-" if "<-" in text[start:end] else hint)
    if _SEVERAL_NAMES.fullmatch(text, start, sign.start()):
        raise _error(text, start, sign.start(), "a statement has one name on its left; write a statement for each")
    left, right = Fragment(text, start, sign.start()), Fragment(text, sign.end(), end)
    return Line(sign.group() if sign.group().endswith("=") else "~", left, right, number)
