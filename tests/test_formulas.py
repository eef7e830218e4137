"""The formula language: what it accepts, what it means, and how it says what is wrong."""

import cmath
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traced import assert_same, evaluate
from ulam import InputError, _core
from ulam.language.formula import build_formula, build_real
from ulam.language.functions import FUNCTIONS
from ulam.language.symbolic import new_input

X, Y, V = 0.3, 1.7, np.array([0.2, -0.5, 1.5, 0.9])
A = np.array([[1.0, 2, 0, 1], [0, 1, 3, -1]])


def built(text, params, build=build_formula):
    graph = _core.Graph()
    variables = {"x": new_input(graph), "y": new_input(graph), "v": new_input(graph, [4])}
    return graph, build(text, graph, variables | params)


def value(text, **params):
    result = evaluate(*built(text, params), [[X, Y, *V]])
    return {key: item[0] for key, item in result.items()} if isinstance(result, dict) else result[0]


def message(text, build=build_formula, **params):
    with pytest.raises(InputError) as caught:
        graph, result = built(text, params, build)
        graph.compile([result.node])
    return str(caught.value)


MEANINGS = {
    "-x^2": -(X**2),
    "2^3^2": 512,
    "2^-x * 3": 2**-X * 3,
    "x*y^2 + y**3": X * Y**2 + Y**3,
    "7 // y + -7 % y": 7 // Y + -7 % Y,
    "1_000 + .5 + 2. + 1e-3 + 1E+2 + 007": 1109.501,
    "pi + e + math.tau + exp(-inf)": 3 * math.pi + math.e,
    "ln(y) + log(8, 2) + math.sqrt(y) + np.arctan(x) + np.pi": math.log(Y) + 3 + Y**0.5 + math.atan(X) + math.pi,
    "np.linalg.norm(v) + scipy.special.erf(x)": np.linalg.norm(V) + math.erf(X),
    "[math.remainder(5, 3), np.remainder(5, 3)]": [-1, 2],
    "[x < y, x >= y, 0 < x < y <= 1, x == 0.3, x != 0.3, not x, True]": [1, 0, 0, 1, 0, 0, 1],
    "[x and y, 0 and y, x or y, 0 or y, (x > 0) & (y > 2), (x > 0) | (y > 2)]": [Y, 0, X, Y, 0, 1],
    "1 if x > 1 else 2 if y > 1 else 3": 2,
    "where(x < 0, sqrt(-x), 3*x)": 3 * X,
    "where(v > 0, v, 0)": np.maximum(V, 0),
    "v[0] + v[-1] + v[1+1]": V[0] + V[-1] + V[2],
    "v[1:] - v[:-1] + v[::-1][:3] + v[[0, 0, 3]]": np.diff(V) + V[::-1][:3] + V[[0, 0, 3]],
    "A @ v + v @ A.T + A[:, 1] + A[1, 2] + A[0][1]": 2 * A @ V + A[:, 1] + 5,
    "v @ v + dot(v, v)": 2 * V @ V,
    "v[:, None] * v - outer(v, v) + sum(A, axis=0)": np.tile(A.sum(axis=0), (4, 1)),
    "v[A[0] > 0]": V[A[0] > 0],
    "[sum(v), prod(v), min(v), max(v), mean(v), len(v)]": [V.sum(), V.prod(), -0.5, 1.5, V.mean(), 4],
    "[min(x, y, 1), max(x, y), sum([x, y]), any(v > 1), all(v > 0)]": [X, Y, X + Y, 1, 0],
    "[logsumexp(v), logsumexp(-1000, -1000)]": [np.log(np.exp(V).sum()), -1000 + math.log(2)],
    "logsumexp(-inf, -inf) == -inf": 1,
    "sum(v[i]^i for i in range(4))": sum(V[i] ** i for i in range(4)),
    "sum(v[i]*v[j] for i in range(4) for j in range(i) if j != 1)": V[0] * V[1:].sum() + V[2] * V[3],
    "prod(1 + t for t in v) + sum(x for i in range(0))": np.prod(1 + V),
    "sum(v[i+1] if i < 3 else 0 for i in range(len(v)))": V[1:].sum(),
    "sum(x for x in range(3)) + x": 3 + X,
    "[x^k for k in range(1, 6, 2)]": [X, X**3, X**5],
    "sum(linspace(0, x, 3)) + sum(arange(0, 1, 0.25))": 1.5 * X + 1.5,
    "2×π − x² + y⁻¹ + 6÷4 + x·y + √(y) + (x ≤ y) + 1e−2": 2 * math.pi - X**2 + 1 / Y + 2.51 + X * Y + Y**0.5,
    "\ufeff x\u00a0+ # a comment\r\n\t y \n": X + Y,
    "(1 + 1j)*x - 2J": (1 + 1j) * X - 2j,
    "exp(1j*x) + sqrt(-y + 0j) + cmath.log(-y)": cmath.exp(1j * X) + 1j * Y**0.5 + cmath.log(-Y),
    "[real(x + 1j*y), (x + 1j*y).imag, abs(3 + 4j), angle(1j*y), conj(1j), imag(x)]": [X, Y, 5, math.pi / 2, -1j, 0],
    "A @ (1j*v) + sum(v + 1j) + prod(v + 1j) + norm(v*1j)": 1j * A @ V
    + sum(V + 1j)
    + np.prod(V + 1j)
    + np.hypot.reduce(V),
    "[1j if x > 0 else 2, where(x < 0, 1j, y), 2^(1j*x), x == 1j, mean(1j*v)]": [
        1j,
        Y,
        2 ** (1j * X),
        0,
        1j * V.mean(),
    ],
    "(v*1j)[1:3] + complex(x, y)": 1j * V[1:3] + complex(X, Y),
    """{"a": x, 'µ b': [x^2, 1j]}""": {"a": X, "µ b": [X**2, 1j]},
}


@pytest.mark.parametrize("text", MEANINGS)
def test_meaning(text):
    assert_same(value(text, A=A), MEANINGS[text])


def test_names():
    assert value("e + pi + inf", e=1, pi=2, inf=3) == 6
    assert value("lambda * 2 + class + None", **{"lambda": 1.5, "class": 1, "None": 1}) == 5
    assert value("`mass, g` / `if`", **{"mass, g": 6, "if": 3}) == 2
    assert value("\u00b5 + `\u03bc`", **{"\u03bc": 1}) == value("\u03bc * 2", **{"\u00b5": 1}) == 2
    assert value("gamma * gamma(3)", gamma=1.5) == 3
    assert value("_name0 + α", _name0=1, α=2) == 3


def test_params_of_every_kind():
    assert_same(value("z*x + w", z=1 + 2j, w=np.array([1j, 2])), (1 + 2j) * X + np.array([1j, 2]))
    assert_same(value("a + b + c", a=[1, 2], b=np.float32(0.5), c=True), [2.5, 3.5])
    assert value("x", unused="text") == X
    assert "not a real number" in message("a", a="1.5")


ONE = [0.6]
ARGUMENTS = {"acosh": [1.6], "factorial": [5], "isqrt": [17], "ldexp": [0.6, 3], "dist": [[1, 2], [3, 5]]}
ARGUMENTS |= {name: [12, 8] for name in ("comb", "perm", "gcd", "lcm")} | {"fsum": [[1, 2]], "prod": [[3, 2]]}
ARGUMENTS |= {name: [2.6, 0.7] for name in ("atan2", "copysign", "fmod", "hypot", "isclose", "pow", "remainder")}
ARGUMENTS |= {"sumprod": [[1, 2], [3, 5]], "fma": [2, 3, 4], "fmax": [2, 3], "fmin": [2, 3]}
# These return pairs, or are about the bits of a float.
LEFT_OUT = {"frexp", "modf", "nextafter", "ulp"}


@pytest.mark.parametrize("name", [name for name, item in vars(math).items() if callable(item) and name[0] != "_"])
def test_the_functions_of_math(name):
    arguments = ARGUMENTS.get(name, ONE)
    if name in LEFT_OUT:
        assert name not in FUNCTIONS
    else:
        assert_same(value(f"{name}({repr(arguments)[1:-1]})"), getattr(math, name)(*arguments))


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if isinstance(getattr(np, name, None), np.ufunc)])
def test_numpys_spellings(name):
    ufunc = getattr(np, name)
    arguments = [[1.6 if "cosh" in name else 0.6, 0.25], [3, 2]][: ufunc.nin] if name not in ("gcd", "lcm") else [12, 8]
    with np.errstate(invalid="ignore"):
        assert_same(value(f"np.{name}({repr(arguments)[1:-1]})"), ufunc(*arguments))


# The text, part of the message, and the part of the text that it points at.
MISTAKES = [
    ("1 + 2x", "write 2*x", "2x"),
    ("2(x + 1)", "write 2*(", "2("),
    ("(x+1)(y+1)", "an operator is missing", ")("),
    ("x y", "write x*y", "x y"),
    ("exp(-x/tau)", "'tau' is not a variable", "tau"),
    ("xy + 1", "Did you mean x*y?", "xy"),
    ("v0 + 1", "Did you mean v[0]?", "v0"),
    ("sin x", "write sin(x)", "sin x"),
    ("sin[x]", "round brackets", "sin[x]"),
    ("1 + sine(x)", "Did you mean 'sin", "sine"),
    ("Exp(x)", "Did you mean 'exp'?", "Exp"),
    ("x(1 + y)", "write x*(...)", "x"),
    ("π² + widht", "Did you mean 'width'?", "widht"),
    ("1 + sqrt", "is a function", "sqrt"),
    ("sin(x, y)", "do not fit sin(x)", "sin(x, y)"),
    ("exp(-(x + 1)", "never closed", "("),
    ("x + 1)", "no partner", ")"),
    ("x +", "something is missing", "+"),
    ("x + * y", "not expected", "*"),
    ("x = 1", "write ==", "="),
    ("0,5*x", "a decimal mark is a point", "0,5*x"),
    ("3!", "factorial", "!"),
    ("x $ y", "has no meaning", "$"),
    ("x²^3", "needs brackets", "^"),
    ("x > 0 & y > 0", "in brackets", "0 & y"),
    ("1 + v[4]", "the 4 elements are 0 to 3", "v[4]"),
    ("v[0.5]", "whole number", "v[0.5]"),
    ("v[x]", "cannot depend on a variable", "v[x]"),
    ("x[0]", "cannot be indexed", "x[0]"),
    ("1 + (v + [1, 2])", "(4,) and (2,) do not fit", "v + [1, 2]"),
    ("[x, v]", "one shape", "[x, v]"),
    ("v @ [1, 2]", "cannot multiply", "v @ [1, 2]"),
    ("sum(v, axis=1)", "no axis 1", "sum(v, axis=1)"),
    ("sum(t for t in v if t > 0)", "write `a if c else 0`", "t > 0"),
    ("1 + (1j*x < 1)", "not a complex one", "1j*x < 1"),
    ("erf(1j*x)", "erf needs real numbers", "erf(1j*x)"),
    ("max(1j*v)", "no order", "max(1j*v)"),
    ("{a: x}", "goes in quotes", "a"),
    ("{'a': x, 'a': y}", "two outputs", "'a'"),
    ("2*{'a': x}", "the whole of an integrand", "{'a': x}"),
    ("{}", "no outputs", "{}"),
    ("x + 'a'", "not a number", "'a'"),
    ("x.__class__", "not part of the formula language", "x.__class__"),
    ("__import__('os')", "no function", "__import__"),
    ("v.sum()", "as in sum(x)", "v.sum"),
    ("sum(*v)", "not part of", "*v"),
    ("x in v", "not part of", "x in v"),
]


@pytest.mark.parametrize(("text", "advice", "place"), MISTAKES)
def test_a_mistake_is_named_and_pointed_at(text, advice, place):
    sentence, excerpt, pointer = message(text, width=1).split("\n")
    assert advice in sentence
    assert excerpt.strip() == text
    assert excerpt[pointer.index("^") : len(pointer)] == place


def test_a_mistake_in_a_long_text_shows_its_line_and_its_surroundings():
    sentence, excerpt, pointer = message("x +\n" + "y + " * 1000 + "oops + y" + " + y" * 1000).split("\n")
    assert "on line 2" in sentence
    assert len(excerpt) < 120
    assert excerpt[pointer.index("^") : len(pointer)] == "oops"


def test_a_real_number_can_be_demanded():
    assert "must be real" in message("1j*x", build_real)
    assert "braces" in message("{'a': x}", build_real)
    assert built("abs(1j*x)", {}, build_real)[1].shape == ()


ABSURD = {
    "nothing": (" # ", "There is nothing"),
    "length": ("x+" * 600_000 + "x", "the limit is 1,000,000"),
    "brackets": ("(" * 5000 + "x" + ")" * 5000, "too much nesting"),
    "signs": ("-" * 50_000 + "x", "too much nesting"),
    "powers": ("x^" * 50_000 + "x", "too much nesting"),
    "conditions": ("x if y else " * 20_000 + "x", "too much nesting"),
    "nots": ("not " * 50_000 + "x", "too much nesting"),
    "indices": ("v" + "[:]" * 50_000, "too much nesting"),
    "range": ("sum(i for i in range(10^12))", "the limit is 1,000,000"),
    "linspace": ("linspace(0, 1, 10^12)", "the limit is 1,000,000"),
    "loops": ("sum(x for i in range(10^4) for j in range(10^4) for k in range(10^4))", "use arrays"),
    "broadcast": ("sum(x*range(10^6)[:, None]*range(10^6))", "too large"),
    "operations": ("sum(sin(x*range(4000)[:, None] + range(4000)))", "too large"),
}


@pytest.mark.parametrize("kind", ABSURD)
def test_absurd_input_is_refused(kind):
    text, advice = ABSURD[kind]
    assert advice in message(text)


def test_huge_numbers_overflow_at_once():
    assert value("9^9^9^9").real == value("9" * 5000).real == value("factorial(10^9)").real == math.inf


def test_nesting_up_to_the_limit_works():
    expected = X
    for _ in range(99):
        expected = math.sin(1 + 0.5 * -expected)
    assert_same(value("sin(1 + 0.5*-" * 99 + "x" + ")" * 99), expected)


def test_sums_of_ten_thousand_terms():
    terms = [(-1) ** k * (k * X) for k in range(10_000)]
    text = "0 " + " ".join(f"{'+-'[k % 2]} {k}*x" for k in range(10_000))
    assert value(text) == pytest.approx(math.fsum(terms), rel=1e-9)
    assert value(f"y*({text}) if {text} < 0 else 1") == pytest.approx(Y * math.fsum(terms), rel=1e-9)
    assert value("sum(k*x for k in range(10000))") == pytest.approx(X * 49_995_000)
    assert value("sum([" + "x, " * 10_000 + "])") == pytest.approx(X * 10_000)


def test_products_of_ten_thousand_factors():
    assert value("1" + " * (1 + x/1e4) / 1.0001" * 5000) == pytest.approx(((1 + X / 1e4) / 1.0001) ** 5000)


def expressions(leaves, forms):
    def extend(inner):
        return st.builds(
            lambda form, parts: form.format(*parts), st.sampled_from(forms), st.tuples(inner, inner, inner)
        )

    return st.recursive(st.sampled_from(leaves), extend, max_leaves=20)


# Correctly rounded operations, left unbracketed so that precedence is tested: the bits must be Python's.
EXACT = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "-{}", "({})", "{} // {}", "{} % {}", "({})^2", "abs({})"]
EXACT += ["({} if {} else {})", "({} < {} <= {})", "({} and {})", "({} or {})", "min({}, {})", "sqrt(abs({}))"]
SMOOTH = ["({} + {})", "({} * {})", "sin({})", "exp(-({})^2)", "log(2 + cos({}))", "atan({})", "2^tanh({})", "erf({})"]
POINTS = np.random.default_rng(0).uniform(-2, 2, (20, 6))


def compare_with_python(text, isa, **tolerance):
    got = evaluate(*built(text, {}), POINTS, isa).real
    code = compile(text.replace("^", "**"), "formula", "eval")
    for point, number in zip(POINTS.tolist(), got, strict=True):
        try:
            expected = eval(code, vars(math) | {"x": point[0], "y": point[1], "v": point[2:]})
        except ZeroDivisionError:
            continue
        assert number == pytest.approx(float(expected), **tolerance)


@pytest.mark.parametrize("isa", _core.instruction_sets())
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(*(expressions(["x", "y", "v[0]", "v[-1]", "2", "0.5", "pi"], forms) for forms in (EXACT, SMOOTH)))
def test_generated_formulas_mean_what_python_means(isa, exact, smooth):
    compare_with_python(exact, isa, rel=0, abs=0)
    compare_with_python(smooth, isa, rel=1e-10, abs=1e-10)


PIECES = [
    *"xyv()[]{},:.+-*/^@<=&|'\"`²√ 019e_#\n",
    "for",
    "in",
    "if",
    "else",
    "not",
    "sum",
    "range",
    "1j",
    "None",
    "np.",
]
PIECES += ["**", "axis=", "max", "len", "norm", "inf", "where", "linspace", "outer", "gcd", "round", ".T", "dot"]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_builds_or_gets_an_input_error(text):
    try:
        _, result = built(text, {})
    except InputError as error:
        assert "formula" in str(error)
    else:
        assert isinstance(result, dict) or isinstance(result.shape, tuple)
