"""Tempering's search for modes, and its jumps between them."""

import numpy as np
import pytest

import ulam
from chains import assert_moments, errors, quietly
from ulam.kernels import Metropolis, Tempering


def two_normals(dimension, ratio, joined):
    return ulam.Model(f"""
        x ~ uniform(-50, 50, size={dimension})
        narrow = log(0.3) + {dimension} * log({ratio}) - sum((x - 20)^2) * {ratio}^2 / 2
        wide = log(0.7) - sum((x + 20)^2) / 2
        target += {joined}
    """)


def assert_masses_and_shapes(posterior, ratio):
    x = posterior.draws["x"]
    assert posterior.reliable
    assert errors(x[..., 0] > 0, 0.3) < 4
    assert_moments(np.where(x > 0, (x - 20) * ratio, x + 20), 0, 1)


@pytest.mark.parametrize("ratio", [10, 100])
@pytest.mark.parametrize("dimension", [3, 8])
def test_a_narrow_mode_with_a_wide_basin_is_found_and_weighed(dimension, ratio):
    model = two_normals(dimension, ratio, "where(sum(x) > 0, narrow, wide)")
    assert_masses_and_shapes(ulam.sample(model, method="tempering", init={"x": [-20] * dimension}, seed=1), ratio)


@pytest.mark.parametrize("ratio", [10, 100])
@pytest.mark.parametrize("dimension", [3, 8])
def test_a_mode_with_a_tiny_basin_is_weighed_if_the_chains_start_in_it(dimension, ratio):
    model = two_normals(dimension, ratio, "logsumexp([narrow, wide])")
    assert_masses_and_shapes(ulam.sample(model, method="tempering", init={"x": [20] * dimension}, seed=1), ratio)


def test_modes_that_are_not_normal_are_weighed():
    model = ulam.Model("""
        x ~ uniform(-50, 50, size=3)
        target += logsumexp([log(0.3 * 30^3) - 4 * sum(log1p((30 * (x - 20))^2)) - 3 * log(5 * pi / 16),
                             log(0.7 / 8) - sum(abs(x + 20))])
    """)
    assert errors(ulam.sample(model, method="tempering", seed=1).draws["x"][..., 0] > 0, 0.3) < 4


def test_one_mode_gets_no_jumps():
    posterior = ulam.sample(ulam.Model("x ~ normal(0, [0.01, 1, 100])"), method="tempering", seed=1)
    assert (posterior.chain_stats["peaks"] == 1).all()


def test_threads_do_not_change_the_jumps():
    model = two_normals(3, 10, "logsumexp([narrow, wide])")
    one, many = (ulam.sample(model, method="tempering", threads=threads, seed=1) for threads in (1, 3))
    assert (one.chain_stats["peaks"] == 2).all()
    assert (one.draws["x"] == many.draws["x"]).all()


def test_a_proposal_that_keeps_to_a_lattice_stays_on_it():
    model = ulam.Model("x ~ uniform(-50, 50)\ntarget += logsumexp([-(x - 5)^2 / 2, -(x + 5)^2 / 2])")
    hop = Metropolis(lambda values, rng: {"x": np.clip(values["x"] + rng.choice([-1, 1]), -49, 49)}, steps=1)
    posterior = quietly(ulam.sample, model, method=Tempering(hop), init={"x": 5}, chains=1, warmup=50, draws=50, seed=1)
    x = posterior.draws["x"]
    assert x.std() > 0
    assert x == pytest.approx(x.round(), abs=1e-6)
