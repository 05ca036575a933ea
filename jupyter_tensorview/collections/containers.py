"""Opens one container, one level deep.

Items are read from where the built-in types store them, never through a subclass's methods,
properties or ``__getattr__``, any of which could load a file or consume a stream.
"""

from __future__ import annotations

import gc
from collections import OrderedDict, UserDict, UserList, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import GetSetDescriptorType, MappingProxyType, MemberDescriptorType, SimpleNamespace
from typing import Any

from ..adapters.jax import pytree
from ..adapters.torch import module


@dataclass(frozen=True)
class Contents:
    """A container's keys and values, in one order. Each has a length and can be reversed."""

    keys: Any
    values: Any
    #: For a module: whether each key is a ``parameter``, a ``buffer`` or a ``module``.
    roles: Mapping[str, str] | None = None


Opener = Callable[[Any], Contents | None]


def head_and_tail(items: Any, head: int, tail: int) -> list[Any]:
    """The first and the last items, or all if there are no more than that."""
    if len(items) <= head + tail:
        return list(items)
    return [*islice(items, head), *[*islice(reversed(items), tail)][::-1]]


def opener_of(cls: type) -> Opener | None:
    """What opens instances of a class, if they are containers."""
    if cls in _VIEWS:
        return _view
    if module.is_module_class(cls):
        return _module
    for base in cls.__mro__:
        if base in _OPENERS:
            return _OPENERS[base]
    names = _field_names(cls)
    if names is not None:
        return partial(_record, names)
    return _pytree_node if pytree.is_node_class(cls) else None


@dataclass(frozen=True)
class _Stored:
    """The items of a sequence as its built-in base class has them."""

    base: Any
    sequence: Any

    def __len__(self) -> int:
        return self.base.__len__(self.sequence)

    def __iter__(self) -> Iterator[Any]:
        return self.base.__iter__(self.sequence)

    def __getitem__(self, position: int) -> Any:
        return self.base.__getitem__(self.sequence, position)


def _sequence(base: Any, obj: Any) -> Contents:
    if type(obj) is base:
        return Contents(range(len(obj)), obj)
    values = _Stored(base, obj)
    # Namedtuples have the first; what torch.max returns has only the second.
    names = _of_class(type(obj), "_fields") or _of_class(type(obj), "__match_args__")
    named = type(names) is tuple and len(names) == len(values)
    return Contents(names if named else range(len(values)), values)


def _mapping(base: Any, obj: Any) -> Contents:
    return Contents(base.keys(obj), base.values(obj))


def _view(view: Any) -> Contents | None:
    # An OrderedDict's view would look its items up through a subclass's __getitem__.
    owner = gc.get_referents(view)[0]
    base: Any = OrderedDict if issubclass(type(owner), OrderedDict) else dict
    contents = _mapping(base, owner)
    named = type(view).__name__.endswith("items")
    return contents if named else Contents(range(len(contents.values)), contents.values)


def _wrapped(inner: Any) -> Contents | None:
    """The contents of a wrapper are those of the built-in container inside it."""
    is_builtin = issubclass(type(inner), dict | list)
    opener = opener_of(type(inner)) if is_builtin else None
    return opener(inner) if opener else None


def _record(names: Sequence[str], obj: Any) -> Contents:
    stored = _instance_dict(obj)
    fields = {}
    for name in names:
        slot = _of_class(type(obj), name)
        if type(slot) is MemberDescriptorType:
            try:
                fields[name] = slot.__get__(obj)
            except AttributeError:  # a slot that was never set
                continue
        elif name in stored:
            fields[name] = stored[name]
    return _mapping(dict, fields)


def _module(obj: Any) -> Contents:
    members, roles = module.members_of(_instance_dict(obj))
    return Contents(members.keys(), members.values(), roles)


def _pytree_node(obj: Any) -> Contents | None:
    children = pytree.children_of(obj)
    return None if children is None else Contents(*children)


def _field_names(cls: type) -> list[str] | None:
    fields = _of_class(cls, "__dataclass_fields__")
    if type(fields) is dict:
        return list(fields)
    attributes = _of_class(cls, "__attrs_attrs__")
    return None if attributes is None else [attribute.name for attribute in attributes]


def hidden_fields(cls: type) -> set[str]:
    """The fields that a record keeps out of its repr, as people do with secrets."""
    fields = _of_class(cls, "__dataclass_fields__")
    declared = fields.values() if type(fields) is dict else _of_class(cls, "__attrs_attrs__")
    return {field.name for field in declared or () if not field.repr}


def _of_class(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def _instance_dict(obj: Any) -> dict[str, Any]:
    slot = _of_class(type(obj), "__dict__")
    return slot.__get__(obj) if type(slot) in (GetSetDescriptorType, MemberDescriptorType) else {}


_VIEWS = {type(view) for empty in ({}, OrderedDict()) for view in (empty.values(), empty.items())}  # type: ignore[var-annotated]

_OPENERS: dict[type, Opener] = {
    list: partial(_sequence, list),
    tuple: partial(_sequence, tuple),
    deque: partial(_sequence, deque),
    dict: partial(_mapping, dict),
    OrderedDict: partial(_mapping, OrderedDict),
    SimpleNamespace: lambda obj: _mapping(dict, _instance_dict(obj)),
    UserDict: lambda obj: _wrapped(_instance_dict(obj).get("data")),
    UserList: lambda obj: _wrapped(_instance_dict(obj).get("data")),
    MappingProxyType: lambda obj: _wrapped(gc.get_referents(obj)[0]),
}
