"""Reads attributes as Python would, but traces the code of properties and runs none."""

import collections
import contextlib
import dataclasses
import enum
import functools
import types
from typing import Any

import numpy as np

from ulam.language.complex import conjugate
from ulam.tracing.arrays import as_array, assign, copied, is_array
from ulam.tracing.distributions import Frozen
from ulam.tracing.heap import UNBOUND, contents
from ulam.tracing.iterators import DictView
from ulam.tracing.known import UNKNOWN, call_if_known, required
from ulam.tracing.library import STAND_INS, Native, stands_for
from ulam.tracing.numpy_functions import part_of
from ulam.tracing.numpy_products import outer_by
from ulam.tracing.numpy_reductions import log_sum_exp
from ulam.tracing.python_functions import agreed, new_dict, possible_types
from ulam.tracing.refusal import Decline
from ulam.tracing.rewrites import sort_in_place
from ulam.tracing.state import ATOMS, State, class_attribute, instance_variables
from ulam.tracing.values import Symbol, result_types

_FIELD = type(collections.namedtuple("Pair", "first").first)  # type: ignore[attr-defined]
_LAZY_IMPORT = getattr(types, "LazyImportType", None)
_PLAIN_LOOKUPS = [class_attribute(kind, "__getattribute__") for kind in (object, tuple, types.SimpleNamespace)]
_PLAIN_STORES = [class_attribute(kind, "__setattr__") for kind in (object, types.SimpleNamespace)]
_ARRAY_METHODS = """all any clip conj conjugate cumprod cumsum diagonal dot max mean min prod ravel repeat round
    squeeze std sum swapaxes trace var argmax argmin argsort"""
_REDUCTIONS = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_REDUCTIONS |= {np.logical_and: np.all, np.logical_or: np.any}


def get_attribute(t: State, thing: Any, name: str) -> Any:
    if (value := _attribute(t, thing, name)) is UNBOUND:
        raise Decline(f"it reads `{name}` of {t.describe(thing)}, which has no such attribute yet")
    return value


def resolved(value: Any) -> Any:
    """What a module's variable stands for. After `lazy import`, it holds a proxy until it is first read."""
    return value.resolve() if type(value) is _LAZY_IMPORT else value


def _attribute(t: State, thing: Any, name: str) -> Any:
    kind = type(thing)
    if kind is types.ModuleType:
        if (value := vars(thing).get(name, UNBOUND)) is UNBOUND:
            if thing is np and name == "random":
                raise Decline("it draws random numbers")
            raise Decline(f"it uses `{thing.__name__}.{name}`, which is not loaded")
        return resolved(value)
    if kind is Symbol or is_array(thing):
        return _of_number(t, thing, name)
    if kind is Frozen:
        return thing.method(name)
    if kind is Super:
        held = class_attribute(type(thing.thing), name, thing.after)
        return held if held is UNBOUND else _bound(t, held, thing.thing, type(thing.thing))
    if kind in (list, dict):
        return Native(_list_method if kind is list else _dict_method, thing, name)
    if kind in ATOMS or issubclass(kind, np.dtype):
        value = getattr(thing, name, UNBOUND)
        return Native(_known_method, thing, name) if callable(value) else value
    if kind is np.ufunc and name == "outer":
        return Native(outer_by, thing)
    if thing is np.logaddexp and name == "reduce":
        return Native(lambda t, array, axis=0: log_sum_exp(t, array, axis))
    if kind is np.ufunc and name == "reduce" and thing in _REDUCTIONS:
        return Native(lambda t, array, axis=0: t.call(_REDUCTIONS[thing], array, axis))
    if thing is object and name == "__setattr__":
        # The `__init__` of a frozen dataclass.
        return Native(functools.partial(set_attribute, directly=True))
    if issubclass(kind, type) and class_attribute(kind, "__getattribute__") is vars(type)["__getattribute__"]:
        if class_attribute(kind, name) is UNBOUND and (held := class_attribute(thing, name)) is not UNBOUND:
            return held if type(held) is types.FunctionType else _bound(t, held, None, thing)
    elif class_attribute(kind, "__getattribute__") in _PLAIN_LOOKUPS and not kind.__module__.startswith("ulam.tracing"):
        return _of_instance(t, thing, name)
    raise Decline(f"it uses `{name}` of {t.describe(thing)}")


def _of_instance(t: State, thing: Any, name: str) -> Any:
    held = class_attribute(type(thing), name)
    if class_attribute(type(held), "__set__") is UNBOUND and name in (own := instance_variables(thing) or {}):
        return own[name]
    if held is not UNBOUND:
        return _bound(t, held, thing, type(thing))
    return UNBOUND if (value := t.try_method(thing, "__getattr__", name)) is NotImplemented else value


def _bound(t: State, held: Any, thing: Any, owner: type) -> Any:
    """What an attribute of a class gives, through an instance or (with None) through the class."""
    kind = type(held)
    if kind is types.FunctionType:
        return types.MethodType(held, thing)
    if kind is staticmethod:
        return held.__func__
    if kind is classmethod and type(held.__func__) is types.FunctionType:
        return types.MethodType(held.__func__, owner)
    if thing is not None and kind is property:
        return t.call(held.fget, thing)
    if thing is not None and (kind in (types.MemberDescriptorType, _FIELD) or held is vars(object)["__class__"]):
        value = held.__get__(thing)
        return value.own.get(held.__name__, UNBOUND) if type(value) is Slots else value
    if thing is not None and any(held is vars(enum.Enum)[name] for name in ("name", "value")):
        return held.__get__(thing)
    if held is vars(object)["__init__"]:
        return Native(lambda t: None)
    if class_attribute(kind, "__get__") is UNBOUND:
        return held
    if owner.__module__.startswith(("numpy.random", "random")):
        raise Decline("it draws random numbers")
    if kind is functools.cached_property:
        raise Decline(f"it stores the cached property `{held.attrname}`")
    raise Decline(f"it uses a method of {t.describe(thing)} that is not written in Python")


class Slots:
    """Fills every slot of an object that the function made, whose attributes are then kept in a dict on the heap."""

    def __init__(self, own: dict[str, Any]) -> None:
        self.own = own


class Super:
    def __init__(self, after: type, thing: Any) -> None:
        self.after, self.thing = after, thing


@stands_for("builtins", "super", pure=False)
def _super(t: State, *args: Any) -> Super:
    if args:
        return Super(*args)
    slots, names = t.frames[-1].slots, t.frames[-1].call.listing.slot_names
    thing = contents(slots[0]) if type(slots[0]) is types.CellType else slots[0]
    return Super(contents(slots[names.index("__class__")]), thing)


def set_attribute(t: State, thing: Any, name: str, value: Any, *, directly: bool = False) -> None:
    own, held = instance_variables(thing), class_attribute(type(thing), name)
    if type(held) is types.MemberDescriptorType:
        with contextlib.suppress(AttributeError):
            if type(slots := held.__get__(thing)) is Slots:
                own, name, held = slots.own, held.__name__, UNBOUND
    if own is None or not t.heap.change(own):
        raise Decline(f"it sets the attribute `{name}` of {t.describe(thing)}")
    is_plain = directly or class_attribute(type(thing), "__setattr__") in _PLAIN_STORES
    if not is_plain or class_attribute(type(held), "__set__") is not UNBOUND:
        raise Decline(f"it sets `{name}` through code of the class {type(thing).__name__}")
    own[name] = value


@stands_for("dataclasses", "replace", pure=False)
def _replace(t: State, thing: Any, /, **changes: Any) -> Any:
    kept = [field.name for field in dataclasses.fields(type(thing)) if field.init and field.name not in changes]
    return t.call(type(thing), **{name: get_attribute(t, thing, name) for name in kept}, **changes)


def _of_number(t: State, thing: Any, name: str) -> Any:
    if not agreed({hasattr(kind, name) for kind in possible_types(thing)}):
        return UNBOUND
    if name in ("real", "imag"):
        return t.call(getattr(np, name), thing) if is_array(thing) else part_of(name, t, thing)
    if name in ("shape", "ndim", "size"):
        return STAND_INS[f"numpy.{name}"](t, thing)
    if name == "dtype":
        return np.dtype(as_array(t, thing).dtype)
    if name == "T":
        return t.call(np.transpose, thing)
    return Native(_number_method, thing, name)


def _number_method(t: State, thing: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "conjugate" and type(thing) is Symbol:
        return Symbol(conjugate(thing.value), result_types(_conjugate, thing.types))
    if name == "astype":
        array = t.call(np.array, thing, *args, **kwargs)
        return array if is_array(thing) else t.symbol(array)
    if name in _ARRAY_METHODS.split():
        return t.call(getattr(np, name), thing, *args, **kwargs)
    if name in ("reshape", "transpose"):
        return t.call(getattr(np, name), thing, *([args] if len(args) > 1 else args), **kwargs)
    if name == "sort":
        return assign(t, as_array(t, thing), t.call(np.sort, thing, *args, **kwargs))
    if name == "fill":
        return assign(t, as_array(t, thing), *args)
    if not (args or kwargs):
        if name == "copy":
            return copied(t, as_array(t, thing)) if is_array(thing) else thing
        if name == "flatten":
            return copied(t, t.call(np.ravel, thing))
        if name in ("item", "tolist"):
            return _as_python(t, t.call(np.reshape, thing, ()) if name == "item" else thing)
    raise Decline(f"it calls the method `{name}` of {t.describe(thing)}, which has no compiled form")


def _conjugate(z: Any) -> Any:
    return z.conjugate()


def _as_python(t: State, thing: Any) -> Any:
    array = as_array(t, thing)
    if array.shape:
        return t.heap.own([_as_python(t, item) for item in t.items(array)])
    return t.call(type(array.dtype(0).item()), array)


def _known_method(t: State, thing: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if name in ("tofile", "dump") or (result := call_if_known(t, getattr(thing, name), args, kwargs)) is UNKNOWN:
        raise Decline(f"it gives the method `{name}` of {t.describe(thing)} something that depends on the point")
    return result


def _list_method(t: State, items: list[Any], name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "copy":
        return t.heap.own(items.copy())
    if name in ("index", "count"):
        return getattr(required(items, "the list that it searches"), name)(*required(args, "what it searches for"))
    t.change(items, "appends to" if name in ("append", "extend") else "changes")
    if name == "extend":
        return items.extend(t.items(*args))
    if name == "sort":
        return t.invoke(sort_in_place, (items,), kwargs)
    if name in ("insert", "pop"):
        args = (*required(args[:1], "an index"), *args[1:])
    elif name not in ("append", "reverse", "clear"):
        raise Decline(f"it calls the method `{name}` of a list")
    return getattr(items, name)(*args)


def _dict_method(t: State, owner: dict[Any, Any], name: str, *args: Any, **kwargs: Any) -> Any:
    if name in ("keys", "values", "items"):
        return DictView(owner, name)
    if name == "copy":
        return t.heap.own(owner.copy())
    if name != "get":
        t.change(owner)
    if name == "update":
        return owner.update(new_dict(t, *args, **kwargs))
    if name not in ("get", "pop", "setdefault"):
        raise Decline(f"it calls the method `{name}` of a dict")
    return getattr(owner, name)(required(args[0], "the key of a dict"), *args[1:])


@stands_for("builtins", "getattr", pure=False)
def _getattr(t: State, thing: Any, name: Any, *default: Any) -> Any:
    name = required(name, "the name of an attribute")
    if not default:
        return get_attribute(t, thing, name)
    if type(thing) in (list, dict) and not hasattr(thing, name):
        return default[0]
    return default[0] if (value := _attribute(t, thing, name)) is UNBOUND else value


stands_for("builtins", "hasattr", pure=False)(lambda t, thing, name: _getattr(t, thing, name, UNBOUND) is not UNBOUND)
