"""Finds the nodes of an fx graph that provably return their input, or check what is known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any

import torch

from ....compat.torch.graphs import is_overload
from ...model import Apply, Expr, Helper, Op
from ..torch_spelling import aten
from ..torch_spelling.data import to_expr, torch_name
from ..torch_spelling.schemas import Schema, schema_of
from .origins import example_of

_CASTS = ("to", "type_as")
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
        calls = _operator_calls(module, graph)
        names = {schema_of(target).name for target in calls}
        self._has_casts = not names.isdisjoint((*_CASTS, _CHECK))
        #: Whether the dtypes and the devices of the inputs decide those of all other values.
        self.fixed_types = exported or _CHECK in names
        if self._has_casts and (_has_sparse_input(graph) or _was_autocast(calls)):
            self.fixed_types = False
        # `x[...]` and `x` differ only to an op that changes a tensor's shape or flags in place.
        self._views_are_alike = not any(starmap(_changes_metadata, calls.items()))
        #: How many nodes were left out on the strength of `fixed_types`.
        self.type_facts = 0

    def require_exported_types(self, weights: Iterable[tuple[Any, Any]]) -> None:
        """Gives up `fixed_types` if a weight has lost the dtype or the device of its node."""
        tensors = (
            (example_of(node), data) for node, data in weights if isinstance(data, torch.Tensor)
        )
        if self.fixed_types and self._has_casts:
            self.fixed_types = all(
                e is None or _metadata(e) == _metadata(data) for e, data in tensors
            )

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


def is_unused_constant(node: Any) -> bool:
    """A tensor that is made from literals, or a view of one, and that only such views read."""
    return _is_constant(node) and all(map(is_unused_constant, node.users))


def _is_constant(node: Any) -> bool:
    if not is_overload(node.target) or example_of(node) is None:
        return False
    sources = node.all_input_nodes
    if sources and not (node.target.is_view and all(map(_is_constant, sources))):
        return False
    return not schema_of(node.target).has_effect({})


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
    if schema.name not in _CASTS or given.get("copy") or given.get("memory_format"):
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


def _operator_calls(module: Any, graph: Any) -> dict[Any, list[Any]]:
    """The nodes of a graph and of those that it holds, by the overload that they call."""
    modules = module.modules() if module is not None else ()
    inner = [each.graph for each in modules if isinstance(each, torch.fx.GraphModule)]
    calls: dict[Any, list[Any]] = {}
    for node in (node for each in dict.fromkeys([graph, *inner]) for node in each.nodes):
        if node.op == "call_function" and is_overload(node.target):
            calls.setdefault(node.target, []).append(node)
    return calls


def _has_sparse_input(graph: Any) -> bool:
    examples = map(example_of, graph.find_nodes(op="placeholder"))
    return any(getattr(each, "layout", torch.strided) != torch.strided for each in examples)


def _was_autocast(calls: Mapping[Any, Sequence[Any]]) -> bool:
    eligible = (nodes for op, nodes in calls.items() if schema_of(op).name.startswith(_AUTOCAST))
    return any(_narrows(node) for nodes in eligible for node in nodes)


def _narrows(node: Any) -> bool:
    result = example_of(node)
    result = result[0] if isinstance(result, tuple | list) else result
    if getattr(result, "dtype", None) not in (torch.float16, torch.bfloat16):
        return False
    return any(getattr(example_of(n), "dtype", None) == torch.float32 for n in node.all_input_nodes)


def _changes_metadata(overload: Any, nodes: Sequence[Any]) -> bool:
    name = schema_of(overload).name
    if name == "detach_":  # Export detaches each copy of a constant, which nothing else can see.
        return not all("lift_fresh" in str(getattr(node.args[0], "target", "")) for node in nodes)
    return torch.Tag.inplace_view in overload.tags or name == "requires_grad_"
