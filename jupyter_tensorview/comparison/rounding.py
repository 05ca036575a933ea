"""Judges whether the difference between two tensors is about what their dtypes' rounding gives."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..tensors.dtypes import eps_of
from ..tensors.metadata import Metadata
from .snapshot import Difference, TensorComparison

#: The relative L2 error, in eps, of a few operations. Narrow dtypes are summed in float32 and
#: rounded once, while a wide one is rounded at every addition.
_FEW_OPERATIONS = {"narrow": 1, "wide": 16}
#: How many times that a deep network gathers, and how many times the typical error one value may
#: be off before it counts as an outlier.
_MANY_OPERATIONS, _OUTLIER = 8, 16
#: In eps, the least error of a result that has been through a dtype.
_LEAST_OF_A_CAST = 1 / 16


@dataclass(frozen=True)
class RoundingVerdict:
    text: str
    is_explained: bool = False


def rounding_of(pair: TensorComparison) -> RoundingVerdict | None:
    """For a mismatch of floats that has no better explanation. ``None`` if a dtype is quantized."""
    difference = pair.difference
    if not difference or pair.relation or difference.disagreements or not difference.mismatched:
        return None
    sides = [side for side in (pair.actual, pair.expected) if isinstance(side, Metadata)]
    floating = [side.dtype for side in sides if side.kind in ("float", "complex")]
    norms = difference.norms
    if not (floating and all(map(eps_of, floating)) and norms.error and norms.expected):
        return None
    dtype = max(floating, key=eps_of)
    error, usual, rounding = norms.relative_error, usual_error(dtype), f"{dtype} rounding"
    if error > _MANY_OPERATIONS * usual:
        like = (
            f"; {each} rounding is of this size"
            for each in ("float32", "float16", "bfloat16")
            if eps_of(each) * _LEAST_OF_A_CAST <= error <= usual_error(each)
            and not _has_outlier(difference, usual_error(each))
        )
        return RoundingVerdict(f"more than {rounding} explains{next(like, '')}")
    if _has_outlier(difference, max(usual, error)):
        return RoundingVerdict(f"small overall, but the worst error is too large for {rounding}")
    if error > usual:
        return RoundingVerdict(f"could be {rounding}, gathered over many operations")
    return RoundingVerdict(f"about what {rounding} explains", is_explained=True)


def usual_error(dtype: str) -> float:
    """The relative L2 error of a few operations. 0 for integers."""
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
