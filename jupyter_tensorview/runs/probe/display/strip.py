"""Lays out a bar chart of one quantity along a run, on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....tensors.display.statistics import format_statistic
from ..snapshot import Bar
from .document import RunStrip, StripBar

#: A strip says nothing of a run that is shorter than this.
_FEWEST_BARS = 6
_BLOCKS, _COLUMNS = "▁▂▃▄▅▆▇█", 64
#: The dtype's limit is drawn once values come within this many decades of it.
_NEAR = 5


def lay_out_strip(
    quantity: str,
    bars: Sequence[Bar],
    ceiling: tuple[str, float] | None = None,
    marked: int | None = None,
) -> RunStrip | None:
    """`ceiling` is a dtype with its greatest value, and `marked` the position of a bar."""
    decades = [math.log10(bar.peak) for bar in bars if bar.peak]
    if len(bars) < _FEWEST_BARS or not decades:
        return None
    limit = math.log10(ceiling[1]) if ceiling else math.inf
    at_ceiling = limit - _NEAR <= max(decades) <= limit
    high = limit if at_ceiling else min(math.ceil(max(decades)), 308)
    low = min(math.floor(min(decades)), math.ceil(high) - 2)
    bottom, top = (format_statistic(10.0**end, 1) for end in (low, high))
    if at_ceiling and ceiling:
        top = f"{format_statistic(ceiling[1], 3)} ({ceiling[0]} max)"
    shown = tuple(_bar(bar, low, high, n == marked) for n, bar in enumerate(bars))
    step = -(-len(shown) // _COLUMNS)
    blocks = "".join(_block(shown[start : start + step]) for start in range(0, len(shown), step))
    key = [f"▁ {bottom}", f"█ {top}", *(each for each in ("∞ inf", "! NaN") if each[0] in blocks)]
    caption = f"{quantity} along the run, log scale"
    return RunStrip(caption, shown, bottom, top, at_ceiling, _legend(shown), blocks, ", ".join(key))


def _bar(bar: Bar, low: float, high: float, marked: bool) -> StripBar:
    height = (math.log10(bar.peak) - low) / (high - low) if bar.peak else 0.0
    return StripBar(
        ops=bar.stop - bar.start,
        height=min(max(height, 0.0), 1.0),
        value="" if bar.peak is None else format_statistic(bar.peak, 3),
        statement=bar.statement,
        tone="nan" if bar.nan else "inf" if bar.inf else "",
        backward=bar.backward,
        marked=marked,
    )


def _block(bars: Sequence[StripBar]) -> str:
    tones = {bar.tone for bar in bars}
    tallest = _BLOCKS[round(max(bar.height for bar in bars) * (len(_BLOCKS) - 1))]
    return "!" if "nan" in tones else "∞" if "inf" in tones else tallest


def _legend(bars: Sequence[StripBar]) -> tuple[tuple[str, str], ...]:
    present = {"marked" if bar.marked else bar.tone for bar in bars}
    if any(bar.backward for bar in bars):
        present |= {"forward", "backward"}
    names = {"forward": "forward", "backward": "backward", "inf": "inf", "nan": "NaN"}
    names["marked"] = "first divergence"
    return tuple((kind, name) for kind, name in names.items() if kind in present)
