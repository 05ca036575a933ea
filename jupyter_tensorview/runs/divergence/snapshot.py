"""All that the display of a comparison of two runs needs: plain, bounded and frozen."""

from __future__ import annotations

from dataclasses import dataclass

from ...comparison.snapshot import TensorComparison
from ...graphs.model import Location
from .annotated_program import AnnotatedProgram
from .causes.cause import CauseKind
from .ranking import ModuleError
from .verdict import Conclusion


@dataclass(frozen=True)
class OpPlace:
    #: In the backward pass, the op whose gradient this is.
    op: str
    module: str
    location: Location | None
    backward: bool = False


@dataclass(frozen=True)
class OperandFault:
    """An operand of the blamed op that explains the divergence, or an argument that differs."""

    kind: CauseKind
    #: ``weight fc.weight``, ``argument x``, or "" for a computed value.
    actual: str
    expected: str
    #: None if the two have different shapes, which `types` then gives.
    error: float | None
    types: tuple[str, str]
    #: For "swapped", the expected tensor whose values it holds.
    holds: str = ""


@dataclass(frozen=True)
class RunComparisonSnapshot:
    conclusion: Conclusion
    mismatched: int
    titles: tuple[str, str]
    #: The op to blame in the actual run, and its counterpart.
    actual: OpPlace | None
    expected: OpPlace | None
    input_error: float | None
    #: Of the two values in `values`.
    error: float | None
    fault: OperandFault | None
    #: For each run, the last few ops since the last values that agree, after "…" if there are more.
    stretches: tuple[tuple[str, ...], ...]
    #: The values that diverge, or else the outputs that differ most, and the key of each.
    values: TensorComparison | None
    value_keys: tuple[str, str]
    #: The greatest error of an output, and of a gradient.
    output_error: float | None
    gradient_error: float | None
    #: How many computed floating-point values have a counterpart, and how many there are.
    matched: tuple[int, int]
    #: How many values could not be kept, and so were not compared.
    unkept: int
    #: For each run: its first few results with no counterpart, and how many it has.
    unpaired: tuple[tuple[tuple[str, ...], int], ...]
    #: For each run, what it raised, or "".
    raised: tuple[str, str]
    #: Whether the caller gave a tolerance.
    has_tolerance: bool
    #: The worst few modules, and how many add an error.
    ranking: tuple[ModuleError, ...]
    ranked: int
    program: AnnotatedProgram
