"""Looks inside an object for tensors, and for Python numbers that are NaN or inf."""

from __future__ import annotations

import cmath
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..tensors.readers.registry import is_tensor_class
from .containers import Contents, extra_attributes, head_and_tail, open_object, opener_of
from .containers import is_array as is_array
from .objects import attributes_of, displays_itself, has_attributes, is_atom, may_hide_values
from .torch_modules import is_module_class

#: How many items a search may check: about a millisecond's worth, and a quarter of a second's.
AUTOMATIC_BUDGET, EXPLICIT_BUDGET = 40_000, 10_000_000
#: Opening a container costs about as much as checking the type of this many items.
COST_OF_OPENING = 150
FIRST_FEW = 3

_EXACT = frozenset({int, bool, str, bytes, type(None)})
_PLAIN = _EXACT | {float, complex}
#: Data is built from a few classes: a cache from 2, a mixture distribution from 3. A figure or a
#: trainer reaches dozens, and the arrays inside it are not the user's data.
_MOST_CLASSES = 12
_MOST_CLASSIFIED = 2000


def is_inexact(cls: type) -> bool:
    return issubclass(cls, float | complex | np.inexact)


def is_infinite(number: Any) -> bool:
    # A long double can be beyond a float's range and finite.
    return cmath.isinf(number) and not cmath.isnan(number) and bool(np.isinf(number))


class ItemPosition(NamedTuple):
    """An item inside the object that is searched."""

    #: Where its container is. ``None`` for the object itself.
    parent: ItemPosition | None
    contents: Contents
    position: int

    def steps(self) -> list[ItemPosition]:
        """From the outermost container to this item."""
        steps = [self]
        while parent := steps[-1].parent:
            steps.append(parent)
        return steps[::-1]

    def key(self) -> object:
        return next(islice(self.contents.keys, self.position, None))


@dataclass
class FoundNumbers:
    count: int = 0
    #: The first few of each container.
    positions: list[ItemPosition] = field(default_factory=list)

    def add(self, parent: ItemPosition | None, contents: Contents, found: list[int]) -> None:
        self.count += len(found)
        self.positions += (ItemPosition(parent, contents, at) for at in found[:FIRST_FEW])


@dataclass
class SearchResult:
    """Once a tensor is found the search stops, and the other fields are incomplete."""

    has_tensor: bool = False
    #: Whether the budget ran out.
    cut_short: bool = False
    #: Whether there is an object inside whose values cannot be seen.
    unopened: bool = False
    nan: FoundNumbers = field(default_factory=FoundNumbers)
    inf: FoundNumbers = field(default_factory=FoundNumbers)


class _Pending(NamedTuple):
    value: object
    location: ItemPosition | None
    #: Inside a private attribute, only tensors count.
    private: bool = False
    #: How many of the containers around it are objects.
    objects: int = 0


class Search:
    """Searches by the types of items, and calls none of their methods. Calls share one budget.

    With `objects`, it also looks through the attributes of objects that are not containers.
    """

    def __init__(
        self, is_tensor: Callable[[type], bool], budget: int, *, objects: bool = False
    ) -> None:
        self.is_tensor: Callable[[type], bool] = cache(is_tensor)
        self._objects = objects
        self._opener_of = cache(opener_of)
        self.may_hold_tensors: Callable[[type], bool] = cache(self._may_hold_tensors)
        self._budget = budget
        #: The objects are kept, so that no id is reused.
        self._is_data_by_id: dict[int, tuple[object, bool]] = {}

    def open(self, obj: object) -> Contents | None:
        cls: Any = type(obj)
        if cls in _PLAIN:
            return None
        if opener := self._opener_of(cls):
            return opener(obj)
        is_readable = (
            self.may_hold_tensors(cls) and has_attributes(cls) and not displays_itself(cls)
        )
        return open_object(obj) if is_readable and self._is_data(obj) else None

    def finds(self, root: object) -> bool | None:
        """Whether there is a tensor inside, or ``None`` if the budget ran out first."""
        result = self.run(root)
        return result.has_tensor or (None if result.cut_short else False)

    def run(self, root: object, most: int = sys.maxsize, objects: int = 0) -> SearchResult:
        """Searches a value inside this many `objects`, for at most `most` of the budget."""
        floor, result = max(self._budget - most, 0), SearchResult()
        wide, seen = deque([_Pending(root, None, objects=objects)]), dict[int, object]()
        deep: list[_Pending] = []
        # Breadth and depth take turns, so that neither a wide nor a deep part starves the rest.
        go_deep = False
        while (wide or deep) and self._budget > floor and not result.has_tensor:
            go_deep = not (go_deep and wide)
            item = (deep or wide).pop() if go_deep else wide.popleft()
            self._budget -= 1
            if id(item.value) not in seen:
                seen[id(item.value)] = item.value
                share = (self._budget - floor) // 8 + 8
                is_inner = item.value is not root
                (deep if go_deep and is_inner else wide).extend(self._visit(item, share, result))
        result.cut_short |= bool(wide or deep)
        return result

    def _visit(self, item: _Pending, share: int, result: SearchResult) -> Iterator[_Pending]:
        """Notes what one container holds, and yields those of its items that may hold more."""
        obj, contents = item.value, self.open(item.value)
        if self._objects and not item.private:
            result.unopened |= self._is_unopened(obj, contents)
        if contents is None:
            return
        count, values = len(contents.values), head_and_tail(contents.values, share, share)
        extras = extra_attributes(obj, contents) if self._objects else {}
        self._budget -= COST_OF_OPENING + len(values) + len(extras)
        classes = set(map(type, values))
        unusual = (classes | set(map(type, extras.values()))) - _PLAIN
        if contents.packed or any(map(self.is_tensor, unusual)):
            result.has_tensor = True
            return
        result.cut_short |= len(values) < count

        def items_of(wanted: set[type]) -> list[tuple[Any, int]]:
            """The items of these classes, with their positions."""
            skipped = count - len(values)
            listed = enumerate(values if wanted else ())
            return [
                (x, at + skipped if at >= share else at) for at, x in listed if type(x) in wanted
            ]

        objects = item.objects + contents.is_object
        # Objects use these as markers: inf for "no bound", and NaN as well in their inner parts.
        if self._objects and not item.private and objects <= 1:
            numbers = items_of(set(filter(is_inexact, classes)))
            result.nan.add(item.location, contents, [at for x, at in numbers if cmath.isnan(x)])
            infinite = [at for x, at in numbers if not objects and is_infinite(x)]
            result.inf.add(item.location, contents, infinite)
        candidates = set(filter(self.may_hold_tensors, unusual))
        inner, affordable = items_of(candidates), 8 * share // COST_OF_OPENING + 8
        result.cut_short |= len(inner) > 2 * affordable
        for value, at in head_and_tail(inner, affordable, affordable):
            location = ItemPosition(item.location, contents, at)
            yield _Pending(value, location, item.private, objects)
        yield from (_Pending(x, None, True) for x in extras.values() if type(x) in candidates)

    def _may_hold_tensors(self, cls: type) -> bool:
        if self._opener_of(cls):
            return True
        return self._objects and not (is_atom(cls) or is_tensor_class(cls))

    def _is_unopened(self, obj: Any, contents: Contents | None) -> bool:
        cls: Any = type(obj)
        if not self.may_hold_tensors(cls) or (contents is not None and not contents.is_object):
            return False
        if cls in (set, frozenset):
            return len(obj) > _MOST_CLASSIFIED or not set(map(type, obj)) <= _EXACT
        return may_hide_values(cls) or (contents is None and has_attributes(cls))

    def _is_data(self, obj: object) -> bool:
        """Whether an object has a public tensor or module, or is built from few classes."""
        if id(obj) not in self._is_data_by_id:
            public = [value for name, value in attributes_of(obj).items() if name[:1] != "_"]
            if any(self.is_tensor(cls) or is_module_class(cls) for cls in set(map(type, public))):
                return True
            parts = self._parts_if_few_classes(obj)
            self._is_data_by_id |= {id(part): (part, bool(parts)) for part in parts or [obj]}
        return self._is_data_by_id[id(obj)][1]

    def _parts_if_few_classes(self, root: object) -> list[object]:
        """The objects that `root` reaches, itself included. Empty if they have many classes."""
        reached, parts, classes = [root], [], set()
        seen = {id(root)}
        for obj in islice(reached, _MOST_CLASSIFIED):
            cls: Any = type(obj)
            self._budget -= COST_OF_OPENING // 10
            if opener := self._opener_of(cls):
                contents = None if is_module_class(cls) else opener(obj)
                inside = head_and_tail(contents.values, 16, 16) if contents else []
            else:
                inside = list(attributes_of(obj).values())
                parts.append(obj)
                if has_attributes(cls):
                    classes.add(cls)
            if len(classes) > _MOST_CLASSES:
                return []
            new = {id(value): value for value in inside if self.may_hold_tensors(type(value))}
            reached += (value for key, value in new.items() if key not in seen)
            seen.update(new)
        return parts
