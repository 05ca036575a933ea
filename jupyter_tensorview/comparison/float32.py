"""The quick way to a block's errors, for ordinary values of dtypes that float32 holds.

The work is done on chunks that stay in the cache, in reused buffers. Values that lie within
float32 rounding of the tolerance are decided again in float64, so the count of mismatches is the
same as that of `errors.numeric_errors`.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..tensors.scan.buffers import Buffers
from ..tensors.scan.widen import widen
from ..tensors.source import Array
from .errors import BlockErrors
from .norms import Norms
from .tolerance import Tolerance

#: Below this many values, float32 saves no time.
_FEWEST_VALUES = 2**14
_CHUNK = 2**16
_ONES = np.ones(_CHUNK, np.float32)
#: More than the rounding that an error, divided by its bound, can gather.
_MARGIN = 2.0**-21
#: Within this range, a sum of squares or a tolerance neither overflows nor underflows.
_SMALLEST, _LARGEST = 1e-24, 1e36
#: Errors that vary in size by more than this are not a constant offset.
_NO_OFFSET = 0.1


def float32_errors(
    actual: Array, expected: Array, tolerance: Tolerance, buffers: Buffers
) -> BlockErrors | None:
    """``None`` for a block that needs the general way: NaN, masks, or extreme magnitudes.

    Call it with numpy's floating-point warnings off.
    """
    limits = tolerance.rtol, tolerance.atol, tolerance.atol / (tolerance.rtol or 1)
    if actual.size < _FEWEST_VALUES or not (_fits(actual) and _fits(expected)):
        return None
    if not all(not limit or _SMALLEST < limit < _LARGEST for limit in limits):
        return None
    ours, theirs = _flat(actual, buffers, "actual"), _flat(expected, buffers, "expected")
    block = _Float32Block(ours, theirs, tolerance, buffers)
    added = all(block.add(slice(start, start + _CHUNK)) for start in range(0, ours.size, _CHUNK))
    return block.errors() if added else None


def _fits(block: Array) -> bool:
    dtype = block.dtype
    is_narrow = dtype.itemsize <= 2 or (dtype.kind == "f" and dtype.itemsize == 4)
    return is_narrow and type(block) is np.ndarray


def _flat(block: Array, buffers: Buffers, name: str) -> Array:
    if block.dtype != np.float32:
        block = widen(block, buffers.get(name, block.size))
    if block.dtype == np.float32 and block.flags.c_contiguous:
        return block.reshape(-1)
    flat = buffers.get(f"{name} in order", block.size)
    np.copyto(flat.reshape(block.shape), block)
    return flat


class _Float32Block:
    """The errors of one block, gathered a chunk at a time."""

    def __init__(self, ours: Array, theirs: Array, tolerance: Tolerance, buffers: Buffers) -> None:
        self._ours, self._theirs, self._tolerance, self._buffers = ours, theirs, tolerance, buffers
        self._absolute = buffers.get("absolute", ours.size)
        self._mismatched = buffers.get("mismatched", ours.size, bool)
        self._magnitude = buffers.get("magnitude", _CHUNK)
        self._ratio = buffers.get("ratio", _CHUNK)
        self._surely = buffers.get("surely", _CHUNK, bool)
        self._measured: Array | None = None
        self._count = self._infinite = 0
        self._differs = False
        #: The sums of gap * gap, gap * expected, expected * expected and |gap|.
        self._gaps = self._products = self._squares = self._total = 0.0
        #: The largest relative error, and the chunk that has it.
        self._worst: tuple[float, slice] = 0.0, slice(0)

    def add(self, chunk: slice) -> bool:
        """False if the chunk has a NaN, or an infinity that the other side lacks."""
        theirs = self._theirs[chunk]
        gap = np.subtract(self._ours[chunk], theirs, out=self._absolute[chunk])
        gaps = float(gap.dot(gap))
        if not math.isfinite(gaps):
            cleared = self._without_equal_infinities(chunk)
            if cleared is None:
                return False
            theirs, gaps = cleared, float(gap.dot(gap))
        self._squares += float(theirs.dot(theirs))
        if not (gaps or gap.any()):
            self._mismatched[chunk] = False
            return True
        self._differs = True
        self._gaps += gaps
        self._products += float(gap.dot(theirs))
        absolute = np.abs(gap, out=gap)
        self._total += float(absolute.dot(_ONES[: gap.size]))  # quicker than sum()
        magnitude = np.abs(theirs, out=self._magnitude[: gap.size])
        ratio = np.divide(absolute, magnitude, out=self._ratio[: gap.size])
        relative = float(np.fmax.reduce(ratio))
        if relative < self._tolerance.rtol * (1 - _MARGIN):
            self._mismatched[chunk] = False
        else:
            self._count_mismatches(chunk, absolute, magnitude)
        if relative == math.inf:  # an expected 0, which has no relative error
            ratio *= ratio < math.inf  # inf * 0 is NaN, which fmax skips
            relative = float(np.fmax.reduce(ratio))
        if relative > self._worst[0]:
            self._worst = relative, chunk
        return True

    def _without_equal_infinities(self, chunk: slice) -> Array | None:
        """Zeroes the gap where both sides have one infinity. Returns expected, zeroed there too."""
        gap, theirs = self._absolute[chunk], self._theirs[chunk]
        if self._measured is None:
            self._measured = self._buffers.get("measured", self._ours.size, bool)
            self._measured.fill(True)
        finite = np.isfinite(gap, out=self._measured[chunk])
        settled = np.equal(self._ours[chunk], theirs, out=self._surely[: gap.size])
        if not np.logical_or(settled, finite, out=settled).all():
            return None
        self._infinite += gap.size - int(np.count_nonzero(finite))
        # Multiplying the bits by 0 or 1 does not branch, as a masked copy does.
        bits, cleared = gap.view(np.int32), self._magnitude[: gap.size].view(np.int32)
        np.copyto(cleared, finite)
        bits *= cleared
        cleared *= theirs.view(np.int32)
        return cleared.view(np.float32)

    def _count_mismatches(self, chunk: slice, absolute: Array, magnitude: Array) -> None:
        """By ``absolute / (magnitude + atol / rtol) > rtol``. It overwrites `magnitude`."""
        rtol, atol = self._tolerance.rtol, self._tolerance.atol
        ratio, limit = absolute, atol
        if rtol:
            magnitude += atol / rtol
            ratio, limit = np.divide(absolute, magnitude, out=magnitude), rtol
        beyond = np.greater(ratio, limit * (1 - _MARGIN), out=self._mismatched[chunk])
        count = np.count_nonzero(beyond)
        if count and limit:
            surely = np.greater(ratio, limit * (1 + _MARGIN), out=self._surely[: ratio.size])
            if np.count_nonzero(surely) < count:
                unsure = np.flatnonzero(beyond ^ surely)
                ours, theirs = (side[chunk][unsure].astype(float) for side in self._sides())
                beyond[unsure] = np.abs(ours - theirs) > atol + rtol * np.abs(theirs)
                count = np.count_nonzero(beyond)
        self._count += int(count)

    def _sides(self) -> tuple[Array, Array]:
        return self._ours, self._theirs

    def errors(self) -> BlockErrors | None:
        norms = self._norms()
        if norms is None:
            return None
        relative, chunk = self._worst

        def locate() -> int:
            ratio = self._absolute[chunk] / np.abs(self._theirs[chunk])
            return chunk.start + int((ratio == relative).argmax())

        return BlockErrors(
            self._absolute,
            self._mismatched,
            self._count,
            {},
            self._measured,
            norms,
            relative,
            locate,
        )

    def _norms(self) -> Norms | None:
        gaps, squares = self._gaps, self._squares
        if not (_SMALLEST < squares < _LARGEST or not self._theirs.any()):
            return None
        count, expected = self._ours.size - self._infinite, math.sqrt(squares)
        if not self._differs:
            return Norms(count, expected, expected, 0.0, float(expected > 0))
        if not _SMALLEST < gaps < _LARGEST:
            return None
        products, ours = squares + self._products, squares + 2 * self._products + gaps
        if ours < (squares + gaps) / 16:  # actual is much the smaller, and has cancelled out
            ours, products = (float(self._ours.dot(side)) for side in self._sides())
            if not (_SMALLEST < ours < _LARGEST or not self._ours.any()):
                return None
        actual, error = math.sqrt(ours), math.sqrt(gaps)
        cosine = products / actual / expected if actual and expected else 0.0
        norms = Norms(count, actual, expected, error, cosine, self._total)
        if norms.error_spread > _NO_OFFSET:
            return norms
        above = int(np.count_nonzero(np.greater(*self._sides())))
        return replace(norms, net_above=2 * above - count)
