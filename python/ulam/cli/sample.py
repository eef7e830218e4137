"""Sample a model's posterior, as in: ulam sample model.txt --data run.csv --out draws.parquet"""

import argparse
import json
from pathlib import Path
from typing import Any

import ulam
from ulam.kernels.standard import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file that holds the model's text")
    parser.add_argument("--data", type=Path, metavar="FILE", help="a CSV or Parquet table, or a JSON object of arrays")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the draws to a .parquet or .csv file")
    parser.add_argument("--method", default="auto", choices=METHODS)
    parser.add_argument("--chains", type=float, default=4)
    parser.add_argument("--draws", type=float, help="draws kept from each chain (1000); with --ess, a cap")
    parser.add_argument("--warmup", type=float, help="iterations of tuning; by default, as many as the model needs")
    parser.add_argument("--thin", type=float, default=1, help="iterations to each draw that is kept")
    parser.add_argument("--ess", type=float, help="run until every quantity has this effective sample size")


def run(arguments: argparse.Namespace) -> ulam.Posterior:
    if arguments.out:
        _check_output(arguments.out, inputs=[arguments.model, arguments.data])
    try:
        text = arguments.model.read_text("utf-8-sig")
    except UnicodeError:
        raise ulam.InputError(f"{arguments.model} is not UTF-8 text. Save it as UTF-8.") from None
    model = ulam.Model(text, data=_read_data(arguments.data) if arguments.data else None)
    names = ("method", "chains", "draws", "warmup", "thin", "ess", "seed", "threads")
    try:
        posterior = ulam.sample(model, **{name: getattr(arguments, name) for name in names})
    except ulam.Interrupted as stop:
        if arguments.out and stop.result.log_density.size:
            _write(stop.result, arguments.out)
        raise
    print(posterior)
    if arguments.out:
        _write(posterior, arguments.out)
    return posterior


def _check_output(path: Path, inputs: list[Path | None]) -> None:
    """Before the run, whose draws would otherwise be lost."""
    if path.suffix.lower() not in (".parquet", ".csv"):
        raise ulam.InputError(f"--out must end in .parquet or .csv, not {path.name!r}.")
    if path.is_dir() or not path.parent.is_dir():
        raise ulam.InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")
    if path.exists() and any(other and path.samefile(other) for other in inputs):
        raise ulam.InputError(f"--out would overwrite {path}, which is also an input.")


def _write(posterior: ulam.Posterior, path: Path) -> None:
    frame = posterior.to_polars()
    (frame.write_csv if path.suffix.lower() == ".csv" else frame.write_parquet)(path)


def _read_data(path: Path) -> Any:
    import polars as pl

    content, kind = path.read_bytes(), path.suffix.lower()
    try:
        if kind == ".json":
            if not isinstance(data := json.loads(content), dict):
                raise ValueError('it must be one object of names and arrays, as in {"y": [1, 2]}')
            return data
        table = pl.read_parquet(content) if kind == ".parquet" else pl.read_csv(content, infer_schema_length=None)
    except (ValueError, RecursionError, pl.exceptions.PolarsError) as error:
        expected = {".json": "JSON", ".parquet": "Parquet"}.get(kind, _PLAIN_CSV)
        raise ulam.InputError(f"{path} cannot be read as {expected}: {str(error).splitlines()[0]}") from None
    # A misread column would be missing from the data, and the model would take its name for a parameter.
    for name in table.columns if kind != ".parquet" else ():
        if (reason := _why_misread(name)) is not None:
            raise ulam.InputError(f"{path} cannot be read as {_PLAIN_CSV}: the column name {name!r} {reason}.")
    return table


_PLAIN_CSV = "a plain CSV file (UTF-8, with commas, and the names in its first row)"


def _why_misread(name: str) -> str | None:
    if any(mark in name for mark in ";\t|"):
        return "holds another separator"
    if any(mark in name for mark in "\ufffd\0\r"):
        return "is in another encoding, or has other line ends"
    if name != name.strip() or name.startswith("#"):
        return "has a space or # at its edge"
    if "_duplicated_" in name:
        return "shows that a name is empty or repeated"
    return None
