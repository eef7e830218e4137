"""The data that the sampling benchmarks fit. It imports nothing of ulam, so that the peers' environment can use it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
POSTERIORDB = ROOT.parent / "shared" / "data" / "posteriordb"
PEER_RESULTS = ROOT / "build" / "sampling-peers.json"

THE_EIGHT = ("eight_schools", "kidiq", "earnings", "sblrc", "arK", "garch", "low_dim_gauss_mix", "gp_pois_regr")
PROBLEMS = (*THE_EIGHT, "logistic_2000x20", "hierarchical_1000", "logistic_100000x50")


def load(name: str) -> dict[str, Any]:
    """A posteriordb data set, or simulated data."""
    rng = np.random.default_rng(1)
    if name.startswith("logistic"):
        rows, columns = map(int, name.partition("_")[2].split("x"))
        x = rng.normal(size=(rows, columns))
        chance = 1 / (1 + np.exp(-x @ rng.normal(size=columns) / np.sqrt(columns)))
        return {"X": x, "y": (rng.random(rows) < chance).astype(int)}
    if name.startswith("hierarchical"):
        group, x = rng.integers(1000, size=10_000), rng.normal(size=10_000)
        return {"group": group, "x": x, "y": rng.normal(1, 0.7, 1000)[group] + 0.5 * x + rng.normal(size=10_000)}
    data = json.loads(next(POSTERIORDB.glob(f"{name}-*.json")).read_text())["data"]
    return {key: np.array(value) if isinstance(value, list) else value for key, value in data.items()}
