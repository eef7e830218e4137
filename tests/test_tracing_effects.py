"""A trace neither drops a side effect nor causes one, and what it cannot follow it declines with a reason."""

import collections
import ctypes
import functools
import math
import numbers
import random
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest

from traced import check, reason, traced
from ulam.tracing import bytecode

calls, memo, total, tallies = [], {}, np.zeros(2), collections.defaultdict(int)
count, box, rng = 0, [[0.0]], np.random.default_rng(0)
ticks = iter(range(10**6))
stream = (value for value in range(10**6))


def counts(x):
    global count
    count += 1
    return x[0]


def appends(x):
    calls.append(x[0])
    return x[0]


def appends_in_a_corner(x):
    if x[0] < 1e-9:
        calls.append(x[0])
    return x[0]


def swallows_errors(x):
    try:
        calls.append(1)
    except BaseException:
        return 0.0
    return 1.0


def remembers(x):
    memo["last"] = x[0]
    return x[0]


def accumulates(x):
    view = total[:1]
    view += 1
    return x[0]


def writes_through_asarray(x):
    np.asarray(total).reshape(1, 2)[0, 0] = 1
    return x[0]


def extends_by_alias(x):
    mine = calls
    mine += [1]
    return x[0]


def changes_through_a_copy(x):
    box.copy()[0][0] = 1
    return x[0]


def changes_one_of_two(x):
    (box[0] if x[0] > 0 else [1.0])[0] = 2
    return x[0]


def changes_a_default(x, seen=[]):  # noqa: B006
    seen.append(1)
    return len(seen)


def counting_closure():
    n = 0

    def f(x):
        nonlocal n
        n += 1
        return x[0] * n

    return f


class Counter:
    def __init__(self):
        self.calls, self.points = 0, []

    def __call__(self, x):
        self.calls += 1
        return x[0]

    def record(self, x):
        self.points.append(x)
        return x[0]

    @property
    def next_weight(self):
        self.calls += 1
        return self.calls

    @functools.cached_property
    def norm(self):
        return 2.0


class Spy:
    def __getattribute__(self, name):
        calls.append(name)
        return 1.0


class Noisy(float):
    def __mul__(self, other):
        calls.append(other)
        return 0.0

    def __float__(self):
        calls.append(0)
        return 0.0


class Finalised:
    def __del__(self):
        calls.append("gone")


@functools.cache
def cached(n):
    return n


def catches(x):
    try:
        return math.log(x[0])
    except ValueError:
        return 0.0


def converges(x):
    term = 1.0
    while term > 1e-12:
        term *= x[0]
    return term


def converges_within_a_bound(x):
    root = 1.0
    for _ in range(10_000):
        root, before = (root + x[0] / root) / 2, root
        if abs(root - before) < 1e-12:
            return root
    raise ArithmeticError


def endless(x):
    while True:
        pass


def recurses(x):
    return 1 if x[0] < 0 else recurses(x - 1)


def imports_something_new(x):
    import this  # noqa: F401

    return x[0]


def changes_under_a_generator(x):
    scale, result = [1.0], 0
    for term in (scale[0] * v for v in x):
        scale[0] += 1
        result += term
    return result


def wants_numpy_to_raise(x):
    with np.errstate(invalid="raise"):
        return np.log(x[0])


counter, spy, noisy = Counter(), Spy(), Noisy(2)
logged = np.frompyfunc(calls.append, 1, 1)
foreign = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(calls.append)
singles, objects = np.ones(3, np.float32), np.array([noisy], object)

DECLINED = [
    (counts, "it changes the global variable `count`"),
    (appends, "it appends to the list `calls`"),
    (appends_in_a_corner, "it appends to the list `calls`"),
    (swallows_errors, "it appends to the list `calls`"),
    (lambda x: 2 * appends(x), "it appends to the list `calls`"),
    (remembers, "it changes the dict `memo`"),
    (accumulates, "it changes the array `view`"),
    (writes_through_asarray, "it changes the array `total`"),
    (extends_by_alias, "it changes the list `calls`"),
    (changes_through_a_copy, "it changes a list"),
    (changes_one_of_two, "it changes a list"),
    (changes_a_default, "it appends to the list `seen`"),
    (counting_closure(), "it changes the outer variable `n`"),
    (counter, "it sets the attribute `calls` of the Counter `self`"),
    (counter.record, "it appends to the list `self.points`"),
    (lambda x: x[0] * counter.next_weight, "it sets the attribute `calls`"),
    (lambda x: x[0] * counter.norm, "cached property `norm`"),
    (lambda x: x[0] * spy.weight, "the Spy `spy`"),
    (lambda x: noisy * x[0], "it appends to the list `calls`"),
    (lambda x: math.exp(noisy), "the Noisy `noisy`"),
    (lambda x: (objects * 2)[0], "the array `objects`"),
    (lambda x: Finalised() and x[0], "the class Finalised"),
    (lambda x: tallies["a"] + x[0], "the defaultdict `tallies`"),
    (lambda x: np.add(total, 1, out=total)[0], "it changes the array `total`"),
    (lambda x: np.add(total, 1, total)[0], "read-only"),
    (lambda x: np.cumsum([1, 2], 0, None, total)[0], "read-only"),
    (lambda x: total.fill(1), "it changes the array `total`"),
    (lambda x: total.sort(), "it changes the array `total`"),
    (lambda x: next(ticks), "it advances"),
    (lambda x: sum(stream), "the generator `stream`"),
    (lambda x: x[0] + random.random(), "it draws random numbers"),
    (lambda x: x[0] + random.gauss(0, 1), "it draws random numbers"),
    (lambda x: x[0] + np.random.rand(), "it draws random numbers"),
    (lambda x: x[0] + rng.normal(), "it draws random numbers"),
    (lambda x: x[0] * time.time(), "it calls `time.time`"),
    (lambda x: print(x) or 1, "it prints"),
    (lambda x: cached(2) * x[0], "`cached`"),
    (lambda x: logged(1.0), "`logged`"),
    (lambda x: foreign(x[0]), "`foreign`"),
    (lambda x: eval("calls.append(1)"), "it calls `eval`"),
    (imports_something_new, "it imports `this`"),
    (catches, "it has a `try`"),
    (converges, "`while` loop depends on the point"),
    (converges_within_a_bound, "`for` loop depends on the point"),
    (endless, "`while` loop has over"),
    (recurses, "nested over 50 deep"),
    (lambda x: sum(x[0] for _ in range(10**12)), "a loop of over"),
    (lambda x: sum(range(int(x[0] * 5))), "the length of one of its loops"),
    (lambda x: x[x > 0].sum(), "it picks elements by a condition"),
    (lambda x: (float(x[0]) * singles)[0], "it computes in float32"),
    (lambda x: isinstance(max(0, x[0]), float), "whose type depends on the point"),
    (lambda x: (x[0] > 0) is True, "it uses `is`"),
    (lambda x: len(str(x[0])), "it calls `str`"),
    (changes_under_a_generator, "while a generator is under way"),
    (wants_numpy_to_raise, "`numpy.errstate`"),
    (lambda x: None if x[0] < 0 else 1, "it returns None"),
    (lambda x: x if x[0] < 0 else 1, "different shapes"),
    (lambda x: x[3], "index 3 is out of range"),
    (lambda x, y: x, "the arguments do not fit"),
]


def world():
    generators = random.getstate(), rng.bit_generator.state, np.random.get_state()[1:]
    progress = ticks.__length_hint__(), stream.gi_frame.f_lasti, cached.cache_info(), "this" in sys.modules
    return repr(
        (calls, memo, total, tallies, count, box, vars(counter), changes_a_default.__defaults__, generators, progress)
    )


@pytest.mark.parametrize(("function", "why"), DECLINED, ids=[why for _, why in DECLINED])
def test_it_is_declined_with_its_reason_and_nothing_has_changed(function, why, capsys):
    before = world()
    assert why in reason(function)
    assert world() == before
    assert capsys.readouterr().out == ""


def test_the_world_shows_a_side_effect():
    before = world()
    remembers([1.0])
    assert world() != before
    memo.clear()


def test_a_side_effect_that_never_happens_does_not_matter():
    def f(x, verbose):
        if verbose:
            print(x)
        return x[0]

    assert check(f, verbose=False) == 0
    assert reason(f, verbose=True) == "it prints"


def test_params_cannot_be_changed():
    def f(x, log):
        log["x"] = 1
        return x[0]

    assert reason(f, log={}) == "it changes the dict `log`"


def test_a_branch_of_tiny_mass_is_followed():
    def f(x):
        return 1e9 if abs(x[0] - 0.5) < 1e-12 or x[1] == 0.25 else max(x[0], 0)

    assert check(f, 2, points=[[0.5, 0], [0, 0.25], [0.3, 0.3], [-1, 0]]) == 0


def test_a_function_is_known_by_what_it_is_and_not_by_its_name(monkeypatch):
    def exp(value):
        return 1 + value

    assert check(lambda x: exp(x[0]) + isinstance(x[0], numbers.Real)) == 0
    fake = types.SimpleNamespace(exp=math.cos)
    assert check(eval("lambda x: math.exp(x[0]) + max(x)", {"math": fake, "max": min})) == 0
    monkeypatch.setattr(np, "exp2", exp)
    assert check(lambda x: np.exp2(x[0])) == 0


def test_numpy_set_to_raise_is_respected():
    with np.errstate(invalid="raise"):
        assert "numpy.seterr" in reason(lambda x: np.log(x[0]))


def test_none_of_the_users_code_runs_and_its_module_is_never_changed():
    scope = {"math": math}
    function = eval("lambda x: math.exp(x[0])", scope)
    before, seen = dict(scope), []
    sys.setprofile(lambda frame, event, arg: seen.append((frame.f_code is function.__code__, scope == before)))
    try:
        traced(function)
    finally:
        sys.setprofile(None)
    assert set(seen) == {(False, True)}


def test_threads_trace_at_once():
    def f(x, a):
        return sum(a * v if v > 0 else 1 for v in x)

    results = []
    threads = [threading.Thread(target=lambda a=a: results.append(check(f, 30, a=a))) for a in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [0] * 4


def test_an_unknown_version_of_python_is_declined(monkeypatch):
    monkeypatch.setattr(bytecode, "VERSION", (3, 99))
    assert "CPython 3.11 to 3.15" in reason(lambda x: x[0] + 0.399)


def test_it_works_at_the_prompt_and_leaves_scipy_alone():
    script = """
import math, sys
from ulam import _core, tracing
from ulam.language.symbolic import new_input
def f(x):
    return math.erf(x) if x > 0 else 0

graph = _core.Graph()
print(tracing.trace(f, graph, (new_input(graph),), {}).shape, "scipy" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-i"], input=script, capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "() False"
