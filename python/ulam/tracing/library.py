"""Recognises the functions of Python, NumPy and SciPy, and holds what stands for each of them in a trace."""

import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# By names such as "numpy.sum". Each takes the State first.
STAND_INS: dict[str, Callable[..., Any]] = {}
# Functions without side effects, which are called for real when all their arguments are known.
PURE: set[str] = set()

# Their Python code is not traced: it is either known here or too far from plain arithmetic.
_LIBRARIES = sys.stdlib_module_names - {"__main__", "test"} | {"numpy", "scipy", "pandas", "polars", "numba", "gvar"}
_ARRAY_FUNCTION = type(np.sum)
_HOMES = {"_math_integer": "math", "_operator": "operator", "_functools": "functools"}
_MODULES = ["numpy", "numpy.linalg", "scipy.special", "copy", "dataclasses"]
_MODULES += [f"numpy.polynomial.{name}" for name in ("polynomial", "legendre", "hermite")]


class Native:
    """A stand-in that is bound to an object, such as the `append` of a list."""

    def __init__(self, function: Callable[..., Any], *bound: Any) -> None:
        self.function, self.bound = function, bound


def stands_for(module: str, names: str, *, pure: bool = True) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names.split():
            STAND_INS[f"{module}.{name}"] = function
            if pure:
                PURE.add(f"{module}.{name}")
        return function

    return register


def is_library_code(function: FunctionType) -> bool:
    # A user's own `statistics.py` has such a name too, and is merely called back.
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES


def library_name(function: Any) -> str | None:
    """The name under which a library holds this very function or class."""
    kind = type(function)
    if kind not in (BuiltinFunctionType, np.ufunc, _ARRAY_FUNCTION, FunctionType, type):
        return None
    name = function.__name__
    if kind is BuiltinFunctionType and type(function.__self__) is ModuleType:
        home = function.__self__.__name__
        if not home.startswith(("numpy", "scipy")):
            return f"{_HOMES.get(home, home)}.{name}"
    if kind is type and function.__module__ in ("builtins", "itertools", "functools"):
        return f"{function.__module__}.{name}"
    for home in _MODULES:
        if home in sys.modules and vars(sys.modules[home]).get(name) is function:
            return f"{home}.{name}"
    return None


def is_pure(name: str, function: Any) -> bool:
    return name in PURE or name.startswith(("math.", "cmath.")) or type(function) is np.ufunc
