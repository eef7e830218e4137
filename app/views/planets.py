"""Planets, from a star's radial velocities."""

from typing import Any

import streamlit as st
from kit.data import choose_data, column
from kit.jobs import Job, call
from kit.sampling import plot, sampling_job
from kit.workbench import workbench

import ulam

EXAMPLES: dict[str, dict[str, Any]] = {
    "A hot Jupiter": {
        "about": "Simulated, with a period of 3.52 days and a semi-amplitude of 85 m/s.",
        "file": "hot_jupiter.csv",
        "most": 2,
    },
    "Two planets, two instruments": {
        "about": "Simulated, with periods of 17.3 and 211 days, and semi-amplitudes of 6 and 11 m/s.",
        "file": "two_planets.csv",
        "instrument": "instrument",
    },
}
NOISES = {"white": "white", "a spotted, turning star": "gp"}
TRENDS = ["none", "a line", "a parabola"]


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    fields = data.fields
    with st.container(horizontal=True):
        names = [
            fields.choice(label, label, data.numbers, place)
            for place, label in enumerate(["Time", "Velocity", "Error"])
        ]
    with st.container(horizontal=True):
        instrument = fields.choice("Instrument", "instrument", data.usable, None, help="Each gets its own zero point.")
        most = fields.count("Most planets", "most", 1, 8, 4)

    def own_settings() -> dict[str, Any]:
        with st.container(horizontal=True):
            noise = NOISES[fields.choice("Noise", "noise", list(NOISES))]
            trend = TRENDS.index(fields.choice("Trend", "trend", TRENDS))
        with st.container(horizontal=True):
            periods = [fields.number(f"{end} period", end, placeholder="automatic") for end in ("Shortest", "Longest")]
        if periods.count(None) == 1:
            raise ulam.InputError("Give both the shortest and the longest period, or neither.")
        return {"noise": noise, "trend": trend, "period_range": None if None in periods else tuple(periods)}

    model = call("ulam.models.radial_velocity", *map(column, names), instrument=column(instrument), max_planets=most)
    return sampling_job(
        data,
        data.name,
        data.complete_rows([*names, instrument]) | {"model": model},
        {"Fit": plot(), "Orbits": plot("orbits"), "Periods": plot("periods"), "How many": plot("k")},
        tables={"Planets": call("result.planets"), "How many": call("result.k_table")},
        own_settings=own_settings,
        leading_table="Planets",
        labels={"k": "number of planets"},
    )


workbench("Planets", "Searches a star's radial velocities for planets: how many, and on what orbits.", form)
