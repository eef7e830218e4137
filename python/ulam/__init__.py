"""Monte Carlo with error bars you can trust, on SIMD and every core."""

from ulam._core import VERSION as __version__
from ulam.errors import InputError, Interrupted, NumericalError, ReliabilityWarning
from ulam.integration.api import integrate
from ulam.integration.callbacks import batch
from ulam.integration.result import Integral

__all__ = [
    "InputError",
    "Integral",
    "Interrupted",
    "NumericalError",
    "ReliabilityWarning",
    "__version__",
    "batch",
    "integrate",
]
