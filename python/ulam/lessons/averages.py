"""Why averages of random numbers settle, how far off they are, and how to make them settle sooner."""

import math
from collections.abc import Callable
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from ulam.integration.expectation import expectation
from ulam.lessons.lesson import BLUE, ORANGE, Lesson, by_method, failing_on_purpose, panel
from ulam.options import choose_seed, non_negative, one_of, whole_number
from ulam.uncertain import with_error

# How to draw, the mean, and the standard deviation. The Cauchy distribution has neither, only a centre and a width.
_DISTRIBUTIONS: dict[str, tuple[Callable[[np.random.Generator, Any], Any], float, float]] = {
    "die": (lambda rng, size: rng.integers(1, 7, size), 3.5, math.sqrt(35 / 12)),
    "uniform": (lambda rng, size: rng.random(size), 0.5, math.sqrt(1 / 12)),
    "exponential": (lambda rng, size: rng.exponential(size=size), 1.0, 1.0),
    "cauchy": (lambda rng, size: rng.standard_cauchy(size), 0.0, 1.0),
}
_RUNS, _AVERAGES = 8, 5000


def large_numbers(distribution: str = "die", draws: int = 10_000, *, seed: int | None = None) -> Lesson:
    """Running averages of a "die", or of "uniform", "exponential" or "cauchy" draws."""
    draw, mean, sd = _DISTRIBUTIONS[one_of("distribution", distribution, _DISTRIBUTIONS)]
    draws = whole_number("draws", draws, 10, 10**6)
    counts = np.unique(np.geomspace(1, draws, 200).round()).astype(int)
    averages = draw(np.random.default_rng(choose_seed(seed)), (_RUNS, draws)).cumsum(axis=1)[:, counts - 1] / counts
    runs = np.repeat(np.arange(_RUNS), counts.size)
    table = pl.DataFrame({"run": runs, "draws": np.tile(counts, _RUNS), "average": averages.ravel()})

    x = alt.X("draws:Q", scale=alt.Scale(type="log"), axis=alt.Axis(tickCount=6))
    scale = alt.Scale(domain=[mean - 3 * sd, mean + 3 * sd], zero=False, nice=False)
    lines = panel(table, f"{_RUNS} running averages, and two standard errors about the mean", 620, 300)
    lines = lines.mark_line(clip=True, color=BLUE, strokeWidth=1).encode(
        x, alt.Y("average:Q", scale=scale, title="average"), detail="run:N"
    )
    reach = 2 * sd / np.sqrt(counts)
    band = alt.Chart(pl.DataFrame({"draws": counts, "average": mean - reach, "high": mean + reach}))
    band = band.mark_area(color=ORANGE, opacity=0.25, clip=True).encode(x, y="average:Q", y2="high:Q")
    miss = math.sqrt(np.mean((averages[:, -1] - mean) ** 2))
    law = (
        "The Cauchy distribution has no mean, so its averages never settle."
        if distribution == "cauchy"
        else f"The law expects {sd / math.sqrt(draws):.2g}: a hundred times the draws gain one digit."
    )
    return Lesson(
        f"After {draws:,} draws, the averages are typically {miss:.2g} from {mean:g}. {law}", table, band + lines
    )


def central_limit(distribution: str = "exponential", terms: int = 5, *, seed: int | None = None) -> Lesson:
    """The spread of many averages of `terms` draws, beside the normal curve."""
    draw, mean, sd = _DISTRIBUTIONS[one_of("distribution", distribution, _DISTRIBUTIONS)]
    terms = whole_number("terms", terms, 1, 1000)
    averages = draw(np.random.default_rng(choose_seed(seed)), (_AVERAGES, terms)).mean(axis=1)
    error = sd / math.sqrt(terms)
    edges = np.linspace(mean - 5 * error, mean + 5 * error, 51)
    if distribution == "die":
        # Bins must hold equal numbers of the possible totals.
        step = max(1, round(0.2 * error * terms))
        edges = (np.arange(math.floor(edges[0] * terms), edges[-1] * terms + step, step) - 0.5) / terms
    density = np.histogram(averages, edges)[0] / _AVERAGES / np.diff(edges)
    table = pl.DataFrame({"lower": edges[:-1], "upper": edges[1:], "density": density})

    x = alt.X("lower:Q", title=f"average of {terms:,}", scale=alt.Scale(zero=False, nice=False))
    bars = panel(table, f"{_AVERAGES:,} averages, and the normal curve", 620, 300).mark_rect(color=BLUE, opacity=0.6)
    z = np.linspace(-5, 5, 200)
    normal = pl.DataFrame({"lower": mean + error * z, "density": np.exp(-z * z / 2) / math.sqrt(math.tau) / error})
    curve = alt.Chart(normal).mark_line(color=ORANGE).encode(x, y="density:Q")
    within = np.mean(np.abs(averages - mean) < 2 * error)
    proviso = " It needs a finite variance, which the Cauchy distribution lacks." * (distribution == "cauchy")
    return Lesson(
        f"{within:.1%} of the averages lie within two standard errors of {mean:g}. The theorem says 95.4%.{proviso}",
        table,
        bars.encode(x, x2="upper:Q", y="density:Q", y2=alt.datum(0)) + curve,
    )


def importance_sampling(threshold: float = 4.0, shift: float = 4.0, *, seed: int | None = None) -> Lesson:
    """The chance that a standard normal passes `threshold`, from its own draws and from draws about `shift`."""
    params = {"threshold": non_negative("threshold", threshold), "shift": non_negative("shift", shift)}
    seed, draws, exact = choose_seed(seed), 100_000, math.erfc(threshold / math.sqrt(2)) / 2
    proposals = {"plain": None, "importance": {"x": "normal(shift, 1)"}}
    options: dict[str, Any] = {"params": params, "method": "plain", "evals": draws, "seed": seed, "progress": False}
    with failing_on_purpose():
        results = {
            name: expectation("x > threshold", {"x": "normal(0, 1)"}, proposal=proposal, **options)
            for name, proposal in proposals.items()
        }
    table = pl.DataFrame([{"method": name, "mean": each.mean, "sdev": each.sdev} for name, each in results.items()])

    x = np.linspace(-4, max(threshold, shift) + 4, 200)
    curves = pl.concat(
        pl.DataFrame({"method": name, "x": x, "density": np.exp(-((x - centre) ** 2) / 2) / math.sqrt(math.tau)})
        for name, centre in zip(proposals, (0, shift), strict=True)
    )
    colour = by_method(*proposals)
    lines = panel(curves, "Where the draws fall, and the tail that counts", 380).mark_line()
    tail = alt.Chart(pl.DataFrame({"x": [float(threshold)], "end": [x[-1]]})).mark_rect(color="grey", opacity=0.15)
    ratios = table.with_columns(low=(pl.col("mean") - pl.col("sdev")), high=(pl.col("mean") + pl.col("sdev")))
    base = panel(ratios, "The estimates, and the exact value", 200)
    base = base.encode(alt.X("method:N", title=None, sort=None, axis=alt.Axis(labelAngle=0)), colour)
    chance = alt.Y("low:Q", title="chance", axis=alt.Axis(format="~g"))
    truth = alt.Chart(pl.DataFrame({"low": [exact]})).mark_rule(strokeDash=[4, 3]).encode(chance)
    estimates = truth + base.mark_rule().encode(chance, y2="high:Q") + base.mark_circle(size=60).encode(y="mean:Q")
    plain, weighted = (with_error(each.mean, each.sdev) if each.mean else "no hit at all" for each in results.values())
    return Lesson(
        f"The exact chance is {exact:.4g}. From {draws:,} draws, plain sampling gives {plain} and importance "
        f"sampling gives {weighted}.",
        table,
        alt.hconcat(
            tail.encode(alt.X("x:Q", title="x"), x2="end:Q") + lines.encode(colour, x="x:Q", y="density:Q"), estimates
        ),
    )
