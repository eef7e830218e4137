"""The `ulam` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence

import ulam
from ulam.cli import app, integrate, sample

_COMMANDS = {"integrate": integrate, "sample": sample, "app": app}

NOT_RELIABLE, BAD_INPUT, INTERRUPTED = 3, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ulam",
        description=ulam.__doc__,
        epilog=f"Exit status: 0 for a reliable result, {NOT_RELIABLE} for one that is not, {BAD_INPUT} for an error.",
    )
    parser.add_argument("--version", action="version", version=f"ulam {ulam.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        if command is not app:
            subparser.add_argument("--seed", type=int, help="repeats a run exactly")
            subparser.add_argument("--threads", type=int, help="by default, every core")
    arguments = parser.parse_args([_protected(word) for word in (sys.argv[1:] if argv is None else argv)])

    try:
        with warnings.catch_warnings():
            # The printed result carries the verdict.
            warnings.simplefilter("ignore", ulam.ReliabilityWarning)
            result = _COMMANDS[arguments.command].run(arguments)
            return 0 if result is None or result.reliable else NOT_RELIABLE
    except (ulam.InputError, ulam.NumericalError, OSError) as error:
        print(f"ulam: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt as stop:
        print(stop.result if isinstance(stop, ulam.Interrupted) else "Stopped.")
        return INTERRUPTED


def _protected(word: str) -> str:
    """argparse would take the formula `-log(x)` for an option, but not with a space in it."""
    return f"{word} " if word.startswith("-") and not word.startswith("--") and word != "-h" else word
