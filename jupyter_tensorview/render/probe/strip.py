"""The strip of magnitudes along a run, on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup

from ...runs.snapshot import Bar, RunSnapshot
from ..markup import ALARM, FAINT, INFINITE, NEGATIVE, POSITIVE, RULE, fill, tag
from ..statistics import format_statistic

#: A strip says nothing of a run that is shorter than this.
_FEWEST_BARS = 6
_BLOCKS, _COLUMNS = "▁▂▃▄▅▆▇█", 64
_HEIGHT, _WIDTH, _WIDEST_BAR = 44, 768, 14
#: The dtype's limit is drawn once values come within this many decades of it.
_NEAR = 5
_SMALL = f"font-size:10px;line-height:12px;white-space:nowrap;{FAINT}"


@dataclass(frozen=True)
class Scale:
    """In decades."""

    low: float
    high: float
    #: Whether `high` is the limit of the narrowest dtype.
    at_ceiling: bool

    def share(self, peak: float | None) -> float:
        height = math.log10(peak) - self.low if peak else 0.0
        return min(max(height / (self.high - self.low), 0.0), 1.0)


def scale_of(snapshot: RunSnapshot) -> Scale | None:
    decades = [math.log10(bar.peak) for bar in snapshot.strip if bar.peak]
    if len(snapshot.strip) < _FEWEST_BARS or not decades:
        return None
    low, high = math.floor(min(decades)), max(decades)
    limit = math.log10(snapshot.ceiling[1]) if snapshot.ceiling else math.inf
    at_ceiling = limit - _NEAR <= high <= limit
    high = limit if at_ceiling else min(math.ceil(high), 308)
    return Scale(min(low, math.ceil(high) - 2), high, at_ceiling)


def top_text(scale: Scale, snapshot: RunSnapshot) -> str:
    if scale.at_ceiling and snapshot.ceiling:
        return f"{format_statistic(snapshot.ceiling[1], 3)} ({snapshot.ceiling[0]} max)"
    return power_text(scale.high)


def power_text(decades: float) -> str:
    return format_statistic(10.0**decades, 1)


def strip_text(snapshot: RunSnapshot) -> list[str]:
    scale = scale_of(snapshot)
    if scale is None:
        return []
    step = -(-len(snapshot.strip) // _COLUMNS)
    bars = [_merged(snapshot.strip[n : n + step]) for n in range(0, len(snapshot.strip), step)]
    blocks = (_BLOCKS[round(scale.share(bar.peak) * (len(_BLOCKS) - 1))] for bar in bars)
    drawn = "".join(
        "!" if b.nan else "∞" if b.inf else c for b, c in zip(bars, blocks, strict=True)
    )
    key = [f"▁ {power_text(scale.low)}", f"█ {top_text(scale, snapshot)}"]
    key += [meaning for meaning in ("∞ inf", "! NaN") if meaning[0] in drawn]
    return [drawn, f"greatest magnitude along the run, log scale: {', '.join(key)}"]


def _merged(bars: Sequence[Bar]) -> Bar:
    peak = max(bar.peak or 0.0 for bar in bars)
    return replace(bars[0], peak=peak, nan=any(b.nan for b in bars), inf=any(b.inf for b in bars))


def strip_html(snapshot: RunSnapshot) -> Markup | None:
    scale = scale_of(snapshot)
    if scale is None:
        return None
    width = min(_WIDTH, _WIDEST_BAR * len(snapshot.strip))
    top = f"1px dashed rgba({INFINITE},.7)" if scale.at_ceiling else "0"
    bars = tag(
        "div",
        (_bar(bar, scale) for bar in snapshot.strip),
        style=f"display:flex;align-items:flex-end;gap:1px;width:{width}px;height:{_HEIGHT}px;"
        f"border-bottom:{RULE};border-top:{top}",
    )
    ticks = tag(
        "div",
        tag("div", top_text(scale, snapshot)),
        tag("div", power_text(scale.low)),
        style=f"display:flex;flex-direction:column;justify-content:space-between;{_SMALL}",
    )
    both_ways = any(bar.backward for bar in snapshot.strip)
    key = [
        ("forward", POSITIVE, both_ways),
        ("backward", NEGATIVE, both_ways),
        ("inf", INFINITE, any(bar.inf and not bar.nan for bar in snapshot.strip)),
        ("NaN", ALARM, any(bar.nan for bar in snapshot.strip)),
    ]
    swatches = [
        [tag("span", "■", style=f"color:rgb({colour});margin-left:1.2em"), f" {name}"]
        for name, colour, present in key
        if present
    ]
    caption = tag("div", "greatest magnitude along the run, log scale", *swatches, style=_SMALL)
    row = tag("div", bars, ticks, style="display:flex;gap:6px;margin-bottom:3px")
    return tag("div", row, caption, style="margin:8px 0")


def _bar(bar: Bar, scale: Scale) -> Markup:
    flaw = "NaN" if bar.nan else "inf" if bar.inf else ""
    colour = ALARM if bar.nan else INFINITE if bar.inf else NEGATIVE if bar.backward else POSITIVE
    height = _HEIGHT if flaw else max(round(scale.share(bar.peak) * _HEIGHT), 1)
    said = flaw or (format_statistic(bar.peak, 3) if bar.peak is not None else "")
    return tag("div", style=f"flex:1;height:{height}px;{fill(colour, 0.7)}", title=said)
