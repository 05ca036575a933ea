"""Pairs up what is compared: two tensors, or the entries of two collections by path."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np

from ..options import Options
from ..tensors.metadata import Metadata, labelled
from ..tensors.source import Source
from ..tensors.tiling import CELLS, plan_tiling
from .pair import distinct_shape, measure
from .shapes import explain_shapes
from .snapshot import CollectionComparison, TensorComparison
from .tolerance import tolerance_for

_MOST_VALUES = 2**36
#: For each of three pictures side by side: a curve, one panel, and several.
_CELLS = (240, 16_384, CELLS)
_MOST_PAIRS, _MOST_PATHS = 100, 12


@dataclass(frozen=True)
class Plain:
    """An entry that is neither a tensor nor a number."""

    value: Any
    text: str


Operand = Source | Plain
#: rtol and atol, where the user gave them.
Given = tuple[float | None, float | None]


def compare_tensors(
    actual: Source, expected: Source, given: Given, options: Options | None = None, path: str = ""
) -> TensorComparison:
    """With pictures if there are `options` to lay them out by."""
    ours, theirs = actual.metadata, expected.metadata
    obstacle = _obstacle(actual, expected)
    if obstacle:
        return TensorComparison(
            path, ours, theirs, max(_count(actual), _count(expected)), obstacle=obstacle
        )
    if math.prod(distinct_shape(actual, expected)) > _MOST_VALUES:
        raise ValueError(f"cannot compare more than 2**36 values, as in shape {actual.shape}")
    tiling = None
    if options is not None:
        ours, theirs = labelled(ours, options), labelled(theirs, options)
        axes = tuple(ours.position_of(axis, "axes") for axis in options.axes or ())
        rank = 1 if len(axes) == 1 else sum(length > 1 for length in actual.shape)
        cells = _CELLS[min(max(rank, 1), 3) - 1]
        tiling = plan_tiling(actual.shape, axes, cells) if _count(actual) > 1 else None
    difference, pictures = measure(actual, expected, tolerance_for(ours, theirs, *given), tiling)
    return TensorComparison(
        path, ours, theirs, difference.mismatched, difference, pictures=pictures
    )


def _obstacle(actual: Source, expected: Source) -> str | None:
    ours, theirs = actual.metadata, expected.metadata
    if ours.size is not None and theirs.size is not None and ours.shape != theirs.shape:
        return f"shapes differ: {explain_shapes(actual.shape, expected.shape)}"
    for name, side in (("actual", actual), ("expected", expected)):
        if side.unavailable:
            return f"{name} cannot be read: {side.unavailable}"
    return None


def _count(operand: Operand) -> int:
    """How many values are unaccounted for if it is not compared. Never 0, which would be a pass."""
    return max(operand.metadata.size or 0, 1) if isinstance(operand, Source) else 1


def compare_collections(
    actual: Mapping[str, Operand],
    expected: Mapping[str, Operand],
    types: tuple[str, str],
    given: Given,
) -> CollectionComparison:
    pairs = [
        _pair(path, actual[path], expected[path], given) for path in actual if path in expected
    ]
    ours = [path for path in actual if path not in expected]
    theirs = [path for path in expected if path not in actual]
    unmatched = [*(actual[path] for path in ours), *(expected[path] for path in theirs)]
    ranked = sorted(pairs, key=_severity, reverse=True)
    kept = {pair.path for pair in ranked[:_MOST_PAIRS]}
    featured = next((pair for pair in ranked if pair.difference and pair.mismatched), None)
    if featured:
        sides = actual[featured.path], expected[featured.path]
        assert isinstance(sides[0], Source) and isinstance(sides[1], Source)
        featured = compare_tensors(sides[0], sides[1], given, Options(), featured.path)
    measured = [pair for pair in pairs if pair.largest_error]
    return CollectionComparison(
        *types,
        mismatched=sum(pair.mismatched for pair in pairs) + sum(map(_count, unmatched)),
        common=len(pairs),
        differing=sum(pair.mismatched > 0 for pair in pairs),
        uncompared=sum(pair.obstacle is not None and not pair.mismatched for pair in pairs),
        pairs=tuple(pair for pair in pairs if pair.path in kept),
        only_actual=(len(ours), tuple(ours[:_MOST_PATHS])),
        only_expected=(len(theirs), tuple(theirs[:_MOST_PATHS])),
        hint=_prefix_hint("actual", ours, theirs) or _prefix_hint("expected", theirs, ours),
        worst=max(measured, key=_error, default=None),
        featured=featured,
    )


def _pair(path: str, actual: Operand, expected: Operand, given: Given) -> TensorComparison:
    if isinstance(actual, Source) and isinstance(expected, Source):
        return compare_tensors(actual, expected, given, path=path)
    pair = TensorComparison(
        path, _shown(actual), _shown(expected), max(_count(actual), _count(expected))
    )
    if isinstance(actual, Source) or isinstance(expected, Source):
        return replace(pair, obstacle="only one side holds numbers")
    same = _equal(actual.value, expected.value)
    if same is None:
        return replace(pair, mismatched=0, obstacle="these objects do not define equality")
    return replace(pair, mismatched=int(not same))


def _shown(operand: Operand) -> Metadata | str:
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


def _error(pair: TensorComparison) -> float:
    return pair.largest_error[0] if pair.largest_error else 0


def _severity(pair: TensorComparison) -> tuple[bool, bool, float]:
    """Mismatches first; among them what no tolerance would forgive; then by error."""
    specials = dict(pair.difference.specials) if pair.difference else {}
    grave = pair.obstacle is not None or bool(specials.keys() - {"nan_in_both"})
    return pair.mismatched > 0, grave, _error(pair)


def _prefix_hint(side: str, longer: Sequence[str], shorter: Sequence[str]) -> str | None:
    """Notices the ``module.`` or ``_orig_mod.`` that a wrapper puts before every key."""
    others = set(shorter)
    prefixes = Counter(
        path[: at + 1]
        for path in longer
        for at, char in enumerate(path)
        if char == "." and path[at + 1 :] in others
    )
    if not prefixes:
        return None
    ((prefix, count),) = prefixes.most_common(1)
    return f"without the prefix {prefix!r} in {side}, {count:,} of these would pair up"
