"""Blind searches of random simulated systems: what is found, what is invented, and whether the intervals cover."""

import sys
import time
import warnings

import numpy as np

import ulam
from planets import nights, observe


def search(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    rows, count = int(rng.choice([25, 50, 100, 200])), seed % 4
    days = int(rng.choice([400, 1500, 4000]))
    times = nights(rng, rows, days) if rng.random() < 0.7 else np.sort(rng.uniform(0, days, rows))
    periods, amplitudes = np.exp(rng.uniform(np.log([2, 3]), np.log([days, 100]), (count, 2))).T
    shapes = rng.beta(1, 2.5, count).clip(max=0.9), rng.uniform(0, 2 * np.pi, count), rng.uniform(0, periods)
    planets = np.column_stack([periods, amplitudes, *shapes])
    start = time.process_time()
    posterior = ulam.sample(ulam.models.radial_velocity(*observe(rng, times, planets)), seed=seed, progress=False)
    seconds = time.process_time() - start
    claimed = posterior.planets(least_probability=0.9)
    cycles_apart = np.ptp(times) * np.abs(1 / claimed["period"].to_numpy()[:, None] - 1 / periods)
    matches = cycles_apart <= cycles_apart.min(axis=1, initial=1, keepdims=True)
    scores = [
        (claimed[name][int(row)] - planets[planet, place]) / claimed[f"{name}_err"][int(row)]
        for row, planet in np.argwhere(matches)
        for place, name in enumerate(["period", "semi_amplitude"])
    ]
    outcome = {
        "systems": 1,
        "reliable": posterior.reliable,
        "planets": count,
        "found": matches.any(axis=0).sum(),
        "invented": (~matches.any(axis=1)).sum() * posterior.reliable,
        "estimates": len(scores),
        "within 1 error": np.sum(np.abs(scores) < 1),
        "within 2": np.sum(np.abs(scores) < 2),
        "CPU seconds": seconds,
    }
    print(f"{seed}: {rows} rows, {days} days, P K e {planets[:, :3].round(2).tolist()}, p(k) {posterior.p_k[count]}")
    print("   ", describe(outcome), *posterior.warnings[: not posterior.reliable], flush=True)
    return outcome


def describe(outcome: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in outcome.items())


if __name__ == "__main__":
    warnings.simplefilter("ignore", ulam.ReliabilityWarning)
    outcomes = [search(seed) for seed in map(int, sys.argv[1:] or range(40))]
    print("In all:", describe({name: sum(outcome[name] for outcome in outcomes) for name in outcomes[0]}))
