"""Reads the tensors of a collection under budgets that they all share."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from ..options import Options, without_axes
from ..tensors.analysis import Analysis, analyze
from ..tensors.scan.passes import LIMITS
from ..tensors.scan.progress import progress
from ..tensors.snapshot import NOT_COMPUTED, TensorSnapshot, take_snapshot
from ..tensors.source import Source
from ..tensors.summary import why_no_statistics
from .tree import Leaf

#: A collection of at most this many tensors shows their digits.
FEW_TENSORS = 8
_BINS = 16
#: How many values are sampled in the whole collection, and at most and at least in one tensor.
_SAMPLES, _LARGEST_SAMPLE, _SMALLEST_SAMPLE = 2**22, 2**16, 2**8
#: How many values show as digits, by default and at most. A string or an object counts as 16.
_DIGITS, _MOST_DIGITS, _WIDE_CELL = 2000, 20_000, 16
_FEW_ROWS, _FEW_DIGITS = 32, 600
#: A tensor this short takes less room than its statistics would.
_TINY = 4


def first_aliases(leaves: Sequence[Leaf]) -> dict[Leaf, Leaf]:
    """Maps each tensor to the first one with the same memory and layout, which may be itself."""
    first: dict[Hashable, Leaf] = {}
    return {
        leaf: first.setdefault(leaf.source.identity() or id(leaf.tensor), leaf) for leaf in leaves
    }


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
    limits = _limits(readable)
    total, analyses = sum(map(_size, readable)), {}
    with progress(total, shown=exact and total > LIMITS["memory"]) as advance:
        for source in readable:
            analyses[source] = analyze(source, exact=exact, limit=limits[source], bins=bins)
            advance(_size(source))
    return analyses


def _limits(sources: Sequence[Source]) -> dict[Source, int]:
    left, limits, sampled = dict(LIMITS), {}, []
    for source in sorted(sources, key=_size):
        size = _size(source)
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


def _size(source: Source) -> int:
    return _stored(source).metadata.size or 0


def take_digits(leaves: Sequence[Leaf], options: Options) -> dict[Leaf, TensorSnapshot]:
    """Reads the digits of every tensor if they are few or all small, else of the tiny ones."""
    plain = replace(without_axes(options), stats="off", image=False)
    left = min(max(_DIGITS, options.threshold or 0), _MOST_DIGITS)
    readable = [leaf for leaf in leaves if not why_unread(leaf.source, plain)]
    all_small = len(leaves) <= _FEW_ROWS and sum(map(_digit_count, readable)) <= _FEW_DIGITS
    is_model = any(leaf.role for leaf in leaves)
    if is_model or not (all_small or len(leaves) <= FEW_TENSORS):
        readable = [leaf for leaf in readable if _digit_count(leaf) <= _TINY]
    digits = {}
    for leaf in sorted(readable, key=_digit_count):
        corners = replace(plain, threshold=0, edgeitems=min(options.edgeitems or 3, 3))
        snapshot = take_snapshot(leaf.source, plain if _digit_count(leaf) <= left else corners)
        shown = [snapshot, *(part for _, part in snapshot.parts)]
        cost = sum(each.excerpt.values.size for each in shown if each.excerpt) * _cell_width(leaf)
        if cost <= left:
            digits[leaf] = snapshot
            left -= cost
    return digits


def _digit_count(leaf: Leaf) -> int:
    return _size(leaf.source) * _cell_width(leaf)


def _cell_width(leaf: Leaf) -> int:
    return _WIDE_CELL if leaf.source.metadata.kind == "other" else 1
