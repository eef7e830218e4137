"""Error bars hold. `make coverage-study` does the same with more seeds, beside vegas."""

from types import SimpleNamespace

import numpy as np
import pytest

import ulam
from calibration import Coverage, coverage
from integrals import AWKWARD, COURSE_GAUSSIAN, HARD, ORDINARY, TRIANGLE, genz


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@named(ORDINARY)
def test_ordinary_integrals_at_default_settings(case):
    assert coverage(case, 40 if case.name == "camel 8" else 200).faults() == []


@named(ORDINARY)
def test_ordinary_integrals_on_a_budget(case):
    assert coverage(case, 100, evals=1e5).faults(may_flag=True) == []


@named(HARD)
def test_hard_integrals_are_right_or_flagged(case):
    assert coverage(case, 20 if case.name == "ridge" else 100, evals=1e5).faults(hard=True) == []


@named(AWKWARD)
def test_awkward_integrals_are_solved(case):
    runs = coverage(case, 100, **{"evals": 1e4} if case.hard else {})
    assert runs.faults(hard=True) == []
    assert case.hard or runs.flagged.mean() <= 0.05


@pytest.mark.parametrize("method", ["plain", "sobol", "vegas", "vegas+"])
@pytest.mark.parametrize("options", [{"evals": 3e4}, {"rtol": 1e-2}], ids=str)
def test_every_method(method, options):
    for case in [TRIANGLE, genz(3, draw=1)[1], *[COURSE_GAUSSIAN] * method.startswith("vegas")]:
        assert coverage(case, 200, method=method, **options).faults() == []


def test_plain_errors_are_those_of_the_variance():
    # x² has variance 4/45, and the error of its error is 1/sqrt(2 dof) with at least 1000 degrees of freedom.
    result = ulam.integrate("x^2", {"x": (0, 1)}, method="plain", evals=1e5, seed=0)
    assert result.sdev == pytest.approx((4 / 45 / 1e5) ** 0.5, rel=4 / 2000**0.5)


@pytest.mark.parametrize("method", ["sobol", "vegas+"])
def test_q_is_uniform(method):
    runs = [
        ulam.integrate("exp(x*y)", {"x": (0, 1), "y": (0, 1)}, evals=4e4, method=method, seed=s) for s in range(400)
    ]
    for level in [0.1, 0.5]:
        assert abs(np.mean([level > run.Q for run in runs]) - level) < 4 * (level * (1 - level) / 400) ** 0.5


@pytest.mark.parametrize(
    ("bias", "scale", "fault"),
    [(1.5, 1, "under 90% within 2σ"), (0, 0.55, "under 90% within 2σ"), (0, 2, "over 80% within 1σ")],
)
def test_the_harness_catches_a_planted_bug(bias, scale, fault):
    def run(seed):
        result = ulam.integrate(TRIANGLE.formula, TRIANGLE.limits, evals=1e4, seed=seed)
        return SimpleNamespace(mean=result.mean + bias * result.sdev, sdev=scale * result.sdev)

    assert fault in Coverage.of(run, TRIANGLE.exact, 200).faults()
