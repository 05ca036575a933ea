"""Walks containers and modules for the tensors that they hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..adapters.registry import is_automatic
from ..adapters.torch.module import is_module_class
from ..options import Options
from .short_repr import own_repr
from .walk import ALL_ENTRIES, AUTOMATIC_BUDGET, ENTRIES, EXPLICIT_BUDGET, Search, is_array, walk

if TYPE_CHECKING:
    from .snapshot import CollectionSnapshot

_LONGEST_STRUCTURE = 6000


def snapshot_collection(
    obj: object, options: Options, *, pictures: bool = True, explicit: bool = False
) -> tuple[CollectionSnapshot, Mapping[str, object]] | None:
    """The snapshot of a collection and its tensors by row key, unless it holds no tensor.

    Every object that a notebook shows comes here, so the search for a first tensor is short
    unless the user has asked for this one by name, which makes it `explicit`.
    """
    search = (
        Search(is_array, EXPLICIT_BUDGET) if explicit else Search(is_automatic, AUTOMATIC_BUDGET)
    )
    if not search.finds(obj):
        return None
    tree = walk(obj, ALL_ENTRIES if options.stats == "exact" else ENTRIES)
    if tree is None:
        return None
    from .tabulate import tabulate

    collection, tensors = tabulate(tree, options, pictures=pictures)
    if pictures and is_module_class(type(obj)):
        structure = own_repr(obj)
        if len(structure) > _LONGEST_STRUCTURE:
            structure = structure[:_LONGEST_STRUCTURE] + "\n… cut here: print() it for the rest"
        collection = replace(collection, structure=structure)
    return collection, tensors
