"""Recognises values that a picture would misrepresent: token ids, and noise shaped as an image."""

from __future__ import annotations

import math

import numpy as np

from .classes import IGNORE_LABELS, MOST_DISTINCT
from .metadata import Metadata
from .overview import Overview
from .scan.statistics import Statistics
from .source import Array

_ID_DTYPES = ("int32", "int64", "uint32", "uint64")
#: More rows than a batch has make a map.
_LARGEST_BATCH = 256
#: A square of counts, as a confusion matrix is, has a mean far below its greatest value.
_PEAK_OF_COUNTS = 20
#: Unrelated values turn between rising and falling at two steps in three; ordered ones hardly ever.
_TURNS_OF_IDS = 0.4
#: Neighbours in noise differ as much as distant pixels do, and in a photograph by far less.
_ROUGHNESS_OF_NOISE = 0.9


def are_token_ids(metadata: Metadata, statistics: Statistics, overview: Overview) -> bool:
    """Whether these are sequences of wide integers that name things and measure nothing."""
    moments, lengths = statistics.moments, [n for n in overview.tiling.shape if n > 1]
    is_wide = metadata.dtype in _ID_DTYPES or (metadata.dtype == "uint16" and len(lengths) == 1)
    if not (is_wide and moments and moments.high > MOST_DISTINCT):
        return False
    if (moments.low < 0 and moments.low not in IGNORE_LABELS) or any(metadata.tick_labels):
        return False
    is_square = len(lengths) == 2 and lengths[0] == lengths[1]
    is_counts = is_square and moments.mean * _PEAK_OF_COUNTS < moments.high
    is_batch = math.prod(lengths[:-1]) <= _LARGEST_BATCH
    return is_batch and not is_counts and _turns_often(overview.panels().high)


def _turns_often(cells: Array) -> bool:
    """Along the rows. Runs of equal values, such as padding, are passed over."""
    steps = np.diff(cells).ravel()
    rises = steps[np.abs(steps) > 0] > 0
    return bool(rises.size > 2 and np.mean(rises[1:] != rises[:-1]) > _TURNS_OF_IDS)


def is_signed_noise(image: Overview) -> bool:
    """Whether an image's pixels have both signs, as a normalised one's do, but show nothing."""
    cells = image.panels()
    pixels = cells.low if cells.mean is None else cells.mean
    if not (cells.low < 0).any():
        return False
    with np.errstate(all="ignore"):
        near, far = (
            np.abs(pixels - np.roll(pixels, by, axis=2)) for by in (1, pixels.shape[2] // 2)
        )
        # Capped, so that neither an outlier nor a NaN decides.
        cap = np.fmax(np.quantile(np.nan_to_num(far), 0.99), 0)
        near, far = np.fmin(near, cap), np.fmin(far, cap)
        return bool(near.mean() > _ROUGHNESS_OF_NOISE * far.mean())
