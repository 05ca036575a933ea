"""Takes in the ops of a run one by one, and follows each NaN and inf from where it starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from ..options import Options
from ..tensors.source import Source
from .evidence import Camera
from .progress import Progress
from .records import (
    FLAWS,
    BenignReason,
    CallSite,
    ExternalTensor,
    Fault,
    Flaw,
    OpCall,
    Operand,
    RecordedOp,
    ValueState,
    foremost,
)
from .strip import Strip
from .trail import Trail

#: Besides the first of each kind, this many faults get snapshots, in case they reach the output.
_MOST_CLOSE_LOOKS = 8
_MOST_PINS = 200
#: None of these turns the -inf of a mask into +inf. If one gives +inf, it has overflowed.
_KEEP_THE_SIGN = frozenset(
    {"add", "add_", "exp", "exp_", "expm1", "sum", "cumsum", "_to_copy", "convert_element_type"}
    | {"Add", "Exp", "Cast"}
)


class Journal:
    def __init__(self, source_of: Callable[[object], Source | None], options: Options) -> None:
        self.trail, self.strip, self.progress = Trail(), Strip(), Progress()
        self.count = 0
        self.unread = 0
        #: The earliest fault of each flaw that has no excuse.
        self.first: dict[Flaw, Fault] = {}
        #: The foremost fault of each flaw that is in the output or in a gradient.
        self.arrived: dict[Flaw, Fault] = {}
        self.mask: Fault | None = None
        self.failure: Fault | None = None
        self._camera = Camera(source_of, options)
        self._orders = count()
        self._seen_closely: set[object] = set()
        self._pins = 0
        self._pinned = False

    def record(self, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> None:
        """Notes an op that has run, and gives each output the origins of its flaws."""
        flawed = [o for o in inputs if o.use != "ignored" and not o.datum.reading.finite]
        for operand in flawed:
            self._follow(operand, call)
        if not call.is_view:
            self.unread += sum(output.datum.may_hide_flaws for output in outputs)
        if not all(output.datum.reading.finite for output in outputs):
            for flaw in FLAWS:
                self._pass_on(flaw, call, inputs, outputs)
        self._add(call, inputs, outputs)

    def fail(self, call: OpCall, inputs: Sequence[Operand]) -> None:
        """Notes the op that raised, which is the last."""
        self.failure = self._fault(call)
        self.failure.inputs = self._camera.exhibits(inputs, closely=True, pictures=0)
        self._pinned = True
        self._add(call, inputs, ())

    def deliver(self, operand: Operand, place: str) -> None:
        """Notes that a value leaves the run, as "the output" or as a gradient."""
        datum = operand.datum
        for flaw in FLAWS:
            if not datum.has(flaw) or (datum.is_garbage and flaw not in datum.origins):
                continue
            if flaw not in datum.origins:
                # A Python number or a numpy array has lost the trail.
                known = None if datum.home and datum.home.name else self.first.get(flaw)
                datum.origins[flaw] = known or self._bring_in(flaw, operand, None)
            fault = datum.origins[flaw]
            fault.reaches = fault.reaches or place
            self.arrived[flaw] = foremost([self.arrived.get(flaw), fault]) or fault
            self._confirm(flaw, fault)

    def _add(self, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> None:
        step = RecordedOp(self.count, call, [o.datum for o in inputs], [o.datum for o in outputs])
        self.trail.add(step, pinned=self._pinned)
        self.strip.add(step)
        self.count, self._pinned = self.count + 1, False
        self.progress.advance(self.count)

    def _follow(self, operand: Operand, call: OpCall) -> None:
        datum = operand.datum
        for flaw in filter(datum.has, FLAWS):
            if flaw not in datum.origins and operand.use == "read":
                datum.origins[flaw] = self._bring_in(flaw, operand, call)
            fault = datum.origins.get(flaw)
            if fault and fault.within is not None and fault.within != call.formula:
                self._confirm(flaw, fault)

    def _pass_on(
        self, flaw: Flaw, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        heirs = [output for output in outputs if output.datum.has(flaw)]
        if not heirs or call.is_view:
            return
        givers = [o.datum for o in inputs if o.use != "ignored" and o.datum.has(flaw)]
        fault = foremost(datum.origins.get(flaw) for datum in givers)
        if fault and fault.dormant:
            if fault.location == call.site.location and all(d.reading.size == 1 for d in givers):
                # torch has made a tensor of a number, and it is this op that the user wrote.
                fault, call = None, replace(call, literals=call.literals | {flaw})
                givers = []
            elif fault.within is None:
                self._confirm(flaw, fault)
        if not givers or (flaw == "inf" and _overflows_a_mask(call, fault, givers, heirs)):
            fault = self._give_birth(flaw, call, inputs, outputs)
        if fault:
            for heir in heirs:
                heir.datum.origins[flaw] = fault

    def _give_birth(
        self, flaw: Flaw, call: OpCall, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> Fault:
        read = [operand for operand in inputs if operand.use != "ignored"]
        heirs = [output for output in outputs if output.datum.has(flaw)]
        fault = self._fault(call)
        fault.how = "written" if flaw in call.literals else "computed"
        fault.excuse = _excuse(flaw, call, read, outputs)
        if flaw == "nan":
            fault.cause = foremost(operand.datum.origins.get("inf") for operand in read)
        closely = self._deserves_a_look(flaw, fault)
        pictures = not fault.excuse
        fault.inputs = self._camera.exhibits(read, closely=closely, pictures=2 * pictures)
        fault.outputs = self._camera.exhibits(heirs[:1], closely=closely, pictures=pictures)
        fault.within = call.formula
        fault.dormant = fault.how == "written" and not read and heirs[0].datum.reading.low is None
        if call.formula is None and not fault.dormant:
            self._confirm(flaw, fault)
        return fault

    def _bring_in(self, flaw: Flaw, operand: Operand, call: OpCall | None) -> Fault:
        datum = operand.datum
        # A result that no op gave was computed out of our sight: in numpy, say.
        home = datum.home or (
            ExternalTensor("constant") if call else ExternalTensor("result", "of unrecorded code")
        )
        if flaw in home.faults:
            return home.faults[flaw]
        site = home.site or (call.site if call else CallSite())
        op = home.name if datum.is_garbage else f"{home.role} {home.name}".rstrip()
        named = home.role in ("weight", "buffer", "argument")
        module = home.module if named else site.module
        fault = Fault(next(self._orders), op, module, site.location, self.count, "brought")
        fault.excuse = _excuse_from_outside(flaw, datum, home)
        whole = None if datum.is_outside else home.tensor()
        if whole is not None and home.value is not None:
            operand = Operand(ValueState(home.value, datum.reading), whole)
        closely = self._deserves_a_look(flaw, fault)
        shown = Operand(operand.datum, operand.tensor)
        fault.outputs = self._camera.exhibits([shown], closely=closely, pictures=not fault.excuse)
        home.faults[flaw] = fault
        self._confirm(flaw, fault)
        return fault

    def _fault(self, call: OpCall) -> Fault:
        site = call.site
        op, backward = site.forward or call.op, bool(site.forward)
        return Fault(
            next(self._orders), op, site.module, site.location, self.count, backward=backward
        )

    def _deserves_a_look(self, flaw: Flaw, fault: Fault) -> bool:
        """Whether to take snapshots. It also sees that the step is remembered."""
        may_be_first = not fault.excuse and flaw not in self.first
        place = flaw, fault.op, fault.location
        is_new = place not in self._seen_closely and len(self._seen_closely) < _MOST_CLOSE_LOOKS
        if is_new:
            self._seen_closely.add(place)
        if (may_be_first or is_new) and self._pins < _MOST_PINS:
            self._pins, self._pinned = self._pins + 1, True
        return may_be_first or is_new

    def _confirm(self, flaw: Flaw, fault: Fault) -> None:
        fault.within, fault.dormant = None, False
        if fault.excuse == "mask":
            self.mask = self.mask or fault
        elif not fault.excuse and (flaw not in self.first or fault.order < self.first[flaw].order):
            self.first[flaw] = fault


def _excuse(
    flaw: Flaw, call: OpCall, read: Sequence[Operand], outputs: Sequence[Operand]
) -> BenignReason:
    if call.has_scratch and not outputs[0].datum.has(flaw):
        return "scratch"
    if flaw == "nan":
        return ""
    # The least finite value is a mask too, and adding to it soon gives -inf.
    floored = any(operand.datum.reading.is_floored(operand.datum.dtype) for operand in read)
    sinks = call.op in _KEEP_THE_SIGN and not any(o.datum.reading.positive_inf for o in outputs)
    return "mask" if "inf" in call.literals or (floored and sinks) else ""


def _excuse_from_outside(flaw: Flaw, datum: ValueState, home: ExternalTensor) -> BenignReason:
    if datum.is_garbage:
        return "scratch"
    if flaw == "nan" or home.role == "weight":
        return ""
    return "" if home.role == "argument" and datum.reading.positive_inf else "mask"


def _overflows_a_mask(
    call: OpCall, inherited: Fault | None, givers: Sequence[ValueState], heirs: Sequence[Operand]
) -> bool:
    return (
        inherited is not None
        and inherited.excuse == "mask"
        and call.op in _KEEP_THE_SIGN
        and not any(datum.reading.positive_inf for datum in givers)
        and any(heir.datum.reading.positive_inf for heir in heirs)
    )
