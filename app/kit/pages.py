"""The pages, by section of the menu. Each is a script in views/."""

PAGES = {
    "": {"integrate": "Integrate", "fit": "Fit a model", "learn": "Learn"},
    "Ready-made models": {
        "truncated": "Truncated data",
        "missing": "Missing values",
        "mixtures": "Mixtures",
        "change_points": "Change points",
        "level_shifts": "Level shifts",
        "planets": "Planets",
        "ising": "Ising",
    },
}
