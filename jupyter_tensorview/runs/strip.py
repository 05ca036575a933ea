"""The magnitude of values along a run of any length, in a fixed number of bars."""

from __future__ import annotations

from dataclasses import dataclass

from .reading import LARGEST
from .records import Flaw, RecordedOp, ValueState
from .snapshot import Bar

MOST_BARS = 128


@dataclass(slots=True)
class _Bucket:
    start: int
    stop: int
    backward: bool
    #: The step that the bar leads to.
    step: int
    peak: float | None = None
    nan: bool = False
    inf: bool = False

    def absorb(self, later: _Bucket) -> _Bucket:
        if later.urgency > self.urgency:
            self.step = later.step
        if later.peak is not None:
            self.peak = max(self.peak or 0.0, later.peak)
        self.stop, self.nan, self.inf = later.stop, self.nan or later.nan, self.inf or later.inf
        return self

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        return self.nan, self.inf, 0.0 if self.nan or self.inf else self.peak or 0.0


class Strip:
    def __init__(self) -> None:
        self._buckets: list[_Bucket] = []
        self._width = self._room = 1
        self._dtypes: set[str] = set()

    def add(self, step: RecordedOp) -> None:
        call = step.call
        outputs = step.outputs[:1] if call.has_scratch else step.outputs
        floats = [datum for datum in outputs if datum.dtype in LARGEST and not datum.home]
        if call.is_view or not floats:
            return
        self._dtypes.update(datum.dtype for datum in floats)
        peak = max((p for p in map(_peak, floats) if p is not None), default=None)
        nan, inf = (any(_is_flawed(datum, flaw) for datum in floats) for flaw in ("nan", "inf"))
        index = step.index
        self._append(_Bucket(index, index + 1, bool(call.site.forward), index, peak, nan, inf))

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
        """Each bar's `statement` is still the index of a step."""
        return [
            Bar(b.start, b.stop, b.peak, b.nan, b.inf, b.backward, b.step) for b in self._buckets
        ]

    def ceiling(self) -> tuple[str, float] | None:
        narrowest = min(self._dtypes, key=LARGEST.__getitem__, default=None)
        return None if narrowest is None else (narrowest, LARGEST[narrowest])


def _peak(datum: ValueState) -> float | None:
    reading = datum.reading
    if reading.low is None or reading.high is None:
        return None
    if not reading.is_floored(datum.dtype):
        return max(abs(reading.low), abs(reading.high))
    return None if reading.high == reading.low else abs(reading.high)


def _is_flawed(datum: ValueState, flaw: Flaw) -> bool:
    fault = datum.origins.get(flaw)
    return fault is not None and not fault.excuse
