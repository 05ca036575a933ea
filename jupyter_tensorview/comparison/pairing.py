"""Decides which entries of two collections are compared with each other.

Entries pair by path. Those of a file also pair when they were renamed by a rule, transposed or
stored once, as an export does. Whatever is paired is then judged in full, and so is what is not.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..tensors.source import Source
from .items import Item
from .renames import Pairing, Renaming, split_name
from .samples import SamplesByShape, alike_pairs, samples_of

#: Names that an ONNX exporter numbers in order, and so gives to other weights in the next export.
_ANONYMOUS = re.compile(r"onnx::\w+_\d+|val_\d+")

ONNX = "ONNX"


@dataclass(frozen=True)
class CollectionSide:
    """The items of one collection, by path."""

    items: dict[str, Item]
    #: The name of its file's format. ``None`` in memory.
    origin: str | None
    #: How many nodes read each entry, if it is an ONNX file.
    uses: Mapping[str, int]

    def weights(self, paths: Iterable[str]) -> dict[str, Source]:
        """Those that are tensors with enough readable numbers to be known by them."""
        return {
            path: source
            for path in paths
            if (source := self.items[path].source) and self.items[path].is_tensor
            if not source.unavailable and source.metadata.kind != "other"
            if (source.metadata.size or 0) > 1
        }

    def shape(self, path: str) -> tuple[int | str, ...] | None:
        source = self.items[path].source
        return source.metadata.shape if source else None

    def is_anonymous(self, path: str) -> bool:
        """A name such as ``val_1`` may be a user's own, unless it is in an ONNX file."""
        return bool(_ANONYMOUS.fullmatch(path)) and (self.origin == ONNX or "::" in path)


def pair_entries(actual: CollectionSide, expected: CollectionSide) -> list[Pairing]:
    """In the order of `actual`."""
    if not (actual.origin or expected.origin):
        return [Pairing(path, path) for path in actual.items if path in expected.items]
    found = _Pairs(actual, expected)
    for stage in (_by_name, _by_prefix, _by_rule, _anonymous):
        found.take(stage(found))
    found.pairs = _with_transposes_by_rule(found)
    for stage in (_by_tie, _repeats):
        found.pairs += [replace(pair, is_repeat=True) for pair in stage(found)]
    position = {path: at for at, path in enumerate(actual.items)}
    return sorted(found.pairs, key=lambda pair: position[pair.actual])


def common_prefix(longer: Sequence[str], shorter: Sequence[str]) -> tuple[str, int] | None:
    """The ``module.`` that a wrapper puts before each key, and how many paths pair without it."""
    others = set(shorter)
    prefixes = Counter(
        path[: at + 1]
        for path in (longer if others else ())
        for at, char in enumerate(path)
        if char == "." and path[at + 1 :] in others
    )
    return prefixes.most_common(1)[0] if prefixes else None


@dataclass
class _Pairs:
    """Two collections, and the pairs that have been found so far."""

    actual: CollectionSide
    expected: CollectionSide
    pairs: list[Pairing] = field(default_factory=list)

    def take(self, offered: Iterable[Pairing]) -> None:
        """Adds, in order, those whose entries are both still free."""
        ours, theirs = {pair.actual for pair in self.pairs}, {pair.expected for pair in self.pairs}
        for pair in list(offered):
            if pair.actual not in ours and pair.expected not in theirs:
                ours.add(pair.actual)
                theirs.add(pair.expected)
                self.pairs.append(pair)

    def unpaired(self) -> tuple[list[str], list[str]]:
        ours, theirs = {pair.actual for pair in self.pairs}, {pair.expected for pair in self.pairs}
        return (
            [path for path in self.actual.items if path not in ours],
            [path for path in self.expected.items if path not in theirs],
        )

    def unpaired_names(self) -> tuple[list[str], list[str]]:
        """Without the anonymous ones."""
        ours, theirs = self.unpaired()
        return (
            [path for path in ours if not self.actual.is_anonymous(path)],
            [path for path in theirs if not self.expected.is_anonymous(path)],
        )

    def oriented(self, pair: Pairing) -> Pairing:
        """Transposed if the shapes say so. A square matrix stays as it is offered."""
        ours, theirs = self.actual.shape(pair.actual), self.expected.shape(pair.expected)
        if ours is None or len(ours) != 2 or theirs != ours[::-1]:
            return replace(pair, transposed=False) if pair.transposed else pair
        return pair if ours == theirs else replace(pair, transposed=True)

    def fits(self, pair: Pairing) -> bool:
        is_same = self.actual.shape(pair.actual) == self.expected.shape(pair.expected)
        return pair.transposed or is_same


def _by_name(found: _Pairs) -> Iterator[Pairing]:
    ours, theirs = found.unpaired_names()
    common = set(theirs)
    return (found.oriented(Pairing(path, path)) for path in ours if path in common)


def _by_prefix(found: _Pairs) -> Iterator[Pairing]:
    """Only a prefix that one side lacks altogether, so that ``ema.bias`` is not ``bias``."""
    ours, theirs = found.unpaired_names()
    for longer, shorter, other in ((ours, theirs, found.expected), (theirs, ours, found.actual)):
        prefix, _ = common_prefix(longer, shorter) or ("", 0)
        if prefix and not any(path.startswith(prefix) for path in other.items):
            prefixed = set(longer)
            for path in shorter:
                if prefix + path in prefixed:
                    names = (prefix + path, path) if longer is ours else (path, prefix + path)
                    yield found.oriented(Pairing(*names))
            return


def _by_rule(found: _Pairs) -> list[Pairing]:
    """Tensors that are alike show the rules. Constant ones show nothing, and follow the rest."""
    ours, theirs = found.unpaired_names()
    if not (ours and theirs):
        return []
    alike = alike_pairs(
        _varying(samples_of(found.actual.weights(ours), with_transposes=False)),
        _varying(samples_of(found.expected.weights(theirs), with_transposes=True)),
    )
    kept = [path for pair in found.pairs for path in (pair.actual, pair.expected)]
    renaming = Renaming(list(alike), kept, lambda path: (*sorted(found.actual.shape(path) or ()),))
    trial = replace(found, pairs=list(found.pairs))
    trial.take(filter(found.fits, map(found.oriented, renaming.by_name(ours, theirs))))
    targets, sources = _module_links(trial.pairs)
    trial.take(
        found.oriented(pair)
        for pair in renaming.by_prefix(*trial.unpaired_names())
        if _module(pair.expected) in targets.get(_module(pair.actual), [_module(pair.expected)])
        and _module(pair.actual) in sources.get(_module(pair.expected), [_module(pair.actual)])
    )
    # A module may be split or merged, but a tensor does not move from one module to another.
    targets, sources = _module_links(trial.pairs)
    return [
        pair
        for pair in trial.pairs[len(found.pairs) :]
        if len(targets.get(_module(pair.actual), ())) < 2
        or len(sources.get(_module(pair.expected), ())) < 2
    ]


def _varying(samples: SamplesByShape) -> SamplesByShape:
    return {
        shape: [each for each in same if not each.is_constant] for shape, same in samples.items()
    }


def _module(path: str) -> str:
    return path.replace("/", ".").rpartition(".")[0]


def _module_links(pairs: Iterable[Pairing]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """The modules that each module of actual has tensors paired with, and the reverse."""
    targets, sources = defaultdict(set), defaultdict(set)
    for pair in pairs:
        ours, theirs = _module(pair.actual), _module(pair.expected)
        if ours and theirs:
            targets[ours].add(theirs)
            sources[theirs].add(ours)
    return targets, sources


def _anonymous(found: _Pairs) -> Iterator[Pairing]:
    """By value against named weights. Two exports pair in order, as their graphs read them."""
    actual, expected = found.actual, found.expected
    ours, theirs = found.unpaired()
    is_export = [
        side.origin == ONNX or any(map(side.is_anonymous, paths))
        for side, paths in ((actual, ours), (expected, theirs))
    ]
    if is_export[0]:
        ours = sorted(filter(actual.is_anonymous, ours), key=split_name)
    if is_export[1]:
        theirs = sorted(filter(expected.is_anonymous, theirs), key=split_name)
    if all(is_export) and len(ours) == len(theirs):
        yield from map(Pairing, ours, theirs)
    elif is_export[0] != is_export[1] and ours and theirs:
        yield from alike_pairs(
            samples_of(actual.weights(ours), with_transposes=False),
            samples_of(expected.weights(theirs), with_transposes=True),
        )
    yield from (Pairing(path, path) for path in ours if path in expected.items)


def _with_transposes_by_rule(found: _Pairs) -> list[Pairing]:
    """A matrix counts as transposed only if it is so in every layer."""

    def pattern(pair: Pairing) -> object:
        lengths = sorted(found.actual.shape(pair.actual) or (), key=str)
        return split_name(pair.actual).parts, split_name(pair.expected).parts, *lengths

    def is_exception(pair: Pairing) -> bool:
        if not pair.transposed or pattern(pair) not in upright:
            return False
        return not (
            found.actual.is_anonymous(pair.actual) or found.expected.is_anonymous(pair.expected)
        )

    if not any(pair.transposed for pair in found.pairs):
        return found.pairs
    upright = {pattern(pair) for pair in found.pairs if not pair.transposed}
    return [replace(pair, transposed=False) if is_exception(pair) else pair for pair in found.pairs]


def _by_tie(found: _Pairs) -> Iterator[Pairing]:
    """A tied weight, which a file stores once, pairs with whatever its twin pairs with."""
    for side, unpaired in zip((found.actual, found.expected), found.unpaired(), strict=True):
        is_actual = side is found.actual
        lacking = found.expected if is_actual else found.actual
        if not unpaired or lacking.origin in (None, side.origin):
            continue
        paired = {pair.actual if is_actual else pair.expected: pair for pair in found.pairs}
        twins = {source.identity(): paired[path] for path, source in side.weights(paired).items()}
        for path, source in side.weights(unpaired).items():
            if source.identity() is not None and (twin := twins.get(source.identity())):
                yield replace(twin, actual=path) if is_actual else replace(twin, expected=path)


def _repeats(found: _Pairs) -> Iterator[Pairing]:
    """An exporter stores equal weights once, so a tensor has a pair for each node that reads it."""
    ours, theirs = found.unpaired()
    for exported, other, unpaired in (
        (found.actual, found.expected, theirs),
        (found.expected, found.actual, ours),
    ):
        if exported.origin != ONNX or other.origin == ONNX or not unpaired:
            continue
        stored = samples_of(exported.weights(exported.items), with_transposes=True)
        is_actual, spare = exported is found.actual, Counter(exported.uses)
        spare.subtract(pair.actual if is_actual else pair.expected for pair in found.pairs)
        exported_modules = {_module(p.expected if is_actual else p.actual) for p in found.pairs}
        for shape, samples in samples_of(other.weights(unpaired), with_transposes=False).items():
            known = defaultdict(list)
            for each in stored.get(shape, []):
                known[each.values.tobytes()].append(each)
            for sample in samples:
                # An optimizer of graphs drops the node that adds a bias of zeros.
                is_no_op = sample.path.endswith("bias") and not sample.values.any()
                is_no_op = is_no_op and _module(sample.path) in exported_modules
                equal = known[sample.values.tobytes()]
                readable = (each for each in equal if is_no_op or spare[each.path] > 0)
                if same := next(readable, None):
                    spare[same.path] -= 1
                    names = (same.path, sample.path) if is_actual else (sample.path, same.path)
                    yield Pairing(*names, same.transposed)
