"""How an integrand's outputs (a number, an array or a dict, real or complex) lie in the core's flat vector."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Entry:
    """One array of outputs. Each complex element takes two places, the real part first."""

    key: Hashable = None
    shape: tuple[int, ...] = ()
    is_complex: bool = False

    @property
    def real_shape(self) -> tuple[int, ...]:
        return (*self.shape, 2) if self.is_complex else self.shape

    @property
    def size(self) -> int:
        return math.prod(self.real_shape)


@dataclass(frozen=True)
class Layout:
    entries: tuple[Entry, ...] = (Entry(),)
    is_dict: bool = False

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    def places(self) -> Iterator[tuple[Entry, slice]]:
        start = 0
        for entry in self.entries:
            yield entry, slice(start, start + entry.size)
            start += entry.size

    def partners(self) -> list[int]:
        """For each place, the other part of the same complex number, or itself."""
        return [
            place.start + (offset ^ entry.is_complex) for entry, place in self.places() for offset in range(entry.size)
        ]

    def labels(self) -> list[str]:
        """A name for each place, such as `a[0, 1].imag`. A lone real number is `integral`."""
        labels = []
        for entry in self.entries:
            name = str(entry.key) if self.is_dict else "integral"
            for index in np.ndindex(entry.shape):
                element = f"{name}{list(index)}" if index else name
                labels += [f"{element}.real", f"{element}.imag"] if entry.is_complex else [element]
        return labels

    def numbers(self, flat: NDArray[np.float64]) -> Any:
        """Floats or complex numbers, in the structure that the integrand returned."""

        def convert(entry: Entry, values: NDArray[np.float64]) -> Any:
            array = (values.view(np.complex128) if entry.is_complex else values).reshape(entry.shape)
            return array if entry.shape else array.item()

        return self._structured(flat.copy(), convert)

    def objects(self, flat: NDArray[Any]) -> Any:
        """The same for gvars, where a complex number is a pair."""
        return self._structured(flat, lambda entry, values: values.reshape(entry.real_shape)[()])

    def _structured(self, flat: NDArray[Any], convert: Callable[[Entry, NDArray[Any]], Any]) -> Any:
        parts = {entry.key: convert(entry, flat[place]) for entry, place in self.places()}
        return parts if self.is_dict else parts[None]


ONE_REAL_NUMBER = Layout()
