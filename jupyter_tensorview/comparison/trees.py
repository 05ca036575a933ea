"""Compares two collections entry by entry, pairing the entries by path."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from ..options import Options
from ..tensors.metadata import Metadata
from ..tensors.source import Source
from .operands import Operand
from .snapshot import CollectionComparison, TensorComparison
from .tensors import compare_tensors as compare_tensors
from .tensors import unaccounted_values
from .tolerance import GivenTolerance

_MOST_PAIRS, _MOST_PATHS = 100, 12


def compare_collections(
    actual: Mapping[str, Operand],
    expected: Mapping[str, Operand],
    types: tuple[str, str],
    given: GivenTolerance,
) -> CollectionComparison:
    pairs = [
        _pair(path, actual[path], expected[path], given) for path in actual if path in expected
    ]
    ours = [path for path in actual if path not in expected]
    theirs = [path for path in expected if path not in actual]
    unmatched = [*(actual[path] for path in ours), *(expected[path] for path in theirs)]
    ranked = sorted(pairs, key=_severity, reverse=True)
    kept = {pair.path for pair in ranked[:_MOST_PAIRS]}
    pictured = next((pair for pair in ranked if pair.difference and pair.mismatched), None)
    if pictured:
        sides = actual[pictured.path], expected[pictured.path]
        assert isinstance(sides[0], Source) and isinstance(sides[1], Source)
        pictured = compare_tensors(sides[0], sides[1], given, Options(), pictured.path)
    measured = [pair for pair in pairs if pair.largest_error]
    return CollectionComparison(
        *types,
        mismatched=sum(pair.mismatched for pair in pairs) + sum(map(unaccounted_values, unmatched)),
        common=len(pairs),
        differing=sum(pair.mismatched > 0 for pair in pairs),
        uncompared=sum(pair.why_not_compared is not None and not pair.mismatched for pair in pairs),
        pairs=tuple(pair for pair in pairs if pair.path in kept),
        only_actual=(len(ours), tuple(ours[:_MOST_PATHS])),
        only_expected=(len(theirs), tuple(theirs[:_MOST_PATHS])),
        hint=_prefix_hint("actual", ours, theirs) or _prefix_hint("expected", theirs, ours),
        worst=max(measured, key=_error, default=None),
        pictured=pictured,
    )


def _pair(path: str, actual: Operand, expected: Operand, given: GivenTolerance) -> TensorComparison:
    if isinstance(actual, Source) and isinstance(expected, Source):
        return compare_tensors(actual, expected, given, path=path)
    pair = TensorComparison(
        path,
        _described(actual),
        _described(expected),
        max(unaccounted_values(actual), unaccounted_values(expected)),
    )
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


def _error(pair: TensorComparison) -> float:
    return pair.largest_error[0] if pair.largest_error else 0


def _severity(pair: TensorComparison) -> tuple[bool, bool, float]:
    """Mismatches first; among them what no tolerance would forgive; then by error."""
    specials = dict(pair.difference.specials) if pair.difference else {}
    beyond_any_tolerance = pair.why_not_compared is not None or bool(
        specials.keys() - {"nan_in_both"}
    )
    return pair.mismatched > 0, beyond_any_tolerance, _error(pair)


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
