"""Changes in the rate of events."""

import streamlit as st
from kit.counting import counting_job
from kit.data import choose_data
from kit.jobs import Job, call
from kit.workbench import workbench

import ulam

EXAMPLES = {
    "Accidents at a plant": {
        "about": "Simulated. There were 4 a year until 1985, and 1 a year after that.",
        "file": "accidents.csv",
        "start": "1950",
        "end": "2025",
    },
    "A burst of photons": {"about": "Simulated. The rate is 1 a second, but 6 from 40 to 55 s.", "file": "photons.csv"},
}


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    name = data.fields.choice("The time of each event", "times", data.times)
    with st.container(horizontal=True):
        start = data.fields.number("Watching began at", "start", placeholder="about the first event")
        end = data.fields.number("and ended at", "end", placeholder="about the last")
    if (start is None) != (end is None):
        raise ulam.InputError("Give both the beginning and the end of the watch, or neither.")
    model = call("ulam.models.change_points", data.time_column(name), window=None if start is None else (start, end))
    return counting_job(data, "changes", [name], model)


workbench("Change points", "From the times of events, finds whether their rate changed, how often, and when.", form)
