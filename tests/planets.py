"""Simulated radial velocities, with an orbit solver that shares nothing with the product's."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def keplerian(time, period, amplitude, e, omega, periastron):
    mean = 2 * np.pi * ((time - periastron) / period % 1)
    anomaly = np.full_like(mean, np.pi)
    for _ in range(30):
        anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
    true = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(anomaly / 2), np.sqrt(1 - e) * np.cos(anomaly / 2))
    return amplitude * (np.cos(true + omega) + e * np.cos(omega))


def nights(rng, count, days, scatter=0.08):
    """From one site, in seasons of eight months."""
    clear = np.flatnonzero(np.arange(days) % 365 < 240)
    return 2_455_000.3 + np.sort(rng.choice(clear, count, replace=False) + rng.normal(0, scatter, count))


def observe(rng, time, planets, jitter=1.0):
    """The times, velocities and errors."""
    errors = rng.uniform(0.8, 1.5, len(time))
    signal = sum(keplerian(time, *planet) for planet in planets)
    return time, signal + rng.normal(0, np.hypot(errors, jitter)), errors


def spots(rng, time, amplitude, period, coherence):
    lag = np.abs(time[:, None] - time)
    kernel = np.exp(-lag / (period * coherence)) * (
        np.cos(2 * np.pi * lag / period) + 0.3 * np.cos(4 * np.pi * lag / period)
    )
    return amplitude * np.linalg.cholesky(kernel + 1e-9 * np.eye(len(time))) @ rng.normal(size=len(time))
