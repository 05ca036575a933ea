"""``tv.compare``."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from ..comparison.operands import broadcast, open_collections, open_operand
from ..comparison.snapshot import CollectionComparison, ComparisonSnapshot, TensorComparison
from ..comparison.tensors import compare_tensors
from ..comparison.tolerance import GivenTolerance
from ..comparison.trees import compare_collections
from ..options import Options, get_options
from ..render.comparison.layout import lay_out_comparison
from ..tensors.floating import allowing_underflow
from ..tensors.source import Source
from ..view import Capture, View


class Comparison(View):
    """What `compare` found. It keeps neither side alive."""

    _snapshot: ComparisonSnapshot

    @property
    def mismatched(self) -> int:
        """How many values differ. Those with no counterpart, or that cannot be read, count too."""
        return self._snapshot.mismatched

    @property
    def max_abs_error(self) -> float | None:
        """The largest ``|actual - expected|`` that is not NaN; ``None`` if no numbers paired up."""
        worst = self._worst()
        if worst is not None and worst.largest_error is not None:
            return worst.largest_error[0]
        return None if self.mismatched else 0.0

    @property
    def worst_index(self) -> tuple[Any, ...] | None:
        """Where that error first occurs: an index, or ``(path, index)`` for two collections."""
        worst = self._worst()
        if worst is None or worst.largest_error is None:
            return None
        index = worst.largest_error[1]
        return (worst.path, index) if isinstance(self._snapshot, CollectionComparison) else index

    def _worst(self) -> TensorComparison | None:
        snapshot = self._snapshot
        return snapshot.worst if isinstance(snapshot, CollectionComparison) else snapshot


def compare(
    actual: object, expected: object, rtol: float | None = None, atol: float | None = None
) -> Comparison:
    """Compares two tensors, of any frameworks and dtypes, or two collections of them.

    Values match if ``|actual - expected| <= atol + rtol * |expected|``. A tolerance that is not
    given is the default of the coarser dtype. NaN matches NaN. Every value is read.

    Args:
        actual: A tensor, a number, a rectangular list of numbers, or a collection of tensors.
        expected: The reference, of the same kind.
        rtol: The relative tolerance.
        atol: The absolute tolerance.

    Returns:
        A display with the attributes ``mismatched``, ``max_abs_error`` and ``worst_index``.

    Raises:
        TypeError: If the operands are not two tensors or two collections.
        ValueError: If a tolerance is negative or not a number, or an operand is past a limit.

    >>> import numpy as np
    >>> result = compare(np.array([1.0, 2.5, 3.0]), [1, 2, 3])
    >>> result.mismatched, result.max_abs_error, result.worst_index
    (1, 0.5, (1,))
    """
    given, options = (_tolerance("rtol", rtol), _tolerance("atol", atol)), get_options()
    with allowing_underflow():
        return Comparison(_capture(actual, expected, given, options), options)


def _tolerance(name: str, value: Any) -> float | None:
    if value is None:
        return None
    number = value.item() if getattr(value, "shape", None) == () else value
    if (
        isinstance(number, bool)
        or not isinstance(number, Real)
        or not 0 <= float(number) < math.inf
    ):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r:.80}")
    return float(number)


def _capture(
    actual: object, expected: object, given: GivenTolerance, options: Options
) -> Capture[ComparisonSnapshot]:
    ours, theirs = open_operand(actual), open_operand(expected)
    if ours is not None and theirs is not None:
        ours, theirs = (
            _broadcast_if_number(actual, ours, theirs),
            _broadcast_if_number(expected, theirs, ours),
        )
        pair = compare_tensors(ours, theirs, given, options)
        return Capture(pair, lay_out_comparison, {"actual": actual, "expected": expected})
    names = type(actual).__name__, type(expected).__name__
    contents = open_collections(actual, expected)
    if contents is None:
        raise TypeError(
            f"cannot compare {names[0]} with {names[1]}: give two tensors (numbers and "
            "rectangular lists of numbers will do), or two collections of tensors"
        )
    found = compare_collections(contents[0].operands, contents[1].operands, names, given)
    path = found.pictured.path if found.pictured else ""
    sides = zip(("actual", "expected"), contents, strict=True)
    tensors = {f"{name}:{path}": side.tensors[path] for name, side in sides if path in side.tensors}
    return Capture(found, lay_out_comparison, tensors)


def _broadcast_if_number(value: object, source: Source, other: Source) -> Source:
    """A Python number stands for every position, as in ``compare(residual, 0)``."""
    is_number = type(value) in (bool, int, float, complex)
    return broadcast(value, other) if is_number and other.metadata.size is not None else source
