"""Proposes which result of one run stands for which of the other. The judge verifies each pair."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .arrangements import AS_IT_IS, Arrangement, permuted, sliced, squeezed
from .matching import is_equal, match_in_order
from .results import Result
from .shortlist import Arranged

#: A scan in jax stacks the weights of every layer.
_MOST_PACKED = 128


@dataclass(frozen=True)
class ResultPair:
    actual: Result
    expected: Result
    #: Of the two, in that order. None if they are to be compared as they are.
    arrangements: tuple[Arrangement, Arrangement] | None = None

    @property
    def sides(self) -> list[tuple[Result, Arrangement]]:
        ours, theirs = self.arrangements or (AS_IT_IS, AS_IT_IS)
        return [(self.actual, ours), (self.expected, theirs)]

    def arranged(self) -> tuple[Arranged, Arranged] | None:
        """None unless they are two tensors whose elements correspond."""
        if self.actual.size != self.expected.size and not self.arrangements:
            return None
        sides = []
        for result, arrangement in self.sides:
            if result.node is None or result.form is None or result.why_unread or not result.size:
                return None
            sides.append(Arranged(result.node, result.form, arrangement))
        return sides[0], sides[1]


def pair_outputs(actual: Sequence[Result], expected: Sequence[Result]) -> list[ResultPair]:
    """By path, and the rest in order: those of a tuple with those of a dict, say."""
    theirs = {result.keys: result for result in expected}
    pairs = [(ours, theirs.pop(ours.keys)) for ours in actual if ours.keys in theirs]
    paired = {ours for ours, _ in pairs}
    left = [ours for ours in actual if ours not in paired]
    free = list(theirs.values())
    if len(left) != len(free):
        left, free = ([each for each in side if each.item is not None] for side in (left, free))
    is_one_to_one = len(left) == len(free)
    for ours in left:
        allowed = [each for each in free if not _have_other_places(ours, each)]
        if not is_one_to_one:
            allowed = _most_alike(ours, allowed)
        if allowed:
            pairs.append((ours, allowed[0]))
            free.remove(allowed[0])
    return [_as_returned(*pair) for pair in pairs]


def _have_other_places(actual: Result, expected: Result) -> bool:
    """Whether their paths part at two names, or at two positions. ONNX flattens its outputs."""
    if any(side.flow.run.dialect.startswith("ONNX") for side in (actual, expected)):
        return False
    keys = zip(actual.keys, expected.keys, strict=False)
    return next((type(ours) is type(theirs) for ours, theirs in keys if ours != theirs), False)


def _most_alike(result: Result, others: Sequence[Result]) -> list[Result]:
    """Those of its shape, or else those that it has some placement in."""
    same = [each for each in others if each.shape == result.shape]
    return same or [each for each in others if any(placements(result, each))]


def _as_returned(actual: Result, expected: Result) -> ResultPair:
    """Outputs of one shape must agree as they are, and not just with their axes permuted."""
    found = [] if actual.shape == expected.shape else [*placements(actual, expected)]
    if actual.shape and expected.shape and sorted(actual.shape) == sorted(expected.shape):
        found = [each for each in found if _gives_shape(each[1], squeezed(expected.shape))]
    return min(found, key=lambda each: each[0], default=(0, ResultPair(actual, expected)))[1]


def _gives_shape(pair: ResultPair, shape: tuple[int, ...]) -> bool:
    """Whether only the actual one is permuted, and has this shape then."""
    assert pair.arrangements is not None and pair.actual.shape is not None
    (ours, theirs), own = pair.arrangements, squeezed(pair.actual.shape)
    return not theirs and tuple(own[axis] for axis in ours.axes or range(len(own))) == shape


def placements(actual: Result, expected: Result) -> Iterator[tuple[float, ResultPair]]:
    """The ways to lay two tensors on each other, each with the distance between their samples."""
    sides = actual, expected
    if any(side.form is None or side.why_unread or 0 in (side.shape or ()) for side in sides):
        return
    shapes = [squeezed(side.shape or ()) for side in sides]
    for step in (1, -1):
        (part, whole), (small, large) = sides[::step], shapes[::step]
        orders = permuted(small)
        for order, row in zip(orders.arrangements, part.sample(orders), strict=True):
            if math.prod(small) == math.prod(large):
                sampler, count = permuted(large), 1
            elif slices := sliced(large, tuple(small[n] for n in order.axes or range(len(small)))):
                sampler, count = slices, len(slices.arrangements)
            else:
                continue
            gaps = np.linalg.norm(whole.sample(sampler)[:count] - row, axis=1)
            for gap, window in zip(gaps.tolist(), sampler.arrangements, strict=False):
                yield gap, ResultPair(*sides, (order, window) if step == 1 else (window, order))


def pair_state(
    actual: Sequence[Result], expected: Sequence[Result], agrees: Callable[[ResultPair], bool]
) -> list[ResultPair]:
    """Gradients, or changes. One result may pair with several, as that of packed weights does.

    Names decide, unless each run has some that the other lacks. Then values do, and names come
    second: layer 2 of a port may be layer 3 of the original.
    """
    taken = _TakenParts()
    ours, theirs = ({result.name for result in side} for side in (actual, expected))
    if ours - theirs and theirs - ours:
        free = _without_plain_lack(actual, expected), _without_plain_lack(expected, actual)
        taken.add_closest(*free, agrees, lambda ours, theirs: ours.size == theirs.size)
        taken.add_closest(*free, agrees, _may_be_packed)
        taken.add_closest(*free, lambda pair: True, taken.may_complete)
    taken.add_namesakes(actual, expected)
    return taken.pairs


def _without_plain_lack(results: Sequence[Result], others: Sequence[Result]) -> list[Result]:
    """Without those whose tensor the other run has too, under that name, and left alone."""
    names, outside = {each.name for each in others}, others[0].flow.outside
    return [
        each
        for each in results
        if each.name in names or each.name.removesuffix(".grad") not in outside
    ]


class _TakenParts:
    """The pairs so far. No part of a result is in two."""

    def __init__(self) -> None:
        self.pairs: list[ResultPair] = []
        self._windows: dict[Result, list[Arrangement]] = defaultdict(list)

    def add_namesakes(self, actual: Sequence[Result], expected: Sequence[Result]) -> None:
        named: dict[str, list[Result]] = defaultdict(list)
        for theirs in expected:
            if not self._windows[theirs]:
                named[theirs.name].append(theirs)
        for ours in actual:
            if named[ours.name] and not self._windows[ours]:
                pair = ResultPair(ours, named[ours.name].pop(0))
                found = placements(ours, pair.expected) if _may_be_permuted(pair) else ()
                self._add(min(found, key=lambda each: each[0], default=(0, pair))[1])

    def add_closest(
        self,
        actual: Sequence[Result],
        expected: Sequence[Result],
        accepts: Callable[[ResultPair], bool],
        fits: Callable[[Result, Result], bool],
    ) -> None:
        """Of the results that `fits` allows together, the closest pairs that are accepted."""
        left, free = (
            [r for r in side if AS_IT_IS not in self._windows[r]] for side in (actual, expected)
        )
        options = []
        for ours in left:
            for theirs in free:
                if _are_other_items(ours, theirs):
                    continue
                if ours.form is None and theirs.form is None:
                    options.append((0.0, ResultPair(ours, theirs)))
                elif fits(ours, theirs):
                    options += placements(ours, theirs)
        refused: set[tuple[Result, Arrangement]] = set()
        for _, pair in sorted(options, key=lambda each: each[0]):
            parts = _parts(pair)
            if any(self._overlaps(*part) for part in parts) or refused.issuperset(parts):
                continue
            if accepts(pair):
                self._add(pair)
            elif pair.arrangements:
                refused.update(parts)

    def may_complete(self, actual: Result, expected: Result) -> bool:
        """Whether they are of one size, or the larger is known to be packed."""
        is_packed = bool(self._windows[max(actual, expected, key=lambda each: each.size)])
        return _may_be_packed(actual, expected) if is_packed else actual.size == expected.size

    def _add(self, pair: ResultPair) -> None:
        self.pairs.append(pair)
        for result, part in _parts(pair):
            self._windows[result].append(part)

    def _overlaps(self, result: Result, part: Arrangement) -> bool:
        return any(_overlap(part, other) for other in self._windows[result])


def _are_other_items(actual: Result, expected: Result) -> bool:
    """Whether the two were stored in one of the caller's containers, under two keys."""
    (ours, _, our_key), (theirs, _, their_key) = (
        r.name.rpartition(".") for r in (actual, expected)
    )
    is_of_a_module = actual.role == "gradient" or actual.name.startswith(("weight ", "buffer "))
    return not is_of_a_module and bool(ours) and ours == theirs and our_key != their_key


def _may_be_packed(actual: Result, expected: Result) -> bool:
    """Whether the larger may be several tensors like the smaller, joined or stacked."""
    part, whole = sorted((actual, expected), key=lambda each: each.size)
    others = Counter(squeezed(whole.shape or ())) - Counter(squeezed(part.shape or ()))
    return part.size < whole.size <= _MOST_PACKED * part.size and others.total() == 1


def _parts(pair: ResultPair) -> list[tuple[Result, Arrangement]]:
    """The two results, each with the window that the pair takes of it."""
    return [(result, Arrangement(window=each.window)) for result, each in pair.sides]


def _overlap(first: Arrangement, second: Arrangement) -> bool:
    return not any(
        axis == other and (stop <= other_start or other_stop <= start)
        for axis, start, stop in first.window
        for other, other_start, other_stop in second.window
    )


def _may_be_permuted(pair: ResultPair) -> bool:
    """Whether the runs hold the tensor itself in two layouts, as a square weight may be."""
    ours, theirs = pair.actual.owner, pair.expected.owner
    if pair.actual.shape != pair.expected.shape:
        return True
    if not (ours and theirs and ours.kept_forms and theirs.kept_forms and ours.size == theirs.size):
        return False
    is_square = len(ours.value.shape) > len(set(ours.value.shape))
    return is_square and not is_equal(match_in_order(ours, ours.forms[0], theirs, theirs.forms[0]))
