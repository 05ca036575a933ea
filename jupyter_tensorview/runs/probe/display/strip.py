"""Lays out a bar chart of one quantity along a run, on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from ....document import markup
from ....document.bitmap import indexed_png
from ....document.markup import tag
from ....document.payload import Json, present
from ....document.report import ReportBlock
from ....tensors.display.statistics import format_statistic
from ....tensors.pictures.bitmap import image_tag
from ...layers.places import short_label
from ..program import RecordedProgram
from ..snapshot import Bar

#: A strip says nothing of a run that is shorter than this.
_FEWEST_BARS = 6
_BLOCKS, _COLUMNS = "▁▂▃▄▅▆▇█", 64
#: The dtype's limit is drawn once values come within this many decades of it.
_NEAR = 5
#: Each kind of bar, with its name in the legend and its colour.
_KINDS = {
    "forward": ("forward", markup.POSITIVE),
    "backward": ("backward", markup.NEGATIVE),
    "inf": ("inf", markup.INFINITE),
    "nan": ("NaN", markup.ALARM),
    "marked": ("first divergence", markup.ALARM),
}
#: The picture's colours, after a transparent one.
_PALETTE = np.array(
    [[0] * 4] + [[*map(int, colour.split(",")), 180] for _, colour in _KINDS.values()], np.uint8
)
_CODES = {kind: code for code, kind in enumerate(_KINDS, 1)}
#: In pixels.
_HEIGHT, _WIDTH, _WIDEST_BAR = 44, 512, 14
_SMALL = f"font-size:10px;line-height:12px;{markup.FAINT}"
_CELL = "padding:0 6px 3px 0;border:0;text-align:left;white-space:nowrap"


@dataclass(frozen=True)
class StripBar:
    """Consecutive ops."""

    kind: str
    #: From 0 to 1. A NaN or an inf has the full height.
    height: float
    #: What pointing at it says, and what a click on it searches the report's table for.
    tip: str
    query: str


@dataclass(frozen=True)
class RunStrip(ReportBlock):
    """A bar chart of one quantity along the run."""

    caption: str
    bars: tuple[StripBar, ...]
    bottom: str
    top: str
    #: Whether the top is the limit of a dtype.
    at_ceiling: bool

    def text_lines(self) -> Iterator[str]:
        step = -(-len(self.bars) // _COLUMNS)
        blocks = "".join(_block(self.bars[at : at + step]) for at in range(0, len(self.bars), step))
        alarms = (each for each in ("∞ inf", "! NaN") if each[0] in blocks)
        yield blocks
        yield f"{self.caption}: {', '.join([f'▁ {self.bottom}', f'█ {self.top}', *alarms])}"

    def to_html(self) -> Markup:
        """A table with a picture, since bars made of styled elements vanish with their styles."""
        pitch = min(_WIDTH // len(self.bars), _WIDEST_BAR)
        codes = np.zeros((_HEIGHT, pitch * len(self.bars)), np.uint8)
        for number, bar in enumerate(self.bars):
            height = max(round(bar.height * _HEIGHT), 1)
            codes[-height:, number * pitch : (number + 1) * pitch - 1] = _CODES[bar.kind]
        if self.at_ceiling:
            codes[0, np.arange(codes.shape[1]) % 6 < 3] = _CODES["inf"]
        blocks = next(self.text_lines())
        image = image_tag(indexed_png(codes, _PALETTE), codes.shape[1], _HEIGHT, blocks)
        top, bottom = (
            tag("td", text, style=f"{_CELL};{_SMALL};vertical-align:{end}")
            for text, end in ((self.top, "top"), (self.bottom, "bottom"))
        )
        swatches = [
            [" ", tag("span", "■", style=f"color:rgb({_KINDS[kind][1]})"), f" {_KINDS[kind][0]}"]
            for kind in self._legend()
        ]
        chart = tag("td", image, rowspan=2, style=_CELL)
        rows = tag("tr", chart, top, style=markup.ROW), tag("tr", bottom, style=markup.ROW)
        caption = tag("div", self.caption, *swatches, style=_SMALL)
        return tag("div", tag("table", rows, style=markup.TABLE), caption, style="margin:8px 0")

    def to_json(self) -> Json:
        bars = [
            {"kind": bar.kind, "height": round(bar.height, 2), "tip": bar.tip, "query": bar.query}
            for bar in self.bars
        ]
        scale = {"bottom": self.bottom, "top": self.top, **present(atCeiling=self.at_ceiling)}
        legend = [{"kind": kind, "name": _KINDS[kind][0]} for kind in self._legend()]
        return {"type": "strip", "caption": self.caption, "bars": bars, "legend": legend, **scale}

    def _legend(self) -> list[str]:
        kinds = {bar.kind for bar in self.bars}
        return [k for k in _KINDS if k in kinds and (k != "forward" or "backward" in kinds)]


def lay_out_strip(
    quantity: str,
    bars: Sequence[Bar],
    program: RecordedProgram,
    ceiling: tuple[str, float] | None = None,
    marked: int | None = None,
) -> list[RunStrip]:
    """One strip or none. `ceiling` is a dtype with its greatest value; `marked` indexes `bars`."""
    decades = [math.log10(bar.peak) for bar in bars if bar.peak]
    if len(bars) < _FEWEST_BARS or not decades:
        return []
    limit = math.log10(ceiling[1]) if ceiling else math.inf
    at_ceiling = limit - _NEAR <= max(decades) <= limit
    high = limit if at_ceiling else min(math.ceil(max(decades)), 308)
    low = min(math.floor(min(decades)), math.ceil(high) - 2)
    bottom, top = (format_statistic(10.0**end, 1) for end in (low, high))
    if at_ceiling and ceiling:
        top = f"{format_statistic(ceiling[1], 3)} ({ceiling[0]} max)"
    shown = tuple(_bar(bar, program, low, high, n == marked) for n, bar in enumerate(bars))
    return [RunStrip(f"{quantity} along the run, log scale", shown, bottom, top, at_ceiling)]


def _bar(bar: Bar, program: RecordedProgram, low: float, high: float, marked: bool) -> StripBar:
    height = (math.log10(bar.peak) - low) / (high - low) if bar.peak else 0.0
    alarm = "nan" if bar.nan else "inf" if bar.inf else ""
    said = _KINDS[alarm][0] if alarm else f"peak {format_statistic(bar.peak or 0.0, 3)}"
    op = program.ops.get(bar.op_index)
    name, module = (op.outputs[0].name, op.call.site.module) if op and op.outputs else ("", "")
    where = short_label(f"{name} in {module}" if module else name)
    return StripBar(
        "marked" if marked else alarm or ("backward" if bar.backward else "forward"),
        1.0 if alarm else min(max(height, 0.0), 1.0),
        f"{said}: {where}" if where else said,
        short_label(f"{name} =") if name else "",
    )


def _block(bars: Sequence[StripBar]) -> str:
    kinds = {bar.kind for bar in bars}
    tallest = _BLOCKS[round(max(bar.height for bar in bars) * (len(_BLOCKS) - 1))]
    return "!" if "nan" in kinds else "∞" if "inf" in kinds else tallest
