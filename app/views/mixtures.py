"""A mixture of an unknown number of normals."""

from kit.counting import counting_job
from kit.data import choose_data, column
from kit.jobs import Job, call
from kit.workbench import workbench

EXAMPLES = {
    "Lengths of fish": {"about": "Simulated, as three year classes at 12, 21 and 29 cm.", "file": "fish.csv"},
    "Two kinds of eruption": {"about": "Simulated, as two groups at 2.0 and 4.3 minutes.", "file": "eruptions.csv"},
}


def form(page: str) -> Job:
    data = choose_data(page, EXAMPLES)
    name = data.fields.choice("Values", "values", data.numbers)
    k = data.fields.count("Number of groups, if you know it", "k", 1, 30, placeholder="find it")
    return counting_job(data, "groups", [name], call("ulam.models.mixture", column(name), k=k))


workbench("Mixtures", "Finds how many groups hide in one column of numbers, and the size and place of each.", form)
