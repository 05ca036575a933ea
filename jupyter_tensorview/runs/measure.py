"""The statistics that are kept of each value of a run: of every element, never of a sample."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..tensors.scan.passes import scan
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.statistics import Statistics
from ..tensors.source import Source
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


@dataclass(frozen=True)
class NotRead(Statistics):
    """The statistics of a value of which no element was read."""

    exact: bool = False
    reason: str = "not read"


def measure(source: Source) -> Statistics:
    why = why_no_statistics(source)
    return NotRead(reason=why) if why else scan(source, ScanRequest(), exact=True).statistics


def holds_lowest_value(statistics: Statistics, dtype: str) -> bool:
    """Whether it holds the dtype's least value, which masks use in place of -inf."""
    return statistics.min is not None and statistics.min <= -0.99 * LARGEST.get(dtype, math.inf)
