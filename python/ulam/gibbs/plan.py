"""A sweep as plain data, which the core compiles. `rust/core/src/mcmc/gibbs/step.rs` says what each step does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ulam import _core
from ulam.language.symbolic import Expr, lift, new_input
from ulam.modeling.arrays import Shape


@dataclass
class Tally:
    program: int


@dataclass
class Draw:
    program: int
    family: str


@dataclass
class Quadratic:
    program: int
    direction: int


@dataclass
class Sites:
    program: int
    limits: int
    elements: list[int]
    count: int | None
    """The values to enumerate, or None for slices."""
    is_whole: bool


@dataclass
class KernelStep:
    density: int
    method: _core.Method
    slopes: list[int]
    values: list[int]


@dataclass
class Proposal:
    propose: Callable[..., Any]


@dataclass
class Step:
    name: str
    places: list[int]
    kind: Tally | Draw | Quadratic | Sites | KernelStep | Proposal


@dataclass
class Update:
    """The steps that make one block's turn."""

    names: list[str]
    description: str
    steps: list[Step]


@dataclass
class DensityNodes:
    terms: list[int]
    recorded: list[int]
    varying: list[int]


@dataclass
class Outline:
    graph: _core.Graph
    length: int
    """Of the state: the parameters, and then what the steps keep for themselves."""
    densities: list[_core.Density | DensityNodes]
    programs: list[list[int]] = field(default_factory=list)
    blocks: list[list[Step]] = field(default_factory=list)
    is_random: bool = False
    sweeps: int | None = None
    watched: list[int] = field(default_factory=list)
    locations: list[int] = field(default_factory=list)
    _numbers: dict[tuple[int, ...], int] = field(default_factory=dict)

    def program(self, outputs: Sequence[Any]) -> int:
        nodes = tuple(lift(self.graph, output).node for output in outputs)
        if nodes not in self._numbers:
            self._numbers[nodes] = len(self.programs)
            self.programs.append(list(nodes))
        return self._numbers[nodes]

    def extend_state(self, shape: Shape) -> tuple[Expr, list[int]]:
        """A new array in the state, and its places."""
        array, first = new_input(self.graph, shape), self.length
        self.length += array.size
        return array, list(range(first, self.length))

    def draw(self, name: str, places: Any, family: str, *arguments: Any) -> Step:
        return Step(name, [int(place) for place in places], Draw(self.program(arguments), family))
