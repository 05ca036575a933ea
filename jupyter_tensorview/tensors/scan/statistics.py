"""The statistics of a tensor or of a part of one. Those of parts add up, in any order."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..source import Index
from .moments import Moments

#: How many indices of each kind are kept.
FIRST_FEW = 5


@dataclass(frozen=True)
class Occurrences:
    """How many values are of some kind, such as NaN, and where the first few are."""

    count: int = 0
    #: The indices of the first few, in row-major order.
    first: tuple[Index, ...] = ()

    def __add__(self, other: Occurrences) -> Occurrences:
        if not (self.count and other.count):
            return self if self.count else other
        return Occurrences(self.count + other.count, first_few(self.first + other.first))

    def may_hold_earlier(self, origin: Index) -> bool:
        """Whether a block that starts at `origin` could change `first`."""
        return len(self.first) < FIRST_FEW or origin < self.first[-1]


NOWHERE = Occurrences()


@dataclass(frozen=True)
class Statistics:
    """Counts, range, mean and std. The public `Summary` is a projection of this."""

    #: How many values were read, of every kind.
    size: int = 0
    #: Of the finite, unmasked values, if there is one. Complex values count by their magnitude.
    moments: Moments | None = None
    zeros: int = 0
    masked: int = 0
    nan: Occurrences = NOWHERE
    positive_inf: Occurrences = NOWHERE
    negative_inf: Occurrences = NOWHERE
    #: Values below zero, -inf among them. Counted on request only.
    negative: Occurrences = NOWHERE
    #: One place where each extreme stands. Found on request only.
    low_at: Index | None = None
    high_at: Index | None = None
    #: Whether every value was read. If not, all other fields describe a sample.
    exact: bool = True

    @property
    def count(self) -> int:
        """How many values are finite and unmasked. `min`, `max`, `mean` and `std` are of those."""
        return self.moments.count if self.moments else 0

    @property
    def min(self) -> float | None:
        return self.moments.low if self.moments else None

    @property
    def max(self) -> float | None:
        return self.moments.high if self.moments else None

    @property
    def mean(self) -> float | None:
        return self.moments.mean if self.moments else None

    @property
    def std(self) -> float | None:
        return self.moments.std if self.moments else None

    @property
    def nan_count(self) -> int:
        return self.nan.count

    @property
    def inf_count(self) -> int:
        return self.positive_inf.count + self.negative_inf.count

    @property
    def has_nonfinite(self) -> bool:
        """Whether a NaN or inf was found. Unless `exact`, False says nothing of the rest."""
        return bool(self.nan.count or self.positive_inf.count or self.negative_inf.count)

    @property
    def inf(self) -> Occurrences:
        return self.positive_inf + self.negative_inf

    def __add__(self, other: Statistics) -> Statistics:
        exact = self.exact and other.exact
        if not (self.size and other.size):
            kept = self if self.size else other
            return kept if kept.exact == exact else replace(kept, exact=exact)
        ours, theirs = self.moments, other.moments
        if ours and theirs:
            moments: Moments | None = ours.merged(theirs)
            lower, higher = theirs.low < ours.low, theirs.high > ours.high
        else:
            moments, lower, higher = ours or theirs, not ours, not ours
        return Statistics(
            self.size + other.size,
            moments,
            self.zeros + other.zeros,
            self.masked + other.masked,
            self.nan + other.nan,
            self.positive_inf + other.positive_inf,
            self.negative_inf + other.negative_inf,
            self.negative + other.negative,
            other.low_at if lower else self.low_at,
            other.high_at if higher else self.high_at,
            exact,
        )

    def mapped(self, places: Callable[[Index], Iterable[Index]], copies: int = 1) -> Statistics:
        """The statistics of a tensor that holds each of these values `copies` times.

        `places` maps an index here to the first few indices of its copies there.
        """

        def moved(found: Occurrences) -> Occurrences:
            first = first_few(place for index in found.first for place in places(index))
            return Occurrences(found.count * copies, first)

        low_at, high_at = (
            None if index is None else min(places(index)) for index in (self.low_at, self.high_at)
        )
        return Statistics(
            self.size * copies,
            self.moments and replace(self.moments, count=self.moments.count * copies),
            self.zeros * copies,
            self.masked * copies,
            moved(self.nan),
            moved(self.positive_inf),
            moved(self.negative_inf),
            moved(self.negative),
            low_at,
            high_at,
            self.exact,
        )


def first_few(indices: Iterable[Index]) -> tuple[Index, ...]:
    return tuple(sorted(indices)[:FIRST_FEW])


def unravelled(position: int, shape: Index, origin: Index) -> Index:
    """The index, in the whole tensor, of a row-major position in the block at `origin`."""
    index = []
    for length, start in zip(reversed(shape), reversed(origin), strict=True):
        position, offset = divmod(position, length)
        index.append(start + offset)
    return tuple(reversed(index))
