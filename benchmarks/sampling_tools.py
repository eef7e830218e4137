"""The ensemble kernel beside emcee, the summary beside ArviZ's, and memory. Times are CPU seconds."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import arviz
import emcee
import numpy as np

import ulam

X = np.linspace(0, 10, 50)
Y = 1 + 0.5 * X + np.random.default_rng(0).normal(0, 0.3, 50)
PRECISION = np.linalg.inv(0.9 ** np.abs(np.subtract.outer(np.arange(10), np.arange(10))))


def line(p: Any) -> Any:
    return -0.5 * np.sum((Y - p[0] - p[1] * X) ** 2) * np.exp(-2 * p[2]) - 50 * p[2]


def lines(p: Any) -> Any:
    return -0.5 * np.sum((Y - p[:, :1] - p[:, 1:2] * X) ** 2, axis=1) * np.exp(-2 * p[:, 2]) - 50 * p[:, 2]


def normal(p: Any) -> Any:
    return -0.5 * np.sum((p @ PRECISION) * p, axis=-1)


def banana(p: Any) -> Any:
    return -0.5 * (p[..., 0] ** 2 + 4 * (p[..., 1] - p[..., 0] ** 2) ** 2)


DENSITIES = {
    "line, 3": (line, lines, 3),
    "correlated normal, 10": (normal, normal, 10),
    "banana, 2": (banana, banana, 2),
}


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def emcee_rate(log_density: Callable[..., Any], dimension: int, *, vectorize: bool) -> float:
    """With the better of its default move and the mixture that its manual recommends. Burn-in is not timed."""
    rates = []
    for moves in (None, [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)]):
        sampler = emcee.EnsembleSampler(32, dimension, log_density, moves=moves, vectorize=vectorize)
        state = sampler.run_mcmc(np.random.default_rng(0).normal(size=(32, dimension)), 500)
        sampler.reset()
        seconds = timed(sampler.run_mcmc, state, 4000)[1]
        rates.append(32 * 4000 / sampler.get_autocorr_time(tol=0).max() / seconds)
    return max(rates)


def ulam_rate(log_density: Callable[..., Any], dimension: int, *, compiled: bool) -> float:
    def fit(seed: int) -> float:
        model = ulam.Model.from_log_density(log_density, {"p": ulam.real(dimension)})
        posterior = ulam.sample(model, method="ensemble", seed=seed)
        assert posterior.compiled == compiled
        return posterior.summary()["ess_bulk"].min()

    return float(np.median([np.divide(*timed(fit, seed)) for seed in range(3)]))


def opaque(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function with a side effect, which cannot be compiled."""
    last = [None]

    def called_back(p: Any) -> Any:
        last[0] = p
        return function(p)

    return called_back


def ensemble() -> None:
    print("| Density, parameters | ulam compiled | emcee vectorised | Ratio | ulam called back | emcee | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (single, batched, dimension) in DENSITIES.items():
        pairs = [
            (ulam_rate(single, dimension, compiled=True), emcee_rate(batched, dimension, vectorize=True)),
            (ulam_rate(opaque(single), dimension, compiled=False), emcee_rate(single, dimension, vectorize=False)),
        ]
        print(f"| {name} |", *(f"{ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |" for ours, theirs in pairs))


def summary() -> None:
    for shape in ((4, 1000, 10), (4, 1000, 1000), (4, 10_000, 100)):
        draws = {"x": np.random.default_rng(0).normal(size=shape)}
        ours, theirs = lambda d=draws: ulam.Posterior.from_draws(d).summary(), arviz.convert_to_dataset(draws)
        seconds = [min(timed(*call)[1] for _ in range(2)) for call in ([ours], [arviz.summary, theirs])]
        print(f"Summary of {shape}: {seconds[0]:.4f} s, ArviZ {seconds[1]:.3f} s, ratio {seconds[1] / seconds[0]:.0f}")


def memory() -> None:
    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    for fit in range(1001):
        text = "c ~ normal(0, 5, size=2)\ns ~ half_normal(1)\ny ~ normal(c[0] + c[1] * x, s)"
        ulam.sample(ulam.Model(text, data={"x": X, "y": Y + fit / 1000}), seed=fit).summary()
        if fit in (10, 1000):
            print(f"Peak after {fit} fits: {peak():.1f} MB")
    before = peak()
    draws = ulam.sample(ulam.Model("x ~ normal(0, 1, size=500)"), draws=25_000, seed=0).draws["x"]
    print(f"{draws.nbytes / 1e6:.0f} MB of draws raised the peak by {peak() - before:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "summary", "ensemble"]:
        {"memory": memory, "summary": summary, "ensemble": ensemble}[part]()
