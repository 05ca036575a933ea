"""Checks what `probe` and `record` are given, and opens an ONNX model in any of its forms."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..compat.onnxruntime import is_session, source_of_session
from ..runs.recording.calls import OnnxModel, UserCall
from .load import Checkpoint, load


def user_call(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], backward: object = False
) -> UserCall:
    if not isinstance(backward, bool):
        raise TypeError(f"backward must be True or False, not {backward!r:.80}")
    return UserCall(_program_of(function), args, kwargs, backward)


def _program_of(given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return _program_in(load(given))
    if isinstance(given, Checkpoint):
        return _program_in(given)
    if is_session(given):
        return _model_of_session(given)
    if type(given).__name__ == "ONNXProgram":
        return OnnxModel(given.model_proto)
    return given


def _program_in(file: Any) -> Any:
    graph = file.graph if isinstance(file, Checkpoint) else None
    if graph is None:
        raise TypeError(
            "this file holds no program to run: expected an ONNX model, or a TorchScript or "
            "torch.export archive that load(path, trust=True) has opened"
        )
    return OnnxModel(graph, file) if type(graph).__name__ == "ModelProto" else graph


def _model_of_session(session: Any) -> OnnxModel:
    """With no graph if its file is gone, or is in onnxruntime's own format."""
    source = source_of_session(session)
    if isinstance(source, bytes):
        return OnnxModel(source, session=session)
    with suppress(OSError, ValueError, TypeError):
        opened = _program_in(load(source))
        return OnnxModel(opened.proto, opened.external, session)
    return OnnxModel(None, session=session)
