"""What one pass over a whole tensor finds."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import Options
from .metadata import Metadata
from .source import Source
from .summary import Summary


@dataclass(frozen=True)
class Survey:
    summary: Summary


def take_survey(
    source: Source, metadata: Metadata, options: Options, *, elided: bool, pictures: bool
) -> Survey | None:
    """The survey that a display needs, if it needs one."""
    return None
