"""The values inside nested containers and objects, each under its path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ..tensors.readers.registry import is_tensor_class
from .containers import extra_attributes, open_object, opener_of
from .objects import has_attributes, is_atom
from .paths import joined_path

Named = tuple[str, Any]

#: Enough for any batch or cache, and a few milliseconds for an object that leads to a whole app.
MOST_VISITS = 20_000


@dataclass(frozen=True)
class NotVisited:
    """Stands for the items of a container that the walk had no budget for."""


def leaves(
    named: Iterable[Named],
    is_leaf: Callable[[type], bool] = is_tensor_class,
    most_visits: int = MOST_VISITS,
) -> Iterator[Named]:
    """The values whose class `is_leaf` accepts, in order. They are not opened. No user's code runs.

    It reaches what the table of a collection does: items, fields and attributes. Each root has a
    budget of `most_visits`. Where that ends, `NotVisited` is yielded if `is_leaf` accepts it.

    >>> list(leaves([("batch", {"loss": [0.5, "text"]})], lambda cls: cls is float))
    [('batch.loss[0]', 0.5)]
    """
    for root in named:
        # The values keep the objects alive, so that their ids stay theirs.
        opened: dict[int, object] = {}
        pending: list[tuple[str, Any, tuple[int, ...]]] = [(*root, ())]
        visits_left = most_visits
        while pending:
            path, obj, ancestors = pending.pop()
            cls = type(obj)
            if is_leaf(cls):
                yield path, obj
                continue
            if is_atom(cls) or is_tensor_class(cls) or id(obj) in ancestors:
                continue
            # A list that is held twice has two paths. An object, such as a config, is listed once.
            if opener_of(cls) is None:
                if id(obj) in opened:
                    continue
                opened[id(obj)] = obj
            items = list(islice(items_of(obj), visits_left + 1))
            inside = (*ancestors, id(obj))
            if len(items) > visits_left:
                items.pop()
                pending.append((path, NotVisited(), inside))
            visits_left -= len(items)
            pending += [(joined_path(path, key), item, inside) for key, item in reversed(items)]


def items_of(obj: object) -> Iterator[tuple[object, Any]]:
    """The keys and values of a container, and then its attributes; or those of any object."""
    opener = opener_of(type(obj))
    contents = opener(obj) if opener else open_object(obj) if has_attributes(type(obj)) else None
    if contents is None:
        return iter(())
    items = zip(contents.keys, contents.values, strict=False)
    return chain(items, extra_attributes(obj, contents).items())
