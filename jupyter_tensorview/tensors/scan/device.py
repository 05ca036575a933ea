"""Scans a tensor on its accelerator, so that only counts, cells and picks reach the host.

Sums are in float32 unless the values are float64: many devices have nothing wider.
"""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from ..accelerator import Accelerator, Deferred, Pending, Transfers
from ..metadata import Kind
from ..source import Array, Index, Source
from .blocks import blocks, even_spacing, origin_of
from .grid import NAN, NEGATIVE_INF, POSITIVE_INF, Grid, cell_of, pool_with
from .moments import Moments
from .result import ScanRequest, ScanResult, merge_results
from .statistics import FIRST_FEW, Occurrences, Statistics, unravelled

#: By the size of a float: the magnitude above which squares need scaling, and the scale for them.
#: Their reciprocals serve for small values.
_SCALING = {4: (2.0**40, 2.0**-80), 8: (2.0**400, 2.0**-620)}


def start_device_scan(
    accelerator: Accelerator,
    source: Source,
    request: ScanRequest,
    origin: Index,
    total: int,
    transfers: Transfers,
) -> Deferred[ScanResult]:
    """Scans the part, at `origin`, of a tensor that has `total` values."""
    shape, kind, steps = source.shape, source.metadata.kind, request.steps
    spacing = even_spacing(math.prod(shape), request.picks, total) if request.picks else 0
    started = []
    for block in blocks(shape, source.strides, accelerator.block_size, steps):
        corner = tuple(map(operator.add, origin, origin_of(block)))
        lengths = tuple(part.stop - part.start for part in block)
        phase = phase_of(corner, lengths, steps) if steps else ()
        pending = accelerator.launch(_scan_kernel, [source], block, kind, request, phase, spacing)
        started.append((transfers.add(accelerator, pending), lengths, corner))
    return lambda: merge_results(
        [_result_of(fetch(), lengths, corner, steps) for fetch, lengths, corner in started]
    )


def phase_of(origin: Index, shape: Index, steps: Index) -> Index:
    """Where in a cell a block starts, or 0 where it makes no difference and jax would compile."""
    along = zip(origin, shape, steps, strict=True)
    return tuple(at % step if at % step + length > step else 0 for at, length, step in along)


# Kernels. Every value in them is on the device.


def real_on_device(xp: Any, values: Any, kind: Kind) -> Any:
    """The values in a dtype of at least 32 bits. Complex ones give their magnitude."""
    if kind == "complex":
        return xp.where(xp.isnan(values), math.nan, xp.abs(values))
    if values.dtype.itemsize < 4:
        return xp.asarray(values, dtype=xp.float32 if kind == "float" else xp.int32)
    return values


def positions_like(xp: Any, count: int, values: Any) -> Any:
    """``arange(count)`` on the device of `values`. A jax tracer has none, and needs none."""
    return xp.arange(count, dtype=xp.int32, device=getattr(values, "device", None))


def first_positions(xp: Any, found: Any) -> Any:
    """The flat positions of the first few true values, then their count. See `occurrences_of`."""
    running = xp.cumsum(found.reshape(-1), 0, dtype=xp.int32)
    first = xp.searchsorted(running, positions_like(xp, FIRST_FEW, found) + 1)
    return xp.concatenate([xp.asarray(first, dtype=xp.int32), running[-1:]])


def pool_on_device(xp: Any, values: Any, phase: Index, steps: Index) -> Any:
    """The cells of a block of floats, as one array. See `grid_of`."""
    finite = xp.isfinite(values)

    def pooled(array: Any, reduce: Any) -> Any:
        cells = xp.asarray(array, dtype=values.dtype)
        return pool_with(xp, lambda groups: reduce(groups, axis=2), cells, phase, steps)

    return xp.stack(
        [
            pooled(xp.where(finite, values, math.inf), xp.amin),
            pooled(xp.where(finite, values, -math.inf), xp.amax),
            pooled(xp.where(finite, values, 0), xp.sum),
            pooled(finite, xp.sum),
            pooled(xp.isnan(values), xp.amax) * NAN
            + pooled(values == math.inf, xp.amax) * POSITIVE_INF
            + pooled(values == -math.inf, xp.amax) * NEGATIVE_INF,
        ]
    )


def _scan_kernel(
    xp: Any, block: Any, kind: Kind, request: ScanRequest, phase: Index, spacing: int
) -> Pending:
    block = real_on_device(xp, block, kind)
    values = block.reshape(-1)
    floating = kind in ("float", "complex")
    outputs = _moments_kernel(xp, values, floating)
    outputs["zeros"] = xp.count_nonzero(values == 0)
    if floating:
        outputs["nan"] = first_positions(xp, xp.isnan(values))
        outputs["positive_inf"] = first_positions(xp, values == math.inf)
        outputs["negative_inf"] = first_positions(xp, values == -math.inf)
    if request.negatives:
        outputs["negative"] = first_positions(xp, values < 0)
    if request.extremes:
        for end in ("low", "high"):
            outputs[f"{end}_at"] = xp.argmax(xp.asarray(values == outputs[end], dtype=xp.uint8))
    if request.steps and floating:
        outputs["cells"] = pool_on_device(xp, block, phase, request.steps)
    elif request.steps:
        outputs["cells"] = pool_on_device(
            xp, xp.asarray(block, dtype=xp.float32), phase, request.steps
        )
        # float32 would round the extremes of large integers.
        for name, reduce in (("cell_low", xp.amin), ("cell_high", xp.amax)):
            outputs[name] = pool_with(xp, partial(reduce, axis=2), block, phase, request.steps)
    if spacing:
        outputs["picks"] = values[::spacing] + 0  # a copy: a view would keep the block alive
    return outputs


def _moments_kernel(xp: Any, values: Any, floating: bool) -> dict[str, Any]:
    """As `moments.exact_terms`, with `where` in place of each branch."""

    def as_float(array: Any) -> Any:
        return array if floating else xp.asarray(array, dtype=xp.float32)

    finite = xp.isfinite(values)
    count = xp.count_nonzero(finite)
    low = xp.amin(xp.where(finite, values, math.inf) if floating else values)
    high = xp.amax(xp.where(finite, values, -math.inf) if floating else values)
    least, greatest = as_float(low), as_float(high)
    narrow = greatest - least < xp.minimum(xp.abs(least), xp.abs(greatest)) / 4
    origin = xp.where(narrow, low, 0)
    reach = xp.maximum(xp.abs(as_float(low - origin)), xp.abs(as_float(high - origin)))
    bound, factor = _SCALING[reach.dtype.itemsize]
    one = xp.ones_like(reach)
    scale = xp.where(reach > bound, one * factor, xp.where(reach < 1 / bound, one / factor, one))
    terms = xp.where(finite, as_float(values - origin) * scale, 0)
    mean = xp.sum(terms) / count
    deviations = xp.where(finite, terms - mean, 0)
    variance = xp.sum(deviations * deviations) / count
    sums = xp.stack([mean, variance, scale])
    return {"count": count, "low": low, "high": high, "origin": origin, "sums": sums}


# What the host makes of their outputs.


def occurrences_of(found: Array, shape: Index, origin: Index) -> Occurrences:
    """From the output of `first_positions`, for the block of this shape at `origin`."""
    *first, count = found.tolist()
    return Occurrences(count, tuple(unravelled(at, shape, origin) for at in first[:count]))


def grid_of(cells: Array, origin: Index, steps: Index) -> Grid:
    """From the output of `pool_on_device`, for the block at `origin`."""
    low, high, total, count, flags = cells.astype(np.float64)
    low[count == 0] = high[count == 0] = np.nan
    return Grid(low, high, flags.astype(np.uint8), cell_of(origin, steps), total, count)


def _result_of(
    outputs: dict[str, Array], shape: Index, origin: Index, steps: Index | None
) -> ScanResult:
    found = {
        name: occurrences_of(outputs[name], shape, origin)
        for name in ("nan", "positive_inf", "negative_inf", "negative")
        if name in outputs
    }
    moments = _moments_of(outputs)
    low_at, high_at = (
        unravelled(outputs[name].item(), shape, origin) if moments and name in outputs else None
        for name in ("low_at", "high_at")
    )
    zeros = outputs["zeros"].item()
    statistics = Statistics(
        math.prod(shape), moments, zeros, 0, **found, low_at=low_at, high_at=high_at, exact=True
    )
    grid = grid_of(outputs["cells"], origin, steps) if steps else None
    if grid and "cell_low" in outputs:
        grid.low[...], grid.high[...] = outputs["cell_low"], outputs["cell_high"]
    picks = outputs["picks"].astype(np.float64) if "picks" in outputs else None
    return ScanResult(statistics, grid, None if picks is None else picks[np.isfinite(picks)])


def _moments_of(outputs: dict[str, Array]) -> Moments | None:
    count, low, high, origin = (outputs[key].item() for key in ("count", "low", "high", "origin"))
    if not count:
        return None
    if low == high:
        return Moments.constant(low, count)
    mean, variance, scale = outputs["sums"].tolist()
    return Moments(count, low, high, origin, mean / scale, math.sqrt(variance) / scale)
