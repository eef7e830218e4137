"""Runs a posed integral, and wraps what the core reports."""

import math

import numpy as np

from ulam import _core
from ulam.errors import Interrupted
from ulam.integration.problem import Problem
from ulam.integration.report import Array, Grid, Report, Row, Settings
from ulam.integration.result import Integral
from ulam.integration.verdict import judge
from ulam.progress import Progress, reporting


def run_integral(
    problem: Problem,
    settings: Settings,
    edges: list[Array] | None,
    threads: int,
    progress: Progress,
    grid: Grid | None = None,
) -> tuple[Integral, _core.Integration]:
    """`edges` and `grid` are an earlier run's map and hypercubes."""

    def run() -> tuple[Integral, _core.Integration]:
        budget = settings.budget if settings.iteration_evals else max(settings.budget - problem.wasted_evals, 4)
        integration = _core.Integration(problem.core, settings._replace(budget=budget), edges)
        if grid is not None:
            integration.reuse_grid(*grid)
        try:
            with reporting(progress, "points") as report:
                integration.finish(threads, report)
        except KeyboardInterrupt:
            raise Interrupted(_result(integration, problem, settings, stopped=True)) from None
        result = _result(integration, problem, settings, stopped=False)
        if result.evals:
            problem.check_tracing(result.map, settings.seed)
        return result, integration

    return problem.attempt(run)


def _result(integration: _core.Integration, problem: Problem, settings: Settings, *, stopped: bool) -> Integral:
    fields = integration.report()
    fields["rows"] = [Row(*row) for row in fields["rows"]]
    report = Report(**fields)
    reliable, warnings = judge(report, problem, settings, stopped=stopped)
    mean, sdev = report.estimate or _without_estimate(report, problem, stopped)
    return Integral(
        seed=settings.seed,
        method=report.method or settings.method,
        reliable=reliable,
        warnings=warnings,
        why_not_compiled=problem.why_not_compiled,
        evals=report.evals + problem.wasted_evals,
        variables=problem.region.labels,
        map=report.edges,
        _layout=problem.layout,
        _mean=mean,
        _sdev=sdev,
        _correlations=report.correlations,
        _rows=report.rows,
        _bin_edges=problem.edges,
        _fixed_limits=[limits if isinstance(limits[0], float) else None for limits in problem.ranges],
        _problem=problem,
    )


def _without_estimate(report: Report, problem: Problem, stopped: bool) -> tuple[Array, Array]:
    """Zero for a region of no volume. For a run that was stopped early, the last iteration if there is one."""
    slots = problem.layout.size + sum(edges.size - 1 for edges in problem.edges.values())
    mean, sdev = np.full((2, slots), math.nan if stopped else 0.0)
    if report.rows:
        mean[: problem.layout.size], sdev[: problem.layout.size] = report.rows[-1].own
    return mean, sdev
