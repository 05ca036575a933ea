"""All that the display of a comparison of two runs needs: plain, bounded and frozen."""

from __future__ import annotations

from dataclasses import dataclass

from ...comparison.snapshot import TensorComparison
from ...comparison.verdict import ItemVerdict, Verdict
from ...document.line import Line
from ..events import CallSite
from ..layers.places import Culprit
from .annotated_program import AnnotatedProgram
from .ranking import ModuleError


@dataclass(frozen=True)
class SourceLine:
    #: "actual", "expected" or "both".
    side: str
    op: str
    site: CallSite


@dataclass(frozen=True)
class RunComparisonSnapshot:
    verdict: Verdict
    mismatched: int
    #: Of the output that differs most.
    output_error: float | None
    culprit: Culprit | None
    headline: Line
    #: The sentences under the headline, and the short facts under those.
    explanations: tuple[str, ...]
    facts: tuple[str, ...]
    sources: tuple[SourceLine, ...]
    #: The first few results that differ or were not compared, and how many there are.
    results: tuple[ItemVerdict, ...]
    failed: int
    #: The worst few modules, and how many add an error.
    ranking: tuple[ModuleError, ...]
    ranked: int
    #: The two values that the headline speaks of, and the key of each.
    values: TensorComparison | None
    value_keys: tuple[str, str]
    #: None if the actual run has no ops.
    program: AnnotatedProgram | None
