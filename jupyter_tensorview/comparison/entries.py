"""Compares two collections entry by entry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from ..options import Options
from ..tensors.accelerator import Deferred, ready
from ..tensors.metadata import Metadata
from ..tensors.scan.progress import progress
from ..tensors.shown import ShownTensor
from ..tensors.source import Source, SourceProvider
from .measure import SharedPass
from .norms import Norms
from .operands import OpenedCollection, Operand
from .pairing import Pairing, common_prefix, pair_entries
from .permuted import Permuted, TransposedMatrix
from .snapshot import CollectionComparison, ComparedEntry, TensorComparison, UnpairedPaths
from .tensors import compare_tensors, is_slow, start_comparison, unaccounted_values
from .tolerance import GivenTolerance

#: How many entries are listed, and how many more a front end can sort and filter.
_MOST_LISTED, _MOST_KEPT = 100, 5000
_MOST_PATHS = 12
_MOST_QUEUED_BYTES = 2**25


def compare_collections(
    actual: OpenedCollection, expected: OpenedCollection, given: GivenTolerance
) -> tuple[CollectionComparison, dict[str, object]]:
    """The comparison, and the tensors for a front end to explore, the most different first."""
    pairings = pair_entries(actual, expected)
    sides = {pairing: _sides(actual, expected, pairing) for pairing in pairings}
    sources = [side for both in sides.values() for side in both if isinstance(side, Source)]
    size = sum(source.metadata.size or 0 for source in sources) // 2
    with progress(size, shown=is_slow(size, *sources)) as advance:
        pairs = _compare_pairs(sides.values(), given, SharedPass(advance))
        entries = list(map(ComparedEntry, pairings, pairs))
    ranked = sorted(entries, key=_severity, reverse=True)
    differing = [entry for entry in entries if entry.pair.mismatched]
    worst = max(filter(_largest_error, entries), key=_largest_error, default=None)
    from_files = not actual.origin == expected.origin == "memory"
    listed, unlisted = _kept(ranked if from_files else entries, [*differing[:1], worst, *ranked])
    ours, our_extras = _unpaired(actual, expected, {pairing.actual for pairing in pairings})
    theirs, their_extras = _unpaired(expected, actual, {pairing.expected for pairing in pairings})
    unpaired = [
        *map(actual.operands.__getitem__, ours),
        *map(expected.operands.__getitem__, theirs),
    ]
    differences = [entry.pair.difference for entry in entries if entry.pair.difference]
    found = CollectionComparison(
        actual.name,
        expected.name,
        given,
        mismatched=sum(e.pair.mismatched for e in entries) + sum(map(unaccounted_values, unpaired)),
        common=len(entries),
        differing=len(differing),
        uncompared=sum(bool(e.pair.why_not_compared) and not e.pair.mismatched for e in entries),
        renamed=sum(pairing.actual != pairing.expected for pairing in pairings),
        transposed=sum(pairing.transposed for pairing in pairings),
        listed=listed,
        unlisted=unlisted,
        ranked=from_files,
        only_actual=_first_paths(ours),
        only_expected=_first_paths(theirs),
        left_out=_first_paths(our_extras + their_extras),
        hint=_prefix_hint("actual", ours, theirs) or _prefix_hint("expected", theirs, ours),
        norms=_overall_norms(entry.pair for entry in entries),
        disagreements=frozenset(name for each in differences for name in each.disagreements),
        first=next(iter(differing), None),
        worst=worst or next((entry for entry in entries if entry.pair.largest_error), None),
        pictured=_pictured(ranked, sides, given),
    )
    return found, _explorable(ranked[:_MOST_KEPT], actual, expected)


def _overall_norms(pairs: Iterable[TensorComparison]) -> Norms:
    """Beside floats, equal integers are left out: token ids or a step count would swamp them."""
    measured = [(pair, pair.difference.norms) for pair in pairs if pair.difference]
    has_floats = not all(_are_integers(pair) for pair, norms in measured if norms.count)
    counted = (n for pair, n in measured if n.error or not (has_floats and _are_integers(pair)))
    return sum(counted, Norms())


def _are_integers(pair: TensorComparison) -> bool:
    sides = pair.actual, pair.expected
    return all(isinstance(side, Metadata) and side.kind in ("int", "bool") for side in sides)


def _transposes_actual(expected: OpenedCollection, pairing: Pairing) -> bool:
    """The side in a file is the one to transpose, since it alone can be held for the explorer."""
    return not isinstance(expected.tensors.get(pairing.expected), SourceProvider)


def _sides(
    actual: OpenedCollection, expected: OpenedCollection, pairing: Pairing
) -> tuple[Operand, Operand]:
    ours, theirs = actual.operands[pairing.actual], expected.operands[pairing.expected]
    if not (pairing.transposed and isinstance(ours, Source) and isinstance(theirs, Source)):
        return ours, theirs
    if _transposes_actual(expected, pairing):
        return Permuted(ours, (1, 0)), theirs
    return ours, Permuted(theirs, (1, 0))


def _explorable(
    entries: Iterable[ComparedEntry], actual: OpenedCollection, expected: OpenedCollection
) -> dict[str, object]:
    tensors: dict[str, object] = {}
    for entry in entries:
        pairing = entry.pairing
        both = [actual.tensors.get(pairing.actual), expected.tensors.get(pairing.expected)]
        if pairing.transposed:
            at = 0 if _transposes_actual(expected, pairing) else 1
            matrix = both[at]
            both[at] = TransposedMatrix(matrix) if isinstance(matrix, SourceProvider) else None
        if entry.pair.difference and all(tensor is not None for tensor in both):
            for side, tensor in zip(("actual", "expected"), both, strict=True):
                tensors[f"{side}:{entry.path}"] = ShownTensor(tensor, entry.pair.marks)
    return tensors


def _kept(
    entries: Sequence[ComparedEntry], by_priority: Iterable[ComparedEntry | None]
) -> tuple[tuple[ComparedEntry, ...], tuple[ComparedEntry, ...]]:
    """The entries to list and those to keep unlisted, each in the order of `entries`."""
    wanted = list(dict.fromkeys(filter(None, by_priority)))
    listed, unlisted = set(wanted[:_MOST_LISTED]), set(wanted[_MOST_LISTED:_MOST_KEPT])
    return (
        tuple(entry for entry in entries if entry in listed),
        tuple(entry for entry in entries if entry in unlisted),
    )


def _pictured(
    ranked: Sequence[ComparedEntry],
    sides: dict[Pairing, tuple[Operand, Operand]],
    given: GivenTolerance,
) -> ComparedEntry | None:
    for entry in ranked:
        ours, theirs = sides[entry.pairing]
        is_measured = entry.pair.difference and entry.pair.mismatched
        if is_measured and isinstance(ours, Source) and isinstance(theirs, Source):
            return replace(entry, pair=compare_tensors(ours, theirs, given, Options()))
    return None


def _unpaired(
    collection: OpenedCollection, other: OpenedCollection, paired: set[str]
) -> tuple[list[str], list[str]]:
    """The paths that count as missing from the other side, and those that are not weights.

    A module may hold tensors outside its ``state_dict``, and an ONNX file has constants.
    """
    is_export = collection.origin == "onnx" != other.origin
    missing, left_out = [], []
    for path, operand in collection.operands.items():
        if path in paired:
            continue
        if path in collection.attributes or (is_export and _is_graph_constant(path, operand)):
            left_out.append(path)
        else:
            missing.append(path)
    return missing, left_out


def _first_paths(paths: Sequence[str]) -> UnpairedPaths:
    return UnpairedPaths(len(paths), tuple(paths[:_MOST_PATHS]))


def _is_graph_constant(path: str, operand: Operand) -> bool:
    if not isinstance(operand, Source):
        return False
    return operand.metadata.kind != "float" or operand.metadata.size == 1 or "/Constant" in path


def _compare_pairs(
    pairs: Iterable[tuple[Operand, Operand]], given: GivenTolerance, shared: SharedPass
) -> Iterator[TensorComparison]:
    """In order. The pairs on a device are started in batches, each of which is one transfer."""
    started: list[Deferred[TensorComparison]] = []
    for actual, expected in pairs:
        if isinstance(actual, Source) and isinstance(expected, Source):
            started.append(start_comparison(actual, expected, given, shared))
        else:
            started.append(ready(_compare_plain(actual, expected)))
        if not 0 < shared.transfers.queued_bytes < _MOST_QUEUED_BYTES:
            yield from (finish() for finish in started)
            started.clear()
    yield from (finish() for finish in started)


def _compare_plain(actual: Operand, expected: Operand) -> TensorComparison:
    """Two entries of which at least one is not a tensor."""
    count = max(unaccounted_values(actual), unaccounted_values(expected))
    pair = TensorComparison(_described(actual), _described(expected), count)
    if isinstance(actual, Source) or isinstance(expected, Source):
        return replace(pair, why_not_compared="only one side holds numbers")
    same = _equal(actual.value, expected.value)
    if same is None:
        return replace(pair, mismatched=0, why_not_compared="these objects do not define equality")
    return replace(pair, mismatched=int(not same))


def _described(operand: Operand) -> Metadata | str:
    return operand.metadata if isinstance(operand, Source) else operand.text


def _equal(one: Any, other: Any) -> bool | None:
    """``None`` for objects of one class that can only say whether they are the same object."""
    if one is other:
        return True
    defines_equality = any("__eq__" in vars(base) for base in type(one).__mro__[:-1])
    if type(one) is type(other) and not (defines_equality or _is_singleton(one)):
        return None
    try:
        same = one == other
    except Exception:  # noqa: BLE001 - the user's own __eq__ may raise anything
        return None
    return bool(same) if isinstance(same, bool | np.bool_) else None


def _is_singleton(value: object) -> bool:
    """Classes, functions, enum members and dtypes, for which identity is equality."""
    return callable(value) or isinstance(value, Enum) or type(value).__name__ == "dtype"


def _largest_error(entry: ComparedEntry) -> float:
    largest = entry.pair.largest_error
    return largest[0] if largest else 0


def _severity(entry: ComparedEntry) -> tuple[bool, bool, float, float]:
    """Mismatches first; among them what no tolerance would excuse; then by relative change."""
    pair, difference = entry.pair, entry.pair.difference
    if difference is None:
        return pair.mismatched > 0, pair.mismatched > 0 or bool(pair.why_not_compared), 0, 0
    change = difference.norms.relative_error
    return pair.mismatched > 0, bool(difference.disagreements), change, _largest_error(entry)


def _prefix_hint(side: str, longer: Sequence[str], shorter: Sequence[str]) -> str | None:
    prefix, count = common_prefix(longer, shorter) or ("", 0)
    hint = f"without the prefix {prefix!r} in {side}, {count:,} of these would pair up"
    return hint if count else None
