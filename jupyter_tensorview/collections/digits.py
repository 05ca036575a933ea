"""Reads the digits and the reprs that a table shows, under budgets that all its rows share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..options import Options, without_axes
from ..tensors.snapshot import TensorSnapshot, take_digit_snapshots, take_snapshot
from .reading import stored_size, why_unread
from .short_repr import CUT, own_repr
from .snapshot import MoreDigits
from .tree import Leaf, Other

#: A collection of at most this many tensors shows their digits.
FEW_TENSORS = 8
#: How many values show as digits, by default and at most. A string or an object counts as 16.
_DIGITS, _MOST_DIGITS, _WIDE_CELL = 2000, 20_000, 16
_FEW_ROWS, _FEW_DIGITS = 32, 600
#: A tensor this short takes less room than its statistics would.
_TINY = 4
#: How many characters the uncut texts of a collection share, and so do its further digits.
_CHARACTERS = 24_000
_CHARACTERS_OF_A_VALUE = {"bool": 7, "int": 7, "float": 13, "complex": 26, "other": 40}
#: A larger tensor on an accelerator would take a transfer of its own to show its corners.
_COPIED_WHOLE = 1000


def digits_only(options: Options) -> Options:
    return replace(without_axes(options), stats="off", image=False)


def has_own_repr(leaf: Leaf) -> bool:
    """Labelled data keeps its own repr: as one array it would lose its labels and its dtypes."""
    source = leaf.source
    return source.metadata.framework in ("pandas", "xarray") and source.residence == "memory"


def _has_digits(leaf: Leaf, options: Options) -> bool:
    shown_by_whole = leaf.stores is not None and not leaf.stores.source.unavailable
    return not (why_unread(leaf.source, options) or has_own_repr(leaf) or shown_by_whole)


def are_tiny(leaves: Sequence[Leaf]) -> bool:
    """Whether the digits are the whole content, as in a list of losses."""
    return all(_digit_count(leaf) <= _TINY for leaf in leaves)


def take_digits(leaves: Sequence[Leaf], options: Options) -> dict[Leaf, TensorSnapshot]:
    """Reads the digits of every tensor if they are few or all small, else of the tiny ones."""
    plain = digits_only(options)
    left = min(max(_DIGITS, options.threshold or 0), _MOST_DIGITS)
    # The repr of a model, or of an object such as a cache, shows no values either.
    shown = [leaf for leaf in leaves if not (leaf.role or leaf.in_object)]
    count = sum(_digit_count(leaf) for leaf in shown if _has_digits(leaf, plain))
    are_few = len(shown) <= FEW_TENSORS or (len(shown) <= _FEW_ROWS and count <= _FEW_DIGITS)
    wanted = set(shown) if are_few else set()
    readable = [
        leaf
        for leaf in leaves
        if _has_digits(leaf, plain) and (leaf in wanted or _digit_count(leaf) <= _TINY)
    ]
    corners = replace(plain, threshold=0, edgeitems=min(options.edgeitems or 3, 3))
    large = [leaf for leaf in readable if _digit_count(leaf) > left]
    taken = take_digit_snapshots((leaf.source for leaf in large), corners)
    corners_of, digits = dict(zip(large, taken, strict=True)), {}
    for leaf in sorted(readable, key=_digit_count):
        fitting = plain if _digit_count(leaf) <= left else corners
        snapshot = corners_of.get(leaf) or take_snapshot(leaf.source, fitting)
        read = [snapshot, *(part for _, part in snapshot.parts)]
        cost = sum(each.excerpt.values.size for each in read if each.excerpt) * _cell_width(leaf)
        if cost <= left:
            digits[leaf] = snapshot
            left -= cost
    return digits


def take_more_digits(leaves: Sequence[Leaf], options: Options) -> MoreDigits:
    """What the plain repr shows of tensors whose rows show less: indices first, then the smallest.

    Of many tensors, only indices, masks and tiny ones are worth the room.
    """
    plain, left = digits_only(options), _CHARACTERS

    def is_index(leaf: Leaf) -> bool:
        return leaf.source.metadata.kind in ("int", "bool")

    def is_wanted(leaf: Leaf) -> bool:
        source = leaf.source
        is_near = source.residence == "memory" or (
            source.residence == "device" and stored_size(source) <= _COPIED_WHOLE
        )
        return is_near and (is_index(leaf) or are_tiny([leaf]) or len(leaves) <= _FEW_ROWS)

    leaves = [leaf for leaf in leaves if not (leaf.role or leaf.in_object)]
    readable = [leaf for leaf in leaves if _has_digits(leaf, plain) and stored_size(leaf.source)]
    digits = {}
    wanted = sorted(filter(is_wanted, readable), key=_digit_count)
    for leaf in sorted(wanted, key=is_index, reverse=True):
        snapshot = take_snapshot(leaf.source, plain, pictures=False)
        count = snapshot.excerpt.values.size if snapshot.excerpt else _CHARACTERS
        left -= count * _CHARACTERS_OF_A_VALUE[leaf.source.metadata.kind] + len(leaf.path)
        if left < 0:
            break
        digits[leaf] = snapshot
    by_path = tuple((leaf.path, digits[leaf]) for leaf in leaves if leaf in digits)
    return MoreDigits(by_path, len(readable) - len(digits))


def take_full_texts(nodes: Sequence[Leaf | Other]) -> dict[Leaf | Other, str]:
    """The reprs of labelled data, and of the other entries whose short text is not all of it."""

    def text_of(node: Leaf | Other, limit: int) -> tuple[str, bool]:
        if isinstance(node, Other):
            assert node.spell_out
            return node.spell_out(limit)
        text = own_repr(node.tensor)
        return text[:limit], len(text) <= limit

    wanted = [
        node for node in nodes if (has_own_repr(node) if isinstance(node, Leaf) else node.spell_out)
    ]
    # Each gets an equal share, and those that need more share what the others leave.
    texts = {node: text_of(node, _CHARACTERS // len(wanted)) for node in wanted}
    long = [node for node, (_, is_whole) in texts.items() if not is_whole]
    left = _CHARACTERS - sum(len(text) for text, is_whole in texts.values() if is_whole)
    texts |= {node: text_of(node, left // len(long)) for node in long}
    return {node: text if is_whole else text + CUT for node, (text, is_whole) in texts.items()}


def _digit_count(leaf: Leaf) -> int:
    return stored_size(leaf.source) * _cell_width(leaf)


def _cell_width(leaf: Leaf) -> int:
    return _WIDE_CELL if leaf.source.metadata.kind == "other" else 1
