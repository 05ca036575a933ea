"""Decides what the display of a tensor says."""

from __future__ import annotations

from ...options import Options
from ...tensors.snapshot import TensorSnapshot
from .document import TensorDocument


def lay_out_tensor(snapshot: TensorSnapshot, options: Options) -> TensorDocument:
    return TensorDocument(snapshot, options)
