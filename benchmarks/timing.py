"""The clock of the benchmarks."""

import timeit
from collections.abc import Callable


def least_time(work: Callable[[], object], repeats: int = 3) -> float:
    """In seconds. It is the least of several timings, since noise only adds."""
    return min(timeit.repeat(work, setup="gc.enable()", number=1, repeat=repeats))
