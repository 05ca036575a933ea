"""Turns one call of an operator into an event, with the states of its inputs and outputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ...adapters.torch.compat.graphs import is_overload
from ...adapters.torch.fx.targets import reference
from ...adapters.torch.spelling.aten import spell_overload
from ...adapters.torch.spelling.data import to_expr, torch_name
from ...graphs.model import Apply, Expr, Value
from ...runs.events import (
    NON_FINITE,
    EventStream,
    ExternalTensor,
    OpCall,
    Operand,
    OpKind,
    Use,
    ValueState,
    non_finite_among,
)
from .aliases import AliasTracker, new_state
from .semantics import OpSemantics, semantics_of

#: An op's inputs are copied before it overwrites them, up to this many bytes.
MOST_COPIED = 2**28
_MOST_SPELLED = 4


def flattened(data: Any) -> Iterator[Any]:
    if isinstance(data, list | tuple):
        for item in data:
            yield from flattened(item)
    else:
        yield data


def tensors_in(data: Any) -> list[Any]:
    return [item for item in flattened(data) if isinstance(item, torch.Tensor)]


def with_values(data: Any, values: Iterator[Value]) -> Any:
    """Arguments as expressions, with the next of `values` in place of each tensor."""
    if isinstance(data, list | tuple):
        items = [with_values(item, values) for item in data]
        return items if isinstance(data, list) else tuple(items)
    if isinstance(data, torch.Tensor):
        return next(values)
    return ... if isinstance(data, dict | slice) and data != slice(None) else _plain(data)


def _plain(data: Any) -> Expr:
    return to_expr(data, lambda _: ...)


@dataclass(slots=True)
class _Input:
    tensor: Any
    position: int
    use: Use
    written: bool
    #: Taken before the op runs, for a tensor that it writes to.
    before: Operand | None = None


class Operation:
    """Construct it before the op runs, and then `finish` it."""

    def __init__(
        self,
        func: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        aliases: AliasTracker,
        events: EventStream,
        autograd_node: Hashable,
    ) -> None:
        self.func, self.args, self.kwargs, self._aliases = func, args, kwargs, aliases
        self._events, self._site, self._autograd_node = events, events.site, autograd_node
        self.semantics: OpSemantics = semantics_of(func)
        semantics = self.semantics
        names = (*(semantics.parameters[: len(args)] or [""] * len(args)), *kwargs)
        given = zip(names, (*args, *kwargs.values()), strict=True)
        self._inputs = [
            _Input(tensor, position, semantics.use_of(name, kwargs), name in semantics.written)
            for position, (name, data) in enumerate(given)
            for tensor in tensors_in(data)
        ]
        self._size_before = args[0].numel() if semantics.allocates and semantics.reshapes else 0
        room = MOST_COPIED
        for each in self._inputs:
            if each.written:
                wanted = each.use != "ignored" and not semantics.reshapes
                state = aliases.state_of(each.tensor, read=wanted)
                copy = None
                if wanted and events.keeps_values and state.is_external:
                    copy = each.tensor.detach().clone()
                elif wanted and state.statistics.size and _is_inexact(each.tensor):
                    room -= state.statistics.size * each.tensor.itemsize
                    copy = each.tensor.detach().clone() if room >= 0 else None
                each.before = Operand(state, copy, each.position, each.use)

    def _operands(self, *, viewed: bool = False, reread: bool = False) -> list[Operand]:
        operands = []
        for each in self._inputs:
            operand = each.before or Operand(
                self._aliases.state_of(
                    each.tensor, read=not viewed and each.use != "ignored", reread=reread
                ),
                each.tensor,
                each.position,
                each.use,
            )
            if viewed:
                operand.use = "carried"
            operands.append(operand)
        return operands

    def _call(self, operands: Sequence[Operand], kind: OpKind = "compute") -> OpCall:
        values = (operand.state.value for operand in operands)
        args = with_values(self.args, values)
        keywords = {name: with_values(data, values) for name, data in self.kwargs.items()}
        spell = partial(_spell, self.func, args, keywords)
        literals = non_finite_among(flattened((self.args, *self.kwargs.values())))
        scratch = self.semantics.has_scratch
        return OpCall(
            self.semantics.name, self._site, spell, literals, kind, scratch, self._autograd_node
        )

    def finish(self, result: Any) -> None:
        aliases, semantics, outputs = self._aliases, self.semantics, tensors_in(result)
        if semantics.name == "tensor":
            if not aliases.knows(result):
                self._literal(result)
        elif semantics.allocates:
            self._allocation(result)
        elif semantics.reshapes or (not semantics.written and self._only_views(outputs)):
            self._views(outputs)
        else:
            self._computation(outputs)

    def _only_views(self, outputs: Sequence[Any]) -> bool:
        """Decided from the storages, since `reshape`, `to` and others copy only if they must."""
        return bool(outputs and self._inputs) and all(
            self._aliases.share_storage(output, self._inputs[0].tensor) for output in outputs
        )

    def _literal(self, tensor: Any) -> None:
        state = new_state(tensor, "tensor")
        small = 0 < state.statistics.size <= _MOST_SPELLED
        expr = Apply(torch_name("tensor"), (tensor.tolist() if small else ...,))
        literals = frozenset(filter(state.has, NON_FINITE))
        call = OpCall(
            "tensor", self._site, lambda: expr, literals, autograd_node=self._autograd_node
        )
        self._events.record(call, (), [Operand(state, tensor)])
        self._aliases.commit(tensor, state, in_place=False, fills=True)

    def _allocation(self, tensor: Any) -> None:
        name = self.semantics.name
        if self.semantics.reshapes and tensor.numel() <= self._size_before:
            return self._views([tensor])
        state = self._aliases.allocate(
            tensor, name, ExternalTensor("uninitialised", name, site=self._site)
        )
        if tensor.numel():
            operands = self._operands()
            self._events.record(self._call(operands), operands, [Operand(state, tensor)])
        return None

    def _views(self, views: Sequence[Any]) -> None:
        operands = self._operands(viewed=True)
        # `detach`, and a reshape to the same shape, give nothing new. Autograd adds many of these.
        known = len(views) == 1 and self._aliases.knows(views[0])
        if known and self._aliases.state_of(views[0], read=False).value is operands[0].state.value:
            return
        call = self._call(operands, "view")
        base = operands[-1 if call.op == "set_" else 0].state
        made = [Operand(self._aliases.new_view(view, call.op, base), view) for view in views]
        self._events.record(call, operands, made)

    def _computation(self, returned: Sequence[Any]) -> None:
        written = {id(each.tensor): each.before for each in self._inputs if each.before}
        tensors = returned or [each.tensor for each in self._inputs if each.written]
        outputs = [Operand(self._output(t, written.get(id(t))), t) for t in tensors]
        operands = self._operands()
        if _makes_non_finite(operands, outputs):
            # numpy, or a kernel that does not declare it, may have written to an input unseen.
            operands = self._operands(reread=True)
        self._events.record(self._call(operands), operands, outputs)
        for tensor, output in zip(tensors, outputs, strict=True):
            before = written.get(id(tensor))
            fills = before is None or before.use != "carried"
            self._aliases.commit(tensor, output.state, in_place=before is not None, fills=fills)

    def _output(self, tensor: Any, before: Operand | None) -> ValueState:
        if before is None:
            return new_state(tensor, self.semantics.name.strip("_"))
        old = before.state
        hint = old.value.hint if not old.is_uninitialised else self.semantics.name.strip("_")
        return new_state(
            tensor, hint.rpartition(".")[2], old.external if before.use == "carried" else None
        )


def _is_inexact(tensor: Any) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _makes_non_finite(inputs: Sequence[Operand], outputs: Sequence[Operand]) -> bool:
    return any(
        any(output.state.has(kind) for output in outputs)
        and not any(operand.state.has(kind) for operand in inputs)
        for kind in NON_FINITE
    )


def _spell(func: Any, args: Sequence[Expr], keywords: Mapping[str, Expr]) -> Expr:
    if is_overload(func):
        is_view = semantics_of(func).name == "view" and func.__name__.startswith("_")
        return spell_overload(torch.ops.aten.view.default if is_view else func, args, keywords)
    return Apply(reference(func), tuple(args), keywords)
