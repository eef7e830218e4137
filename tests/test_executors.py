"""Every operation and its derivative, on both executors and every instruction set."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import linalg, special

from ulam import InputError, _core
from ulam.language.formula import build_real
from ulam.language.symbolic import Expr, lift, new_input
from ulam.modeling import arrays

ARITIES = _core.operation_arities()
# One number, part of a chunk, whole chunks, one block, and several blocks with a ragged end.
LENGTHS = [1, 3, 8, 33, 512, 1100]


@pytest.fixture(params=[(kind, isa) for kind in ("array", "block") for isa in _core.instruction_sets()], ids="-".join)
def execute(request):
    kind, isa = request.param

    def run(outputs, points):
        graph, nodes, points = outputs[0].graph, [x.node for x in outputs], np.atleast_2d(points).astype(float)
        return graph.evaluate(nodes, points, isa) if kind == "array" else graph.compile(nodes, isa).evaluate(points)

    return run


def gradient(output, variables):
    return [Expr(output.graph, node) for node in output.graph.gradient(output.node, [x.node for x in variables])]


EDGES = [0.0, -0.0, 1.0, -1.0, 2.5, -3.0, 0.3, 1e-200, 40.0, -750.0, 1e300, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize("isa", _core.instruction_sets())
@pytest.mark.parametrize("name", sorted(ARITIES))
def test_the_executors_agree_on_every_operation(name, isa):
    """test_operations.py holds the block executor to mpmath."""
    values = np.concatenate([EDGES, np.random.default_rng(0).normal(0, 3, 26 if ARITIES[name] < 3 else 0)])
    columns = np.array([grid.ravel() for grid in np.meshgrid(*[values] * ARITIES[name])])
    graph = _core.Graph()
    node = graph.apply(name, [graph.input([]) for _ in columns])
    expected = graph.compile([node], isa).evaluate(columns.T)[:, 0]
    np.testing.assert_allclose(graph.evaluate([node], columns.T, isa)[:, 0], expected, rtol=1e-15)
    graph = _core.Graph()
    node = graph.apply(name, [graph.input([columns.shape[1]]) for _ in columns])
    np.testing.assert_array_equal(graph.evaluate([node], columns.reshape(1, -1), isa)[0], expected)


def _scaled(function, order, sign):
    return lambda x: function(order, x) * mp.exp(sign * abs(x))


ORACLES = {name: getattr(mp, name) for name in "sqrt cbrt exp expm1 log log1p log10 sin cos tan asin acos".split()}  # noqa: SIM905
ORACLES |= {name: getattr(mp, name) for name in "atan sinh cosh tanh asinh atanh erf erfc gamma digamma".split()}  # noqa: SIM905
ORACLES |= {name: getattr(mp, name) for name in ("floor", "ceil", "sign", "atan2", "hypot", "power", "fmod", "acosh")}
ORACLES |= {
    "negative": lambda x: -x,
    "abs": abs,
    "trunc": lambda x: mp.mpf(int(x)),
    "rint": mp.nint,
    "log2": lambda x: mp.log(x, 2),
    "lgamma": mp.loggamma,
    "log_ndtr": lambda x: mp.log(mp.ncdf(x)),
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "expit": mp.sigmoid,
    "j0": mp.j0,
    "j1": mp.j1,
    "y0": lambda x: mp.bessely(0, x),
    "y1": lambda x: mp.bessely(1, x),
    "i0e": _scaled(mp.besseli, 0, -1),
    "i1e": _scaled(mp.besseli, 1, -1),
    "k0e": _scaled(mp.besselk, 0, 1),
    "k1e": _scaled(mp.besselk, 1, 1),
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "mod": lambda x, y: x % y,
    "floor_divide": lambda x, y: mp.floor(x / y),
    "minimum": min,
    "maximum": max,
    "copysign": lambda x, y: abs(x) * mp.sign(y),
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "less": lambda x, y: mp.mpf(x < y),
    "less_equal": lambda x, y: mp.mpf(x <= y),
    "equal": lambda x, y: mp.mpf(x == y),
    "not_equal": lambda x, y: mp.mpf(x != y),
    "where": lambda c, x, y: x if c else y,
    "_log_gamma_tail": lambda a, x, c: mp.log(mp.gammainc(a, x, regularized=True)),
    "_log_beta_tail": lambda a, b, z: mp.log(mp.betainc(a, b, 0, mp.sigmoid(z), regularized=True)),
}
POSITIVE = {"sqrt", "cbrt", "log", "log2", "log10", "lgamma", "power", "fmod", "y0", "y1", "k0e", "k1e"}
RANGES = dict.fromkeys([*POSITIVE, "_log_gamma_tail", "_log_beta_tail"], (0.1, 6))
RANGES |= dict.fromkeys(["asin", "acos", "atanh", "log1p"], (-0.95, 0.95)) | {"acosh": (1.1, 6)}
EXACT_SLOPES = {}


@pytest.mark.parametrize("name", sorted(ARITIES.keys() - {"trigamma"} | ORACLES.keys()))
def test_the_derivative_of_every_operation(name, execute):
    arity = ARITIES.get(name, 3)
    points = np.random.default_rng(0).uniform(*RANGES.get(name, (-4, 4)), (5, arity))
    if name not in EXACT_SLOPES:
        with mp.workdps(30):
            orders = np.eye(arity, dtype=int).tolist()
            EXACT_SLOPES[name] = [[float(mp.diff(ORACLES[name], list(x), order)) for order in orders] for x in points]
    for shape, rows in (((), points), ((5,), points.T.reshape(1, -1))):
        graph = _core.Graph()
        variables = [new_input(graph, shape) for _ in range(arity)]
        slopes = execute(gradient(variables[0].apply(name, *variables[1:]), variables), rows)
        slopes = slopes.reshape(arity, 5).T if shape else slopes
        np.testing.assert_allclose(slopes, EXACT_SLOPES[name], rtol=1e-8 if "tail" in name else 1e-12, atol=1e-15)


def test_an_operation_without_a_derivative_says_so():
    x = new_input(_core.Graph())
    with pytest.raises(InputError, match="trigamma has no derivative"):
        gradient(x.apply("trigamma"), [x])


def check(execute, symbolic, numeric, *shapes):
    """Compares values with NumPy's, and a random directional derivative with a difference of those."""
    rng, graph = np.random.default_rng(0), _core.Graph()
    variables = [new_input(graph, shape) for shape in shapes]
    point, direction = rng.normal(size=(2, sum(x.size for x in variables)))

    def exact(flat):
        parts = np.split(flat, np.cumsum([x.size for x in variables])[:-1])
        return np.ravel(numeric(*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))))

    result = symbolic(*variables)
    weights = rng.normal(size=result.size)
    # The first point leaves its values behind, and must not affect the second.
    points = [np.full_like(point, np.nan), point]
    both = execute([result, *gradient(result.ravel() * weights, variables)], points)[1]
    np.testing.assert_allclose(both[: result.size], exact(point), rtol=1e-10, atol=1e-11)
    difference = weights @ (exact(point + 1e-6 * direction) - exact(point - 1e-6 * direction)) / 2e-6
    assert both[result.size :] @ direction == pytest.approx(difference, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("n", LENGTHS)
def test_arithmetic_on_any_mix_of_arrays_and_numbers(n, execute):
    def mix(x, y, a, b):
        fused = (x * y + a) * (a * x - y) + (b - x * a) - (y * b + x) * (x * y - b) + (y - x * x) * (a * y + b)
        return fused + (a - x) / (b * b + 1) - b / (y * y + 1) * -x + (x - a) * (y * a - b) + x / (x * x + 2)

    check(execute, mix, mix, (n,), (n,), (), ())


@pytest.mark.parametrize("n", LENGTHS)
def test_sums_feed_later_loops(n, execute):
    def symbolic(x, y):
        centred = x - (x * y).reduce("sum") / n
        return centred * (y * y + 1e-3).apply("log").reduce("sum") + (x > 0).where(centred.reduce("sum"), y)

    def numeric(x, y):
        centred = x - (x * y).mean()
        return centred * np.log(y * y + 1e-3).sum() + np.where(x > 0, centred.sum(), y)

    check(execute, symbolic, numeric, (n,), (n,))


@pytest.mark.parametrize(("odd", "total"), [(0, -math.inf), (-1, math.nan), (math.inf, math.inf), (1e-320, None)])
def test_a_sum_of_logarithms_with_an_odd_element(odd, total, execute):
    values = 10 ** np.random.default_rng(0).uniform(-300, 300, 700)
    values[601] = odd
    [[result]] = execute([new_input(_core.Graph(), [700]).apply("log").reduce("sum")], values)
    np.testing.assert_allclose(result, np.log(values).sum() if total is None else total, rtol=1e-13)


@pytest.mark.parametrize("n", LENGTHS[1:])
def test_gathers_slices_and_concatenations(n, execute):
    groups = np.random.default_rng(1).integers(0, 5, n)

    def mix(join, x, effects):
        ends = join([x[1:] * x[:-1], effects[2:3] * x[0], x[::-1], effects[[0, 0, 0]]])
        return join([effects[groups] * x + effects[np.sort(groups)], ends * ends, effects[1:2] * effects[4]])

    check(execute, lambda *xs: mix(arrays.concatenate, *xs), lambda *xs: mix(np.concatenate, *xs), (n,), (5,))


@pytest.mark.parametrize("shapes", [((4, 1), (3,)), ((2, 1, 3), (5, 1)), ((40, 3), (40, 1)), ((1, 1), (7,))])
def test_broadcasting(shapes, execute):
    check(execute, lambda x, y: (x * y + x).apply("hypot", y), lambda x, y: np.hypot(x * y + x, y), *shapes)


@pytest.mark.parametrize("axis", [0, 1, 2, None])
@pytest.mark.parametrize("name", ["sum", "prod", "min", "max"])
def test_reductions(name, axis, execute):
    check(execute, lambda x: x.reduce(name, axis), lambda x: getattr(np, name)(x, axis), (2, 3, 11))


@pytest.mark.parametrize("axis", [0, 1])
def test_running_sums(axis, execute):
    check(execute, lambda x: arrays.cumsum(x, axis), lambda x: np.cumsum(x, axis), (4, 9))


@pytest.mark.parametrize("shapes", [((5,), (5,)), ((4, 9), (9,)), ((9,), (9, 4)), ((3, 7), (7, 70)), ((6, 1), (1, 5))])
def test_matrix_products(shapes, execute):
    check(execute, lambda x, y: x @ y, np.matmul, *shapes)


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (31, 3), (100, 40), (1100, 7), (700, 150)])
def test_products_with_a_known_matrix(rows, columns, execute):
    table = np.random.default_rng(1).normal(size=(rows, columns))

    def mix(weights, x):
        return ((table @ weights) * x) @ table

    check(execute, mix, mix, (columns,), (rows,))


@pytest.mark.parametrize("n", [1, 2, 11, 51])
def test_cholesky_factors_and_solves(n, execute):
    def symbolic(x, right):
        factor = arrays.cholesky(x @ x.T + np.eye(n) * n)
        solved = [arrays.solve_lower(factor, b, transposed=t) for b in (right, right[:, 0]) for t in (False, True)]
        return arrays.concatenate([part.ravel() for part in (factor, *solved)])

    def numeric(x, right):
        factor = np.linalg.cholesky(x @ x.T + np.eye(n) * n)
        solved = [linalg.solve_triangular(factor, b, t, lower=True) for b in (right, right[:, 0]) for t in (0, 1)]
        return np.concatenate([part.ravel() for part in (factor, *solved)])

    check(execute, symbolic, numeric, (n, n), (n, 3))


def test_a_matrix_that_is_not_positive_definite_gives_nan(execute):
    assert np.isnan(execute([arrays.cholesky(new_input(_core.Graph(), (2, 2)))], [1, 2, 2, 1])).any()


@pytest.mark.parametrize("is_linear", [True, False])
def test_recurrences(is_linear, execute):
    passes = 40

    def step(tanh, last, before, x, a):
        return (0.3 * a * last if is_linear else tanh(a * last) * last / 2) - 0.2 * x * before + x

    def symbolic(x, a, initial):
        graph = x.graph
        last, before, each = (Expr(graph, graph.placeholder([])) for _ in range(3))
        places = np.arange(passes, dtype=np.uint32)
        write = step(lambda z: z.apply("tanh"), last, before, each, a)
        reads = [(last.node, places + 1), (before.node, places)]
        return Expr(graph, graph.recur(passes, [(each.node, x.node)], reads, [write.node], initial.node))

    def numeric(x, a, initial):
        values = list(initial)
        for each in x:
            values.append(step(np.tanh, values[-1], values[-2], each, a))
        return values

    check(execute, symbolic, numeric, (passes,), (), (2,))


def test_empty_arrays(execute):
    check(execute, lambda x: (x[:0] * 2).reduce("sum") + x[:0].reduce("prod") * x, lambda x: x, (3,))


@pytest.mark.parametrize(
    ("text", "at", "value", "slope"),
    [
        ("where(x < 0, sqrt(-x), 3*x)", 2, 6, 3),
        ("log_ndtr(x)", -40, -804.6084420138, 40.02496884721),
        ("log_ndtr(x)", -1e8, -5e15, 1e8),
        ("logsumexp(x, x)", -1000, -999.3068528194, 1),
        ("logaddexp(x, x)", -1000, -999.3068528194, 1),
        ("logsumexp(x, x)", -math.inf, -math.inf, None),
        ("logaddexp(x, x)", -math.inf, -math.inf, None),
        ("softplus(x)", 0, math.log(2), 0.5),
        ("prod([x, 2, x + 3])", 0, 0, 6),
        ("j1(x) + i1e(x)", 0, 0, 1),
        ("x^2.5 + 0^(x + 1)", 0, 0, 0),
    ],
)
def test_awkward_points(text, at, value, slope, execute):
    x = new_input(_core.Graph())
    result = build_real(text, x.graph, {"x": x})
    [[got_value, got_slope]] = execute([result, *gradient(result, [x])], [at])
    assert got_value == pytest.approx(value, rel=1e-12)
    assert slope is None or got_slope == pytest.approx(slope, rel=1e-12)


def test_incomplete_gamma_and_beta_far_into_their_tails():
    graph = _core.Graph()
    with mp.workdps(60):
        for a, x in [(0.01, 1e-200), (0.01, 5), (3, 2000), (500, 1), (1e4, 1.01e4), (1, 1e-30)]:
            for upper, ends in enumerate([(0, x), (x, mp.inf)]):
                exact = float(mp.log(mp.gammainc(a, *ends, regularized=True)))
                got = lift(graph, a).apply("_log_gamma_tail", x, upper).values
                assert got == pytest.approx(exact, rel=1e-10, abs=1e-50)
        for a, b, logit in [(0.01, 2, -500), (0.5, 0.5, 0), (300, 2, -3), (2, 300, -3), (800, 900, 0.01)]:
            exact = float(mp.log(mp.betainc(a, b, 0, mp.sigmoid(logit), regularized=True)))
            assert lift(graph, a).apply("_log_beta_tail", b, logit).values == pytest.approx(exact, rel=1e-10)


@pytest.mark.parametrize("isa", _core.instruction_sets())
@pytest.mark.parametrize("seed", range(25))
def test_a_density_is_the_plain_sum_of_its_terms(seed, isa):
    """Random expressions go through the algebra on sums, and are compared with NumPy's sum of the elements."""
    rng, graph = np.random.default_rng(seed), _core.Graph()
    n = int(rng.choice([5, 60, 700]))
    a, b, v = new_input(graph), new_input(graph), new_input(graph, [3])
    data = [lift(graph, column) for column in rng.normal(size=(2, n))]
    pool = [a, b, v[1], lift(graph, 1.5), *data, v[rng.integers(0, 3, n)], lift(graph, rng.normal(size=(n, 3))) @ v]
    moves = [Expr.__add__, Expr.__sub__, Expr.__sub__, Expr.__mul__, lambda x, y: x / (y * y + 1), lambda x, y: -x]
    moves += [lambda x, y: (x - y) * (x - y), lambda x, y: x.apply("softplus"), lambda x, y: x.apply("logaddexp", y)]
    for _ in range(12):
        pool.append(moves[rng.integers(len(moves))](*(pool[i] for i in rng.integers(len(pool), size=2))))
    nodes = [x.node for x in pool[8:]]
    density, point = _core.Density(graph, nodes[:4], nodes[4:], [], isa), rng.normal(size=(1, 5))
    for beta in (1.0, 0.3):
        terms = [graph.compile(part).evaluate(point).sum() for part in (nodes[:4], nodes[4:])]
        weighted = arrays.concatenate([x.ravel() * (1.0 if k < 4 else beta) for k, x in enumerate(pool[8:])])
        slopes = graph.compile([x.node for x in gradient(weighted, [a, b, v])]).evaluate(point)[0]
        np.testing.assert_allclose(density.gradients(point, beta)[0], [*terms, *slopes], rtol=1e-9, atol=1e-9)
        np.testing.assert_array_equal(density.log_terms(point)[0], density.gradients(point, beta)[0, :2])


def test_softplus_sums_keep_their_slope_at_zero():
    graph = _core.Graph()
    terms = (new_input(graph) * np.arange(100.0)).apply("softplus")
    [[_, value, slope]] = _core.Density(graph, [], [terms.node], []).gradients(np.zeros((1, 1)))
    assert (value, slope) == pytest.approx((100 * math.log(2), special.expit(0) * 4950))
