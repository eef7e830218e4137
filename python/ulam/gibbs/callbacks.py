"""Blocks that call Python: exact conditionals, and the user's own proposals."""

import math
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.gibbs.conditionals import Conditional
from ulam.gibbs.target import Target
from ulam.kernels.proposal import Reseeded, checked_proposal
from ulam.language.symbolic import real_array
from ulam.modeling.arrays import Floats, Integers

# The Hastings term that marks an exact draw.
_CERTAIN = math.inf


class Callback:
    """`chosen` holds, for each key of the block, its parameter and the flat indices that it picks."""

    def __init__(self, target: Target, chosen: dict[str, tuple[str, Integers]], function: Callable[..., Any]) -> None:
        self._target, self._chosen, self._function, self._generator = target, chosen, function, Reseeded()

    def _changes(self, values: dict[str, Any], new: Mapping[str, Any]) -> dict[str, Floats]:
        changes: dict[str, Floats] = {}
        for key, given in new.items():
            (name, elements), array = self._chosen[key], real_array(given)
            if array.shape != elements.shape:
                raise InputError(f"The conditional of {key} returned the shape {array.shape}, not {elements.shape}.")
            changes.setdefault(name, np.array(values[name], float)).flat[elements.ravel()] = array.ravel()
        return changes


class ExactDraw(Callback):
    def __call__(self, state: Floats, seed: int) -> tuple[Floats, float]:
        values, keys = self._target.values(state), self._chosen.keys()
        if isinstance(self._function, Conditional):
            drawn = self._function(state, self._generator(seed))
        else:
            # The function may change the arrays that it is given.
            drawn = self._function({name: value.copy() for name, value in values.items()}, self._generator(seed))
        new = drawn if isinstance(drawn, Mapping) or len(keys) > 1 else dict.fromkeys(keys, drawn)
        if drawn is None or not isinstance(new, Mapping) or new.keys() != keys:
            wanted = "its new value" if len(keys) == 1 else "a dict with the new value of each"
            raise InputError(f"The conditional of {', '.join(keys)} must return {wanted}, not {reprlib.repr(drawn)}.")
        changes = self._changes(values, new)
        try:
            return self._target.changed(state, changes), _CERTAIN
        except InputError as error:
            raise InputError(f"The conditional of {', '.join(keys)} gave an impossible value: {error}.") from None


class Proposed(Callback):
    def __call__(self, state: Floats, seed: int) -> tuple[Floats, float]:
        target, values = self._target, self._target.values(state)
        outcome = self._function({name: value.copy() for name, value in values.items()}, self._generator(seed))
        new, log_ratio = checked_proposal(outcome, {key: elements.shape for key, (_, elements) in self._chosen.items()})
        changes = self._changes(values, new)
        try:
            proposed = target.changed(state, changes)
        except InputError:
            return state, -math.inf
        if not target.is_text:
            log_ratio += target.model.log_jacobian(state) - target.model.log_jacobian(proposed)
        return proposed, min(log_ratio, 1e300)
