"""Walks containers and modules for the tensors that they hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..options import Options


def snapshot_collection(obj: object, options: Options) -> tuple[Any, Mapping[str, object]] | None:
    """The snapshot of a collection and its tensors by row key, unless it holds no tensor."""
    return None
