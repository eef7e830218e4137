"""Ready-made models, each with a sampler and a plot of its own. Run them with `ulam.sample`."""

import importlib
from typing import Any

# Each is loaded when it is first used.
_HOME: dict[str, str] = {}

__all__: list[str] = []


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"There is no ready-made model {name!r}. There are {', '.join(sorted(_HOME))}.")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
