"""Scans the tensors of a collection under one budget that they all share."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

from ..options import Options
from ..tensors.analysis import Analysis, analyze_many
from ..tensors.content import are_token_ids
from ..tensors.scan.passes import LIMITS
from ..tensors.scan.progress import progress
from ..tensors.scan.small import scan_small
from ..tensors.snapshot import NOT_COMPUTED
from ..tensors.source import Source
from ..tensors.summary import why_no_statistics
from .tree import Leaf

_BINS = 16
#: How many values are sampled in the whole collection, and at most and at least in one tensor.
_SAMPLES, _LARGEST_SAMPLE, _SMALLEST_SAMPLE = 2**22, 2**16, 2**8


def first_aliases(leaves: Sequence[Leaf]) -> dict[Leaf, Leaf]:
    """Maps each tensor to the first one with the same memory and layout, which may be itself."""
    first: dict[Hashable, Leaf] = {}

    def identity(leaf: Leaf) -> Hashable:
        return leaf.source.identity() or id(leaf.source if leaf.tensor is None else leaf.tensor)

    return {leaf: first.setdefault(identity(leaf), leaf) for leaf in leaves}


def why_unread(source: Source, options: Options) -> str | None:
    """Why a tensor's values are not looked at."""
    if source.residence == "lazy" and options.stats != "exact":
        return NOT_COMPUTED
    return _stored(source).unavailable


def analyze_all(
    sources: Sequence[Source], options: Options, pictures: bool
) -> dict[Source, Analysis]:
    """Scans the smallest tensors in full until the budget is spent, and samples the rest."""
    if options.stats == "off":
        return {}
    readable = [
        source
        for source in sources
        if not (why_unread(source, options) or why_no_statistics(source))
    ]
    exact, bins = options.stats == "exact", _BINS * pictures
    sizes = {source: stored_size(source) for source in readable}
    limits = _limits(sizes)
    whole = (source for source in readable if exact or limits[source] >= sizes[source])
    found = {
        source: Analysis(statistics, histogram)
        for source, statistics, histogram in scan_small(whole, bins)
    }
    rest = [source for source in readable if source not in found]
    total = sum(sizes[source] for source in rest)
    with progress(total, shown=exact and total > LIMITS["memory"]) as advance:

        def jobs() -> Iterator[tuple[Source, int]]:
            for source in rest:
                yield source, limits[source]
                advance(sizes[source])

        scanned = analyze_many(jobs(), exact=exact, bins=bins)
    for source, analysis in zip(rest, scanned, strict=True):
        is_ids = source.residence != "disk" and are_token_ids(
            source, source.metadata, analysis.statistics
        )
        found[source] = Analysis(analysis.statistics, ids=True) if is_ids else analysis
    return found


def _limits(sizes: Mapping[Source, int]) -> dict[Source, int]:
    left, limits, sampled = dict(LIMITS), {}, []
    for source, size in sorted(sizes.items(), key=lambda each: each[1]):
        if size <= left[source.residence]:
            left[source.residence] -= size
            limits[source] = size
        else:
            sampled.append(source)
    share = min(max(_SAMPLES // max(len(sampled), 1), _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
    for source in sampled:
        # On disk, each place that a sample visits costs a page.
        limits[source] = max(share // 16, 64) if source.residence == "disk" else share
    return limits


def _stored(source: Source) -> Source:
    packed = source.packed()
    return source if packed is None else packed.values


def stored_size(source: Source) -> int:
    return _stored(source).metadata.size or 0
