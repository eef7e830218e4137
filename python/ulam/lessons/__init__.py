"""Small demonstrations of why Monte Carlo works, and of how it fails."""

from ulam.lessons.averages import central_limit, importance_sampling, large_numbers
from ulam.lessons.chains import random_walk, two_modes
from ulam.lessons.grids import false_peaks, riemann_sums
from ulam.lessons.lesson import Lesson

__all__ = [
    "Lesson",
    "central_limit",
    "false_peaks",
    "importance_sampling",
    "large_numbers",
    "random_walk",
    "riemann_sums",
    "two_modes",
]
