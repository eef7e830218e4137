"""Every elementwise operation, on every instruction set that this CPU can run, against mpmath and NumPy."""

import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from ulam import _core

ARITIES = _core.operation_arities()
BESSEL = {"j0", "j1", "y0", "y1", "i0e", "i1e", "k0e", "k1e"}  # tested with the other special functions
every_instruction_set = pytest.mark.parametrize("isa", _core.instruction_sets())


def run(name, isa, *columns):
    graph = _core.Graph()
    node = graph.apply(name, [graph.input([]) for _ in columns])
    return graph.compile([node], isa).evaluate(np.column_stack(columns).astype(float))[:, 0]


def spread(rng, low, high, count=250):
    """Uniform in value, and uniform in exponent, so that tiny arguments are tried too."""
    sizes = 10 ** rng.uniform(-300, math.log10(max(-low, high)), 8 * count) * rng.choice([-1, 1], 8 * count)
    near_one = 10 ** rng.uniform(-3, 1.5, count) * rng.choice([-1, 1], count)
    values = np.concatenate([rng.uniform(low, high, count), near_one, sizes[:count]])
    return values[(values >= low) & (values <= high)]


def worst_ulps(computed, exact):
    return max(
        float(abs(mp.mpf(got) - want) / math.ulp(float(want))) for got, want in zip(computed, exact, strict=True)
    )


# The oracle, the range, and the allowed error in units of the last place.
ACCURACY = {
    "exp": (mp.exp, -745, 709.7, 1.5),
    "expm1": (mp.expm1, -50, 709.7, 2),
    "log": (mp.log, 1e-320, 1e308, 1.5),
    "log1p": (mp.log1p, -0.999999, 1e300, 2),
    "log2": (lambda x: mp.log(x, 2), 1e-320, 1e308, 2),
    "log10": (mp.log10, 1e-320, 1e308, 1),
    "sin": (mp.sin, -3e6, 3e6, 2.5),
    "cos": (mp.cos, -3e6, 3e6, 2.5),
    "tan": (mp.tan, -3e6, 3e6, 4),
    "asin": (mp.asin, -1, 1, 3),
    "acos": (mp.acos, -1, 1, 3),
    "atan": (mp.atan, -1e20, 1e20, 3),
    "sinh": (mp.sinh, -710.4, 710.4, 3),
    "cosh": (mp.cosh, -710.4, 710.4, 2),
    "tanh": (mp.tanh, -30, 30, 3),
    "asinh": (mp.asinh, -1e300, 1e300, 3),
    "acosh": (mp.acosh, 1, 1e300, 3),
    "atanh": (mp.atanh, -0.9999999, 0.9999999, 3),
    "erf": (mp.erf, -7, 7, 2),
    "erfc": (mp.erfc, -7, 27, 6),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), -1e300, 1e300, 1),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), -700, 1e300, 3),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), -700, 700, 3),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)), -1e6, 37, 10),
    "trigamma": (lambda x: mp.psi(1, x), 1e-100, 1e100, 4),
    "gamma": (mp.gamma, -20, 170, 10),
    "lgamma": (mp.loggamma, 1e-300, 1e300, 4),
}


@every_instruction_set
@pytest.mark.parametrize("name", ACCURACY)
def test_error_in_ulps(name, isa):
    oracle, low, high, allowed = ACCURACY[name]
    x = spread(np.random.default_rng(0), low, high)
    with mp.workdps(40):
        assert worst_ulps(run(name, isa, x), [oracle(mp.mpf(value)) for value in x]) <= allowed


@every_instruction_set
def test_sine_and_cosine_near_their_zeros(isa):
    with mp.workdps(40):
        x = [float(k * mp.pi / 2) for k in [*range(1, 200), 29, 204551, 1_000_000]]
        for name, oracle in [("sin", mp.sin), ("cos", mp.cos)]:
            assert worst_ulps(run(name, isa, x), [oracle(mp.mpf(value)) for value in x]) <= 2


@every_instruction_set
def test_power_is_accurate_where_the_logarithm_is_magnified(isa):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0.5, 2, 600), 10 ** rng.uniform(-300, 300, 300)])
    y = rng.uniform(-700, 700, x.size) / np.log(x)
    with mp.workdps(40):
        assert worst_ulps(run("power", isa, x, y), [mp.mpf(a) ** mp.mpf(b) for a, b in zip(x, y, strict=True)]) <= 2


@every_instruction_set
def test_exact_cases_stay_exact(isa):
    whole = np.arange(-22.0, 23)
    assert (run("log10", isa, [float(f"1e{k:.0f}") for k in whole]) == whole).all()
    assert (run("log2", isa, 2**whole) == whole).all()
    assert (run("power", isa, np.full(whole.size, 2.0), whole) == 2**whole).all()
    assert (run("power", isa, np.full(23, 10.0), np.arange(23)) == [10.0**k for k in range(23)]).all()
    assert run("cosh", isa, [0.0]) == run("cos", isa, [0.0]) == run("exp", isa, [0.0]) == 1


EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -0.5, 0.1, 2.5, 7.3, 1e-310, 800, -800, 1e300, -1e300]
EDGES += [math.inf, -math.inf, math.nan]
REFERENCES = {"erf": special.erf, "erfc": special.erfc, "gamma": special.gamma, "lgamma": special.gammaln}
REFERENCES |= {"softplus": lambda x: np.logaddexp(x, 0), "expit": special.expit}
# SciPy's is off by 40 units in the last place at 7.3.
REFERENCES["log_ndtr"] = np.vectorize(lambda x: float(mp.log1p(-mp.ncdf(-x))) if 1 < x < 30 else special.log_ndtr(x))


@every_instruction_set
@pytest.mark.parametrize("name", sorted(ARITIES.keys() - BESSEL - {"digamma", "trigamma"}))
def test_special_arguments_follow_numpy(name, isa):
    columns = [grid.ravel() for grid in np.meshgrid(*[EDGES] * ARITIES[name])]
    if name == "lgamma":  # SciPy departs from C at -inf, and overflows on subnormal numbers
        columns = [columns[0][(columns[0] != -math.inf) & (columns[0] != 1e-310)]]
    with np.errstate(all="ignore"):
        expected = (REFERENCES.get(name) or getattr(np, name))(*columns).astype(float)
    np.testing.assert_allclose(run(name, isa, *columns), expected, rtol=4e-15, atol=1e-322)


@every_instruction_set
@pytest.mark.parametrize(("name", "order"), [("digamma", 0), ("trigamma", 1)])
def test_polygamma_on_both_sides_of_zero(name, order, isa):
    x = np.concatenate([spread(np.random.default_rng(0), 1e-100, 1e100), np.linspace(-20.03, 12, 100)])
    # Near its roots digamma is a difference of terms of order 1, and is judged against those.
    np.testing.assert_allclose(run(name, isa, x), [float(mp.psi(order, v)) for v in x], rtol=4e-15, atol=1e-14)
    assert not np.isfinite(run(name, isa, [0.0, -3.0, -math.inf, math.nan])).any()
