"""The consumer of op events that copies each value before the program can overwrite it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...graphs.expressions import Speller
from ...graphs.model import Expr, Value
from ...tensors.source import Array
from ..events import BoundaryEvent, EventConsumer, ModuleEvent, Operand, OpEvent, ValueState
from ..facts import CallFacts
from ..results import KeptTensor, with_tensors
from .model import KeptModuleCall, KeptOp, KeptRun, KeptValue, Placement
from .store import BlockStore

_NOT_READ = "it changed in place, and no op read all of it before it changed again"
_OVERWRITTEN = "it was overwritten before it could be copied"
_UNINITIALISED = "it is uninitialised memory"
#: Surrounds an input's position in a spelled call. The speller escapes it in strings.
_PLACEHOLDER = "\0"


@dataclass(frozen=True, slots=True)
class HostArray:
    """A tensor's elements in the form in which they are stored."""

    array: Array
    #: Whether `array` is the tensor's own memory, so that the addresses of two can be compared.
    is_alias: bool = False


@dataclass(frozen=True, slots=True)
class _CopiedMemory:
    """The addresses of the program's memory of which a block is an exact copy."""

    block: int
    dtype: str
    addresses: range


class ValueKeeper(EventConsumer):
    keeps_values = True

    def __init__(self, to_host: Callable[[object], HostArray | str]) -> None:
        """`to_host` gives a tensor's elements, or the reason why it cannot."""
        self._to_host = to_host
        self._store = BlockStore()
        #: The index in `KeptRun.values` of each state.
        self.numbers: dict[ValueState, int] = {}
        self._values: list[KeptValue] = []
        self._copied: dict[int, _CopiedMemory] = {}
        self._ops: list[KeptOp] = []
        self._arguments: list[tuple[str, int]] = []
        self._modules: dict[str, list[int]] = defaultdict(list)
        self._module_calls: list[KeptModuleCall] = []
        self._autograd_nodes: dict[Hashable, int] = {}
        #: Results of "update" ops. A loop that fills a buffer makes one per iteration, only to
        #: take a view of it, so they are copied only when something reads them.
        self._updated: dict[ValueState, Operand] = {}
        self._failed = False

    def on_op(self, event: OpEvent) -> None:
        call = event.call
        inputs = [self._input(operand, call.kind == "compute") for operand in event.inputs]
        outputs = [self._add(operand.state, _NOT_READ) for operand in event.outputs]
        if call.kind == "update":
            self._updated |= {operand.state: operand for operand in event.outputs}
        else:
            self._updated.clear()
            base = self._copied.get(inputs[0]) if call.kind == "view" and inputs else None
            for number, operand in zip(outputs, event.outputs, strict=True):
                self._keep_output(number, operand, base)
        nodes, node = self._autograd_nodes, call.autograd_node
        self._ops.append(
            KeptOp(
                call.op,
                call.kind,
                call.site,
                partial(_code_of, call.spell, [operand.state.value for operand in event.inputs]),
                tuple(inputs),
                tuple(outputs),
                tuple((operand.position, operand.use) for operand in event.inputs),
                call.literals,
                call.has_scratch,
                None if node is None else nodes.setdefault(node, len(nodes)),
                call.seconds,
                call.flops,
            )
        )

    def on_failure(self, event: OpEvent) -> None:
        self.on_op(event)
        self._failed = True

    def on_module(self, event: ModuleEvent) -> None:
        """The first tensor that a module returns goes under its path, the others with a suffix."""
        outputs = []
        for position, (path, state) in enumerate(event.outputs):
            tensor = state.external.tensor() if state.external and state.is_external else None
            number = self._input(self._updated.get(state) or Operand(state, tensor), True)
            self._modules[event.scope.path + (path if position else "")].append(number)
            outputs.append((path, number))
        self._module_calls.append(
            KeptModuleCall(
                event.scope, event.parents, len(self._ops), tuple(outputs), event.seconds
            )
        )

    def on_boundary(self, event: BoundaryEvent) -> None:
        number = self._input(event.operand, True)
        if event.role == "argument":
            self._arguments.append((event.name, number))

    def finish(self, facts: CallFacts, framework: str) -> KeptRun:
        outputs, gradients, changes = (
            [(name, self.numbers[state]) for name, state in named]
            for named in (facts.outputs, facts.gradients, facts.changes)
        )
        return KeptRun(
            facts.title,
            facts.dialect,
            framework,
            self._values,
            self._ops,
            self._store.finish(),
            arguments=self._arguments,
            outputs=outputs,
            gradients=gradients,
            changes=changes,
            modules=dict(self._modules),
            error=facts.error,
            ends_in_failure=self._failed,
            module_calls=self._module_calls,
            result=with_tensors(facts.result, lambda position: KeptTensor(outputs[position][1])),
            changed_values=facts.changed_values,
            unwatched=facts.unwatched,
            module_facts=facts.modules,
            precision=facts.precision,
            compiled=facts.compiled,
            sees_ops=facts.sees_ops,
            seconds=facts.seconds,
        )

    def close(self) -> None:
        self._updated.clear()
        self._store.close()

    def _input(self, operand: Operand, is_read: bool) -> int:
        state = operand.state
        number = self.numbers.get(state)
        if number is None:
            number = self._add(state, _OVERWRITTEN, is_outside=True)
        elif not is_read or self._values[number].contents not in (_NOT_READ, _OVERWRITTEN):
            return number
        if operand.tensor is not None and operand.use != "ignored":
            self._keep(number, operand.tensor, None)
        return number

    def _add(self, state: ValueState, why_missing: str, is_outside: bool = False) -> int:
        value, external = state.value, state.external
        shape: Any = (value.type and value.type.shape) or ()
        lengths = shape if all(type(length) is int for length in shape) else ()
        kept = KeptValue(value.hint, state.dtype, lengths, why_missing)
        if is_outside and external is not None:
            kept = replace(kept, role=external.role, module=external.module)
        elif is_outside:
            kept = replace(kept, role="result")
        self.numbers[state] = len(self._values)
        self._values.append(kept)
        return self.numbers[state]

    def _keep_output(self, number: int, operand: Operand, base: _CopiedMemory | None) -> None:
        if operand.state.is_uninitialised and not operand.state.statistics.exact:
            self._values[number] = replace(self._values[number], contents=_UNINITIALISED)
        else:
            self._keep(number, operand.tensor, base)

    def _keep(self, number: int, tensor: object, base: _CopiedMemory | None) -> None:
        value, host = self._values[number], self._to_host(tensor)
        if isinstance(host, str):
            self._values[number] = replace(value, contents=host)
            return
        array = host.array
        addresses = _addresses(array) if host.is_alias else None
        if base and addresses and base.dtype == value.dtype and _within(addresses, base.addresses):
            offset = (addresses.start - base.addresses.start) // array.itemsize
            strides = tuple(stride // array.itemsize for stride in array.strides)
            place = Placement(base.block, offset, strides)
            self._copied[number] = base
        else:
            place = self._copy(array)
            if addresses and len(addresses) == array.nbytes and _is_dense(array):
                self._copied[number] = _CopiedMemory(place.block, value.dtype, addresses)
        self._values[number] = replace(value, shape=array.shape, contents=place)

    def _copy(self, array: Array) -> Placement:
        """In the order of its memory, which is fastest. A broadcast axis is stored once."""
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        order = _memory_order(distinct)
        strides, step = [0] * array.ndim, 1
        for axis in reversed(order):
            strides[axis] = step if distinct.shape[axis] > 1 else 0
            step *= distinct.shape[axis]
        return Placement(self._store.add(distinct.transpose(order)), 0, tuple(strides))


def _memory_order(array: Array) -> list[int]:
    return sorted(range(array.ndim), key=lambda axis: -array.strides[axis])


def _is_dense(array: Array) -> bool:
    return bool(array.transpose(_memory_order(array)).flags.c_contiguous)


def _addresses(array: Array) -> range | None:
    if not array.size or min(array.strides, default=0) < 0:
        return None
    start = array.__array_interface__["data"][0]
    spans = zip(array.shape, array.strides, strict=True)
    return range(start, start + array.itemsize + sum((n - 1) * stride for n, stride in spans))


def _within(inner: range, outer: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _code_of(spell: Callable[[], Expr], inputs: Sequence[Value]) -> tuple[str | int, ...]:
    positions = {value: n for n, value in reversed([*enumerate(inputs)])}

    def name_of(atom: Any) -> str:
        if isinstance(atom, Value) and atom in positions:
            return f"{_PLACEHOLDER}{positions[atom]}{_PLACEHOLDER}"
        return str(getattr(atom, "name", "...")).replace(_PLACEHOLDER, "")

    pieces = Speller(name_of).spell(spell()).split(_PLACEHOLDER)
    return tuple(int(piece) if n % 2 else piece for n, piece in enumerate(pieces) if piece)
