"""For each law about leaks: which parts of the input to change, and what must then stay."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from ..document.words import format_count, format_index
from ..tensors.source import Array, Index

#: With the call as given, a causal check that passes takes at most 4.
_CAUSAL_TRIALS = 3


@dataclass(frozen=True)
class Trial:
    """One change of the input. Its masks have the input's axes, of length 1 where they are even."""

    changed: Array
    protected: Array


class Law(ABC):
    #: What it calls a place along its axis.
    unit: str
    #: What it calls the part of the input that must not matter.
    part: str
    #: Whether an output that lacks the law's axes, such as a pooled one, must stay as it is.
    protects_summaries = False

    def __init__(self, shape: Index, axis: int) -> None:
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"axis is {axis}, but the first tensor argument has shape {shape}")
        self.shape, self.axis = shape, axis % len(shape)
        self.length = shape[self.axis]

    def along(self, mask: Array, axis: int | None = None) -> Array:
        """A mask of one axis, with all the axes of the input."""
        own = self.axis if axis is None else axis
        return mask.reshape([-1 if at == own else 1 for at in range(len(self.shape))])

    def why_untestable(self) -> str | None:
        if self.length < 2:
            return f"the input has {format_count(self.length, self.unit)} along axis {self.axis}"
        return None

    @abstractmethod
    def trials(self) -> list[Trial]:
        """As few as will do for a pass."""

    @abstractmethod
    def narrower(self, trial: Trial, index: Index) -> Iterator[Trial]:
        """Plainer trials, to confirm and to place what moved at `index` in this one."""

    @abstractmethod
    def is_forbidden(self, affected: int, source: int, trial: Trial) -> bool: ...

    @abstractmethod
    def passed(self) -> str: ...

    @abstractmethod
    def broken(self, index: Index | None) -> str: ...


class BatchLaw(Law):
    unit, part = "example", "the other examples"

    def trials(self) -> list[Trial]:
        """Example n is changed in the calls that are the bits of n + 1.

        For any two examples, some two of the calls then differ in the one and not in the other.
        """
        codes = np.arange(1, self.length + 1)
        bits = range(self.length.bit_length())
        return [self._changing((codes >> bit & 1).astype(bool)) for bit in bits]

    def _changing(self, examples: Array) -> Trial:
        return Trial(self.along(examples), self.along(~examples))

    def narrower(self, trial: Trial, index: Index) -> Iterator[Trial]:
        yield self._changing(np.arange(self.length) != index[self.axis])
        yield trial

    def is_forbidden(self, affected: int, source: int, trial: Trial) -> bool:
        return affected != source

    def passed(self) -> str:
        return f"none of the {self.length:,} examples affects another"

    def broken(self, index: Index | None) -> str:
        return f"example {index and index[self.axis]} depends on other examples"


class CausalLaw(Law):
    unit, part = "position", "the later positions"

    def __init__(self, shape: Index, axis: int, examples_apart: bool = True) -> None:
        """With `examples_apart`, each example is changed from a position of its own."""
        super().__init__(shape, axis)
        self.examples = shape[0] if examples_apart and self.axis else 1
        room = _CAUSAL_TRIALS * self.examples
        # Several examples try enough places in one call less, unless that call completes them.
        if self.examples > 1 and self.length - 1 > room:
            room -= self.examples
        self._cuts = _spread(self.length - 1, room)

    def trials(self) -> list[Trial]:
        calls = math.ceil(len(self._cuts) / self.examples)
        return [self._from(cuts) for cuts in np.resize(self._cuts, (calls, self.examples))]

    def _from(self, cuts: Array) -> Trial:
        later = self.along(np.arange(self.length)) >= self.along(cuts, 0)
        return Trial(later, ~later)

    def narrower(self, trial: Trial, index: Index) -> Iterator[Trial]:
        """All examples from one position, since it is no fault here if they affect each other."""
        for cut in dict.fromkeys([index[self.axis] + 1, *self._cuts]):
            yield self._from(np.array([cut]))

    def is_forbidden(self, affected: int, source: int, trial: Trial) -> bool:
        return affected < source

    def passed(self) -> str:
        tried, places = len(self._cuts), self.length - 1
        where = "every" if tried == places else f"{tried:,} of the {places:,}"
        gaps = "gap" if tried == places else "gaps"
        return f"no position affects an earlier one (tested at {where} {gaps} between positions)"

    def broken(self, index: Index | None) -> str:
        return f"position {index and index[self.axis]} depends on later tokens"


def _spread(last: int, most: int) -> list[int]:
    """Up to `most` of the places from 1 to `last`: both ends, then others that avoid any period."""
    if last <= most:
        return list(range(1, last + 1))
    chosen, golden = dict.fromkeys([last, 1]), (math.sqrt(5) - 1) / 2
    for step in count(1):
        if len(chosen) >= most:
            break
        # At an even place a block of positions may end, and hide a leak within the block.
        place = 1 + int(step * golden % 1 * last)
        chosen[place if place | 1 in chosen or place | 1 > last else place | 1] = None
    return list(chosen)


class PaddingLaw(Law):
    unit, part = "position", "the padding"
    protects_summaries = True

    def __init__(self, shape: Index, valid: Array) -> None:
        if not valid.ndim or valid.shape != shape[: valid.ndim]:
            raise ValueError(
                f"valid has shape {valid.shape}, and must have the leading axes of the first "
                f"tensor argument, whose shape is {shape}"
            )
        if not np.isin(valid, (0, 1)).all():
            raise ValueError("valid must be true or 1 at real positions, and false or 0 at padding")
        super().__init__(shape, valid.ndim - 1)
        self._valid = valid.astype(bool).reshape(*valid.shape, *[1] * (len(shape) - valid.ndim))

    def why_untestable(self) -> str | None:
        if self._valid.all() or not self._valid.any():
            return f"valid is {'true' if self._valid.any() else 'false'} everywhere"
        return None

    def trials(self) -> list[Trial]:
        return [Trial(~self._valid, self._valid)]

    def narrower(self, trial: Trial, index: Index) -> Iterator[Trial]:
        """The padding of one example, so that the same positions are padding throughout."""
        padded = np.flatnonzero(trial.changed.reshape(len(trial.changed), -1).any(axis=1))
        for example in sorted(padded, key=lambda each: each != index[0])[:1] if self.axis else ():
            is_it = self.along(np.arange(self.shape[0]) == example, 0)
            yield Trial(trial.changed & is_it, self._valid)
        yield trial

    def is_forbidden(self, affected: int, source: int, trial: Trial) -> bool:
        padding = padding_along(trial.changed, self.axis)
        return bool(padding[source] and not padding[affected])

    def passed(self) -> str:
        return f"the {format_count(int((~self._valid).sum()), 'padded position')} affect no other"

    def broken(self, index: Index | None) -> str:
        if index is None:
            return "the output depends on what the padding holds"
        return f"position {format_index(index[: self.axis + 1])} depends on what the padding holds"


def padding_along(changed: Array, axis: int) -> Array:
    """The positions along an axis at which anything was changed."""
    return np.asarray(np.moveaxis(changed, axis, 0).reshape(changed.shape[axis], -1).any(axis=1))
