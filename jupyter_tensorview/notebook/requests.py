"""Checks and answers the extension's requests."""

from __future__ import annotations

from typing import Any


def answer(request: Any) -> dict[str, Any]:
    return {"error": "unknown request", "final": False}
