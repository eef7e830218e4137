"""Sample a model's posterior, as in: ulam sample model.txt --data run.csv --out draws.parquet"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import ulam
from ulam.kernels.standard import METHODS

_TABLE_OPTIONS: dict[str, dict[str, Any]] = {
    "delimiter": {"help": "the character between cells"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "a point or a comma"},
    "header": {"action": argparse.BooleanOptionalAction, "help": "whether a row holds the names"},
    "skip_rows": {"type": int, "help": "the rows above the table"},
    "missing": {"action": "append", "metavar": "MARK", "help": "a mark of a missing value, as in --missing=-999"},
    "text": {"action": "append", "metavar": "COLUMN", "help": "a column to keep as text"},
    "encoding": {},
    "sheet": {"help": "the name of a workbook's sheet"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file that holds the model's text")
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="a text table, a workbook, Parquet, or a JSON object of arrays"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the draws to a .parquet or .csv file")
    parser.add_argument("--method", default="auto", choices=METHODS)
    parser.add_argument("--chains", type=float, default=4)
    parser.add_argument("--draws", type=float, help="draws kept from each chain (1000); with --ess, a cap")
    parser.add_argument("--warmup", type=float, help="iterations of tuning; by default, as many as the model needs")
    parser.add_argument("--thin", type=float, default=1, help="iterations to each draw that is kept")
    parser.add_argument("--ess", type=float, help="run until every quantity has this effective sample size")
    table = parser.add_argument_group("reading the table", "What is left out is found from the file.")
    for name, settings in _TABLE_OPTIONS.items():
        table.add_argument("--" + name.replace("_", "-"), **settings)


def run(arguments: argparse.Namespace) -> ulam.Posterior:
    if arguments.out:
        _check_output(arguments.out, inputs=[arguments.model, arguments.data])
    try:
        text = arguments.model.read_text("utf-8-sig")
    except UnicodeError:
        raise ulam.InputError(f"{arguments.model} is not UTF-8 text. Save it as UTF-8.") from None
    model = ulam.Model(text, data=_read_data(arguments) if arguments.data else None)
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


def _read_data(arguments: argparse.Namespace) -> Any:
    path = arguments.data
    if path.suffix.lower() != ".json":
        options = {name: value for name in _TABLE_OPTIONS if (value := getattr(arguments, name)) is not None}
        reading = ulam.inspect_table(path, **options)
        for doubt in reading.warnings:
            print(f"ulam: {path.name}: {doubt}", file=sys.stderr)
        return reading.table
    try:
        if not isinstance(data := json.loads(path.read_bytes()), dict):
            raise ValueError('it must be one object of names and arrays, as in {"y": [1, 2]}')
    except (ValueError, RecursionError) as error:
        raise ulam.InputError(f"{path} cannot be read as JSON: {error}") from None
    return data
