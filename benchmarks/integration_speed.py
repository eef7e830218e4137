"""Integration beside vegas. Prints the tables of docs/performance.md.

Usage: integration_speed.py [points] [accuracy] [functions] [overheads]; with no argument, all of them.
"""

import functools
import math
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import gvar
import numpy as np
import vegas

import ulam
from integrals import COURSE_GAUSSIAN, ORDINARY, TRIANGLE, Case, cube
from integration_peer import numba_integrand
from timing import least_time

ACCURACY = 1e-4


def row(*cells: Any) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def vegas_nanoseconds(limits: Any, integrand: Any) -> float:
    """For a point, at whichever size of iteration suits vegas best."""

    def at(neval: float, nitn: int) -> float:
        results = []
        elapsed = least_time(lambda: results.append(vegas.Integrator(limits)(integrand, nitn=nitn, neval=neval)), 2)
        return 1e9 * elapsed / results[-1].sum_neval

    return min(at(1e4, 10), at(1e5, 10), at(1e6, 3))


def points() -> None:
    header("Integrand", "vegas, ns a point", "ulam, one thread", "ratio", "two threads", "ratio")
    gaussian = next(case for case in ORDINARY if case.name == "Gaussian 8")
    for case in [COURSE_GAUSSIAN, gaussian, Case("wide Gaussian 20", "exp(-20*sum((x-0.5)^2))", cube(20), math.nan)]:
        peer, cells = vegas_nanoseconds(case.limits, numba_integrand(case)), []
        for threads in (1, 2):
            options = {"method": "vegas+", "evals": 3e6, "threads": threads}
            own = 1e9 * least_time(lambda: ulam.integrate(case.formula, case.limits, **options)) / 3e6  # noqa: B023
            cells += [own, peer / own]
        row(case.name, peer, *cells)

    def gaussian_batch(x: Any) -> Any:
        return 1013.2118364296088 * np.exp(-100 * ((x - 0.5) ** 2).sum(axis=0))

    limits, options = COURSE_GAUSSIAN.limits, {"method": "vegas+", "evals": 3e6, "compile": False}
    peer = vegas_nanoseconds(limits, vegas.rbatchintegrand(gaussian_batch))
    own = 1e9 * least_time(lambda: ulam.integrate(ulam.batch(gaussian_batch), limits, **options)) / 3e6
    row("course Gaussian, the same NumPy function called by both", peer, own, peer / own, "", "")


def vegas_time_to_accuracy(case: Case) -> tuple[float, bool]:
    """With a training call. Its own error bar is taken on trust. Also whether the time was extrapolated."""
    integrand, smaller = numba_integrand(case), None
    for neval in [100, 1000, 1e4, 1e5, 1e6]:
        errors = []

        def run(neval: float = neval, errors: list[float] = errors) -> None:
            integrator = vegas.Integrator(case.limits)
            integrator(integrand, nitn=5, neval=min(neval, 1e5))
            errors.append(integrator(integrand, nitn=10, neval=neval).sdev / abs(case.exact))

        elapsed, error = least_time(run, 3 if neval < 1e5 else 1), float(np.median(errors))
        if error <= ACCURACY:
            pairs = np.log([(error, elapsed), smaller or (error, elapsed)])
            return float(np.exp(np.interp(math.log(ACCURACY), *pairs.T))), False
        smaller = error, elapsed
    return elapsed * (error / ACCURACY) ** 2, True


def accuracy(part: str = "") -> None:
    header("Integral", "vegas, ms", "ulam, ms", "its true error", "ratio")
    ratios = []
    for case in (case for case in ORDINARY if part in case.name):
        times, errors = [], []
        while len(times) < 20 and (sum(times) < 3 or len(times) < 3):
            start = time.perf_counter()
            result = ulam.integrate(case.formula, case.limits, params=case.params, rtol=ACCURACY, seed=len(times))
            times.append(time.perf_counter() - start)
            errors.append(result.mean / case.exact - 1)
        error = math.sqrt(np.mean(np.square(errors)))
        # A true error above the target is charged for as if errors fell as slowly as 1/√N.
        own, (peer, extrapolated) = np.mean(times) * max(error / ACCURACY, 1) ** 2, vegas_time_to_accuracy(case)
        ratios.append(peer / own)
        row(
            case.name,
            f"{1e3 * peer:,.1f}" + "*" * extrapolated,
            f"{1e3 * own:,.2f}",
            f"{error:.1e}",
            f"{ratios[-1]:,.0f}",
        )
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.0f}, least {min(ratios):.1f}")


def plain_gaussian(x: Any) -> float:
    total = 0
    for d in range(4):
        total += (x[d] - 0.5) ** 2
    return math.exp(-100 * total) * 1013.2118364296088


def plain_triangle(x: Any) -> float:
    if x[1] > x[0]:
        return 0
    return math.sin(x[0] * x[1])


def moments(count: int, *, batch: bool) -> Callable[[Any], Any]:
    def of_point(x: Any) -> Any:
        weight = plain_gaussian(x)
        return [weight * (x[0] + k) for k in range(count)]

    def of_batch(x: Any) -> Any:
        weight = 1013.2118364296088 * np.exp(-100 * np.sum((x - 0.5) ** 2, axis=1))
        return weight if count == 1 else weight[:, None] * (x[:, :1] + np.arange(count))

    return of_batch if batch else of_point


def script_milliseconds(function: Any, limits: Any, neval: int, batch: bool, package: Any, **options: Any) -> float:
    integrand = package.lbatchintegrand(function) if batch else function
    repeats = 2 if neval > 1000 and not options.get("compile") else 10
    return 1e3 * least_time(lambda: package.Integrator(limits)(integrand, neval=neval, **options), repeats)


def functions() -> None:
    """The same script with each import. A function that is called back is the same one with compile=False."""
    header("Function", "Points", "vegas, ms", "compiled, ms", "ratio", "called back, ms", "ratio")
    box = COURSE_GAUSSIAN.limits
    cases = [("plain Gaussian", plain_gaussian, box, False), ("plain triangle", plain_triangle, TRIANGLE.limits, False)]
    cases += [(f"plain, {count} outputs", moments(count, batch=False), box, False) for count in (10, 100)]
    cases += [
        (f"NumPy batch, {count} output" + "s" * (count > 1), moments(count, batch=True), box, True)
        for count in (1, 10, 100)
    ]
    for name, function, limits, batch in cases:
        for neval in (1000, 10_000 if "100 outputs" in name else 100_000):
            timed = functools.partial(script_milliseconds, function, limits, neval, batch)
            peer, compiled, called = timed(vegas), timed(ulam.vegas, compile=True), timed(ulam.vegas, compile=False)
            row(
                name,
                f"10 × {neval:,}",
                f"{peer:,.1f}",
                compiled,
                f"{peer / compiled:.0f}",
                f"{called:,.1f}",
                f"{peer / called:.2f}",
            )


def overheads() -> None:
    def in_new_process(script: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", script]))

    header("What", "Measured")
    for case in (COURSE_GAUSSIAN, TRIANGLE, ORDINARY[-1]):
        elapsed = least_time(lambda: ulam.integrate(case.formula, case.limits, params=case.params, evals=1e4), 50)  # noqa: B023
        row(f"{case.name} at `evals=1e4`, parsing included", f"{1e3 * elapsed:.2f} ms")
    for statement in ("import ulam", "from ulam import integrate"):
        script = f"import time, numpy; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        row(f"`{statement}`, after NumPy", f"{1e3 * min(in_new_process(script) for _ in range(5)):.0f} ms")
    for method in ("auto", "vegas+"):
        run = f"ulam.integrate({COURSE_GAUSSIAN.formula!r}, {COURSE_GAUSSIAN.limits}, evals=1e9, method={method!r})"
        # Unlike ru_maxrss, this does not inherit the parent's peak.
        peak = "next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]"
        row(
            f"Peak memory of the process at 1e9 points, `{method}`",
            f"{in_new_process(f'import ulam; {run}; print({peak})') / 1024:.0f} MB",
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ulam.ReliabilityWarning)
    gvar.ranseed(1)
    sections = {section.__name__: section for section in (points, accuracy, functions, overheads)}
    for name in sys.argv[1:] or sections:
        sections[name]()
