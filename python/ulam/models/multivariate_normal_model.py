"""Draws from a known multivariate normal, cut to a box or not."""

from typing import Any

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.models import inputs
from ulam.models.normal_problem import box, covariance
from ulam.sampling.columns import Columns
from ulam.sampling.native import NativeModel, Start

MAX_DIMENSION = 1000
_WARMUP = 50
# In standard deviations. Farther out, the sampler's weights are lost in rounding.
_FARTHEST = 1e4


def multivariate_normal(mean: Any, cov: Any, *, lower: Any = None, upper: Any = None) -> "MultivariateNormal":
    """A normal with this mean and covariance, between `lower` and `upper`. The draws are `x`.

    Each limit is one number for all the coordinates, or a list with None where there is none.
    """
    return MultivariateNormal(mean, cov, lower, upper)


class MultivariateNormal(NativeModel):
    method = "gibbs"

    def __init__(self, mean: Any, cov: Any, lower: Any, upper: Any) -> None:
        self.mean = inputs.column("mean", [mean] if np.isscalar(mean) else mean)
        if (count := len(self.mean)) > MAX_DIMENSION:
            raise InputError(f"mean has {count:,} elements, and the limit is {MAX_DIMENSION:,}.")
        self.cov, self.columns = covariance("cov", cov, count), Columns({"x": (count,)}, ("x",))
        self.lower, self.upper = box(lower, upper, self.columns.labels)
        self._distances = np.maximum(self.lower - self.mean, self.mean - self.upper) / np.sqrt(np.diag(self.cov))
        if self._distances.max() > _FARTHEST:
            label = self.columns.labels[self._distances.argmax()]
            raise InputError(f"The limits of {label} are more than {_FARTHEST:,.0f} standard deviations from its mean.")

    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain:
        # The sampler rejects least if the tightest limits come first.
        first = np.argsort(-self._distances, kind="stable")
        parameters = (self.mean[first].tolist(), self.cov[np.ix_(first, first)].ravel().tolist())
        limits, order = [self.lower[first].tolist(), self.upper[first].tolist()], np.argsort(first).tolist()
        return _core.multivariate_normal_chain(
            parameters, limits, order, _WARMUP if warmup is None else warmup, seed, index
        )

    def __repr__(self) -> str:
        return f"<multivariate normal in {len(self.mean)} dimensions>"
