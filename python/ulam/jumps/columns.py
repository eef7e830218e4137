"""The columns of a draw whose size goes with k."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ulam.sampling.columns import Columns

CHANCES = "_p_k"
"""Beside a draw from a choice of models, the chance that each had of being picked."""


@dataclass(frozen=True)
class JumpColumns(Columns):
    """`k` comes first. Arrays have room for the greatest k, and are padded with NaN."""

    counts: range = range(0)
    """The values that k can take."""
    padded: Mapping[str, int] = field(default_factory=dict)
    """The arrays whose first axis has k entries and this many more. An entry means little unless k is given."""
    key: str | None = None
    """The array by which components are put in order, if their order is free."""
    models: tuple[Columns, ...] = ()
    """Where k is the index of a model, the columns of each."""

    @classmethod
    def of(
        cls,
        counts: range,
        shapes: Mapping[str, tuple[int, ...]],
        padded: Mapping[str, int],
        derived: Collection[str] = (),
        key: str | None = None,
    ) -> "JumpColumns":
        """For a padded name, `shapes` gives the shape of one entry."""
        full = {
            name: (counts[-1] + padded[name], *shape) if name in padded else shape for name, shape in shapes.items()
        }
        parameters = [name for name in ("k", *shapes) if name not in derived]
        return cls({"k": (), **full}, parameters, ("k",), counts=counts, padded=dict(padded), key=key)

    def at(self, k: int) -> Columns:
        """The columns that a draw with this k fills."""
        if self.models:
            return self.models[k]
        shapes = {
            name: (k + self.padded[name], *shape[1:]) if name in self.padded else shape
            for name, shape in self.shapes.items()
            if name != "k"
        }
        parameters, discrete = ([name for name in names if name != "k"] for names in (self.parameters, self.discrete))
        return Columns(shapes, parameters, discrete, self.unjudged)

    def places(self, shapes: Mapping[str, tuple[int, ...]]) -> NDArray[np.intp]:
        """Where the leading corners of these shapes stand among all the columns."""
        every = self.split(np.arange(self.width))
        corners = [np.ravel(every[name][tuple(map(slice, shape))]) for name, shape in shapes.items()]
        return np.concatenate([np.empty(0, np.intp), *corners])
