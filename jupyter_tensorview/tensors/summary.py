"""The statistics of one tensor."""

from __future__ import annotations

from dataclasses import dataclass

from .scan.passes import scan
from .scan.result import ScanRequest
from .scan.statistics import Statistics
from .source import Index, Source


@dataclass(frozen=True)
class Summary:
    """Range, mean and population std are of the finite, unmasked values; ``None`` if none is.

    Complex values count by their magnitude. Unless `exact`, every field describes a sample, and
    a count of 0 says nothing about the rest.

    >>> import numpy as np, jupyter_tensorview as tv
    >>> tv.summarize(np.array([0.0, np.inf])).inf_indices
    ((1,),)
    """

    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    nan_count: int
    inf_count: int
    zero_count: int
    nan_indices: tuple[Index, ...]
    inf_indices: tuple[Index, ...]
    exact: bool


def summary_of(statistics: Statistics) -> Summary:
    return Summary(
        min=statistics.min,
        max=statistics.max,
        mean=statistics.mean,
        std=statistics.std,
        nan_count=statistics.nan_count,
        inf_count=statistics.inf_count,
        zero_count=statistics.zeros,
        nan_indices=statistics.nan.first,
        inf_indices=statistics.inf.first,
        exact=statistics.exact,
    )


def summarize_source(source: Source, *, exact: bool = False, limit: int | None = None) -> Summary:
    """Scans a source. Call it only if `why_no_statistics` returns None."""
    return summary_of(scan(source, ScanRequest(), exact=exact, limit=limit).statistics)


def why_no_statistics(source: Source) -> str | None:
    """The reason why a source cannot be scanned, as a phrase for the user, or None if it can."""
    packed = source.packed()
    values = source if packed is None else packed.values
    if values.unavailable:
        return values.unavailable
    if values.metadata.kind == "other":
        return f"its dtype, {source.metadata.dtype}, is not a number"
    return None
