"""A job is a list of calls, held as data. The app carries out the very calls that it writes into the script.

Only the pages name functions. What users type is only ever an argument, and is written out by `repr`.
"""

import base64
import functools
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import ulam

MOST_BYTES_IN_A_SCRIPT = 200_000
_LINE = 100


@dataclass(frozen=True)
class Ref:
    """What an earlier step gave."""

    name: str


@dataclass(frozen=True)
class Saved:
    """The content of a table's file."""

    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Call:
    function: str
    """A dotted name that begins with `ulam`, `np` or an earlier step. After a bare dot, it is a method of the first
    argument."""
    args: tuple[Any, ...]
    options: dict[str, Any]


def call(function: str, /, *args: Any, **options: Any) -> Call:
    """Options that are None are left to their defaults."""
    return Call(function, args, {name: value for name, value in options.items() if value is not None})


SEED = Ref("seed")


@dataclass
class Job:
    title: str
    steps: dict[str, Any]
    """By name. The main result is `result`, and others that are compared with it begin with `result_`."""
    charts: dict[str, Call]
    tables: dict[str, Call]
    seed: int | None = None
    leading_table: str | None = None
    """One of `tables` that answers the question, to show above the estimates."""
    labels: dict[str, str] = field(default_factory=dict)
    """Plainer names for some of the result's quantities."""
    numbers_per_draw: int = 100
    """Roughly, for a model that does not tell."""
    known: dict[str, Any] = field(default_factory=dict, compare=False)
    """What some steps give, where the page has already worked that out."""


def evaluate(item: Any, names: dict[str, Any], **more_options: Any) -> Any:
    match item:
        case Call(function=method, args=[owner, *args]) if method.startswith("."):
            return evaluate(
                Call(f"owner{method}", tuple(args), item.options), names | {"owner": evaluate(owner, names)}
            )
        case Call():
            first, *rest = item.function.split(".")
            function: Any = functools.reduce(getattr, rest, ({"ulam": ulam, "np": np} | names)[first])
            return function(*evaluate(item.args, names), **evaluate(item.options, names), **more_options)
        case Ref():
            return names[item.name]
        case Saved():
            return item.content
        case dict():
            return {key: evaluate(value, names) for key, value in item.items()}
        case list() | tuple():
            return type(item)(evaluate(value, names) for value in item)
    return item


def script(job: Job, seed: int, remark: str = "") -> str:
    """Python that repeats the job. The remark is the app's own, never a user's."""
    lines = [f"seed = {seed}", *(_assignment(name, item) for name, item in job.steps.items()), ""]
    lines += [f"print({name})" for name in job.steps if name.startswith("result")]
    lines += ["", "# The full output, as Polars tables. Save one with .write_csv(path) or .write_parquet(path)."]
    lines += [_assignment("tables", job.tables), "", "# The charts. Save one with .save(path), as HTML, SVG or PDF."]
    lines += [_assignment("charts", job.charts)]
    calls = [item for item in job.steps.values() if isinstance(item, Call)]
    files = [item for item in job.steps.values() if isinstance(item, Saved)]
    imports = ["import base64"] * any(_source(file).startswith("base64.") for file in files)
    imports += ["import numpy as np"] * any("function='np." in repr(item) for item in calls) + ["import ulam"]
    head = f'"""Repeats a run of the ulam app. It was made with ulam {ulam.__version__}.{remark}"""'
    return "\n".join([head, "", *imports, "", *lines, ""])


def _assignment(name: str, item: Any) -> str:
    is_apart = isinstance(item, Saved) and len(item.content) > MOST_BYTES_IN_A_SCRIPT
    return "# The table is too long to copy here. Run this in the folder that holds it.\n" * is_apart + (
        f"{name} = {_source(item)}"
    )


def _source(item: Any, indent: str = "") -> str:
    inner = indent + "    "

    def joined(opening: str, parts: list[str], closing: str) -> str:
        line = f"{opening}{', '.join(parts)}{closing}"
        if len(line) + len(indent) < _LINE and "\n" not in line:
            return line
        return "".join([opening, "\n", *(f"{inner}{part},\n" for part in parts), indent, closing])

    match item:
        case Call(function=method, args=[owner, *args]) if method.startswith("."):
            return _source(Call(_source(owner, indent) + method, tuple(args), item.options), indent)
        case Call():
            options = [f"{name}={_source(value, inner)}" for name, value in item.options.items()]
            return joined(f"{item.function}(", [_source(arg, inner) for arg in item.args] + options, ")")
        case Ref():
            return item.name
        case Saved():
            return _file_source(item)
        case dict():
            return joined("{", [f"{key!r}: {_source(value, inner)}" for key, value in item.items()], "}")
        case list():
            return joined("[", [_source(value, inner) for value in item], "]")
        case tuple():
            return joined("(", [_source(value, inner) for value in item], ",)" if len(item) == 1 else ")")
        case str() if "\n" in item and _fits_triple_quotes(item):
            return f'"""\\\n{item}"""'
        case float() if not np.isfinite(item):
            return f"float('{item}')"
    return repr(item)


def _fits_triple_quotes(text: str) -> bool:
    is_printable = text.replace("\n", "").replace("\t", "").isprintable()
    return is_printable and "\\" not in text and '"""' not in text and not text.endswith('"')


def _file_source(file: Saved) -> str:
    if len(file.content) > MOST_BYTES_IN_A_SCRIPT:
        return repr(file.name.replace("\\", "/").rpartition("/")[2])
    text = file.content.decode(errors="replace")
    if "\ufffd" not in text and _fits_triple_quotes(text):
        return f"{_source(text)}.encode()"
    lines = textwrap.wrap(base64.b64encode(file.content).decode(), _LINE)
    return "base64.b64decode({})".format(_source("\n".join(lines)))
