"""What the tests of models share."""

import numpy as np


def assert_gradient_is_right(model, position, beta=1.0):
    """Against a five-point difference of the density, along a few directions."""
    [row] = model.density.gradients(position[None], beta)
    assert np.isfinite(row).all()
    for direction in np.random.default_rng(0).normal(size=(3, len(position))):
        points = position + 1e-5 * np.array([[1], [-1], [2], [-2]]) * direction
        difference = model.density.log_terms(points) @ [1, beta] @ [8, -8, -1, 1] / 12e-5
        np.testing.assert_allclose(row[2:] @ direction, difference, rtol=1e-6, atol=1e-8 * (1 + abs(row[:2]).sum()))
