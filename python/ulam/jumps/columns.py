"""The columns of a draw whose size goes with k."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ulam.sampling.columns import Columns


@dataclass(frozen=True)
class JumpColumns(Columns):
    """`k` comes first. Arrays have room for the greatest k, and are padded with NaN."""

    counts: range = range(0)
    """The values that k can take."""
    padded: Mapping[str, int] = field(default_factory=dict)
    """The arrays whose first axis has k entries and this many more. An entry means little unless k is given."""
    models: tuple[Columns, ...] = ()
    """Where k is the index of a model, the columns of each."""

    @classmethod
    def of(
        cls,
        counts: range,
        shapes: Mapping[str, tuple[int, ...]],
        padded: Mapping[str, int],
        derived: Collection[str] = (),
    ) -> "JumpColumns":
        """For a padded name, `shapes` gives the shape of one entry."""
        full = {
            name: (counts[-1] + padded[name], *shape) if name in padded else shape for name, shape in shapes.items()
        }
        parameters = [name for name in ("k", *shapes) if name not in derived]
        return cls({"k": (), **full}, parameters, ("k",), counts=counts, padded=dict(padded))

    def given(self, k: int) -> tuple[Columns, NDArray[np.intp]]:
        """The columns that a draw with this k fills, and where they stand among all."""
        if self.models:
            columns = self.models[k]
        else:
            shapes = {
                name: (k + self.padded[name], *shape[1:]) if name in self.padded else shape
                for name, shape in self.shapes.items()
                if name != "k"
            }
            parameters = [name for name in self.parameters if name != "k"]
            columns = Columns(shapes, parameters, [name for name in self.discrete if name != "k"], self.unjudged)
        places = self.split(np.arange(self.width))
        corners = [np.ravel(places[name][tuple(map(slice, shape))]) for name, shape in columns.shapes.items()]
        return columns, np.concatenate([np.empty(0, np.intp), *corners])
