"""Shortlists the possible counterparts of values, by a small sample of each in each arrangement."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...tensors.source import Array, Index
from .arrangements import AS_IT_IS, Arrangement, Sampler, permuted, sliced, squeezed
from .dataflow import Node
from .distance import unmasked

#: With fewer elements than this, a value is close to some other by chance.
FEWEST_ELEMENTS = 8
#: The most counterparts of one value that are measured in full: its casts and copies tie.
SHORTLIST = 4
#: A loop that grows a sequence has a shape for each step. Only the first and last are sliced.
_MOST_SLICED_SHAPES = 16
#: The relative error of a sum of squares in float64.
_ROUND_OFF = 1e-14
#: Distances are computed for this many pairs at a time.
_PAIRS_AT_ONCE = 2**22


@dataclass(frozen=True, slots=True)
class Arranged:
    node: Node
    form: int
    arrangement: Arrangement = AS_IT_IS

    @property
    def shape(self) -> Index:
        """That of the form, before it is arranged."""
        return self.node.run.values[self.form].shape

    def array(self) -> Array:
        return self.arrangement.of(self.node.run, self.form)


#: The distance between two samples, and where each was taken.
Candidate = tuple[float, Arranged, Arranged]
_Form = tuple[Node, int]


def whole_candidates(actual: Sequence[Node], expected: Sequence[Node]) -> list[Candidate]:
    """Between values of one size, with the axes of either permuted."""
    candidates: list[Candidate] = []
    theirs = _by_size(expected)
    for key, nodes in _by_size(actual).items():
        if key in theirs:
            ours, others = _Samples.of_permutations(nodes), _Samples.of_permutations(theirs[key])
            candidates += _nearest(ours, others.unarranged())
            candidates += _nearest(ours.unarranged(), others)
    return candidates


def slice_candidates(actual: Sequence[Node], expected: Sequence[Node]) -> Iterator[Candidate]:
    """Between an actual value and a slice of an expected one."""
    for parts, slices in _slice_samples(actual, expected):
        yield from _nearest(parts, slices)


def part_candidates(actual: Sequence[Node], expected: Sequence[Node]) -> Iterator[Candidate]:
    """Between a slice of an actual value and an expected one."""
    for parts, slices in _slice_samples(expected, actual):
        yield from _nearest(slices, parts)


@dataclass(frozen=True)
class _Samples:
    """One row for each arrangement of each form of some nodes."""

    rows: Array
    forms: Sequence[_Form]
    #: For each row, its position in `forms` and its arrangement.
    owners: Array
    arrangements: Sequence[Arrangement]

    @staticmethod
    def take(forms: Sequence[_Form], samplers: Sequence[Sampler]) -> _Samples:
        pairs = zip(forms, samplers, strict=True)
        rows = [unmasked(sampler.sample(node.run, form)) for (node, form), sampler in pairs]
        joined = np.concatenate(rows)
        owners = np.repeat(np.arange(len(forms)), [len(each) for each in rows])
        arrangements = [each for sampler in samplers for each in sampler.arrangements]
        return _Samples(joined.real + joined.imag, forms, owners, arrangements)

    @staticmethod
    def of_permutations(nodes: Sequence[Node]) -> _Samples:
        """A last column holds each node's magnitude, which tells sparse values apart."""
        forms = [(node, form) for node in nodes for form in _distinct_forms(node)]
        samples = _Samples.take(forms, [permuted(_shape(form)) for form in forms])
        magnitudes = np.array([node.magnitude for node, _ in forms])
        rows = np.column_stack([samples.rows, magnitudes[samples.owners]])
        return _Samples(rows, forms, samples.owners, samples.arrangements)

    def unarranged(self) -> _Samples:
        first = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return _Samples(self.rows[first], self.forms, self.owners[first], [AS_IT_IS] * len(first))

    def arranged(self, row: int) -> Arranged:
        node, form = self.forms[self.owners[row]]
        return Arranged(node, form, self.arrangements[row])


def _nearest(ours: _Samples, theirs: _Samples) -> Iterator[Candidate]:
    """For each of our forms, the rows of theirs that are nearest to any of its rows."""
    own_squares, squares = (np.einsum("ij,ij->i", s.rows, s.rows) for s in (ours, theirs))
    starts = np.flatnonzero(np.diff(ours.owners, prepend=-1, append=-1))
    step = max(_PAIRS_AT_ONCE * len(ours.forms) // (len(ours.rows) * len(squares)), 1)
    for first in range(0, len(starts) - 1, step):
        bounds = starts[first : first + step + 1]
        rows = slice(bounds[0], bounds[-1])
        gaps = own_squares[rows, None] + squares - 2 * ours.rows[rows] @ theirs.rows.T
        for start, stop in zip(bounds[:-1], bounds[1:], strict=True):  # noqa: RUF007
            block = gaps[start - bounds[0] : stop - bounds[0]]
            least = block.min(axis=0)
            # The subtraction above loses half the digits, so near ties are measured again.
            near = np.flatnonzero(~(least > 2 * abs(least.min()) + _ROUND_OFF * own_squares[start]))
            for column in near[np.argsort(least[near], kind="stable")[:SHORTLIST]]:
                row = start + int(block[:, column].argmin())
                gap = ours.rows[row] - theirs.rows[column]
                distance = math.sqrt(gap @ gap / squares[column]) if gap.any() else 0.0
                distance = math.inf if math.isnan(distance) else distance
                yield distance, ours.arranged(row), theirs.arranged(column)


def _slice_samples(
    parts: Sequence[Node], wholes: Sequence[Node]
) -> Iterator[tuple[_Samples, _Samples]]:
    """Samples of `parts` of one shape, with samples of the slices of `wholes` in that shape."""
    larger = _by_shape(wholes)
    # The token of a cached step is an argument, and may be a single number.
    wanted = (n for n in parts if n.size >= FEWEST_ELEMENTS or n.value.role == "argument")
    for shape, forms in _by_shape(wanted).items():
        samplers = [(other, sliced(other, shape)) for other in larger]
        found = [(other, sampler) for other, sampler in samplers if sampler]
        chosen = dict(found[: _MOST_SLICED_SHAPES // 2] + found[-_MOST_SLICED_SHAPES // 2 :])
        if chosen:
            holders = [form for other in chosen for form in larger[other]]
            yield (
                _Samples.take(forms, [permuted(shape)] * len(forms)).unarranged(),
                _Samples.take(holders, [chosen[_shape(form)] for form in holders]),
            )


def _distinct_forms(node: Node) -> list[int]:
    """One form for each squeezed shape and order of the elements in memory."""
    layouts: dict[object, int] = {}
    for form in node.kept_forms:
        stored = node.run.stored(form).squeeze()
        layouts.setdefault((stored.shape, stored.strides), form)
    return list(layouts.values())


def _shape(form: _Form) -> Index:
    return squeezed(form[0].run.values[form[1]].shape)


def _by_size(nodes: Iterable[Node]) -> dict[tuple[int, bool], list[Node]]:
    groups = defaultdict(list)
    for node in nodes:
        if node.kept_forms:
            groups[node.size, bool(node.rounding)].append(node)
    return groups


def _by_shape(nodes: Iterable[Node]) -> dict[Index, list[_Form]]:
    groups = defaultdict(list)
    for node in nodes:
        for form in _distinct_forms(node):
            groups[_shape((node, form))].append((node, form))
    return groups
