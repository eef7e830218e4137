"""Turns draws into correlated gvars."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam import uncertain
from ulam.errors import InputError
from ulam.sampling.columns import Columns
from ulam.sampling.verdict import Statistics

Kind: TypeAlias = Literal["width", "error"]

# gvar keeps every covariance, at 16 bytes each, until the process ends.
MOST_CORRELATED = 5000


def build(
    kind: Kind, names: tuple[str, ...], columns: Columns, values: NDArray[np.float64], statistics: Statistics
) -> dict[str, Any]:
    """Gvars by name, whose errors are the posterior's width or the Monte Carlo errors of the means."""
    chosen = columns.find(names) if names else slice(None)
    mean, sd, error = (statistics[name][chosen] for name in ("mean", "sd", "mcse"))
    if values.shape[1] < 4:
        raise InputError(f"Errors cannot be estimated from {values.shape[1]} draws of each chain.")
    if kind == "width" and len(mean) > MOST_CORRELATED:
        raise InputError(
            f"{len(mean):,} quantities are too many to correlate; the limit is {MOST_CORRELATED:,}. "
            'Name those that you need, as in gvars("mu", "tau").'
        )
    correlations = None
    with np.errstate(all="ignore"):
        if len(mean) <= MOST_CORRELATED:
            scores = np.nan_to_num((values[..., chosen] - mean) / sd, copy=False, posinf=0, neginf=0)
            correlations = _correlations(scores if kind == "width" else _batch_means(scores, np.nan_to_num(error / sd)))
    sdev = sd if kind == "width" else error
    is_known = np.isfinite(mean) & np.isfinite(sdev)
    gvars = uncertain.gvars(np.where(is_known, mean, np.nan), np.where(is_known, sdev, 0.0), correlations)
    return Columns({name: columns.shapes[name] for name in names or columns.shapes}, ()).split(gvars)


def _batch_means(scores: NDArray[np.float64], relative_errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Means over stretches long enough to be nearly independent, which are correlated as the whole means are."""
    chains, draws, width = scores.shape
    longest_time = chains * draws * float(relative_errors.max(initial=0)) ** 2
    length = min(draws // 4, math.ceil(5 * longest_time) + 1)
    batches = draws // length
    return np.asarray(scores[:, : batches * length].reshape(chains, batches, length, width).mean(axis=2))


def _correlations(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    rows = scores.reshape(-1, scores.shape[-1])
    products = rows.T @ rows
    norms = np.sqrt(np.diag(products))
    correlations: NDArray[np.float64] = np.nan_to_num(products / np.outer(norms, norms), copy=False)
    np.fill_diagonal(correlations, 1)
    return correlations
