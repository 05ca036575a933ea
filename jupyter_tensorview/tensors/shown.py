"""A tensor together with what an output says about it, for a front end that explores it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .scan.statistics import Statistics
    from .slicing import Selection
    from .source import Index


@dataclass(frozen=True)
class ShownTensor:
    tensor: object
    #: The positions that the output names. The tensor counts as changed once one of them is.
    marks: tuple[Index, ...] = ()
    #: The part that is shown, within which the marks count.
    selection: Selection = ()


def marks_of(statistics: Statistics | None) -> tuple[Index, ...]:
    """Where the first NaNs and infinities are, and the extremes."""
    if statistics is None:
        return ()
    extremes = (index for index in (statistics.low_at, statistics.high_at) if index is not None)
    return (*statistics.nan.first, *statistics.inf.first, *extremes)
