"""TorchScript's `isinstance`, which tells `List[int]` from `List[str]` and `bool` from `int`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ...build import builtin
from ...model import Apply, Expr, Global, Helper, Operator
from ..torch_spelling.data import torch_name, words
from .values import annotation_of, plain_name

_CLASSES: dict[str, Expr] = {
    **{f"{n.title()}Type": Global(n) for n in words("bool int float complex list dict tuple")},
    "AnyListType": Global("list"),
    "AnyTupleType": Global("tuple"),
    "StringType": Global("str"),
    "TensorType": torch_name("Tensor"),
    "DeviceObjType": torch_name("device"),
}
#: For each kind, the kind of the other values that Python's class would also accept.
_LOOKALIKES = {kind: kind for kind in words("ListType DictType TupleType")} | {
    "IntType": "BoolType"
}
_UNIONS = ("OptionalType", "UnionType")

_HAS_TYPE = Helper(
    "has_type",
    '''
    def has_type(value, *options):
        """Looks inside containers, and takes no bool for an int. A class is given by its name."""
        for option in options:
            kind, parts = typing.get_origin(option) or option, typing.get_args(option)
            if kind is types.UnionType:
                found = has_type(value, *parts)
            elif isinstance(kind, str):
                found = type(value).__name__ == kind
            elif kind in (int, None):
                found = type(value) is (kind or types.NoneType)
            elif not parts or not isinstance(value, kind):
                found = isinstance(value, kind)
            elif kind is tuple:
                found = len(value) == len(parts) and all(map(has_type, value, parts))
            elif kind is dict:
                found = all(has_type(item, tuple[parts]) for item in value.items())
            else:
                found = all(has_type(item, *parts) for item in value)
            if found:
                return True
        return False
    ''',
    (Global("types", "import types"), Global("typing", "import typing")),
)


def spell_isinstance(value: Expr, static: Any, wanted: Sequence[Any]) -> Expr:
    """`static` is the type that the graph gives the value."""
    wanted = [option for type in wanted for option in _options(type)]
    kinds = [type.kind() for type in wanted]
    if kinds == ["NoneType"]:
        return Operator("is", (value, None))
    if kinds == ["IntType"]:
        return Operator("is", (builtin("type", value), Global("int")))
    if not all(_class_settles(type, _options(static)) for type in wanted):
        return Apply(_HAS_TYPE, (value, *map(_described, wanted)))
    classes = tuple(_CLASSES[kind] for kind in kinds)
    return builtin("isinstance", value, classes if len(classes) > 1 else classes[0])


def _options(type: Any) -> list[Any]:
    if type.kind() not in _UNIONS:
        return [type]
    inside = [option for part in type.containedTypes() for option in _options(part)]
    return inside if type.kind() == "UnionType" else [*inside, torch.NoneType.get()]


def _class_settles(wanted: Any, possible: Sequence[Any]) -> bool:
    """Whether Python's `isinstance` gives the same answer for every value that can come."""
    kind = wanted.kind()
    if kind not in _LOOKALIKES:
        return kind in _CLASSES
    others = (type for type in possible if type.annotation_str != wanted.annotation_str)
    return not any(type.kind() in ("AnyType", _LOOKALIKES[kind]) for type in others)


def _described(type: Any) -> Expr:
    if type.kind() == "NoneType":
        return None
    named = type.annotation_str.startswith("__torch__.")
    spelled = None if named else annotation_of(type) or _CLASSES.get(type.kind())
    return spelled or plain_name(type.annotation_str).rpartition(".")[2]
