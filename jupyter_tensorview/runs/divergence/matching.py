"""Pairs the values of two runs by their contents, with no use of names or of the order of ops.

A small sample of each value, in each arrangement, shortlists its possible counterparts. The error
against those is then measured over every element.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...tensors.source import Array, Index
from .arrangements import Arrangement, Sampler, permuted, sliced, squeezed
from .dataflow import Node
from .distance import relative_error, typical_error, unmasked, variation

#: Unrelated values are about 1.4 apart.
MOST_ERROR = 0.7
#: With fewer elements than this, a value is close to some other by chance.
FEWEST_ELEMENTS = 8
_MOST_ERROR_OF_FEW = 0.02
_LEAST_VARIATION = 0.02
_SHORTLIST = 4
#: A value that is this close to a whole one is not looked for in slices.
_CLOSE = 0.05
_MOST_SLICED_SHAPES = 16
#: Distances are computed for this many pairs at a time.
_PAIRS_AT_ONCE = 2**22


@dataclass(frozen=True, slots=True)
class Arranged:
    node: Node
    form: int
    arrangement: Arrangement

    def array(self) -> Array:
        return self.arrangement.of(self.node.run, self.form)


@dataclass(frozen=True)
class Match:
    """Two values whose elements correspond in row-major order, once they are arranged."""

    ours: Arranged
    theirs: Arranged
    error: float
    #: The greater of `error` and the error of a typical element.
    carried_error: float
    #: The error against the spread of the expected value. Any two variances are close, say,
    #: only because both are nearly constant.
    centred_error: float

    @property
    def actual(self) -> Node:
        return self.ours.node

    @property
    def expected(self) -> Node:
        return self.theirs.node

    @cached_property
    def claim(self) -> tuple[Node, float, float]:
        """The expected node, and the part of it that is matched, as shares of an axis."""
        if self.theirs.arrangement.window is None:
            return self.expected, 0.0, 1.0
        axis, start, stop = self.theirs.arrangement.window
        length = squeezed(self.expected.run.values[self.theirs.form].shape)[axis]
        return self.expected, start / length, stop / length


def measured(ours: Arranged, theirs: Arranged) -> Match:
    actual, expected = ours.array().reshape(-1), theirs.array().reshape(-1)
    error = relative_error(actual, expected)
    if not (error and ours.node.rounding):
        return Match(ours, theirs, error, error, error)
    carried = max(error, typical_error(actual, expected))
    return Match(ours, theirs, error, carried, error / max(variation(expected), _LEAST_VARIATION))


def match_values(actual: Sequence[Node], expected: Sequence[Node]) -> dict[Node, Match]:
    """The counterpart of each actual node that has one. Near misses lose to closer matches."""
    matches = _uncontested(_best_matches(actual, expected, MOST_ERROR).values())
    claimed = {match.expected for match in matches.values()}
    larger = [node for node in actual if node not in matches]
    smaller = [node for node in expected if node not in claimed]
    return matches | _uncontested(_best_parts(larger, smaller, MOST_ERROR).values())


def closest_matches(actual: Sequence[Node], expected: Sequence[Node]) -> dict[Node, Match]:
    """The closest expected node to each actual one of a compatible shape, however far it is."""
    matches = _best_matches(actual, expected, math.inf)
    matches |= _best_parts([n for n in actual if n not in matches], expected, math.inf)
    for node, match in matches.items():
        # Between unrelated values, some order of the axes is the closest by chance.
        forms = node.kept_forms[0], match.expected.kept_forms[0]
        if match.error >= MOST_ERROR and _shape((node, forms[0])) == _shape(
            (match.expected, forms[1])
        ):
            matches[node] = match_in_order(node, forms[0], match.expected, forms[1])
    return matches


def match_in_order(actual: Node, our_form: int, expected: Node, their_form: int) -> Match:
    """Of two forms of one size, element by element."""
    plain = Arrangement()
    return measured(Arranged(actual, our_form, plain), Arranged(expected, their_form, plain))


def closest_match(actual: Node, expected: Sequence[Node]) -> Match | None:
    return closest_matches([actual], expected).get(actual)


def _uncontested(matches: Iterable[Match]) -> dict[Node, Match]:
    """`x - mean` is near the other run's `x`, but `x` is nearer. Copies and casts tie."""
    least: dict[object, float] = {}
    kept = {}
    for match in sorted(filter(_is_convincing, matches), key=lambda match: match.error):
        best = least.setdefault(match.claim, match.error)
        if match.error <= 1.5 * best + 2 * match.actual.rounding:
            kept[match.actual] = match
    return kept


def _is_convincing(match: Match) -> bool:
    if not match.actual.rounding:
        return not match.error
    few = min(match.actual.size, match.expected.size) < FEWEST_ELEMENTS
    is_slice = match.actual.size != match.expected.size
    limit = _MOST_ERROR_OF_FEW if few else MOST_ERROR / 2 if is_slice else MOST_ERROR
    return match.centred_error < limit


#: The distance between two samples, and where each was taken.
_Candidate = tuple[float, Arranged, Arranged]
_Form = tuple[Node, int]


def _best_matches(
    actual: Sequence[Node], expected: Sequence[Node], limit: float
) -> dict[Node, Match]:
    """Matches that cover all of an actual node: with a whole expected one, or else a slice."""
    candidates: list[_Candidate] = []
    theirs = _by_size(expected)
    for key, nodes in _by_size(actual).items():
        if key in theirs:
            ours, others = _Samples.of_permutations(nodes), _Samples.of_permutations(theirs[key])
            candidates += _nearest(ours, others.unarranged())
            candidates += _nearest(ours.unarranged(), others)
    matches = _verified(candidates, limit)
    far = [node for node in actual if node not in matches or matches[node].error > _CLOSE]
    slices = (each for pair in _slice_samples(far, expected) for each in _nearest(*pair))
    for node, match in _verified(slices, limit).items():
        if node not in matches or match.error < matches[node].error / 2:
            matches[node] = match
    return matches


def _best_parts(
    actual: Sequence[Node], expected: Sequence[Node], limit: float
) -> dict[Node, Match]:
    """Matches of a slice of an actual node with a whole expected one."""
    pairs = _slice_samples(expected, actual)
    return _verified((each for parts, slices in pairs for each in _nearest(slices, parts)), limit)


def _verified(candidates: Iterable[_Candidate], limit: float) -> dict[Node, Match]:
    shortlists: dict[Node, list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        if candidate[0] <= 1.3 * limit:
            shortlists[candidate[1].node].append(candidate)
    return {node: _closest_in_full(shortlist) for node, shortlist in shortlists.items()}


def _closest_in_full(shortlist: list[_Candidate]) -> Match:
    shortlist.sort(key=lambda each: (each[0], each[2].node.index, _is_rearranged(each)))
    matches: list[Match] = []
    for distance, ours, theirs in shortlist:
        # A sample that was right about the error leaves no doubt, unless the next is as near.
        is_repeat = any(match.expected is theirs.node for match in matches)
        errors = [match.error for match in matches]
        if len(matches) == _SHORTLIST or (errors and distance > 1.5 * min(errors)) or 0 in errors:
            break
        if not (is_repeat and min(errors) <= 4 * distance):
            matches.append(measured(ours, theirs))
    return min(matches, key=lambda m: m.error * (1 if m.actual.kind == m.expected.kind else 1.1))


def _is_rearranged(candidate: _Candidate) -> int:
    return sum(side.arrangement.axes is not None for side in candidate[1:])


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
        return _Samples(
            self.rows[first], self.forms, self.owners[first], [Arrangement()] * len(first)
        )

    def arranged(self, row: int) -> Arranged:
        node, form = self.forms[self.owners[row]]
        return Arranged(node, form, self.arrangements[row])


def _nearest(ours: _Samples, theirs: _Samples) -> Iterator[_Candidate]:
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
            near = np.flatnonzero(~(least > 2 * abs(least.min()) + 1e-14 * own_squares[start]))
            for column in near[np.argsort(least[near], kind="stable")[:_SHORTLIST]]:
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
