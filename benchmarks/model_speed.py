"""Times a model from its text to its first gradient, and then one gradient. It needs tests/ on the path."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import posteriordb
import ulam
from timing import least_time

LOGISTIC = "a ~ normal(0, 2); b ~ normal(0, 1, size=X.shape[1]); y ~ bernoulli(logit=a + X @ b)"
GROUPS = """
    mu ~ normal(0, 5); tau ~ half_normal(2); b ~ normal(0, 5); sigma ~ half_normal(2)
    a ~ normal(mu, tau, size=levels(group))
    y ~ normal(a[group] + b * x, sigma)
"""
EGARCH = """
    a ~ normal(0, 1); b ~ uniform(0, 1); c ~ half_normal(1)
    _h[0] = 0
    for t in range(1, len(y)):
        _h[t] = a + b * _h[t - 1] + c * abs(y[t - 1]) * exp(-_h[t - 1] / 2)
    y ~ normal(0, exp(_h / 2))
"""


def cases() -> Iterator[tuple[str, str, Any]]:
    if posteriordb.AVAILABLE:
        for name, text in posteriordb.TEXTS.items():
            yield name.split("-")[0], text, posteriordb.data(name)
    rng = np.random.default_rng(0)
    yield "a nonlinear recurrence of 200 steps", EGARCH, {"y": rng.normal(size=200)}
    for rows, columns in ((2000, 20), (100_000, 50)):
        data = {"X": rng.normal(size=(rows, columns)), "y": rng.integers(0, 2, rows)}
        yield f"logistic, {rows:,} × {columns}", LOGISTIC, data
    x, y = rng.normal(size=(2, 10_000))
    yield "1,000 groups, 10,000 rows", GROUPS, {"group": np.arange(10_000) // 10, "x": x, "y": y}


def measure(name: str, text: str, data: Any) -> None:
    model = ulam.Model(text, data)
    start = model.starting_points(1, seed=0)
    ready = least_time(lambda: ulam.Model(text, data).density.gradients(start), 5)
    count = max(5, min(2000, int(0.02 / least_time(lambda: model.density.gradients(start))), 200_000 // start.size))
    positions = start.repeat(count, axis=0)
    gradient = least_time(lambda: model.density.gradients(positions), 7) / count
    print(f"| {name} | {ready * 1e3:.1f} ms | {gradient * 1e6:,.2f} µs |")


if __name__ == "__main__":
    print("| Model | Text to first gradient | One gradient |\n|---|---|---|")
    for case in cases():
        measure(*case)
