"""Monte Carlo with error bars you can trust, on SIMD and every core."""

from ulam._core import VERSION as __version__
from ulam.errors import InputError, Interrupted, NumericalError, ReliabilityWarning

__all__ = [
    "InputError",
    "Interrupted",
    "NumericalError",
    "ReliabilityWarning",
    "__version__",
]
