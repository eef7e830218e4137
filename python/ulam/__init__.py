"""Monte Carlo with error bars you can trust, on SIMD and every core."""

from ulam import kernels
from ulam._core import VERSION as __version__
from ulam.errors import InputError, Interrupted, NumericalError, ReliabilityWarning
from ulam.integration.api import integrate
from ulam.integration.callbacks import batch
from ulam.integration.expectation import expectation
from ulam.integration.result import Integral
from ulam.integration.scan import Scan, scan
from ulam.modeling.model import Model
from ulam.modeling.supports import correlation, covariance, interval, ordered, positive, real, simplex
from ulam.sampling import Posterior, sample

__all__ = [
    "InputError",
    "Integral",
    "Interrupted",
    "Model",
    "NumericalError",
    "Posterior",
    "ReliabilityWarning",
    "Scan",
    "__version__",
    "batch",
    "correlation",
    "covariance",
    "expectation",
    "integrate",
    "interval",
    "kernels",
    "ordered",
    "positive",
    "real",
    "sample",
    "scan",
    "simplex",
]
