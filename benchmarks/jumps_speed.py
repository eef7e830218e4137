"""Level shifts beside BayesBay, a mixture beside JAGS, and the time of a sweep at ten times the data.

Times are CPU seconds on one thread. ulam's include building the model, warm-up and diagnostics. The peers' include
only the iterations that are kept. One estimator gives every effective sample size. All data are simulated.
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ulam
from ulam.kernels import Jump
from ulam.models import change_points, level_shifts, mixture

RNG = np.random.default_rng(0)

JAGS_MODEL = """model {
  for (i in 1:n) { z[i] ~ dcat(w); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }
  for (j in 1:3) { mu[j] ~ dnorm(middle, 1 / width^2); tau[j] ~ dgamma(2, beta); one[j] <- 1 }
  w ~ ddirch(one)
  beta ~ dgamma(0.2, 10 / width^2)
}"""


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def least_ess(draws: dict[str, Any]) -> float:
    return float(np.min(ulam.Posterior.from_draws(draws).summary()["ess_bulk"].to_numpy()))


def compare(name: str, ours: float, theirs: float) -> None:
    print(f"{name}: {ours:,.0f} effective draws a second against {theirs:,.1f}, which is {ours / theirs:,.0f} times")


def bayesbay_rate(x: Any, y: Any, step: float, birth_from: str) -> tuple[float, float]:
    """Its effective draws of k and the noise a second, and its mean k."""
    import bayesbay

    level = bayesbay.prior.GaussianPrior("level", (y.min() + y.max()) / 2, np.ptp(y), step, perturb_std_birth=1.0)
    cells = bayesbay.discretization.Voronoi1D(
        "cells",
        x[0],
        x[-1],
        20 * step,
        n_dimensions_min=1,
        n_dimensions_max=30,
        parameters=[level],
        birth_from=birth_from,
    )

    def forward(state: Any) -> Any:
        sites = state["cells"]["discretization"]
        return state["cells"]["level"][np.searchsorted((sites[1:] + sites[:-1]) / 2, x)]

    target = bayesbay.likelihood.Target("y", y, std_min=0.1, std_max=3, std_perturb_std=0.05)
    likelihood = bayesbay.likelihood.LogLikelihood(targets=target, fwd_functions=forward)
    inversion = bayesbay.BayesianInversion(bayesbay.parameterization.Parameterization(cells), likelihood, n_chains=1)
    steps, burn_in = 200_000, 20_000
    options = {"save_every": 50, "verbose": False, "parallel_config": {"n_jobs": 1}}
    _, seconds = timed(lambda: inversion.run(n_iterations=steps, burnin_iterations=burn_in, **options))
    results = inversion.get_results()
    draws = {"k": np.array([results["cells.n_dimensions"]]) - 1, "sd": np.array([results["y.std"]])}
    print(f"  BayesBay, births from {birth_from}: {1e6 * seconds / steps:.0f} µs a step")
    return least_ess(draws) / (seconds * (1 - burn_in / steps)), float(draws["k"].mean())


def shifts() -> None:
    x = np.arange(500.0)
    y = np.repeat([0, 2, 1, 1.6, -1], [100, 50, 150, 100, 100]) + RNG.normal(0, 0.7, 500)
    post, seconds = timed(lambda: ulam.sample(level_shifts(x, y), seed=1, threads=1))
    theirs, mean_k = max(bayesbay_rate(x, y, 0.15, birth_from) for birth_from in ("neighbour", "prior"))
    print(f"  mean k: {post.draws['k'].mean():.2f}, and {mean_k:.2f} under BayesBay's prior of Voronoi cells")
    compare("level shifts", least_ess({name: post.draws[name] for name in ("k", "sd")}) / seconds, theirs)


def run_jags(y: Any, draws: int) -> tuple[dict[str, Any], float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(JAGS_MODEL)
        values = {
            "y": f"c({','.join(map(str, y))})",
            "n": len(y),
            "middle": (y.min() + y.max()) / 2,
            "width": np.ptp(y),
        }
        (folder / "data.R").write_text("\n".join(f"{key} <- {value}" for key, value in values.items()))
        (folder / "init.R").write_text("mu <- c(-3, 0, 4)\ntau <- c(1, 1, 1)")
        monitors = "monitor mu\nmonitor tau\nmonitor w"
        setup = 'model in "model.bug"\ndata in "data.R"\ncompile\nparameters in "init.R"\ninitialize\nupdate 300'
        (folder / "script").write_text(f"{setup}\n{monitors}\nupdate {draws}\ncoda *\nexit\n")
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        mean, precision, weight = np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(3, 3, draws).transpose(0, 2, 1)
    return {"mean": mean[None], "sd": precision[None] ** -0.5, "weight": weight[None]}, seconds


def clusters() -> None:
    y = RNG.normal(np.repeat([-3, 0, 4], [300, 500, 200]), np.repeat([0.8, 1, 1.3], [300, 500, 200]))
    post, seconds = timed(lambda: ulam.sample(mixture(y, k=3), seed=1, threads=1))
    (draws, long), (_, short) = run_jags(y, 6000), run_jags(y, 10)
    print(f"  means: {post.draws['mean'].mean(axis=(0, 1))}, and by JAGS {draws['mean'].mean(axis=(0, 1))}")
    ours = least_ess({name: post.draws[name] for name in draws}) / seconds
    compare("mixture of three", ours, least_ess(draws) / (long - short))


def scaling() -> None:
    def lines(n: int) -> Any:
        x = np.linspace(0, 10, n)
        text = "c ~ uniform(0, 10, size=k); h ~ lognormal(0, 1, size=k)\n"
        text += "y ~ normal(sum(h[j] * exp(-(x - c[j])^2) for j in range(k)), 1)"
        return ulam.Components(text, {"x": x, "y": RNG.normal(3 * np.exp(-((x - 5) ** 2)))}, k_min=1, k_max=2)

    models: dict[str, tuple[Callable[[int], Any], int]] = {
        "mixture": (lambda n: mixture(RNG.normal(np.arange(n) % 3 * 5.0), k_max=5), 10),
        "change_points": (lambda n: change_points(RNG.uniform(size=n), k_max=30), 200),
        "level_shifts": (lambda n: level_shifts(np.arange(n), RNG.normal(np.arange(n) * 4 // n), k_max=30), 200),
        "Components": (lines, 2),
    }
    for name, (make, sweeps) in models.items():
        microseconds = []
        for model in make(2000), make(20_000):
            options: dict[str, Any] = {"chains": 1, "warmup": 0, "draws": 100, "seed": 1}
            seconds = [
                timed(lambda: ulam.sample(model, method=Jump(sweeps=count), **options))[1]  # noqa: B023
                for count in (sweeps, 6 * sweeps)
            ]
            microseconds.append(1e6 * (seconds[1] - seconds[0]) / (500 * sweeps))
        print(f"{name}: a sweep takes {microseconds[0]:.1f} µs on 2000 data and {microseconds[1]:.1f} µs on 20,000")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ulam.ReliabilityWarning)
    ulam.sample(mixture([1, 2, 4]), draws=10).summary()  # Imports are not timed.
    for benchmark in shifts, clusters, scaling:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
