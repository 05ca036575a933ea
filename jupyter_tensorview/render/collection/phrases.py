"""Where a kind of value occurs, in words."""

from __future__ import annotations

from ...tensors.scan.statistics import Occurrences
from ..words import format_index

_INDICES = 3


def places(found: Occurrences) -> str:
    """``at [0, 1], [2, 3], …``."""
    indices = [format_index(index) for index in found.first[:_INDICES] if index]
    return "at " + ", ".join(indices + ["…"] * (found.count > len(indices))) if indices else ""
