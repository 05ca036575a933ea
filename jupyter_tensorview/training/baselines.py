"""What is usual for one series, and when a value departs from it."""

from __future__ import annotations

import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import Literal

#: How many earlier values say what is usual, and how many it takes to say anything.
_WINDOW, _ENOUGH = 50, 10
#: Against the window's median: a jump, and a rise that counts only if an anomaly soon follows.
_JUMP, _RISE = 20, 6
#: Fast, smooth growth is a blow-up once it is this far above the least median of a full window.
_BLOW_UP = 1000
#: It is fast if the latest values are all this many times the median.
_SUSTAINED = 4
#: The latest values are no reference for a rise, which may have begun among them.
_LAG = 5
#: A collapse is this far under the window's least value, for at least this many steps.
_COLLAPSE, _LASTING = 100, 10
#: A series that has slowly come this far under its peak has converged, and may reach zero.
_CONVERGED = 10_000
#: Units have died when this share is dead, which is this much more than it once was.
_DEAD, _MORE_DEAD = 0.9, 0.4


@dataclass(frozen=True)
class Deviation:
    """A "drop" is the first step of what becomes a "collapse" if it lasts."""

    kind: Literal["nan", "inf", "jump", "rise", "drop", "collapse"]
    value: float
    usual: float = 0.0


class Baseline:
    """For a size that may jump. Zeros are left out: an unused layer says nothing of its scale."""

    def __init__(self, *, may_collapse: bool) -> None:
        self._may_collapse = may_collapse
        self._recent: deque[float] = deque(maxlen=_WINDOW)
        self._count = 0
        self._median = self._peak = 0.0
        self._least_median = math.inf
        self._streak = _Streak()

    def observe(self, value: float) -> Deviation | None:
        deviation = None
        if self._count >= _ENOUGH:
            if value > _RISE * self._median:
                deviation = self._rise(value)
            elif self._is_low(value):
                return self._streak.extend(value, self._median)
        self._streak.end()
        if value:
            self._recent.append(value)
            self._peak = max(self._peak, value)
            self._count += 1
            if self._count % _LAG == 0:
                self._median = statistics.median(self._recent)
                if self._count >= _WINDOW:
                    self._least_median = min(self._least_median, self._median)
        return deviation

    def _is_low(self, value: float) -> bool:
        scaled = value * _COLLAPSE
        if not (self._may_collapse and scaled < self._median):
            return False
        least = min(self._recent)
        return scaled < least and least * _CONVERGED > self._peak

    def _rise(self, value: float) -> Deviation | None:
        recent, median = list(self._recent), self._median
        highest = max(recent[:-_LAG])
        # Late in a healthy run one hard example gives a gradient far above its neighbours, but
        # not far above those of the first steps.
        is_unusual = value > 4 * self._peak or highest < 4 * median
        # Early in a run, a layer that starts at zero grows fast as well.
        leap = 2 if self._count >= _WINDOW else _RISE
        is_abrupt = value > 4 * highest and value > leap * max(recent)
        is_sustained = (
            self._count > 2 * _WINDOW
            and value > max(self._peak, _BLOW_UP * self._least_median)
            and min(recent[-_LAG:]) > _SUSTAINED * median
        )
        if is_unusual and is_abrupt:
            return Deviation("jump" if value > _JUMP * median else "rise", value, median)
        return Deviation("jump", value, self._least_median) if is_sustained else None


class InputBaseline:
    """For the largest magnitude in an input. Data has no warm-up, so all of the past counts."""

    def __init__(self) -> None:
        self._count, self._peak = 0, 0.0

    def observe(self, value: float) -> Deviation | None:
        count, peak = self._count, self._peak
        self._count, self._peak = count + bool(value), max(peak, value)
        factor = _JUMP if count >= _ENOUGH else _JUMP**2
        if count and value > factor * peak:
            return Deviation("jump", value, peak)
        return Deviation("rise", value, peak) if count >= _ENOUGH and value > _RISE * peak else None


class DeadUnitsBaseline:
    def __init__(self) -> None:
        self._least = math.inf
        self._streak = _Streak()

    def observe(self, share: float) -> Deviation | None:
        self._least = min(self._least, share)
        if share >= max(_DEAD, self._least + _MORE_DEAD):
            return self._streak.extend(share, self._least)
        self._streak.end()
        return None


class _Streak:
    """Consecutive low steps. A series that has dipped and recovered must stay low for longer."""

    def __init__(self) -> None:
        self._length, self._needed = 0, _LASTING

    def extend(self, value: float, usual: float) -> Deviation | None:
        self._length += 1
        if self._length == 1:
            return Deviation("drop", value, usual)
        return Deviation("collapse", value, usual) if self._length == self._needed else None

    def end(self) -> None:
        if self._length:
            self._length, self._needed = 0, max(self._needed, 5 * self._length)
