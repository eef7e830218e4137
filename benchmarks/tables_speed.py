"""A million rows: `ulam.read_table` with no options, beside Polars with the right ones."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import ulam

ROWS = 1_000_000
REPEATS = 5


def seconds(read: Callable[[], pl.DataFrame]) -> float:
    start = time.perf_counter()
    read()
    return time.perf_counter() - start


def main() -> None:
    rng = np.random.default_rng(0)
    numbers = pl.DataFrame({"n": np.arange(ROWS), **{name: rng.normal(size=ROWS).round(7) for name in "xyz"}})
    labelled = numbers.with_columns(site=pl.Series(rng.choice(["north", "south", "site 3"], ROWS)))
    gaps = labelled.with_columns(pl.when(pl.col("n") % 50 > 0).then("y"))
    late = numbers.with_columns(pl.when(pl.col("n") != 777_777).then("y"))
    european = {"separator": ";", "decimal_comma": True}
    cases = {
        "commas": (numbers.write_csv(), {}),
        "with text": (labelled.write_csv(), {}),
        "tabs, NA": (gaps.write_csv(separator="\t", null_value="NA"), {"separator": "\t", "null_values": "NA"}),
        "title, semicolons, decimal commas": ("Run 7\n" + labelled.write_csv(**european), european | {"skip_rows": 1}),
        "spaces": (numbers.write_csv(separator=" "), {"separator": " "}),
        "one NA, far down": (late.write_csv(null_value="NA"), {"null_values": "NA"}),
        "UTF-8 names": (numbers.rename({"x": "size µm"}).write_csv(), {}),
        "Windows-1252": (numbers.rename({"x": "size µm"}).write_csv(), {"encoding": "cp1252"}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        for name, (text, options) in cases.items():
            path.write_bytes(text.encode(options.get("encoding", "utf-8")))
            readers = [partial(ulam.read_table, path), partial(pl.read_csv, path, **options)]
            assert readers[0]().equals(readers[1]())
            ours, theirs = np.min([[seconds(read) for read in readers] for _ in range(REPEATS)], axis=0)
            print(f"{name:36} ulam {ours * 1e3:5.0f} ms   Polars {theirs * 1e3:5.0f} ms   {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
