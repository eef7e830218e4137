"""Decides what a call means: Python code is traced, library functions have stand-ins, and the rest is declined."""

import functools
import inspect
from collections.abc import Sequence
from types import FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from ulam.tracing.attributes import Slots
from ulam.tracing.distributions import distribution_method, frozen_distribution
from ulam.tracing.elementwise import call_ufunc
from ulam.tracing.frames import Call, Outcomes
from ulam.tracing.heap import UNBOUND
from ulam.tracing.instructions import QuietNumPy, prepared
from ulam.tracing.iterators import Generator, all_items, iterate
from ulam.tracing.known import UNKNOWN, call_if_known
from ulam.tracing.library import STAND_INS, Native, is_library_code, is_pure, library_name
from ulam.tracing.numpy_functions import vectorized
from ulam.tracing.python_functions import partial_arguments
from ulam.tracing.refusal import Decline
from ulam.tracing.state import ATOMS, State, class_attribute, instance_variables, is_tuple
from ulam.tracing.values import Symbol

QUIET = ("ignore", "warn")
_REASONS = {"builtins.print": "it prints", "builtins.open": "it opens a file", "_io.open": "it opens a file"}


class Tracer(State):
    def items(self, iterable: Any) -> list[Any]:
        return all_items(self, iterable)

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _single(self.invoke(function, args, kwargs))

    def try_method(self, thing: Any, name: str, *args: Any) -> Any:
        kind = type(thing)
        if kind in ATOMS or kind is Symbol or (method := class_attribute(kind, name)) is UNBOUND:
            return NotImplemented
        if type(method) is not FunctionType or is_library_code(method):
            raise Decline(f"it uses {self.describe(thing)} in a way that has no compiled form")
        return self.call(method, thing, *args)

    def invoke(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        kind = type(function)
        if kind is FunctionType and not is_library_code(function):
            return self._python_function(function, args, kwargs)
        if kind is Native:
            return function.function(self, *function.bound, *args, **kwargs)
        if kind is MethodType:
            if (stand_in := distribution_method(function)) is not None:
                return self.invoke(stand_in, args, kwargs)
            return self.invoke(function.__func__, (function.__self__, *args), kwargs)
        if kind is functools.partial:
            return self.invoke(function.func, partial_arguments(function.args, args), function.keywords | kwargs)
        if kind is np.vectorize:
            return vectorized(self, function, args, kwargs)
        if (name := library_name(function)) is not None:
            return self._library_function(name, function, args, kwargs)
        if type(method := class_attribute(kind, "__call__")) is FunctionType and not is_library_code(method):
            return self._python_function(method, (function, *args), kwargs)
        if method is vars(type)["__call__"]:
            return self._instance(function, args, kwargs)
        if (frozen := frozen_distribution(function, args, kwargs)) is not None:
            return frozen
        raise Decline(self._foreign(function))

    def _python_function(self, function: FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        listing, steps = prepared(code := function.__code__)
        slots, closure = self._arguments(function, args, kwargs), function.__closure__ or ()
        slots += [UNBOUND] * (len(listing.slot_names) - len(slots) - len(closure))
        slots += closure
        if not code.co_flags & inspect.CO_GENERATOR:
            return Call(self, function, listing, steps).run(slots)
        if code.co_name == "<genexpr>":
            # From 3.15 the generator does this itself, but still at the moment when it is made.
            slots[0] = iterate(self, slots[0])

        def run(stops_at: bool | None) -> tuple[Any, list[Any]]:
            call = Call(self, function, listing, steps)
            call.stops_at = stops_at
            return _single(call.run(slots.copy())), call.yielded

        return self.heap.own(Generator(run))

    def _arguments(self, function: FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """In the order of the function's first variables."""
        code = function.__code__
        count, flags = code.co_argcount, code.co_flags
        names, named = code.co_varnames[: count + code.co_kwonlyargcount], dict(kwargs)
        slots = list(args[:count])
        if len(slots) < len(names):
            defaults = dict(zip(names[:count][::-1], (function.__defaults__ or ())[::-1], strict=False))
            defaults |= function.__kwdefaults__ or {}
            for slot, name in enumerate(names[len(slots) :], len(slots)):
                given = name in named and slot >= code.co_posonlyargcount
                slots.append(named.pop(name) if given else defaults.get(name, UNBOUND))
        spare_args = len(args) > count and not flags & inspect.CO_VARARGS
        spare_names = named and (not flags & inspect.CO_VARKEYWORDS or named.keys() & names[code.co_posonlyargcount :])
        if spare_args or spare_names or any(slot is UNBOUND for slot in slots):
            raise Decline(f"the arguments do not fit `{code.co_name}`")
        if flags & inspect.CO_VARARGS:
            slots.append(tuple(args[count:]))
        if flags & inspect.CO_VARKEYWORDS:
            slots.append(self.heap.own(named))
        return slots

    def _library_function(self, name: str, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        may_be_known = not (args and type(args[0]) is Symbol) and "out" not in kwargs
        is_run = may_be_known and is_pure(name, function)
        if is_run and (result := call_if_known(self, function, args, kwargs)) is not UNKNOWN:
            return result
        if (stand_in := STAND_INS.get(name)) is not None:
            try:
                return stand_in(self, *args, **kwargs)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise
                raise Decline(f"it calls `{name}` with arguments that its compiled form does not take") from None
        if type(function) is np.ufunc:
            return call_ufunc(self, name, function, *args, **kwargs)
        if name == "numpy.errstate" and all(type(mode) is str and mode in QUIET for mode in kwargs.values()):
            return QuietNumPy()
        if type(function) is type and issubclass(function, BaseException):
            return function()
        raise Decline(_REASONS.get(name) or f"it calls `{name.removeprefix('builtins.')}`, which has no compiled form")

    def _instance(self, kind: type, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """An object of one of the user's classes, such as a four-vector."""
        new, initialise = class_attribute(kind, "__new__"), class_attribute(kind, "__init__")
        if issubclass(kind, tuple) and "_fields" in vars(kind) and is_tuple(tuple.__new__(kind)):
            return tuple.__new__(kind, self._arguments(new.__func__, (kind, *args), kwargs)[1:])
        if kind is SimpleNamespace and not args:
            self.heap.own(vars(namespace := SimpleNamespace(**kwargs)))
            return namespace
        if new is not vars(object)["__new__"] or class_attribute(kind, "__del__") is not UNBOUND:
            raise Decline(f"it makes an object of the class {kind.__name__}")
        thing: Any = object.__new__(kind)
        if (own := instance_variables(thing)) is not None:
            self.heap.own(own)
        inherited = (held for base in kind.__mro__ for held in vars(base).values())
        if members := [held for held in inherited if type(held) is MemberDescriptorType]:
            slots = Slots(self.heap.own({}))
            for member in members:
                member.__set__(thing, slots)
        if initialise is not vars(object)["__init__"] or args or kwargs:
            self.call(initialise, thing, *args, **kwargs)
        return thing

    def _foreign(self, function: Any) -> str:
        if type(function) in (FunctionType, type(len), type(np.sum)):
            owner = type(getattr(function, "__self__", None))
            name = f"{function.__module__ or owner.__module__}.{function.__qualname__}"
            if "random" in name.partition(function.__name__)[0].lower() or owner.__module__.endswith("random"):
                return "it draws random numbers"
            return f"it calls `{name}`, which has no compiled form"
        if type(function).__module__.startswith("numpy.random") or type(function).__name__.startswith("cython_"):
            return "it draws random numbers" if "random" in function.__module__ else "it calls compiled Cython code"
        return f"it calls {self.describe(function)}, which is not plain Python"


def _single(result: Any) -> Any:
    if type(result) is Outcomes:
        raise Decline("a function that it calls returns different kinds of thing on different branches")
    return result
