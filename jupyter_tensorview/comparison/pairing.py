"""Decides which entries of two collections are compared with each other.

Entries pair by path. Weights from a file also pair when they were renamed or transposed, as an
export does. A small sample of the values only proposes such a pair: it is then compared in full.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..tensors.metadata import widened
from ..tensors.source import Array, Index, Source
from .operands import OpenedCollection

#: Names that an ONNX exporter numbers in order, and so gives to other weights in the next export.
_GENERATED = re.compile(r"onnx::\w+_\d+|val_\d+")
_SAMPLE_SIZE = 256
#: Samples are alike below this share of the distance between unrelated values of one tensor,
#: which leaves room for fine-tuning and quantization; or, for a constant tensor, below the floor.
_ALIKE, _FLOOR = 0.4, 1e-3
#: With more candidate pairs of one shape than this, only identical samples pair.
_MOST_CANDIDATES = 2**20


@dataclass(frozen=True)
class Pairing:
    """The paths of two entries."""

    actual: str
    expected: str
    transposed: bool = False


def pair_entries(actual: OpenedCollection, expected: OpenedCollection) -> list[Pairing]:
    """In the order of `actual`."""
    if actual.origin == expected.origin == "memory":
        return [Pairing(path, path) for path in actual.operands if path in expected.operands]
    pairs: list[Pairing] = []
    for stage in (_by_name, _by_prefix, _by_values, _by_generated_name, _by_tie, _repeats):
        pairs += list(stage(_Progress(actual, expected, tuple(pairs))))
    position = {path: at for at, path in enumerate(actual.operands)}
    return sorted(pairs, key=lambda pair: position[pair.actual])


def common_prefix(longer: Sequence[str], shorter: Sequence[str]) -> tuple[str, int] | None:
    """The ``module.`` that a wrapper puts before each key, and how many paths pair without it."""
    others = set(shorter)
    prefixes = Counter(
        path[: at + 1]
        for path in longer
        for at, char in enumerate(path)
        if char == "." and path[at + 1 :] in others
    )
    return prefixes.most_common(1)[0] if prefixes else None


@dataclass(frozen=True)
class _Progress:
    """Two collections, and the pairs that earlier stages have found."""

    actual: OpenedCollection
    expected: OpenedCollection
    pairs: Sequence[Pairing]

    def unpaired(self) -> tuple[list[str], list[str]]:
        ours, theirs = {pair.actual for pair in self.pairs}, {pair.expected for pair in self.pairs}
        return (
            [path for path in self.actual.operands if path not in ours],
            [path for path in self.expected.operands if path not in theirs],
        )

    def by_shape(self, actual: str, expected: str) -> Pairing:
        """Transposed only if the shapes say so: a square matrix in the wrong order is a fault."""
        ours, theirs = _weight(self.actual, actual), _weight(self.expected, expected)
        if ours is None or theirs is None or len(ours.shape) != 2:
            return Pairing(actual, expected)
        return Pairing(actual, expected, ours.shape != theirs.shape == ours.shape[::-1])


def _weight(collection: OpenedCollection, path: str) -> Source | None:
    """The entry, if it is a tensor with enough readable numbers to be known by them."""
    source = collection.operands[path]
    if path not in collection.tensors or not isinstance(source, Source) or source.unavailable:
        return None
    return source if source.metadata.kind != "other" and (source.metadata.size or 0) > 1 else None


def _by_name(progress: _Progress) -> Iterator[Pairing]:
    for path in progress.actual.operands:
        if path in progress.expected.operands and not _GENERATED.fullmatch(path):
            yield progress.by_shape(path, path)


def _by_generated_name(progress: _Progress) -> Iterator[Pairing]:
    ours, theirs = progress.unpaired()
    return (progress.by_shape(path, path) for path in sorted({*ours} & {*theirs}))


def _by_prefix(progress: _Progress) -> Iterator[Pairing]:
    """Only a prefix that one side lacks altogether, so that ``ema.bias`` is not ``bias``."""
    ours, theirs = progress.unpaired()
    for longer, shorter, other in (
        (ours, theirs, progress.expected),
        (theirs, ours, progress.actual),
    ):
        prefix, _ = common_prefix(longer, shorter) or ("", 0)
        if prefix and not any(path.startswith(prefix) for path in other.operands):
            prefixed = set(longer)
            for path in shorter:
                if prefix + path in prefixed:
                    names = (prefix + path, path) if longer is ours else (path, prefix + path)
                    yield progress.by_shape(*names)
            return


def _by_tie(progress: _Progress) -> Iterator[Pairing]:
    """A tied weight, which a file stores once, pairs with whatever its twin pairs with."""

    def identity(collection: OpenedCollection, path: str) -> object:
        source = _weight(collection, path)
        return source.identity() if source else None

    ours, theirs = progress.unpaired()
    for collection, unpaired in ((progress.actual, ours), (progress.expected, theirs)):
        is_actual = collection is progress.actual
        twins = {
            identity(collection, pair.actual if is_actual else pair.expected): pair
            for pair in progress.pairs
        }
        for path in unpaired:
            shared = identity(collection, path)
            if shared is not None and (twin := twins.get(shared)):
                names = (path, twin.expected) if is_actual else (twin.actual, path)
                yield Pairing(*names, twin.transposed)


def _by_values(progress: _Progress) -> Iterator[Pairing]:
    ours, theirs = progress.unpaired()
    if not (ours and theirs):
        return
    candidates = _samples(progress.expected, theirs, with_transposes=True)
    taken_actual, taken_expected = set(), set()
    proposals = [
        proposal
        for shape, samples in _samples(progress.actual, ours, with_transposes=False).items()
        for proposal in _proposals(samples, candidates.get(shape, []))
    ]
    for _, pair in sorted(proposals, key=lambda proposal: (proposal[0], proposal[1].transposed)):
        if pair.actual not in taken_actual and pair.expected not in taken_expected:
            taken_actual.add(pair.actual)
            taken_expected.add(pair.expected)
            yield pair


def _repeats(progress: _Progress) -> Iterator[Pairing]:
    """An ONNX exporter stores equal weights once, so several may pair with one of its tensors."""
    ours, theirs = progress.unpaired()
    for exported, other, unpaired in (
        (progress.actual, progress.expected, theirs),
        (progress.expected, progress.actual, ours),
    ):
        if exported.origin != "onnx" or not unpaired:
            continue
        stored = _samples(exported, exported.operands, with_transposes=True)
        for shape, samples in _samples(other, unpaired, with_transposes=False).items():
            known = {each.values.tobytes(): each for each in reversed(stored.get(shape, []))}
            for sample in samples:
                if same := known.get(sample.values.tobytes()):
                    names = (same.path, sample.path)[:: 1 if exported is progress.actual else -1]
                    yield Pairing(names[0], names[1], same.transposed)


@dataclass(frozen=True)
class _Sample:
    path: str
    transposed: bool
    #: The tensor's first corner, flat.
    values: Array


def _samples(
    collection: OpenedCollection, paths: Iterable[str], *, with_transposes: bool
) -> dict[Index, list[_Sample]]:
    """By the shape of the tensor."""
    samples = defaultdict(list)
    for path in paths:
        if source := _weight(collection, path):
            shape = source.shape
            side = max(round(_SAMPLE_SIZE ** (1 / sum(length > 1 for length in shape))), 2)
            block = source.read(tuple(slice(0, min(length, side)) for length in shape))
            with np.errstate(all="ignore"):
                corner = widened(np.ma.getdata(block)).real.astype(np.float32)
            samples[shape].append(_Sample(path, False, corner.ravel()))
            if with_transposes and len(shape) == 2:
                samples[shape[::-1]].append(_Sample(path, True, corner.T.ravel()))
    return samples


def _proposals(
    samples: Sequence[_Sample], candidates: Sequence[_Sample]
) -> Iterator[tuple[float, Pairing]]:
    """Pairs whose samples are alike, with their distances."""
    identical: dict[bytes, deque[_Sample]] = defaultdict(deque)
    for candidate in sorted(candidates, key=lambda each: each.transposed):
        identical[candidate.values.tobytes()].append(candidate)
    searchable = 0 < len(samples) * len(candidates) <= _MOST_CANDIDATES
    stacked = np.stack([each.values for each in candidates]) if searchable else None
    for sample in samples:
        if same := identical.get(sample.values.tobytes()):
            candidate = same.popleft()
            yield 0.0, Pairing(sample.path, candidate.path, candidate.transposed)
        elif stacked is not None:
            spread = float(_distances(sample.values, np.roll(sample.values, 1)))
            distances = _distances(sample.values, stacked)
            for at in np.argsort(distances, kind="stable")[:3]:
                if distances[at] <= max(_ALIKE * spread, _FLOOR):
                    candidate = candidates[at]
                    yield distances[at], Pairing(sample.path, candidate.path, candidate.transposed)


def _distances(values: Array, others: Array) -> Array:
    """From 0 to 1. Each value has an equal say, so that one corrupted value changes little."""
    with np.errstate(all="ignore"):
        each = np.abs(values - others) / (np.abs(values) + np.abs(others))
    return np.where(values == others, 0, np.nan_to_num(each, nan=1.0)).mean(axis=-1)
