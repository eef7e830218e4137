"""Forms that write a model's text: a curve, a regression and groups."""

from dataclasses import dataclass, field

import polars as pl
import streamlit as st

import ulam
from kit.data import Data
from kit.fields import Fields, literal
from ulam.notation import latex, names, quoted, renamed

MOST_PARAMETERS = 30
MOST_LEVELS = 30

# The text of each prior, and the numbers that it takes with their starting values.
_PRIORS: dict[str, tuple[str, dict[str, float]]] = {
    "any value": ("flat()", {}),
    "positive": ("flat(lower=0)", {}),
    "between": ("uniform({}, {})", {"from": 0, "to": 1}),
    "about": ("normal({}, {})", {"mean": 0, "sd": 10}),
    "any size between": ("log_uniform({}, {})", {"from": 0.001, "to": 1000}),
}
_PRIOR_HELP = (
    "What is known before the data. “Between” is uniform, “about” is normal, and “any size between” is uniform in the "
    "logarithm."
)
_SCATTERS = {"normal": "normal({}, {})", "with outliers": "student_t(4, {}, {})"}
_RESPONSES = {"counts": "poisson(exp({}))", "yes or no": "bernoulli(logit={})"}


@dataclass
class Written:
    """A model that a form wrote."""

    lines: list[str]
    title: str
    against: str | None = None
    """The column to plot the fit against."""
    init: dict[str, float] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"


def curve(data: Data) -> Written:
    fields = data.fields
    left, middle, right = st.columns(3)
    with left:
        x = fields.choice("x", "x", data.numbers)
    with middle:
        y = fields.choice("y", "y", data.numbers, 1)
    with right:
        errors = fields.choice(
            "Errors of y", "errors", data.numbers, None, help="With none, the scatter is fitted too."
        )
    line = "c0 + c1*x" if {"a", "b"} & {*data.table.columns} else "a + b*x"
    formula = fields.text("y =", "formula", line, help="Any name that is not x or a column is a parameter.")
    st.latex(f"y = {latex(formula)}")
    mean = renamed(formula, {"x": x})
    unknown = [name for name in names(mean) if name not in column_names(data.table)]
    used = columns_in(mean, data)
    if y in (*used, errors):
        raise ulam.InputError(f"The column {y!r} is y, so it cannot also be x, the errors or a name in the formula.")
    if others := [name for name in used if name != x]:
        st.caption(f"Taken from the table: {' '.join(map(literal, others))}")
    if not 1 <= len(unknown) <= MOST_PARAMETERS:
        raise ulam.InputError(f"The formula needs from 1 to {MOST_PARAMETERS} parameters, such as a and b in a + b*x.")

    written = Written([], f"{y} = {formula}", x if x in used else None)
    for name in unknown:
        with st.container(horizontal=True):
            written.lines.append(f"{quoted(name)} ~ {_prior(fields, name, f'Prior of {literal(name)}')}")
    if fields.switch(
        "Start from guesses (init)", "guesses", help="It helps where the curve could fit in several ways."
    ):
        with st.container(horizontal=True):
            guesses = {name: fields.number(literal(name), f"{name} guess", width=110) for name in unknown}
        written.init = {name: guess for name, guess in guesses.items() if guess is not None}
    written.lines += _observation(data, y, mean, errors, fields.choice("Scatter", "scatter", list(_SCATTERS)), unknown)
    return written


def regression(data: Data) -> Written:
    fields = data.fields
    left, right = st.columns(2)
    with left:
        y = fields.choice("Explain", "y", data.numbers, len(data.numbers))
    with right:
        kind = fields.choice("which is", "kind", [*_SCATTERS, *_RESPONSES], help="Yes or no is 1 or 0.")
    others = [name for name in data.usable if name != y]
    first = [name for name in data.numbers if name != y][:1]
    predictors = fields.several("from", "predictors", others, first, max_selections=MOST_PARAMETERS)
    with st.container(horizontal=True):
        prior = _prior(fields, "effects", "Prior of each effect")

    intercept = _unused("intercept", data)
    lines, terms = [f"{intercept} ~ flat()"], [intercept]
    for predictor in predictors:
        for label, term in _terms(data, predictor).items():
            effect = _unused(label, data, *terms)
            lines.append(f"{effect} ~ {prior}")
            terms.append(f"{effect} * {term}")
    mean = " + ".join(terms)
    if kind in _RESPONSES:
        lines.append(f"{quoted(y)} ~ {_RESPONSES[kind].format(mean)}")
    else:
        lines += _observation(data, y, mean, None, kind, [])
    return Written(lines, f"{y} from {', '.join(predictors)}", predictors[0] if len(predictors) == 1 else None)


def groups(data: Data) -> Written:
    fields = data.fields
    left, right = st.columns(2)
    with left:
        y = fields.choice("Measurements", "y", data.numbers, len(data.numbers))
        errors = fields.choice(
            "Their errors", "errors", data.numbers, None, help="With none, the scatter is fitted too."
        )
    with right:
        group = fields.choice(
            "Groups", "group", sorted(set(data.usable) - {y}, key=lambda name: (name in data.numbers, name))
        )
        pooled = fields.choice(
            "The groups are", "pooling", ["alike", "unrelated"], help="Alike: they share a population."
        )
    levels = data.table.drop_nulls([name for name in (y, group, errors) if name])[group].unique().sort().to_list()
    index = f"codes({quoted(group)})" if group in data.numbers else quoted(group)
    means, size = _unused("group_mean", data), f"size={len(levels)}"
    if pooled == "unrelated":
        lines = [f"{means} ~ flat({size})"]
    else:
        overall, spread, offsets = (_unused(name, data) for name in ("overall_mean", "spread_of_groups", "offset"))
        with st.container(horizontal=True):
            lines = [f"{overall} ~ {_prior(fields, 'overall', 'Prior of the overall mean')}"]
        lines.append(f"{spread} ~ half_normal(2 * std({quoted(y)}))")
        # Sampling the means themselves suits groups that the data tell well apart, and offsets suit the rest.
        if fields.switch("The groups differ by much more than their errors", "distinct"):
            lines.append(f"{means} ~ normal({overall}, {spread}, {size})")
        else:
            lines += [f"{offsets} ~ normal(0, 1, {size})", f"{means} = {overall} + {spread} * {offsets}"]
    lines += _observation(data, y, f"{means}[{index}]", errors, "normal", [])
    labels = {f"{means}[{code}]": f"mean of {level}" for code, level in enumerate(levels)}
    return Written(lines, f"{y} by {group}", group, labels=labels)


def column_names(table: pl.DataFrame) -> dict[str, str]:
    """The columns, by the names that `names` gives them."""
    return {found: name for name in table.columns if "`" not in name for found in names(f"`{name}`", constants=True)}


def columns_in(text: str, data: Data) -> list[str]:
    known = column_names(data.table)
    return [known[name] for name in names(text, constants=True) if name in known]


def _prior(fields: Fields, name: str, label: str) -> str:
    text, arguments = _PRIORS[fields.choice(label, f"{name} prior", list(_PRIORS), help=_PRIOR_HELP)]
    numbers = (fields.needed_number(word.title(), f"{name} {word}", start) for word, start in arguments.items())
    return text.format(*(repr(number).removesuffix(".0") for number in numbers))


def _observation(data: Data, y: str, mean: str, errors: str | None, scatter: str, taken: list[str]) -> list[str]:
    scale = quoted(errors) if errors else _unused("scatter", data, *taken)
    prior = [] if errors else [f"{scale} ~ half_cauchy(std({quoted(y)}))"]
    return [*prior, f"{quoted(y)} ~ {_SCATTERS[scatter].format(mean, scale)}"]


def _terms(data: Data, predictor: str) -> dict[str, str]:
    """A slope for a column of numbers. For one of labels, the difference of each from the first."""
    if predictor in data.numbers:
        return {f"slope of {predictor}": quoted(predictor)}
    levels = data.table[predictor].drop_nulls().cast(pl.String).unique().sort().to_list()
    if len(levels) > MOST_LEVELS:
        raise ulam.InputError(
            f"{predictor!r} has {len(levels):,} labels, and a regression takes {MOST_LEVELS}. Try Groups."
        )
    terms = {}
    for level in levels[1:]:
        mark = "'" if '"' in level else '"'
        if mark in level or not level.isprintable():
            raise ulam.InputError(f"The label {level!r} cannot go in a model. Take out its quotes or line ends.")
        terms[f"{predictor}: {level} vs {levels[0]}"] = f"({quoted(predictor)} == {mark}{level}{mark})"
    return terms


def _unused(name: str, data: Data, *taken: str) -> str:
    """A name for a parameter that no column has."""
    name = " ".join(name.replace("`", "'").split())
    while name in data.table.columns or name in taken:
        name += "_"
    return quoted(name)
