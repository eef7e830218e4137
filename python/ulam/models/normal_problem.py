"""What the models of a normal with unknown mean and covariance share: their prior, units and starts."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError, did_you_mean
from ulam.language.symbolic import real_array
from ulam.models.inputs import number
from ulam.sampling.native import Start

Floats: TypeAlias = NDArray[np.float64]
Parameters: TypeAlias = tuple[list[float], list[float]]

MAX_COLUMNS = 200
# The default prior's sd of the mean, in standard deviations of the data.
_MEAN_SD = 10.0
_PRIOR_KEYS = ("mean", "mean_sd", "df", "scale")


@dataclass
class Standardised:
    """The data and the prior as the chains take them: near zero, of unit spread, and with the columns reordered."""

    values: Floats
    origin: list[float]
    unit: list[float]
    order: list[int]
    """The chains' coordinate for each column."""
    mean: list[float]
    mean_sd: list[float]
    df: float
    scale: list[float]


class NormalProblem:
    def __init__(self, names: list[str], values: Floats, prior: object, first: Sequence[int] = ()) -> None:
        """The chains take the columns in `first` before the others."""
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"The data have {len(names):,} columns, and the limit is {MAX_COLUMNS}. Give a row to a point."
            )
        self.names, self.values = names, values
        self._columns = np.array([*first, *(column for column in range(len(names)) if column not in first)])
        self._origin = np.nanmean(values, axis=0)
        reach = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
        for name, size, spread in zip(names, np.abs(self._origin), reach, strict=True):
            if not spread:
                raise InputError(f"{name} has the same value in every row, so it has no spread to fit.")
            if not (size < 1e150 and 1e-140 < spread < 1e140):
                raise InputError(f"The variance of {name} is out of the range of floating point. Change its units.")
        self._unit = np.nanstd(values, axis=0, ddof=1)
        standard = (values - self._origin) / self._unit
        self.prior = self._prior(prior, _default_scale(standard) * np.outer(self._unit, self._unit))
        mean, scale = self.parameters(self.prior["mean"], self.prior["scale"])
        self.standardised = Standardised(
            values=standard[:, self._columns].ravel(),
            origin=self._origin[self._columns].tolist(),
            unit=self._unit[self._columns].tolist(),
            order=np.argsort(self._columns).tolist(),
            mean=mean,
            mean_sd=(self.prior["mean_sd"] / self._unit)[self._columns].tolist(),
            df=self.prior["df"],
            scale=scale,
        )

    def shapes(self) -> dict[str, tuple[int, ...]]:
        count = len(self.names)
        return {"mean": (), "sd": ()} if count == 1 else {"mean": (count,), "sd": (count,), "cov": (count, count)}

    def point(self, values: Floats) -> list[float]:
        """In the chains' terms."""
        return list(((values - self._origin) / self._unit)[self._columns].tolist())

    def parameters(self, mean: Floats, cov: Floats) -> Parameters:
        """In the chains' terms."""
        standard = cov / np.outer(self._unit, self._unit)
        return self.point(mean), standard[np.ix_(self._columns, self._columns)].ravel().tolist()

    def start(self, init: Start) -> Parameters | None:
        if not init:
            return None
        mean = vector("The mean in init", init.get("mean", self._origin), self.names)
        sd = vector("The sd in init", init.get("sd", self._unit), self.names, positive=True)
        return self.parameters(mean, covariance("The cov in init", init.get("cov", sd**2), len(self.names)))

    def _prior(self, given: object, scale: Floats) -> dict[str, Any]:
        given, count = {} if given is None else given, len(self.names)
        if not isinstance(given, Mapping):
            raise InputError(f"prior must be a dict with any of {', '.join(_PRIOR_KEYS)}, not {reprlib.repr(given)}.")
        for key in (key for key in given if key not in _PRIOR_KEYS):
            raise InputError(f"prior takes {', '.join(_PRIOR_KEYS)}, not {key!r}.{did_you_mean(str(key), _PRIOR_KEYS)}")
        if (df := number("The prior's df", given.get("df", count + 1))) <= count - 1:
            raise InputError(f"The prior's df must be above {count - 1}, or the prior is improper; it is {df:g}.")
        mean_sd = given.get("mean_sd", _MEAN_SD * self._unit)
        return {
            "mean": vector("The prior's mean", given.get("mean", self._origin), self.names),
            "mean_sd": vector("The prior's mean_sd", mean_sd, self.names, positive=True),
            "df": df,
            "scale": covariance("The prior's scale", given.get("scale", scale), count),
        }


def _default_scale(standard: Floats) -> Floats:
    """The covariance of the complete rows. A diagonal scale would blur columns that nearly follow from others."""
    complete, count = standard[~np.isnan(standard).any(axis=1)], standard.shape[1]
    if count == 1 or len(complete) < count + 3 or not np.ptp(complete, axis=0).all():
        return np.eye(count)
    return np.asarray(np.cov(complete, rowvar=False) + 1e-10 * np.eye(count))


def vector(
    what: str, value: object, names: Sequence[str], *, positive: bool = False, fill: float | None = None
) -> Floats:
    """A number for each column. With `fill`, which stands for None, it may be infinite or in a dict by name."""
    if isinstance(value, Mapping) and fill is not None:
        for key in (key for key in value if str(key) not in names):
            raise InputError(f"{what} names {key!r}, which is not a column.{did_you_mean(str(key), names)}")
        by_name = {str(key): limit for key, limit in value.items()}
        value = [by_name.get(name) for name in names]
    if fill is not None:
        value = [fill if x is None else x for x in value] if isinstance(value, list | tuple) else value
    array = _numbers(what, fill if value is None else value)
    if array.shape not in ((), (len(names),)):
        raise InputError(f"{what} must be one number or {len(names)}, but has the shape {array.shape}.")
    if np.isnan(array).any() or (fill is None and np.isinf(array).any()) or (positive and (array <= 0).any()):
        wanted = "positive and finite" if positive else "finite" if fill is None else "a number, or None"
        raise InputError(f"{what} must be {wanted}, not {reprlib.repr(value)}.")
    return np.broadcast_to(array, len(names)).copy()


def covariance(what: str, value: object, count: int) -> Floats:
    """From a matrix, its diagonal, or one number for all of its diagonal."""
    array = _numbers(what, value)
    if array.shape in ((), (count,)):
        array = np.diag(np.broadcast_to(array, count))
    if array.shape != (count, count):
        raise InputError(f"{what} must be a matrix of {count} by {count}, or its diagonal, not of shape {array.shape}.")
    with np.errstate(all="ignore"):
        correlations = array / np.outer(*[np.sqrt(np.diag(array))] * 2)
    if not np.isfinite(correlations).all() or np.linalg.eigvalsh(correlations)[0] < 1e-14:
        raise InputError(f"{what} must be positive{' definite' * (count > 1)}.")
    if not np.allclose(correlations, correlations.T, rtol=0, atol=1e-8):
        raise InputError(f"{what} must be symmetric.")
    return array


def box(lower: object, upper: object, names: Sequence[str]) -> tuple[Floats, Floats]:
    low, high = vector("lower", lower, names, fill=-np.inf), vector("upper", upper, names, fill=np.inf)
    for column in np.flatnonzero(low >= high).tolist():
        raise InputError(
            f"lower must be below upper, but for {names[column]} they are {low[column]:g} and {high[column]:g}."
        )
    return low, high


def _numbers(what: str, value: object) -> Floats:
    try:
        return np.array(real_array(value), float)
    except InputError:
        raise InputError(f"{what} must be numbers, not {reprlib.repr(value)}.") from None
