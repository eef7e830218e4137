"""Ready-made models, each with a sampler and a plot of its own. Run them with `ulam.sample`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ulam.models.change_points_model import change_points
    from ulam.models.ising_model import ising
    from ulam.models.level_shifts_model import level_shifts
    from ulam.models.missing_normal_model import missing_normal
    from ulam.models.mixture_model import mixture
    from ulam.models.multivariate_normal_model import multivariate_normal
    from ulam.models.radial_velocity_model import radial_velocity
    from ulam.models.truncated_normal_model import truncated_normal

# Each is loaded when it is first used.
_HOME = {
    "change_points": "change_points_model",
    "ising": "ising_model",
    "level_shifts": "level_shifts_model",
    "missing_normal": "missing_normal_model",
    "mixture": "mixture_model",
    "multivariate_normal": "multivariate_normal_model",
    "radial_velocity": "radial_velocity_model",
    "truncated_normal": "truncated_normal_model",
}

__all__ = [
    "change_points",
    "ising",
    "level_shifts",
    "missing_normal",
    "mixture",
    "multivariate_normal",
    "radial_velocity",
    "truncated_normal",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"There is no ready-made model {name!r}. There are {', '.join(sorted(_HOME))}.")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
