"""The statistics of one tensor."""

from __future__ import annotations

from dataclasses import dataclass

from .source import Index


@dataclass(frozen=True)
class Summary:
    """Range, mean and population std are of the finite, unmasked values; ``None`` if none is."""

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
