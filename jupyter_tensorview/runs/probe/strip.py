"""The magnitude of values along a run of any length, in a fixed number of bars."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from ...tensors.dtypes import LARGEST
from ..events import NON_FINITE, EventConsumer, OpEvent, ValueState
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

    def absorb(self, later: _Bucket) -> _Bucket:
        if later.peak is not None and (self.peak is None or later.peak > self.peak):
            self.peak, self.op_index = later.peak, later.op_index
        for place, (first, last) in later.non_finite.items():
            self.non_finite[place] = self.non_finite.get(place, (first, last))[0], last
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
        self._width = self._room = 1
        self._dtypes: set[str] = set()

    def on_op(self, event: OpEvent) -> None:
        call = event.call
        outputs = [each.state for each in event.outputs[: 1 if call.has_scratch else None]]
        floats = [state for state in outputs if state.dtype in LARGEST and not state.external]
        if call.kind != "compute" or not floats:
            return
        self._dtypes.update(state.dtype for state in floats)
        peak = max((p for p in map(_peak, floats) if p is not None), default=None)
        bad = (state for state in floats if not state.is_finite)
        origins = (self._tracker.origin_of(state, kind) for state in bad for kind in NON_FINITE)
        index = event.index
        places = {origin.place: (index, index) for origin in origins if origin}
        self._append(_Bucket(index, index + 1, bool(call.site.forward), index, peak, places))

    def _append(self, bucket: _Bucket) -> None:
        buckets = self._buckets
        if buckets and self._room:
            buckets[-1].absorb(bucket)
        else:
            if len(buckets) == MOST_BARS:
                buckets[:] = map(_Bucket.absorb, buckets[::2], buckets[1::2])
                self._width *= 2
            buckets.append(bucket)
            self._room = self._width
        self._room -= 1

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


def _peak(state: ValueState) -> float | None:
    low, high = state.statistics.min, state.statistics.max
    if low is None or high is None:
        return None
    if not holds_lowest_value(state.statistics, state.dtype):
        return max(abs(low), abs(high))
    return None if high == low else abs(high)
