"""What is usual for one series, and when a value departs from it."""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Collection
from dataclasses import replace

from .findings import GREAT_CHANGE, Incident, Kind
from .measurements import Series

#: It takes this many values to know a series' noise.
ENOUGH = 10
#: Until then, only this many times the greatest value is a jump: after one value, two, and more.
#: The loss of a single example may be close to 0 by chance.
_EARLY_JUMPS = (1e6, 1e3, 100)
#: How many of the latest values give the first level, the level, the slow level and the noise.
_START, LEVEL, _SLOW_LEVEL, NOISE = 3, 9, 21, 150
#: The noise is the height of the greatest rises, but for this many: a few faults must hide nothing.
_FAULTS = 3
#: High values that come more often than once in this many are the work of a mix of scales.
_RARE = 20
#: A jump is this many times the noise, which for normal noise is about 6 standard deviations.
JUMP = 3
#: A series that is all but constant is taken to have this much noise.
_LEAST_NOISE = 0.01
#: A loss that is close to 0 varies by great factors, so it is also judged with this share of its
#: first level added, if it then still rises by this factor.
_FLOOR, _OVER_FLOOR = 0.1, 2
#: A series that has been negative is lifted until its least value is this share of its peak.
_LIFT = 0.5
#: A median of many values hardly varies, so this many times the noise is a drift. So is this
#: factor, whatever the noise.
_DRIFT, _VAST = 1.5, 1000
#: A drift has lasted for this many values, which the higher of two mixed scales does not.
_LIFTED = 15
#: Less than this factor is no change, however smooth the series. Within the second, it is level.
_LEAST_CHANGE, _LEVEL_WITH = 1.5, 1.05
#: A collapse is this far under the least of the latest values, for at least this many steps.
COLLAPSE, _LASTING = 100, 10
#: A loss has also collapsed at this many times its first size below 0, as with a wrong sign.
_PLUNGE = 1e6
#: What has paused before, and then gone on, must pause this many times as long to have stopped.
LONGER_THAN_PAUSES = 5
#: A series that has slowly come this far under its peak has converged, and may reach zero.
CONVERGED = 1000
#: Units have died when this share is dead, which is this much more than it once was.
DEAD, _MORE_DEAD = 0.9, 0.4


class Baseline:
    """Judges each value against the level, the trend and the noise of those before it.

    Changes are factors, and zeros are left out: an unused layer says nothing of its scale.
    """

    _least_jump: float = GREAT_CHANGE
    _floors: tuple[float, ...] = (0.0,)

    def __init__(self, series: Series) -> None:
        self._series = series
        self.level = self.start = self.peak = self.last = self._least = 0.0
        self.count = 0
        self._latest: deque[float] = deque(maxlen=LEVEL)
        #: Each value after the level that it met. A run of high values is one event, and one entry.
        self._rises: deque[tuple[float, float]] = deque(maxlen=NOISE)
        self._is_high = False

    @property
    def is_signed(self) -> bool:
        return self._least < 0

    def observe(self, step: int, value: float) -> Incident | None:
        self.last = value
        if value < self._least:
            self._least = value
        if not (value or self._least):
            return None
        incident = self._judge(step, value) if self.count else None
        self._latest.append(value)
        self.level, self.count = _median(self._latest), self.count + 1
        self.peak = max(self.peak, abs(value))
        if self.count <= _START:
            self.start = self.level
        return incident

    def factor(self, low: float, high: float, floor: float = 0.0) -> float:
        offset = _LIFT * self.peak - self._least if self._least else floor * self.start
        return (high + offset) / (low + offset) or sys.float_info.min

    def excess(self, low: float, high: float) -> float:
        """How many times the noise a rise is, on the scale on which it stands out most."""
        factors = {floor: self.factor(low, high, floor) for floor in self._floors}
        rises = [(x, *self._noise(f)) for f, x in factors.items() if not f or x > _OVER_FLOOR]
        return max((math.log(factor) - trend) / noise for factor, trend, noise in rises)

    def _noise(self, floor: float = 0.0) -> tuple[float, float]:
        """In logarithms: how far values usually are above the level, and the highest above that."""
        factors = sorted(self.factor(level, value, floor) for level, value in self._rises)
        count, middle = len(factors), math.log(factors[(len(factors) - 1) // 2])
        heights = [max(math.log(each) - middle, _LEAST_NOISE) for each in reversed(factors)]
        # A tail thins out by degrees. Rare values that jump clear of all the others are faults.
        rare = (n for n in range(count // _RARE, _FAULTS, -1) if factors[-n] > self._least_jump)
        gaps = (n for n in rare if heights[n - 1] >= JUMP * heights[n])
        return max(middle, 0.0), heights[next(gaps, min(_FAULTS, count // ENOUGH))]

    def _judge(self, step: int, value: float) -> Incident | None:
        level, factor, was_high = self.level, self.factor(self.level, value), self._is_high
        self._is_high = factor > self._least_jump
        if not self._is_high:
            self._rises.append((level, value))
            return None
        if len(self._rises) >= ENOUGH - 1:
            # Few values understate the noise.
            excess = self.excess(level, value) / (1 + ENOUGH / 2 / len(self._rises))
        else:
            early = _EARLY_JUMPS[min(self.count, len(_EARLY_JUMPS)) - 1]
            excess = math.inf if value > early * self.peak else 0.0
        if not was_high:
            self._rises.append((level, value))
        elif value > self._rises[-1][1]:
            self._rises[-1] = level, value
        if excess >= JUMP:
            return replace(self._incident("jump", step, value, level), factor=factor, excess=excess)
        return None

    def _incident(self, kind: Kind, step: int, value: float, usual: float) -> Incident:
        return Incident(self._series, kind, step, value, usual, self.start, self.peak)


class DriftBaseline(Baseline):
    """Also finds a slow rise from the best level that the series has reached."""

    _least_jump, _floors = _LEAST_CHANGE, (0.0, _FLOOR)

    def __init__(self, series: Series) -> None:
        super().__init__(series)
        self._slow: deque[float] = deque(maxlen=_SLOW_LEVEL)
        self._best = 0.0
        #: How many values in a row have been above the best level, and the step of the first.
        self._above = self._since = 0
        self._is_ramp = False
        self._first = self._first_peak = 0.0

    def observe(self, step: int, value: float) -> Incident | None:
        if self.count <= ENOUGH:
            self._first_peak = self.peak
        if self.count >= ENOUGH and value < -_PLUNGE * self._first_peak:
            return self._incident("collapse", step, value, self.start)
        jump = super().observe(step, value)
        jump = None if self._is_ramp and self.count <= ENOUGH else jump
        if not (value or self.is_signed):
            self._is_ramp |= not self.count  # What starts at zero is meant to grow.
            return None
        self._slow.append(value)
        self._first = self._first or value
        slow = _median(self._slow)
        self._best = slow if self.count <= ENOUGH else min(self._best, slow)
        is_above = self.factor(self._best, value) > _LEVEL_WITH
        self._above = self._above + 1 if is_above else 0
        self._since = step if self._above == 1 else self._since
        if self.count == _SLOW_LEVEL and not (jump or self._is_ramp) and self._leapt_at_once():
            return replace(self._incident("drift", 0, slow, self._first), start=self._first)
        is_lifted = self.count >= ENOUGH and self._above >= min(_LIFTED, self.count - _START)
        if jump or self._is_ramp or not is_lifted:
            return jump
        since, level = self._since, min(slow, self.level)
        usual = min(self._best, self.start) if since < ENOUGH else self._best
        factor = self.factor(usual, level)
        if factor > _VAST or (
            factor > self._least_jump and math.log(factor) > _DRIFT * self._noise()[1]
        ):
            return self._incident("drift", since, level, usual)
        return None

    def _leapt_at_once(self) -> bool:
        """Whether it left its first value before its noise was known, and has stayed far above.

        The gap must be twice the spread of the later values, or the first was low by chance.
        """
        later = [*self._slow][_START:]
        spread = self.factor(min(later), _median(later))
        return self.factor(self._first, min(later)) > max(GREAT_CHANGE, spread * spread)


class CollapseBaseline(Baseline):
    """Also finds a size that falls all at once, and stays down."""

    def __init__(self, series: Series) -> None:
        super().__init__(series)
        self._length, self._needed, self._since = 0, _LASTING, 0

    def observe(self, step: int, value: float) -> Incident | None:
        usual = self._fallen_from(value)
        if usual is None:
            if self._length:
                self._length, self._needed = 0, max(self._needed, LONGER_THAN_PAUSES * self._length)
            return super().observe(step, value)
        self._length += 1
        if self._length == 1:
            self._since = step
            return self._incident("drop", step, value, usual)
        is_lasting = self._length == self._needed
        return self._incident("collapse", self._since, value, usual) if is_lasting else None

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
