"""Turns one call of an operator into an event, with the states of its inputs and outputs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from ....compat.torch.graphs import is_overload
from ....graphs.model import Apply, Expr, Value
from ....graphs.readers.fx.targets import reference
from ....graphs.readers.torch_spelling.aten import spell_overload
from ....graphs.readers.torch_spelling.data import to_expr, torch_name
from ...events import (
    EventStream,
    ExternalTensor,
    NonFinite,
    OpCall,
    Operand,
    OpKind,
    Use,
    ValueState,
    non_finite_among,
)
from ...layers.flops.torch import count_flops
from ...measure import DEFERRED
from .aliases import AliasTracker
from .partial_writes import PartialWrite, partial_write
from .reader import TensorReader, is_inexact, is_shared_with_numpy
from .semantics import OpSemantics, semantics_of

#: An op's inputs are copied before it overwrites them, up to this many bytes.
MOST_COPIED = 2**28
_MOST_SPELLED = 4
_MAY_HOLD_FLOATS = (float, complex, list, tuple)


def flattened(data: Any) -> Iterator[Any]:
    if isinstance(data, list | tuple):
        for item in data:
            yield from flattened(item)
    else:
        yield data


def tensors_in(data: Any) -> list[Any]:
    if isinstance(data, list | tuple):
        return [tensor for item in data if type(item) is not int for tensor in tensors_in(item)]
    return [data] if isinstance(data, torch.Tensor) else []


def with_values(data: Any, values: Iterator[Value]) -> Any:
    """Arguments as expressions, with the next of `values` in place of each tensor."""
    if type(data) is int:
        return data
    if isinstance(data, list | tuple):
        items = [with_values(item, values) for item in data]
        return items if isinstance(data, list) else tuple(items)
    if isinstance(data, torch.Tensor):
        return next(values)
    return ... if isinstance(data, dict | slice) and data != slice(None) else _plain(data)


def _plain(data: Any) -> Expr:
    return to_expr(data, lambda _: ...)


@dataclass(frozen=True, slots=True)
class RunContext:
    """What the operations of one run share."""

    events: EventStream
    reader: TensorReader
    aliases: AliasTracker
    #: Is told of each tensor from outside the run that an op is about to write to.
    before_write: Callable[[Any], None]


@dataclass(slots=True)
class _Input:
    tensor: Any
    position: int
    use: Use
    #: Whether the op's schema says that it writes to this.
    written: bool
    #: Whether a NaN or an inf in it would show in the output.
    is_matrix: bool
    #: Taken before the op runs, for a tensor that it may write to.
    before: Operand | None = None


class Operation:
    """Construct it before the op runs, and then `finish` it."""

    def __init__(
        self,
        func: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        context: RunContext,
        autograd_node: Hashable,
    ) -> None:
        self._func, self._args, self._kwargs = func, args, kwargs
        self._events, self._reader, self._aliases = context.events, context.reader, context.aliases
        self._site, self._autograd_node = context.events.site, autograd_node
        self._semantics: OpSemantics = semantics_of(func)
        semantics = self._semantics
        names = (*(semantics.parameters[: len(args)] or [""] * len(args)), *kwargs)
        pairs = [*zip(names, (*args, *kwargs.values()), strict=True)]
        given = dict(pairs)
        self._inputs: list[_Input] = []
        at_risk = []
        for position, (name, data) in enumerate(pairs):
            for tensor in tensors_in(data):
                use, is_matrix = semantics.use_of(name, given), name in semantics.matrices
                each = _Input(tensor, position, use, name in semantics.written, is_matrix)
                self._inputs.append(each)
                if each.written or semantics.may_write_undeclared(name, given):
                    at_risk.append(each)
        self._size_before = args[0].numel() if semantics.allocates and semantics.reshapes else 0
        self._partial_write: PartialWrite | None = None
        self._seconds = 0.0
        self._notice_numpy_writes()
        if at_risk:
            for each in at_risk:
                if self._aliases.is_from_outside(each.tensor):
                    context.before_write(each.tensor)
            self._keep_before(at_risk)

    def _notice_numpy_writes(self) -> None:
        """Weights are left to the end of the run, since those from a file look shared too."""
        aliases = self._aliases
        read = [] if self._semantics.is_view else [e.tensor for e in self._inputs if not e.written]
        shared = [x for x in read if is_shared_with_numpy(x) and not aliases.is_weight(x)]
        if shared:
            aliases.notice_unrecorded_writes(shared)

    def _keep_before(self, at_risk: Sequence[_Input]) -> None:
        """Takes the states of the inputs that the op may overwrite, with copies where needed."""
        aliases, room, must_read_now = self._aliases, MOST_COPIED, False
        for each in at_risk:
            tensor, copy = each.tensor, None
            wanted = each.use != "ignored" and not self._semantics.reshapes
            last = aliases.last_state(tensor)
            must_copy = self._events.keeps_values and (last is None or last.is_external)
            if wanted and each.written and self._reader.may_copy(tensor):
                if not must_copy and each is self._inputs[0]:
                    others = [other.tensor for other in self._inputs[1:]]
                    self._partial_write = partial_write(self._semantics.name, self._args, others)
                wanted = self._partial_write is None
                room -= tensor.nbytes * wanted
                if must_copy or (wanted and room >= 0):
                    copy = tensor.detach().clone()
            state = aliases.state_of(tensor, read=wanted, copy=copy)
            each.before = Operand(state, copy, each.position, each.use)
            must_read_now |= copy is None
        if must_read_now:
            aliases.flush()

    def finish(self, result: Any, seconds: float) -> None:
        self._seconds = seconds
        semantics, outputs = self._semantics, tensors_in(result)
        if semantics.name == "tensor":
            if self._aliases.last_state(result) is None:
                self._literal(result)
        elif semantics.allocates:
            self._allocation(result)
        elif semantics.reshapes or (not semantics.written and self._only_views(outputs)):
            self._views(outputs)
        else:
            self._computation(outputs, result)

    def _only_views(self, outputs: Sequence[Any]) -> bool:
        """Decided from the storages, since `reshape`, `to` and others copy only if they must."""
        return bool(outputs and self._inputs) and all(
            self._aliases.share_storage(output, self._inputs[0].tensor) for output in outputs
        )

    def _operands(self, *, viewed: bool = False, is_finite: bool = False) -> list[Operand]:
        """If the output `is_finite`, so is a matrix that went into it, which need not be read."""
        operands = []
        for each in self._inputs:
            operand = each.before
            if operand is None:
                read = not viewed and each.use != "ignored"
                if is_finite and each.is_matrix and self._aliases.accept_as_finite(each.tensor):
                    read = False
                state = self._aliases.state_of(each.tensor, read=read)
                operand = Operand(state, each.tensor, each.position, each.use)
            if viewed:
                operand.use = "carried"
            operands.append(operand)
        return operands

    def _call(self, operands: Sequence[Operand], kind: OpKind = "compute") -> OpCall:
        values = (operand.state.value for operand in operands)
        args = with_values(self._args, values)
        keywords = {name: with_values(data, values) for name, data in self._kwargs.items()}
        spell = partial(_spell, self._func, args, keywords)
        name, scratch = self._semantics.name, self._semantics.has_scratch
        literals = self._literals() if kind == "compute" else frozenset()
        return OpCall(
            name, self._site, spell, literals, kind, scratch, self._autograd_node, self._seconds
        )

    def _literals(self) -> frozenset[NonFinite]:
        given = (*self._args, *self._kwargs.values())
        return non_finite_among(flattened([x for x in given if isinstance(x, _MAY_HOLD_FLOATS)]))

    def _literal(self, tensor: Any) -> None:
        state = self._reader.new_state(tensor, "tensor")
        self._aliases.flush()
        small = 0 < state.statistics.size <= _MOST_SPELLED and tensor.is_cpu
        expr = Apply(torch_name("tensor"), (tensor.tolist() if small else ...,))
        call = OpCall(
            "tensor", self._site, lambda: expr, state.non_finite, autograd_node=self._autograd_node
        )
        self._events.record(call, (), [Operand(state, tensor)])
        self._aliases.commit(tensor, state, in_place=False, fills=True)

    def _allocation(self, tensor: Any) -> None:
        name = self._semantics.name
        if self._semantics.reshapes and tensor.numel() <= self._size_before:
            return self._views([tensor])
        external = ExternalTensor("uninitialised", name, site=self._site)
        state = self._aliases.allocate(tensor, name, external)
        if tensor.numel():
            operands = self._operands()
            self._aliases.flush()
            self._events.record(self._call(operands), operands, [Operand(state, tensor)])
        return None

    def _views(self, views: Sequence[Any]) -> None:
        aliases, name = self._aliases, self._semantics.name
        # `detach`, and a reshape to the same shape, give nothing new. Autograd adds many of these.
        last = aliases.last_state(views[0]) if len(views) == 1 else None
        if last and not self._semantics.reshapes and last is aliases.last_state(self._args[0]):
            return
        operands = self._operands(viewed=True)
        base = operands[-1 if name == "set_" else 0].state
        if len(views) == 1 and aliases.last_state(views[0]) is base:
            aliases.flush()
            return
        made = [Operand(aliases.new_view(view, name, base), view) for view in views]
        aliases.flush()
        self._events.record(self._call(operands, "view"), operands, made)

    def _computation(self, returned: Sequence[Any], result: Any) -> None:
        aliases = self._aliases
        written = {id(each.tensor): each for each in self._inputs if each.written}
        tensors = returned or [each.tensor for each in written.values()]
        outputs = [Operand(self._output(t, written.get(id(t))), t) for t in tensors]
        side_effects = [
            (each, self._reader.new_state(each.tensor, _hint(each.before.state), range_only=True))
            for each in self._inputs
            if each.before
            and is_inexact(each.tensor)
            and all(each.tensor is not t for t in tensors)
        ]
        # The statistics of an output on a device are not here yet, so its weights are read.
        first = outputs[0].state if self._semantics.matrices else None
        is_finite = first is not None and first.statistics.count > 0 and first.is_finite
        operands = self._operands(is_finite=is_finite and not self._kwargs)
        aliases.flush()
        if self._partial_write:
            self._finish_partial_write(self._partial_write, operands[0], outputs[0])
        made = _new_non_finite(operands, outputs)
        if made and made - self._literals():
            # A kernel that torch does not see, such as Triton's, may have written to an input.
            aliases.notice_unrecorded_writes([e.tensor for e in self._inputs if not e.before])
            operands = self._operands()
            aliases.flush()
        call = self._call(operands)
        call.flops = count_flops(self._func, self._args, self._kwargs, result)
        self._events.record(call, operands, outputs)
        for tensor, output in zip(tensors, outputs, strict=True):
            target = written.get(id(tensor))
            fills = target is None or (target.use != "carried" and not self._partial_write)
            aliases.commit(tensor, output.state, in_place=target is not None, fills=fills)
        for each, state in side_effects:
            self._side_effect(each, state, call, operands)

    def _output(self, tensor: Any, target: _Input | None) -> ValueState:
        name = self._semantics.name.strip("_")
        if target is None or target.before is None:
            return self._reader.new_state(tensor, name)
        old = target.before.state
        hint = name if old.is_uninitialised else _hint(old)
        external = old.external if target.use == "carried" else None
        values = self._partial_write.after() if self._partial_write else tensor
        return self._reader.new_state(values, hint, external)

    def _finish_partial_write(self, write: PartialWrite, target: Operand, output: Operand) -> None:
        """So far `output` describes the written elements. Unless they are finite, reads all."""
        state = output.state
        state.value = Value(state.value.hint, target.state.value.type)
        if state.is_finite:
            state.statistics = DEFERRED
            return
        target.tensor = write.target_before()
        if not target.state.is_uninitialised:
            self._reader.read(target.state, target.tensor)
        self._reader.read(state, output.tensor)
        self._aliases.flush()

    def _side_effect(
        self, target: _Input, state: ValueState, call: OpCall, operands: Sequence[Operand]
    ) -> None:
        """A write to an input that the op does not return, such as a running variance, is an
        event of its own if it leaves NaN or inf."""
        assert target.before is not None
        had = target.before.state.non_finite
        if state.non_finite - had or (target.written and state.non_finite):
            output = Operand(state, target.tensor)
            self._events.record(
                replace(call, has_scratch=False, seconds=0.0, flops=0), operands, [output]
            )
            self._aliases.commit(target.tensor, state, in_place=True, fills=True)
        elif target.written or not self._semantics.is_foreign:
            self._aliases.touch(target.tensor)


def _hint(state: ValueState) -> str:
    return state.value.hint.rpartition(".")[2]


def _new_non_finite(inputs: Sequence[Operand], outputs: Sequence[Operand]) -> set[NonFinite]:
    made = {kind for output in outputs for kind in output.state.non_finite}
    return made and made.difference(*(each.state.non_finite for each in inputs))


def _spell(func: Any, args: Sequence[Expr], keywords: Mapping[str, Expr]) -> Expr:
    if is_overload(func):
        is_view = semantics_of(func).name == "view" and func.__name__.startswith("_")
        return spell_overload(torch.ops.aten.view.default if is_view else func, args, keywords)
    return Apply(reference(func), tuple(args), keywords)
