"""Complex and special functions, against cmath, mpmath and SciPy."""

import cmath
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from traced import check, check_batch, evaluate, reason
from ulam import _core
from ulam.language.complex import Complex
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import new_input

every_instruction_set = pytest.mark.parametrize("isa", _core.instruction_sets())

# The signed zeros put points on both sides of every branch cut.
PARTS = [0.0, -0.0, 1e-9, -0.3, 0.8, -1.0, 1.7, -2.5, 40.0]
GRID = [complex(a, b) for a, b in itertools.product(PARTS, PARTS)]


def of_complex(name, *columns):
    graph = _core.Graph()
    value = FUNCTIONS[name](*(Complex(new_input(graph), new_input(graph)) for _ in columns))
    return evaluate(graph, value, np.column_stack(columns).view(float))


COMPLEX_FUNCTIONS = "exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh phase"


@pytest.mark.parametrize("name", COMPLEX_FUNCTIONS.split())
def test_complex_functions_follow_cmath_across_branch_cuts(name):
    points = [z for z in GRID if z not in (0, -1, -1j)]
    np.testing.assert_allclose(
        of_complex(name, points), [getattr(cmath, name)(z) for z in points], rtol=1e-14, atol=1e-17
    )


@pytest.mark.parametrize(("name", "oracle"), [("log1p", mp.log1p), ("expm1", mp.expm1)])
def test_complex_functions_keep_their_digits_near_zero(name, oracle):
    points = [z for z in GRID if z.imag]
    with mp.workdps(40):
        np.testing.assert_allclose(of_complex(name, points), [complex(oracle(mp.mpc(z))) for z in points], rtol=1e-14)


@pytest.mark.parametrize("name", ["multiply", "divide", "power"])
def test_complex_arithmetic(name):
    z, w = np.array([(z, w) for z, w in itertools.product(GRID, GRID[::5]) if z and w]).T
    np.testing.assert_allclose(of_complex(name, z, w), getattr(np, name)(z, w), rtol=1e-12)


def test_complex_extremes():
    assert of_complex("divide", [1e300 + 1e300j], [1e300 - 1e300j]) == 1j
    assert of_complex("power", [0j, 0j], [2.5 + 0j, 0j]).tolist() == [0, 1]
    assert of_complex("sqrt", [0j, -4 + 0j]).tolist() == [0, 2j]
    assert of_complex("tanh", [1000 + 1j]) == 1


def of_real(name, x, isa):
    graph = _core.Graph()
    return evaluate(graph, FUNCTIONS[name](new_input(graph)), np.reshape(x, (-1, 1)), isa).real


BESSEL = {"j": mp.besselj, "y": mp.bessely, "i": mp.besseli, "k": mp.besselk}


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1", "i0", "i1", "k0", "k1"])
def test_bessel_functions(name):
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.uniform(0, 12, 40), 10 ** rng.uniform(-12, 2.8, 20), [2, 6, 8], [3e5, 1e9] * (name[0] in "jy")]
    )
    x = np.concatenate([x, -x[:10]]) if name[0] in "ji" else x
    with mp.workdps(25):
        exact = np.array([float(BESSEL[name[0]](int(name[1]), value)) for value in x.tolist()])
    # Near the zeros of J and Y, the error is relative to the height of the waves.
    scale = np.maximum(abs(exact), (name[0] in "jy") * (abs(x) > 0.5) / np.sqrt(1 + abs(x)))
    for isa in _core.instruction_sets():
        assert np.max(abs(of_real(name, x, isa) - exact) / scale) < 6e-15


@every_instruction_set
@pytest.mark.parametrize("name", ["expit", "log_expit", "logit", "ndtr", "rgamma"])
def test_special_functions_in_their_tails(name, isa):
    x = np.array([-700, -30, -3, -2.5, -1e-9, 0, 1e-300, 0.3, 0.5, 0.5 + 1e-12, 1 - 1e-12, 1, 30, 150, math.inf])
    np.testing.assert_allclose(of_real(name, x, isa), getattr(special, name)(x), rtol=1e-12)


TRACED = """erf erfc gamma gammaln loggamma beta betaln rgamma expit log_expit logit ndtr xlogy xlog1py j0 j1 y0 y1
    i0 i1 k0 k1 i0e i1e k0e k1e cbrt exp2 exp10 expm1 log1p digamma log_ndtr"""


@pytest.mark.parametrize("name", TRACED.split())
def test_scipy_special_is_traced(name):
    function = getattr(special, name)
    assert check(lambda x: function(*x), function.nin) == 0


def test_scipy_special_on_arrays_and_on_known_values():
    assert check(lambda x: special.logsumexp(x * 500) + special.xlogy(0, x * 0).sum() + special.zeta(3.0)) == 0
    assert check(lambda x: special.softmax(x) + special.logsumexp(x, b=[1, 2, 3])) == 0
    assert (
        check(lambda x: [special.kn(2, x), special.kv(5, x), special.yn(3, x), special.jv(1, x), special.iv(0, x)]) == 0
    )
    assert "`scipy.special.hyp2f1`, which has no compiled form" in reason(lambda x: special.hyp2f1(1, 2, 3, x[0]))


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf"])
@pytest.mark.parametrize("name", ["norm", "expon", "uniform", "cauchy"])
def test_scipy_stats_is_traced(name, method):
    free, frozen = getattr(getattr(stats, name), method), getattr(getattr(stats, name)(0.2, scale=1.5), method)
    assert check(lambda x: [free(x[0]), free(x[0], x[1], scale=x[2]), *frozen(x)]) == 0


@every_instruction_set
@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1", "i0e", "i1e", "k0e", "k1e"])
def test_bessel_functions_at_special_arguments(name, isa):
    x = [0.0, -0.0, -1.0, -30.0, 1e-300, math.nan, *[math.inf, -math.inf, 1e300] * name.endswith("e")]
    np.testing.assert_allclose(of_real(name, x, isa), getattr(special, name)(x), rtol=1e-14)


def test_the_multivariate_normal_is_traced():
    mean, cov = [0.1, 0.5, 1.0], [[2.0, 0.3, 0.1], [0.3, 1.0, 0.2], [0.1, 0.2, 3.0]]
    normal = stats.multivariate_normal
    frozen = normal(mean, cov)
    assert check(lambda x: [frozen.pdf(x), frozen.logpdf(x), normal.pdf(mean, x, cov), normal.logpdf(x, mean, 2)]) == 0
    assert check(lambda x: normal.pdf(x, cov=cov) + normal.pdf(x, mean, [1, 2, 3])) == 0
    check_batch(lambda x: frozen.pdf(x), 0)
