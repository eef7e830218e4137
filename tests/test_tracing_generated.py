"""Generated functions, with branches, loops, helpers and shared lists, give the same compiled as called.

The operations are all correctly rounded, so both give the same bits, and take the same side of every comparison.
"""

import math
import operator
import random
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traced import check, check_batch, some_points
from ulam.tracing import Untraceable, arithmetic

# Ties and zeros are where comparisons, `max` and division go wrong.
POINTS = np.vstack([some_points(3, 25), np.random.default_rng(0).choice([-1, 0.25, 0.5, 1, 2], (15, 3))])


class Writer:
    def __init__(self, rng):
        self.rng = rng

    def fill(self, forms, depth):
        """Picks a form, and writes numbers for each N in it, conditions for each C and indices for each I."""
        parts = {"N": lambda: self.number(depth - 1), "C": lambda: self.condition(depth - 1), "I": self.index}
        return "".join(parts[letter]() if letter in parts else letter for letter in self.rng.choice(forms))

    def index(self):
        return self.rng.choice(["0", "1", "-1", "i", "i"])

    def number(self, depth):
        if depth <= 0 or self.rng.random() < 0.2:
            return self.fill(
                ["a", "b", "x[I]", "x[I]", "float(x[I])", "p[I]", "q[I]", "u[I]", "i", "0.5", "2", "-1"], 0
            )
        forms = """(N + N); (N - N); (N * N); (N / (abs(N) + 1)); (-N); max(N, N); min(N, N, N); (N if C else N);
            math.sqrt(abs(N)); math.sqrt(N + 1); (N or N); (N and N); math.floor(N); (1.5 / float(N)); helper(N, q);
            sum(1 for t in x if t > N); max([t * N for t in p]); float(np.where(C, N, N)); np.maximum(u, N)[I];
            len([t for t in x if t < N]); int(C); (lambda t=N: t * a)(); [N, N][int(C)]; table['k']"""
        return self.fill([form.strip() for form in forms.split(";")], depth)

    def condition(self, depth):
        forms = ["N < N", "N >= N", "N == N", "x[I] > 0.5", "x[I] > N", "N < N <= N"]
        if depth > 0:
            forms += ["(C and C)", "(C or C)", "(not C)", "any(t > N for t in x)", "all(t != N for t in q)"]
        return self.fill(forms, depth)

    def block(self, depth, in_loop):
        return ["    " + line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        kind = self.rng.choice(["plain", "plain", "if", "if", "exit", "for", "while"]) if depth else "plain"
        if kind == "plain":
            forms = ["a = N", "b += N", "a, b = b, N", "p[I] = N", "q[I] += N", "u[I] = N", "u *= 0.5", "u = u + N"]
            return [self.fill([*forms, "q = p", "q = [N, N]", "p.append(N)", "table['k'] = N", "u = u[::-1]"], 2)]
        if kind == "exit":
            exits = ["return [N, a, b, p[0], q[1], u[0]]", "raise ValueError", *["break", "continue"] * 2 * in_loop]
            return [self.fill(["if C:"], 2), "    " + self.fill(exits, 1)]
        otherwise = ["else:", *self.block(depth - 1, in_loop)] if self.rng.random() < 0.4 else []
        if kind == "if":
            return [self.fill(["if C:"], 2), *self.block(depth - 1, in_loop), *otherwise]
        if kind == "for":
            head = self.rng.choice(["for i in range(2):", "for i, a in enumerate(x[1:]):", "for b in q[:2]:"])
            return [head, *self.block(depth - 1, True), *otherwise]
        head = [f"k{depth} = 0", self.fill([f"while k{depth} < 2:", f"while k{depth} < 3 and C:"], 1)]
        return [*head, f"    k{depth} += 1", *self.block(depth - 1, True), *otherwise]

    def function(self):
        start = "    a, b, i, p, q, u, table = x[0], 1, 0, [0.5, x[1]], [x[2], 2], x * 2, {'k': 0}"
        end = "    return [table['k'], a, b, p[-1], q[0], u[1]]"
        return "\n".join(["def f(x):", start, *self.block(3, False), *self.block(2, False), end])


def helper(value, items):
    if value > 1:
        return 1
    return value * items[0]


def compare(source):
    """Says whether the function compiled."""
    scope = {"math": math, "np": np, "helper": helper}
    exec(source, scope)
    try:
        check(scope["f"], points=POINTS, may_always_raise=True)
    except Untraceable:
        return False
    return True


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False))
def test_generated_functions(rng):
    compare(Writer(rng).function())


def test_most_generated_functions_compile():
    assert np.mean([compare(Writer(random.Random(seed)).function()) for seed in range(60)]) > 0.6


def test_the_comparison_catches_a_planted_bug(monkeypatch):
    monkeypatch.setitem(arithmetic.OPERATORS, ">=", operator.gt)
    with pytest.raises(AssertionError):
        for seed in range(200):
            compare(Writer(random.Random(seed)).function())


ARRAY_FORMS = """(A + A); (A * A); A.T; A[::-1]; A[0]; A[:, 1]; A[..., -1]; A[:, None]; A[None]; A[1:]; A[:, :2];
    A[..., [0, 1]]; A[A > 0.5]; A[m]; A[m, 0]; A[:, m]; A.sum(axis=0); A.sum(axis=-1); A.max(axis=1, keepdims=True);
    A.ravel(); (A > 0.5); A.reshape(-1, 1); A.reshape(len(x), -1); np.where(A > 0, A, 2); np.stack([A, A], axis=-1);
    np.concatenate([A, A]); np.hstack([A, A]); np.array([A, A]); np.roll(A, 1, -1); (A @ A); np.cumsum(A, axis=-1);
    np.ones(A.shape); A.copy(); np.zeros_like(A); np.asarray(A); A.astype(int); (A * 1j); A.real; np.squeeze(A);
    np.swapaxes(A, 0, -1); sum(A); c"""
ARRAY_STATEMENTS = """u = A; v = A; u += A; v *= 2; u[0] = A; v[..., 0] = A; u[:] = A; u[m] = A; v[m] += 1;
    u[u > 1] = 0; v[:, 1] -= A; u, v = v, u; u[:, m] = A; u.T[0] = A"""


def array_function(rng, batch_axis):
    def fill(forms, depth):
        leaf = rng.choice("xuv")
        form = rng.choice(forms.split(";")).strip() if depth > 0 else leaf
        return "".join(fill(ARRAY_FORMS, rng.randint(0, depth - 1)) if letter == "A" else letter for letter in form)

    first = "x[:, 0]" if batch_axis == 0 else "x[0]"
    lines = [f"u, v, m, c = x + 1, x * x, {first} > 0.5, np.arange(3.0)"]
    lines += [fill(ARRAY_STATEMENTS, 3) for _ in range(rng.randint(0, 3))]
    return "\n    ".join(["def f(x):", *lines, f"return {{'u': u, 'v': v, 'w': {fill(ARRAY_FORMS, 2)}}}"])


def compare_arrays(source, batch_axis):
    """Says whether the function runs and compiles."""
    scope = {"np": np}
    exec(source, scope)
    points = some_points(3)
    try:
        with warnings.catch_warnings(action="error"):
            scope["f"]({None: points[0], 0: points, -1: points.T.copy()}[batch_axis])
    except (ValueError, IndexError, TypeError, AttributeError, Warning):
        return False
    try:
        check(scope["f"]) if batch_axis is None else check_batch(scope["f"], batch_axis)
    except Untraceable:
        return False
    return True


@pytest.mark.parametrize("batch_axis", [None, 0, -1])
def test_generated_functions_of_arrays_and_their_views(batch_axis):
    assert (
        sum(compare_arrays(array_function(random.Random(seed), batch_axis), batch_axis) for seed in range(1500)) > 150
    )
