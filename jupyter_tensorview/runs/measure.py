"""The statistics that are kept of each value of a run: of every element, never of a sample."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..tensors.dtypes import LARGEST
from ..tensors.scan.passes import scan_many
from ..tensors.scan.result import ScanRequest
from ..tensors.scan.statistics import Statistics
from ..tensors.source import Source
from ..tensors.summary import why_no_statistics

REQUEST = ScanRequest(rough=True)


@dataclass(frozen=True)
class NotRead(Statistics):
    """The statistics of a value of which no element was read."""

    exact: bool = False
    reason: str = "not read"


#: For a large tensor after a small write. It is read once an op computes with it.
DEFERRED = NotRead()


def measure(source: Source) -> Statistics:
    return measure_many([source])[0]


def measure_many(sources: Sequence[Source]) -> list[Statistics]:
    """With one transfer for each device."""
    reasons = [why_no_statistics(source) for source in sources]
    jobs = [
        (source, REQUEST, None) for source, why in zip(sources, reasons, strict=True) if not why
    ]
    results = iter(scan_many(jobs, exact=True))
    return [NotRead(reason=why) if why else next(results).statistics for why in reasons]


def holds_lowest_value(statistics: Statistics, dtype: str) -> bool:
    """Whether it holds the dtype's least value, which masks use in place of -inf."""
    return statistics.min is not None and statistics.min <= -0.99 * LARGEST.get(dtype, math.inf)
