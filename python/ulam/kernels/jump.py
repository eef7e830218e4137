"""The settings of reversible jump, and users' own moves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ulam import _core
from ulam.errors import InputError
from ulam.kernels.base import Kernel
from ulam.kernels.proposal import Propose
from ulam.options import whole_number

if TYPE_CHECKING:
    from ulam import Model


@dataclass(frozen=True)
class Jump(Kernel):
    """Reversible jump (Green 1995), for a list of models, `ulam.Components`, or a ready-made model in which k varies.

    Each of `moves` is tried once in a sweep, beside the built-in moves. `move(values, rng)` gets `k` and the
    parameters by name, on their own scale, and a NumPy generator. It returns None to do nothing, or `(changes,
    log_ratio)`, where the ratio is the chance of proposing the way back over that of the way there, times the Jacobian.
    """

    moves: Sequence[Propose] = ()
    sweeps: int | None = field(default=None, kw_only=True)
    """The sweeps that make one draw. By default warm-up chooses enough for draws to be only mildly correlated."""

    built_in: bool = field(default=True, kw_only=True)
    """False leaves only your own moves to change k, which is how to test them."""

    def __post_init__(self) -> None:
        moves = [self.moves] if callable(self.moves) else self.moves
        if not isinstance(moves, Sequence) or not all(map(callable, moves)):
            raise InputError(f"moves must be a list of functions of (values, rng), not {self.moves!r}.")
        object.__setattr__(self, "moves", tuple(moves))
        if not self.built_in and not moves:
            raise InputError("With built_in=False, give moves of your own, or k could never change.")
        if self.sweeps is not None:
            object.__setattr__(self, "sweeps", whole_number("sweeps", self.sweeps, 1, 10**6))

    def name_for(self, model: "Model") -> str:
        return "reversible jump"

    def build(self, model: "Model") -> _core.Method:
        raise InputError("One model leaves nothing to jump between. Give sample a list of models, or ulam.Components.")
