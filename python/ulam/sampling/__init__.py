"""Markov chain Monte Carlo: the verb `sample`, and the `Posterior` that it returns."""

from ulam.sampling.posterior import Posterior
from ulam.sampling.verb import sample

__all__ = ["Posterior", "sample"]
