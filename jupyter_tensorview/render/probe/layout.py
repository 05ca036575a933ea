"""Decides what the display of a probe says."""

from __future__ import annotations

from ...options import Options
from ...runs.snapshot import RunSnapshot
from .document import ProbeDocument


def lay_out_probe(snapshot: RunSnapshot, options: Options) -> ProbeDocument:
    return ProbeDocument(snapshot, options)
