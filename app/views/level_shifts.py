"""Steps in a noisy series."""

import streamlit as st
from kit.counting import counting_job
from kit.data import choose_data, column
from kit.jobs import Job, call
from kit.workbench import workbench

EXAMPLES = {
    "A sensor that was knocked": {
        "about": "Simulated. The level shifts at 60, 110 and 170 hours, under noise of 0.25.",
        "file": "sensor.csv",
    },
    "A river before and after a dam": {"about": "Simulated. The flow falls by 250 in 1968.", "file": "river.csv"},
}


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    with st.container(horizontal=True):
        x = data.fields.choice("Time or place", "x", data.times)
        y = data.fields.choice("Values", "y", [name for name in data.numbers if name != x])
    sd = data.fields.number("Size of the noise, if you know it", "sd", placeholder="find it")
    return counting_job(data, "shifts", [x, y], call("ulam.models.level_shifts", data.time_column(x), column(y), sd=sd))


workbench("Level shifts", "Finds the steps in a noisy series: how many there are, where, and how high.", form)
