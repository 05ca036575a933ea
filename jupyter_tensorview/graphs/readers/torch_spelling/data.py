"""Torch's data as expressions, and the types of its values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import lru_cache
from inspect import isclass, isroutine
from typing import Any

import torch
from torch.nn.parameter import UninitializedTensorMixin

from ....compat.torch.graphs import without_torch_function
from ....compat.torch.tensors import inert
from ... import model
from ...build import public
from ...model import Apply, Constant, Expr, Global, Path, Type, Value, Weight

#: A Python number whose kind is decided at run time.
NUMBER = Type("number")

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_SCALARS = (
    ((bool, torch.SymBool), model.BOOL),
    ((int, torch.SymInt), model.INT),
    ((float, torch.SymFloat), model.FLOAT),
)
_MOST_COMPARED = 256
_NAMED = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def symbols(table: str) -> dict[str, str]:
    """Operators by name: those that every IR names alike, and these ("truediv /, mod %")."""
    shared = "add +, sub -, mul *, neg -, eq ==, ne !=, lt <, le <=, gt >, ge >="
    return dict(entry.split(" ", 1) for entry in f"{shared}, {table}".split(", "))


def torch_name(name: str) -> Global:
    return public(f"torch.{name}")


def functional(name: str) -> Global:
    return public(f"F.{name}")


def constant(data: Any) -> Constant:
    name = data.__name__ if isroutine(data) or isclass(data) else ""
    return Constant(lambda: data, type_of(data) or Type(f"{type(data).__name__} {name}".strip()))


def shared_constant(data: Any, known: dict[Hashable, Constant]) -> Constant:
    """For a small tensor that nothing writes to: one constant for all that have the same bits.

    Each layer has its own copy of a literal, and would otherwise differ from every other layer.
    """
    plain = type(data) is torch.Tensor and data.layout == torch.strided and not data.is_quantized
    if (
        not plain
        or data.device.type != "cpu"
        or data.numel() > _MOST_COMPARED
        or data.requires_grad
    ):
        return constant(data)
    with inert():
        bits = data.resolve_conj().resolve_neg().contiguous().view(-1).view(torch.uint8).tolist()
    return known.setdefault((data.dtype, data.shape, data.stride(), *bits), constant(data))


def weight(path: Path, data: Any) -> Weight:
    if isinstance(data, torch.nn.Parameter):
        return Weight(path, lambda: data, type_of(data))
    if isinstance(data, torch.nn.Module):
        # The settings of a leaf are as much a part of the graph as the literals of an op.
        return Weight(
            path, lambda: data, Type(f"{type(data).__name__}({data.extra_repr()})"), "attribute"
        )
    kind: Any = "buffer" if isinstance(data, torch.Tensor) else "attribute"
    return Weight(path, lambda: data, type_of(data), kind)


def counted_once(weights: Iterable[Weight]) -> tuple[Weight, ...]:
    """A tied parameter is counted under its first name only."""
    firsts: dict[int, tuple[Any, Weight]] = {}
    counted = []
    for entry in weights:
        data = entry.read() if entry.read and entry.kind == "parameter" else entry
        is_first = firsts.setdefault(id(data), (data, entry))[1] is entry
        counted.append(entry if is_first else replace(entry, kind="attribute"))
    return tuple(counted)


def to_expr(data: Any, other: Callable[[Any], Expr] = constant) -> Expr:
    """Data as a person writes it. `other` decides about what has no spelling, such as a tensor."""
    if type(data) in _PLAIN:
        return data
    if isinstance(data, _NAMED):
        return public(str(data))
    if isinstance(data, torch.device):
        return Apply(torch_name("device"), (str(data),))
    if isinstance(data, slice):
        return slice(*(to_expr(part, other) for part in (data.start, data.stop, data.step)))
    if isinstance(data, list):
        return [to_expr(item, other) for item in data]
    if isinstance(data, tuple):
        items = tuple(to_expr(item, other) for item in data)
        if hasattr(data, "_fields"):
            return Apply(other(type(data)), items)
        return Apply(torch_name("Size"), (list(items),)) if type(data) is torch.Size else items
    if isinstance(data, dict):
        return {to_expr(key, other): to_expr(item, other) for key, item in data.items()}
    return other(data)


def type_of(example: Any) -> Type | None:
    """The type of a real or fake value. Symbolic sizes are read as text, which adds no guard."""
    if not isinstance(example, torch.Tensor):
        return next((type for kinds, type in _SCALARS if isinstance(example, kinds)), None)
    with without_torch_function():
        shapeless = example.is_nested or isinstance(example, UninitializedTensorMixin)
        shape = (
            None if shapeless else tuple([n if type(n) is int else str(n) for n in example.shape])
        )
        # A fake tensor's `device` is a slow property in Python.
        device = getattr(example, "fake_device", None) or example.device
        return _tensor_type(example.dtype, shape, device, example.requires_grad)


@lru_cache(maxsize=1024)
def _tensor_type(dtype: Any, shape: Any, device: Any, requires_grad: bool) -> Type:
    return Type(
        dtype_name(dtype), shape, f"{device} requires_grad" if requires_grad else str(device)
    )


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_number(expr: Expr) -> bool:
    """Whether this is a Python number. Graphs pass those where a schema says `Tensor`."""
    if isinstance(expr, Value):
        return any(expr.type is t for t in (model.BOOL, model.INT, model.FLOAT, NUMBER))
    return isinstance(expr, bool | int | float | complex)
