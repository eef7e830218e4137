"""Turns typed text into Python's syntax tree, and points at places in that text.

The text is respelt token by token as plain ASCII Python, parsed by `ast`, and never executed.
"""

import ast
import bisect
import itertools
import keyword
import re
import unicodedata
from dataclasses import dataclass

from ulam.errors import InputError

MAX_LENGTH = 1_000_000
MAX_NESTING = 100

# Python's parser recurses once for each term of a sum or product, so long ones are bracketed in groups of this size.
_TERMS_IN_A_GROUP = 200

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff]+|\#[^\r\n]*|\\\r?\n)
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?(?:[jJ](?!\w))?)
    |(?P<exponent>[⁺⁻]?[{_SUPERSCRIPTS}]+)
    |(?P<name>[^\W0-9{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|[\u0300-\u036f])*|`[^`\r\n]+`|[∞√])
    |(?P<string>"[^"\r\n]*"|'[^'\r\n]*')
    |(?P<symbol>\*\*|//|[<>=!]=|[-+*/%@^<>=()\[\]{{}},:.&|−–×·⋅∗÷≤≥≠])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_SYMBOLS = {"^": "**", "−": "-", "–": "-", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!=", **dict.fromkeys("×·⋅∗", "*")}
KEYWORDS = frozenset(["if", "else", "for", "in", "and", "or", "not", "True", "False"])
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
# What binds less tightly than + and -, and so ends a sum.
_ENDS_A_SUM = KEYWORDS - {"True", "False"} | {",", ":", "=", "<", ">", "<=", ">=", "==", "!=", "&", "|"}
_STAND_IN = "_name"


def normalised(name: str) -> str:
    """The form in which names are compared, so that µ (micro) matches μ (mu)."""
    return name if name.isascii() else unicodedata.normalize("NFKC", name)


@dataclass(slots=True)
class _Token:
    kind: str
    python: str
    start: int
    end: int

    @property
    def ends_a_value(self) -> bool:
        return self.kind in ("number", "name", "exponent") or self.python in _CLOSING


class PlacedError(InputError):
    """An InputError that already shows its place in the text."""


class Source:
    """One expression. `what` names it in messages, as in "the upper limit of y"."""

    def __init__(self, text: str, what: str = "the formula") -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"There are {len(text):,} characters in {what}, and the limit is {MAX_LENGTH:,}.")
        self.text, self.what = text, what
        self._stand_ins: dict[str, str] = {}
        self._tokens = self._tokenise()
        if not self._tokens:
            raise InputError(f"There is nothing in {what}.")
        self._check_brackets()
        if len(self._tokens) > 2 * _TERMS_IN_A_GROUP:
            self._group_long_chains()
        try:
            self.tree = ast.parse(" ".join([token.python for token in self._tokens]), mode="eval").body
        except (RecursionError, MemoryError):
            raise self.too_deep() from None
        except SyntaxError as error:
            token = self._token_at(error.offset - 1) if error.offset else self._tokens[-1]
            reason = "this is not expected here, or something is missing after it"
            raise self._error_at(token, "write == to compare" if token.python == "=" else reason) from None
        if isinstance(self.tree, ast.Tuple) and self._tokens[0].python != "(":
            raise self.error(self.tree, "a decimal mark is a point, as in 1.5, and a list goes in [brackets]")

    def name(self, identifier: str) -> str:
        """The user's name for an identifier in the tree."""
        return self._stand_ins.get(identifier, identifier)

    def error(self, node: ast.expr, message: str) -> PlacedError:
        first, last = self._token_at(node.col_offset), self._token_at((node.end_col_offset or 1) - 1)
        return self._error_between(first.start, last.end, message)

    def too_deep(self) -> PlacedError:
        return PlacedError(f"There is too much nesting in {self.what}: the limit is {MAX_NESTING} levels.")

    def _tokenise(self) -> list[_Token]:
        tokens: list[_Token] = []
        for match in TOKEN.finditer(self.text):
            if (kind := match.lastgroup or "other") != "space":
                token = self._respelt(_Token(kind, match.group(), *match.span()))
                if tokens and tokens[-1].ends_a_value:
                    self._check_after_value(tokens[-1], token)
                tokens.append(token)
        return tokens

    def _respelt(self, token: _Token) -> _Token:
        text = token.python
        if token.kind == "symbol":
            token.python = _SYMBOLS.get(text, text)
        elif token.kind == "name":
            if text in KEYWORDS:
                token.kind = "keyword"
            elif not (text.isascii() and text.isidentifier()) or keyword.iskeyword(text) or text.startswith(_STAND_IN):
                token.python = f"{_STAND_IN}{len(self._stand_ins)}"
                self._stand_ins[token.python] = normalised(text.strip("`"))
        elif token.kind == "number":
            # As floats, 9^9^9^9 overflows at once where Python's integers would run for ever.
            token.python = text.replace("−", "-") + ("." if text.replace("_", "").isdigit() else "")
        elif token.kind == "exponent":
            token.python = "** " + unicodedata.normalize("NFKC", text).replace("−", "-") + "."
        elif token.kind == "string":
            token.python = ascii(text[1:-1])
        else:
            hint = {"!": "; write factorial(n), or != for not equal", "~": "; write not"}.get(text, "")
            raise self._error_at(token, f"{text!r} has no meaning here{hint}")
        return token

    def _check_after_value(self, value: _Token, token: _Token) -> None:
        if value.kind == "exponent" and token.python.startswith("**"):
            raise self._error_at(token, "a power of a power needs brackets")
        if token.kind in ("name", "number") or (token.python == "(" and value.kind != "name"):
            from ulam.language.functions import FUNCTIONS

            left, right = self.text[value.start : value.end], self.text[token.start : token.end]
            if left in FUNCTIONS:
                fix = f"brackets are missing; write {left}({right})"
            else:
                fix = f"an operator is missing; to multiply, write {left}*{right}"
            raise self._error_between(value.start, token.end, fix)

    def _check_brackets(self) -> None:
        opened: list[_Token] = []
        for token in self._tokens:
            if token.python in _OPENING:
                opened.append(token)
                if len(opened) > MAX_NESTING:
                    raise self.too_deep()
            elif token.python in _CLOSING and (not opened or opened.pop().python + token.python not in "() [] {}"):
                raise self._error_at(token, "this bracket has no partner")
        if opened:
            raise self._error_at(opened[-1], "this bracket is never closed")

    def _group_long_chains(self) -> None:
        """Respells `a + b - c + d` as `(a + b) + (0. - c + d)`, and `a * b / c * d` as `(a * b) * (1. / c * d)`."""
        products = self._groups(("*", "/"), ") * (1. {}", looser=("+", "-"))
        for index, template in products + self._groups(("+", "-"), ") + (0. {}", looser=()):
            self._tokens[index].python = template.format(self._tokens[index].python)

    def _groups(self, signs: tuple[str, ...], cut: str, looser: tuple[str, ...]) -> list[tuple[int, str]]:
        """The tokens to respell, and how."""
        tokens = self._tokens
        # For each open bracket: the first token of the chain in hand, and its signs.
        chains: list[tuple[int, list[int]]] = [(0, [])]
        edits: list[tuple[int, str]] = []

        def end_chain(end: int) -> None:
            first, links = chains.pop()
            cuts = links[_TERMS_IN_A_GROUP::_TERMS_IN_A_GROUP]
            if cuts and all(tokens[link].python in signs for link in links):
                edits.extend([(first, "({}"), *((link, cut) for link in cuts), (end - 1, "{})")])

        for index, token in enumerate(tokens):
            is_binary = index > 0 and tokens[index - 1].ends_a_value
            ends = token.python in _ENDS_A_SUM or (is_binary and token.python in looser)
            if ends or token.python in _CLOSING:
                end_chain(index)
            if ends or token.python in _OPENING:
                chains.append((index + 1, []))
            # These bind as * does, but cannot be regrouped.
            elif is_binary and (token.python in signs or (looser and token.python in ("//", "%", "@"))):
                chains[-1][1].append(index)
        end_chain(len(tokens))
        return edits

    def _token_at(self, column: int) -> _Token:
        ends = list(itertools.accumulate(len(token.python) + 1 for token in self._tokens))
        return self._tokens[min(bisect.bisect_right(ends, column), len(ends) - 1)]

    def _error_at(self, token: _Token, message: str) -> PlacedError:
        return self._error_between(token.start, token.end, message)

    def _error_between(self, start: int, end: int, message: str) -> PlacedError:
        line_start = self.text.rfind("\n", 0, start) + 1
        line = self.text[line_start:].partition("\n")[0].replace("\t", " ").rstrip()
        column, width = start - line_start, min(end - start, 40)
        cut = max(column - 40, 0)
        before, after = "..." * (cut > 0) + line[cut:column], line[column : column + 60]
        excerpt = before + after + "..." * (len(line) > column + 60)
        where = f" on line {self.text.count(chr(10), 0, start) + 1}" if "\n" in self.text.strip() else ""
        stop = "" if message.endswith((".", "?")) else "."
        pointer = " " * len(before) + "^" * max(min(width, len(after)), 1)
        return PlacedError(f"In {self.what}{where}: {message}{stop}\n    {excerpt}\n    {pointer}")
