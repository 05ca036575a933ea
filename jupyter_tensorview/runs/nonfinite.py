"""Follows each NaN and inf from the op that made it to the results that it reaches."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal
from weakref import WeakKeyDictionary

from ..graphs.model import Location, Value
from ..options import Options
from .events import (
    NON_FINITE,
    BoundaryEvent,
    CallSite,
    EventConsumer,
    ExternalTensor,
    NonFinite,
    OpCall,
    Operand,
    OpEvent,
    ValueState,
)
from .measure import holds_lowest_value
from .operands import snapshot_operands
from .snapshot import OperandSnapshot

#: A "mask" is an inf written on purpose; "scratch" is memory that nothing should read.
BenignReason = Literal["", "mask", "scratch"]

#: Besides the first of each kind, this many origins get snapshots, in case they reach the output.
_MOST_FULL_SNAPSHOTS = 8
_MOST_KEPT_IN_HISTORY = 200
#: None of these turns the -inf of a mask into +inf. If one gives +inf, it has overflowed.
_KEEP_THE_SIGN = frozenset(
    {"add", "add_", "exp", "exp_", "expm1", "sum", "cumsum", "_to_copy", "convert_element_type"}
    | {"Add", "Exp", "Cast"}
)


@dataclass(slots=True, eq=False)
class ProblemOrigin:
    """Where a NaN, an inf or an exception started."""

    #: Earlier origins have lower numbers.
    order: int
    op: str
    module: str
    location: Location | None
    #: The index of the op that made it, or that first read it.
    op_index: int
    how: Literal["computed", "written", "brought"] = "computed"
    backward: bool = False
    #: If there is a reason, it counts only once it does harm.
    benign: BenignReason = ""
    #: The autograd node that produced it; ignored unless it escapes. Many gradient formulas
    #: divide by zero and then mask the result.
    autograd_node: Hashable = None
    #: Whether it is a literal that has gone into no result yet, as in `where(bad, nan, x)`.
    unused_literal: bool = False
    #: The inf from which a NaN was made.
    cause: ProblemOrigin | None = None
    inputs: Sequence[tuple[Value, OperandSnapshot]] = ()
    outputs: Sequence[tuple[Value, OperandSnapshot]] = ()
    #: The first result that holds it: "the output", "the gradient of fc.weight".
    reaches: str = ""


def earliest(origins: Iterable[ProblemOrigin | None]) -> ProblemOrigin | None:
    """The one to blame where several meet: the earliest, and a benign one only if all are."""
    return min(filter(None, origins), key=lambda o: (bool(o.benign), o.order), default=None)


class NonFiniteTracker(EventConsumer):
    def __init__(self, options: Options, keep_around: Callable[[int], None]) -> None:
        """`keep_around` is told the index of each op that the display may have to show."""
        #: How many floating-point values could not be read.
        self.unread = 0
        #: The earliest origin of each kind that is not benign.
        self.first: dict[NonFinite, ProblemOrigin] = {}
        #: The earliest origin of each kind that reaches the output or a gradient.
        self.arrived: dict[NonFinite, ProblemOrigin] = {}
        self.mask: ProblemOrigin | None = None
        self.failure: ProblemOrigin | None = None
        self._options, self._keep_around = options, keep_around
        self._origins: WeakKeyDictionary[ValueState, dict[NonFinite, ProblemOrigin]]
        self._origins = WeakKeyDictionary()
        self._external_origins: dict[ExternalTensor, dict[NonFinite, ProblemOrigin]] = {}
        self._orders = count()
        self._op_index = 0
        self._snapshot_places: set[object] = set()
        self._kept_in_history = 0

    def origin_of(self, state: ValueState, kind: NonFinite) -> ProblemOrigin | None:
        """None also for an external tensor that no op has computed with."""
        return self._origins.get(state, {}).get(kind) if state.has(kind) else None

    def carries(self, state: ValueState, origin: ProblemOrigin) -> bool:
        origins: Mapping[NonFinite, ProblemOrigin] = self._origins.get(state, {})
        if not origins and state.external:
            origins = self._external_origins.get(state.external, {})
        return any(state.has(kind) and found is origin for kind, found in origins.items())

    def on_op(self, event: OpEvent) -> None:
        self._op_index, call = event.index, event.call
        if call.kind != "compute":
            self._pass_through(event)
            return
        for operand in event.inputs:
            if operand.use != "ignored" and not operand.state.is_finite:
                self._follow(operand, call)
        self.unread += sum(_may_hide_non_finite(output.state) for output in event.outputs)
        if not all(output.state.is_finite for output in event.outputs):
            for kind in NON_FINITE:
                self._propagate(kind, call, event.inputs, event.outputs)

    def on_failure(self, event: OpEvent) -> None:
        self._op_index = event.index
        self.failure = self._origin_at(event.call)
        self.failure.inputs = snapshot_operands(event.inputs, self._options, full=True, pictures=0)

    def on_boundary(self, event: BoundaryEvent) -> None:
        if event.role == "argument":
            return
        state = event.operand.state
        place = "the output" if event.role == "output" else f"the gradient of {event.name}"
        for kind in filter(state.has, NON_FINITE):
            origin = self.origin_of(state, kind)
            if origin is None:
                if state.is_uninitialised:
                    continue
                # A Python number or a numpy array does not say which tensor it came from.
                known = None if state.external and state.external.name else self.first.get(kind)
                origin = known or self._external_origin(kind, event.operand, None)
                self._set_origin(state, kind, origin)
            origin.reaches = origin.reaches or place
            self.arrived[kind] = earliest([self.arrived.get(kind), origin]) or origin
            self._confirm(kind, origin)

    def _set_origin(self, state: ValueState, kind: NonFinite, origin: ProblemOrigin) -> None:
        self._origins.setdefault(state, {})[kind] = origin

    def _pass_through(self, event: OpEvent) -> None:
        """A view or an update holds its inputs' elements, whether or not it has been read yet."""
        inherited = [self._origins.get(operand.state) for operand in event.inputs]
        for kind in NON_FINITE if any(inherited) else ():
            if origin := earliest(origins.get(kind) for origins in inherited if origins):
                self._confirm_if_escaped(kind, origin, event.call)
                for output in event.outputs:
                    if output.state.has(kind) or not output.state.statistics.exact:
                        self._set_origin(output.state, kind, origin)

    def _follow(self, operand: Operand, call: OpCall) -> None:
        state = operand.state
        for kind in filter(state.has, NON_FINITE):
            origin = self.origin_of(state, kind)
            if origin is None and operand.use == "read":
                self._set_origin(state, kind, self._external_origin(kind, operand, call))
            elif origin:
                self._confirm_if_escaped(kind, origin, call)

    def _confirm_if_escaped(self, kind: NonFinite, origin: ProblemOrigin, call: OpCall) -> None:
        if origin.autograd_node not in (None, call.autograd_node) and call.kind != "update":
            self._confirm(kind, origin)

    def _propagate(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        bad_outputs = [output.state for output in outputs if output.state.has(kind)]
        if not bad_outputs:
            return
        bad_inputs = [o.state for o in inputs if o.use != "ignored" and o.state.has(kind)]
        origin = earliest(self.origin_of(state, kind) for state in bad_inputs)
        if origin and origin.unused_literal:
            are_scalars = all(state.statistics.size == 1 for state in bad_inputs)
            if are_scalars and origin.location == call.site.location:
                # torch has made a tensor of a number, and it is this op that the user wrote.
                origin, bad_inputs = None, []
                call = replace(call, literals=call.literals | {kind})
            elif origin.autograd_node is None:
                self._confirm(kind, origin)
        overflows = kind == "inf" and _overflows_a_mask(call, origin, bad_inputs, bad_outputs)
        if overflows or not bad_inputs:
            origin = self._new_origin(kind, call, inputs, outputs)
        if origin:
            for state in bad_outputs:
                self._set_origin(state, kind, origin)

    def _new_origin(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> ProblemOrigin:
        read = [operand for operand in inputs if operand.use != "ignored"]
        bad_output = next(output for output in outputs if output.state.has(kind))
        origin = self._origin_at(call)
        origin.how = "written" if kind in call.literals else "computed"
        origin.benign = _benign_reason(kind, call, read, outputs)
        if kind == "nan":
            origin.cause = earliest(self.origin_of(operand.state, "inf") for operand in read)
        full, pictures = self._claim_snapshots(kind, origin), not origin.benign
        origin.inputs = snapshot_operands(read, self._options, full=full, pictures=2 * pictures)
        origin.outputs = snapshot_operands(
            [bad_output], self._options, full=full, pictures=pictures
        )
        origin.autograd_node = call.autograd_node
        is_all_literal = not read and bad_output.state.statistics.min is None
        origin.unused_literal = origin.how == "written" and is_all_literal
        if call.autograd_node is None and not origin.unused_literal:
            self._confirm(kind, origin)
        return origin

    def _external_origin(
        self, kind: NonFinite, operand: Operand, call: OpCall | None
    ) -> ProblemOrigin:
        state = operand.state
        # A result that no op gave was computed out of our sight: in numpy, say.
        external = state.external or (
            ExternalTensor("constant") if call else ExternalTensor("result", "of unrecorded code")
        )
        known = self._external_origins.setdefault(external, {})
        if kind in known:
            return known[kind]
        site = external.site or (call.site if call else CallSite())
        op = external.name if state.is_uninitialised else f"{external.role} {external.name}"
        is_named = external.role in ("weight", "buffer", "argument")
        module = external.module if is_named else site.module
        index = self._op_index + (call is None)
        origin = ProblemOrigin(
            next(self._orders), op.rstrip(), module, site.location, index, "brought"
        )
        origin.benign = _benign_reason_of_external(kind, state, external)
        whole = None if state.is_external else external.tensor()
        shown = Operand(state, operand.tensor)
        if whole is not None and external.value is not None:
            shown = Operand(ValueState(external.value, state.statistics), whole)
        full = self._claim_snapshots(kind, origin)
        origin.outputs = snapshot_operands(
            [shown], self._options, full=full, pictures=not origin.benign
        )
        known[kind] = origin
        self._confirm(kind, origin)
        return origin

    def _origin_at(self, call: OpCall) -> ProblemOrigin:
        site = call.site
        op, backward = site.forward or call.op, bool(site.forward)
        return ProblemOrigin(
            next(self._orders), op, site.module, site.location, self._op_index, backward=backward
        )

    def _claim_snapshots(self, kind: NonFinite, origin: ProblemOrigin) -> bool:
        """Whether a new origin gets full snapshots. If so, its op is also kept in the history."""
        may_be_first = not origin.benign and kind not in self.first
        place, places = (kind, origin.op, origin.location), self._snapshot_places
        is_new = place not in places and len(places) < _MOST_FULL_SNAPSHOTS
        if is_new:
            places.add(place)
        if (may_be_first or is_new) and self._kept_in_history < _MOST_KEPT_IN_HISTORY:
            self._kept_in_history += 1
            self._keep_around(origin.op_index)
        return may_be_first or is_new

    def _confirm(self, kind: NonFinite, origin: ProblemOrigin) -> None:
        """Counts an origin that was only provisional."""
        origin.autograd_node, origin.unused_literal = None, False
        if origin.benign == "mask":
            self.mask = self.mask or origin
        elif not origin.benign:
            self.first[kind] = earliest([self.first.get(kind), origin]) or origin


def _may_hide_non_finite(state: ValueState) -> bool:
    inexact = "float" in state.dtype or "complex" in state.dtype
    return not state.statistics.exact and inexact and not state.is_uninitialised


def _benign_reason(
    kind: NonFinite, call: OpCall, read: Sequence[Operand], outputs: Sequence[Operand]
) -> BenignReason:
    if call.has_scratch and not outputs[0].state.has(kind):
        return "scratch"
    if kind == "nan":
        return ""
    # The least finite value is a mask too, and adding to it soon gives -inf.
    floored = any(holds_lowest_value(each.state.statistics, each.state.dtype) for each in read)
    is_negative = not any(each.state.statistics.positive_inf.count for each in outputs)
    underflows_a_mask = floored and is_negative and call.op in _KEEP_THE_SIGN
    return "mask" if "inf" in call.literals or underflows_a_mask else ""


def _benign_reason_of_external(
    kind: NonFinite, state: ValueState, external: ExternalTensor
) -> BenignReason:
    if state.is_uninitialised:
        return "scratch"
    if kind == "nan" or external.role == "weight":
        return ""
    return "" if external.role == "argument" and state.statistics.positive_inf.count else "mask"


def _overflows_a_mask(
    call: OpCall,
    inherited: ProblemOrigin | None,
    bad_inputs: Sequence[ValueState],
    bad_outputs: Sequence[ValueState],
) -> bool:
    """Whether an op gives +inf where its inputs hold only the -inf of a mask."""
    return (
        inherited is not None
        and inherited.benign == "mask"
        and call.op in _KEEP_THE_SIGN
        and not any(state.statistics.positive_inf.count for state in bad_inputs)
        and any(state.statistics.positive_inf.count for state in bad_outputs)
    )
