"""Functions as people write them compile, and give what calling them gives."""

import cmath
import collections
import dataclasses
import enum
import functools
import itertools
import math
import operator
import sys
from math import exp, pi

import numpy as np
import pytest

from traced import check, evaluate, some_points, traced

WEIGHTS = np.array([0.5, -1.5, 2.0])
MATRIX = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 3.0]])
SETTINGS = {"width": 0.3, "centres": [0.2, 0.7]}
Pair = collections.namedtuple("Pair", "low high", defaults=[1.0])
FUNCTIONS = []


def case(function):
    FUNCTIONS.append(function)
    return function


@case
def gaussian(x):
    dx2 = 0
    for d in range(3):
        dx2 += (x[d] - 0.5) ** 2
    return math.exp(-dx2 * 100.0) * 1013.2118364296088


@case
def triangle(x):
    if x[1] > x[0]:
        return 0
    return math.sin(x[0] * x[1])


@case
def imports_inside(x, a=2.0, *, b=3):
    import math
    from cmath import sqrt

    import numpy.linalg as la

    return math.cos(a * x[0]) + exp(x[1]) / pi**b + abs(sqrt(x[2])) + la.norm(x)


@case
def ladder(x):
    if x[0] < 0 and x[1] < 0:
        y = 1
    elif x[0] < 0 or not x[2] > 1:
        y = x[1]
        if 0.2 < y <= 0.9:
            return -y
    else:
        y = x[0] if x[1] > x[2] else x[2] ** 2
    return (y > 0.5 and x[0]) or 7


@case
def break_continue_else(x):
    total = 0.0
    for i, v in enumerate(x):
        if v < 0:
            continue
        for k in range(3):
            if k * v > 1.5:
                break
            total += v * k + i
        else:
            total -= 10
    return total + i


@case
def while_loops(x):
    k, term, total = 0, 1.0, 0.0
    while k < 30 and abs(term) > 1e-4:
        k += 1
        if x[1] > k / 10:
            continue
        total += term
        term *= x[0] / k
    while True:
        k, total = 3, total * 2
        break
    return total + k


@case
def fills_a_dict(x):
    out = {}
    out["total"] = sum(x)
    for k in range(2):
        if x[k] > 0.5:
            out[f"m{k}"] = x[k] ** 2
        else:
            out[f"m{k}"] = 0
    out.update(pair=[x[0], 1.0], **{name: value * 2 for name, value in out.items()})
    return out


@case
def fills_an_array(x):
    out = np.zeros((2, 3))
    row = out[1]
    for d in range(3):
        out[0][d] = x[d]
        if x[d] > 0:
            row[d] += math.sqrt(x[d])
    out[:, 1] *= 2
    out.T[0] -= 1
    out[out > 1.5] = 9
    return out


@case
def fills_a_histogram(x):
    bins = np.zeros(6)
    bins[int((x[0] + 1) * 2)] += x[1]
    slots = [0.0] * 3
    slots[int(x[2] > 0)] = x[0]
    return [*bins, *slots]


@case
def whole_arrays_truncate(x):
    counts = np.array([0, 0, 0])
    counts[0] = 5 * x[0]
    return counts


@case
def lists_of_different_lengths(x):
    kept = [v for v in x if v > 0.5]
    kept.append(2)
    return sum(kept) / len(kept) + max(kept)


@case
def aliases_survive_a_branch(x):
    a, b = [1.0], [2.0]
    c = a if x[0] > 0.5 else b
    c[0] += x[1]
    u, v = x * 2, x * 3
    w = u if x[1] > 0.5 else v
    w[0] = 0
    return [a[0], b[0], u[0], v[0], c is a]


@case
def helper_changes_its_argument(x):
    def push(items, value):
        if value > 0:
            items[0] += value
            return True
        return False

    items = [0.0]
    return [sum(push(items, v) for v in []) + push(items, x[0]) + push(items, x[1]), items[0]]


@case
def sees_its_own_changes(x):
    y = list(x)
    for i, v in enumerate(y):
        if i < 2:
            y[i + 1] += v
    return y


@case
def binds_late(x):
    a = 1.0
    terms = (a * v for v in x)
    a = x[0]
    return sum(terms) + sum(terms)


@case
def inner_counter(x):
    count = 0

    def note(v):
        nonlocal count
        if v > 0.5:
            count += 1

    for v in x:
        note(v)
    return count


@case
def own_generator(x):
    def powers(v):
        for k in range(4):
            yield v**k

    return sum(p * w for p, w in zip(powers(x[0]), [1, 2, 3, 4], strict=True))


@case
def recursion(x):
    def legendre(n, v):
        return v**n if n < 2 else ((2 * n - 1) * v * legendre(n - 1, v) - (n - 1) * legendre(n - 2, v)) / n

    return legendre(5, x[0])


@case
def unpacks(x):
    first, *rest = x
    low, high = Pair(first)
    (a, b), c = rest, Pair(high=2, low=low).high
    return math.hypot(*x) + a * b * c * high


@case
def quiet_numpy(x):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(x[0] > 0, np.log(x[0]), 0.0)


@case
def changes_its_point(x):
    x -= 0.5
    x[0] = 3
    return x @ x


@case
def different_containers(x):
    return [0, 0, 0] if x[0] < 0 else x * 2


@case
def harmless_try(x):
    try:
        n = len(x)
    except TypeError:
        n = 1
    return x[0] * n


class Peak:
    scale = 2.0

    def __init__(self, centre):
        self.centre = np.array(centre)

    @property
    def height(self):
        return self.scale * 3

    @staticmethod
    def shape(r):
        return math.exp(-r)

    def __call__(self, x):
        return self.height * self.shape(np.sum((x - self.centre) ** 2))


class TallerPeak(Peak):
    def __call__(self, x):
        return 2 * super().__call__(x)


@dataclasses.dataclass
class Vector:
    u: float
    v: float = 1.0

    def __add__(self, other):
        return Vector(self.u + other.u, self.v + other.v)

    def __rmul__(self, factor):
        return Vector(factor * self.u, factor * self.v)


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    power: int

    def value(self, x):
        return x[0] ** self.power


@dataclasses.dataclass(frozen=True)
class Frozen:
    u: float


Mode = enum.Enum("Mode", "COARSE FINE")


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


def closure(a):
    return lambda x: a * x[0]


FUNCTIONS += [Peak([0.1, 0.2, 0.3]), TallerPeak([0, 0, 1]), Slotted(3).value, doubled(triangle), closure(2.5)]
FUNCTIONS += [functools.partial(imports_inside, a=0.5), np.sum, np.sin, sum, doubled(math.prod)]

EXPRESSIONS = """
max(x) + min(x[0], x[1], 0.3) + max(x, key=abs) + abs(x[2])
sum(v for v in x if v > 0.5) + max((v for v in x if v > 1), default=-1) + math.prod(v for v in x if v < 0)
[any(v > 1.5 for v in x), all(v > 0 for v in x), x[0] in (1, 2), "a" in SETTINGS]
sum(math.exp(-((v - c) / SETTINGS["width"]) ** 2) for v in x for c in SETTINGS.get("centres"))
[float(x[0]), int(x[1] * 3), round(x[2] * 3), round(x[0], 2), math.floor(x[1]), bool(x[0] > 0), *divmod(x[0], 0.3)]
[(x[0] > 0) + (x[1] > 0), bool(x[0] > 0) + bool(x[1] > 0), (x[0] > 0) & (x[1] > 0), ~(x[0] > 0), (x[0] > 0) * 2.5]
[isinstance(x, np.ndarray), isinstance(x[0], float), isinstance(x[0], int | list), type(x[0]) is float, x is None]
[hasattr(x, "shape"), hasattr(x[0], "__len__"), np.isscalar(x[0]), np.ndim(x), x.size, len(x), x[0] == None]
[math.log(abs(x[0]), 3), math.erf(x[1]), math.gamma(x[2]), math.atan2(x[0], x[1]), math.fsum(x), math.dist(x, WEIGHTS)]
sorted(x) + sorted(x, reverse=True) + list(reversed(x)) + list(map(math.cos, x)) + x.tolist()
functools.reduce(operator.mul, x, 2) + sum(a * b for a, b in itertools.combinations(x, 2))
[WEIGHTS[int(x[0] > 0.5)], [1, 2, 4][math.floor(x[1])], MATRIX[int(x[2]), 1]]
np.exp(-0.5 * x @ np.linalg.inv(MATRIX) @ x) / np.sqrt(np.linalg.det(2 * np.pi * MATRIX))
[np.dot(x, WEIGHTS), x.dot(x), np.prod(x), x.mean(), np.std(x), x.var(ddof=1), np.max(x[1:]), np.inner(x, x)]
[np.linalg.norm(x), np.linalg.norm(x, 1), np.linalg.norm(x, np.inf), np.linalg.norm(x[::-1] - WEIGHTS, 3)]
np.concatenate([np.cumsum(x), np.cumprod(x), np.diff(x), np.sort(x), np.roll(x, 1), np.cross(x, WEIGHTS), [1, x[0]]])
np.outer(x, WEIGHTS).sum(axis=0) + (x[:, None] * MATRIX).T.ravel()[2:5] + np.linalg.solve(MATRIX, x)
np.where(x > 0.5, x, -1) + np.clip(x, 0, 1) + np.maximum(x, 0.2) + np.heaviside(x, 0.5) + np.sinc(x) + np.sign(x)
np.select([x < 0, x < 1], [x**2, x], 5) + np.polyval([1, -2, 3], x) + np.interp(x, [0, 0.5, 1.5], [1, 4, 2])
[np.einsum("i,ij,j", x, MATRIX, x), np.all(x > 0), (x > 1).any(), np.count_nonzero(x > 0), np.sum(x > 0)]
np.array([[x[0], 1], [2, x[1]]]) @ np.asarray([x[2], 3.0]) + np.add.reduce(x) + np.float64(x[0])
np.mean(np.exp(-100 * np.sum((x[None, :] - np.linspace(0.25, 0.75, 50)[:, None]) ** 2, axis=1)))
(x * 3).astype(int) + np.full(3, x[0]) + np.ones_like(x) + np.arange(3) + np.linspace(0, x[1], 3) + x[[2, 0, 0]]
[(1 + 1j) * x[0], cmath.exp(1j * x[1]), complex(x[0], x[1]) ** 2, np.exp(1j * x).sum(), cmath.sqrt(x[0])]
[(x[0] + 2j).real, (x[0] * 1j).imag, (x[0] + 1j).conjugate(), np.angle(x[0] + 1j), cmath.phase(x[1]), 1 / (x[0] - 1j)]
[cmath.sqrt(-abs(x[0]) * (1 + 0j)), np.vdot(x * 1j, x), np.abs(x + 1j).sum(), 0 if x[0] < 0 else 1j * x[1]]
(Vector(x[0]) + 2 * Vector(x[1], x[2])).v
{"a": x[0], "b": [x[1], 2], 3: x * 1j}
[np.sum(x, dtype=float), np.array(x, ndmin=2)[0, 1], np.average(x, weights=WEIGHTS), np.trapezoid(x, WEIGHTS)]
np.diag(x) + np.tril(np.subtract.outer(x, x)) + np.triu(np.multiply.outer(x, WEIGHTS), 1) + np.take(x, [2, 0, 1])
np.log(x, where=x > 0, out=np.ones(3)) + np.nan_to_num(np.sqrt(x)) + np.isclose(x, 1, atol=0.5) + np.logaddexp.reduce(x)
np.ptp(x) + np.digitize(x, [0, 0.5, 1]) + np.searchsorted([0, 1], x[0]) + np.fromiter((2 * v for v in x), float)
x[0] * np.finfo(float).eps * 1e16 + np.linalg.slogdet(MATRIX).logabsdet + Frozen(x[1]).u * Mode.FINE.value
4.5
""".strip().splitlines()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: getattr(function, "__name__", "object"))
def test_function(function):
    assert check(function) == 0


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_with_no_source_file(expression):
    scope = globals() | {"cmath": cmath, "itertools": itertools, "operator": operator}
    assert check(eval(f"lambda x: {expression}", scope)) == 0


def test_named_variables_are_python_floats_and_params_are_untouched():
    def f(x, y, *, a, kind, table):
        assert type(x) is float
        return (x > 0) + (y > 0) + (a * table["k"][1] if kind == "scaled" else 0)

    assert check(f, 2, named=True, a=2, kind="scaled", table={"k": WEIGHTS}) == 0


def conditions_in_a_loop(x):
    total, count, out = 1.0, 0, [0.0, 0.0]
    for d in range(len(x)):
        if x[d] > 0.5:
            excess = x[d] - 0.5
            total *= 1 + excess
            count += 1
        elif x[d] < -0.99:
            return -1
        else:
            out[d % 2] += x[d]
    return total + count + out[0] * out[1] + sum(v for v in x if v > 1)


def test_the_graph_grows_with_the_conditions_and_not_with_the_paths():
    assert check(conditions_in_a_loop, 40) == 0
    small, large = (len(traced(conditions_in_a_loop, size)[0]) for size in (20, 80))
    assert large < 4.5 * small


def test_a_filtered_list_over_twenty_axes():
    assert check(lambda x: np.mean([v * v for v in x if v > 0] + [1]), 20) == 0


def test_the_graph_does_not_grow_with_the_rows_of_data():
    def size(rows):
        data = np.arange(float(rows))
        return len(traced(lambda x: -0.5 * np.sum((data - x[0]) ** 2) / x[1])[0])

    assert size(10) == size(100_000)


def test_an_array_of_thousands_is_filled_one_element_at_a_time():
    def moments(x):
        out = np.empty(3000)
        for k in range(3000):
            out[k] = x[0] * k
        return out

    points = some_points(3)
    np.testing.assert_allclose(evaluate(*traced(moments), points), points[:, :1] * np.arange(3000))


def test_each_trace_reads_the_present_values():
    peak = Peak([0.1, 0.2, 0.3])
    check(peak)
    peak.centre[0], peak.scale = 0.9, -1.0
    check(peak)


def raises_on_a_branch(x):
    if x[0] < 0:
        print("about to fail")
        raise ValueError(f"negative: {x[0]}")
    assert x[1] > -0.5, "too low"
    return {"a": 1.0, "b": x}


def raises_in_a_helper(x):
    def positive(v):
        for limit in (0, 0.1):
            if v > limit:
                return v
        raise ValueError

    return positive(x[0]) > 0.5 if x[1] > 0 else 2


def unbound_on_a_branch(x):
    if x[0] > 0:
        y = 1
    return y


@pytest.mark.parametrize(
    "function",
    [
        raises_on_a_branch,
        raises_in_a_helper,
        unbound_on_a_branch,
        lambda x: math.log(x[0]) > 0,
        lambda x: 1 / (1 + math.exp(1000 * x[0])),
        lambda x: max(0, math.sqrt(x[0])) if x[1] > 0 else 1,
        lambda x: math.exp(-(float(x[0] * 1e200) ** 2)) if x[1] > 0 else 1,
        lambda x: math.atan(1 / math.floor(x[0])),
        lambda x: math.atan(1.0 / max(float(x[0]), 0.0)),
        lambda x: [1, 2][math.ceil(x[0])],
        lambda x: int(np.log(x[0])) > 0,
        lambda x: min(v for v in x if v > 0.5),
        lambda x: abs(cmath.exp(1000 * x[0])) > 1,
    ],
)
def test_the_value_is_nan_just_where_python_raises(function):
    assert check(function) > 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x: math.log(x[0]) if x[0] > 0 else -math.inf,
        lambda x: x[0] > 0 and math.sqrt(x[0]) > 0.5,
        lambda x: 1 / (1 + np.exp(1000 * x[0])),
        lambda x: np.arctan(1 / np.maximum(x[0], 0)),
        lambda x: [max(np.log(x[0]), 0), max(0, np.log(x[0])), np.maximum(0, np.log(x[0]))],
        lambda x: float(np.log(max(x[0], 0))) / float(x[1] ** 2),
        lambda x: all(v > 0 and math.log(v) < 0.5 for v in x),
        lambda x: any(v < 0 or math.sqrt(x[0]) > 1 for v in x),
    ],
)
def test_no_nan_where_python_does_not_raise(function):
    assert check(function) == 0


@pytest.mark.skipif(sys.version_info < (3, 14), reason="placeholders came with Python 3.14")
def test_partials_with_placeholders():
    def power(base, exponent, shift):
        return base**exponent + shift

    outer = functools.partial(power, functools.Placeholder, 2)
    check(lambda x: outer(x[0], x[1]) + functools.partial(power, functools.Placeholder, 3)(x[1], x[2]))


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports came with Python 3.15")
def test_lazily_imported_names_have_their_values():
    scope = {}
    exec("lazy import math\nlazy from os import F_OK\ndef f(x): return x[0] if F_OK else math.exp(x[1])", scope)
    check(scope["f"])
