"""Judges whether the difference between two tensors is about what their dtypes' rounding gives."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from ..tensors.dtypes import eps_of
from ..tensors.metadata import Metadata
from .snapshot import Difference

#: The relative L2 error, in eps, of a few operations. Narrow dtypes are summed in float32 and
#: rounded once, while a wide one is rounded at every addition.
_FEW_OPERATIONS = {"narrow": 1, "wide": 16}
#: How many times that a deep network gathers, and how many times the typical error one value may
#: be off before it counts as an outlier.
_MANY_OPERATIONS, _OUTLIER = 8, 16


@dataclass(frozen=True)
class RoundingVerdict:
    #: The coarser of the two dtypes.
    dtype: str
    #: The relative L2 error, in units of that dtype's eps.
    in_eps: float
    #: "outlier": small overall, but for at least one value.
    level: Literal["explained", "accumulated", "outlier", "beyond"]
    #: For "beyond": a narrower dtype whose rounding is of this size.
    like: str | None = None


def judge_rounding(
    actual: Metadata, expected: Metadata, difference: Difference
) -> RoundingVerdict | None:
    """``None`` where no value differs, or where a dtype is quantized or neither is floating."""
    floating = [side.dtype for side in (actual, expected) if side.kind in ("float", "complex")]
    epsilons = {dtype: eps_of(dtype) for dtype in floating}
    norms = difference.norms
    if not (epsilons and all(epsilons.values()) and norms.error and norms.expected):
        return None
    dtype = max(epsilons, key=epsilons.__getitem__)
    in_eps, usual = norms.relative_error / epsilons[dtype], _usual_error(dtype)
    if norms.relative_error > _MANY_OPERATIONS * usual:
        like = (
            each
            for each in ("float32", "float16", "bfloat16")
            if eps_of(each) / 16 <= norms.relative_error <= _usual_error(each)
            and not _has_outlier(difference, _usual_error(each))
        )
        return RoundingVerdict(dtype, in_eps, "beyond", next(like, None))
    if _has_outlier(difference, max(usual, norms.relative_error)):
        return RoundingVerdict(dtype, in_eps, "outlier")
    level: Literal["explained", "accumulated"]
    level = "explained" if norms.relative_error <= usual else "accumulated"
    return RoundingVerdict(dtype, in_eps, level)


def usual_error(actual: Metadata, expected: Metadata) -> float:
    """The relative L2 error of a few operations in the coarser dtype. 0 for integers."""
    return max(_usual_error(actual.dtype), _usual_error(expected.dtype))


def _usual_error(dtype: str) -> float:
    eps = eps_of(dtype)
    return eps * _FEW_OPERATIONS["narrow" if eps > eps_of("float32") else "wide"]


def _has_outlier(difference: Difference, relative_error: float) -> bool:
    """Whether the worst error is large both for its own value and for a typical one."""
    worst, norms = difference.worst_absolute, difference.norms
    if worst is None or worst.absolute is None:
        return False
    typical = norms.expected / math.sqrt(norms.count)
    own = worst.absolute / worst.relative if worst.relative else 0
    return worst.absolute > _OUTLIER * relative_error * max(typical, own)
