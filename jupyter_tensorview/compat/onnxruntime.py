"""The one private part of onnxruntime that is used: where a session's model came from."""

from __future__ import annotations

import sys
from typing import Any


def is_session(obj: object) -> bool:
    return isinstance(obj, getattr(sys.modules.get("onnxruntime"), "InferenceSession", ()))


def source_of_session(session: Any) -> str | bytes:
    """The path of its model, or the model's bytes."""
    source: str | bytes = session._model_bytes or session._model_path
    return source
