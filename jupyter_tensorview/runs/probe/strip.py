"""The magnitude of values along a run of any length, in a fixed number of bars."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from ...tensors.dtypes import LARGEST
from ...tensors.scan.statistics import Statistics
from ..events import EventConsumer, OpEvent
from ..measure import holds_lowest_value
from .nonfinite import NonFiniteTracker
from .origins import ProblemOrigin
from .snapshot import Bar

MOST_BARS = 128


@dataclass(slots=True)
class _Bucket:
    start: int
    stop: int
    backward: bool
    #: The op with the greatest magnitude, to which a click on the bar leads.
    op_index: int
    peak: float | None = None
    #: For each `place` that the NaN and inf in these ops came from, the first and last such op.
    #: Whether they did harm is known only at the end of the run.
    non_finite: dict[Hashable, tuple[int, int]] = field(default_factory=dict)

    def note_peak(self, peak: float | None, op_index: int) -> None:
        if peak is not None and (self.peak is None or peak > self.peak):
            self.peak, self.op_index = peak, op_index

    def note_non_finite(self, place: Hashable, first: int, last: int) -> None:
        self.non_finite[place] = self.non_finite.get(place, (first, last))[0], last

    def absorb(self, later: _Bucket) -> _Bucket:
        self.note_peak(later.peak, later.op_index)
        for place, span in later.non_finite.items():
            self.note_non_finite(place, *span)
        self.stop = later.stop
        return self

    def first_op_with(self, origins: Collection[ProblemOrigin]) -> int | None:
        spans = ((origin.op_index, self.non_finite.get(origin.place)) for origin in origins)
        found = (max(made, span[0]) for made, span in spans if span and span[1] >= made)
        return min(found, default=None)


class MagnitudeStrip(EventConsumer):
    def __init__(self, tracker: NonFiniteTracker) -> None:
        self._tracker = tracker
        self._buckets: list[_Bucket] = []
        self._width, self._room = 1, 0
        self._dtypes: set[str] = set()

    def on_op(self, event: OpEvent) -> None:
        call, index, bucket = event.call, event.index, None
        if call.kind != "compute":
            return
        for output in event.outputs[:1] if call.has_scratch else event.outputs:
            state, dtype = output.state, output.state.dtype
            if dtype not in LARGEST or state.external:
                continue
            self._dtypes.add(dtype)
            bucket = bucket or self._bucket_for(index, bool(call.site.forward))
            bucket.stop = index + 1
            bucket.note_peak(_peak(state.statistics, dtype), index)
            for kind in state.non_finite:
                if origin := self._tracker.origin_of(state, kind):
                    bucket.note_non_finite(origin.place, index, index)

    def _bucket_for(self, index: int, backward: bool) -> _Bucket:
        buckets = self._buckets
        if not self._room:
            if len(buckets) == MOST_BARS:
                buckets[:] = map(_Bucket.absorb, buckets[::2], buckets[1::2])
                self._width *= 2
            buckets.append(_Bucket(index, index, backward, index))
            self._room = self._width
        self._room -= 1
        return buckets[-1]

    def bars(self, alarming: Collection[ProblemOrigin]) -> list[Bar]:
        """Marks only these origins' values."""
        latest_first = sorted(alarming, key=lambda origin: -origin.order)
        by_place = {origin.place: origin for origin in latest_first if not origin.benign}
        nans, infs = ([o for o in by_place.values() if o.kind == kind] for kind in ("nan", "inf"))
        bars = []
        for b in self._buckets:
            nan, inf = b.first_op_with(nans), b.first_op_with(infs)
            op = next(index for index in (nan, inf, b.op_index) if index is not None)
            bars.append(
                Bar(b.start, b.stop, b.peak, nan is not None, inf is not None, b.backward, op)
            )
        return bars

    def ceiling(self) -> tuple[str, float] | None:
        narrowest = min(self._dtypes, key=LARGEST.__getitem__, default=None)
        return None if narrowest is None else (narrowest, LARGEST[narrowest])


def _peak(statistics: Statistics, dtype: str) -> float | None:
    if statistics.moments is None:
        return None
    low, high = statistics.moments.low, statistics.moments.high
    if not holds_lowest_value(statistics, dtype):
        return max(-low, high)
    return None if high == low else abs(high)
