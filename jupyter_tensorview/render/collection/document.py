"""The document of a collection: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass

from ...collections.snapshot import CollectionSnapshot
from ...options import Options


@dataclass(frozen=True)
class CollectionDocument:
    snapshot: CollectionSnapshot
    options: Options
