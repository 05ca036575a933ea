"""Reads the attributes of an object that is not a container, and says what kind of object it is.

Attributes come from the instance's ``__dict__`` and slots. No property or ``__getattr__`` runs.
"""

from __future__ import annotations

import sys
import types
from enum import Enum
from typing import Any

import numpy as np

#: Values and code. There is no tensor to find in one.
_ATOMS = (
    *(int, float, complex, str, bytes, bytearray, range, Enum, np.generic, np.dtype),
    *(type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType),
)
#: Every array library has classes of these names, written in C.
_ATOM_NAMES = ("dtype", "device", "layout", "memory_format", "qscheme", "nonetype")
#: The methods by which an object gives out values that it need not keep in an attribute.
_ACCESSORS = ("__iter__", "__getitem__", "__getattr__", "__array__", "__dlpack__", "numpy")
_RICH_FORMS = ("html", "mimebundle", "markdown", "latex", "svg", "png", "jpeg")
_DISPLAY_HOOKS = ("_ipython_display_", *(f"_repr_{form}_" for form in _RICH_FORMS))


def class_attribute(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def instance_dict(obj: Any) -> dict[str, Any]:
    slot = class_attribute(type(obj), "__dict__")
    descriptors = (types.GetSetDescriptorType, types.MemberDescriptorType)
    return slot.__get__(obj) if type(slot) in descriptors else {}


def attributes_of(obj: Any) -> dict[str, Any]:
    """The slots that are set, and then the instance's ``__dict__``."""
    found = {}
    for base in reversed(type(obj).__mro__):
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is types.MemberDescriptorType:
                try:
                    found[name] = slot.__get__(obj)
                except AttributeError:  # a slot that was never set
                    continue
    found.update(item for item in list(dict.items(instance_dict(obj))) if type(item[0]) is str)
    return found


def is_atom(cls: type) -> bool:
    """Whether instances are plain values, such as numbers, functions, dtypes and devices."""
    return issubclass(cls, _ATOMS) or cls.__name__.lower() in _ATOM_NAMES


def has_attributes(cls: type) -> bool:
    """False for a type written in C, whose state Python cannot see."""
    return any("__dict__" in vars(base) or "__slots__" in vars(base) for base in cls.__mro__)


def displays_itself(cls: type) -> bool:
    return any(class_attribute(cls, hook) for hook in _DISPLAY_HOOKS)


def may_hide_values(cls: type) -> bool:
    """Whether instances could hold numbers that their attributes do not show."""
    if any(class_attribute(cls, name) for name in _ACCESSORS):
        return True
    # A class written in Python may keep its state in a base written in C, as a protobuf does.
    in_c = [base for base in cls.__mro__ if _has_constructor_in_c(base)]
    if not has_attributes(cls):
        in_c.append(cls)
    packages = {str(base.__module__).partition(".")[0] for base in in_c}
    return not packages <= sys.stdlib_module_names


def _has_constructor_in_c(cls: type) -> bool:
    return type(vars(cls).get("__new__")) is types.BuiltinFunctionType
