"""Chooses how to pass over a tensor: all of it, a sample, or only what it really stores."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..accelerator import Deferred, Transfers, ready
from ..source import Array, Index, Packed, Source, cut, whole
from .blocks import BLOCK_SIZE, Window, blocks, origin_of
from .buffers import Buffers
from .device import start_device_scan
from .moments import Moments
from .progress import progress
from .result import ScanRequest, ScanResult, merge_results
from .sample import even_steps, lattice_of
from .scanner import Scanner
from .statistics import FIRST_FEW, Statistics

#: The most values that are read without `exact`, by where they are.
LIMITS = {"memory": 2**28, "device": 2**28, "disk": 2**16, "lazy": 0}
#: A sample's number of values and of places. On disk each place costs a page or more.
_SAMPLE_SIZE = 2**20
_SAMPLE_PLACES = {"memory": 4096, "device": 1024, "disk": 256, "lazy": 0}
_SHORTEST_RUN = 64
_PAGE, _MOST_PAGES = 4096, 1024
#: `scan_many` fetches early once this much is waiting, which bounds its memory.
_MOST_QUEUED_BYTES = 2**25


def scan(
    source: Source, request: ScanRequest, *, exact: bool = False, limit: int | None = None
) -> ScanResult:
    """Reads every value if `exact`, or if there are few enough; otherwise a sample.

    `limit` lowers the number that is few enough. A lazy tensor's sample is empty.
    """
    return _start(source, request, exact, limit, Transfers())()


def scan_many(
    jobs: Iterable[tuple[Source, ScanRequest, int | None]], *, exact: bool = False
) -> list[ScanResult]:
    """`scan` for each source, request and limit, with one transfer for each device."""
    transfers = Transfers()
    results: list[ScanResult] = []
    started: list[Deferred[ScanResult]] = []
    for source, request, limit in jobs:
        finish = _start(source, request, exact, limit, transfers)
        may_wait = source.residence == "device" or source.packed() is not None
        started.append(finish if may_wait else ready(finish()))  # which frees a host sample
        if transfers.queued_bytes > _MOST_QUEUED_BYTES:
            results += [finish() for finish in started]
            started.clear()
    return results + [finish() for finish in started]


def _start(
    source: Source, request: ScanRequest, exact: bool, limit: int | None, transfers: Transfers
) -> Deferred[ScanResult]:
    packed = source.packed()
    if packed is not None:
        values = _start(packed.values, replace(request, steps=None), exact, limit, transfers)
        return lambda: _unpacked(values(), packed, request)
    if source.residence == "lazy" and not exact:
        return ready(ScanResult(Statistics(exact=False)))
    shape, steps = source.shape, request.steps
    stored = _stored_shape(source)
    if stored != shape:
        inner = replace(request, steps=steps and tuple(map(min, steps, stored)))
        core = _start(Window(source, whole(stored)), inner, exact, limit, transfers)
        return lambda: _broadcast(core(), stored, shape, steps)
    size, automatic = math.prod(shape), _automatic_limit(source)
    limit = automatic if limit is None else min(limit, automatic)
    if size > limit and not exact:
        return _start_sample(source, request, min(limit, _SAMPLE_SIZE), transfers)
    if source.residence == "device":
        return source.reduce(partial(_start_on_device, request, size, transfers), _merge_deferred)
    # A lazy array that reduces in its own way does so on workers, where no bar can follow.
    remote = source.residence == "lazy" and type(source).reduce is not Source.reduce
    with progress(size, shown=size > automatic and not remote) as advance:
        return ready(source.reduce(partial(_scan_piece, request, size, advance), merge_results))


def scan_array(
    values: Array, request: ScanRequest, origin: Index | None = None, total: int | None = None
) -> ScanResult:
    """Reads every value of a host array, without the cost of opening a `Source` for it.

    If the array is a part of a tensor, it starts at `origin`, and the tensor has `total` values.
    """
    origin = origin or (0,) * values.ndim
    scanner = Scanner(values.shape, request, origin, total)
    if values.size <= BLOCK_SIZE:
        scanner.add(values, origin)
    else:
        for block in blocks(values.shape, values.strides, BLOCK_SIZE, request.steps):
            scanner.add(cut(values, block), tuple(map(operator.add, origin, origin_of(block))))
    return scanner.result()


def sample_places(source: Source) -> int | None:
    """At how many places a scan without `exact` samples a dense tensor. None if it reads it all."""
    sampled = math.prod(_stored_shape(source)) > _automatic_limit(source)
    return _SAMPLE_PLACES[source.residence] if sampled else None


def _automatic_limit(source: Source) -> int:
    """The most values to read without `exact`. Lower on disk if each value costs a page."""
    if source.automatic_limit is not None:
        return source.automatic_limit
    limit = LIMITS[source.residence]
    if source.residence != "disk" or not source.strides:
        return limit
    along = zip(source.shape, source.strides, strict=True)
    per_page = math.prod(min(n, max(_PAGE // abs(stride), 1)) for n, stride in along if stride)
    return min(limit, _MOST_PAGES * per_page)


def _scan_piece(
    request: ScanRequest,
    total: int,
    advance: Callable[[int], object],
    piece: Source,
    origin: Index,
) -> ScanResult:
    shape = piece.shape
    scanner = Scanner(shape, request, origin, total)
    narrow = piece.metadata.dtype == "bfloat16"
    # Pooling costs more Python for each block, so blocks are as large as the cache allows.
    is_long = request.steps and request.rough and math.prod(shape) > 16 * BLOCK_SIZE
    most = 2 * BLOCK_SIZE if is_long and not piece.metadata.dtype.endswith("64") else BLOCK_SIZE
    buffer = Buffers().get("widened", min(math.prod(shape), most) if narrow else 0)
    for block in blocks(shape, piece.strides, most, request.steps):
        values = piece.read_widened(block, buffer)
        scanner.add(values, tuple(map(operator.add, origin, origin_of(block))))
        advance(values.size)
    return scanner.result()


def _start_on_device(
    request: ScanRequest, total: int, transfers: Transfers, piece: Source, origin: Index
) -> Deferred[ScanResult]:
    if piece.accelerator and 0 not in piece.shape:
        return start_device_scan(piece.accelerator, piece, request, origin, total, transfers)
    if math.prod(piece.shape) <= BLOCK_SIZE:
        read = piece.start_read(whole(piece.shape), transfers)
        return lambda: scan_array(read(), request, origin, total)
    # The device cannot compute with this dtype, so the blocks come over one at a time.
    return ready(_scan_piece(request, total, lambda count: None, piece, origin))


def _merge_deferred(parts: Sequence[Deferred[ScanResult]]) -> Deferred[ScanResult]:
    return lambda: merge_results([finish() for finish in parts])


def _start_sample(
    source: Source, request: ScanRequest, size: int, transfers: Transfers
) -> Deferred[ScanResult]:
    if size < 1:
        return ready(ScanResult(Statistics(exact=False)))
    places = max(min(_SAMPLE_PLACES[source.residence], size // _SHORTEST_RUN), 1)
    lattice = lattice_of(source, request.steps or even_steps(source.shape, places), size)
    read = lattice.start_read(source, transfers)

    def finish() -> ScanResult:
        found = scan_array(read(), replace(request, steps=request.steps and lattice.runs))
        statistics = found.statistics.mapped(lambda at: [lattice.place(at)])
        return replace(found, statistics=replace(statistics, exact=False))

    return finish


def _stored_shape(source: Source) -> Index:
    """The shape with each broadcast axis cut to one value."""
    shape, strides = source.shape, source.strides
    if not strides or 0 not in strides or 0 in shape:
        return shape
    return tuple(length if stride else 1 for length, stride in zip(shape, strides, strict=True))


def _broadcast(found: ScanResult, stored: Index, shape: Index, steps: Index | None) -> ScanResult:
    """The result for a broadcast tensor, from that for the values that it stores."""

    def places(index: Index) -> Iterator[Index]:
        along = zip(index, stored, shape, strict=True)
        choices = ([at] if kept == n else range(min(n, FIRST_FEW)) for at, kept, n in along)
        return itertools.islice(itertools.product(*choices), FIRST_FEW)

    grid = found.grid
    if grid and steps:
        cells = [-(-length // step) for length, step in zip(shape, steps, strict=True)]
        grid = grid.mapped(lambda array: np.broadcast_to(array, cells))
    copies = math.prod(shape) // math.prod(stored)
    return replace(found, statistics=found.statistics.mapped(places, copies), grid=grid)


def _unpacked(found: ScanResult, packed: Packed, request: ScanRequest) -> ScanResult:
    """The result for a sparse or ragged tensor, from that for the values that it stores."""
    statistics = found.statistics.mapped(lambda index: [packed.locate(index[0])])
    # A sample of the stored values stands with the same share of the zeros.
    zeros = packed.implicit_zeros
    if not statistics.exact:
        zeros = zeros * statistics.size // packed.values.shape[0]
    if not zeros:
        return replace(found, statistics=statistics)
    zero = 0 if packed.values.metadata.kind in ("int", "bool") else 0.0
    statistics += Statistics(zeros, Moments.constant(zero, zeros), zeros)
    picks = found.picks
    if picks is not None:  # the zeros take their share of the picks
        share = min(zeros, request.picks * zeros // statistics.size)
        picks = np.append(picks[:: -(-picks.size // (request.picks - share)) or 1], np.zeros(share))
    return replace(found, statistics=statistics, picks=picks)
