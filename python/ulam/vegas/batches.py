"""Marks for integrands that take many points at once."""

from collections.abc import Callable
from typing import Any, TypeVar

from ulam.integration.callbacks import BatchAxis, batch, unmarked

Returned = TypeVar("Returned")


class lbatchintegrand(batch[Returned]):
    """Marks a function of `x[i, d]`, with the points on the first axis of its argument and its result."""

    axis: BatchAxis = 0


class LBatchIntegrand:
    """A base class for callable objects that take `x[i, d]`."""


class RBatchIntegrand:
    """A base class for callable objects that take `x[d, i]`."""


rbatchintegrand = batch
batchintegrand = lbatchintegrand
BatchIntegrand = LBatchIntegrand


def function_and_axis(integrand: Callable[..., Any]) -> tuple[Callable[..., Any], BatchAxis]:
    if isinstance(integrand, LBatchIntegrand | RBatchIntegrand):
        return integrand, 0 if isinstance(integrand, LBatchIntegrand) else -1
    return unmarked(integrand)


def marked(function: Callable[..., Any], axis: BatchAxis) -> Callable[..., Any]:
    return function if axis is None else lbatchintegrand(function) if axis == 0 else rbatchintegrand(function)
