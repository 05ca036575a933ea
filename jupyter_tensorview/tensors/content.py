"""Recognises values that a picture would misrepresent: token ids, and noise shaped as an image."""

from __future__ import annotations

import math

import numpy as np

from .classes import IGNORE_LABELS, MOST_CLASSES, MOST_DISTINCT, look_like_labels
from .metadata import Metadata
from .overview import Overview
from .scan.statistics import Statistics
from .source import Array, Source

_ID_DTYPES = ("int32", "int64", "uint16", "uint32", "uint64")
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 16, 1024
#: More rows than a batch has make a map.
_LARGEST_BATCH = 256
#: A square of counts, as a confusion matrix is, has a mean far below its greatest value.
_PEAK_OF_COUNTS = 20
#: Unrelated values turn between rising and falling at two steps in three; ordered ones hardly ever.
_TURNS_OF_IDS = 0.4
#: Neighbours in noise differ as much as distant pixels do, and in a photograph by far less.
_ROUGHNESS_OF_NOISE = 0.9


def are_token_ids(source: Source, metadata: Metadata, statistics: Statistics) -> bool:
    """Whether these are sequences of wide integers that name things and measure nothing."""
    moments = statistics.moments
    if metadata.dtype not in _ID_DTYPES or not moments or moments.high <= MOST_DISTINCT:
        return False
    if source.residence == "lazy" or source.packed() or any(metadata.tick_labels):
        return False
    *rows, columns = [length for length in source.shape if length > 1] or [1]
    is_counts = rows == [columns] and moments.mean * _PEAK_OF_COUNTS < moments.high
    # Two bytes hold a file of tokens, and also the pixels of a scientific image.
    is_batch = math.prod(rows) <= (1 if metadata.dtype == "uint16" else _LARGEST_BATCH)
    if is_counts or not is_batch or (moments.low < 0 and moments.low not in IGNORE_LABELS):
        return False
    sample = _first_sequences(source, columns)
    # A few distinct values are classes, unless they are too large to number classes.
    is_classes = moments.high <= MOST_CLASSES and look_like_labels(sample.ravel())
    return not is_classes and _turns_often(sample.astype(np.float64))


def _first_sequences(source: Source, columns: int) -> Array:
    """The first few rows, each at even steps along its whole length."""
    last = max((axis for axis, length in enumerate(source.shape) if length > 1), default=0)
    step = -(-columns // _SAMPLED_COLUMNS)
    block = tuple(
        slice(0, length, step) if axis == last else slice(0, min(length, _SAMPLED_ROWS))
        for axis, length in enumerate(source.shape)
    )
    return np.ma.getdata(source.read(block)).reshape(-1, len(range(0, columns, step)))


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
