"""A loop over the points of a batch compiles if, and only if, its passes are independent."""

import math
import textwrap

import numpy as np
import pytest

from traced import check_batch, reason


def function(body):
    scope = {"np": np, "math": math, "log": []}
    exec("def f(x):\n    n = len(x); out = np.zeros(n)\n" + textwrap.indent(body, "    ") + "\n    return out", scope)
    return scope["f"]


INDEPENDENT = [
    "for i in range(x.shape[0]):\n s = 0\n for d in range(3): s += x[i, d] ** 2\n out[i] = math.exp(s) if s < 2 else 0",
    "for i in range(0, n):\n if x[i][0] < 0: continue\n out[i] += x[i] @ x[i, :]\n out[i] *= x[i, ..., -1]",
    "for i, (a, b, c) in enumerate(x): out[i] = max(a, b) * c",
    "w = np.sin(x[:, 0])\nfor i in range(n): out[i] = w[i] * (2 * x)[i, 1]\nout *= w",
    "for i in range(n): out[i] = sum(x[i, d] for d in range(3))\nfor i in range(n): out[i] *= x[i, 0]",
    "out = np.zeros((n, 3))\nfor p, row in zip(x, out): row[1:] = p[:2]; p[0] = 7\nout += x",
    "out = np.zeros((n, 3))\nfor i in range(n): out[i, int(x[i, 0] + 1)] += x[i, 1]",
    "for d in range(3):\n for i in range(n): out[i] += x[i, d] ** d",
    "for i in range(n):\n for v in x[i]:\n  if v < 0: break\n  out[i] += v",
    "for i in range(n):\n assert x[i, 0] > -5\n p = np.empty(2)\n p[:] = x[i, 1:]\n out[i] = p.prod()",
    "out = np.array([math.exp(-p @ p) if p[0] > 0 else 0 for p in x])",
    "out = [[p[0], 1] for p in x]",
    "out = x[:, 0] * [x[i, 1] for i in range(n)]",
    "out = []\nfor p in x:\n if p[0] > 0: out.append(p * 2)\n else: out.append(np.ones(3))\nout = np.asarray(out)",
]
DEPENDENT = [
    "s = 0\nfor i in range(n): s += x[i, 0]; out[i] = s",
    "for i in range(n): last = x[i, 0]\nout += last",
    "for i in range(n): last = x[i, 0]; out[i] = (lambda: last)()\nout += last",
    "s = 0\nfor i in range(n): s = (lambda: s + x[i, 0])(); out[i] = s",
    "s = np.zeros(1)\nfor i in range(n): s += x[i, 0]; out[i] = s[0]",
    "s = {'n': 0}\nfor i in range(n): s['n'] += 1; out[i] = s['n']",
    "s = iter(range(10**5))\nfor i in range(n): out[i] = next(s)",
    "for i in range(n): out[i] = 1; out *= 2",
    "for i in range(n): out += x[i, 0]",
    "for i in range(n): out[i] = x[i - 1, 0]",
    "for i in range(n): out[i] = i",
    "for i in range(n): out[i] = 1 if i else 2",
    "for i in range(n): out[i] = 1 if i == 0 else 2",
    "for i in range(n): out[i] = np.ones(100)[i]",
    "for i in range(n): out[i] = x[:, i][i]",
    "for i in range(n): out[i] = (x[:, 0] - x[i, 0]).max()",
    "for i in range(1, n): out[i] = 1",
    "for i, p in enumerate(x, 1): out[i] = 1",
    "for i in range(n): pass\nout[i] = 1",
    "for i in range(n):\n for j in range(n): out[i] += x[j, 0]",
    "for i in range(n):\n if x[i, 0] < 0: break\n out[i] = 1",
    "for i in range(n):\n out[i] = 1\n break",
    "for d in range(2):\n for i in range(n):\n  out[i] = 1\n  break",
    "for i in range(n):\n if x[i, 0] < 0: return out\n out[i] = 1",
    "y = x[x[:, 0] > 0]\nfor i in range(len(y)): out[i] = 1",
    "y = x[x[:, 0] > 0]\nfor i in range(n): out[i] = y[i, 0]",
    "rows = iter(x)\nout = [a[0] + b[0] for a, b in zip(rows, rows)]",
    "out = [p[0] for p in x if p[0] > 0]",
    "out = [v for p in x for v in p]",
    "out = []\nfor p in x: out.append(len(out))",
    "out = []\nsize = lambda v=out: len(v)\nfor p in x: out.append(size())",
    "out = []\nboth = [out]\nfor p in x: out.append(1.0)\nout = np.array(out) * len(both[0])",
    "out += len([p[0] for p in x])",
    "out += sum(p[0] for p in x)",
    "for p in x: log.append(p)",
]


@pytest.mark.parametrize("body", INDEPENDENT)
def test_independent_passes_compile(body):
    check_batch(function(body), 0)


def test_points_on_the_last_axis():
    def f(x):
        out = np.zeros((2, x.shape[1]))
        for i in range(x.shape[1]):
            out[0, i], out[1][i] = np.sum(x[:, i]), x[..., i][2]
        return [*out, [p[0] for p in x.T]]

    check_batch(f, -1)


@pytest.mark.parametrize("body", DEPENDENT)
def test_passes_that_see_each_other_are_declined(body):
    assert not reason(function(body), batch_axis=0).startswith("tracing it met")
