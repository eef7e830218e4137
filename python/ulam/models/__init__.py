"""Ready-made models, each with a sampler and a plot of its own. Run them with `ulam.sample`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ulam.models.change_points_model import change_points
    from ulam.models.level_shifts_model import level_shifts
    from ulam.models.mixture_model import mixture
    from ulam.models.radial_velocity_model import radial_velocity

# Each is loaded when it is first used.
_HOME: dict[str, str] = {
    "change_points": "change_points_model",
    "level_shifts": "level_shifts_model",
    "mixture": "mixture_model",
    "radial_velocity": "radial_velocity_model",
}

__all__ = ["change_points", "level_shifts", "mixture", "radial_velocity"]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"There is no ready-made model {name!r}. There are {', '.join(sorted(_HOME))}.")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
