"""All that the display of a comparison needs: plain, bounded and frozen."""

from __future__ import annotations

from dataclasses import dataclass

from ..tensors.metadata import Metadata
from ..tensors.overview import Overview
from ..tensors.scale import Scale
from ..tensors.scan.statistics import Occurrences
from ..tensors.source import Index
from .tolerance import Tolerance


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
    mean_absolute: float | None
    #: Those that occur, of: nan_in_actual, nan_in_expected, nan_in_both, inf (an infinity
    #: against anything but itself or NaN) and mask (masked on one side only).
    specials: tuple[tuple[str, Occurrences], ...] = ()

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
    #: Of the absolute error. NaN and inf mark disagreements about them.
    error: Overview
    #: The colour scale that both tensors share.
    scale: Scale | None
    error_scale: Scale | None


@dataclass(frozen=True)
class TensorComparison:
    """The comparison of two tensors, or of the entries at one path of two collections."""

    path: str
    #: A tensor's metadata, the text of anything else, or ``None`` on the side that lacks the path.
    actual: Metadata | str | None
    expected: Metadata | str | None
    #: Values that have no counterpart, or that could not be read, count too.
    mismatched: int
    difference: Difference | None = None
    #: Why `difference` is missing, as a phrase for the user.
    why_not_compared: str | None = None
    pictures: ComparisonPictures | None = None

    @property
    def largest_error(self) -> tuple[float, Index] | None:
        return self.difference.largest_error if self.difference else None


@dataclass(frozen=True)
class CollectionComparison:
    """The comparison of two collections, entry by entry."""

    actual_type: str
    expected_type: str
    mismatched: int
    #: How many paths both sides have, and how many of those differ or could not be compared.
    common: int
    differing: int
    uncompared: int
    #: Of the common paths, in order: all, or those that differ most.
    pairs: tuple[TensorComparison, ...]
    #: How many paths one side alone has, and the first of them.
    only_actual: tuple[int, tuple[str, ...]]
    only_expected: tuple[int, tuple[str, ...]]
    #: A likely reason why those paths did not pair up.
    hint: str | None
    #: The pair with the largest absolute error.
    worst: TensorComparison | None
    #: The pair that differs most, with its pictures.
    pictured: TensorComparison | None


ComparisonSnapshot = TensorComparison | CollectionComparison
