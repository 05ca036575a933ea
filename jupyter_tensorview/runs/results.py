"""The output of a call as plain data: its structure, its Python values, and its tensors' places."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ..collections.paths import joined_path

#: How deeply a result may be nested: well within what Python's and JSON's recursion allows.
DEEPEST = 40

PlainValue = bool | int | float | complex | str | None


@dataclass(frozen=True, slots=True)
class KeptTensor:
    #: Indexes `KeptRun.values`.
    value: int


@dataclass(frozen=True, slots=True)
class KeptContainer:
    #: The name of its class.
    kind: str
    #: The keys of a sequence are its positions.
    items: tuple[tuple[str | int, KeptItem], ...]
    #: Whether it is no container, and the items are its attributes.
    is_object: bool = False


@dataclass(frozen=True, slots=True)
class NotKept:
    #: The name of its class.
    kind: str
    reason: str


KeptItem = KeptTensor | KeptContainer | NotKept | PlainValue


def items_in(item: KeptItem, path: str) -> Iterator[tuple[str, KeptItem]]:
    """Each item that holds no other, in order and under its path.

    >>> list(items_in(KeptContainer("dict", (("loss", 0.5),)), "output"))
    [('output.loss', 0.5)]
    """
    if isinstance(item, KeptContainer) and item.items:
        for key, inner in item.items:
            yield from items_in(inner, joined_path(path, key))
    else:
        yield path, item


def paths_in_objects(item: KeptItem, path: str) -> Iterator[str]:
    """The paths of the items that a plain object holds, at any depth."""
    if isinstance(item, KeptContainer) and item.is_object:
        yield from (inner for inner, _ in items_in(item, path))
    elif isinstance(item, KeptContainer):
        for key, inner in item.items:
            yield from paths_in_objects(inner, joined_path(path, key))


def with_tensors(item: KeptItem, change: Callable[[int], KeptItem]) -> KeptItem:
    """With each tensor replaced by what `change` gives for its number."""
    if isinstance(item, KeptContainer):
        return replace(item, items=tuple((k, with_tensors(v, change)) for k, v in item.items))
    return change(item.value) if isinstance(item, KeptTensor) else item
