"""Reads a small collection in full, so that it can be shown as Python would write it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..options import Options
from ..tensors.snapshot import take_snapshot
from .containers import Contents, head_and_tail, hidden_fields, opener_of
from .digits import digits_only, has_own_repr
from .reading import stored_size, why_unread
from .search import AUTOMATIC_BUDGET, Search, is_array
from .short_repr import brief, full_repr, own_repr
from .snapshot import ContainerLiteral, LiteralItem
from .tree import Leaf

_MOST_TENSORS, _MOST_ITEMS, _MOST_VALUES, _MOST_CHARACTERS = 32, 64, 600, 2400
#: Many tensors that have only a shape and a dtype read better as a table.
_MOST_UNREAD = 4
_BRACKETS = {list: "[]", tuple: "()", dict: "{}"}
#: The modules of the other containers that IPython writes with one item on each line.
_STACKED = ("collections", "types")


class _NotSmall(Exception):
    pass


def read_literal(root: object, leaves: Sequence[Leaf], options: Options) -> ContainerLiteral | None:
    """``None`` unless every tensor is small and lies in plain containers and records."""
    if len(leaves) > _MOST_TENSORS or any(leaf.role for leaf in leaves):
        return None
    tensors = [leaf for leaf in leaves if leaf.stores is None]
    unread = [leaf for leaf in tensors if why_unread(leaf.source, options)]
    # Python's repr would not say why the values are missing, except by ``device='meta'``.
    if any(leaf.source.unavailable and leaf.source.metadata.device != "meta" for leaf in unread):
        return None
    read = [leaf for leaf in tensors if leaf not in unread and not has_own_repr(leaf)]
    if len(unread) > _MOST_UNREAD or sum(stored_size(leaf.source) for leaf in read) > _MOST_VALUES:
        return None
    reader = _Reader({id(leaf.tensor): leaf for leaf in tensors}, options)
    try:
        literal = reader.item(root)
    except _NotSmall:
        return None
    # Otherwise some are inside an object, whose repr would hide them.
    is_whole = reader.tensor_count == len(tensors)
    return literal if is_whole and isinstance(literal, ContainerLiteral) else None


class _Reader:
    def __init__(self, leaves: Mapping[int, Leaf], options: Options) -> None:
        self._leaves, self._options = leaves, digits_only(options)
        self._search = Search(is_array, 10 * AUTOMATIC_BUDGET)
        self._item_count = self.tensor_count = 0

    def item(self, value: Any) -> LiteralItem:
        self._item_count += 1
        if self._item_count > _MOST_ITEMS:
            raise _NotSmall
        if leaf := self._leaves.get(id(value)):
            return self._tensor(leaf)
        opener = opener_of(type(value))
        contents = opener(value) if opener and self._search.finds(value) else None
        if contents is not None:
            return self._container(value, contents)
        text, is_whole = full_repr(value, _MOST_CHARACTERS)
        if not is_whole:
            raise _NotSmall
        return text

    def _tensor(self, leaf: Leaf) -> LiteralItem:
        self.tensor_count += 1
        if has_own_repr(leaf):
            text = own_repr(leaf.tensor)
            if len(text) > _MOST_CHARACTERS:
                raise _NotSmall
            return text
        snapshot = take_snapshot(leaf.source, self._options, pictures=False)
        if snapshot.parts or snapshot.entries or (snapshot.elided and not snapshot.unavailable):
            raise _NotSmall
        return snapshot

    def _container(self, obj: object, contents: Contents) -> ContainerLiteral:
        cls, hidden = type(obj), hidden_fields(type(obj))
        opening, label, closing = _punctuation(cls, contents)
        # Copied first, since another thread may add to the container meanwhile.
        keys, values = (head_and_tail(x, _MOST_ITEMS, 0) for x in (contents.keys, contents.values))
        if len(contents.values) > _MOST_ITEMS:
            raise _NotSmall
        items = tuple(
            (label(key), self.item(value))
            for key, value in zip(keys, values, strict=False)
            if not (hidden and key in hidden)
        )
        comma = "," if cls is tuple and len(items) == 1 else ""
        stacks = cls in _BRACKETS or (cls.__module__ in _STACKED and not issubclass(cls, tuple))
        return ContainerLiteral(opening, items, comma + closing, stacks)


def _punctuation(cls: type, contents: Contents) -> tuple[str, Callable[[Any], str], str]:
    """The opening, what goes before the item of a key, and the closing."""
    name = "" if cls in _BRACKETS else f"{cls.__name__[:60]}("
    end = ")" if name else ""
    if type(contents.keys) is range:
        opening, closing = "()" if cls is tuple else "[]"
        return name + opening, lambda key: "", closing + end
    if issubclass(cls, Mapping) or not all(type(key) is str for key in contents.keys):
        return name + "{", lambda key: f"{brief(key)}: ", "}" + end
    return name, lambda key: f"{key[:100]}=", end
