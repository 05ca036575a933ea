"""All that the display of a comparison needs: plain, bounded and frozen."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..tensors.metadata import Metadata
from ..tensors.overview import Overview
from ..tensors.scale import Scale
from ..tensors.scan.statistics import Occurrences
from ..tensors.source import Index
from .norms import Norms
from .renames import Pairing
from .tolerance import GivenTolerance, Tolerance
from .verdict import ItemVerdict, Verdict, overall

_FIRST_FEW = 12
_Each = TypeVar("_Each")


@dataclass(frozen=True)
class ValuePair:
    """One position, and what each side holds there."""

    index: Index
    #: As text, with every digit that the dtype has.
    actual: str
    expected: str
    #: Exact between integers. ``None`` where the two are not both finite numbers.
    absolute: float | None = None
    #: ``None`` too where the expected value is 0.
    relative: float | None = None


@dataclass(frozen=True)
class Difference:
    """The measured difference between two tensors of one shape."""

    tolerance: Tolerance
    size: int
    mismatched: int
    #: The first few mismatches, row-major.
    first: tuple[ValuePair, ...]
    #: Among the positions where both sides are finite numbers, if there is one.
    worst_absolute: ValuePair | None
    worst_relative: ValuePair | None
    norms: Norms
    #: Those that occur, of: nan_in_actual, nan_in_expected, nan_in_both, inf (an infinity
    #: against anything but itself or NaN) and mask (masked on one side only).
    specials: tuple[tuple[str, Occurrences], ...] = ()
    #: Whether it is a mismatch only because the default atol was lowered for small values.
    passes_usual_atol: bool = False

    @property
    def disagreements(self) -> dict[str, Occurrences]:
        """The special values that are mismatches, whatever the tolerance."""
        return {name: found for name, found in self.specials if name != "nan_in_both"}

    @property
    def largest_error(self) -> tuple[float, Index] | None:
        """The largest absolute error and its index. An inf against a number is an infinite one."""
        infinite = dict(self.specials).get("inf")
        if infinite:
            return float("inf"), infinite.first[0]
        worst = self.worst_absolute
        return None if worst is None or worst.absolute is None else (worst.absolute, worst.index)


@dataclass(frozen=True)
class ComparisonPictures:
    """Three overviews with one tiling."""

    actual: Overview
    expected: Overview
    #: The largest absolute error in each cell. NaN and inf mark disagreements about them.
    error: Overview
    #: The colour scale that both tensors share.
    scale: Scale | None
    error_scale: Scale | None
    #: Whether `actual` and `expected` are drawn from a sample. The error never is.
    sampled: bool = False


@dataclass(frozen=True)
class TensorComparison:
    """The comparison of two tensors, or of the entries at one path of two collections."""

    #: A tensor's metadata, or the text of anything else.
    actual: Metadata | str
    expected: Metadata | str
    #: Values that have no counterpart, or that could not be read, count too.
    mismatched: int
    difference: Difference | None = None
    #: Why `difference` is missing, as a phrase for the user.
    why_not_compared: str | None = None
    pictures: ComparisonPictures | None = None
    #: A simple relation between the two sides, as a phrase for the user.
    relation: str | None = None
    #: The judge's verdict on the two, and then what their files say. Empty if it was not asked.
    judged: tuple[ItemVerdict, ...] = ()

    @property
    def verdict(self) -> Verdict:
        return overall(each.verdict for each in self.judged or [self.as_rule("")])

    def as_rule(self, path: str, *tensors: object) -> ItemVerdict:
        """Answers the judge about the two tensors that were measured."""
        verdict = Verdict.MISMATCH if self.mismatched or not self.difference else Verdict.MATCH
        return ItemVerdict(path, verdict, count=self.mismatched)

    @property
    def largest_error(self) -> tuple[float, Index] | None:
        return self.difference.largest_error if self.difference else None

    @property
    def marks(self) -> tuple[Index, ...]:
        """Every position that a display may name."""
        found = self.difference
        if found is None:
            return ()
        pairs = filter(None, (found.worst_absolute, found.worst_relative, *found.first))
        specials = (index for _, places in found.specials for index in places.first)
        return (*(pair.index for pair in pairs), *specials)


@dataclass(frozen=True, eq=False)
class ComparedEntry:
    """Two entries of two collections, and how they compare."""

    pairing: Pairing
    pair: TensorComparison
    judged: ItemVerdict

    @property
    def path(self) -> str:
        return self.pairing.path

    @property
    def has_changed(self) -> bool:
        """Whether any value is another, within tolerance or not."""
        return bool(self.pair.difference and self.pair.difference.norms.error)


@dataclass(frozen=True)
class FirstFew(Generic[_Each]):
    """The first of any number of things, and their count."""

    count: int
    first: tuple[_Each, ...]


def first_few(things: Sequence[_Each]) -> FirstFew[_Each]:
    return FirstFew(len(things), tuple(things[:_FIRST_FEW]))


@dataclass(frozen=True)
class CollectionComparison:
    """The comparison of two collections, entry by entry."""

    #: The type of each side, or the name of its file.
    actual_name: str
    expected_name: str
    given: GivenTolerance
    verdict: Verdict
    mismatched: int
    #: How many entries paired up, and how many of those are each of the next four.
    common: int
    differing: int
    #: Those that match, but only by tolerance.
    changed: int
    #: Those that differ only because the default atol was lowered for their small values.
    failed_by_scaled_atol: int
    uncompared: FirstFew[ItemVerdict]
    #: About what is not an entry: a setting, or a file's metadata, graph or other parts.
    other_differences: FirstFew[ItemVerdict]
    other_uncompared: FirstFew[ItemVerdict]
    notes: FirstFew[ItemVerdict]
    renamed: int
    #: The rules by which those were paired, as text.
    renames: FirstFew[str]
    #: The pairs in which a tensor that one side stores once stands for another name.
    repeats: FirstFew[str]
    transposed: int
    #: All entries, or else the first that differs and those that differ most.
    listed: tuple[ComparedEntry, ...]
    #: The next few thousand, for a front end to sort and filter.
    unlisted: tuple[ComparedEntry, ...]
    #: Whether they are in order of relative change, and not in that of `actual`.
    ranked: bool
    only_actual: FirstFew[str]
    only_expected: FirstFew[str]
    #: Unpaired tensors that are not weights, and so do not count.
    left_out: FirstFew[str]
    #: A likely reason why paths did not pair up.
    hint: str | None
    #: Of all paired values together, as in `Difference`.
    norms: Norms
    disagreements: frozenset[str]
    #: The first entry that differs, and the one with the largest absolute error.
    first: ComparedEntry | None
    worst: ComparedEntry | None
    #: The entry that differs most, with its pictures.
    pictured: ComparedEntry | None


ComparisonSnapshot = TensorComparison | CollectionComparison


def relative_error(norms: Norms, disagreements: Collection[str]) -> float:
    """As the formula gives it: NaN if one side alone has a NaN, and inf if an infinity differs."""
    if {"nan_in_actual", "nan_in_expected"} & {*disagreements}:
        return math.nan
    return math.inf if "inf" in disagreements else norms.relative_error
