"""All that a display of a run needs: plain and frozen. It holds no tensor."""

from __future__ import annotations

from dataclasses import dataclass

from ..facts import CompiledCall
from .operands import OperandSnapshot
from .origins import ProblemOrigin
from .program import RecordedProgram


@dataclass(frozen=True)
class ProbeFinding:
    """An op that made a NaN or an inf or that raised, or a tensor that brought one in."""

    origin: ProblemOrigin
    #: The origin's own, named as in the program, and with only as many values as there is room for.
    inputs: tuple[OperandSnapshot, ...] = ()
    outputs: tuple[OperandSnapshot, ...] = ()
    #: Whether it is known to have no effect on what the call returned or changed.
    harmless: bool = False
    #: In a loop, which iteration it was, from 1, and how many there were.
    iteration: tuple[int, int] | None = None
    #: For a NaN, the inf that it was made from.
    cause: ProbeFinding | None = None
    #: Whether an earlier finding, which does not reach the output, is the first of this kind.
    later: bool = False
    #: For an inf, whether a NaN among the findings was made from it.
    became_nan: bool = False
    #: For an error, the name of its class and its message.
    error: tuple[str, str] | None = None
    #: The op that ran, which for a gradient is part of the formula of `op`.
    kernel: str = ""

    @property
    def is_mask(self) -> bool:
        """Whether it is an inf that was written on purpose and did no harm."""
        return self.harmless and self.origin.benign == "mask"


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
