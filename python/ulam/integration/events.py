"""Events: independent points that follow the integrand."""

import numpy as np
import polars as pl

from ulam.errors import InputError
from ulam.integration.problem import Problem
from ulam.integration.report import Array
from ulam.options import choose_seed, choose_threads, whole_number
from ulam.progress import Progress, reporting

# Of coordinates and weights together, which is 4 GB.
MAX_NUMBERS = 500_000_000


def draw_events(
    problem: Problem,
    edges: list[Array],
    count: float,
    weighted: bool,
    evals: float | None,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> pl.DataFrame:
    labels, dimension = problem.layout.labels(), len(edges)
    count = whole_number("The number of events", count, 1, MAX_NUMBERS // (dimension + len(labels)))
    if not weighted and len(labels) > 1:
        raise InputError("Unweighted events need an integrand with one real output. Pass weighted=True.")
    cap = None if weighted else problem.budget(evals, has_tolerance=True)
    with reporting(progress, "points") as report:
        arguments = (edges, count, cap, choose_seed(seed), choose_threads(threads), report)
        rows, size = problem.attempt(lambda: problem.core.events(*arguments))
    weights = rows[:, dimension:] / count if weighted else np.sign(rows[:, dimension:]) * (size / count)
    names = (
        ["weight"]
        if len(labels) == 1
        else [
            f"weight{label.removeprefix('integral')}" if not problem.layout.is_dict else f"weight {label}"
            for label in labels
        ]
    )
    if clash := set(names) & set(problem.region.labels):
        raise InputError(f"The table of events has its own column {clash.pop()!r}. Give the variable another name.")
    return pl.DataFrame(dict(zip([*problem.region.labels, *names], [*rows[:, :dimension].T, *weights.T], strict=True)))
