"""Where a checkpoint's tensors lie in its file, which torch tells only through a private name."""

from __future__ import annotations

from typing import Any

import torch


def gives_file_offsets() -> bool:
    """Whether ``torch.load(map_location="meta")`` reads no values, and notes where they are."""
    return hasattr(torch.serialization, "_is_meta_location")


def file_offset(tensor: Any) -> int | None:
    """In bytes, of the first value of a dense tensor that was loaded in that way."""
    if not tensor.is_meta or tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
        return None
    start = getattr(tensor.untyped_storage(), "_checkpoint_offset", None)
    return None if start is None else start + tensor.storage_offset() * tensor.element_size()
