"""Scans many small tensors in one pass. Alone, each costs more in calls than in arithmetic."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from ..histogram import Histogram, histogram_of
from ..source import Array, Index, Source, whole
from .moments import Moments, is_narrow
from .statistics import Statistics

#: Above this many values, a tensor's own scan costs no more.
_SMALL = 2**13
#: How many values are scanned together: as float64 they stay in the cache.
_TOGETHER = 2**16
#: float32 holds these exactly, and their squares neither overflow nor underflow in float64.
_DTYPES = ("float32", "float16", "bfloat16")
#: With no value further than this many standard deviations out, a histogram has no tails to trim.
_NO_TAILS = 4

Scanned = tuple[Source, Statistics, Histogram | None]


def scan_small(sources: Iterable[Source], bins: int) -> Iterator[Scanned]:
    """The exact statistics of those sources that are small, on the host, and all finite."""
    alike: dict[Hashable, list[Source]] = defaultdict(list)
    for source in sources:
        is_dense = source.residence == "memory" and source.packed() is None
        if is_dense and source.metadata.dtype in _DTYPES:
            alike[source.metadata.shape].append(source)
    for group in alike.values():
        size = group[0].metadata.size or 0
        if 0 < size <= _SMALL and len(group) > 1:
            step = _TOGETHER // size
            for start in range(0, len(group), step):
                with np.errstate(all="ignore"):
                    scanned = _scan_alike(group[start : start + step], size, bins)
                yield from scanned


def _scan_alike(sources: Sequence[Source], size: int, bins: int) -> list[Scanned]:
    shape = sources[0].shape
    block, values = whole(shape), np.empty((len(sources), *shape), np.float32)
    for at, source in enumerate(sources):
        read = source.read(block)
        values[at] = np.nan if isinstance(read, np.ma.MaskedArray) else read
    values = values.reshape(len(sources), size)
    rows = np.arange(len(sources))
    low_at, high_at = values.argmin(1), values.argmax(1)
    lows, highs = values[rows, low_at], values[rows, high_at]
    # float64 has digits to spare for the difference of the two terms of the variance, once the
    # values start from zero.
    shifted = np.subtract(values, lows[:, None], dtype=np.float64)
    means = shifted.sum(1) / size
    variances = np.einsum("ij,ij->i", shifted, shifted) / size - means**2
    figures = zip(
        sources,
        lows.tolist(),
        highs.tolist(),
        values.sum(1, np.float64).tolist(),
        np.sqrt(np.maximum(variances, 0)).tolist(),
        (values == 0).sum(1, np.int16).tolist(),
        _indices(low_at, shape),
        _indices(high_at, shape),
        _bin_counts(shifted, shifted[rows, high_at], bins),
        strict=True,
    )
    scanned: list[Scanned] = []
    for at, (source, low, high, total, std, zeros, lowest, highest, counts) in enumerate(figures):
        if not -np.inf < low <= high < np.inf:
            continue
        mean = total / size
        origin = low if low == high or is_narrow(low, high) else 0
        moments = Moments(size, low, high, origin, mean - origin, std)
        if not bins or low == high:
            histogram = None
        elif max(high - mean, mean - low) < _NO_TAILS * std:
            histogram = Histogram(low, high, tuple(counts), 0, 0, sampled=False)
        else:
            histogram = histogram_of(values[at].astype(np.float64), moments, bins)
        statistics = Statistics(size, moments, zeros, low_at=lowest, high_at=highest)
        scanned.append((source, statistics, histogram))
    return scanned


def _indices(positions: Array, shape: Index) -> list[Index]:
    if not shape:
        return [()] * len(positions)
    return list(zip(*(axis.tolist() for axis in np.unravel_index(positions, shape)), strict=True))


def _bin_counts(shifted: Array, widths: Array, bins: int) -> list[list[int]]:
    """For each row, whose values lie from zero to its width. It overwrites the values."""
    rows = len(shifted)
    if not bins:
        return [[]] * rows
    shifted *= (bins / widths)[:, None]
    places = shifted.astype(np.intp)
    np.clip(places, 0, bins - 1, out=places)
    places += np.arange(rows)[:, None] * bins
    return np.bincount(places.ravel(), minlength=rows * bins).reshape(rows, bins).tolist()
