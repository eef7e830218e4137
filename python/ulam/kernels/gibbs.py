"""The settings of a Gibbs sampler: which parameters make a block, and how each block is updated."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ulam import _core
from ulam.errors import InputError
from ulam.kernels.base import Kernel
from ulam.options import one_of, whole_number

if TYPE_CHECKING:
    from ulam import Model

Names: TypeAlias = str | tuple[str, ...]
How: TypeAlias = str | Kernel | Callable[..., Any]


@dataclass(frozen=True)
class Gibbs(Kernel):
    """Updates blocks of parameters in turn, each given the rest (Geman and Geman 1984).

    `blocks` is a dict, or a list of pairs, from a name, elements such as "x[::2]", or a tuple of those, to one of:

    - its conditional as text: a distribution, or assignments that end in `name ~ distribution`;
    - its conditional as a function of `(values, rng)`, which returns the new value, or a dict of them;
    - any other kernel, or the name of one.

    Parameters in no block get an exact draw if one can be found, and otherwise the update that `rest` names.
    """

    blocks: Mapping[Any, How] | Sequence[tuple[Names, How]] = ()
    _: KW_ONLY
    scan: Literal["fixed", "random"] = "fixed"
    rest: Literal["slice", "nuts"] = "slice"
    sweeps: int | None = None
    """The sweeps that make one draw. By default warm-up chooses enough for draws to be only mildly correlated."""
    data: Any = field(default=None, repr=False)
    """Columns that conditionals in text need, beyond those that the model uses."""
    check: bool = True
    """Whether to compare conditionals in text with the model's density."""

    def __post_init__(self) -> None:
        one_of("scan", self.scan, ("fixed", "random"))
        one_of("rest", self.rest, ("slice", "nuts"))
        if self.sweeps is not None:
            object.__setattr__(self, "sweeps", whole_number("sweeps", self.sweeps, 1, 10**9))
        for names, how in self.pairs:
            if not names or not all(isinstance(name, str) for name in names):
                raise InputError(f"A block is named by a string or a tuple of them, not by {reprlib.repr(names)}.")
            if isinstance(how, type) or not (isinstance(how, str | Kernel) or callable(how)):
                raise InputError(
                    f"The update of {', '.join(names)} must be a distribution as text, a function of (values, rng), "
                    f"or a kernel such as NUTS(), not {reprlib.repr(how)}."
                )

    @property
    def pairs(self) -> list[tuple[tuple[str, ...], How]]:
        pairs = list(self.blocks.items()) if isinstance(self.blocks, Mapping) else self.blocks
        if not isinstance(pairs, list | tuple) or not all(isinstance(x, list | tuple) and len(x) == 2 for x in pairs):
            raise InputError(f"blocks must be a dict from names to updates, not {reprlib.repr(self.blocks)}.")
        return [(tuple(names) if isinstance(names, list | tuple) else (names,), how) for names, how in pairs]

    def updates(self, model: "Model") -> list[tuple[str, str]]:
        """The blocks of a sweep of this model in order, and how each is updated."""
        from ulam.gibbs.sweep import Sweep

        return [(", ".join(update.names), update.description) for update in Sweep(model, self).updates]

    def name_for(self, model: "Model") -> str:
        return "gibbs"

    def build(self, model: "Model") -> _core.Method:
        raise InputError("Gibbs goes around other kernels, not inside one.")
