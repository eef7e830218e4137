"""Integrate a formula, as in: ulam integrate "sin(x*y)" x=0:1 y=0:x --rtol 1e-5"""

import argparse
import re
from pathlib import Path

import ulam
from ulam.integration.api import METHODS
from ulam.integration.region import MAX_DIMENSION
from ulam.options import whole_number

# A colon inside square brackets belongs to a slice.
_LIMITS = re.compile(r"((?:[^:\[\]]|\[[^\[\]]*\])+):(.+)")
_VECTOR = re.compile(r"x\[(\d{1,9})\]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula")
    parser.add_argument(
        "names",
        nargs="+",
        metavar="NAME=LOWER:UPPER",
        help="a variable and its limits, the outermost first; x[8]=0:1 for a vector of 8; or a=2.5 for a parameter",
    )
    parser.add_argument("--rtol", type=float, help="relative error to reach (1e-3 if nothing else is given)")
    parser.add_argument("--atol", type=float, help="absolute error to reach")
    parser.add_argument("--evals", type=float, help="evaluations to spend; with a tolerance, a cap")
    parser.add_argument("--method", default="auto", choices=METHODS)
    parser.add_argument("--iterations", action="store_true", help="also print the iteration table")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write the iteration table, with every digit")


def run(arguments: argparse.Namespace) -> ulam.Integral:
    limits, params = _read_names(arguments.names)
    options = {name: getattr(arguments, name) for name in ("rtol", "atol", "evals", "method", "seed", "threads")}
    result = ulam.integrate(arguments.formula, limits, params=params, **options)
    print(result.summary() if arguments.iterations else result)
    if arguments.out:
        result.to_polars().write_csv(arguments.out)
    return result


def _read_names(words: list[str]) -> tuple[dict[str, tuple[str, ...]] | list[tuple[str, ...]], dict[str, object]]:
    from ulam import _core
    from ulam.language.formula import build_real

    limits, params = {}, dict[str, object]()
    for word in words:
        name, _, value = (part.strip() for part in word.partition("="))
        if not name or not value:
            raise ulam.InputError(f"Write {word!r} as name=lower:upper for a variable, or name=value for a parameter.")
        if name in limits or name in params:
            raise ulam.InputError(f"The name {name!r} is given twice.")
        if match := _LIMITS.fullmatch(value):
            limits[name] = match.groups()
        else:
            params[name] = build_real(value, _core.Graph(), params, f"the value of {name}").values
    if not limits:
        raise ulam.InputError("No variable has limits. Give them with a colon, as in x=0:1.")
    if len(limits) == 1 and (vector := _VECTOR.fullmatch(next(iter(limits)))):
        return [*limits.values()] * whole_number("The length of x", int(vector[1]), 1, MAX_DIMENSION), params
    return limits, params
