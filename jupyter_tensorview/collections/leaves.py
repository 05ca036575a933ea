"""The values inside nested containers and objects, each under its path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any, NamedTuple

from ..tensors.readers.registry import is_tensor_class
from .containers import contents_of, extra_attributes, opener_of
from .objects import is_atom
from .paths import joined_path

Named = tuple[str, Any]

#: Enough for any batch or cache, and a few milliseconds for an object that leads to a whole app.
MOST_VISITS = 20_000


@dataclass(frozen=True)
class NotVisited:
    """Stands for the items of a container that the walk had no budget for."""


class _Pending(NamedTuple):
    path: str
    value: Any
    ancestors: tuple[int, ...]
    #: Whether it lies in an attribute that a container has beside its items.
    is_extra: bool


def leaves(
    named: Iterable[Named],
    is_leaf: Callable[[type], bool] = is_tensor_class,
    most_visits: int = MOST_VISITS,
) -> Iterator[Named]:
    """The values whose class `is_leaf` accepts, in order. They are not opened. No user's code runs.

    It takes the steps that the table of a collection takes, and spells the same paths. Beyond
    that, it opens the objects which the table names as "not searched in full", and it leaves a
    quantized layer's weights packed. Each root has a budget of `most_visits`. Where that ends,
    `NotVisited` is yielded if `is_leaf` accepts it.

    >>> list(leaves([("batch", {"loss": [0.5, "text"]})], lambda cls: cls is float))
    [('batch.loss[0]', 0.5)]
    """
    for root in named:
        # The values keep the objects alive, so that their ids stay theirs.
        met: dict[int, object] = {}
        pending = [_Pending(*root, (), is_extra=False)]
        visits_left = most_visits
        while pending:
            path, obj, ancestors, is_extra = pending.pop()
            cls, is_new = type(obj), id(obj) not in met
            if is_leaf(cls):
                met[id(obj)] = obj
                # An RNN, say, keeps a second list of its weights among its attributes.
                if is_new or not (is_extra and is_tensor_class(cls)):
                    yield path, obj
                continue
            if is_atom(cls) or is_tensor_class(cls) or id(obj) in ancestors:
                continue
            # A list that is held twice has two paths. An object, such as a config, is listed once.
            if opener_of(cls) is None:
                if not is_new:
                    continue
                met[id(obj)] = obj
            items = list(islice(_flagged_items(obj), visits_left + 1))
            inside = (*ancestors, id(obj))
            if len(items) > visits_left:
                items.pop()
                pending.append(_Pending(path, NotVisited(), inside, is_extra))
            visits_left -= len(items)
            pending += (
                _Pending(joined_path(path, key), item, inside, is_extra or flag)
                for key, item, flag in reversed(items)
            )


def items_of(obj: object) -> Iterator[tuple[object, Any]]:
    """The keys and values of a container, and then its attributes; or those of any object."""
    return ((key, value) for key, value, _ in _flagged_items(obj))


def _flagged_items(obj: object) -> Iterator[tuple[object, Any, bool]]:
    """With each, whether it is an attribute beside the items."""
    contents = contents_of(obj)
    if contents is not None:
        yield from zip(contents.keys, contents.values, repeat(False))
        yield from ((*item, True) for item in extra_attributes(obj, contents).items())
