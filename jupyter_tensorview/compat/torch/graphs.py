"""Every private part of torch that reading an fx graph or an operator's schema relies on."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch


def is_overload(target: object) -> bool:
    """Whether this is one overload of an operator, such as `torch.ops.aten.add.Tensor`."""
    return isinstance(target, torch._ops.OpOverload)


def is_torch_operator(target: object) -> bool:
    """Whether this is an overload or a higher-order operator."""
    return isinstance(target, torch._ops.OperatorBase)


def operator_path(target: Any) -> str | None:
    """The dotted path under `torch.ops` of an operator, or None for any other object."""
    if isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(target)
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"{target.namespace}.{target.name()}"
    return None


def native_schema(overload: Any) -> Any:
    return overload._schema


def parse_native_schema(text: str) -> Any:
    return torch._C.parse_schema(text)


def has_kernel(qualified_name: str) -> bool:
    """Whether the dispatcher knows this operator, as it does not TorchScript's own builtins."""
    return torch._C._dispatch_has_kernel(qualified_name)


def without_torch_function() -> AbstractContextManager[object]:
    """Turns off `__torch_function__`, of subclasses and of modes."""
    return torch._C.DisableTorchFunction()


def call_hooks(module: Any) -> list[Any]:
    """The hooks that run before and after a module's `forward`, in order."""
    tables = ("_forward_pre_hooks", "_forward_hooks")
    return [
        (name.strip("_"), hook) for name in tables for hook in vars(module).get(name, {}).values()
    ]


def guards_of(module: Any) -> Any:
    """The function inside the module with which `ExportedProgram.module()` checks its inputs."""
    if (type(module).__module__, type(module).__name__) != ("torch.export._unlift", "GuardsFn"):
        return None
    return inspect.getclosurevars(module.forward).nonlocals.get("func", module.forward)


def pytree_info(graph: Any) -> Any:
    """The argument names and the tree specs of an fx graph that flattens its inputs, or None."""
    return getattr(getattr(graph, "_codegen", None), "pytree_info", None)


def spec_children(spec: Any) -> list[Any]:
    """The children of a pytree spec. Newer releases deprecate the attribute for a method."""
    return spec.children() if hasattr(spec, "children") else spec.children_specs


def dataclass_fields(spec: Any) -> tuple[Sequence[str], Sequence[str]] | None:
    """The fields that a spec's children fill and those that are None, if it just calls its class.

    That is so for a dataclass that torch registered, and for a `ModelOutput` of transformers.
    """
    if not dataclasses.is_dataclass(spec.type):
        return None
    unflatten = torch.utils._pytree.SUPPORTED_NODES[spec.type].unflatten_fn
    module = getattr(unflatten, "func", unflatten).__module__
    if module == "transformers.utils.generic":
        return spec.context, ()
    is_torchs = module.startswith("torch.") and [type(part) for part in spec.context or ()] == [
        list,
        list,
    ]
    return (spec.context[0], spec.context[1]) if is_torchs else None


def scan_settings(rest: Sequence[Any]) -> tuple[int, bool, Sequence[Any]]:
    """The axis, the direction and the extra operands, from what follows a `scan`'s rows.

    Newer releases move the axis and flip the rows with ops of their own, before the call.
    """
    return (rest[0], rest[1], rest[2]) if len(rest) == 3 else (0, False, rest[0])
