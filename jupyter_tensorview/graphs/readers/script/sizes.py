"""Finds the sizes that tracing wrapped in tensors, so that `x.size(0) * 3` can print as such."""

from __future__ import annotations

from typing import Any

import torch

from .values import literal, users_of

ARITHMETIC = {"aten::add": "+", "aten::sub": "-", "aten::mul": "*", "aten::floor_divide": "//"}
UNWRAPS = ("aten::Int", "aten::IntImplicit", "aten::ScalarImplicit")


def integer_of(value: Any) -> int | None:
    """The value of an integer constant, even if it is wrapped in a tensor."""
    data = literal(value)
    if isinstance(data, torch.Tensor) and data.shape == () and data.dtype == torch.int64:
        return int(data) if data.device.type == "cpu" else None
    return data if type(data) is int else None


def unwrapped_sizes(graph: Any) -> set[int]:
    """The values that hold an integer as a tensor, and that nothing needs to be a tensor."""
    sizes: dict[int, Any] = {}
    for node in graph.nodes():
        if _makes_size(node, sizes):
            sizes[node.output().unique()] = node.output()
    plain: set[int] = set()
    for number, value in reversed(sizes.items()):
        if all(_takes_integer(user, plain) for user in users_of(value)):
            plain.add(number)
    return plain


def _makes_size(node: Any, sizes: dict[int, Any]) -> bool:
    if node.kind() == "prim::NumToTensor":
        return bool(node.input().type().kind() == "IntType")
    if node.kind() not in ARITHMETIC or not sizes:
        return False
    inputs = list(node.inputs())
    return (
        any(value.unique() in sizes for value in inputs)
        and all(value.unique() in sizes or integer_of(value) is not None for value in inputs[:2])
        and all(integer_of(alpha) == 1 for alpha in inputs[2:])
    )


def _takes_integer(user: Any, plain: set[int]) -> bool:
    return user.kind() in UNWRAPS or (user.kind() in ARITHMETIC and user.output().unique() in plain)
