"""Turns what users give a ready-made model into arrays, or says which row or column is at fault."""

import math
import numbers
import reprlib
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError


def number(name: str, value: object, *, positive: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {reprlib.repr(value)}.")
    if positive and not float(value) > 0:
        raise InputError(f"{name} must be positive, not {value}.")
    return float(value)


def column(
    name: str, values: Any, *, least: int = 1, missing: bool = False, positive: bool = False
) -> NDArray[np.float64]:
    """A copy as floats, with NaN for what is missing if `missing` allows that."""
    array = _array(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        found = f"an array of the shape {array.shape}" if array.ndim else reprlib.repr(values)
        raise InputError(f"{name} must be one column of numbers, not {found}.")
    if len(array) < least:
        raise InputError(f"{name} has {len(array)} row{'s' * (len(array) != 1)}, and this model needs {least} or more.")
    if array.dtype.kind in "biuf":
        floats = array.astype(float)
    else:
        floats = np.array([_cell(name, row, cell) for row, cell in enumerate(array)], float)
    if not missing and (gaps := np.flatnonzero(np.isnan(floats))).size:
        raise InputError(f"{name} is missing in row {gaps[0]}{_others(gaps)}. Drop those rows, or fill them in.")
    require(name, floats, ~np.isinf(floats), "must be finite")
    if positive:
        require(name, floats, ~(floats <= 0), "must be positive")
    return floats


def table(name: str, data: Any, *, least: int = 1, missing: bool = False) -> tuple[list[str], NDArray[np.float64]]:
    """The names of the columns and an array (row, column), from a Polars or pandas table, a dict or an array."""
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(data if isinstance(data, Mapping) else data.columns)
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise InputError(f"{name} has more than one column named {repeated[0]!r}.")
        named = {str(key): data[key] for key in keys}
    elif (array := _array(name, data)).ndim == 2:
        named = {f"{name}[:, {index}]": values for index, values in enumerate(array.T)}
    else:
        named = {str(getattr(data, "name", None) or name): data}
    if not named:
        raise InputError(f"{name} has no columns.")
    columns = {key: column(key, values, least=least, missing=missing) for key, values in named.items()}
    same_length(**columns)
    return list(columns), np.column_stack(list(columns.values()))


def require(name: str, values: NDArray[Any], is_valid: NDArray[np.bool_], rule: str) -> None:
    """`rule` completes a sentence that starts with the name, as "must be positive" does."""
    if (rows := np.flatnonzero(~is_valid)).size:
        raise InputError(f"{name} {rule}, but is {values[rows[0]]:.15g} in row {rows[0]}{_others(rows)}.")


def same_length(**columns: Sized) -> None:
    (first, rows), *rest = ((name, len(values)) for name, values in columns.items())
    for name, length in rest:
        if length != rows:
            raise InputError(f"{first} has {rows:,} rows but {name} has {length:,}. They must have as many.")


def _others(rows: NDArray[np.intp]) -> str:
    return " (counting from 0)" + (f" and in {len(rows) - 1:,} more" if len(rows) > 1 else "")


def _array(name: str, values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    # One piece of text makes NumPy turn every number beside it into text.
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def _cell(name: str, row: int, cell: Any) -> float:
    if cell is None or type(cell).__name__ == "NAType":
        return math.nan
    if not isinstance(cell, complex | np.datetime64 | np.timedelta64):
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            pass
    raise InputError(f"{name} must hold numbers, but has {reprlib.repr(cell)} in row {row} (counting from 0).")
