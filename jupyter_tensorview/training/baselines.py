"""What is usual for one series, and when a value departs from it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

#: It takes this many values to know a series' noise.
ENOUGH = 10
#: Until then, only this many times the greatest value is a jump: after one value, two, and more.
#: The loss of a single example may be close to 0 by chance.
_EARLY_JUMPS = (1e6, 1e3, 100)
#: How many of the latest values give the first level, the level, the slow level and the noise.
_START, _LEVEL, _SLOW_LEVEL, _NOISE = 3, 9, 21, 100
#: A jump is this many standard deviations out. Normal noise never gets there.
_DEVIATIONS = 5
#: Noise with a heavy tail does, so a jump is also this much farther out, and this much higher,
#: than the third of the latest outliers. Two earlier jumps thus hide nothing.
_BEYOND_TAIL, _TAIL_RANK = 1.5, 3
#: The upper decile of normal noise is this many standard deviations above its median.
_DECILE = 1.28
#: A median of many values hardly varies, so this many deviations of one value are a drift.
_DRIFT_DEVIATIONS = 2
#: Less than this factor is no change, however smooth the series. Within the second, it is level.
_LEAST_CHANGE, _LEVEL_WITH = 1.5, 1.05
#: The least jump of a tensor's size, which varies more than a loss does, and of what is noted.
GREAT_CHANGE = 4
#: A collapse is this far under the least of the latest values, for at least this many steps.
COLLAPSE, _LASTING = 100, 10
#: What has paused before, and then gone on, must pause this many times as long to have stopped.
LONGER_THAN_PAUSES = 5
#: A series that has slowly come this far under its peak has converged, and may reach zero.
_CONVERGED = 1000
#: Units have died when this share is dead, which is this much more than it once was.
DEAD, _MORE_DEAD = 0.9, 0.4


@dataclass(frozen=True)
class Deviation:
    """A "drop" is the first step of what becomes a "collapse" if it lasts."""

    kind: Literal["nan", "inf", "jump", "drift", "drop", "collapse"]
    value: float
    usual: float = 0.0
    #: The level of the series' first steps, and its greatest size before this value.
    start: float = 0.0
    peak: float = 0.0
    #: For a jump, how many standard deviations of the series' noise it is.
    deviations: float = 0.0
    #: For a drift or a collapse, the step at which it began.
    since: int | None = None

    @property
    def is_great(self) -> bool:
        return self.value - self.usual > (GREAT_CHANGE - 1) * abs(self.usual)


class Baseline:
    """Judges each value against the level, the trend and the noise of those before it.

    Distances are between logarithms, and zeros are left out: an unused layer says nothing of its
    scale. Once a series has been negative, they are shares of its greatest size.
    """

    def __init__(self, least_jump: float) -> None:
        self.level = self.start = self.peak = 0.0
        self.count = 0
        self.is_signed = False
        self._least_jump = math.log(least_jump)
        self._latest: deque[float] = deque(maxlen=_LEVEL)
        self._residuals: deque[float] = deque(maxlen=_NOISE)
        #: The values that stood out, each with the count at the time.
        self._outliers: deque[tuple[float, int]] = deque(maxlen=_NOISE)

    def observe(self, step: int, value: float) -> Deviation | None:
        if value < 0 and not self.is_signed:
            self.is_signed = True
            self._residuals.clear()
        if not (value or self.is_signed):
            return None
        deviation = None
        if self.count:
            residual = self._distance(self.level, value)
            if residual > self._least_jump:
                if size := self._size_of_jump(value, residual):
                    deviation = Deviation("jump", value, self.level, self.start, self.peak, size)
                self._outliers.append((value, self.count))
            self._residuals.append(residual)
        self._latest.append(value)
        self.level, self.count = _median(self._latest), self.count + 1
        self.peak = max(self.peak, abs(value))
        if self.count <= _START:
            self.start = self.level
        return deviation

    def _distance(self, low: float, high: float) -> float:
        return (high - low) / self.peak if self.is_signed else math.log(high) - math.log(low)

    def _size_of_jump(self, value: float, residual: float) -> float | None:
        """In standard deviations. None for a value that is no jump."""
        if len(self._residuals) < ENOUGH - 1:
            factor = _EARLY_JUMPS[min(self.count, len(_EARLY_JUMPS)) - 1]
            return math.inf if value > factor * self.peak else None
        earlier = sorted(each for each, count in self._outliers if self.count - count <= _NOISE)
        if len(earlier) >= _TAIL_RANK and value < _BEYOND_TAIL * earlier[-_TAIL_RANK]:
            return None
        trend, noise, tail = self._noise()
        if residual - trend <= max(self._least_jump, _DEVIATIONS * noise, _BEYOND_TAIL * tail):
            return None
        return (residual - trend) / noise if noise else math.inf

    def _noise(self) -> tuple[float, float, float]:
        """How far values usually are above the level, and from there their deviation and tail."""
        ordered = sorted(self._residuals)
        count = len(ordered)
        middle, decile = ordered[count // 2], ordered[min(count * 9 // 10, count - _TAIL_RANK)]
        # The upper side alone may be narrow by chance, and few values understate the noise.
        spread = max(decile - middle, (decile - ordered[count // 10]) / 2)
        noise = spread / _DECILE * (1 + ENOUGH / 2 / count)
        return max(middle, 0.0), noise, ordered[-_TAIL_RANK] - middle


class DriftBaseline(Baseline):
    """Also finds a slow rise from the best level that the series has reached."""

    def __init__(self) -> None:
        super().__init__(_LEAST_CHANGE)
        self._slow: deque[float] = deque(maxlen=_SLOW_LEVEL)
        self._best = 0.0
        self._rising_since: int | None = None
        self._is_ramp = False
        self._first = self.last = 0.0

    @property
    def has_vanished(self) -> bool:
        return abs(self.last) * _CONVERGED < self.start

    def observe(self, step: int, value: float) -> Deviation | None:
        jump, self.last = super().observe(step, value), value
        jump = None if self._is_ramp and self.count <= ENOUGH else jump
        if not (value or self.is_signed):
            self._is_ramp |= not self.count  # What starts at zero is meant to grow.
            return None
        self._slow.append(value)
        self._first = self._first or value
        slow = _median(self._slow)
        self._best = slow if self.count <= ENOUGH else min(self._best, slow)
        if self._distance(self._best, value) <= math.log(_LEVEL_WITH):
            self._rising_since = None
        elif self._rising_since is None:
            self._rising_since = step
        if self.count == _SLOW_LEVEL and not (jump or self._is_ramp) and self._leapt_at_once():
            return Deviation("drift", slow, self._first, self._first, self.peak, since=0)
        if jump or self._is_ramp or self._rising_since is None or len(self._residuals) < ENOUGH:
            return jump
        level = min(slow, self.level)
        rise = self._distance(self._best, level)
        if rise > self._least_jump and rise > _DRIFT_DEVIATIONS * self._noise()[1]:
            since = self._rising_since
            usual = min(self._best, self.start) if since < ENOUGH else self._best
            return Deviation("drift", level, usual, self.start, self.peak, since=since)
        return None

    def _leapt_at_once(self) -> bool:
        """Whether it left its first value before its noise was known, and has stayed far above.

        The gap must be twice the spread of the later values, or the first was low by chance.
        """
        later = [*self._slow][_START:]
        spread = self._distance(min(later), _median(later))
        return self._distance(self._first, min(later)) > max(math.log(GREAT_CHANGE), 2 * spread)


class CollapseBaseline(Baseline):
    """Also finds a size that falls all at once, and stays down."""

    def __init__(self, least_jump: float) -> None:
        super().__init__(least_jump)
        self._streak = _Streak()

    def observe(self, step: int, value: float) -> Deviation | None:
        if value * COLLAPSE < self.level and self.count >= ENOUGH:
            least = min(self._latest)
            if value * COLLAPSE < least and least * _CONVERGED > self.peak:
                return self._streak.extend(step, value, self.level)
        self._streak.end()
        return super().observe(step, value)


class DeadUnitsBaseline:
    def __init__(self) -> None:
        self.level = 0.0
        self._least = math.inf
        self._streak = _Streak()

    def observe(self, step: int, share: float) -> Deviation | None:
        self.level, self._least = share, min(self._least, share)
        if share >= max(DEAD, self._least + _MORE_DEAD):
            return self._streak.extend(step, share, self._least)
        self._streak.end()
        return None


class _Streak:
    """Consecutive low steps."""

    def __init__(self) -> None:
        self._length, self._needed, self._since = 0, _LASTING, 0

    def extend(self, step: int, value: float, usual: float) -> Deviation | None:
        self._length += 1
        if self._length == 1:
            self._since = step
            return Deviation("drop", value, usual)
        is_lasting = self._length == self._needed
        return Deviation("collapse", value, usual, since=self._since) if is_lasting else None

    def end(self) -> None:
        if self._length:
            self._length, self._needed = 0, max(self._needed, LONGER_THAN_PAUSES * self._length)


def _median(values: Collection[float]) -> float:
    return sorted(values)[len(values) // 2]
