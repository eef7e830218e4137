"""One run of chains, from warm-up to a Posterior, and the rules for how long it lasts."""

import math

import numpy as np

from ulam import _core
from ulam.errors import InputError
from ulam.progress import Report
from ulam.sampling.memory import TRACED
from ulam.sampling.posterior import Posterior
from ulam.sampling.source import Source, count_divergences, total
from ulam.sampling.verdict import LEAST_ESS, Findings, Mixing

DEFAULT_DRAWS = 1000
# Left to itself, a run goes on for up to 2 ** this times as long, to reach twice the least effective size.
MOST_DOUBLINGS = 4


class Sampling:
    def __init__(self, source: Source, *, seed: int, thin: int, threads: int, report: Report | None) -> None:
        chains = source.chains()
        self._source, self._seed, self._thin, self._threads, self._report = source, seed, thin, threads, report
        self._run = _core.Run(chains, seed, thin)
        self._values = np.empty((len(chains), 0, source.columns.width))
        self._trace = np.empty((len(chains), 0, TRACED))
        self._mixing: Mixing | None = None
        self._faults: list[str] = []

    def warm_up(self, expected_warmup: int, expected_draws: int) -> None:
        def advance() -> None:
            self._advance(expected_warmup + expected_draws * self._thin)

        advance()
        self._source.review_warm_up(self._run, advance)

    def draw(self, draws: int) -> None:
        """Brings each chain to this many draws."""
        chains, made, width = self._values.shape
        try:
            values, trace = np.empty((chains, draws, width)), np.empty((chains, draws, TRACED))
        except MemoryError:
            raise InputError(f"{draws:,} draws of each chain do not fit in memory. Keep fewer, with thin=.") from None
        values[:, :made], trace[:, :made] = self._values, self._trace
        self._values, self._trace = values, trace
        self._advance((draws - made) * self._thin)

    def draw_enough(self, draws: int) -> None:
        """Makes the default number of draws, thinned from a longer run if the chains mix slowly."""
        self.draw(draws)
        for doublings_left in range(MOST_DOUBLINGS, 0, -1):
            mixing = self._judge()
            is_hopeless = mixing.least_ess * 2**doublings_left < 0.75 * LEAST_ESS
            if (
                mixing.reaches(2 * LEAST_ESS)
                or is_hopeless
                or count_divergences(self._source, self._run.reports(), mixing)
            ):
                return
            for values, trace in zip(self._values, self._trace, strict=True):
                trace[1::2, 2] = np.maximum(trace[::2, 2], trace[1::2, 2])
                values[: draws // 2], trace[: draws // 2] = values[1::2], trace[1::2]
            self._run.thin_out()
            self._thin *= 2
            self._advance(draws // 2 * self._thin)

    def draw_until(self, ess: int, most_draws: int) -> None:
        """Draws until every quantity has this effective size and the chains agree."""
        goal, chains = max(ess, LEAST_ESS), len(self._values)
        draws = min(max(250, math.ceil(goal / chains)), most_draws)
        while True:
            self.draw(draws)
            if (mixing := self._judge()).reaches(goal):
                return
            needed = draws * goal / max(mixing.least_ess, 1e-3)
            if draws == most_draws or (
                draws >= 4 * DEFAULT_DRAWS and (mixing.least_ess < 10 or needed > 10 * most_draws)
            ):
                self._faults.append(
                    f"ess={ess:,} was not reached, and is not in reach of the cap of {most_draws:,} draws in each "
                    f"chain: after {draws:,}, the least effective sample size is {mixing.least_ess:,.0f}. "
                    "Give draws= as well to set the cap, or thin= to take more steps to a draw."
                )
                return
            draws = min(math.ceil(np.clip(1.1 * needed, 1.25 * draws, 4 * draws)), most_draws)

    def posterior(self, *, was_interrupted: bool = False) -> Posterior:
        reports, source = self._run.reports(), self._source
        if was_interrupted:
            draws = int(min(report["draws"][0] for report in reports))
            self._values, self._trace = self._values[:, :draws].copy(), self._trace[:, :draws].copy()
            self._mixing = None
        mixing = self._judge()
        # The divergences that were mended are marked only if they count.
        divergences = count_divergences(source, reports, mixing)
        counts_mended = divergences > total(reports, "divergences")
        self._trace[..., 2] = self._trace[..., 2] >= (1 if counts_mended else 2)
        general = mixing.findings(self._values.shape[1], is_tempered=source.method.endswith("tempering"))
        particular = source.findings(reports, mixing) if self._values.shape[1] >= 4 else Findings()
        faults = [*particular.faults, *general.faults, *self._faults]
        stopped = [f"The run was stopped after {self._values.shape[1]:,} draws of each chain."] * was_interrupted
        posterior_type: type[Posterior] = getattr(source.model, "posterior_type", Posterior)
        return posterior_type(
            seed=self._seed,
            method=source.method,
            reliable=not faults,
            warnings=[*stopped, *faults, *particular.notes, *general.notes],
            why_not_compiled=source.why_not_compiled,
            model=source.model,
            thin=self._thin,
            divergences=divergences,
            _columns=source.columns,
            _values=self._values,
            _trace=self._trace,
            _statistics=mixing.statistics,
            _reports=reports,
        )

    def _advance(self, expected_iterations: int) -> None:
        self._mixing = None
        report, relay = self._report, None
        if report is not None:
            before = total(self._run.reports(), "iterations")

            def relay(done: int, _: int) -> None:
                report(before + done, before + max(done, len(self._values) * expected_iterations))

        self._run.advance(self._values, self._trace, self._threads, relay)

    def _judge(self) -> Mixing:
        if self._mixing is None:
            statistics = _core.summarise_draws(self._values, self._threads)
            self._mixing = Mixing(statistics, self._source.columns, self._source.fixed_columns(statistics))
        return self._mixing
