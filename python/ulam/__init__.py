"""Monte Carlo with error bars you can trust, on SIMD and every core."""

import importlib
from typing import TYPE_CHECKING

from ulam._core import VERSION as __version__
from ulam.errors import InputError, Interrupted, NumericalError, ReliabilityWarning, TableWarning

if TYPE_CHECKING:
    from ulam import kernels, lessons, models, notation, vegas
    from ulam.integration.api import integrate
    from ulam.integration.callbacks import batch
    from ulam.integration.expectation import expectation
    from ulam.integration.result import Integral
    from ulam.integration.scan import Scan, scan
    from ulam.jumps.choice import Choice
    from ulam.jumps.components import Components
    from ulam.modeling.model import Model
    from ulam.modeling.supports import correlation, covariance, interval, ordered, positive, real, simplex
    from ulam.sampling import Posterior, sample
    from ulam.tables import TableReading, inspect_table, read_table

# Each name is imported when it is first used, so that a script pays only for the verbs that it calls.
_SUBPACKAGES = ["kernels", "lessons", "notation", "models", "vegas"]
_NAMES_BY_MODULE = {
    "integration.api": ["integrate"],
    "integration.callbacks": ["batch"],
    "integration.expectation": ["expectation"],
    "integration.result": ["Integral"],
    "integration.scan": ["Scan", "scan"],
    "jumps.choice": ["Choice"],
    "jumps.components": ["Components"],
    "modeling.model": ["Model"],
    "modeling.supports": ["correlation", "covariance", "interval", "ordered", "positive", "real", "simplex"],
    "sampling": ["Posterior", "sample"],
    "tables": ["TableReading", "inspect_table", "read_table"],
}

__all__ = [
    "Choice",
    "Components",
    "InputError",
    "Integral",
    "Interrupted",
    "Model",
    "NumericalError",
    "Posterior",
    "ReliabilityWarning",
    "Scan",
    "TableReading",
    "TableWarning",
    "__version__",
    "batch",
    "correlation",
    "covariance",
    "expectation",
    "inspect_table",
    "integrate",
    "interval",
    "kernels",
    "lessons",
    "models",
    "notation",
    "ordered",
    "positive",
    "read_table",
    "real",
    "sample",
    "scan",
    "simplex",
    "vegas",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"ulam.{name}")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"ulam.{module}"), name))
        raise AttributeError(f"module 'ulam' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
