"""Fits a curve, a regression, groups or any model text to a table."""

from typing import Any

import streamlit as st
from kit import model_forms
from kit.data import Data, choose_data
from kit.jobs import Job, Ref, call
from kit.model_forms import Written, columns_in
from kit.sampling import plot, sampling_job
from kit.workbench import workbench

EXAMPLES: dict[str, dict[str, Any]] = {
    "A decay with a background": {
        "about": "Simulated, with A = 120, tau = 4 and B = 15.",
        "file": "decay.csv",
        "errors": "error (1/s)",
        "formula": "A * exp(-x/tau) + B",
        "A prior": "positive",
        "tau prior": "between",
        "tau from": "0.1",
        "tau to": "50",
    },
    "Enzyme kinetics": {
        "about": "Simulated, with V = 200, K = 0.06 and a scatter of 9.",
        "file": "enzyme.csv",
        "formula": "V * x / (K + x)",
        "V prior": "positive",
        "K prior": "any size between",
    },
    "A line with outliers": {
        "about": "Simulated, as 1 + 0.5 x with three wild points. Try the normal scatter too.",
        "file": "outliers.csv",
        "scatter": "with outliers",
    },
    "Crop yield: a regression": {
        "about": "Simulated. A millimetre of rain adds 0.004, a kilogram of nitrogen 0.01, and sandy soil −0.6.",
        "file": "crops.csv",
        "form": "Regression",
        "predictors": ["rain (mm)", "nitrogen (kg/ha)", "soil"],
    },
    "Dose and response: yes or no": {
        "about": "Simulated, with log odds of −3 + 0.6 × dose.",
        "file": "doses.csv",
        "form": "Regression",
        "kind": "yes or no",
    },
    "Eight laboratories: groups": {
        "about": "Simulated. The laboratories' means lie about 10, with a spread of 0.3.",
        "file": "laboratories.csv",
        "form": "Groups",
    },
}
FORMS = {"Curve": model_forms.curve, "Regression": model_forms.regression, "Groups": model_forms.groups}
TEXT = "Model text"
HINT = "One statement to a line, such as `mu ~ normal(0, 5)`. A name with spaces goes in backticks."


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    kind = data.fields.tabs("The form of the model", "form", [*FORMS, TEXT])
    written = typed(data) if kind == TEXT else filled_in(data, kind)
    steps = data.complete_rows(columns_in(written.text, data))
    return sampling_job(
        data,
        written.title,
        steps | {"model": call("ulam.Model", written.text, data=Ref("rows"))},
        {
            "Fit": plot("fit", written.against) if written.against else plot("fit"),
            "Correlations": plot("pair"),
            "Predictions": plot("predictive"),
        },
        methods=["nuts", "tempering", "slice", "ensemble", "metropolis"],
        init=written.init,
        labels=written.labels,
    )


def filled_in(data: Data, kind: str) -> Written:
    fields = data.fields
    written = st.session_state[fields.key("written")] = FORMS[kind](data)

    def edit() -> None:
        st.session_state[fields.key("form")], st.session_state[fields.key("text")] = TEXT, written.text

    with st.expander("The model that this form writes"):
        st.code(written.text, language=None, wrap_lines=True)
        st.button("Edit this text", on_click=edit)
    return written


def typed(data: Data) -> Written:
    fields = data.fields
    last: Written = st.session_state.get(fields.key("written"), Written([], ""))
    if not st.session_state.get(fields.key("text"), "").strip():
        st.session_state[fields.key("text")] = last.text
    text = fields.text("The model", "text", height=220, help=HINT)
    used = columns_in(text, data)
    against = last.against if last.against in used else None
    against = fields.choice(
        "Plot the fit against", f"against {against}", used, used.index(against) if against else None
    )
    return Written([text.rstrip()], f"a model of {data.name}", against)


workbench("Fit a model", "Finds a model's parameters from your data, with errors that you can quote.", form)
