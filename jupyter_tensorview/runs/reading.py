"""What is kept of each value of a run: a few numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..tensors.scan.blocks import blocks, origin_of
from ..tensors.scan.passes import scan
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.scanner import Scanner
from ..tensors.scan.statistics import Statistics
from ..tensors.source import Array, Source
from ..tensors.summary import why_no_statistics

#: The greatest finite value of each dtype that can overflow.
LARGEST = {
    "float16": 65504.0,
    "bfloat16": 3.3895313892515355e38,
    "float32": 3.4028234663852886e38,
    "float64": 1.7976931348623157e308,
    "float8_e4m3fn": 448.0,
    "float8_e5m2": 57344.0,
}


@dataclass(frozen=True, slots=True)
class Reading:
    """Of every element, never of a sample. Range, mean and std are of the finite ones.

    They are None where no element is finite. A large weight has a range and no mean or std.
    """

    size: int = 0
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    std: float | None = None
    nan: int = 0
    positive_inf: int = 0
    negative_inf: int = 0
    #: Why the value was not read, if it was not.
    unread: str = ""

    @property
    def inf(self) -> int:
        return self.positive_inf + self.negative_inf

    @property
    def finite(self) -> bool:
        return not (self.nan or self.positive_inf or self.negative_inf)

    def is_floored(self, dtype: str) -> bool:
        """Whether it holds the dtype's least value, which masks use in place of -inf."""
        return self.low is not None and self.low <= -0.99 * LARGEST.get(dtype, math.inf)


UNINITIALISED = Reading(unread="uninitialised")


def reading_of(statistics: Statistics) -> Reading:
    counts = statistics.nan.count, statistics.positive_inf.count, statistics.negative_inf.count
    moments = statistics.moments
    if moments is None:
        return Reading(statistics.size, None, None, None, None, *counts)
    return Reading(statistics.size, moments.low, moments.high, moments.mean, moments.std, *counts)


def take_reading(source: Source) -> Reading:
    why = why_no_statistics(source)
    return (
        Reading(unread=why)
        if why
        else reading_of(scan(source, ScanRequest(), exact=True).statistics)
    )


def read_array(values: Array) -> Reading:
    """As `take_reading`, without the cost of describing a tensor, which a run pays for each op."""
    scanner = Scanner(values.shape, ScanRequest())
    for block in blocks(values.shape, values.strides):
        scanner.add(np.asarray(values[block]), origin_of(block))
    return reading_of(scanner.statistics)
