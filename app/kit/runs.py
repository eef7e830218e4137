"""Carries out jobs on threads of their own, so that nothing on the page can lose or repeat them."""

import dataclasses
import logging
import math
import secrets
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import streamlit as st

import ulam
from kit.jobs import Call, Job, evaluate, script

MOST_MINUTES = 60
MOST_NUMBERS = 50_000_000
MOST_RUNS_KEPT = 20
MOST_NUMBERS_KEPT = 4 * MOST_NUMBERS
_VERBS = ("ulam.integrate", "ulam.sample")


class Run:
    def __init__(self, page: str, number: int, job: Job) -> None:
        self.page, self.number, self.job = page, number, job
        self.seed = secrets.randbelow(10**9) if job.seed is None else job.seed
        self.names: dict[str, Any] = {"seed": self.seed, **job.known}
        self.failure: str | None = None
        self.was_stopped = False
        self.progress = self.seconds = 0.0
        self.numbers = 0
        self.stop = threading.Event()
        self.finished = threading.Event()
        self._kept: dict[object, Any] = {}
        self._start = time.monotonic()
        threading.Thread(target=self._work, name=f"run {number}", daemon=True).start()

    @property
    def result(self) -> Any:
        return self.names["result"]

    @property
    def results(self) -> list[Any]:
        """The main result, and those that are compared with it."""
        return [value for name, value in self.names.items() if name.startswith("result")]

    def kept(self, key: object, make: Callable[[], Any]) -> Any:
        """Makes a chart or a table once."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def script(self) -> str:
        if not self.was_stopped:
            return script(self.job, self.seed)
        main = self.job.steps["result"]
        if isinstance(self.result, ulam.Posterior) and (draws := draws_made(self.result)):
            # A longer run begins with the draws of a shorter one.
            options = {name: value for name, value in main.options.items() if name != "ess"}
            shorter = dataclasses.replace(main, options=options | {"draws": draws, "thin": self.result.thin})
            return script(dataclasses.replace(self.job, steps=self.job.steps | {"result": shorter}), self.seed)
        return script(self.job, self.seed, "\n\nThat run was stopped early, and this one goes on to the end.\n")

    def _work(self) -> None:
        try:
            for name, step in self.job.steps.items():
                if name not in self.names and not self.was_stopped:
                    self.names[name] = self._take(step)
        except (ulam.InputError, ulam.NumericalError) as error:
            self.failure = str(error)
        except KeyboardInterrupt:
            self.failure = "The run was stopped before it had anything to show."
        except BaseException:
            logging.getLogger("ulam.app").exception("A run failed")
            self.failure = "Something went wrong inside ulam. The terminal that started the app has the details."
        self.seconds = time.monotonic() - self._start
        self.finished.set()

    def _take(self, step: Any) -> Any:
        if not (isinstance(step, Call) and step.function in _VERBS):
            return evaluate(step, self.names)
        if step.function == "ulam.sample":
            self._check_size(step.options)
        try:
            return evaluate(step, self.names, progress=self._report)
        except ulam.Interrupted as stop:
            self.was_stopped = True
            return stop.result

    def _report(self, done: int, expected: int) -> None:
        self.progress, self.seconds = min(done / max(expected, 1), 1.0), time.monotonic() - self._start
        if self.stop.is_set() or self.seconds > 60 * MOST_MINUTES:
            raise KeyboardInterrupt

    def _check_size(self, options: dict[str, Any]) -> None:
        model = self.names["model"]
        width = sum(map(math.prod, model.layout.values())) if isinstance(model, ulam.Model) else None
        self.numbers = options.get("chains", 4) * options.get("draws", 1000) * (width or self.job.numbers_per_draw)
        if self.numbers > MOST_NUMBERS:
            raise ulam.InputError(
                f"The draws would hold {self.numbers:,} numbers, and the app's limit is {MOST_NUMBERS:,}. Ask for "
                "fewer draws, or begin the names of long derived quantities with _ so that they are not kept."
            )


def draws_made(posterior: ulam.Posterior) -> int:
    """In each chain."""
    return int(next(iter(posterior.draws.values())).shape[1])


class Visit:
    """The runs of one browser tab. They stop when Streamlit forgets the visit."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._started: dict[str, int] = {}
        weakref.finalize(self, _stop_all, self._runs)

    def runs(self, page: str) -> list[Run]:
        return [run for run in self._runs if run.page == page]

    def start(self, page: str, job: Job, *, replace: bool = False) -> None:
        if not all(run.finished.is_set() for run in self.runs(page)):
            return
        self._runs[:] = [run for run in self._runs if run.page != page or not (replace or run.failure)]
        for run in [run for run in self._runs if run.finished.is_set()]:
            if len(self._runs) >= MOST_RUNS_KEPT or sum(kept.numbers for kept in self._runs) > MOST_NUMBERS_KEPT:
                self._runs.remove(run)
        self._started[page] = self._started.get(page, 0) + 1
        self._runs.append(Run(page, self._started[page], job))


def _stop_all(runs: list[Run]) -> None:
    for run in runs:
        run.stop.set()


def this_visit() -> Visit:
    if "visit" not in st.session_state:
        st.session_state["visit"] = Visit()
    visit: Visit = st.session_state["visit"]
    return visit
