"""A VEGAS map that users hold and train by hand (Lepage, arXiv:2009.05112, section 2)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.errors import InputError
from ulam.integration.report import Array
from ulam.language.symbolic import real_array
from ulam.options import whole_number
from ulam.vegas.batches import function_and_axis

MAX_INCREMENTS = 1_000_000


class AdaptiveMap:
    """A map from the unit cube in y to a box in x. `grid[d]` holds the nodes in x that equal steps of y reach."""

    _nodes: list[Array]

    def __init__(self, grid: "AdaptiveMap | Sequence[ArrayLike] | Array", ninc: ArrayLike | None = None) -> None:
        if not isinstance(grid, AdaptiveMap | Sequence | np.ndarray):
            raise InputError("The region must be a list with the limits, or the nodes, of each axis.")
        self._nodes = [_checked(nodes) for nodes in (grid._nodes if isinstance(grid, AdaptiveMap) else grid)]
        self.clear()
        if ninc is not None:
            self.adapt(ninc=ninc)

    @property
    def dim(self) -> int:
        return len(self._nodes)

    @property
    def ninc(self) -> np.ndarray[Any, Any]:
        return np.array([nodes.size - 1 for nodes in self._nodes])

    @property
    def grid(self) -> Array:
        """The nodes, with short rows padded by NaN."""
        grid = np.full((self.dim, self.ninc.max() + 1), np.nan)
        for row, nodes in zip(grid, self._nodes, strict=True):
            row[: nodes.size] = nodes
        return grid

    @property
    def inc(self) -> Array:
        return np.diff(self.grid)

    def extract_grid(self) -> list[list[float]]:
        return [nodes.tolist() for nodes in self._nodes]

    def region(self, d: int = -1) -> Any:
        limits = [(float(nodes[0]), float(nodes[-1])) for nodes in self._nodes]
        return limits if d < 0 else limits[d]

    def unit_edges(self) -> list[Array]:
        """The nodes as parts of the way from the first to the last, which is how the engine holds a map."""
        return [
            (nodes - nodes[0]) / (nodes[-1] - nodes[0]) if nodes[-1] != nodes[0] else np.array([0.0, 1.0])
            for nodes in self._nodes
        ]

    def set_unit_edges(self, edges: list[Array]) -> None:
        self._nodes = [np.interp(axis, [0, 1], limits) for axis, limits in zip(edges, self.region(), strict=True)]
        self.clear()

    def __call__(self, y: ArrayLike) -> Array:
        """The x of each y, where the last axis runs over the dimensions."""
        columns = zip(self._columns(y), self._nodes, strict=True)
        return np.stack([np.interp(column, np.linspace(0, 1, nodes.size), nodes) for column, nodes in columns], -1)

    def jac1d(self, y: ArrayLike) -> Array:
        columns = zip(self._increments(y), self._nodes, strict=True)
        return np.stack([np.diff(nodes)[increment] * (nodes.size - 1) for increment, nodes in columns], -1)

    def jac(self, y: ArrayLike) -> Any:
        """dx/dy at each y."""
        return self.jac1d(y).prod(-1)

    def map(self, y: ArrayLike, x: Array, jac: Array, ny: int = -1) -> None:
        """Fills `x` and `jac` from the rows of `y`."""
        rows = np.asarray(y)[: ny if ny >= 0 else None]
        x[: len(rows)], jac[: len(rows)] = self(rows), self.jac(rows)

    def invmap(self, x: ArrayLike, y: Array, jac: Array, nx: int = -1) -> None:
        """Fills `y` and `jac`, which is still dx/dy, from the rows of `x`."""
        rows = np.asarray(x)[: nx if nx >= 0 else None]
        for axis, (column, nodes) in enumerate(zip(self._columns(rows), self._nodes, strict=True)):
            order = slice(None, None, 1 if nodes[0] <= nodes[-1] else -1)
            y[: len(rows), axis] = np.interp(column, nodes[order], np.linspace(0, 1, nodes.size)[order])
        jac[: len(rows)] = self.jac(y[: len(rows)])

    def add_training_data(self, y: ArrayLike, f: ArrayLike, ny: int = -1) -> None:
        """The next `adapt` narrows the increments where |f| is large. Usually f is (jac * integrand)²."""
        rows, sizes = (real_array(values)[: ny if ny >= 0 else None] for values in (y, f))
        if sizes.shape != rows.shape[:1] or not np.isfinite(sizes).all():
            raise InputError("The training data must have one finite value for each point.")
        for increments, (sums, counts) in zip(self._increments(rows), self._training, strict=True):
            sums += np.bincount(increments, np.abs(sizes), sums.size)
            counts += np.bincount(increments, minlength=sums.size)

    def adapt(self, alpha: float = 0.0, ninc: ArrayLike | None = None) -> None:
        """Moves the nodes towards the training data, by a step that grows with `alpha`, and then forgets the data."""
        for axis, (nodes, count) in enumerate(zip(self._nodes, self._counts(ninc), strict=True)):
            below = np.r_[0, np.cumsum(_shares(self._training[axis], alpha))]
            self._nodes[axis] = np.interp(np.linspace(0, below[-1], count + 1), below, nodes)
        self.clear()

    def adapt_to_samples(
        self, x: ArrayLike, f: Callable[..., Any] | ArrayLike, nitn: int = 5, alpha: float = 1.0, nproc: int | None = 1
    ) -> None:
        """Trains the map on points `x[i, d]` and the integrand, or its values there."""
        points = real_array(x)
        if callable(f):
            function, axis = function_and_axis(f)
            f = [function(point) for point in points] if axis is None else function(points if axis == 0 else points.T)
        values, final = np.abs(real_array(f)), np.maximum(self.ninc, 100)
        if values.shape != points.shape[:1] or not values.any():
            raise InputError("The samples must have one value each, and not all zero.")
        y, jac = np.empty(points.shape), np.empty(len(points))
        # An increment needs a few points to be judged by.
        self.adapt(ninc=np.clip(len(points) // 10, 2, final))
        for _ in range(whole_number("nitn", nitn, 0, 10_000)):
            self.invmap(points, y, jac)
            weights = values / values.max() * np.abs(jac)
            self.add_training_data(y, (weights / weights.max()) ** 2)
            self.adapt(alpha)
        self.adapt(ninc=final)

    def make_uniform(self, ninc: ArrayLike | None = None) -> None:
        self._nodes = [
            np.linspace(a, b, count + 1) for (a, b), count in zip(self.region(), self._counts(ninc), strict=True)
        ]
        self.clear()

    def clear(self) -> None:
        """Forgets the training data."""
        self._training = [np.zeros((2, nodes.size - 1)) for nodes in self._nodes]

    def settings(self, ngrid: int = 5) -> str:
        """The region, with about `ngrid` nodes of each axis."""
        shown = AdaptiveMap(self, ninc=np.minimum(self.ninc, max(ngrid, 1)))._nodes
        return "".join(
            f"    grid[{axis:2}] = {np.array2string(nodes, precision=4)}\n" for axis, nodes in enumerate(shown)
        )

    def _counts(self, ninc: ArrayLike | None) -> list[int]:
        counts = np.broadcast_to(self.ninc if ninc is None else ninc, self.dim).tolist()
        return [whole_number("ninc", count, 1, MAX_INCREMENTS) for count in counts]

    def _columns(self, points: ArrayLike) -> Array:
        array = real_array(points)
        if array.shape[-1:] != (self.dim,) or np.isnan(array).any():
            raise InputError(f"Points must be numbers with {self.dim} coordinates on their last axis.")
        return np.moveaxis(array, -1, 0)

    def _increments(self, y: ArrayLike) -> list[Any]:
        columns = zip(self._columns(y), self.ninc, strict=True)
        return [np.clip(column * count, 0, count - 1).astype(np.intp) for column, count in columns]


def _checked(given: ArrayLike) -> Array:
    nodes = real_array(given).copy()
    # The rows of `grid` may be padded.
    nodes = nodes[: np.count_nonzero(~np.isnan(nodes))] if nodes.ndim == 1 else nodes
    if nodes.ndim != 1 or nodes.size < 2 or not np.isfinite(nodes).all():
        raise InputError("Each axis needs two or more finite nodes. For infinite limits, use ulam.integrate.")
    if nodes.size > 2 and (np.diff(nodes) * np.sign(nodes[-1] - nodes[0]) < 0).any():
        raise InputError("The nodes of an axis must be in order.")
    return nodes


def _shares(training: Array, alpha: float) -> Array:
    """The share of the new increments that each old one gets: its average, smoothed and then compressed."""
    sums, counts = training
    if alpha == 0 or sums.size < 2 or not sums.any():
        return np.ones(sums.size)
    smoothed = np.convolve(np.pad(sums / np.maximum(counts, 1), 1, "edge"), [1, 6, 1], "valid")
    # The floor keeps some points where the data saw nothing.
    part = np.maximum(smoothed / smoothed.sum(), 1e-30)
    shares: Array = ((part - 1) / np.log(part)) ** abs(alpha)
    return shares
