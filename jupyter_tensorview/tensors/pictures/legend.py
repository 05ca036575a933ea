"""What stands beside a picture: the colour bar, the key to its marks, and the histogram."""

from __future__ import annotations

from functools import cache, lru_cache

import numpy as np
from markupsafe import Markup

from ...document import markup
from ...document.bitmap import data_uri, indexed_png
from ...document.markup import faint, joined, tag
from ..histogram import Histogram
from ..scan.grid import NAN, NEGATIVE_INF, POSITIVE_INF
from ..source import Array
from . import palette
from .bitmap import image_tag
from .canvas import LINE, SMALL, Canvas, width_of
from .document import ClassColours, FigureDocument, HistogramDocument

WIDTH = 192
_BAR_HEIGHT, _HISTOGRAM_HEIGHT = 8, 44
#: The pixels of a tail's bar, and of the gap that sets it apart from the bins.
_TAIL = 3
_BIN_LEVEL = 12
_ENTRY = "white-space:nowrap;margin-right:1em"


def colour_bar_html(*figures: FigureDocument) -> Markup | None:
    """The scale that these pictures share."""
    first = figures[0]
    scale, ends = first.scale, first.scale_ends
    if first.means:
        scale, ends = first.means.scale, first.means.ends
    if scale is None or not first.has_colour_bar:
        return None
    low, high = float(scale.shares(scale.low)), float(scale.shares(scale.high))
    canvas = Canvas(WIDTH, _BAR_HEIGHT)
    _label_range(canvas, low, high, ends, scale.least < scale.low, scale.greatest > scale.high)
    dimmed = any(figure.dimmed for figure in figures)
    return canvas.around(_colour_bar(round(low, 2), round(high, 2), dimmed))


@lru_cache
def _colour_bar(low: float, high: float, dimmed: bool) -> Markup:
    """The colours between two shares of a scale."""
    codes = palette.share_codes(low + (high - low) * (np.arange(WIDTH) + 0.5) / WIDTH)
    encoded = indexed_png(np.tile(codes, (_BAR_HEIGHT, 1)), palette.palette(dimmed=dimmed))
    return image_tag(encoded, WIDTH, _BAR_HEIGHT, "colour bar")


def classes_html(classes: ClassColours) -> Markup:
    """A line with the colour and the count of each class. Swatches are images, to need no style."""
    entries = (
        tag("span", _swatch(at), " ", tag("b", key.label), faint(": ", key.count), style=_ENTRY)
        for at, key in enumerate(classes.keys[: len(markup.CLASS_COLOURS)])
    )
    # The colours of the rest repeat, and a swatch each would be heavy.
    rest = [f"{key.label}: {key.count}" for key in classes.keys[len(markup.CLASS_COLOURS) :]]
    said = joined([*entries, faint(", ".join(rest)) if rest else None], " ")
    return markup.line(said, style="max-height:9em;overflow-y:auto")


@cache
def _swatch(position: int) -> Markup:
    colour = np.array([[*palette.channels(markup.CLASS_COLOURS[position]), 255]], np.uint8)
    source = data_uri(indexed_png(np.zeros((1, 1), np.uint8), colour))
    return tag("img", src=source, width=9, height=9, style="margin:0")


def key_html(*figures: FigureDocument) -> Markup | None:
    """Names the colours that are not on the scale, so that none is a sign by itself."""
    grids = [figure.cells for figure in figures]
    flags = np.bitwise_or.reduce([np.bitwise_or.reduce(grid.flags, axis=None) for grid in grids])
    masked = any((np.isnan(grid.low) & (grid.flags == 0)).any() for grid in grids)
    infinite = {POSITIVE_INF: "+inf", NEGATIVE_INF: "-inf"}.get(int(flags) & ~NAN, "±inf")
    entries = [
        (int(flags) & NAN, "NaN", markup.ALARM),
        (int(flags) & ~NAN, infinite, markup.INFINITE),
        (masked and figures[0].size != "chart", "masked", markup.NEUTRAL),
    ]
    shown = [
        joined([tag("span", "■", style=f"color:rgb({colour})"), faint(name)], " ")
        for present, name, colour in entries
        if present
    ]
    return tag("div", joined(shown, "\u2003"), style=SMALL) if shown else None


def histogram_html(document: HistogramDocument) -> Markup:
    histogram = document.bins
    pitch = WIDTH // len(histogram.counts)
    tails = bool(histogram.below), bool(histogram.above)
    heights = _heights(histogram, _HISTOGRAM_HEIGHT - 1)
    # Bins may be fewer than a full set, or lose pixels to the tails: they share what is left.
    width = WIDTH - 2 * _TAIL * sum(tails)
    bins = np.arange(width) * len(histogram.counts) // width
    columns = heights[1:-1][bins]
    if pitch >= 8:
        columns[np.diff(bins, append=bins[-1]) > 0] = 0
    shares = (bins + 0.5) / len(histogram.counts)
    negative = (histogram.low * (1 - shares) + histogram.high * shares < 0) & (not histogram.log)
    colours = np.where(negative, palette.ZERO - _BIN_LEVEL, palette.ZERO + _BIN_LEVEL)
    # Rows of the picture: the bars, and a rule under them.
    codes = np.full((_HISTOGRAM_HEIGHT, WIDTH), palette.CLEAR, np.uint8)
    bars, codes[-1] = codes[:-1], palette.RULE
    start = 2 * _TAIL * tails[0]
    np.copyto(bars[:, start : start + width], colours, "unsafe", _bars(columns, len(bars)))
    bars[len(bars) - heights[0] :, :_TAIL] = palette.MISSING
    bars[len(bars) - heights[-1] :, -_TAIL:] = palette.MISSING
    canvas = Canvas(WIDTH, _HISTOGRAM_HEIGHT)
    span = (0.0, 1.0) if histogram.log else (histogram.low, histogram.high)
    _label_range(canvas, *span, document.ends, *tails)
    encoded = indexed_png(codes, palette.palette(), noisy=True)
    return canvas.around(image_tag(encoded, WIDTH, _HISTOGRAM_HEIGHT, "histogram"))


def _heights(histogram: Histogram, height: int) -> Array:
    """Of the lower tail, the bins and the upper tail. As square roots, a spike flattens nothing."""
    counts = np.array([histogram.below, *histogram.counts, histogram.above])
    return np.ceil(np.sqrt(counts / counts.max()) * height).astype(int)


def _bars(heights: Array, height: int) -> Array:
    return np.arange(height, 0, -1)[:, None] <= heights


def _label_range(
    canvas: Canvas, low: float, high: float, ends: tuple[str, str], below: bool, above: bool
) -> None:
    """The ends, with an arrow where values go on, and zero if there is room for it."""
    first = f"◂{ends[0]}" if below else ends[0]
    last = f"{ends[1]}▸" if above else ends[1]
    y = canvas.height + 2
    canvas.write(first, 0, y)
    zero = WIDTH * (-low / 2) / (high / 2 - low / 2) if low / 2 < 0 < high / 2 else 0
    if width_of(first) + 8 < zero < WIDTH - width_of(last) - 8:
        canvas.write("0", zero, y, align=0.5)
    crowded = width_of(f"{first} {last}") > WIDTH
    canvas.write(last, WIDTH, y + LINE * crowded, align=1)
