"""The exceptions and warnings that ulam raises."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """The problem is badly posed. The message points at the place."""

    __module__ = "ulam"


class NumericalError(ArithmeticError):
    """An integrand or a cost gave NaN or infinity. `point` says where, by variable."""

    __module__ = "ulam"

    def __init__(self, message: str, point: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.point = point or {}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. `result` holds the finished part."""

    __module__ = "ulam"

    def __init__(self, result: Any) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return "stopped early; the finished part is in this exception's .result"


class ReliabilityWarning(UserWarning):
    """A result is not reliable. Its `warnings` say why, and what to try."""

    __module__ = "ulam"


class TableWarning(UserWarning):
    """`read_table` made a decision that deserves a look."""

    __module__ = "ulam"


class NotFinite(Exception):
    """Raised by the core with (what, value, coordinates). Each verb turns it into a NumericalError with names."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, with a space before it, or nothing if none is near."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower()[:100], by_lower_case, n=1, cutoff=0.6)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
