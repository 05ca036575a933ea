"""The document of a tensor: all that its text, HTML and JSON are written from."""

from __future__ import annotations

from dataclasses import dataclass

from ...options import Options
from ...tensors.snapshot import TensorSnapshot


@dataclass(frozen=True)
class TensorDocument:
    snapshot: TensorSnapshot
    options: Options
