"""Checks the options that the verbs share."""

import math
import numbers
import os
import reprlib
from collections.abc import Collection

from ulam import _core
from ulam.errors import InputError, did_you_mean

MAX_THREADS = 1024


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """`value` as an int. Counts are often typed as floats, such as 1e6."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or value != value
        or value in (math.inf, -math.inf)
    ):
        raise InputError(f"{name} must be a whole number, not {reprlib.repr(value)}.")
    whole = int(round(value))  # noqa: RUF046 (NumPy's numbers round to their own type)
    if not least <= whole <= most:
        raise InputError(f"{name} must be from {least:,} to {most:,}, not {reprlib.repr(value)}.")
    if not math.isclose(whole, value):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return whole


def non_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number that is not negative, not {reprlib.repr(value)}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, not {value!r}.{did_you_mean(str(value), choices)}")
    return value


def choose_seed(seed: object) -> int:
    """The user's seed, or a fresh one that survives being stored as a float."""
    return int.from_bytes(os.urandom(6)) if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


def choose_threads(threads: object) -> int:
    return _core.available_threads() if threads is None else whole_number("threads", threads, 1, MAX_THREADS)


def chain_seed(seed: int, *keys: int) -> int:
    """A seed of its own for one part of a run."""
    import numpy as np

    return int(np.random.SeedSequence([seed, *keys]).generate_state(1, np.uint64)[0])
