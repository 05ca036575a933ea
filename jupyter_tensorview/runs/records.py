"""What a recorder tells the journal, and what the journal notes in return.

Only an `Operand` and a `ExternalTensor` refer to a tensor, and neither outlives the probe.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..graphs.model import Expr, Location, Scope, Value
from .reading import Reading
from .snapshot import OperandSnapshot

Flaw = Literal["nan", "inf"]
#: An inf comes first, since a NaN may be made from it.
FLAWS: tuple[Flaw, ...] = ("inf", "nan")
BenignReason = Literal["", "mask", "scratch"]

BACKWARD = Scope("backward")


@dataclass(frozen=True, slots=True)
class CallSite:
    """Where an op ran. In the backward pass, this is where its `forward` op did."""

    scope: tuple[Scope, ...] = ()
    location: Location | None = None
    forward: str = ""

    @property
    def module(self) -> str:
        return self.scope[-1].path if self.scope else ""

    @property
    def folds(self) -> tuple[Scope, ...]:
        return (BACKWARD, *self.scope) if self.forward else self.scope


@dataclass(slots=True, eq=False)
class Fault:
    """The start of a NaN or an inf, or of an exception."""

    order: int
    op: str
    module: str
    location: Location | None
    #: The index of the op that made it, or that first read it.
    step: int
    how: Literal["computed", "written", "brought"] = "computed"
    backward: bool = False
    #: A mask, or memory that nobody should read. It counts only once it does harm.
    excuse: BenignReason = ""
    #: The formula that it has not left yet. Many gradients divide by zero and then mask that out.
    within: Hashable = None
    #: Whether it is a literal that has gone into no result yet, as in `where(bad, nan, x)`.
    dormant: bool = False
    #: The inf from which a NaN was made.
    cause: Fault | None = None
    inputs: Sequence[tuple[Value, OperandSnapshot]] = ()
    outputs: Sequence[tuple[Value, OperandSnapshot]] = ()
    reaches: str = ""


def foremost(faults: Iterable[Fault | None]) -> Fault | None:
    """The one to blame, where several meet."""
    return min(filter(None, faults), key=lambda f: (bool(f.excuse), f.order), default=None)


@dataclass(slots=True, eq=False)
class ExternalTensor:
    """Where values come from that no op of the run computed."""

    role: Literal["argument", "weight", "buffer", "constant", "uninitialised", "result"]
    name: str = ""
    #: The module that owns a weight or a buffer.
    module: str = ""
    #: The tensor under that name, or None once it is gone. An op may read only a view of it.
    tensor: Callable[[], object] = lambda: None
    #: For uninitialised memory, where it was allocated.
    site: CallSite | None = None
    #: Set by the journal when the run first meets it.
    value: Value | None = None
    faults: dict[Flaw, Fault] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class ValueState:
    """A value at one moment. A write through an alias gives the same `value` a new datum."""

    value: Value
    reading: Reading
    #: Set for a tensor from outside and for its views.
    home: ExternalTensor | None = None
    origins: dict[Flaw, Fault] = field(default_factory=dict)

    def has(self, flaw: Flaw) -> bool:
        return bool(self.reading.nan if flaw == "nan" else self.reading.inf)

    @property
    def dtype(self) -> str:
        return self.value.type.name if self.value.type else ""

    @property
    def is_outside(self) -> bool:
        return self.home is not None and self.home.value is self.value

    @property
    def may_hide_flaws(self) -> bool:
        inexact = "float" in self.dtype or "complex" in self.dtype
        return bool(self.reading.unread) and inexact and not self.is_garbage

    @property
    def is_garbage(self) -> bool:
        """Whether some of it may never have been written."""
        return self.home is not None and self.home.role == "uninitialised"


def outside(value: Value, reading: Reading, home: ExternalTensor) -> ValueState:
    home.value = value
    return ValueState(value, reading, home)


@dataclass(slots=True)
class Operand:
    datum: ValueState
    #: For an input that the op overwrites, a copy from before, or None if there is none.
    tensor: object
    position: int = -1
    #: An op may compute with a tensor's values, pass them along untouched, or ignore them.
    use: Literal["read", "carried", "ignored"] = "read"


@dataclass(slots=True)
class OpCall:
    op: str
    site: CallSite
    #: Called only if the op is shown. It must not keep a tensor alive.
    spell: Callable[[], Expr]
    #: The flaws among its arguments that are plain numbers.
    literals: frozenset[Flaw] = frozenset()
    #: Whether its outputs are just windows on memory that was there before.
    is_view: bool = False
    #: Whether outputs after the first are only notes for the backward pass.
    has_scratch: bool = False
    #: What the ops of one gradient formula share.
    formula: Hashable = None


@dataclass(slots=True, eq=False)
class RecordedOp:
    index: int
    call: OpCall
    inputs: Sequence[ValueState]
    outputs: Sequence[ValueState]


def flaws_among(numbers: Iterable[object]) -> frozenset[Flaw]:
    """
    >>> flaws_among([1, "inf", -1e999])
    frozenset({'inf'})
    """
    odd = [n for n in numbers if isinstance(n, float | complex) and n - n != 0]
    return frozenset("nan" if number != number else "inf" for number in odd)
