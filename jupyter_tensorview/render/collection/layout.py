"""Decides what the display of a collection says."""

from __future__ import annotations

from ...collections.snapshot import CollectionSnapshot
from ...options import Options
from .document import CollectionDocument


def lay_out_collection(snapshot: CollectionSnapshot, options: Options) -> CollectionDocument:
    return CollectionDocument(snapshot, options)
