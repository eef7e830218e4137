"""Kernels with their settings, for `ulam.sample(model, method=...)`.

A kernel here only describes a move. Warm-up makes and tunes one for each chain, so it can be used for many runs.
"""

from ulam.kernels.base import Kernel
from ulam.kernels.gibbs import Gibbs
from ulam.kernels.jump import Jump
from ulam.kernels.standard import NUTS, Ensemble, Metropolis, Slice, Tempering

__all__ = ["NUTS", "Ensemble", "Gibbs", "Jump", "Kernel", "Metropolis", "Slice", "Tempering"]
