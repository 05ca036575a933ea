"""Walks containers and modules for the tensors that they hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..options import Options
from .brief import own_repr
from .registry import is_automatic
from .torch.module import is_module_class
from .walk import ALL_ENTRIES, ENTRIES, GLANCE, PATIENT, Search, is_array, walk

if TYPE_CHECKING:
    from ..tensors.trees.snapshot import Collection

_LONGEST_STRUCTURE = 6000


def snapshot_collection(
    obj: object, options: Options, *, pictures: bool = True, patient: bool = False
) -> tuple[Collection, Mapping[str, object]] | None:
    """The snapshot of a collection and its tensors by row key, unless it holds no tensor.

    Every object that a notebook shows comes here, so the search for a first tensor is short
    unless the user has asked for this one by name, which makes it `patient`.
    """
    search = Search(is_array, PATIENT) if patient else Search(is_automatic, GLANCE)
    if not search.finds(obj):
        return None
    tree = walk(obj, ALL_ENTRIES if options.stats == "exact" else ENTRIES)
    if tree is None:
        return None
    from ..tensors.trees.table import tabulate

    collection, tensors = tabulate(tree, options, pictures=pictures)
    if pictures and is_module_class(type(obj)):
        structure = own_repr(obj)
        if len(structure) > _LONGEST_STRUCTURE:
            structure = structure[:_LONGEST_STRUCTURE] + "\n… cut here: print() it for the rest"
        collection = replace(collection, structure=structure)
    return collection, tensors
