"""Chooses how to pass over a tensor: all of it, a sample, or only what it really stores."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..source import Array, Index, Packed, Source, cut
from .blocks import BLOCK_SIZE, Window, blocks, origin_of
from .device import DEVICE_BLOCK_SIZE, add_resident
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


def scan(
    source: Source, request: ScanRequest, *, exact: bool = False, limit: int | None = None
) -> ScanResult:
    """Reads every value if `exact`, or if there are few enough; otherwise a sample.

    `limit` lowers the number that is few enough. A lazy tensor's sample is empty.
    """
    packed = source.packed()
    if packed is not None:
        return _scan_packed(packed, request, exact, limit)
    if source.residence == "lazy" and not exact:
        return ScanResult(Statistics(exact=False))
    shape = source.shape
    stored = _stored_shape(source)
    if stored != shape:
        return _scan_broadcast(source, stored, request, exact, limit)
    size, automatic = math.prod(shape), _automatic_limit(source)
    limit = automatic if limit is None else min(limit, automatic)
    if size > limit and not exact:
        return _scan_sample(source, request, min(limit, _SAMPLE_SIZE))
    # A lazy array that reduces in its own way does so on workers, where no bar can follow.
    remote = source.residence == "lazy" and type(source).reduce is not Source.reduce
    with progress(size, shown=size > automatic and not remote) as advance:
        return source.reduce(partial(_scan_piece, request, size, advance), merge_results)


def scan_array(values: Array, request: ScanRequest) -> ScanResult:
    """Reads every value of a host array, without the cost of opening a `Source` for it."""
    scanner = Scanner(values.shape, request)
    for block in blocks(values.shape, values.strides, steps=request.steps):
        scanner.add(cut(values, block), origin_of(block))
    return scanner.result()


def sample_places(source: Source) -> int | None:
    """At how many places a scan without `exact` samples a dense tensor. None if it reads it all."""
    sampled = math.prod(_stored_shape(source)) > _automatic_limit(source)
    return _SAMPLE_PLACES[source.residence] if sampled else None


def _automatic_limit(source: Source) -> int:
    """The most values to read without `exact`. Lower on disk if each value costs a page."""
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
    on_device = piece.residence == "device"
    most = DEVICE_BLOCK_SIZE if on_device else BLOCK_SIZE
    for block in blocks(shape, piece.strides, most, request.steps):
        corner = tuple(map(operator.add, origin, origin_of(block)))
        done = scanner.statistics.size
        if on_device:
            add_resident(scanner, piece, block, corner)
        else:
            scanner.add(piece.read(block), corner)
        advance(scanner.statistics.size - done)
    return scanner.result()


def _scan_sample(source: Source, request: ScanRequest, size: int) -> ScanResult:
    if size < 1:
        return ScanResult(Statistics(exact=False))
    places = max(min(_SAMPLE_PLACES[source.residence], size // _SHORTEST_RUN), 1)
    lattice = lattice_of(source, request.steps or even_steps(source.shape, places), size)
    found = scan_array(lattice.read(source), replace(request, steps=request.steps and lattice.runs))
    statistics = found.statistics.mapped(lambda at: [lattice.place(at)])
    return replace(found, statistics=replace(statistics, exact=False))


def _stored_shape(source: Source) -> Index:
    """The shape with each broadcast axis cut to one value."""
    shape, strides = source.shape, source.strides
    if not strides or 0 not in strides or 0 in shape:
        return shape
    return tuple(length if stride else 1 for length, stride in zip(shape, strides, strict=True))


def _scan_broadcast(
    source: Source, stored: Index, request: ScanRequest, exact: bool, limit: int | None
) -> ScanResult:
    shape, steps = source.shape, request.steps
    core = Window(source, tuple(slice(0, length) for length in stored))
    inner = replace(request, steps=steps and tuple(map(min, steps, stored)))
    found = scan(core, inner, exact=exact, limit=limit)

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


def _scan_packed(
    packed: Packed, request: ScanRequest, exact: bool, limit: int | None
) -> ScanResult:
    found = scan(packed.values, replace(request, steps=None), exact=exact, limit=limit)
    statistics = found.statistics.mapped(lambda index: [packed.locate(index[0])])
    # A sample of the stored values stands with the same share of the zeros.
    zeros = packed.implicit_zeros
    if not found.exact:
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
