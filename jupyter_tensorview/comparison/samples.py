"""Proposes pairs of tensors whose values are alike, from a small sample of each."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..tensors.metadata import widened
from ..tensors.source import Array, Index, Source
from .renames import Pairing, split_name

_SAMPLE_SIZE = 256
#: Samples are alike below this share of the distance between unrelated values of one tensor,
#: which leaves room for fine-tuning and quantization; or, for a constant tensor, below the floor.
_ALIKE, _FLOOR = 0.4, 1e-3
#: How many distances the search of one shape may compute, and how many searches it always has.
#: A few pairs of each pattern of names are enough: the rule that they show pairs the rest.
_MOST_DISTANCES, _FEWEST_SEARCHES = 2**20, 32
_NEAREST = 3


@dataclass(frozen=True, eq=False)
class TensorSample:
    path: str
    transposed: bool
    #: The tensor's first corner, flat.
    values: Array

    @property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all())


SamplesByShape = dict[Index, list[TensorSample]]


def samples_of(tensors: Mapping[str, Source], *, with_transposes: bool) -> SamplesByShape:
    """In the order of the numbers in their names, so that equal layers pair in order."""
    samples = defaultdict(list)
    for path in sorted(tensors, key=split_name):
        source = tensors[path]
        shape = source.shape
        side = max(round(_SAMPLE_SIZE ** (1 / sum(length > 1 for length in shape))), 2)
        block = source.read(tuple(slice(0, min(length, side)) for length in shape))
        with np.errstate(all="ignore"):
            corner = widened(np.ma.getdata(block)).real.astype(np.float32)
        samples[shape].append(TensorSample(path, False, corner.ravel()))
        if with_transposes and len(shape) == 2:
            samples[shape[::-1]].append(TensorSample(path, True, corner.T.ravel()))
    return samples


def alike_pairs(ours: SamplesByShape, theirs: SamplesByShape) -> Iterator[Pairing]:
    """Each tensor is in one pair at most. Exact copies are found first, then rounded ones."""
    taken: tuple[set[str], set[str]] = set(), set()
    for search in (*map(_by_key, (_bits, _as_bfloat16, _as_float16, _ups_and_downs)), _nearest):
        for shape, samples in ours.items():
            wanted = [each for each in samples if each.path not in taken[0]]
            candidates = [each for each in theirs.get(shape, ()) if each.path not in taken[1]]
            with np.errstate(all="ignore"):
                found = list(search(wanted, candidates)) if wanted and candidates else []
            for sample, candidate in found:
                if sample.path not in taken[0] and candidate.path not in taken[1]:
                    taken[0].add(sample.path)
                    taken[1].add(candidate.path)
                    yield Pairing(sample.path, candidate.path, candidate.transposed)


_Samples = Sequence[TensorSample]
_Found = Iterable[tuple[TensorSample, TensorSample]]


def _by_key(key: Callable[[Array], Array]) -> Callable[[_Samples, _Samples], _Found]:
    def search(samples: _Samples, candidates: _Samples) -> _Found:
        buckets: dict[bytes, deque[TensorSample]] = defaultdict(deque)
        for candidate in sorted(candidates, key=lambda each: each.transposed):
            buckets[key(candidate.values).tobytes()].append(candidate)
        for sample in samples:
            bucket = buckets.get(key(sample.values).tobytes())
            if bucket and (key is not _ups_and_downs or _is_sure(sample, bucket)):
                yield sample, bucket.popleft()

    return search


def _bits(values: Array) -> Array:
    return values


def _as_bfloat16(values: Array) -> Array:
    """Rounded to the nearest, ties to even, as a cast does."""
    bits = values.view(np.uint32)
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


def _as_float16(values: Array) -> Array:
    return values.astype(np.float16)


def _ups_and_downs(values: Array) -> Array:
    """What a little noise leaves as it is."""
    return values[1:] > values[:-1]


def _is_sure(sample: TensorSample, bucket: Sequence[TensorSample]) -> bool:
    return len(bucket) == 1 and bool(_distances(sample.values, bucket[0].values) <= _FLOOR)


def _nearest(samples: _Samples, candidates: _Samples) -> _Found:
    stacked, found = np.stack([each.values for each in candidates]), []
    searches = max(_MOST_DISTANCES // len(candidates), _FEWEST_SEARCHES)
    for sample in _patterns_in_turn(samples)[:searches]:
        spread = float(_distances(sample.values, np.roll(sample.values, 1)))
        distances = _distances(sample.values, stacked)
        for at in np.argsort(distances, kind="stable")[:_NEAREST]:
            if distances[at] <= max(_ALIKE * spread, _FLOOR):
                found.append((distances[at], candidates[at].transposed, sample, candidates[at]))
    return [each[2:] for each in sorted(found, key=lambda each: each[:2])]


def _patterns_in_turn(samples: _Samples) -> list[TensorSample]:
    """The first of each pattern of names, then the second of each, and so on."""
    counts: Counter[object] = Counter()

    def turn(sample: TensorSample) -> int:
        pattern = split_name(sample.path).parts
        counts[pattern] += 1
        return counts[pattern]

    return sorted(samples, key=turn)


def _distances(values: Array, others: Array) -> Array:
    """From 0 to 1. Each value has an equal say, so that one corrupted value changes little."""
    each = np.abs(values - others) / (np.abs(values) + np.abs(others))
    return np.where(values == others, 0, np.nan_to_num(each, nan=1.0)).mean(axis=-1)
