"""What models share whose number of parameters varies."""

import copy
from abc import abstractmethod
from typing import Any, Self

from ulam import _core
from ulam.errors import InputError
from ulam.jumps.columns import JumpColumns
from ulam.jumps.posterior import JumpPosterior
from ulam.kernels import Jump, Tempering
from ulam.options import one_of
from ulam.sampling.native import NativeModel, Plots, Start
from ulam.sampling.source import Reports
from ulam.sampling.verdict import LEAST_ESS, Findings, Mixing

# Enough to give probabilities to about 0.005, if the draws fit in this many numbers.
DRAWS, NUMBERS_PER_CHAIN, LEAST_DRAWS = 4000, 800_000, 1000
# More probability than this at the greatest k shows that the limit binds.
MOST_AT_LIMIT = 0.01


class JumpModel(NativeModel):
    method = "reversible jump"
    posterior_type = JumpPosterior
    columns: JumpColumns
    kernel = Jump()
    is_tempered = False
    takes_moves = False
    limit_name = "k_max"
    is_limit_chosen = True
    """Whether the greatest k is part of the user's prior, or is only meant to be out of reach."""

    @abstractmethod
    def jump_chain(self, index: int, settings: _core.JumpSettings, seed: int) -> _core.Chain: ...

    @property
    def default_draws(self) -> int:
        if len(self.columns.counts) == 1:
            return LEAST_DRAWS
        return max(LEAST_DRAWS, min(DRAWS, NUMBERS_PER_CHAIN // self.columns.width // 500 * 500))

    def chain(self, index: int, *, warmup: int | None, init: Start, seed: int) -> _core.Chain:
        return self.jump_chain(index, _core.JumpSettings(warmup, self.is_tempered, self.kernel.sweeps), seed)

    def with_method(self, method: object) -> Self:
        model = copy.copy(self)
        if isinstance(method, Tempering):
            model.is_tempered, method = True, method.kernel
        if isinstance(method, Jump):
            model.kernel = method
        elif one_of("method", method, ("auto", JumpModel.method, "tempering")) == "tempering":
            model.is_tempered = True
        if model.kernel.moves and not self.takes_moves:
            raise InputError("A ready-made model makes its own moves. To add yours, write it as ulam.Components.")
        model.method = JumpModel.method + " with tempering" * model.is_tempered
        return model

    def given(self, k: int) -> Any:
        """The `ulam.Model` at one k, if there is one."""
        return None

    def findings(self, reports: Reports, mixing: Mixing) -> Findings:
        found, counts = Findings(), self.columns.counts
        if len(counts) == 1:
            return found
        if mixing.apart[0] or (mixing.judged[0] and mixing.ess[0] < LEAST_ESS):
            jumps = ", ".join(f"{report['jumps'][0]:,.0f}" for report in reports[:8])
            advice = "Ask for a longer run with thin=." if self.is_tempered else 'Try method="tempering", or thin=.'
            found.faults.append(
                f"The chains do not mix across k, so p(k) cannot be trusted. They changed k {jumps} times. {advice}"
            )
        if self.columns.padded:
            last = self.columns.spans[next(iter(self.columns.padded))].stop - 1
            if (share := mixing.statistics["present"][last]) > (0.5 if self.is_limit_chosen else MOST_AT_LIMIT):
                (found.notes if self.is_limit_chosen else found.faults).append(
                    f"{share:.0%} of the draws have k = {counts[-1]}, the most that is allowed, so the data may call "
                    f"for more. Raise {self.limit_name}=, and check that the model suits the data."
                )
        return found

    def plots(self) -> Plots:
        from ulam.jumps.plots import probabilities

        return {"k": probabilities}
