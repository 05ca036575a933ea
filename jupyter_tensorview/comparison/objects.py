"""What a Python object that is not a container is compared by: its equality, or its parts."""

from __future__ import annotations

import sys
import types
from contextlib import suppress
from enum import Enum
from typing import Any

import numpy as np

from ..collections.objects import attributes_of, class_attribute, has_attributes, is_atom
from ..collections.torch_modules import packed_weights, unpack_weights
from .stored import UnreadValue

#: ``Py_TPFLAGS_HEAPTYPE``, which every class written in Python has.
_HEAP_TYPE = 1 << 9
#: The packages whose classes are values, such as paths. A Namespace holds a program's settings.
_STANDARD_VALUES = sys.stdlib_module_names - {"argparse"}
_CODE_FIELDS = ("co_code", "co_consts", "co_names", "co_argcount")


def are_equal(one: Any, other: Any) -> bool | None:
    """``None`` for objects that cannot say, or can only say whether they are the same object."""
    if one is other:
        return True
    if isinstance(one, type) and isinstance(other, type):
        return class_name(one) == class_name(other)
    if type(one) is type(other) and not (_defines_equality(type(one)) or is_atom(type(one))):
        return None
    try:
        same = one == other
        if isinstance(same, np.ndarray):  # as from a pandas index
            return len(one) == len(other) and bool(same.all())
    except Exception:  # noqa: BLE001 - the user's own __eq__ may raise anything
        return None
    return bool(same) if isinstance(same, bool | np.bool_) else None


def class_name(cls: type) -> str:
    """What a class is known by, since a cell that runs again makes another of the same name."""
    return f"{cls.__module__}.{cls.__qualname__}"


def _defines_equality(cls: type) -> bool:
    return class_attribute(cls, "__eq__") is not object.__eq__


def has_own_equality(cls: type) -> bool:
    """Whether a class written in Python says for itself which instances are equal."""
    return _defines_equality(cls) and not _has_state_in_c(cls)


def parts_of(obj: Any, holds_tensors: bool) -> dict[str, Any] | None:
    """All the state of an object by name, or ``None`` if it is a value or its state is hidden."""
    cls = type(obj)
    if cls is types.FunctionType:
        return _function_parts(obj)
    if cls is types.MethodType:
        return {"__func__": obj.__func__, "__self__": obj.__self__}
    if is_atom(cls) or issubclass(cls, Enum | UnreadValue) or cls is object:
        return None
    if packed := packed_weights({"": obj}):
        return unpack_weights(packed)
    is_standard = cls.__module__.partition(".")[0] in _STANDARD_VALUES
    if has_attributes(cls) and not _has_state_in_c(cls):
        is_value = is_standard and _defines_equality(cls) and not holds_tensors
        return None if is_value else attributes_of(obj)
    return None if _defines_equality(cls) else _pickled_parts(obj)


def _has_state_in_c(cls: type) -> bool:
    return any(
        not base.__flags__ & _HEAP_TYPE
        or type(vars(base).get("__new__")) is types.BuiltinFunctionType
        for base in cls.__mro__[:-1]
        if base.__module__ != "typing"
    )


def _pickled_parts(obj: Any) -> dict[str, Any] | None:
    """What ``copy`` would rebuild it from. That is how a random generator shows its state."""
    try:
        reduced = obj.__reduce_ex__(4)
    except Exception:  # noqa: BLE001 - a class that cannot be pickled may raise anything
        return None
    if isinstance(reduced, str) or any(reduced[3:]):
        return None
    return dict(zip(("constructor", "arguments", "state"), reduced, strict=False))


def _function_parts(function: types.FunctionType) -> dict[str, Any]:
    """Each call of a constructor makes its own lambda, so functions are compared by their code."""
    parts: dict[str, Any] = {
        "__code__": repr((function.__module__, _fields_of(function.__code__))),
        "__defaults__": (function.__defaults__, function.__kwdefaults__),
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a cell that is still empty
            parts[name] = cell.cell_contents
    return parts


def _fields_of(constant: object) -> object:
    """A code object without its name and line numbers, or any other constant as it is."""
    if not isinstance(constant, types.CodeType):
        return constant
    code, constants, *rest = (getattr(constant, name) for name in _CODE_FIELDS)
    return code, tuple(map(_fields_of, constants)), *rest
