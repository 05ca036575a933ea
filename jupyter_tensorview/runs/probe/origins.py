"""Where a NaN, an inf or an exception started, and the rules that tell a fault from a mask."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...graphs.walk import subexpressions
from ..events import CallSite, ExternalTensor, NonFinite, OpCall, Operand, ValueState
from ..measure import holds_lowest_value
from ..op_families import CAN_OVERFLOW, KEEPS_THE_SIGN, POLE_AT_ZERO, op_family
from .operands import OperandSnapshot

#: "computed" from inputs that had none, "written" as a literal, "brought" in from outside, or put
#: into a tensor by an "unrecorded" write, such as one through numpy.
How = Literal["computed", "written", "brought", "unrecorded"]
#: A "mask" is an inf written on purpose; "scratch" is memory that nothing should read.
BenignReason = Literal["", "mask", "scratch"]

_MOST_SNAPSHOT_LINES, _MOST_REPEATED_SNAPSHOTS = 32, 16


@dataclass(slots=True, eq=False)
class ProblemOrigin:
    kind: Literal["nan", "inf", "error"]
    #: Earlier origins have lower numbers.
    order: int
    #: ``rsqrt``, or for what was brought in, ``weight fc.weight`` or ``argument x``.
    op: str
    module: str
    site: CallSite
    #: The index of the op that made it, or that first read it.
    op_index: int
    how: How = "computed"
    #: If there is a reason, it counts only once it reaches the output or turns into NaN.
    benign: BenignReason = ""
    #: Whether an inf stands for a finite value that is too large for its dtype.
    is_overflow: bool = False
    #: For a gradient, whether its forward op had a zero in its input.
    forward_had_zero: bool = False
    #: The autograd node that produced it; ignored unless it escapes. Many gradient formulas
    #: divide by zero and then mask the result.
    autograd_node: Hashable = None
    #: Whether it is a literal that has gone into no result yet, as in `where(bad, nan, x)`.
    unused_literal: bool = False
    #: The inf from which a NaN was made.
    cause: ProblemOrigin | None = None
    inputs: Sequence[OperandSnapshot] = ()
    #: For what was brought in, the tensor itself.
    outputs: Sequence[OperandSnapshot] = ()

    #: The first result that holds it: "the output", "the gradient of fc.weight".
    reaches: str = ""
    #: The weights, buffers and other tensors of the caller's that hold it after the call.
    left_in: list[str] = field(default_factory=list)
    #: The first op that computed a wrong finite value from it, and the first result so spoiled.
    absorbed_by: OpCall | None = None
    spoils: str = ""
    #: Whether some op has left it out of its result on purpose.
    dropped: bool = False

    @property
    def place(self) -> Hashable:
        """Equal for the origins that one op of one line makes in a loop."""
        return self.kind, self.op, self.site

    @property
    def does_harm(self) -> bool:
        return bool(self.reaches or self.left_in or self.spoils)


class SnapshotBudget:
    """Decides which origins get full snapshots, before it is known which of them do harm."""

    def __init__(self) -> None:
        self._lines: set[Hashable] = set()
        self._repeats = 0

    def claim(self, origin: ProblemOrigin) -> bool:
        """The first origin at each line has one, and a few more in case that first is dropped."""
        line = origin.kind, origin.op, origin.site.location
        if line not in self._lines and len(self._lines) < _MOST_SNAPSHOT_LINES:
            self._lines.add(line)
            return True
        self._repeats += not origin.benign
        return not origin.benign and self._repeats <= _MOST_REPEATED_SNAPSHOTS


def earliest(origins: Iterable[ProblemOrigin | None]) -> ProblemOrigin | None:
    """The one to blame where several meet: the earliest, and a benign one only if all are."""
    return min(filter(None, origins), key=lambda o: (bool(o.benign), o.order), default=None)


def benign_reason(
    kind: NonFinite, call: OpCall, read: Sequence[Operand], outputs: Sequence[Operand]
) -> BenignReason:
    if call.has_scratch and not outputs[0].state.has(kind):
        return "scratch"
    if kind == "nan":
        return ""
    # The least finite value is a mask too, and adding to it soon gives -inf.
    floored = any(holds_lowest_value(each.state.statistics, each.state.dtype) for each in read)
    is_negative = not any(each.state.statistics.positive_inf.count for each in outputs)
    underflows_a_mask = floored and is_negative and op_family(call.op) in KEEPS_THE_SIGN
    return "mask" if "inf" in call.literals or underflows_a_mask else ""


def benign_reason_of_external(
    kind: NonFinite, state: ValueState, external: ExternalTensor
) -> BenignReason:
    if state.is_uninitialised:
        return "scratch"
    if kind == "nan" or external.role == "weight":
        return ""
    return "" if external.role == "argument" and state.statistics.positive_inf.count else "mask"


def is_overflow(call: OpCall, read: Sequence[Operand], origin: ProblemOrigin) -> bool:
    """Whether a new inf is a value that is too large, and not an exact pole such as `1 / 0`."""
    family = op_family(call.op)
    if family not in CAN_OVERFLOW or origin.how != "computed" or origin.benign:
        return False
    # jax hides a gradient's formula, which is then a product with a slope that is already inf.
    if any(each.use == "ignored" and each.state.has("inf") for each in read):
        return False
    position = POLE_AT_ZERO.get(family)
    if position is None:
        return True
    elements = [each.element for each in origin.inputs if position in each.positions]
    if not elements:  # the divisor is a plain number
        return not any(type(x) in (int, float) and x == 0 for x in subexpressions([call.spell()]))
    if None in elements:
        return not any(each.state.statistics.zeros for each in read if each.position == position)
    return 0 not in elements


def overflows_past_negative_inf(
    call: OpCall, bad_inputs: Sequence[ValueState], bad_outputs: Sequence[ValueState]
) -> bool:
    """Whether an op gives +inf where its inputs hold only -inf, such as a mask's."""
    return (
        op_family(call.op) in KEEPS_THE_SIGN
        and all(each.statistics.exact for each in bad_inputs)
        and not any(each.statistics.positive_inf.count for each in bad_inputs)
        and any(each.statistics.positive_inf.count for each in bad_outputs)
    )
