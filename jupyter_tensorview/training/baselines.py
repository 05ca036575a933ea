"""What is usual for one series, and when a value departs from it."""

from __future__ import annotations

import math
import sys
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
_START, LEVEL, _SLOW_LEVEL, NOISE = 3, 9, 21, 150
#: The noise is the height of the greatest rises, but for this many: a few faults must hide nothing.
_FAULTS = 3
#: A jump is this many times the noise, which for normal noise is about 6 standard deviations.
JUMP = 3
#: A series that is all but constant is taken to have this much noise.
_LEAST_NOISE = 0.01
#: A loss that is close to 0 varies by great factors, so it is also judged with this share of its
#: first level added. One that has been negative is lifted by this share of its peak above 0.
_FLOOR, _LIFT = 0.1, 0.5
#: A median of many values hardly varies, so this many times the noise is a drift.
_DRIFT = 1.5
#: A drift has lasted for this many values, which the higher of two mixed scales does not.
_LIFTED = 15
#: Less than this factor is no change, however smooth the series. Within the second, it is level.
_LEAST_CHANGE, _LEVEL_WITH = 1.5, 1.05
#: The least jump of a tensor's size, which varies more than a loss does, and of what is noted.
GREAT_CHANGE = 4
#: A collapse is this far under the least of the latest values, for at least this many steps.
COLLAPSE, _LASTING = 100, 10
#: What has paused before, and then gone on, must pause this many times as long to have stopped.
LONGER_THAN_PAUSES = 5
#: A series that has slowly come this far under its peak has converged, and may reach zero.
CONVERGED = 1000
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
    #: For a jump: its factor, and how many times the series' noise it is.
    factor: float = 1.0
    excess: float = 0.0
    #: For a drift or a collapse, the step at which it began.
    since: int | None = None

    @property
    def is_great(self) -> bool:
        return self.value - self.usual > (GREAT_CHANGE - 1) * abs(self.usual)


class Baseline:
    """Judges each value against the level, the trend and the noise of those before it.

    Distances are between logarithms, and zeros are left out: an unused layer says nothing of its
    scale.
    """

    _least_jump = math.log(GREAT_CHANGE)
    _floors: tuple[float, ...] = (0.0,)

    def __init__(self) -> None:
        self.level = self.start = self.peak = self.last = self._least = 0.0
        self.count = 0
        self._latest: deque[float] = deque(maxlen=LEVEL)
        #: Each value after the level that it met. A run of high values is one event, and one entry.
        self._rises: deque[tuple[float, float]] = deque(maxlen=NOISE)
        self._last_rise = 0.0

    @property
    def is_signed(self) -> bool:
        return self._least < 0

    def observe(self, step: int, value: float) -> Deviation | None:
        self.last, self._least = value, min(self._least, value)
        if not (value or self._least):
            return None
        deviation = self._judge(value) if self.count else None
        self._latest.append(value)
        self.level, self.count = _median(self._latest), self.count + 1
        self.peak = max(self.peak, abs(value))
        if self.count <= _START:
            self.start = self.level
        return deviation

    def distance(self, low: float, high: float, floor: float = 0.0) -> float:
        offset = self._offset(floor)
        return math.log(high + offset) - math.log(low + offset)

    def excess(self, low: float, high: float) -> float:
        """How many times the noise a rise is, on the scale on which it stands out most."""
        noises = ((floor, *self._noise(floor)) for floor in self._floors)
        return max((self.distance(low, high, f) - trend) / noise for f, trend, noise in noises)

    def _offset(self, floor: float) -> float:
        return _LIFT * self.peak - self._least if self._least else floor * self.start

    def _noise(self, floor: float = 0.0) -> tuple[float, float]:
        """How far values usually are above the level, and how much farther the highest are."""
        offset, count = self._offset(floor), len(self._rises)
        factors = sorted((value + offset) / (level + offset) for level, value in self._rises)
        ranks = (count - 1) // 2, -1 - min(_FAULTS, count // ENOUGH)
        middle, high = (math.log(max(factors[rank], sys.float_info.min)) for rank in ranks)
        return max(middle, 0.0), max(high - middle, _LEAST_NOISE)

    def _judge(self, value: float) -> Deviation | None:
        level, rise, excess = self.level, self.distance(self.level, value), 0.0
        if rise > self._least_jump and len(self._rises) >= ENOUGH - 1:
            # Few values understate the noise.
            excess = self.excess(level, value) / (1 + ENOUGH / 2 / len(self._rises))
        elif rise > self._least_jump:
            factor = _EARLY_JUMPS[min(self.count, len(_EARLY_JUMPS)) - 1]
            excess = math.inf if value > factor * self.peak else 0.0
        if min(rise, self._last_rise) <= self._least_jump:
            self._rises.append((level, value))
        elif value > self._rises[-1][1]:
            self._rises[-1] = level, value
        self._last_rise = rise
        if excess < JUMP:
            return None
        factor = (value + self._offset(0)) / (level + self._offset(0))
        return Deviation("jump", value, level, self.start, self.peak, factor, excess)


class DriftBaseline(Baseline):
    """Also finds a slow rise from the best level that the series has reached."""

    _least_jump, _floors = math.log(_LEAST_CHANGE), (0.0, _FLOOR)

    def __init__(self) -> None:
        super().__init__()
        self._slow: deque[float] = deque(maxlen=_SLOW_LEVEL)
        self._best = 0.0
        #: How many values in a row have been above the best level, and the step of the first.
        self._above = self._since = 0
        self._is_ramp = False
        self._first = 0.0

    def observe(self, step: int, value: float) -> Deviation | None:
        jump = super().observe(step, value)
        jump = None if self._is_ramp and self.count <= ENOUGH else jump
        if not (value or self.is_signed):
            self._is_ramp |= not self.count  # What starts at zero is meant to grow.
            return None
        self._slow.append(value)
        self._first = self._first or value
        slow = _median(self._slow)
        self._best = slow if self.count <= ENOUGH else min(self._best, slow)
        is_above = self.distance(self._best, value) > math.log(_LEVEL_WITH)
        self._above = self._above + 1 if is_above else 0
        self._since = step if self._above == 1 else self._since
        if self.count == _SLOW_LEVEL and not (jump or self._is_ramp) and self._leapt_at_once():
            return Deviation("drift", slow, self._first, self._first, self.peak, since=0)
        is_lifted = self.count >= ENOUGH and self._above >= min(_LIFTED, self.count - _START)
        if jump or self._is_ramp or not is_lifted:
            return jump
        since, level = self._since, min(slow, self.level)
        usual = min(self._best, self.start) if since < ENOUGH else self._best
        rise = self.distance(usual, level)
        if rise > self._least_jump and rise > _DRIFT * self._noise()[1]:
            return Deviation("drift", level, usual, self.start, self.peak, since=since)
        return None

    def _leapt_at_once(self) -> bool:
        """Whether it left its first value before its noise was known, and has stayed far above.

        The gap must be twice the spread of the later values, or the first was low by chance.
        """
        later = [*self._slow][_START:]
        spread = self.distance(min(later), _median(later))
        return self.distance(self._first, min(later)) > max(math.log(GREAT_CHANGE), 2 * spread)


class CollapseBaseline(Baseline):
    """Also finds a size that falls all at once, and stays down."""

    def __init__(self) -> None:
        super().__init__()
        self._length, self._needed, self._since = 0, _LASTING, 0

    def observe(self, step: int, value: float) -> Deviation | None:
        usual = self._fallen_from(value)
        if usual is None:
            if self._length:
                self._length, self._needed = 0, max(self._needed, LONGER_THAN_PAUSES * self._length)
            return super().observe(step, value)
        self._length += 1
        if self._length == 1:
            self._since = step
            return Deviation("drop", value, usual)
        is_lasting = self._length == self._needed
        return Deviation("collapse", value, usual, since=self._since) if is_lasting else None

    def _fallen_from(self, value: float) -> float | None:
        if value * COLLAPSE >= self.level or self.count < ENOUGH:
            return None
        least = min(self._latest)
        return self.level if value * COLLAPSE < least and least * CONVERGED > self.peak else None


class DeadUnitsBaseline(CollapseBaseline):
    """Of the share of a layer's units that are dead. It only collapses, and never jumps."""

    _least_jump = _fewest = math.inf

    def _fallen_from(self, value: float) -> float | None:
        self._fewest = min(self._fewest, value)
        return self._fewest if value >= max(DEAD, self._fewest + _MORE_DEAD) else None


def _median(values: Collection[float]) -> float:
    return sorted(values)[len(values) // 2]
