"""Makes tensors of the records in a torch checkpoint. Only unusual ones import torch."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...compat.torch.checkpoints import REBUILDERS
from ...tensors.source import Array, Block, Index, cut
from ..access import ByteRange, needing, require_bytes
from ..stored import Checksum, StoredTensor, describe_stored, raw_tensor, undecoded_tensor
from .pickles import pickled

FORMAT = "torch"
_STORAGE_DTYPES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "qint8",
    "QUInt8": "quint8",
    "QInt32": "qint32",
}
_PLAIN_DTYPE = re.compile(r"bool|bfloat16|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
#: The names in ``torch`` of dtypes and quantization schemes.
_CONSTANT = re.compile(r"torch\.(bool|(b?float|q?u?int|complex|bits)\d\w*|per_(tensor|channel)\w+)")


@dataclass(frozen=True)
class Storage:
    part: ByteRange
    dtype: str
    checksum: Checksum | None

    def whole(self) -> StoredTensor:
        return _dense(self, 0, (self.part.length // item_size(self.dtype),), (1,))


def storage_dtype(storage_class: Any) -> str:
    """That of an untyped storage is bytes."""
    name = storage_class.name.rpartition(".")[2].removesuffix("Storage")
    return _STORAGE_DTYPES.get(name, "uint8")


def item_size(dtype: str) -> int:
    """In bytes. A dtype of fewer bits is packed into whole bytes."""
    bits = re.search(r"\d+", dtype)
    return max(int(bits[0]) // 8, 1) if bits else 1


class TensorBuilder:
    """What stands in for each function by which a checkpoint makes a tensor."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def functions(self) -> dict[str, Callable[..., object]]:
        return {
            "torch.Size": lambda lengths: self._torch().Size(lengths),
            "torch.device": lambda *where: self._torch().device(*where),
            **{name: getattr(self, made) for name, made in REBUILDERS.items()},
        }

    def constant(self, value: Any) -> object:
        if isinstance(value, Storage):
            return value.whole()
        name = _CONSTANT.fullmatch(getattr(value, "name", "")) if isinstance(value, type) else None
        return name and getattr(self._torch(), name[1], None)

    def _torch(self) -> Any:
        with needing("torch", self._path):
            import torch

        return torch

    def dense(self, storage: Storage, start: int, shape: Any, steps: Any, *rest: Any) -> object:
        """`rest` is whether it requires grad, its hooks and, if it has any, its lazy signs."""
        tensor, dtype = _dense(storage, start, tuple(shape), tuple(steps)), storage.dtype
        if dtype.startswith("float8"):
            tensor = _converted(tensor, lambda x, _: _float8_values(self._torch(), dtype)[x], dtype)
        signs = rest[2] if rest[2:] and rest[2] else {}
        if signs.get("conj"):
            tensor = _converted(tensor, lambda values, _: np.conj(values))
        return _converted(tensor, lambda values, _: -values) if signs.get("neg") else tensor

    def dense_with_dtype(self, storage: Storage, *given: Any) -> object:
        start, shape, steps, requires_grad, hooks, dtype, *signs = given
        typed = replace(storage, dtype=dtype.name.removeprefix("torch."))
        return self.dense(typed, start, shape, steps, requires_grad, hooks, *signs)

    def unwrapped(self, tensor: object, *_: Any) -> object:
        return tensor

    def with_attributes(self, build: Any, cls: Any, given: Any, attributes: Any) -> object:
        """A subclass gives its own meaning to its values, so it is not read."""
        if cls.name in ("torch.Tensor", "torch.nn.parameter.Parameter"):
            return build(*given)
        return cls(build(*given), attributes)

    def quantized(self, storage: Storage, start: int, shape: Any, steps: Any, *rest: Any) -> object:
        if not storage.dtype.startswith("q"):  # several values to a byte
            return pickled("quantized tensor")(storage.whole(), start, shape, steps, *rest)
        _, scale, zero_point, *axis = rest[0]
        along = [-1 if [at] == axis else 1 for at in range(len(shape))]
        scales, zero_points = (
            np.broadcast_to(np.asarray(each, np.float64).reshape(along), shape)
            for each in (scale, zero_point)
        )

        def dequantize(values: Array, block: Block) -> Array:
            return ((values - cut(zero_points, block)) * cut(scales, block)).astype(np.float32)

        integers = replace(storage, dtype=storage.dtype[1:])
        tensor = _dense(integers, start, tuple(shape), tuple(steps))
        return _converted(tensor, dequantize, storage.dtype)

    def layout(self, name: str) -> object:
        torch = self._torch()
        layouts = (each for each in vars(torch).values() if type(each) is torch.layout)
        return next(each for each in layouts if str(each) == name)

    def sparse(self, layout: Any, given: Any) -> object:
        torch = self._torch()
        parts = [self._in_memory(each) for each in given]
        if layout == torch.sparse_coo:
            return torch.sparse_coo_tensor(*parts[:3], check_invariants=True)
        return torch.sparse_compressed_tensor(*parts, layout=layout, check_invariants=True)

    def ragged(self, buffer: Any, *layouts: Any) -> object:
        each = zip(*(np.asarray(layout).tolist() for layout in layouts), strict=True)
        values = self._in_memory(buffer)
        return self._torch().nested.nested_tensor([values.as_strided(*where) for where in each])

    def meta(self, dtype: Any, shape: Any, *_: Any) -> object:
        return self._torch().empty(shape, dtype=self.constant(dtype), device="meta")

    def _in_memory(self, value: Any) -> Any:
        if not isinstance(value, StoredTensor):
            return value
        torch = self._torch()
        return torch.from_numpy(np.asarray(value)).to(getattr(torch, value.dtype))


def _dense(storage: Storage, start: int, shape: Index, steps: Index) -> StoredTensor:
    part, dtype, size = storage.part, storage.dtype, item_size(storage.dtype)
    if min(start, *steps, 0) < 0:
        raise ValueError("a tensor has a negative stride")
    last = start + sum((length - 1) * step for length, step in zip(shape, steps, strict=True))
    needed = (last + 1) * size if math.prod(shape) else 0
    require_bytes(part.file.path, "a tensor", needed, part.length)
    offset = part.offset + min(start * size, needed)
    if _PLAIN_DTYPE.fullmatch(dtype) or dtype.startswith("float8"):
        carrier = "uint8" if dtype.startswith("float8") else dtype
        tensor = raw_tensor(part.file, FORMAT, "a tensor", offset, shape, carrier, steps)
    else:
        metadata = describe_stored(FORMAT, dtype, "float", shape, math.prod(shape) * size)
        span = ByteRange(part.file, offset, part.offset + needed - offset)
        tensor = undecoded_tensor(span, metadata, f"{dtype} values cannot be decoded")
    identity = part.file.path, offset, shape, steps, dtype
    return replace(tensor, _identity=identity, _checksum=storage.checksum)


def _converted(
    tensor: StoredTensor, convert: Callable[[Array, Block], Array], dtype: str | None = None
) -> StoredTensor:
    """A tensor whose values are computed from those that are stored, as floats of `dtype`."""
    read, metadata = tensor._read, tensor._metadata
    if isinstance(read, str):
        return tensor
    if dtype:
        metadata = describe_stored(FORMAT, dtype, "float", tensor.shape, metadata.nbytes)
    return replace(
        tensor,
        _read=lambda block: np.asarray(convert(read(block), block)),
        _metadata=metadata,
        _identity=None,
    )


@cache
def _float8_values(torch: Any, dtype: str) -> Array:
    """The value of each byte."""
    codes = torch.arange(256, dtype=torch.uint8, device="cpu")
    return codes.view(getattr(torch, dtype)).float().numpy()
