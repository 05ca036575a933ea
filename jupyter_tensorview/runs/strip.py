"""The magnitude of values along a run of any length, in a fixed number of bars."""

from __future__ import annotations

from dataclasses import dataclass

from .events import EventConsumer, NonFinite, OpEvent, ValueState
from .measure import LARGEST, holds_lowest_value
from .nonfinite import NonFiniteTracker
from .snapshot import Bar

MOST_BARS = 128


@dataclass(slots=True)
class _Bucket:
    start: int
    stop: int
    backward: bool
    #: The op that a click on the bar leads to.
    op_index: int
    peak: float | None = None
    nan: bool = False
    inf: bool = False

    def absorb(self, later: _Bucket) -> _Bucket:
        if later.priority > self.priority:
            self.op_index = later.op_index
        if later.peak is not None:
            self.peak = max(self.peak or 0.0, later.peak)
        self.stop, self.nan, self.inf = later.stop, self.nan or later.nan, self.inf or later.inf
        return self

    @property
    def priority(self) -> tuple[bool, bool, float]:
        return self.nan, self.inf, 0.0 if self.nan or self.inf else self.peak or 0.0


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
        nan, inf = self._is_alarming(floats, "nan"), self._is_alarming(floats, "inf")
        index = event.index
        self._append(_Bucket(index, index + 1, bool(call.site.forward), index, peak, nan, inf))

    def _is_alarming(self, states: list[ValueState], kind: NonFinite) -> bool:
        origins = (self._tracker.origin_of(state, kind) for state in states)
        return any(origin and not origin.benign for origin in origins)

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

    def bars(self) -> list[Bar]:
        """Each bar's `statement` is still the index of an op."""
        return [
            Bar(b.start, b.stop, b.peak, b.nan, b.inf, b.backward, b.op_index)
            for b in self._buckets
        ]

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
