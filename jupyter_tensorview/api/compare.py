"""``tv.compare`` and ``tv.assert_close``."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

from ..comparison.display.layout import lay_out_comparison
from ..comparison.entries import compare_collections
from ..comparison.items import Item, is_collection
from ..comparison.judge import judge_pair
from ..comparison.operands import broadcast, open_operand
from ..comparison.snapshot import (
    CollectionComparison,
    ComparisonSnapshot,
    TensorComparison,
    relative_error,
)
from ..comparison.stored import file_verdicts
from ..comparison.tensors import compare_tensors
from ..comparison.tolerance import GivenTolerance
from ..comparison.verdict import Verdict
from ..frames import interruptible
from ..graphs.readers.registry import is_explanation, is_graph, is_stablehlo
from ..options import Options, get_options
from ..tensors.floating import allowing_underflow
from ..tensors.shown import ShownTensor
from ..tensors.source import Source
from ..view import Capture, View


class Comparison(View):
    """What `compare` found. It is true only for a match, and keeps neither side alive."""

    _snapshot: ComparisonSnapshot

    def __bool__(self) -> bool:
        return bool(self._verdict)

    @property
    def _verdict(self) -> Verdict:
        return self._snapshot.verdict

    @property
    def mismatched(self) -> int:
        """How many values differ. Those with no counterpart, or that cannot be read, count too."""
        snapshot = self._snapshot
        if isinstance(snapshot, CollectionComparison):
            return snapshot.mismatched
        return sum(each.count for each in snapshot.judged if not each.verdict)

    @property
    def max_abs_error(self) -> float | None:
        """The largest ``|actual - expected|`` that is not NaN; ``None`` if no numbers paired up."""
        worst = self._worst()
        if worst is not None and worst.largest_error is not None:
            return worst.largest_error[0]
        return None if self.mismatched else 0.0

    @property
    def relative_error(self) -> float | None:
        """``‖actual - expected‖ / ‖expected‖`` of all paired numbers; ``None`` if there are none.

        It is NaN if one side alone has a NaN. Positions with the same NaN or inf are left out.
        """
        snapshot = self._snapshot
        found = snapshot.difference if isinstance(snapshot, TensorComparison) else snapshot
        if found is None or not (found.norms.count or found.disagreements):
            return None if self.mismatched else 0.0
        return relative_error(found.norms, found.disagreements)

    @property
    def worst_index(self) -> tuple[Any, ...] | None:
        """Where the largest error first is: an index, or ``(path, index)`` for two collections."""
        snapshot, worst = self._snapshot, self._worst()
        if worst is None or worst.largest_error is None:
            return None
        index = worst.largest_error[1]
        if isinstance(snapshot, CollectionComparison) and snapshot.worst:
            return snapshot.worst.pairing.actual, index
        return index

    def _worst(self) -> TensorComparison | None:
        snapshot = self._snapshot
        if isinstance(snapshot, TensorComparison):
            return snapshot
        return snapshot.worst.pair if snapshot.worst else None


@interruptible
def compare(
    actual: object, expected: object, rtol: float | None = None, atol: float | None = None
) -> Any:
    """Compares two tensors, of any frameworks and dtypes, or two collections of them.

    Values match if ``|actual - expected| <= atol + rtol * |expected|``. A tolerance that is not
    given is the default of the coarser dtype, and its atol is lowered for small values. It is 0
    for an integer against a float, and for two files of one dtype. NaN matches NaN. Every value
    is read, and whatever cannot be compared makes the result incomplete, and so false.

    Args:
        actual: A tensor, a number, a rectangular list of numbers, a collection of tensors,
            what `load` returns, a graph, or a run from `record`.
        expected: The reference, of the same kind.
        rtol: The relative tolerance.
        atol: The absolute tolerance.

    Returns:
        A display that is true only for a match, with the attributes ``mismatched``,
        ``max_abs_error``, ``relative_error`` and ``worst_index``. That of two graphs has
        ``mismatched``, and that of two runs has ``first_divergence`` too.

    Raises:
        TypeError: The operands are not of one kind.
        ValueError: A tolerance is negative or not a number, or an operand is past a limit.

    >>> import numpy as np
    >>> result = compare(np.array([1.0, 2.5, 3.0]), [1, 2, 3])
    >>> bool(result), result.mismatched, result.max_abs_error, result.worst_index
    (False, 1, 0.5, (1,))
    """
    given, options = (_tolerance("rtol", rtol), _tolerance("atol", atol)), get_options()
    if _is_run(actual) or _is_run(expected):
        from .run_comparison import compare_runs

        return compare_runs(actual, expected, *given)
    if is_graph(actual) and is_graph(expected):
        from .graph_comparison import compare_graphs

        return compare_graphs(actual, expected, *given)
    if any(is_stablehlo(side) or is_explanation(side) for side in (actual, expected)):
        raise TypeError(
            "cannot compare a compiler's results: compare the jaxprs from jax.jit(f).trace(x), "
            "or the graphs in an explanation's .graphs"
        )
    with allowing_underflow():
        return Comparison(_capture(actual, expected, given, options), options)


def assert_close(
    actual: object, expected: object, rtol: float | None = None, atol: float | None = None
) -> None:
    """Checks that `compare` finds a match.

    Args:
        actual: Anything that `compare` takes.
        expected: The reference, of the same kind.
        rtol: The relative tolerance; by default that of the coarser dtype.
        atol: The absolute tolerance; likewise.

    Raises:
        AssertionError: Something differs or was not compared. The message is the whole report.
        TypeError: The operands are not of one kind.
        ValueError: As for `compare`.

    >>> assert_close([1.0, 2.0], [1, 2])
    """
    __tracebackhide__ = True  # so that pytest ends the traceback in the user's test
    result = compare(actual, expected, rtol, atol)
    if not result:
        raise AssertionError(str(result))


def _is_run(obj: object) -> bool:
    """Without importing the recorders, which are loaded already if there is a run."""
    record = sys.modules.get(f"{__package__}.record")
    return record is not None and isinstance(obj, record.Run)


def _tolerance(name: str, value: Any) -> float | None:
    if value is None:
        return None
    number = value.item() if getattr(value, "shape", None) == () else value
    is_number = isinstance(number, Real) and not isinstance(number, bool)
    if not (is_number and 0 <= float(number) < math.inf):
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r:.80}")
    return float(number)


def _capture(
    actual: object, expected: object, given: GivenTolerance, options: Options
) -> Capture[Any]:
    ours, theirs = open_operand(actual), open_operand(expected)
    if ours is not None and theirs is not None:
        ours, theirs = _broadcast(actual, ours, theirs), _broadcast(expected, theirs, ours)
        pair = compare_tensors(ours, theirs, given, options)
        judged = judge_pair("", Item(actual, ours), Item(expected, theirs), pair.as_rule)
        pair = replace(pair, judged=(judged, *file_verdicts((actual, expected), given)))
        shown = {
            "actual": ShownTensor(actual, pair.marks),
            "expected": ShownTensor(expected, pair.marks),
        }
        return Capture(pair, lay_out_comparison, shown)
    if not (is_collection(actual) and is_collection(expected)):
        is_path = any(isinstance(side, str | PathLike) for side in (actual, expected))
        raise TypeError(
            f"cannot compare {type(actual).__name__} with {type(expected).__name__}: give two "
            "tensors (numbers and rectangular lists of numbers will do), or two collections of "
            "tensors" + ("; tv.load(path) opens a file" if is_path else "")
        )
    found, tensors = compare_collections(actual, expected, given)
    return Capture(found, lay_out_comparison, tensors)


def _broadcast(value: object, source: Source, other: Source) -> Source:
    """A Python number stands for every position, as in ``compare(residual, 0)``, if any."""
    is_number = type(value) in (bool, int, float, complex)
    return broadcast(value, other) if is_number and other.metadata.size else source
