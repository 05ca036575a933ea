"""The events that a recorder emits during a run, and the stream that hands them to consumers.

Only an `Operand`, a `ModuleEvent` and an `ExternalTensor` refer to a tensor. A consumer that wants
its values must copy them while it handles the event, since the program may overwrite them later.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..graphs.model import Expr, Location, Scope, Value
from ..tensors.scan.statistics import Statistics

NonFinite = Literal["nan", "inf"]
#: An inf comes first, since a NaN may be made from it.
NON_FINITE: tuple[NonFinite, ...] = ("inf", "nan")

Role = Literal["argument", "weight", "buffer", "constant", "uninitialised", "result"]
#: An op computes with an input's values, passes them along untouched, or ignores them.
Use = Literal["read", "carried", "ignored"]
#: A "view" shares its input's memory. An "update" is no op of the program: it gives the contents
#: of a tensor (its first input) after writes through aliases (its other inputs).
OpKind = Literal["compute", "view", "update"]
#: "state" is a tensor of the caller's, such as a weight, that the call has changed or replaced.
BoundaryRole = Literal["argument", "output", "gradient", "state"]

BACKWARD = Scope("backward")
#: The op from a result as it was computed op by op to the one that compiled code really gave. It
#: is an "update" if they agree to rounding.
COMPILED = "compiled"


@dataclass(frozen=True, slots=True)
class CallSite:
    """Where an op ran. In the backward pass, this is where its `forward` op ran."""

    #: The modules that were running, outermost first.
    scope: tuple[Scope, ...] = ()
    location: Location | None = None
    #: In the backward pass, the name of the op whose gradient is being computed.
    forward: str = ""
    #: Identifies the whole call stack, which repeats only in a loop. None if it is not known.
    code_position: Hashable = field(default=None, compare=False)
    #: How many times the run has been at `code_position`, this time included.
    iteration: int = field(default=0, compare=False)
    #: Where `location` is a library's line, the nearest of the user's own lines that led to it.
    caller: Location | None = None

    @property
    def module(self) -> str:
        return self.scope[-1].path if self.scope else ""

    @property
    def folds(self) -> tuple[Scope, ...]:
        """The sections of the displayed program that hold the op."""
        return (BACKWARD, *self.scope) if self.forward else self.scope


@dataclass(slots=True, eq=False)
class ExternalTensor:
    """A tensor whose values no op of the run computed."""

    role: Role
    name: str = ""
    #: The module that owns a weight or a buffer.
    module: str = ""
    #: Returns the whole tensor, or None once it is gone. An op may read only a view of it.
    tensor: Callable[[], object] = lambda: None
    #: For uninitialised memory, where it was allocated.
    site: CallSite | None = None
    #: The value that stands for it, once the run has read it.
    value: Value | None = None

    @property
    def label(self) -> str:
        """``weight fc.weight``, ``argument x``, or for uninitialised memory ``empty``."""
        return self.name if self.role == "uninitialised" else f"{self.role} {self.name}".rstrip()


@dataclass(eq=False)
class ValueState:
    """The contents of a tensor between two writes. Events share it, so it can key a dict."""

    value: Value
    statistics: Statistics
    #: Set for a tensor from outside the run, and for its views.
    external: ExternalTensor | None = None

    def has(self, kind: NonFinite) -> bool:
        return bool(self.statistics.nan_count if kind == "nan" else self.statistics.inf_count)

    @property
    def non_finite(self) -> frozenset[NonFinite]:
        return frozenset() if self.is_finite else frozenset(filter(self.has, NON_FINITE))

    @property
    def is_finite(self) -> bool:
        """Whether no NaN or inf was found in it."""
        return not self.statistics.has_nonfinite

    @property
    def dtype(self) -> str:
        return self.value.type.name if self.value.type else ""

    @property
    def is_inexact(self) -> bool:
        """Whether its dtype can hold NaN."""
        return "float" in self.dtype or "complex" in self.dtype

    @property
    def is_external(self) -> bool:
        """Whether it is an external tensor itself, and not a view of one."""
        return self.external is not None and self.external.value is self.value

    @property
    def is_uninitialised(self) -> bool:
        """Whether some of it may never have been written."""
        return self.external is not None and self.external.role == "uninitialised"


@dataclass(slots=True)
class Operand:
    state: ValueState
    #: For an input that the op overwrites, a copy from before, or None if there is no copy.
    tensor: object
    #: Its position among the op's arguments, or -1 for an output.
    position: int = -1
    use: Use = "read"


@dataclass(slots=True)
class OpCall:
    """An op without its operands. It keeps no tensor alive."""

    op: str
    site: CallSite
    #: Writes the call as Python. It is called only if the op is shown.
    spell: Callable[[], Expr]
    #: Whether NaN or inf is among its arguments as a plain number.
    literals: frozenset[NonFinite] = frozenset()
    kind: OpKind = "compute"
    #: Whether the outputs after the first are only saved for the backward pass.
    has_scratch: bool = False
    #: Identifies the autograd node whose gradient formula this op is part of.
    autograd_node: Hashable = None
    #: The time of its kernel alone.
    seconds: float = 0.0
    #: Of matrix products, convolutions and attention. None for such an op that has no formula.
    flops: int | None = 0


@dataclass(frozen=True, slots=True)
class OpEvent:
    #: The op's position in the run, from 0.
    index: int
    call: OpCall
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]


@dataclass(frozen=True, slots=True)
class ModuleEvent:
    """A call of a module has returned."""

    scope: Scope
    #: The values that it returned, each with its path in the result: "", "[0]", ".logits".
    #: Where modules are only labels on ops (jax, ONNX, graphs), these are its last op's outputs.
    outputs: Sequence[tuple[str, ValueState]]
    #: The first of them, or None if it cannot be had. It may be read only during the event.
    tensor: object = None
    #: The time of the call with its children, and without that of the recording.
    seconds: float = 0.0
    #: The modules that were running around it, outermost first.
    parents: tuple[Scope, ...] = ()


@dataclass(frozen=True, slots=True)
class BoundaryEvent:
    """A value enters or leaves the run."""

    role: BoundaryRole
    #: An argument's name, the path in the result ("", "[0]"), what it is the gradient of, or for
    #: state a label such as "buffer norm.running_var".
    name: str
    operand: Operand


class EventConsumer:
    """Receives the events of one run in order. Override the methods that you need."""

    #: If so, an external tensor is always copied before an op first overwrites it.
    keeps_values = False

    def on_op(self, event: OpEvent) -> None:
        """An op has run."""

    def on_failure(self, event: OpEvent) -> None:
        """An op has raised, and ended the run. It has no outputs."""

    def on_module(self, event: ModuleEvent) -> None:
        """A call of a module has returned."""

    def on_boundary(self, event: BoundaryEvent) -> None:
        """An argument comes before every op; any other value after the op that made it."""


class EventStream:
    """Numbers the ops that recorders report, and passes each event to each consumer."""

    def __init__(self, consumers: Sequence[EventConsumer]) -> None:
        self._consumers = consumers
        self.keeps_values = any(each.keeps_values for each in consumers)
        self.op_count = 0
        #: Where the op that is running, or the last one, was called.
        self.site = CallSite()
        #: How many times the run has been at each `code_position`.
        self.iterations: Counter[Hashable] = Counter()
        self._last_call: Hashable = None
        self._open: tuple[Scope, ...] = ()
        self._last_outputs: Sequence[Operand] = ()
        #: The time of all kernels so far, and what it was when each open module was entered.
        self.seconds = 0.0
        self._entered: list[float] = []
        #: Those of the first outputs of all ops so far.
        self.dtypes: set[str] = set()

    def enter(self, site: CallSite, call_id: int | None = None) -> CallSite:
        """Notes where the next op runs, and returns that site with its `iteration`.

        Ops at one position with the same `call_id` come from one call, and not from a loop.
        """
        if not site.forward:
            if site.scope is not self._open:
                self._leave_modules(shared_depth(self._open, site.scope))
                self._entered += [self.seconds] * (len(site.scope) - len(self._open))
                self._open = site.scope
            position = site.code_position
            if position is not None and (call_id is None or self._last_call != (position, call_id)):
                self.iterations[position] += 1
            self._last_call = position, call_id
            iteration = self.iterations[position]
            site = CallSite(site.scope, site.location, "", position, iteration, site.caller)
        self.site = site
        return site

    def record(self, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> None:
        if call.site is not self.site:
            call.site = self.enter(call.site)
        event = OpEvent(self.op_count, call, inputs, outputs)
        for consumer in self._consumers:
            consumer.on_op(event)
        self.op_count += 1
        self.seconds += call.seconds
        if outputs:
            self.dtypes.add(outputs[0].state.dtype)
        # Autograd copies a gradient that something else holds, so none is held.
        is_in_module = self._open and not call.site.forward
        self._last_outputs = outputs[: 1 if call.has_scratch else None] if is_in_module else ()

    def fail(self, call: OpCall, inputs: Sequence[Operand]) -> None:
        event = OpEvent(self.op_count, call, inputs, ())
        for consumer in self._consumers:
            consumer.on_failure(event)
        self.op_count += 1

    def module_returned(
        self,
        scope: Scope,
        outputs: Sequence[tuple[str, Operand]],
        seconds: float,
        parents: tuple[Scope, ...],
    ) -> None:
        if scope in self._open:
            depth = self._open.index(scope)
            self._leave_modules(depth + 1)
            self._open, self._entered = self._open[:depth], self._entered[:depth]
        self._emit_module(scope, outputs, seconds, parents)

    def call_returned(self) -> None:
        self._leave_modules(0)
        self._last_outputs = ()

    def boundary(self, event: BoundaryEvent) -> None:
        for consumer in self._consumers:
            consumer.on_boundary(event)

    def _leave_modules(self, depth: int) -> None:
        """Ends the modules that gave no word of their return, with their last op's outputs."""
        while len(self._open) > depth:
            scope, self._open, last = self._open[-1], self._open[:-1], self._last_outputs
            outputs = [(f"[{n}]" if len(last) > 1 else "", each) for n, each in enumerate(last)]
            self._emit_module(scope, outputs, self.seconds - self._entered.pop(), self._open)

    def _emit_module(
        self,
        scope: Scope,
        outputs: Sequence[tuple[str, Operand]],
        seconds: float,
        parents: tuple[Scope, ...],
    ) -> None:
        states = [(path, each.state) for path, each in outputs]
        tensor = outputs[0][1].tensor if outputs else None
        event = ModuleEvent(scope, states, tensor, seconds, parents)
        for consumer in self._consumers:
            consumer.on_module(event)


def shared_depth(first: tuple[Scope, ...], second: tuple[Scope, ...]) -> int:
    """The length of the longest common prefix."""
    depth = min(len(first), len(second))
    while first[:depth] != second[:depth]:
        depth -= 1
    return depth


def non_finite_among(numbers: Iterable[object]) -> frozenset[NonFinite]:
    """
    >>> non_finite_among([1, "inf", -1e999])
    frozenset({'inf'})
    """
    found = [n for n in numbers if isinstance(n, float | complex) and n - n != 0]
    return frozenset("nan" if number != number else "inf" for number in found)
