"""How often the error bars hold, beside those of vegas. Prints the table of docs/performance.md.

Usage: integration_coverage.py [SEEDS [PART OF A NAME]]. It fails if ulam misses a promise. A near miss is settled with
five times the seeds, the first ones included.
"""

import sys
from typing import Any

import gvar
import numpy as np
import vegas
from scipy import special

import ulam
from calibration import Coverage, coverage
from integrals import HARD, ORDINARY, Case, cube
from integration_peer import numba_integrand


def keeps_promises(runs: Coverage, case: Case, is_default: bool) -> bool:
    if case.hard:
        return bool(np.mean((runs.pulls < 2) | runs.flagged) >= 0.9 and wrong_unflagged(runs) <= 0.01)
    return bool(runs.within(2) >= 0.9 and runs.within(1) <= 0.8 and (runs.flagged.mean() <= 0.05 or not is_default))


def wrong_unflagged(runs: Coverage) -> float:
    return float(np.mean((runs.pulls > 5) & ~runs.flagged))


def with_vegas(case: Case, seeds: int) -> Coverage:
    integrand = numba_integrand(case)

    def run(seed: int) -> Any:
        gvar.ranseed(seed + 1)
        return vegas.Integrator(case.limits)(integrand, nitn=10, neval=10_000)

    with np.errstate(divide="ignore"):
        return Coverage.of(run, case.exact, seeds)


def random_peaks(dimension: int, width: float, seeds: int) -> Coverage:
    """Two to four Gaussians at random places, from one to three times `width` wide, drawn anew for each seed."""

    def run(seed: int) -> Any:
        rng = np.random.default_rng([dimension, seed])
        count = rng.integers(2, 5)
        c, s, mass = (
            rng.uniform(0.15, 0.85, (count, dimension)),
            width * rng.uniform(1, 3, count),
            rng.uniform(0.3, 1, count),
        )
        exact = mass @ np.prod(special.ndtr((1 - c) / s[:, None]) - special.ndtr(-c / s[:, None]), axis=1)
        params = {"c": c, "s": s, "h": mass / exact / (s * np.sqrt(2 * np.pi)) ** dimension}
        formula = "sum(h*exp(-sum((x - c)^2, axis=1)/(2*s^2)))"
        return ulam.integrate(formula, cube(dimension), params=params, evals=1e5, seed=seed)

    return Coverage.of(run, 1.0, seeds)


def main(seeds: str = "200", part: str = "") -> int:
    print("| Integral | Default: 1σ | 2σ | flagged | >5σ | 1e5: 1σ | 2σ | flagged | >5σ | vegas: 2σ | >5σ |")
    print("|---" * 11 + "|")
    missed = []
    for case in (case for case in ORDINARY + HARD if part in case.name):
        cells = [case.name + " (hard)" * case.hard]
        for options in ({}, {"evals": 1e5}):
            runs = coverage(case, int(seeds), **options)
            if not keeps_promises(runs, case, not options):
                runs = coverage(case, 5 * int(seeds), **options)
                missed += [case.name] * (not keeps_promises(runs, case, not options))
            shares = (runs.within(1), runs.within(2), runs.flagged.mean(), wrong_unflagged(runs))
            cells += [f"{100 * share:.3g}" + "*" * (runs.pulls.size > int(seeds)) for share in shares]
        peer = with_vegas(case, int(seeds))
        print(
            "|",
            " | ".join([*cells, f"{100 * peer.within(2):.3g}", f"{100 * wrong_unflagged(peer):.3g}"]),
            "|",
            flush=True,
        )
    print("\n| Random peaks at 1e5 | within 2σ or flagged | flagged | >5σ unflagged |\n|---|---|---|---|")
    for dimension, width in [(4, 0.04), (6, 0.04), (8, 0.06), (12, 0.08)]:
        runs = random_peaks(dimension, width, 2 * int(seeds))
        shares = (np.mean((runs.pulls < 2) | runs.flagged), runs.flagged.mean(), wrong_unflagged(runs))
        print(f"| D = {dimension}, widths from {width} |", " | ".join(f"{100 * share:.3g}" for share in shares), "|")
    print("Missed:", missed or "none")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
