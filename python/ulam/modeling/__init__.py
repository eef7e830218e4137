"""Bayesian models: their language, supports and distributions, and the log density that they compile to."""
