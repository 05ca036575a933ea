"""Gathers what the blocks of two tensors show into one `Difference`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from ..document.words import shortened
from ..tensors.scan.statistics import FIRST_FEW, NOWHERE, Occurrences
from ..tensors.source import Array, Index
from .errors import flat
from .norms import Norms
from .snapshot import Difference, ValuePair
from .tolerance import Tolerance

_SCIENTIFIC, _POSITIONAL = re.compile(r"-?[\d.]+e[-+]\d+"), re.compile(r"-?\d+\.\d+")


@dataclass
class DifferenceTotals:
    """Blocks must come in row-major order. Of equal errors, the first is kept."""

    mismatched: int = 0
    first: list[ValuePair] = field(default_factory=list)
    specials: dict[str, Occurrences] = field(default_factory=dict)
    worst_absolute: ValuePair | None = None
    worst_relative: ValuePair | None = None
    norms: Norms = field(default_factory=Norms)

    @property
    def largest_absolute(self) -> float:
        """-1 until two finite numbers have been paired."""
        return (self.worst_absolute.absolute or 0) if self.worst_absolute else -1

    @property
    def largest_relative(self) -> float:
        return (self.worst_relative.relative or 0) if self.worst_relative else 0

    def add_mismatches(self, count: int, pairs: Iterable[ValuePair]) -> None:
        """`pairs` is consumed only as far as the first few are still wanted."""
        self.mismatched += count
        self.first += islice(pairs, min(count, FIRST_FEW - len(self.first)))

    def add_special(self, name: str, count: int, indices: Iterable[Index]) -> None:
        earlier = self.specials.get(name, NOWHERE)
        first = tuple(islice(indices, min(count, FIRST_FEW - len(earlier.first))))
        self.specials[name] = earlier + Occurrences(count, first)

    def offer_absolute(self, pair: ValuePair) -> None:
        if pair.absolute is not None and pair.absolute > self.largest_absolute:
            self.worst_absolute = pair

    def offer_relative(self, pair: ValuePair) -> None:
        if (pair.relative or 0) > self.largest_relative:
            self.worst_relative = pair

    def difference(self, tolerance: Tolerance, size: int, copies: int) -> Difference:
        """For tensors that hold each of the `size` values that were read `copies` times."""
        specials = tuple(
            (name, replace(found, count=found.count * copies))
            for name, found in self.specials.items()
            if found.count
        )
        return Difference(
            tolerance,
            size * copies,
            self.mismatched * copies,
            tuple(self.first),
            self.worst_absolute,
            self.worst_relative,
            self.norms.repeated(copies),
            specials,
        )


def value_pair(index: Index, actual: Array, expected: Array, numeric: bool = True) -> ValuePair:
    """From two arrays of one value each. The errors are exact, whatever their dtypes."""
    pair = ValuePair(index, *_in_one_notation(_text(actual, expected), _text(expected, actual)))
    if not numeric or _is_masked(actual) or _is_masked(expected):
        return pair
    ours, theirs = (flat(side).tolist()[0] for side in (actual, expected))
    if not all(math.isfinite(abs(number / 2)) for number in (ours, theirs)):
        return pair
    absolute = _distance(ours, theirs)
    relative = float(absolute / _distance(theirs, 0)) if theirs else None
    return replace(pair, absolute=absolute, relative=relative)


def _distance(one: Any, other: Any) -> float:
    if isinstance(one, int) and isinstance(other, int):
        return abs(one - other)
    if isinstance(one, int) or isinstance(other, int):
        whole, other = (one, other) if isinstance(one, int) else (other, one)
        # What a float cannot hold of a large integer is added last.
        return float(np.abs(float(whole) - other + (whole - int(float(whole)))))
    return float(np.abs(one - other))


def _in_one_notation(one: str, other: str) -> tuple[str, str]:
    """``9e-05`` against ``1.1e-04``, not against ``0.00011``."""
    if not (_SCIENTIFIC.fullmatch(one) or _SCIENTIFIC.fullmatch(other)):
        return one, other
    one, other = (
        np.format_float_scientific(float(text), trim="-")
        if _POSITIONAL.fullmatch(text) and float(text)
        else text
        for text in (one, other)
    )
    return one, other


def _is_masked(single: Array) -> bool:
    return bool(np.ma.isMaskedArray(single) and np.all(np.ma.asarray(single).recordmask))


def _text(single: Array, counterpart: Array) -> str:
    """One value, in the digits of the finer dtype, so that float32 and float64 0.1 differ."""
    if _is_masked(single):
        return "masked"
    values, other = flat(single), flat(counterpart).dtype
    if values.dtype.kind in "fc" and other.kind in "fc":
        values = values.astype(np.promote_types(values.dtype, np.finfo(other).dtype))
    value: Any = values[0]
    is_string = isinstance(value, str | bytes)
    text = repr(np.asarray(value[:80]).item()) if is_string else str(value)
    return shortened(text, 60)
