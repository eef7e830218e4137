"""Regions whose variables are an array of any shape, or a dict."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.integration.callbacks import BatchAxis
from ulam.integration.report import Array
from ulam.language.symbolic import real_array


class Variables:
    """Packs the engine's flat vector as the integrand expects it."""

    def __init__(self, shapes: dict[Any, tuple[int, ...]], *, is_dict: bool) -> None:
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
        self.parts = list(zip(shapes, shapes.values(), [0, *ends], ends, strict=False))
        self.is_dict = is_dict

    def pack(self, x: Array, axis: BatchAxis) -> Any:
        packed = {}
        for key, shape, start, end in self.parts:
            if axis == 0:
                packed[key] = x[:, start:end].reshape((x.shape[0], *shape)) if shape else x[:, start]
            else:
                packed[key] = x[start:end].reshape((*shape, *x.shape[1:])) if shape else x[start]
        return packed if self.is_dict else packed[None]

    def taking_vector(self, function: Callable[..., Any], axis: BatchAxis) -> Callable[..., Any]:
        if not self.is_dict and len(self.parts[0][1]) == 1:
            return function
        return lambda x: function(self.pack(x, axis))


def read_region(region: Any) -> tuple[Variables, list[Any]]:
    """The variables, and the nodes of each axis."""
    if not isinstance(region, Mapping):
        if not isinstance(region, list | tuple | np.ndarray) or not len(region):
            raise InputError("Give the region as a list of limits, such as [[0, 1], [-1, 1]], or as a dict of them.")
        if np.ndim(region[0]) == 1:
            return Variables({None: (len(region),)}, is_dict=False), list(region)
    arrays = {
        key: real_array(limits) for key, limits in (region.items() if isinstance(region, Mapping) else [(None, region)])
    }
    if not arrays or any(array.ndim == 0 for array in arrays.values()):
        raise InputError("Each variable of the region needs its two limits.")
    variables = Variables({key: array.shape[:-1] for key, array in arrays.items()}, is_dict=isinstance(region, Mapping))
    return variables, [nodes for array in arrays.values() for nodes in array.reshape(-1, array.shape[-1])]
