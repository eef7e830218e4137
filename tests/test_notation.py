"""`ulam.notation`: the names in a formula, and its LaTeX."""

import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ulam
from ulam import notation


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A * exp(-x/tau) + pi*e  # y", ["A", "x", "tau"]),
        ("gamma * gamma(z) + np.sin(`µ g`) + math.pi", ["gamma", "z", "μ g"]),
        ("sum(x[i] * w.T for i in range(n) if i > 0, axis=0)", ["x", "w", "n"]),
        ("mu ~ normal(0, 5, lower=0)\nm = mu\ny ~ normal(m, s)", ["mu", "m", "y", "s"]),
    ],
)
def test_names(text, names):
    assert notation.names(text) == names


def test_renaming_touches_whole_names_only():
    assert notation.renamed("exp(x) + x2*x # x", {"x": "t (s)"}) == "exp(`t (s)`) + x2*`t (s)` # x"


def test_one_real_number():
    found = [notation.is_one_real_number(text, [(0, 1)] * 2) for text in ("sum(x)", "3", "x", "1j*x[0]", '{"a": 1}')]
    assert found == [True, True, False, False, False]


def test_value():
    assert notation.value("a*pi", {"a": 2}) == math.tau
    for wrong in ("x", "[1, 2]", "1,5"):
        with pytest.raises(ulam.InputError):
            notation.value(wrong)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a - (b - c)", r"a - \left(b - c\right)"),
        ("(a + b) * c / 2", r"\frac{\left(a + b\right) \, c}{2}"),
        ("-x^2", "-{x}^{2}"),
        ("(-x)^2", r"{\left(-x\right)}^{2}"),
        ("(a/b)^2", r"{\left(\frac{a}{b}\right)}^{2}"),
        ("2 * 3", r"2 \cdot 3"),
        ("a * -b", r"a \, \left(-b\right)"),
        ("sqrt(sigma_1)", r"\sqrt{{\sigma_{1}}}"),
        ("1e-9", r"1 \times 10^{-9}"),
        ("sum(x[i] for i in range(3))", r"\sum_{0 \le i < 3} {x}_{i}"),
    ],
)
def test_latex_brackets_what_needs_it(text, latex):
    assert notation.latex(text) == latex


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab1_ {}$\\%#^~&é²if", min_size=1, max_size=8))
def test_any_name_is_quoted_and_stays_text(name):
    text = notation.quoted(name)
    assert notation.value(text, {name: 7}) == 7
    bare = re.sub(r"\\(text(backslash|ascii\w+)?|[{}_#%&$])", "", notation.latex(text))
    assert not set(bare) & set("\\$%#^~&")
    assert bare.count("{") == bare.count("}")
