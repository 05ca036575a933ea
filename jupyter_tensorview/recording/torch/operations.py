"""Runs one operator, and tells the journal what went in and what came out."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ...adapters.torch.compat import recording as compat
from ...adapters.torch.fx.targets import reference
from ...adapters.torch.spelling.aten import spell_overload
from ...adapters.torch.spelling.data import to_expr, torch_name
from ...graphs.model import Apply, Expr, Value
from ...runs.journal import Journal
from ...runs.records import (
    FLAWS,
    CallSite,
    ExternalTensor,
    OpCall,
    Operand,
    ValueState,
    flaws_among,
)
from .behaviour import Behaviour, Use, behaviour_of
from .memory import Memory, fresh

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

    def __init__(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any], memory: Memory):
        self.func, self.args, self.kwargs, self._memory = func, args, kwargs, memory
        self.behaviour: Behaviour = behaviour_of(func)
        behaviour = self.behaviour
        names = (*(behaviour.parameters[: len(args)] or [""] * len(args)), *kwargs)
        given = zip(names, (*args, *kwargs.values()), strict=True)
        self._inputs = [
            _Input(tensor, position, behaviour.use_of(name, kwargs), name in behaviour.written)
            for position, (name, data) in enumerate(given)
            for tensor in tensors_in(data)
        ]
        room = MOST_COPIED
        for each in self._inputs:
            if each.written:
                wanted = each.use != "ignored" and not behaviour.reshapes
                datum = memory.find(each.tensor, current=wanted)
                copy = None
                if wanted and datum.reading.size and _can_be_flawed(each.tensor):
                    room -= datum.reading.size * each.tensor.itemsize
                    copy = each.tensor.detach().clone() if room >= 0 else None
                each.before = Operand(datum, copy, each.position, each.use)

    def operands(self, *, viewed: bool = False, again: bool = False) -> list[Operand]:
        operands = []
        for each in self._inputs:
            operand = each.before or Operand(
                self._memory.find(
                    each.tensor, current=not viewed and each.use != "ignored", again=again
                ),
                each.tensor,
                each.position,
                each.use,
            )
            if viewed:
                operand.use = "carried"
            operands.append(operand)
        return operands

    def call(self, site: CallSite, operands: Sequence[Operand], formula: Hashable = None) -> OpCall:
        values = (operand.datum.value for operand in operands)
        args = with_values(self.args, values)
        keywords = {name: with_values(data, values) for name, data in self.kwargs.items()}
        spell = partial(_spell, self.func, args, keywords)
        literals = flaws_among(flattened((self.args, *self.kwargs.values())))
        scratch = self.behaviour.has_scratch
        return OpCall(self.behaviour.name, site, spell, literals, False, scratch, formula)

    def finish(self, result: Any, site: CallSite, formula: Hashable, journal: Journal) -> None:
        memory, behaviour, outputs = self._memory, self.behaviour, tensors_in(result)
        if behaviour.name == "tensor":
            if not memory.knows(result):
                self._literal(result, site, formula, journal)
        elif behaviour.allocates:
            self._allocation(result, site, journal)
        elif behaviour.reshapes or (not behaviour.written and self._only_views(outputs)):
            self._views(outputs, site, formula, journal)
        else:
            self._computation(outputs, site, formula, journal)

    def _only_views(self, outputs: Sequence[Any]) -> bool:
        """Asked of the tensors, since `reshape`, `to` and others copy only if they must."""
        return bool(outputs and self._inputs) and all(
            self._memory.shares(output, self._inputs[0].tensor) for output in outputs
        )

    def _literal(self, tensor: Any, site: CallSite, formula: Hashable, journal: Journal) -> None:
        datum = fresh(tensor, "tensor")
        small = 0 < datum.reading.size <= _MOST_SPELLED
        expr = Apply(torch_name("tensor"), (tensor.tolist() if small else ...,))
        literals = frozenset(filter(datum.has, FLAWS))
        call = OpCall("tensor", site, lambda: expr, literals, formula=formula)
        journal.record(call, (), [Operand(datum, tensor)])
        self._memory.commit(tensor, datum, in_place=False, fills=True)

    def _allocation(self, tensor: Any, site: CallSite, journal: Journal) -> None:
        name = self.behaviour.name
        if self.behaviour.reshapes and tensor.numel() <= self.operands()[0].datum.reading.size:
            return self._views([tensor], site, None, journal)
        datum = self._memory.allocate(
            tensor, name, ExternalTensor("uninitialised", name, site=site)
        )
        if tensor.numel():
            operands = self.operands()
            journal.record(self.call(site, operands), operands, [Operand(datum, tensor)])
        return None

    def _views(
        self, views: Sequence[Any], site: CallSite, formula: Hashable, journal: Journal
    ) -> None:
        operands = self.operands(viewed=True)
        # `detach`, and a reshape to the same shape, give nothing new. Autograd adds many of these.
        known = len(views) == 1 and self._memory.knows(views[0])
        if known and self._memory.find(views[0], current=False).value is operands[0].datum.value:
            return
        call = self.call(site, operands, formula)
        call.is_view = True
        base = operands[-1 if call.op == "set_" else 0].datum
        made = [Operand(self._memory.view(view, call.op, base), view) for view in views]
        journal.record(call, operands, made)

    def _computation(
        self, returned: Sequence[Any], site: CallSite, formula: Hashable, journal: Journal
    ) -> None:
        written = {id(each.tensor): each.before for each in self._inputs if each.before}
        tensors = returned or [each.tensor for each in self._inputs if each.written]
        outputs = [Operand(self._output(t, written.get(id(t))), t) for t in tensors]
        operands = self.operands()
        if _looks_like_a_birth(operands, outputs):
            # numpy, or a kernel that does not declare it, may have written to an input unseen.
            operands = self.operands(again=True)
        journal.record(self.call(site, operands, formula), operands, outputs)
        for tensor, output in zip(tensors, outputs, strict=True):
            before = written.get(id(tensor))
            fills = before is None or before.use != "carried"
            self._memory.commit(tensor, output.datum, in_place=before is not None, fills=fills)

    def _output(self, tensor: Any, before: Operand | None) -> ValueState:
        if before is None:
            return fresh(tensor, self.behaviour.name.strip("_"))
        old = before.datum
        hint = old.value.hint if not old.is_garbage else self.behaviour.name.strip("_")
        return fresh(tensor, hint.rpartition(".")[2], old.home if before.use == "carried" else None)


def _can_be_flawed(tensor: Any) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _looks_like_a_birth(inputs: Sequence[Operand], outputs: Sequence[Operand]) -> bool:
    return any(
        any(output.datum.has(flaw) for output in outputs)
        and not any(operand.datum.has(flaw) for operand in inputs)
        for flaw in FLAWS
    )


def _spell(func: Any, args: Sequence[Expr], keywords: Mapping[str, Expr]) -> Expr:
    if compat.is_operator(func):
        is_view = behaviour_of(func).name == "view" and func.__name__.startswith("_")
        return spell_overload(torch.ops.aten.view.default if is_view else func, args, keywords)
    return Apply(reference(func), tuple(args), keywords)
