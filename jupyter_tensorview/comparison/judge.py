"""Gives the verdict on two values.

Every item that a user can observe on either side is accounted for as equal, different or not
compared, and only "all equal" is a match. Nothing here searches or guesses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..document.words import format_shape
from ..tensors.source import Source
from .items import Item, ListedItems, list_items
from .labels import label_differences
from .objects import are_equal
from .stored import FileSource, UnreadValue
from .tensors import compare_tensors, unaccounted_values
from .verdict import ItemVerdict, Verdict, overall

#: Judges two readable tensors of one shape, given their path. Python numbers come as tensors too.
TensorRule = Callable[[str, Source, Source], ItemVerdict]


@dataclass(frozen=True)
class JudgedItems:
    """The verdict on every item of two values. It is true only for a match."""

    items: tuple[ItemVerdict, ...]

    @property
    def verdict(self) -> Verdict:
        return overall(item.verdict for item in self.items)

    @property
    def different(self) -> list[ItemVerdict]:
        return [item for item in self.items if item.verdict is Verdict.MISMATCH]

    @property
    def not_compared(self) -> list[ItemVerdict]:
        return [item for item in self.items if item.verdict is Verdict.INCOMPLETE]

    def __bool__(self) -> bool:
        return bool(self.verdict)


def within(rtol: float | None = None, atol: float | None = None) -> TensorRule:
    """The rule of ``tv.compare``: a figure that is not given is the default for the dtypes."""

    def rule(path: str, actual: Source, expected: Source) -> ItemVerdict:
        pair = compare_tensors(actual, expected, (rtol, atol))
        if not pair.mismatched:
            return ItemVerdict(path, Verdict.MATCH)
        reason = f"{pair.mismatched:,} of {actual.metadata.size:,} values differ"
        if pair.difference and not actual.shape:
            reason = (
                f"{pair.difference.first[0].actual} against {pair.difference.first[0].expected}"
            )
        elif pair.largest_error and pair.largest_error[0]:
            reason += f", by up to {pair.largest_error[0]:.3g}"
        return ItemVerdict(path, Verdict.MISMATCH, reason, pair.mismatched)

    return rule


exactly = within(0.0, 0.0)


def judge(
    actual: object, expected: object, tensors: TensorRule = exactly, path: str = ""
) -> JudgedItems:
    """Judges any two values: tensors, Python values, containers, objects, modules or files.

    Args:
        actual: One value.
        expected: The other.
        tensors: How two readable tensors of one shape are judged.
        path: The name of the two, with which every path starts.

    >>> judged = judge({"loss": 0.5, "mode": "train"}, {"loss": 0.5, "mode": "eval"}, path="out")
    >>> judged.verdict, str(judged.different[0])
    (<Verdict.MISMATCH: 'mismatch'>, "out.mode: 'train' against 'eval'")
    """
    listed = list_items(actual, expected, path)
    pairs = [(each, each) for each in listed.actual if each in listed.expected]
    verdicts = [judge_pair(at, listed.actual[at], listed.expected[at], tensors) for at, _ in pairs]
    return JudgedItems((*verdicts, *judge_unpaired(listed, pairs), *listed.verdicts))


def judge_unpaired(listed: ListedItems, pairs: Sequence[tuple[str, str]]) -> Iterator[ItemVerdict]:
    """An item with no counterpart is a mismatch, unless it is outside its module's state."""
    for side, items, paired in (
        ("actual", listed.actual, {ours for ours, _ in pairs}),
        ("expected", listed.expected, {theirs for _, theirs in pairs}),
    ):
        for path, item in items.items():
            if path not in paired and item.role != "extra":
                count = unaccounted_values(item.source)
                yield ItemVerdict(path, Verdict.MISMATCH, f"only in {side}", count)


def judge_pair(path: str, actual: Item, expected: Item, tensors: TensorRule) -> ItemVerdict:
    """The verdict on two items that stand for each other."""
    ours, theirs = actual.source, expected.source
    if ours is None or theirs is None:
        return _judge_values(path, actual, expected)
    count = max(unaccounted_values(ours), unaccounted_values(theirs))
    shapes = ours.metadata.shape, theirs.metadata.shape
    if None not in (ours.metadata.size, theirs.metadata.size) and shapes[0] != shapes[1]:
        reason = f"shape {format_shape(shapes[0])} against {format_shape(shapes[1])}"
        return ItemVerdict(path, Verdict.MISMATCH, reason, count)
    if ours.unavailable or theirs.unavailable:
        return _judge_unreadable(path, ours, theirs, count)
    is_setting = "setting" in (actual.role, expected.role)
    verdict = (exactly if is_setting else tensors)(path, ours, theirs)
    if is_setting and not verdict.verdict and ours.metadata.framework == "Python":
        return replace(verdict, reason=f"{actual.text} against {expected.text}")
    if labels := list(label_differences(actual.value, expected.value, (ours, theirs))):
        reasons = "; ".join(filter(None, [*labels, verdict.reason]))
        return ItemVerdict(path, Verdict.MISMATCH, reasons, max(verdict.count, 1))
    return verdict


def _judge_values(path: str, actual: Item, expected: Item) -> ItemVerdict:
    """Two items of which at least one is not a tensor."""
    unread = [item.value for item in (actual, expected) if isinstance(item.value, UnreadValue)]
    if unread:
        prints = [each.fingerprint for each in unread if each.fingerprint is not None]
        if len(prints) == 2 and prints[0] == prints[1]:
            return ItemVerdict(path, Verdict.MATCH, "the same bytes")
        return ItemVerdict(path, Verdict.INCOMPLETE, unread[0].reason, 0)
    is_one_tensor = actual.source or expected.source
    same = False if is_one_tensor else are_equal(actual.value, expected.value)
    if same is None:
        reason = f"the class {type(actual.value).__name__} shows no state and defines no equality"
        return ItemVerdict(path, Verdict.INCOMPLETE, reason, 0)
    if same:
        return ItemVerdict(path, Verdict.MATCH)
    count = max(unaccounted_values(actual.source), unaccounted_values(expected.source))
    return ItemVerdict(path, Verdict.MISMATCH, f"{actual.text} against {expected.text}", count)


def _judge_unreadable(path: str, actual: Source, expected: Source, count: int) -> ItemVerdict:
    """Two tensors of one dtype in files can still be compared by their bytes."""
    dtype = actual.metadata.dtype
    ours, theirs = (
        each.as_bytes() if isinstance(each, FileSource) else None for each in (actual, expected)
    )
    if ours and theirs and dtype == expected.metadata.dtype:
        if ours.shape == theirs.shape and exactly(path, ours, theirs).verdict:
            return ItemVerdict(path, Verdict.MATCH, f"the same {dtype} bytes")
        return ItemVerdict(path, Verdict.MISMATCH, f"the {dtype} bytes differ", count)
    side, why = (
        "actual" if actual.unavailable else "expected",
        actual.unavailable or expected.unavailable,
    )
    return ItemVerdict(path, Verdict.INCOMPLETE, f"{side} cannot be read: {why}", count)
