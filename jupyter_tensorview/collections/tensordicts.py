"""Reads what a ``TensorDict`` or a tensorclass holds, without importing their package."""

from __future__ import annotations

from typing import Any

from .objects import class_attribute, instance_dict


def is_tensordict_class(cls: type) -> bool:
    if class_attribute(cls, "_is_tensorclass") is True:
        return True
    return any(
        base.__name__ == "TensorDictBase" and base.__module__.startswith("tensordict.")
        for base in cls.__mro__
    )


def stored_items(obj: object) -> dict[str, Any] | list[Any] | None:
    """Its entries, or the members of a lazy stack. None for a view, or for one in a file."""
    attributes = instance_dict(obj)
    if type(stacked := attributes.get("tensordicts")) is list:
        return stacked
    inner: Any = attributes.get("_tensordict")
    if is_tensordict_class(type(inner)):  # a tensorclass keeps its other fields beside it
        items = stored_items(inner)
        return {**items, **attributes.get("_non_tensordict", {})} if type(items) is dict else items
    if not issubclass(type(inner), dict):
        return None
    return {key: _unwrapped(value) for key, value in dict.items(inner)}


def batch_size(obj: object) -> list[int]:
    attributes = instance_dict(obj)
    inner: Any = attributes.get("_tensordict")
    if is_tensordict_class(type(inner)):
        return batch_size(inner)
    return list(attributes.get("_batch_size") or ())


def _unwrapped(value: object) -> object:
    if type(value).__name__ != "NonTensorData":
        return value
    return instance_dict(value).get("_non_tensordict", {}).get("data", value)
