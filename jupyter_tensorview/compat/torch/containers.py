"""The private torch calls that open the packed weights of a quantized module."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import torch

from .tensors import inert

_NAMESPACES = tuple(f"__torch__.torch.classes.{name}." for name in ("quantized", "rnn"))


def is_packed(script_object: Any) -> bool:
    """Only torch's own classes: the methods of any other are the user's code."""
    return bool(script_object._type().qualified_name().startswith(_NAMESPACES))


def unpack(packed: Any) -> dict[str, Any]:
    """The weight and bias of a layer, or the tensors of a recurrent cell."""
    # Making a quantized tensor warns that they are deprecated.
    with inert(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if "unpack" not in packed._method_names():
            return {"cell": list(_cell_tensors(packed.__getstate__()))}
        unpacked = packed.unpack()
    tensors = unpacked if isinstance(unpacked, tuple) else (unpacked,)
    named = zip(("weight", "bias"), tensors, strict=False)
    return {name: tensor for name, tensor in named if tensor is not None}


def _cell_tensors(state: Any) -> Iterator[Any]:
    if isinstance(state, torch.Tensor):
        yield state
    elif isinstance(state, torch.ScriptObject):
        yield unpack(state)
    elif isinstance(state, list | tuple):
        for item in state:
            yield from _cell_tensors(item)
