"""Live demonstrations."""

from typing import Any

import streamlit as st
from kit.fields import Fields, choose_example
from kit.jobs import SEED, Job, call
from kit.workbench import workbench

DISTRIBUTIONS = ["die", "uniform", "exponential", "cauchy"]

# Each control is an option of the lesson's function, with its label, its values and the one to start from.
LESSONS: dict[str, dict[str, Any]] = {
    "Riemann sums and the curse of dimensionality": {
        "function": "riemann_sums",
        "text": "A Riemann sum cuts the region into cells, and adds up the function at their middles. In one dimension "
        "that is hard to beat. But *n* cells along each of *d* axes make $n^d$ in all, so the error falls only as "
        "$N^{-2/d}$ with the number of points *N*. That of random points falls as $N^{-1/2}$ in any dimension.",
        "try": "Raise the dimension until random points win.",
        "controls": {"dimension": ("Dimensions", range(1, 17), 1)},
    },
    "The law of large numbers": {
        "function": "large_numbers",
        "text": "The average of many independent draws settles on their mean. Every Monte Carlo estimate is such an "
        r"average, and its error shrinks as $1/\sqrt{N}$.",
        "try": "Choose the Cauchy distribution, whose tails are too heavy for the law.",
        "controls": {
            "distribution": ("Distribution", DISTRIBUTIONS, "die"),
            "draws": ("Draws", [100, 1000, 10_000, 100_000, 1_000_000], 10_000),
        },
    },
    "The central limit theorem": {
        "function": "central_limit",
        "text": "Whatever the shape of one draw's distribution, that of an average of many is nearly normal. This is "
        "what gives an error bar its meaning: the truth lies within two of them about 95% of the time.",
        "try": "Start from one draw, and watch the skew fade. Then try the Cauchy distribution.",
        "controls": {
            "distribution": ("Distribution", DISTRIBUTIONS, "exponential"),
            "terms": ("Draws in each average", [1, 2, 3, 5, 10, 30, 100, 1000], 5),
        },
    },
    "Importance sampling": {
        "function": "importance_sampling",
        "text": "How often does a normal variable pass a high threshold? Plain sampling almost never sees it happen. "
        "So draw from a normal that is shifted to where it does, and weigh each draw by how much too often it came up.",
        "try": "Move the shift well past the threshold. A poor choice is worse than none.",
        "controls": {"threshold": ("Threshold", range(1, 7), 4), "shift": ("Shift", range(11), 4)},
    },
    "VEGAS's false peaks, and VEGAS+": {
        "function": "false_peaks",
        "text": "VEGAS learns where the integrand is large along each axis separately. Two peaks on the diagonal look "
        "like two peaks on every axis, so it samples every combination of them, and most are empty. VEGAS+ also cuts "
        "the region into boxes, and moves its points to the boxes where the integrand varies.",
        "try": "Raise the dimension. The false peaks multiply, and the boxes grow coarse.",
        "controls": {"dimension": ("Dimensions", range(2, 9), 3)},
    },
    "Burn-in and autocorrelation": {
        "function": "random_walk",
        "text": "A Markov chain walks about a distribution in random steps. Its first steps, the burn-in, only tell "
        "where it began. After that each draw is still close to the last, so many draws are worth few independent "
        "ones. On the other pages, ulam chooses the burn-in and the step for you.",
        "try": "Throw away 300 steps. Then find the best step: both small and large ones waste draws.",
        "controls": {
            "burn_in": ("Steps to throw away", range(0, 1001, 100), 0),
            "step": ("Size of a step", [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 50], 0.5),
        },
    },
    "A chain stuck in one mode": {
        "function": "two_modes",
        "text": "A chain seldom crosses a deep valley, and while it stays on one side it looks perfectly healthy. Only "
        "chains that disagree give it away. Tempering runs hotter copies beside each chain, for which the valley is "
        "shallow, and swaps places with them.",
        "try": "Turn tempering on, or bring the modes closer.",
        "controls": {
            "distance": ("Distance between the modes", range(2, 31, 2), 16),
            "tempering": ("Tempering", [], False),
        },
    },
}


def control(fields: Fields, name: str, label: str, values: Any, default: Any) -> Any:
    if isinstance(default, bool):
        return fields.switch(label, name)
    if isinstance(default, str):
        return fields.choice(label, name, values, values.index(default))
    return fields.slider(label, name, list(values), default)


def form(page: str) -> Job:
    fields = choose_example(page, LESSONS, "Lesson")
    lesson = fields.example
    st.markdown(lesson["text"])
    options = {name: control(fields, name, *described) for name, described in lesson["controls"].items()}
    st.markdown(f"**Try this.** {lesson['try']}")
    steps = {"result": call(f"ulam.lessons.{lesson['function']}", **options, seed=SEED)}
    return Job(lesson["function"], steps, {"Chart": call("result.plot")}, {"Points": call("result.to_polars")})


workbench("Learn", "Why Monte Carlo works, and how it fails. The chart follows the controls.", form, is_live=True)
