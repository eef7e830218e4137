"""The eight posteriordb models at default settings, against their reference posteriors."""

import math

import pytest

import posteriordb
import ulam
from chains import errors

pytestmark = pytest.mark.skipif(not posteriordb.AVAILABLE, reason=posteriordb.WHY_UNAVAILABLE)

REFERENCE_DRAWS = 10_000


def worst_error(posterior, reference):
    """The largest gap in a mean, a variance or a tail's mass, in units of both runs' Monte Carlo error."""
    frame, gaps = posterior.to_polars(), []
    for label, truth in reference.items():
        x = frame[label].to_numpy().reshape(4, -1)
        z = (x - truth["mean"]) / truth["sd"]
        for values, expected in [(z, 0), (z**2, 1), (x < truth["q05"], 0.05), (x < truth["q95"], 0.95)]:
            gap = abs(values.mean() - expected)
            ours = gap / errors(values, expected)[0] if gap else 1
            gaps.append(gap / math.hypot(ours, values.std() / math.sqrt(REFERENCE_DRAWS)))
    return max(gaps)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", posteriordb.NAMES)
def test_the_posterior_matches_its_reference(name, seed):
    posterior = ulam.sample(posteriordb.model(name), seed=seed)
    assert posterior.reliable
    assert worst_error(posterior, posteriordb.reference(name)) < 4.5


def test_a_wrong_prior_is_caught():
    name = "garch-garch11"
    model = ulam.Model(posteriordb.TEXTS[name] + "    target += -log(1 - alpha1)", data=posteriordb.data(name))
    assert worst_error(ulam.sample(model, seed=0), posteriordb.reference(name)) > 6
