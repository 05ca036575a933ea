"""Replaces ``print`` in a copy of a TorchScript graph with an operator that sees the values.

TorchScript's own print passes Python only formatted text, which has already lost digits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..compat.torch.printing import inline_calls
from ..graphs.readers.script.values import nodes_in
from .operators import callback_of, library, number_of
from .rebuild import rebuilt

Text = Callable[[object], str]

_FEATURE = "tv.eager_print"


def _join(text: int, values: list[Any]) -> str:
    return " ".join(map(callback_of(text), values))


def _format(text: int, values: list[Any]) -> str:
    """TorchScript's ``format`` knows only ``{}``, and ignores arguments that are left over."""
    first, *pieces = values[0].split("{}")
    if len(pieces) >= len(values):
        raise RuntimeError(f"too few arguments for format string: {values[0]}")
    # As in eager mode, a tensor of one number is formatted as that number.
    texts = (f"{v}" if _is_number(v) else callback_of(text)(v) for v in values[1:])
    return first + "".join(text + piece for text, piece in zip(texts, pieces, strict=False))


def _is_number(value: Any) -> bool:
    return type(value) is torch.Tensor and value.dim() == 0


def _print(text: int, values: list[Any]) -> None:
    print(_join(text, values))


#: For each of TorchScript's operators, ours, the type of its result, and its kernel.
_REPLACEMENTS = {
    "prim::Print": ("script_print", "()", _print),
    "aten::format": ("script_format", "str", _format),
    "aten::str": ("script_str", "str", _join),
}
for _name, _result, _kernel in _REPLACEMENTS.values():
    # Conservative: the optimiser must assume an effect, and neither drop nor move the call.
    library().define(f"{_name}(int text, Any[] values) -> {_result}", alias_analysis="CONSERVATIVE")
    library().impl(_name, _kernel, "CompositeImplicitAutograd")


def with_prints_replaced(scripted: Any, text: Text) -> Callable[..., Any] | None:
    """A callable like `scripted` that prints with `text`. None if it is not TorchScript."""

    def edit(original: Any) -> Any:
        graph = original.inlined_graph  # a copy
        _replace_prints(graph, number_of(text))
        return graph

    return rebuilt(scripted, edit, _FEATURE)


def _replace_prints(graph: Any, text: int) -> None:
    printed = []
    for node in nodes_in(graph):
        if node.hasAttribute("Subgraph"):  # a fork, which inlining leaves alone
            inline_calls(node.g("Subgraph"), _FEATURE)
            _replace_prints(node.g("Subgraph"), text)
        elif node.kind() in _REPLACEMENTS and _is_only_printed(node):
            printed.append(node)
    for node in printed:
        _replace(graph, node, text)


def _is_only_printed(node: Any) -> bool:
    """A string that is also returned or compared must stay as TorchScript makes it."""
    if node.kind() == "prim::Print":
        return True
    builds_text = node.kind() in ("aten::format", "aten::str", "aten::add")
    return builds_text and all(_is_only_printed(use.user) for use in node.output().uses())


def _replace(graph: Any, node: Any, text: int) -> None:
    graph.setInsertPoint(node)
    values = graph.insertNode(graph.create("prim::ListConstruct", list(node.inputs()))).output()
    values.setType(torch.ListType(torch.AnyType.get()))
    name = f"tensorview::{_REPLACEMENTS[node.kind()][0]}"
    ours = graph.create(name, [graph.insertConstant(text), values], node.outputsSize())
    graph.insertNode(ours).copyMetadata(node)
    for old, new in zip(node.outputs(), ours.outputs(), strict=True):
        old.replaceAllUsesWith(new.setType(old.type()))
    graph.setInsertPoint(graph.block())
    node.destroy()
