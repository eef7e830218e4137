"""Histograms of observables, weighted by the integrand."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError
from ulam.language.symbolic import real_array
from ulam.result import text_table
from ulam.uncertain import with_error

if TYPE_CHECKING:
    import altair as alt
    import polars as pl


def bin_edges(name: str, given: Any) -> tuple[Any, NDArray[np.float64]]:
    """The observable and its edges, from `edges` alone (the name is then a formula) or `(observable, edges)`."""
    has_observable = (
        isinstance(given, tuple | list) and len(given) == 2 and (isinstance(given[0], str) or callable(given[0]))
    )
    observable, edges = given if has_observable else (name, given)
    try:
        array = real_array(edges).copy()
    except InputError:
        array = np.array([])
    if array.ndim != 1 or array.size < 2 or not (array[1:] > array[:-1]).all():
        raise InputError(
            f"The histogram {name!r} needs the rising edges of its bins, such as np.linspace(0, 1, 21), "
            f"not {reprlib.repr(edges)}."
        )
    return observable, array


@dataclass(frozen=True, repr=False, eq=False)
class Histogram:
    """The part of the integral that falls in each bin of an observable."""

    name: str
    edges: NDArray[np.float64]
    mean: NDArray[np.float64]
    sdev: NDArray[np.float64]
    _all_gvars: Callable[[], Any]
    _place: slice

    @property
    def value(self) -> Any:
        """A gvar for each bin, correlated with the other bins and with the integral."""
        return self._all_gvars()[self._place]

    def to_polars(self) -> pl.DataFrame:
        """A row for each bin. `density` is its part of the integral over its width."""
        import polars as pl

        widths = np.diff(self.edges)
        bins = {"lower": self.edges[:-1], "upper": self.edges[1:], "mean": self.mean, "sdev": self.sdev}
        return pl.DataFrame(bins | {"density": self.mean / widths, "density_sdev": self.sdev / widths})

    def plot(self) -> alt.LayerChart:
        from ulam.integration import plots

        return plots.histogram(self.to_polars(), self.name)

    def __repr__(self) -> str:
        rows = zip(self.edges, self.edges[1:], map(with_error, self.mean, self.sdev), strict=False)
        return text_table(
            [f"{self.name} from", "to", "integral"], ([f"{a:.6g}", f"{b:.6g}", part] for a, b, part in rows)
        )
