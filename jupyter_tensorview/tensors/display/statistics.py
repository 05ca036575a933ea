"""A tensor's statistics in words, the same for text, HTML and the payload."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...document.line import Line, Span, Tone, line_of, linked
from ...document.words import format_count, format_index
from ..metadata import Kind
from ..scan.moments import Moments
from ..scan.statistics import Occurrences, Statistics
from ..source import Index

DIGITS = 4
_MOST_DIGITS = 17
#: An extreme this many standard deviations from the mean is given with its index.
_REMARKABLE = 8
#: The indices of one phrase have at most about this many numbers among them.
_INDEX_NUMBERS = 12


@dataclass(frozen=True)
class Phrase:
    """``max 9 at [3, 4]`` has a label and a value; ``2 NaN at [0, 1], …`` has a value alone."""

    label: str
    value: str
    indices: tuple[Index, ...] = ()
    #: Whether there are more places than `indices`.
    more: bool = False
    #: "nan" or "inf" for a count of those.
    tone: Tone = ""

    @property
    def where(self) -> str:
        places = [*map(format_index, self.indices), *(["…"] if self.more else [])]
        return f"at {', '.join(places)}" if self.indices else ""

    @property
    def line(self) -> Line:
        said = line_of(Span(self.label, "faint"), Span(self.value, self.tone), separator="\xa0")
        return (*said, *linked(self.where and f"\xa0{self.where}"))

    def __str__(self) -> str:
        return " ".join(filter(None, [self.label, self.value, self.where]))


def format_statistic(value: float, digits: int = DIGITS) -> str:
    """An integer in full; a float to `digits` significant digits, or to the unit below a million.

    >>> [format_statistic(x) for x in (2**62, 1 / 3, 65504.0, 3e38, -0.0)]
    ['4611686018427387904', '0.3333', '65504', '3e+38', '0']
    """
    if isinstance(value, int):
        return str(value)
    if isinstance(value, np.longdouble) and value and not 1e-300 < abs(value) < 1e300:
        return np.format_float_scientific(value, digits - 1, trim="-")
    if 1 <= abs(value) < 1e6:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{float(value) + 0.0:.{digits}g}"


def telling_digits(low: float, high: float, digits: int = DIGITS) -> int:
    """Enough digits to tell apart values from `low` to `high`, however far they are from zero."""
    if low == high:
        return digits
    # As a share, since either the difference or the quotient of the two may overflow.
    spread = (high / 2 - low / 2) / max(abs(low), abs(high)) * 2
    shared = math.floor(-math.log10(spread)) if 0 < spread < 1 else 0 if spread else _MOST_DIGITS
    return min(digits + max(shared - 1, 0), _MOST_DIGITS)


def format_range(low: float, high: float, digits: int = 3) -> tuple[str, str]:
    """Both ends, with enough digits to tell them apart."""
    digits = telling_digits(low, high, digits)
    return format_statistic(low, digits), format_statistic(high, digits)


def format_mean(mean: float, std: float, digits: int = DIGITS) -> str:
    """A mean that is zero but for the rounding of its sum is written as zero.

    >>> format_mean(3e-6, 1.0), format_mean(3e-9, 1.0)
    ('3e-06', '0')
    """
    is_rounding = abs(mean) < std * 10.0 ** -(max(digits, DIGITS) + 3)
    return format_statistic(0.0 if is_rounding else mean, digits)


def format_share(count: int, total: int) -> str:
    """``25%``. A part is never rounded up to all, nor down to nothing."""
    percent = 100 * count / total
    if 0 < percent < 0.1 or (percent > 99.9 and count < total):
        return "<0.1%" if percent < 0.1 else ">99.9%"
    return f"{percent:.3g}%"


def phrases_of(statistics: Statistics, kind: Kind, precision: int | None = None) -> list[Phrase]:
    """The statistics line. It says "all finite" only if every value was read."""
    moments = statistics.moments
    if kind == "bool" and moments:
        true = moments.count - statistics.zeros
        phrases = [Phrase("", _share(true, "True", moments.count))]
        phrases.append(Phrase("", f"{statistics.zeros:,} False"))
    elif moments:
        phrases = _moment_phrases(statistics, moments, kind, max(precision or DIGITS, 1))
        if statistics.zeros:
            zeros = "zero" if statistics.zeros == 1 else "zeros"
            phrases.append(Phrase("", _share(statistics.zeros, zeros, statistics.size)))
    else:
        phrases = [
            Phrase("", "no finite values" if statistics.size > statistics.masked else "no values")
        ]
    if statistics.masked:
        phrases.append(Phrase("", _share(statistics.masked, "masked", statistics.size)))
    alarms = alarms_of(statistics, kind)
    if statistics.exact and moments and not alarms and kind in ("float", "complex"):
        phrases.append(Phrase("", "all finite"))
    return phrases + alarms


def alarms_of(statistics: Statistics, kind: Kind) -> list[Phrase]:
    """A phrase each for NaN, +inf and -inf, where there is any."""
    found: list[tuple[Occurrences, str, Tone]] = [
        (statistics.nan, "NaN", "nan"),
        (statistics.positive_inf, "inf" if kind == "complex" else "+inf", "inf"),
        (statistics.negative_inf, "-inf", "inf"),
    ]
    return [_alarm(places, name, tone) for places, name, tone in found if places.count]


def sample_note(statistics: Statistics, size: int | None) -> str:
    """What must go before the phrases of statistics that are not exact."""
    whole = f" of {size:,}" if size else ""
    return f"sampled {format_count(statistics.size, 'value')}{whole}"


def _moment_phrases(
    statistics: Statistics, moments: Moments, kind: Kind, digits: int
) -> list[Phrase]:
    low, high, mean, std = moments.low, moments.high, moments.mean, moments.std
    of = "|z| " if kind == "complex" else ""
    fine = telling_digits(low, high, digits)

    def extreme(label: str, value: float, index: Index | None) -> Phrase:
        remarkable = 0 < _REMARKABLE * std < abs(value - mean)
        return Phrase(
            label, format_statistic(value, fine), (index,) if index and remarkable else ()
        )

    return [
        extreme(f"{of}min", low, statistics.low_at),
        extreme("max", high, statistics.high_at),
        Phrase("mean", format_mean(mean, std, fine)),
        Phrase("std", format_statistic(std, digits)),
    ]


def _alarm(places: Occurrences, name: str, tone: Tone) -> Phrase:
    rank = len(places.first[0])
    shown = places.first[: min(max(_INDEX_NUMBERS // rank, 1), 3)] if rank else ()
    return Phrase("", f"{places.count:,} {name}", shown, len(shown) < places.count, tone)


def _share(count: int, what: str, total: int) -> str:
    """``1,024 zeros (25%)``. A tiny share is left out."""
    share = f" ({format_share(count, total)})" if count >= total / 1000 else ""
    return f"{count:,} {what}{share}"
