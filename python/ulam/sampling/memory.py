"""How many draws fit in memory."""

import contextlib
import functools
import os
import sys
from pathlib import Path

TRACED = 3
"""The numbers kept beside each draw: its log density, its energy and its divergences."""

# For each draw, the numbers that one thread needs while it summarises a column.
_SCRATCH = 10


def bytes_per_draw(chains: int, width: int, threads: int) -> int:
    """For one draw of every chain."""
    return 8 * chains * (width + TRACED + _SCRATCH * min(threads, width))


@functools.cache
def memory_limit() -> int:
    """The machine's memory or the container's share of it, in bytes, so far as the system tells."""
    limits = [sys.maxsize]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
