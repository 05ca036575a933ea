"""The consumer of events that adds up the costs of each module, and notes its output."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ...graphs.model import Type
from ...tensors.readers.registry import source_of
from ...tensors.scan.passes import scan
from ...tensors.scan.result import ScanRequest
from ...tensors.source import Array
from ..events import BoundaryEvent, EventConsumer, ExternalTensor, ModuleEvent, OpEvent, ValueState
from ..facts import CallFacts
from ..recording.values import to_host
from ..values.model import decoded
from .model import (
    Layer,
    LayerNode,
    Nesting,
    RunValue,
    bytes_of,
    known_shape,
    root_of,
    without_recursion,
)

#: Enough for a histogram the size of a word.
_SAMPLE_SIZE = 512
#: The collections of a flax model that are not learned.
_FLAX_STATE = re.compile(r"^\w+\.(batch_stats|cache)\.")


@dataclass(slots=True, eq=False)
class _Tally:
    """Of one module under one caller. Until the end, only `seconds` includes its children."""

    children: list[Nesting] = field(default_factory=list)
    calls: int = 0
    flops: int = 0
    uncounted: dict[str, None] = field(default_factory=dict)
    seconds: float = 0.0
    backward_seconds: float = 0.0
    read: set[ExternalTensor] = field(default_factory=set)
    output: ValueState | None = None
    flawed_output: ValueState | None = None


class LayerTally(EventConsumer):
    def __init__(self) -> None:
        self._tallies: dict[Nesting, _Tally] = {(): _Tally(calls=1)}
        self._samples: dict[ValueState, Array | None] = {}
        self._first_argument = ""
        self._latest: tuple[Nesting, _Tally] = (), self._tallies[()]

    def on_op(self, event: OpEvent) -> None:
        call = event.call
        if call.site.scope is not self._latest[0]:
            self._latest = call.site.scope, self._tally(call.site.scope)
        tally = self._latest[1]
        if call.flops is None:
            tally.uncounted[call.op] = None
        else:
            tally.flops += call.flops
        if call.site.forward:
            tally.backward_seconds += call.seconds
        for operand in event.inputs:
            if operand.state.external:
                tally.read.add(operand.state.external)

    def on_failure(self, event: OpEvent) -> None:
        self._tally(event.call.site.scope)

    def on_module(self, event: ModuleEvent) -> None:
        tally = self._tally(without_recursion((*event.parents, event.scope)))
        tally.calls += 1
        if event.parents[-1:] == (event.scope,):
            return  # the outer call of the same module has the time and the output
        tally.seconds += event.seconds
        if event.outputs:
            self._note_output(tally, event.outputs[0][1], event.tensor)

    def on_boundary(self, event: BoundaryEvent) -> None:
        whole_call = self._tallies[()]
        if event.role == "argument":
            self._first_argument = self._first_argument or root_of(event.name)
        elif event.role == "output" and whole_call.output is None:
            self._note_output(whole_call, event.operand.state, event.operand.tensor)

    def finish(self, facts: CallFacts, value_of: Callable[[ValueState], RunValue]) -> LayerNode:
        return self._node((), facts, value_of)

    def _node(
        self, nesting: Nesting, facts: CallFacts, value_of: Callable[[ValueState], RunValue]
    ) -> LayerNode:
        """Adds what the children read and cost to the module's own tally."""
        tally = self._tallies[nesting]
        children = tuple(self._node(each, facts, value_of) for each in tally.children)
        for inner in map(self._tallies.__getitem__, tally.children):
            tally.read |= inner.read
            tally.flops += inner.flops
            tally.uncounted |= inner.uncounted
            tally.backward_seconds += inner.backward_seconds
        path, kind = (nesting[-1].path, nesting[-1].kind) if nesting else ("", facts.title)
        type, module = tally.output.value.type if tally.output else None, facts.modules.get(path)
        layer = Layer(
            path,
            kind,
            known_shape(type),
            type.name if type else "",
            bytes_of(type),
            module.parameters if module else self._count_parameters(tally.read, facts),
            tally.flops,
            tuple(tally.uncounted),
            tally.seconds + tally.backward_seconds if nesting else facts.seconds,
            tally.calls,
        )
        flawed = tally.flawed_output
        shown = flawed if flawed and value_of(flawed).alarm else tally.output
        output, sample = (value_of(shown), self._samples[shown]) if shown else (None, None)
        return LayerNode(nesting, layer, output, sample, children)

    def _tally(self, nesting: Nesting) -> _Tally:
        tally = self._tallies.get(nesting)
        if tally is None:
            tally = self._tallies[nesting] = _Tally()
            self._tally(nesting[:-1]).children.append(nesting)
        return tally

    def _note_output(self, tally: _Tally, state: ValueState, tensor: object) -> None:
        is_first_flawed = tally.flawed_output is None and not state.is_finite
        if is_first_flawed:
            tally.flawed_output = state
        if (tally.output is None or is_first_flawed) and state not in self._samples:
            self._samples[state] = _sample_of(tensor, state)
        tally.output = tally.output or state

    def _count_parameters(self, read: set[ExternalTensor], facts: CallFacts) -> int:
        """For a framework that has no modules to ask."""
        count = 0
        for external in read:
            type = external.value.type if external.value else None
            if type and self._is_parameter(external, type, facts.dialect):
                count += math.prod(known_shape(type) or ())
        return count

    def _is_parameter(self, external: ExternalTensor, type: Type, dialect: str) -> bool:
        is_float = "float" in type.name
        if dialect.startswith("jax"):
            # By custom they are in a tree that is the first argument, or in a model.
            root = root_of(external.name)
            is_held = external.role == "constant" or root == self._first_argument
            is_learned = is_float and not _FLAX_STATE.search(external.name)
            return is_held and is_learned and external.name != root
        # An exporter leaves no name to a weight that it has transposed or folded.
        is_folded = dialect.startswith("ONNX") and external.role == "constant" and is_float
        return external.role == "weight" or (is_folded and math.prod(known_shape(type) or ()) > 1)


def _sample_of(tensor: object, state: ValueState) -> Array | None:
    """Values from all over the tensor. From a device, only they are copied."""
    statistics = state.statistics
    if tensor is None or statistics.min == statistics.max or "complex" in state.dtype:
        return None
    if not (isinstance(tensor, np.ndarray) or getattr(tensor, "is_cpu", False)):
        source = source_of(tensor)
        return scan(source, ScanRequest(picks=_SAMPLE_SIZE, rough=True)).picks if source else None
    host = to_host(tensor)
    if isinstance(host, str):
        return None
    values = host.array
    flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
    sample = flat[_places_in(values.size)]
    return decoded(sample, state.dtype) if sample.dtype == np.uint16 else sample


@lru_cache(maxsize=256)
def _places_in(size: int) -> Array:
    if size <= _SAMPLE_SIZE:
        return np.arange(size)
    # Multiples of the golden ratio spread evenly, and fall in step with no axis.
    return np.sort(np.arange(_SAMPLE_SIZE) * (math.sqrt(5) - 1) / 2 % 1 * size).astype(np.intp)
