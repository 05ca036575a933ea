"""The document of a probe: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass

from ...options import Options
from ...runs.snapshot import RunSnapshot


@dataclass(frozen=True)
class ProbeDocument:
    snapshot: RunSnapshot
    options: Options
