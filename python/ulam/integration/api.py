"""The verb `integrate`."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ulam.errors import InputError
from ulam.integration.integrand import prepare
from ulam.integration.problem import Problem
from ulam.integration.region import Limits, Region
from ulam.integration.report import Array, Settings
from ulam.integration.result import Integral
from ulam.integration.run import run_integral
from ulam.options import choose_seed, choose_threads, non_negative, one_of
from ulam.progress import Progress
from ulam.result import warn_if_unreliable

METHODS = ("auto", "plain", "sobol", "vegas", "vegas+")

# Relative, absolute, and relative to the integral of |f| for an integral that cannot be told from zero.
DEFAULT_TOLERANCE = (1e-3, 0.0, 1e-4)


class Options(TypedDict, total=False):
    """How to run an integral that has been posed. `integrate` describes each."""

    method: str
    rtol: float | None
    atol: float | None
    evals: float | None
    covariance: bool
    reuse: Integral | None
    seed: int | None
    threads: int | None
    progress: Progress


def integrate(
    integrand: str | Callable[..., Any],
    limits: Limits,
    *,
    params: Mapping[str, Any] | None = None,
    method: str = "auto",
    rtol: float | None = None,
    atol: float | None = None,
    evals: float | None = None,
    histograms: Mapping[str, Any] | None = None,
    covariance: bool = True,
    reuse: Integral | None = None,
    compile: bool | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = "auto",
) -> Integral:
    """Integrates a formula or a function, and returns a value whose error bar can be trusted.

    Args:
        integrand: A formula, a Python function, a function marked `@ulam.batch`, or a C function pointer. It may
            give a number, an array or a dict, real or complex.
        limits: `{"x": (0, 1), "y": (0, "x")}` for named variables, or `[(0, 1)] * 8` for the vector `x`. A limit may
            be infinite, or a formula or function of earlier variables.
        params: Values by name. A function gets them as keywords.
        method: "auto", "plain", "sobol", "vegas" or "vegas+".
        rtol: Stop once the error is this part of the value. With no `rtol`, `atol` or `evals`, it is 1e-3.
        atol: Stop once the error is this small.
        evals: The evaluations to spend, training included. With a tolerance, it is a cap.
        histograms: Bin edges for each observable: `{"x*y": edges}`, or `{"name": (formula or function, edges)}`.
        covariance: False skips the correlations between outputs, for when there are thousands.
        reuse: An earlier result, whose trained map is the starting point.
        compile: True demands that a Python function be compiled, and False forbids it.
        seed: Repeats a run exactly. If it is left out, one is drawn and recorded in the result.
        threads: By default, every core. It never changes the result.
        progress: "auto" shows a bar for long runs. Or False, or a function of (done, expected).

    Raises:
        InputError: The problem is badly posed.
        NumericalError: The integrand gave NaN or infinity.
        Interrupted: Ctrl-C stopped the run. Its `.result` holds the finished part.
    """
    problem = pose(integrand, Region(limits, params), histograms, compile)
    result = solve(
        problem,
        method=method,
        rtol=rtol,
        atol=atol,
        evals=evals,
        covariance=covariance,
        reuse=reuse,
        seed=seed,
        threads=threads,
        progress=progress,
    )
    warn_if_unreliable(result)
    return result


def pose(
    integrand: Any, region: Region, histograms: Mapping[str, Any] | None = None, compile: bool | None = None
) -> Problem:
    ranges = region.ranges()
    return Problem(prepare(integrand, region, compile, "the formula"), region, ranges, histograms, compile)


def solve(
    problem: Problem,
    *,
    method: str = "auto",
    rtol: float | None = None,
    atol: float | None = None,
    evals: float | None = None,
    covariance: bool = True,
    reuse: Integral | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress = "auto",
) -> Integral:
    asked_tolerance = rtol is not None or atol is not None
    tolerance: tuple[float, float, float] | None = DEFAULT_TOLERANCE if evals is None else None
    if asked_tolerance:
        tolerance = (
            0.0 if rtol is None else non_negative("rtol", rtol),
            0.0 if atol is None else non_negative("atol", atol),
            0.0,
        )
        if not any(tolerance):
            raise InputError("An error of zero cannot be reached. Give a positive rtol or atol, or evals alone.")
    budget = problem.budget(evals, has_tolerance=asked_tolerance)
    settings = Settings(
        one_of("method", method, METHODS), choose_seed(seed), budget, tolerance, asked_tolerance, bool(covariance)
    )
    return run_integral(problem, settings, _map_to_reuse(reuse, method), choose_threads(threads), progress)[0]


def _map_to_reuse(reuse: object, method: str) -> list[Array] | None:
    if reuse is None:
        return None
    if not isinstance(reuse, Integral):
        raise InputError(f"reuse takes an earlier result of ulam.integrate, not a {type(reuse).__name__}.")
    if method in ("plain", "sobol"):
        raise InputError(f'The method {method!r} has no map, so there is nothing to reuse. Use "auto".')
    return reuse.map
