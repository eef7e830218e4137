"""Gibbs sampling beside JAGS, Ising sweeps beside numba, and the time of a sweep at ten times the data.

Everything runs on one thread. It needs the program `jags`. Name "jags", "ising" or "scaling" to run only that part.
"""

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

CHAINS = 4

GROWTH = """
    mu_a ~ normal(0, 1000); mu_b ~ normal(0, 1000)
    tau ~ gamma(0.001, 0.001); tau_a ~ gamma(0.001, 0.001); tau_b ~ gamma(0.001, 0.001)
    a ~ normal(mu_a, precision=tau_a, size=groups)
    b ~ normal(mu_b, precision=tau_b, size=groups)
    y ~ normal(a[g] + b[g] * x, precision=tau)
"""
GROWTH_IN_JAGS = """
    mu_a ~ dnorm(0, 1e-6); mu_b ~ dnorm(0, 1e-6)
    tau ~ dgamma(0.001, 0.001); tau_a ~ dgamma(0.001, 0.001); tau_b ~ dgamma(0.001, 0.001)
    for (j in 1:groups) { a[j] ~ dnorm(mu_a, tau_a); b[j] ~ dnorm(mu_b, tau_b) }
    for (i in 1:length(y)) { y[i] ~ dnorm(a[g[i] + 1] + b[g[i] + 1] * x[i], tau) }
"""
MIXTURE = """
    w ~ dirichlet(1, size=3)
    mu ~ normal(centres, 3)
    tau ~ gamma(2, 2, size=3)
    _z ~ categorical(w, size=len(y))
    y ~ normal(mu[_z], precision=tau[_z])
"""
MIXTURE_IN_JAGS = """
    w ~ ddirch(rep(1, 3))
    for (k in 1:3) { mu[k] ~ dnorm(centres[k], 1 / 9); tau[k] ~ dgamma(2, 2) }
    for (i in 1:length(y)) { z[i] ~ dcat(w); y[i] ~ dnorm(mu[z[i]], tau[z[i]]) }
"""


def growth_data(groups: int, each: int) -> dict[str, Any]:
    """Simulated straight lines, one for each group."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(groups), each)
    x = np.tile(np.linspace(-14, 14, each), groups)
    y = rng.normal(rng.normal(240, 14, groups)[g] + rng.normal(6, 0.5, groups)[g] * x, 6)
    return {"groups": groups, "g": g, "x": x, "y": y}


def mixture_data(rows: int) -> dict[str, Any]:
    """Simulated, from three normals that overlap."""
    rng, centres = np.random.default_rng(0), np.array([-4.0, 0, 4])
    return {"centres": centres, "y": rng.normal(rng.choice(centres, rows, p=[0.3, 0.5, 0.2]), 1)}


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    runs = [(time.perf_counter(), work(), time.perf_counter()) for _ in range(repeats)]
    return min(end - start for start, _, end in runs), runs[0][1]


def least_ess(draws: dict[str, Any]) -> float:
    """With a mixture's components in order of their means, since chains label them as they please."""
    if "w" in draws:
        draws = {name: np.take_along_axis(x, np.argsort(draws["mu"]), -1) for name, x in draws.items()}
    return ulam.Posterior.from_draws(draws).summary()["ess_bulk"].min()


def jags(text: str, data: dict[str, Any], init: dict[str, Any], names: list[str], draws: int, glm: bool) -> float:
    """Effective draws a second, counting neither compilation, warm-up, output nor diagnostics."""

    def dump(values: dict[str, Any]) -> str:
        return "".join(f'"{name}" <- c({", ".join(map(repr, np.ravel(x).tolist()))})\n' for name, x in values.items())

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").write_text(f"model {{{text}}}")
        (folder / "data").write_text(dump(data))
        (folder / "init").write_text(dump(init))

        def run(*commands: str) -> None:
            start = ['model in "model"', 'data in "data"', f"compile, nchains({CHAINS})", 'parameters in "init"']
            script = [*["load glm"] * glm, *start, "initialize", "update 300", *(f"monitor {x}" for x in names)]
            (folder / "script").write_text("\n".join([*script, *commands, "exit\n"]))
            subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)

        seconds = timed(lambda: run(f"update {draws}"), 2)[0] - timed(run, 2)[0]
        run(f"update {draws}", "coda *")
        chains = [np.loadtxt(folder / f"CODAchain{i + 1}.txt", usecols=1).reshape(-1, draws).T for i in range(CHAINS)]
        labels = np.array(
            [line.split()[0].partition("[")[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
        )
    return least_ess({name: np.array(chains)[..., labels == name] for name in names}) / seconds


def beside_jags() -> None:
    """JAGS counts at the better of with and without its glm module. Our time includes reading the model and warm-up."""
    print("Least effective draws a second: JAGS; ulam, and the ratio; the same with ulam's diagnostics counted")
    cases = [
        ("growth curves, 30 groups of 5", GROWTH, GROWTH_IN_JAGS, growth_data(30, 5), 3000),
        ("growth curves, 100 groups of 20", GROWTH, GROWTH_IN_JAGS, growth_data(100, 20), 500),
        ("mixture of 3, 1,000 rows", MIXTURE, MIXTURE_IN_JAGS, mixture_data(1000), 1000),
    ]
    for title, text, theirs, data, draws in cases:
        init = {"mu": data["centres"]} if text is MIXTURE else {"tau": 1, "tau_a": 1, "tau_b": 1}

        def ours(text: str = text, data: Any = data, init: Any = init) -> ulam.Posterior:
            model = ulam.Model(text, data=data)
            return ulam.sample(model, method="gibbs", draws=10_000, init=init, seed=1, threads=1, progress=False)

        seconds, post = timed(ours)
        modules = [False] if text is MIXTURE else [False, True]
        peer = max(jags(theirs, data, init, list(post.draws), draws, glm) for glm in modules)
        checking = timed(lambda post=post: ulam._core.summarise_draws(post._values, 1))[0]
        bare, whole = (least_ess(post.draws) / spent for spent in (seconds - checking, seconds))
        print(f"  {title:34}{peer:9,.0f}{bare:10,.0f}{bare / peer:6.1f}{whole:10,.0f}{whole / peer:6.1f}", flush=True)


def beside_numba(size: int = 256, temperature: float = 2.269) -> None:
    import numba

    @numba.njit(fastmath=True)
    def metropolis(spins: Any, chances: Any, sweeps: int) -> None:
        for _ in range(sweeps):
            for i in range(size):
                row, above, below = spins[i], spins[i - 1], spins[(i + 1) % size]
                for j in range(size):
                    cost = row[j] * (above[j] + below[j] + row[j - 1] + row[(j + 1) % size])
                    if cost <= 0 or np.random.random() < chances[cost]:
                        row[j] = -row[j]

    spins, chances = np.ones((size, size), np.int8), np.exp(-2 * np.arange(5) / temperature)
    peer = timed(lambda: metropolis(spins, chances, 300))[0] / (300 * size**2)
    print(f"Nanoseconds a spin update on {size} by {size}, and the ratio to numba's {peer * 1e9:.2f}")
    for method, field in (("metropolis", 0), ("heat_bath", 0), ("metropolis", 0.01)):
        model = ulam.models.ising(size, temperature, field, sweeps=10)
        options = {"method": method, "chains": 1, "draws": 1000, "warmup": 0, "seed": 1, "progress": False}
        ours = timed(lambda model=model, options=options: ulam.sample(model, **options))[0] / (10_000 * size**2)
        print(f"  {method:12}field {field:<6}{ours * 1e9:8.3f}{peer / ours:8.1f}", flush=True)


def scaling() -> None:
    rng, cov = np.random.default_rng(0), 0.5 + 0.5 * np.eye(4)

    def cut(rows: int) -> Any:
        points = rng.multivariate_normal([0, 0], cov[:2, :2], 4 * rows)
        return ulam.models.truncated_normal(points[(points > 0).all(axis=1)][:rows], lower=0)

    def gapped(rows: int) -> Any:
        points = rng.multivariate_normal(np.zeros(4), cov, rows)
        return ulam.models.missing_normal(np.where(rng.random(points.shape) < 0.3, np.nan, points))

    once = ulam.kernels.Gibbs(sweeps=1)
    cases = {
        "growth curves": (lambda rows: ulam.Model(GROWTH, data=growth_data(rows // 10, 10)), once),
        "mixture": (lambda rows: ulam.Model(MIXTURE, data=mixture_data(rows)), once),
        "truncated_normal, 2 columns": (cut, "auto"),
        "missing_normal, 4 columns": (gapped, "auto"),
        "ising": (lambda rows: ulam.models.ising(round(10 * rows**0.5), 2.5, sweeps=1), "metropolis"),
    }
    print("Microseconds a sweep at 10,000 and 100,000 rows (for ising, 100 times as many spins), and their ratio")
    for title, (make, method) in cases.items():
        seconds = []
        for rows, sweeps in ((10_000, 300), (100_000, 30)):
            options = {"model": make(rows), "method": method, "chains": 1, "draws": 1, "warmup": 0, "seed": 1}
            short, long = (
                timed(lambda n=n, options=options: ulam.sample(**options, thin=n))[0] for n in (1, 1 + sweeps)
            )
            seconds.append((long - short) / sweeps)
        print(
            f"  {title:30}{seconds[0] * 1e6:10,.0f}{seconds[1] * 1e6:10,.0f}{seconds[1] / seconds[0]:8.1f}", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ulam.ReliabilityWarning)
    parts = {"jags": beside_jags, "ising": beside_numba, "scaling": scaling}
    for part in sys.argv[1:] or parts:
        parts[part]()
