"""A normal of which only a part could be seen."""

import streamlit as st
from kit.data import choose_data, column
from kit.jobs import Job, call
from kit.sampling import plot, sampling_job
from kit.workbench import workbench

import ulam

EXAMPLES = {
    "Heights of recruits": {
        "about": "Simulated, with a mean of 168 and an sd of 7. Nobody under 165 cm was taken.",
        "file": "recruits.csv",
        "lower": "165",
    },
    "Grains between two sieves": {
        "about": "Simulated, with a mean of 410 and an sd of 60. Only grains from 300 to 500 µm were kept.",
        "file": "grains.csv",
        "lower": "300",
        "upper": "500",
    },
}


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    name = data.fields.choice("Values", "values", data.numbers)
    with st.container(horizontal=True):
        lower = data.fields.number("None was seen below", "lower", placeholder="no limit")
        upper = data.fields.number("None was seen above", "upper", placeholder="no limit")
    if lower is None and upper is None:
        raise ulam.InputError("Give at least one of the limits beyond which no value could be seen.")
    model = call("ulam.models.truncated_normal", column(name), lower=lower, upper=upper)
    steps = data.complete_rows([name]) | {"model": model}
    return sampling_job(data, name, steps, {"Fit": plot(), "Correlations": plot("pair")}, numbers_per_draw=2)


workbench("Truncated data", "Finds the mean and spread of a whole population, when only a part could be seen.", form)
