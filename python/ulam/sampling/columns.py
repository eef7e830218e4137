"""Names the columns of a recorded draw, and says what kind of quantity each holds."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Columns:
    shapes: dict[str, tuple[int, ...]]
    """In the order in which a draw records them."""
    parameters: Collection[str]
    """The rest are derived from these, and may be constant."""
    discrete: Collection[str] = ()
    unjudged: Collection[str] = ()
    """Summarised, but left out of the verdict."""

    @cached_property
    def spans(self) -> dict[str, slice]:
        spans, end = {}, 0
        for name, shape in self.shapes.items():
            spans[name] = slice(end, end := end + math.prod(shape))
        return spans

    @property
    def width(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    @cached_property
    def labels(self) -> list[str]:
        """Such as `mu`, `z[3]` and `cov[0,1]`."""
        return [label for name, shape in self.shapes.items() for label in _labels(name, shape)]

    def mask(self, names: Iterable[str]) -> NDArray[np.bool_]:
        mask = np.zeros(self.width, bool)
        for name in names:
            mask[self.spans.get(name, slice(0))] = True
        return mask

    def find(self, names: Iterable[str]) -> list[int]:
        """The columns of these names, such as `z`, or labels, such as `z[3]`."""
        found: list[int] = []
        for name in names:
            if not isinstance(name, str):
                raise InputError(f'Give each name as a string of its own, as in ("mu", "z[3]"), not as {name!r}.')
            if name in self.spans:
                found.extend(range(self.width)[self.spans[name]])
            elif (label := name.replace(", ", ",")) in self.labels:
                found.append(self.labels.index(label))
            else:
                raise InputError(f"The posterior has no {name!r}.{did_you_mean(name, self.shapes)}")
        return list(dict.fromkeys(found))

    def split(self, values: NDArray[Any]) -> dict[str, Any]:
        """Views, by name, of an array whose last axis is the column."""
        lead = values.shape[:-1]
        return {name: values[..., span].reshape(lead + self.shapes[name])[()] for name, span in self.spans.items()}

    def listed(self, columns: Iterable[Any], most: int = 3) -> str:
        """Such as `mu, tau, z[0] and 7 more`."""
        labels = [self.labels[column] for column in columns]
        if len(labels) > most + 1:
            labels[most:] = [f"{len(labels) - most:,} more"]
        return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))


def _labels(name: str, shape: tuple[int, ...]) -> Iterator[str]:
    if not shape:
        return iter([name])
    return (f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape))
