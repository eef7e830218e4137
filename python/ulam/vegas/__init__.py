"""The calling conventions of the `vegas` package, on ulam's engine. docs/from-vegas.md lists every difference."""

from ulam.vegas.adaptive_map import AdaptiveMap
from ulam.vegas.batches import (
    BatchIntegrand,
    LBatchIntegrand,
    RBatchIntegrand,
    batchintegrand,
    lbatchintegrand,
    rbatchintegrand,
)
from ulam.vegas.integrator import Integrator
from ulam.vegas.results import RAvg, RAvgArray, RAvgDict

__all__ = [
    "AdaptiveMap",
    "BatchIntegrand",
    "Integrator",
    "LBatchIntegrand",
    "RAvg",
    "RAvgArray",
    "RAvgDict",
    "RBatchIntegrand",
    "batchintegrand",
    "lbatchintegrand",
    "rbatchintegrand",
]
