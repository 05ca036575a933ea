"""The JSON entry of a bundle."""

from __future__ import annotations

from typing import Any

from ..options import Options


def to_payload(kind: str, snapshot: Any, options: Options) -> dict[str, Any] | None:
    return None
