"""Compares two tensors on the accelerator that holds both, so that only findings reach the host.

It computes in float32 unless a side is float64, as ``torch.isclose`` does: many devices have
nothing wider.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..tensors.accelerator import Accelerator, Pending, Transfers
from ..tensors.scan.blocks import blocks, origin_of
from ..tensors.scan.device import first_positions, phase_of
from ..tensors.scan.grid import pool_with
from ..tensors.scan.statistics import unravelled
from ..tensors.source import Array, Index, Source
from .norms import Norms
from .pictures import FLAGS, ErrorPooler
from .tolerance import Tolerance
from .totals import DifferenceTotals, value_pair

#: The dtypes besides floating ones whose values float32 holds exactly.
_NARROW_INTEGERS = ("bool", "int8", "uint8", "int16")
_SPECIALS = ("nan_in_actual", "nan_in_expected", "inf", "nan_in_both")


def shared_accelerator(actual: Source, expected: Source) -> Accelerator | None:
    """The device that can compare the two exactly enough, if both are on it."""
    computable = all(
        side.metadata.kind == "float" or side.metadata.dtype in _NARROW_INTEGERS
        for side in (actual, expected)
    )
    return actual.accelerator if computable and actual.accelerator == expected.accelerator else None


def start_on_device(
    accelerator: Accelerator,
    sources: tuple[Source, Source],
    tolerance: Tolerance,
    pooler: ErrorPooler | None,
    transfers: Transfers,
) -> Callable[[DifferenceTotals], None]:
    """Launches a kernel for each block. The function returned waits, and adds their findings."""
    steps = pooler.tiling.steps if pooler else None
    limits, started = (tolerance.rtol, tolerance.atol), []
    for block in blocks(sources[0].shape, None, accelerator.block_size, steps):
        origin, shape = origin_of(block), tuple(part.stop - part.start for part in block)
        phase = phase_of(origin, shape, steps) if steps else ()
        pending = accelerator.launch(_kernel, sources, block, *limits, phase, steps)
        started.append((transfers.add(accelerator, pending), shape, origin))
    dtypes = [None if side.metadata.kind == "float" else side.metadata.dtype for side in sources]

    def finish(totals: DifferenceTotals) -> None:
        for fetch, shape, origin in started:
            _add_findings(totals, fetch(), shape, origin, dtypes)
            if pooler:
                pooler.add_cells(fetch()["largest"], origin)
                pooler.mark_cells(fetch()["flags"].astype(np.uint8), origin)

    return finish


def _kernel(
    xp: Any, actual: Any, expected: Any, rtol: float, atol: float, phase: Index, steps: Index | None
) -> Pending:
    shape = tuple(actual.shape)
    given = [
        xp.asarray(side, dtype=side.dtype if side.dtype.itemsize == 8 else xp.float32).reshape(-1)
        for side in (actual, expected)
    ]
    our_nan, their_nan = xp.isnan(given[0]), xp.isnan(given[1])
    measured = xp.isfinite(given[0]) & xp.isfinite(given[1])
    specials = {
        "nan_in_actual": our_nan & ~their_nan,
        "nan_in_expected": their_nan & ~our_nan,
        "inf": ~(measured | our_nan | their_nan) & (given[0] != given[1]),
    }
    ours, theirs = (xp.where(measured, side, 0) for side in given)
    gap = ours - theirs
    absolute, magnitude = xp.abs(gap), xp.abs(theirs)
    mismatched = absolute > atol + rtol * magnitude
    for where in specials.values():
        mismatched = mismatched | where
    first = first_positions(xp, mismatched)
    relative = xp.where(magnitude > 0, absolute / magnitude, 0)
    worst = xp.stack([xp.argmax(xp.where(measured, absolute, -1)), xp.argmax(relative)])
    picked = xp.concatenate([xp.asarray(worst, dtype=xp.int32), first[:-1]])
    picked = xp.where(picked < math.prod(shape), picked, 0)
    outputs = {
        **{name: first_positions(xp, where) for name, where in specials.items()},
        "nan_in_both": first_positions(xp, our_nan & their_nan),
        "mismatched": first[-1],
        "measured": xp.count_nonzero(measured),
        "net_above": xp.count_nonzero(gap > 0) - xp.count_nonzero(gap < 0),
        "picked": picked,
        "actual": given[0][picked],
        "expected": given[1][picked],
        "sums": _scaled_sums(xp, ours, theirs, gap),
    }
    if steps:

        def pooled(values: Any) -> Any:
            cells = xp.asarray(values, dtype=absolute.dtype).reshape(shape)
            return pool_with(xp, partial(xp.amax, axis=2), cells, phase, steps)

        outputs["largest"] = pooled(absolute)
        outputs["flags"] = (
            pooled(our_nan ^ their_nan) * FLAGS["nan_in_actual"]
            + pooled(specials["inf"]) * FLAGS["inf"]
        )
    return outputs


def _scaled_sums(xp: Any, ours: Any, theirs: Any, gap: Any) -> Any:
    """Three scales, and sums of the arrays divided by their squares, which cannot overflow."""
    arrays = [xp.asarray(each, dtype=gap.dtype) for each in (ours, theirs, gap)]
    peaks = [xp.amax(xp.abs(each)) for each in arrays]
    # In two steps, since the reciprocal of one factor might be too small for the dtype.
    roots = [xp.where(peak > 0, xp.sqrt(peak), 1) for peak in peaks]
    a, e, d = (each / root / root for each, root in zip(arrays, roots, strict=True))
    return xp.stack([*roots, *map(xp.sum, (a * a, e * e, d * d, a * e, xp.abs(d)))])


def _add_findings(
    totals: DifferenceTotals,
    found: dict[str, Array],
    shape: Index,
    origin: Index,
    integer_dtypes: list[str | None],
) -> None:
    sides = [
        found[name].astype(dtype) if dtype else found[name]
        for name, dtype in zip(("actual", "expected"), integer_dtypes, strict=True)
    ]
    absolute, relative, *first = (
        value_pair(unravelled(position, shape, origin), sides[0][[at]], sides[1][[at]])
        for at, position in enumerate(found["picked"].tolist())
    )
    totals.offer_absolute(absolute)
    totals.offer_relative(relative)
    totals.add_mismatches(int(found["mismatched"]), first)
    for name in _SPECIALS:
        *positions, count = found[name].tolist()
        totals.add_special(name, count, (unravelled(at, shape, origin) for at in positions))
    norms = _norms(int(found["measured"]), found["sums"].tolist())
    totals.norms += replace(norms, net_above=int(found["net_above"]))


def _norms(count: int, sums: list[float]) -> Norms:
    scales, squares = [root * root for root in sums[:3]], sums[3:6]
    product, absolute = sums[6:]
    ours, theirs, error = (s * math.sqrt(q) for s, q in zip(scales, squares, strict=True))
    cosine = product / math.sqrt(squares[0] * squares[1]) if ours and theirs else 0.0
    if math.isinf(scales[2]):  # a difference overflowed
        return Norms(count, ours, theirs, math.inf, cosine, math.inf)
    return Norms(count, ours, theirs, error, cosine, absolute * scales[2])
