"""Shows a run's progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from ulam.errors import InputError

Report: TypeAlias = Callable[[int, int], object]
Progress: TypeAlias = Literal["auto"] | bool | Report | None

BAR_DELAY_SECONDS = 1.0


@contextmanager
def reporting(progress: Progress, unit: str) -> Iterator[Report | None]:
    """Gives the function that the core should call with the work done and expected, if there is one."""
    if callable(progress):
        yield progress
    elif progress is True or (progress == "auto" and _someone_is_watching()):
        bar = _Bar(unit)
        try:
            yield bar.show
        finally:
            bar.close()
    elif progress in ("auto", False, None):
        yield None
    else:
        raise InputError(f'progress must be "auto", True, False or a function of (done, expected), not {progress!r}.')


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class _Bar:
    """A bar that costs a short run nothing, not even the import."""

    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._start = time.monotonic()
        self._bar: Any = None

    def show(self, done: int, expected: int) -> None:
        if self._bar is None:
            if time.monotonic() - self._start < BAR_DELAY_SECONDS:
                return
            # tqdm.auto warns in a notebook without widgets; the text bar works everywhere.
            from tqdm import tqdm

            self._bar = tqdm(initial=done, total=expected, unit=f" {self._unit}", unit_scale=True, leave=False)
        self._bar.total = expected
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
