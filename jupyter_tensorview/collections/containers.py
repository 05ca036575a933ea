"""Opens one container, one level deep.

Items are read from where the built-in types store them, never through a subclass's methods,
properties or ``__getattr__``, any of which could load a file or consume a stream.
"""

from __future__ import annotations

import gc
from collections import OrderedDict, UserDict, UserList, deque
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from types import MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np

from ..tensors.readers.registry import is_tensor_class
from . import pytrees as pytree
from . import tensordicts
from . import torch_modules as module
from .objects import attributes_of, class_attribute, has_attributes, instance_dict


@dataclass(frozen=True)
class Contents:
    """A container's keys and values, in one order. Each has a length and can be reversed."""

    keys: Any
    values: Any
    #: For a module: whether each key is a ``parameter``, a ``buffer`` or a ``module``.
    roles: Mapping[str, str] | None = None
    #: A quantized module's weights. Unpacking copies them, so a search only notes that they exist.
    packed: Sequence[Any] = ()
    #: Attributes whose names start with an underscore. They are listed only for their tensors.
    private: Mapping[str, Any] = field(default_factory=dict)
    #: Whether these are the attributes of an object that is not a container.
    is_object: bool = False
    #: What a display writes in brackets after the name of the class.
    settings: str = ""


Opener = Callable[[Any], Contents | None]


def is_array(cls: type) -> bool:
    # A numpy scalar reads better as the number it is.
    return is_tensor_class(cls) and not issubclass(cls, np.generic)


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
    if tensordicts.is_tensordict_class(cls):
        return _tensordict
    names = _field_names(cls)
    if names:
        return partial(_record, names)
    # Such as a protobuf's repeated field. It is written in C, so indexing runs no user's code.
    if not has_attributes(cls) and cls is not bytearray and issubclass(cls, MutableSequence):
        return lambda obj: Contents(range(len(obj)), obj)
    return _pytree_node if pytree.is_node_class(cls) else None


def contents_of(obj: object) -> Contents | None:
    """The items of a container or the attributes of an object: the step that every walk takes."""
    opener = opener_of(type(obj))
    contents = opener(obj) if opener else open_object(obj) if has_attributes(type(obj)) else None
    return contents and named_if_pairs(obj, contents)


def named_if_pairs(obj: Any, contents: Contents) -> Contents:
    """Reads ``list(model.named_parameters())`` and the like as a mapping."""

    def is_pair(item: Any) -> bool:
        if type(item) is not tuple or len(item) != 2 or type(item[0]) is not str:
            return False
        return is_array(type(item[1])) or module.is_module_class(type(item[1]))

    if type(obj) in (list, tuple) and obj and all(map(is_pair, obj)):
        return Contents([name for name, _ in obj], [value for _, value in obj])
    return contents


def open_object(obj: object) -> Contents:
    """The attributes of an object that is not a container."""
    attributes = attributes_of(obj)
    if module.is_optimizer_class(type(obj)):
        attributes = module.with_numbered_state(attributes)
    private = {name: attributes.pop(name) for name in list(attributes) if name[:1] == "_"}
    return Contents(attributes.keys(), attributes.values(), private=private, is_object=True)


def extra_attributes(obj: object, contents: Contents) -> Mapping[str, Any]:
    """What an object holds beside its items, such as a module's tensors that are not buffers."""
    cls = type(obj)
    if contents.roles is not None:
        return module.other_attributes(instance_dict(obj))
    if issubclass(cls, dict | list | deque | UserDict | UserList) and has_attributes(cls):
        storage = "data" if issubclass(cls, UserDict | UserList) else None
        return {name: value for name, value in attributes_of(obj).items() if name != storage}
    if not contents.settings and (fields := _field_names(cls)):
        return {name: value for name, value in attributes_of(obj).items() if name not in fields}
    return contents.private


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
    names = class_attribute(type(obj), "_fields") or class_attribute(type(obj), "__match_args__")
    if not (type(names) is tuple and len(names) == len(values)):
        return Contents(range(len(values)), values)
    # scipy's results have further fields, which are not items of the tuple.
    more = {
        key: value
        for key, value in instance_dict(obj).items()
        if not (_is_private(key) or key in names)
    }
    return _mapping(dict, {**dict(zip(names, values, strict=True)), **more})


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
    stored = attributes_of(obj)
    return _mapping(dict, {name: stored[name] for name in names if name in stored})


def _module(obj: Any) -> Contents:
    attributes = instance_dict(obj)
    members, roles = module.members_of(attributes)
    return Contents(members.keys(), members.values(), roles, module.packed_weights(attributes))


def _tensordict(obj: Any) -> Contents | None:
    contents = _wrapped(tensordicts.stored_items(obj))
    if contents is None:
        return None
    size = tensordicts.batch_size(obj)
    return replace(contents, private={"batch_size": size}, settings=f"batch_size={size}")


def _pytree_node(obj: Any) -> Contents | None:
    children = pytree.children_of(obj)
    if children is None:
        return None
    names = attributes_of(obj)
    private = {key: value for key, value in children if _is_private(key) and key in names}
    public = [(key, value) for key, value in children if not (_is_private(key) and key in private)]
    return Contents([key for key, _ in public], [value for _, value in public], private=private)


def _is_private(key: object) -> bool:
    return type(key) is str and key[:1] == "_"


def _field_names(cls: type) -> list[str] | None:
    fields = class_attribute(cls, "__dataclass_fields__")
    if type(fields) is dict:
        return list(fields)
    attributes = class_attribute(cls, "__attrs_attrs__")
    return None if attributes is None else [attribute.name for attribute in attributes]


def hidden_fields(cls: type) -> set[str]:
    """The fields that a record keeps out of its repr, as people do with secrets."""
    fields = class_attribute(cls, "__dataclass_fields__")
    declared = fields.values() if type(fields) is dict else class_attribute(cls, "__attrs_attrs__")
    return {each.name for each in declared or () if not each.repr}


_VIEWS = {type(view) for empty in ({}, OrderedDict()) for view in (empty.values(), empty.items())}  # type: ignore[var-annotated]

_OPENERS: dict[type, Opener] = {
    list: partial(_sequence, list),
    tuple: partial(_sequence, tuple),
    deque: partial(_sequence, deque),
    dict: partial(_mapping, dict),
    OrderedDict: partial(_mapping, OrderedDict),
    SimpleNamespace: lambda obj: _mapping(dict, instance_dict(obj)),
    UserDict: lambda obj: _wrapped(instance_dict(obj).get("data")),
    UserList: lambda obj: _wrapped(instance_dict(obj).get("data")),
    MappingProxyType: lambda obj: _wrapped(gc.get_referents(obj)[0]),
}
