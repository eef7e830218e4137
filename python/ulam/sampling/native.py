"""Problems that bring a sampler of their own, in place of a log density."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam import _core
from ulam.errors import InputError, did_you_mean
from ulam.options import one_of
from ulam.sampling.columns import Columns
from ulam.sampling.posterior import Posterior
from ulam.sampling.source import Reports, Source
from ulam.sampling.verdict import Findings, Mixing, Statistics

if TYPE_CHECKING:
    import altair

Plots: TypeAlias = Mapping[str, Callable[[Any], "altair.TopLevelMixin"]]
Start: TypeAlias = Mapping[str, Any] | None


class NativeModel(ABC):
    """What `ulam.sample` needs to run a model's own chains."""

    method: str
    """What the result calls the sampler."""
    columns: Columns
    methods: Collection[str] = ()
    """Further names that `method=` may give, for `with_method`."""
    init_names: Collection[str] = ()
    why_not_compiled: str | None = None
    observed: Mapping[str, Any] = {}
    posterior_type: type[Posterior] = Posterior

    @abstractmethod
    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain: ...

    def with_method(self, method: object) -> "NativeModel":
        """The model that runs by this method. Override it where `methods` offers a choice."""
        one_of("method", method, dict.fromkeys(("auto", self.method, *self.methods)))
        return self

    def source(self, method: object, *, chains: int, warmup: int | None, init: Any, seed: int) -> Source:
        return NativeSource(self.with_method(method), self._starts(init, chains), warmup, seed)

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        """What is wrong that the draws alone do not show."""
        return Findings()

    def plots(self) -> Plots:
        """Charts of a posterior, by kind. The first is what `.plot()` shows."""
        return {}

    def predict(self, draws: Mapping[str, Any], *, data: Any = None, seed: int) -> Mapping[str, NDArray[Any]]:
        raise InputError("This model makes no predictions. Work them out from .draws.")

    def _starts(self, init: Any, chains: int) -> list[Start]:
        if init is None:
            return [None] * chains
        if not self.init_names:
            raise InputError("This model chooses its own starting values, so leave init= out.")
        starts = list(init) if isinstance(init, Sequence) else [init] * chains
        if len(starts) != chains or not all(isinstance(start, Mapping) for start in starts):
            raise InputError(f"init must be a dict, or a list of {chains} of them, not {reprlib.repr(init)}.")
        for name in (name for start in starts for name in start if name not in self.init_names):
            known = ", ".join(self.init_names)
            raise InputError(f"init may give {known}, but not {name!r}.{did_you_mean(str(name), self.init_names)}")
        return starts


class NativeSource:
    def __init__(self, model: NativeModel, starts: list[Start], warmup: int | None, seed: int) -> None:
        self.model, self.method, self.columns = model, model.method, model.columns
        self.why_not_compiled = model.why_not_compiled
        self._starts, self._warmup, self._seed = starts, warmup, seed

    def chains(self) -> list[_core.Chain]:
        return [
            self.model.chain(index, warmup=self._warmup, init=start, seed=self._seed)
            for index, start in enumerate(self._starts)
        ]

    def review_warm_up(self, run: _core.Run, warm_up: Callable[[], None]) -> None:
        pass

    def fixed_columns(self, statistics: Statistics) -> NDArray[np.bool_] | None:
        return None

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        return self.model.findings(reports, mixing)
