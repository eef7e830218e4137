"""Reads and typesets formulas, for programs that put a form in front of ulam."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ulam import _core
from ulam.errors import InputError
from ulam.integration.region import Limits, Region
from ulam.language.formula import MODULES, build_real
from ulam.language.latex import Typesetter, name_as_latex
from ulam.language.source import KEYWORDS, TOKEN, Source, normalised
from ulam.language.symbolic import Expr
from ulam.uncertain import with_error

__all__ = ["is_one_real_number", "latex", "names", "quoted", "renamed", "value", "with_error"]

_CONSTANTS = frozenset(["pi", "π", "e", "inf", "∞", "√", "None"])


def names(text: str, *, constants: bool = False) -> list[str]:
    """The names that a formula or a model uses, in order, without its functions and the counters of its loops."""
    found = dict.fromkeys(name for name, _ in _names(text))
    return [name for name in found if constants or name not in _CONSTANTS]


def renamed(text: str, replacements: Mapping[str, str]) -> str:
    """The text with other names in the place of some."""
    pieces, end = [], 0
    for name, match in _names(text):
        if name in replacements:
            pieces += [text[end : match.start()], quoted(replacements[name])]
            end = match.end()
    return "".join([*pieces, text[end:]])


def quoted(name: str) -> str:
    """A name as a formula spells it: in backticks, if it needs them."""
    if not name or re.search(r"[`\r\n]", name):
        raise InputError(
            f"The name {name!r} cannot go in a formula, since it is empty or holds a backtick or line end."
        )
    is_plain = name.isidentifier() and name not in KEYWORDS and TOKEN.fullmatch(name)
    return name if is_plain else f"`{name}`"


def value(text: str, params: Mapping[str, Any] | None = None) -> float:
    """The number that a formula without variables stands for, such as `2*pi`."""
    number = build_real(text, _core.Graph(), params or {}, "the number")
    if number.values is None or number.size != 1:
        raise InputError(f"{text!r} must be one number.")
    return float(number.values.item())


def is_one_real_number(text: str, limits: Limits, params: Mapping[str, Any] | None = None) -> bool:
    """Whether an integrand has one real output, and so can have histograms. A faulty one raises InputError."""
    output = Region(limits, params).formula(text, "the formula")
    return type(output) is Expr and output.ndim == 0


def latex(text: str, limits: Mapping[str, Sequence[str]] | Sequence[Sequence[str]] | None = None) -> str:
    """A formula as LaTeX; with `limits`, its integral. Names stay text, whatever they hold."""
    if limits is None:
        return Typesetter(Source(text)).whole()
    integrand = Typesetter(Source(text)).whole(as_factor=True)

    def sign(pair: Sequence[str]) -> str:
        lower, upper = (Typesetter(Source(str(limit), "a limit")).whole() for limit in pair)
        return rf"\int_{{{lower}}}^{{{upper}}}"

    if isinstance(limits, Mapping):
        steps = "".join(rf"\,\mathrm{{d}}{name_as_latex(name)}" for name in reversed(list(limits)))
        return f"{''.join(map(sign, limits.values()))} {integrand}{steps}"
    signs = list(map(sign, limits))
    signs[1:-1] = [r"\!\cdots"] if len(signs) > 3 else signs[1:-1]
    return rf"{''.join(signs)} {integrand}\,\mathrm{{d}}^{{{len(limits)}}}x"


def _names(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    tokens = [match for match in TOKEN.finditer(text) if match.lastgroup != "space"]
    words = ["", *(match[0] for match in tokens), ""]
    counters = {word for before, word in itertools.pairwise(words) if before == "for"}
    depth = 0
    for match, before, word, after in zip(tokens, words, words[1:], words[2:], strict=False):
        depth += (word == "(") - (word == ")")
        is_other = after == "(" or before == "." or (after == "." and word in MODULES) or (after == "=" and depth > 0)
        if match.lastgroup == "name" and word not in KEYWORDS and word not in counters and not is_other:
            yield normalised(word.strip("`")), match
