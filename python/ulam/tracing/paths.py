"""Which points take a path through a function, and at which of them the function would raise."""

from __future__ import annotations

import math

from ulam.language.complex import Complex
from ulam.language.symbolic import Expr
from ulam.tracing.refusal import Decline

MAX_NESTED_BRANCHES = 10_000

# How far back a path is searched for a condition that it has already met.
_MEMORY = 16


class Path:
    """The points of `parent` at which `condition`, which is 0 or 1, has the truth `holds`.

    A fork halves `share`, so paths whose shares add up to that of an ancestor cover all of it.
    """

    __slots__ = ("condition", "depth", "holds", "parent", "share")

    def __init__(
        self, parent: Path | None, condition: Expr, holds: bool, share: int = 1 << MAX_NESTED_BRANCHES
    ) -> None:
        self.parent: Path = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.condition, self.holds, self.share = condition, holds, share

    def fork(self, condition: Expr) -> tuple[Path, Path]:
        if not (half := self.share >> 1):
            raise Decline(f"it has over {MAX_NESTED_BRANCHES:,} branches, one within another")
        return Path(self, condition, True, half), Path(self, condition, False, self.share - half)

    def settles(self, condition: Expr) -> bool | None:
        """The truth of a condition, if the path has lately forked on it."""
        path = self
        for _ in range(min(self.depth, _MEMORY)):
            if path.condition.node == condition.node:
                return path.holds
            path = path.parent
        return None

    def choose(self, inside: Expr | float, outside: Expr | float, ancestor: Path) -> Expr:
        """`inside` on this path, and `outside` at the other points of an ancestor."""
        path = self
        while True:
            inside = path.condition.where(inside, outside) if path.holds else path.condition.where(outside, inside)
            if (path := path.parent) is ancestor:
                return inside

    def within(self, ancestor: Path) -> Expr:
        return self.condition if self.holds and self.parent is ancestor else self.choose(1.0, 0.0, ancestor)


class Junction:
    """Two paths that meet again."""

    def __init__(self, first: Path, second: Path) -> None:
        self.first, self.second = first, second
        while first is not second:
            first, second = (first.parent, second) if first.depth > second.depth else (first, second.parent)
        self.ancestor = first

    def select(self, on_first: Expr, on_second: Expr) -> Expr:
        if self.first.depth <= self.second.depth:
            return self.first.choose(on_first, on_second, self.ancestor)
        return self.second.choose(on_second, on_first, self.ancestor)

    def path(self) -> Path:
        ancestor, share = self.ancestor, self.first.share + self.second.share
        if share == ancestor.share:
            return ancestor
        return Path(ancestor, self.first.within(ancestor) + self.second.within(ancestor), True, share)


class Faults:
    """For each path, a number that is NaN where the function would raise on it, and zero elsewhere."""

    def __init__(self) -> None:
        self._poisons: dict[Path, Expr] = {}

    def unless_finite(self, path: Path, value: Expr) -> None:
        for part in (value.real, value.imag) if isinstance(value, Complex) else (value,):
            # The executor does `0 * part + poison` in one instruction.
            self._add(path, part * 0.0)

    def where(self, path: Path, condition: Expr) -> None:
        self._poisons[path] = condition.where(math.nan, self._poisons.get(path, 0.0))

    def _add(self, path: Path, poison: Expr) -> None:
        self._poisons[path] = self._poisons[path] + poison if path in self._poisons else poison

    def poison(self) -> Expr | None:
        """The number for all paths together. Each path hands its own to its parent, deepest first."""
        levels: dict[int, list[Path]] = {}
        for path in self._poisons:
            levels.setdefault(path.depth, []).append(path)
        for depth in range(max(levels, default=0), 0, -1):
            for path in levels[depth]:
                if path.parent not in self._poisons:
                    levels.setdefault(depth - 1, []).append(path.parent)
                self._add(path.parent, path.choose(self._poisons[path], 0.0, path.parent))
        return self._poisons[levels[0][0]] if levels else None
