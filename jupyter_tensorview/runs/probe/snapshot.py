"""All that a display of a run needs: plain and frozen. It holds no tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...tensors.scan.statistics import Statistics
from ...tensors.snapshot import TensorSnapshot
from ..events import CallSite
from ..facts import CompiledCall
from .program import RecordedProgram

#: A "mask" is an inf that was written on purpose and did no harm.
FindingKind = Literal["error", "nan", "inf", "mask"]
#: "computed" from inputs that had none, "written" as a literal, "brought" in from outside, or put
#: into a tensor by an "unrecorded" write, such as one through numpy.
How = Literal["computed", "written", "brought", "unrecorded"]


@dataclass(frozen=True)
class OperandSnapshot:
    """An input or an output of a culprit. An input is as it was before the op ran."""

    #: As the program spells it.
    name: str
    #: ``float32{2,3}``
    type: str
    statistics: Statistics
    #: Its positions among the op's arguments. An output's is -1.
    positions: tuple[int, ...] = ()
    #: Only the first few origins have a snapshot, a device, and a count of negative values.
    snapshot: TensorSnapshot | None = None
    device: str = ""
    #: For an input of an elementwise op, its value where the output's first NaN or inf is.
    element: float | None = None
    #: For an input of an op that raised, the layer that it comes from.
    source: str = ""


@dataclass(frozen=True)
class ProbeFinding:
    """An op that made a NaN or an inf or that raised, or a tensor that brought one in."""

    kind: FindingKind
    #: ``rsqrt``, or for what was brought in, ``weight fc.weight`` or ``argument x``.
    op: str
    site: CallSite
    #: For what was brought in, that of the first op to read it.
    op_index: int
    inputs: tuple[OperandSnapshot, ...] = ()
    #: For what was brought in, the tensor itself.
    outputs: tuple[OperandSnapshot, ...] = ()
    how: How = "computed"
    #: Whether it was the gradient of `op`.
    backward: bool = False
    #: Where it ends up: "the output", "the gradient of fc.weight", or "" for neither.
    reaches: str = ""
    #: The first of the caller's tensors that hold it after the call, and how many do.
    left_in: tuple[str, int] | None = None
    #: The result that is finite but wrong because of it, such as "the output".
    spoils: str = ""
    #: The op that made a finite value of it, and where that op ran.
    absorbed_by: tuple[str, CallSite] | None = None
    #: Whether it is known to have no effect on what the call returned or changed.
    harmless: bool = False
    #: In a loop, which iteration it was, from 1, and how many there were.
    iteration: tuple[int, int] | None = None
    #: Whether an inf stands for a value that is too large for its dtype.
    overflow: bool = False
    #: For a gradient, whether its forward op had a zero in its input.
    forward_had_zero: bool = False
    #: For a NaN, the inf that it was made from, without operands.
    cause: ProbeFinding | None = None
    #: Whether an earlier finding, which does not reach the output, is the first of this kind.
    later: bool = False
    #: For an inf, whether a NaN among the findings was made from it.
    became_nan: bool = False
    #: For an error, the name of its class and its message.
    error: tuple[str, str] | None = None
    #: Whether an inf looks like a mask, be it harmless or not.
    deliberate: bool = False
    #: The op that ran, which for a gradient is part of the formula of `op`.
    kernel: str = ""


@dataclass(frozen=True, slots=True)
class Bar:
    """Ops `start` to `stop` of the run, in the strip of magnitudes."""

    start: int
    stop: int
    #: The greatest finite magnitude that they computed in a floating dtype, if any.
    peak: float | None
    #: Whether they made or passed on a NaN, or an inf, that did harm.
    nan: bool
    inf: bool
    backward: bool
    #: The op with that peak, or the first with the NaN or inf.
    op_index: int


@dataclass(frozen=True)
class RunSnapshot:
    program: RecordedProgram
    #: The headline first. At most five.
    findings: tuple[ProbeFinding, ...]
    #: At most `strip.MOST_BARS`.
    strip: tuple[Bar, ...]
    #: The narrowest floating dtype that was computed in, and its greatest value.
    ceiling: tuple[str, float] | None = None
    #: How many values could not be read, so that a NaN in them would go unseen.
    unread: int = 0
    #: Whether the output holds NaN or inf that is only uninitialised memory.
    returns_garbage: bool = False
    compiled: CompiledCall | None = None

    @property
    def is_calm(self) -> bool:
        """Whether there is nothing to report, or only harmless values."""
        return all(finding.harmless for finding in self.findings)
