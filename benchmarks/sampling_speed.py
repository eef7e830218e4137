"""Effective draws of the worst parameter per CPU second, beside the peers' figures that sampling_peers.py has saved."""

import json
import statistics
import sys
import time
from typing import Any

import posteriordb
import ulam
from sampling_data import PEER_RESULTS, PROBLEMS, THE_EIGHT, load

LOGISTIC = """
    beta ~ normal(0, 2.5, size={columns})
    y ~ bernoulli(logit=X @ beta)
"""
HIERARCHICAL = """
    mu ~ normal(0, 5)
    tau ~ half_normal(2)
    a ~ normal(mu, tau, size=1000)
    b ~ normal(0, 5)
    sigma ~ half_normal(2)
    y ~ normal(a[group] + b * x, sigma)
"""


def text_of(name: str, data: dict[str, Any]) -> str:
    if name in THE_EIGHT:
        return next(text for key, text in posteriordb.TEXTS.items() if key.startswith(name))
    return LOGISTIC.format(columns=data["X"].shape[1]) if name.startswith("logistic") else HIERARCHICAL


def measure(name: str, data: dict[str, Any], seed: int) -> dict[str, float]:
    """From the model's text to its summary. Unlike the peers' times, this includes compiling and the diagnostics."""
    start = time.process_time()
    model = ulam.Model(text_of(name, data), data=data)
    posterior = ulam.sample(model, seed=seed, progress=False)
    summary = posterior.summary(*model.parameters)
    seconds = time.process_time() - start
    ess = summary["ess_bulk"].min()
    return {
        "seconds": seconds,
        "ess": ess,
        "rate": ess / seconds,
        "gradients": posterior.chain_stats["evaluations"].sum(),
    }


def main(names: list[str]) -> None:
    peers, rate_ratios, time_ratios = json.loads(PEER_RESULTS.read_text()), [], []
    ulam.sample(ulam.Model("x ~ normal(0, 1)")).summary()  # Imports are not timed, for the peers either.
    print("| Model | ulam, ms | Gradients | ESS | ESS/s | Best peer | Its ESS/s | Ratio | Ratio of times from text |")
    print("|---|--:|--:|--:|--:|---|--:|--:|--:|")
    for name in names or PROBLEMS:
        data = load(name)
        runs = [measure(name, data, seed) for seed in range(1 if name == PROBLEMS[-1] else 5)]
        ours = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        best = max(peers[name], key=lambda run: run["ess"] / run["seconds"])
        rate_ratios.append(ours["rate"] * best["seconds"] / best["ess"])
        time_ratio = min(run["compile"] + run["seconds"] for run in peers[name]) / ours["seconds"]
        time_ratios += [time_ratio] * (name in THE_EIGHT)
        print(
            f"| {name} | {1e3 * ours['seconds']:,.0f} | {ours['gradients']:,.0f} | {ours['ess']:,.0f} "
            f"| {ours['rate']:,.0f} | {best['peer']} | {best['ess'] / best['seconds']:,.0f} "
            f"| {rate_ratios[-1]:.1f} | {time_ratio:.0f} |",
            flush=True,
        )
    print(f"\nESS/s: geometric mean {statistics.geometric_mean(rate_ratios):.1f}, least {min(rate_ratios):.1f}")
    if time_ratios:
        print(f"From text: geometric mean {statistics.geometric_mean(time_ratios):.0f}, least {min(time_ratios):.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
