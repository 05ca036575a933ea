"""Compares two collections: measures each pair of entries, and has the judge account for all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..options import Options
from ..tensors.accelerator import Deferred
from ..tensors.metadata import Metadata
from ..tensors.scan.progress import progress
from ..tensors.shown import ShownTensor
from ..tensors.source import SourceProvider
from .items import Item, list_items
from .judge import JudgedItems, exactly, judge_pair, judge_unpaired
from .measure import SharedPass
from .modules import ignored_on_load
from .norms import Norms
from .pairing import ONNX, CollectionSide, common_prefix, pair_entries
from .permuted import Permuted, TransposedMatrix
from .renames import Pairing, described
from .snapshot import CollectionComparison, ComparedEntry, TensorComparison, first_few
from .stored import FileObject
from .tensors import compare_tensors, is_slow, start_comparison
from .tolerance import GivenTolerance, tolerance_for
from .verdict import Verdict

#: How many entries are listed, and how many more a front end can sort and filter.
_MOST_LISTED, _MOST_KEPT = 100, 5000
_MOST_QUEUED_BYTES = 2**25

_Sides = Mapping[Pairing, tuple[Item, Item]]


def compare_collections(
    actual: object, expected: object, given: GivenTolerance
) -> tuple[CollectionComparison, dict[str, object]]:
    """The comparison, and the tensors for a front end to explore, the most different first."""
    listed = list_items(actual, expected, given=given)
    origins = _origin(actual), _origin(expected)
    if origins.count(ONNX) == 1:
        _mark_graph_constants(listed.actual if origins[0] == ONNX else listed.expected)
    for model, stored in ((actual, listed.expected), (expected, listed.actual)):
        for path in ignored_on_load(model, stored) if any(origins) else ():
            stored[path] = replace(stored[path], role="extra")
    # Settings are never renamed, and are listed only where they differ.
    settings = {
        path: (item, other)
        for path, item in listed.actual.items()
        if (other := listed.expected.get(path)) and "setting" in (item.role, other.role)
    }
    ours = _side_of(actual, listed.actual, settings)
    theirs = _side_of(expected, listed.expected, settings)
    sides = {pair: _oriented(ours, theirs, pair) for pair in pair_entries(ours, theirs)}
    entries = list(_judged_entries(sides, given, in_files=all(origins)))
    pairs = [(pair.actual, pair.expected) for pair in sides] + [(path, path) for path in settings]
    others = [*listed.verdicts, *(judge_pair(at, *both, exactly) for at, both in settings.items())]
    judged = JudgedItems(
        (*(entry.judged for entry in entries), *others, *judge_unpaired(listed, pairs))
    )

    only_actual, our_extras = _unpaired(ours, {pair.actual for pair in sides})
    only_expected, their_extras = _unpaired(theirs, {pair.expected for pair in sides})
    ranked = sorted(entries, key=_severity, reverse=True)
    differing = [entry for entry in entries if entry.judged.verdict is Verdict.MISMATCH]
    worst = max(filter(_largest_error, entries), key=_largest_error, default=None)
    is_ranked = any(origins)
    shown, unlisted = _kept(ranked if is_ranked else entries, [*differing[:1], worst, *ranked])
    differences = [entry.pair.difference for entry in entries if entry.pair.difference]
    found = CollectionComparison(
        _name(actual),
        _name(expected),
        given,
        judged.verdict,
        mismatched=sum(item.count for item in judged.items if not item.verdict),
        common=len(entries),
        differing=len(differing),
        changed=sum(bool(entry.judged.verdict and entry.has_changed) for entry in entries),
        failed_by_scaled_atol=sum(each.passes_usual_atol for each in differences),
        uncompared=first_few([e.judged for e in entries if e.judged.verdict is Verdict.INCOMPLETE]),
        other_differences=first_few([e for e in others if e.verdict is Verdict.MISMATCH]),
        other_uncompared=first_few([e for e in others if e.verdict is Verdict.INCOMPLETE]),
        notes=first_few([each for each in listed.verdicts if each.verdict and each.reason]),
        renamed=sum(pair.actual != pair.expected and not pair.is_repeat for pair in sides),
        repeats=first_few([pair.path for pair in sides if pair.is_repeat]),
        renames=first_few(described(sides)),
        transposed=sum(pair.transposed for pair in sides),
        listed=shown,
        unlisted=unlisted,
        ranked=is_ranked,
        only_actual=first_few(only_actual),
        only_expected=first_few(only_expected),
        left_out=first_few(our_extras + their_extras),
        hint=_prefix_hint("actual", only_actual, only_expected)
        or _prefix_hint("expected", only_expected, only_actual),
        norms=_overall_norms(entry.pair for entry in entries),
        disagreements=frozenset(name for each in differences for name in each.disagreements),
        first=next(iter(differing), None),
        worst=worst or next((entry for entry in entries if entry.pair.largest_error), None),
        pictured=_pictured(ranked, sides),
    )
    return found, _explorable(ranked[:_MOST_KEPT], sides)


def _origin(obj: object) -> str | None:
    return obj._origin()[1] if isinstance(obj, FileObject) else None


def _side_of(obj: Any, items: dict[str, Item], settings: Container[str]) -> CollectionSide:
    nodes = obj.graph.graph.node if _origin(obj) == ONNX and obj.graph else ()
    entries = {path: item for path, item in items.items() if path not in settings}
    return CollectionSide(entries, _origin(obj), Counter(name for n in nodes for name in n.input))


def _name(obj: object) -> str:
    return obj._origin()[0] if isinstance(obj, FileObject) else type(obj).__name__


def _mark_graph_constants(items: dict[str, Item]) -> None:
    """An export's shapes, axes and scalars belong to its graph, so a module need not have them."""
    for path, item in items.items():
        is_a_modules = "." in path and "/" not in path
        if item.source and not is_a_modules:
            metadata = item.source.metadata
            if metadata.kind != "float" or metadata.size == 1 or "/Constant" in path:
                items[path] = replace(item, role="extra")


def _oriented(ours: CollectionSide, theirs: CollectionSide, pair: Pairing) -> tuple[Item, Item]:
    """The side in a file is the one to transpose, since it alone can be held for the explorer."""
    actual, expected = ours.items[pair.actual], theirs.items[pair.expected]
    if not pair.transposed:
        return actual, expected
    if isinstance(expected.value, SourceProvider):
        return actual, _transposed(expected)
    return _transposed(actual), expected


def _transposed(item: Item) -> Item:
    matrix = TransposedMatrix(item.value) if isinstance(item.value, SourceProvider) else None
    return replace(item, value=matrix, source=item.source and Permuted(item.source, (1, 0)))


def _judged_entries(
    sides: _Sides, given: GivenTolerance, in_files: bool
) -> Iterator[ComparedEntry]:
    """In order. The pairs on a device are started in batches, each of which is one transfer."""
    sources = [item.source for both in sides.values() for item in both if item.source]
    size = sum(source.metadata.size or 0 for source in sources) // 2
    with progress(size, shown=is_slow(size, *sources)) as advance:
        shared = SharedPass(advance)
        started: list[Deferred[ComparedEntry]] = []
        for pairing, both in sides.items():
            started.append(_start_entry(pairing, both, given, in_files, shared))
            if not 0 < shared.transfers.queued_bytes < _MOST_QUEUED_BYTES:
                yield from (finish() for finish in started)
                started.clear()
        yield from (finish() for finish in started)


def _start_entry(
    pairing: Pairing,
    both: tuple[Item, Item],
    given: GivenTolerance,
    in_files: bool,
    shared: SharedPass,
) -> Deferred[ComparedEntry]:
    ours, theirs = both[0].source, both[1].source
    measured = None
    if ours and theirs:
        tolerance = tolerance_for(ours, theirs, given, in_files)
        # Two Python numbers are most often settings, of which 1e-8 and 0 are far apart.
        if given[1] is None and not (both[0].is_tensor or both[1].is_tensor) and tolerance.atol:
            tolerance = replace(tolerance, atol=0, basis="Python floats")
        measured = start_comparison(ours, theirs, tolerance, shared)

    def finish() -> ComparedEntry:
        pair = measured() if measured else TensorComparison(both[0].summary, both[1].summary, 0)
        return ComparedEntry(pairing, pair, judge_pair(pairing.path, *both, pair.as_rule))

    return finish


def _overall_norms(pairs: Iterable[TensorComparison]) -> Norms:
    """Beside floats, equal integers are left out: token ids or a step count would swamp them."""
    measured = [(pair, pair.difference.norms) for pair in pairs if pair.difference]
    has_floats = not all(_are_integers(pair) for pair, norms in measured if norms.count)
    counted = (n for pair, n in measured if n.error or not (has_floats and _are_integers(pair)))
    return sum(counted, Norms())


def _are_integers(pair: TensorComparison) -> bool:
    sides = pair.actual, pair.expected
    return all(isinstance(side, Metadata) and side.kind in ("int", "bool") for side in sides)


def _explorable(entries: Iterable[ComparedEntry], sides: _Sides) -> dict[str, object]:
    return {
        f"{side}:{entry.path}": ShownTensor(item.value, entry.pair.marks)
        for entry in entries
        if entry.pair.difference and all(item.is_tensor for item in sides[entry.pairing])
        for side, item in zip(("actual", "expected"), sides[entry.pairing], strict=True)
    }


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


def _pictured(ranked: Sequence[ComparedEntry], sides: _Sides) -> ComparedEntry | None:
    for entry in ranked:
        ours, theirs = (item.source for item in sides[entry.pairing])
        if entry.pair.difference and entry.pair.mismatched and ours and theirs:
            tolerance = entry.pair.difference.tolerance
            pair = compare_tensors(ours, theirs, (tolerance.rtol, tolerance.atol), Options())
            return replace(entry, pair=pair)
    return None


def _unpaired(side: CollectionSide, paired: set[str]) -> tuple[list[str], list[str]]:
    """The paths that the other side is missing, and those that it need not have."""
    unpaired = [path for path in side.items if path not in paired]
    return (
        [path for path in unpaired if side.items[path].role != "extra"],
        [path for path in unpaired if side.items[path].role == "extra"],
    )


def _largest_error(entry: ComparedEntry) -> float:
    largest = entry.pair.largest_error
    return largest[0] if largest else 0


def _severity(entry: ComparedEntry) -> tuple[bool, bool, float, float]:
    """Mismatches first; among them what no tolerance would excuse; then by relative change."""
    difference, differs = entry.pair.difference, entry.judged.verdict is Verdict.MISMATCH
    if difference is None or (differs and entry.judged.reason):
        return differs, not entry.judged.verdict, 0, 0
    change = difference.norms.relative_error
    return differs, bool(difference.disagreements), change, _largest_error(entry)


def _prefix_hint(side: str, longer: Sequence[str], shorter: Sequence[str]) -> str | None:
    prefix, count = common_prefix(longer, shorter) or ("", 0)
    hint = f"without the prefix {prefix!r} in {side}, {count:,} of these would pair up"
    return hint if count else None
