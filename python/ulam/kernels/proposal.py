"""Carries a user's proposal from the parameters' own scale to the core's unconstrained coordinates."""

import math
import numbers
import reprlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from ulam import Model

Propose: TypeAlias = Callable[
    [dict[str, Any], "np.random.Generator"], Mapping[str, Any] | tuple[Mapping[str, Any], float]
]


class Reseeded:
    """A generator that starts afresh from the chain's own stream, so that it holds no state of its own to be saved."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(0)
        self._state: Any = self._bits.state
        self._generator = np.random.Generator(self._bits)

    def __call__(self, seed: int) -> "np.random.Generator":
        self._state["state"]["state"] = seed
        self._bits.state = self._state
        return self._generator


class UnconstrainedProposal:
    def __init__(self, propose: Propose, model: "Model") -> None:
        self._propose, self._model = propose, model
        self._shapes = {name: model.layout[name] for name in model.parameters}
        self._generator = Reseeded()

    def __call__(self, position: NDArray[np.float64], seed: int) -> tuple[NDArray[np.float64], float]:
        known = self._model.constrain(position)
        values = {name: known[name] for name in self._shapes}
        changes, log_ratio = checked_proposal(self._propose(values, self._generator(seed)), self._shapes)
        try:
            proposed = self._model.unconstrain({**values, **changes})
        except InputError:
            return position, -math.inf  # Outside the support.
        return proposed, log_ratio + self._model.log_jacobian(position) - self._model.log_jacobian(proposed)


def checked_proposal(outcome: object, shapes: Mapping[str, tuple[int, ...]]) -> tuple[Mapping[str, Any], float]:
    changes, log_ratio = outcome if isinstance(outcome, tuple) and len(outcome) == 2 else (outcome, 0.0)
    if not isinstance(changes, Mapping) or not isinstance(log_ratio, numbers.Real) or log_ratio != log_ratio:
        raise InputError(
            "A proposal must return a dict of new values, or such a dict and a number, "
            f"log q(old | new) - log q(new | old). This one returned {reprlib.repr(outcome)}."
        )
    for name, value in changes.items():
        if name not in shapes:
            suggestion = did_you_mean(str(name), shapes)
            raise InputError(f"The proposal returned {name!r}, which is not a parameter that it may move.{suggestion}")
        if np.shape(value) != shapes[name]:
            raise InputError(f"The proposal gave {name} the shape {np.shape(value)}, not {shapes[name]}.")
    return changes, float(log_ratio)
