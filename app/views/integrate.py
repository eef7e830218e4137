"""Integrates a typed formula."""

import graphlib
import math
import re
from typing import Any

import streamlit as st
from kit.fields import Fields, choose_example, literal
from kit.jobs import SEED, Job, call
from kit.workbench import workbench

import ulam
from ulam.notation import latex, names, value

MOST_NAMES = 30
MOST_DIMENSIONS = 100
MOST_EVALS = 1e12
METHODS = ["auto", "plain", "sobol", "vegas", "vegas+"]
COMPARED_EVALS = 500_000
HISTOGRAMS, BINS = 2, 25

EXAMPLES: dict[str, dict[str, Any]] = {
    "Over a triangle": {
        "about": "A limit may use another variable. The answer is 0.1199059.",
        "formula": "sin(x*y)",
        "y to": "x",
    },
    "A narrow peak in 8 dimensions": {
        "about": "Here x is a vector. The answer is 1, to 11 digits.",
        "formula": "(a/pi)^4 * exp(-a * sum((x - 0.5)^2))",
        "dimensions": 8,
        "a role": "is fixed",
        "a value": "100",
    },
    "Black-body radiation": {
        "about": "A limit may be infinite. The answer is π⁴/15, or 6.493939.",
        "formula": "x^3 / expm1(x)",
        "x to": "inf",
    },
    "The volume of a ball": {
        "about": "A comparison is 1 where it holds, and 0 elsewhere. The answer is 4π/3, or 4.18879.",
        "formula": "x^2 + y^2 + z^2 < 1",
        **{f"{name} from": "-1" for name in "xyz"},
    },
    "A singularity": {"about": "It is infinite at 0, and yet the answer is 4.", "formula": "-ln(x) / sqrt(x)"},
    "One that diverges": {"about": "There is no answer, and the verdict says so.", "formula": "1/x", "evals": "1e6"},
}


def form(page: str) -> Job:
    fields = choose_example(page, EXAMPLES)
    why = "Write * to multiply and ^ for a power. There are pi, e, inf, and functions such as exp, ln, sqrt and erf."
    formula = fields.text("Formula", "formula", help=why)
    typeset = st.empty()
    typeset.latex(latex(formula))
    ranges, params = variables(fields, formula)
    limits: Any = outermost_first(ranges)
    if list(ranges) == ["x"]:
        why = "With more than one, x is a vector: write x[0], x[1] and so on, or sum(x^2)."
        least = max((int(index) + 1 for index in re.findall(r"x\[(\d\d?)\]", formula)), default=0)
        name = f"dimensions from {least}" if least else "dimensions"
        dimensions = fields.count("Dimensions of x", name, least or 1, MOST_DIMENSIONS, least or 1, help=why)
        if dimensions > 1 or least:
            limits = [ranges["x"]] * dimensions
            ranges = {"x[0]": ranges["x"]}
    typeset.latex(latex(formula, limits))
    compares = fields.switch("Compare the methods side by side", "compare", help="Each gets as many points.")

    with st.expander("Advanced settings"):
        options, seed = settings(fields)
        histograms = chosen_histogram(fields)
    if ulam.notation.is_one_real_number(formula, limits, params):
        histograms = histograms or usual_histograms(ranges, params)
    if compares:
        options |= {"evals": options["evals"] or COMPARED_EVALS, "rtol": None, "atol": None}
    options |= {"params": params or None, "seed": SEED}
    steps = {"result": call("ulam.integrate", formula, limits, **options, histograms=histograms or None)}
    for method in METHODS * compares:
        if method != options["method"]:
            name = f"result_{method.replace('+', '_plus')}"
            steps[name] = call("ulam.integrate", formula, limits, **options | {"method": method})

    charts = {"Convergence": call("result.plot"), "Trained map": call("result.plot", "map")}
    tables = {"Iterations": call("result.to_polars")}
    for number, name in enumerate(histograms, 1):
        steps[f"histogram_{number}"] = call("result.histograms.get", name)
        label = f"Histogram of {name}" if name.isalnum() or name == "x[0]" else f"Histogram {number}"
        charts[label], tables[label] = call(f"histogram_{number}.plot"), call(f"histogram_{number}.to_polars")
    return Job(formula, steps, charts, tables, seed)


def variables(fields: Fields, formula: str) -> tuple[dict[str, tuple[str, str]], dict[str, float]]:
    """A row of fields for each name in the formula, and in the limits."""
    ranges, params, found = {}, {}, names(formula) or ["x"]
    for name in found:
        if len(found) > MOST_NAMES:
            raise ulam.InputError(f"The app takes {MOST_NAMES} names. For more variables, use a vector x.")
        role, first, second = st.columns([3, 2, 2])
        with role:
            is_fixed = fields.choice(literal(name), f"{name} role", ["runs", "is fixed"]) == "is fixed"
        if is_fixed:
            with first:
                params[name] = fields.needed_number("at", f"{name} value", 1)
            continue
        with first:
            lower = fields.text("from", f"{name} from", "0")
        with second:
            upper = fields.text("to", f"{name} to", "1")
        ranges[name] = (lower, upper)
        found += [other for other in names(f"{lower}, {upper}") if other not in found]
    if not ranges:
        raise ulam.InputError("Every name is fixed. Let at least one run between limits.")
    return ranges, params


def outermost_first(ranges: dict[str, tuple[str, str]]) -> dict[str, tuple[str, str]]:
    needs = {name: [other for other in names(", ".join(pair)) if other in ranges] for name, pair in ranges.items()}
    try:
        return {name: ranges[name] for name in graphlib.TopologicalSorter(needs).static_order()}
    except graphlib.CycleError as error:
        raise ulam.InputError(f"The limits go round in a circle: {' needs '.join(error.args[1])}.") from None


def settings(fields: Fields) -> tuple[dict[str, Any], int | None]:
    left, right = st.columns(2)
    with left:
        options = {
            "rtol": fields.number("Relative error (rtol)", "rtol", placeholder="1e-3"),
            "evals": fields.number("Points (evals)", "evals", placeholder="as needed", help="With an error, a cap."),
        }
        seed = fields.seed()
    with right:
        options["atol"] = fields.number("Absolute error (atol)", "atol", placeholder="none")
        options["method"] = fields.choice("Method", "method", METHODS)
    if (options["evals"] or 0) > MOST_EVALS:
        raise ulam.InputError(f"The app takes at most {MOST_EVALS:.0e} points.")
    return options, seed


def chosen_histogram(fields: Fields) -> dict[str, Any]:
    observable, first, second = st.columns([3, 2, 2])
    with observable:
        formula = fields.text("Histogram of", "histogram", placeholder="such as x*y").strip()
    with first:
        lower = fields.needed_number("between", "histogram start", 0)
    with second:
        upper = fields.needed_number("and", "histogram end", 1)
    return {formula: call("np.linspace", lower, upper, BINS + 1)} if formula else {}


def usual_histograms(ranges: dict[str, tuple[str, str]], params: dict[str, float]) -> dict[str, Any]:
    """Of the first variables whose limits are finite numbers."""
    histograms = {}
    for name, pair in ranges.items():
        if set(names(", ".join(pair))) <= set(params):
            lower, upper = sorted(value(limit, params) for limit in pair)
            if 1e-9 * abs(upper) < upper - lower < math.inf:
                histograms[name if name == "x[0]" else ulam.notation.quoted(name)] = call(
                    "np.linspace", lower, upper, BINS + 1
                )
    return dict(list(histograms.items())[:HISTOGRAMS])


workbench("Integrate", "Type a formula, give each variable its limits, and get the integral with its error.", form)
