"""Decides what the display of a comparison says."""

from __future__ import annotations

from ...comparison.snapshot import ComparisonSnapshot
from ...options import Options
from .document import ComparisonDocument


def lay_out_comparison(snapshot: ComparisonSnapshot, options: Options) -> ComparisonDocument:
    return ComparisonDocument(snapshot, options)
