"""Walks containers and modules for the tensors that they hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..options import Options
from ..tensors.readers.registry import is_automatic
from .containers import opener_of
from .objects import class_attribute
from .search import AUTOMATIC_BUDGET, Search
from .short_repr import CUT, own_repr
from .torch_modules import is_module_class
from .tree import Leaf, branches_of, flatten
from .walk import ALL_ENTRIES, ENTRIES, search_for, walk

if TYPE_CHECKING:
    from .snapshot import CollectionSnapshot

#: In characters. ResNet-152 takes 45,000.
_LONGEST_STRUCTURE = 100_000


def snapshot_collection(
    obj: object, options: Options, *, pictures: bool = True, explicit: bool = False
) -> tuple[CollectionSnapshot, Mapping[str, object]] | None:
    """The snapshot of a collection and its tensors by row key, unless it holds no tensor.

    Every object that a notebook shows comes here, so the search for a first tensor is short and
    opens only containers, unless the user has asked for this one, which makes it `explicit`.
    """
    entries = ALL_ENTRIES if options.stats == "exact" else ENTRIES
    search = search_for(entries) if explicit else Search(is_automatic, AUTOMATIC_BUDGET)
    tree = walk(obj, entries, for_display=True) if search.finds(obj) else None
    if tree is None:
        return None
    from .literal import read_literal
    from .tabulate import tabulate

    collection, tensors = tabulate(tree, options, pictures=pictures)
    if pictures:
        leaves = [node for node in flatten(tree) if isinstance(node, Leaf)]
        is_plain = not (collection.records or any(each.settings for each in branches_of(tree)))
        literal = read_literal(obj, leaves, options) if is_plain else None
        collection = replace(collection, structure=_structure(obj), literal=literal)
    return collection, tensors


def _structure(obj: object) -> str | None:
    """The repr of a module, or of another object that has written its own."""
    cls = type(obj)
    has_own = opener_of(cls) is None and class_attribute(cls, "__repr__") is not object.__repr__
    if not (has_own or is_module_class(cls)):
        return None
    text = own_repr(obj)
    return text if len(text) <= _LONGEST_STRUCTURE else f"{text[:_LONGEST_STRUCTURE]}\n{CUT}"
