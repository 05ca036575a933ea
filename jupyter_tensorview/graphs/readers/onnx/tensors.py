"""Decides how each stored tensor appears: written out, in the table of constants, or as a weight.

A large tensor is always a weight where there is a `self` to hold it, since reading a proto copies
it, and a display reads constants but never weights.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import onnx

from ....tensors.readers.onnx import dtype_of, is_stored
from ...model import Constant, Path, Weight
from ...names import identifier
from ...paths import WeightPaths
from .operands import OnnxOperand, type_of, written_out

_LONGEST_WRITTEN = 8
_LARGEST_CONSTANT = 4096
#: What exporters call the values that they fold or add, which were no module's parameters.
_GENERATED = re.compile(r"val_\d+|.*/.*Constant.*|.*/shape")


class Weights:
    """The state under `self`. Paths follow the dotted names of initializers, and never clash."""

    def __init__(self, external: Mapping[str, object]) -> None:
        self.external = external
        self.found: list[Weight] = []
        #: Small tensors, by their type and their bytes.
        self.constants: dict[tuple[Any, ...], OnnxOperand] = {}
        self._paths = WeightPaths()

    def add(self, name: str, tensor: Any, *, learned: bool) -> OnnxOperand:
        proto = _type(tensor)
        first, *rest = name.split(".")
        path: Path = (_step(first), *(int(s) if s.isdecimal() else _step(s) for s in rest))
        path, read = self._paths.fresh(path, (_step(name),)), _reader(name, tensor, self)
        weight = Weight(path, read, type_of(proto), "parameter" if learned else "buffer")
        self.found.append(weight)
        return OnnxOperand(weight, proto)


def _step(name: str) -> str:
    return identifier(name.strip("_"))


def initializer(tensor: Any, weights: Weights | None) -> OnnxOperand:
    name = name_of(tensor)
    generated = bool(_GENERATED.fullmatch(name))
    floating = "float" in str(dtype_of(_values(tensor).data_type))
    if weights is None or generated or (_is_short(tensor) and not (floating and "." in name)):
        return constant(name, tensor, weights)
    return weights.add(name, tensor, learned=True)


def constant(name: str, tensor: Any, weights: Weights | None) -> OnnxOperand:
    if _is_short(tensor):
        return written_out(tensor)
    if weights is not None and not is_small(tensor):
        return weights.add(name, tensor, learned=bool(re.fullmatch(r"val_\d+", name)))
    proto = _type(tensor)
    operand = OnnxOperand(Constant(_reader(name, tensor, weights), type_of(proto)), proto)
    if weights is None or _values(tensor) is not tensor or not tensor.raw_data:
        return operand
    # Each layer repeats its constants, and would otherwise differ from every other layer.
    return weights.constants.setdefault((tensor.data_type, *tensor.dims, tensor.raw_data), operand)


def name_of(tensor: Any) -> str:
    return str(_values(tensor).name)


def is_small(tensor: Any) -> bool:
    return math.prod(tensor.dims) <= _LARGEST_CONSTANT


def _values(tensor: Any) -> Any:
    return tensor.values if isinstance(tensor, onnx.SparseTensorProto) else tensor


def _type(tensor: Any) -> Any:
    return onnx.helper.make_tensor_type_proto(_values(tensor).data_type, list(tensor.dims))


def _is_short(tensor: Any) -> bool:
    """Scalars, and the integer vectors that give shapes and axes."""
    if _values(tensor) is not tensor or not is_stored(tensor):
        return False
    dtype = np.dtype(dtype_of(tensor.data_type))
    if not tensor.dims:
        return dtype.kind in "biuf" or dtype.name == "bfloat16"
    return len(tensor.dims) == 1 and tensor.dims[0] <= _LONGEST_WRITTEN and dtype.kind == "i"


def _reader(name: str, tensor: Any, weights: Weights | None) -> Callable[[], Any] | None:
    if not is_stored(tensor):
        external = weights.external if weights else {}
        return partial(external.get, name) if name in external else None
    return partial(onnx.numpy_helper.to_array if _values(tensor) is tensor else _dense, tensor)


def _dense(sparse: Any) -> Any:
    values, indices = map(onnx.numpy_helper.to_array, (sparse.values, sparse.indices))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense
