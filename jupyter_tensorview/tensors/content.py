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
_SAMPLED_ROWS, _SAMPLED_COLUMNS, _COLUMNS_ON_DISK = 16, 2**14, 2**10
#: More rows than this make a map, unless they start or end with one token, as sequences do.
_LARGEST_BATCH = 256
#: A square of counts has a mean far below its greatest value, or that value on its diagonal.
_PEAK_OF_COUNTS = 20
#: The mean step from one id to the next, at least: as a share of their spread, which a trend lacks,
#: and of their mean, which measurements around one level lack.
_STEP_OF_SPREAD, _STEP_OF_MEAN = 0.6, 0.2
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
    # Two bytes hold a file of tokens, and also the pixels of a scientific image.
    if (rows and metadata.dtype == "uint16") or (
        moments.low < 0 and moments.low not in IGNORE_LABELS
    ):
        return False
    sample = _first_rows(source, columns)
    # A few distinct values are classes, unless they are too large to number classes.
    if moments.high <= MOST_CLASSES and look_like_labels(sample.ravel()):
        return False
    flat = sample.ravel().astype(np.float64)
    values = flat[np.diff(flat, prepend=np.inf) != 0]  # a run, such as padding, counts once
    mean, is_square = values.mean(), rows[-1:] == [columns]
    if is_square and (mean * _PEAK_OF_COUNTS < values.max() or _peaks_on_diagonal(sample)):
        return False
    has_end_token = any(
        np.mean(end == np.median(end)) > 0.5 for end in (sample[:, 0], sample[:, -1])
    )
    if values.size < 2 or (math.prod(rows) > _LARGEST_BATCH and (is_square or not has_end_token)):
        return False
    step = np.abs(np.diff(values)).mean()
    return bool(step > max(_STEP_OF_SPREAD * np.abs(values - mean).mean(), _STEP_OF_MEAN * mean))


def _first_rows(source: Source, columns: int) -> Array:
    """Of the first matrix, each at even steps along its length."""
    long = [axis for axis, length in enumerate(source.shape) if length > 1]
    if source.residence == "disk":  # where each step would cost a page
        columns = min(columns, _COLUMNS_ON_DISK)
    step = -(-columns // _SAMPLED_COLUMNS)
    parts = slice(0, columns, step), slice(0, _SAMPLED_ROWS)
    taken = dict(zip(reversed(long), parts, strict=False))
    block = tuple(slice(*taken.get(a, slice(1)).indices(n)) for a, n in enumerate(source.shape))
    return np.ma.getdata(source.read(block)).reshape(-1, len(range(0, columns, step)))


def _peaks_on_diagonal(rows: Array) -> bool:
    return bool(np.mean(rows.argmax(axis=1) == np.arange(len(rows))) > 0.5)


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
