"""The settings of torch that let it compute float32 in a narrower format."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import torch

from ....graphs.readers.torch_spelling.data import dtype_name
from ...facts import Precision

_FORMATS = {"tf32": "tf32", "high": "tf32", "bf16": "bfloat16", "medium": "bfloat16"}


def precision_on(devices: Collection[str]) -> Precision:
    kinds = tuple(sorted(devices))
    cast = [d for d in kinds if torch.amp.is_autocast_available(d) and torch.is_autocast_enabled(d)]
    autocast = dtype_name(torch.get_autocast_dtype(cast[0])) if cast else ""
    matmul, convolution = (_FORMATS.get(each, "float32") for each in _settings("cuda" in kinds))
    return Precision(kinds, autocast, matmul, convolution)


def _settings(on_cuda: bool) -> tuple[str, str]:
    """torch 2.9 has a setting for each kind of op, and may refuse to read the older ones."""
    backends: Any = torch.backends
    if hasattr(backends, "fp32_precision"):
        matmul = (backends.cuda if on_cuda else backends.mkldnn).matmul
        convolution = (backends.cudnn if on_cuda else backends.mkldnn).conv
        return matmul.fp32_precision, convolution.fp32_precision
    is_tf32 = on_cuda and backends.cudnn.allow_tf32
    return torch.get_float32_matmul_precision(), "tf32" if is_tf32 else ""
