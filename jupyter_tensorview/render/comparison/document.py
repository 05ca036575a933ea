"""The document of a comparison: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass

from ...comparison.snapshot import ComparisonSnapshot
from ...options import Options


@dataclass(frozen=True)
class ComparisonDocument:
    snapshot: ComparisonSnapshot
    options: Options
