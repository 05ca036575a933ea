"""A histogram small enough for a row of a table."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup

from ..bitmap import data_uri, indexed_png
from ..markup import PALETTE, tag
from .document import BinCounts

_HEIGHT, _WIDTH = 14, 64
_COLOURS = np.array([[0, 0, 0, 0], [*PALETTE["colours"]["neutral"], 210]], np.uint8)


def sparkline(histogram: BinCounts) -> Markup:
    """An image of about 250 bytes. Heights are square roots, and the tails join the end bins."""
    counts = np.array(histogram.counts)
    counts[0], counts[-1] = max(counts[0], histogram.below), max(counts[-1], histogram.above)
    heights = np.ceil(np.sqrt(counts / counts.max()) * _HEIGHT)
    columns = heights[np.arange(_WIDTH) * counts.size // _WIDTH]
    drawn = np.arange(_HEIGHT, 0, -1)[:, None] <= columns
    return tag("img", src=data_uri(indexed_png(drawn.view(np.uint8), _COLOURS)))
