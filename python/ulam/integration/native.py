"""Recognises C function pointers, which the core calls without the GIL."""

import ctypes
import re
import sys
from typing import Any

from ulam import _core
from ulam.errors import InputError
from ulam.integration.region import Region

_C_NAMES = {
    ctypes.c_double: "double",
    ctypes.c_int: "int",
    ctypes.c_void_p: "void *",
    ctypes.POINTER(ctypes.c_double): "double *",
}
_SIGNATURE = re.compile(
    r"double \((?:(?P<counted>int, double \*)|(?P<pointer>double \*)|double(?:, double)*)(, void \*)?\)"
)


def native_program(function: Any, region: Region) -> _core.Program | None:
    """The program for a numba cfunc, a scipy.LowLevelCallable or a ctypes function, or None for anything else."""
    if (found := _address_and_signature(function)) is None:
        return None
    address, signature, user_data = found
    if not (match := _SIGNATURE.fullmatch(signature)):
        raise InputError(
            f"The C function is {signature}. It must return a double, and take (int n, double *x), (double *x) or "
            "a double for each variable, and after those perhaps (void *user_data)."
        )
    form, dimension = next((name for name, text in match.groupdict().items() if text), "values"), len(region.labels)
    if form == "values" and signature.count("double") != dimension + 1:
        raise InputError(f"The C function is {signature}, but the integral has {dimension} variables.")
    if signature.endswith("void *)") and user_data is None:
        raise InputError("The C function needs its user_data. Pass scipy.LowLevelCallable(function, user_data).")
    if not address:
        raise InputError("The C function is a null pointer.")
    if region.params:
        raise InputError("A C function takes no params. Pass them as the user_data of a scipy.LowLevelCallable.")
    return _core.native_program(function, address, form, dimension, user_data or 0)


def _address_and_signature(function: Any) -> tuple[int, str, int | None] | None:
    scipy = sys.modules.get("scipy")
    if scipy is not None and isinstance(function, scipy.LowLevelCallable):
        # It is a tuple whose first item is a capsule, named by the signature and with the user data as its context.
        capsule = tuple.__getitem__(function, 0)
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        get_context = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
        address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, function.signature.encode())
        return address, function.signature, get_context(("PyCapsule_GetContext", ctypes.pythonapi))(capsule) or 0
    if type(function).__name__ == "CFunc" and type(function).__module__.startswith("numba."):
        function = function.ctypes
    if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return None
    if function.argtypes is None:
        raise InputError("Set the C function's argtypes and restype, so that its signature is known.")
    result, *arguments = (
        _C_NAMES.get(kind, getattr(kind, "__name__", "void")) for kind in (function.restype, *function.argtypes)
    )
    return ctypes.cast(function, ctypes.c_void_p).value or 0, f"{result} ({', '.join(arguments)})", None
