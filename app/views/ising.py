"""The Ising model on a square lattice."""

from typing import Any

import streamlit as st
from kit.fields import choose_example
from kit.jobs import Job, call
from kit.sampling import plot, sampling_job
from kit.workbench import workbench

MOST_SIDE = 512
MOST_TEMPERATURES = 50
EXAMPLES: dict[str, dict[str, Any]] = {
    "Through the transition": {
        "about": "An infinite lattice becomes a magnet below a temperature of 2.269.",
        "size": 8,
        "count": 7,
        "temperature": "1.7",
    },
    "At the critical point": {"about": "There are domains of every size.", "size": 16, "temperature": "2.269"},
    "A cold magnet": {"about": "For an infinite lattice, the magnetisation is 0.911319.", "temperature": "2"},
}


def form(page: str) -> Job:
    fields = choose_example(page, EXAMPLES)
    with st.container(horizontal=True):
        size = fields.count("Spins along each side", "size", 2, MOST_SIDE, 32)
        field = fields.needed_number("Magnetic field", "field", 0)
    with st.container(horizontal=True):
        count = fields.count("Temperatures", "count", 1, MOST_TEMPERATURES, 1)
        first = fields.needed_number("from" if count > 1 else "Temperature", "temperature")
        temperature = call("np.linspace", first, fields.needed_number("to", "last", 3.2), count) if count > 1 else first
    return sampling_job(
        fields,
        f"{size} × {size} spins",
        {"model": call("ulam.models.ising", size, temperature, field)},
        {**({"Scan": plot("scan")} if count > 1 else {}), "Lattice": plot("lattice")},
        tables={"Thermodynamics": call("result.scan")},
        methods=["metropolis", "heat_bath", "wolff"],
        leading_table="Thermodynamics",
        numbers_per_draw=3 * count,
    )


workbench("Ising", "Spins that like to agree with their neighbours: the simplest model of a magnet.", form)
