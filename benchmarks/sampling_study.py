"""Statistical studies that are too long for the tests: calibration, false alarms, and the honesty of error bars."""

import sys

import numpy as np

import posteriordb
import ulam
from chains import CALIBRATION_MODEL, KERNELS, calibration_p_value, false_alarm_rate, quietly


def calibration() -> bool:
    print("| Kernel | p-value over 2000 fits | With a dropped Jacobian, 300 fits |\n|---|--:|--:|")
    passed = True
    for method in KERNELS:
        sound = calibration_p_value(method, 2000)
        broken = calibration_p_value(method, 300, CALIBRATION_MODEL + "    target += -log(sigma)")
        print(f"| {method} | {sound:.2f} | {broken:.0e} |", flush=True)
        passed &= broken < 0.001 < sound
    return passed


def alarms() -> bool:
    print("| ESS | Quantities | Runs | Not reliable | R-hat over 1.01 |\n|--:|--:|--:|--:|--:|")
    rates = []
    for ess, columns, runs in [(450, 1, 2000), (450, 10, 1000), (450, 100, 300), (1000, 1000, 60)]:
        rate, bare = false_alarm_rate(runs, ess, columns, seed=1)
        print(f"| {ess} | {columns} | {runs} | {rate:.1%} | {bare:.0%} |", flush=True)
        rates.append(rate)
    return max(rates) < 0.05


def models(runs: int = 100) -> bool:
    """The scatter of the means between runs, in units of the errors that the runs claim, should be 1."""
    print(f"| Model | Not reliable, of {runs} | Scatter over claimed error, largest |\n|---|--:|--:|")
    passed = True
    for name in posteriordb.NAMES:
        model, failures, means, errors = posteriordb.model(name), 0, [], []
        for seed in range(runs):
            posterior = quietly(ulam.sample, model, seed=seed)
            failures += not posterior.reliable
            summary = posterior.summary()
            means.append(summary["mean"].to_numpy())
            errors.append(summary["mcse"].to_numpy())
        scatter = np.sqrt(np.mean(np.square((means - np.mean(means, axis=0)) / errors), axis=0)).max()
        print(f"| {name.partition('-')[0]} | {failures} | {scatter:.2f} |", flush=True)
        passed &= failures < 0.05 * runs and scatter < 1 + 4 / np.sqrt(2 * runs)
    return passed


if __name__ == "__main__":
    studies = {"calibration": calibration, "alarms": alarms} | ({"models": models} if posteriordb.AVAILABLE else {})
    outcomes = [studies[name]() for name in sys.argv[1:] or studies]
    sys.exit(not all(outcomes))
