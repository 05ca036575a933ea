"""Follows each NaN and inf from the op that made it to the results that it reaches or spoils."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Literal

from ...options import Options
from ..events import (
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
from ..measure import DEFERRED
from ..op_families import STEEP_AT_ZERO, op_family
from ..values.unread import PICKS
from ..weak_ids import WeakIdDict
from .operands import selected_branch, snapshot_operands
from .origins import (
    ProblemOrigin,
    SnapshotBudget,
    benign_reason,
    benign_reason_of_external,
    earliest,
    is_overflow,
    overflows_past_negative_inf,
)
from .spoiled import SpoiledValues

Origins = dict[NonFinite, ProblemOrigin]

_MOST_KEPT_IN_HISTORY = 200
_NUMBER = "a Python number"


class NonFiniteTracker(EventConsumer):
    def __init__(self, options: Options, keep_around: Callable[[int], None]) -> None:
        """`keep_around` is told the index of each op that the display may have to show."""
        #: How many floating-point values could not be read.
        self.unread = 0
        #: The earliest origin of each kind that is not benign.
        self.first: Origins = {}
        #: Every origin that reaches or spoils a result.
        self.harmful: list[ProblemOrigin] = []
        #: The first NaN or inf that a weight or a buffer held before the call, masks aside.
        self.in_model: ProblemOrigin | None = None
        self.mask: ProblemOrigin | None = None
        self.failure: ProblemOrigin | None = None
        #: Whether the call gave any tensor or float, or a gradient.
        self.has_results = False
        self._options, self._keep_around = options, keep_around
        self._origins: WeakIdDict[Origins] = WeakIdDict()
        self._returned: WeakIdDict[bool] = WeakIdDict()
        self._spoiled = SpoiledValues()
        self._external_origins: dict[ExternalTensor, Origins] = {}
        #: What gradients need to know of forward ops, by `_forward_key`.
        self._forward_nans: dict[Hashable, ProblemOrigin] = {}
        self._forward_zeros: set[Hashable] = set()
        self._latest_in_loop: dict[Hashable, ProblemOrigin] = {}
        self._orders = count()
        self._op_index = 0
        self._snapshot_budget = SnapshotBudget()
        self._kept_in_history = 0

    def origin_of(self, state: ValueState, kind: NonFinite) -> ProblemOrigin | None:
        """None also for an external tensor that no op has computed with."""
        origins = self._origins.get(state)
        return origins.get(kind) if origins and _may_have(state, kind) else None

    def carries(self, state: ValueState, origin: ProblemOrigin) -> bool:
        origins = self._origins.get(state)
        if not origins and state.external:
            origins = self._external_origins.get(state.external)
        found = origins.items() if origins else ()
        return any(state.has(kind) and each is origin for kind, each in found)

    def on_op(self, event: OpEvent) -> None:
        self._op_index, call = event.index, event.call
        if (origin := self._spoiled.pass_on(event)) and _reads_a_number(event):
            self._spoil(origin, _NUMBER)
        if call.kind != "compute":
            self._pass_through(event)
            return
        if _is_steep_at_zero(call.op) and not call.site.forward:
            self._note_forward_zeros(event)
        for operand in event.inputs:
            if operand.state.statistics.has_nonfinite and operand.use != "ignored":
                self._follow(operand, event)
        is_finite = True
        for output in event.outputs:
            state = output.state
            if state.statistics is DEFERRED:
                self._pass_through(event)
            elif not state.statistics.exact:
                self.unread += state.is_inexact and not state.is_uninitialised
            is_finite = is_finite and not state.statistics.has_nonfinite
        for kind in () if is_finite else NON_FINITE:
            self._propagate(kind, call, event.inputs, event.outputs)

    def on_failure(self, event: OpEvent) -> None:
        self._op_index = event.index
        self.failure = self._origin_at("error", event.call)
        self.failure.inputs = snapshot_operands(event.inputs, self._options, full=True, pictures=0)

    def on_boundary(self, event: BoundaryEvent) -> None:
        if event.role == "argument":
            return
        state, is_state = event.operand.state, event.role == "state"
        place = {"output": "the output", "gradient": f"the gradient of {event.name}"}.get(
            event.role, event.name
        )
        self.has_results |= not is_state
        if not is_state:
            self._returned.put(state, True)
        elif self._returned.get(state):
            return
        is_from_numpy = state.external is not None and state.external.role == "result"
        if origin := self._spoiled.origin_of(state):
            self._spoil(origin, place)
        for kind in sorted(state.non_finite):
            origin = self.origin_of(state, kind)
            if origin is None and (is_from_numpy or not (is_state or state.is_uninitialised)):
                # A Python number or a numpy array does not say which tensor it came from.
                is_named = state.external and state.external.name and not is_from_numpy
                known = None if is_named else self.first.get(kind)
                origin = known or self._external_origin(kind, event.operand, None)
                self._set_origin(state, kind, origin)
            if origin is None or (is_state and origin.benign):
                continue
            self._note_harm(origin)
            if is_state:
                origin.left_in.append(place)
            else:
                origin.reaches = origin.reaches or place

    def _set_origin(self, state: ValueState, kind: NonFinite, origin: ProblemOrigin) -> None:
        (self._origins.get(state) or self._origins.put(state, {}))[kind] = origin

    def _note_harm(self, origin: ProblemOrigin) -> None:
        if not origin.does_harm:
            self.harmful.append(origin)
        self._confirm(origin)

    def _spoil(self, origin: ProblemOrigin, place: str) -> None:
        self._note_harm(origin)
        if origin.spoils in ("", _NUMBER):
            origin.spoils = place

    def _confirm(self, origin: ProblemOrigin) -> None:
        """Counts an origin that was only provisional."""
        origin.autograd_node, origin.unused_literal = None, False
        if origin.benign == "mask":
            self.mask = self.mask or origin
        elif not origin.benign and origin.kind != "error":
            self.first[origin.kind] = earliest([self.first.get(origin.kind), origin]) or origin

    def _confirm_if_escaped(self, origin: ProblemOrigin, call: OpCall) -> None:
        if origin.autograd_node not in (None, call.autograd_node) and call.kind != "update":
            self._confirm(origin)

    def _pass_through(self, event: OpEvent) -> None:
        """For outputs that hold their inputs' elements, and that may not have been read yet."""
        if not self._origins and event.call.kind != "update":
            return
        for kind in NON_FINITE:
            origin = earliest(self.origin_of(each.state, kind) for each in event.inputs)
            if origin:
                self._confirm_if_escaped(origin, event.call)
            for output in event.outputs:
                if origin and _may_have(output.state, kind):
                    self._set_origin(output.state, kind, origin)
                elif origin:
                    origin.dropped = True
                elif event.call.kind == "update" and _is_unrecorded_write(event, kind):
                    self._set_origin(output.state, kind, self._unrecorded_write(kind, event))

    def _follow(self, operand: Operand, event: OpEvent) -> None:
        """Notes what an op does with the NaN and inf of one input."""
        state, call = operand.state, event.call
        for kind in sorted(state.non_finite):
            origin = self.origin_of(state, kind)
            if origin is None and operand.use == "read":
                origin = self._external_origin(kind, operand, call)
                self._set_origin(state, kind, origin)
            if origin is None:
                continue
            self._confirm_if_escaped(origin, call)
            if origin.autograd_node is not None or origin.unused_literal or origin.benign:
                continue
            self._spoiled.absorb(origin, operand, event)
            if _reads_a_number(event) and (kind == "nan" or origin.is_overflow):
                self._spoil(origin, _NUMBER)

    def _propagate(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        bad_outputs = [output.state for output in outputs if output.state.has(kind)]
        if not bad_outputs:
            return
        bad_inputs = [each.state for each in inputs if each.use != "ignored"]
        bad_inputs = [state for state in bad_inputs if state.has(kind)]
        origins = {self.origin_of(state, kind) for state in bad_inputs}
        branch = len(origins) > 1 and selected_branch(call.op, inputs, bad_outputs[0], kind)
        selected = self.origin_of(branch, kind) if branch else None
        origin = selected if selected and not selected.benign else earliest(origins)
        if origin and origin.unused_literal:
            are_scalars = all(state.statistics.size == 1 for state in bad_inputs)
            if are_scalars and origin.site.location == call.site.location:
                # torch has made a tensor of a number, and it is this op that the user wrote.
                origin, bad_inputs = None, []
                call = replace(call, literals=call.literals | {kind})
            elif origin.autograd_node is None:
                self._confirm(origin)
        if not bad_inputs:
            origin = self._unread_source(kind, call, inputs, bad_outputs[0])
            origin = origin or self._forward_nan(kind, call, inputs)
            origin = origin or self._earlier_in_loop(kind, call)
            origin = origin or self._new_origin(kind, call, inputs, outputs)
        elif kind == "inf" and overflows_past_negative_inf(call, bad_inputs, bad_outputs):
            origin = self._new_origin(kind, call, inputs, outputs)
        if origin:
            for state in bad_outputs:
                self._set_origin(state, kind, origin)

    def _note_forward_zeros(self, event: OpEvent) -> None:
        call = event.call
        given = event.inputs[0].state.statistics if event.inputs else None
        # With a negative base, a power's gradient is NaN for another reason.
        if given and (given.min == 0 or (given.zeros and op_family(call.op) != "pow")):
            self._forward_zeros.add(_forward_key(call))

    def _unread_source(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand], output: ValueState
    ) -> ProblemOrigin | None:
        """A saved run has the rows that an op picked from a dataset, and not the dataset."""
        source = inputs[0].state if inputs and op_family(call.op) in PICKS else None
        if source is None or source.external is None or source.statistics.exact:
            return None
        return self._external_origin(
            kind, Operand(replace(output, external=source.external), None), call
        )

    def _forward_nan(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand]
    ) -> ProblemOrigin | None:
        """jax saves a slope for the backward pass out of our sight. If the forward op gave NaN,
        that is where the slope's NaN comes from."""
        saved_nan = any(each.use == "ignored" and each.state.has("nan") for each in inputs)
        is_gradient = kind == "nan" and call.site.forward and saved_nan
        return self._forward_nans.get(_forward_key(call)) if is_gradient else None

    def _earlier_in_loop(self, kind: NonFinite, call: OpCall) -> ProblemOrigin | None:
        """An op that fails in many iterations is blamed for the first, unless that was dropped."""
        origin = self._latest_in_loop.get((kind, call.op, call.site.code_position))
        return origin if origin and not origin.dropped else None

    def _new_origin(
        self, kind: NonFinite, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> ProblemOrigin:
        read = [operand for operand in inputs if operand.use != "ignored"]
        bad_output = next(output for output in outputs if output.state.has(kind))
        origin = self._origin_at(kind, call)
        origin.how = "written" if kind in call.literals else "computed"
        origin.benign = benign_reason(kind, call, read, outputs)
        full, pictures = self._claim_snapshots(origin), not origin.benign
        origin.inputs = snapshot_operands(
            read,
            self._options,
            full=full,
            pictures=2 * pictures,
            at=None if origin.benign else (call.op, bad_output.state, kind),
        )
        origin.outputs = snapshot_operands(
            [bad_output], self._options, full=full, pictures=pictures
        )
        if kind == "inf":
            origin.is_overflow = is_overflow(call, inputs, origin)
        else:
            origin.cause = self._inf_behind(origin, read)
            self._forward_nans.setdefault(_forward_key(call), origin)
        origin.forward_had_zero = _forward_key(call) in self._forward_zeros
        origin.autograd_node = call.autograd_node
        is_all_literal = not read and bad_output.state.statistics.min is None
        origin.unused_literal = origin.how == "written" and is_all_literal
        if call.autograd_node is None and not origin.unused_literal:
            self._confirm(origin)
            if call.site.code_position is not None and not origin.benign:
                self._latest_in_loop[kind, call.op, call.site.code_position] = origin
        return origin

    def _inf_behind(self, nan: ProblemOrigin, read: Sequence[Operand]) -> ProblemOrigin | None:
        """Of an elementwise op, only an inf in the same place as the NaN is its cause."""
        known = (each for each in nan.inputs if each.element is not None)
        finite_there = {each.value for each in known if not math.isinf(each.element or 0)}
        states = (each.state for each in read if each.state.value not in finite_there)
        return earliest(self.origin_of(state, "inf") for state in states)

    def _external_origin(
        self, kind: NonFinite, operand: Operand, call: OpCall | None
    ) -> ProblemOrigin:
        state = operand.state
        external = state.external or ExternalTensor("constant" if call else "result")
        if external.role == "result":  # it was computed out of our sight: in numpy, say
            external = ExternalTensor("result", "of unrecorded code")
        known = self._external_origins.setdefault(external, {})
        if kind not in known:
            site = external.site or (call.site if call else CallSite())
            origin = self._origin_outside(kind, external, site, self._op_index + (call is None))
            origin.benign = benign_reason_of_external(kind, state, external)
            if external.role in ("weight", "buffer") and not origin.benign:
                self.in_model = self.in_model or origin
            whole = None if state.is_external else external.tensor()
            if whole is not None and external.value is not None:
                operand = Operand(ValueState(external.value, state.statistics), whole)
            known[kind] = self._confirmed_with_snapshot(origin, operand)
        return known[kind]

    def _unrecorded_write(self, kind: NonFinite, event: OpEvent) -> ProblemOrigin:
        (operand,) = event.outputs
        external = operand.state.external or ExternalTensor("constant")
        origin = self._origin_outside(kind, external, event.call.site, event.index)
        origin.how = "unrecorded"
        is_mask = kind == "inf" and not operand.state.statistics.positive_inf.count
        origin.benign = "mask" if is_mask and external.role != "weight" else ""
        return self._confirmed_with_snapshot(origin, operand)

    def _confirmed_with_snapshot(self, origin: ProblemOrigin, operand: Operand) -> ProblemOrigin:
        shown, full = Operand(operand.state, operand.tensor), self._claim_snapshots(origin)
        origin.outputs = snapshot_operands(
            [shown], self._options, full=full, pictures=not origin.benign
        )
        self._confirm(origin)
        return origin

    def _origin_outside(
        self, kind: NonFinite, external: ExternalTensor, site: CallSite, op_index: int
    ) -> ProblemOrigin:
        is_named = external.role in ("weight", "buffer", "argument")
        module = external.module if is_named else site.module
        site = CallSite(site.scope, site.location)
        return ProblemOrigin(
            kind, next(self._orders), external.label, module, site, op_index, "brought"
        )

    def _origin_at(self, kind: Literal["nan", "inf", "error"], call: OpCall) -> ProblemOrigin:
        site, order = call.site, next(self._orders)
        return ProblemOrigin(
            kind, order, site.forward or call.op, site.module, site, self._op_index
        )

    def _claim_snapshots(self, origin: ProblemOrigin) -> bool:
        """Whether a new origin gets full snapshots. If so, its op is also kept in the history."""
        may_be_first = not origin.benign and origin.kind not in self.first
        granted = self._snapshot_budget.claim(origin) or may_be_first
        if granted and self._kept_in_history < _MOST_KEPT_IN_HISTORY:
            self._kept_in_history += 1
            self._keep_around(origin.op_index)
        return granted


def _may_have(state: ValueState, kind: NonFinite) -> bool:
    return state.has(kind) or not state.statistics.exact


@lru_cache(maxsize=4096)
def _is_steep_at_zero(op: str) -> bool:
    return op_family(op) in STEEP_AT_ZERO


def _is_unrecorded_write(update: OpEvent, kind: NonFinite) -> bool:
    """Whether a tensor has NaN or inf that neither it nor any write to it had."""
    (output,) = update.outputs
    is_new = not any(_may_have(each.state, kind) for each in update.inputs)
    return output.state.has(kind) and is_new and not output.state.is_uninitialised


def _reads_a_number(event: OpEvent) -> bool:
    return event.call.op == "item" and not event.outputs


def _forward_key(call: OpCall) -> Hashable:
    """Equal for an op and for the ops of its gradient."""
    return call.site.forward or call.op, call.site.scope, call.site.location
