"""Finds the tensors in nested containers, within a budget."""

from __future__ import annotations

import re
import sys
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np

from ..adapters.registry import is_tensor_class, source_of
from ..tensors.cells import shortened
from .containers import Contents, head_and_tail, hidden_fields, opener_of
from .short_repr import brief
from .tree import Branch, Leaf, Node, Other, Unvisited

_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None)})
_NAME = re.compile(r"[\w./:~-]+")
_DEEPEST = 64
_LONGEST_PATH = 160
#: A string counts as one more item for each this many characters.
_LINE = 200
#: Opening a container costs about as much as checking the type of this many items.
_COST_OF_OPENING = 150

#: How many items a search may check: about a millisecond's worth, and a quarter of a second's.
AUTOMATIC_BUDGET, EXPLICIT_BUDGET = 40_000, 10_000_000
#: How many entries a walk lists, by default and on request.
ENTRIES, ALL_ENTRIES = 5000, 1_000_000


def is_array(cls: type) -> bool:
    # A numpy scalar reads better as the number it is.
    return is_tensor_class(cls) and not issubclass(cls, np.generic)


class Search:
    """Looks for a tensor, by the types of items alone. All its searches share one budget."""

    def __init__(self, is_tensor: Callable[[type], bool], budget: int) -> None:
        self.is_tensor = cache(is_tensor)
        self._opener_of = cache(opener_of)
        self._budget = budget

    def open(self, obj: object) -> Contents | None:
        cls: Any = type(obj)
        opener = None if cls in _PLAIN else self._opener_of(cls)
        return opener(obj) if opener else None

    def finds(self, root: object, most: int = sys.maxsize) -> bool | None:
        """Whether there is a tensor inside, or ``None`` if the budget ran out first."""
        floor = max(self._budget - most, 0)
        pending, seen, complete = deque([root]), {}, True
        # Breadth and depth take turns, so that neither a wide nor a deep part starves the rest.
        takers = cycle((pending.popleft, pending.pop))
        while pending and self._budget > floor:
            obj = next(takers)()
            self._budget -= 1
            contents = None if id(obj) in seen else self.open(obj)
            if contents is None:
                continue
            seen[id(obj)] = obj
            share = (self._budget - floor) // 8 + 8
            values = head_and_tail(contents.values, share, share)
            complete &= len(values) == len(contents.values)
            self._budget -= _COST_OF_OPENING + len(values)
            classes = set(map(type, values)) - _PLAIN
            if any(map(self.is_tensor, classes)):
                return True
            containers = set(filter(self._opener_of, classes))
            if containers:
                pending.extend(value for value in values if type(value) in containers)
        return False if complete and not pending else None


def walk(root: object, entries: int = ENTRIES, path: str = "") -> Branch | None:
    """The tree of a container, or ``None`` for any other object. It need hold no tensor."""
    search = Search(is_array, EXPLICIT_BUDGET + entries * _COST_OF_OPENING * 4)
    contents = search.open(root)
    if contents is None:
        return None
    return _Walk(search, entries, Counter(), {}).branch(path, root, contents)


@dataclass
class _Walk:
    search: Search
    entries_left: int
    taken: Counter[str]
    #: The paths of the containers that are being walked, by their ids.
    ancestors: dict[int, str]

    def branch(self, path: str, obj: object, contents: Contents) -> Branch:
        self.ancestors[id(obj)] = path
        children = tuple(self._children(path, obj, contents))
        del self.ancestors[id(obj)]
        builtin = type(obj) in (list, tuple, dict) and all(
            child.builtin for child in children if isinstance(child, Branch)
        )
        return Branch(path, shortened(type(obj).__name__, _LONGEST_PATH), children, builtin)

    def _children(self, path: str, obj: object, contents: Contents) -> Iterator[Node]:
        """Of a container that is too long, both ends: a log of a run has its NaN at the end."""
        count = len(contents.values)
        # Half of what is left stays for the container's later siblings.
        share = max(self.entries_left // (4 if path else 2), 1)
        keys, values = (
            head_and_tail(contents.keys, share, share),
            head_and_tail(contents.values, share, share),
        )
        self.entries_left -= len(values)
        hidden = hidden_fields(type(obj))
        skipped = count - len(values)
        for position, (key, value) in enumerate(zip(keys, values, strict=False)):
            if skipped and position == share:
                yield Unvisited(path, skipped)
            role = contents.roles[key] if contents.roles else None
            node = self._node(self._path(path, key), value, role)
            if isinstance(node, Other) and hidden and key in hidden:
                yield Other(node.path, value, lambda: "(kept out of the repr)")
            elif node is not None:
                yield node

    def _node(self, path: str, value: Any, role: str | None) -> Node | None:
        cls: Any = type(value)
        source = source_of(value) if self.search.is_tensor(cls) else None
        if source is not None:
            return Leaf(path, value, source, role)
        if id(value) in self.ancestors:
            text = f"cycle: back to {self.ancestors[id(value)] or 'the whole collection'}"
            return Other(path, text, lambda: text)
        contents = self.search.open(value)
        if contents is None:
            lines = len(value) // _LINE if cls in (str, bytes) else 0
            return Other(path, value, partial(brief, value), 1 + lines)
        count, found = len(contents.values), self.search.finds(value, 5 * AUTOMATIC_BUDGET)
        if found is False:
            # A submodule without tensors, such as an activation, is structure and not content.
            return None if role == "module" else Other(path, value, partial(brief, value), count)
        if found is None:
            return Other(
                path,
                value,
                lambda: f"{brief(value)} (searched in part)",
                AUTOMATIC_BUDGET,
                opaque=True,
            )
        if self.entries_left <= 0 or len(self.ancestors) >= _DEEPEST:
            return Unvisited(path, count)
        return self.branch(path, value, contents)

    def _path(self, parent: str, key: object) -> str:
        text = str.__str__(key) if issubclass(type(key), str) else None
        if text is not None and _NAME.fullmatch(text):
            path = f"{parent}.{text}" if parent else text
        else:
            path = f"{parent}[{brief(key) if text is None else repr(text)}]"
        if len(path) > _LONGEST_PATH:
            # The checksum keeps two long paths apart, so that a comparison pairs them rightly.
            path = f"{path[:60]}…{zlib.crc32(path.encode(errors='replace')):08x}…{path[-60:]}"
        self.taken[path] += 1
        return path if self.taken[path] == 1 else f"{path} #{self.taken[path]}"
