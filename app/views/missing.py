"""A table with gaps."""

from kit.data import NeedsInput, choose_data
from kit.jobs import Job, Ref, call
from kit.sampling import plot, sampling_job
from kit.workbench import workbench

MOST_COLUMNS = 30
EXAMPLES = {
    "A weather log": {"about": "Simulated. About one cell in seven was lost at random.", "file": "weather.csv"},
    "Patients who did not return": {
        "about": "Simulated, with a mean of 135 at both visits. Those with low pressure at first seldom came back.",
        "file": "visits.csv",
    },
}


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    names = data.fields.several("Columns", "columns", data.numbers, data.numbers[:6], max_selections=MOST_COLUMNS)
    if not names:
        raise NeedsInput("Choose the columns of numbers to use.")
    labels = {f"{kind}[{place}]": f"{kind} of {name}" for kind in ("mean", "sd") for place, name in enumerate(names)}
    for (row, first), (place, second) in ((a, b) for a in enumerate(names) for b in enumerate(names)):
        labels[f"cov[{row},{place}]"] = f"covariance of {first} and {second}"
    chosen = call("table.select", names)
    return sampling_job(
        data,
        ", ".join(names),
        data.steps | {"rows": chosen, "model": call("ulam.models.missing_normal", Ref("rows"))},
        {"Filled in": plot()},
        tables={"Missing cells": call("result.cells"), "Completed table": call("result.completed")},
        labels=labels,
        numbers_per_draw=min(sum(data.table[name].null_count() for name in names), 10_000) + (len(names) + 1) ** 2,
    )


workbench("Missing values", "Uses every row of a table with gaps, and says what the missing cells may have been.", form)
