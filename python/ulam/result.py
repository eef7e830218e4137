"""What the results of all the verbs share."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ulam.errors import ReliabilityWarning


@dataclass(kw_only=True, repr=False, eq=False)
class Result:
    """How a result was made, and whether to trust it."""

    seed: int
    method: str
    reliable: bool
    warnings: list[str]
    """Plain sentences that say what is wrong and what to try."""
    why_not_compiled: str | None
    """Why Python was called back, if it was."""

    @property
    def compiled(self) -> bool:
        return self.why_not_compiled is None

    def route(self) -> str:
        return "compiled" if self.compiled else f"Python was called back because {self.why_not_compiled}"

    def verdict(self) -> str:
        """The verdict in plain words, a line for each warning."""
        return "\n".join(["Reliable." if self.reliable else "NOT RELIABLE.", *(f"- {line}" for line in self.warnings)])


def warn_if_unreliable(result: Result) -> None:
    """Issues one warning, at the line of the user's code that called ulam."""
    if result.reliable:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "ulam":
        frame, level = frame.f_back, level + 1
    warnings.warn(" ".join(["This result is not reliable.", *result.warnings]), ReliabilityWarning, stacklevel=level)


class Text(str):
    """Text that a prompt or notebook shows as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
