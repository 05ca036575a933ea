"""Lists the tensors in nested containers and objects, within a budget."""

from __future__ import annotations

import cmath
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..document.words import shortened
from ..tensors.readers.registry import source_of
from ..tensors.source import Source
from .containers import Contents, extra_attributes, head_and_tail, hidden_fields, named_if_pairs
from .layers import is_layer_class, layer_settings
from .parameter_names import ParameterNames
from .paths import joined_path
from .search import (
    COST_OF_OPENING,
    EXPLICIT_BUDGET,
    FIRST_FEW,
    FoundNumbers,
    Search,
    SearchResult,
    is_array,
    is_inexact,
    is_infinite,
)
from .short_repr import brief, full_repr
from .torch_modules import unpack_weights
from .tree import Branch, Leaf, Node, Other, Places, Unvisited, flatten

#: How many entries a walk lists, by default and on request.
ENTRIES, ALL_ENTRIES = 6000, 1_000_000
#: How much of the budget the search of one entry may take, unless all entries were requested.
_BUDGET_OF_AN_ENTRY = 500_000
_DEEPEST = 64
_LONGEST_PATH = 160
#: A string counts as one more item for each this many characters.
_LINE = 200
#: A container of more items than this is taken to hold items of one form.
_MANY_ITEMS = 64
_MOST_FIELDS = 32
_HIDDEN = "(kept out of the repr)"


def search_for(entries: int) -> Search:
    """A search with the budget that a walk of this many entries needs."""
    return Search(is_array, EXPLICIT_BUDGET + entries * COST_OF_OPENING * 4, objects=True)


def walk(
    root: object, entries: int = ENTRIES, path: str = "", *, for_display: bool = False
) -> Branch | None:
    """The tree of any container, or of any other object that holds a tensor. Otherwise ``None``.

    `for_display`, it has every layer of a model with its settings, and an optimizer's state under
    the names of the parameters. An object inside `root` then lists its tensors, and other
    attributes only if they have or may hide a NaN: the rest is its bookkeeping, and may be secret.
    """
    search = search_for(entries)
    contents = search.open(root)
    if contents is None or (contents.is_object and not search.finds(root)):
        return None
    most = _BUDGET_OF_AN_ENTRY if entries <= ENTRIES else sys.maxsize
    return _Walk(search, most, entries, for_display).branch(path, root, contents)


@dataclass
class _Walk:
    search: Search
    budget_of_an_entry: int
    entries_left: int
    for_display: bool
    names: ParameterNames = field(default_factory=ParameterNames)
    taken: Counter[str] = field(default_factory=Counter)
    #: The paths of the containers that are being walked, by their ids.
    ancestors: dict[int, str] = field(default_factory=dict)
    #: How many of those are objects inside the root.
    inner_objects: int = 0
    #: The ids of the tensors that are listed so far.
    listed: set[int] = field(default_factory=set)
    #: Attributes with nothing to list, by id. Every layer of a model may refer to one config.
    ignored: dict[int, object] = field(default_factory=dict)

    def branch(self, path: str, obj: object, contents: Contents) -> Branch:
        is_inner_object = contents.is_object and bool(self.ancestors)
        self.ancestors[id(obj)] = path
        self.inner_objects += is_inner_object
        contents = named_if_pairs(obj, contents)
        if self.for_display:
            contents = self.names.applied(obj, contents)
        children = (*self._items(path, obj, contents), *self._extras(path, obj, contents))
        self.inner_objects -= is_inner_object
        del self.ancestors[id(obj)]
        builtin = type(obj) in (list, tuple, dict) and all(
            child.builtin for child in children if isinstance(child, Branch)
        )
        is_layer = self.for_display and is_layer_class(type(obj))
        return Branch(
            path,
            shortened(type(obj).__name__, _LONGEST_PATH),
            children,
            builtin,
            layer_settings(obj, contents) if is_layer else contents.settings,
            is_layer,
            is_sequence=type(contents.keys) is range,
        )

    def _items(self, path: str, obj: object, contents: Contents) -> Iterator[Node]:
        """Of a container that is too long, both ends: a log of a run has its NaN at the end."""
        count, share = len(contents.values), self._share(contents, is_root=not path)
        keys = head_and_tail(contents.keys, share, share)
        values = head_and_tail(contents.values, share, share)
        self.entries_left -= len(values)
        hidden = hidden_fields(type(obj))
        skipped = count - len(values)
        lists_all = not (self.for_display and contents.is_object and self.inner_objects)
        for position, (key, value) in enumerate(zip(keys, values, strict=False)):
            if skipped and position == share:
                yield Unvisited(path, skipped)
            role = contents.roles[key] if contents.roles else None
            for node in self._nodes(self._path(path, key), value, role):
                if isinstance(node, Other) and hidden and key in hidden:
                    kept = None if self.for_display else node.value
                    yield replace(node, value=kept, describe=lambda: _HIDDEN, spell_out=None)
                elif lists_all or not isinstance(node, Other) or _is_remarkable(node):
                    yield node

    def _share(self, contents: Contents, is_root: bool) -> int:
        """How many items to visit from each end."""
        count, each = len(contents.values), 1
        if count > _MANY_ITEMS:
            each = min(map(self._estimated_entries, head_and_tail(contents.values, 1, 1)))
        if count * each <= self.entries_left * 9 // 10:
            return max(count, 1)
        # Half of what is left stays for the container's later siblings.
        return max(self.entries_left // each // (2 if is_root else 4), 1)

    def _estimated_entries(self, item: object, depth: int = 4) -> int:
        """How many entries listing an item takes, at most."""
        contents = self.search.open(item) if depth else None
        if contents is None or not self._run(item).has_tensor:
            return 1
        first = head_and_tail(contents.values, _MANY_ITEMS, 0)
        inside = sum(self._estimated_entries(each, depth - 1) for each in first[:8])
        return 1 + inside * len(contents.values) // max(len(first[:8]), 1)

    def _extras(self, path: str, obj: object, contents: Contents) -> Iterator[Node]:
        """Packed weights, and the attributes that hold tensors which are not listed yet."""
        for name, value in unpack_weights(contents.packed).items():
            yield from self._nodes(self._path(path, name), value, "packed")
        role = None if contents.roles is None else "attribute"
        for name, value in extra_attributes(obj, contents).items():
            if any(id(value) in known for known in (self.listed, self.ancestors, self.ignored)):
                continue
            if self.search.is_tensor(type(value)) or self._run(value).has_tensor:
                before = len(self.listed)
                nodes = self._nodes(self._path(path, name), value, role)
                if len(self.listed) > before or any(map(_has_unvisited, nodes)):
                    yield from (_with_role(node, role) for node in nodes)
                    continue
            self.ignored[id(value)] = value

    def _run(self, value: object) -> SearchResult:
        return self.search.run(value, self.budget_of_an_entry, self.inner_objects)

    def _nodes(self, path: str, value: Any, role: str | None) -> list[Node]:
        cls: Any = type(value)
        source = source_of(value) if self.search.is_tensor(cls) else None
        if source is not None:
            self.listed.add(id(value))
            return [*_leaves(Leaf(path, value, source, role, in_object=self.inner_objects > 0))]
        if id(value) in self.ancestors:
            text = f"cycle: back to {self.ancestors[id(value)] or 'the whole collection'}"
            return [Other(path, text, lambda: text)]
        if not self.search.may_hold_tensors(cls):
            return [_atom(path, value)]
        found, contents = self._run(value), self.search.open(value)
        count = len(contents.values) if contents and not contents.is_object else 1
        if contents and (found.has_tensor or (role == "module" and self.for_display)):
            is_spent = self.entries_left <= 0 or len(self.ancestors) >= _DEEPEST
            return [Unvisited(path, count) if is_spent else self.branch(path, value, contents)]
        # A submodule without tensors, such as an activation, is structure and not content.
        if role == "module" and not found.cut_short:
            return []
        return [_searched(path, value, found, count)]

    def _path(self, parent: str, key: object) -> str:
        path = joined_path(parent, key)
        if len(path) > _LONGEST_PATH:
            # The checksum keeps two long paths apart, so that a comparison pairs them rightly.
            path = f"{path[:60]}…{zlib.crc32(path.encode(errors='replace')):08x}…{path[-60:]}"
        self.taken[path] += 1
        return path if self.taken[path] == 1 else f"{path} #{self.taken[path]}"


def _leaves(leaf: Leaf) -> Iterator[Leaf]:
    """A tensor and, if its values cannot be read as numbers, the tensors that it is stored in."""
    yield leaf
    for label, tensor, source in _storage_of(leaf):
        yield from _leaves(
            replace(leaf, path=leaf.path + label, tensor=tensor, source=source, stores=leaf)
        )


def _storage_of(leaf: Leaf) -> Iterator[tuple[str, object, Source]]:
    source, tensor = leaf.source, leaf.tensor
    if source.unavailable and source.packed() is None:
        for label, part in source.parts():
            yield (label if label[:1] == "." else f" ({label})"), None, part
    elif type(tensor) in (np.ndarray, np.recarray) and isinstance(tensor, np.ndarray):
        for name in (tensor.dtype.names or ())[:_MOST_FIELDS]:
            column = np.asarray(tensor)[name]
            if column.dtype.kind in "fcV" and (opened := source_of(column)):
                yield f"[{shortened(repr(name), 40)}]", column, opened


def _has_unvisited(node: Node) -> bool:
    return any(isinstance(each, Unvisited) for each in flatten(node))


def _with_role(node: Node, role: str | None) -> Node:
    """A tensor in a module's attribute is not in its ``state_dict``, however deep it lies."""
    if role and isinstance(node, Branch):
        return replace(node, children=tuple(_with_role(child, role) for child in node.children))
    return replace(node, role=role) if role and isinstance(node, Leaf) else node


def _atom(path: str, value: Any) -> Other:
    cls = type(value)
    lines = len(value) // _LINE if cls in (str, bytes) else 0
    other = Other(path, value, partial(brief, value), partial(full_repr, value), 1 + lines)
    if is_inexact(cls) and cmath.isnan(value):
        return replace(other, nan=Places(1))
    return replace(other, inf=Places(1)) if is_inexact(cls) and is_infinite(value) else other


def _searched(path: str, value: object, found: SearchResult, count: int) -> Other:
    note = " (searched in part)" if found.cut_short else ""
    return Other(
        path,
        value,
        lambda: brief(value) + note,
        partial(full_repr, value),
        sys.maxsize if found.cut_short else count,
        opaque=found.cut_short or found.unopened,
        nan=_places(found.nan),
        inf=_places(found.inf),
    )


def _places(found: FoundNumbers) -> Places:
    routes = sorted(
        (position.steps() for position in found.positions),
        key=lambda steps: [step.position for step in steps],
    )
    paths = []
    for steps in routes[:FIRST_FEW]:
        path = ""
        for step in steps:
            path = joined_path(path, step.key())
        paths.append(shortened(path, _LONGEST_PATH))
    return Places(found.count, tuple(paths))


def _is_remarkable(other: Other) -> bool:
    return bool(other.opaque or other.nan.count)
