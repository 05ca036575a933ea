"""Finds the nodes of an fx graph that provably return their input, or check what is known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from ....graphs.model import Apply, Expr, Helper, Op
from ..compat.graphs import is_overload
from ..spelling import aten
from ..spelling.data import to_expr, torch_name
from ..spelling.schemas import Schema, schema_of
from .origins import example_of

_CHECK = "_assert_tensor_metadata"
_FUNCTIONAL_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")
#: Under autocast, these give a 16-bit result from 32-bit operands.
_AUTOCAST = (
    "linear",
    "matmul",
    "mm",
    "bmm",
    "addmm",
    "baddbmm",
    "einsum",
    "conv",
    "scaled_dot",
    "lstm",
    "gru",
)

_EXPECT_INPUT = Helper(
    "expect",
    """
    def expect(tensor, dtype, device):
        if tensor.dtype != dtype or str(tensor.device) != device or tensor.layout != torch.strided:
            raise RuntimeError(f"exported for dense {dtype} on {device}, not {tensor.type()}")
        kind = tensor.device.type
        if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
            raise RuntimeError("exported without autocast")
    """,
    (torch_name("strided"),),
)


class NoOps:
    """What the graphs of one program allow to be left out."""

    def __init__(self, module: Any, graph: Any, *, exported: bool) -> None:
        inner = (
            [m.graph for m in module.modules() if isinstance(m, torch.fx.GraphModule)]
            if module
            else []
        )
        calls = [
            n for g in dict.fromkeys([graph, *inner]) for n in g.nodes if is_overload(n.target)
        ]
        checked = exported or any(schema_of(node.target).name == _CHECK for node in calls)
        inputs = map(example_of, graph.find_nodes(op="placeholder"))
        dense = all(getattr(each, "layout", torch.strided) == torch.strided for each in inputs)
        #: Whether the dtypes and the devices of the inputs decide those of all other values.
        self.fixed_types = checked and dense and not any(map(_was_autocast, calls))
        # `x[...]` and `x` differ only to an op that changes a tensor's shape or flags in place.
        self._views_are_alike = not any(map(_changes_metadata, calls))
        #: How many nodes were left out on the strength of `fixed_types`.
        self.type_facts = 0

    def is_identity(self, node: Any, schema: Schema, given: Mapping[str, Expr]) -> bool:
        if schema.namespace != "aten":
            return False
        if schema.is_idle_dropout(given):
            return True
        if schema.name == "sym_constrain_range_for_size" and len(given) == 1:
            return getattr(node.args[0], "target", None) is torch.ops.aten.sym_size.int
        if _is_whole_view(schema, given):
            return self._views_are_alike and all(user.op != "output" for user in node.users)
        known = self.fixed_types and (
            _is_idle_cast(node, schema, given) or _is_implied(node, schema, given)
        )
        self.type_facts += known
        return known


def is_idle_dropout(node: Any) -> bool:
    """A call of `F.dropout` with `training=False`."""
    name = getattr(node.target, "__name__", "")
    if name not in _FUNCTIONAL_DROPOUTS or node.target is not getattr(torch.nn.functional, name):
        return False
    return bool(node.args) and node.kwargs.get("training", (*node.args, None, None)[2]) is False


def input_checks(dependents: Iterable[Any], inputs: Mapping[Any, Expr]) -> list[Op]:
    """A check of each of the placeholders in `inputs` that those nodes depend on."""
    seen, pending = set(dependents), list(dependents)
    while pending:
        fresh = set(pending.pop().all_input_nodes) - seen
        seen |= fresh
        pending += fresh
    examples = ((value, example_of(node)) for node, value in inputs.items() if node in seen)
    return [
        Op(
            (),
            Apply(_EXPECT_INPUT, (value, to_expr(example.dtype), str(example.device))),
            effect=True,
        )
        for value, example in examples
        if isinstance(example, torch.Tensor)
    ]


def has_exported_types(pairs: Sequence[tuple[Any, Any]]) -> bool:
    """Whether each weight still has the dtype and the device that its node was exported with."""
    tensors = ((example_of(node), data) for node, data in pairs if isinstance(data, torch.Tensor))
    return all(
        example is None or _metadata(example) == _metadata(data) for example, data in tensors
    )


def _metadata(example: Any) -> tuple[Any, ...] | None:
    if not isinstance(example, torch.Tensor):
        return None
    return example.dtype, getattr(example, "fake_device", None) or example.device, example.layout


def _operand(node: Any) -> Any:
    return (
        example_of(node.args[0]) if node.args and isinstance(node.args[0], torch.fx.Node) else None
    )


def _is_whole_view(schema: Schema, given: Mapping[str, Expr]) -> bool:
    if schema.name == "movedim":
        return type(given["source"]) is int and given["source"] == given["destination"]
    return schema.name == "alias" or (
        schema.name == "slice" and aten.slice_of(given) == slice(None)
    )


def _is_idle_cast(node: Any, schema: Schema, given: Mapping[str, Expr]) -> bool:
    if schema.name not in ("to", "type_as") or given.get("copy") or given.get("memory_format"):
        return False
    before = _metadata(_operand(node))
    return before is not None and before == _metadata(example_of(node))


def _is_implied(node: Any, schema: Schema, given: Mapping[str, Expr]) -> bool:
    actual = _metadata(_operand(node)) if schema.name == _CHECK else None
    if actual is None or given.get("size") is not None or given.get("stride") is not None:
        return False
    wanted = (given.get(name) for name in ("dtype", "device", "layout"))
    return all(
        want is None or want == to_expr(have) for want, have in zip(wanted, actual, strict=True)
    )


def _was_autocast(node: Any) -> bool:
    if not schema_of(node.target).name.startswith(_AUTOCAST):
        return False
    result = example_of(node)
    result = result[0] if isinstance(result, tuple | list) else result
    dtypes = {getattr(example_of(operand), "dtype", None) for operand in node.all_input_nodes}
    return torch.float32 in dtypes and getattr(result, "dtype", None) in (
        torch.float16,
        torch.bfloat16,
    )


def _changes_metadata(node: Any) -> bool:
    """Export detaches each copy of a constant in place, which nothing else can see."""
    name = schema_of(node.target).name
    fresh = name == "detach_" and "lift_fresh" in str(getattr(node.args[0], "target", ""))
    return not fresh and (torch.Tag.inplace_view in node.target.tags or name == "requires_grad_")
